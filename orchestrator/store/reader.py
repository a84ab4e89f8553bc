"""Questions that are asked of a store. Totals are always queries over calls, never running sums."""

import copy
import json
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from pydantic_core import from_json
from sqlalchemy import JSON, ColumnElement, Executable, Text, bindparam, cast, func, select

from tieout.domain.attempt import TryResult
from tieout.domain.call import Call
from tieout.domain.errors import BadInput, suggest
from tieout.domain.grading import Label, Score, Verdict, WithdrawnLabel
from tieout.domain.outcome import Outcome
from tieout.domain.records import Json
from tieout.domain.rubric import Rubric
from tieout.domain.task import Task
from tieout.domain.tracing import Tracing, TracingState, TracingSummary
from tieout.orchestrator.store import rows, spending
from tieout.orchestrator.store.blobs import open_blobs, unpack
from tieout.orchestrator.store.database import open_database
from tieout.orchestrator.store.failure import StoreFailed
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.locks import Locks, of_sweep
from tieout.orchestrator.store.queries import (
    ATTEMPTS,
    CALCULATIONS,
    CALLS,
    CALLS_WITH_TRIES,
    GRADINGS,
    LABELS,
    RUBRICS,
    SMALL_BLOBS,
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
    WITHDRAWALS,
    Query,
    Scope,
    is_call_of,
    is_try_of,
)
from tieout.orchestrator.store.requests import RequestUnpacker
from tieout.orchestrator.store.spending import CallTotals, Cost, JudgeTotals, Prices, Spend

# Those that every grading needs. To build a statement takes longer than to run it.
TRY_ID = bindparam("try_id", type_=Text)
TRY = select(TRIES).filter_by(id=TRY_ID)
STEPS_OF_TRY = select(STEPS).filter_by(try_id=TRY_ID).order_by("number")
TOOL_CALLS_OF_TRY = select(TOOL_CALLS).filter_by(try_id=TRY_ID).order_by("step", "position")
TRACING_STATE = select(*TRACINGS.c["version", "settled_by", "rulings"]).filter_by(try_id=TRY_ID)
SMALL_BLOB = select(SMALL_BLOBS.c.packed).filter_by(digest=bindparam("digest"))


class StoredSweep(NamedTuple):
    name: str
    settings: Json
    grading: int
    updated: datetime


class SweepGrading(NamedTuple):
    number: int
    version: str
    judge: Json | None
    started: datetime


class StoredTry(NamedTuple):
    id: str
    number: int
    outcome: str
    reason: str | None
    started: datetime
    ended: datetime | None


class NumberedCall(NamedTuple):
    """A call with its number in its attempt, from 1."""

    number: int
    try_id: str | None
    """None for a grading's call."""
    call: Call

    @property
    def caller(self) -> Literal["agent", "judge"]:
        return "agent" if self.try_id else "judge"

    def as_json(self) -> Json:
        return {"number": self.number, "caller": self.caller} | self.call.model_dump(mode="json")


@dataclass(frozen=True)
class SweepAttempt:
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


