"""From verdicts to a score. Every policy is called through here, since a user's own may fail or give no valid score."""

import math
from collections.abc import Iterable, Mapping

from tieout.domain.errors import BadInput, located
from tieout.domain.grading import Bounds, Score, Verdict
from tieout.domain.rubric import DIMENSIONS, Rubric
from tieout.graders.scoring.policies import PolicyFailed, blaming, load_policy
from tieout.graders.scoring.policy import Credits, Policy, weighted_share

ROUNDING = 1e-9
"""How far a sum of floats may stray out of range."""


def metrics_of(verdicts: Iterable[Verdict]) -> dict[str, float]:
    return {name: value for verdict in verdicts for name, value in verdict.metrics.items()}


def score(rubric: Rubric, credits: Credits, metrics: Mapping[str, float] | None = None) -> Score:
    """Where the policy fails, it has the widest bounds and says why. The verdicts can then be kept and read."""
    policy, graded = load_policy(rubric), _graded(credits)
    by_dimension = {name: [each for each in rubric.criteria if each.dimension == name] for name in DIMENSIONS}
    dimensions = {
        name: weighted_share(criteria, graded)
        for name, criteria in by_dimension.items()
        if any(criterion.weight > 0 for criterion in criteria)
    }
    try:
        with blaming(policy), located("its result"):
            return Score(
                bounds=_checked(policy.bounds(rubric, graded)),
                dimensions=dimensions,
                passed=policy.passed(rubric, graded),
                metrics={**(metrics or {}), **policy.metrics(rubric, graded)},
            )
    except PolicyFailed as failure:
        fault = f"{failure} Mend it and run the sweep again, which keeps the attempts and their verdicts."
        return Score(bounds=(0, 1), dimensions=dimensions, passed=None, policy_fault=fault)


def bounds_under(policy: Policy, rubric: Rubric, credits: Credits) -> Bounds:
    """The bounds alone, for work that cannot do without them. Raises PolicyFailed."""
    with blaming(policy):
        return _checked(policy.bounds(rubric, _graded(credits)))


def _graded(credits: Credits) -> Credits:
    """A policy meets an ungraded criterion in one form, so that what works in a run works in a report."""
    return {name: credit for name, credit in credits.items() if credit is not None}


def _checked(bounds: Bounds) -> Bounds:
    try:
        low, high = map(float, bounds)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -ROUNDING <= low <= high + ROUNDING <= 1 + 2 * ROUNDING:
        raise BadInput("`bounds` must return two numbers from 0 to 1, the lower first")
    high = min(max(high, 0.0), 1.0)
    return min(max(low, 0.0), high), high
