"""PowerPoint decks: each slide's text, tables and chart data, and the speaker's notes."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import pptx
from pptx.oxml.ns import qn
from pptx.shapes.group import GroupShape

from ..document import Document, Part, some, struck_note
from ..grids import Block, Grid, GridRow, Slot, assembled, repeated
from ..marks import Level, TextRun, with_marks
from .formats import opening
from .image import embedded

MAX_SKIPPED = 100


def read(path: Path) -> Document:
    with opening("a PowerPoint deck"), path.open("rb") as file:
        deck = pptx.Presentation(file)
    blocks, images, struck = list[Block](), list[tuple[str, bytes]](), list[Part]()
    with_objects: list[str] = []
    for number, slide in enumerate(deck.slides, 1):
        locator = f"slide {number}"
        links = [link for link in slide.part.rels.values() if link.reltype.endswith("/image") and not link.is_external]
        images += [(locator, link.target_part.blob) for link in links]
        blocks += _blocks(slide.shapes, locator)
        struck += [Part(locator, run.text) for run in slide.element.iter(qn("a:r")) if _is_struck(run)]
        # Not any object, since add-ins keep their own settings in one on every slide.
        if slide.element.xpath(".//p:oleObj[starts-with(@progId, 'Excel.') or starts-with(@progId, 'Word.')]"):
            with_objects.append(locator)
        if slide.has_notes_slide and (spoken := slide.notes_slide.notes_text_frame):
            blocks.append(Part(f"{locator} notes", _text(spoken._txBody)))
    parts, tables = assembled(blocks)
    pictures, notes = embedded(images)
    with_text = {part.locator for part in parts}
    unread = list(dict.fromkeys([*with_objects, *(locator for locator, _ in images if locator not in with_text)]))
    if with_objects:
        notes.append(f"Embedded objects, such as workbooks, were not read: {some(with_objects)}.")
    return Document(parts, pictures, [*notes, *struck_note(struck)], unread, tables=tables)


def _blocks(shapes: Any, locator: str) -> Iterator[Block]:
    # From the top down. The stored order is that of drawing.
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if shape.element.xpath("*/p:cNvPr[@hidden='1' or @hidden='true']"):
            continue
        if isinstance(shape, GroupShape):
            yield from _blocks(shape.shapes, locator)
        elif shape.has_text_frame:
            yield Part(locator, _text(shape.element))
        elif getattr(shape, "has_table", False):
            yield _grid(shape.table, locator)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart.part._element, locator)


def _text(element: Any) -> str:
    return "\n".join(with_marks(map(_run, paragraph)) for paragraph in element.iter(qn("a:p")))


def _run(element: Any) -> TextRun:
    if element.tag == qn("a:br"):
        return TextRun("\n")
    baseline = _property(element, "baseline").strip("0.%")
    level = Level.LOWERED if baseline.startswith("-") else Level.RAISED if baseline else Level.BASE
    return TextRun("" if _is_struck(element) else element.findtext(qn("a:t")) or "", level)


def _is_struck(run: Any) -> bool:
    return _property(run, "strike") in ("sngStrike", "dblStrike")


def _property(run: Any, name: str) -> str:
    properties = run.find(qn("a:rPr"))
    return "" if properties is None else str(properties.get(name, ""))


def _grid(table: Any, locator: str) -> Grid:
    """A table's rows. Each has a cell for every column, also where a merged one covers it."""
    grid: Grid = []
    for row in table.rows:
        above = {slot.column: slot for slot in grid[-1].slots} if grid else {}
        slots = []
        for column, cell in enumerate(row.cells):
            if not cell.is_spanned:
                slots.append(Slot(" ".join(_text(cell._tc).split()), column, max(cell.span_width, 1)))
            elif cell._tc.vMerge and column in above:
                slots.append(repeated(above[column]))
            else:
                slots.append(Slot("", column))
        grid.append(GridRow(locator, slots))
    return grid


def _chart(chart: Any, locator: str) -> Iterator[Block]:
    """A row for each series, under its categories. From the XML, as python-pptx knows only some types of chart."""
    titles = (" ".join(_text(title).split()) for title in chart.xpath(".//c:title"))
    yield Part(locator, " ".join(["Chart:", *filter(None, titles)]))
    for headings, same in groupby(chart.xpath(".//c:ser"), key=_categories):
        rows = list(headings)
        for series in same:
            name = " ".join(series.xpath("c:tx//c:v/text()"))
            rows.append([*[Slot(name, 0)] * bool(name), *_points(series.xpath("(c:val|c:yVal)//c:pt"))])
        yield [GridRow(locator, slots) for slots in rows]


def _categories(series: Any) -> list[list[Slot]]:
    """A row for each level, from the widest."""
    *groups, own = [_points(level.findall(qn("c:pt"))) for level in series.xpath("c:cat//c:lvl")[::-1]] or [
        _points(series.xpath("(c:cat|c:xVal)//c:pt"))
    ]
    rows = []
    for group in groups:
        named = [slot for slot in group if slot.text]
        ends = [*(slot.column for slot in named[1:]), len(own) + 1]
        rows.append([slot._replace(width=max(end - slot.column, 1)) for slot, end in zip(named, ends, strict=False)])
    return [*rows, own]


def _points(points: Any) -> list[Slot]:
    """A series' points, placed by their own numbers, since one with no value is not stored."""
    slots: list[Slot] = []
    for index, text in sorted({int(each.get("idx", 0)): each.findtext(qn("c:v")) or "" for each in points}.items()):
        skipped = range(slots[-1].end if slots else 1, index + 1)[:MAX_SKIPPED]
        slots += [*(Slot("", column) for column in skipped), Slot(" ".join(text.split()), index + 1)]
    return slots
