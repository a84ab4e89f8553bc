"""Scoring policies: how a rubric's credits become a score."""

from tieout.domain.errors import located
from tieout.domain.plugins import Registry
from tieout.domain.rubric import Rubric
from tieout.graders.scoring.policy import Policy

POLICIES = Registry("scoring policy", "tieout.policies", Policy, {"weighted": "tieout.graders.scoring.policy:Policy"})


def load_policy(rubric: Rubric) -> Policy:
    if rubric.policy is None:
        return Policy()
    with located("policy"):
        policy: Policy = POLICIES.configured(rubric.policy)
        policy.validate_for(rubric)
    return policy
