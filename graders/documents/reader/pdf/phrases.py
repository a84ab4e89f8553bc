"""Phrases: words that follow each other on a line, with no gap between them that could part two columns.

Distances here, and in the modules beside it, are multiples of the size of the type.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...marks import MAX_MARK, Level, TextRun, with_marks
from .page import HYPHEN, Word

SIGN = r"(?:[A-Z]{0,3}\$|[€£¥₹₩])"
CURRENCY = rf"(?:{SIGN}|USD|EUR|GBP|CHF)"
MARKS = r"(?: ?[\u00b2\u00b3\u00b9\u2070-\u207e\u02d2*\u2020]+| \[[^\]]+\])*"
AMOUNT = (
    rf"[-+~<>(\u2212\u2013 ]*{CURRENCY}?[-+(\u2212\u2013 ]*\.?\d(?:[\d.,' \u00a0\u202f]*\d)?"
    rf" ?\)? ?(?:%|[xX\u00d7kKmMbB]|bn|mm|mn|(?i:bps?)|pp|p?pts?|[mb]illion|{CURRENCY})? ?\)?"
)
NO_AMOUNT = rf"{CURRENCY}? ?[-\u2012-\u2015\u2212]{{1,3}} ?%?|(?i:n\.?/?[am]\.?)"
DURATION = r"\d+\.\d+ (?:years|months|days)"
FIGURE = re.compile(rf"(?:{AMOUNT}|{NO_AMOUNT}|{DURATION}){MARKS}")
YEAR = re.compile(rf"(?:19|20)\d\d{MARKS}")
PREFIX = re.compile(rf"\(?{SIGN}\(?|\(")
SUFFIX = re.compile(r"\)?%|%?\)")
MARK = re.compile(r"(?:[(\[]?(?:(?:\d\d?|[a-zA-Z]|[ivx]{2,4})(?![^\W_])|[*\u2020\u2021])[)\]]?,?)+")
BULLET = re.compile(r"[\u2022\u2023\u2043\u25a0-\u25ff\u2610-\u2612\u2713-\u27bf\u00b7\x7f\ue000-\uf8ff]")
NEARBY = 30
COLUMN_GAP = 0.9
FIGURE_GAP = 0.4
"""Between two figures, a smaller gap is enough."""


@dataclass(eq=False)
class Phrase:
    words: list[Word]
    runs: list[TextRun]
    left: float
    right: float
    baseline: float
    size: float
    outer_left: float
    """With its currency sign, which a filing sets at the far side of the column."""

    @cached_property
    def text(self) -> str:
        return with_marks(self.runs)

    @cached_property
    def is_figure(self) -> bool:
        return is_figure(self.text)

    @property
    def order(self) -> int:
        return self.words[0].order

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    def is_level_with(self, other: "Phrase | Word") -> bool:
        return abs(self.baseline - other.baseline) <= 0.3 * min(self.size, other.size)


def is_figure(text: str) -> bool:
    """Whether it is a figure, or stands in for one, as a dash does. A year is none."""
    return len(text) < 40 and bool(FIGURE.fullmatch(text)) and not YEAR.fullmatch(text)


def phrases_of(words: Sequence[Word]) -> list[Phrase]:
    phrases: list[Phrase] = []
    for word in _with_marks_in_place(words):
        if not (phrases and _takes(phrases[-1], word)):
            phrases.append(
                Phrase([word], [TextRun(word.text)], word.left, word.right, word.baseline, word.size, word.left)
            )
    return _with_signs_joined(phrases)


def text_of(phrases: Iterable[Phrase]) -> str:
    """The text of a cell, whose lines are run together."""
    return " ".join(each.text for each in phrases).replace(f"{HYPHEN} ", "-").replace(HYPHEN, "-")


def _with_marks_in_place(words: Sequence[Word]) -> list[Word]:
    """Puts each mark beside its word. A browser draws one that a style positions after the rest of the page."""
    by_height = sorted(words, key=lambda word: word.baseline)
    baselines = [word.baseline for word in by_height]
    places: dict[Word, tuple[int, int]] = {}
    for mark in (word for word in words if len(word.text) <= MAX_MARK and MARK.fullmatch(word.text)):
        below = slice(*(bisect_left(baselines, mark.baseline + down * mark.size) for down in (0.2, 1)))
        hosts = [word for word in by_height[below] if mark.size < 0.9 * word.size]
        before = [(word.order, 1) for word in hosts if -0.1 < (mark.left - word.right) / word.size < 0.4]
        after = [(word.order, -1) for word in hosts if -0.1 < (word.left - mark.right) / word.size < 0.4]
        if before or after:
            places[mark] = (before + after)[0]
    in_order = sorted(words, key=lambda word: places.get(word, (word.order, 0))) if places else words
    return [word._replace(order=places[word][0]) if word in places else word for word in in_order]


def _takes(phrase: Phrase, word: Word) -> bool:
    """Adds the word to the phrase, where it belongs there."""
    last, size = phrase.words[-1], max(phrase.size, word.size)
    gap, rise = (word.left - phrase.right) / size, (phrase.baseline - word.baseline) / size
    if gap < -0.5 or abs(rise) > 0.75:
        return False
    space, level = " " * (gap > 0.12), Level.BASE
    if len(phrase.words) == 1 and BULLET.fullmatch(last.text) and gap <= COLUMN_GAP and abs(rise) <= 0.3:
        # A bullet is often larger and lower than its text, which would then seem to be one long mark.
        space, size = " ", word.size
        phrase.baseline = word.baseline
    elif abs(rise) <= 0.12:
        is_next_figure = gap > FIGURE_GAP and _are_two_figures(last, word, gap)
        if gap > COLUMN_GAP or is_next_figure:
            return False
        # pdfium also puts spaces of its own between letters, and a slanted one may overhang a real space.
        is_in_a_figure = last.text[-1].isdigit() and word.text[0] in "0123456789,."
        space = space or " " * (word.follows_a_space and not is_in_a_figure)
        # A filing hangs the bracket of a negative figure a little outside its column.
        space = "" if last.text[-1].isdigit() and word.text[0] == ")" else space
    elif word.size < 0.9 * phrase.size and (gap < 0.35 or (rise > 0 and gap < 2 and MARK.fullmatch(word.text))):
        level = Level.RAISED if rise > 0 else Level.LOWERED
    elif rise < 0 and phrase.size < 0.9 * word.size and gap < 2 and MARK.fullmatch(_bare(phrase)):
        # The mark came first, as at the start of a footnote.
        phrase.runs = [TextRun(run.text, Level.RAISED) for run in phrase.runs]
        phrase.baseline, phrase.size = word.baseline, word.size
    elif gap < 0.2 and rise > 0:
        level = Level.SHIFTED
    elif gap > COLUMN_GAP or abs(rise) > 0.3:
        return False
    if level is not Level.BASE and gap > 0.12 and phrase.runs[-1].level is Level.BASE:
        space = ""
    phrase.runs.append(TextRun(space + word.text, level))
    phrase.words.append(word)
    # A mark hangs outside its column.
    if level is Level.BASE or not last.text[-1].isdigit() or gap < 0.35:
        phrase.right = max(phrase.right, word.right)
    if level is Level.BASE and len(phrase.words) == 2:
        phrase.size = size
    return True


def _bare(phrase: Phrase) -> str:
    return "".join(word.text for word in phrase.words[:6])


def _are_two_figures(first: Word, second: Word, gap: float) -> bool:
    # In type of fixed width, one space is as wide as a digit.
    is_one_space = gap * first.size < 1.05 * (first.right - first.left) / len(first.text) > 0.58 * first.size
    ends_one = FIGURE.fullmatch(first.text) or SUFFIX.fullmatch(first.text)
    return bool(ends_one and not is_one_space and (FIGURE.fullmatch(second.text) or PREFIX.fullmatch(second.text)))


def _with_signs_joined(phrases: Sequence[Phrase]) -> list[Phrase]:
    """Joins signs to their figures by place, since Excel draws a row's currency signs in no order."""
    joined: list[Phrase | None] = list(phrases)
    for index, sign in enumerate(phrases):
        is_prefix = bool(PREFIX.fullmatch(sign.text))
        if not (is_prefix or SUFFIX.fullmatch(sign.text)):
            continue
        around = enumerate(joined[max(index - NEARBY, 0) : index + NEARBY], max(index - NEARBY, 0))
        level = [(at, each) for at, each in around if each and each is not sign and each.is_level_with(sign)]
        side = [(at, each) for at, each in level if (each.left > sign.left) == is_prefix]
        at, figure = min(side, key=lambda each: abs(each[1].left - sign.left), default=(0, None))
        if not figure or not FIGURE.fullmatch(figure.text):
            continue
        words = figure.words + sign.words
        if is_prefix:
            joined[at], joined[index] = (
                replace(figure, words=words, runs=sign.runs + figure.runs, outer_left=sign.left),
                None,
            )
        elif sign.left - figure.right < 1.5 * sign.size and figure.is_figure:
            joined[at], joined[index] = replace(figure, words=words, runs=figure.runs + sign.runs), None
    return [each for each in joined if each]
