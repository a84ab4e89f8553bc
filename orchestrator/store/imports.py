"""Stores attempts that were made elsewhere, as the same rows that a run leaves."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Table, select
from sqlmodel import SQLModel

from tieout.domain.attempt import TryResult
from tieout.domain.call import Call
from tieout.domain.grading import Score, Verdict
from tieout.domain.records import Json
from tieout.orchestrator.store import rows
from tieout.orchestrator.store.queries import (
    ATTEMPTS,
    CALLS,
    GRADINGS,
    STEPS,
    SWEEP_ATTEMPTS,
    SWEEPS,
    TOOL_CALLS,
    TRIES,
    VERDICTS,
)
from tieout.orchestrator.store.requests import RequestPacker
from tieout.orchestrator.store.writer import GradedTasks, Writer, add_grading, insert_rows

Rows = Iterator[tuple[Table, Json]]


class Grading(NamedTuple):
    """One of the sweep's: its tasks and its judge."""

    tasks: GradedTasks
    judge: Json | None = None


class Graded(NamedTuple):
    """The score that came with an attempt, as the one verdict of a one-criterion rubric."""

    version: str
    rubric_version: str
    criterion: str
    verdict: Verdict
    score: Score


class FinishedImport(NamedTuple):
    id: str
    agent: str
    task: str
    task_version: str
    number: int
    settings: Json
    result: TryResult
    calls: Sequence[Call]
    span: tuple[datetime, datetime] | None
    graded: Graded | None
    turns: int | None = None


def store_import(
    writer: Writer, name: str, settings: Json, gradings: Sequence[Grading], attempts: Sequence[FinishedImport]
) -> None:
    """Adds a sweep in one transaction. The last grading is its current one. No row that exists is changed."""
    (no_request,) = RequestPacker().pack("", {})
    writer.blobs.put(no_request)
    now = datetime.now(UTC)
    with writer.engine.begin() as connection:
        insert_rows(connection, SWEEPS, [{"name": name, "settings": settings, "grading": len(gradings)}])
        for number, (tasks, judge) in enumerate(gradings, 1):
            add_grading(connection, name, number, tasks, judge)
        known = set(connection.scalars(select(ATTEMPTS.c.id)))
        by_table: dict[Table, list[Json]] = defaultdict(list)
        for attempt in attempts:
            for table, columns in _attempt_rows(name, attempt, known, no_request.digest, now):
                by_table[table].append(columns)
        for table in SQLModel.metadata.sorted_tables:
            insert_rows(connection, table, by_table[table])


def _attempt_rows(sweep: str, attempt: FinishedImport, known: set[str], request: str, now: datetime) -> Rows:
    id, result = attempt.id, attempt.result
    yield SWEEP_ATTEMPTS, {"sweep": sweep, "attempt_id": id, "task": attempt.task, "agent": attempt.agent}
    if id in known:
        return
    own = {"id": id, "task_version": attempt.task_version, "number": attempt.number, "settings": attempt.settings}
    yield ATTEMPTS, own | {"last_try": id}
    # Reports read a try of no length as one whose time is unknown.
    started, ended = attempt.span or (now, now)
    tried = {"id": id, "attempt_id": id, "number": 1, "sweep": sweep, "started": started, "ended": ended}
    yield TRIES, tried | result.model_dump(exclude={"steps"}) | {"turns": attempt.turns}
    for step in rows.step_columns(id, result.steps):
        yield STEPS, step | {"call": step["call"] and f"{id}-{step['call']}"}
    yield from ((TOOL_CALLS, each) for each in rows.tool_call_columns(id, result.steps))
    for call in attempt.calls:
        yield CALLS, rows.call_columns(call) | {"id": f"{id}-{call.id}", "try_id": id, "request": request}
    if graded := attempt.graded:
        versions = {"version": graded.version, "rubric_version": graded.rubric_version}
        scored = {"score": graded.score.model_dump(), "complete": True}
        yield GRADINGS, {"id": id, "try_id": id, "sweep": sweep, "started": now} | versions | scored
        yield VERDICTS, rows.verdict_columns(id, graded.criterion, graded.version, graded.verdict)
