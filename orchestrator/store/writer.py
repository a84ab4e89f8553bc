"""The writer of a store. Workers and graders reach it through the coordinator."""

import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from functools import cache

import structlog
from sqlalchemy import Connection, Insert, String, Table, bindparam, delete, func, insert, select, update

from tieout.domain.attempt import FILE_MODES, HARNESS_CODE, Attempt, TryResult
from tieout.domain.grading import Label, Score, Verdict
from tieout.domain.outcome import Outcome
from tieout.domain.records import Json, digest
from tieout.domain.task import Task
from tieout.domain.tracing import Tracing, TracingState
from tieout.orchestrator.store import rows
from tieout.orchestrator.store.blobs import Blob
from tieout.orchestrator.store.calls import put_calls
from tieout.orchestrator.store.database import checkpoint
from tieout.orchestrator.store.failure import first_line
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.queries import (
    ATTEMPTS,
    CALCULATIONS,
    GRADINGS,
    LABELS,
    RUBRICS,
    STEPS,
    SWEEP_ATTEMPTS,
    SWEEP_GRADINGS,
    SWEEP_TASKS,
    SWEEPS,
    TASKS,
    TOOL_CALLS,
    TRACINGS,
    TRIES,
    VERDICTS,
    VOIDS,
)
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.rows import CallColumns

# Those that every attempt needs. To build a statement takes longer than to run it.
ID = bindparam("its_id", type_=String)
TRIES_SO_FAR = select(func.count()).where(TRIES.c.attempt_id == ID)
UPDATE_ATTEMPT = update(ATTEMPTS).where(ATTEMPTS.c.id == ID)
END_TRY = update(TRIES).where(TRIES.c.id == ID, TRIES.c.ended.is_(None))
GRADINGS_OF_TRY = select(GRADINGS.c.version, GRADINGS.c.id).where(GRADINGS.c.try_id == ID)
UPDATE_GRADING = update(GRADINGS).where(GRADINGS.c.id == ID)
DELETE_TRACING = [delete(table).filter_by(try_id=ID) for table in (TRACINGS, CALCULATIONS)]
DELETE_VERDICTS = delete(VERDICTS).where(VERDICTS.c.grading_id == ID, VERDICTS.c.criterion.in_(bindparam("criteria")))

Write = Callable[[], object] | Sequence[CallColumns]
"""A method of a try or a grading, or a batch of calls."""
GradedTasks = Sequence[tuple[Task, str]]
"""Each with its grading version."""

log = structlog.get_logger()


