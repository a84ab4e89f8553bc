"""Readers for the kinds that are plain text. They need no sandbox."""

import csv
import json
import re
from html.parser import HTMLParser

from . import limits
from .document import Corrupt, Document, Part, Unreadable

BLOCKS = re.compile(r"p|div|br|hr|li|dt|dd|tr|table|caption|h[1-6]|title|pre|blockquote|section|article|header|footer")


def read_plain(kind: str, content: bytes) -> Document:
    limits.check_size(len(content), limits.TEXT_BYTES, "a text file")
    if b"\0" in content:
        raise Unreadable("it is not text, and tieout has no reader for its kind")
    readers = {"text": read_text, "table": _table, "json": _json, "html": read_html, "calendar": _calendar}
    return readers[kind](content.decode("utf-8-sig", errors="replace"))


def read_text(text: str) -> Document:
    return _without_blanks([Part(f"line {number}", line) for number, line in enumerate(_lines(text), 1)])


def read_html(text: str) -> Document:
    page = _Page()
    page.feed(text)
    page.close()
    page.end_block()
    return Document(page.parts, notes=[f"Images on the page were not read: {page.images}."] if page.images else [])


def _lines(text: str) -> list[str]:
    # Not `splitlines`, which also breaks at characters that a JSON string may hold.
    return re.split(r"\r\n|\r|\n", text)


def _without_blanks(parts: list[Part]) -> Document:
    return Document([part for part in parts if part.text.strip()], shown=parts)


def _table(text: str) -> Document:
    """Each row as it is written. A quoted field may run over several lines."""
    lines = _lines(text)
    rows, parts, start = csv.reader(lines), [], 0
    try:
        for number, _ in enumerate(rows, 1):
            parts.append(Part(f"row {number}", "\n".join(lines[start : rows.line_num])))
            start = rows.line_num
    except csv.Error:
        raise Unreadable(f"it has a field over the limit of {csv.field_size_limit():,} characters") from None
    return _without_blanks(parts)


def _json(text: str) -> Document:
    limits.check_json_depth(text)
    try:
        json.loads(text)
    except ValueError as error:
        raise Corrupt(f"it is not valid JSON: {error}") from None
    return read_text(text)


def _calendar(text: str) -> Document:
    unfolded = re.sub(r"\n[ \t]", "", "\n".join(_lines(text)))
    if "BEGIN:VCALENDAR" not in unfolded.upper():
        raise Corrupt("it is not a calendar: it has no BEGIN:VCALENDAR")
    parts, events = [], 0
    for block in re.split(r"(?im)(?=^BEGIN:(?:VEVENT|VTODO)$)|(?<=^END:VEVENT)$|(?<=^END:VTODO)$", unfolded):
        is_event = block.upper().startswith(("BEGIN:VEVENT", "BEGIN:VTODO"))
        events += is_event
        if unescaped := re.sub(r"\\([nN,;\\])", lambda match: "\n" if match[1] in "nN" else match[1], block).strip():
            parts.append(Part(f"event {events}" if is_event else "calendar", unescaped))
    return Document(parts)


class _Page(HTMLParser):
    """The visible text, a block at a time, each under the line of the source at which it starts."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[Part] = []
        self.images = 0
        self._block: list[str] = []
        self._line = 0
        self._is_code = self._in_row = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._is_code = tag in ("script", "style")
        self.images += tag == "img"
        if tag in ("td", "th") and self._block:
            self._block.append(" | ")
        self._pass(tag)
        self._in_row |= tag == "tr"

    def handle_endtag(self, tag: str) -> None:
        self._is_code = False
        self._pass(tag)

    def handle_data(self, data: str) -> None:
        if not self._is_code and (self._block or data.strip()):
            if not self._block:
                self._line = self.getpos()[0]
            self._block.append(data)

    def end_block(self) -> None:
        if self._block:
            self.parts.append(Part(f"line {self._line}", " ".join("".join(self._block).split())))
        self._block, self._in_row = [], False

    def _pass(self, tag: str) -> None:
        # A row stays on one line, so that a figure stays beside its label.
        if tag in ("tr", "table") or (BLOCKS.fullmatch(tag) and not self._in_row):
            self.end_block()
        elif BLOCKS.fullmatch(tag):
            self.handle_data(" ")
