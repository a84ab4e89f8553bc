"""PowerPoint decks: each slide's text, tables and chart data, and the speaker's notes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pptx
from pptx.shapes.group import GroupShape

from ..document import Document, Part
from .damage import opening
from .image import embedded


def read(path: Path) -> Document:
    with opening("a PowerPoint deck"), path.open("rb") as file:
        deck = pptx.Presentation(file)
    parts, images, unread = [], [], []
    for number, slide in enumerate(deck.slides, 1):
        locator = f"slide {number}"
        links = [link for link in slide.part.rels.values() if link.reltype.endswith("/image") and not link.is_external]
        images += [(locator, link.target_part.blob) for link in links]
        if text := "\n".join(line.replace("\v", "\n") for line in _lines(slide.shapes) if line.strip()):
            parts.append(Part(locator, text))
        elif links:
            unread.append(locator)
        if slide.has_notes_slide and (spoken := slide.notes_slide.notes_text_frame) and spoken.text.strip():
            parts.append(Part(f"{locator} notes", spoken.text))
    pictures, notes = embedded(images)
    return Document(parts, pictures, notes, unread)


def _lines(shapes: Any) -> Iterator[str]:
    # From the top down. The stored order is that of drawing.
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if isinstance(shape, GroupShape):
            yield from _lines(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield from (" | ".join(" ".join(cell.text.split()) for cell in row.cells) for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart.part._element)


def _chart(chart: Any) -> Iterator[str]:
    """From its XML, since python-pptx has classes for only some types of chart."""
    yield " ".join(["Chart:", *chart.xpath(".//c:title//a:t/text()")])
    for series in chart.xpath(".//c:ser"):
        yield " | ".join(series.xpath("(c:cat|c:xVal)//c:v/text()"))
        yield " | ".join(series.xpath("(c:tx|c:val|c:yVal)//c:v/text()"))
