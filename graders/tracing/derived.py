"""A figure that follows from the source's own, by the sum that its words name: a change, an average or a ratio."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

from tieout.graders.figures.units import Kind, are_foreign
from tieout.graders.statements import vocabulary
from tieout.graders.statements.names import Words
from tieout.graders.statements.periods import Agreement, Period
from tieout.graders.statements.vocabulary import MOVE
from tieout.graders.tracing.catalog import Catalog
from tieout.graders.tracing.comparison import is_a_deduction, periods_apart, periods_named, rounds_alike
from tieout.graders.tracing.fact import Fact
from tieout.graders.tracing.index import NEAR, SLACK, chance
from tieout.graders.tracing.labels import INCOME, MARGIN, REVENUE, terms
from tieout.graders.tracing.likeness import SILENT, missing_from
from tieout.graders.tracing.mentions import Mention

MAX_SERIES, MAX_PERIODS, MAX_ROWS = 12, 12, 60
MAX_CHANCE = 0.2
"""That an invented figure would equal one of the other results that its words allow."""
EITHER_WAY = (1, -1)
OF_A_SUM = terms(vocabulary.OF_A_SUM)
"""These say which sum is meant, and not of what."""
AVERAGE = re.compile(r"(?i)\b(?:average[sd]?|mean)\b")
TOTAL = re.compile(r"(?i)\b(?:total\w*|sum|combined|cumulative|together|aggregate)\b")
COMPARES = re.compile(r"(?i)\b(?:difference|gap|exceed\w*|(?:more|less|greater) than|minus|less|net of|excluding)\b")
CHANGE = re.compile(rf"(?i)\b(?:{MOVE}|short|shortfall|fewer|more|less|swung|gave back|trimmed)\b")
DEFINITIONS = [
    (terms(name), terms(first), operator, terms(second))
    for name, first, operator, second in (
        ("free cash flow", "operating cash flow", "-", "capex"),
        ("ebitda", "operating income", "+", "d&a"),
        ("net debt", "debt", "-", "cash"),
        ("working capital", "current assets", "-", "current liabilities"),
        ("gross profit", "revenue", "-", "cost of sales"),
        ("current ratio", "current assets", "/", "current liabilities"),
        ("tax rate", "income tax", "/", "pretax income"),
    )
]


class Derivation(NamedTuple):
    """A sum on the source's figures, and its result."""

    value: float
    kinds: Sequence[Kind]
    pattern: str
    operands: Sequence[Fact]
    directions: Sequence[int] = EITHER_WAY
    """The signs with which it can truly be told."""
    is_change: bool = False

    @property
    def written(self) -> str:
        return self.pattern.format(*(each.text for each in self.operands))


def derive(figure: Mention, catalog: Catalog) -> list[Derivation]:
    """The sums that give it, whatever its sign. Empty where so many are possible that chance may explain it."""
    claim, fitting, others = figure.fact, [], set()
    for each in _derivations(claim, catalog) if claim.name or claim.label else ():
        is_foreign = are_foreign(claim.currencies, each.operands[0].currencies)
        if each.value and not is_foreign and (not claim.kind or claim.kind in each.kinds):
            for value in _as_written(each, figure):
                if abs(value - figure.value) <= figure.margin * (1 + SLACK):
                    fitting.append(each)
                elif figure.value / NEAR < value < figure.value * NEAR:
                    others.add(round(value / figure.margin / 2))
    if chance(figure, len(others)) <= MAX_CHANCE:
        return fitting
    # Its own sentence may give one of the operands.
    beside = [each for each in claim.neighbours if each is not claim]
    return [each for each in fitting if any(rounds_alike(own, each.operands[0], 3) for own in beside)]


def _as_written(result: Derivation, figure: Mention) -> list[float]:
    """Its size, in each scale that the figure may be in."""
    claim, size = figure.fact, abs(result.value)
    if "amount" not in result.kinds:
        return [size] if claim.kind else [size, size * 100]
    if not (claim.scales and all(each.scales for each in result.operands)):
        return [size * 1000.0**power for power in range(-3, 4)]
    first = result.operands[0]
    return [
        size * own / first.scales[0] * figure.value / (claim.number * scale)
        for scale in claim.scales
        for own in first.scales
    ]


