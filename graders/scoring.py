"""From verdicts to a score."""

import math
from collections.abc import Iterable, Mapping, Sequence

from domain.grading import Bounds, Score, Verdict
from domain.rubric import DIMENSIONS, Criterion, Rubric

Credits = Mapping[str, float | None]
"""By criterion id. None, or no entry, where it is ungraded."""


def metrics_of(verdicts: Iterable[Verdict]) -> dict[str, float]:
    return {name: value for verdict in verdicts for name, value in verdict.metrics.items()}


def score(rubric: Rubric, credits: Credits, metrics: Mapping[str, float] | None = None) -> Score:
    by_dimension = {name: [each for each in rubric.criteria if each.dimension == name] for name in DIMENSIONS}
    return Score(
        bounds=_bounds(rubric.criteria, credits),
        dimensions={
            name: _bounds(criteria, credits)
            for name, criteria in by_dimension.items()
            if any(criterion.weight > 0 for criterion in criteria)
        },
        passed=_passed(rubric, credits),
        metrics=dict(metrics or {}),
    )


def _bounds(criteria: Sequence[Criterion], credits: Credits) -> Bounds:
    """Sum of weight x credit, over the sum of positive weights, floored at 0."""

    def points(criterion: Criterion) -> Bounds:
        credit = credits.get(criterion.id)
        if credit is None:
            return min(criterion.weight, 0), max(criterion.weight, 0)
        return criterion.weight * credit, criterion.weight * credit

    worst, best = zip(*map(points, criteria), strict=True)
    possible = math.fsum(criterion.weight for criterion in criteria if criterion.weight > 0)
    return max(0.0, math.fsum(worst) / possible), max(0.0, math.fsum(best) / possible)


def _passed(rubric: Rubric, credits: Credits) -> bool | None:
    """Every critical criterion is met, and no critical pitfall made. With none marked, all are critical."""
    gates = [each for each in rubric.criteria if each.critical] or [each for each in rubric.criteria if each.weight]
    known = [each for each in gates if credits.get(each.id) is not None]
    if any(credits[each.id] != (0 if each.is_pitfall else 1) for each in known):
        return False
    return True if len(known) == len(gates) else None
