"""Tables in plain text: Markdown's, and those whose columns are set with tabs or spaces."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median_low
from typing import NamedTuple

from .document import Part, Row, Table, TableCell
from .grouping import grouped

BAR, TAB = re.compile(r"(?<!\\)\|"), re.compile(r"\t")
RULE = re.compile(r"[\s|:+=_\u2500-\u257f-]*[-=_\u2500]{2}[\s|:+=_\u2500-\u257f-]*|\|(?: ?:?-:? ?\|)+")
# A currency sign is often set at its column's left edge, far from its figure.
SPACED_CELL = re.compile(
    r"(?:[$€£] +(?=[-(\d\u2014]))?\S+(?: (?![$€£]  |(?<=[\d)%] )[$€£] ?[(\d][\d,.]*\)?(?:  | [$€£]|$))\S+)*"
)
AMOUNT = re.compile(r"[-+\u2212(~$€£ ]*\d[\d.,]*[a-zA-Z%) ]{0,4}")
YEAR = re.compile(r"(?:19|20)\d\d")
MAX_HEADING_LINES, MAX_GAP, MAX_INDENT, MAX_SECTION, MAX_LINE = 6, 6, 8, 70, 1000

Span = tuple[int, int]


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
    """The tables that are set with spaces. A row has a label and then amounts, with at least two spaces before each."""
    rows = [index for index, line in enumerate(lines) if _is_row(line)]
    done = 0
    for run in grouped(rows, lambda above, index: _may_be_inside_a_table(lines[above[-1] + 1 : index])):
        first = _top(lines, run[0], done)
        done = run[-1] + 1
        if done - first > 1 and (table := _in_columns(lines[first:done], [lines[index] for index in run])):
            yield table


def _may_be_inside_a_table(between: Sequence[TextLine]) -> bool:
    """A section's name, a rule or a blank line may stand between two rows."""
    return len(between) < MAX_GAP and not _has_new_headings(between) and not any(map(_is_prose, between))


def _has_new_headings(between: Sequence[TextLine]) -> bool:
    return len(between) > 2 and any(len(_spaced(line)) > 1 or line.text.startswith(" " * 40) for line in between)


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
    amounts = [each[0] for each in cells[1:] if AMOUNT.fullmatch(each[0])]
    # Years that are set right, with no label, are headings.
    return bool(amounts) and not (line.text.startswith(" " * 24) and all(map(YEAR.fullmatch, amounts)))


def _is_prose(line: TextLine) -> bool:
    return bool(re.search(r"\d\d|[.!?]$|^#|```", line.text.strip())) and len(_spaced(line)) < 2


def _may_be_heading(line: TextLine) -> bool:
    is_set_right = line.text.startswith(" " * 8) and line.text.strip() and "=" not in line.text
    return bool(is_set_right or len(_spaced(line)) > 1 or RULE.fullmatch(line.text[:MAX_LINE]))


def _in_columns(lines: Sequence[TextLine], rows: Sequence[TextLine]) -> Table | None:
    """The lines as a table. None where two amounts of a row would fall in one column."""
    figures = [[_span(each) for each in cells[not _is_unlabelled(cells, rows) :]] for cells in map(_spaced, rows)]
    columns = _by_order(figures) or _by_overlap(figures)
    margin, table = min(start for spans in figures for start, _ in spans), []
    for line in lines:
        cells = _spaced(line)
        has_label = bool(cells) and cells[0].start() <= margin // 2 and not _is_unlabelled(cells, rows)
        spans = [_span(each) for each in cells[has_label:]]
        places = _under(spans, columns) if line[:2] < rows[0][:2] else [(_nearest(e, columns), 1) for e in spans]
        if len(set(places)) < len(places) and line in rows:
            return None
        placed = zip(cells, [(0, 1)] * has_label + places, strict=True)
        table.append(line.row([TableCell(cell[0], line.start + cell.start(), *place) for cell, place in placed]))
    return table


def _is_unlabelled(cells: Sequence[re.Match[str]], rows: Sequence[TextLine]) -> bool:
    """Whether a row has no label, as a total's may not. A number at the left edge is a label, such as a year."""
    indent = len(rows[0].text) - len(rows[0].text.lstrip())
    return bool(AMOUNT.fullmatch(cells[0][0])) and cells[0].start() > min(indent, MAX_INDENT) + MAX_INDENT


def _span(cell: re.Match[str]) -> Span:
    return cell.end() - len(cell[0].lstrip("$€£ ") or cell[0]), cell.end()


def _by_order(rows: Sequence[Sequence[Span]]) -> list[Span] | None:
    """The columns, where most rows have a figure in each. Text that was taken from a page drifts a little."""
    count = max(map(len, rows))
    full = [row for row in rows if len(row) == count]
    if count < 2 or len(full) * 2 < len(rows):
        return None
    columns = [(median_low(e[0] for e in each), median_low(e[1] for e in each)) for each in zip(*full, strict=True)]
    leeway = min(right[1] - left[1] for left, right in pairwise(columns)) / 2
    is_steady = all(abs(own[1] - column[1]) < leeway for row in full for own, column in zip(row, columns, strict=True))
    return columns if is_steady else None


def _by_overlap(rows: Sequence[Sequence[Span]]) -> list[Span]:
    columns: list[Span] = []
    for start, end in sorted(span for row in rows for span in row):
        if columns and start < columns[-1][1]:
            columns[-1] = columns[-1][0], max(columns[-1][1], end)
        else:
            columns.append((start, end))
    return columns


def _overlapped(span: Span, columns: Sequence[Span]) -> list[int]:
    return [number for number, (start, end) in enumerate(columns, 1) if span[0] < end and start < span[1]]


def _nearest(span: Span, columns: Sequence[Span]) -> int:
    among = _overlapped(span, columns) or range(1, len(columns) + 1)
    return min(among, key=lambda number: abs(sum(columns[number - 1]) - sum(span)))


def _under(headings: Sequence[Span], columns: Sequence[Span]) -> list[tuple[int, int]]:
    """For each heading, its first column and how many it spans."""
    width, rest = divmod(len(columns), len(headings) or 1)
    if len(headings) > 1 and not rest:
        # Each is centred over an equal share of the columns, though it may touch only some of them.
        shares = [(1 + at * width, width) for at in range(len(headings))]
        if width == 1 or all(
            0 <= _nearest(each, columns) - first < width for each, (first, _) in zip(headings, shares, strict=True)
        ):
            return shares
    found = [_overlapped(each, columns) or [_nearest(each, columns)] for each in headings]
    return [(each[0], len(each)) for each in found]
