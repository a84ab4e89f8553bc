"""What a scoring policy is. This one is also the default: the weighted share of points."""

import math
from collections.abc import Iterable, Mapping, Sequence

from tieout.domain.errors import BadInput, suggest
from tieout.domain.grading import Bounds
from tieout.domain.records import Record
from tieout.domain.rubric import Criterion, Rubric

Credits = Mapping[str, float | None]
"""By criterion id. None, or no entry, where it is ungraded."""


class Policy(Record):
    """Turns credits into a score. It sees nothing else, so labels work under any policy.

    Its fields are the keys that a rubric gives beside `type`.
    """

    def validate_for(self, rubric: Rubric) -> None:
        """Raises BadInput where the policy does not fit the rubric."""

    def bounds(self, rubric: Rubric, credits: Credits) -> Bounds:
        """The score from 0 to 1, with ungraded criteria at their worst and at their best."""
        return weighted_share(rubric.criteria, credits)

    def passed(self, rubric: Rubric, credits: Credits) -> bool | None:
        """Whether every critical criterion is met and no critical pitfall made. With none marked, all are critical."""
        criteria = rubric.criteria
        gates = [each for each in criteria if each.critical] or [each for each in criteria if each.weight]
        known = [each for each in gates if credits.get(each.id) is not None]
        if any(credits[each.id] != (0 if each.is_pitfall else 1) for each in known):
            return False
        return True if len(known) == len(gates) else None

    def metrics(self, rubric: Rubric, credits: Credits) -> dict[str, float | None]:
        """Further scores, each None while it turns on an ungraded criterion."""
        return {}


def require_criteria(rubric: Rubric, names: Iterable[str]) -> None:
    ids = {criterion.id for criterion in rubric.criteria}
    for missing in (name for name in names if name not in ids):
        raise BadInput(f"'{missing}' is not a criterion. {suggest(missing, ids)}")


def credit_bounds(credits: Credits, criterion: str) -> Bounds:
    credit = credits.get(criterion)
    return (0.0, 1.0) if credit is None else (credit, credit)


def weighted_share(criteria: Sequence[Criterion], credits: Credits) -> Bounds:
    """Sum of weight x credit, over the sum of positive weights, floored at 0."""
    points = [sorted(each.weight * credit for credit in credit_bounds(credits, each.id)) for each in criteria]
    worst, best = zip(*points, strict=True)
    possible = math.fsum(criterion.weight for criterion in criteria if criterion.weight > 0)
    return max(0.0, math.fsum(worst) / possible), max(0.0, math.fsum(best) / possible)
