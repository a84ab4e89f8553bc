"""Finds a figure among many known ones, and tells a true match from one that chance would give."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from tieout.graders.tracing.labels import Label
from tieout.graders.tracing.mentions import Form, Mention

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Mask = NDArray[np.bool_]

T = TypeVar("T", covariant=True)

NEAR = 1.25
"""A known figure within this factor is a rival: one that an invented figure might as well have hit."""
MAX_CHANCE = 0.025
"""For a match that shares no word of the figure's label, or where a rival fits that label better."""
MAX_CHANCE_IF_LABELLED = 0.15
MAX_MATCHES, MAX_NAMESAKES = 50, 120
VAGUE = 0.15
"""A figure whose rounding spans more than this share of its rivals' range, such as 5%, needs a label in common."""
SLACK = 1e-9
NEVER = 2**30
"""A moment is the position of an action. This one is that of a figure which no action showed."""

UNSCALED = Form.BARE | Form.MONEY
AMOUNT = UNSCALED | Form.SCALED
READINGS: dict[Form, list[tuple[float, Form]]] = {
    Form.SCALED: [(1, AMOUNT), (1e-3, UNSCALED), (1e-6, UNSCALED), (1e-9, UNSCALED)],
    Form.MONEY: [(1, AMOUNT), (1e3, AMOUNT), (1e6, AMOUNT), (1e9, Form.SCALED), (1e-3, UNSCALED), (1e-6, UNSCALED)],
    Form.PERCENT: [(1, Form.PERCENT | Form.BARE), (100, Form.BARE)],
    Form.MULTIPLE: [(1, Form.MULTIPLE | Form.BARE)],
    Form.BARE: [
        *((1, ~Form(0)), (1e3, AMOUNT), (1e6, AMOUNT), (1e9, Form.SCALED), (1e-3, UNSCALED), (1e-6, UNSCALED)),
        *((0.01, Form.PERCENT | Form.BARE), (100, Form.BARE)),
    ],
}
"""By a figure's form, what a known one may be to be the same: that many times its value, and of one of those forms."""


def readings(figure: Mention) -> list[tuple[float, Form]]:
    in_basis_points = figure.form is Form.PERCENT and "b" in figure.text.lower()
    # 3,210 is no percentage, though 32.1 may be.
    found = [each for each in READINGS[figure.form] if each[0] != 0.01 or figure.value < 1000]
    return [*found, (1e4, Form.BARE)] if in_basis_points else found


def rounds_to(known: Mention, figure: Mention) -> bool:
    return any(
        known.form & forms and abs(known.value / factor - figure.value) <= figure.margin * (1 + SLACK)
        for factor, forms in readings(figure)
    )


class Index(Generic[T]):
    """Figures in order of size, each with something of the caller's."""

    def __init__(self, entries: Sequence[tuple[Mention, T]]) -> None:
        import numpy as np

        values = np.array([mention.value for mention, _ in entries], dtype=float)
        self.order = values.argsort(kind="stable")
        """Where each entry was in the given sequence."""
        self.entries: Sequence[tuple[Mention, T]] = [entries[position] for position in self.order]
        self.values = values[self.order]
        self.forms = np.array([mention.form for mention, _ in self.entries], dtype=np.int8)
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
        import numpy as np

        bits = np.zeros(span.stop - span.start, dtype=np.uint16)
        for bit, word in enumerate(words):
            if (positions := self._by_word.get(word)) is not None:
                start, stop = positions.searchsorted((span.start, span.stop))
                bits[positions[start:stop] - span.start] |= 1 << bit
        return bits


@dataclass(frozen=True, eq=False)
class Known(Generic[T]):
    """An index, and the moment from which the attempt knew each of its figures."""

    index: Index[T]
    since: NDArray[np.int32]
    is_own: bool = False
    """The attempt worked these out or was told them, so it is far likelier to quote one than any cell that it saw."""

    def mark(self, positions: NDArray[np.intp], moment: int) -> None:
        """Makes these figures known from this moment, unless they were known earlier."""
        self.since[positions] = self.since[positions].clip(max=moment)


def known_since(moment: int, index: Index[T]) -> Known[T]:
    """An index whose figures are all known from one moment."""
    import numpy as np

    return Known(index, np.full(len(index.values), moment, dtype=np.int32))


def own_figures(entries: Sequence[tuple[int, Mention, T]]) -> Known[T]:
    """Indexes the figures that an attempt worked out or was told, each given with its moment."""
    import numpy as np

    index = Index([(figure, holder) for _, figure, holder in entries])
    since = np.array([moment for moment, _, _ in entries], dtype=np.int32)
    return Known(index, since[index.order], is_own=True)


class IndexReading(NamedTuple, Generic[T]):
    """One index, under one of the readings of a figure."""

    known: Known[T]
    factor: float
    forms: int

    def within(self, low: float, high: float, before: int) -> tuple[slice, NDArray[np.intp]]:
        """The part of the index that is in a range, and the offsets in it of the figures that can be meant."""
        index = self.known.index
        span = index.between(low * self.factor, high * self.factor)
        if span.start == span.stop:
            return span, index.order[:0]
        return span, ((self.known.since[span] < before) & (index.forms[span] & self.forms > 0)).nonzero()[0]


