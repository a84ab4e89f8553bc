"""Mental arithmetic: a figure that is one plain operation on traced figures beside it."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from graders.tracing.index import AMOUNT, NEAR, SLACK, UNSCALED, chance, readings
from graders.tracing.mentions import Kind, Mention

MAX_OPERANDS = 8
MAX_LINES_APART = 6
MAX_TERMS = 30
MAX_CHANCE = 0.04
"""Of all the results that its neighbours give, an invented figure will often equal one. Near ones are tried first."""
CLOSEST = 3


class Operand(NamedTuple):
    mention: Mention
    exact: float
    """Its value before it was rounded for the page, on which the sum may have been done."""


class Result(NamedTuple):
    values: tuple[float, float]
    """From the operands as written, and as they were before rounding."""
    kind: Kind
    operands: Sequence[Operand]
    pattern: str

    @property
    def origin(self) -> str:
        return self.pattern.format(*(each.mention.text for each in self.operands))


def _alike(a: Kind, b: Kind) -> Kind | None:
    return a | b if a is b or not (a | b) & ~UNSCALED else None


def _share(a: Kind, b: Kind) -> Kind | None:
    return _alike(a, b) and (Kind.BARE if a is b is Kind.BARE else Kind.PERCENT)


def _ratio(a: Kind, b: Kind) -> Kind | None:
    """Two amounts give a share, a multiple, or a price for each unit."""
    if a is b is Kind.BARE or not _alike(a, b):
        return _scaled(a, b)
    return Kind.PERCENT | Kind.MULTIPLE | (Kind.MONEY if a is Kind.SCALED or a is not b else Kind(0))


def _scaled(a: Kind, b: Kind) -> Kind | None:
    """A rate, a multiple, a plain number or a price leaves the other figure's kind as it is."""
    is_rate = b is Kind.PERCENT or (b is Kind.MULTIPLE and a & AMOUNT)
    return a if is_rate or (b is Kind.BARE and a & AMOUNT) or (a, b) == (Kind.SCALED, Kind.MONEY) else None


def _moved(a: Kind, b: Kind) -> Kind | None:
    return a if b is Kind.PERCENT else None


OPERATIONS: list[tuple[str, Callable[[float, float], float], Callable[[Kind, Kind], Kind | None]]] = [
    ("{} + {}", operator.add, _alike),
    ("{} - {}", operator.sub, _alike),
    ("{} * {}", operator.mul, _scaled),
    ("{} / {}", operator.truediv, _ratio),
    ("{} / {} - 1", lambda a, b: a / b - 1, _share),
    ("{} * (1 + {})", lambda a, b: a * (1 + b), _moved),
    ("{} * (1 - {})", lambda a, b: a * (1 - b), _moved),
]
"""How each is written and worked out, and the kind of its result. With no kind, it makes no sense on those two."""


def imply(figure: Mention, before: Sequence[Operand], after: Sequence[Operand]) -> Result | None:
    """`before` and `after` are the traced figures on each side of it, in the order of the document."""
    beside = [each for each in (*before, *after) if abs(each.mention.line - figure.line) <= MAX_LINES_APART]
    beside.sort(key=lambda each: _distance(each.mention, figure))
    nearest = list({each.mention.value: each for each in reversed(beside)}.values())[::-1][:MAX_OPERANDS]
    rivals: set[float] = set()
    for count in range(2, MAX_OPERANDS + 1):
        results = [
            each for new in nearest[count - 1 : count] for old in nearest[: count - 1] for each in _operations(new, old)
        ]
        results += _totals(figure, before) if count == CLOSEST else ()
        fitting = []
        for result in results:
            for values in _as_read(result, figure):
                if min(abs(value - figure.value) for value in values) <= figure.margin * (1 + SLACK):
                    fitting.append(result)
                elif figure.value / NEAR < values[0] < figure.value * NEAR:
                    rivals.add(round(values[0] / figure.margin))
        if fitting:
            # Among the closest, a figure with few digits, such as 19%, must be given the benefit of the doubt.
            return fitting[0] if chance(figure, len(rivals) + (count > CLOSEST)) <= MAX_CHANCE else None
    return None


def _distance(operand: Mention, figure: Mention) -> tuple[int, int]:
    """In a table, only the figure's own row and column are near."""
    lines = abs(operand.line - figure.line)
    if figure.column is not None and operand.column is not None:
        columns = abs(operand.column - figure.column)
        return MAX_LINES_APART * bool(lines and columns), lines + columns
    return lines, abs(operand.start - figure.start) * (not lines)


def _as_read(result: Result, figure: Mention) -> Iterator[list[float]]:
    """In the figure's scale, under each reading that fits the result's kind."""
    for factor, kinds in readings(figure):
        # Figures with no unit that stand together share their scale.
        may_change_scale = (figure.kind is Kind.SCALED and result.kind in UNSCALED) or result.kind is Kind.SCALED
        if result.kind & kinds and (may_change_scale or factor in (1, 100, 0.01)):
            yield [abs(value) / factor for value in result.values]


def _operations(one: Operand, other: Operand) -> Iterator[Result]:
    larger_first = (one, other) if one.mention.value >= other.mention.value else (other, one)
    for first, second in (larger_first, larger_first[::-1]):
        for pattern, operation, kind_of in OPERATIONS:
            if kind := kind_of(first.mention.kind, second.mention.kind):
                values = operation(first.mention.value, second.mention.value), operation(first.exact, second.exact)
                yield Result(values, kind, (first, second), pattern)


def _totals(figure: Mention, before: Sequence[Operand]) -> Iterator[Result]:
    """The sum of the three or more like figures that lead up to it, along its line or down its column."""
    alike = [each for each in before if each.mention.kind is figure.kind or each.mention.kind & UNSCALED]
    down = [each for each in alike if each.mention.column == figure.column]
    along = [each for each in alike if each.mention.line == figure.line and figure.column is not None]
    for run in (down[-MAX_TERMS:], along[-MAX_TERMS:]):
        if run and figure.line - run[-1].mention.line <= MAX_LINES_APART:
            for terms in (run[-count:] for count in range(3, len(run) + 1)):
                signs = [-1 if each.mention.is_negative else 1 for each in terms]
                written = math.fsum(sign * each.mention.value for sign, each in zip(signs, terms, strict=True))
                exact = math.fsum(sign * each.exact for sign, each in zip(signs, terms, strict=True))
                yield Result((written, exact), terms[0].mention.kind, terms, " + ".join(["{}"] * len(terms)))
