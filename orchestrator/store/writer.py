"""The one writer of a store. Workers and graders reach it through Ray, and hold no database of their own."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import delete, func, insert, update
from sqlmodel import Session, SQLModel, col, select

from domain.attempt import Attempt, TryResult
from domain.call import Call
from domain.grading import Label, Score, Verdict
from domain.outcome import Outcome
from domain.records import Json, digest
from domain.task import Task
from domain.tracing import Tracing
from orchestrator.store import rows
from orchestrator.store.blobs import Blob
from orchestrator.store.location import Location
from orchestrator.store.locks import Locks
from orchestrator.store.reader import Reader
from orchestrator.store.tables import (
    AttemptRow,
    CalculationRow,
    CallRow,
    GradingRow,
    LabelRow,
    RubricRow,
    StepRow,
    SweepAttemptRow,
    SweepGradingRow,
    SweepRow,
    SweepTaskRow,
    TaskRow,
    ToolCallRow,
    TracingRow,
    TryRow,
    VerdictRow,
    VoidRow,
)


class Owner(NamedTuple):
    """Whose calls these are: a try's or a grading's."""

    try_id: str | None = None
    grading_id: str | None = None


class Writer(Reader):
    """Each method is one transaction. Blobs are written before the rows that point to them."""

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self.locks = Locks(location, self.engine)

    def register(
        self, name: str, settings: Json, tasks: Sequence[tuple[Task, str]], attempts: Sequence[Attempt] | None
    ) -> None:
        """Makes these tasks, each with its grading version, the sweep's current ones, and any attempts too."""
        with Session(self.engine) as session, session.begin():
            version = digest(sorted((task.name, graded_as) for task, graded_as in tasks))
            earlier = session.exec(select(SweepGradingRow).where(SweepGradingRow.sweep == name)).all()
            grading = next((row for row in earlier if row.version == version), None) or SweepGradingRow(
                sweep=name, number=len(earlier) + 1, version=version, judge=settings["judge"]
            )
            session.merge(SweepRow(name=name, settings=settings, grading=grading.number))
            _add_versions(session, TaskRow, {task.version: task for task, _ in tasks}, {"instruction", "dataroom"})
            _add_versions(session, RubricRow, {task.rubric_version: task for task, _ in tasks}, {"rubric", "tests"})
            session.flush()
            session.add(grading)
            session.exec(delete(SweepTaskRow).filter_by(sweep=name, grading=grading.number))
            _insert(session, SweepTaskRow, (sweep_task_columns(grading, *each) for each in tasks))
            if attempts is not None:
                _replace_attempts(session, name, attempts)

    def add_labels(self, labels: Sequence[tuple[str, str, Label]]) -> None:
        """Each with its try, and its criterion's meaning."""
        with Session(self.engine) as session, session.begin():
            session.add_all(
                LabelRow(try_id=try_id, meaning=meaning, **label.model_dump()) for try_id, meaning, label in labels
            )

    def put_blob(self, blob: Blob) -> None:
        self.blobs.put(blob)

    def packed_blob(self, digest: str) -> bytes:
        return self.blobs.packed(digest)

    def begin_try(self, sweep: str, attempt_id: str) -> str:
        """A try is `pending` until it ends, which is also right for one whose run was killed."""
        try_id = uuid.uuid4().hex
        with Session(self.engine) as session, session.begin():
            earlier = session.exec(select(func.count()).where(TryRow.attempt_id == attempt_id)).one()
            session.add(
                TryRow(id=try_id, attempt_id=attempt_id, number=earlier + 1, sweep=sweep, outcome=Outcome.PENDING)
            )
            session.get_one(AttemptRow, attempt_id).last_try = try_id
        return try_id

    def end_try(self, try_id: str, result: TryResult) -> Outcome:
        """The outcome that stands. A try ends once: its worker may have died just after it stored the result."""
        with Session(self.engine) as session, session.begin():
            row = session.get_one(TryRow, try_id, with_for_update=True)
            if row.ended is None:
                row.sqlmodel_update(result.model_dump(exclude={"steps"}) | {"ended": datetime.now(UTC)})
                _insert(session, StepRow, rows.step_columns(try_id, result.steps))
                _insert(session, ToolCallRow, rows.tool_call_columns(try_id, result.steps))
            return Outcome(row.outcome)

    def end_open_tries(self, sweep: str, reason: str) -> None:
        """For a sweep that is not running. Whatever is left of its last run can then store no result."""
        is_open = (col(TryRow.sweep) == sweep) & col(TryRow.ended).is_(None)
        with self.engine.begin() as connection:
            connection.execute(update(TryRow).where(is_open), {"reason": reason, "ended": datetime.now(UTC)})

    def void(self, try_ids: Sequence[str], reason: str) -> None:
        """Their attempts are `pending` again. Nothing is erased."""
        with Session(self.engine) as session, session.begin():
            for try_id in try_ids:
                session.add(VoidRow(try_id=try_id, reason=reason))
                session.get_one(AttemptRow, session.get_one(TryRow, try_id).attempt_id).last_try = None

    def begin_call(self, owner: Owner, call: Call, request: Sequence[Blob]) -> None:
        for blob in request:
            self.blobs.put(blob)
        with self.engine.begin() as connection:
            connection.execute(
                insert(CallRow), rows.call_columns(call) | owner._asdict() | {"request": request[-1].digest}
            )

    def end_call(self, call: Call, reply: Blob | None) -> None:
        if reply:
            self.blobs.put(reply)
        with self.engine.begin() as connection:
            columns = rows.call_columns(call) | {"reply": reply.digest if reply else None}
            connection.execute(update(CallRow).where(col(CallRow.id) == call.id), columns)

    def begin_grading(
        self, sweep: str, try_id: str, version: str, rubric_version: str, judge: Json | None
    ) -> tuple[str, dict[str, Verdict]]:
        """The grading's id, and by key the furthest that any grading of the try has got with each verdict."""
        with Session(self.engine) as session, session.begin():
            query = select(GradingRow).where(GradingRow.try_id == try_id, GradingRow.version == version)
            grading = session.exec(query).first() or GradingRow(
                id=uuid.uuid4().hex,
                try_id=try_id,
                version=version,
                rubric_version=rubric_version,
                judge=judge,
                sweep=sweep,
            )
            session.add(grading)
            found = session.exec(select(VerdictRow).join(GradingRow).where(GradingRow.try_id == try_id))
            fullest_last = sorted(found, key=lambda row: (row.credit is not None, len(row.votes)))
            return grading.id, {row.key: rows.verdict_from(row) for row in fullest_last}

    def put_tracing(self, try_id: str, version: int, tracing: Tracing) -> None:
        with Session(self.engine) as session, session.begin():
            session.merge(TracingRow(try_id=try_id, version=version, **tracing.model_dump(exclude={"calculations"})))
            session.exec(delete(CalculationRow).filter_by(try_id=try_id))
            _insert(session, CalculationRow, rows.calculation_columns(try_id, tracing.calculations))

    def put_verdicts(
        self, grading_id: str, verdicts: Mapping[str, tuple[str, Verdict]], score: Score, complete: bool
    ) -> None:
        """Stores verdicts, each by criterion with its key, together with the score as it then stands."""
        with Session(self.engine) as session, session.begin():
            replaced = (col(VerdictRow.grading_id) == grading_id) & col(VerdictRow.criterion).in_(verdicts)
            session.exec(delete(VerdictRow).where(replaced))
            columns = [
                verdict.model_dump()
                | {"grading_id": grading_id, "criterion": criterion, "key": key, "disputed": verdict.is_disputed}
                for criterion, (key, verdict) in verdicts.items()
            ]
            _insert(session, VerdictRow, columns)
            session.get_one(GradingRow, grading_id).sqlmodel_update({"score": score.model_dump(), "complete": complete})


