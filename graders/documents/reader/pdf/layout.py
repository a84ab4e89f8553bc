"""Pages as their paragraphs and tables, in the order in which they are read."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...document import Part
from ...grids import Block, Grid, GridRow, Slot
from .aligned import aligned_tables
from .page import Box, Page, Word
from .phrases import Phrase, is_figure, phrases_of
from .prose import prose
from .ruled import ruled_tables

MARGIN = 0.2
"""The share of a page's height, at its top and at its foot, within which a table may break off and go on."""
MAX_RUNNING_TEXT = 120
"""The characters of a footer and a header that may stand between the two parts of a table."""


class FoundTable(NamedTuple):
    rows: list[list[Slot]]
    words: Sequence[Word]

    @property
    def order(self) -> int:
        return min(word.order for word in self.words)

    @property
    def width(self) -> int:
        return max(row[-1].end for row in self.rows if row)

    @property
    def right(self) -> float:
        return max(word.right for word in self.words)


class Layout:
    """Gathers a document's paragraphs and tables, page by page."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.struck: list[Part] = []
        self._vocabulary: set[str] = set()
        self._unfinished: FoundTable | None = None
        """The last table of the page before, where it runs down to the foot."""

    def add(self, page: Page, locator: str) -> None:
        self._vocabulary.update(word.text.lower().strip(".,;:") for word in page.words)
        struck = _struck(page.words, page.rules)
        self.struck.append(Part(locator, " ".join(word.text for word in sorted(struck, key=lambda word: word.order))))
        tables, phrases = _tables([word for word in page.words if word not in struck], page)
        own: list[Block] = []
        done = 0
        for table in tables:
            end = bisect_left(phrases, table.order, key=lambda each: each.order)
            own.append(Part(locator, prose(phrases[done:end], page, self._vocabulary)))
            own.append([GridRow(locator, slots) for slots in table.rows])
            done = end
        own += [Part(locator, prose(phrases[done:], page, self._vocabulary)), Part(locator, page.askew)]
        goes_on = bool(tables) and self._goes_on(tables[0], page)
        for block in _spaced(own):
            if isinstance(block, Part) or not (goes_on and self._continue_with(block)):
                self.blocks.append(block)
            goes_on = goes_on and isinstance(block, Part)
        is_at_foot = tables and page.share_above(max(word.baseline for word in tables[-1].words)) > 1 - MARGIN
        self._unfinished = tables[-1] if is_at_foot else None

    def _goes_on(self, table: FoundTable, page: Page) -> bool:
        """Whether it is the rest of the last page's table, and so has no headings of its own."""
        before, first = self._unfinished, next((row for row in table.rows if any(slot.text for slot in row[1:])), [])
        return bool(
            before
            and before.width == table.width
            and abs(before.right - table.right) < 1.5 * table.words[-1].size
            and any(is_figure(slot.text) for slot in first[1:])
            and page.share_above(min(word.baseline for word in table.words)) < MARGIN
        )

    def _continue_with(self, rest: Grid) -> bool:
        between = 0
        for index in reversed(range(len(self.blocks))):
            if not isinstance(block := self.blocks[index], Part):
                block[-1] = block[-1]._replace(nested=self.blocks[index + 1 :])
                block += rest
                del self.blocks[index + 1 :]
                return True
            if (between := between + len(block.text)) > MAX_RUNNING_TEXT:
                break
        return False


def _tables(words: Sequence[Word], page: Page) -> tuple[list[FoundTable], list[Phrase]]:
    """A page's tables, and the phrases that are in none."""
    tables = [FoundTable(*each) for each in ruled_tables(words, page.rules)]
    boxed = {word for table in tables for word in table.words}
    phrases = phrases_of([word for word in words if word not in boxed])
    taken: set[Phrase] = set()
    for rows, own in aligned_tables(phrases, page.rules, page.middle):
        tables.append(FoundTable(rows, [word for each in own for word in each.words]))
        taken.update(own)
    return sorted(tables, key=lambda table: table.order), [each for each in phrases if each not in taken]


def _spaced(blocks: Sequence[Block]) -> Iterator[Block]:
    """The blocks, with a blank line between a paragraph and a table."""
    filled = [block for block in blocks if not isinstance(block, Part) or block.text]
    for index, block in enumerate(filled):
        if isinstance(block, Part):
            follows_a_table = index and not isinstance(filled[index - 1], Part)
            yield block._replace(text="\n" * follows_a_table + block.text + "\n" * (index + 1 < len(filled)))
        else:
            yield block


def _struck(words: Sequence[Word], rules: Sequence[Box]) -> set[Word]:
    """The words that a rule strikes out. It runs through their middle, from the start of one to the end of one."""
    by_height = sorted(words, key=lambda word: word.baseline)
    baselines = [word.baseline for word in by_height]
    struck: set[Word] = set()
    for rule in (each for each in rules if each.bottom - each.top < 1.5):
        height = (rule.top + rule.bottom) / 2
        crossed = [
            word
            for word in by_height[bisect_left(baselines, height + 0.8) : bisect_left(baselines, height + 8)]
            if 0.15 < (word.baseline - height) / word.size < 0.45
            and rule.left - 1 < word.left < word.right < rule.right + 0.4 * word.size
        ]
        if crossed:
            overhang = min(word.left for word in crossed) - rule.left, rule.right - max(word.right for word in crossed)
            struck.update(crossed if max(overhang) < 0.4 * crossed[0].size else ())
    return struck
