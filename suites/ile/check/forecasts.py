"""The rules on what came to pass after the cutoff: a company's figures, and market prices."""

from bisect import bisect_right
from fractions import Fraction
from itertools import combinations
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from tieout import CheckVerdict, Unmet
from tieout.domain.records import Json
from tieout.suites.ile.check.rule import (
    Exact,
    Positive,
    Rule,
    Tolerant,
    earned,
    in_output,
    is_number,
    list_at,
    number,
    number_at,
    shown,
    value_at,
    values_at,
    within,
)
from tieout.suites.ile.policy import as_published

NOTHING = Fraction(0)


class Point(Tolerant):
    primary_output_path: str
    answer_scale_to_truth: Exact = Fraction(1)

    def forecast(self, answer: Json) -> Any:
        path = self.primary_output_path
        return value_at(answer, path if values_at(answer, path) else in_output(path))

    def scaled(self, forecast: Any) -> Fraction:
        return number(forecast, self.primary_output_path) * self.answer_scale_to_truth


class LinearPoint(Point):
    expected_value: Exact

    @model_validator(mode="after")
    def _has_a_slope(self) -> Self:
        if self.tolerance(self.expected_value) <= 0:
            raise ValueError("it has no tolerance above 0.")
        return self

    def apply(self, answer: Json) -> CheckVerdict:
        given, truth = self.scaled(self.forecast(answer)), self.expected_value
        tolerance = self.tolerance(truth)
        return earned(max(NOTHING, 1 - abs(given - truth) / tolerance), within(given, truth, tolerance).reason)


class PointInTolerance(Point):
    expected_value: Any

    def apply(self, answer: Json) -> CheckVerdict:
        given, truth = self.forecast(answer), self.expected_value
        if is_number(given) and is_number(truth):
            truth = Fraction(str(truth))
            return within(self.scaled(given), truth, self.tolerance(truth))
        is_same = str(given).strip().casefold() == str(truth).strip().casefold()
        return earned(is_same, f"{given!r:.80} against {truth!r}")


class Interval(Rule):
    lower_output_path: str
    upper_output_path: str
    answer_scale_to_truth: Positive = Fraction(1)

    def ends(self, answer: Json) -> tuple[Fraction, Fraction]:
        lower, upper = (number_at(answer, in_output(path)) for path in (self.lower_output_path, self.upper_output_path))
        if lower > upper:
            raise Unmet(f"the interval runs backwards, from {shown(lower)} to {shown(upper)}")
        return lower, upper


class IntervalCoverage(Interval):
    expected_value: Exact

    def apply(self, answer: Json) -> CheckVerdict:
        lower, upper = self.ends(answer)
        truth = self.expected_value / self.answer_scale_to_truth
        return earned(lower <= truth <= upper, f"{shown(lower)} to {shown(upper)} against {shown(truth)}")


class IntervalSharpness(Interval):
    maximum_interval_width: Exact

    def apply(self, answer: Json) -> CheckVerdict:
        lower, upper = self.ends(answer)
        width, most = upper - lower, self.maximum_interval_width
        return earned(width <= most, f"the interval is {shown(width)} wide, and may be {shown(most)}")


class IntervalScore(Interval):
    expected_value: Exact
    interval_alpha: Positive
    loss_scale: Positive

    def apply(self, answer: Json) -> CheckVerdict:
        lower, upper = self.ends(answer)
        truth = self.expected_value / self.answer_scale_to_truth
        loss = upper - lower + 2 / self.interval_alpha * max(lower - truth, truth - upper, NOTHING)
        reason = f"{shown(lower)} to {shown(upper)} against {shown(truth)} is a loss of {shown(loss)}"
        return earned(max(NOTHING, 1 - loss / self.loss_scale), reason)


class Bins(BaseModel):
    cutpoints: list[Exact]
    labels: list[str]


class Brier(Rule):
    """With bins, credit falls with the Brier score. Without, that score passes or fails."""

    probability_output_paths: dict[str, str] = Field(min_length=1)
    expected_value: Any = None
    outcome_bins: Bins | None = None
    realized_label: Any = None
    maximum_brier_score: Exact | None = None

    def apply(self, answer: Json) -> CheckVerdict:
        given = {label: number_at(answer, in_output(path)) for label, path in self.probability_output_paths.items()}
        whole = 100 if max(given.values()) > 1 else 1
        chances = {label: each / whole for label, each in given.items()}
        total = sum(chances.values(), NOTHING)
        if not all(0 <= each <= 1 for each in chances.values()) or abs(total - 1) > Fraction(1, 100):
            raise Unmet("the probabilities are not shares that total 1, or percentages that total 100")
        outcome = self._outcome()
        brier = sum(((each - (label == outcome)) ** 2 for label, each in chances.items()), NOTHING)
        reason = f"the outcome was {outcome}, for a Brier score of {shown(brier)}"
        if self.outcome_bins:
            return earned(max(NOTHING, 1 - brier / 2), reason)
        return earned(brier <= (self.maximum_brier_score or 0), reason)

    def _outcome(self) -> str:
        if bins := self.outcome_bins:
            return bins.labels[bisect_right(bins.cutpoints, Fraction(str(self.expected_value)))]
        return str(self.realized_label)


class ClosingPrice(Rule):
    anchor_close: Positive
    actual_close: Positive
    error_scale_pp: Positive

    def apply(self, answer: Json) -> CheckVerdict:
        if (given := number_at(answer, "$.forecast_close_usd")) <= 0:
            raise Unmet("the forecast is not above 0")
        loss = 100 * abs(given - self.actual_close) / self.anchor_close
        credit = as_published(max(NOTHING, 1 - loss / self.error_scale_pp))
        return earned(credit, f"{shown(given)} against a close of {shown(self.actual_close)}")


class RankingRule(Rule):
    realized_metrics: dict[str, Exact]
    deadband_pp: Exact

    def apply(self, answer: Json) -> CheckVerdict:
        ranking, outcomes = list_at(answer, "$.ranking"), self.realized_metrics
        if len(ranking) != len(outcomes) or any(name not in ranking for name in outcomes):
            raise Unmet(f"the ranking must name each of {', '.join(outcomes)} once")
        gaps = [outcomes[higher] - outcomes[lower] for higher, lower in combinations(ranking, 2)]
        total = sum((max(abs(gap) - self.deadband_pp, NOTHING) for gap in gaps), NOTHING)
        if not total:
            return earned(True, "no two outcomes differ by over the dead band, so the task is uninformative")
        inverted = sum((max(-gap - self.deadband_pp, NOTHING) for gap in gaps), NOTHING)
        return earned(as_published(1 - inverted / total), f"inverted pairs weigh {shown(inverted)} of {shown(total)}")