def _insert(session: Session, table: type[SQLModel], columns: Iterable[Json]) -> None:
    if listed := list(columns):
        session.connection().execute(insert(table), listed)


def _add_versions(
    session: Session, table: type[TaskRow | RubricRow], tasks: Mapping[str, Task], fields: set[str]
) -> None:
    known = set(session.exec(select(table.version)))
    new = (version for version in tasks if version not in known)
    _insert(session, table, ({"version": each} | tasks[each].model_dump(mode="json", include=fields) for each in new))


def _attempt_columns(attempt: Attempt) -> Json:
    return {
        "id": attempt.id,
        "task_version": attempt.task.version,
        "number": attempt.number,
        "settings": attempt.settings,
    }


def _replace_attempts(session: Session, sweep: str, attempts: Sequence[Attempt]) -> None:
    known = set(session.exec(select(AttemptRow.id)))
    _insert(session, AttemptRow, (_attempt_columns(each) for each in attempts if each.id not in known))
    session.exec(delete(SweepAttemptRow).filter_by(sweep=sweep))
    named = (
        {"sweep": sweep, "attempt_id": each.id, "task": each.task.name, "agent": each.agent.name} for each in attempts
    )
    _insert(session, SweepAttemptRow, named)


def sweep_task_columns(grading: SweepGradingRow, task: Task, grading_version: str) -> Json:
    return {
        "sweep": grading.sweep,
        "grading": grading.number,
        "name": task.name,
        "folder": str(task.folder.absolute()),
        "task_version": task.version,
        "rubric_version": task.rubric_version,
        "grading_version": grading_version,
        "task_metadata": task.metadata,
        "settings": rows.task_settings(task),
    }
