"""The judged verdicts of a sweep, in the random order in which they are drawn for people to label.

An item's place depends only on the seed and on what the item is. So a larger sample holds the smaller one, a new judge
changes nothing, and after an edit most of a sample is still in place.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from tieout.domain.rubric import Criterion, Rubric
from tieout.graders.scoring.policies import load_policy
from tieout.graders.scoring.policy import Credits, Policy
from tieout.graders.scoring.score import bounds_under
from tieout.orchestrator.reports.sample import Sample
from tieout.orchestrator.reports.scores import criterion_keys
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.reviews import GradersCredit, graders_credits

MAX_JUDGED_FOR_WHOLE = 6
"""Where pitfalls can take a score to its floor, attempts are drawn whole if they have no more judged criteria."""
UNGRADED_GUESS = 0.5
"""Stands in for a missing verdict. Any guess is corrected by the labels, as a wrong verdict is."""
MISSING = GradersCredit(None, False)


class Scoring:
    """A rubric, with what sampling needs to know of it."""

    def __init__(self, rubric: Rubric) -> None:
        self.rubric, self.policy, self.keys = rubric, load_policy(rubric), criterion_keys(rubric)
        self.possible = rubric.possible_points
        is_share, has_floor = type(self.policy) is Policy, any(each.is_pitfall for each in rubric.criteria)
        judged = sum(each.check is None for each in rubric.criteria)
        self.is_whole = not is_share or (has_floor and judged <= MAX_JUDGED_FOR_WHOLE)
        """The score is no sum of its verdicts, so it takes all of an attempt's labels to tell what people give it."""
        self.is_approximate = has_floor and not self.is_whole
        self.scored = [each for each in rubric.criteria if each.weight or not is_share]

    def score(self, credits: Credits) -> float:
        return bounds_under(self.policy, self.rubric, credits)[0]


@dataclass(frozen=True)
class Judged:
    """A counted attempt, by the graders alone."""

    index: int
    """Its place in the sample."""
    try_id: str
    scoring: Scoring
    credits: dict[str, float]
    score: float
    """With a guess for what is ungraded, as in `credits`."""
    bounds: tuple[float, float]


class SampleItem(NamedTuple):
    """What is drawn: one verdict, or all the judged verdicts of an attempt."""

    attempt: Judged
    criteria: tuple[Criterion, ...]

    @property
    def share(self) -> float:
        """Of its attempt's score."""
        scoring = self.attempt.scoring
        return 1 if scoring.is_whole else abs(self.criteria[0].weight) / scoring.possible

    @property
    def judged(self) -> float:
        """From 0, the worst for the agent, to 1."""
        if self.attempt.scoring.is_whole:
            return self.attempt.score
        credit = self.attempt.credits[self.criteria[0].id]
        return 1 - credit if self.criteria[0].is_pitfall else credit

    def labelled(self, labels: Mapping[str, float]) -> float:
        """The same by people, going by what their labels do to the score. NaN unless all its verdicts have one."""
        if any(each.id not in labels for each in self.criteria):
            return np.nan
        score = self.attempt.scoring.score(self.attempt.credits | {each.id: labels[each.id] for each in self.criteria})
        return self.judged + (score - self.attempt.score) / self.share


class Population(NamedTuple):
    attempts: list[Judged]
    items: dict[str, list[SampleItem]]
    """By agent."""


def population(reader: Reader, sample: Sample, seed: str) -> Population:
    """The verdicts that a judge gave or helped to give, and those that nobody could. `sample` is of one sweep."""
    (sweep,), listed = sample.sweeps, sample.attempts
    scorings = {task: Scoring(rubric) for task, rubric in reader.rubrics(sweep).items()}
    stored, attempts = graders_credits(reader, sweep), []
    placed: dict[str, list[tuple[bytes, SampleItem]]] = {agent: [] for agent in sample.agents}
    for index in np.flatnonzero(sample.counts).tolist():
        scoring, verdicts = scorings[listed.task[index]], stored[listed.grading_id[index]]
        given = {each.id: verdicts.get(each.id, MISSING).credit for each in scoring.rubric.criteria}
        credits = {name: UNGRADED_GUESS if credit is None else credit for name, credit in given.items()}
        bounds = bounds_under(scoring.policy, scoring.rubric, given)
        score = bounds[0] if bounds[0] == bounds[1] else scoring.score(credits)
        attempts.append(attempt := Judged(index, str(listed.try_id[index]), scoring, credits, score, bounds))
        open_to_doubt = tuple(
            each for each in scoring.scored if _is_open_to_doubt(each, verdicts.get(each.id, MISSING))
        )
        for criteria in filter(None, [open_to_doubt] if scoring.is_whole else zip(open_to_doubt)):
            key = "" if scoring.is_whole else scoring.keys[criteria[0].id]
            place = blake2b(f"{seed} {attempt.try_id} {key}".encode(errors="backslashreplace"), digest_size=8).digest()
            placed[listed.agent[index]].append((place, SampleItem(attempt, criteria)))
    items = {agent: [item for _, item in sorted(own, key=lambda each: each[0])] for agent, own in placed.items()}
    return Population(attempts, items)


def _is_open_to_doubt(criterion: Criterion, verdict: GradersCredit) -> bool:
    """An imported score has no votes, and counts as a judge's all the same."""
    return verdict.credit is None or verdict.has_votes or not (criterion.check or verdict.is_forfeit)


def allocate(items: Mapping[str, list[SampleItem]], count: int) -> dict[str, int]:
    """How many items of each agent make up `count` verdicts. Agents get the same number, as far as they have them."""
    taken, total = dict.fromkeys(sorted(items), 0), 0
    while left := [agent for agent in taken if taken[agent] < len(items[agent])]:
        for agent in left:
            if total >= count:
                return taken
            total += len(items[agent][taken[agent]].criteria)
            taken[agent] += 1
    return taken
