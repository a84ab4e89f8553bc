"""A store narrowed to one sweep, task or agent, so that a report on a part of a large sweep reads only that part."""

from typing import Self

from sqlalchemy import Text, case, cast, func, select

from tieout.domain.errors import BadInput
from tieout.domain.records import digest
from tieout.orchestrator.store.queries import (
    CALLS,
    FINDINGS,
    GRADINGS,
    LABELS,
    RUNS,
    SAMPLES,
    STOPS,
    SWEEPS,
    TRIES,
    VOIDS,
    WITHDRAWALS,
)
from tieout.orchestrator.store.reader import SweepAttempt
from tieout.orchestrator.store.writer import Writer

COUNTS = (
    select(func.count(), func.max(SWEEPS.c.updated), func.sum(SWEEPS.c.grading)),
    select(func.count(), func.count(TRIES.c.ended)),
    select(func.count(), func.count(case((GRADINGS.c.complete, 1)))),
    *(select(func.count()).select_from(table) for table in (CALLS, LABELS, WITHDRAWALS, VOIDS)),
    select(func.count(), func.max(SAMPLES.c.time)),
    select(RUNS.c.status).order_by(RUNS.c.sweep),
    select(func.count()).select_from(STOPS),
    select(func.count(), func.sum(func.length(cast(FINDINGS.c.flags, Text)))),
)


class Scoped(Writer):
    """The viewer's store, which can be narrowed and can tell when it has changed."""

    _sweep: str | None = None

    def only(self, sweep: str, task: str | None = None, agent: str | None = None) -> Self:
        scoped = self._within(task=task, agent=agent)
        scoped._sweep = sweep
        return scoped

    def find_attempt(self, prefix: str) -> tuple[str, SweepAttempt]:
        """Sweeps can share an attempt and grade it differently. Within one, it takes a whole id."""
        if self._sweep is None:
            return super().find_attempt(prefix)
        if not prefix or not (found := self.entries(self._sweep, prefix)):
            raise BadInput(f"'{self._sweep}' has no attempt '{prefix}'. An edit may have replaced it.")
        return self._sweep, found[0]

    def stamp(self) -> str:
        """It changes as sweeps are run, graded, imported, audited, sampled, labelled and voided."""
        # What a run stores last may change no count, so its end is a change too.
        running = [self.is_running(row.name) for row in self.sweeps()]
        return digest([str(self.tuples(query)) for query in COUNTS], running)[:16]
