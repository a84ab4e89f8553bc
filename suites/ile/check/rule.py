"""What one of the rules of Investor's Last Exam is, and how it finds values in an answer."""

import re
import sys
from abc import abstractmethod
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from tieout import CheckVerdict, Evidence, Unmet
from tieout.domain.records import Json
from tieout.domain.tracing import FINAL_MESSAGE

Exact = Annotated[Fraction, BeforeValidator(str)]
"""The decimal as it was written, and not the nearest binary number."""
Positive = Annotated[Exact, Field(gt=0)]


def earned(credit: Fraction | bool, reason: str) -> CheckVerdict:
    return CheckVerdict(credit=float(credit), reason=reason, evidence=(Evidence(source=FINAL_MESSAGE, quote=""),))


class Rule(BaseModel):
    """Its fields are the benchmark's own parameters. Others, which record where a figure came from, are ignored."""

    @abstractmethod
    def apply(self, answer: Json) -> CheckVerdict:
        """Raises Unmet where a value is missing or invalid."""


class Tolerant(Rule):
    tolerance_ratio: Exact = Fraction(0)
    tolerance_absolute: Exact = Fraction(0)

    def tolerance(self, expected: Fraction) -> Fraction:
        return max(abs(expected) * self.tolerance_ratio, self.tolerance_absolute)


def within(given: Fraction, expected: Fraction, tolerance: Fraction) -> CheckVerdict:
    return earned(abs(given - expected) <= tolerance, f"{shown(given)} against {shown(expected)} ± {shown(tolerance)}")


def values_at(answer: Any, path: str) -> list[Any]:
    """`$.a.b` goes into objects, `[]` spreads over a list, and `[0]` picks from one."""
    values = [answer]
    for name, index in re.findall(r"\.([\w-]+)|\[(\d*)\]", path):
        if name:
            values = [each[name] for each in values if isinstance(each, dict) and name in each]
        else:
            part = slice(int(index), int(index) + 1) if index else slice(None)
            values = [item for each in values if isinstance(each, list) for item in each[part]]
    return values


def value_at(answer: Json, path: str) -> Any:
    values = values_at(answer, path)
    if len(values) != 1:
        raise Unmet(f"the answer has {len(values)} values at {path}" if values else f"the answer has no {path}")
    return values[0]


def list_at(answer: Json, path: str) -> list[Any]:
    if not isinstance(value := value_at(answer, path), list):
        raise Unmet(f"{path} is not a list")
    return value


def number_at(answer: Json, path: str) -> Fraction:
    return number(value_at(answer, path), path)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def number(value: Any, place: str) -> Fraction:
    if not (is_number(value) and abs(value) <= sys.float_info.max):
        raise Unmet(f"{place} is not a number: {value!r:.80}")
    return Fraction(str(value))


def in_output(path: str) -> str:
    """The path of a forecast, which authors give from inside the submission's envelope."""
    return path if path.startswith("$.structured_output") else "$.structured_output" + path.removeprefix("$")


def shown(value: Fraction) -> str:
    return f"{Decimal(value.numerator) / value.denominator:.12g}"
