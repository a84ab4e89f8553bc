import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.lab import SAYS_DONE
from tieout.domain.errors import BadInput
from tieout.domain.grading import exact
from tieout.domain.rubric import DIMENSIONS, Criterion, Rubric
from tieout.graders.scoring.policy import Policy
from tieout.graders.scoring.score import score

RUBRIC = Rubric(
    criteria=[
        Criterion(id="ebitda", text="t", weight=3, critical=True),
        Criterion(id="debt", text="t"),
        Criterion(id="read", text="t", dimension="workflow"),
        Criterion(id="hindsight", text="t", weight=-2, dimension="judgment"),
    ]
)


@pytest.mark.parametrize(
    ("credits", "bounds", "passed"),
    [
        ((1, 1, 1, 0), (1, 1), True),
        ((1, 0.5, 0, 0), (0.7, 0.7), True),
        ((1, 1, 1, 1), (0.6, 0.6), True),
        ((0.5, 1, 1, 0), (0.7, 0.7), False),
        ((0, 1, 0, 1), (0, 0), False),
        ((None, 1, 1, 0), (0.4, 1), None),
        ((1, 1, 1, None), (0.6, 1), True),
    ],
)
def test_weights_pitfalls_and_critical_criteria(credits, bounds, passed):
    result = score(RUBRIC, dict(zip(["ebitda", "debt", "read", "hindsight"], credits, strict=True)))
    assert (result.bounds, result.passed) == (pytest.approx(bounds), passed)


def test_a_dimension_with_nothing_to_earn_has_no_score():
    assert score(RUBRIC, {"ebitda": 1, "debt": 0}).dimensions == {"output": (0.75, 0.75), "workflow": (0, 1)}


def test_with_no_critical_criterion_a_pass_needs_all():
    rubric = Rubric(criteria=[Criterion(id="a", text="t"), Criterion(id="b", text="t", weight=-1)])
    assert [score(rubric, {"a": 1, "b": made}).passed for made in (0, 0.5, None)] == [True, False, None]


@given(
    st.lists(
        st.tuples(st.floats(-5, 5), st.sampled_from(DIMENSIONS), st.booleans(), st.floats(0, 1), st.booleans()),
        min_size=1,
    ).filter(lambda lines: any(line[0] > 0 for line in lines))
)
def test_bounds_hold_whatever_the_missing_verdicts_turn_out_to_be(lines):
    criteria = [
        Criterion(id=number, text="t", weight=weight, dimension=dimension, critical=critical)
        for number, (weight, dimension, critical, _, _) in enumerate(lines)
    ]
    truth = {str(number): line[3] for number, line in enumerate(lines)}
    known = {name: credit for name, credit in truth.items() if lines[int(name)][4]}
    whole, partly = score(Rubric(criteria=criteria), truth), score(Rubric(criteria=criteria), known)
    assert 0 <= partly.bounds[0] <= whole.bounds[0] == whole.bounds[1] <= partly.bounds[1] <= 1
    assert partly.passed in (None, whole.passed)
    assert whole == score(Rubric(criteria=criteria[::-1]), truth)


class AllOrNothing(Policy):
    def bounds(self, rubric, credits):
        return tuple(float(end == 1) for end in super().bounds(rubric, credits))

    def metrics(self, rubric, credits):
        return {"share": exact(super().bounds(rubric, credits))}


def test_a_policy_of_ones_own_gives_the_score_and_further_metrics():
    rubric = RUBRIC.model_copy(update={"policy": {"type": "tests.graders.test_scoring:AllOrNothing"}})
    scored = score(rubric, {"ebitda": 1, "debt": 0, "read": 1, "hindsight": 0}, {"reward": 1})
    assert (scored.bounds, scored.metrics) == ((0, 0), {"reward": 1, "share": 0.8})


class Written(Policy):
    gives: str = "0, 1"
    adds: str = "{}"
    needs: str = "None"

    def validate_for(self, rubric):
        eval(self.needs)

    def bounds(self, rubric, credits):
        return eval(self.gives)

    def metrics(self, rubric, credits):
        return eval(self.adds)


def scored_by(**written):
    policy = {"type": "tests.graders.test_scoring:Written", **written}
    return score(RUBRIC.model_copy(update={"policy": policy}), {"ebitda": 1, "debt": None})


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ({"gives": "credits['debt']"}, r"Written failed: KeyError\('debt'\)"),
        ({"gives": "__import__('sys').exit(0)"}, r"called sys.exit\(0\)"),
        *(
            ({"gives": each}, "two numbers from 0 to 1, the lower first")
            for each in ("85, 85", "-0.1, 0.5", "0.9, 0.1", "float('nan'), 1", "0.5", "None")
        ),
        ({"adds": "{'grade': 'A'}"}, "its result: metrics: grade: 'A' is not valid"),
        ({"adds": "None"}, "TypeError"),
    ],
)
def test_a_policy_that_gives_no_score_is_named_with_its_fault(written, complaint):
    scored = scored_by(**written)
    assert (scored.bounds, scored.passed) == ((0, 1), None)
    assert re.search(complaint, scored.policy_fault)


def test_a_policys_rounding_error_is_no_fault():
    assert scored_by(gives="(sum([1 / 9] * 9) + 1e-15,) * 2").bounds == (1, 1)
    assert scored_by(gives="0.1 + 0.2, 0.3").bounds == (0.3, 0.3)


@pytest.mark.parametrize(
    ("policy", "complaint"),
    [
        ({"mark": "done"}, "rubric.yaml: policy: the key 'type' is missing"),
        ({"type": "disei"}, "Did you mean 'dissei'"),
        ({"type": "dissei", "marks": "done"}, "Did you mean 'mark'"),
        ({"type": "dissei", "mark": "dome"}, "'dome' is not a criterion"),
        ({"type": "pathlib:Path"}, "is not a subclass of"),
        ({"type": "tests.graders.test_scoring:Written", "needs": "rubric.criteria[5]"}, "Written failed: IndexError"),
    ],
)
def test_a_bad_policy_is_refused_when_the_sweep_is_planned(lab, policy, complaint):
    lab.task(files={"rubric.yaml": yaml.safe_dump({"criteria": [SAYS_DONE], "policy": policy})})
    with pytest.raises(BadInput, match=complaint):
        lab.plan("nop")
