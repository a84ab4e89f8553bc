"""Questions that are asked of a store. Totals are always queries over calls, never running sums."""

import copy
import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, Integer, Select, Text, bindparam, cast, func, select
from sqlmodel import Session, col

from domain.attempt import TryResult
from domain.call import Call, CallStatus
from domain.errors import BadInput, suggest
from domain.grading import Label, Score, Verdict
from domain.outcome import Outcome
from domain.records import Json
from domain.rubric import Rubric
from domain.task import Task
from domain.tracing import Tracing, TracingSummary
from orchestrator.store import rows
from orchestrator.store.blobs import open_blobs
from orchestrator.store.database import open_database
from orchestrator.store.location import Location
from orchestrator.store.requests import unpack_request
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

Query = Select[*tuple[Any, ...]]


class Cost(NamedTuple):
    known_usd: float = 0.0
    unknown_calls: int = 0

    @property
    def usd(self) -> float | None:
        return None if self.unknown_calls else self.known_usd

    def plus(self, other: "Cost") -> "Cost":
        return Cost(self.known_usd + other.known_usd, self.unknown_calls + other.unknown_calls)


class Spend(NamedTuple):
    agents: Cost
    judges: Cost
    discarded: Cost

    @property
    def total(self) -> Cost:
        return self.agents.plus(self.judges).plus(self.discarded)


@dataclass(frozen=True)
class Entry:
    """An attempt as it stands in a sweep, under that sweep's names and current grading."""

    id: str
    task: str
    agent: str
    number: int
    try_id: str | None
    outcome: Outcome
    reason: str | None
    grading_id: str | None
    score: Score | None
    is_graded: bool
    cost: Cost


class PaidCalls(NamedTuple):
    calls: int
    usd: float
    dearest_usd: float


class Voided(NamedTuple):
    """A try that was set aside with `tieout void`."""

    attempt_id: str
    task: str
    agent: str
    try_id: str
    reason: str
    time: datetime


COST = (func.coalesce(func.sum(CallRow.cost_usd), 0.0), func.count() - func.count(col(CallRow.cost_usd)))
# A call that the provider failed is no part of what the agent costs.
IS_AGENTS_COST = col(CallRow.status) != CallStatus.UNAVAILABLE


def tries_of(sweeps: Collection[str]) -> Query:
    """The ids of those that the sweeps paid for, or that belong to one of their attempts."""
    listed = select(SweepAttemptRow).where(col(SweepAttemptRow.attempt_id) == TryRow.attempt_id)
    is_listed = listed.where(col(SweepAttemptRow.sweep).in_(sweeps)).correlate(TryRow).exists()
    return select(col(TryRow.id)).where(col(TryRow.sweep).in_(sweeps) | is_listed).correlate(None)


