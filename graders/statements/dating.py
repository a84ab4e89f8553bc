"""Gives each figure of a sentence its period."""

import re
from collections.abc import Sequence
from itertools import pairwise

from tieout.graders.statements.names import name_in
from tieout.graders.statements.periods import Period, PeriodMention, find_periods
from tieout.graders.statements.phrases import split_gap
from tieout.graders.statements.roles import ABOUT
from tieout.graders.statements.statement import Context, Role, SentenceSlot

BASE_OF_COMPARISON = re.compile(
    r"\b(?:from|vs\.?|versus|against|than|over|since|compared (?:with|to)|between|on"
    r"|ahead of|short of|above|below|behind|beat|exceed(?:ed|s|ing)) "
    r"(?:the )?(?:same \w+ (?:of |in )?)?$",
    re.IGNORECASE,
)
OWNS = re.compile(r"(?! (?:to|at|by) ).{0,4}")
"""Between a period and its figure, as in `against last year's $5m`."""
ANOTHER_CLAUSE = re.compile(
    r"[;:]|\b(?:but|while|which|that|as|because|after|before|than|from|versus|vs|against|compared|due|driven|with|will"
    r"|is|was|were|are|up|down|\w+ing(?= (?:in|for|during|an?|the) ))\b"
)
FIELD = re.compile(r"""\b\w++["']? *[:=] *["']?$""")
ASIDE = re.compile(r" ?\([^()]*\)")


def assign_periods(text: str, slots: Sequence[SentenceSlot], context: Context) -> None:
    mentions = [each for each in find_periods(text) if not any(slot.start <= each.start < slot.end for slot in slots)]
    if mentions and re.fullmatch(r"\W*(?:in|for|during) (?:the )?", text[: mentions[0].start], re.IGNORECASE):
        context.period = mentions[0].period.resolved(context.period)
    # A paragraph may open with its period alone.
    if len(mentions) == 1 and not slots and not re.search(r"\w", text[: mentions[0].start] + text[mentions[0].end :]):
        context.period = mentions[0].period.resolved(context.period)
    opening: Period | None = None
    opens_with_one = bool(mentions and slots and mentions[0].start < slots[0].start)
    for index, slot in enumerate(slots):
        leading, trailing = _leading(slot, mentions, text), _trailing(slot, slots[index + 1 :], mentions, text)
        mentions = [each for each in mentions if each not in trailing]
        is_compared = slot.statement.role is Role.COMPARISON
        # In `in 2025, sales rose from $4m to $5m`, the year is that of the end.
        if is_compared and leading and not index and re.search(rf"\bfrom {ABOUT}$", slot.lead):
            opening, leading = _combined(leading), []
        is_under_opening = not is_compared and (slot.statement.is_inherited or opens_with_one)
        slot.statement.period = _combined([*leading, *trailing]) or (opening if is_under_opening else None)
        may_be_shared = leading and not is_compared and not _has_a_dated_field(slot)
        if may_be_shared and text.rfind("(", 0, leading[-1].start) <= text.rfind(")", 0, slot.start):
            opening = _combined(leading)
    statements = [slot.statement for slot in slots]
    for later, sooner in pairwise(reversed(statements)):
        # `against $15bn, or $1.43 a share, a year ago`
        if sooner.role is later.role is Role.COMPARISON and not sooner.period and sooner.name != later.name:
            sooner.period = later.period
    main = opening or next((s.statement.period for s in slots if _is_main(s)), None)
    present = main.resolved(context.period) if main else context.period
    for statement in statements:
        is_compared = statement.role is Role.COMPARISON
        # On its own, `last year` may be the year under review or the one before it.
        if statement.period and (is_compared or not statement.period.back or "last year" not in text.lower()):
            statement.period = statement.period.resolved(present if is_compared else context.period)
        statement.assumed_period = None if is_compared else present
        statement.outer_period = None if is_compared or opening else context.period
    # In `at $5m, sales in 2025 look high`, there is nothing else that the period could be of.
    left = [each for each in mentions if not _is_a_base(each, text) and not each.period.back]
    if len(statements) == len(left) == 1 and not statements[0].period and left[0].start > slots[0].end:
        between = text[slots[0].end : left[0].start]
        if re.search(r"\b(?:in|for|during) (?:the )?$", between) and not ANOTHER_CLAUSE.search(between):
            statements[0].period = left[0].period.resolved(context.period)


