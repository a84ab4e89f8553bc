"""What was typed into a workbook, or taken out of it, since an earlier version."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .cells import STRING, Address, Cell, agree
from .document import Document, Part


class CellChange(NamedTuple):
    address: Address
    part: Part


def changed_cells(before: Document, after: Document) -> Iterator[CellChange]:
    """The cells whose entry differs. A formula whose result moved is not a change, and nor is formatting."""
    old, new = before.by_address, after.by_address
    for address, cell in (old | new).items():
        was, now = old.get(address), new.get(address)
        if not (was and now and _same_entry(was, now)):
            yield CellChange(address, Part(cell.locator, f"was {_entry(was)}, now {_entry(now)}"))


def changed_sheets(before: Document, after: Document) -> Iterator[Part]:
    for one, other, what in ((before, after, "removed"), (after, before, "added")):
        kept = {sheet.lower() for sheet in other.sheets}
        yield from (Part(sheet, f"the sheet was {what}") for sheet in one.sheets if sheet.lower() not in kept)


def all_changes(before: Document, after: Document) -> list[Part]:
    return [*changed_sheets(before, after), *(change.part for change in changed_cells(before, after))]


def share_kept(before: Document, after: Document) -> float:
    """The share of the earlier workbook's cells that are still as they were."""
    new = after.by_address
    kept = sum(cell.address in new and _same_entry(cell, new[cell.address]) for cell in before.cells)
    return kept / max(len(before.cells), 1)


def _entry(cell: Cell | None) -> str:
    return "empty" if cell is None else cell.formula or cell.shown


def _same_entry(one: Cell, other: Cell) -> bool:
    if one.formula and other.formula:
        return one.formula == other.formula or _spelling(one.formula) == _spelling(other.formula)
    # LibreOffice saves a typed TRUE as the formula TRUE().
    is_typed = {one.formula, other.formula} <= {None, "=TRUE()", "=FALSE()"}
    return is_typed and agree(one.value, other.value, margin=0)


def _spelling(formula: str) -> list[str]:
    """A formula without what a spreadsheet program may respell when it saves."""
    pieces = re.split(f"({STRING})", formula)
    for index in range(0, len(pieces), 2):
        code = re.sub(r"^=\+?|[\s']|_XL\w+\.|(?<=TRUE)\(\)|(?<=FALSE)\(\)", "", pieces[index].upper())
        pieces[index] = re.sub(r"(?<![\w.])\d*\.\d+", lambda number: f"{float(number[0]):.15g}", code)
    return pieces
