"""Arithmetic that remembers how it was done, so that one sum gives a value, a rubric's formula and a workbook's."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from string import Formatter

SUM, PRODUCT, POWER, ATOM = range(4)
OPERATORS: dict[str, tuple[Callable[[float, float], float], int]] = {
    "+": (operator.add, SUM),
    "-": (operator.sub, SUM),
    "*": (operator.mul, PRODUCT),
    "/": (operator.truediv, PRODUCT),
    "**": (operator.pow, POWER),
}


@dataclass(frozen=True)
class ModelTerm:
    value: float
    formula: str
    """With each named figure as `{key}`."""
    precedence: int = ATOM

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for _, key, _, _ in Formatter().parse(self.formula) if key))

    def spelled(self, spell: Callable[[str], str] = str) -> str:
        return self.formula.format_map({key: spell(key) for key in self.keys})

    def __add__(self, other: "ModelTerm | float") -> "ModelTerm":
        return _combined(self, "+", other)

    def __radd__(self, other: float) -> "ModelTerm":
        return _combined(other, "+", self)

    def __sub__(self, other: "ModelTerm | float") -> "ModelTerm":
        return _combined(self, "-", other)

    def __rsub__(self, other: float) -> "ModelTerm":
        return _combined(other, "-", self)

    def __mul__(self, other: "ModelTerm | float") -> "ModelTerm":
        return _combined(self, "*", other)

    def __truediv__(self, other: "ModelTerm | float") -> "ModelTerm":
        return _combined(self, "/", other)

    def __pow__(self, other: "ModelTerm | float") -> "ModelTerm":
        return _combined(self, "**", other)


def total(terms: Iterable[ModelTerm]) -> ModelTerm:
    return reduce(operator.add, terms)


def least(*terms: ModelTerm | float) -> ModelTerm:
    return _call(min, terms)


def greatest(*terms: ModelTerm | float) -> ModelTerm:
    return _call(max, terms)


def as_term(number: ModelTerm | float) -> ModelTerm:
    return number if isinstance(number, ModelTerm) else ModelTerm(number, f"{number:g}")


def _call(function: Callable[[Iterable[float]], float], numbers: Iterable[ModelTerm | float]) -> ModelTerm:
    terms = list(map(as_term, numbers))
    arguments = ", ".join(term.formula for term in terms)
    return ModelTerm(function(term.value for term in terms), f"{function.__name__}({arguments})")


def _combined(first: ModelTerm | float, sign: str, second: ModelTerm | float) -> ModelTerm:
    left, right, (apply, precedence) = as_term(first), as_term(second), OPERATORS[sign]
    # Python and Excel group a chain of powers differently.
    needs_brackets = left.precedence < precedence or left.precedence == precedence == POWER
    before = f"({left.formula})" if needs_brackets else left.formula
    after = f"({right.formula})" if right.precedence <= precedence else right.formula
    return ModelTerm(apply(left.value, right.value), f"{before} {sign} {after}", precedence)