class Neighbours(Generic[T]):
    """The known figures of about a figure's size. Each array has one entry for each of them."""

    def __init__(self, figure: Mention, ways: Sequence[IndexReading[T]], before: int) -> None:
        import numpy as np

        low = min(figure.value / NEAR, figure.value - figure.margin)
        high = max(figure.value * NEAR, figure.value + figure.margin)
        words, found = sorted(figure.label)[:16], []
        for number, reading in enumerate(ways):
            span, usable = reading.within(low, high, before)
            if len(usable):
                index = reading.known.index
                values, shared = index.values[span][usable] / reading.factor, index.shared_words(words, span)[usable]
                found.append((np.full(len(usable), number), usable + span.start, values, shared))
        self._figure, self._readings = figure, ways
        self._reading, self._position, values, self._shared = map(np.concatenate, zip(*found, strict=True))
        self._words = np.bitwise_count(self._shared)
        self._distance = abs(values - figure.value)
        self._differs = self._distance > figure.margin * (1 + SLACK)
        # Each in units of the figure's last digit.
        self._units = values / (2 * figure.margin)

    def repeated(self) -> list[tuple[Mention, T]]:
        """The matches with the very same digits, which have only the equally round figures as rivals."""
        is_as_round = abs(self._units - self._units.round()) < 1e-6
        is_equal = self._distance <= self._figure.value * SLACK
        return self._beyond_chance(is_equal, self._differs & is_as_round, is_exact=True)

    def rounded(self) -> list[tuple[Mention, T]]:
        return self._beyond_chance(~self._differs, self._differs, is_exact=False)

    def _beyond_chance(self, is_match: Mask, is_rival: Mask, is_exact: bool) -> list[tuple[Mention, T]]:
        ranked = is_match.nonzero()[0]
        ranked = ranked[(~self._words[ranked]).argsort(kind="stable")[:MAX_MATCHES]]
        if not len(ranked):
            return []
        found = [self._known(at).index.entries[self._position[at]] for at in ranked]
        figure, best = self._figure, ranked[0]
        words, fullest = int(self._words[best]), self._fullest_rival(best)
        is_labelled = bool(words) and not _is_contradicted(figure, [each.label for each, _ in found], words, fullest)
        is_verbatim = is_exact and found[0][0].written == figure.written
        is_rival = is_rival & (self._words >= words)
        # Where its label or its spelling speaks for a match, or the attempt worked it out, the scale is not in doubt.
        favoured = [best] if is_labelled or is_verbatim else [at for at in ranked if self._known(at).is_own]
        if favoured:
            is_rival &= self._reading == self._reading[favoured[0]]
        # Rivals that round alike are one chance.
        rivals = len(set(self._units[is_rival].round().tolist()))
        return found if _is_telling(figure, rivals, is_labelled, is_outdone=fullest > words) else []

    def _known(self, at: int | np.intp) -> Known[T]:
        return self._readings[int(self._reading[at])].known

    def _fullest_rival(self, match: int) -> int:
        """The most words of the label that any rival has, among those that have all of the match's."""
        has_its_words = self._shared & self._shared[match] == self._shared[match]
        return int(self._words[self._differs & has_its_words].max(initial=0))


def matches(figure: Mention, among: Sequence[Known[T]], before: int = NEVER) -> list[tuple[Mention, T]]:
    """The known figures that it repeats or rounds, the best labelled first. Empty where chance may explain them."""
    ways = [IndexReading(known, factor, forms.value) for known in among for factor, forms in readings(figure)]
    margin = figure.margin * (1 + SLACK)
    if not any(len(way.within(figure.value - margin, figure.value + margin, before)[1]) for way in ways):
        return []
    neighbours = Neighbours(figure, ways, before)
    return neighbours.repeated() or neighbours.rounded()


def namesakes(figure: Mention, known: Known[T], before: int) -> list[tuple[Mention, T]]:
    """The known figures that it repeats or rounds in any scale, under any name. The best labelled are first."""
    import numpy as np

    scales = [(1000.0**power, AMOUNT) for power in range(-4, 5)] if figure.form in AMOUNT else []
    forms_at: dict[float, Form] = defaultdict(lambda: Form(0))
    for factor, forms in [*readings(figure), *scales]:
        forms_at[float(f"{factor:.0e}")] |= forms
    margin, words, found = figure.margin * (1 + SLACK), sorted(figure.label)[:16], []
    for factor, forms in forms_at.items():
        span, usable = IndexReading(known, factor, forms.value).within(
            figure.value - margin, figure.value + margin, before
        )
        if len(usable):
            found.append((usable + span.start, np.bitwise_count(known.index.shared_words(words, span)[usable])))
    if not found:
        return []
    positions, shared = map(np.concatenate, zip(*found, strict=True))
    return [known.index.entries[at] for at in positions[np.argsort(~shared, kind="stable")[:MAX_NAMESAKES]]]


def chance(figure: Mention, rivals: int) -> float:
    """About how often an invented figure of this precision would equal one of so many near it."""
    return rivals * 2 * figure.margin / (figure.value * (NEAR - 1 / NEAR))


def _is_contradicted(figure: Mention, labels: Sequence[Label], words: int, fullest: int) -> bool:
    """Whether the match is called something else, while a rival has its shared words and more: `fullest` in all."""
    if fullest <= words or any(label and label <= figure.label for label in labels):
        return False
    years, its_years = ({word for word in label if word.isdigit()} for label in (figure.label, labels[0]))
    return fullest >= 2 * words or bool(years and its_years and not years & its_years)


def _is_telling(figure: Mention, rivals: int, is_labelled: bool, is_outdone: bool) -> bool:
    """Whether a match is more than chance."""
    if is_labelled:
        return chance(figure, rivals) <= MAX_CHANCE_IF_LABELLED
    return chance(figure, rivals + is_outdone) <= MAX_CHANCE and chance(figure, 1) <= VAGUE
