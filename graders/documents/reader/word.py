"""Word documents, as they read with every tracked change accepted."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml

from ..document import Document, Part, some, struck_note
from ..grids import Block, Grid, GridRow, Slot, assembled, repeated
from .formats import opening
from .image import embedded
from .word_text import LEFT_OUT, PARAGRAPH, ParagraphReader, Styles, value_at

TABLE, ROW, CELL = map(qn, ("w:tbl", "w:tr", "w:tc"))
BESIDE_THE_BODY = ("header", "footer", "footnotes", "endnotes", "comments")


def read(path: Path) -> Document:
    with opening("a Word document"), path.open("rb") as file:
        main = docx.Document(file).part
        content = _Content(Styles(main.styles.element))
    blocks = list(content.blocks(main.element.body))
    images = [
        (locator, main.related_parts[name].blob) for locator, name in content.images if name in main.related_parts
    ]
    pictures, notes = embedded(images)
    seen: Counter[str] = Counter()
    for link in main.rels.values():
        kind = link.reltype.rpartition("/")[2]
        seen[kind] += 1
        if kind in BESIDE_THE_BODY:
            title = f"{kind} {seen[kind]}" if kind in ("header", "footer") else kind
            blocks += content.blocks(parse_xml(link.target_part.blob), f"{title}, ")
    if seen["chart"]:
        notes.append(f"Charts were not read: {seen['chart']}.")
    if content.objects:
        notes.append(f"Embedded objects, such as workbooks, were not read: {some(content.objects)}.")
    parts, tables = assembled(blocks)
    unread = content.objects + ([] if parts else [locator for locator, _ in images])
    return Document(parts, pictures, [*notes, *struck_note(content.struck)], unread, tables=tables)


class _Content:
    """Reads paragraphs and tables, and notes the images, objects and struck text in them."""

    def __init__(self, styles: Styles) -> None:
        self.images: list[tuple[str, str]] = []
        """Each one's locator, and the name of the link to it."""
        self.objects: list[str] = []
        """The locators of embedded objects."""
        self.struck: list[Part] = []
        self._paragraphs = ParagraphReader(styles)

    def blocks(self, root: Any, title: str = "") -> Iterator[Block]:
        seen: Counter[str] = Counter()
        for element in _outermost(root, PARAGRAPH, TABLE):
            seen[element.tag] += 1
            if element.tag == PARAGRAPH:
                yield self._paragraph(element, f"{title}paragraph {seen[PARAGRAPH]}")
            else:
                yield self._grid(element, f"{title}table {seen[TABLE]}", is_nested=False)

    def _paragraph(self, paragraph: Any, locator: str) -> Part:
        text, struck = self._paragraphs.read(paragraph)
        self.struck += [Part(locator, struck)] if struck else []
        self.images += [(locator, image.get(qn("r:embed"))) for image in paragraph.iter(qn("a:blip"))]
        self.objects += [locator] * any(True for _ in paragraph.iter(qn("w:object")))
        return Part(locator, text)

    def _grid(self, table: Any, place: str, is_nested: bool) -> Grid:
        """A table's rows. One inside another is under the locator of the row that holds it."""
        grid: Grid = []
        for number, row in enumerate(_outermost(table, ROW), 1):
            if value_at(row, "w:trPr", "w:del") is None:
                above = {slot.column: slot for slot in grid[-1].slots} if grid else {}
                grid.append(self._row(row, place if is_nested else f"{place} row {number}", above))
        return grid

    def _row(self, row: Any, locator: str, above: dict[int, Slot]) -> GridRow:
        slots, nested = list[Slot](), list[Block]()
        column = _count(value_at(row, "w:trPr", "w:gridBefore"))
        for cell in _outermost(row, CELL):
            own, rest = list[str](), list[Block]()
            for element in _outermost(cell, PARAGRAPH, TABLE):
                if element.tag == TABLE:
                    rest.append(self._grid(element, locator, is_nested=True))
                elif rest:
                    rest.append(self._paragraph(element, locator))
                else:
                    own += self._paragraph(element, locator).text.split()
            slot = Slot(" ".join(own), column, _count(value_at(cell, "w:tcPr", "w:gridSpan")) or 1)
            if _goes_on(cell, "w:hMerge") and slots and not own:
                slots[-1] = slots[-1]._replace(width=slots[-1].width + slot.width)
            elif _goes_on(cell, "w:vMerge") and column in above and not own:
                slots.append(slot._replace(text=repeated(above[column]).text))
            else:
                slots.append(slot)
            column = slot.end
            nested += rest
        return GridRow(locator, slots, nested)


def _goes_on(cell: Any, merge: str) -> bool:
    return value_at(cell, "w:tcPr", merge) in ("", "continue")


def _count(written: str | None) -> int:
    return int(written) if written and written.isdecimal() else 0


def _outermost(element: Any, *tags: str) -> Iterator[Any]:
    """The outermost elements with these tags, also inside wrappers such as content controls."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in LEFT_OUT:
            yield from _outermost(child, *tags)
