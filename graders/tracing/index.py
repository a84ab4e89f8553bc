"""Finds a figure among many known ones, and tells a true match from one that chance would give."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from graders.tracing.labels import Label
from graders.tracing.mentions import Kind, Mention

T = TypeVar("T", covariant=True)

NEAR = 1.25
"""A known figure within this factor is a rival: one that an invented figure might as well have hit."""
MAX_CHANCE = 0.025
"""For a match that shares no word of the figure's label, or where a rival fits that label better."""
MAX_CHANCE_IF_LABELLED = 0.15
MAX_MATCHES = 50
VAGUE = 0.15
"""A figure whose rounding spans more than this share of its rivals' range, such as 5%, needs a label in common."""
SLACK = 1e-9
NONE = np.empty(0, dtype=np.intp)
NEVER = np.iinfo(np.int32).max

UNSCALED = Kind.BARE | Kind.MONEY
AMOUNT = UNSCALED | Kind.SCALED
READINGS: dict[Kind, list[tuple[float, Kind]]] = {
    Kind.SCALED: [(1, AMOUNT), (1e-3, UNSCALED), (1e-6, UNSCALED), (1e-9, UNSCALED)],
    Kind.MONEY: [(1, AMOUNT), (1e3, AMOUNT), (1e6, AMOUNT), (1e9, Kind.SCALED), (1e-3, UNSCALED), (1e-6, UNSCALED)],
    Kind.PERCENT: [(1, Kind.PERCENT | Kind.BARE), (100, Kind.BARE)],
    Kind.MULTIPLE: [(1, Kind.MULTIPLE | Kind.BARE)],
    Kind.BARE: [
        *((1, ~Kind(0)), (1e3, AMOUNT), (1e6, AMOUNT), (1e9, Kind.SCALED), (1e-3, UNSCALED), (1e-6, UNSCALED)),
        *((0.01, Kind.PERCENT | Kind.BARE), (100, Kind.BARE)),
    ],
}
"""By a figure's kind, what a known one may be to be the same: that many times its value, and of one of those kinds."""


def readings(figure: Mention) -> list[tuple[float, Kind]]:
    in_basis_points = figure.kind is Kind.PERCENT and "b" in figure.text.lower()
    return [*READINGS[figure.kind], (1e4, Kind.BARE)] if in_basis_points else READINGS[figure.kind]


def rounds_to(known: Mention, figure: Mention) -> bool:
    return any(
        known.kind & kinds and abs(known.value / factor - figure.value) <= figure.margin * (1 + SLACK)
        for factor, kinds in readings(figure)
    )


class Index(Generic[T]):
    """Figures in order of size, each with something of the caller's."""

    def __init__(self, entries: Sequence[tuple[Mention, T]]) -> None:
        values = np.array([mention.value for mention, _ in entries], dtype=float)
        order = np.argsort(values, kind="stable")
        self.order = order
        """Where each entry was in the given sequence."""
        self.entries: Sequence[tuple[Mention, T]] = [entries[position] for position in order]
        self.values = values[order]
        self.kinds = np.array([mention.kind for mention, _ in self.entries], dtype=np.int8)
        by_word = defaultdict(list)
        for position, (mention, _) in enumerate(self.entries):
            for word in mention.label:
                by_word[word].append(position)
        self._by_word = {word: np.array(positions) for word, positions in by_word.items()}

    def between(self, low: float, high: float) -> slice:
        start, stop = self.values.searchsorted((low * (1 - SLACK), high * (1 + SLACK)))
        return slice(int(start), int(stop))

    def shared_words(self, words: Sequence[str], span: slice) -> NDArray[np.uint16]:
        """For each figure, one bit for each of the words that its label has."""
        bits = np.zeros(span.stop - span.start, dtype=np.uint16)
        for bit, word in enumerate(words):
            if (positions := self._by_word.get(word)) is not None:
                start, stop = positions.searchsorted((span.start, span.stop))
                bits[positions[start:stop] - span.start] |= 1 << bit
        return bits


@dataclass(frozen=True)
class Known(Generic[T]):
    """An index, and the moment from which the attempt knew each of its figures."""

    index: Index[T]
    since: NDArray[np.int32]
    is_own: bool = False
    """The attempt worked these out or was told them, so it is far likelier to quote one than any cell that it saw."""


Way = tuple[Known[T], float, int]
"""An index, and one reading: a factor, and the kinds as bits."""


