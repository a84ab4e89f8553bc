"""Compares a deliverable's figure with a source's of the same digits, in period, scale, sign and currency."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from typing import Literal

from tieout.graders.figures.units import are_foreign
from tieout.graders.statements import vocabulary
from tieout.graders.statements.periods import Agreement, Period, agreement, find_periods
from tieout.graders.statements.statement import Role
from tieout.graders.tracing.fact import BRINGS_CASH, USES_CASH, Fact
from tieout.graders.tracing.labels import MEASURES, terms

Aspect = Literal["period", "scale", "sign", "currency", "label"]

DEDUCTIONS = terms(vocabulary.COSTS | vocabulary.DEDUCTIONS)
SIGNED, BALANCES = terms(vocabulary.SIGNED | {"revenue"}), terms(vocabulary.BALANCES)
CASH_FLOW = terms("activities")
COSTS, EARNED_OR_HELD = terms(vocabulary.COSTS), terms(vocabulary.EARNED_OR_HELD)
BRIDGED = terms(vocabulary.BRIDGED)
COUNTED = re.compile(r"(?i)\b(?:shares?|units?|options?|awards?|rsus?|outstanding|granted|vested|number)\b")
EITHER_WAY = re.compile(r"\((?:benefit|loss|gain|income|expense|used|decrease|increase|credit|deficit)", re.IGNORECASE)
TWO_WAYS = re.compile(r"(?i)\b(income|expense|gain|provision)s?,? ?/? ?\((expense|income|benefit)s?\)")
COMPARATIVE = re.compile(r"\b(?:(?P<up>higher|increased)|lower|decreased|reduced) (?:[\w&-]+ ){1,5}of\b")
"""`due to lower sales of $5m` gives a change."""
GAIN_OR_LOSS = re.compile(r"\b(gain|loss)(?:e?s)?\b")
THIS_PERIOD = re.compile(r"(?i)\b(?:this|latest|current) quarter\b")
YEAR_AGO = re.compile(r"(?i)\byear[ -](?:ago|earlier)\b")
FISCAL = re.compile(r"(?i)fiscal|\bFY|\bF\d?Q")
HELPS = re.compile(r"(?i)\b(?:favou?rabl|tailwind|positive|benefit(?:t?ed| of| from)|boost|lifted|helped|added)")
HURTS = re.compile(r"(?i)\b(?:unfavou?rabl|headwind|negative|adverse|drag|hurt|shaved)")


class Fit(IntEnum):
    """How well a claim and a source agree in one aspect."""

    CONTRADICTS = 0
    DOUBTFUL = 1
    """They seem to differ, but on evidence that is not firm."""
    SILENT = 2
    """One of the two does not say."""
    AGREES = 3


def compare(claim: Fact, source: Fact) -> dict[Aspect, Fit]:
    return {
        "period": period_fit(claim, source),
        "scale": scale_fit(claim, source),
        "sign": _sign_fit(claim, source),
        "currency": _currency_fit(claim, source),
    }


def _currency_fit(claim: Fact, source: Fact) -> Fit:
    if are_foreign(claim.currencies, source.currencies):
        return Fit.CONTRADICTS
    is_another_dollar = "USD" in source.currencies and claim.currencies and "USD" not in claim.currencies
    return Fit.DOUBTFUL if is_another_dollar else Fit.AGREES


def can_be_alike(claim: Fact, source: Fact) -> bool:
    """Whether they may be of one kind. A percentage is never an amount, and a number with no unit may be either."""
    return not (claim.kind and source.kind) or claim.kind == source.kind


def scale_fit(claim: Fact, source: Fact) -> Fit:
    if not (claim.scales and source.scales) or "amount" not in (claim.kind, source.kind):
        return Fit.SILENT
    scales = (
        [*source.scales, 1]
        if source.may_be_a_count and not claim.currencies and _is_counted(claim, source)
        else source.scales
    )
    gaps = (claim.number * mine / (source.number * theirs) for mine in claim.scales for theirs in scales)
    if any(abs(math.log10(gap)) < 0.5 for gap in gaps):
        return Fit.AGREES
    is_firm = claim.is_scale_stated and source.is_scale_stated and (claim.currencies or not source.may_be_a_count)
    return Fit.CONTRADICTS if is_firm else Fit.DOUBTFUL


def _is_counted(claim: Fact, source: Fact) -> bool:
    return not claim.is_scale_stated or bool(COUNTED.search(f"{claim.label} {source.label}"))


def period_fit(claim: Fact, source: Fact) -> Fit:
    if _is_out_of_order(claim, source):
        return Fit.CONTRADICTS
    fit = _period_fit(claim, source)
    if claim.period and claim.period.year and "opening" in claim.name - source.name:
        fit = max(fit, _period_fit(replace(claim, period=claim.period._replace(year=claim.period.year - 1)), source))
    for other in claim.other_periods if fit < Fit.AGREES else ():
        fit = max(fit, _period_fit(replace(claim, period=other), source))
    return fit


def _is_out_of_order(claim: Fact, source: Fact) -> bool:
    """Whether words with no year contradict a row's order: `this quarter` is its latest, and `from` precedes `to`."""
    if (claim.period and claim.period.year) or claim.is_in_table or not (own := source.period) or not own.year:
        return False
    alike = [each for each in source.series if each.period and each.period.months == own.months]
    earlier = [each for each in alike if each.period and each.period.is_before(own)]
    has_later = any(own.is_before(each.period) for each in alike)
    if claim.period and claim.period.back and YEAR_AGO.search(claim.label):
        return bool(earlier) and not has_later and not claim.is_change
    if THIS_PERIOD.search(claim.label) and not (claim.statement and claim.statement.role is Role.COMPARISON):
        return has_later and not source.name & terms("forecast")
    ends = [each for each in claim.neighbours if each is not claim and each.label.startswith("to ")]
    is_a_start = re.search(r"\bfrom$", claim.label) and not any(rounds_alike(claim, each, 1) for each in earlier)
    return bool(is_a_start) and any(rounds_alike(end, each, 3) for end in ends for each in earlier)


