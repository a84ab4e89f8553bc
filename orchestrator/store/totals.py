"""What reports ask of a whole sweep, as plain columns: a record for each of 200,000 attempts would take too long."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import Text, case, cast, func, null, select
from sqlmodel import col

from domain.records import Json
from domain.trajectory import MAIN_THREAD
from domain.usage import Price, Rates
from orchestrator.store.reader import Query, Reader, tries_of
from orchestrator.store.rows import USAGE_COLUMNS
from orchestrator.store.tables import (
    AttemptRow,
    CallRow,
    GradingRow,
    RubricRow,
    SweepAttemptRow,
    SweepTaskRow,
    TryRow,
    VerdictRow,
)

Prices = Mapping[str, Price]
"""By the id of the model."""
ByCriterion = dict[str, float | None]
MAX_PARAMETERS = 10_000
BUCKETS: dict[str, Any] = {bucket: getattr(CallRow, column) for bucket, column in USAGE_COLUMNS.items()}


class TaskVersions(NamedTuple):
    name: str
    version: str
    rubric_version: str
    grading_version: str
    metadata: Json


class Attempts(NamedTuple):
    """A column each."""

    id: Sequence[str]
    task: Sequence[str]
    agent: Sequence[str]
    try_id: Sequence[str | None]
    outcome: Sequence[str | None]
    started: Sequence[str | None]
    """In ISO format, as is `ended`."""
    ended: Sequence[str | None]
    grading_id: Sequence[str | None]
    is_graded: Sequence[bool | None]
    score: Sequence[Json | None]


class StoredAttempt(NamedTuple):
    sweep: str | None = None
    """The one that paid for it."""
    try_id: str | None = None
    outcome: str | None = None
    started: str | None = None
    ended: str | None = None
    grading_id: str | None = None
    is_graded: bool | None = None
    score: Json | None = None


class CallTotals(NamedTuple):
    """A column each, with a row for the calls of one try that have one status."""

    attempt_id: Sequence[str]
    try_id: Sequence[str]
    status: Sequence[str]
    calls: Sequence[int]
    known_usd: Sequence[float | None]
    priced: Sequence[int]
    metered: Sequence[int]
    turns: Sequence[int]
    dropped: Sequence[str]
    """Empty unless translation dropped something."""
    usage: Sequence[Sequence[int | None]]
    """A column for each of BUCKETS."""


class JudgeTotals(NamedTuple):
    """A column each, with a row for each grading that called a judge."""

    grading_id: Sequence[str]
    try_id: Sequence[str]
    sweep: Sequence[str]
    """The one that paid."""
    known_usd: Sequence[float]
    unknown_calls: Sequence[int]


def task_versions(reader: Reader, sweep: str) -> list[TaskVersions]:
    columns: list[Any] = [
        *(SweepTaskRow.name, SweepTaskRow.task_version, SweepTaskRow.rubric_version),
        *(SweepTaskRow.grading_version, SweepTaskRow.task_metadata),
    ]
    return sorted(TaskVersions(*row) for row in reader.fetch(select(*columns).where(reader.is_task_of(sweep))))


def attempts(reader: Reader, sweep: str) -> Attempts:
    columns: list[Any] = [
        *(AttemptRow.id, SweepAttemptRow.task, SweepAttemptRow.agent, AttemptRow.last_try, TryRow.outcome),
        *(TryRow.started, TryRow.ended, GradingRow.id, GradingRow.complete),
        func.coalesce(cast(GradingRow.score, Text), "null"),
    ]
    *plain, scores = _columns(reader, reader.in_sweep(select(*columns), sweep))
    return Attempts._make([*plain, from_json(f"[{','.join(scores)}]")])


def stored_attempts(reader: Reader, versions: Mapping[str, str]) -> dict[str, StoredAttempt]:
    """Those of the attempts that have been tried, in whatever sweep. Each is given with its grading version."""
    columns: list[Any] = [
        *(AttemptRow.id, GradingRow.version, TryRow.sweep, TryRow.id, TryRow.outcome),
        *(cast(TryRow.started, Text), cast(TryRow.ended, Text), GradingRow.id, GradingRow.complete, GradingRow.score),
    ]
    query = select(*columns).select_from(AttemptRow).join(TryRow, col(TryRow.id) == AttemptRow.last_try)
    query = query.outerjoin(GradingRow, col(GradingRow.try_id) == TryRow.id)
    found, ids = {}, list(versions)
    for start in range(0, len(ids), MAX_PARAMETERS):
        for id, version, *row in reader.fetch(query.where(col(AttemptRow.id).in_(ids[start : start + MAX_PARAMETERS]))):
            if version == versions[id]:
                found[id] = StoredAttempt(*row)
            elif id not in found:
                found[id] = StoredAttempt(*row[:-3])
    return found


def settings(reader: Reader, attempt_ids: Collection[str]) -> dict[str, Json]:
    query = select(col(AttemptRow.id), col(AttemptRow.settings)).where(col(AttemptRow.id).in_(list(attempt_ids)))
    return dict(reader.fetch(query))


def rubrics_mention(reader: Reader, sweep: str, word: str) -> bool:
    """Whether it is a whole key or value in any of them, which is far quicker to tell than they are to load."""
    query = select(col(SweepTaskRow.name)).join(RubricRow).where(reader.is_task_of(sweep))
    return bool(reader.fetch(query.where(cast(RubricRow.rubric, Text).contains(f'"{word}"')).limit(1)))


def disputed(reader: Reader, gradings: Collection[str | None]) -> int:
    """How many of their verdicts rest on votes that differ."""
    query = select(col(VerdictRow.grading_id), func.count()).where(col(VerdictRow.disputed))
    return sum(count for grading, count in reader.fetch(query.group_by(VerdictRow.grading_id)) if grading in gradings)


def agents_calls(reader: Reader, sweeps: Collection[str], prices: Prices, with_usage: bool = True) -> CallTotals:
    """Without usage, which takes as long again as cost does, no call has tokens or is a turn."""
    cost, keys = _cost(prices), (col(CallRow.try_id), col(CallRow.status))
    is_turn = (col(CallRow.purpose) == MAIN_THREAD.purpose) & (col(CallRow.thread) == MAIN_THREAD.name)
    usage: list[Any] = [func.count(col(CallRow.input_tokens)), func.count(case((is_turn, 1)))]
    usage += map(func.sum, BUCKETS.values())
    query = select(*keys, func.count(), func.sum(cost), func.count(cost), func.max(CallRow.dropped))
    query = query.add_columns(*usage if with_usage else ()).where(keys[0].in_(tries_of(sweeps))).group_by(*keys)
    tries, statuses, calls, usd, priced, dropped, *used = _columns(reader, query)
    metered, turns, *tokens = used or [[0] * len(tries)] * len(usage)
    # Afterwards, so that a try which has begun meanwhile is among them.
    owners = dict(zip(*_columns(reader, tries_of(sweeps).add_columns(col(TryRow.attempt_id))), strict=True))
    attempt_ids = [owners[each] for each in tries]
    return CallTotals(attempt_ids, tries, statuses, calls, usd, priced, metered, turns, dropped, tokens)


def judges_calls(reader: Reader, sweeps: Collection[str], prices: Prices) -> JudgeTotals:
    """Of the gradings that the sweeps paid for, or that are of one of their attempts."""
    cost = _cost(prices)
    sums = (func.coalesce(func.sum(cost), 0.0).label("usd"), (func.count() - func.count(cost)).label("unknown"))
    by_grading = select(col(CallRow.grading_id), *sums).where(col(CallRow.grading_id).is_not(None))
    summed = by_grading.group_by(col(CallRow.grading_id)).subquery()
    is_listed = select(col(TryRow.id)).join(SweepAttemptRow, col(SweepAttemptRow.attempt_id) == TryRow.attempt_id)
    is_listed = is_listed.where(col(TryRow.id) == GradingRow.try_id, col(SweepAttemptRow.sweep).in_(sweeps))
    query = select(col(GradingRow.id), col(GradingRow.try_id), col(GradingRow.sweep), summed.c.usd, summed.c.unknown)
    query = query.select_from(summed).join(GradingRow, col(GradingRow.id) == summed.c.grading_id)
    return JudgeTotals._make(_columns(reader, query.where(col(GradingRow.sweep).in_(sweeps) | is_listed.exists())))


def models_metered(reader: Reader, sweeps: Collection[str]) -> set[str]:
    """Those of which some call has tokens to price."""
    gradings = select(col(GradingRow.id)).where(col(GradingRow.try_id).in_(tries_of(sweeps)))
    is_theirs = col(CallRow.try_id).in_(tries_of(sweeps)) | col(CallRow.grading_id).in_(gradings)
    query = select(col(CallRow.model)).where(is_theirs, col(CallRow.input_tokens).is_not(None))
    return {model for (model,) in reader.fetch(query.distinct()) if model}


def credits(reader: Reader, sweep: str, agent: str | None = None) -> dict[str | None, tuple[ByCriterion, ByCriterion]]:
    """By the id of each current grading, the credits and the agent's own figures, with no reasons or evidence."""
    columns = (col(VerdictRow.grading_id), col(VerdictRow.criterion), col(VerdictRow.credit), col(VerdictRow.figure))
    query = reader.in_sweep(select(*columns), sweep).join(VerdictRow, col(VerdictRow.grading_id) == GradingRow.id)
    found: dict[str | None, tuple[ByCriterion, ByCriterion]] = defaultdict(lambda: ({}, {}))
    rows = reader.fetch(query.where(col(SweepAttemptRow.agent) == agent) if agent else query)
    for grading_id, criterion, credit, figure in rows:
        its_credits, figures = found[grading_id]
        its_credits[criterion], figures[criterion] = credit, figure
    return found


