"""Tables with no boxes, as in filings: rows of figures that line up in columns, and the headings above them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from ...grids import Slot
from .columns import Columns
from .headings import Headings
from .page import Box
from .phrases import BULLET, Phrase
from .prose import GOES_ON, NUMBERED
from .rows import PrintedCell, PrintedRow, regions

MAX_GAP = 4.5
"""Between the baselines of two rows."""
MAX_HEADING_GAP = 3.2
MAX_ROWS_WITHOUT_FIGURES = 6
MAX_ROWS_ABOVE = 20
PERIOD = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)|\b(FY|[QH][1-4])")

AlignedTable = tuple[list[list[Slot]], list[Phrase]]
"""A table's rows, and the phrases that are in it."""


def aligned_tables(phrases: Sequence[Phrase], rules: Sequence[Box], page_middle: float) -> Iterator[AlignedTable]:
    for rows in regions(phrases):
        free = start = 0
        while start < len(rows):
            end = start + 1
            if _may_start(rows[start], rows[start - 1] if start > free else None):
                end, columns = _body(rows, start)
                if found := _table(rows[free:start], rows[start:end], columns, rules, page_middle):
                    yield found
                    free = end
            start = end


def _may_start(row: PrintedRow, above: PrintedRow | None) -> bool:
    """Whether a table's figures may start here. Two with no headings are more often the axes of a chart."""
    if [cell.is_figure for cell in row.cells] == [True, True]:
        return bool(above and above.gap_to(row) < MAX_HEADING_GAP and len(above.cells) > 1 and not above.has_figures)
    return row.has_figures


def _body(rows: Sequence[PrintedRow], start: int) -> tuple[int, Columns]:
    """Where the rows end whose figures line up with those of the first, and their columns."""
    columns, end = Columns.of(rows[start]), start + 1
    gaps: list[float] = []
    for index in range(start + 1, len(rows)):
        row, gap = rows[index], rows[index - 1].gap_to(rows[index])
        if gap > MAX_GAP or index - end > MAX_ROWS_WITHOUT_FIGURES or columns.is_prose(row):
            break
        is_set_apart = gap > 1.3 * median(gaps[-9:] or [gap])
        gaps.append(gap)
        values = columns.values_of(row)
        is_unlabelled = len(values) == len(row.cells)
        # A figure alone may be a total, and is otherwise the number of the page.
        is_a_total = (
            is_unlabelled and values[0].is_figure and columns.under(values[0]) and (gap < 2 or not is_set_apart)
        )
        if row.has_figures or is_a_total:
            if not (wider := columns.with_row(row)):
                break
            columns, end = wider, index + 1
        elif values and len(row.cells) > 1:
            # Words in the columns, such as ratings, or else the headings of the next table.
            wider = columns.with_row(row)
            are_periods = all(PERIOD.search(cell.text) for cell in row.cells)
            if is_unlabelled or is_set_apart or are_periods or not wider or len(wider.spans) > len(columns.spans):
                break
            columns, end = wider, end + (index == end)
    # The last row's label may wrap.
    return end + (end < len(rows) and _goes_on(rows[end - 1], rows[end], columns, _pitch(rows[start:end]))), columns


def _pitch(rows: Sequence[PrintedRow]) -> float:
    """The least distance between two rows of figures, or 0 where none follows another."""
    return min((one.gap_to(other) for one, other in pairwise(rows) if one.has_figures and other.has_figures), default=0)


