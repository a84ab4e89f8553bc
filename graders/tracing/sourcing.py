"""Ties a figure to the sources that were seen: the data room, the instruction and web results."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from tieout.domain.tracing import FAULTS, FigureStatus, Place
from tieout.graders.figures.units import CURRENCY
from tieout.graders.tracing import reasons
from tieout.graders.tracing.catalog import Catalog, catalog_of
from tieout.graders.tracing.comparison import Fit
from tieout.graders.tracing.derived import derive
from tieout.graders.tracing.fact import Fact
from tieout.graders.tracing.implied import Operand, imply
from tieout.graders.tracing.index import SLACK, Known, matches, own_figures
from tieout.graders.tracing.literals import LiteralMatch, together
from tieout.graders.tracing.matching import Match, Pairing, unseen_namesake
from tieout.graders.tracing.mentions import Mention, in_text
from tieout.graders.tracing.origins import Found, Origin, Use, passes_on
from tieout.graders.tracing.rulings import Rulings

BESIDE = 40
"""How many figures on each side are looked at for mental arithmetic."""
ROUNDS = 3
INSTRUCTION = "instruction"

WebFigure = tuple[int, Mention, str]
"""A web result's figure, with its moment and the name of its step."""


class Sourcing:
    """The figures of an attempt's sources, each known from some moment on."""

    def __init__(self, instruction: str, dataroom: Known[str], web: Sequence[WebFigure], rulings: Rulings) -> None:
        self._dataroom, self._rulings = dataroom, rulings
        told = [(-1, each, INSTRUCTION) for each in in_text(instruction) if each.value]
        self._told = own_figures([*told, *web])
        self._asks_for_a_scale = bool(
            re.search(r"(?i)\b(?:thousands|millions|billions)\b|[$€£](?:m|bn|000)", instruction)
        )
        self._match = cache(self._new_match)

    def find(self, figure: Mention, before: int, dataroom: Known[str] | None = None) -> Found | None:
        """The source's figure that this one repeats or rounds. `dataroom` stands in for what was seen of it."""
        for known in (dataroom or self._dataroom, self._told):
            if agreeing := self._match(figure, known, before).agreeing:
                origin = self._origin("sourced", known, agreeing, reasons.for_agreement(figure.fact, agreeing[0]))
                return Found(origin, in_scale_of(figure, agreeing[0].mention))
        return None

    def of_count(self, count: Mention) -> Origin | None:
        """A small whole number's origin. It is not traced, but the 9 in `Senior rate | 9` uses a source's 9.00%."""
        equal = matches(count._replace(margin=count.value * SLACK), [self._dataroom])
        uses = [(path, each) for each, path in equal if each.label & count.label and not each.is_count]
        return from_dataroom(uses[0][0], uses[0][1].locator, uses) if uses else None

    def settle(
        self, mentions: Sequence[Mention], found: dict[Mention, Found | None], before: int
    ) -> dict[Mention, Found]:
        """Gives each figure that was not found its status: implied, mismatched, assumed or untraced."""
        for figure, mention, path in together([each for each in found if each.is_in_code], self._dataroom, before):
            source = from_dataroom(path, mention.locator, [(path, mention)])
            if not (found[figure] or self._contradiction(figure, before)):
                found[figure] = Found(source, figure.value)
        for figure in [each for each, known in found.items() if not known]:
            origin, has_sign_turned = None, False
            if contradiction := self._contradiction(figure, before):
                holder, pairing = contradiction
                origin = self._mismatched(figure, holder, pairing)
                has_sign_turned = pairing.faults[:1] == ["sign"]
            # A row's own figure with its sign turned is also the difference between two others.
            if not has_sign_turned or figure.fact.is_change:
                origin = self._derived(figure, before) or origin
            found[figure] = Found(origin, figure.value) if origin else None
        stated = [each for each, known in found.items() if not known and not each.is_in_code and each.fact.is_assumed]
        # An assumption that is given once holds where it is repeated.
        assumed = {(each.value, each.form): each for each in reversed(stated)}
        for figure in [each for each, known in found.items() if not known and (each.value, each.form) in assumed]:
            quote = assumed[figure.value, figure.form].fact.quote
            origin = Origin("assumed", is_grounded=True, reason="it is stated as an assumption", quote=quote)
            found[figure] = Found(origin, figure.value)
        _add_implied(mentions, found)
        return {each: known or Found(self._rejected(each, before), each.value) for each, known in found.items()}

    def _new_match(self, figure: Mention, known: Known[str], before: int) -> Match | LiteralMatch:
        if figure.is_in_code:
            return LiteralMatch(figure, known, before)
        return Match(figure, self.claim(figure), known, before, self._rulings)

    def claim(self, figure: Mention) -> Fact:
        """What a figure claims. `$1,280` means just that, unless its document or the instruction names a scale."""
        fact = figure.fact
        if fact.is_scale_stated:
            return fact
        if not re.search(CURRENCY, figure.text):
            return fact if fact.is_in_table else replace(fact, scales=())
        return replace(fact, scales=() if self._asks_for_a_scale else fact.scales or (1,))

    def _nearest(self, figure: Mention, before: int) -> Iterator[tuple[Known[str], Pairing, bool]]:
        """The figure that was most likely meant in each kind of source, and whether it surely contradicts this one."""
        for known in (self._dataroom, self._told):
            if pairing := (match := self._match(figure, known, before)).nearest:
                yield known, pairing, match.is_mismatched

    def _contradiction(self, figure: Mention, before: int) -> tuple[Known[str], Pairing] | None:
        """A source's figure under the same name, told wrongly. No arithmetic beside it makes that right."""
        for known, pairing, is_mismatched in self._nearest(figure, before):
            # A forecast may be assumed to stay as it last was.
            is_carried_on = pairing.faults == ["period"] and not pairing.instead and figure.fact.is_assumed
            if is_mismatched and pairing.fits["label"] is Fit.AGREES and not is_carried_on:
                return known, pairing
        return None

    def _mismatched(self, figure: Mention, known: Known[str], pairing: Pairing) -> Origin:
        return self._origin("mismatched", known, [pairing], reasons.for_mismatch(figure.fact, pairing))

    def _rejected(self, figure: Mention, before: int) -> Origin:
        doubts = [each for known in (self._dataroom, self._told) for each in self._match(figure, known, before).doubts]
        return replace(self._unmatched(figure, before), doubts=doubts)

    def _unmatched(self, figure: Mention, before: int) -> Origin:
        for known, pairing, is_mismatched in sorted(self._nearest(figure, before), key=lambda each: not each[2]):
            if is_mismatched:
                return self._mismatched(figure, known, pairing)
            place = self._place(known, pairing.source, pairing.mention)
            reason = f"{reasons.for_doubt(figure.fact, pairing)} ({place})"
            return Origin("untraced", reason=reason, quote=pairing.fact.quote)
        if unseen := not figure.is_in_code and unseen_namesake(figure, self._dataroom):
            place = self._place(self._dataroom, unseen[1], unseen[0])
            return Origin("untraced", reason=f"not seen anywhere: {place} has it, but no step showed that")
        return Origin("untraced", reason=reasons.NOT_SEEN)

    def _derived(self, figure: Mention, before: int) -> Origin | None:
        for known in () if figure.is_in_code else (self._dataroom, self._told):
            catalog = catalog_of(known.index)
            results = [
                each
                for each in derive(figure, catalog)
                if all(known.since[catalog.entries[fact].position] < before for fact in each.operands)
            ]
            claim = figure.fact
            is_unsigned = claim.sign > 0 and not claim.direction
            right = [each for each in results if (is_unsigned and each.is_change) or claim.sign in each.directions]
            for result in right or results:
                inputs = [self._operand(known, catalog, each) for each in result.operands]
                quote = " ; ".join(dict.fromkeys(each.quote for each in result.operands))
                if right:
                    reason = f"it is {result.written}, on the source's figures"
                    return Origin("implied", result.written, find_inputs=inputs.copy, reason=reason, quote=quote)
                reason = f"sign: the source's figures give {result.written}, which has the other sign"
                first = inputs[0][1]
                return replace(first, status="mismatched", is_grounded=False, reason=reason, quote=quote)
        return None

    def _operand(self, known: Known[str], catalog: Catalog, fact: Fact) -> tuple[Mention, Origin]:
        mention, source, _ = catalog.entries[fact]
        pairing = Pairing(mention, source)
        return mention, self._origin("sourced", known, [pairing], reasons.for_agreement(fact, pairing))

    def _place(self, known: Known[str], source: str, mention: Mention) -> Place:
        if known is self._told:
            return Place(source=source)
        return Place(source=f"dataroom/{source}", locator=mention.locator)

    def _origin(self, status: FigureStatus, known: Known[str], pairings: Sequence[Pairing], reason: str) -> Origin:
        source, mention = pairings[0].source, pairings[0].mention
        place = self._place(known, source, mention)
        words = f"web result in {source}" if known is self._told and source != INSTRUCTION else str(place)
        uses = [] if known is self._told else [(each.source, each.mention) for each in pairings]
        is_grounded = status == "sourced"
        origin = Origin(status, words, place, uses, is_grounded=is_grounded, reason=reason, quote=mention.fact.quote)
        return replace(origin, written=mention.text, start=mention.start)