def _derivations(claim: Fact, catalog: Catalog) -> Iterator[Derivation]:
    said = claim.label if claim.is_in_table else claim.quote
    for series in _series_named(claim, catalog):
        yield from _over_time(claim, series, said)
    if claim.is_change and not (COMPARES.search(said) or re.match(r" of \w", claim.quote.partition(claim.text)[2])):
        return
    for a, operator, b in _pairs(claim, catalog, said):
        kinds: Sequence[Kind] = [a.kind or "amount"]
        if operator == "/":
            directions = EITHER_WAY if is_a_deduction(a) or is_a_deduction(b) else _way_of(a.sign * b.sign)
            yield Derivation(a.value / b.value, ["percent", "multiple"], "{} / {}", [a, b], directions)
        elif operator == "+":
            total = _signed(a) + _signed(b)
            yield Derivation(total, kinds, "{} + {}", [a, b], EITHER_WAY if is_a_deduction(a) else _way_of(total))
        else:
            taken = b.value if is_a_deduction(b) else _signed(b)
            rest = _signed(a) - taken
            is_a_gap = COMPARES.search(claim.label) and not claim.is_written_negative
            yield Derivation(rest, kinds, "{} - {}", [a, b], EITHER_WAY if is_a_gap else _way_of(rest))


def _series_named(claim: Fact, catalog: Catalog) -> list[list[Fact]]:
    """The source's series whose names are the most like the claim's."""
    name = claim.name - OF_A_SUM - SILENT or claim.name
    said = name | terms(claim.label) - OF_A_SUM - SILENT
    fits = {}
    for each in (*catalog.like(name), *catalog.named_in(said | claim.around)):
        has, extra = said & (each.name | each.around), missing_from(claim, each)
        is_named = each.name & said and len(name - has) + len(extra) <= (len(name) + len(each.name)) // 3
        if is_named and len(each.series) > 1 and not (each.is_change and not claim.name & each.name):
            fits[id(each.series)] = len(has) + len(each.name & said) - 2 * len(extra), each.series
    best = max((fit for fit, _ in fits.values()), default=0)
    return [series for fit, series in fits.values() if fit >= best - 1][:MAX_SERIES]


def _over_time(claim: Fact, series: Sequence[Fact], said: str) -> Iterator[Derivation]:
    dated = sorted((each for each in series[:MAX_PERIODS] if each.period and each.value), key=_order)
    named = periods_named(claim)
    for months in dict.fromkeys(each.period and each.period.months for each in dated):
        alike = [each for each in dated if each.period and each.period.months == months]
        meant = [each for each in alike if any(_is_of(each, period) for period in named)] if len(named) > 1 else []
        if len(named) > 1 and len(meant) < 2:
            continue
        kinds: Sequence[Kind] = [alike[0].kind or "amount"]
        if claim.is_change or CHANGE.search(_own_words(claim)) or "cagr" in claim.name or COMPARES.search(said):
            for earlier, later in combinations(meant, 2) if meant else _with_previous(claim, alike):
                yield from _changes(claim, earlier, later, kinds)
        between = alike[alike.index(meant[0]) : alike.index(meant[-1]) + 1] if meant else alike
        for run in (meant, between, *(() if meant else _with_previous(claim, alike))):
            total, terms_ = sum(map(_signed, run)), " + ".join(["{}"] * len(run))
            if len(run) > 1 and AVERAGE.search(said):
                yield Derivation(total / len(run), kinds, f"({terms_}) / {len(run)}", run)
            if meant and TOTAL.search(said) and not claim.is_change:
                yield Derivation(total, kinds, terms_, run)


def _with_previous(claim: Fact, series: Sequence[Fact]) -> Iterator[tuple[Fact, Fact]]:
    """The figure of the claim's period, after the one before it and the one of a year before."""
    for at, later in enumerate(series):
        if not claim.period or _is_for(claim, later):
            year_before = (
                each for each in series[: max(at - 1, 0)] if _order(each) == (_order(later)[0] - 1, _order(later)[1])
            )
            yield from ((earlier, later) for earlier in (*series[max(at - 1, 0) : at], *year_before))


