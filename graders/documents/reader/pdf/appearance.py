"""One page of a PDF as it looks, and where some words are on it.

`python3 -m documents.reader.pdf.appearance FILE` reads a PageRequest as JSON, and prints a PageImage.
"""

import json
import re
import sys
from itertools import takewhile
from operator import eq
from typing import Any

import pypdfium2

from ...document import PageImage, PageRequest, PixelBox
from ..__main__ import set_limits
from ..image import picture
from .page import characters_of, rendered

WORD = re.compile(r"\w+")


def draw(path: str, asked: PageRequest) -> PageImage:
    page = pypdfium2.PdfDocument(path)[asked.number - 1]
    bitmap, text = rendered(page), page.get_textpage()

    def boxes(start: int, end: int) -> list[PixelBox]:
        return [
            _box(text.get_rect(each), bitmap.get_posconv(page)) for each in range(text.count_rects(start, end - start))
        ]

    found = _find(characters_of(text), asked)
    words, line = (boxes(*found.span()), boxes(*_line_of(found))) if found else ([], [])
    return PageImage(picture(f"page {asked.number}", bitmap.to_pil()), bitmap.width, bitmap.height, words, line)


def _find(characters: str, asked: PageRequest) -> re.Match[str] | None:
    """Finds the quote by the words around it, since the page's own order and spacing are not those of its reading."""
    # A figure's currency sign or bracket may be drawn apart from it.
    for quote in (asked.quote, *re.findall(r"\d[\d,.]*\d|\d", asked.quote)[:1] * (len(asked.quote.split()) < 4)):
        spaced = r"[\s\x02\ufffe-]*".join(map(re.escape, "".join(quote.split())))
        pattern = re.compile(rf"(?<![\d,.](?=\d)){spaced}(?!(?<=\d)[,.]?\d)", re.IGNORECASE)
        if spaced and (hits := list(pattern.finditer(characters))):
            before, after = (WORD.findall(each.casefold()) for each in (asked.before, asked.after))
            likenesses = [_likeness(hit, before, after) for hit in hits]
            most = max(likenesses)
            best = [hit for hit, likeness in zip(hits, likenesses, strict=True) if likeness == most]
            return best[min(asked.twins, len(best) - 1)]
    return None


def _likeness(hit: re.Match[str], before: list[str], after: list[str]) -> tuple[int, int]:
    """How many of the words around the quote are on the hit's line, and then how many run on from it unbroken."""
    start, end = _line_of(hit)
    left, right = (WORD.findall(each.casefold()) for each in (hit.string[: hit.start()], hit.string[hit.end() :]))
    alike = _run(left[::-1], before[::-1]) + _run(right, after)
    return len({*before, *after} & {*WORD.findall(hit.string[start:end].casefold())}), alike


def _run(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


def _line_of(hit: re.Match[str]) -> tuple[int, int]:
    return hit.string.rfind("\n", 0, hit.start()) + 1, f"{hit.string}\r".find("\r", hit.end())


def _box(edges: tuple[float, float, float, float], converter: Any) -> PixelBox:
    (x1, y1), (x2, y2) = converter.to_bitmap(*edges[:2]), converter.to_bitmap(*edges[2:])
    return PixelBox(min(x1, x2), min(y1, y2), abs(x2 - x1), abs(y2 - y1))


if __name__ == "__main__":
    set_limits()
    print(json.dumps(draw(sys.argv[1], PageRequest(*json.load(sys.stdin)))))
