"""Commands that need no Ray, such as `tieout import`, in the test's own process."""

import json

import pytest
from typer.testing import CliRunner

from tieout.orchestrator.cli.main import app
from tieout.orchestrator.reports.attempt_detail import attempt_detail
from tieout.orchestrator.reports.attempts import attempt_reports
from tieout.orchestrator.reports.leaderboard import leaderboard
from tieout.orchestrator.store.reader import Reader


class Desk:
    def __init__(self, lab):
        self.lab = lab
        self.write = lab.write

    def tieout(self, *arguments):
        """What the command printed. Raises its BadInput."""
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    def json(self, *arguments):
        return json.loads(self.tieout(*arguments, "--format", "json"))

    def take(self, *arguments, name="in"):
        """Imports, and returns the attempts."""
        self.said = self.tieout("import", *arguments, "--name", name)
        return [each.as_json() for each in attempt_reports(self.store, name)]

    @property
    def store(self):
        return Reader(self.lab.location)

    def show(self, attempt):
        return attempt_detail(self.store, attempt["id"]).as_json()

    def board(self, name="in"):
        return leaderboard(self.store, name)

    def scores(self, name="in"):
        return {agent.name: agent.score for agent in self.board(name).agents}


@pytest.fixture
def desk(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    return Desk(lab)
