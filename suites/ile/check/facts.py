"""The rules that a `checker_id` names: on figures known at the cutoff, and on the answer's own consistency."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from tieout import CheckVerdict, Unmet
from tieout.domain.records import Json
from tieout.suites.ile.check.rule import (
    Rule,
    Tolerant,
    earned,
    list_at,
    number,
    number_at,
    output_number,
    total,
    value_at,
    values_at,
    within,
)

ROUNDING = 1e-6


class RequiredPresent(Rule):
    path: str

    def apply(self, answer: Json) -> CheckVerdict:
        values = values_at(answer, self.path)
        empty = sum(each in (None, "", [], {}) for each in values)
        return earned(bool(values) and not empty, f"{self.path} has {len(values)} values, of which {empty} are empty")


class NumericTolerance(Tolerant):
    path: str
    expected: float

    def apply(self, answer: Json) -> CheckVerdict:
        return self.within_as_written(number_at(answer, self.path), self.expected)


class NumericAlternatives(Rule):
    path: str
    """A key of `structured_output`."""
    values: list[float] = Field(min_length=1)
    tolerance: float

    def apply(self, answer: Json) -> CheckVerdict:
        given = output_number(answer, self.path)
        return within(given, min(self.values, key=lambda each: abs(given - each)), self.tolerance)


class RatioRelation(Tolerant):
    numerator_path: str
    denominator_path: str
    result_path: str
    scale: float = 1

    def apply(self, answer: Json) -> CheckVerdict:
        if not (denominator := number_at(answer, self.denominator_path)):
            raise Unmet(f"{self.denominator_path} is 0")
        ratio = number(number_at(answer, self.numerator_path) / denominator * self.scale, "the ratio")
        return self.within_as_written(number_at(answer, self.result_path), ratio)


class RecordTolerance(Tolerant):
    path: str
    match_field: str
    match_value: Any
    match_aliases: list[Any] = []
    value_field: str
    value_field_aliases: list[str] = []
    expected: float

    def apply(self, answer: Json) -> CheckVerdict:
        names = [self.match_value, *self.match_aliases]
        rows = [row for row in list_at(answer, self.path) if isinstance(row, dict)]
        rows = [row for row in rows if row.get(self.match_field) in names]
        if len(rows) != 1:
            raise Unmet(f"{self.path} has {len(rows)} records whose {self.match_field} is {self.match_value!r}")
        given = {number(rows[0][key], key) for key in (self.value_field, *self.value_field_aliases) if key in rows[0]}
        if len(given) != 1:
            raise Unmet(f"the record for {self.match_value!r} has {len(given)} values for {self.value_field}")
        return self.within_as_written(given.pop(), self.expected)


class ValueInSet(Rule):
    path: str
    allowed: list[Any]

    def apply(self, answer: Json) -> CheckVerdict:
        given = value_at(answer, self.path)
        return earned(given in self.allowed, f"{given!r:.80} against the allowed {self.allowed}")


class AllValuesInSet(Rule):
    path: str
    allowed: list[Any]
    require_all: bool = False
    unique: bool = False

    def apply(self, answer: Json) -> CheckVerdict:
        if not (given := values_at(answer, self.path)):
            raise Unmet(f"the answer has no {self.path}")
        for stray in (each for each in given if each not in self.allowed):
            raise Unmet(f"{self.path} has {stray!r:.80}, which is not allowed")
        for each in self.allowed:
            if self.require_all and each not in given:
                raise Unmet(f"{self.path} lacks {each!r}")
            if self.unique and given.count(each) > 1:
                raise Unmet(f"{self.path} repeats {each!r}")
        return earned(True, f"all {len(given)} values at {self.path} are allowed")


class MinimumItemCount(Rule):
    path: str
    minimum: int
    distinct_by: str | None = None

    def apply(self, answer: Json) -> CheckVerdict:
        items = list_at(answer, self.path)
        count = len({self._identity(item) for item in items} if self.distinct_by else items)
        return earned(count >= self.minimum, f"{self.path} has {count} items that count, and needs {self.minimum}")

    def _identity(self, item: object) -> str:
        name = item.get(self.distinct_by) if isinstance(item, dict) else None
        if not isinstance(name, str) or not name.strip():
            raise Unmet(f"an item of {self.path} has no {self.distinct_by}")
        return name.strip().casefold()


class WeightedTerm(BaseModel):
    path: str
    coefficient: float = 1


class ArithmeticRelation(Rule):
    terms: list[WeightedTerm] = Field(min_length=1)
    result_path: str
    tolerance_absolute: float = ROUNDING

    def apply(self, answer: Json) -> CheckVerdict:
        # Term by term, since `sum` would round otherwise.
        expected = 0.0
        for term in self.terms:
            expected += term.coefficient * number_at(answer, term.path)
        return within(number_at(answer, self.result_path), expected, self.tolerance_absolute)


class Reconciliation(Rule):
    left_paths: list[str]
    right_paths: list[str]
    tolerance_absolute: float = ROUNDING

    def apply(self, answer: Json) -> CheckVerdict:
        left, right = (total(number_at(answer, path) for path in side) for side in (self.left_paths, self.right_paths))
        return earned(abs(left - right) <= self.tolerance_absolute, f"the sides are {left} and {right}")


class NotAfterCutoff(Rule):
    path: str
    cutoff: Annotated[datetime, BeforeValidator(lambda given: datetime.fromisoformat(str(given)))]

    def apply(self, answer: Json) -> CheckVerdict:
        given = str(value_at(answer, self.path))
        try:
            return earned(datetime.fromisoformat(given) <= self.cutoff, f"{given} against {self.cutoff.isoformat()}")
        except (ValueError, TypeError):
            raise Unmet(f"{given!r:.80} is not a time in the form of {self.cutoff.isoformat()}") from None
