"""Ties each figure in a program's real output to the term that the program put there.

A line is recognised by its words and by the count of its numbers, which padding and number formats do not change.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from tieout.graders.tracing.dataflow.effects import Effects
from tieout.graders.tracing.dataflow.terms import Term, choice
from tieout.graders.tracing.dataflow.values import HOLE, Text, holes_in
from tieout.graders.tracing.mentions import NUMBER, Mention

SLOT = re.compile(rf"{NUMBER.pattern}|{HOLE}")
WORD = re.compile(r"[^\W\d_]+")
NUMPY = re.compile(r"np\.(?:float|int)\d\d")
MAX_WORDINGS = 200

Shape = tuple[tuple[str, ...], int]
"""A line's words, and how many numbers it has."""
Slots = tuple[Term | None, ...]
"""A template's numbers. None for one that is typed into its text."""


class Tie(NamedTuple):
    """The term that a figure in an output is."""

    term: Term
    is_sure: bool
    """Otherwise the figure may as well be something else that was put out, such as a source's."""


class Outputs:
    def __init__(self, texts: Sequence[Text | str], effects: Effects, output: Mapping[str, str]) -> None:
        """`texts` are those of the effects that may have made `output`, which is by locator."""
        self._templates: dict[Shape, list[Slots]] = defaultdict(list)
        for line, slots in _lines_of(texts):
            self._templates[_shape(line)].append(slots)
        self._cells: dict[str, list[Term]] = defaultdict(list)
        for sheet, address, term in effects.cells:
            title = sheet.parts.get("title")
            self._cells[f"{title}!{address}" if isinstance(title, str) else address].append(term)
        self._counts: Counter[Shape] = Counter()
        self._numbers = {locator: list(self._numbers_in(text)) for locator, text in output.items()}
        known = list(_known_among(holes_in(texts)))
        self._known = sorted(((abs(each.number or 0), each) for each in known), key=lambda each: each[0])
        self._unplaced = effects.unplaced
        self._unmatched: dict[frozenset[str], list[Slots]] = defaultdict(list)
        for shape, templates in self._templates.items():
            # A lone hole may be a whole table.
            if self._counts[shape] != len(templates) or not shape[0]:
                self._unmatched[frozenset(shape[0])] += [tuple(filter(_may_be_a_number, each)) for each in templates]
        self._tie_loosely, self._any_under = cache(self._loosely), cache(self._under)

    def of(self, figure: Mention) -> Tie | None:
        """The term that accounts for a figure, if any does."""
        if in_cell := self._cells.get(figure.locator) or self._cells.get(figure.locator.rpartition("!")[2]):
            # Sheets whose names are not known may each have a cell at this address.
            agreeing = [each for each in in_cell if each.number is None or _agrees(each.number, figure)]
            if agreeing:
                return _tie(choice(agreeing))
        numbers = self._numbers.get(figure.locator, [])
        if (at := bisect_right(numbers, figure.start, key=lambda each: each[0])) == len(numbers):
            return None
        _, shape, turn, position = numbers[at]
        templates = self._templates.get(shape, [])
        if len(templates) == self._counts[shape]:
            if not (term := templates[turn][position]):
                return None
            if term.number is None and (shape[0] or not self._unplaced):
                return _tie(term) if term.original.kind != "choice" else self._by_value(figure) or _tie(term)
            if term.number is not None and (_agrees(term.number, figure) or not self._unplaced):
                return _tie(term)
        return self._by_value(figure) or self._tie_loosely(shape, position)

    def _numbers_in(self, text: str) -> Iterator[tuple[int, Shape, int, int]]:
        """Each one's end, its line's shape, how many such lines came before, and its position in the line."""
        for line in re.finditer(r".+", NUMPY.sub(lambda found: " " * len(found[0]), text)):
            shape = _shape(line[0])
            for position, number in enumerate(SLOT.finditer(line[0])):
                yield line.start() + number.end(), shape, self._counts[shape], position
            self._counts[shape] += 1

    def _by_value(self, figure: Mention) -> Tie | None:
        found: list[Term] = []
        for value, margin in _readings(figure):
            start = bisect_left(self._known, value - margin, key=lambda each: each[0])
            stop = bisect_right(self._known, value + margin, key=lambda each: each[0])
            found += [term for _, term in self._known[start : min(stop, start + MAX_WORDINGS)]]
        return _tie(choice(found)) if found else None

    def _loosely(self, shape: Shape, position: int) -> Tie | None:
        """Ties a figure whose line was printed an unknown number of times, or has words that its template lacks."""
        words, count = frozenset(shape[0]), shape[1]
        wordings = [each for each in islice(self._unmatched, MAX_WORDINGS) if each <= words]
        wordings = [each for each in wordings if len(each) == max(map(len, wordings))]
        near = self._templates.get(shape) or [slots for each in wordings for slots in self._unmatched[each]]
        if words and all(wordings) and near and all(len(slots) == count for slots in near):
            options = [term for slots in near if (term := slots[position]) and term.number is None]
            return _tie(choice(options)) if options else None
        return self._any_under(tuple(wordings if len(self._unmatched) <= MAX_WORDINGS else self._unmatched))

    def _under(self, wordings: Sequence[frozenset[str]]) -> Tie | None:
        """Any unknown term of these templates, but for what was read and not changed, which a source will show."""
        terms = (term for each in wordings for slots in self._unmatched[each] for term in slots if term)
        options = [*(each for each in terms if each.number is None and each.kind != "read"), *self._unplaced]
        return Tie(choice(options), False) if options else None


def _known_among(terms: Sequence[Term]) -> Iterator[Term]:
    """The terms whose values are known, with the options of a choice, such as the cells of a typed table."""
    met, waiting = set(), list(terms)
    while waiting:
        if (term := waiting.pop()) not in met:
            met.add(term)
            if term.number is not None:
                yield term
            elif term.kind in ("copy", "choice"):
                waiting += term.inputs


def _may_be_a_number(slot: Term | None) -> bool:
    """Whether a slot may be a number. One with no input and no known value is most often a word, such as a verdict."""
    return not slot or slot.kind != "constant" or slot.number is not None


def _tie(term: Term) -> Tie:
    return Tie(term, term.original.is_exact)


def _lines_of(texts: Sequence[Text | str]) -> Iterator[tuple[str, Slots]]:
    holes = iter(holes_in(texts))
    for line in "".join(each if isinstance(each, str) else each.template for each in texts).split("\n"):
        if slots := tuple(next(holes, None) if each == HOLE else None for each in SLOT.findall(line)):
            yield line, slots


def _shape(line: str) -> Shape:
    without_numbers, count = SLOT.subn(" ", line)
    return tuple(WORD.findall(without_numbers.lower())), count


def _readings(figure: Mention) -> list[tuple[float, float]]:
    """As it is written, and with its unit applied or as a fraction, each with its margin. bc cuts digits off."""
    margin = 2 * figure.margin * figure.written / figure.value if figure.value else 0
    return [(figure.written, margin), *([(figure.written / 100, margin / 100)] if "%" in figure.text else [])]


def _agrees(number: float, figure: Mention) -> bool:
    return any(abs(abs(number) - value) <= margin for value, margin in _readings(figure))
