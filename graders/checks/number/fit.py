"""How well a statement's name answers to the one that a check seeks."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

from tieout.graders.checks.number.question import Question
from tieout.graders.phrases import folded, pattern_for
from tieout.graders.statements.names import Name, Words, name_in
from tieout.graders.statements.statement import Statement
from tieout.graders.statements.vocabulary import CORE, MEASURES, NEUTRAL, OPPOSITES, OTHER_PEOPLE, QUALIFIERS, RATIOS


class NumberFit(IntEnum):
    """How well a name fits, from the best to the worst."""

    EXACT = 0
    QUALIFIED = 1
    """It says more, as `adjusted EBITDA` does than `EBITDA`."""
    PERHAPS = 2
    """It may be a part of what is sought, or the whole of which that is a part."""
    NONE = 3


def fits_of(statements: Sequence[Statement], question: Question, title: Words) -> dict[Statement, NumberFit]:
    """How well each statement fits. `title` has the names in the document's title, which are of all that is in it."""
    fits = {each: _fit(each, question, title) for each in statements}
    label = _spelling(question.label or "")
    labelled = {each for each in statements if label and each.row and _spelling(each.row) == label}
    tables = {each.paragraph for each in labelled}
    # In a table with a row of that very label, the other rows are other things.
    for each in (each for each in statements if each.is_in_table and each.paragraph in tables):
        if each in labelled:
            fits[each] = NumberFit.EXACT if not question.name.words else min(fits[each], NumberFit.QUALIFIED)
        elif not each.name.words & question.words - question.name.words:
            fits[each] = NumberFit.NONE
    return fits


@lru_cache(maxsize=10_000)
def _spelling(label: str) -> str:
    """A label without a note's mark or a unit."""
    bare = re.sub(r"\(([^()]*)\)", lambda inside: inside[0] * bool(name_in(inside[0]).words), label)
    return folded(bare).strip(" :.*")


def _fit(statement: Statement, question: Question, title: Words) -> NumberFit:
    by_words, label = _by_words(statement, question, title), question.label or ""
    # A label such as `Total` or `5.25% notes` has no words to go by, or has a figure in it.
    if label and (not question.name.words or re.search(r"\d", label)) and _follows(label, statement):
        return min(by_words, NumberFit.QUALIFIED if question.name.words else NumberFit.EXACT)
    return by_words


def is_another_quantity(statement: Statement, question: Question) -> bool:
    """Whether it is plainly not what is sought, as revenue is not EBITDA."""
    own, sought = statement.name.head & CORE, (question.name.head & CORE) or (question.words & CORE)
    # Net cash is net debt with the other sign.
    if own | sought == {"cash", "debt"} and "net" in statement.name.words:
        return False
    is_apart = own and sought and not own & question.words and not sought & statement.name.words
    return bool(is_apart or _are_opposed(statement.name, question.name)) and not statement.is_inherited


def _follows(label: str, statement: Statement) -> bool:
    before = statement.quote[: statement.figure.start - statement.sentence]
    return bool(re.search(rf"(?<![^\W_]){pattern_for(label)}(?![^\W_])\D*$", before, re.IGNORECASE))


def _are_opposed(one: Name, other: Name) -> bool:
    return any(one.words & each and other.words & each and not one.words & other.words & each for each in OPPOSITES)


def _by_words(statement: Statement, question: Question, title: Words) -> NumberFit:
    own, sought = statement.name, question.name
    if not sought.words:
        return NumberFit.EXACT if sought.is_change and own.is_change else NumberFit.NONE
    if _are_opposed(own, sought):
        return NumberFit.NONE
    if sought.words - own.words - title - _implied(statement, sought):
        is_vaguer = own.words & sought.words and own.words - NEUTRAL <= sought.words | question.words
        return NumberFit.PERHAPS if is_vaguer else NumberFit.NONE
    neutral = NEUTRAL - CORE - {"cost"} if sought.measures else NEUTRAL
    extra = own.words - sought.words - question.words - title - neutral
    if not own.words or extra & OTHER_PEOPLE or (sought.measures and _measures_differ(own, sought, extra)):
        return NumberFit.PERHAPS
    is_borrowed = not own.words & sought.words and not _follows(question.label or "\n", statement)
    if extra & own.specifics and (sought.measures or is_borrowed or _is_modified(question, statement, extra)):
        return NumberFit.PERHAPS
    is_scoped = statement.scope - sought.words - question.words - title - own.words and not sought.specifics
    return NumberFit.QUALIFIED if extra or is_scoped else NumberFit.EXACT


def _is_modified(question: Question, statement: Statement, extra: Words) -> bool:
    """Whether a further word stands right before the label, as in `control premium`."""
    before = question.label and re.search(rf"(\w+)[ -]{pattern_for(question.label)}", statement.quote, re.IGNORECASE)
    return bool(before and name_in(before[1]).words & extra)


def _measures_differ(own: Name, sought: Name, extra: Words) -> bool:
    """As those of `interest on debt` and of `debt` do."""
    return bool(
        extra & own.measures or (own.measures and not own.measures & sought.words and not own.measures <= RATIOS)
    )


def _implied(statement: Statement, sought: Name) -> Words:
    """The words that its name need not say. The text around it lends them only where it leaves something open."""
    own, implied = statement.name, set(statement.context)
    if own.measures - RATIOS:
        implied -= MEASURES | (QUALIFIERS - {"guidance"})
    if not own.measures and own.specifics:
        implied.add("revenue")
    if own.measures <= RATIOS:
        implied.add("operating")
    if sought.words - NEUTRAL:
        implied |= NEUTRAL - CORE
    return frozenset(implied)
