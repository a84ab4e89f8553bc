"""The name of a quantity, as the words in which any two spellings of it agree."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from tieout.graders.statements import vocabulary
from tieout.graders.statements.periods import without_periods, without_underscores
from tieout.graders.statements.vocabulary import CHANGE_NOUNS, FILLER, MEASURES, PREPOSITIONS, QUALIFIERS

Words = frozenset[str]
NO_WORDS: Words = frozenset()

STANDS_FOR = list(vocabulary.SYNONYMS.values())
# Each synonym's group comes after it, since one that opens with a group takes far longer to rule out.
TOKEN = re.compile(
    r"\b(?=\w)(?:"
    + "|".join(rf"(?:{each})(?P<s{index}>)" for index, each in enumerate(vocabulary.SYNONYMS))
    + r")(?![\w&])|(?P<word>[^\W_]+(?:&[^\W_]+)*)(?P<owner>['\u2019]s\b)?|[,;:()=\u2014\u2013\u2192]| - ",
    re.IGNORECASE,
)
MOVE = re.compile(vocabulary.MOVE, re.IGNORECASE)
NOTE_MARK = re.compile(
    r"\((?:\d\d?|[a-z]|note \w+)\)|\b0+s?\b|\b\d+(?=[ -](?:year|month|day|week|decimal))", re.IGNORECASE
)
CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})")


class Token(NamedTuple):
    word: str
    """In lower case, or a punctuation mark."""
    stem: str
    is_content: bool
    is_capitalised: bool
    is_owner: bool


@lru_cache(maxsize=50_000)
def token_of(word: str, is_capitalised: bool = False, is_owner: bool = False) -> Token:
    return Token(word, _stem(word), _is_content(word, is_capitalised), is_capitalised, is_owner)


def _stem(word: str) -> str:
    word = word.replace("isation", "ization").replace("ised", "ized")
    if word.endswith("ies"):
        return re.sub(r"(?<=\w{3})ies$", "y", word)
    return re.sub(r"(?<=\w\w[^su])(?<!^ep)s$", "", word)


def _is_content(word: str, is_capitalised: bool) -> bool:
    is_grammar = word in PREPOSITIONS or word in vocabulary.VERBS or word in vocabulary.CONJUNCTIONS
    is_empty = word in FILLER or _stem(word) in FILLER or not word[0].isalnum()
    # The `r` and `e` of a formula's r_e.
    is_empty = is_empty or (len(word) == 1 and word.isalpha() and not is_capitalised)
    is_adverb = not is_capitalised and word.endswith("ly") and word not in ("supply", "assembly", "family")
    return word in QUALIFIERS or not (is_grammar or is_empty or is_adverb or MOVE.fullmatch(word))


class Name(NamedTuple):
    words: Words = NO_WORDS
    head: Words = NO_WORDS
    """Those before any preposition: `interest`, in `interest on debt`."""
    specifics: Words = NO_WORDS
    """Those that make it a part of something: `cloud`, in `cloud revenue` and in `revenue at Cloud`."""
    is_change: bool = False
    is_loss: bool = False

    def qualified_by(self, other: "Name") -> "Name":
        """This name with another's words added, as a table's column adds to its row."""
        undone = frozenset().union(*(each for each in vocabulary.OPPOSITES if each & other.words))
        return Name(
            _tidied(self.words - undone | other.words),
            _tidied(self.head - undone | other.head),
            self.specifics | other.specifics,
            self.is_change or other.is_change,
            self.is_loss or other.is_loss,
        )

    def without(self, words: Words) -> "Name":
        return self._replace(words=self.words - words, head=self.head - words, specifics=self.specifics - words)

    @property
    def measures(self) -> Words:
        return self.head & MEASURES

    @property
    def needs_a_subject(self) -> bool:
        """Whether it is only `margin` or `per share`, which are of what was named before."""
        return self.head <= vocabulary.DEPENDENT


@lru_cache(maxsize=10_000)
def tokens_of(text: str) -> tuple[Token, ...]:
    text = NOTE_MARK.sub("", without_periods(without_underscores(text)))
    return tuple(_tokens(CAMEL_CASE.sub(" ", text)))


def _tokens(text: str) -> Iterator[Token]:
    for match in TOKEN.finditer(" ".join(text.split()).join("  ")):
        if match["word"] == "A" and match.start() > 1:
            yield token_of("letter", is_capitalised=True)  # Tranche A has no article.
        elif match["word"]:
            yield token_of(match["word"].lower(), match["word"][0].isupper(), bool(match["owner"]))
        elif not match.lastgroup:
            yield token_of(match[0].strip())
        else:
            meant = STANDS_FOR[int(match.lastgroup[1:])]
            if vocabulary.LOSS.match(match[0]):
                yield token_of("loss")
            yield from map(token_of, f"{match['kind'] or ''} {match[0] if meant is None else meant}".lower().split())


@lru_cache(maxsize=10_000)
def name_in(text: str) -> Name:
    """The name in a label, a heading or a row, which is a name and nothing more."""
    return name_of(tokens_of(text))


def name_of(tokens: Sequence[Token]) -> Name:
    words: set[str] = set()
    head: set[str] = set()
    specifics: set[str] = set()
    is_in_head, written = True, {each.word for each in tokens}
    for token in tokens:
        if head and (token.word in PREPOSITIONS or token.word in ("(", ",")):
            is_in_head = False
        # `Acme's revenue` is the whole of it.
        if not token.is_content or (token.is_owner and token.stem not in vocabulary.OTHER_PEOPLE):
            continue
        if token.word in vocabulary.LOSSES and written & {"eps", "flow", "ebitda"}:
            continue
        word = "income" if token.word == "loss" else token.stem
        words.add(word)
        if is_in_head:
            head.add(word)
        is_known = word in MEASURES or word in QUALIFIERS or word in vocabulary.NEUTRAL
        if not is_known and (is_in_head or token.is_capitalised or word in vocabulary.OTHER_PEOPLE):
            specifics.add(word)
    if "reported" in written and "adjusted" not in words and words:
        words.add("unadjusted")
    is_change, is_loss = bool(written & CHANGE_NOUNS), bool(written & vocabulary.LOSSES)
    return Name(_tidied(words), _tidied(head), frozenset(specifics), is_change, is_loss)


def initials_in(text: str) -> Words:
    """The initials of each proper name: `ftc`, where the text has `Federal Trade Commission`."""
    runs = re.findall(r"\b[A-Z][a-z]+(?: [A-Z][a-z]+){1,4}", text)
    return frozenset("".join(word[0] for word in run.removeprefix("The ").split()).lower() for run in runs)


def _tidied(words: Iterable[str]) -> Words:
    tidied = frozenset(words)
    if "margin" in tidied:
        return tidied - {"income"}
    if {"debt", "ebitda"} <= tidied:
        return tidied - {"debt", "ebitda"} | {"leverage"}
    if {"income", "pershare"} <= tidied:
        return tidied - {"income", "pershare", "net"} | {"eps"}
    return tidied
