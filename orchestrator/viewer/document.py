"""A deliverable or a source as a page has it, opened at a place, with its traced figures."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tieout.domain.tracing import FINAL_MESSAGE, Place, TracedFigure
from tieout.graders.documents.document import Corrupt, Document, PageImage, PageRequest, Part, Picture, Unreadable, some
from tieout.graders.documents.encoding import decoded
from tieout.graders.documents.kinds import SANDBOXED, kind_of, suffix_of
from tieout.graders.documents.plain import read_text
from tieout.orchestrator.execution.readers import StoredFiles
from tieout.orchestrator.viewer.grid import Grid, grid_of
from tieout.orchestrator.viewer.links import ListPage, Query, number, page_of
from tieout.orchestrator.viewer.passages import (
    Figures,
    MarkedLine,
    Span,
    blocks,
    figure_spans,
    pattern_for,
    quoted_in,
    rows_of,
)
from tieout.orchestrator.viewer.places import DATAROOM, DELIVERABLES, Places

LINES, SLIDES = 600, 25
AROUND = 200
SENTENCE_END = re.compile(r"\n|(?<=[.!?]) (?=[A-Z])")
MAX_MARKUP = 200_000


@dataclass
class DocumentView:
    folder: str
    file: str
    """Empty for the final message, or in the data room for the instruction."""
    at: str = ""
    figures: Figures = field(default_factory=dict)
    figure: int | None = None
    figures_line: str = ""
    """That figure's sentence or row."""
    problem: str | None = None
    notes: Sequence[str] = ()
    grid: Grid | None = None
    page: ListPage[Part] | None = None
    blocks: Sequence[Sequence[MarkedLine]] = ()
    pictures: Sequence[Picture] = ()
    wanted: PageRequest | None = None
    image: PageImage | None = None
    """For a PDF, the page that is open: what is to be drawn, and then how it looks."""
    markup: str | None = None
    """A web page's source, or that of a text file which its reader refuses."""


async def show_document(places: Places, files: StoredFiles, query: Query) -> DocumentView:
    shown = DocumentView(query.get("tab", DATAROOM), query.get("file", ""))
    is_agents = places.has_attempt and shown.folder == DELIVERABLES
    if not shown.file and shown.folder not in (DELIVERABLES, DATAROOM):
        shown.file = next(iter(places.folders.get(shown.folder, ())), "")
    if not shown.file:
        document = read_text(text := places.result.final_message if is_agents else places.task.instruction)
    else:
        digest = places.digest(shown.folder, shown.file)
        try:
            document = await files.documents.document(shown.file, digest)
        except (Corrupt, Unreadable) as problem:
            document, shown.problem = Document(), str(problem)
        if kind_of(shown.file) == "html" or (shown.problem and suffix_of(shown.file) not in SANDBOXED):
            source = await asyncio.to_thread(decoded, await files.content(digest))
            shown.markup = None if source.is_binary else source.text[:MAX_MARKUP]
    # The instruction is Markdown too.
    path, calculated = shown.file or FINAL_MESSAGE, set()
    if is_agents:
        tracing, message = places.tracing, places.result.final_message
        own = ((index, each) for index, each in enumerate(tracing.figures, 1) if each.place.source == path)
        shown.figures = {index: each if shown.file else _by_line(each, message) for index, each in own}
        calculated = {each.place.locator for each in tracing.calculations if each.place.source == path}
    if not shown.file and (start := number(query, "start")) is not None and not query.get("at"):
        # Checks and tracing count offsets through the whole of such a text, which is shown in lines.
        before = read_text(text[:start]).passages[-1]
        query = {**query, "at": before.locator, "start": str(len(before.text))}
    await asyncio.to_thread(_lay_out, shown, path, document, calculated, query)
    if shown.wanted:
        try:
            shown.image, shown.pictures = await files.page_image(digest, shown.wanted), ()
        except Unreadable as problem:
            shown.problem = f"This page could not be drawn: {problem}"
    return shown


