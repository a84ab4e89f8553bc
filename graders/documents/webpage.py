"""HTML: the visible text and the tables, each block under the line of the source at which it starts."""

import re
from collections import Counter
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import NamedTuple

from . import limits
from .document import Document, Part, struck_note
from .grids import Block, Grid, GridRow, Slot, assembled, repeated
from .marks import Level, TextRun, with_marks

BLOCKS = re.compile(
    r"p|div|br|hr|[uod]l|li|dt|dd|t[rdh]|table|t(head|body|foot)|caption|h[1-6]|title|pre|blockquote|section|article"
    r"|header|footer|main|nav|aside|figure|figcaption|details|summary|address|center|option|button|text|body"
)
VOID = re.compile(r"area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
CELLS = ("td", "th")
STYLES_OF_TAGS = {
    "sup": "vertical-align:super",
    "sub": "vertical-align:sub",
    **dict.fromkeys(("s", "strike", "del"), "text-decoration:line-through"),
}
SHIFTED = re.compile(r"vertical-align:(top|text-top|\+?[\d.]*[1-9])|(^|;)(top:-|bottom:\+?)[\d.]*[1-9]")
MAX_SPAN = 1000
MAX_NESTING = 50


def read_html(text: str) -> Document:
    page = _Page(has_script=bool(re.search(r"<script\b", text, re.IGNORECASE)))
    page.feed(text)
    page.close()
    parts, tables = assembled(page.blocks, gather=False)
    notes = [f"Images on the page were not read: {page.images}."] if page.images else []
    return Document(parts, notes=[*notes, *struck_note(page.struck)], tables=tables)


class _Element(NamedTuple):
    """An open element, with what it has inherited."""

    tag: str = ""
    block: str = ""
    """The tag of the nearest block, which may be itself."""
    level: Level = Level.BASE
    is_hidden: bool = False
    is_struck: bool = False


@dataclass
class _Cell:
    column: int
    width: int
    height: int
    content: list[Block] = field(default_factory=list)


class _Table:
    """A table that is still being read."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.grid: Grid = []
        self.row: list[_Cell] = []
        self.in_cell = False
        self._from_above: dict[int, tuple[Slot, int]] = {}
        """By column, each cell that spans down to this row, with the number of rows that it has left."""

    def start_cell(self, width: int, height: int) -> None:
        column = self.row[-1].column + self.row[-1].width if self.row else 0
        while column in self._from_above:
            column = self._from_above[column][0].end
        self.row.append(_Cell(column, width, height))
        self.in_cell = True

    def end_row(self) -> int:
        """Adds the row to the grid, and returns how many cells it had."""
        slots = [slot for slot, _ in self._from_above.values()]
        self._from_above = {at: (slot, left - 1) for at, (slot, left) in self._from_above.items() if left > 1}
        locator, nested = "", list[Block]()
        for cell in self.row:
            own = next((at for at, each in enumerate(cell.content) if not isinstance(each, Part)), len(cell.content))
            if own < len(cell.content) and len(self.row) == 1:
                own = 0  # The cell is only a frame, as in most HTML mail.
            parts = [each for each in cell.content[:own] if isinstance(each, Part)]
            locator = locator or (parts[0].locator if parts else "")
            slots.append(Slot(" ".join(" ".join(part.text for part in parts).split()), cell.column, cell.width))
            nested += cell.content[own:]
            if cell.height > 1:
                self._from_above[cell.column] = repeated(slots[-1]), cell.height - 1
        slots.sort(key=lambda slot: slot.column)
        self.grid.append(GridRow(locator, slots if locator else [], nested))
        self.row, self.in_cell = [], False
        return len(slots)

    def end_section(self) -> None:
        self._from_above = {}


class _Page(HTMLParser):
    """Reads a page into blocks of visible text and tables."""

    def __init__(self, has_script: bool) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self.images = 0
        self.struck: list[Part] = []
        self._has_script = has_script
        self._open = [_Element()]
        self._open_tags: Counter[str] = Counter()
        self._tables: list[_Table] = []
        self._styles = dict(STYLES_OF_TAGS)
        self._runs: list[TextRun] = []
        self._line = self._cells = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        self._close_implied(tag)
        element = self._element(tag, attributes)
        self.images += tag == "img" and not element.is_hidden
        if element.block == tag:
            self._end_text()
        if VOID.fullmatch(tag):
            return
        if tag == "table" and len(self._tables) < MAX_NESTING:
            self._tables.append(_Table(len(self._open)))
        elif tag in CELLS and self._tables and not element.is_hidden:
            self._tables[-1].start_cell(_span(attributes.get("colspan")), _span(attributes.get("rowspan")))
        self._open.append(element)
        self._open_tags[tag] += 1

    def handle_endtag(self, tag: str) -> None:
        # An end tag inside a table closes nothing outside it.
        floor = self._tables[-1].depth if self._tables else 1
        if self._open_tags[tag]:
            for depth in range(len(self._open) - 1, max(floor, len(self._open) - MAX_SPAN) - 1, -1):
                if self._open[depth].tag == tag:
                    self._close_to(depth)
                    return
        if BLOCKS.fullmatch(tag):
            self._end_text()

    def handle_data(self, data: str) -> None:
        element = self._open[-1]
        if element.tag == "style":
            self._add_styles(data)
        elif element.is_struck and not element.is_hidden:
            self.struck.append(Part(f"line {self.getpos()[0]}", data))
            self._runs += [TextRun(" ")] * bool(self._runs)
        elif not element.is_hidden and (self._runs or data.strip()):
            if not self._runs:
                self._line = self.getpos()[0]
            self._runs.append(TextRun(data, element.level))

    def close(self) -> None:
        super().close()
        self._close_to(1)
        self._end_text()

    def _element(self, tag: str, attributes: dict[str, str]) -> _Element:
        parent, own = self._open[-1], _squeezed(attributes.get("style", ""))
        selectors = [tag, *(f"{each}.{name}" for name in attributes.get("class", "").split() for each in ("", tag))]
        style = ";".join([*(self._styles.get(each, "") for each in selectors), own])
        is_block = bool(BLOCKS.fullmatch(tag))
        # A script may show what is hidden, as a page with tabs does.
        is_hidden = not self._has_script and bool(
            "hidden" in attributes or re.search("display:none|visibility:hidden", own)
        )
        return _Element(
            tag,
            tag if is_block else parent.block,
            Level.BASE if is_block else _level(style) or parent.level,
            parent.is_hidden or is_hidden or tag in ("script", "style", "template", "ix:header"),
            parent.is_struck or "line-through" in style,
        )

    def _add_styles(self, sheet: str) -> None:
        """Keeps the rules for a tag or a class that can make a mark or strike text out."""
        for rule in sheet.split("}"):
            selectors, _, declarations = rule.rpartition("{")
            style = _squeezed(declarations)
            if _level(style) or "line-through" in style:
                self._styles |= {each.strip(): style for each in selectors.rpartition("*/")[2].split(",")}

    def _close_implied(self, tag: str) -> None:
        """Supplies the end tags that HTML lets a page leave out."""
        if self._tables and tag in (*CELLS, "tr", "thead", "tbody", "tfoot"):
            outer = ("thead", "tbody", "tfoot", "tr")[: 4 if tag in CELLS else 3 if tag == "tr" else 0]
            depth = len(self._open)
            while depth > self._tables[-1].depth + 1 and self._open[depth - 1].tag not in outer:
                depth -= 1
            self._close_to(depth)
            if tag == "tr" and self._tables[-1].row:
                self._end_row()
        elif (block := self._open[-1].block) == tag == "li" or (block == "p" and tag != "br" and BLOCKS.fullmatch(tag)):
            self.handle_endtag(block)

    def _close_to(self, depth: int) -> None:
        while len(self._open) > depth:
            element = self._open[-1]
            if element.block == element.tag:
                self._end_text()
            self._open.pop()
            self._open_tags[element.tag] -= 1
            if self._tables:
                self._close_in_table(element, self._tables[-1])

    def _close_in_table(self, element: _Element, table: _Table) -> None:
        if element.tag in CELLS:
            table.in_cell = False
        elif element.tag == "tr" and not element.is_hidden:
            self._end_row()
        elif element.tag in ("thead", "tbody", "tfoot"):
            table.end_section()
        elif len(self._open) == table.depth:
            self._end_row()
            self._tables.pop()
            self._add(table.grid)

    def _end_row(self) -> None:
        self._cells += self._tables[-1].end_row()
        limits.check_table_cells(self._cells)

    def _end_text(self) -> None:
        if self._runs:
            text = with_marks(self._runs)
            self._add(
                Part(f"line {self._line}", text.strip("\n") if self._open_tags["pre"] else " ".join(text.split()))
            )
            self._runs = []

    def _add(self, block: Block) -> None:
        """Adds a block to the open cell. What is in a table and in no cell, such as its caption, comes before it."""
        holder = next((table for table in reversed(self._tables) if table.in_cell), None)
        (holder.row[-1].content if holder else self.blocks).append(block)


def _squeezed(style: str) -> str:
    return "".join(style.lower().split())


def _level(style: str) -> Level | None:
    if "vertical-align:super" in style or "font-variant-position:super" in style:
        return Level.RAISED
    if "vertical-align:sub" in style:
        return Level.LOWERED
    return Level.SHIFTED if SHIFTED.search(style) else None


def _span(written: str | None) -> int:
    digits = re.match(r"\s*(\d{1,9})", written or "")
    return min(max(int(digits[1]), 1), MAX_SPAN) if digits else 1
