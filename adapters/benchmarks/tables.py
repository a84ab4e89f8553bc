"""Tables as people save them: CSV or xlsx, with any usual separator, letter case, title and blank rows."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adapters.benchmarks.files import MAX_SETTINGS_BYTES, read_text, reading
from domain.errors import BadInput

SEPARATORS = ",;\t|"
MAX_ROWS_ABOVE_HEADER = 30
MAX_ROWS = 200_000
MAX_COLUMNS = 200


@dataclass(frozen=True)
class Row:
    place: str
    """The file and row, for a message."""
    cells: dict[str, str]
    """By column. Empty cells are left out."""
    has_decimal_commas: bool

    def number(self, column: str) -> str:
        """The cell as Python writes numbers, where it is one. Refuses one that could be read in two ways."""
        text = self.cells[column].replace("\u2212", "-").replace("\u00a0", " ")
        text = re.sub(r"^\((.*\d.*)\)$", r"-\1", text)
        if re.fullmatch(
            r"-?[1-9]\d{0,2},\d{3} ?%?" if not self.has_decimal_commas else r"-?[1-9]\d{0,2}[.,]\d{3} ?%?", text
        ):
            raise BadInput(
                f"{self.place}: '{text}' under {column} could be in thousands or have decimals. Write it with no "
                "thousands separator, or with another number of decimals."
            )
        if re.fullmatch(r"-?\d{1,3}([. ']\d{3})+,\d+ ?%?|-?\d+,\d+ ?%?", text):
            return re.sub(r"[. ']", "", text).replace(",", ".")
        return re.sub(r"[, ']", "", text) if re.fullmatch(r"-?\d{1,3}([, ']\d{3})+(\.\d+)?", text) else text


def column_name(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def read_table(
    path: Path, required: Collection[str], aliases: Mapping[str, str], optional: Collection[str] = ()
) -> list[Row]:
    """The header is the row with the most known columns, since a title may itself be the name of one."""
    known = {*required, *optional}
    headers = [
        (len(known.intersection(columns)), columns, grid[number:], number, separator == ";")
        for separator, grid in _readings(path)
        for number, headings in enumerate(grid[:MAX_ROWS_ABOVE_HEADER], 1)
        if set(required) <= set(columns := [aliases.get(name, name) for name in map(column_name, headings)])
    ]
    if headers:
        return list(_rows(path, *max(headers, key=lambda header: header[0])[1:]))
    raise BadInput(f"{path}: no row names the columns {', '.join(required)}. Add them, or close a stray quote mark.")


def _rows(path: Path, columns: list[str], grid: Sequence[list[str]], header: int, commas: bool) -> Iterator[Row]:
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
            yield Row(f"{path}: row {number}", filled, commas)


def _readings(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Each way in which the file may be a table: by each separator, or each sheet."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        yield from (("", sheet) for sheet in _sheets(path))
        return
    text = read_text(path)
    for separator in SEPARATORS:
        # Under the wrong separator, the quote marks of a sound table are out of place too.
        with suppress(csv.Error):
            yield (
                separator,
                list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)),
            )


def _sheets(path: Path) -> list[list[list[str]]]:
    import openpyxl

    with reading():
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise BadInput(f"{path} is over the limit of {MAX_SETTINGS_BYTES // 2**20} MB. Make it smaller.")
        try:
            saved, written = (openpyxl.load_workbook(path, data_only=values) for values in (True, False))
        except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
            raise BadInput(f"{path} is not a workbook: {error}. Save it again as xlsx or CSV.") from None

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
