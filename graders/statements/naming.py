"""Gives each figure of a sentence its name: its own, or one that it takes over from earlier words."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tieout.graders.figures.units import CURRENCY
from tieout.graders.statements.names import Name, Words, initials_in, name_in
from tieout.graders.statements.phrases import Lead, read_lead
from tieout.graders.statements.roles import ABOUT
from tieout.graders.statements.statement import Context, Role, SentenceSlot, Statement, Subject
from tieout.graders.statements.vocabulary import (
    CHANGE_NOUNS,
    CORE,
    COUNTED_IN,
    FALL,
    MOVE,
    OTHER_PEOPLE,
    OUTFLOW,
    RATIOS,
    RISE,
)

MAX_WORDS_IN_A_LEAD_IN = 6
A_CHANGE_OF = re.compile(
    rf"\b{MOVE}(?: \w+ly| yoy| year[ -]o\w+[ -]year)?(?: (?:by|of))?[:,]? {ABOUT}\(?$"
    rf"|(?:\b{MOVE}\b[^,;]*|^\W*(?:and)?) by {ABOUT}$|(?<!\d )(?<!\d)\+$",
    re.IGNORECASE,
)
A_CHANGE_AFTER = re.compile(
    rf"^ ?(?!of |in |for )(?:\w+ ){{0,2}}?(?:{'|'.join(CHANGE_NOUNS)}"
    r"|higher|lower|fewer|short(?= of)|above|below|ahead|behind)\b",
    re.IGNORECASE,
)
TO_AN_AMOUNT = re.compile(rf",? to {ABOUT}(?:{CURRENCY})")
POINTS = re.compile(r"percentage[ -]points?|\d ?(?:pp|ppts?)\b")
BY_A_VERB = re.compile(rf"\b(?:[a-z]{{3,}}ed|off)(?: \w+ly)?(?: by)? {ABOUT}$")
NEW_LEVEL = re.compile(rf"\b(?:to|from|at|reach\w*) {ABOUT}$", re.IGNORECASE)
TERM_BREAK = re.compile(r"[=\u2248+\u00d7*/]| [-\u2013\u2212x] |\b(?:plus|less|minus|times)\b")
OPENS_A_SUM = re.compile(r"(?:[=:\u2248]|\b(?:is|was|as|therefore|then))[\s(\[]*$", re.IGNORECASE)
"""The words before `A + B` name the result, not A."""
PLACE_OR_TIME = re.compile(r" ?(?:in|for|at|on|per|after|before|during|excluding|with|across|under|as)\b")


class Named(NamedTuple):
    """A figure that later ones may take their name from."""

    statement: Statement | None
    name: Name
    """Without what the words after the figure added."""
    is_by_tail: bool = False


def assign_names(text: str, slots: Sequence[SentenceSlot], context: Context) -> None:
    subject = read_lead(slots[0].lead).subject
    take_scope(subject, text, context)
    named = [Named(None, context.subject.name)]
    outside: Named | None = None
    earlier = context.words | context.topic
    for index, slot in enumerate(slots):
        statement, lead = slot.statement, read_lead(slot.lead)
        if outside and ")" in slot.lead:
            named, outside = [*named, outside], None
        if slot.lead.rfind("(") > slot.lead.rfind(")"):
            before = read_lead(slot.lead[: slot.lead.rfind("(")]).name
            outside = named[-1] if before.needs_a_subject else Named(None, before)
        previous = _antecedent(statement, named)
        if statement.role is Role.OPERAND:
            statement.name = _operand(slot, slots[:index])
            if not index and OPENS_A_SUM.search(slot.lead) and not subject.needs_a_subject:
                named.append(Named(None, read_lead(re.split("[=\u2248]", slot.lead)[0] + ":").name))
        else:
            named.append(_name(slot, lead, previous))
        earlier |= lead.earlier
        statement.context = earlier | previous.name.words | initials_in(slot.lead + slot.tail)
        statement.scope = context.scope
    own = (each.name for each in named[1:] if not each.statement or each.statement.role is not Role.COMPARISON)
    if (main := next(own, subject)).words:
        # After `Management's EBITDA`, `our figure` is EBITDA, and not management's.
        context.subject = Subject(main.without(OTHER_PEOPLE))


def take_scope(subject: Name, text: str, context: Context) -> None:
    """Notes the part that a paragraph goes on to be about: Cloud after `Cloud grew`, none after `Other income fell`."""
    is_a_part = context.is_opening or not subject.measures or re.match(r"\W*[A-Z]{2}", text)
    if is_a_part and subject.specifics and (proper := subject.specifics & _capitalised(text) - OTHER_PEOPLE):
        context.scope, context.topic = proper, subject.specifics
        # A paragraph may open with its own heading.
        if context.is_opening and len(text.split()) <= MAX_WORDS_IN_A_LEAD_IN and not re.search(r"\d", text):
            context.words |= proper
    context.is_opening = False


def _capitalised(text: str) -> Words:
    return name_in(" ".join(re.findall(r"\b[A-Z]\w*", text))).words


def _antecedent(statement: Statement, named: Sequence[Named]) -> Named:
    """The figure before. A comparison is with the last of its own kind."""
    alike = [each for each in named if each.statement and each.statement.figure.kind == statement.figure.kind]
    return (alike if alike and statement.role is Role.COMPARISON else named)[-1]


def _name(slot: SentenceSlot, lead: Lead, previous: Named) -> Named:
    statement, tail, carried = slot.statement, name_in(slot.tail), previous.name
    # `against debt of $5m` sets two quantities side by side.
    if (
        statement.role is Role.COMPARISON
        and lead.name.measures - carried.words - RATIOS
        and not NEW_LEVEL.search(slot.lead)
    ):
        statement.role = Role.VALUE
    # `At $5m, backlog is thin`
    if re.fullmatch(r"\W*at ", slot.lead, re.IGNORECASE) and (clause := re.match(r", ([^,;:.$\u20ac£]+)", slot.rest)):
        lead = lead._replace(name=read_lead(clause[1]).subject)
    is_by_tail = _is_named_by_tail(slot, lead, tail, previous)
    if is_by_tail and statement.figure.kind == "multiple":
        base = (carried if lead.name.needs_a_subject else lead.name).qualified_by(tail)
    elif is_by_tail:
        base = tail
    elif lead.name.needs_a_subject:
        base = carried._replace(is_change=_goes_on_changing(slot, previous)).qualified_by(lead.name)
        statement.is_inherited = not lead.name.words
    else:
        base = lead.name
    statement.name = base if is_by_tail else _with_tail(base, tail, slot.tail)
    _read_change(slot, tail)
    _read_sign(slot, lead, tail)
    if statement.name.is_change and statement.is_inherited and previous.statement and statement.role is Role.VALUE:
        statement.direction = statement.direction or previous.statement.direction
    return Named(statement, base, is_by_tail)


def _is_named_by_tail(slot: SentenceSlot, lead: Lead, tail: Name, previous: Named) -> bool:
    """Whether the words after a figure name it: they do in `a $2m fine`, and only add in `22% in the base case`."""
    if tail.needs_a_subject or tail.words <= COUNTED_IN:
        return False
    is_a_noun = not PLACE_OR_TIME.match(slot.tail)
    if slot.statement.figure.kind == "percent" and slot.tail.startswith(" of "):
        return False
    if not lead.is_linked:
        is_next_in_list = previous.statement and not lead.name.words and not previous.is_by_tail
        return is_a_noun or bool(tail.measures) or not is_next_in_list
    if slot.statement.figure.kind == "amount":
        return not lead.name.measures and (is_a_noun or bool(tail.measures))
    return is_a_noun and not lead.name.words and bool(tail.measures)


def _with_tail(base: Name, tail: Name, written: str) -> Name:
    if tail.needs_a_subject:
        return base.qualified_by(tail._replace(is_change=False))
    proper = tail.specifics & _capitalised(written)
    specifics = base.specifics | proper - COUNTED_IN | tail.words & OTHER_PEOPLE
    is_loss = base.is_loss or (tail.is_loss and not PLACE_OR_TIME.match(written))
    return base._replace(words=base.words | tail.words, specifics=specifics, is_loss=is_loss)


def _goes_on_changing(slot: SentenceSlot, previous: Named) -> bool:
    """Whether it is a change as the figure before was: `growth slowed from 20% to 17%`, but not `rose 2% to 12%`."""
    before = previous.statement
    if not before or not before.name.is_change:
        return not before and previous.name.is_change and slot.statement.figure.kind == "percent"
    if re.fullmatch(r",? ?(?:or |\()", slot.lead):
        return True
    is_alike = before.figure.kind == slot.statement.figure.kind
    return is_alike and (previous.name.is_change or not re.search(rf"\b(?:to|at) {ABOUT}$", slot.lead))


def _read_change(slot: SentenceSlot, tail: Name) -> None:
    statement, before = slot.statement, slot.lead[-60:]
    after = A_CHANGE_AFTER.search(slot.tail)
    # `grew sales 19% to $96.8bn`
    is_a_rate = statement.figure.kind == "percent" and (tail.is_change or TO_AN_AMOUNT.match(slot.rest))
    is_a_rate = is_a_rate or (POINTS.search(statement.figure.text) and not NEW_LEVEL.search(before))
    # Revenue is no percentage, so in `revenue cratered 3%` the verb tells of a change.
    verb, measures = BY_A_VERB.search(before), statement.name.measures
    if verb and statement.figure.kind == "percent" and measures and measures <= CORE and slot.tail[:3] != " of":
        is_a_rate = True
        statement.has_no_known_sign = statement.figure.number > 0 and not (RISE.search(verb[0]) or FALL.search(verb[0]))
    # `sales of $60bn, -4%`
    if statement.figure.kind == "percent" and statement.figure.text[0] in "-\u2212" and slot.lead.strip() in (",", "("):
        is_a_rate = not statement.name.words & RATIOS
    if after or A_CHANGE_OF.search(before) or is_a_rate:
        statement.name = statement.name._replace(is_change=True)
    if statement.name.is_change:
        # In `growth fell to 5%`, it still grew.
        words = f"{'' if NEW_LEVEL.search(before) else before} {after[0] if after else ''}"
        ways = [(each.start(), way) for way, verbs in ((1, RISE), (-1, FALL)) for each in verbs.finditer(words)]
        statement.direction = max(ways)[1] if ways else int(before.endswith("+"))


def _read_sign(slot: SentenceSlot, lead: Lead, tail: Name) -> None:
    """Marks a figure whose sign is in doubt: after a loss, one with no name of its own may be a loss or a profit."""
    statement = slot.statement
    is_carried = statement.name.is_loss and not (lead.name.is_loss or tail.is_loss)
    if is_carried and statement.role is not Role.COMPARISON:
        statement.name = statement.name._replace(is_loss=False)
    if statement.figure.number > 0 and (is_carried or OUTFLOW.search(f"{slot.lead[-40:]} {slot.tail[:20]}".lower())):
        statement.may_be_negated = True


def _operand(slot: SentenceSlot, earlier: Sequence[SentenceSlot]) -> Name:
    """An operand's name: its own, or that in its place where the sum was first written in words."""
    if not OPENS_A_SUM.search(slot.lead) and (own := read_lead(TERM_BREAK.split(slot.lead)[-1]).name).words:
        return own
    leads = [each.lead for each in (*earlier, slot)]
    sides = re.split("[=\u2248]", leads[0])
    terms = TERM_BREAK.split(sides[-2]) if len(sides) > 2 else []
    is_same_side = not any("=" in each or "(" in each for each in [sides[-1], *leads[1:]])
    return name_in(terms[len(earlier)]) if is_same_side and len(terms) > max(len(earlier), 1) else Name()
