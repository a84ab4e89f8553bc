"""Workbooks: every cell with its formula and its recalculated value."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.styles.numbers import is_date_format
from openpyxl.utils.datetime import from_excel
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.formula import ArrayFormula, DataTableFormula

from .. import limits
from ..cells import STRING, Cell, Value, agree, is_error
from ..document import Document, Part, Unreadable, some
from .damage import opening
from .image import embedded
from .recalculation import DATA_TABLE, Recalculation
from .values import Place, filled_cells, plain, saved_values

LAST_DATE = 2_957_003


def read(path: Path) -> Document:
    with opening("a workbook"):
        _check_cells(_count_cells(path))
        book = openpyxl.load_workbook(path)
        saved = saved_values(path)
    written = filled_cells(book)
    cells = list(_cells(path, book, written, saved))
    comments = [
        Part(f"{sheet}!{cell.coordinate} comment", cell.comment.text)
        for (sheet, _, _), cell in written.items()
        if cell.comment
    ]
    pictures, notes = embedded((sheet.title, image._data()) for sheet in book.worksheets for image in sheet._images)
    names = {name: defined.attr_text for name, defined in book.defined_names.items()}
    for sheet in book.worksheets:
        names |= {f"{sheet.title}!{name}": defined.attr_text for name, defined in sheet.defined_names.items()}
    rows = groupby((cell for cell in cells if cell.shown), key=lambda cell: f"{cell.sheet} row {cell.row}")
    return Document(
        parts=[*(Part(cell.locator, cell.described) for cell in cells), *comments],
        pictures=pictures,
        notes=[*_notes(book, cells), *notes],
        unread=[cell.locator for cell in cells if cell.basis == "unknown"],
        shown=[*(Part(locator, " | ".join(cell.shown for cell in row)) for locator, row in rows), *comments],
        sheets=[sheet.title for sheet in book.worksheets] or book.sheetnames,
        cells=cells,
        names=names,
    )


def _count_cells(path: Path) -> int:
    """Without parsing, which would take minutes for a workbook far over the limit."""
    with zipfile.ZipFile(path) as archive:
        return sum(archive.read(name).count(b"</c>") for name in archive.namelist() if "worksheets/" in name)


def _check_cells(count: int) -> None:
    if count > limits.CELLS:
        raise Unreadable(f"it is over the limit of {limits.CELLS:,} cells")


def _cells(path: Path, book: Any, written: Mapping[Place, Any], values: Mapping[Place, Value]) -> Iterator[Cell]:
    formulas = dict(_formulas(written))
    saved = {place: values[place] for place in formulas if values.get(place) is not None}
    # XlsxWriter saves 0 for every formula, which is no value at all.
    if all(value == 0 for value in saved.values()):
        saved = {}
    # Iteration stops when a round moves little, so two programs end at slightly different values.
    margin = 10 * min(book.calculation.iterateDelta or 0.001, 0.001) if book.calculation.iterate else 1e-6
    results = Recalculation(path, formulas, saved, margin).results() if formulas else {}
    order = {name: index for index, name in enumerate(book.sheetnames)}
    for place in sorted({*written, *formulas}, key=lambda place: (order[place[0]], place)):
        style = written[place].number_format if place in written else "General"
        if place in results:
            value, basis = results[place]
            kept = saved.get(place, value)
            agrees = agree(kept, value, margin) or (is_error(kept) and is_error(value))
            stale = None if agrees else _shown(kept, style, book.epoch)
            yield Cell(*place, value, _shown(value, style, book.epoch), formulas[place], basis, stale)
        elif (value := plain(written[place].value, book.epoch)) not in (None, ""):
            yield Cell(*place, value, _shown(value, style, book.epoch))


def _formulas(written: Mapping[Place, Any]) -> Iterator[tuple[Place, str]]:
    """An array formula or a data table is stored in its first cell, and is given here to all of its cells."""
    count = 0
    for place, cell in written.items():
        entry = cell.value
        if isinstance(entry, ArrayFormula | DataTableFormula):
            area = CellRange(entry.ref)
            count += area.size["rows"] * area.size["columns"]
            _check_cells(count)
            if isinstance(entry, ArrayFormula):
                text = f"{{{entry.text}}}"
            else:
                text = f"{DATA_TABLE}{','.join(filter(None, (entry.r1, entry.r2)))})}}"
            yield from (((place[0], row, column), text) for row, column in area.cells)
        elif cell.data_type == "f":
            yield place, entry


def _shown(value: Value, style: str, epoch: datetime) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, float):
        return value or ""
    if is_date_format(style) and 0 <= value <= LAST_DATE:
        return str(from_excel(value, epoch)).removesuffix(" 00:00:00")
    # After a backslash, an underscore or a star, a sign is only printed or padded for, and scales nothing.
    is_percent = "%" in re.sub(rf"{STRING}|[\\_*].", "", style)
    return f"{value * 100:.12g}%" if is_percent else f"{value:.15g}"


def _notes(book: Any, cells: Sequence[Cell]) -> Iterator[str]:
    listed = {
        "Saved values that disagree with the recalculated ones": [c.locator for c in cells if c.stale is not None],
        "Unverified, as they rest on saved values": [c.locator for c in cells if c.basis == "unverified"],
        "Not computed, and with no saved value": [c.locator for c in cells if c.basis == "unknown"],
        "Formulas that end in an error": [c.locator for c in cells if c.formula and is_error(c.value)],
        "Hidden sheets": [sheet.title for sheet in book.worksheets if sheet.sheet_state != "visible"],
        "Sheets with charts, which were not read": [name for name in book.sheetnames if book[name]._charts],
    }
    return (f"{title}: {some(places)}." for title, places in listed.items() if places)
