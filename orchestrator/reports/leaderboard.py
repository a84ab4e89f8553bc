"""A sweep's leaderboard: scores averaged over attempts, then over tasks, with their uncertainty and cost."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Literal

import numpy as np

from domain.errors import BadInput
from domain.grading import Bounds, exact
from domain.outcome import Outcome
from domain.records import Json, Record
from domain.rubric import DIMENSIONS, Dimension
from domain.task import Task
from orchestrator.reports.scores import scored_entries
from orchestrator.reports.statistics import Comparison, Interval, compare, compare_over_attempts
from orchestrator.store.reader import Entry, Reader

Over = Literal["tasks", "attempts"]
"""What intervals take to be a sample."""


class Counts(Record):
    scored: int = 0
    error: int = 0
    ungraded: int = 0
    pending: int = 0


class Row(Record):
    name: str
    score: float | None
    score_bounds: Bounds | None
    ci: Interval | None
    rank: tuple[int, int] | None
    dimensions: dict[Dimension, float | None]
    cost_per_task: float | None
    attempts: Counts
    outcomes: dict[Outcome, int]
    tasks: int
    """How many tasks it has a counted attempt on."""
    settings: Json


class Difference(Record):
    a: str
    b: str
    tasks: int
    difference: float | None
    ci: Interval | None
    p: float | None
    separated: bool


class Spending(Record):
    agents: float | None
    judges: float | None
    discarded: float | None
    total: float | None
    at_least: float
    """The sum of the calls whose cost is known."""
    unknown_calls: int


class Leaderboard(Record):
    sweep: str
    over: Over
    tasks: int
    agents: list[Row]
    pairs: list[Difference]
    detectable_gap: float | None
    spend: Spending
    notes: list[str]

    @property
    def missing(self) -> Counter[str]:
        """How many attempts are `error`, `ungraded` or `pending`."""
        counts = (Counter(row.attempts.model_dump(exclude={"scored"})) for row in self.agents)
        return sum(counts, Counter())


def leaderboard(reader: Reader, sweep: str, over: Over = "tasks") -> Leaderboard:
    settings = {agent["name"]: agent for agent in reader.sweep(sweep).settings["agents"]}
    tasks = reader.tasks(sweep)
    entries: dict[str, list[Entry]] = defaultdict(list)
    for entry in scored_entries(reader, sweep):
        entries[entry.agent].append(entry)
    entries = {name: entries[name] for name in settings if name in entries}
    if not entries:
        raise BadInput(f"that grading is of none of the tasks that '{sweep}' now has. Choose another.")

    def means(agent: str, dimension: Dimension | None = None) -> dict[str, Bounds]:
        counted = [(entry.task, each) for entry in entries[agent] if (each := entry.score)]
        return _task_means(
            [(task, each.dimensions.get(dimension) if dimension else each.bounds) for task, each in counted]
        )

    by_task = {name: means(name) for name in entries}
    overall = {name: _mean(by_task[name].values()) for name in entries}
    names = sorted(entries, key=lambda name: -sum(overall[name] or (-1, -1)))
    if over == "attempts":
        comparison = _compare_reruns([entries[name] for name in names], tasks)
    else:
        table = np.array([[by_task[name].get(task.name, (np.nan, np.nan)) for task in tasks] for name in names])
        groups = [None if (group := task.metadata.get("group")) is None else str(group) for task in tasks]
        comparison = compare(table[:, :, 0], table[:, :, 1], groups)
    rows = [
        Row(
            name=name,
            score=exact(overall[name]),
            score_bounds=overall[name],
            ci=standing.ci,
            rank=standing.rank,
            dimensions={each: exact(_mean(means(name, each).values())) for each in DIMENSIONS},
            cost_per_task=_cost_per_task(entries[name]),
            attempts=Counts(**Counter(map(_standing, entries[name]))),
            outcomes=Counter(entry.outcome for entry in entries[name]),
            tasks=len(by_task[name]),
            settings=settings[name] | {key: first[key] for key in ("harness_version", "sandbox")},
        )
        for name, standing in zip(names, comparison.standings, strict=True)
        if (first := reader.settings(entries[name][0].id))
    ]
    spend = reader.spend(sweep)
    dropped = [
        f"{name}: translation dropped {', '.join(sorted(parameters))}, which the model therefore did not get."
        for name, parameters in reader.dropped(sweep).items()
    ]
    return Leaderboard(
        sweep=sweep,
        over=over,
        tasks=len(tasks),
        agents=rows,
        pairs=[Difference(**asdict(pair) | {"a": names[pair.a], "b": names[pair.b]}) for pair in comparison.pairs],
        detectable_gap=comparison.detectable_gap,
        spend=Spending(
            **{part: cost.usd for part, cost in spend._asdict().items()},
            total=spend.total.usd,
            at_least=spend.total.known_usd,
            unknown_calls=spend.total.unknown_calls,
        ),
        notes=[*comparison.notes, *dropped, *_grading_notes(reader, sweep)],
    )


def _compare_reruns(by_agent: Sequence[Sequence[Entry]], tasks: Sequence[Task]) -> Comparison:
    columns = {task.name: index for index, task in enumerate(tasks)}
    table = np.full((len(by_agent), len(tasks), max(entry.number for entry in by_agent[0]), 2), np.nan)
    for row, entries in enumerate(by_agent):
        for entry in entries:
            if entry.score:
                table[row, columns[entry.task], entry.number - 1] = entry.score.bounds
    return compare_over_attempts(table[..., 0], table[..., 1])


def _grading_notes(reader: Reader, sweep: str) -> Iterator[str]:
    if disputed := reader.disputed(sweep):
        yield f"The judge's votes differed on {disputed} verdicts, which `tieout show` marks."
    if labelled := len(reader.labels(sweep)):
        yield f"People have labelled {labelled} attempts. A label overrides the grader until its criterion is reworded."


def _standing(entry: Entry) -> str:
    if not entry.outcome.counts:
        return entry.outcome.value
    return "scored" if entry.is_graded else "ungraded"


def _mean(values: Collection[Bounds]) -> Bounds | None:
    return (fmean(low for low, _ in values), fmean(high for _, high in values)) if values else None


def _task_means(values: Sequence[tuple[str, Bounds | None]]) -> dict[str, Bounds]:
    by_task: dict[str, list[Bounds]] = defaultdict(list)
    for task, bounds in values:
        if bounds:
            by_task[task].append(bounds)
    return {task: mean for task, each in by_task.items() if (mean := _mean(each))}


def _cost_per_task(entries: Sequence[Entry]) -> float | None:
    counted = [entry for entry in entries if entry.outcome.counts]
    if any(entry.cost.unknown_calls for entry in counted):
        return None
    means = _task_means([(entry.task, (entry.cost.known_usd,) * 2) for entry in counted])
    return exact(_mean(means.values()))
