"""Reads the items that a text lists, where it is a plain list."""

import re
from collections.abc import Collection, Sequence

from tieout.graders.phrases import folded, pattern_for

MARK = re.compile(r"^\s*(?:(?:[-*+\u2022]|\d+[.)]|\[(?:[xX]|\d+)\])\s+)+")
"""What starts an item of a list: a bullet, a number or a ticked box."""
FRAME = re.compile(r"(?m)^ *(?:```|~~~)\w* *$")
LEAD_IN = re.compile(r"\s*(?:#+ [^\n]*\n\s*)*(?:[^\n:.]{0,200}(?::|\b(?:are|were|is)\b:?)\s)?")
QUALIFIES = re.compile(
    r"(?i)\b(?:not?|n(?:one|ever|either|on)|exclu\w+|except|reject\w*|drop\w*|out|candidates"
    r"|besides|also|others?|addition\w*|apart|remaining"
    r"|un\w+(?:able|ible|ed)|ineligible|wrong|avoid\w*|omit\w*)\b|n't"
)
"""After such a word, a list may not be the answer, or not all of it."""
IS_PROSE = re.compile(r"[:|()\[\]{}#!?]|\. | - | (?:on|for|by|in|with|to|my|our) ")
MAX_WORDS = 4
"""Of an item that is not expected, unless an expected one has more."""


def plain_item(item: object) -> str:
    """An item without case, a mark, quotes, or a closing full stop."""
    return folded(MARK.sub("", str(item))).removesuffix(".").strip('"').removesuffix(".")


def mentioned(text: str, expected: Sequence[str]) -> set[str]:
    """The expected items that the text has anywhere, as plain items."""
    names = set(map(plain_item, expected))
    return {name for name in names if re.search(rf"(?<![a-z\d]){pattern_for(name)}(?![a-z\d])", text, re.IGNORECASE)}


def items_in(text: str, expected: Sequence[str]) -> list[str] | None:
    """The items of a list. None where the text holds more than headings, a few words that lead in, and bare items."""
    text = FRAME.sub("", text)
    if (lead_in := LEAD_IN.match(text)) and not mentioned(lead_in[0], expected):
        if QUALIFIES.search(lead_in[0]):
            return None
        text = text[lead_in.end() :]
    items, names = _split(text, expected), set(map(plain_item, expected))
    others = [MARK.sub("", each).strip() for each in items if plain_item(each) not in names | {""}]
    lines = [line for line in text.split("\n") if line.strip()]
    is_marked = [bool(MARK.match(line)) for line in lines]
    # What stands apart from the list is a remark on it.
    is_one_list = all(is_marked) or not (any(is_marked) or re.search(r"\n\s*\n", text.strip()))
    return items if not others or (is_one_list and all(_is_bare(each, expected) for each in others)) else None


def _split(text: str, expected: Collection[str]) -> list[str]:
    """Splits at commas, lines and `and`, except inside an expected item such as `Avocet, Inc.`."""
    whole = "|".join(map(pattern_for, sorted(expected, key=len, reverse=True)))
    pieces = re.finditer(rf"(?:{whole}|(?![,;\n]| and ).)+", re.sub(r",? and ", " and ", text), re.IGNORECASE)
    return [piece[0].removeprefix("and ") for piece in pieces]


def _is_bare(item: str, expected: Sequence[str]) -> bool:
    """Whether an item has the form of the expected ones, and is not one of them with a remark."""
    is_long = len(item.split()) > max(MAX_WORDS, *(len(each.split()) for each in expected))
    is_a_clause = " " in item and item[0].islower() and not any(each[:1].islower() for each in expected)
    return not (is_long or is_a_clause or IS_PROSE.search(item) or QUALIFIES.search(item) or mentioned(item, expected))
