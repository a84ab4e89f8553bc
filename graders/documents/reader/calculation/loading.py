"""Makes the model of a workbook from its file."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.datetime import MAC_EPOCH, from_ISO8601, to_excel
from openpyxl.workbook.properties import CalcProperties
from openpyxl.worksheet.formula import ArrayFormula, DataTableFormula
from openpyxl.worksheet.worksheet import Worksheet
from openpyxl.xml.constants import ARC_CORE, DCTERMS_NS
from openpyxl.xml.functions import fromstring

from ... import limits
from ...cells import Area, Value, parse_area
from ..values import Place, stored_values
from . import data_tables
from .model import Entry, NamedTable, WorkbookModel, first_place, places_in


def load(path: Path) -> Any:
    # openpyxl would make and style every cell of a merged range, which takes minutes where whole rows are merged.
    clean, Worksheet._clean_merge_range = Worksheet._clean_merge_range, lambda *_: None
    try:
        return openpyxl.load_workbook(path)
    finally:
        Worksheet._clean_merge_range = clean


def model_of(path: Path, book: Any, original: Mapping[Place, Value] | None = None) -> WorkbookModel:
    """The model of a `book` from `load`. `original` has the values of the file that it was converted from."""
    stored, formulas, what_ifs = stored_values(path), dict[Place, Entry](), []
    for sheet in book.worksheets:
        # `iter_rows` would make every cell up to the last, and one stray cell can be a million rows down.
        for (row, column), cell in sheet._cells.items():
            if isinstance(cell.value, DataTableFormula):
                what_ifs.append((_area(sheet.title, cell.value.ref), cell.value))
            # Excel gives an empty formula to each cell that a volatile one spills into.
            elif cell.data_type == "f" and cell.value != "=":
                formulas[sheet.title, row, column] = _entry(cell.value)
    areas = [entry.area(place) for place, entry in formulas.items() if entry.is_array] + [each for each, _ in what_ifs]
    limits.check_cells(sum(area.size for area in areas))
    calculated = {*formulas, *(place for area in areas for place in places_in(area))}
    operations = data_tables.from_libreoffice(formulas)
    for place in (place for table in operations for place in table.cells):
        # What LibreOffice saves for these is often the base case.
        stored.values.pop(place, None)
        del formulas[place]
    saved = {place: value for place, value in (original or stored.values).items() if place in calculated}
    # XlsxWriter saves 0 for every formula, which is no value at all.
    if not any(saved.values()):
        saved = {}
    settings = book.calculation or CalcProperties()
    with zipfile.ZipFile(path) as archive:
        return WorkbookModel(
            sheets=[sheet.title for sheet in book.worksheets],
            constants={place: value for place, value in stored.values.items() if place not in calculated},
            formulas=formulas,
            saved=saved,
            spilling=sorted(place for place in stored.dynamic if place in formulas and formulas[place].is_array),
            data_tables=[*(data_tables.from_excel(*each) for each in what_ifs), *operations],
            names={name.lower(): meaning for name, meaning in defined_names(book).items()},
            tables=dict(_named_tables(book)),
            hidden_rows={
                sheet.title: {row for row, style in sheet.row_dimensions.items() if style.hidden}
                for sheet in book.worksheets
            },
            filtered={sheet.title for sheet in book.worksheets if _is_filtered(sheet)},
            lotus={sheet.title for sheet in book.worksheets if sheet.sheet_properties.transitionEvaluation},
            linked=dict(_linked(book)),
            saved_at=None if saved else _saved_at(archive, book),
            iterates=bool(settings.iterate),
            is_1904=book.epoch == MAC_EPOCH,
            has_macros=any(name.endswith("vbaProject.bin") for name in archive.namelist()),
            rounds_to_formats=settings.fullPrecision is False,
        )


def defined_names(book: Any) -> dict[str, str]:
    """What each name refers to. One that is local to a sheet is under `Sheet!name`."""
    names = {name: defined.attr_text or "" for name, defined in book.defined_names.items()}
    for sheet in book.worksheets:
        names |= {f"{sheet.title}!{name}": defined.attr_text or "" for name, defined in sheet.defined_names.items()}
    return names


def _area(sheet: str, reference: str) -> Area:
    if not (area := parse_area(reference)):
        raise ValueError(f"'{reference}' is not a range")
    return area._replace(sheet=sheet)


def _entry(written: str | ArrayFormula) -> Entry:
    if isinstance(written, str):
        return Entry(written.removeprefix("="))
    _, top, left, bottom, right = _area("", written.ref)
    return Entry(written.text.removeprefix("="), True, bottom - top + 1, right - left + 1)


def _named_tables(book: Any) -> Iterator[tuple[str, NamedTable]]:
    for sheet in book.worksheets:
        for table in sheet.tables.values():
            area, columns = _area(sheet.title, table.ref), [column.name for column in table.tableColumns]
            header_rows = 1 if table.headerRowCount is None else table.headerRowCount
            yield table.displayName.lower(), NamedTable(area, columns, header_rows, table.totalsRowCount or 0)


def _is_filtered(sheet: Any) -> bool:
    filters = [sheet.auto_filter, *(table.autoFilter for table in sheet.tables.values())]
    return any(each is not None and each.filterColumn for each in filters)


def _linked(book: Any) -> Iterator[tuple[Place, Value]]:
    for number, link in enumerate(book._external_links, 1):
        other = link.externalBook
        if other is None or other.sheetNames is None or other.sheetDataSet is None:
            continue
        for data in other.sheetDataSet.sheetData:
            for cell in (cell for row in data.row for cell in row.cell if cell.v is not None):
                with suppress(IndexError, TypeError, ValueError):
                    area = _area(f"[{number}]{other.sheetNames.sheetName[data.sheetId]}".lower(), cell.r)
                    value = cell.v if cell.t in ("s", "str", "e") else cell.v == "1" if cell.t == "b" else float(cell.v)
                    yield first_place(area), value


def _saved_at(archive: zipfile.ZipFile, book: Any) -> float | None:
    """When the file was saved. Not from openpyxl, which gives the present time where the file gives none."""
    with suppress(KeyError, ValueError):
        if written := fromstring(archive.read(ARC_CORE)).findtext(f"{{{DCTERMS_NS}}}modified"):
            return float(to_excel(from_ISO8601(written), book.epoch))
    return None
