"""Reads a what-if table, as Excel stores it and as LibreOffice does."""

import re
from collections import defaultdict
from collections.abc import Mapping

from openpyxl.worksheet.formula import DataTableFormula

from ...cells import Area, parse_area
from ..values import Place
from .model import DataTable, Entry, Scenario, places_in

OPERATIONS = re.compile(r"(?:MULTIPLE\.OPERATIONS|TABLE)\(([^()]+)\)")


def from_excel(area: Area, table: DataTableFormula) -> DataTable:
    """A table as Excel stores it. Its values to try are in the row above the area, the column to its left, or both."""
    sheet = str(area.sheet)
    is_by_row, has_two, *deleted = (each in ("1", "true") for each in (table.dtr, table.dt2D, table.del1, table.del2))
    inputs = _places(sheet, [table.r1 or "", table.r2 or ""][: 1 + has_two])
    scenarios = {}
    for place in places_in(area):
        above, beside = (sheet, area.top - 1, place[2]), (sheet, place[1], area.left - 1)
        if has_two:
            scenarios[place] = Scenario((sheet, area.top - 1, area.left - 1), (above, beside))
        else:
            scenarios[place] = Scenario(beside, (above,)) if is_by_row else Scenario(above, (beside,))
    return DataTable(() if any(deleted) else inputs, scenarios)


def from_libreoffice(formulas: Mapping[Place, Entry]) -> list[DataTable]:
    """The tables as LibreOffice stores them.

    Each cell has a formula that names the output, and then each input with the cell whose value it takes.
    """
    tables: dict[tuple[Place, ...], dict[Place, Scenario]] = defaultdict(dict)
    for place, entry in formulas.items():
        if (call := OPERATIONS.fullmatch(entry.text)) and len(named := _places(place[0], call[1].split(","))) in (3, 5):
            tables[named[1::2]][place] = Scenario(named[0], named[2::2])
    return [DataTable(*each) for each in tables.items()]


def _places(sheet: str, references: list[str]) -> tuple[Place, ...]:
    """The cells that the references name. Empty unless each is a cell."""
    areas = [area for area in map(parse_area, references) if area and area.is_one_cell]
    return tuple((area.sheet or sheet, area.top, area.left) for area in areas) if len(areas) == len(references) else ()
