"""Finds the name of a figure in the words before it and after it."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from tieout.graders.statements import vocabulary
from tieout.graders.statements.names import MOVE, NO_WORDS, Name, Token, Words, name_of, token_of, tokens_of
from tieout.graders.statements.vocabulary import (
    CHANGE_NOUNS,
    CONJUNCTIONS,
    DETERMINERS,
    MEASURES,
    PREPOSITIONS,
    QUALIFIERS,
    SUBORDINATES,
    VERBS,
)

CLAUSE_MARKS = frozenset((",", ";", "(", ")", "\u2014", "\u2013", "\u2192", "-"))
OPENS_AN_ASIDE, OPENS_A_PHRASE = SUBORDINATES | PREPOSITIONS, PREPOSITIONS | DETERMINERS
KNOWN_NOUNS = MEASURES | QUALIFIERS
ADJECTIVES = KNOWN_NOUNS | {"unadjusted", "based", "related", "owned"}
END_OF_TAIL = re.compile(
    r"[,;:()\u2014=\u2248+\u00d7*\u00b1\u2192]| [-\u2013\u2212/] |\b(?:and(?! \w+[,;.])|but"
    r"|while|whereas|with(?! the [A-Z])|versus|vs"
    r"|against|compared|from(?! (?:foreign|fx|currency|operat))|to|or|up|down|which|that|where|when"
    r"|as(?! of| at| reported)|because|driven|due|rose|fell|grew|(?:increas|decreas|declin)(?:ed|ing)|"
    r"including|despite|plus|less|minus|times|over(?![ -]year|[ -]quarter)|than|since|by|so|"
    r"on(?! an? \w+ basis|[ -]year|[ -]quarter| \w+ \d| \d))\b",
    re.IGNORECASE,
)
LINKS = (
    vocabulary.COPULAS
    | vocabulary.FOREIGN_LINKS
    | {"of", "to", "at", "by", "from", "between", ":", "=", "(", "-", "\u2013", "\u2014", ","}
)
"""After one of these, a figure is the value of what was named before."""


class Lead(NamedTuple):
    """What the words before a figure say."""

    name: Name
    earlier: Words
    """The words of the phrases before the name's own."""
    subject: Name
    """The first thing that is named."""
    is_linked: bool
    """Whether the figure is that name's value. In `Cloud booked a $2m fine` it is not."""


@lru_cache(maxsize=1000)
def read_lead(text: str) -> Lead:
    tokens = tokens_of(text)
    phrases = [each for each in _phrases(tokens) if each.name.words or each.name.is_change]
    last = next((each for each in reversed(tokens) if not _is_padding(each)), None)
    is_linked = bool(
        last and (last.word in LINKS or MOVE.fullmatch(last.word) or (last.is_content and not _is_past(last)))
    )
    if not phrases:
        return Lead(Name(), NO_WORDS, Name(), is_linked)
    main = [each for each in phrases if not each.is_aside] or phrases
    name, own = main[-1].name, main[-1].tokens
    # `rose in Europe to` and `is light at` say more of the subject, and name nothing new.
    if len(main) > 1 and main[-1].follows_a_verb and not name.measures:
        if own[0].word in PREPOSITIONS or not name.words:
            name = name_of([*main[-2].tokens, *own])
        elif len(own) == 2 and own[1].word == "at" and not own[0].is_capitalised:
            name = main[-2].name
    subject = next((each for each in main if each.tokens[0].word not in PREPOSITIONS), main[0])
    verbs = {each.word for each in tokens if _is_past(each)}
    return Lead(name, frozenset(verbs).union(*(each.name.words for each in phrases)), subject.name, is_linked)


def split_gap(text: str) -> int:
    """Where the words that belong to one figure end, in those between it and the next."""
    end, previous = END_OF_TAIL.search(text), ""
    for match in re.finditer(r"([A-Za-z]+)(?= (?:an?|the|its)\b()|)", text[: end.start() if end else len(text)]):
        word, has_an_object = match[1], match[2] is not None
        is_verb = (word in VERBS and word not in ("run", "total")) or (has_an_object and _is_past(token_of(word)))
        if is_verb or (word in ("the", "its", "our") and previous not in PREPOSITIONS):
            return match.start()
        previous = word
    # In `40bps lower at 36.8%`, `at` leads to the next figure. In `8.0x EBITDA of $50m`, the name does too.
    if not end and text.endswith(" at "):
        return len(text) - len(" at ")
    return end.start() if end else 0 if text.endswith(" of ") and text != " of " else len(text)


