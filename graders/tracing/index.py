"""Finds a figure among many known ones, and tells a true match from one that chance would give."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from graders.tracing.mentions import Kind, Mention

T = TypeVar("T", covariant=True)

NEAR = 1.25
"""A known figure within this factor is a rival: one that an invented figure might as well have hit."""
MAX_CHANCE = 0.02
MAX_CHANCE_IF_BEST_LABELLED = 0.2
MAX_CHANCE_IF_CONTRADICTED = 0.004
"""Where a rival has more of the figure's label than the match has, and so says that it is something else."""
VAGUE = 0.15
"""A figure whose rounding spans more than this share of its rivals' range, such as 5%, needs a label in common."""
SLACK = 1e-9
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

    def shared_words(self, figure: Mention, span: slice) -> NDArray[np.int16]:
        counts = np.zeros(span.stop - span.start, dtype=np.int16)
        for word in figure.label:
            if (positions := self._by_word.get(word)) is not None:
                start, stop = positions.searchsorted((span.start, span.stop))
                counts[positions[start:stop] - span.start] += 1
        return counts


@dataclass(frozen=True)
class Known(Generic[T]):
    """An index, and the moment from which the attempt knew each of its figures."""

    index: Index[T]
    since: NDArray[np.int32]


class Neighbours(NamedTuple):
    """The known figures of about a figure's size, under one reading."""

    known: int
    positions: NDArray[np.intp]
    values: NDArray[np.float64]
    """In the figure's own scale."""
    shared: NDArray[np.int16]


def matches(figure: Mention, among: Sequence[Known[T]], before: int = NEVER) -> list[tuple[Mention, T]]:
    """The known figures that it rounds or repeats, the best labelled first. Empty where chance may explain them."""
    margin = figure.margin * (1 + SLACK)
    if not any(_has_equal(figure, margin, known, before) for known in among):
        return []
    groups = list(_neighbours(figure, margin, among, before))
    values, shared = np.concatenate([g.values for g in groups]), np.concatenate([g.shared for g in groups])
    distance = np.abs(values - figure.value)
    is_equal = distance <= margin
    is_exact = distance <= figure.value * SLACK
    # A figure with the very same digits has only the equally round ones as rivals.
    steps = values / (2 * figure.margin)
    is_round = np.abs(steps - np.rint(steps)) < 1e-6
    for candidates, could_be in ((is_exact, is_round), (is_equal, np.True_)):
        if candidates.any() and _is_telling(figure, shared[candidates].max(), values, shared, ~is_equal, could_be):
            best = np.flatnonzero(candidates)
            best = best[np.argsort(-shared[best], kind="stable")[:50]]
            owners = np.concatenate([np.full(len(g.positions), g.known) for g in groups])
            positions = np.concatenate([g.positions for g in groups])
            return [among[owners[each]].index.entries[positions[each]] for each in best]
    return []


def chance(figure: Mention, rivals: int) -> float:
    """About how often an invented figure of this precision would equal one of so many near it."""
    return rivals * 2 * figure.margin / (figure.value * (NEAR - 1 / NEAR))


def _is_telling(
    figure: Mention,
    words: int,
    values: NDArray[np.float64],
    shared: NDArray[np.int16],
    differs: NDArray[np.bool_],
    could_be: NDArray[np.bool_] | np.bool_,
) -> bool:
    """Whether a match with so many words of its label in common is more than chance."""
    if not words and chance(figure, 1) > VAGUE:
        return False
    # Rivals that round alike are one chance.
    rivals = len(np.unique(np.rint(values[differs & could_be & (shared >= words)] / (2 * figure.margin))))
    if (shared[differs] > words).any():
        return chance(figure, rivals + 1) <= MAX_CHANCE_IF_CONTRADICTED
    return chance(figure, rivals) <= (MAX_CHANCE_IF_BEST_LABELLED if words else MAX_CHANCE)


def _has_equal(figure: Mention, margin: float, known: Known[T], before: int) -> bool:
    for factor, kinds in readings(figure):
        span = known.index.between((figure.value - margin) * factor, (figure.value + margin) * factor)
        if span.stop > span.start and _usable(known, span, kinds, before).any():
            return True
    return False


def _neighbours(figure: Mention, margin: float, among: Sequence[Known[T]], before: int) -> Iterator[Neighbours]:
    low, high = min(figure.value / NEAR, figure.value - margin), max(figure.value * NEAR, figure.value + margin)
    for number, known in enumerate(among):
        for factor, kinds in readings(figure):
            span = known.index.between(low * factor, high * factor)
            usable = np.flatnonzero(_usable(known, span, kinds, before))
            if len(usable):
                values, shared = known.index.values[span][usable], known.index.shared_words(figure, span)[usable]
                yield Neighbours(number, usable + span.start, values / factor, shared)


def _usable(known: Known[T], span: slice, kinds: Kind, before: int) -> NDArray[np.bool_]:
    usable: NDArray[np.bool_] = (known.since[span] < before) & (known.index.kinds[span] & int(kinds) > 0)
    return usable