def _add_implied(mentions: Sequence[Mention], found: dict[Mention, Found | None]) -> None:
    """Adds what is implied by figures beside it, which may themselves be implied."""
    operands = [
        Operand(each, known.exact) if (known := found.get(each)) and known.origin.status not in FAULTS else None
        for each in mentions
    ]
    for _ in range(ROUNDS):
        still_open = [at for at, each in enumerate(mentions) if each in found and not found[each]]
        for at in still_open:
            figure, left, right = mentions[at], operands[max(at - BESIDE, 0) : at], operands[at + 1 : at + BESIDE]
            if result := imply(figure, [*filter(None, left)], [*filter(None, right)]):
                inputs = [(each.mention, known.origin) for each in result.operands if (known := found[each.mention])]
                reason = f"it is {result.origin}, on figures beside it"
                origin = Origin("implied", result.origin, find_inputs=inputs.copy, reason=reason)
                # What was calculated from an invented figure would give that figure back.
                if not any(passes_on(each, figure) for each in origin.upstream()):
                    found[figure], operands[at] = Found(origin, figure.value), Operand(figure, figure.value)
        if not any(operands[at] for at in still_open):
            break


def from_dataroom(path: str, locator: str, uses: Sequence[Use]) -> Origin:
    place, mention = Place(source=f"dataroom/{path}", locator=locator), uses[0][1]
    reason, quote = f"the source has {mention.text if mention else 'it'}", mention.fact.quote if mention else None
    origin = Origin("sourced", str(place), place, uses, is_grounded=True, reason=reason, quote=quote)
    return replace(origin, written=mention.text, start=mention.start) if mention else origin


def in_scale_of(figure: Mention, known: Mention) -> float:
    return known.value * math.pow(10, round(math.log10(figure.value / known.value)))
