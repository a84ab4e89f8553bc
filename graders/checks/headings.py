"""Finds a workbook's cells by the label of their row and the heading of their column."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from tieout.graders.documents.cells import Area, Cell
from tieout.graders.documents.document import Document
from tieout.graders.phrases import folded

TIERS = 3
"""The most rows that one heading may be written over."""
BETWEEN_TIERS = r"[ ,/|>:-]*"


class SheetHeadings:
    """The row labels and column headings of one sheet."""

    def __init__(self, book: Document, name: str) -> None:
        cells = [cell for cell in book.cells if cell.sheet == name]
        self._rows = {row: list(each) for row, each in groupby(cells, key=lambda cell: cell.row)}
        self._merged = {(area.top, area.left): area for area in book.merged if area.sheet == name}
        self._found: dict[str, list[list[Area]]] = {}

    def rows_labelled(self, label: str) -> Iterator[Sequence[Cell]]:
        """The cells after the label, in each row that has it. One that is merged downwards labels all its rows."""
        for row in self._rows.values():
            if found := next((cell for cell in row if plain(label) in _names(cell)), None):
                area = self._area(found)
                for number in filter(self._rows.__contains__, range(area.top, area.bottom + 1)):
                    yield [cell for cell in self._rows[number] if cell.column > area.right]

    def under(self, heading: str, row: Sequence[Cell]) -> list[Cell]:
        """Those of a row's cells that have the heading. Of tables that are stacked, each has its own headings."""
        headings = self._headings(heading, row[0].row) if row else []
        return [cell for cell in row if any(_overlap(self._area(cell), each) for each in headings)]

    def share_a_heading(self, heading: str, cells: Sequence[Cell]) -> bool:
        """Whether they are of one row, under one merged cell."""
        is_one_row = len({(cell.sheet, cell.row) for cell in cells}) == 1
        return is_one_row and len(self._headings(heading, cells[0].row)) == 1

    def _headings(self, heading: str, row: int) -> list[Area]:
        """The cells with this heading, in the nearest row above this one that has any."""
        if heading not in self._found:
            wanted = plain(heading)
            rows = ([self._area(c) for c in cells if self._reads(c, wanted, TIERS)] for cells in self._rows.values())
            self._found[heading] = list(filter(None, rows))
        return next((areas for areas in reversed(self._found[heading]) if areas[0].top < row), [])

    def _reads(self, cell: Cell, heading: str, tiers: int) -> bool:
        """Whether the heading is this cell's text, alone or with those above it, as `FY2025 Actual` is."""
        for name in _names(cell):
            if name == heading:
                return True
            if tiers > 1 and name and name in heading:
                own = re.escape(name)
                rest = re.sub(rf"{BETWEEN_TIERS}{own}$|^{own}{BETWEEN_TIERS}", "", heading, count=1)
                if rest != heading and any(self._reads(each, rest, tiers - 1) for each in self._above(cell)):
                    return True
        return False

    def _above(self, cell: Cell) -> Iterator[Cell]:
        """The headings over a cell. That of a group, if it is not merged, stands in the group's first column."""
        for number in range(cell.row - 1, cell.row - TIERS, -1):
            for each in [each for each in self._rows.get(number, ()) if each.column <= cell.column][-1:]:
                area = self._area(each)
                if area.is_one_cell or area.right >= cell.column:
                    yield each

    def _area(self, cell: Cell) -> Area:
        return self._merged.get((cell.row, cell.column)) or Area(None, cell.row, cell.column, cell.row, cell.column)


def plain(label: str) -> str:
    return folded(label).rstrip(": ")


def _names(cell: Cell) -> list[str]:
    return [plain(each) for each in (cell.shown, cell.printed) if each is not None]


def _overlap(one: Area, other: Area) -> bool:
    return one.left <= other.right and other.left <= one.right
