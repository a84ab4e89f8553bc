"""Decides whether a figure is a source's: the same digits, and nothing about it contradicted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tieout.graders.statements.periods import Agreement
from tieout.graders.tracing.catalog import Catalog, catalog_of
from tieout.graders.tracing.comparison import (
    Aspect,
    Fit,
    can_be_alike,
    compare,
    digits_in,
    for_period,
    period_fit,
    periods_apart,
    rounds_alike,
)
from tieout.graders.tracing.fact import Fact
from tieout.graders.tracing.index import NEVER, Known, chance, matches, namesakes
from tieout.graders.tracing.labels import MEASURES, terms
from tieout.graders.tracing.likeness import (
    RATIOS,
    SILENT,
    Likeness,
    is_better_named,
    is_inherited,
    lacks_a_qualifier,
    likeness,
    missing_from,
    shared,
    topics,
)
from tieout.graders.tracing.mentions import Mention
from tieout.graders.tracing.rulings import MAX_CANDIDATES, Doubt, Rulings

MAX_CHANCE = 0.12
"""That an invented figure would equal one whose name is only partly like its own."""
VAGUE = SILENT | terms("other costs")
PRECISE = 0.02
"""A figure with more chance than this of equalling one other needs its whole name to be taken for it."""
FAR = 1e6
"""A share count is never taken for the earnings of one share."""
MAX_DATA_WORDS = 12
NOTE_MARK = re.compile(r"\(\d\d?\)")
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
    is_judged: bool = False
    """A judge, and not the rules, compared the two labels."""
    told_as: Fact | None = None
    """The figure with more than its own document says of it."""

    @property
    def fact(self) -> Fact:
        return self.told_as or self.mention.fact

    @property
    def worst(self) -> Fit:
        return min(self.fits.values())

    @property
    def faults(self) -> list[Aspect]:
        return [aspect for aspect, fit in self.fits.items() if fit is self.worst and fit < Fit.SILENT]


class Match:
    """All that the sources have to say about one figure."""

    def __init__(self, figure: Mention, claim: Fact, known: Known[str], before: int, rulings: Rulings) -> None:
        self._figure, self._claim, self._known, self._before = figure, claim, known, before
        self._rulings = rulings
        named = [
            Pairing(mention, source, likeness(claim, mention.fact))
            for mention, source in namesakes(figure, known, before)
            if can_be_alike(claim, mention.fact)
        ]
        named = [each for each in named if claim.kind != "percent" or _may_be_a_percentage(each)]
        for each in named:
            each.fits = compare(claim, each.fact)
        named.sort(key=self._rank, reverse=True)
        self._namesakes = {each.fact for each in named if each.worst >= Fit.SILENT}
        self._pairings = named[:MAX_WEIGHED]
        for each in self._pairings:
            self._weigh_label(each)

    @cached_property
    def agreeing(self) -> list[Pairing]:
        """The sources' figures that agree. A vague one does not outweigh one as well named that contradicts."""
        firm = [
            each
            for each in self._pairings
            if each.fits["label"] >= Fit.SILENT
            and each.likeness >= Likeness.PARTLY
            and (each.instead or each.worst is Fit.CONTRADICTS)
        ]
        of_another_row = {
            each.fact.value
            for each in self._pairings
            if self._is_beside(each)
            and "label" in each.faults
            and each.instead
            and likeness(self._claim, each.instead) is Likeness.SAME
        }
        return [
            each
            for each in self._pairings
            if each.worst >= Fit.SILENT
            and not any(_is_disputed(each, other) for other in firm)
            and (each.fits["label"] is Fit.AGREES or each.fact.value not in of_another_row)
        ]

    @cached_property
    def nearest(self) -> Pairing | None:
        """Where none agrees, the one that was most likely meant."""
        rejected = (each for each in self._pairings if each.worst < Fit.SILENT)
        return min(rejected, key=lambda each: (each.fits["label"] < Fit.SILENT, -each.likeness), default=None)

    @property
    def doubts(self) -> list[Doubt]:
        """The namesakes whose labels the rules could not accept, where the source has no better row for the claim."""
        unsure = (each for each in self._pairings if each.fits["label"] < Fit.SILENT and not each.instead)
        found = (Doubt.between(self._claim, each.fact) for each in unsure if each.fact.statement)
        return list(dict.fromkeys(found))[:MAX_CANDIDATES] if self._claim.name else []

    @property
    def is_mismatched(self) -> bool:
        """Whether `nearest` is surely the figure that was meant, and surely contradicts it."""
        # The figure that it should have been may round to it as well.
        if not (pairing := self.nearest) or pairing.instead in self._namesakes:
            return False
        if pairing.fits["label"] >= Fit.SILENT:
            is_meant = pairing.likeness is Likeness.SAME or pairing.is_judged or chance(self._figure, 1) <= PRECISE
            return pairing.worst is Fit.CONTRADICTS and is_meant
        others = [fit for aspect, fit in pairing.fits.items() if aspect != "label"]
        # Under another name, the same digits may be a coincidence.
        is_telling = self._is_beside(pairing) or (
            pairing.likeness <= Likeness.UNRELATED
            and bool(matches(self._figure._replace(label=frozenset()), [self._known], self._before))
        )
        return pairing.fits["label"] is Fit.CONTRADICTS and min(others) >= Fit.SILENT and is_telling

    @property
    def _catalog(self) -> Catalog:
        return catalog_of(self._known.index)

    def _is_beside(self, pairing: Pairing) -> bool:
        table = pairing.fact.table
        return table is not None and bool(pairing.instead and pairing.instead.table == table)

    def _rank(self, pairing: Pairing) -> tuple[object, ...]:
        return (
            min(pairing.likeness, Likeness.PARTLY),
            pairing.worst >= Fit.SILENT,
            pairing.likeness,
            len(shared(self._claim, pairing.fact)),
            sum(pairing.fits.values()),
        )

    def _weigh_label(self, pairing: Pairing) -> None:
        claim, fact, catalog = self._claim, pairing.fact, self._catalog
        beside = (each for each in catalog.beside(fact) if self._is_a_rival(each, fact))
        rivals = [e for e in (*self._rivals, *beside) if e not in fact.series and is_better_named(e, fact, claim)]
        # One that may be of another period does not outdo one that is of the claim's.
        rivals = [e for e in rivals if e.table == fact.table or period_fit(claim, e) >= pairing.fits["period"]]
        if rivals and self._is_in_company(fact):
            # Only a sentence before it may have named that other quantity.
            rivals = [each for each in rivals if each.name - SILENT <= claim.sentence]
        pairing.instead = next((each for each in rivals if each.table == fact.table), next(iter(rivals), None))
        if rivals or pairing.likeness is Likeness.DIFFERENT:
            fit = Fit.CONTRADICTS
        elif pairing.likeness is Likeness.SAME:
            # A word that the source lacks matters where it is the name of a row elsewhere.
            is_narrower = catalog.has_a_row(missing_from(fact, claim) - MEASURES) and not self._is_in_company(fact)
            fit = Fit.DOUBTFUL if is_narrower or _differs_as_a_change(claim, fact) else Fit.AGREES
        elif self._is_in_company(fact):
            fit = Fit.SILENT
        elif pairing.likeness is Likeness.UNRELATED:
            fit = Fit.DOUBTFUL
        else:
            fit = Fit.SILENT if self._is_beyond_chance(pairing) else Fit.DOUBTFUL
        if lacks_a_qualifier(claim, fact):
            fit = min(fit, Fit.DOUBTFUL)
        ruling = self._rulings.get(Doubt.between(claim, fact)) if self._rulings and not rivals else None
        if fit < Fit.SILENT and ruling is not None:
            pairing.is_judged, fit = True, Fit.AGREES if ruling else Fit.CONTRADICTS
        pairing.fits["label"] = fit
        if fit >= Fit.SILENT and pairing.fits["period"] < Fit.SILENT:
            pairing.instead = for_period(claim, fact)
        if fit >= Fit.SILENT and pairing.fits["period"] is Fit.SILENT and (other := self._for_its_period(fact)):
            pairing.fits["period"], pairing.instead = Fit.DOUBTFUL, other

    def _for_its_period(self, fact: Fact) -> Fact | None:
        """Where a table's figure is not known to be of the claim's period, one of the same name that is."""
        period = self._claim.period
        if not (period and fact.is_in_table) or (fact.period and periods_apart(period, fact)[0] < Agreement.DIFFERENT):
            return None
        alike = (each for each in self._rivals if each.name == fact.name and each.is_in_table)
        return next((each for each in alike if period_fit(self._claim, each) is Fit.AGREES), None)

    @cached_property
    def _rivals(self) -> Sequence[Fact]:
        """The sources' facts that the claim names, for its period. One with the claim's own digits is no rival."""
        named = self._catalog.named_in(self._claim.name | self._claim.around)
        return [each for each in named if each.name - VAGUE and self._is_a_rival(each)]

    def _is_a_rival(self, fact: Fact, beside: Fact | None = None) -> bool:
        """Whether the claim may mean this fact. `beside` is a namesake in its column, and so of its kind."""
        claim = self._claim
        return bool(
            fact.name & (claim.name | claim.owners)
            # A row that starts in lower case is the end of a longer label.
            and (terms(fact.label) and not fact.label[0].islower() if fact.is_in_table else fact.kind)
            and fact not in self._namesakes
            and _is_of_a_kind(beside or claim, fact)
            and not (claim.scales and fact.scales and fact.value * FAR < claim.value)
            and period_fit(claim, fact) >= Fit.SILENT
        )

    def _is_in_company(self, fact: Fact) -> bool:
        """Whether another figure of the claim's sentence is in the same row or sentence of the source."""
        own = (each for each in self._claim.neighbours if each.number != self._claim.number)
        least = 2 if digits_in(self._claim) >= 3 else 3
        return any(
            rounds_alike(mine, theirs, least) for mine in own for theirs in fact.neighbours if theirs is not fact
        )

    def _is_beyond_chance(self, pairing: Pairing) -> bool:
        fact = pairing.fact
        if self._claim.name and not fact.name and digits_in(self._claim) < 2:
            return False
        if pairing.likeness is Likeness.UNNAMED or fact not in self._catalog.entries:
            return (pairing.mention, pairing.source) in self._by_number
        claim = self._claim
        is_in_its_words = claim.name & (fact.name | fact.around) or fact.name & claim.sentence
        # All that they have in common is from an earlier sentence, and this one names something of its own.
        if fact.name & claim.around and not (is_in_its_words or is_inherited(claim)):
            return False
        others: set[int] = set()
        for each in self._as_well_named(fact):
            others.add(round((each.value / fact.value - 1) * self._figure.value / (2 * self._figure.margin)))
            if chance(self._figure, len(others - {0})) > MAX_CHANCE * (1 if missing_from(self._claim, fact) else 2):
                return False
        # It is one chance itself, unless the two names have a word in common and not only their surroundings.
        return bool(fact.name & self._claim.name) or chance(self._figure, len(others | {0})) <= MAX_CHANCE

    def _as_well_named(self, fact: Fact) -> Iterator[Fact]:
        for each in self._catalog.near(fact, shared(self._claim, fact) or topics(self._claim, fact)):
            if can_be_alike(self._claim, each) and period_fit(self._claim, each) >= Fit.SILENT:
                yield each

    @cached_property
    def _by_number(self) -> list[tuple[Mention, str]]:
        return matches(self._figure, [self._known], self._before)


