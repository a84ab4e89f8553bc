"""What one of the rules of Investor's Last Exam is, and how it finds values in an answer.

The official scorer works some rules in floats, some in decimals and some in fractions. Each rule here uses the same
kind of number, and the same order of operations, since these decide the credit of a value that lies on a limit.
"""

import re
import sys
from abc import abstractmethod
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from pydantic import BaseModel

from tieout import CheckVerdict, Evidence, Unmet
from tieout.domain.records import Json
from tieout.domain.tracing import FINAL_MESSAGE


def earned(credit: float | Fraction | Decimal, reason: str) -> CheckVerdict:
    return CheckVerdict(credit=float(credit), reason=reason, evidence=(Evidence(source=FINAL_MESSAGE, quote=""),))


class Rule(BaseModel, allow_inf_nan=False):
    """A scoring rule.

    Its fields are the benchmark's own parameters; those that record a figure's source are ignored.
    """

    @abstractmethod
    def apply(self, answer: Json) -> CheckVerdict:
        """The verdict on an answer. Raises Unmet where a value is missing or invalid."""


class Tolerant(Rule):
    tolerance_ratio: float = 0
    tolerance_absolute: float = 0

    def tolerance(self, expected: float) -> float:
        return max(abs(expected) * self.tolerance_ratio, self.tolerance_absolute)

    def within_as_written(self, given: float, expected: float) -> CheckVerdict:
        """The tolerance is a float, but the error is taken between the two numbers' decimal digits."""
        tolerance = self.tolerance(expected)
        is_close = abs(Decimal(str(given)) - Decimal(str(expected))) <= Decimal(str(tolerance))
        return earned(is_close, compared(given, expected, tolerance))


def within(given: float, expected: float, tolerance: float) -> CheckVerdict:
    return earned(abs(given - expected) <= tolerance, compared(given, expected, tolerance))


def compared(given: float, expected: float, tolerance: float) -> str:
    return f"{given} against {expected} ± {tolerance}, an error of {abs(given - expected)}"


def total(values: Iterable[float]) -> float:
    """Neumaier's sum, which is what `sum` is in Python 3.12, the official scorer's. Earlier ones round otherwise."""
    result = lost = 0.0
    for value in values:
        smaller, larger = sorted((result, value), key=abs)
        result += value
        lost += larger - result + smaller
    return result + lost


def values_at(answer: Any, path: str) -> list[Any]:
    """`$.a.b` goes into objects, and `[]` spreads over a list. An index is passed over, as the official scorer does."""
    values = [answer]
    for name, spreads in re.findall(r"\.([\w-]+)(\[\])?", path, re.ASCII):
        values = [each[name] for each in values if isinstance(each, dict) and name in each]
        if spreads:
            values = [item for each in values if isinstance(each, list) for item in each]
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


def number_at(answer: Json, path: str) -> float:
    return number(value_at(answer, path), path)


def output(answer: Json, *keys: str | int) -> Any:
    """The value under these keys and indexes of `structured_output`, or None."""
    value: Any = answer
    for key in ("structured_output", *keys):
        if isinstance(key, str):
            value = value.get(key) if isinstance(value, dict) else None
        else:
            value = value[key] if isinstance(value, list) and key < len(value) else None
    return value


def output_number(answer: Json, *keys: str | int) -> float:
    return number(output(answer, *keys), ".".join(map(str, keys)))


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def number(value: Any, place: str) -> float:
    if not (is_number(value) and abs(value) <= sys.float_info.max):
        raise Unmet(f"{place} is not a number: {value!r:.80}")
    return float(value)


def in_output(path: str) -> str:
    """The path of a forecast, which authors give from inside the submission's envelope."""
    return path if path.startswith("$.structured_output") else "$.structured_output" + path.removeprefix("$")
