"""The values that a workbook's file holds, exactly as they are stored."""

import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import coordinate_to_tuple
from openpyxl.utils.datetime import from_ISO8601, to_excel
from openpyxl.xml.constants import SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from ..cells import Value

ROW, CELL, VALUE, INLINE, RUN, TEXT = (f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "c", "v", "is", "r", "t"))

Place = tuple[str, int, int]
"""A sheet's name as it is written, a row and a column."""


class Stored(NamedTuple):
    sheets: list[str]
    values: dict[Place, Value]
    """Typed in, or saved for a formula."""
    dynamic: set[Place]
    """The cells that are marked as holding a formula that spills."""


def stored_values(path: Path) -> Stored:
    """Reads the values from the XML.

    openpyxl's cells round dates, drop the mark of a spill, and take empty text for no value.
    """
    reader, stored = ExcelReader(path, read_only=True, keep_links=False), Stored([], {}, set())
    with reader.archive as archive:
        reader.read_manifest()
        reader.read_strings()
        reader.read_workbook()
        for sheet, link in reader.parser.find_sheets():
            stored.sheets.append(sheet.name)
            if link.target in reader.valid_files:
                _add_sheet(stored, archive.open(link.target), reader.shared_strings, reader.wb.epoch)
    return stored


def _add_sheet(stored: Stored, xml: Any, strings: Sequence[str], epoch: datetime) -> None:
    sheet, row = stored.sheets[-1], 0
    for element in (each for _, each in iterparse(xml) if each.tag == ROW):
        # A row or a cell that gives no position follows the one before it.
        row, column = int(float(element.get("r", row + 1))), 0
        for cell in element.findall(CELL):
            row, column = coordinate_to_tuple(at) if (at := cell.get("r")) else (row, column + 1)
            if len(cell) and (value := _value(cell, strings, epoch)) is not None:
                stored.values[sheet, row, column] = value
            if cell.get("cm"):
                stored.dynamic.add((sheet, row, column))
        element.clear()


def _value(cell: Any, strings: Sequence[str], epoch: datetime) -> Value:
    kind, text = cell.get("t"), cell.findtext(VALUE)
    if kind == "inlineStr":
        pieces = [*cell.findall(f"{INLINE}/{TEXT}"), *cell.findall(f"{INLINE}/{RUN}/{TEXT}")]
        return "".join(each.text or "" for each in pieces) or None
    if kind == "str" or not text:
        return text if kind == "str" else None
    if kind == "s":
        return strings[int(text)]
    if kind == "b":
        return text in ("1", "true")
    if kind == "e":
        return str(text)
    number = float(to_excel(from_ISO8601(text), epoch) if kind == "d" else text)
    return number if math.isfinite(number) else "#NUM!"