class NounPhrase(NamedTuple):
    tokens: Sequence[Token]
    name: Name
    is_aside: bool
    """It is in a clause that closes before the figure, as `which includes Europe,` does."""
    follows_a_verb: bool


def _phrases(tokens: Sequence[Token]) -> Iterator[NounPhrase]:
    clauses = list(_clauses(tokens))
    for number, clause in enumerate(clauses):
        is_closed = 0 < number < len(clauses) - 1
        is_aside = is_closed and bool(clause) and (clause[0].word in OPENS_AN_ASIDE or not _has_name(clauses[-1]))
        start, follows_a_verb = 0, False
        for index, token in enumerate([*clause, token_of(":")]):
            is_verb = index < len(clause) and _is_verb(clause, index, start)
            starts_anew = token.word in DETERMINERS and index > start and _starts_anew(clause, index, start)
            if is_verb or starts_anew or token.word in (":", "=") or token.word in CONJUNCTIONS:
                if index > start:
                    yield NounPhrase(clause[start:index], name_of(clause[start:index]), is_aside, follows_a_verb)
                start, follows_a_verb = index + 1, is_verb


def _starts_anew(clause: Sequence[Token], index: int, start: int) -> bool:
    """Whether an article opens a new name. In `sales for the quarter` it does not."""
    is_first_measure = name_of(clause[index:]).measures and not name_of(clause[start:index]).measures
    return clause[index - 1].is_content or bool(is_first_measure and clause[index - 1].word in ("at", "for", "with"))


def _clauses(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """Splits tokens at punctuation. A bracket that closes is part of its name, as in `revenue (net)`."""
    clause: list[Token] = []
    for index, token in enumerate(tokens):
        is_closed = token.word == "(" and token_of(")") in tokens[index + 1 : index + 12]
        is_within = is_closed or (token.word == ")" and token_of("(") in clause)
        if token.word in CLAUSE_MARKS and not is_within:
            yield clause
            clause = []
        else:
            clause.append(token)
    yield clause


def _has_name(clause: Sequence[Token]) -> bool:
    return any(each.is_content and not _is_past(each) for each in clause)


def _is_verb(clause: Sequence[Token], index: int, start: int) -> bool:
    token = clause[index]
    before_a_noun = index + 1 < len(clause) and clause[index + 1].is_content
    following = clause[index + 1].word if index + 1 < len(clause) else ""
    if index and clause[index - 1].word == "we":
        return True
    is_unknown = token.is_content and not token.is_capitalised and token.stem not in KNOWN_NOUNS
    # `North America bore the cost`, `EBITDA lands at`
    has_an_object = following in DETERMINERS or (following in ("at", "to") and index == len(clause) - 2)
    if is_unknown and has_an_object and any(each.is_content for each in clause[start:index]):
        return True
    if token.word in ("total", "reported") or _is_past(token):
        after_a_noun = any(each.is_content for each in clause[start:index])
        is_after_its_subject = index and clause[index - 1].word in ("we", "i", "it", "they", "company", "group", "also")
        return (
            bool(is_after_its_subject)
            or not before_a_noun
            or (after_a_noun and clause[index - 1].word not in OPENS_A_PHRASE)
        )
    return token.word in VERBS or bool(MOVE.fullmatch(token.word) and token.word not in CHANGE_NOUNS)


def _is_past(token: Token) -> bool:
    word = token.word
    return word.endswith("ed") and len(word) > 4 and word not in ADJECTIVES and not token.is_capitalised


def _is_padding(token: Token) -> bool:
    """Whether it is a word such as `about`, which may stand between a verb and its figure."""
    word = token.word
    return word in vocabulary.FILLER and word not in DETERMINERS and word not in ("and", "or")
