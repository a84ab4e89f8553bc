"""What a file holds, in the same form for every kind of file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from .cells import Address, Area, Cell


class Corrupt(Exception):
    """The file is not what its name says. For a deliverable, that is the agent's failure."""


class Unreadable(Exception):
    """There is no reader for this kind of file, or it is over a limit. That is not the agent's failure."""


class Part(NamedTuple):
    locator: str
    text: str


class TableCell(NamedTuple):
    text: str
    start: int
    """Where it begins in the text of its row's passage."""
    column: int
    """Counted from 0, in the columns of the whole table."""
    width: int = 1
    """How many columns it spans."""


class Row(NamedTuple):
    """A row of a table, and where it stands in the document's text."""

    passage: int
    """An index into the document's `passages`."""
    start: int
    end: int
    cells: Sequence[TableCell]
    """From left to right, without the empty ones."""


Table = Sequence[Row]


class Picture(NamedTuple):
    locator: str
    media_type: str
    data: str
    """In base64."""


class PageRequest(NamedTuple):
    """A page of a PDF to draw, and any words to find on it."""

    number: int
    quote: str = ""
    before: str = ""
    after: str = ""
    """The rest of the quote's line, as it was read."""
    twins: int = 0
    """How many lines above it read the same, as a closing balance does under each of two periods."""


class PixelBox(NamedTuple):
    """A rectangle in pixels, from the top left."""

    x: int
    y: int
    width: int
    height: int


class PageImage(NamedTuple):
    picture: Picture
    width: int
    height: int
    quote: Sequence[PixelBox]
    line: Sequence[PixelBox]
    """Both are empty where the quote was not found."""


@dataclass(frozen=True)
class Document:
    """The text, tables, pictures and cells that were read from a file."""

    parts: Sequence[Part] = ()
    pictures: Sequence[Picture] = ()
    notes: Sequence[str] = ()
    unread: Sequence[str] = ()
    """The places whose content is not in `parts`: pages with no text, and attachments that could not be read."""
    shown: Sequence[Part] | None = None
    """What a person sees, where that is not `parts`: a workbook's rows of values, a text with its blank lines."""
    tables: Sequence[Table] = ()
    """In the order of the text, each with its heading rows."""
    sheets: Sequence[str] = ()
    """Empty for all but a workbook."""
    cells: Sequence[Cell] = ()
    merged: Sequence[Area] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    """Defined names, each with its reference. One that is local to a sheet is under `Sheet!name`."""

    @property
    def passages(self) -> Sequence[Part]:
        """What checks search."""
        return self.parts if self.shown is None else self.shown

    @cached_property
    def text(self) -> str:
        return joined(self.passages)

    @cached_property
    def by_address(self) -> dict[Address, Cell]:
        return {cell.address: cell for cell in self.cells}


Section = tuple[str, Document]
"""A part of a message or an archive, with its title."""


def joined(parts: Sequence[Part]) -> str:
    return "\n".join(part.text for part in parts)


def position(parts: Sequence[Part], offset: int) -> tuple[str, int]:
    """The locator of the part that holds this offset of the joined text, and the offset in that part."""
    for part in parts:
        if offset <= len(part.text):
            return part.locator, offset
        offset -= len(part.text) + 1
    return "", 0


def locate(parts: Sequence[Part], offset: int) -> str:
    return position(parts, offset)[0]


def some(items: Sequence[str], most: int = 10) -> str:
    """A list that is short enough for a note or a reason."""
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def struck_note(struck: Sequence[Part]) -> list[str]:
    """A note for the judge on text that is struck through, which is withdrawn and so is in no passage."""
    quoted = [f"'{' '.join(text.split())[:80]}' ({locator})" for locator, text in struck if text.strip()]
    return [f"Struck through, so left out: {some(quoted)}."] if quoted else []