def _by_line(figure: TracedFigure, message: str) -> TracedFigure:
    """Tracing counts offsets through the whole of a final message, which is shown in lines."""
    before = read_text(message[: figure.start]).passages[-1]
    place = Place(source=FINAL_MESSAGE, locator=before.locator)
    return figure.model_copy(update={"place": place, "start": len(before.text)})


def _lay_out(shown: DocumentView, path: str, document: Document, calculated: set[str], query: Query) -> None:
    quote, chosen = pattern_for(query.get("quote", "")), number(query, "figure")
    shown.figure = chosen if chosen in shown.figures else None
    at = shown.figures[shown.figure].place.locator if shown.figure else query.get("at", "")
    cited = _places(document, at, quote)
    shown.at = cited[0]
    shown.figures_line = _line_of(shown.figures[shown.figure], document) if shown.figure else ""
    shown.notes, shown.pictures = document.notes, document.pictures
    if len(cited) > 1:
        shown.notes = [*shown.notes, f"The citation names no one place. Its words are in {some(cited)}."]
    if document.sheets:
        shown.grid = grid_of(document, shown.figures, calculated, shown.at, query)
        shown.figure = shown.figure or (shown.grid.square and shown.grid.square.figure)
        shown.pictures = [each for each in document.pictures if each.locator == shown.grid.sheet]
        return
    # A page that is only a picture has no part, and still has its place in the order.
    known = {part.locator for part in document.passages}
    parts = [*document.passages, *(Part(each, "") for each in dict.fromkeys(document.unread) if each not in known)]
    is_pdf = kind_of(path) == "pdf"
    if is_paged := is_pdf or kind_of(path) == "slides":
        parts.sort(key=lambda part: [int(each) for each in re.findall(r"\d+", part.locator)])
    holding = next((index for index, part in enumerate(parts) if part.locator == shown.at), None)
    shown.page = page_of(parts, 1 if is_pdf else SLIDES if is_paged else LINES, number(query, "page"), holding)
    rows = {} if is_paged else rows_of(document, shown.page.start, shown.page.start + LINES)
    start = number(query, "start")
    shown.blocks = blocks(path, shown.page.items, rows, shown.figures, set(cited), quote, start)
    for page in shown.page.items if is_pdf else ():
        figure = {shown.figure: shown.figures[shown.figure]} if shown.figure else {}
        marks = figure_spans(page.text, figure) or quoted_in(page.text, quote, start)
        shown.wanted = _to_draw(page, marks if page.locator in cited else [])
    elsewhere = {part.locator for part in parts} - {part.locator for part in shown.page.items}
    shown.pictures = [each for each in document.pictures if each.locator not in elsewhere]


def _line_of(figure: TracedFigure, document: Document) -> str:
    row = re.sub(r"![A-Z]+(\d+)$", r" row \1", figure.place.locator) if document.sheets else figure.place.locator
    text = next((each.text for each in document.passages if each.locator == row and figure.text in each.text), "")
    start = 0 if document.sheets else figure.start
    before, after = text[:start][-AROUND:], text[start:][:AROUND]
    return SENTENCE_END.split(before)[-1] + SENTENCE_END.split(after)[0] or figure.text


def _to_draw(page: Part, marks: Sequence[Span]) -> PageRequest:
    asked = PageRequest(int(page.locator.removeprefix("page ")))
    for start, end, _ in marks:
        *above, before = page.text[:start].split("\n")
        quote, after = page.text[start:end], page.text[end:].partition("\n")[0]
        twins = above.count(before + quote + after)
        return asked._replace(quote=quote, before=before[-AROUND:], after=after[:AROUND], twins=twins)
    return asked


def _places(document: Document, at: str, quote: re.Pattern[str] | None) -> list[str]:
    """The locator that is given, or where that is none of this document's, all that hold the quote."""
    is_known = any(part.locator == at for part in document.passages) or at in document.unread
    if is_known or (at and document.sheets) or not quote:
        return [at]
    return [part.locator for part in document.parts if quote.search(part.text)] or [at]
