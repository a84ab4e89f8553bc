"""The tables as SQLAlchemy's Core sees them, and the clauses that many queries share."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, FromClause, Select, Table, and_, exists, func, or_, select
from sqlmodel import SQLModel

from tieout.domain.outcome import Outcome
from tieout.orchestrator.store import tables


def _table(rows: type[SQLModel]) -> Table:
    return SQLModel.metadata.tables[str(rows.__tablename__)]


SWEEPS = _table(tables.SweepRow)
SWEEP_GRADINGS = _table(tables.SweepGradingRow)
SWEEP_TASKS = _table(tables.SweepTaskRow)
SWEEP_ATTEMPTS = _table(tables.SweepAttemptRow)
TASKS = _table(tables.TaskRow)
RUBRICS = _table(tables.RubricRow)
ATTEMPTS = _table(tables.AttemptRow)
TRIES = _table(tables.TryRow)
VOIDS = _table(tables.VoidRow)
STEPS = _table(tables.StepRow)
WITHDRAWALS = _table(tables.WithdrawalRow)
SAMPLES = _table(tables.SampleRow)
SAMPLED_VERDICTS = _table(tables.SampledVerdictRow)
TOOL_CALLS = _table(tables.ToolCallRow)
TRACINGS = _table(tables.TracingRow)
CALCULATIONS = _table(tables.CalculationRow)
GRADINGS = _table(tables.GradingRow)
VERDICTS = _table(tables.VerdictRow)
LABELS = _table(tables.LabelRow)
CALLS = _table(tables.CallRow)
SMALL_BLOBS = _table(tables.SmallBlobRow)
RUNS = _table(tables.RunRow)
STOPS = _table(tables.StopRow)
BATCHED_CALLS = _table(tables.BatchedCallRow)
AUDITS = _table(tables.AuditRow)
FINDINGS = _table(tables.FindingsRow)

Query = Select[*tuple[Any, ...]]

COUNTED = frozenset(each.value for each in Outcome if each.counts)
IS_COUNTED = TRIES.c.outcome.in_(sorted(COUNTED))
IS_LAST_TRY = TRIES.c.id == ATTEMPTS.c.last_try
CALLS_WITH_TRIES = CALLS.outerjoin(GRADINGS).join(TRIES, TRIES.c.id == func.coalesce(CALLS.c.try_id, GRADINGS.c.try_id))
"""Each call with the try that made it, or in whose grading it was made."""


@dataclass(frozen=True)
class Scope:
    """The part of a sweep that a reader sees. By default that is all of it, under its current grading."""

    grading: int | None = None
    task: str | None = None
    agent: str | None = None

    def has_task(self, sweep: str) -> ColumnElement[bool]:
        """Whether a row of SWEEP_TASKS is in it."""
        current = select(SWEEPS.c.grading).where(SWEEPS.c.name == sweep).scalar_subquery()
        found = and_(SWEEP_TASKS.c.sweep == sweep, SWEEP_TASKS.c.grading == (self.grading or current))
        return found if self.task is None else found & (SWEEP_TASKS.c.name == self.task)

    def listing(self, sweep: str) -> FromClause:
        """Its rows of SWEEP_ATTEMPTS, each with its row of SWEEP_TASKS."""
        on = [SWEEP_ATTEMPTS.c.sweep == sweep, self.has_task(sweep), SWEEP_TASKS.c.name == SWEEP_ATTEMPTS.c.task]
        if self.agent is not None:
            on.append(SWEEP_ATTEMPTS.c.agent == self.agent)
        return SWEEP_ATTEMPTS.join(SWEEP_TASKS, and_(*on))

    def attempts(self, sweep: str, attempt_id: str | None = None) -> Query:
        """Its attempts or one of them, with any last try and current grading. Choose columns with `add_columns`."""
        is_current = (GRADINGS.c.try_id == TRIES.c.id) & (GRADINGS.c.version == SWEEP_TASKS.c.grading_version)
        joined = self.listing(sweep).join(ATTEMPTS).outerjoin(TRIES, IS_LAST_TRY).outerjoin(GRADINGS, is_current)
        query = select().select_from(joined)
        return query.where(ATTEMPTS.c.id == attempt_id) if attempt_id else query


def is_try_of(sweeps: Collection[str]) -> ColumnElement[bool]:
    """Whether they paid for a row of TRIES, or it belongs to one of their attempts."""
    return or_(TRIES.c.sweep.in_(sweeps), is_listed_in(sweeps))


def is_listed_in(sweeps: Collection[str]) -> ColumnElement[bool]:
    """Whether a row of TRIES belongs to one of their attempts."""
    return exists().where(SWEEP_ATTEMPTS.c.attempt_id == TRIES.c.attempt_id, SWEEP_ATTEMPTS.c.sweep.in_(sweeps))


def is_call_of(tries: ColumnElement[bool]) -> ColumnElement[bool]:
    """Whether a row of CALLS was made by one of those tries, or in grading one."""
    ids = select(TRIES.c.id).where(tries)
    gradings = select(GRADINGS.c.id).where(GRADINGS.c.try_id.in_(ids))
    return CALLS.c.try_id.in_(ids) | CALLS.c.grading_id.in_(gradings)