def _table(
    above: Sequence[PrintedRow], body: Sequence[PrintedRow], columns: Columns, rules: Sequence[Box], page_middle: float
) -> AlignedTable | None:
    with_figures = [row for row in body if row.has_figures]
    middle = (min(row.cells[0].left for row in body) + columns.spans[-1].right) / 2
    is_centred = abs(middle - page_middle) < 4 * body[0].size
    headings = Headings(columns, rules, [middle, page_middle] if is_centred else [middle])
    heading_rows, labels = _above(above, body[0], columns, headings)
    firsts = (row.cells[0] for row in with_figures)
    has_labels = any(columns.is_label(each) and not (each.is_figure or _is_list_mark(each)) for each in firsts)
    is_enough = len(with_figures) > 1 or sum(cell.is_figure for cell in body[0].cells) > 1
    if not (heading_rows or (is_enough and has_labels)) or not columns.are_aligned(with_figures):
        return None
    pitch = _pitch(body)
    if not heading_rows:
        labels = [row for row in labels[-1:] if _goes_on(row, body[0], columns, pitch)]
    rows = _with_labels_joined([*labels, *body], columns, pitch)
    slots = [*headings.slots(), *(columns.slots(row) for row in rows)]
    return slots, [each for row in (*heading_rows, *rows) for each in row.phrases]


def _is_list_mark(cell: PrintedCell) -> bool:
    return bool(BULLET.fullmatch(cell.text) or NUMBERED.fullmatch(f"{cell.text} "))


def _above(
    rows: Sequence[PrintedRow], first: PrintedRow, columns: Columns, headings: Headings
) -> tuple[list[PrintedRow], list[PrintedRow]]:
    """The rows that the headings take, and those with only a label that are between them and the figures."""
    taken: list[PrintedRow] = []
    labels: list[PrintedRow] = []
    below = first
    for index, row in reversed(list(enumerate(rows))[-MAX_ROWS_ABOVE:]):
        if row.gap_to(below) > (MAX_HEADING_GAP if taken else MAX_GAP) or columns.is_prose(row):
            break
        is_a_label = not columns.values_of(row)
        may_be_heading = not is_a_label or row.gap_to(below) < 1 or _is_beside_headings(rows[: index + 1], columns)
        if is_a_label and not taken and len(labels) < MAX_ROWS_WITHOUT_FIGURES:
            labels.insert(0, row)
        elif may_be_heading and headings.take(row, rows[:index]):
            taken.insert(0, row)
        else:
            break
        below = row
    return taken, labels


def _is_beside_headings(rows: Sequence[PrintedRow], columns: Columns) -> bool:
    """Whether the last of these is a line of a tall heading over the labels, with other headings still above it."""
    return any(columns.values_of(each) and not each.has_figures and each.gap_to(rows[-1]) < 2.5 for each in rows[-3:-1])


def _with_labels_joined(rows: Sequence[PrintedRow], columns: Columns, pitch: float) -> list[PrintedRow]:
    joined: list[PrintedRow] = []
    for row in rows:
        if joined and _goes_on(joined[-1], row, columns, pitch):
            above = joined.pop()
            label = PrintedCell(above.cells[0].phrases + row.cells[0].phrases)
            joined.append(PrintedRow([label, *above.cells[1:], *row.cells[1:]]))
        else:
            joined.append(row)
    return joined


def _goes_on(above: PrintedRow, row: PrintedRow, columns: Columns, pitch: float) -> bool:
    """Whether the two hold one label that wraps, where the order of drawing has not shown that."""
    first, second = above.cells[0], row.cells[0]
    if min(len(above.cells), len(row.cells)) > 1 or not (columns.is_label(first) and columns.is_label(second)):
        return False
    if above.gap_to(row) > 1.5 or first.text.endswith(":") or second.left < first.left - 0.5 * row.size:
        return False
    if second.is_figure or first.is_figure:
        return False
    is_close = above.gap_to(row) < 0.85 * pitch
    if is_close or re.match(r"[a-z]{2}", second.text) or GOES_ON.search(first.text):
        return True
    word = second.phrases[0].words[0]
    has_no_room = first.phrases[-1].right + word.right - word.left + 2 * row.size > columns.labels_end
    return len(above.cells) == 1 and has_no_room and above.gap_to(row) < 1.3 and len(first.text) > 25
