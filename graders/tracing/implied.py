"""Mental arithmetic: a figure that is one plain operation on traced figures beside it."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from tieout.graders.statements.vocabulary import FALL
from tieout.graders.tracing.index import AMOUNT, NEAR, READINGS, SLACK, UNSCALED, chance
from tieout.graders.tracing.labels import terms
from tieout.graders.tracing.mentions import Form, Mention

MAX_OPERANDS = 6
MAX_LINES_APART = 6
MAX_TERMS = 30
MAX_CHANCE = 0.012
"""Of all the results that its neighbours give, an invented figure will often equal one. Near ones are tried first."""
MAX_CHANCE_ON_ITS_LINE = 0.1
"""Beside its own operands, a figure with few digits, such as 19%, is given the benefit of the doubt."""
MAX_GROWTH = 20
SMALLER = re.compile(r"(?i)\b(?:less|discount|smaller|cheaper|under|short|gap|chang|differ|downside|haircut|sav)")
DENOMINATORS = {
    terms(ratio): terms(base)
    for ratio, base in (
        ("leverage", "ebitda, equity"),
        ("gearing", "equity"),
        ("coverage", "interest"),
        ("margin", "revenue"),
        ("multiple", "ebitda, revenue, earnings"),
        ("yield", "price, market cap"),
        ("current ratio", "liabilities"),
    )
}
"""What each ratio is over."""

Operation = Callable[[float, float], float]


class Operand(NamedTuple):
    mention: Mention
    exact: float
    """Its value before it was rounded for the page, on which the sum may have been done."""


class ImpliedResult(NamedTuple):
    written: float
    exact: float
    operands: Sequence[Operand]
    pattern: str

    @property
    def origin(self) -> str:
        return self.pattern.format(*(each.mention.text for each in self.operands))


@cache
def _alike(a: Form, b: Form) -> Form | None:
    return a | b if a is b or (a | b) in UNSCALED else None


def _share(a: Form, b: Form) -> Form | None:
    return _alike(a, b) and Form.PERCENT


def _ratio(a: Form, b: Form) -> Form | None:
    """The form of a quotient. Two amounts give a share, a multiple, or a price for each unit."""
    return Form.PERCENT | Form.MULTIPLE | Form.MONEY if _alike(a, b) else _scaled(a, b)


def _scaled(a: Form, b: Form) -> Form | None:
    """The form of a product. A rate, a multiple, a plain number or a price leaves the other figure's as it is."""
    is_factor = b is Form.PERCENT or (a in AMOUNT and b in Form.MULTIPLE | Form.BARE)
    return a if is_factor or (a, b) == (Form.SCALED, Form.MONEY) else None


def _moved(a: Form, b: Form) -> Form | None:
    return a if b is Form.PERCENT else None


SUM, RATIO, GROWTH = "{} + {}", "{} / {}", "{} / {} - 1"
OPERATIONS: list[tuple[str, Operation, Callable[[Form, Form], Form | None]]] = [
    (SUM, operator.add, _alike),
    ("{} - {}", operator.sub, _alike),
    ("{} * {}", operator.mul, _scaled),
    (RATIO, operator.truediv, _ratio),
    (GROWTH, lambda a, b: a / b - 1 if 1 / MAX_GROWTH < a / b < MAX_GROWTH else 0, _share),
    ("{} * (1 + {})", lambda a, b: a * (1 + b), _moved),
    ("{} * (1 - {})", lambda a, b: a * (1 - b), _moved),
]
"""How each is written and worked out, and the form of its result. With no form, it makes no sense on those two."""


def imply(figure: Mention, before: Sequence[Operand], after: Sequence[Operand]) -> ImpliedResult | None:
    """The operation that gives a figure, if one does, on the traced figures `before` and `after` it in the document."""
    beside = [each for each in (*before, *after) if abs(each.mention.line - figure.line) <= MAX_LINES_APART]
    beside.sort(key=lambda each: _distance(each.mention, figure))
    values = [each.mention.value for each in beside]
    nearest = [each for at, each in enumerate(beside) if each.mention.value not in values[:at]][:MAX_OPERANDS]
    margin, rivals = figure.margin * (1 + SLACK), set()
    for count, newest in enumerate(nearest[1:], 1):
        results = [each for other in nearest[:count] for each in _operations(figure.form, newest, other)]
        results = [each for each in results if _goes_its_way(each, figure)]
        results += _totals(figure, before) if count == 1 else ()
        fitting = None
        for result in results:
            if min(abs(result.written - figure.value), abs(result.exact - figure.value)) <= margin:
                fitting = fitting or result
            elif figure.value / NEAR < result.written < figure.value * NEAR:
                rivals.add(round(result.written / figure.margin))
        if fitting:
            if count < 3 and all(each.mention.line == figure.line for each in fitting.operands):
                return fitting if chance(figure, len(rivals)) <= MAX_CHANCE_ON_ITS_LINE else None
            # Nor need the two rows just above it, or a whole column, give a precise figure.
            is_obvious = count == 1 and not rivals and all(each in before for each in fitting.operands)
            return fitting if is_obvious or chance(figure, len(rivals) + 1) <= MAX_CHANCE else None
    return None


