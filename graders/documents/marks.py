"""Superscripts and subscripts, written so that a footnote's mark never runs into a figure."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

SIGNS = "0123456789()[]+-\u2212\u2013=,"
# Unicode has no raised comma. The last sign here is the one that looks most like it.
SUPERSCRIPTS = str.maketrans(SIGNS, "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾⁽⁾⁺⁻⁻⁻⁼\u02d2")
SUBSCRIPTS = str.maketrans(SIGNS, "₀₁₂₃₄₅₆₇₈₉₍₎₍₎₊₋₋₋₌,")
ONLY_SIGNS = re.compile(rf"[{re.escape(SIGNS)}\s]+")
ORDINAL = re.compile(r"st|nd|rd|th", re.IGNORECASE)
NO_MARK = re.compile(r"[$€£¥%°®™©\u00b2\u00b3\u00b9\u2070-\u207e.]+|TM|SM")
MAX_MARK = 10


class Level(Enum):
    BASE = auto()
    RAISED = auto()
    LOWERED = auto()
    SHIFTED = auto()
    """Moved up by a distance, which is how some marks are made, and also how ordinary text is aligned."""


class TextRun(NamedTuple):
    text: str
    level: Level = Level.BASE


def with_marks(runs: Iterable[TextRun]) -> str:
    """The text of some runs. `185` and a raised `2` are `185²`, and with a raised `a` they are `185 [a]`."""
    levels = groupby((run for run in runs if run.text), key=lambda run: run.level)
    merged = [TextRun("".join(run.text for run in same), level) for level, same in levels]
    written: list[str] = []
    for index, (text, level) in enumerate(merged):
        before = merged[index - 1].text[-1] if index else ""
        after = merged[index + 1].text[0] if index + 1 < len(merged) else ""
        if level is Level.BASE or not text.strip() or (level is Level.SHIFTED and not _is_mark(text, before, after)):
            written.append(text)
        else:
            written.append(_mark(text, level is Level.LOWERED, before, after))
    return "".join(written)


def _is_mark(text: str, before: str, after: str) -> bool:
    is_attached = re.fullmatch(r"[\w)%.,]", before) or after.isalnum()
    return len(text.strip()) <= MAX_MARK and bool(is_attached or (before and re.fullmatch(r" ?\(\w\) ?", text)))


def _mark(text: str, is_lowered: bool, before: str, after: str) -> str:
    mark = text.strip()
    if NO_MARK.fullmatch(mark) or (before.isdigit() and ORDINAL.fullmatch(mark)):
        return text
    if ONLY_SIGNS.fullmatch(mark):
        return text.translate(SUBSCRIPTS if is_lowered else SUPERSCRIPTS) + " " * (after.isdigit() and text == mark)
    if is_lowered and not before.isdigit():
        return text
    inner = mark[1:-1] if re.fullmatch(r"[(\[][^()\[\]]+[)\]]", mark) else mark
    return " " * bool(before.strip()) + f"[{inner}]" + " " * (after.isalnum() or text[-1].isspace())
