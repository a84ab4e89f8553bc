"""Word documents, as they read with every tracked change accepted."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml

from ..document import Document, Part
from .damage import opening
from .image import embedded

PARAGRAPH, TABLE, ROW, CELL, TEXT = map(qn, ("w:p", "w:tbl", "w:tr", "w:tc", "w:t"))
CHARACTERS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
# A text box is stored twice, and moved text is kept at its old place too.
COPIES = ("{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback", qn("w:moveFrom"))
BESIDE_THE_BODY = ("header", "footer", "footnotes", "endnotes", "comments")


def read(path: Path) -> Document:
    with opening("a Word document"), path.open("rb") as file:
        main = docx.Document(file).part
    blocks = list(_blocks(main.element.body))
    parts = [Part(locator, _text(block)) for locator, block in blocks]
    images = [
        (locator, main.related_parts[name].blob)
        for locator, block in blocks
        for image in block.iter(qn("a:blip"))
        if (name := image.get(qn("r:embed"))) in main.rels
    ]
    pictures, notes = embedded(images)
    seen: Counter[str] = Counter()
    for link in main.rels.values():
        kind = link.reltype.rpartition("/")[2]
        seen[kind] += 1
        if kind in BESIDE_THE_BODY:
            title = f"{kind} {seen[kind]}" if kind in ("header", "footer") else kind
            root = parse_xml(link.target_part.blob)
            parts += [Part(f"{title}, {locator}", _text(block)) for locator, block in _blocks(root)]
    if seen["chart"]:
        notes.append(f"Charts were not read: {seen['chart']}.")
    parts = [part for part in parts if part.text.strip(" |\t\n")]
    return Document(parts, pictures, notes, unread=[] if parts else [locator for locator, _ in images])


def _blocks(root: Any) -> Iterator[tuple[str, Any]]:
    """Each paragraph, and each row of a table, with its locator."""
    seen: Counter[str] = Counter()
    for block in _outermost(root, PARAGRAPH, TABLE):
        seen[block.tag] += 1
        if block.tag == PARAGRAPH:
            yield f"paragraph {seen[PARAGRAPH]}", block
        else:
            for number, row in enumerate(_outermost(block, ROW), 1):
                yield f"table {seen[TABLE]} row {number}", row


def _outermost(element: Any, *tags: str) -> Iterator[Any]:
    """Looks through wrappers, such as content controls."""
    for child in element:
        if child.tag in tags:
            yield child
        else:
            yield from _outermost(child, *tags)


def _text(element: Any) -> str:
    if element.tag == TEXT:
        return element.text or ""
    if element.tag == ROW:
        return " | ".join(" ".join(_text(cell).split()) for cell in _outermost(element, CELL))
    if element.tag in COPIES:
        return ""
    # Paragraphs inside a cell or a text box must not run together.
    inner = (f" {_text(child)} " if child.tag in (PARAGRAPH, ROW) else _text(child) for child in element)
    return CHARACTERS.get(element.tag) or "".join(inner)
