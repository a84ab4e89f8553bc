"""Scoring policies: how a rubric's credits become a score."""

from collections.abc import Iterator
from contextlib import contextmanager

from tieout.domain.errors import BadInput, located
from tieout.domain.plugin_faults import describe_fault, exit_as_error
from tieout.domain.plugins import Registry
from tieout.domain.rubric import Rubric
from tieout.graders.scoring.policy import Policy

POLICIES = Registry("scoring policy", "tieout.policies", Policy, {"weighted": "tieout.graders.scoring.policy:Policy"})


class PolicyFailed(BadInput):
    """A scoring policy raised an error, or returned something that is no score."""


def load_policy(rubric: Rubric) -> Policy:
    if rubric.policy is None:
        return Policy()
    with located("policy"):
        policy: Policy = POLICIES.configured(rubric.policy)
        with blaming(policy, unless=(BadInput,)):
            policy.validate_for(rubric)
    return policy


@contextmanager
def blaming(policy: Policy, unless: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Turns an error that arises inside into PolicyFailed."""
    try:
        with exit_as_error():
            yield
    except unless:
        raise
    except Exception as error:
        fault = str(error) if isinstance(error, BadInput) else describe_fault(error, type(policy).__module__)
        raise PolicyFailed(f"the scoring policy {type(policy).__name__} failed: {fault.rstrip('.')}.") from error
