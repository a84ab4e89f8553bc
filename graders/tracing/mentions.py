"""The figures in a text, a table or a workbook, each with its precision and the words that label it."""

import csv
import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from enum import IntFlag
from itertools import accumulate, groupby
from typing import NamedTuple

from graders.checks.candidates import is_a_time, offered, without_emphasis
from graders.documents.cells import Cell
from graders.documents.document import Document, Part
from graders.documents.kinds import kind_of, suffix_of
from graders.figures import CURRENCY, MINUS, NO_SEPARATORS, Figure, find_figures
from graders.tracing.labels import Label, is_heading, label_in_row, label_in_text, words

MAX_COUNT = 10
"""A bare whole number up to this is a count, a flag or an index, and equals something in any data room."""
MIN_DIGITS = 3
"""Zeros at the end may be rounding, down to this many significant digits."""
MAX_ROW = 2000
REFERENCE = re.compile(
    r"(?:\b(?:page|pp?|section|clause|article|item|exhibit|schedule|annex|appendix|note|table|figure|slide|step|row"
    r"|line|paragraph|rule|form|no|version|asc|ifrs|ias)s?\.? ?|[\u00a7#] ?|[^\W\d]-)$",
    re.IGNORECASE,
)
YEAR_TO = re.compile(r"(?:FY ?\d\d|(?<![\d.,])(?:19|20)\d\d)[A-Z]?[-\u2013/]$")
HEDGE = re.compile(r"(?:[~\u2248]|\b(?:about|around|approx(?:\.|imately)?|roughly|nearly|some|circa|c\.)) ?$", re.I)
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[nt])")
NUMBER = re.compile(r"\d{1,3}(?:[,_]\d{3})+(?!\d)(?:\.\d+)?|\d*\.?\d+(?:[eE][-+]?\d\d?)?")
HAS_CURRENCY = re.compile(CURRENCY)
NAME_GOES_ON = re.compile(r"-[A-Z]\b|\([a-z]\)|/\d")
PARTS = re.compile(r"(\d*)(?:\.(\d+))?(?:e([-+]?\d+))?(?<=\d)")
WEB_ADDRESS = re.compile(r"\bhttps?://\S+")


class Kind(IntFlag):
    BARE = 1
    MONEY = 2
    """It has a currency and no scale, which a table's heading may give."""
    SCALED = 4
    PERCENT = 8
    MULTIPLE = 16


KINDS = {"amount": Kind.SCALED, "percent": Kind.PERCENT, "multiple": Kind.MULTIPLE}


class Mention(NamedTuple):
    text: str
    value: float
    """With its unit applied and without its sign, since costs and outflows are written either way."""
    margin: float
    """How far the number that was rounded to it may be."""
    kind: Kind
    label: Label
    locator: str = ""
    start: int = 0
    line: int = 0
    """Counted through the whole document. In a table, the row."""
    column: int | None = None

    @property
    def written(self) -> float:
        """Before any unit."""
        return next(numbers_in(self.text))

    @property
    def is_negative(self) -> bool:
        return bool(re.match(rf"[^\d]*(\(|{MINUS})", self.text))

    @property
    def is_count(self) -> bool:
        return not self.value or (
            self.kind is Kind.BARE and self.text.strip("(-)").isdigit() and self.value <= MAX_COUNT
        )


def mentions_in(path: str, document: Document) -> list[Mention]:
    if document.sheets:
        return list(in_cells(document.cells))
    if kind_of(path) == "table":
        return list(_in_rows(_fields(document.parts, "\t" if suffix_of(path) == ".tsv" else None)))
    return in_parts(document.parts)


def in_parts(parts: Iterable[Part]) -> list[Mention]:
    """Prose, JSON, and tables whose cells are parted by bars."""
    found: list[Mention] = []
    first_line = 0
    headings: list[str] | None = None
    for part in parts:
        text = without_emphasis(_plain(part.text))
        rows = text.split("\n")
        starts = [0, *accumulate(len(row) + 1 for row in rows)]
        # A table's headings are its first row, which may be in an earlier part.
        above = []
        for row in rows:
            above.append(headings or [])
            headings = (headings or row.split("|")) if "|" in row else None
        for figure in _stated(text):
            row_number = bisect_right(starts, figure.start) - 1
            before = text[max(starts[row_number], figure.start - MAX_ROW) : figure.start]
            if column := before.count("|"):
                heading = "".join(above[row_number][column : column + 1])
                label = label_in_row(before.rpartition("|")[0], heading)
            else:
                label = label_in_text(figure, text)
            found.append(_mention(figure, text, label, part.locator, first_line + row_number, column or None))
        first_line += len(rows)
    return found


