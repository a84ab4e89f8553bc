"""Tables in plain text: Markdown's, and those whose columns are set with tabs or spaces."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from .document import Part, Row, Table, TableCell

BAR, TAB = re.compile(r"(?<!\\)\|"), re.compile(r"\t")
RULE = re.compile(r"[\s|:+=_\u2500-\u257f-]*[-=_\u2500]{2}[\s|:+=_\u2500-\u257f-]*|\|(?: ?:?-:? ?\|)+")
# A currency sign is often set at its column's left edge, far from its figure.
SPACED_CELL = re.compile(r"(?:[$€£] +)?\S+(?: (?![$€£]  )\S+)*")
AMOUNT = re.compile(r"[-+\u2212(~$€£ ]*\d[\d.,]*[a-zA-Z%) ]{0,4}")
MAX_HEADING_LINES, MAX_SECTION, MAX_LINE = 6, 70, 1000


class TextLine(NamedTuple):
    passage: int
    start: int
    text: str

    def row(self, cells: Sequence[TableCell]) -> Row:
        return Row(self.passage, self.start, self.start + len(self.text), cells)


def tables_in(passages: Sequence[Part]) -> list[Table]:
    tables: list[Table] = []
    for separator, group in groupby(_lines(passages), key=_separator):
        lines = list(group)
        if separator is None:
            tables += _aligned(lines)
        elif len(lines) > 1 or not re.search(r"\d", separator.split(lines[0].text.strip(" |"))[0]):
            tables.append([_separated(line, separator) for line in lines])
    return tables


def _lines(passages: Sequence[Part]) -> Iterator[TextLine]:
    for index, passage in enumerate(passages):
        start = 0
        for text in passage.text.split("\n"):
            yield TextLine(index, start, text)
            start += len(text) + 1


def _separator(line: TextLine) -> re.Pattern[str] | None:
    text = line.text.strip(" \r")
    if "|" in text and (text.startswith("|") or " | " in text or RULE.fullmatch(text[:MAX_LINE])):
        return BAR
    return TAB if "\t" in text.lstrip("\t") and not re.match(r"\s*(?:\W|\d+\.)\t", text) else None


def _separated(line: TextLine, separator: re.Pattern[str]) -> Row:
    if RULE.fullmatch(line.text[:MAX_LINE]):
        return line.row([])
    cells, start = [], line.start
    for column, text in enumerate(separator.split(line.text), -line.text.lstrip().startswith("|")):
        if text.strip():
            cells.append(TableCell(text.strip(), start + len(text) - len(text.lstrip()), column))
        start += len(text) + 1
    return line.row(cells)


def _aligned(lines: Sequence[TextLine]) -> Iterator[Table]:
    """A row has a label and then amounts, with at least two spaces before each."""
    rows = [index for index, line in enumerate(lines) if _is_row(line)]
    runs: list[list[int]] = []
    for index in rows:
        # A section's name, a rule or a blank line may stand between two rows.
        if runs and index - runs[-1][-1] <= 3 and not any(map(_is_prose, lines[runs[-1][-1] + 1 : index])):
            runs[-1].append(index)
        else:
            runs.append([index])
    done = 0
    for run in runs:
        first = _top(lines, run[0], done)
        done = run[-1] + 1
        if done - first > 1 and (table := _in_columns(lines[first:done], [lines[index] for index in run])):
            yield table


def _top(lines: Sequence[TextLine], row: int, limit: int) -> int:
    """The first of the headings over a row. The name of a section may stand between them, or a blank line."""
    first = row
    for at in range(row - 1, max(limit, row - MAX_HEADING_LINES) - 1, -1):
        is_next = first == at + 1
        if _may_be_heading(lines[at]) and (
            is_next or len(_spaced(lines[at])) > 1 or lines[at].text.startswith(" " * 24)
        ):
            first = at
        elif first < row or row - at > 2 or _is_prose(lines[at]) or len(lines[at].text.strip()) > MAX_SECTION:
            break
    return first


def _spaced(line: TextLine) -> list[re.Match[str]]:
    return [] if len(line.text) > MAX_LINE or RULE.fullmatch(line.text) else list(SPACED_CELL.finditer(line.text))


def _is_row(line: TextLine) -> bool:
    cells = _spaced(line) if "  " in line.text.strip() and "=" not in line.text else []
    return any(AMOUNT.fullmatch(each[0]) for each in cells[1:])


def _is_prose(line: TextLine) -> bool:
    return bool(re.search(r"\d\d|[.!?]$|^#|```", line.text.strip())) and len(_spaced(line)) < 2


def _may_be_heading(line: TextLine) -> bool:
    is_set_right = line.text.startswith(" " * 8) and line.text.strip() and "=" not in line.text
    return bool(is_set_right or len(_spaced(line)) > 1 or RULE.fullmatch(line.text[:MAX_LINE]))


def _in_columns(lines: Sequence[TextLine], rows: Sequence[TextLine]) -> Table | None:
    """None where two amounts of a row would fall in one column."""
    columns: list[list[int]] = []
    for start, end in sorted(each.span() for line in rows for each in _spaced(line)[1:]):
        if columns and start < columns[-1][1]:
            columns[-1][1] = max(columns[-1][1], end)
        else:
            columns.append([start, end])
    table = []
    for line in lines:
        cells = []
        for index, cell in enumerate(_spaced(line)):
            spanned = [
                number for number, (start, end) in enumerate(columns, 1) if cell.start() < end and start < cell.end()
            ]
            if not index and cell.start() < min(columns[0][0] // 2, 8) + 1:
                spanned = [0]
            nearest = min(range(len(columns)), key=lambda number: abs(sum(columns[number]) - sum(cell.span()))) + 1
            cells.append(TableCell(cell[0], line.start + cell.start(), (spanned or [nearest])[0], len(spanned) or 1))
        if (
            len({each.column for each in cells}) < len(cells)
            and sum(map(bool, map(AMOUNT.fullmatch, (each.text for each in cells)))) > 1
        ):
            return None
        table.append(line.row(cells))
    return table
