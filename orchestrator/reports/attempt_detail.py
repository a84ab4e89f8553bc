"""The whole of one attempt: its tries, calls, steps, deliverables and traced figures."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from pydantic_core import to_jsonable_python

from tieout.adapters.interchange.atif import to_atif
from tieout.domain.attempt import TryResult
from tieout.domain.errors import BadInput
from tieout.domain.grading import exact
from tieout.domain.network import Connection
from tieout.domain.outcome import Outcome
from tieout.domain.records import Json
from tieout.domain.tracing import Tracing, TracingSummary
from tieout.domain.trajectory import Step
from tieout.domain.verifier import CONNECTIONS
from tieout.orchestrator.reports.attempts import AttemptReport, attempt_reports
from tieout.orchestrator.store.reader import NumberedCall, Reader, StoredTry, SweepAttempt

NOT_TRIED = TryResult(outcome=Outcome.PENDING)
NOT_TRACED = Tracing(summary=TracingSummary())


class TryReport(NamedTuple):
    row: StoredTry
    calls: Sequence[NumberedCall]

    def as_json(self) -> Json:
        own = {key: to_jsonable_python(value) for key, value in self.row._asdict().items() if key != "id"}
        return own | {"calls": [each.as_json() for each in self.calls]}


@dataclass(frozen=True)
class AttemptDetail:
    """An attempt as `tieout show` gives it. The result and the tracing are those of its last try."""

    report: AttemptReport
    sweep: str
    settings: Json
    result: TryResult
    tracing: Tracing
    connections: Sequence[Connection]
    tries: Sequence[TryReport]
    judge_calls: Sequence[NumberedCall]

    def as_json(self) -> Json:
        result = self.result
        return self.report.as_json() | {
            "sweep": self.sweep,
            "settings": self.settings,
            "final_message": None if result is NOT_TRIED else result.final_message,
            "files": result.files,
            "skipped": result.skipped,
            "artifacts": result.artifacts,
            "connections": list(map(asdict, self.connections)),
            **self.tracing.model_dump(mode="json", exclude={"summary"}),
            "unread": list(self.tracing.summary.unread),
            "steps": [{"number": number} | step.model_dump(mode="json") for number, step in enumerate(result.steps, 1)],
            "tries": [each.as_json() for each in self.tries],
            "judge_calls": [each.as_json() for each in self.judge_calls],
        }


def attempt_detail(reader: Reader, prefix: str, grading: int | None = None) -> AttemptDetail:
    sweep, entry = reader.find_attempt(prefix)
    reports = attempt_reports(reader.under_grading(sweep, grading), sweep, entry.id)
    if not reports:
        raise BadInput(f"grading {grading} is not of the task '{entry.task}'. Choose another.")
    result, tracing = last_try(reader, entry)
    calls = reader.attempts_calls(entry.id)
    return AttemptDetail(
        report=reports[0],
        sweep=sweep,
        settings=reader.settings(entry.id),
        result=result,
        tracing=tracing,
        connections=connections_of(reader, result),
        tries=[TryReport(row, [each for each in calls if each.try_id == row.id]) for row in reader.tries(entry.id)],
        judge_calls=[each for each in calls if each.caller == "judge"],
    )


def last_try(reader: Reader, entry: SweepAttempt) -> tuple[TryResult, Tracing]:
    """What the attempt's last try did or has done so far, and its traced figures, if they are stored."""
    if not entry.try_id:
        return NOT_TRIED, NOT_TRACED
    result = reader.result(entry.try_id)
    if result.outcome is Outcome.PENDING and not result.steps:
        return result.model_copy(update={"steps": steps_so_far(reader, entry.try_id)}), NOT_TRACED
    return result, reader.tracing(entry.try_id) or NOT_TRACED


def steps_so_far(reader: Reader, try_id: str) -> tuple[Step, ...]:
    # The gateway's protocols would slow the start of every report.
    from tieout.orchestrator.reports.live import live_trajectory

    return live_trajectory(reader, try_id).steps()


def connections_of(reader: Reader, result: TryResult) -> list[Connection]:
    """The hosts that the try reached or was refused."""
    digest = result.artifacts.get(CONNECTIONS)
    return [Connection(**each) for each in json.loads(reader.blobs.get(digest))] if digest else []


def trajectory_as_atif(reader: Reader, entry: SweepAttempt) -> Json | None:
    """None for an attempt that has no steps."""
    if not entry.try_id or not (result := reader.result(entry.try_id)).steps:
        return None
    settings = reader.settings(entry.id)
    agent = {"name": settings["harness"], "version": settings["harness_version"], "extra": settings}
    if settings["model"]:
        agent["model_name"] = settings["model"]["id"]
    extra = {
        "task": entry.task,
        "agent": entry.agent,
        "number": entry.number,
        "score": exact(entry.score.bounds) if entry.score and entry.is_graded else None,
        **result.model_dump(mode="json", exclude={"steps"}),
    }
    return to_atif(entry.id, agent, result.steps, reader.calls(entry.try_id), extra)
