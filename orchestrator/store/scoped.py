"""A store narrowed to one sweep, task or agent, so that a report on a part of a large sweep reads only that part."""

import copy
from typing import Self

from sqlalchemy import ColumnElement, case, func, select
from sqlmodel import col

from domain.errors import BadInput
from domain.records import digest
from orchestrator.store.locks import of_sweep
from orchestrator.store.reader import Entry, Query
from orchestrator.store.tables import (
    CallRow,
    GradingRow,
    LabelRow,
    SweepAttemptRow,
    SweepRow,
    SweepTaskRow,
    TryRow,
    VoidRow,
)
from orchestrator.store.writer import Writer


class Scoped(Writer):
    _sweep: str | None = None
    _task: str | None = None
    _agent: str | None = None

    def only(self, sweep: str, task: str | None = None, agent: str | None = None) -> Self:
        scoped = copy.copy(self)
        scoped._sweep, scoped._task, scoped._agent = sweep, task, agent
        return scoped

    def find_attempt(self, prefix: str) -> tuple[str, Entry]:
        """Sweeps can share an attempt and grade it differently. Within one, it takes a whole id."""
        if self._sweep is None:
            return super().find_attempt(prefix)
        if not prefix or not (found := self.entries(self._sweep, prefix)):
            raise BadInput(f"'{self._sweep}' has no attempt '{prefix}'. An edit may have replaced it.")
        return self._sweep, found[0]

    def stamp(self) -> str:
        """It changes as sweeps are run, graded, imported, labelled and voided."""
        queries: list[Query] = [
            select(func.count(), func.max(SweepRow.updated), func.sum(SweepRow.grading)),
            select(func.count(), func.count(col(TryRow.ended))),
            select(func.count(), func.count(case((col(GradingRow.complete), 1)))),
            *(select(func.count()).select_from(table) for table in (CallRow, LabelRow, VoidRow)),
        ]
        # What a run stores last may change no count, so its end is a change too.
        running = [self.is_running(row.name) for row in self.sweeps()]
        return digest([str(self.fetch(query)) for query in queries], running)[:16]

    def is_running(self, sweep: str) -> bool:
        return self.locks.is_held(of_sweep(sweep))

    def is_task_of(self, sweep: str) -> ColumnElement[bool]:
        is_its = super().is_task_of(sweep)
        return is_its if self._task is None else is_its & (col(SweepTaskRow.name) == self._task)

    def in_sweep(self, query: Query, sweep: str, attempt_id: str | None = None) -> Query:
        query = super().in_sweep(query, sweep, attempt_id)
        return query if self._agent is None else query.where(col(SweepAttemptRow.agent) == self._agent)
