"""PDF: the text and tables of each page, and a picture of each page that text does not do justice to."""

from pathlib import Path

import pypdfium2

from ... import limits
from ...document import Document, Unreadable, some, struck_note
from ...grids import assembled
from ..formats import opening
from ..image import picture
from .layout import Layout
from .page import Page, rendered

LARGE_IMAGE = 0.2
"""The share of its page from which an image is taken for content, and not for a logo."""


def read(path: Path) -> Document:
    with opening("a PDF", pypdfium2.PdfiumError):
        pdf = pypdfium2.PdfDocument(path)
    if len(pdf) > limits.PAGES:
        raise Unreadable(f"it is over the limit of {limits.PAGES:,} pages")
    layout, unread, to_show = Layout(), [], {}
    for index, page in enumerate(pdf):
        locator = f"page {index + 1}"
        drawn = Page(page)
        if drawn.words or drawn.askew:
            layout.add(drawn, locator)
            if drawn.largest_image >= LARGE_IMAGE:
                to_show[locator] = index
        elif any(True for _ in page.get_objects()):
            unread.append(locator)
            to_show[locator] = index
        page.close()
    places = sorted(to_show, key=lambda place: place not in unread)
    pictures = [picture(place, rendered(pdf[to_show[place]]).to_pil()) for place in places[: limits.PICTURES]]
    notes = [f"Pages with no text: {some(unread)}."] if unread else []
    if left_out := places[limits.PICTURES :]:
        notes.append(limits.pictures_note(left_out))
    parts, tables = assembled(layout.blocks)
    return Document(parts, pictures, [*notes, *struck_note(layout.struck)], unread, tables=tables)