def _changes(claim: Fact, earlier: Fact, later: Fact, kinds: Sequence[Kind]) -> Iterator[Derivation]:
    # Columns whose years were not read do not show which way it went.
    if _order(earlier) == _order(later):
        return
    change = _signed(later) - _signed(earlier)
    # A cost in brackets, or a loss, grows as it falls.
    directions = EITHER_WAY if later.sign < 0 or earlier.sign < 0 or "difference" in claim.label else _way_of(change)
    if claim.direction and later.sign == earlier.sign == -1 and not claim.is_written_negative:
        if claim.is_loss:
            directions = _way_of(change)
        elif is_a_deduction(later):
            directions = _way_of(-change)
    yield Derivation(change, kinds, "{} - {}", [later, earlier], directions, True)
    yield Derivation(change / earlier.value, ["percent"], "{} / {} - 1", [later, earlier], directions, True)
    if "cagr" in claim.name and (years := _order(later)[0] - _order(earlier)[0]) > 1:
        rate = (later.value / earlier.value) ** (1 / years) - 1
        yield Derivation(rate, ["percent"], f"({{}} / {{}}) ^ (1/{years}) - 1", [later, earlier], directions)


def _pairs(claim: Fact, catalog: Catalog, said: str) -> Iterator[tuple[Fact, str, Fact]]:
    """Two quantities of one period that the claim names, or that its name is defined by."""

    def called(name: Words) -> list[Fact]:
        found = (each for each in catalog.named_in(name) if name - SILENT <= each.name | each.around)
        return _distinct([each for each in found if _is_a_level_for(claim, each)])

    wanted = [(first, operator, second) for name, first, operator, second in DEFINITIONS if name <= claim.name]
    if claim.name > MARGIN:
        wanted += [(name, "/", REVENUE) for name in (claim.name, claim.name - MARGIN, claim.name - MARGIN | INCOME)]
    for first, operator, second in wanted:
        yield from ((a, operator, b) for a in called(first) for b in called(second) if _go_together(a, b))
    operators = ["/"] if claim.kind != "amount" else []
    operators += [each for each, pattern in (("-", COMPARES), ("+", TOTAL)) if pattern.search(said)]
    named = catalog.named_in(claim.name | terms(said[:300])) if operators and not wanted else ()
    rows = [each for each in named if each.is_in_table and _is_a_level_for(claim, each)]
    rows = _distinct(sorted(rows, key=lambda each: (not each.name & claim.name, -len(each.name - SILENT))))
    for a, b in permutations(rows, 2):
        if (
            a.name != b.name
            and _go_together(a, b)
            and (a.period or a.table == b.table)
            and claim.name - OF_A_SUM - SILENT <= _words_of(a, b)
        ):
            # A sum or a difference is of two lines of one table.
            yield from ((a, each, b) for each in operators if each == "/" or a.table == b.table)
    if "/" in operators and re.search(r"(?i)\b(?:of (?:the )?total|share|mix|proportion)\b", said):
        yield from ((each, "/", total) for each in rows if (total := catalog.total_below(each)) and total.value)


def _distinct(facts: Sequence[Fact]) -> list[Fact]:
    """The first fact of each value and period, since a filing repeats its main figures many times."""
    return list({(each.value, each.period): each for each in reversed(facts)}.values())[::-1][:MAX_ROWS]


def _own_words(claim: Fact) -> str:
    """Its phrase, and the few words after that, as in `$5m short of last year's`."""
    return f"{claim.label} {claim.quote.partition(claim.text)[2][:15]}"


def _words_of(*facts: Fact) -> Words:
    return frozenset().union(*(each.name | each.around for each in facts))


def _is_a_level_for(claim: Fact, fact: Fact) -> bool:
    return not fact.is_change and (not (claim.period and fact.period) or _is_for(claim, fact))


def _go_together(a: Fact, b: Fact) -> bool:
    is_in_scale = a.table == b.table or bool(a.scales and b.scales)
    return (
        bool(a.value and b.value)
        and a is not b
        and a.period == b.period
        and (a.kind == "percent") == (b.kind == "percent")
        and is_in_scale
    )


def _is_for(claim: Fact, fact: Fact) -> bool:
    return any(_is_of(fact, each) for each in (claim.period, *claim.other_periods) if each)


def _is_of(fact: Fact, period: Period) -> bool:
    agreement, years = periods_apart(period, fact)
    return agreement < Agreement.UNSURE or (agreement is Agreement.UNSURE and not years)


def _order(fact: Fact) -> tuple[int, int]:
    period = fact.period
    return (period.year or 0, period.month or period.through or 12) if period else (0, 0)


def _way_of(result: float) -> Sequence[int]:
    return (1 if result > 0 else -1,)


def _signed(fact: Fact) -> float:
    return fact.sign * fact.value