def _period_fit(claim: Fact, source: Fact) -> Fit:
    if not (claim.period and source.period):
        # Of a row's figures only one is the claim's, and nothing says which.
        is_one_of_a_row = claim.is_period_stated and len({each.number for each in source.series}) > 1
        is_unread = source.statement and source.statement.role is Role.UNKNOWN
        return Fit.DOUBTFUL if is_one_of_a_row and (is_unread or for_period(claim, source)) else Fit.SILENT
    # `Growth from 2018 to 2019` is of 2019.
    periods = [claim.period, *(periods_named(claim) if claim.is_change else ())]
    distance = min(periods_apart(each, source) for each in periods)
    if distance[0] is Agreement.SAME:
        return Fit.AGREES
    if for_period(claim, source):
        return Fit.CONTRADICTS if claim.is_period_stated else Fit.DOUBTFUL
    # Where the source does not say when its year ends, a quarter that is not called fiscal is the calendar's.
    is_a_calendar_quarter = claim.is_period_stated and claim.period.through != 12 and not FISCAL.search(claim.quote)
    if distance[0] is Agreement.UNSURE and is_a_calendar_quarter and source.period.month and not source.year_end:
        return Fit.DOUBTFUL if claim.period.through else Fit.SILENT
    if source.period.back and claim.is_period_stated and not claim.period.back and len(source.series) > 1:
        return Fit.SILENT if claim.statement and claim.statement.role is Role.COMPARISON else Fit.DOUBTFUL
    if distance[0] is Agreement.LIKELY or (distance[0] is Agreement.UNSURE and not distance[1]):
        return Fit.SILENT
    if not claim.is_period_stated:
        has_its_year = any(each.period and each.period.year == claim.period.year for each in source.series)
        return Fit.DOUBTFUL if distance[1] and has_its_year else Fit.SILENT
    # A sentence may have the year for another reason, as in `$5m of notes due 2031`.
    if not source.is_in_table and claim.period in periods_named(source) and not source.period.months:
        return Fit.SILENT
    is_firm = distance[0] is Agreement.DIFFERENT and source.is_period_stated
    return Fit.CONTRADICTS if is_firm else Fit.DOUBTFUL if source.is_period_stated or source.is_in_table else Fit.SILENT