class Writer(Reader):
    """A store that is open for writing. Each write is whole or absent. Put a blob before the rows that point to it."""

    _writes = True

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._shared = threading.local()

    def checkpoint(self) -> None:
        """Makes the database file whole by itself, so that it can be copied. Call it after a command's last write."""
        try:
            if checkpoint(self.location):
                return
            cause = "another program is reading it"
        except sqlite3.Error as error:
            cause = first_line(error)
        database = self.location.database
        log.warning(
            f"The latest results are safe in {database}-wal, but could not be moved into {database.name}: {cause}. "
            "If you copy the store, copy both files.",
            show=True,
        )

    def together(self, writes: Sequence[Write]) -> list[object]:
        """Makes the writes in one commit, and gives the result of each."""
        try:
            with self.engine.begin() as self._shared.connection:
                if calls := [call for write in writes if not callable(write) for call in write]:
                    self.put_calls(calls)
                return [write() if callable(write) else None for write in writes]
        finally:
            self._shared.connection = None

    def transaction(self) -> AbstractContextManager[Connection]:
        """Inside `together`, the one that all its writes share."""
        shared = getattr(self._shared, "connection", None)
        return nullcontext(shared) if shared else self.engine.begin()

    def register(self, name: str, settings: Json, tasks: GradedTasks, attempts: Sequence[Attempt] | None) -> None:
        """Makes these tasks the sweep's current ones, and any attempts too."""
        with self.engine.begin() as connection:
            earlier = connection.execute(select(SWEEP_GRADINGS).filter_by(sweep=name)).all()
            version = _version_of(tasks)
            number = next((row.number for row in earlier if row.version == version), len(earlier) + 1)
            sweep = {"settings": settings, "grading": number, "updated": datetime.now(UTC)}
            if not connection.execute(update(SWEEPS).filter_by(name=name), sweep).rowcount:
                insert_rows(connection, SWEEPS, [sweep | {"name": name}])
            if number > len(earlier):
                add_grading(connection, name, number, tasks, settings["judge"])
            else:
                _list_tasks(connection, name, number, tasks)
            if attempts is not None:
                _replace_attempts(connection, name, attempts)

    def add_labels(self, labels: Sequence[tuple[str, str, Label]]) -> None:
        """Each with its try, and its criterion's meaning."""
        columns = (label.model_dump() | {"try_id": try_id, "meaning": meaning} for try_id, meaning, label in labels)
        with self.engine.begin() as connection:
            insert_rows(connection, LABELS, columns)
        self.checkpoint()

    def put_blobs(self, blobs: Sequence[Blob]) -> None:
        for blob in blobs:
            self.blobs.put(blob)

    def packed_blob(self, digest: str) -> bytes:
        return self.blobs.packed(digest)

    def begin_try(self, sweep: str, attempt_id: str) -> str:
        """A try is `pending` until it ends, which is also right for one whose run was killed."""
        try_id = uuid.uuid4().hex
        with self.transaction() as connection:
            number = connection.execute(TRIES_SO_FAR, {ID.key: attempt_id}).scalar_one() + 1
            row = {"id": try_id, "attempt_id": attempt_id, "number": number, "sweep": sweep, "outcome": Outcome.PENDING}
            insert_rows(connection, TRIES, [row])
            connection.execute(UPDATE_ATTEMPT, {ID.key: attempt_id, "last_try": try_id})
        return try_id

    def end_try(self, try_id: str, result: TryResult) -> Outcome:
        """The outcome that stands. A try ends once: its worker may have died just after it stored the result."""
        columns = result.model_dump(exclude={"steps"}) | {ID.key: try_id, "ended": datetime.now(UTC)}
        with self.transaction() as connection:
            if not connection.execute(END_TRY, columns).rowcount:
                return Outcome(connection.execute(select(TRIES.c.outcome).filter_by(id=try_id)).scalar_one())
            insert_rows(connection, STEPS, rows.step_columns(try_id, result.steps))
            insert_rows(connection, TOOL_CALLS, rows.tool_call_columns(try_id, result.steps))
        return result.outcome

    def end_open_tries(self, sweep: str, reason: str) -> None:
        """For a sweep that is not running. Whatever is left of its last run can then store no result."""
        is_open = (TRIES.c.sweep == sweep) & TRIES.c.ended.is_(None)
        with self.engine.begin() as connection:
            connection.execute(update(TRIES).where(is_open), {"reason": reason, "ended": datetime.now(UTC)})

    def void(self, try_ids: Sequence[str], reason: str) -> None:
        """Their attempts are `pending` again. Nothing is erased."""
        with self.engine.begin() as connection:
            for try_id in try_ids:
                insert_rows(connection, VOIDS, [{"try_id": try_id, "reason": reason}])
                attempt_id = connection.scalar(select(TRIES.c.attempt_id).filter_by(id=try_id))
                connection.execute(UPDATE_ATTEMPT, {ID.key: attempt_id, "last_try": None})

    def put_calls(self, calls: Sequence[CallColumns]) -> None:
        with self.transaction() as connection:
            put_calls(connection, calls)

    def begin_grading(
        self, sweep: str, try_id: str, version: str, rubric_version: str, judge: Json | None
    ) -> tuple[str, dict[str, Verdict]]:
        """The grading's id, and by key the furthest that any grading of the try has got with each verdict."""
        with self.transaction() as connection:
            earlier = dict(connection.execute(GRADINGS_OF_TRY, {ID.key: try_id}).all())
            if not (grading_id := earlier.get(version)):
                grading_id = uuid.uuid4().hex
                row = {"id": grading_id, "try_id": try_id, "version": version, "rubric_version": rubric_version}
                insert_rows(connection, GRADINGS, [row | {"judge": judge, "sweep": sweep}])
            if not earlier:
                return grading_id, {}
            found = connection.execute(select(VERDICTS).where(VERDICTS.c.grading_id.in_(earlier.values())))
            fullest_last = sorted(found, key=lambda row: (row.credit is not None, len(row.votes)))
            return grading_id, {row.key: rows.record(Verdict, row._asdict()) for row in fullest_last}

    def put_tracing(self, try_id: str, tracing: Tracing, state: TracingState) -> None:
        row = tracing.model_dump(exclude={"calculations"}) | {"try_id": try_id} | state._asdict()
        with self.transaction() as connection:
            for statement in DELETE_TRACING:
                connection.execute(statement, {ID.key: try_id})
            insert_rows(connection, TRACINGS, [row])
            insert_rows(connection, CALCULATIONS, rows.calculation_columns(try_id, tracing.calculations))

    def put_verdicts(
        self, grading_id: str, verdicts: Mapping[str, tuple[str, Verdict]], score: Score, complete: bool
    ) -> None:
        """Stores verdicts, each by criterion with its key, together with the score as it then stands."""
        columns = [rows.verdict_columns(grading_id, name, *each) for name, each in verdicts.items()]
        with self.transaction() as connection:
            connection.execute(DELETE_VERDICTS, {ID.key: grading_id, "criteria": list(verdicts)})
            insert_rows(connection, VERDICTS, columns)
            connection.execute(UPDATE_GRADING, {ID.key: grading_id, "score": score.model_dump(), "complete": complete})


