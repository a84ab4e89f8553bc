"""The figures in a text, a table or a workbook, each with its precision and the words that label it."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import IntFlag
from heapq import merge
from itertools import groupby, pairwise
from typing import NamedTuple

from tieout.graders.documents.cells import Cell
from tieout.graders.documents.document import Document, Part, Row, Table, joined
from tieout.graders.documents.text_tables import tables_in
from tieout.graders.figures import Figure, Notation, find_figures, notation_of
from tieout.graders.figures.quantities import is_a_time, quantities
from tieout.graders.tracing.fact import Fact
from tieout.graders.tracing.fact_reader import FactReader
from tieout.graders.tracing.labels import Headings, Label, is_heading, label_in_row, label_in_text, words

MAX_COUNT = 10
"""A bare whole number up to this is a count, a flag or an index, and equals something in any data room."""
MIN_DIGITS = 3
"""Zeros at the end may be rounding, down to this many significant digits."""
MAX_HEADING_ROWS = 4
BULK = 30_000
"""A table or workbook with more numbers is bulk data."""
HEDGE = re.compile(r"(?:[~\u2248]|\b(?:about|around|approx(?:\.|imately)?|roughly|nearly|some|circa|c\.)) ?$", re.I)
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|n|t(?!ext|imes))")
NUMBER = re.compile(r"\d{1,3}(?:[,_]\d{3})+(?!\d)(?:\.\d+)?|\d*\.?\d+(?:[eE][-+]?\d\d?)?")
PARTS = re.compile(r"(\d*)\.?(\d*)(?:e([-+]?\d+))?")


class Form(IntFlag):
    """How a figure is written, by its unit and currency."""

    BARE = 1
    MONEY = 2
    """It has a currency and no scale, which a table's heading may give."""
    SCALED = 4
    PERCENT = 8
    MULTIPLE = 16


FORMS = {"amount": Form.SCALED, "percent": Form.PERCENT, "multiple": Form.MULTIPLE}


class Mention(NamedTuple):
    """A figure at its place in a document, with its precision and its label."""

    text: str
    value: float
    """With its unit applied and without its sign, since costs and outflows are written either way."""
    margin: float
    """How far the number that was rounded to it may be."""
    form: Form
    label: Label
    locator: str = ""
    start: int = 0
    line: int = 0
    """Counted through the whole document. In a table, the row."""
    column: int | None = None
    written: float = 0
    """Before any unit."""
    is_negative: bool = False
    is_in_code: bool = False
    """It is typed into a program or a formula, where its label is only a variable's name."""
    passage: int = 0
    facts: FactReader | None = None
    """Those of its document."""

    @property
    def fact(self) -> Fact:
        """What its document says of it."""
        found = self.facts and self.facts.at(self.passage, self.start, self.locator)
        return found or Fact(self.written, self.text, quote=self.text)

    @property
    def is_count(self) -> bool:
        return not self.value or (
            self.form is Form.BARE and self.text.strip("(-)").isdigit() and self.value <= MAX_COUNT
        )


def mentions_in(document: Document) -> list[Mention]:
    if document.sheets:
        facts = FactReader(document, is_bulk=len(document.cells) > BULK)
        return [each._replace(facts=facts) for each in _in_cells(document.cells)]
    return list(_in_passages(document if document.tables else replace(document, tables=tables_in(document.passages))))


def in_parts(parts: Sequence[Part]) -> list[Mention]:
    """The figures of a text that no reader has seen, such as a tool's result."""
    parts = [Part(part.locator, _plain(part.text)) for part in parts]
    return list(_in_passages(Document(parts, tables=tables_in(parts))))


def in_text(text: str) -> list[Mention]:
    return in_parts([Part("", text)])