def in_cells(cells: Iterable[Cell]) -> Iterator[Mention]:
    """Each under its cell's locator. A cell's label is its row's text, and the nearest text or year above it."""
    line = 0
    for _, in_sheet in groupby(cells, key=lambda cell: cell.sheet):
        above: dict[int, Label] = {}
        for _, in_row in groupby(in_sheet, key=lambda cell: cell.row):
            line += 1
            beside: Label = frozenset()
            for cell in in_row:
                if not is_heading(cell.shown):
                    label = beside | above.get(cell.column, frozenset())
                    for figure in find_figures(cell.shown):
                        yield _mention(figure, cell.shown, label, cell.locator, line, cell.column)
                    continue
                for each in in_parts([Part(cell.locator, cell.shown)]) if _has_digit(cell.shown) else ():
                    yield each._replace(label=each.label | beside, line=line)
                above[cell.column] = words(cell.shown)
                beside |= words(cell.shown)
        # So that the last row of one sheet is not beside the first of the next.
        line += 100


def numbers_in(text: str) -> Iterator[float]:
    """Every run of digits, whatever stands around it."""
    return (float(each.replace(",", "").replace("_", "")) for each in NUMBER.findall(text))


def _plain(text: str) -> str:
    """JSON's escapes become what they stand for, and web addresses blanks, with every offset kept."""

    def unescaped(found: re.Match[str]) -> str:
        return ({"n": "\n", "t": " "}.get(found[1]) or chr(int(found[1][1:], 16))).rjust(len(found[0]))

    return WEB_ADDRESS.sub(lambda found: " " * len(found[0]), ESCAPE.sub(unescaped, text))


def _stated(text: str) -> Iterator[Figure]:
    """All but dates, years, lengths of time, and the numbers of pages, lists and clauses."""
    for figure in offered(text):
        is_plain = not figure.unit and not HAS_CURRENCY.search(figure.text)
        before, after = text[max(figure.start - 15, 0) : figure.start], text[figure.end : figure.end + 4]
        ends_years = len(figure.text) == 2 and YEAR_TO.search(before)
        is_a_reference = not before.endswith(("| ", ", ")) and REFERENCE.search(before)  # The search is slow.
        is_a_name = is_plain and (ends_years or is_a_reference or NAME_GOES_ON.match(after))
        if not is_a_name and not is_a_time(figure, text) and 0 <= abs(figure.value) < 1e18:
            yield figure


def _mention(figure: Figure, text: str, label: Label, locator: str, line: int, column: int | None) -> Mention:
    whole, decimals, exponent = PARTS.findall(figure.text.translate(NO_SEPARATORS).lower())[0]
    places = -len(decimals)
    # A program writes the whole number 41200 as 41200.0.
    if not decimals or (decimals == "0" and len(whole) >= MIN_DIGITS and figure.text.lstrip("-") == f"{whole}.0"):
        is_hedged = HEDGE.search(text, max(figure.start - 15, 0), figure.start)
        places = max(len(whole) - max(len(whole.rstrip("0")), 1 if is_hedged else MIN_DIGITS), 0)
    margin = 0.5 * math.pow(10, min(places + int(exponent or 0), 18)) * (figure.unit.factor if figure.unit else 1)
    kind = KINDS[figure.unit.kind] if figure.unit else Kind.MONEY if HAS_CURRENCY.search(figure.text) else Kind.BARE
    return Mention(figure.text, abs(figure.value), margin, kind, label, locator, figure.start, line, column)


def _fields(parts: Sequence[Part], delimiter: str | None) -> Iterator[tuple[str, list[str]]]:
    delimiter = delimiter or (";" if parts and ";" in parts[0].text else ",")
    return ((part.locator, next(csv.reader([part.text], delimiter=delimiter), [])) for part in parts)


def _in_rows(rows: Iterable[tuple[str, list[str]]]) -> Iterator[Mention]:
    """A CSV file is labelled as a sheet is."""
    places, cells = {}, []
    for number, (locator, fields) in enumerate(rows, 1):
        start = 0
        for column, field in enumerate(fields, 1):
            cells.append(cell := Cell("", number, column, field, field.strip()))
            places[cell.locator] = locator, start
            start += len(field) + 1
    for each in in_cells(cell for cell in cells if cell.shown):
        locator, start = places[each.locator]
        yield each._replace(locator=locator, start=start + each.start)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
