"""The words that say what a figure is: those around it in a sentence, or its row's and column's in a table."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

from tieout.graders.documents.document import Row, TableCell
from tieout.graders.figures import Figure, find_figures
from tieout.graders.figures.quantities import is_a_time
from tieout.graders.statements import vocabulary
from tieout.graders.statements.names import Words, name_in

WORDS_BEFORE, WORDS_AFTER, LOOK_AROUND = 8, 3, 120
STEM, TERM = 5, 7
MAX_CELLS = 20
FILLER = vocabulary.word_set(
    "a about an and approx approximately are around as at be been billion bn bps but by for from fy had has have in "
    "is it its k m million mm of on or our per than that the their this thousand to usd was we were which will with "
    "would x"
)
ABBREVIATIONS = {
    "capex": "capital expenditure",
    "cogs": "cost of goods sold",
    "d&a": "depreciation and amortisation",
    "eps": "earnings per share",
    "ev": "enterprise value",
    "fcf": "free cash flow",
    "fx": "foreign currency",
    "nwc": "working capital",
    "opex": "operating expenses",
    "r&d": "research and development",
    "sg&a": "selling, general and administrative",
}
ABBREVIATION = re.compile(rf"(?<![a-z])(?:{'|'.join(ABBREVIATIONS)})(?![a-z])", re.IGNORECASE | re.ASCII)
SENTENCE_BEFORE = re.compile(
    r""".*(?:(?<!vs)(?<!\bc)(?<!approx)(?<!e\.g)[.;!?]\s|, *"|\n(?=[^a-z])|(?<![a-z,])\n)""", re.DOTALL
)
CLAUSE_AFTER = re.compile(r"""(?:FY ?\d+|Q\d|20\d\d\b|[^,;.:"\n\d])*""")
WORD = re.compile(r"FY ?'?(\d\d)[A-Z]?\b|(?<![\d.,])(20\d\d|19\d\d)(?![\d.,]\d)|([Qq][1-4]|[A-Z]{2,}|[^\W\d_][a-z]*)")
PLAIN_NUMBER = re.compile(r"-?(?!(?:19|20)\d\d$)(?:\d{1,15}|\d{1,3}(?:,\d{3}){1,4})(?:\.\d+)?")

Label = frozenset[str]
Headings = Sequence[Row]


@lru_cache(maxsize=50_000)
def terms(name: str | Words) -> Words:
    """A name's words, cut so that `amortized` is `amortization`. They know synonyms, so are slower than `words`."""
    found = name_in(name).words if isinstance(name, str) else name
    return frozenset(re.sub(r"(?<=\w{3})(?:ing|ed|e)$", "", word)[:TERM] for word in found)


MEASURES = terms(vocabulary.MEASURES)
INCOME, MARGIN, REVENUE = terms("income"), terms("margin"), terms("revenue")


def words(text: str) -> Label:
    return frozenset(_words(text[:LOOK_AROUND]))


@lru_cache(maxsize=20_000)
def _words(text: str) -> tuple[str, ...]:
    """Stems, so that `revenues` is `revenue`; and years, however they are written."""
    text = ABBREVIATION.sub(lambda found: f"{found[0]} {ABBREVIATIONS[found[0].lower()]}", text)
    # Code has `addbacks` for `add-backs`.
    text = re.sub(r"\b([a-zA-Z]{2,4})-([a-z]+)", r"\1\2 \1 \2", text)
    found = (f"20{short}" if short else year or word.lower() for short, year, word in WORD.findall(text))
    return tuple(each.removesuffix("s")[:STEM] for each in found if len(each) > 1 and each not in FILLER)


def label_in_text(figure: Figure, text: str) -> Label:
    before = text[max(figure.start - LOOK_AROUND, 0) : figure.start]
    sentence = SENTENCE_BEFORE.match(before)
    after = CLAUSE_AFTER.match(text, figure.end, figure.end + LOOK_AROUND)
    own = _words(before[sentence.end() if sentence else 0 :])[-WORDS_BEFORE:]
    return frozenset(own + _words(after[0] if after else "")[:WORDS_AFTER])


def label_in_row(row: Row, place: int, headings: Headings) -> Label:
    """The label of the cell at this place in its row: the text to its left, and the headings over it."""
    cell = row.cells[place]
    over = (_over(cell, heading.cells) for heading in headings)
    return _label(*over, *filter(is_heading, (each.text for each in row.cells[: min(place, MAX_CELLS)])))


def _over(cell: TableCell, headings: Sequence[TableCell]) -> str:
    at = bisect_left(headings, cell.column + cell.width, key=lambda each: each.column) - 1
    return headings[at].text if at >= 0 and headings[at].column + headings[at].width > cell.column else ""


@lru_cache(maxsize=20_000)
def _label(*texts: str) -> Label:
    return frozenset().union(*map(words, texts))


@lru_cache(maxsize=20_000)
def is_heading(text: str) -> bool:
    """Whether a cell's text is anything but one figure. A year is a heading."""
    text = text.strip()
    if PLAIN_NUMBER.fullmatch(text):
        return False
    figure = next(find_figures(text), None)
    return not figure or figure.text != text or is_a_time(figure, text) or not abs(figure.value) < 1e18
