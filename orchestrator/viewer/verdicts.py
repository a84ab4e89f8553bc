"""An attempt's verdicts as a page has them: by dimension, with each failure under its root."""

from collections import defaultdict
from typing import Literal, NamedTuple

from tieout.domain.rubric import DIMENSIONS
from tieout.orchestrator.reports.attempts import AttemptReport, VerdictReport
from tieout.orchestrator.reports.explanations import RootFailure


class VerdictMark(NamedTuple):
    tone: Literal["good", "mixed", "bad", "unknown"]
    sign: str
    word: str


class Branch(NamedTuple):
    verdict: VerdictReport
    failure: RootFailure | None
    """Where it is a root."""
    beneath: list[VerdictReport]


class Section(NamedTuple):
    dimension: str
    branches: list[Branch]
    elsewhere: list[VerdictReport]
    """Its failures whose root is in another dimension."""


def standing(status: str, weight: float) -> VerdictMark:
    """A pitfall that is met is a mistake that was made."""
    if status == "ungraded":
        return VerdictMark("unknown", "?", "Ungraded")
    if status == "partial":
        return VerdictMark("mixed", "\u00bd", "Partly made" if weight < 0 else "Partial")
    if (status == "met") == (weight >= 0):
        return VerdictMark("good", "\u2713", "Avoided" if weight < 0 else "Met")
    return VerdictMark("bad", "\u2715", "Mistake made" if weight < 0 else "Unmet")


def sections(attempt: AttemptReport) -> list[Section]:
    """The costliest roots, and their dimensions, are first. A failure with several roots stands under the first."""
    failures = {each.criterion: each for each in attempt.root_failures}
    dimensions = {each.criterion: each.dimension for each in attempt.verdicts}
    beneath: dict[str, list[VerdictReport]] = defaultdict(list)
    found = {name: Section(name, [], []) for name in DIMENSIONS if name in dimensions.values()}
    for verdict in attempt.verdicts:
        name = verdict.criterion
        section, root = found[verdict.dimension], next(iter(verdict.roots), name)
        if root == name:
            section.branches.append(Branch(verdict, failures.get(name), beneath[name]))
        else:
            beneath[root].append(verdict)
            section.elsewhere.extend([verdict] if dimensions[root] != section.dimension else [])
    for section in found.values():
        section.branches.sort(key=_urgency)
    return sorted(found.values(), key=lambda section: min(map(_urgency, section.branches), default=(0, True)))


def _urgency(branch: Branch) -> tuple[float, bool]:
    return -branch.failure.points_lost if branch.failure else 0, branch.verdict.status != "ungraded"