def for_period(claim: Fact, source: Fact) -> Fact | None:
    """Another figure of the source's series, whose period is more like the claim's."""
    if not (period := claim.period):
        return None
    nearest = min((each for each in source.series if each.period), key=lambda e: periods_apart(period, e), default=None)
    distance = nearest and periods_apart(period, nearest)
    return (
        nearest if distance and distance < periods_apart(period, source) and distance[0] < Agreement.DIFFERENT else None
    )


def periods_named(claim: Fact) -> list[Period]:
    """All the periods that a figure's sentence, or its column, names with a year."""
    statement = claim.statement
    text = "" if not statement else " ; ".join(statement.headings) if claim.is_in_table else statement.quote
    return [each.period for each in find_periods(text) if each.period.year]


def periods_apart(claimed: Period, source: Fact) -> tuple[Agreement, int]:
    """How far a period is from a source's, and by how many years."""
    if not (given := source.period):
        return Agreement.UNSURE, 0
    lengths = {each.period.months for each in source.series if each.period}
    if source.name & BALANCES and source.name & MEASURES <= BALANCES and len(lengths) < 2 and not source.is_change:
        given = given._replace(months=None)
    # Under `FY2025`, a row of months has each month's figure, and not that of the year to it.
    if given.through == 12 and len({each.period.month for each in source.series if each.period}) > 2:
        given = given._replace(months=None, through=None)
    years = abs(claimed.year - given.year) if claimed.year and given.year else 0
    readings = list(_readings(given, claimed, source))
    if source.is_early_in_month and given.month and given.month > 1:
        readings += _readings(given._replace(month=given.month - 1), claimed, source)
    found = min(agreement(claimed, each) for each in readings)
    is_of_a_year = claimed.year and not claimed.month and claimed.through in (None, 12)
    # A year that ends in January is often named for its start.
    if (
        found is not Agreement.SAME
        and is_of_a_year
        and (given.month or 12) <= 2
        and (1 in source.years_named_before or not source.year_end)
        and given.year == (claimed.year or 0) + 1
    ):
        return (Agreement.UNSURE, 0) if given.months in (None, 12) else (found, years)
    return found, years


def _readings(given: Period, claimed: Period, source: Fact) -> Iterator[Period]:
    """A date, as the company's year and the calendar's have it, where the claim speaks of quarters or fiscal years."""
    year_end = source.year_end
    if not (given.month and given.year and year_end and claimed.through and not claimed.month):
        yield given
        return
    # A quarter of 13 weeks may end in the first days of the next month.
    since = given.month - year_end
    years, quarter = divmod(round(since / 3) - 1, 4)
    fiscal = given._replace(year=given.year + years + 1, through=3 * quarter + 3, month=None)
    yield from (fiscal._replace(year=given.year + years + 1 - each) for each in source.years_named_before)
    yield given._replace(through=given.month, month=None)
    if not given.months and claimed.months == 12 and fiscal.through != 12:
        # A balance on any day of a year is loosely that year's.
        yield Period(fiscal.year, is_trailing=True)


