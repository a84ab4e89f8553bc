"""No result outlives an edit to the check, policy or harness that gave it."""

import importlib
import json
import shutil
import sys

import pytest
import yaml

from tests.lab import SAYS_DONE
from tests.orchestrator.test_plan import ids
from tests.provider import verdict
from tests.regrading import grade_without_ray

CHECK = """
from tieout.graders.checks.base import OnDeliverable, Unmet, met

class Brief(OnDeliverable):
    async def assess(self, criterion, record):
        from .limits import WORDS
        if len((await self.target(record)).split()) > WORDS:
            raise Unmet("too long")
        return met("short", self.source, "")
"""
POLICY = """
from tieout.graders.scoring.policy import Policy

class Flat(Policy):
    def bounds(self, rubric, credits):
        return {0}, {0}
"""
HARNESS = """
from pathlib import Path
from tieout.adapters.harnesses.scripts import Nop
from tieout.domain.records import Record

class Mine(Nop):
    model_use = "optional"

    class Options(Record):
        prompt: Path | None = None
"""
JUDGED = {"id": "judged", "text": "Says that it is done."}


@pytest.fixture
def edit(lab, monkeypatch):
    """Writes a file of the package `desk`, which is then imported anew, as by a new command."""

    def forget():
        for name in [name for name in sys.modules if name.partition(".")[0] == "desk"]:
            del sys.modules[name]
        importlib.invalidate_caches()

    def edit(name, source):
        lab.write(f"code/desk/{name}", source)
        forget()

    edit("__init__.py", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(lab.folder / "code")
    yield edit
    forget()


async def test_an_edit_to_a_check_or_what_it_imports_checks_again_and_asks_no_judge(lab, edit):
    lab.provider.script = lambda _: verdict(1, "all done")
    lab.task(criteria=[SAYS_DONE | {"check": {"type": "desk.checks:Brief"}}, JUDGED])
    edit("checks.py", CHECK)
    edit("limits.py", "WORDS = 5")

    async def scores(attempts):
        return [each["score"] for each in await lab.run_all("$ echo all done", judge="m", attempts=attempts)]

    assert await scores(1) == [1]
    edit("limits.py", "WORDS = 1")
    assert await scores(2) == [0.5, 0.5]
    edit("checks.py", CHECK.replace("> WORDS", "< WORDS"))
    shutil.rmtree(lab.folder / "tasks")
    await grade_without_ray(lab, "test")
    assert [each.score.bounds for each in lab.store.entries("test")] == [(1, 1)] * 2
    assert len(lab.provider.conversations) == 2
    edit("unrelated.py", "x = 1")
    await grade_without_ray(lab, "test")
    assert len(lab.store.gradings("test")) == 3


async def test_an_edit_to_a_policy_scores_again(lab, edit):
    lab.task()
    lab.write(
        "tasks/task/rubric.yaml", yaml.safe_dump({"criteria": [SAYS_DONE], "policy": {"type": "desk.rules:Flat"}})
    )
    edit("rules.py", POLICY.format(0.25))
    assert (await lab.run("nop"))["score"] == 0.25
    edit("rules.py", POLICY.format(0.75))
    await grade_without_ray(lab, "test")
    assert [each.score.bounds for each in lab.store.entries("test")] == [(0.75, 0.75)]


async def test_a_policy_that_fails_loses_no_verdict(lab, edit):
    lab.provider.script = lambda _: verdict(1, "all done")
    lab.task(files={"rubric.yaml": yaml.safe_dump({"criteria": [JUDGED], "policy": {"type": "desk.rules:Flat"}})})
    edit("rules.py", POLICY.format("1 / 0"))
    assert (await lab.run("$ echo all done", judge="m"))["score"] is None
    edit("rules.py", POLICY.format("credits.get('judged') or 0"))
    assert (await lab.run("$ echo all done", judge="m"))["score"] == 1
    assert len(lab.provider.conversations) == 1


async def test_a_tasks_secret_is_masked_in_a_policys_fault(lab, edit, monkeypatch):
    monkeypatch.setenv("LEDGER_TOKEN", token := "tok-5f1c9a7be2d04863")
    rubric = yaml.safe_dump({"criteria": [SAYS_DONE], "policy": {"type": "desk.rules:Flat"}})
    lab.task(files={"rubric.yaml": rubric, "task.toml": 'environment.env = {ACCESS = "${LEDGER_TOKEN}"}'})
    edit("rules.py", POLICY.format("int(__import__('os').environ['LEDGER_TOKEN'])"))
    fault = (await lab.run("nop"))["policy_fault"]
    assert ("invalid literal" in fault, token in fault) == (True, False)


def test_every_command_tells_of_a_policy_that_fails(lab, edit):
    rubric = yaml.safe_dump({"criteria": [SAYS_DONE], "policy": {"type": "desk.rules:Flat"}})
    lab.task(files={"rubric.yaml": rubric, "solution/solve.sh": "echo done"})
    edit("rules.py", POLICY.format("1 / 0"))
    lab.sweep("nop")
    fault = "the scoring policy Flat failed: ZeroDivisionError('division by zero') (rules.py, line 6)"

    def said(*arguments, status=0):
        done = lab.tieout(*arguments, status=status, env={"PYTHONPATH": str(lab.folder / "code")})
        return " ".join((done.stdout + done.stderr).split())

    assert f"Problem: reference solution has no score, since {fault}" in said(
        "check", "tasks", "--sandbox", "bubblewrap", status=1
    )
    assert fault in said("run", "sweep.yaml", status=1)
    assert fault in said("attempts", "test")
    (attempt,) = json.loads(said("attempts", "test", "--format", "json"))
    said("label", attempt["id"], SAYS_DONE["id"], "met", "--by", "reviewer", "--reason", "it is")
    assert fault in said("show", attempt["id"])
    assert "1 ungraded" in said("report", "test")


def test_a_harnesss_code_and_the_files_that_it_is_given_identify_an_attempt(lab, edit):
    agent, seen = {"harness": "desk.agent:Mine", "prompt": "prompt.txt"}, []
    for source, prompt in [(HARNESS, "a"), (HARNESS + "    x = 1\n", "a"), (HARNESS, "b"), (HARNESS, "a")]:
        edit("agent.py", source)
        lab.write("prompt.txt", prompt)
        seen += ids(lab, agent)
    assert (len(set(seen)), seen[0]) == (3, seen[-1])


async def test_an_attempt_that_an_edit_took_out_of_its_sweep_says_how_to_get_it_back(lab):
    first = await lab.run("$ echo one")
    await lab.run("$ echo two")
    assert "has left its sweep" in lab.tieout("show", first["id"], status=2).stderr
    assert (await lab.run("$ echo one"))["tries"] == first["tries"]


async def test_an_attempt_that_ran_out_of_storage_is_not_reused_with_more(lab):
    outcomes = []
    for size in (4, 64, 4):
        lab.task(files={"task.toml": f"[environment]\nstorage_mb = {size}\n"})
        attempt = await lab.run("$ for each in 1 2 3; do head -c 3M /dev/zero >$each; done")
        outcomes.append((attempt["outcome"], len(attempt["tries"])))
    assert outcomes == [("limit", 1), ("completed", 1), ("limit", 1)]
