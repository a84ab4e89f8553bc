"""CSV and TSV files: each row as it is written, and its fields as the cells of one table."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import overload

from tieout.domain.delimited import delimiter_by_shape, read_rows

from .document import Document, Part, Row, TableCell, Unreadable

DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)


def read_delimited(lines: Sequence[str]) -> Document:
    declared = DECLARED.fullmatch(lines[0])
    passages, filled, start = [], [], 0
    try:
        delimiter = declared[1] if declared else delimiter_by_shape(lines)
        rows = read_rows(lines, delimiter)
        for index, fields in enumerate(rows):
            passages.append(Part(f"row {index + 1}", "\n".join(lines[start : rows.line_num])))
            start = rows.line_num
            if any(map(str.strip, fields)) and (index or not declared):
                filled.append(index)
    except csv.Error:
        raise Unreadable(f"it has a field over the limit of {csv.field_size_limit():,} characters") from None
    parts = [part for part in passages if part.text.strip()]
    return Document(parts, shown=passages, tables=[_Rows(passages, filled, delimiter)] if filled else [])


class _Rows(Sequence[Row]):
    """Makes a row's cells when they are asked for, since they take many times the memory of its text."""

    def __init__(self, passages: Sequence[Part], filled: Sequence[int], delimiter: str) -> None:
        self._passages = passages
        self._filled = filled
        self._delimiter = delimiter

    def __len__(self) -> int:
        return len(self._filled)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | Sequence[Row]:
        if isinstance(index, slice):
            return _Rows(self._passages, self._filled[index], self._delimiter)
        text = self._passages[self._filled[index]].text
        return Row(self._filled[index], 0, len(text), list(self._cells(text)))

    def _cells(self, text: str) -> Iterator[TableCell]:
        """A row's cells as they are written, so a quote mark inside a quoted field is still doubled."""
        end = 0
        for column, field in enumerate(next(read_rows([text], self._delimiter))):
            if not (field := field.strip()):
                continue
            spellings = [(at, each) for each in {field, field.replace('"', '""')} if (at := text.find(each, end)) >= 0]
            # With text after its closing quote, as in `"5" pipe`, a field is not in the row as the reader gives it.
            start, field = min(spellings, default=(end, ""), key=lambda each: (each[0], -len(each[1])))
            if not field:
                start = max(text.find('"', text.find(self._delimiter, end) + 1 if column else 0), end)
                field = text[start:].partition(self._delimiter)[0]
            end = start + len(field)
            yield TableCell(field, start, column)
