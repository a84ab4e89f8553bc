"""All of a workbook that bears on its values."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...cells import Area, Value
from ..values import Place

SCRATCH = "tieout scratch"
"""A sheet that is added for formulas of our own."""


class Entry(NamedTuple):
    """A formula without its `=`. An array formula is stored in its first cell, and fills this many."""

    text: str
    is_array: bool = False
    rows: int = 1
    columns: int = 1

    def area(self, anchor: Place) -> Area:
        sheet, row, column = anchor
        return Area(sheet, row, column, row + self.rows - 1, column + self.columns - 1)

    def places(self, anchor: Place) -> Sequence[Place]:
        return (anchor,) if self.rows == self.columns == 1 else list(places_in(self.area(anchor)))


class Scenario(NamedTuple):
    """One cell of a data table."""

    output: Place
    """The formula whose value it shows."""
    sources: tuple[Place, ...]
    """For each input, the cell whose value that is given."""


class DataTable(NamedTuple):
    """A what-if table: the values that a formula takes as one or two input cells are varied."""

    inputs: tuple[Place, ...]
    """Empty where one was deleted."""
    cells: Mapping[Place, Scenario]


class NamedTable(NamedTuple):
    """What a structured reference, such as `Sales[Amount]`, refers to."""

    area: Area
    columns: Sequence[str]
    header_rows: int
    totals_rows: int


@dataclass(frozen=True)
class WorkbookModel:
    sheets: Sequence[str]
    constants: Mapping[Place, Value]
    formulas: Mapping[Place, Entry]
    saved: Mapping[Place, Value]
    """Of the formulas that have a saved value."""
    spilling: Collection[Place]
    """The array formulas that grow to the size of their result."""
    data_tables: Sequence[DataTable]
    names: Mapping[str, str]
    """In lower case. One that is local to a sheet is under `sheet!name`."""
    tables: Mapping[str, NamedTable]
    """By name, in lower case."""
    hidden_rows: Mapping[str, Collection[int]]
    filtered: Collection[str]
    """The sheets whose rows are hidden by a filter."""
    lotus: Collection[str]
    """The sheets that are set to Lotus 1-2-3's rules, by which text counts as 0."""
    linked: Mapping[Place, Value]
    """The copies that the file keeps of cells in other workbooks, whose sheets are written like `[1]peers`."""
    saved_at: float | None
    """When the file was written, as a serial number. None where saved values say what TODAY and NOW gave."""
    iterates: bool
    is_1904: bool
    has_macros: bool
    rounds_to_formats: bool
    """Excel's "precision as displayed"."""

    @property
    def may_iterate(self) -> bool:
        """Excel takes the setting from the first workbook that is open, so saved values may show that it was on."""
        return self.iterates or bool(self.saved)


def first_place(area: Area) -> Place:
    return str(area.sheet), area.top, area.left


def places_in(area: Area) -> Iterator[Place]:
    columns = range(area.left, area.right + 1)
    return ((str(area.sheet), row, column) for row in range(area.top, area.bottom + 1) for column in columns)
