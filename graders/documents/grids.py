"""Tables as readers find them, and the passages and tables of a document that are made from them."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from .document import Part, Row, Table, TableCell

BAR = " | "
MAX_REPEATED = 200
"""A cell that spans rows is repeated in each, since it names them all. A longer one is prose, and names none."""
PREFIX = re.compile(r"\(?(?:[A-Z]{0,3}\$|[€£¥₹₩])\(?|\(")
SUFFIX = re.compile(r"(?:\) ?%?|% ?\)?|\)?x|\)? ?(?:bps?|p?pts?))[\u00b2\u00b3\u00b9\u2070-\u207e\u02d2]*")
OPENS_A_FIGURE = re.compile(r"[-(\u2212\u2013\u2014.\d]")


class Slot(NamedTuple):
    """A cell, which may be empty, at its place in the file's own grid."""

    text: str
    column: int
    width: int = 1

    @property
    def end(self) -> int:
        return self.column + self.width


class GridRow(NamedTuple):
    locator: str
    slots: Sequence[Slot]
    nested: Sequence["Block"] = ()
    """The tables inside its cells, and what follows them there. They are written after the row."""


Grid = list[GridRow]
Block = Part | Grid


def repeated(slot: Slot) -> Slot:
    """A cell that spans rows, as it stands in a later one."""
    return slot if len(slot.text) <= MAX_REPEATED else slot._replace(text="")


def assembled(blocks: Iterable[Block], gather: bool = True) -> tuple[list[Part], list[Table]]:
    """The passages and tables of some blocks. With `gather`, neighbours that have one locator are one passage."""
    passages: list[tuple[str, list[str]]] = []
    tables: list[list[Row]] = []
    length = 0

    def add_line(locator: str, text: str) -> int:
        nonlocal length
        if not (gather and passages and passages[-1][0] == locator):
            passages.append((locator, []))
            length = 0
        passages[-1][1].append(text)
        length += len(text) + 1
        return length - len(text) - 1

    def add(block: Block) -> None:
        if isinstance(block, Part):
            if block.text.strip():
                add_line(*block)
            return
        rows = _with_affixes_joined([row.slots for row in block])
        columns, table = _columns(rows), list[Row]()
        tables.append(table)
        for row, slots in zip(block, rows, strict=True):
            if any(slot.text for slot in slots):
                text = BAR.join(slot.text for slot in slots)
                start = add_line(row.locator, text)
                table.append(Row(len(passages) - 1, start, start + len(text), list(_cells(slots, start, columns))))
            for inner in row.nested:
                add(inner)

    for each in blocks:
        add(each)
    parts = [Part(locator, "\n".join(lines)) for locator, lines in passages]
    return parts, sorted(filter(None, tables), key=lambda table: table[0][:2])


def _cells(slots: Sequence[Slot], start: int, columns: Sequence[int]) -> Iterator[TableCell]:
    for slot in slots:
        if slot.text:
            column = bisect_left(columns, slot.column)
            yield TableCell(slot.text, start, column, bisect_left(columns, slot.end) - column)
        start += len(slot.text) + len(BAR)


def _columns(rows: Sequence[Sequence[Slot]]) -> list[int]:
    """The fewest of the grid's columns that keep which cells stand over which. The others are only spacing."""
    filled = [slot for slots in rows for slot in slots if slot.text]
    edges = sorted({(slot.column, True) for slot in filled} | {(slot.end, False) for slot in filled})
    return [column for (column, opens), (_, next_opens) in pairwise(edges) if opens and not next_opens]


def _with_affixes_joined(rows: Sequence[Sequence[Slot]]) -> list[list[Slot]]:
    """Joins a figure's `$` and `)` to it. Filings put them in cells of their own, so that the digits line up."""

    def is_affix(slot: Slot) -> bool:
        return bool(PREFIX.fullmatch(slot.text) or SUFFIX.fullmatch(slot.text))

    # In a column with other content, such as one headed `Unit`, a sign is a cell like any other.
    in_use = {slot[1:] for slots in rows for slot in slots if slot.text and not is_affix(slot)}

    def is_loose(slot: Slot, affix: re.Pattern[str]) -> bool:
        return bool(affix.fullmatch(slot.text)) and (slot[1:] not in in_use or slot.text.strip("%") in ("(", ")"))

    joined_rows = []
    for slots in rows:
        joined: list[Slot] = []
        for slot in slots:
            if joined and is_loose(joined[-1], PREFIX) and OPENS_A_FIGURE.match(slot.text):
                joined[-1] = slot._replace(text=joined[-1].text + slot.text)
            elif joined and is_loose(slot, SUFFIX) and re.search(r"[\d)\u2014\u2013]$", joined[-1].text):
                joined[-1] = joined[-1]._replace(text=joined[-1].text + slot.text)
            else:
                joined.append(slot)
        joined_rows.append(joined)
    return joined_rows