def _sign_fit(claim: Fact, source: Fact) -> Fit:
    if claim.direction and not source.is_change and (moved := COMPARATIVE.search(source.label)):
        return Fit.AGREES if bool(moved["up"]) == (claim.direction > 0) else Fit.CONTRADICTS
    if (said := GAIN_OR_LOSS.findall(claim.label.lower())) and len(set(said)) == 1 and not claim.is_written_negative:
        # Among costs, and in a cash flow statement, a gain is the figure in brackets.
        is_a_gain_taken_away = source.around > CASH_FLOW and GAIN_OR_LOSS.findall(source.label.lower()) == ["gain"]
        if "(gain" in source.label.lower() or (is_a_gain_taken_away and source.is_written_negative):
            return Fit.AGREES if (said[0] == "gain") == source.is_written_negative else Fit.CONTRADICTS
    if claim.sign > 0 and _names_the_bracketed(claim, source):
        return Fit.CONTRADICTS if source.sign > 0 else Fit.AGREES
    if claim.sign == source.sign:
        return _effect_fit(claim, source)
    if not (claim.statement and source.statement) or source.statement.has_no_known_sign:
        return Fit.SILENT
    if claim.is_change and not claim.is_written_negative:
        # A cost that is shown in brackets rises as its change is negative.
        is_unsure = not claim.direction or (source.is_in_table and is_a_deduction(source))
        return Fit.SILENT if is_unsure or source.is_loss else Fit.CONTRADICTS
    if source.is_change and claim.sign > 0 and not claim.is_change and not source.is_written_negative:
        return Fit.SILENT if claim.may_be_a_change and not claim.is_in_table else Fit.CONTRADICTS
    names = claim.name | source.name
    if claim.sign < 0:
        if source.statement.may_be_negated or (source.is_change and not source.direction and not source.is_in_table):
            return Fit.SILENT
        # A bridge takes anything away, by brackets or a minus in a table.
        is_taken_away = (claim.is_in_table and claim.kind != "percent") or "(" in claim.text or not claim.kind
        if not (is_taken_away and claim.is_written_negative) or claim.is_change or EITHER_WAY.search(source.label):
            return Fit.CONTRADICTS
        if is_a_deduction(source) or is_a_deduction(claim) or (source.name <= BRIDGED and claim.kind != "percent"):
            return Fit.SILENT
        return Fit.CONTRADICTS if names & SIGNED else Fit.DOUBTFUL
    if BRINGS_CASH.search(claim.label) and not USES_CASH.search(claim.label):
        return Fit.CONTRADICTS
    # A sentence need not repeat that an event was a loss, or that a line of a cash flow statement is a payment.
    is_implicit = source.around > CASH_FLOW if source.is_written_negative else not source.is_in_table
    if is_implicit and not (claim.name & SIGNED or claim.name & CASH_FLOW or claim.is_in_table):
        return Fit.SILENT
    is_mixed = any(each.sign > 0 for each in source.series) or EITHER_WAY.search(source.label)
    says_which = claim.name & DEDUCTIONS and not EITHER_WAY.search(claim.label)
    if claim.statement.may_be_negated or (is_a_deduction(source) and not is_mixed):
        return Fit.SILENT
    if says_which and is_mixed and not source.name & DEDUCTIONS - SIGNED:
        return Fit.SILENT
    return Fit.CONTRADICTS if is_mixed or names & SIGNED or source.is_change else Fit.DOUBTFUL


def _names_the_bracketed(claim: Fact, source: Fact) -> bool:
    """Whether the claim names the bracketed half of a label, such as the expense of `Other income (expense)`."""
    if not (ways := TWO_WAYS.search(source.label)):
        return False
    plain, bracketed = (re.search(rf"(?i)\b{each}", claim.label) for each in ways.groups())
    return bool(bracketed and not plain)


def _effect_fit(claim: Fact, source: Fact) -> Fit:
    """Compares two figures of one sign by their effect: a headwind is no tailwind, though both are positive."""
    if BRINGS_CASH.search(claim.label) and re.search(r"\bused +of cash", source.label):
        return Fit.CONTRADICTS
    effects = [bool(HELPS.search(each.label)) - bool(HURTS.search(each.label)) for each in (claim, source)]
    return Fit.DOUBTFUL if effects[0] * effects[1] < 0 and not source.is_in_table else Fit.AGREES


def is_a_deduction(fact: Fact) -> bool:
    """Whether it is a cost or the like, which statements show with either sign."""
    is_earned_or_held = fact.name & EARNED_OR_HELD and not fact.name & COSTS
    return bool((fact.name & DEDUCTIONS and not is_earned_or_held) or re.match(r"(?i)less\b", fact.label))


def rounds_alike(claim: Fact, source: Fact, least: int) -> bool:
    """Whether the source rounds to the claim's digits, and these are at least `least`, too many for chance."""
    digits = digits_in(claim)
    is_alike = digits >= least and source.number and can_be_alike(claim, source)
    return bool(is_alike) and f"{claim.number:.{digits - 1}e}"[:-4] == f"{source.number:.{digits - 1}e}"[:-4]


def digits_in(fact: Fact) -> int:
    return len(re.sub(r"\D", "", fact.text).strip("0"))
