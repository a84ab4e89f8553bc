"""From verdicts to a score. Every policy is called through here, since a user's own may fail or give no valid score."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from tieout.domain.errors import BadInput, located
from tieout.domain.grading import Bounds, Score, Verdict
from tieout.domain.plugin_faults import describe_fault, exit_as_error
from tieout.domain.rubric import DIMENSIONS, Rubric
from tieout.graders.scoring.policies import load_policy
from tieout.graders.scoring.policy import Credits, Policy, weighted_share

UNKNOWN = Score(bounds=(0, 1), dimensions={}, passed=None)
ROUNDING = 1e-9
"""How far a sum of floats may stray out of range."""


class PolicyFailed(BadInput):
    """A scoring policy raised an error, or returned something that is no score."""


def metrics_of(verdicts: Iterable[Verdict]) -> dict[str, float]:
    return {name: value for verdict in verdicts for name, value in verdict.metrics.items()}


def score(rubric: Rubric, credits: Credits, metrics: Mapping[str, float] | None = None) -> Score:
    """Raises PolicyFailed."""
    policy = load_policy(rubric)
    bounds = bounds_under(policy, rubric, credits)
    by_dimension = {name: [each for each in rubric.criteria if each.dimension == name] for name in DIMENSIONS}
    dimensions = {
        name: weighted_share(criteria, credits)
        for name, criteria in by_dimension.items()
        if any(criterion.weight > 0 for criterion in criteria)
    }
    with _blaming(policy), located("its result"):
        return Score(
            bounds=bounds,
            dimensions=dimensions,
            passed=policy.passed(rubric, credits),
            metrics={**(metrics or {}), **policy.metrics(rubric, credits)},
        )


def bounds_under(policy: Policy, rubric: Rubric, credits: Credits) -> Bounds:
    """The policy's bounds on the score. Raises PolicyFailed."""
    with _blaming(policy):
        returned = policy.bounds(rubric, credits)
    try:
        low, high = map(float, returned)
    except (TypeError, ValueError):
        low = high = float("nan")
    if not -ROUNDING <= low <= high + ROUNDING <= 1 + 2 * ROUNDING:
        raise _failure(policy, f"its bounds must be (worst, best), each from 0 to 1, and were {returned!r:.60}")
    high = min(max(high, 0.0), 1.0)
    return min(max(low, 0.0), high), high


@contextmanager
def _blaming(policy: Policy) -> Iterator[None]:
    try:
        with exit_as_error():
            yield
    except Exception as error:
        fault = str(error) if isinstance(error, BadInput) else describe_fault(error, type(policy).__module__)
        raise _failure(policy, fault) from error


def _failure(policy: Policy, fault: str) -> PolicyFailed:
    remedy = "Mend it and run the sweep again, which keeps the attempts and their verdicts."
    return PolicyFailed(f"the scoring policy {type(policy).__name__} failed: {fault.rstrip('.')}. {remedy}")
