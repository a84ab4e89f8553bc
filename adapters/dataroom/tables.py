"""The tables of a data room, less the rows that were not yet known at its cutoff."""

import csv
import io
import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import date
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from tieout.domain.dataroom import is_after
from tieout.domain.delimited import delimiter_by_header, read_rows
from tieout.domain.errors import BadInput, suggest

SUFFIXES = (".csv", ".tsv", ".parquet")
# Not 0700, which is a code.
NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d+)?")


class DataroomTable(NamedTuple):
    columns: list[str]
    rows: list[list[str]]

    def as_csv(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([self.columns, *self.rows])
        return text.getvalue()

    def as_parquet(self) -> bytes:
        kinds = [{"TEXT": str, "INTEGER": int, "REAL": float}[each] for each in self.types()]
        rows = [[kind(cell) if cell else None for kind, cell in zip(kinds, row, strict=True)] for row in self.rows]
        return parquet_bytes(self.columns, rows)

    def types(self) -> list[str]:
        """Each column's type in SQL."""
        return [_type([row[index] for row in self.rows if row[index]]) for index in range(len(self.columns))]


def is_table(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def load_table(path: str, file: Path, date_column: str | None = None, cutoff: str | None = None) -> DataroomTable:
    """`path` is its name in the data room. Raises BadInput."""
    try:
        if not (grid := _parquet(file) if path.lower().endswith(".parquet") else _separated(file)):
            raise ValueError("it is empty")
        columns, *rows = grid
        rows = [row + [""] * (len(columns) - len(row)) for row in rows]
        if any(cell for row in rows for cell in row[len(columns) :]):
            raise ValueError("a row has more cells than there are headings")
    except (ValueError, csv.Error) as error:
        raise BadInput(f"{path} is not a table: {error}. Save it as CSV in UTF-8, with headings in row 1.") from None
    if date_column:
        if date_column not in columns:
            raise BadInput(f"{path} has no column '{date_column}'. {suggest(date_column, columns)}")
        index = columns.index(date_column)
        try:
            dates = {row[index] for row in rows} - {""}
            later = {each for each in dates if is_after(each, cutoff or "9999-01")}
        except ValueError as error:
            raise BadInput(f"{path}: under {date_column}, {error}") from None
        rows = [row for row in rows if row[index] not in later]
    return DataroomTable(columns, [row[: len(columns)] for row in rows])


def write_database(tables: Mapping[str, DataroomTable], file: Path) -> None:
    with closing(sqlite3.connect(file)) as database, database:
        for name, table in tables.items():
            columns = zip(distinct(table.columns), table.types(), strict=True)
            database.execute(f"CREATE TABLE {quoted(name)} ({', '.join(f'{quoted(c)} {t}' for c, t in columns)})")
            insert = f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * len(table.columns))})"
            database.executemany(insert, ([cell or None for cell in row] for row in table.rows))


def parquet_bytes(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> bytes:
    import pyarrow
    from pyarrow import parquet

    values = {name: [row[index] for row in rows] for index, name in enumerate(distinct(columns))}
    for name, cells in values.items():
        # A column of SQLite's can mix text and numbers, and one of Parquet's cannot.
        if any(isinstance(cell, str) for cell in cells):
            values[name] = [None if cell is None else str(cell) for cell in cells]
    content = io.BytesIO()
    parquet.write_table(pyarrow.table(values), content)
    return content.getvalue()


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with a number after each that SQL would take for an earlier one."""
    kept: dict[str, str] = {}
    for name in names:
        name = name or "column"
        numbered = (f"{name}_{number}" if number > 1 else name for number in range(1, len(names) + 2))
        free = next(each for each in numbered if each.lower() not in kept)
        kept[free.lower()] = free
    return list(kept.values())


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _type(cells: Sequence[str]) -> str:
    if not cells or not all(map(NUMBER.fullmatch, cells)):
        return "TEXT"
    return "INTEGER" if all(cell.lstrip("-").isdigit() for cell in cells) else "REAL"


def _separated(file: Path) -> list[list[str]]:
    with file.open(encoding="utf-8-sig", newline="") as text:
        lines = list(dropwhile(str.isspace, text))
    rows = read_rows(lines, delimiter_by_header(lines[:1], lambda first: tuple(map(len, first))))
    return [cells for row in rows if any(cells := [cell.strip() for cell in row])]


def _parquet(file: Path) -> list[list[str]]:
    from pyarrow import parquet

    def written(value: object) -> str:
        if value is None or value != value:
            return ""
        return value.isoformat() if isinstance(value, date) else str(value)

    try:
        table = parquet.read_table(file)
    except OSError as error:
        # Arrow says so of a damaged file too, but with no number.
        if error.errno:
            raise
        raise ValueError("it is damaged") from None
    columns = [list(map(written, column.to_pylist())) for column in table.columns]
    return [table.column_names, *map(list, zip(*columns, strict=True))]
