"""PDF: the text of each page, and a picture of each page that text does not do justice to."""

from pathlib import Path

import pypdfium2

from .. import limits
from ..document import Document, Part, Unreadable, some
from .damage import opening
from .image import picture

LARGE_IMAGE = 0.2
"""The share of its page from which an image is taken for content, and not for a logo."""


def read(path: Path) -> Document:
    with opening("a PDF", pypdfium2.PdfiumError):
        pdf = pypdfium2.PdfDocument(path)
    if len(pdf) > limits.PAGES:
        raise Unreadable(f"it is over the limit of {limits.PAGES:,} pages")
    parts, unread, to_show = [], [], {}
    for index, page in enumerate(pdf):
        locator = f"page {index + 1}"
        if text := page.get_textpage().get_text_bounded().replace("\r\n", "\n").strip():
            parts.append(Part(locator, text))
            if _has_large_image(page):
                to_show[locator] = index
        elif any(True for _ in page.get_objects()):
            unread.append(locator)
            to_show[locator] = index
        page.close()
    places = sorted(to_show, key=lambda place: place not in unread)
    pictures = []
    for locator in places[: limits.PICTURES]:
        page = pdf[to_show[locator]]
        pictures.append(picture(locator, page.render(scale=limits.PICTURE_PIXELS / max(page.get_size())).to_pil()))
    notes = [f"Pages with no text: {some(unread)}."] if unread else []
    if left_out := places[limits.PICTURES :]:
        notes.append(f"Over the limit of {limits.PICTURES} pictures, so not read: {some(left_out)}.")
    return Document(parts, pictures, notes, unread)


def _has_large_image(page: pypdfium2.PdfPage) -> bool:
    least = LARGE_IMAGE * page.get_width() * page.get_height()
    bounds = (image.get_bounds() for image in page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))
    return any((right - left) * (top - bottom) >= least for left, bottom, right, top in bounds)
