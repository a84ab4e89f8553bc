"""Where a figure came from, as a graph: each origin leads to those of its inputs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tieout.domain.tracing import FAULTS, FigureStatus, Place, TracedInput
from tieout.graders.tracing.index import rounds_to
from tieout.graders.tracing.mentions import Mention

Use = tuple[str, Mention | None]
"""A source's path, and the figure in it. With no figure, code opened the source, and may have taken any."""


@dataclass(eq=False)
class Origin:
    """Inputs are looked for only when they are asked for, since most of a large workbook is never quoted."""

    status: FigureStatus
    words: str | None = None
    place: Place | None = None
    uses: Sequence[Use] = ()
    find_inputs: Callable[[], Iterable[tuple[Mention, "Origin"]]] = tuple
    also_from: Sequence["Origin"] = ()
    """What it may rest on through no figure that we can see."""
    is_grounded: bool = False
    """It needs no traced input to stand: it is a source's own figure, or code that reads files."""
    reason: str = ""
    quote: str | None = None

    @cached_property
    def inputs(self) -> list[tuple[Mention, "Origin"]]:
        return list(self.find_inputs())

    def as_input(self, text: str) -> TracedInput:
        return TracedInput(
            text=text,
            status=self.status,
            reason=self.reason,
            quote=self.quote,
            origin=self.words,
            origin_place=self.place,
        )

    @cached_property
    def sources(self) -> frozenset[str]:
        found: set[str] = set()
        for each in self.upstream(stop_at=lambda each: "sources" in vars(each)):
            found |= vars(each).get("sources") or {path for path, _ in each.uses}
        return frozenset(found)

    @cached_property
    def has_ground(self) -> bool:
        """Whether anything traced lies beneath it. A sum on invented figures alone is as invented as they are."""
        return any(each.is_grounded for each in self.upstream())

    def upstream(self, stop_at: Callable[["Origin"], bool] = lambda _: False) -> Iterator["Origin"]:
        """Itself and all that it rests on, once each: a workbook may be circular, and too deep for recursion."""
        met, waiting = {self}, [self]
        while waiting:
            yield (origin := waiting.pop())
            for each in () if stop_at(origin) else [*origin.also_from, *(each for _, each in origin.inputs)]:
                if each not in met:
                    met.add(each)
                    waiting.append(each)


class Found(NamedTuple):
    origin: Origin
    exact: float
    """The figure's value there, before any rounding."""


def passes_on(origin: Origin, figure: Mention) -> bool:
    """Whether the figure is only one of its inputs that has no source, perhaps rounded."""
    return any(each.status in FAULTS and rounds_to(typed, figure) for typed, each in origin.inputs)
