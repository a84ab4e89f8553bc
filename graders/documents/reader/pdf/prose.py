"""A page's running text, with a blank line wherever the layout shows the end of a paragraph, heading or bullet."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ...grouping import grouped
from .page import HYPHEN, Box, Page
from .phrases import BULLET, Phrase

NUMBERED = re.compile(r"(?:[-*o\u2013]|\(?(?:\d\d?|[a-zA-Z]|[ivx]+)[.)]|[\u00b2\u00b3\u00b9\u2070-\u207e]+) ")
SENTENCE_END = re.compile(r"""[.!?:;]["'\u201d\u2019)]?$|; (and|or)$""")
GOES_ON = re.compile(rf"(?:[,{HYPHEN}]|\b(?:a|an|and|are|as|at|by|for|from|in|is|of|on|or|the|to|was|were|with))$")
BROKEN = re.compile(rf"\b(\w+){HYPHEN}\n([^\W\d]+)([^\s{HYPHEN}]*)( ?)")
USUAL_PITCH = 1.3


class PrintedLine(NamedTuple):
    phrases: Sequence[Phrase]
    text: str
    left: float
    right: float
    baseline: float
    size: float
    has_bullet: bool


def prose(phrases: Sequence[Phrase], page: Page, vocabulary: Collection[str]) -> str:
    """The text of some phrases. `vocabulary` has the document's words, by which a broken one is put together."""
    blocks = _blocks(list(_lines(phrases, page.dots)))
    paragraphs = (paragraph for block in blocks for paragraph in _paragraphs(block, page.width))
    text = "\n\n".join("\n".join(line.text for line in paragraph) for paragraph in paragraphs)

    # Most programs break a line only at a hyphen that the word has anyway.
    is_hyphenated = sum((each[1] + each[2]).lower() in vocabulary for each in BROKEN.finditer(text)) > 1

    def mended(broken: re.Match[str]) -> str:
        start, end = broken[1].lower(), broken[2].lower()
        is_compound = f"{start}-{end}" in vocabulary or (start in vocabulary and end in vocabulary and len(start) > 2)
        hyphen = "" if start + end in vocabulary or (is_hyphenated and not is_compound) else "-"
        return f"{broken[1]}{hyphen}{broken[2]}{broken[3]}" + "\n" * bool(broken[4])

    return BROKEN.sub(mended, text).replace(HYPHEN, "-")


def _lines(phrases: Sequence[Phrase], dots: Sequence[Box]) -> Iterator[PrintedLine]:
    for run in grouped(phrases, lambda line, each: line[-1].is_level_with(each)):
        # Two figures with one space between them could be read as one, in groups of three digits.
        rest = (" " * (1 + (one.is_figure and other.is_figure)) + other.text for one, other in pairwise(run))
        main = max(run, key=lambda each: len(each.text))
        left, right = min(each.outer_left for each in run), max(each.right for each in run)
        text, size = run[0].text + "".join(rest), main.size
        has_dot = any(0 < left - dot.right < 2 * size and 0 < main.baseline - dot.top < size for dot in dots)
        yield PrintedLine(run, text, left, right, main.baseline, size, has_dot or bool(BULLET.match(text)))


def _blocks(lines: Sequence[PrintedLine]) -> list[list[PrintedLine]]:
    """Runs of lines in one size of type, with no extra space between them."""
    pitches = Counter(
        round(_pitch(one, other), 1) for one, other in pairwise(lines) if other.text[0].islower() and len(one.text) > 25
    )
    usual = max((each for each in pitches if 0.9 < each < 2.6), key=pitches.__getitem__, default=USUAL_PITCH)
    return grouped(lines, lambda block, line: _follows(block[-1], line, usual))


def _pitch(above: PrintedLine, line: PrintedLine) -> float:
    return (line.baseline - above.baseline) / line.size


def _follows(above: PrintedLine, line: PrintedLine, usual_pitch: float) -> bool:
    is_mid_sentence = not SENTENCE_END.search(above.text) and (line.text[0].islower() or GOES_ON.search(above.text))
    pitch = _pitch(above, line)
    if abs(above.size - line.size) > 0.1 * line.size:
        return bool(is_mid_sentence) and 0 < pitch < 1.6
    if is_mid_sentence:
        # The next column starts higher up.
        return pitch < 2.6
    return 0 < pitch <= usual_pitch + 0.25 and line.left < above.right and above.left < line.right


def _paragraphs(block: Sequence[PrintedLine], page_width: float) -> Iterator[list[PrintedLine]]:
    paragraph = [block[0]]
    is_wrapped = any(line.text[0].islower() or line.right - line.left > page_width / 2 for line in block)
    for index, (above, line) in enumerate(pairwise(block)):
        near = [each for each in block[max(index - 5, 0) : index + 6] if each.left < above.right]
        margin = max((each.right for each in near), default=above.right) if is_wrapped else float("inf")
        if _starts_a_paragraph(above, line, margin):
            yield paragraph
            paragraph = []
        paragraph.append(line)
    yield paragraph


def _starts_a_paragraph(above: PrintedLine, line: PrintedLine, margin: float) -> bool:
    has_ended = bool(SENTENCE_END.search(above.text))
    if line.has_bullet or (NUMBERED.match(line.text) and (has_ended or NUMBERED.match(above.text))):
        return True
    if GOES_ON.search(above.text) or (line.text[0].islower() and not has_ended and not NUMBERED.match(line.text)):
        return False
    first = line.phrases[0].words[0]
    had_room = above.right + (first.right - first.left) + 2 * line.size < margin
    is_indented = 0.8 * line.size < line.left - above.left < 6 * line.size and not (
        above.has_bullet or NUMBERED.match(above.text)
    )
    return had_room or (has_ended and is_indented)
