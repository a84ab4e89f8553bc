"""The rules on a company's figures as they came to pass after the cutoff."""

import re
from bisect import bisect_right
from typing import Any, Self

from pydantic import BaseModel, Field, PositiveFloat, model_validator

from tieout import CheckVerdict, Unmet
from tieout.domain.records import Json
from tieout.suites.ile.check.rule import (
    Rule,
    Tolerant,
    compared,
    earned,
    in_output,
    is_number,
    number,
    number_at,
    output_number,
    total,
    value_at,
    values_at,
    within,
)


class Point(Tolerant):
    primary_output_path: str
    expected_value: Any
    answer_scale_to_truth: float = 1

    @model_validator(mode="after")
    def _has_a_tolerance(self) -> Self:
        if is_number(self.expected_value) and self.tolerance(self.expected_value) <= 0:
            raise ValueError("it has no tolerance above 0.")
        return self

    def forecast(self, answer: Json) -> Any:
        path = self.primary_output_path
        return value_at(answer, path if values_at(answer, path) else in_output(path))

    def scaled(self, forecast: Any) -> float:
        return number(forecast, self.primary_output_path) * self.answer_scale_to_truth


class LinearPoint(Point):
    expected_value: float

    def apply(self, answer: Json) -> CheckVerdict:
        given, truth = self.scaled(self.forecast(answer)), self.expected_value
        tolerance = self.tolerance(truth)
        return earned(max(0, 1 - abs(given - truth) / tolerance), compared(given, truth, tolerance))


class PointInTolerance(Point):
    def apply(self, answer: Json) -> CheckVerdict:
        given, truth = self.forecast(answer), self.expected_value
        if is_number(given) and is_number(truth):
            return within(self.scaled(given), truth, self.tolerance(truth))
        is_same = str(given).strip().casefold() == str(truth).strip().casefold()
        return earned(is_same, f"{given!r:.80} against {truth!r}")


class Interval(Rule):
    lower_output_path: str
    upper_output_path: str
    answer_scale_to_truth: PositiveFloat = 1

    def end(self, answer: Json, path: str) -> float:
        return number_at(answer, in_output(path))

    def ends(self, answer: Json) -> tuple[float, float]:
        lower, upper = self.end(answer, self.lower_output_path), self.end(answer, self.upper_output_path)
        if lower > upper:
            raise Unmet(f"the interval runs backwards, from {lower} to {upper}")
        return lower, upper


class IntervalCoverage(Interval):
    expected_value: float

    def apply(self, answer: Json) -> CheckVerdict:
        lower, upper = (each * self.answer_scale_to_truth for each in self.ends(answer))
        return earned(lower <= self.expected_value <= upper, f"{lower} to {upper} against {self.expected_value}")


class IntervalSharpness(Interval):
    maximum_interval_width: float

    def apply(self, answer: Json) -> CheckVerdict:
        lower, upper = self.ends(answer)
        width, most = upper - lower, self.maximum_interval_width
        return earned(width <= most, f"the interval is {width} wide, and may be {most}")


class IntervalScore(Interval):
    expected_value: float
    interval_alpha: PositiveFloat
    loss_scale: PositiveFloat

    def end(self, answer: Json, path: str) -> float:
        """Only this rule's paths can pick from a list, as in `$.range[0]`."""
        _, *steps = re.findall(r"\.(\w+)|\[(\d+)\]", in_output(path))
        return output_number(answer, *(name or int(index) for name, index in steps))

    def apply(self, answer: Json) -> CheckVerdict:
        lower, upper = self.ends(answer)
        truth = self.expected_value / self.answer_scale_to_truth
        loss = upper - lower + 2 / self.interval_alpha * max(lower - truth, truth - upper, 0)
        reason = f"{lower} to {upper} against {truth:.12g} is a loss of {loss:.12g}"
        return earned(max(0, 1 - loss / self.loss_scale), reason)


class Bins(BaseModel):
    cutpoints: list[float]
    labels: list[str]


class Brier(Rule):
    """With bins, credit falls with the Brier score. Without, that score passes or fails."""

    probability_output_paths: dict[str, str] = Field(min_length=1)
    expected_value: Any = None
    outcome_bins: Bins | None = None
    realized_label: Any = None
    maximum_brier_score: float | None = None

    def apply(self, answer: Json) -> CheckVerdict:
        given = {label: number_at(answer, in_output(path)) for label, path in self.probability_output_paths.items()}
        whole = 100 if max(given.values()) > 1 else 1
        chances = {label: each / whole for label, each in given.items()}
        if not all(0 <= each <= 1 for each in chances.values()) or abs(total(chances.values()) - 1) > 0.01:
            raise Unmet("the probabilities are not shares that total 1, or percentages that total 100")
        outcome = self._outcome()
        brier = total((each - (label == outcome)) ** 2 for label, each in chances.items())
        reason = f"the outcome was {outcome}, for a Brier score of {brier}"
        if self.outcome_bins:
            return earned(max(0, 1 - brier / 2), reason)
        return earned(brier <= (self.maximum_brier_score or 0), reason)

    def _outcome(self) -> str:
        if bins := self.outcome_bins:
            return bins.labels[bisect_right(bins.cutpoints, float(self.expected_value))]
        return str(self.realized_label)
