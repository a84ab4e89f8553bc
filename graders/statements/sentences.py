"""The statements in one sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from tieout.graders.figures import Figure
from tieout.graders.statements.dating import assign_periods
from tieout.graders.statements.names import Name, name_in
from tieout.graders.statements.naming import assign_names, take_scope
from tieout.graders.statements.periods import Period, find_periods
from tieout.graders.statements.phrases import read_lead, split_gap
from tieout.graders.statements.roles import ABOUT, assign_roles, is_range
from tieout.graders.statements.stance import assign_stance
from tieout.graders.statements.statement import Context, Role, SentenceSlot, Statement

LOOK_BACK = 300
NO_ASIDE_AFTER = re.compile(r"(?:\b(?:is|was|are|were|be|of|to|at|by)|[^\w%]|^) $|[^ ]$|^$")
PLUS_OR_MINUS = re.compile(r",? ?\(?(?:\u00b1|\+/-|plus or minus) ?")
NAMED_AFTER = {
    " on ": re.compile(rf"\b(?:spent|spends?|spending) {ABOUT}$"),
    " as ": re.compile(rf"\b(?:takes?|took|uses?|used|treats?) {ABOUT}$"),
}
IN_A_LIST = re.compile(r",? and |, ")


def read_sentence(text: str, figures: Sequence[Figure], context: Context) -> list[Statement]:
    """Reads `figures`, whose offsets are in `text`, and moves the context's subject and period on to this sentence."""
    if not figures:
        assign_stance(text, [], context)
        context.unread.append(text)
        context.subject.later_sentences.append(text[:LOOK_BACK])
        return []
    for earlier in context.unread:
        take_scope(read_lead(earlier[:LOOK_BACK]).subject, earlier[:LOOK_BACK], context)
        assign_periods(earlier, [], context)
    context.unread = []
    slots, done = list(_slots(text, figures)), 0
    for slot, end in zip(slots, [*(each.start for each in slots[1:]), len(text)], strict=False):
        gap = text[slot.end : end][:LOOK_BACK]
        slot.lead = text[max(done, slot.start - LOOK_BACK) : slot.start]
        # What follows `spent $5m on`, or `take $5m as`, is its name.
        link = next((word for word, verbs in NAMED_AFTER.items() if verbs.search(slot.lead)), " of ")
        slot.tail = gap[: split_gap(" of " + gap.removeprefix(link) if gap.startswith(link) else gap)]
        done, slot.rest = slot.end + len(slot.tail), text[slot.end : slot.end + LOOK_BACK]
        slot.statement.phrase = f"{slot.lead} {slot.tail}"
        _read_brackets(slot, text)
    statements = [slot.statement for slot in slots]
    assign_roles(text, statements)
    assign_names(text[:LOOK_BACK], slots, context)
    assign_stance(text, slots, context)
    assign_periods(text, slots, context)
    for run in _lists(text, slots):
        if len(run) > 1:
            _settle_list(text, run)
    return [*statements, *_ranges_around(text, slots)]


def _slots(text: str, figures: Sequence[Figure]) -> Iterator[SentenceSlot]:
    index = 0
    while index < len(figures):
        figure, following = figures[index], figures[index + 1] if index + 1 < len(figures) else None
        upper = following if following and is_range(figure, following, text) else None
        yield SentenceSlot(Statement(figure, Name(), upper=upper), figure.start, (upper or figure).end)
        index += 2 if upper else 1


def _read_brackets(slot: SentenceSlot, text: str) -> None:
    """Tells brackets that make a figure negative from an aside, as in `EBITDA ($41.2m) is lower`."""
    figure = slot.statement.figure
    is_plain = re.fullmatch(r"\([^-\u2212(]*\)", figure.text) and not figure.is_bare
    if is_plain and not NO_ASIDE_AFTER.search(text[: slot.start][-6:]):
        slot.statement.may_be_negated = True
        if text[slot.end :].strip():
            slot.statement.figure = figure._replace(number=abs(figure.number))


def _lists(text: str, slots: Sequence[SentenceSlot]) -> Iterator[list[SentenceSlot]]:
    """Splits the figures into runs: those that are offered as candidates, or have only commas and `and` between."""
    run = list(slots[:1])
    for first, second in pairwise(slots):
        are_candidates = first.statement.role is second.statement.role is Role.CANDIDATE
        is_listed = IN_A_LIST.fullmatch(text, first.end, second.start) and second.statement.role is not Role.OPERAND
        is_listed = is_listed and first.statement.figure.kind == second.statement.figure.kind
        if not (are_candidates or is_listed):
            yield run
            run = []
        run.append(second)
    yield run


def _settle_list(text: str, run: Sequence[SentenceSlot]) -> None:
    """Gives each figure of a list its own period or name, where it has one. It is then no candidate."""
    statements = [slot.statement for slot in run]
    if re.search(r"\bor\b", text[run[0].end : run[-1].start]):
        return
    periods = _listed_periods(text, run)
    if not statements[0].name.words or (statements[0].is_inherited and not statements[-1].is_inherited):
        # `$2m, $3m and $4m of fees`
        for statement in statements:
            statement.name = statements[-1].name
    names = IN_A_LIST.split(
        re.split(r"\b(?:was|were|are|of|totaled|accounted|contributed|generated)\b", run[0].lead)[0]
    )[-len(run) :]
    said = {(each.name.words, each.name.is_change, each.period) for each in statements}
    is_respective = "respectively" in text[run[-1].end :]
    if len(periods) == len(run):
        for statement, period in zip(statements, periods, strict=True):
            statement.period = period
    elif (
        len(names) == len(run)
        and all(name_in(each).words for each in names)
        and (is_respective or "were" in run[0].lead)
    ):
        for statement, name in zip(statements, names, strict=True):
            statement.name, statement.is_inherited = read_lead(name).name, False
            statement.context |= name_in(names[-1]).measures | name_in(run[-1].tail).measures
    elif len(said) < len(run):
        for statement in statements if is_respective else ():
            statement.role = Role.UNKNOWN
        return
    for statement in (each for each in statements if each.role is Role.CANDIDATE):
        statement.role = Role.VALUE


def _listed_periods(text: str, run: Sequence[SentenceSlot]) -> list[Period]:
    """The periods that are listed before the figures or after them, each with what the first and last say for all."""
    for side in (text[run[-1].end :], run[0].lead):
        mentions = find_periods(side)[: len(run)]
        if len(mentions) == len(run) and all(IN_A_LIST.fullmatch(side, a.end, b.start) for a, b in pairwise(mentions)):
            shared = mentions[0].period._replace(year=mentions[-1].period.year)
            return [each.period.filled_from(shared) for each in mentions]
    return []


def _ranges_around(text: str, slots: Sequence[SentenceSlot]) -> Iterator[Statement]:
    """The range that a margin gives, as in `$57bn, plus or minus 2%`."""
    for middle, margin in pairwise(slots):
        if PLUS_OR_MINUS.fullmatch(text, middle.end, margin.start):
            figure, spread = middle.statement.figure, margin.statement.figure
            if spread.kind == "percent" and figure.kind != "percent":
                half = abs(figure.number * spread.value)
            else:
                half = abs(spread.value / (figure.factor if spread.unit else 1))
            margin.statement.role = Role.UNKNOWN
            upper = figure._replace(number=figure.number + half, start=spread.start, end=spread.end)
            yield replace(middle.statement, figure=figure._replace(number=figure.number - half), upper=upper)