def _columns(reader: Reader, query: Query) -> list[list[Any]]:
    """The database packs each column as JSON. That is quicker than rows, and leaves Python free for other threads."""
    pack = func.json_group_array if reader.engine.dialect.name == "sqlite" else func.json_agg
    rows = query.with_only_columns(*(each.label(f"c{i}") for i, each in enumerate(query.selected_columns))).subquery()
    (packed,) = reader.fetch(select(*(cast(pack(column), Text) for column in rows.c)))
    return [from_json(each or "[]") for each in packed]


def _cost(prices: Prices) -> Any:
    """A call's stored cost, or `Price.cost` of its stored tokens where its model has a new price."""
    stored: Any = CallRow.cost_usd
    if not prices:
        return stored
    from adapters.benchmarks.results.imported import TOTAL

    prompt = BUCKETS["input"] + BUCKETS["cache_read"] + BUCKETS["cache_write"] + BUCKETS["cache_write_1h"]

    def at(rates: Rates, search: float | None) -> Any:
        charges = [(BUCKETS[name], getattr(rates, name)) for name in Rates.model_fields]
        charges += [(BUCKETS["reasoning"], rates.output), (BUCKETS["searches"], search and search * 1e6)]
        return sum(
            case((count == 0, 0.0), else_=null()) if rate is None else count * (rate / 1e6) for count, rate in charges
        )

    cases: list[tuple[Any, Any]] = []
    for model, price in prices.items():
        is_its = (col(CallRow.model) == model) & prompt.is_not(None)
        if price.above:
            # An imported total does not tell the size of any one prompt, and so not its tier.
            cases.append((is_its & (col(CallRow.thread) == TOTAL.name) & (prompt > min(price.above)), null()))
        for threshold in sorted(price.above, reverse=True):
            cases.append((is_its & (prompt > threshold), at(price.above[threshold], price.search)))
        cases.append((is_its, at(price, price.search)))
    return case(*cases, else_=stored)