def _is_main(slot: SentenceSlot) -> bool:
    """Whether its period may be the whole sentence's. One in brackets is not."""
    is_its_own = slot.statement.role is Role.COMPARISON or "(" in slot.lead or _has_a_dated_field(slot)
    return bool(slot.statement.period) and not is_its_own


def _has_a_dated_field(slot: SentenceSlot) -> bool:
    """Whether it is the value of a field such as `revenue_2024`, whose period is no other field's."""
    field = FIELD.search(slot.lead) if "_" in slot.lead else None
    return bool(field and "_" in field[0] and find_periods(field[0]))


def _leading(slot: SentenceSlot, mentions: Sequence[PeriodMention], text: str) -> list[PeriodMention]:
    own = (each for each in mentions if slot.start - len(slot.lead) <= each.start < slot.start)
    own = (each for each in own if not _is_in_another_clause(each, slot, text))
    return [each for each in own if not _is_a_base(each, text) or OWNS.fullmatch(text, each.end, slot.start)][-2:]


def _is_in_another_clause(mention: PeriodMention, slot: SentenceSlot, text: str) -> bool:
    """Whether a period is of something else, as the year is in `after the 2023 merger, sales were $5m`."""
    rest, comma, _ = text[mention.end : slot.start].partition(", ")
    before = re.split(r"[,;]", text[slot.start - len(slot.lead) : mention.start])[-1]
    is_an_event = re.search(r"\b(?:after|following|since|despite|before|until|founded|formed)\b", before, re.IGNORECASE)
    return bool(comma and (is_an_event or name_in(rest).specifics))


def _trailing(
    slot: SentenceSlot, later: Sequence[SentenceSlot], mentions: Sequence[PeriodMention], text: str
) -> list[PeriodMention]:
    """The period that follows a figure, as in `$41.2m (FY2025)` and `$1.43 a share, a year earlier`."""
    start, end = slot.end, slot.end + len(slot.tail)
    limit = max(end, *(text.rfind(mark, end, later[0].start) for mark in ",;)")) if later else len(text)
    # In `$41.2m (2024: $38.0m) in 2025`, what follows the brackets is of the figure before them.
    if slot.lead.rfind("(") > slot.lead.rfind(")") and (close := text.find(")", start, limit)) >= 0:
        limit = close if re.match(r" ?\(", slot.lead) else limit
    elif later and (aside := ASIDE.match(text, end)) and later[0].end <= aside.end():
        if found := [each for each in mentions if start <= each.start < end and not _is_a_base(each, text)]:
            return found[:1]
        start = end = aside.end()
        limit = start + split_gap(text[start : next((each.start for each in later if each.start >= start), None)])
    for each in (each for each in mentions if start <= each.start < limit and not _is_a_base(each, text)):
        if re.search(r":|\bbecause\b", text[end : each.start]):
            break
        around = f"{text[end : each.start]} {re.split(r'[,;)]', text[each.end : limit])[0]}"
        if each.start < end or not name_in(around).words:
            return [each]
    return []


def _is_a_base(mention: PeriodMention, text: str) -> bool:
    """Whether a period is what a figure is compared with, as in `up 13% from Q3 2024`."""
    before = text[max(mention.start - 40, 0) : mention.start]
    is_a_date = before.endswith(" on ") and mention.period.month
    return bool(BASE_OF_COMPARISON.search(before)) and not is_a_date


def _combined(mentions: Sequence[PeriodMention]) -> Period | None:
    """The last period, with what an earlier one adds to it: `trailing twelve-month cash flow in Q3`."""
    if not mentions:
        return None
    first, last = mentions[0].period, mentions[-1].period
    return last if first.year or first.back or last.back else first.filled_from(last)