class Reader:
    def __init__(self, location: Location) -> None:
        self.blobs = open_blobs(location)
        self.engine = open_database(location)
        self._grading: int | None = None

    def under_grading(self, sweep: str, number: int | None) -> Self:
        """A reader that sees one of the sweep's earlier gradings in place of its current one."""
        if number is not None and number not in [row.number for row in self.gradings(sweep)]:
            raise BadInput(f"'{sweep}' has no grading {number}. `tieout gradings {sweep}` lists them.")
        reader = copy.copy(self)
        reader._grading = number
        return reader

    def gradings(self, sweep: str) -> list[SweepGradingRow]:
        query = select(SweepGradingRow).where(col(SweepGradingRow.sweep) == self.sweep(sweep).name)
        return self.scalars(query.order_by(col(SweepGradingRow.number)))

    def sweeps(self) -> list[SweepRow]:
        return self.scalars(select(SweepRow).order_by(col(SweepRow.updated).desc()))

    def sweep(self, name: str) -> SweepRow:
        by_name = {row.name: row for row in self.sweeps()}
        if name not in by_name:
            remedy = suggest(name, by_name) if by_name else "Start one with `tieout run`."
            raise BadInput(f"there is no sweep named '{name}'. {remedy}")
        return by_name[name]

    def tasks(self, sweep: str) -> list[Task]:
        """As they were stored."""
        query = select(SweepTaskRow, TaskRow, RubricRow).select_from(SweepTaskRow).join(TaskRow).join(RubricRow)
        with Session(self.engine) as session:
            found = session.execute(query.where(self.is_task_of(sweep)))
            return sorted((rows.task_from(*each) for each in found), key=lambda task: task.name)

    def rubrics(self, sweep: str, tasks: Collection[str] | None = None) -> dict[str, Rubric]:
        """By task name. With `tasks`, only theirs."""
        query = select(col(SweepTaskRow.name), cast(RubricRow.rubric, Text)).join(RubricRow)
        found = sorted(self.fetch(query.where(self.is_task_of(sweep))))
        return {name: Rubric.model_validate(json.loads(text)) for name, text in found if tasks is None or name in tasks}

    def labels(self, sweep: str, attempt_id: str | None = None) -> dict[str | None, list[tuple[str, Label]]]:
        """By try, oldest first, each with the meaning that its criterion then had."""
        # Labels are few and attempts many, so it starts from the labels.
        is_current = self._last_tries(sweep, attempt_id).where(col(TryRow.id) == LabelRow.try_id).exists()
        found: dict[str | None, list[tuple[str, Label]]] = defaultdict(list)
        for row in self.scalars(select(LabelRow).where(is_current).order_by(col(LabelRow.id))):
            found[row.try_id].append((row.meaning, Label(**row.model_dump(include=set(Label.model_fields)))))
        return found

    def entries(self, sweep: str, attempt_id: str | None = None) -> list[Entry]:
        costs = self._costs(
            select(col(CallRow.try_id)).where(
                col(CallRow.try_id).in_(self._last_tries(sweep, attempt_id)), IS_AGENTS_COST
            )
        )
        columns: list[Any] = [
            *(AttemptRow.id, SweepAttemptRow.task, SweepAttemptRow.agent, AttemptRow.number, AttemptRow.last_try),
            *(TryRow.outcome, TryRow.reason, GradingRow.id, GradingRow.score, GradingRow.complete),
        ]
        # Sorted here, since each database has its own idea of the order of names.
        found = sorted(self.fetch(self.in_sweep(select(*columns), sweep, attempt_id)), key=lambda row: row[1:4])
        voided = {each.attempt_id: f"voided: {each.reason}" for each in self.voided(sweep)}
        return [
            Entry(
                *(id, task, agent, number, try_id, Outcome(outcome or Outcome.PENDING)),
                reason=reason if try_id else voided.get(id),
                grading_id=grading_id,
                score=score and Score.model_validate(score),
                is_graded=bool(complete),
                cost=costs.get(try_id, Cost()),
            )
            for id, task, agent, number, try_id, outcome, reason, grading_id, score, complete in found
        ]

    def voided(self, sweep: str) -> list[Voided]:
        """Oldest first, whether or not their attempts have been run again."""
        columns: list[Any] = [
            *(SweepAttemptRow.attempt_id, SweepAttemptRow.task, SweepAttemptRow.agent),
            *(VoidRow.try_id, VoidRow.reason, VoidRow.time),
        ]
        query = select(*columns).select_from(VoidRow).join(TryRow).where(col(SweepAttemptRow.sweep) == sweep)
        query = query.join(SweepAttemptRow, col(SweepAttemptRow.attempt_id) == TryRow.attempt_id)
        # Said twice, so that SQLite starts from the few voids and not from the many attempts.
        query = query.where(col(SweepAttemptRow.attempt_id).in_(select(col(TryRow.attempt_id)).join(VoidRow)))
        return [Voided(*row) for row in self.fetch(query.order_by(col(VoidRow.time), col(TryRow.attempt_id)))]

    def find_attempt(self, prefix: str) -> tuple[str, Entry]:
        """The attempt whose id starts so, in the sweep that last ran with it."""
        query = select(SweepAttemptRow).join(SweepRow).order_by(col(SweepRow.updated))
        matching = self.scalars(
            query.where(col(SweepAttemptRow.attempt_id).startswith(prefix.lower(), autoescape=True))
        )
        sweeps = {row.attempt_id: row.sweep for row in matching}
        if len(sweeps) != 1:
            cause = f"{len(sweeps)} attempts have an id that starts" if sweeps else "no attempt's id starts"
            raise BadInput(f"{cause} with '{prefix}'. Take a whole id from `tieout attempts NAME`.")
        attempt_id, sweep = sweeps.popitem()
        return sweep, self.entries(sweep, attempt_id)[0]

    def settings(self, attempt_id: str) -> Json:
        settings: Json = self.scalars(select(col(AttemptRow.settings)).where(col(AttemptRow.id) == attempt_id))[0]
        return settings

    def tries(self, attempt_id: str) -> list[TryRow]:
        return self.scalars(select(TryRow).where(col(TryRow.attempt_id) == attempt_id).order_by(col(TryRow.number)))

    def result(self, try_id: str) -> TryResult:
        (row,), steps, calls = (self._plain(query, try_id=try_id) for query in _parts_of_result())
        return rows.result_from(row, steps, calls)

    def tracing(self, try_id: str) -> Tracing | None:
        found = self.scalars(select(TracingRow).where(col(TracingRow.try_id) == try_id))
        query = select(CalculationRow).where(col(CalculationRow.try_id) == try_id).order_by(col(CalculationRow.number))
        return rows.tracing_from(found[0], self.scalars(query)) if found else None

    def tracing_version(self, try_id: str) -> int | None:
        return next((row["version"] for row in self._plain(_tracing_version(), try_id=try_id)), None)

    def tracing_summaries(self, sweep: str, attempt_id: str | None = None) -> dict[str | None, TracingSummary]:
        """By try."""
        query = select(col(TracingRow.try_id), col(TracingRow.summary))
        found = self.fetch(query.where(col(TracingRow.try_id).in_(self._last_tries(sweep, attempt_id))))
        return {try_id: TracingSummary.model_validate(summary) for try_id, summary in found}

    def calls(self, try_id: str) -> list[Call]:
        query = select(CallRow).where(col(CallRow.try_id) == try_id).order_by(col(CallRow.started))
        return [rows.call_from(row) for row in self._plain(query)]

    def request(self, call_id: str) -> Json:
        (digest,) = self.scalars(select(col(CallRow.request)).where(col(CallRow.id) == call_id))
        return unpack_request(digest, self.blobs.get)

    def verdicts(self, sweep: str, attempt_id: str | None = None) -> dict[str | None, dict[str, Verdict]]:
        """By the id of each current grading, then by criterion."""
        gradings = self.in_sweep(select(col(GradingRow.id)), sweep, attempt_id)
        found: dict[str | None, dict[str, Verdict]] = defaultdict(dict)
        for row in self._plain(select(VerdictRow).where(col(VerdictRow.grading_id).in_(gradings))):
            found[row["grading_id"]][row["criterion"]] = rows.verdict_from(row)
        return found

    def spend(self, sweep: str) -> Spend:
        """The cost of the sweep's current attempts, and all else that it paid for, such as older versions of them."""
        counted = self._last_tries(sweep).where(col(TryRow.outcome).in_([each for each in Outcome if each.counts]))
        # By try first, since there are far fewer tries to look up than calls.
        by_try = select(col(CallRow.try_id), IS_AGENTS_COST, *COST).where(col(CallRow.try_id).in_(tries_of([sweep])))
        try_id, is_agents, usd, unknown = by_try.group_by(col(CallRow.try_id), col(CallRow.status)).subquery().c
        is_counted = (try_id.in_(counted) & is_agents).label("is_counted")
        query = select(is_counted, func.sum(usd), cast(func.sum(unknown), Integer)).group_by(is_counted)
        parts = {counts: Cost(*cost) for counts, *cost in self.fetch(query)}
        paid_for = select(col(GradingRow.id)).where(col(GradingRow.sweep) == sweep)
        reused = self.in_sweep(select(col(GradingRow.id)), sweep).where(col(GradingRow.sweep) != sweep)
        (judges,) = self.fetch(select(*COST).where(col(CallRow.grading_id).in_(paid_for.union_all(reused))))
        return Spend(parts.get(True, Cost()), Cost(*judges), parts.get(False, Cost()))

    def paid_calls(self, sweep: str) -> dict[str | None, PaidCalls]:
        """By the id of each try and grading that is the sweep's or that it paid for."""
        tries = tries_of([sweep])
        gradings = select(col(GradingRow.id)).where(col(GradingRow.try_id).in_(tries))
        owner, usd = func.coalesce(CallRow.try_id, CallRow.grading_id), col(CallRow.cost_usd)
        query = select(owner, func.count(), func.sum(usd), func.max(usd)).group_by(owner)
        query = query.where(usd > 0, col(CallRow.try_id).in_(tries) | col(CallRow.grading_id).in_(gradings))
        return {id: PaidCalls(*figures) for id, *figures in self.fetch(query)}

    def dropped(self, sweep: str) -> dict[str, set[str]]:
        """By agent, the parameters that translation lost."""
        query = self.in_sweep(select(col(SweepAttemptRow.agent), col(CallRow.dropped)), sweep).distinct()
        found: dict[str, set[str]] = defaultdict(set)
        for agent, names in self.fetch(
            query.join(CallRow, col(CallRow.try_id) == TryRow.id).where(col(CallRow.dropped) != "")
        ):
            found[agent].update(names.split(","))
        return found

    def _costs(self, query: Query) -> dict[str, Cost]:
        grouped = query.add_columns(*COST).group_by(col(CallRow.try_id))
        return {try_id: Cost(usd, unknown) for try_id, usd, unknown in self.fetch(grouped)}

    def _plain(self, query: Query, **values: object) -> list[Json]:
        """Far quicker than the tables' own objects, where rows are many."""
        with self.engine.connect() as connection:
            found = connection.execute(query, values)
            names = list(found.keys())
            return [dict(zip(names, row, strict=True)) for row in found]

    def scalars(self, query: Query) -> list[Any]:
        with Session(self.engine) as session:
            return list(session.scalars(query))

    def fetch(self, query: Query) -> list[Any]:
        with self.engine.connect() as connection:
            return list(connection.execute(query))

    def in_sweep(self, query: Query, sweep: str, attempt_id: str | None = None) -> Query:
        """Joins a sweep's attempts to their last tries and current gradings."""
        its_task = self.is_task_of(sweep) & (col(SweepTaskRow.name) == SweepAttemptRow.task)
        is_current = (col(GradingRow.try_id) == TryRow.id) & (col(GradingRow.version) == SweepTaskRow.grading_version)
        query = (
            query.select_from(SweepAttemptRow)
            .join(AttemptRow, col(AttemptRow.id) == SweepAttemptRow.attempt_id)
            .join(SweepTaskRow, its_task)
            .outerjoin(TryRow, col(TryRow.id) == AttemptRow.last_try)
            .outerjoin(GradingRow, is_current)
            .where(col(SweepAttemptRow.sweep) == sweep)
        )
        return query.where(col(AttemptRow.id) == attempt_id) if attempt_id else query

    def _last_tries(self, sweep: str, attempt_id: str | None = None) -> Query:
        return self.in_sweep(select(col(TryRow.id)), sweep, attempt_id)

    def is_task_of(self, sweep: str) -> ColumnElement[bool]:
        current = select(col(SweepRow.grading)).where(col(SweepRow.name) == sweep).scalar_subquery()
        return (col(SweepTaskRow.sweep) == sweep) & (col(SweepTaskRow.grading) == (self._grading or current))


# Every grading needs these, and to build a query takes longer than to run it.
@cache
def _parts_of_result() -> list[Query]:
    return [
        select(TryRow).filter_by(id=bindparam("try_id")),
        select(StepRow).filter_by(try_id=bindparam("try_id")).order_by(col(StepRow.number)),
        select(ToolCallRow).filter_by(try_id=bindparam("try_id")).order_by(col(ToolCallRow.position)),
    ]


@cache
def _tracing_version() -> Query:
    return select(col(TracingRow.version)).filter_by(try_id=bindparam("try_id"))