class Reader:
    """An open store. Opening it brings its tables up to date, and nothing else here writes."""

    _writes = False

    def __init__(self, location: Location) -> None:
        self.location = location
        self.blobs = open_blobs(location)
        self.engine = open_database(location, writes=self._writes)
        self.locks = Locks(location, self.engine)
        self.scope = Scope()

    def is_running(self, sweep: str) -> bool:
        """Whether a command is writing to the sweep."""
        # A store that cannot be written to has no lock to try, and no run either.
        with suppress(StoreFailed):
            return self.locks.is_held(of_sweep(sweep))
        return False

    def _within(self, **parts: Any) -> Self:
        """A reader that sees only one `grading`, `task` or `agent` of a sweep."""
        reader = copy.copy(self)
        reader.scope = replace(self.scope, **parts)
        return reader

    def under_grading(self, sweep: str, number: int | None) -> Self:
        """A reader that sees one of the sweep's earlier gradings in place of its current one."""
        if number is not None and number not in [row.number for row in self.gradings(sweep)]:
            raise BadInput(f"'{sweep}' has no grading {number}. `tieout gradings {sweep}` lists them.")
        return self._within(grading=number)

    def grading_of(self, sweep: str) -> int:
        """The number of the grading that this reader sees."""
        return self.scope.grading or self.sweep(sweep).grading

    def gradings(self, sweep: str) -> list[SweepGrading]:
        query = select(*SWEEP_GRADINGS.c[SweepGrading._fields]).filter_by(sweep=self.sweep(sweep).name)
        return list(map(SweepGrading._make, self.tuples(query.order_by("number"))))

    def sweeps(self) -> list[StoredSweep]:
        query = select(*SWEEPS.c[StoredSweep._fields]).order_by(SWEEPS.c.updated.desc())
        return list(map(StoredSweep._make, self.tuples(query)))

    def sweep(self, name: str) -> StoredSweep:
        by_name = {row.name: row for row in self.sweeps()}
        if name not in by_name:
            remedy = suggest(name, by_name) if by_name else "Start one with `tieout run`."
            raise BadInput(f"there is no sweep named '{name}'. {remedy}")
        return by_name[name]

    def tasks(self, sweep: str) -> list[Task]:
        """The sweep's tasks as they were stored."""
        own = *SWEEP_TASKS.c["name", "folder", "settings"], SWEEP_TASKS.c.task_metadata.label("metadata")
        query = select(*own, *TASKS.c["instruction", "dataroom"], *RUBRICS.c["rubric", "tests"])
        query = query.select_from(SWEEP_TASKS.join(TASKS).join(RUBRICS)).where(self.scope.has_task(sweep))
        return sorted(map(rows.task_from, self.rows(query)), key=lambda task: task.name)

    def rubrics(self, sweep: str, tasks: Collection[str] | None = None) -> dict[str, Rubric]:
        """The rubrics by task name. With `tasks`, only theirs."""
        query = select(SWEEP_TASKS.c.name, cast(RUBRICS.c.rubric, Text)).select_from(SWEEP_TASKS.join(RUBRICS))
        found = sorted(self.tuples(query.where(self.scope.has_task(sweep))))
        return {name: Rubric.model_validate(json.loads(text)) for name, text in found if tasks is None or name in tasks}

    def labels(self, sweep: str, attempt_id: str | None = None) -> dict[str | None, list[tuple[str, Label]]]:
        """The labels that stand, by try and oldest first, each with the meaning that its criterion then had."""
        return self._labels(sweep, attempt_id, Label, WITHDRAWALS.c.label_id.is_(None))

    def withdrawn_labels(
        self, sweep: str, attempt_id: str | None = None
    ) -> dict[str | None, list[tuple[str, WithdrawnLabel]]]:
        return self._labels(sweep, attempt_id, WithdrawnLabel, WITHDRAWALS.c.label_id.is_not(None))

    def _labels(
        self, sweep: str, attempt_id: str | None, kind: type[rows.Kind], condition: ColumnElement[bool]
    ) -> dict[str | None, list[tuple[str, rows.Kind]]]:
        # Labels are few and attempts many, so it starts from the labels.
        its_try = self.scope.attempts(sweep, attempt_id).add_columns(TRIES.c.id)
        its_try = its_try.where(TRIES.c.id == LABELS.c.try_id, ATTEMPTS.c.id == TRIES.c.attempt_id)
        query = select(LABELS, WITHDRAWALS.c.time.label("withdrawn"), WITHDRAWALS.c.reason.label("withdrawal_reason"))
        query = query.select_from(LABELS.outerjoin(WITHDRAWALS)).where(its_try.exists(), condition)
        found: dict[str | None, list[tuple[str, rows.Kind]]] = defaultdict(list)
        for row in self.rows(query.order_by(LABELS.c.id)):
            found[row["try_id"]].append((row["meaning"], rows.record(kind, row)))
        return found

    def entries(self, sweep: str, attempt_id: str | None = None) -> list[SweepAttempt]:
        listed = self.scope.attempts(sweep, attempt_id)
        query = select(CALLS.c.try_id, *spending.cost_columns({})).group_by(CALLS.c.try_id)
        query = query.where(CALLS.c.try_id.in_(listed.add_columns(TRIES.c.id)), spending.IS_AGENTS_COST)
        costs = {try_id: Cost(usd, unknown) for try_id, usd, unknown in self.tuples(query)}
        columns = *SWEEP_ATTEMPTS.c["attempt_id", "task", "agent"], ATTEMPTS.c.number
        query = listed.add_columns(
            *columns, *TRIES.c["id", "outcome", "reason"], *GRADINGS.c["id", "score", "complete"]
        )
        # Sorted here, since each database has its own idea of the order of names.
        found = sorted(self.tuples(query), key=lambda row: row[1:4])
        voided = {each.attempt_id: f"voided: {each.reason}" for each in self.voided(sweep)}
        return [
            SweepAttempt(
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
        """The voided tries, oldest first, whether or not their attempts have been run again."""
        listed = SWEEP_ATTEMPTS.c
        # Outer joins have SQLite start from the few voids, and not from the many attempts.
        is_its = (listed.attempt_id == TRIES.c.attempt_id) & (listed.sweep == sweep)
        query = select(*listed["attempt_id", "task", "agent"], *VOIDS.c["try_id", "reason", "time"])
        query = query.select_from(VOIDS.outerjoin(TRIES).outerjoin(SWEEP_ATTEMPTS, is_its))
        return [Voided(*row) for row in self.tuples(query.order_by(VOIDS.c.time, listed.attempt_id)) if row.attempt_id]

    def find_attempt(self, prefix: str) -> tuple[str, SweepAttempt]:
        """The attempt whose id starts so, in the sweep that last ran with it."""
        query = select(*SWEEP_ATTEMPTS.c["attempt_id", "sweep"]).join(SWEEPS).order_by(SWEEPS.c.updated)
        starts_so = SWEEP_ATTEMPTS.c.attempt_id.startswith(prefix.lower(), autoescape=True)
        sweeps = dict(self.tuples(query.where(starts_so)))
        if not sweeps and self.scalars(select(ATTEMPTS.c.id).filter_by(id=prefix.lower())):
            raise BadInput(
                f"attempt {prefix} is stored, but has left its sweep since a setting or a task changed. "
                "Undo that change and run the sweep, to have it back at no cost."
            )
        if len(sweeps) != 1:
            cause = f"{len(sweeps)} attempts have an id that starts" if sweeps else "no attempt's id starts"
            raise BadInput(f"{cause} with '{prefix}'. Take a whole id from `tieout attempts NAME`.")
        attempt_id, sweep = sweeps.popitem()
        return sweep, self.entries(sweep, attempt_id)[0]

    def settings(self, attempt_id: str) -> Json:
        settings: Json = self.scalars(select(ATTEMPTS.c.settings).filter_by(id=attempt_id))[0]
        return settings

    def tries(self, attempt_id: str) -> list[StoredTry]:
        query = select(*TRIES.c[StoredTry._fields]).filter_by(attempt_id=attempt_id).order_by("number")
        return list(map(StoredTry._make, self.tuples(query)))

    def result(self, try_id: str) -> TryResult:
        (row,), steps, calls = (self.rows(query, try_id=try_id) for query in (TRY, STEPS_OF_TRY, TOOL_CALLS_OF_TRY))
        return rows.result_from(row, steps, calls)

    def tracing(self, try_id: str) -> Tracing | None:
        found = self.rows(select(TRACINGS).filter_by(try_id=try_id))
        calculations = self.rows(select(CALCULATIONS).filter_by(try_id=try_id).order_by("number"))
        return rows.tracing_from(found[0], calculations) if found else None

    def tracing_state(self, try_id: str) -> TracingState | None:
        return next((TracingState(*each) for each in self.tuples(TRACING_STATE, try_id=try_id)), None)

    def settled_otherwise(self, sweep: str, settled_by: str | None) -> set[str]:
        """The last tries whose tracing has another judge's rulings than this one's, or lacks them."""
        is_last = TRACINGS.c.try_id.in_(self.scope.attempts(sweep, None).add_columns(TRIES.c.id))
        differs = TRACINGS.c.settled_by.is_distinct_from(settled_by)
        return set(self.scalars(select(TRACINGS.c.try_id).where(is_last, differs)))

    def tracing_summaries(self, sweep: str, attempt_id: str | None = None) -> dict[str | None, TracingSummary]:
        """The summary of each last try's tracing, by try."""
        last_tries = self.scope.attempts(sweep, attempt_id).add_columns(TRIES.c.id)
        found = self.tuples(select(*TRACINGS.c["try_id", "summary"]).where(TRACINGS.c.try_id.in_(last_tries)))
        return {try_id: TracingSummary.model_validate(summary) for try_id, summary in found}

    def calls(self, try_id: str) -> list[Call]:
        return list(map(rows.call_from, self.rows(select(CALLS).filter_by(try_id=try_id).order_by("started"))))

    def attempts_calls(self, attempt_id: str) -> list[NumberedCall]:
        """The calls of all its tries and gradings. They are in order of time, so that their numbers last."""
        query = select(CALLS).where(is_call_of(TRIES.c.attempt_id == attempt_id)).order_by("started", "id")
        return [NumberedCall(at, row["try_id"], rows.call_from(row)) for at, row in enumerate(self.rows(query), 1)]

    def call_place(self, call_id: str) -> tuple[str, int]:
        """The attempt that a call is for, and its number there."""
        query = select(TRIES.c.attempt_id).select_from(CALLS_WITH_TRIES)
        (attempt_id,) = self.scalars(query.where(CALLS.c.id == call_id))
        return attempt_id, next(each.number for each in self.attempts_calls(attempt_id) if each.call.id == call_id)

    def call_blob(self, digest: str) -> bytes:
        """A request's or a reply's, from whichever half of the store has it."""
        small = self.scalars(SMALL_BLOB, digest=digest)
        return unpack(small[0]) if small else self.blobs.get(digest)

    def reply(self, call_id: str) -> Json | None:
        (digest,) = self.scalars(select(CALLS.c.reply).filter_by(id=call_id))
        return dict(json.loads(self.call_blob(digest))) if digest else None

    def request(self, call_id: str, unpacker: RequestUnpacker | None = None) -> Json:
        """With the same `unpacker`, a try's requests in order each take only as long as what is new in them."""
        (digest,) = self.scalars(select(CALLS.c.request).filter_by(id=call_id))
        return (unpacker or RequestUnpacker(self.call_blob)).unpack(digest)

    def verdicts(self, sweep: str, attempt_id: str | None = None) -> dict[str | None, dict[str, Verdict]]:
        """The verdicts by the id of each current grading, then by criterion."""
        gradings = self.scope.attempts(sweep, attempt_id).add_columns(GRADINGS.c.id)
        found: dict[str | None, dict[str, Verdict]] = defaultdict(dict)
        for row in self.rows(select(VERDICTS).where(VERDICTS.c.grading_id.in_(gradings))):
            found[row["grading_id"]][row["criterion"]] = rows.record(Verdict, row)
        return found

    def final_messages(self, sweep: str) -> dict[str, str]:
        """The final messages by attempt, for those that have one."""
        query = self.scope.attempts(sweep).add_columns(ATTEMPTS.c.id, TRIES.c.final_message)
        return dict(self.tuples(query.where(TRIES.c.final_message != "")))

    def agents_calls(
        self, sweeps: Collection[str], prices: Prices, *, with_usage: bool = True, with_replaced: bool = False
    ) -> CallTotals:
        """The sums of agents' calls. Usage takes as long again as cost does."""
        query = spending.agents_calls(None if with_replaced else self.scope, sweeps, prices, with_usage)
        return CallTotals.of(self.columns(query))

    def judges_calls(self, sweeps: Collection[str], prices: Prices) -> JudgeTotals:
        return JudgeTotals._make(self.columns(spending.judges_calls(self.scope, sweeps, prices)))

    def spend(self, sweep: str) -> Spend:
        """The cost of the sweep's current attempts, and all else that it paid for, such as older versions of them."""
        return Spend.of(self.agents_calls([sweep], {}, with_usage=False), self.judges_calls([sweep], {}))

    def paid_calls(self, sweep: str) -> dict[str | None, PaidCalls]:
        """The calls that cost something, by the id of each try and grading that is the sweep's or that it paid for."""
        owner, usd = func.coalesce(CALLS.c.try_id, CALLS.c.grading_id), CALLS.c.cost_usd
        query = select(owner, func.count(), func.sum(usd), func.max(usd)).group_by(owner)
        found = self.tuples(query.where(usd > 0, is_call_of(is_try_of([sweep]))))
        return {id: PaidCalls(*figures) for id, *figures in found}

    def dropped(self, sweep: str) -> dict[str, set[str]]:
        """By agent, the parameters that translation lost."""
        query = self.scope.attempts(sweep).add_columns(SWEEP_ATTEMPTS.c.agent, CALLS.c.dropped).distinct()
        query = query.where(CALLS.c.try_id == TRIES.c.id, CALLS.c.dropped != "")
        found: dict[str, set[str]] = defaultdict(set)
        for agent, names in self.tuples(query):
            found[agent].update(names.split(","))
        return found

    def tuples(self, query: Executable, **values: object) -> list[Any]:
        with self.engine.connect() as connection:
            return list(connection.execute(query, values).all())

    def scalars(self, query: Executable, **values: object) -> list[Any]:
        return [row[0] for row in self.tuples(query, **values)]

    def rows(self, query: Executable, **values: object) -> list[Json]:
        with self.engine.connect() as connection:
            found = connection.execute(query, values)
            names = list(found.keys())
            return [dict(zip(names, row, strict=True)) for row in found.all()]

    def columns(self, query: Query) -> list[list[Any]]:
        """Each column as a list of JSON values.

        The database packs them. That is quicker than rows, and leaves Python free for other threads.
        """

        def packed(column: ColumnElement[Any]) -> ColumnElement[Any]:
            if self.engine.dialect.name != "sqlite":
                return cast(func.json_agg(column), Text)
            if isinstance(column.type, JSON):
                # It is JSON already, and SQLite need not parse it.
                return func.printf("[%s]", func.group_concat(func.coalesce(cast(column, Text), "null")))
            return func.json_group_array(column)

        labelled = (column.label(f"c{i}") for i, column in enumerate(query.selected_columns))
        (found,) = self.tuples(select(*map(packed, query.with_only_columns(*labelled).subquery().c)))
        return [from_json(each or "[]") for each in found]
