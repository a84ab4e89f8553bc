"""What is drawn on a page, as pdfium gives it: words and ruled lines, each with its place.

Places are in points, along the page's main direction of writing and downwards from it. pdfium's functions are called
directly, and for whole words where that is enough, since pdfplumber takes ten times as long to give the same.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from ctypes import c_double, c_float, c_int
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from ... import limits

HYPHEN = "\u00ad"
"""Stands for one at the end of a line, which may or may not belong to its word."""
WORD = re.compile(rf"[^\s{HYPHEN}]+{HYPHEN}?")
LEADER = re.compile(r"(?:[.\u2024\u00b7] ?){4,}|\u2026{2,}")
MAX_RULE_WIDTH = 3.0
MAX_DOT = 7.0
RECTANGLE, MAX_SEGMENTS = 5, 2000


class Word(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float
    size: float
    order: int
    """Its place in the order of drawing, which is nearly always that of reading."""
    follows_a_space: bool


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


class Page:
    """The words, rules and images that are drawn on a page."""

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._text = page.get_textpage()
        self._rectangle, self._matrix = pdfium.FS_RECTF(), pdfium.FS_MATRIX()
        self._x, self._y = c_double(), c_double()
        self._visible = page.get_bbox()
        self._characters = self._read_characters()
        found = [(each, *self._setting(each.start())) for each in WORD.finditer(self._characters)]
        angles = Counter(angle for _, angle, _ in found if angle % 90 == 0)
        self._angle = max(angles, key=angles.__getitem__, default=0)
        self._cos, self._sin = (round(each(math.radians(self._angle))) for each in (math.cos, math.sin))
        self.words = [
            word for each, angle, size in found if angle == self._angle for word in self._words(*each.span(), size)
        ]
        self.askew = " ".join(each[0] for each, angle, _ in found if angle != self._angle).replace(HYPHEN, "-")
        """The text in other directions: a watermark, or the title of a chart's axis."""
        left, self._top, right, self._bottom = self._box(*self._visible)
        self.width, self.middle = right - left, (left + right) / 2
        self.rules: list[Box] = []
        """The straight lines along and across the text, whether they are stroked or are thin filled shapes."""
        self.dots: list[Box] = []
        """Small round shapes, which is how a browser draws bullets."""
        self.largest_image = 0.0
        """As a share of the page."""
        self._add_drawings(page.raw, pypdfium2.PdfMatrix(), is_form=False)

    def share_above(self, baseline: float) -> float:
        return (baseline - self._top) / (self._bottom - self._top or 1)

    def _add_drawings(self, holder: Any, outer: pypdfium2.PdfMatrix, is_form: bool) -> None:
        count = (pdfium.FPDFFormObj_CountObjects if is_form else pdfium.FPDFPage_CountObjects)(holder)
        get = pdfium.FPDFFormObj_GetObject if is_form else pdfium.FPDFPage_GetObject
        for index in range(count):
            drawn = get(holder, index)
            kind = pdfium.FPDFPageObj_GetType(drawn)
            if kind == pdfium.FPDF_PAGEOBJ_FORM:
                self._add_drawings(drawn, _matrix(drawn).multiply(outer), is_form=True)
            elif kind == pdfium.FPDF_PAGEOBJ_PATH:
                self.rules += [self._box(*each) for each in _strokes(drawn, outer) if _is_a_rule(each)]
                if pdfium.FPDFPath_CountSegments(drawn) > RECTANGLE and _is_a_dot(edges := _bounds(drawn, outer)):
                    self.dots.append(self._box(*edges))
            elif kind == pdfium.FPDF_PAGEOBJ_IMAGE:
                share = _area(_bounds(drawn, outer)) / (_area(self._visible) or 1)
                self.largest_image = max(self.largest_image, share)

    def _read_characters(self) -> str:
        """The page's text, with one character for each of pdfium's indices."""
        text: str = self._text.get_text_range()
        if len(text) != self._text.count_chars():
            text = characters_of(self._text)
        text = re.sub(r"[\x00\x01\x03-\x08\u200b]", " ", re.sub("[\x02\ufffe]", HYPHEN, text))
        return LEADER.sub(lambda dots: "\t" * len(dots[0]), text)

    def _setting(self, index: int) -> tuple[int, float]:
        """A character's direction in degrees, and its size."""
        matrix = self._matrix
        pdfium.FPDFText_GetMatrix(self._text.raw, index, matrix)
        size = pdfium.FPDFText_GetFontSize(self._text.raw, index)
        scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
        # A scan's recognised text is a little askew.
        angle = math.degrees(math.atan2(matrix.b * size, matrix.a * size))
        return 10 * round(angle / 10) % 360 if math.isfinite(angle) else 0, abs(size) * scale or 1

    def _place(self, index: int) -> tuple[float, float, float]:
        """A character's left, right and baseline."""
        box = self._rectangle
        pdfium.FPDFText_GetLooseCharBox(self._text.raw, index, box)
        pdfium.FPDFText_GetCharOrigin(self._text.raw, index, self._x, self._y)
        if not self._angle:
            return box.left, box.right, -self._y.value
        left, _, right, _ = self._box(box.left, box.bottom, box.right, box.top)
        return left, right, self._x.value * self._sin - self._y.value * self._cos

    def _box(self, left: float, bottom: float, right: float, top: float) -> Box:
        along = left * self._cos + bottom * self._sin, right * self._cos + top * self._sin
        down = left * self._sin - bottom * self._cos, right * self._sin - top * self._cos
        return Box(min(along), min(down), max(along), max(down))

    def _words(self, start: int, end: int, size: float) -> Iterator[Word]:
        """The words between two spaces. There are several where the text changes its level, or has a gap."""
        text = self._characters[start:end]
        left, right, baseline = self._place(start)
        edges = self._visible
        if not (edges[0] - size <= self._x.value <= edges[2] and edges[1] - size <= self._y.value <= edges[3]):
            return
        first, is_spaced = start, self._characters[start - 1 : start] in (" ", "\u00a0", "\u202f")
        if text.isalpha() and end - start > 1:
            last_left, last_right, last_baseline = self._place(end - 1)
            if abs(last_baseline - baseline) < 0.1 * size and abs(last_right - left) < size * len(text):
                yield Word(text, min(left, last_left), max(right, last_right), baseline, size, start, is_spaced)
                return
        for index in range(start + 1, end):
            next_left, next_right, next_baseline = self._place(index)
            if abs(next_baseline - baseline) > 0.1 * size or next_left - right > 0.5 * size:
                yield Word(self._characters[first:index], left, right, baseline, size, first, is_spaced)
                first, is_spaced, size = index, False, self._setting(index)[1]
                left, right, baseline = next_left, next_right, next_baseline
            else:
                left, right = min(left, next_left), max(right, next_right)
        yield Word(self._characters[first:end], left, right, baseline, size, first, is_spaced)


