"""Tables as people save them: CSV or xlsx, with any usual separator, letter case, title and blank rows.

Also those that programs write: JSONL, a JSON list and Parquet.
"""

import csv
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tieout.adapters.tasks.files import MAX_DATA_BYTES, MAX_SETTINGS_BYTES, check_size, read_records, read_text, reading
from tieout.domain.delimited import delimiter_by_header, read_rows
from tieout.domain.errors import BadInput

RECORD_SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
MAX_ROWS_ABOVE_HEADER = 30
MAX_ROWS = 200_000
MAX_COLUMNS = 200

Grid = list[list[str]]


@dataclass(frozen=True)
class NamedRow:
    place: str
    """The file and row, for a message."""
    cells: dict[str, str]
    """By column. Empty cells are left out."""
    has_decimal_commas: bool
    columns: Sequence[str] = ()
    """All that the table has."""

    def number(self, column: str) -> str:
        """The cell as Python writes numbers, where it is one. Refuses one that could be read in two ways."""
        text = self.cells[column].replace("\u2212", "-").replace("\u00a0", " ")
        text = re.sub(r"^\((.*\d.*)\)$", r"-\1", text)
        mark = "[.,]" if self.has_decimal_commas else ","
        if re.fullmatch(rf"-?[1-9]\d{{0,2}}{mark}\d{{3}} ?%?", text):
            raise BadInput(
                f"{self.place}: '{text}' under {column} could be in thousands or have decimals. Write it with no "
                "thousands separator, or with another number of decimals."
            )
        if re.fullmatch(r"-?\d{1,3}([. ']\d{3})+,\d+ ?%?|-?\d+,\d+ ?%?", text):
            return re.sub(r"[. ']", "", text).replace(",", ".")
        return re.sub(r"[, ']", "", text) if re.fullmatch(r"-?\d{1,3}([, ']\d{3})+(\.\d+)?", text) else text


def column_name(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


@reading()
def read_table(
    path: Path,
    required: Collection[str],
    aliases: Mapping[str, str],
    optional: Collection[str] = (),
    max_bytes: int = MAX_SETTINGS_BYTES,
) -> list[NamedRow]:
    """The rows of a table in any of these formats.

    The header is the row with the most known columns, since a title may itself be the name of one.
    """
    known = {*required, *optional}

    def columns_in(headings: Sequence[str]) -> list[str]:
        return [aliases.get(name, name) for name in map(column_name, headings)]

    def fit(grid: Grid) -> tuple[int, ...]:
        """Of its header, how many columns are known and how many it has. Empty where it has no header."""
        headers = (columns for columns in map(columns_in, grid[:MAX_ROWS_ABOVE_HEADER]) if {*required} <= {*columns})
        return max(((len(known.intersection(each)), sum(map(bool, each))) for each in headers), default=())

    check_size(path, max_bytes)
    if path.suffix.lower() in RECORD_SUFFIXES:
        return _rows_of_records(path, required, aliases)
    delimiter, grids = ("", _sheets(path)) if path.suffix.lower() in WORKBOOK_SUFFIXES else _delimited(path, fit)
    if not (best := max(map(fit, grids), default=())):
        lacking = f"no row names the columns {', '.join(required)}" if required else "it is not a table with headings"
        raise BadInput(f"{path}: {lacking}. Add them, or close a stray quote mark.")
    grid, *rivals = [each for each in grids if fit(each) == best]
    if rivals:
        raise BadInput(f"{path} has more than one sheet with these columns. Put all rows on one, or remove the others.")
    header = next(number for number, row in enumerate(grid, 1) if fit([row]) == best)
    return list(_rows(path, columns_in(grid[header - 1]), grid[header:], header, delimiter == ";"))


def _rows(path: Path, columns: list[str], grid: Grid, header: int, commas: bool) -> Iterator[NamedRow]:
    for name, count in Counter(filter(None, columns)).items():
        if count > 1:
            raise BadInput(f"{path}: row {header} has {count} columns for '{name}'. Keep one.")
    for number, cells in enumerate(grid, header + 1):
        texts = [cell.strip() for cell in cells]
        if any(texts[len(columns) :]):
            raise BadInput(
                f"{path}: row {number} has more cells than headings. Put quotes around text that holds the separator."
            )
        if any(text and not name for name, text in zip(columns[1:], texts[1:], strict=False)):
            raise BadInput(f"{path}: row {number} has a value in a column with no heading. Give that column one.")
        if filled := {name: text for name, text in zip(columns, texts, strict=False) if name and text}:
            yield NamedRow(f"{path}: row {number}", filled, commas, columns)


def _rows_of_records(path: Path, required: Collection[str], aliases: Mapping[str, str]) -> list[NamedRow]:
    """A value that is a list or an object becomes its JSON."""

    def text(value: object) -> str:
        if isinstance(value, dict | list | bool):
            return json.dumps(value, ensure_ascii=False, default=str)
        return "" if value is None else str(value).strip()

    records = read_records(path)
    for place in (place for place, record in records.items() if not isinstance(record, dict)):
        raise BadInput(f"{place} is not an object with a key for each column. Make it one.")
    names = {key: aliases.get(name := column_name(key), name) for record in records.values() for key in record}
    columns = list(dict.fromkeys(names.values()))
    for missing in (name for name in required if name not in columns):
        raise BadInput(f"{path} has no column '{missing}'. Add it.")
    rows = []
    for place, record in records.items():
        if len({names[key] for key in record}) < len(record):
            raise BadInput(f"{place} has two keys that differ only in case or spelling. Keep one.")
        if cells := {names[key]: cell for key, value in record.items() if (cell := text(value))}:
            rows.append(NamedRow(place, cells, False, columns))
    return rows


def _delimited(path: Path, fit: Callable[[Grid], tuple[int, ...]]) -> tuple[str, list[Grid]]:
    text = read_text(path, MAX_DATA_BYTES)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines = io.StringIO(text).readlines()
    rows = read_rows(lines, delimiter_by_header(lines, fit), strict=True)
    try:
        return rows.dialect.delimiter, [list(rows)]
    except csv.Error:
        raise BadInput(
            f"{path}: a quote mark is out of place by line {rows.line_num}. Close it, or double it."
        ) from None


def _sheets(path: Path) -> list[Grid]:
    import openpyxl

    try:
        saved, written = (openpyxl.load_workbook(path, data_only=values) for values in (True, False))
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise BadInput(f"{path} is not a workbook: {error}. Save it again as xlsx or CSV.") from None
    for sheet in saved.worksheets:
        # Only the cells that the file holds: formatting alone can stretch a sheet to a million rows.
        if any(
            cell.value is not None and (row > MAX_ROWS or column > MAX_COLUMNS)
            for (row, column), cell in sheet._cells.items()
        ):
            raise BadInput(f"{path} is over the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS} columns. Save it as CSV.")

    def text(cell: Any) -> str:
        if cell.value is None and written[cell.parent.title][cell.coordinate].value is not None:
            raise BadInput(f"{path}: the formula in {cell.coordinate} has no saved value. Open and save the workbook.")
        if isinstance(cell.value, int | float) and "%" in cell.number_format:
            return f"{cell.value * 100:.12g}%"
        return "" if cell.value is None else str(cell.value)

    return [
        [
            list(map(text, row))
            for row in sheet.iter_rows(max_row=min(sheet.max_row, MAX_ROWS), max_col=min(sheet.max_column, MAX_COLUMNS))
        ]
        for sheet in saved.worksheets
    ]
