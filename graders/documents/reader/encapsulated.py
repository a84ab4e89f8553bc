"""The HTML of a message's body, which Outlook stores inside RTF. The format is Microsoft's MS-OXRTFEX."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]+)(?P<number>-?\d{1,9})? ?|\\'(?P<byte>[0-9a-fA-F]{2})|\\(?P<sign>.)|[{}]|[^\\{}\r\n]+",
    re.DOTALL,
)
FONT = re.compile(rb"\{\\f(\d+)[^{};]*?\\fcharset(\d+)")
CODE_PAGES = {
    0: 1252,
    128: 932,
    129: 949,
    134: 936,
    136: 950,
    161: 1253,
    162: 1254,
    163: 1258,
    177: 1255,
    178: 1256,
    186: 1257,
    204: 1251,
    222: 874,
    238: 1250,
}
"""By the character set of a font."""
CHARACTERS = {
    b"par": "\n",
    b"line": "\n",
    b"\n": "\n",
    b"\r": "\n",
    b"tab": "\t",
    b"~": "\u00a0",
    b"_": "-",
    b"lquote": "\u2018",
    b"rquote": "\u2019",
    b"ldblquote": "\u201c",
    b"rdblquote": "\u201d",
    b"bullet": "\u2022",
    b"endash": "\u2013",
    b"emdash": "\u2014",
    b"{": "{",
    b"}": "}",
    b"\\": "\\",
}
NOT_TEXT = (b"*", b"fonttbl", b"colortbl", b"stylesheet", b"info", b"pict", b"pntext")


class _Group(NamedTuple):
    """What holds from a brace to the one that closes it."""

    code_page: int
    is_skipped: bool = False
    is_only_for_rtf: bool = False
    substitutes: int = 1
    """How many characters follow one in Unicode, for readers that do not know it."""


def html_in(rtf: bytes) -> str | None:
    """The HTML inside some RTF. None where the RTF is a body in its own right."""
    if b"\\fromhtml1" not in rtf[:200]:
        return None
    # A character may take several bytes, each written apart, and in UTF-16 two units.
    runs = groupby(_pieces(rtf), key=lambda piece: piece[0])
    return "".join(b"".join(each for _, each in run).decode(codec, errors="replace") for codec, run in runs)


def _pieces(rtf: bytes) -> Iterator[tuple[str, bytes]]:
    """The page's bytes, each run with its encoding."""
    declared = re.search(rb"\\ansicpg([1-9]\d*)", rtf[:200])
    default = int(declared[1]) if declared else 1252
    fonts = {int(font): CODE_PAGES.get(int(charset), default) for font, charset in FONT.findall(rtf)}
    group, outer, to_skip = _Group(default), list[_Group](), 0
    for token in TOKEN.finditer(rtf):
        control, number = token["word"] or token["sign"], int(token["number"] or 1)
        is_shown = not (group.is_skipped or group.is_only_for_rtf)
        if token[0] == b"{":
            outer.append(group)
        elif token[0] == b"}":
            group, to_skip = outer.pop() if outer else group, 0
        elif control in NOT_TEXT:
            group = group._replace(is_skipped=True)
        elif control == b"htmltag":
            group = _Group(default, substitutes=group.substitutes)
        elif control == b"htmlrtf":
            group = group._replace(is_only_for_rtf=number != 0)
        elif control == b"f":
            group = group._replace(code_page=fonts.get(number, default))
        elif control == b"uc":
            group = group._replace(substitutes=number)
        elif control == b"u":
            to_skip = group.substitutes
            yield "utf-16-be", (number % 0x10000).to_bytes(2, "big") if is_shown else b""
        elif control in CHARACTERS and is_shown:
            yield "utf-8", CHARACTERS[control].encode()
        elif not control:
            text = bytes.fromhex(token["byte"].decode()) if token["byte"] else token[0]
            text, to_skip = text[to_skip:], max(to_skip - len(text), 0)
            if text and is_shown:
                yield f"cp{group.code_page}", text