def unseen_namesake(figure: Mention, known: Known[str]) -> tuple[Mention, str] | None:
    """A source's figure with the same digits and name, whether or not the attempt saw it."""
    unseen = namesakes(figure, known, before=NEVER + 1)
    return next((each for each in unseen if likeness(figure.fact, each[0].fact) is Likeness.SAME), None)


def _is_disputed(pairing: Pairing, contradicting: Pairing) -> bool:
    if contradicting.likeness < pairing.likeness:
        return False
    is_outdone = contradicting.fits["label"] > pairing.fits["label"] and contradicting.faults != ["period"]
    return is_outdone or any(pairing.fits[aspect] is not Fit.AGREES for aspect in contradicting.faults)


def _may_be_a_percentage(pairing: Pairing) -> bool:
    """Whether it may be a percentage. With no unit it may in a table or a line of data, but not in a sentence."""
    fact = pairing.fact
    if fact.kind:
        return True
    is_prose = not fact.is_in_table and (fact.quote.count(" ") > MAX_DATA_WORDS or NOTE_MARK.fullmatch(fact.quote))
    # Only its name can make a page's number a percentage.
    return not is_prose and (pairing.likeness >= Likeness.PARTLY or "." in fact.text)


def _is_of_a_kind(claim: Fact, rival: Fact) -> bool:
    is_a_share = [each.kind == "percent" for each in (claim, rival)]
    return can_be_alike(claim, rival) and is_a_share[0] == is_a_share[1] and claim.is_change == rival.is_change


def _differs_as_a_change(claim: Fact, source: Fact) -> bool:
    """Whether one is a change and the other a level. A cash flow statement gives changes without saying so."""
    if claim.is_change == source.is_change or not (claim.statement and source.statement):
        return False
    if claim.kind == "percent":
        # Revenue is no percentage, but a margin is.
        is_a_level = "margin" in claim.name and claim.direction and not source.may_be_a_change
        return bool((claim.name ^ source.name) & RATIOS or is_a_level)
    return not (source if claim.is_change else claim).may_be_a_change
