"""Tells the figures that measure something from the numbers of days, pages, lists and notes."""

import re
from collections.abc import Iterable, Iterator

from tieout.graders.figures.reader import YEAR, Figure

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
LENGTH_OF_TIME = re.compile(r"[ -](day|week|month|quarter|year)s?\b", re.IGNORECASE)
REFERENCE = re.compile(
    r"(?:\b(?:page|pp?|section|clause|article|item|exhibit|schedule|annex|appendix|note|table|figure|slide|step|row"
    r"|line|paragraph|rule|form|no|version|asc|ifrs|ias|tier|level|phase|fy|tranche|class|series"
    r"|scenario|case|option)s?\.? ?|[\u00a7#] ?|[^\W\d]-|\w['\u2019])$",
    re.IGNORECASE,
)
SHORT_YEAR_AFTER = re.compile(r"(?:(?:FY ?\d\d|(?<![\d.,])(?:19|20)\d\d)[A-Z]?[-\u2013/]|\b(?:Q[1-4]|H[12]|9M) )$")
NAME_GOES_ON = re.compile(r"-[A-Z]\b|\([a-z]\)|\)? decimal")
SPELLED = "zero one two three four five six seven eight nine ten eleven twelve"
NUMBER_WORDS = {word: number for number, word in enumerate(SPELLED.split())} | {"nil": 0}
NUMBER_WORD = re.compile(rf"\b(?:{'|'.join(NUMBER_WORDS)})\b(?! of\b|-o|-time)", re.IGNORECASE | re.ASCII)


def quantities(figures: Iterable[Figure], text: str) -> Iterator[Figure]:
    for figure in figures:
        before, after = text[max(figure.start - 15, 0) : figure.start], text[figure.end : figure.end + 12]
        # The `c` of `Exhibit 4c` is no cent.
        may_be_a_name = figure.is_bare or re.fullmatch(r"\d+[pc]", figure.text)
        if not may_be_a_name or not (_is_small_mark(figure, before, after) or _is_in_a_name(figure, before, after)):
            yield figure


def is_a_time(figure: Figure, text: str) -> bool:
    """Whether it is a year or a length of time."""
    return bool(YEAR.fullmatch(figure.text) or (figure.is_bare and LENGTH_OF_TIME.match(text, figure.end)))


def _is_small_mark(figure: Figure, before: str, after: str) -> bool:
    """Whether it is a day of the month, a list's number or a note's."""
    if re.fullmatch(r"\(\d\)", figure.text):
        return bool(re.match(r":| [^\W\d]| [$€£]", after) or (not after.strip() and re.search(r"[a-z] $", before)))
    if not re.fullmatch(r"\d\d?", figure.text):
        return bool(
            re.fullmatch(r"\(\d\d\)", figure.text) and re.match(" [A-Z][a-z]", after) and re.search("[;.:] $", before)
        )
    is_day = re.match(rf"[ -]{MONTH}", after, re.IGNORECASE) or re.search(rf"\b{MONTH} $", before, re.IGNORECASE)
    is_list_number = re.search(r"(^|\n)[ #]*$", before) and re.match(r"[.)] +\S", after)
    is_citation = re.search(r"\w \[$", before) and after.startswith("]")
    return bool(is_day or is_list_number or is_citation)


def _is_in_a_name(figure: Figure, before: str, after: str) -> bool:
    is_a_year = (re.fullmatch(r"[0-3]\d", figure.text) and SHORT_YEAR_AFTER.search(before)) or (
        len(figure.text) == 1 and before.lower().endswith("year ")
    )
    is_a_reference = not before.endswith(("| ", ", ")) and REFERENCE.search(before)  # The search is slow.
    return bool(is_a_year or is_a_reference or NAME_GOES_ON.match(after))


def numbers_in_words(text: str) -> Iterator[Figure]:
    """The numbers from zero to twelve that are spelled out. Most are not the figure that a sentence gives."""
    for word in NUMBER_WORD.finditer(text):
        number = NUMBER_WORDS[word[0].casefold()]
        yield Figure(word[0], number, None, *word.span(), digits=str(number))
