"""Finds the JSON in a model's message, which often has prose or a code fence around it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, islice
from typing import Any

from tieout.graders.documents.limits import check_json_depth

FENCED = re.compile(r"(?s)(```|~~~)\w*\s*(.*?)\1")
OPENING = re.compile(r"""\{(?=\s*")|(?<![\w\])])\[(?=\s*["{])|\A\s*(?=[\[{])""")
"""In prose, most brackets start none."""
TOKEN_START = re.compile(r"[^\s,:]")
MAX_VALUES = 100


def json_in(text: str) -> list[Any]:
    """The whole text's value, or else those in code fences, or else those in prose. Raises ValueError or Unreadable."""
    with suppress(ValueError):
        return [parse_within_limit(text)]
    fenced, fault = [], None
    for found in islice(FENCED.finditer(text), MAX_VALUES):
        if found[2].startswith(("{", "[")):
            try:
                fenced.append(parse_within_limit(found[2]))
            except ValueError as error:
                fault = fault or error
    if fault and not fenced:
        raise fault
    return fenced or list(islice(_in_prose(text), MAX_VALUES)) or [parse_within_limit(text)]


def parse_within_limit(text: str) -> Any:
    check_json_depth(text)
    return json.loads(text)


def _in_prose(text: str) -> Iterator[Any]:
    position, has_any = 0, False
    while opening := OPENING.search(text, position):
        start = opening.start() + len(opening[0]) - len(opening[0].lstrip())
        try:
            value, position = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            check_json_depth(text[start:])
            # What is inside a broken object is no answer of its own.
            if has_any:
                return
            raise
        check_json_depth(text[start:position])
        has_any = True
        yield value


def span_of(text: str, whole: Any, keys: Sequence[str]) -> tuple[int, int]:
    """Where the value at those keys is written, in a text that holds `whole`. Empty where that is not found."""
    for opening in islice(re.finditer(r"[\[{]", text), MAX_VALUES):
        with suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder().raw_decode(text, start := opening.start())
            if value == whole:
                for key in keys:
                    members = dict(_members(text, start))
                    start, end = members[key] if text[start] == "{" else list(members.values())[int(key)]
                return start, end
    return 0, 0


def _members(text: str, start: int) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each key or index of the object or array that starts there, with the span of its value."""
    decode, end = json.JSONDecoder().raw_decode, start + 1
    for index in count():
        token = next(TOKEN_START.finditer(text, end))
        if token[0] in "]}":
            return
        key = str(index)
        if text[start] == "{":
            key, end = decode(text, token.start())
            token = next(TOKEN_START.finditer(text, end))
        _, end = decode(text, token.start())
        yield key, (token.start(), end)