def insert_rows(connection: Connection, table: Table, columns: Iterable[Json]) -> None:
    if listed := list(columns):
        connection.execute(_insert_into(table), listed)


@cache
def _insert_into(table: Table) -> Insert:
    return insert(table)


def add_grading(connection: Connection, sweep: str, number: int, tasks: GradedTasks, judge: Json | None) -> None:
    row = {"sweep": sweep, "number": number, "version": _version_of(tasks), "judge": judge}
    insert_rows(connection, SWEEP_GRADINGS, [row])
    _list_tasks(connection, sweep, number, tasks)


def _version_of(tasks: GradedTasks) -> str:
    return digest(sorted((task.name, graded_as) for task, graded_as in tasks))


def _list_tasks(connection: Connection, sweep: str, grading: int, tasks: GradedTasks) -> None:
    _add_versions(connection, TASKS, {task.version: task for task, _ in tasks}, {"instruction", "dataroom"})
    _add_versions(connection, RUBRICS, {task.rubric_version: task for task, _ in tasks}, {"rubric", "tests"})
    owner = {"sweep": sweep, "grading": grading}
    connection.execute(delete(SWEEP_TASKS).filter_by(**owner))
    insert_rows(connection, SWEEP_TASKS, (owner | rows.task_columns(*each) for each in tasks))


def _add_versions(connection: Connection, table: Table, tasks: Mapping[str, Task], fields: set[str]) -> None:
    new = tasks.keys() - set(connection.scalars(select(table.c.version)))
    columns = ({"version": each} | tasks[each].model_dump(mode="json", include=fields) for each in new)
    insert_rows(connection, table, columns)


def _replace_attempts(connection: Connection, sweep: str, attempts: Sequence[Attempt]) -> None:
    known = set(connection.scalars(select(ATTEMPTS.c.id)))
    new = (
        {"id": each.id, "task_version": each.task.version, "number": each.number, "settings": each.settings}
        for each in attempts
        if each.id not in known
    )
    insert_rows(connection, ATTEMPTS, new)
    # One that was stored with no digest of its harness's code or its files' modes is taken to have had the present.
    lacks_modes = ATTEMPTS.c.settings[FILE_MODES].as_string().is_(None)
    without_modes = set(connection.scalars(select(ATTEMPTS.c.id).where(lacks_modes)))
    for attempt in (each for each in attempts if each.id in without_modes or (each.harness_code and each.id in known)):
        stored = connection.execute(select(ATTEMPTS.c.settings).filter_by(id=attempt.id)).scalar_one()
        code = {HARNESS_CODE: attempt.harness_code} if attempt.harness_code else {}
        settings = code | {FILE_MODES: attempt.file_modes} | dict(stored)
        connection.execute(UPDATE_ATTEMPT, {ID.key: attempt.id, "settings": settings})
    connection.execute(delete(SWEEP_ATTEMPTS).filter_by(sweep=sweep))
    named = (
        {"sweep": sweep, "attempt_id": each.id, "task": each.task.name, "agent": each.agent.name} for each in attempts
    )
    insert_rows(connection, SWEEP_ATTEMPTS, named)