def _goes_its_way(result: ImpliedResult, figure: Mention) -> bool:
    """Whether a result is the right way up. Growth on the wrong base has the other sign; a ratio may be inverted."""
    if result.pattern not in (RATIO, GROWTH) or figure.is_in_code:
        return True
    if result.pattern == RATIO:
        above, below = (each.mention.fact.name for each in result.operands)
        bases = [base for ratio, base in DENOMINATORS.items() if ratio <= figure.fact.name]
        return not any(above & base and not below & base for base in bases)
    fact, (later, earlier) = figure.fact, result.operands
    if later.mention.value > earlier.mention.value:
        return fact.direction >= 0
    return figure.is_negative or bool(FALL.search(fact.quote) or SMALLER.search(fact.quote))


def _distance(operand: Mention, figure: Mention) -> tuple[int, int]:
    """How far an operand is. In a table only the same row and column are near, and sums mostly follow their terms."""
    lines = abs(operand.line - figure.line) + (operand.line > figure.line)
    if figure.column is not None and operand.column is not None:
        columns = abs(operand.column - figure.column)
        return MAX_LINES_APART * bool(lines and columns), lines + columns
    return lines, abs(operand.start - figure.start) * (not lines)


@cache
def _factors(figure: Form, result: Form) -> list[float]:
    """How many times a figure's value a result may be. Figures with no unit that stand together share their scale."""
    may_change_scale = (figure is Form.SCALED and result in UNSCALED) or result is Form.SCALED
    is_percent = Form.PERCENT in figure | result
    return [
        factor
        for factor, forms in READINGS[figure]
        if result & forms and (factor == 1 or (is_percent if factor in (100, 0.01) else may_change_scale))
    ]


@cache
def _ways(figure: Form, a: Form, b: Form) -> list[tuple[str, Operation, float]]:
    forms = ((pattern, operation, form_of(a, b)) for pattern, operation, form_of in OPERATIONS)
    return [(pattern, operation, each) for pattern, operation, form in forms if form for each in _factors(figure, form)]


def _operations(form: Form, one: Operand, other: Operand) -> Iterator[ImpliedResult]:
    larger_first = (one, other) if one.mention.value >= other.mention.value else (other, one)
    for a, b in (larger_first, larger_first[::-1]):
        for pattern, operation, factor in _ways(form, a.mention.form, b.mention.form):
            if pattern == SUM and a.mention.form is Form.PERCENT and not _are_in_one_sentence(a, b):
                continue
            written, exact = operation(a.mention.value, b.mention.value), operation(a.exact, b.exact)
            yield ImpliedResult(abs(written) / factor, abs(exact) / factor, (a, b), pattern)


def _are_in_one_sentence(a: Operand, b: Operand) -> bool:
    return a.mention.is_in_code or a.mention.column is not None or a.mention.fact in b.mention.fact.neighbours


def _totals(figure: Mention, before: Sequence[Operand]) -> Iterator[ImpliedResult]:
    """The sum of the three or more like figures that lead up to it, along its row or down its column."""
    down = [each for each in before if each.mention.column == figure.column]
    along = [each for each in before if each.mention.line == figure.line and figure.column is not None]
    for line in (each for each in (down, along) if each and figure.line - each[-1].mention.line <= MAX_LINES_APART):
        form, written, exact = line[-1].mention.form, 0.0, 0.0
        for count, term in enumerate(reversed(line[-MAX_TERMS:]), 1):
            if not _alike(term.mention.form, form):
                break
            sign = -1 if term.mention.is_negative else 1
            written, exact = written + sign * term.mention.value, exact + sign * term.exact
            for factor in _factors(figure.form, form) if count >= 3 else ():
                yield ImpliedResult(
                    abs(written) / factor, abs(exact) / factor, line[-count:], " + ".join(["{}"] * count)
                )
