"""Intervals, pairwise tests and rank ranges for a leaderboard. Pure and seeded; see docs/statistics.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from tieout.orchestrator.console.terminal import counted
from tieout.orchestrator.stats import margins
from tieout.orchestrator.stats.margins import ALPHA, Estimates, Floats, Ints
from tieout.orchestrator.stats.margins import Flags as Flags
from tieout.orchestrator.stats.multiple import PairFamily

Interval = tuple[float, float]
Correction = Literal["stepdown", "none"]
"""Whether the 5% chance of a false separation is for all pairs together, or for each."""

# Fewer tasks, or groups, than this give no interval.
MIN_TASKS = 5
# The share of the tasks that an agent needs for a rank.
MIN_COVERAGE = 0.8


@dataclass(frozen=True)
class AgentRank:
    # 95%, for this agent taken alone.
    ci: Interval | None
    # Best and worst rank consistent with the separated pairs; None if not ranked.
    rank: tuple[int, int] | None
    # Whether it is shown not to be the best of the ranked agents.
    is_ruled_out: bool = False


@dataclass(frozen=True)
class PairTest:
    a: int
    b: int
    # How many tasks both have.
    tasks: int
    # Mean of a - b over those tasks; None where either has only bounds on one of them.
    difference: float | None
    # 95%, and corrected like p. It excludes zero exactly when the pair is separated.
    ci: Interval | None
    p: float | None
    separated: bool


@dataclass(frozen=True)
class AgentComparison:
    # One for each agent, in input order.
    standings: list[AgentRank]
    # One for each a < b that share a task.
    pairs: list[PairTest]
    # The smallest gap that the median pair would show with 80% power; at most 1.
    detectable_gap: float | None
    notes: list[str]


@dataclass(frozen=True)
class Sampling:
    """What a question treats as random. Its functions take indices into the worst cases, then the best."""

    # Given [rows, tasks] flags and the [rows, 1 or 2] agents of each row: which rows can have an interval.
    enough: Callable[[Flags, Ints], Flags]
    # Given [rows, 1] indices, the scores; given [rows, 2], the first minus the second.
    estimate: Callable[[Ints], Estimates]
    # Why a row can have no interval.
    shortfall: str


def compare(
    low: Floats,
    high: Floats,
    groups: Sequence[str | None],
    seed: int = 0,
    only: Flags | None = None,
    correction: Correction = "stepdown",
) -> AgentComparison:
    """How the agents would do on more tasks like these, by a paired bootstrap over tasks.

    `low` and `high` are [agents, tasks] mean scores in 0..1, NaN where the agent has no counted attempt. They
    differ only where a criterion is ungraded. `groups` names each task's case, or None if it has none.
    `only` marks, as [agents, agents], the pairs to test and correct for; then nobody is ranked.
    """
    low, high = _checked(low, high, ("agents", "tasks"))
    if len(groups) != low.shape[1]:
        raise ValueError(f"Got {len(groups)} groups for {low.shape[1]} tasks; give one, or None, for each.")
    used = np.flatnonzero(~np.isnan(low).all(axis=0))
    low, high = low[:, used], high[:, used]
    units, notes = resampled_units([groups[task] for task in used.tolist()])
    ends = np.concatenate([low, high])

    sampling = task_sampling(units, lambda rows: margins.over_tasks(ends[rows], units, seed))
    return compare_under(low, high, sampling, notes, only, correction)


def task_sampling(units: Ints, estimate: Callable[[Ints], Estimates]) -> Sampling:
    """Tasks as the sample, each in the unit that `resampled_units` gave it."""

    def enough(present: Flags, agents: Ints) -> Flags:
        seen = np.zeros_like(present)
        row, task = np.nonzero(present)
        seen[row, units[task]] = True
        return np.asarray(seen.sum(axis=1) >= MIN_TASKS)

    unit = "groups of tasks" if len(set(units)) < len(units) else "tasks"
    shortfall = f"fewer than {MIN_TASKS} {unit} say too little about how scores vary from one to the next"
    return Sampling(enough, estimate, shortfall)


def compare_over_attempts(
    scores: Floats, high: Floats | None = None, only: Flags | None = None, correction: Correction = "stepdown"
) -> AgentComparison:
    """How the agents would do in a rerun on these same tasks, by Welch's t on the attempts within each task.

    `scores` is [agents, tasks, attempts], padded with NaN. Where criteria are ungraded it holds the worst
    case, and `high` the best.
    """
    low, high = _checked(scores, scores if high is None else high, ("agents", "tasks", "attempts"))
    ends = np.concatenate([low, high])[:, ~np.isnan(low).all(axis=(0, 2))]
    attempts = (~np.isnan(ends)).sum(axis=2).astype(float)
    means = np.nansum(ends, axis=2) / np.where(attempts > 0, attempts, np.nan)
    squares = np.nansum((ends - means[..., None]) ** 2, axis=2)
    # A lone attempt shows no spread, so it gets the most that a score in 0..1 can have.
    variances = np.where(attempts > 1, squares / np.maximum(attempts - 1, 1), 0.25)
    pass_fail = ((ends == 0) | (ends == 1)).sum(axis=2) / np.maximum(attempts, 1)

    def enough(present: Flags, agents: Ints) -> Flags:
        return np.asarray(((attempts[agents] > 1) & present[:, None]).any(axis=2).all(axis=1))

    def estimate(rows: Ints) -> Estimates:
        mean, variance, count, share = (x[rows].swapaxes(1, 2) for x in (means, variances, attempts, pass_fail))
        signs = np.array([1, -1])[: rows.shape[1]]
        shared = (count > 0).all(axis=2).sum(axis=1)
        return margins.over_attempts(mean * signs, variance, count, share.prod(axis=2).sum(axis=1) / shared)

    notes = ["These intervals are for a rerun on the same tasks. They say nothing about other tasks."]
    if (attempts == 1).any() and (attempts > 1).any():
        notes.append("A task with a single attempt is taken to vary as much as a score can.")
    shortfall = "without a second attempt at any task, nothing shows how a rerun would differ"
    return compare_under(
        means[: len(low)], means[len(low) :], Sampling(enough, estimate, shortfall), notes, only, correction
    )


def _checked(low: Floats, high: Floats, axes: tuple[str, ...]) -> tuple[Floats, Floats]:
    low, high = np.asarray(low, dtype=float), np.asarray(high, dtype=float)
    if low.ndim != len(axes) or low.shape != high.shape:
        raise ValueError(f"Both bounds must be [{', '.join(axes)}]; got {low.shape} and {high.shape}.")
    if (np.isnan(low) != np.isnan(high)).any():
        raise ValueError("A missing score must be NaN in both bounds.")
    # Weighted means can overshoot by a rounding error.
    slack = 1e-9
    if ((low < -slack) | (low > high + slack) | (high > 1 + slack)).any():
        raise ValueError("Scores must satisfy 0 <= low <= high <= 1.")
    return low.clip(0, 1), np.maximum(low, high).clip(0, 1)


def resampled_units(groups: list[str | None]) -> tuple[Ints, list[str]]:
    """The number of the unit that each task is resampled with, and what to tell the reader about it."""
    numbers: dict[str | int, int] = {}
    units = [numbers.setdefault(i if name is None else name, len(numbers)) for i, name in enumerate(groups)]
    tasks = len(groups)
    if len(numbers) == tasks or tasks < MIN_TASKS:
        return np.arange(tasks), []
    fall = f"The {tasks} tasks fall into {counted(len(numbers), 'group')}"
    if len(numbers) >= MIN_TASKS:
        return np.array(units), [f"{fall}, which were resampled whole."]
    return np.arange(tasks), [
        f"{fall}, too few to resample, so tasks were resampled. Tasks of one group are not independent: "
        "the intervals may be too narrow, and pairs too readily separated."
    ]


def compare_under(
    low: Floats, high: Floats, sampling: Sampling, notes: list[str], only: Flags | None, correction: Correction
) -> AgentComparison:
    """Intervals, pairs and ranks from [agents, tasks] worst and best cases."""
    intervals = _intervals(low, high, sampling)
    measured = {agent for agent, ci in enumerate(intervals) if ci}
    tasks = (~np.isnan(low)).sum(axis=1)
    ranked = {agent for agent in measured if only is None and tasks[agent] / low.shape[1] >= MIN_COVERAGE}
    pairs, undecided, gap, ruled_out = _pairs(low, high, sampling, only, correction, ranked)
    if (low < high).any():
        notes.append("Some attempts are not fully graded, so intervals cover both their worst and their best case.")
    if only is not None:
        untested = [f"No interval: {sampling.shortfall}."] if any(pair.ci is None for pair in pairs) else []
        return AgentComparison([AgentRank(ci, None) for ci in intervals], pairs, gap, notes + untested)
    withheld = {agent for pair in undecided if ranked.issuperset(pair) for agent in pair}
    ranks = _ranks(pairs, ranked)
    ruled_out |= {agent for agent, (best, _) in ranks.items() if best > 1}

    lacking = [(len(low) - len(measured), "agent"), (sum(pair.ci is None for pair in pairs), "pair")]
    if who := " and ".join(counted(number, noun) for number, noun in lacking if number):
        notes.append(f"No interval{f' for {who}' if measured else ''}: {sampling.shortfall}.")
    if sparse := measured - ranked:
        notes.append(
            f"No rank for {counted(len(sparse), 'agent')} with scores on fewer than {MIN_COVERAGE:.0%} "
            f"of the {low.shape[1]} tasks."
        )
    if withheld:
        notes.append(f"The ranks of {len(withheld)} agents are withheld: they depend on ungraded criteria.")
    standings = [
        AgentRank(ci, None if i in withheld else ranks.get(i), i in ruled_out) for i, ci in enumerate(intervals)
    ]
    return AgentComparison(standings, pairs, gap, notes)


def _ends(worst: Ints, best: Ints, bounded: Flags) -> tuple[Ints, Ints]:
    """The rows to estimate, every worst case and then the best cases that differ, and where each best is."""
    where = np.where(bounded, len(worst) + np.cumsum(bounded) - 1, np.arange(len(worst)))
    return np.concatenate([worst, best[bounded]]), where


def _intervals(low: Floats, high: Floats, sampling: Sampling) -> list[Interval | None]:
    intervals: list[Interval | None] = [None] * len(low)
    agents = np.flatnonzero(sampling.enough(~np.isnan(low), np.arange(len(low))[:, None]))
    if len(agents):
        rows, best = _ends(agents, agents + len(low), np.asarray((low < high)[agents].any(axis=1)))
        lower, upper = (end.tolist() for end in margins.score_intervals(sampling.estimate(rows[:, None])))
        for i, (agent, j) in enumerate(zip(agents, best, strict=True)):
            intervals[agent] = (min(lower[i], lower[j]), max(upper[i], upper[j]))
    return intervals


class _Pairs(NamedTuple):
    tests: list[PairTest]
    undecided: list[list[int]]
    """The agents of each pair that ungraded criteria could still separate."""
    detectable_gap: float | None
    ruled_out: set[int]


def _pairs(
    low: Floats, high: Floats, sampling: Sampling, only: Flags | None, correction: Correction, ranked: set[int]
) -> _Pairs:
    present = (~np.isnan(low)).astype(float)
    agents = np.argwhere(np.triu(present @ present.T, 1) * (1 if only is None else only))
    worst_case = low[agents[:, 0]] - high[agents[:, 1]]
    shared = ~np.isnan(worst_case)
    tasks = shared.sum(axis=1)
    bounded = np.asarray(((low < high)[agents].any(axis=1) & shared).any(axis=1))
    differences = np.where(shared, worst_case, 0).sum(axis=1) / tasks

    tests: dict[int, tuple[Interval | None, float | None, bool]] = {}
    undecided, gap, ruled_out = [], None, set()
    tested = np.flatnonzero(sampling.enough(shared, agents))
    if len(tested):
        to_best = np.array([0, len(low)])
        rows, best = _ends(agents[tested] + to_best, agents[tested] + to_best[::-1], bounded[tested])
        family = PairFamily(sampling.estimate(rows), np.array([np.arange(len(tested)), best]))
        deciding, p = family.uncorrected() if correction == "none" else family.step_down()
        margin = deciding if correction == "none" else family.margins()
        gap = min(1.0, float(np.median(margins.detectable_gaps(margin, family.error, family.freedom)[0])))
        separated = p <= ALPHA
        ends = _difference_intervals(family.mean, margin, deciding, separated)
        tests = dict(zip(tested.tolist(), zip(ends, p.tolist(), separated.tolist(), strict=True), strict=True))
        is_open = bounded[tested] & ~separated & (np.abs(family.mean) > deciding).any(axis=0)
        undecided = agents[tested][is_open].tolist()
        ruled_out = set() if correction == "none" else family.ruled_out(agents[tested], ranked)

    known = [None if bounded[i] else value for i, value in enumerate(differences.tolist())]
    pairs = [
        PairTest(a, b, int(tasks[i]), known[i], *tests.get(i, (None, None, False)))
        for i, (a, b) in enumerate(agents.tolist())
    ]
    return _Pairs(pairs, undecided, gap, ruled_out)


def _difference_intervals(mean: Floats, margin: Floats, deciding: Floats, separated: Flags) -> list[Interval]:
    """From [2, pairs] cases. Where only a later step separated a pair, its end near zero takes that step's margin."""
    lower, upper = (mean - margin).min(axis=0), (mean + margin).max(axis=0)
    is_late = separated & (lower <= 0) & (upper >= 0)
    lower = np.where(is_late & (mean[0] > 0), (mean - deciding).min(axis=0), lower)
    upper = np.where(is_late & (mean[0] < 0), (mean + deciding).max(axis=0), upper)
    return list(zip(lower.clip(-1, 1).tolist(), upper.clip(-1, 1).tolist(), strict=True))


def _ranks(pairs: list[PairTest], ranked: set[int]) -> dict[int, tuple[int, int]]:
    best, worst = dict.fromkeys(ranked, 1), dict.fromkeys(ranked, len(ranked))
    for pair in pairs:
        if pair.ci and pair.separated and pair.a in ranked and pair.b in ranked:
            winner, loser = (pair.a, pair.b) if pair.ci[0] > 0 else (pair.b, pair.a)
            best[loser] += 1
            worst[winner] -= 1
    return {agent: (best[agent], worst[agent]) for agent in ranked}
