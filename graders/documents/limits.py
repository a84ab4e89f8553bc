"""The stated limits on what is read. A file over one of them is refused, and what rests on it is ungraded."""

import re
from collections.abc import Sequence

from .document import Unreadable, some

MB = 2**20
FILE_BYTES = 50 * MB
TEXT_BYTES = 20 * MB
UNPACKED_BYTES = 200 * MB
RESULT_BYTES = 60 * MB
MEMORY_BYTES = 2048 * MB
SECONDS = 120
LIBREOFFICE_SECONDS = 60
CELLS = 200_000
DATA_TABLE_WORK = 500_000
"""For all of a workbook's data tables: each set of inputs costs the formulas that are worked out again for it."""
TABLE_CELLS = 1_000_000
PAGES = 2000
JSON_DEPTH = 100
ATTACHMENT_DEPTH = 3
PICTURES = 20
PICTURE_PIXELS = 1568


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise Unreadable(f"it is over the limit of {limit // MB} MB for {what}")


def check_cells(count: int) -> None:
    if count > CELLS:
        raise Unreadable(f"it is over the limit of {CELLS:,} cells")


def check_table_cells(count: int) -> None:
    if count > TABLE_CELLS:
        raise Unreadable(f"it is over the limit of {TABLE_CELLS:,} cells in the tables of a page")


def pictures_note(left_out: Sequence[str]) -> str:
    return f"Over the limit of {PICTURES} pictures, so not read: {some(left_out)}."


def check_json_depth(text: str) -> None:
    """Refuses JSON that is too deep. It counts brackets, since a parser would run out of stack first."""
    depth = 0
    # The closing quote is optional, so that a string which never ends is passed over once and not from each quote.
    for token in re.finditer(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[\[\]{}]', text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > JSON_DEPTH:
            raise Unreadable(f"it is nested deeper than the limit of {JSON_DEPTH} levels for JSON")
