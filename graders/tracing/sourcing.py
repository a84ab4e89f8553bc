"""Ties a figure to the sources that were seen: the data room, the instruction and web results."""

import math
from collections.abc import Sequence

import numpy as np

from tieout.domain.tracing import Place
from tieout.graders.documents.document import Part
from tieout.graders.tracing.implied import Operand, imply
from tieout.graders.tracing.index import SLACK, Index, Known, matches
from tieout.graders.tracing.mentions import Mention, in_parts
from tieout.graders.tracing.origins import Found, Origin, Use, passes_on

BESIDE = 40
"""How many figures on each side are looked at for mental arithmetic."""
ROUNDS = 3

WebResult = tuple[int, str, Sequence[Mention]]
"""Its moment, the name of its step, and its figures."""


class Sourcing:
    """The figures of an attempt's sources, each known from some moment on."""

    def __init__(self, instruction: str, dataroom: Known[str], web: Sequence[WebResult] = ()) -> None:
        self._dataroom = dataroom
        told = [(-1, each, "instruction") for each in in_parts([Part("", instruction)]) if each.value]
        told += [(moment, each, step) for moment, step, figures in web for each in figures]
        index = Index([(figure, Place(source=source)) for _, figure, source in told])
        self._told = Known(index, np.array([each[0] for each in told], dtype=np.int32)[index.order], is_own=True)

    def find(self, figure: Mention, before: int, dataroom: Known[str] | None = None) -> Found | None:
        """The source's figure that this one repeats or rounds. `dataroom` stands in for what was seen of it."""
        if found := matches(figure, [dataroom or self._dataroom], before):
            mention, path = found[0]
            origin = from_dataroom(path, mention.locator, [(path, each) for each, path in found])
            return Found(origin, in_scale_of(figure, mention))
        for mention, place in matches(figure, [self._told], before):
            words = place.source if place.source == "instruction" else f"web result in {place.source}"
            return Found(Origin("sourced", words, place, is_grounded=True), in_scale_of(figure, mention))
        return None

    def of_count(self, count: Mention) -> Origin | None:
        """A small whole number is not traced, but the 9 in `Senior rate | 9` still uses a source's 9.00%."""
        equal = matches(count._replace(margin=count.value * SLACK), [self._dataroom])
        uses = [(path, each) for each, path in equal if each.label & count.label and not each.is_count]
        return from_dataroom(uses[0][0], uses[0][1].locator, uses) if uses else None

    def settle(
        self, mentions: Sequence[Mention], found: dict[Mention, Found | None], before: int
    ) -> dict[Mention, Found]:
        """Gives each figure that was not found its status: implied, mismatched, assumed or untraced."""
        operands = [Operand(each, known.exact) if (known := found.get(each)) else None for each in mentions]
        for _ in range(ROUNDS):
            still_open = [at for at, each in enumerate(mentions) if each in found and not found[each]]
            for at in still_open:
                figure, left, right = mentions[at], operands[max(at - BESIDE, 0) : at], operands[at + 1 : at + BESIDE]
                if result := imply(figure, [*filter(None, left)], [*filter(None, right)]):
                    inputs = [
                        (each.mention, known.origin) for each in result.operands if (known := found[each.mention])
                    ]
                    origin = Origin("implied", result.origin, find_inputs=inputs.copy)
                    # What was calculated from an invented figure would give that figure back.
                    if not any(passes_on(each, figure) for each in origin.upstream()):
                        found[figure], operands[at] = Found(origin, figure.value), Operand(figure, figure.value)
            if not any(operands[at] for at in still_open):
                break
        return {figure: known or Found(Origin("untraced"), figure.value) for figure, known in found.items()}


def from_dataroom(path: str, locator: str, uses: Sequence[Use]) -> Origin:
    place = Place(source=f"dataroom/{path}", locator=locator)
    return Origin("sourced", str(place), place, uses, is_grounded=True)


def in_scale_of(figure: Mention, known: Mention) -> float:
    return known.value * math.pow(10, round(math.log10(figure.value / known.value)))
