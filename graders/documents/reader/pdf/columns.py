"""The columns of a table with no boxes, which are known only by the cells that stand in them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ...grids import Slot
from .rows import PrintedCell, PrintedRow


class Column(NamedTuple):
    left: float
    right: float
    outer_left: float
    """With its currency signs."""
    has_figures: bool

    def overlaps(self, cell: PrintedCell) -> bool:
        return cell.left < self.right and self.left < cell.right


class Columns(NamedTuple):
    """A table's columns, but for that of the labels, which is column 0 and may be empty."""

    spans: Sequence[Column]
    longest_label: float
    """Where it ends."""

    @classmethod
    def of(cls, row: PrintedRow) -> "Columns":
        return cls([_column(cell) for cell in row.cells[1:]], row.cells[0].right)

    @property
    def labels_end(self) -> float:
        return self.spans[0].outer_left

    def is_label(self, cell: PrintedCell) -> bool:
        first, size = self.spans[0], cell.phrases[0].size
        if cell.right <= first.outer_left:
            # A heading may be centred in a cell that is far wider than its figures.
            return cell.left < self.longest_label or first.outer_left - cell.right > 4 * size
        return cell.left < min(self.longest_label, first.outer_left - 4 * size)

    def between(self, left: float, right: float) -> list[int]:
        return [index for index, span in enumerate(self.spans) if left <= (span.left + span.right) / 2 <= right]

    def values_of(self, row: PrintedRow) -> Sequence[PrintedCell]:
        return row.cells[self.is_label(row.cells[0]) :]

    def is_prose(self, row: PrintedRow) -> bool:
        """Whether it runs from the labels on across the figures."""
        first = next((each for each in self.spans if each.has_figures), self.spans[0])
        end = first.left if len(row.cells) == 1 and row.cells[0].text.endswith(("follows:", "):", ".")) else first.right
        return any(self.is_label(cell) and cell.right > end for cell in row.cells[:2])

    def under(self, cell: PrintedCell) -> list[int]:
        return [index for index, span in enumerate(self.spans) if span.overlaps(cell)]

    def with_row(self, row: PrintedRow) -> "Columns | None":
        """The columns widened for a row. None where one of its cells is in two columns, or two are in one."""
        spans, taken = list(self.spans), set[int]()
        values = self.values_of(row)
        for cell in values:
            under = self.under(cell)
            if len(under) > 1 or taken.intersection(under):
                return None
            taken.update(under)
            own = _column(cell)
            if under:
                old = spans[under[0]]
                left, outer_left = min(old.left, own.left), min(old.outer_left, own.outer_left)
                spans[under[0]] = Column(left, max(old.right, own.right), outer_left, old.has_figures or cell.is_figure)
            else:
                spans.append(own)
        spans.sort()
        are_apart = all(one.right <= other.left for one, other in pairwise(spans))
        longest_label = max(self.longest_label, row.cells[0].right if len(values) < len(row.cells) else 0)
        return Columns(spans, longest_label) if are_apart and not self.is_prose(row) else None

    def are_aligned(self, rows: Sequence[PrintedRow]) -> bool:
        """Whether the rows fill enough of the grid. The labels of a chart's points leave most of one empty."""
        return sum(len(self.values_of(row)) for row in rows) >= 0.25 * len(rows) * len(self.spans)

    def slots(self, row: PrintedRow) -> list[Slot]:
        values = self.values_of(row)
        slots = [Slot(row.cells[0].text, 0)] * (len(values) < len(row.cells))
        for cell in values:
            under = self.under(cell) or [self.nearest(cell)]
            if len(row.cells) == 1 and not cell.is_figure and self.spans[under[0]].has_figures:
                # Alone among the figures, it heads all of those below it.
                under = list(range(len(self.spans)))
            slots.append(Slot(cell.text, under[0] + 1, len(under)))
        return self.filled(slots)

    def nearest(self, cell: PrintedCell) -> int:
        distances = [max(span.outer_left - cell.right, cell.left - span.right) for span in self.spans]
        return distances.index(min(distances))

    def filled(self, slots: Sequence[Slot]) -> list[Slot]:
        """The slots, with an empty one for each column before the last that has none. Two in one column become one."""
        filled: list[Slot] = []
        for slot in slots:
            if filled and slot.column < filled[-1].end:
                last = filled.pop()
                filled.append(Slot(f"{last.text} {slot.text}", last.column, max(last.end, slot.end) - last.column))
            else:
                filled += [*(Slot("", each) for each in range(filled[-1].end if filled else 0, slot.column)), slot]
        return filled


def _column(cell: PrintedCell) -> Column:
    return Column(cell.left, cell.right, min(each.outer_left for each in cell.phrases), cell.is_figure)
