"""Compares a deliverable's figure with the attempt's own result that it repeats, which it too can tell wrongly."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from tieout.graders.figures.units import Currencies
from tieout.graders.tracing.comparison import Fit, can_be_alike, compare
from tieout.graders.tracing.dataflow.terms import Term
from tieout.graders.tracing.fact import Fact
from tieout.graders.tracing.likeness import CORE, Likeness, likeness, measure_other_things
from tieout.graders.tracing.matching import Pairing
from tieout.graders.tracing.mentions import Mention
from tieout.graders.tracing.origins import Origin

MAX_DEPTH, MAX_SUMMED = 8, 6
MAX_FACTOR = 200
"""A result further than this from the one amount in it may have been put in another scale."""


class Money(NamedTuple):
    """The scale and currency of a number in code."""

    scale: float
    """What 1 is worth. 0 for a percentage or a multiple."""
    currencies: Currencies = frozenset()


def contradiction(claim: Fact, result: Mention, money: Money | None = None) -> Pairing | None:
    """How the two differ, if they do. `money` is that of the result's inputs, and stands in where it has no unit."""
    shown = result.fact
    if money and money.scale and shown.kind is None and not shown.scales:
        shown = replace(shown, kind="amount", scales=(money.scale,), is_scale_stated=True, currencies=money.currencies)
    if not (claim.number and shown.number and can_be_alike(claim, shown)):
        return None
    fits = compare(claim, shown)
    # Code takes either figure from the other, and a result's line may name the years of its inputs.
    is_named = likeness(claim, shown) is Likeness.SAME
    if claim.direction and shown.direction:
        fits["sign"] = Fit.AGREES if claim.sign == shown.sign else Fit.CONTRADICTS
    elif not (is_named and shown.is_written_negative and not shown.is_change):
        del fits["sign"]
    if not (is_named and shown.is_period_stated and (shown.is_in_table or len(shown.series) > 1)):
        del fits["period"]
    if min(fits.values()) is Fit.CONTRADICTS:
        return Pairing(result, "", fits=fits, told_as=shown)
    # A variable's name is terse, so it counts only where each names one of the quantities that are never the same.
    is_plain = "_" not in shown.label or (claim.name & CORE and shown.name & CORE)
    is_another = is_plain and measure_other_things(claim, shown)
    return Pairing(result, "", fits={"label": Fit.DOUBTFUL}) if is_another else None


def money_of(term: Term, origin_of: Callable[[Term], Origin], depth: int = 0) -> Money | None:
    """The scale and currency of a sum of sourced amounts, or of one at some rate. None if the code does not show it."""
    if not term.number or depth > MAX_DEPTH or len(term.inputs) > MAX_SUMMED:
        return None
    if term.kind == "literal":
        return _as_typed(abs(term.number), origin_of(term))
    known = [(each.number or 0, money) for each in term.inputs if (money := money_of(each, origin_of, depth + 1))]
    if term.kind not in ("copy", "result") or len(known) < len(term.inputs):
        return None
    if not (amounts := [(number, money) for number, money in known if money.scale]):
        return Money(0)
    (first, money), numbers = amounts[0], [number for number, _ in amounts]
    if term.kind == "copy":
        power = math.log(abs(first / term.number), 1000)
        return money._replace(scale=money.scale * 1000.0 ** round(power)) if abs(power - round(power)) < 0.05 else None
    if len(amounts) == 1:
        return money if 1 / MAX_FACTOR < abs(term.number / first) < MAX_FACTOR else None
    sums = (sum(map(math.prod, zip(signs, numbers, strict=True))) for signs in product((1, -1), repeat=len(numbers)))
    is_a_sum = any(math.isclose(each, term.number) for each in sums)
    return money if is_a_sum and all(each == money for _, each in amounts) else None


def _as_typed(number: float, origin: Origin) -> Money | None:
    facts = [mention.fact for _, mention in origin.uses if mention and origin.status == "sourced"]
    found = {_money_in(each, number) for each in facts}
    return found.pop() if len(found) == 1 else None


def _money_in(source: Fact, typed: float) -> Money | None:
    if source.kind == "amount" and source.is_scale_stated and source.currencies:
        return Money(1000.0 ** round(math.log(source.value / typed, 1000)), source.currencies)
    return Money(0) if source.kind in ("percent", "multiple") else None
