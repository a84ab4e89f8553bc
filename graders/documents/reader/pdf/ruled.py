"""Tables in which lines box each cell. pdfplumber finds the boxes."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

from ...grids import Slot, repeated
from .page import Box, Word
from .phrases import phrases_of, text_of

TOLERANCE = 3
MAX_CROSSINGS = 10_000
"""More than that on one page are a chart's, or a map's."""
MIN_HEIGHT = 6

RuledTable = tuple[list[list[Slot]], list[Word]]
"""A table's rows, and the words that are in it."""


def ruled_tables(words: Sequence[Word], rules: Sequence[Box]) -> Iterator[RuledTable]:
    if sum(rule.bottom - rule.top > MIN_HEIGHT for rule in rules) < 3 or len(rules) > MAX_CROSSINGS:
        return
    # Imported late, since it takes longer to load than most files take to read.
    from pdfplumber import table

    edges = table.merge_edges([_edge(rule) for rule in rules], TOLERANCE, TOLERANCE, TOLERANCE, TOLERANCE)
    upright = sum(edge["orientation"] == "v" for edge in edges)
    if upright * (len(edges) - upright) > MAX_CROSSINGS:
        return
    free = list(words)
    for cells in table.cells_to_tables(
        table.intersections_to_cells(table.edges_to_intersections(edges, TOLERANCE, TOLERANCE))
    ):
        if found := _filled([Box(*cell) for cell in cells], free):
            taken = set(found[1])
            free = [word for word in free if word not in taken]
            yield found


def _edge(rule: Box) -> dict[str, Any]:
    left, top, right, bottom = rule
    if is_level := right - left > bottom - top:
        top = bottom = (top + bottom) / 2
    else:
        left = right = (left + right) / 2
    place = {"x0": left, "x1": right, "top": top, "bottom": bottom, "doctop": top}
    return place | {"width": right - left, "height": bottom - top, "orientation": "h" if is_level else "v"}


def _filled(cells: Sequence[Box], words: Sequence[Word]) -> RuledTable | None:
    """The table in some boxes. None where they are a chart's grid, a frame, or rules around whole groups."""
    lefts, tops = sorted({cell.left for cell in cells}), sorted({cell.top for cell in cells})
    spans = {
        cell: (
            range(bisect_left(tops, cell.top), bisect_left(tops, cell.bottom)),
            range(bisect_left(lefts, cell.left), bisect_left(lefts, cell.right)),
        )
        for cell in cells
    }
    at = {(row, column): cell for cell, (rows, columns) in spans.items() for row in rows for column in columns}
    held: dict[Box, list[Word]] = {}
    for word in words:
        x, y = (word.left + word.right) / 2, word.baseline - 0.3 * word.size
        cell = at.get((bisect_left(tops, y) - 1, bisect_left(lefts, x) - 1))
        if cell and x < cell.right and y < cell.bottom:
            held.setdefault(cell, []).append(word)
    inside = [word for each in held.values() for word in each]
    if len(lefts) < 2 or len(tops) < 2 or len(held) < max(3, len(cells) / 3) or _runs_on(inside, words):
        return None
    rows: list[list[Slot]] = [[] for _ in tops]
    for cell in sorted(cells):
        phrases = phrases_of(held.get(cell, []))
        if sum(each.is_figure for each in phrases) > 1:
            return None
        down, across = spans[cell]
        slot = Slot(text_of(phrases), across.start, len(across))
        for row in down:
            rows[row].append(slot if row == down.start else repeated(slot))
    return rows, inside


def _runs_on(inside: Sequence[Word], words: Sequence[Word]) -> bool:
    """Whether rows go on outside the boxes, as in a table that has no rule down its sides."""
    own = set(inside)
    first, last = min(word.order for word in own), max(word.order for word in own)
    top, bottom = min(word.baseline for word in own), max(word.baseline for word in own)
    return any(first < word.order < last and top <= word.baseline <= bottom and word not in own for word in words)
