"""A page's phrases as the rows that they would be in a table, before it is known whether they are in one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from ...grouping import grouped
from .phrases import Phrase, text_of

MAX_CELL_HEIGHT = 9
"""A step back up by more than this starts another column of the page, and not another cell."""


@dataclass(eq=False)
class PrintedCell:
    """One phrase, or several that stand under each other."""

    phrases: list[Phrase]

    @cached_property
    def left(self) -> float:
        return min(each.left for each in self.phrases)

    @cached_property
    def right(self) -> float:
        return max(each.right for each in self.phrases)

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    @property
    def text(self) -> str:
        return text_of(self.phrases)

    @property
    def is_figure(self) -> bool:
        return len(self.phrases) == 1 and self.phrases[0].is_figure


class PrintedRow:
    def __init__(self, cells: Sequence[PrintedCell]) -> None:
        self.cells = sorted(cells, key=lambda cell: cell.left)
        self.phrases = [each for cell in self.cells for each in cell.phrases]
        self.top = min(each.baseline for each in self.phrases)
        self.bottom = max(each.baseline for each in self.phrases)
        self.size = max(each.size for each in self.phrases)
        self.has_figures = any(cell.is_figure for cell in self.cells[1:])

    def gap_to(self, below: "PrintedRow") -> float:
        return (below.top - self.bottom) / min(self.size, below.size)


def regions(phrases: Sequence[Phrase]) -> Iterator[list[PrintedRow]]:
    """The rows of each of the page's columns and boxes, so that tables side by side are not taken for one."""
    flows = grouped(phrases, lambda flow, each: flow[-1].baseline - each.baseline <= MAX_CELL_HEIGHT * each.size)
    merged: list[list[Phrase]] = []
    for flow in flows:
        if merged and _is_next_column(merged[-1], flow):
            merged[-1] += flow
        else:
            merged.append(flow)
    return (_with_last_cells_whole(_rows(_lines(flow))) for flow in merged)


def _is_next_column(before: Sequence[Phrase], flow: Sequence[Phrase]) -> bool:
    """Whether the flow goes on with the same table, which some programs draw column by column."""
    baselines = {round(each.baseline) for each in before}
    beside = [each for each in flow if round(each.baseline) in baselines]
    on_lines = {round(each.baseline) for each in beside}
    # With labels of its own, it is another table.
    labelled = {round(each.baseline) for each in beside if not each.is_figure}
    return len(on_lines) > 2 and len(labelled) <= 0.35 * len(on_lines)


def _lines(phrases: Sequence[Phrase]) -> list[list[Phrase]]:
    return grouped(sorted(phrases, key=lambda each: each.baseline), lambda line, each: line[0].is_level_with(each))


def _rows(lines: Sequence[Sequence[Phrase]]) -> Iterator[PrintedRow]:
    """The rows of some lines. Lines are one row where their phrases are drawn in turns, as in cells that wrap."""
    firsts = [*accumulate((min(each.order for each in line) for line in reversed(lines)), min)][::-1]
    start = last = 0
    for index, line in enumerate(lines):
        last = max(last, *(each.order for each in line))
        if index + 1 == len(lines) or last < firsts[index + 1]:
            group = lines[start : index + 1]
            whole = _stacked([each for own in group for each in own]) if len(group) > 1 else None
            yield from [whole] if whole else (PrintedRow([PrintedCell([each]) for each in own]) for own in group)
            start = index + 1


def _with_last_cells_whole(rows: Iterable[PrintedRow]) -> list[PrintedRow]:
    """Joins the later lines of a comment in the last column, which are drawn after all else and seem to be rows."""
    whole: list[PrintedRow] = []
    for row in rows:
        if whole and len(row.phrases) == 1 and _is_rest(whole[-1], row.phrases[0]):
            *others, last = whole[-1].cells
            whole[-1] = PrintedRow([*others, PrintedCell(last.phrases + row.phrases)])
        else:
            whole.append(row)
    return whole


def _is_rest(row: PrintedRow, phrase: Phrase) -> bool:
    last = row.cells[-1]
    if not row.has_figures or last.is_figure or phrase.is_figure or phrase.left < row.cells[-2].right:
        return False
    return _wraps(last.phrases, phrase) and phrase.baseline - last.phrases[-1].baseline < 1.6 * phrase.size


def _stacked(phrases: Sequence[Phrase]) -> PrintedRow | None:
    """The phrases as one row. None unless they fall into cells that stand side by side."""
    stacks = grouped(sorted(phrases, key=lambda each: each.order), _wraps)
    row = PrintedRow([PrintedCell(stack) for stack in stacks])
    are_apart = all(one.right <= other.left for one, other in pairwise(row.cells))
    return row if are_apart else None


def _wraps(stack: Sequence[Phrase], phrase: Phrase) -> bool:
    above = stack[-1]
    is_below = 0.5 < (phrase.baseline - above.baseline) / max(above.size, phrase.size) < 2.1
    is_new_figure = phrase.is_figure and any(each.is_figure for each in stack)
    return is_below and phrase.left < above.right and above.left < phrase.right and not is_new_figure
