"""Where a figure came from, as a graph: each origin leads to those of its inputs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tieout.domain.tracing import FAULTS, FigureStatus, Place, TracedInput
from tieout.graders.tracing.index import rounds_to
from tieout.graders.tracing.mentions import Mention
from tieout.graders.tracing.rulings import Doubt

MAX_NAMED = 3
"""Faults that one reason names."""
MAX_PASSED = 2000
"""Hidden origins that are passed through to list one figure's inputs."""

Use = tuple[str, Mention | None]
"""A source's path, and the figure in it. With no figure, code opened the source, and may have taken any."""
Input = tuple[Mention | None, "Origin"]
"""With no figure where it was never typed or shown."""


@dataclass
class Basis:
    """What lies beneath an origin, however far down."""

    is_grounded: bool
    sources: set[str]
    faults: dict[Input, bool] = field(default_factory=dict)
    """The first few inputs that are untraced or mismatched, each with whether it surely feeds this one."""

    def take_in(self, other: "Basis", is_sure: bool) -> bool:
        """Adds what lies beneath one of its inputs, and says whether any of that was new."""
        before = self.is_grounded, len(self.sources), len(self.faults)
        self.is_grounded |= other.is_grounded
        self.sources |= other.sources
        for fault, feeds in list(other.faults.items()):
            if len(self.faults) < MAX_NAMED:
                self.faults.setdefault(fault, feeds and is_sure)
        return before != (self.is_grounded, len(self.sources), len(self.faults))


@dataclass(eq=False)
class Origin:
    """Where a figure came from. Its inputs are found only on demand, since most of a large workbook is never quoted."""

    status: FigureStatus
    """Its own. `outcome` takes its inputs into account."""
    words: str | None = None
    place: Place | None = None
    uses: Sequence[Use] = ()
    find_inputs: Callable[[], Iterable[Input]] = tuple
    is_grounded: bool = False
    """It needs no traced input to stand: it is a source's own figure, or an assumption."""
    reason: str = ""
    quote: str | None = None
    written: str | None = None
    start: int | None = None
    """The figure's text at its place, and its offset there."""
    name: str | None = None
    """What code calls it, or its cell."""
    is_exact: bool = True
    """Each of its inputs feeds it. Otherwise each only may, and none is listed."""
    doubts: Sequence[Doubt] = ()
    """What a judge could settle about an untraced or mismatched one."""
    _basis: Basis | None = field(default=None, init=False, repr=False)

    @cached_property
    def inputs(self) -> list[Input]:
        return list(self.find_inputs())

    @property
    def basis(self) -> Basis:
        return self._basis or _find_bases(self)

    @property
    def outcome(self) -> FigureStatus:
        return "untraced" if self.status not in FAULTS and self.basis.faults else self.status

    @cached_property
    def listed(self) -> tuple[list[Input], bool]:
        """The inputs that surely feed it, and whether they are all. A result never shown gives way to its own."""
        found: dict[Origin, Mention | None] = {}
        is_whole, met = self.is_exact, {self}
        waiting = self.inputs[::-1] if self.is_exact else []
        while waiting and len(met) < MAX_PASSED:
            figure, origin = waiting.pop()
            if figure or origin.status != "calculated":
                found.setdefault(origin, figure)
            elif origin not in met:
                met.add(origin)
                is_whole &= origin.is_exact
                waiting += origin.inputs[::-1] if origin.is_exact else []
        return [(figure, origin) for origin, figure in found.items()], is_whole and not waiting

    def as_input(self, text: str) -> TracedInput:
        return TracedInput(
            text=text,
            status=self.outcome,
            reason=self._full_reason,
            quote=self.quote,
            origin=self.words,
            origin_place=self.place,
            origin_text=self.written,
            origin_start=self.start,
            name=self.name,
        )

    @cached_property
    def _full_reason(self) -> str:
        if self.status in FAULTS:
            return self.reason
        if self.basis.faults:
            return _resting_on(self.basis.faults)
        if self.listed[1]:
            return self.reason
        return f"{self.reason}; its inputs cannot all be told from others, and all that may feed it are traced"

    def upstream(self, stop_at: Callable[["Origin"], bool] = lambda _: False) -> Iterator["Origin"]:
        """Itself and all that it rests on, once each: a workbook may be circular, and too deep for recursion."""
        met, waiting = {self}, [self]
        while waiting:
            yield (origin := waiting.pop())
            for _, each in () if stop_at(origin) else origin.inputs:
                if each not in met:
                    met.add(each)
                    waiting.append(each)


class Found(NamedTuple):
    origin: Origin
    exact: float
    """The figure's value there, before any rounding."""


def passes_on(origin: Origin, figure: Mention) -> bool:
    """Whether the figure is only one of its inputs that has no source, perhaps rounded."""
    return any(typed and each.status in FAULTS and rounds_to(typed, figure) for typed, each in origin.inputs)


def _find_bases(top: Origin) -> Basis:
    """Gives an origin and all beneath it their bases, by passing what each has up to its users until none changes."""
    bases = {
        each: each._basis or Basis(each.is_grounded, {path for path, _ in each.uses})
        for each in top.upstream(stop_at=lambda each: each._basis is not None)
    }
    users = defaultdict(list)
    for origin in [each for each in bases if not each._basis]:
        faulty = (each for each in origin.inputs if each[1].status in FAULTS)
        bases[origin].faults = dict.fromkeys(islice(faulty, MAX_NAMED), origin.is_exact)
        for _, each in origin.inputs:
            users[each].append(origin)
    waiting = list(bases)
    while waiting:
        origin = waiting.pop()
        waiting += [user for user in users[origin] if bases[user].take_in(bases[origin], user.is_exact)]
    for origin, basis in bases.items():
        origin._basis = basis
    return bases[top]


def _resting_on(faults: Mapping[Input, bool]) -> str:
    clauses = []
    for (figure, origin), is_sure in faults.items():
        if not figure:
            clauses.append(f"comes from {origin.name}")
            continue
        named = f"{figure.text} ({origin.name})" if origin.name else figure.text
        why = f" ({origin.reason})" if origin.status == "mismatched" and len(faults) == 1 else ""
        clauses.append(f"{'rests' if is_sure else 'may rest'} on {named}, which is {origin.status}{why}")
    return "it " + ", and ".join(dict.fromkeys(clauses))
