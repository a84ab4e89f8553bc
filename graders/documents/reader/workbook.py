"""Workbooks: every cell with its formula and its recalculated value."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from openpyxl.styles.numbers import is_date_format
from openpyxl.utils.datetime import from_excel

from .. import limits
from ..cells import STRING, Area, Cell, Value, agree, column_letters, is_error
from ..document import Document, Part, some
from .calculation.close_calls import SHORTFALL
from .calculation.loading import defined_names, load, model_of
from .calculation.model import Entry, WorkbookModel
from .calculation.recalculation import recalculated
from .formats import opening
from .image import embedded
from .spreadsheets import as_xlsx
from .values import Place

LAST_DATE = 2_957_003
LITERALS = rf"((?:{STRING}|[\\_].|[ AFPQ])*)"
PERIOD = re.compile(rf"{LITERALS}(0+|#+0?|General|yyyy|yy){LITERALS}")


def read(path: Path) -> Document:
    is_converted = path.suffix in (".xls", ".ods")
    path, original = as_xlsx(path) if is_converted else (path, None)
    with opening("a workbook"):
        limits.check_cells(_count_cells(path))
        book = load(path)
        model = model_of(path, book, original)
    written = {(sheet.title, *at): cell for sheet in book.worksheets for at, cell in sorted(sheet._cells.items())}
    cells = list(_cells(model, written, book.epoch, is_converted))
    comments = [
        Part(f"{sheet}!{cell.coordinate} comment", cell.comment.text)
        for (sheet, _, _), cell in written.items()
        if cell.comment
    ]
    pictures, notes = embedded((sheet.title, image._data()) for sheet in book.worksheets for image in sheet._images)
    rows = groupby((cell for cell in cells if cell.shown), key=lambda cell: f"{cell.sheet} row {cell.row}")
    return Document(
        parts=[*(Part(cell.locator, cell.described) for cell in cells), *comments],
        pictures=pictures,
        notes=[*_notes(book, cells), *notes],
        unread=[cell.locator for cell in cells if not cell.is_known],
        shown=[*(Part(locator, " | ".join(cell.shown for cell in row)) for locator, row in rows), *comments],
        sheets=[sheet.title for sheet in book.worksheets] or book.sheetnames,
        cells=cells,
        merged=list(_merged(book)),
        names=defined_names(book),
    )


def _count_cells(path: Path) -> int:
    """Counts cells without parsing, which would take minutes for a workbook far over the limit."""
    with zipfile.ZipFile(path) as archive:
        return sum(archive.read(name).count(b"</c>") for name in archive.namelist() if "worksheets/" in name)


def _cells(model: WorkbookModel, written: Mapping[Place, Any], epoch: datetime, is_converted: bool) -> Iterator[Cell]:
    entries, results = recalculated(model)
    formulas = dict(_formulas(model, entries))
    margin = SHORTFALL if model.iterates else 1e-6
    order = {name: index for index, name in enumerate(model.sheets)}
    for place in sorted({*model.constants, *results}, key=lambda place: (order[place[0]], place)):
        style = written[place].number_format if place in written else "General"
        if place in results:
            value, basis, doubt = results[place]
            kept = model.saved.get(place, value)
            agrees = agree(kept, value, margin) or (is_error(kept) and is_error(value))
            if is_converted and not agrees:
                value, basis, doubt, agrees = kept, "unverified", "the conversion may have changed its meaning", True
            stale = None if agrees else _shown(kept, style, epoch)
            shown, printed = _shown(value, style, epoch), _printed(value, style, epoch)
            yield Cell(*place, value, shown, formulas[place], basis, stale, doubt, printed, style)
        elif (value := model.constants[place]) != "":
            yield Cell(
                *place, value, _shown(value, style, epoch), printed=_printed(value, style, epoch), number_format=style
            )


def _formulas(model: WorkbookModel, entries: Mapping[Place, Entry]) -> Iterator[tuple[Place, str]]:
    """Each cell's formula as Excel shows it: an array formula or a data table in braces, and in each of its cells."""
    for anchor, entry in entries.items():
        text = f"{{={entry.text}}}" if entry.is_array else f"={entry.text}"
        yield from ((place, text) for place in entry.places(anchor))
    for inputs, cells in model.data_tables:
        addresses = ",".join(f"{column_letters(column)}{row}" for _, row, column in inputs)
        yield from ((place, f"{{=TABLE({addresses})}}") for place in cells)


def _merged(book: Any) -> Iterator[Area]:
    """The merged ranges. Text that is centred across a selection looks the same, and so counts too."""
    for sheet in book.worksheets:
        for each in sheet.merged_cells.ranges:
            yield Area(sheet.title, each.min_row, each.min_col, each.max_row, each.max_col)
        for (row, left), cell in sheet._cells.items():
            if cell.value is not None and _is_centred_across(cell):
                right = left
                while (
                    (beside := sheet._cells.get((row, right + 1)))
                    and beside.value is None
                    and _is_centred_across(beside)
                ):
                    right += 1
                yield Area(sheet.title, row, left, row, right)


def _is_centred_across(cell: Any) -> bool:
    return bool(cell.has_style and cell.alignment.horizontal == "centerContinuous")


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


def _printed(value: Value, style: str, epoch: datetime) -> str | None:
    if not (isinstance(value, float) and value.is_integer() and (parts := _period_format(style))):
        return None
    before, code, after = parts
    if "y" not in code:
        return f"{before}{value:.0f}{after}"
    return f"{before}{str(from_excel(value, epoch).year)[-len(code) :]}{after}" if 1 <= value <= LAST_DATE else None


@cache
def _period_format(style: str) -> tuple[str, ...]:
    """The text before and after a whole number or a year, and the code for that. Empty for any other format."""
    match = PERIOD.fullmatch(style.partition(";")[0])
    parts = tuple(re.sub(r'_.|["\\]', "", each) for each in match.groups()) if match else ()
    return parts if re.search(r"[^\W\d]", "".join(parts).replace("General", "")) else ()


def _notes(book: Any, cells: Sequence[Cell]) -> Iterator[str]:
    listed = {
        "Saved values that disagree with the recalculated ones": [c.locator for c in cells if c.stale is not None],
        "Resting on saved values from outside the workbook": [c.locator for c in cells if c.basis == "external"],
        "Not computed, so shown as they were saved": [c.locator for c in cells if c.basis == "unverified"],
        "Not computed, and with no saved value": [c.locator for c in cells if c.basis == "unknown"],
        "Formulas that end in an error": [c.locator for c in cells if c.formula and is_error(c.value)],
        "Hidden sheets": [sheet.title for sheet in book.worksheets if sheet.sheet_state != "visible"],
        "Sheets with charts, which were not read": [name for name in book.sheetnames if book[name]._charts],
    }
    return (f"{title}: {some(places)}." for title, places in listed.items() if places)
