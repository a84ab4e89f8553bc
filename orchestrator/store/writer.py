"""The one writer of a store. Workers and graders reach it through Ray, and hold no database of their own."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import delete, func, insert, update
from sqlmodel import Session, SQLModel, col, select

from domain.attempt import Attempt, TryResult
from domain.call import Call
from domain.grading import Score, Verdict
from domain.outcome import Outcome
from domain.records import Json, digest
from domain.task import Task
from orchestrator.store import rows
from orchestrator.store.blobs import Blob
from orchestrator.store.reader import Reader
from orchestrator.store.tables import (
    AttemptRow,
    CallRow,
    GradingRow,
    RubricRow,
    StepRow,
    SweepAttemptRow,
    SweepRow,
    SweepTaskRow,
    TaskRow,
    ToolCallRow,
    TryRow,
    VerdictRow,
)


class Owner(NamedTuple):
    """Whose calls these are: a try's or a grading's."""

    try_id: str | None = None
    grading_id: str | None = None


class Writer(Reader):
    """Each method is one transaction. Blobs are written before the rows that point to them."""

    _spent = 0.0

    def register(
        self, name: str, settings: Json, tasks: Sequence[tuple[Task, str]], attempts: Sequence[Attempt]
    ) -> None:
        """Makes these tasks, each with its grading version, and these attempts the sweep's current ones."""
        with Session(self._engine) as session, session.begin():
            for table in (SweepAttemptRow, SweepTaskRow):
                session.exec(delete(table).where(col(table.sweep) == name))
            session.merge(SweepRow(name=name, settings=settings))
            for task, _ in tasks:
                session.merge(TaskRow(version=task.version, instruction=task.instruction, dataroom=task.dataroom))
                session.merge(RubricRow(version=digest(task.rubric), rubric=task.rubric.model_dump(mode="json")))
            session.flush()
            known = set(session.exec(select(AttemptRow.id)))
            new = [each for each in attempts if each.id not in known]
            _insert(session, AttemptRow, map(_attempt_columns, new))
            _insert(session, SweepTaskRow, (_sweep_task_columns(name, *each) for each in tasks))
            entries = [
                {"sweep": name, "attempt_id": each.id, "task": each.task.name, "agent": each.agent.name}
                for each in attempts
            ]
            _insert(session, SweepAttemptRow, entries)

    def put_blob(self, blob: Blob) -> None:
        self.blobs.put(blob)

    def packed_blob(self, digest: str) -> bytes:
        return self.blobs.packed(digest)

    def begin_try(self, sweep: str, attempt_id: str) -> str:
        """A try is `pending` until it ends, which is also right for one whose run was killed."""
        try_id = uuid.uuid4().hex
        with Session(self._engine) as session, session.begin():
            earlier = session.exec(select(func.count()).where(TryRow.attempt_id == attempt_id)).one()
            session.add(
                TryRow(id=try_id, attempt_id=attempt_id, number=earlier + 1, sweep=sweep, outcome=Outcome.PENDING)
            )
            session.get_one(AttemptRow, attempt_id).last_try = try_id
        return try_id

    def end_try(self, try_id: str, result: TryResult) -> Outcome:
        """The outcome that stands. A try ends once: its worker may have died just after it stored the result."""
        with Session(self._engine) as session, session.begin():
            row = session.get_one(TryRow, try_id)
            if row.ended is None:
                row.sqlmodel_update(result.model_dump(exclude={"steps"}) | {"ended": datetime.now(UTC)})
                _insert(session, StepRow, rows.step_columns(try_id, result.steps))
                _insert(session, ToolCallRow, rows.tool_call_columns(try_id, result.steps))
            return Outcome(row.outcome)

    def begin_call(self, owner: Owner, call: Call, request: Sequence[Blob]) -> None:
        for blob in request:
            self.blobs.put(blob)
        with self._engine.begin() as connection:
            connection.execute(
                insert(CallRow), rows.call_columns(call) | owner._asdict() | {"request": request[-1].digest}
            )

    def end_call(self, call: Call, reply: Blob | None) -> None:
        if reply:
            self.blobs.put(reply)
        with self._engine.begin() as connection:
            columns = rows.call_columns(call) | {"reply": reply.digest if reply else None}
            connection.execute(update(CallRow).where(col(CallRow.id) == call.id), columns)
        self._spent += call.cost_usd or 0

    def spent(self) -> float:
        """USD known to be spent since this writer was made."""
        return self._spent

    def begin_grading(
        self, sweep: str, try_id: str, version: str, rubric_version: str, judge: Json | None
    ) -> tuple[str, dict[str, Verdict]]:
        """The grading's id, and by key the verdicts that any grading of the try has reached."""
        with Session(self._engine) as session, session.begin():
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
            reached = (
                select(VerdictRow)
                .join(GradingRow)
                .where(GradingRow.try_id == try_id, col(VerdictRow.credit).is_not(None))
            )
            return grading.id, {row.key: rows.verdict_from(row) for row in session.exec(reached)}

    def put_verdicts(
        self, grading_id: str, verdicts: Mapping[str, tuple[str, Verdict]], score: Score, complete: bool
    ) -> None:
        """Stores verdicts, each by criterion with its key, together with the score as it then stands."""
        with Session(self._engine) as session, session.begin():
            replaced = (col(VerdictRow.grading_id) == grading_id) & col(VerdictRow.criterion).in_(verdicts)
            session.exec(delete(VerdictRow).where(replaced))
            columns = [
                verdict.model_dump() | {"grading_id": grading_id, "criterion": criterion, "key": key}
                for criterion, (key, verdict) in verdicts.items()
            ]
            _insert(session, VerdictRow, columns)
            session.get_one(GradingRow, grading_id).sqlmodel_update({"score": score.model_dump(), "complete": complete})


def _insert(session: Session, table: type[SQLModel], columns: Iterable[Json]) -> None:
    if listed := list(columns):
        session.connection().execute(insert(table), listed)


def _attempt_columns(attempt: Attempt) -> Json:
    return {
        "id": attempt.id,
        "task_version": attempt.task.version,
        "number": attempt.number,
        "settings": attempt.settings,
    }


def _sweep_task_columns(sweep: str, task: Task, grading_version: str) -> Json:
    return {
        "sweep": sweep,
        "name": task.name,
        "task_version": task.version,
        "rubric_version": digest(task.rubric),
        "grading_version": grading_version,
        "task_metadata": task.metadata,
    }