class Neighbours(NamedTuple):
    """The known figures of about a figure's size. A group is those of one index under one reading."""

    groups: NDArray[np.intp]
    positions: NDArray[np.intp]
    values: NDArray[np.float64]
    """In the figure's own scale."""
    shared: NDArray[np.uint16]


def matches(figure: Mention, among: Sequence[Known[T]], before: int = NEVER) -> list[tuple[Mention, T]]:
    """The known figures that it rounds or repeats, the best labelled first. Empty where chance may explain them."""
    ways = [(known, factor, kinds.value) for known in among for factor, kinds in readings(figure)]
    margin = figure.margin * (1 + SLACK)
    if not any(len(_within(way, figure.value - margin, figure.value + margin, before)[1]) for way in ways):
        return []
    groups, positions, values, shared = _neighbours(figure, ways, before)
    counts, distance, steps = np.bitwise_count(shared), np.abs(values - figure.value), values / (2 * figure.margin)
    differs = distance > margin
    # A figure with the very same digits has only the equally round ones as rivals.
    exactly = distance <= figure.value * SLACK, differs & (np.abs(steps - np.rint(steps)) < 1e-6)
    for is_match, is_rival in (exactly, (~differs, differs)):
        ranked = np.flatnonzero(is_match)
        ranked = ranked[np.argsort(~counts[ranked], kind="stable")[:MAX_MATCHES]]
        if not (found := [ways[groups[each]][0].index.entries[positions[each]] for each in ranked]):
            continue
        words, bits = int(counts[ranked[0]]), shared[ranked[0]]
        fullest = int(counts[differs & (shared & bits == bits)].max(initial=0))
        is_labelled = bool(words) and not _is_contradicted(figure, [each.label for each, _ in found], words, fullest)
        # Where its label or its spelling speaks for a match, or the attempt worked it out, only its group has rivals.
        is_verbatim = is_match is exactly[0] and found[0][0].written == figure.written
        likeliest = (
            ranked[0] if is_labelled or is_verbatim else next((at for at in ranked if ways[groups[at]][0].is_own), None)
        )
        is_rival = is_rival & (counts >= words) & (likeliest is None or groups == groups[likeliest])
        # Rivals that round alike are one chance.
        rivals = len(set(np.rint(steps[is_rival]).tolist()))
        if _is_telling(figure, rivals, is_labelled, is_outdone=fullest > words):
            return found
    return []


def chance(figure: Mention, rivals: int) -> float:
    """About how often an invented figure of this precision would equal one of so many near it."""
    return rivals * 2 * figure.margin / (figure.value * (NEAR - 1 / NEAR))


def _is_contradicted(figure: Mention, labels: Sequence[Label], words: int, fullest: int) -> bool:
    """The match is called something else, and a rival has the words that it shares and more: `fullest` in all."""
    if fullest <= words or any(label and label <= figure.label for label in labels):
        return False
    years, its_years = ({word for word in label if word.isdigit()} for label in (figure.label, labels[0]))
    return fullest >= 2 * words or bool(years and its_years and not years & its_years)


def _is_telling(figure: Mention, rivals: int, is_labelled: bool, is_outdone: bool) -> bool:
    """Whether a match is more than chance."""
    if is_labelled:
        return chance(figure, rivals) <= MAX_CHANCE_IF_LABELLED
    return chance(figure, rivals + is_outdone) <= MAX_CHANCE and chance(figure, 1) <= VAGUE


def _within(way: Way[T], low: float, high: float, before: int) -> tuple[slice, NDArray[np.intp]]:
    """The part of an index that is in a range, and the offsets in it of the figures that can be meant."""
    known, factor, kinds = way
    span = known.index.between(low * factor, high * factor)
    if span.start == span.stop:
        return span, NONE
    return span, ((known.since[span] < before) & (known.index.kinds[span] & kinds > 0)).nonzero()[0]


def _neighbours(figure: Mention, ways: Sequence[Way[T]], before: int) -> Neighbours:
    low = min(figure.value / NEAR, figure.value - figure.margin)
    high = max(figure.value * NEAR, figure.value + figure.margin)
    words, found = sorted(figure.label)[:16], []
    for group, way in enumerate(ways):
        span, usable = _within(way, low, high, before)
        if len(usable):
            index, factor = way[0].index, way[1]
            values, shared = index.values[span][usable] / factor, index.shared_words(words, span)[usable]
            found.append((np.full(len(usable), group), usable + span.start, values, shared))
    return Neighbours(*map(np.concatenate, zip(*found, strict=True)))
