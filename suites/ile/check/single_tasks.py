"""The rules that were each written for one task. Their field names and some figures are in no task file."""

import math
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat

from tieout import CheckVerdict, Unmet
from tieout.domain.records import Json
from tieout.domain.schemas import misfit
from tieout.suites.ile.check.rule import Rule, compared, earned, number, output, output_number, within

Exact = Annotated[Fraction, BeforeValidator(str)]
"""The decimal as it was written, and not the nearest binary number."""

ROUNDED_CASH_FLOW = 11_400
PORTFOLIO_USD, RISK_BUDGET_USD, SLACK_USD = 600_000_000, 5_400_000, 1000
STOP_LOSS, VOLATILITY, MOST_WEIGHT_PERCENT = 0.2, 0.35, 4
GUIDED_REVENUE = 1837


class DistinctAssumptions(Rule):
    """The list of assumptions fits a schema, and has each that is required."""

    fits: Json = Field(alias="schema")
    required_ids: list[Any]

    def apply(self, answer: Json) -> CheckVerdict:
        labels = output(answer, "assumption_labels")
        if fault := misfit(labels, self.fits):
            raise Unmet(f"assumption_labels does not fit its schema {fault}")
        records = [each for each in labels if isinstance(each, dict)] if isinstance(labels, list) else []
        given = [each.get("assumption_id") for each in records]
        lacking = [each for each in self.required_ids if each not in given]
        return earned(not lacking, f"assumption_labels lacks {lacking or 'none of the required ids'}")


class FairlifeBridge(Rule):
    """Free cash flow before a one-off payment is the sum of the answer's own two parts, or that sum as reported."""

    def apply(self, answer: Json) -> CheckVerdict:
        given = output_number(answer, "free_cash_flow_ex_fairlife")
        parts = output_number(answer, "reported_free_cash_flow") + output_number(answer, "fairlife_payment")
        hundreds = math.floor(number(parts, "the sum of the parts") / 100 + 0.5)
        return earned(
            abs(given - parts) <= 0.5 or given == ROUNDED_CASH_FLOW == hundreds * 100, compared(given, parts, 0.5)
        )


class DerivedFromPosition(Rule):
    """A figure that the scorer works out from the size of the answer's position."""

    metric: str
    """Any but the three that are named below is the weight that is left under the limit."""
    expected: float
    tolerance: float

    def apply(self, answer: Json) -> CheckVerdict:
        return within(self._derived(answer), self.expected, self.tolerance)

    def _derived(self, answer: Json) -> float:
        weight = output_number(answer, "target_weight_pct")
        match self.metric:
            case "risk_headroom":
                value, loss = output_number(answer, "target_value_usd"), output_number(answer, "loss_at_stop_usd")
                if max(abs(value - weight / 100 * PORTFOLIO_USD), abs(loss - value * STOP_LOSS)) > SLACK_USD:
                    raise Unmet("the position's weight, its value and its loss at the stop do not agree")
                return RISK_BUDGET_USD - loss
            case "volatility_use":
                return weight * VOLATILITY
            case "return_contribution":
                return weight * output_number(answer, "expected_total_return_pct") / 100
        return MOST_WEIGHT_PERCENT - weight


class RevisionDirection(Rule):
    """A forecast was revised towards what came to pass, or left alone where it was already close."""

    expected_value: float
    answer_scale_to_truth: PositiveFloat = 1
    direction_tolerance: float

    def apply(self, answer: Json) -> CheckVerdict:
        prior, updated = (output_number(answer, f"{each}_forecast_bn", "iphone") for each in ("prior", "updated"))
        revision = output_number(answer, "mapping", "affected_driver_revision")
        if abs(updated - prior - revision) > 0.01:
            raise Unmet(f"a revision of {revision} does not lead from {prior} to {updated}")
        needed = self.expected_value / self.answer_scale_to_truth - prior
        was_close = abs(needed) <= self.direction_tolerance
        is_right = abs(revision) <= self.direction_tolerance if was_close else revision * needed > 0
        return earned(is_right, f"a revision of {revision}, where {needed:.12g} was needed")


class RelativeErrorBand(Rule):
    target: str
    actual: Exact
    tolerance: Exact

    def apply(self, answer: Json) -> CheckVerdict:
        given, allowed = _primary_forecast(answer, "q4_forecast", self.target), abs(self.actual) * self.tolerance
        reason = f"{float(given)} against {float(self.actual)} ± {float(allowed)}"
        return earned(abs(given - self.actual) <= allowed, reason)


class InsideGuidance(Rule):
    target: str
    lower: Exact
    upper: Exact

    def apply(self, answer: Json) -> CheckVerdict:
        given = _primary_forecast(answer, "fy2027_guidance", self.target)
        reason = f"{float(given)} against guidance of {float(self.lower)} to {float(self.upper)}"
        return earned(self.lower <= given <= self.upper, reason)


class BrierReward(Rule):
    """The chance that revenue reaches what guidance implies. It counts only if the answer has that figure right."""

    y: Literal[0, 1]

    def apply(self, answer: Json) -> CheckVerdict:
        benchmark = _exact(answer, "revenue_bridge", "implied_q4_revenue_usd_m")
        if benchmark is None or abs(benchmark - GUIDED_REVENUE) > 1:
            raise Unmet("the probability is not of reaching the revenue that guidance implies")
        above, below = (_exact(answer, "revenue_probability", key) for key in ("p_at_or_above", "p_below"))
        if above is None and below is not None:
            above = Fraction(str(float(1 - below)))
        if above is None or not 0 <= above <= 1:
            raise Unmet("the answer has no probability from 0 to 1")
        if below is not None and not (0 <= below <= 1 and abs(above + below - 1) <= Fraction(1, 10**6)):
            raise Unmet("the two probabilities do not total 1")
        return earned(1 - (above - self.y) ** 2, f"a probability of {float(above)} against an outcome of {self.y}")


def _exact(answer: Json, *keys: str) -> Fraction | None:
    return None if output(answer, *keys) is None else Fraction(str(output_number(answer, *keys)))


def _primary_forecast(answer: Json, *keys: str) -> Fraction:
    """A bare number; or a `point`, which must lie in any range that is given; or else the middle of that range."""
    if not isinstance(output(answer, *keys), dict):
        return Fraction(str(output_number(answer, *keys)))
    point, lower, upper = (_exact(answer, *keys, key) for key in ("point", "lower", "upper"))
    if point is not None and lower is None and upper is None:
        return point
    if lower is None or upper is None:
        raise Unmet(f"{'.'.join(keys)} has no forecast, or only one end of a range")
    point = (lower + upper) / 2 if point is None else point
    if not lower <= point <= upper:
        raise Unmet(f"the range of {'.'.join(keys)} runs backwards, or leaves out its point")
    return point
