"""A store's sweeps, each in a line."""

import sys
from collections.abc import Sequence
from datetime import datetime

from pydantic import field_serializer

from tieout.domain.records import Record
from tieout.orchestrator.console.terminal import dollars, print_table
from tieout.orchestrator.reports.scores import scored_attempts
from tieout.orchestrator.store.reader import Reader, StoredSweep
from tieout.orchestrator.store.runs import current_run


class SweepSummary(Record):
    name: str
    updated: datetime
    tasks: int
    agents: int
    attempts: int
    scored: int
    spend: float | None
    known_spend: float
    running: bool

    @property
    def spend_text(self) -> str:
        is_partly_known = self.spend is None and self.known_spend
        return f"at least {dollars(self.known_spend)}" if is_partly_known else dollars(self.spend)

    @field_serializer("updated")
    def _with_its_offset(self, updated: datetime) -> str:
        return updated.isoformat()


def list_sweeps(reader: Reader) -> list[SweepSummary]:
    return [_summary(reader, sweep) for sweep in reader.sweeps()]


def _summary(reader: Reader, sweep: StoredSweep) -> SweepSummary:
    attempts = scored_attempts(reader, sweep.name, reader.labels(sweep.name))
    spend = reader.spend(sweep.name).total
    return SweepSummary(
        name=sweep.name,
        updated=sweep.updated,
        tasks=len(set(attempts.task)),
        agents=len(set(attempts.agent)),
        attempts=len(attempts.id),
        scored=attempts.is_graded.count(True),
        spend=spend.usd,
        known_spend=spend.known_usd,
        running=bool(current_run(reader, sweep.name)),
    )


def print_sweeps(sweeps: Sequence[SweepSummary]) -> None:
    if not sweeps:
        print("There are no sweeps here yet. Try `tieout demo`.", file=sys.stderr)
        return
    rows = (
        [it.name, it.tasks, it.agents, it.attempts, it.scored, it.spend_text, f"{it.updated:%Y-%m-%d %H:%M}"]
        for it in sweeps
    )
    print_table(["Sweep", "Tasks", "Agents", "Attempts", "Scored", "Spend", "Last run (UTC)"], rows)
