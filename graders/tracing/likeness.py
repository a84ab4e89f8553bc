"""Whether a deliverable and a source call a figure by the same name."""

import re
from enum import IntEnum

from tieout.graders.statements import vocabulary
from tieout.graders.statements.names import NO_WORDS, Words
from tieout.graders.tracing.fact import Fact
from tieout.graders.tracing.labels import INCOME, MEASURES, terms

CORE, RATIOS, PROFITS = terms(vocabulary.CORE), terms(vocabulary.RATIOS), terms(vocabulary.PROFITS)
COST, NET_DEBT, ADJUSTED = terms("cost"), terms("net debt"), terms("adjusted")
OPPOSITES = [*map(terms, vocabulary.OPPOSITES + vocabulary.OPPOSITE_ROWS), frozenset(vocabulary.ENDS)]
UNSAID, SILENT, GENERIC = terms(vocabulary.UNSAID), terms(vocabulary.SILENT), terms(vocabulary.GENERIC)
PLANNED = terms(vocabulary.PLANNED)
LIMIT = re.compile(r"(?i)\b(?:not exceed|no (?:more|less) than|max|min|covenant|limit|cap\b|ceiling|floor|threshold)")
IS_SO = re.compile(r"\b(?:is|was|stands at|stood at)\W*$")


class Likeness(IntEnum):
    """How alike two figures' names are, from the least."""

    DIFFERENT = 0
    UNRELATED = 1
    """They share no word, but one may be another way to say the other."""
    UNNAMED = 2
    """One of the two has no name."""
    PARTLY = 3
    SAME = 4


def likeness(claim: Fact, source: Fact) -> Likeness:
    if not claim.name or not source.name:
        return Likeness.PARTLY if shared(claim, source) - GENERIC else Likeness.UNNAMED
    missing, extra = missing_from(source, claim), missing_from(claim, source)
    if _are_opposites(claim, source) or (missing & CORE and extra & CORE):
        return Likeness.DIFFERENT
    in_both = claim.name & source.name
    # `Restructuring` is `Restructuring charges`.
    extra -= NO_WORDS if claim.name & MEASURES else COST
    is_whole = len(missing) * 3 <= len(claim.name) and len(extra) * 3 <= len(source.name)
    if is_whole and (in_both or not (missing or extra)):
        return Likeness.SAME
    both = shared(claim, source)
    if both - GENERIC or both & CORE or (both and not (missing - GENERIC and extra - GENERIC)):
        return Likeness.PARTLY
    # Two sentences that are about the same things.
    if not source.is_in_table and len(topics(claim, source)) >= 2:
        return Likeness.PARTLY
    return Likeness.DIFFERENT if claim.name & MEASURES and source.is_in_table else Likeness.UNRELATED


def measure_other_things(claim: Fact, other: Fact) -> bool:
    """Whether each names a quantity in its own words, and neither has a word of the other's."""
    in_common = (claim.name & other.sentence | other.name & claim.sentence) - RATIOS - UNSAID
    are_named = all(each.name & MEASURES and each.name - RATIOS for each in (claim, other))
    return are_named and not in_common and not is_inherited(claim)


def lacks_a_qualifier(claim: Fact, source: Fact) -> bool:
    """Whether one word makes them differ, however alike the rest is."""
    has, said = source.name | source.around, claim.label.lower()
    is_an_actual = re.search(r"\bactuals?\b", said) and source.name & PLANNED
    is_a_limit = LIMIT.search(source.label) and IS_SO.search(said) and not LIMIT.search(claim.quote)
    is_net = claim.name >= NET_DEBT and "debt" in source.name and "net" not in source.sentence
    return bool(is_an_actual or is_a_limit or is_net or (claim.name & ADJUSTED and not has & ADJUSTED))


def shared(claim: Fact, source: Fact) -> Words:
    """The terms of either's name that the other has, in its name or around it."""
    return claim.name & (source.name | source.around) | source.name & claim.around


def topics(claim: Fact, source: Fact) -> Words:
    """The terms that their sentences have in common."""
    return claim.sentence & source.sentence - GENERIC


def missing_from(other: Fact, fact: Fact) -> Words:
    """The terms of a fact's name that the other has nowhere."""
    return fact.name - other.name - other.around - SILENT


def is_better_named(rival: Fact, source: Fact, claim: Fact) -> bool:
    """Whether the claim is about `rival`, another quantity, more than it is about `source`."""
    if rival.table is not None and rival.table == source.table and not is_inherited(claim):
        said, theirs, its = _spelling(claim.label), _spelling(rival.label), _spelling(source.label)
        if theirs != its and theirs <= said and rival.name >= claim.name & (source.name | rival.name):
            return not its <= said or its < theirs
        if claim.owners & rival.name - source.name:
            return True
        # Only the table's caption has the claim's words, and another of its rows is called by them.
        if claim.name & rival.name - GENERIC and not claim.sentence & source.name:
            return True
    if _spelling(claim.label) & _spelling(source.label) & vocabulary.TELLING - _spelling(rival.label):
        return False
    if rival.name == source.name and rival.around & claim.name <= source.around:
        return False
    if not rival.is_in_table and (is_inherited(rival) or (source.is_in_table and shared(claim, source))):
        return False
    its, theirs = (claim.name & (each.name | each.around) - SILENT for each in (source, rival))
    extra = missing_from(claim, source)
    if missing_from(claim, rival):
        # `Energy margin` is not the row `Automotive margin`, beside the row `Energy generation margin`.
        is_its_row = claim.name & rival.name - source.name - GENERIC and not claim.name & source.name - rival.name
        return bool(rival.table == source.table and is_its_row and theirs > its and extra - GENERIC)
    if theirs > its:
        # Each segment has a table of the same rows, under its own name.
        is_its_segment = rival.name == source.name and theirs - its - GENERIC - MEASURES
        return bool(claim.name & rival.name - source.name or is_its_segment)
    # It has the claim's very name. So may a segment's figure, where the sentence or its heading names the segment.
    is_in_context = source.name & (claim.name | claim.around) - rival.name - rival.around - GENERIC
    if missing_from(rival, claim) or is_in_context or is_inherited(claim):
        return False
    # A sentence's name may have words that only happen to stand near.
    specifics = terms(source.statement.name.specifics) if source.statement else extra
    return bool(extra if source.is_in_table else extra & specifics or not claim.name & source.name)


def _are_opposites(claim: Fact, source: Fact) -> bool:
    # A cash flow statement has `Net income` under `Operating activities`.
    if source.name - PROFITS == INCOME == claim.name - PROFITS and INCOME not in (claim.name, source.name):
        return not claim.name & source.name & PROFITS
    if (claim.name ^ source.name) - SILENT == COST | INCOME and claim.name & source.name - GENERIC:
        return "loss" not in f"{claim.label} {source.label}".lower()
    for group in OPPOSITES:
        mine, theirs = claim.name & group - UNSAID, source.name & group - UNSAID
        if mine and theirs and not mine & (source.name | source.around) and not theirs & claim.name:
            return True
    return False


def is_inherited(fact: Fact) -> bool:
    return bool(fact.statement and fact.statement.is_inherited)


def _spelling(label: str) -> Words:
    """Every word of a label, since `Total` and `at the end of the year` tell a table's rows apart too."""
    return frozenset(re.findall(r"[^\W_]+", re.sub(r"\(\w\)|(?<=\w\w)s\b|(?<=[a-z])\d\b", "", label.lower())))
