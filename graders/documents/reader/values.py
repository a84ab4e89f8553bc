"""The values that a workbook has saved in its cells."""

import math
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.datetime import to_excel

from ..cells import Value

Place = tuple[str, int, int]
"""A sheet's name as it is written, a row and a column."""


def filled_cells(book: Any) -> dict[Place, Any]:
    # `iter_rows` would make every cell up to the last, and one stray cell can be a million rows down.
    return {(sheet.title, *at): cell for sheet in book.worksheets for at, cell in sorted(sheet._cells.items())}


def saved_values(path: Path) -> dict[Place, Value]:
    book = openpyxl.load_workbook(path, data_only=True)
    return {place: plain(cell.value, book.epoch) for place, cell in filled_cells(book).items()}


def plain(value: Any, epoch: datetime) -> Value:
    if isinstance(value, date | time | timedelta):
        return float(to_excel(value, epoch))
    if value is None or isinstance(value, bool | str):
        return value
    return float(value) if math.isfinite(value) else "#NUM!"