def _in_passages(document: Document) -> Iterator[Mention]:
    passages, tables = document.passages, document.tables
    plain = [Part(each.locator, _plain(each.text)) for each in passages] if "\\" in document.text else passages
    facts = FactReader(
        replace(document, shown=plain), is_bulk=len(passages) > BULK / 10 and len(NUMBER.findall(document.text)) > BULK
    )
    labelled = merge(*(_with_headings(table) for table in tables), key=lambda each: each[0][:2])
    upcoming = next(labelled, None)
    first_line, notation = 0, notation_of(joined(passages))
    for index, part in enumerate(passages):
        rows = []
        while upcoming and upcoming[0].passage == index:
            rows.append(upcoming)
            upcoming = next(labelled, None)
        text = _plain(_cells_apart(part.text, [row for row, _ in rows]))
        starts = [line.start() for line in re.finditer(r"(?m)^.*\S", text)]
        for figure in _stated(text, notation):
            at = bisect_right(rows, figure.start, key=lambda each: each[0].start) - 1
            is_in_row = at >= 0 and figure.start < rows[at][0].end
            label, column = _in_row(figure, text, *rows[at]) if is_in_row else (label_in_text(figure, text), None)
            line = first_line + bisect_right(starts, figure.start) - 1
            yield _mention(figure, text, label, part.locator, line, column)._replace(passage=index, facts=facts)
        first_line += len(starts)


def _in_row(figure: Figure, text: str, row: Row, headings: Headings) -> tuple[Label, int | None]:
    """Its label and its column. In a cell that is a sentence, the words around it count too."""
    place = bisect_right(row.cells, figure.start, key=lambda cell: cell.start) - 1
    if place < 0:
        return label_in_text(figure, text), None
    cell = row.cells[place]
    label = label_in_row(row, place, headings)
    if is_heading(cell.text):
        inside = figure._replace(start=figure.start - cell.start, end=figure.end - cell.start)
        label |= label_in_text(inside, text[cell.start : cell.start + len(cell.text)])
    return label, cell.column if place or not is_heading(cell.text) else None


def _with_headings(table: Table) -> Iterator[tuple[Row, Headings]]:
    """Each row with the headings above it: the table's first rows, or later ones that start it afresh."""
    headings: Headings = ()
    is_in_heading = True
    for row in table:
        yield row, headings
        is_text = all(is_heading(cell.text) and not any(_stated(cell.text)) for cell in row.cells)
        if not headings or (is_text and is_in_heading and len(headings) < MAX_HEADING_ROWS):
            headings = (*headings, row)
        elif is_text and len(row.cells) > 1 and all(_has_digit(cell.text) for cell in row.cells if cell.column):
            headings, is_in_heading = (row,), True
        else:
            is_in_heading = False


def _cells_apart(text: str, rows: Iterable[Row]) -> str:
    """The text with a bar after each cell and every offset kept, so that the fields `100,200` are two figures."""
    pieces, done = [], 0
    for row in rows:
        for cell, following in pairwise(row.cells):
            end = cell.start + len(cell.text)
            if following.start > end and "|" not in text[end : following.start]:
                pieces += [text[done:end], "|".ljust(following.start - end)]
                done = following.start
    return "".join([*pieces, text[done:]])


def _in_cells(cells: Iterable[Cell]) -> Iterator[Mention]:
    """A workbook's figures. A cell's label is its row's text, and the nearest text or year above it."""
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
    """JSON's escapes become what they stand for, with every offset kept."""

    def unescaped(found: re.Match[str]) -> str:
        return ({"n": "\n", "t": " "}.get(found[1]) or chr(int(found[1][1:], 16))).rjust(len(found[0]))

    return ESCAPE.sub(unescaped, text)


def _stated(text: str, notation: Notation | None = None) -> Iterator[Figure]:
    """A text's figures, without dates, years, lengths of time, and the numbers of pages, lists and clauses."""
    figures = quantities(find_figures(text, notation), text)
    return (each for each in figures if not is_a_time(each, text) and 0 <= abs(each.value) < 1e18)


def _mention(figure: Figure, text: str, label: Label, locator: str, line: int, column: int | None) -> Mention:
    whole, decimals, exponent = PARTS.findall(figure.digits)[0]
    places = -len(decimals)
    # A program writes the whole number 41200 as 41200.0.
    if not decimals or (decimals == "0" and len(whole) >= MIN_DIGITS and figure.text.lstrip("-") == f"{whole}.0"):
        is_hedged = HEDGE.search(text, max(figure.start - 15, 0), figure.start)
        places = max(len(whole) - max(len(whole.rstrip("0")), 1 if is_hedged else MIN_DIGITS), 0)
    margin = 0.5 * math.pow(10, min(places + int(exponent or 0), 18)) * figure.factor
    form = FORMS[figure.unit.kind] if figure.unit else Form.MONEY if figure.currencies else Form.BARE
    place = locator, figure.start, line, column
    return Mention(figure.text, abs(figure.value), margin, form, label, *place, abs(figure.number), figure.number < 0)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
