"""Which columns each heading of a table with no boxes stands for."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ...grids import Slot
from .columns import Columns
from .page import Box
from .rows import PrintedCell, PrintedRow

SCALE = re.compile(r"\(.*\b(thousands|millions|billions|000s?)\b.*", re.IGNORECASE)
OFF_CENTRE = 0.3
"""How far a heading may be from the middle of its columns, as a share of the distance between two."""


class ColumnHeading(NamedTuple):
    cell: PrintedCell
    span: range
    """The labels are column 0."""


class Headings:
    """Takes the rows above a table's figures from the lowest up, for as long as they fit its columns."""

    def __init__(self, columns: Columns, rules: Sequence[Box], middles: Sequence[float]) -> None:
        self._columns = columns
        self._rules = rules
        self._middles = middles
        """Of the page and of the table, where a title would be centred."""
        self._rows: list[list[ColumnHeading]] = []

    def slots(self) -> list[list[Slot]]:
        rows = ([Slot(cell.text, span.start, len(span)) for cell, span in row] for row in self._rows)
        return [self._columns.filled(row) for row in rows]

    def take(self, row: PrintedRow, above: Sequence[PrintedRow]) -> bool:
        values, count = self._columns.values_of(row), len(self._columns.spans)
        if len(row.cells) == count > 1 and row.cells[0].left > self._columns.longest_label:
            values = row.cells
        wrapped = {cell: lower for cell in row.cells if (lower := self._rest_of(cell))}
        known = {cell: lower.span for cell, lower in wrapped.items()}
        if not wrapped and self._is_title(row):
            # Between the headings and the figures, it is a note on all of them.
            is_inside = any(len(self._columns.values_of(each)) > 1 and not each.has_figures for each in above[-2:])
            if not is_inside or any(len(each) > 1 for each in self._rows):
                return False
            known[row.cells[0]] = range(1, count + 1)
        spans = self._spans(values, known) if values else []
        if spans is None:
            return False
        labels = [ColumnHeading(row.cells[0], range(1))] * (len(values) < len(row.cells))
        own = [*labels, *map(ColumnHeading, values, spans)]
        if not _are_apart(own):
            return False
        for cell, lower in wrapped.items():
            whole = ColumnHeading(PrintedCell(cell.phrases + lower.cell.phrases), lower.span)
            self._rows = [[whole if each is lower else each for each in headings] for headings in self._rows]
        new = [each for each in own if each.cell not in wrapped]
        together = sorted([*new, *self._rows[0]], key=lambda each: each.span.start) if new and self._rows else []
        if together and _are_apart(together) and min(_gap(new[0].cell, each.cell) for each in self._rows[0]) < 0.9:
            # A heading of one line stands level with the top or the middle of one that wraps.
            self._rows[0] = together
        elif new:
            self._rows.insert(0, new)
        return True

    def _rest_of(self, cell: PrintedCell) -> ColumnHeading | None:
        """The heading of which this is an upper line."""
        last = cell.phrases[-1]
        near = (each for row in self._rows for each in row if _overlap(cell, each.cell))
        under = [each for each in near if 0 < _gap(cell, each.cell) < (2.1 if _is_next(cell, each.cell) else 1.5)]
        if len(under) != 1 or self._underlines(cell, under[0].cell.phrases[0].baseline - 0.6 * last.size):
            return None
        first = under[0].cell.phrases[0]
        offsets = abs(first.left - last.left), abs(first.centre - last.centre), abs(first.right - last.right)
        return under[0] if min(offsets) < 0.6 * last.size else None

    def _is_title(self, row: PrintedRow) -> bool:
        cell = row.cells[0]
        is_centred = any(abs(cell.centre - middle) < row.size for middle in self._middles)
        is_lined_up = any(abs(cell.right - span.right) < 0.1 * row.size for span in self._columns.spans)
        # A title has no rule of its own, and a frame's lies lower.
        is_underlined = self._underlined(cell, row.cells, least=1) or (
            self._rows and self._underlines(cell, cell.phrases[-1].baseline + 0.7 * row.size)
        )
        return len(row.cells) == 1 and is_centred and not (is_lined_up or is_underlined)

    def _spans(self, cells: Sequence[PrintedCell], known: dict[PrintedCell, range]) -> list[range] | None:
        """The columns of each heading. Each way of telling is tried in turn, from the surest."""
        columns, count = self._columns, len(self._columns.spans)
        if len(cells) == count and all(self._is_near(cell, index) for index, cell in enumerate(cells)):
            known = {cell: range(index + 1, index + 2) for index, cell in enumerate(cells)} | known
        elif len(cells) == 1 and SCALE.fullmatch(cells[0].text):
            known = {cells[0]: range(1, count + 1)} | known
        known = {cell: span for cell in cells if (span := self._underlined(cell, cells, least=2))} | known
        pieces = self._pieces(cells[0])
        ruled = [at for piece in pieces for at in columns.between(*piece)]
        if len(cells) == 1 and ruled:
            # The rule under a heading is often broken between its columns.
            is_centred = abs(cells[0].centre - (pieces[0][0] + pieces[-1][1]) / 2) < 1.5 * cells[0].phrases[0].size
            known = {cells[0]: range(ruled[0] + 1, ruled[-1] + 2)} | known if is_centred and self._rows else known
        for shared in (
            self._repeats(cells),
            self._shared_out(cells, range(ruled[0], ruled[-1] + 1)) if ruled else [],
            self._shared_out(cells, range(count)) if self._rows or len(cells) > 1 else [],
        ):
            given = {cell: range(span.start + 1, span.stop + 1) for cell, span in zip(cells, shared, strict=False)}
            if all(given.get(cell) == span for cell, span in known.items()):
                known = given | known
        spans = [span for cell in cells if (span := known.get(cell) or self._by_place(cell, cells))]
        return spans if len(spans) == len(cells) else None

    def _is_near(self, cell: PrintedCell, index: int) -> bool:
        """Whether it lies between the neighbours of that column."""
        spans = self._columns.spans
        is_after = not index or spans[index - 1].right < cell.centre
        return is_after and (index + 1 == len(spans) or cell.centre < spans[index + 1].left)

    def _pieces(self, cell: PrintedCell, bottom: float | None = None) -> list[tuple[float, float]]:
        """The left and the right of each rule that runs just below its line."""
        last = cell.phrases[-1]
        bottom = last.baseline + 1.1 * last.size if bottom is None else bottom
        pieces: list[tuple[float, float]] = []
        for rule in sorted(each for each in self._rules if last.baseline < each.top and each.bottom < bottom):
            if pieces and rule.left <= pieces[-1][1] + 1:
                pieces[-1] = pieces[-1][0], max(pieces[-1][1], rule.right)
            else:
                pieces.append((rule.left, rule.right))
        return pieces

    def _underlines(self, cell: PrintedCell, bottom: float | None = None) -> tuple[float, float] | None:
        return next((each for each in self._pieces(cell, bottom) if each[0] <= cell.centre <= each[1]), None)

    def _underlined(self, cell: PrintedCell, cells: Sequence[PrintedCell], least: int) -> range | None:
        """The columns along a rule that is under this heading alone."""
        left, right = self._underlines(cell) or (0, 0)
        runs_under_labels = left < self._columns.labels_end - 12 * cell.phrases[0].size
        if runs_under_labels or sum(left <= each.centre <= right for each in cells) != 1:
            return None
        covered = self._columns.between(left, right)
        return range(covered[0] + 1, covered[-1] + 2) if len(covered) >= least else None

    def _shared_out(self, cells: Sequence[PrintedCell], among: range) -> list[range]:
        """All these columns, in runs over each of which one heading is centred. Empty where there are no such runs."""
        spans, start = [], among.start
        for cell in cells:
            runs = (range(start, stop) for stop in range(start + 1, among.stop + 1))
            best = min(runs, key=lambda run: self._off_centre(cell, run), default=None)
            if not best or self._off_centre(cell, best) > OFF_CENTRE:
                return []
            spans.append(best)
            start = best.stop
        return spans if start == among.stop else []

    def _repeats(self, cells: Sequence[PrintedCell]) -> list[range]:
        """Equal runs, where the headings below repeat in them, as the years do under two lengths of period."""
        size, rest = divmod(len(self._columns.spans), len(cells))
        if rest or len(cells) < 2 or not self._rows:
            return []
        runs = [range(start, start + size) for start in range(0, size * len(cells), size)]
        texts = {each.span.start - 1: each.cell.text for each in self._rows[-1]}
        is_over = (any(self._is_near(cell, at) for at in run) for cell, run in zip(cells, runs, strict=True))
        return runs if len({tuple(map(texts.get, run)) for run in runs}) == 1 and all(is_over) else []

    def _by_place(self, cell: PrintedCell, cells: Sequence[PrintedCell]) -> range | None:
        """The fewest columns that it is centred over, or else those that it touches."""
        columns, size = self._columns, cell.phrases[0].size
        under = columns.under(cell) or [columns.nearest(cell)]
        span = columns.spans[under[0]]
        is_lined_up = min(abs(cell.left - span.outer_left), abs(cell.right - span.right)) < 0.6 * size
        if len(under) > 1 or (self._rows and not is_lined_up):
            taken = {index for each in cells if each is not cell for index in columns.under(each)}
            runs = (
                range(start, stop)
                for start in range(max(under[0] - 3, 0), under[0] + 1)
                for stop in range(under[-1] + 1, min(under[-1] + 4, len(columns.spans)) + 1)
            )
            fitting = [run for run in runs if not taken.intersection(run) and self._off_centre(cell, run) < OFF_CENTRE]
            under = list(min(fitting, key=lambda run: (len(run), self._off_centre(cell, run)), default=under))
        is_close = max(span.outer_left - cell.right, cell.left - span.right) < 4 * size
        return range(under[0] + 1, under[-1] + 2) if is_close or len(under) > 1 else None

    def _off_centre(self, cell: PrintedCell, run: range) -> float:
        """How far a heading is from the middle of some columns: of their figures, or of the headings under it."""
        spans = self._columns.spans
        pitch = (spans[-1].right - spans[0].right) / (len(spans) - 1) if len(spans) > 1 else 8 * cell.phrases[0].size
        first, last = spans[run.start], spans[run.stop - 1]
        middles = [(first.outer_left + last.right) / 2]
        if len(run) > 1:
            # Figures stand at the right of their cells, so the first cell may start where the column before ends.
            middles += [(spans[run.start - 1].right if run.start else first.right - pitch) / 2 + last.right / 2]
        lower = [each.cell for row in self._rows[:1] for each in row if each.span.start - 1 in run]
        if lower and sum(len(each.span) for each in self._rows[0] if each.cell in lower) == len(run):
            middles.append((lower[0].centre + lower[-1].centre) / 2)
        return min(abs(cell.centre - middle) for middle in middles) / pitch


def _are_apart(headings: Sequence[ColumnHeading]) -> bool:
    return all(one.span.stop <= other.span.start for one, other in pairwise(headings))


def _gap(cell: PrintedCell, below: PrintedCell) -> float:
    return (below.phrases[0].baseline - cell.phrases[-1].baseline) / below.phrases[0].size


def _is_next(cell: PrintedCell, below: PrintedCell) -> bool:
    """Whether nothing is drawn between them but a line's end."""
    last = max(cell.phrases[-1].words, key=lambda word: word.order)
    return 0 <= below.phrases[0].order - last.order - len(last.text) <= len(" \r\n")


def _overlap(one: PrintedCell, other: PrintedCell) -> bool:
    return one.left < other.right and other.left < one.right
