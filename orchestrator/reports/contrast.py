"""Two agents, or the agents of two sweeps, side by side: the gap, and where it comes from."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from tieout.domain.errors import BadInput
from tieout.domain.grading import Bounds, exact
from tieout.domain.records import Json, Record
from tieout.domain.rubric import Rubric
from tieout.orchestrator.console.terminal import counted
from tieout.orchestrator.reports.contenders import find_contenders
from tieout.orchestrator.reports.ranking import Difference, Over, bounds_of, compare_table, score_table
from tieout.orchestrator.reports.sample import Sample, load_sample, mean, positions
from tieout.orchestrator.reports.scores import with_labels
from tieout.orchestrator.reports.settings import SettingDifference, differing_settings
from tieout.orchestrator.stats.margins import Floats
from tieout.orchestrator.store import totals
from tieout.orchestrator.store.reader import Reader

ROUNDING = 1e-12


class TaskDifference(Record):
    task: str
    a: Bounds
    b: Bounds
    difference: float | None
    contribution: float | None
    """Its part of the whole difference."""


class CriterionDifference(Record):
    task: str
    criterion: str
    text: str
    a: float
    """The mean credit. For a pitfall, how often the mistake was made."""
    b: float
    contribution: float
    """Its part of the whole difference, where the score is the weighted share of points."""


class Matchup(Difference):
    score_a: float | None
    """On the tasks that both have."""
    score_b: float | None
    by_task: list[TaskDifference]
    """Those that differ, the largest first, as are the criteria."""
    by_criterion: list[CriterionDifference]
    settings: list[SettingDifference]


class Contrast(Record):
    over: Over
    pairs: list[Matchup]
    detectable_gap: float | None
    notes: list[str]


@dataclass(frozen=True)
class _Sweep:
    reader: Reader
    name: str

    @cached_property
    def sample(self) -> Sample:
        return load_sample(self.reader, [self.name])

    @cached_property
    def rubrics(self) -> dict[str, Rubric]:
        return self.reader.rubrics(self.name)

    def attempts(self, agent: str) -> dict[str, list[int]]:
        """By task, where its counted attempts are in the sample."""
        is_its = self.sample.agent == list(self.sample.agents).index(agent)
        found = defaultdict(list)
        for i in np.flatnonzero(is_its & self.sample.counts).tolist():
            found[self.sample.attempts.task[i]].append(i)
        return found

    def credits(self, agent: str) -> dict[tuple[str, str], float]:
        """By task and criterion, the mean credit, where every counted attempt has one."""
        graded, labels = totals.credits(self.reader, self.name, agent), self.reader.labels(self.name)
        columns = self.sample.attempts
        found = {}
        for task, attempts in self.attempts(agent).items():
            given = [
                with_labels(self.rubrics[task], graded[columns.grading_id[i]][0], labels.get(columns.try_id[i], ()))
                for i in attempts
            ]
            for name in given[0]:
                if len(known := [credit for each in given if (credit := each.get(name)) is not None]) == len(given):
                    found[task, name] = fmean(known)
        return found

    def settings(self, agent: str, tasks: Sequence[str]) -> dict[str, Json]:
        """By task, what the agent was run and graded with."""
        attempts, judge = self.attempts(agent), self.reader.sweep(self.name).settings.get("judge")
        rubrics = {task.name: task.rubric_version for task in self.sample.tasks}
        return {
            task: self.reader.settings(self.sample.attempts.id[attempts[task][0]])
            | {"judge": judge, "rubric": rubrics[task]}
            for task in tasks
        }


def contrast(reader: Reader, a: str, b: str, sweep: str | None = None, over: Over = "tasks") -> Contrast:
    """`a` and `b` are two sweeps, whose agents are matched by name, or two agents, as AGENT or SWEEP:AGENT."""
    (sweep_a, sweep_b), agents, notes = find_contenders(reader, a, b, sweep)
    first = _Sweep(reader, sweep_a)
    second = first if sweep_a == sweep_b else _Sweep(reader, sweep_b)
    versions = {task.name: task.version for task in second.sample.tasks}
    tasks = [task.name for task in first.sample.tasks if versions.get(task.name) == task.version]
    if edited := [task.name for task in first.sample.tasks if versions.get(task.name, task.version) != task.version]:
        notes.append(f"Left out, since the instruction or data room differs: {', '.join(edited)}.")
    sides = [
        _table(each.sample, names, tasks, over)
        for each, names in zip((first, second), zip(*agents, strict=True), strict=True)
    ]
    most = max(side.shape[-1] for side in sides)
    padded = [np.pad(side, [(0, 0)] * 3 + [(0, most - side.shape[-1])], constant_values=np.nan) for side in sides]
    table = np.concatenate(padded, axis=1)
    groups = dict(zip((task.name for task in first.sample.tasks), first.sample.groups, strict=True))
    only = np.eye(2 * len(agents), k=len(agents), dtype=bool)
    found = compare_table(table, [groups[task] for task in tasks], over, only)
    if not found.pairs:
        raise BadInput(
            " ".join(
                [f"'{a}' and '{b}' have no task on which both have a score.", *notes, "Run both on the same tasks."]
            )
        )
    matchups, by_task = [], mean(table)
    for pair in found.pairs:
        agent_a, agent_b = agents[pair.a]
        names = [agent_a, agent_b] if first is second else [f"{sweep_a}:{agent_a}", f"{sweep_b}:{agent_b}"]
        columns = np.flatnonzero(~np.isnan(by_task[0, [pair.a, pair.b]]).any(axis=0))
        ends_a, ends_b = by_task[:, pair.a, columns], by_task[:, pair.b, columns]
        shared = [tasks[each] for each in columns]
        criteria = _criteria(shared, first.rubrics, second.rubrics, first.credits(agent_a), second.credits(agent_b))
        matchup = Matchup(
            **vars(pair) | {"a": names[0], "b": names[1]},
            score_a=exact(bounds_of(mean(ends_a))),
            score_b=exact(bounds_of(mean(ends_b))),
            by_task=sorted(_tasks(shared, ends_a, ends_b), key=lambda each: -abs(sum(each.a) - sum(each.b))),
            by_criterion=sorted(criteria, key=lambda each: -abs(each.contribution)),
            settings=differing_settings(first.settings(agent_a, shared), second.settings(agent_b, shared)),
        )
        matchups.append(matchup)
        notes += _caveats(matchup, (first, agent_a), (second, agent_b))
    if len(matchups) > 1:
        notes.append(f"Intervals and p-values are corrected for these {len(matchups)} pairs.")
    elif first is second and len(first.sample.agents) > 2:
        notes.append(
            "This tests one pair, chosen in advance. If you chose it from the leaderboard, go by the leaderboard."
        )
    return Contrast(over=over, pairs=matchups, detectable_gap=found.detectable_gap, notes=found.notes + notes)


def _table(sample: Sample, agents: Sequence[str], tasks: Sequence[str], over: Over) -> Floats:
    rows = score_table(sample, sample.bounds(), over)[:, positions(agents, list(sample.agents))]
    return rows[:, :, positions(tasks, [task.name for task in sample.tasks])]


def _tasks(names: Sequence[str], first: Floats, second: Floats) -> Iterator[TaskDifference]:
    for name, a, b in zip(names, first.T.tolist(), second.T.tolist(), strict=True):
        if a[0] != a[1] or b[0] != b[1]:
            yield TaskDifference(task=name, a=a, b=b, difference=None, contribution=None)
        elif abs(gap := a[0] - b[0]) > ROUNDING:
            yield TaskDifference(task=name, a=a, b=b, difference=gap, contribution=gap / len(names))


def _criteria(
    tasks: Sequence[str],
    rubrics_a: Mapping[str, Rubric],
    rubrics_b: Mapping[str, Rubric],
    credits_a: Mapping[tuple[str, str], float],
    credits_b: Mapping[tuple[str, str], float],
) -> Iterator[CriterionDifference]:
    """Those that say the same in both rubrics, at the first one's weights."""
    for task in tasks:
        criteria, possible = rubrics_a[task].criteria, rubrics_a[task].possible_points
        in_both = {(each.id, each.text, each.is_pitfall) for each in rubrics_b[task].criteria}
        for each in criteria:
            a, b = credits_a.get((task, each.id)), credits_b.get((task, each.id))
            if (
                a is not None
                and b is not None
                and abs(a - b) > ROUNDING
                and (each.id, each.text, each.is_pitfall) in in_both
            ):
                share = (a - b) * each.weight / possible / len(tasks)
                yield CriterionDifference(task=task, criterion=each.id, text=each.text, a=a, b=b, contribution=share)


def _caveats(matchup: Matchup, *sides: tuple[_Sweep, str]) -> Iterator[str]:
    who = f"{matchup.a} and {matchup.b}"
    attempts = [sweep.attempts(agent) for sweep, agent in sides]
    if alone := len(attempts[0].keys() ^ attempts[1].keys()):
        yield f"{who}: {counted(alone, 'task', 'is', 'are')} left out, which only one of them has."
    ids_a, ids_b = (
        {sweep.sample.attempts.id[i] for found in by_task.values() for i in found}
        for (sweep, _), by_task in zip(sides, attempts, strict=True)
    )
    if same := len(ids_a & ids_b):
        yield f"{who} share {counted(same, 'attempt')}, reused and not run again. There, only the grading can differ."
    explained = sum(each.contribution for each in matchup.by_criterion)
    if matchup.difference is not None and abs(explained - matchup.difference) > 1e-6:
        yield f"{who}: the floor at 0, a scoring policy or a changed rubric keeps the criteria from adding up."