def characters_of(text: pypdfium2.PdfTextPage) -> str:
    """A page's text, with exactly one character for each of pdfium's indices."""
    codes = (pdfium.FPDFText_GetUnicode(text.raw, index) for index in range(text.count_chars()))
    return "".join(chr(code) if code < 0x110000 else " " for code in codes)


def rendered(page: pypdfium2.PdfPage) -> pypdfium2.PdfBitmap:
    return page.render(scale=limits.PICTURE_PIXELS / max(page.get_size()))


Edges = tuple[float, float, float, float]
"""Left, bottom, right and top, as a PDF has them."""


def _strokes(path: Any, outer: pypdfium2.PdfMatrix) -> Iterator[Edges]:
    """Each side of an outline, or the whole of a filled shape."""
    fill, stroke = c_int(), c_int()
    pdfium.FPDFPath_GetDrawMode(path, fill, stroke)
    if stroke.value:
        yield from _segments(path, _matrix(path).multiply(outer))
    elif fill.value:
        yield _bounds(path, outer)


def _bounds(drawn: Any, outer: pypdfium2.PdfMatrix) -> Edges:
    left, bottom, right, top = c_float(), c_float(), c_float(), c_float()
    pdfium.FPDFPageObj_GetBounds(drawn, left, bottom, right, top)
    return (*outer.on_point(left.value, bottom.value), *outer.on_point(right.value, top.value))


def _area(edges: Edges) -> float:
    return abs((edges[2] - edges[0]) * (edges[3] - edges[1]))


def _is_a_rule(edges: Edges) -> bool:
    width, length = sorted((abs(edges[2] - edges[0]), abs(edges[3] - edges[1])))
    return width <= MAX_RULE_WIDTH < length


def _is_a_dot(edges: Edges) -> bool:
    width, length = sorted((abs(edges[2] - edges[0]), abs(edges[3] - edges[1])))
    return 0.8 * length < width and 1.5 < length < MAX_DOT


def _matrix(drawn: Any) -> pypdfium2.PdfMatrix:
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFPageObj_GetMatrix(drawn, matrix)
    return pypdfium2.PdfMatrix.from_raw(matrix)


def _segments(path: Any, matrix: pypdfium2.PdfMatrix) -> Iterator[Edges]:
    x, y = c_float(), c_float()
    start = before = (0.0, 0.0)
    for index in range(min(pdfium.FPDFPath_CountSegments(path), MAX_SEGMENTS)):
        segment = pdfium.FPDFPath_GetPathSegment(path, index)
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        point, kind = matrix.on_point(x.value, y.value), pdfium.FPDFPathSegment_GetType(segment)
        if kind == pdfium.FPDF_SEGMENT_MOVETO:
            start = point
        elif kind == pdfium.FPDF_SEGMENT_LINETO:
            yield before[0], before[1], point[0], point[1]
        if pdfium.FPDFPathSegment_GetClose(segment):
            yield point[0], point[1], start[0], start[1]
        before = point
