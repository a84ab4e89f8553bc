"""Decides whether a figure is a source's: the same digits, and nothing about it contradicted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tieout.graders.tracing.catalog import catalog_of
from tieout.graders.tracing.comparison import Aspect, Fit, can_be_alike, compare, for_period, period_fit
from tieout.graders.tracing.facts import Fact
from tieout.graders.tracing.index import NEVER, Known, chance, matches, namesakes
from tieout.graders.tracing.mentions import Mention
from tieout.graders.tracing.naming import Likeness, is_better_named, likeness, shared

MAX_CHANCE = 0.12
"""That an invented figure would equal one whose name is only partly like its own."""
PRECISE = 0.02
"""Above this chance of equalling any one figure near it, a figure under another name is taken for a coincidence."""
MAX_WEIGHED = 12
"""The namesakes that are compared in full, the best named first."""


@dataclass
class Pairing:
    """A deliverable's figure, beside a source's that has the same digits."""

    mention: Mention
    source: str
    likeness: Likeness = Likeness.UNNAMED
    fits: dict[Aspect, Fit] = field(default_factory=dict)
    instead: Fact | None = None
    """What the source has under the label and period that were claimed."""

    @property
    def worst(self) -> Fit:
        return min(self.fits.values())

    @property
    def faults(self) -> list[Aspect]:
        return [aspect for aspect, fit in self.fits.items() if fit is self.worst and fit < Fit.SILENT]


class Match:
    """All that the sources have to say about one figure."""

    def __init__(self, figure: Mention, claim: Fact, known: Known[str], before: int) -> None:
        self._figure, self._claim, self._known, self._before = figure, claim, known, before
        named = [
            Pairing(mention, source, likeness(self._claim, mention.fact))
            for mention, source in namesakes(figure, known, before)
            if can_be_alike(self._claim, mention.fact)
        ]
        for each in named:
            each.fits = compare(self._claim, each.mention.fact)
        named.sort(key=self._rank, reverse=True)
        self._pairings = named[:MAX_WEIGHED]
        for each in self._pairings:
            self._weigh_label(each)

    @cached_property
    def agreeing(self) -> list[Pairing]:
        """One that says little does not make up for one that is as well named, and contradicts it."""
        firm = [each for each in self._pairings if each.likeness is Likeness.SAME and each.worst is Fit.CONTRADICTS]
        disputed = {aspect for each in firm if each.fits["label"] is Fit.AGREES for aspect in each.faults}
        return [
            each
            for each in self._pairings
            if each.worst >= Fit.SILENT and all(each.fits[aspect] is Fit.AGREES for aspect in disputed)
        ]

    @cached_property
    def nearest(self) -> Pairing | None:
        """Where none agrees, the one that was most likely meant."""
        rejected = (each for each in self._pairings if each.worst < Fit.SILENT)
        return min(rejected, key=lambda each: (each.fits["label"] < Fit.SILENT, -each.likeness), default=None)

    @property
    def is_mismatched(self) -> bool:
        """Whether `nearest` is surely the figure that was meant, and surely contradicts it."""
        if not (pairing := self.nearest):
            return False
        if pairing.fits["label"] >= Fit.SILENT:
            is_meant = pairing.likeness is Likeness.SAME or chance(self._figure, 1) <= PRECISE
            return pairing.worst is Fit.CONTRADICTS and is_meant
        others = [fit for aspect, fit in pairing.fits.items() if aspect != "label"]
        is_telling = chance(self._figure, 1) <= PRECISE or self._is_beside(pairing)
        return pairing.fits["label"] is Fit.CONTRADICTS and min(others) >= Fit.SILENT and is_telling

    def _is_beside(self, pairing: Pairing) -> bool:
        table = pairing.mention.fact.table
        return table is not None and bool(pairing.instead and pairing.instead.table == table)

    def _rank(self, pairing: Pairing) -> tuple[object, ...]:
        fact = pairing.mention.fact
        is_named = min(pairing.likeness, Likeness.PARTLY)
        return (
            is_named,
            pairing.worst >= Fit.SILENT,
            pairing.likeness,
            len(shared(self._claim, fact)),
            sum(pairing.fits.values()),
        )

    def _weigh_label(self, pairing: Pairing) -> None:
        claim, fact = self._claim, pairing.mention.fact
        rivals = [each for each in self._rivals if each not in fact.series and is_better_named(each, fact, claim)]
        pairing.instead = next((each for each in rivals if each.table == fact.table), next(iter(rivals), None))
        if rivals or pairing.likeness is Likeness.DIFFERENT:
            fit = Fit.CONTRADICTS
        elif pairing.likeness is Likeness.UNRELATED or _differs_as_a_change(claim, fact):
            fit = Fit.DOUBTFUL
        elif pairing.likeness is Likeness.SAME:
            fit = Fit.AGREES
        else:
            fit = Fit.SILENT if self._is_beyond_chance(pairing) else Fit.DOUBTFUL
        pairing.fits["label"] = fit
        if fit >= Fit.SILENT and pairing.fits["period"] < Fit.SILENT:
            pairing.instead = for_period(claim, fact)

    @cached_property
    def _rivals(self) -> Sequence[Fact]:
        """The sources' facts that the claim names, for its period. One with the claim's own digits is no rival."""
        claim, own = self._claim, {each.mention.fact for each in self._pairings}
        return [
            each
            for each in catalog_of(self._known.index).named_in(claim.name | claim.around)
            if each.name & claim.name
            and each not in own
            and (each.is_in_table or each.kind)
            and _is_of_a_kind(claim, each)
            and period_fit(claim, each) >= Fit.SILENT
        ]

    def _is_beyond_chance(self, pairing: Pairing) -> bool:
        fact = pairing.mention.fact
        if pairing.likeness is Likeness.UNNAMED or fact not in catalog_of(self._known.index).entries:
            return (pairing.mention, pairing.source) in self._by_number
        others: set[int] = set()
        for each in self._as_well_named(fact):
            others.add(round((each.value / fact.value - 1) * self._figure.value / (2 * self._figure.margin)))
            if chance(self._figure, len(others - {0})) > MAX_CHANCE:
                return False
        # It is one chance itself, unless the two names have a word in common and not only their surroundings.
        return bool(fact.name & self._claim.name) or chance(self._figure, len(others | {0})) <= MAX_CHANCE

    def _as_well_named(self, fact: Fact) -> Iterator[Fact]:
        for each in catalog_of(self._known.index).near(fact, shared(self._claim, fact)):
            if can_be_alike(self._claim, each) and period_fit(self._claim, each) >= Fit.SILENT:
                yield each

    @cached_property
    def _by_number(self) -> list[tuple[Mention, str]]:
        return matches(self._figure, [self._known], self._before)


def is_in(figure: Mention, known: Known[str]) -> tuple[Mention, str] | None:
    """A figure that was not seen, though a source has it under the same name."""
    unseen = namesakes(figure, replace(known, since=np.broadcast_to(np.int32(0), known.since.shape)), NEVER)
    return next((each for each in unseen if likeness(figure.fact, each[0].fact) is Likeness.SAME), None)


def _is_of_a_kind(claim: Fact, rival: Fact) -> bool:
    is_a_share = [each.kind == "percent" for each in (claim, rival)]
    return can_be_alike(claim, rival) and is_a_share[0] == is_a_share[1] and claim.is_change == rival.is_change


def _differs_as_a_change(claim: Fact, source: Fact) -> bool:
    """`Sales rose $5m` is not `Sales were $5m`. A cash flow statement gives changes without saying so."""
    if claim.is_change == source.is_change or not (claim.statement and source.statement):
        return False
    level = source if claim.is_change else claim
    return not level.may_be_a_change
