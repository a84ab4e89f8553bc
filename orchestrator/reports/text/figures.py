"""Traced figures as text: each with its status and reason, and the tree of its inputs down to the quoted sources."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import TypeVar

from tieout.domain.errors import BadInput
from tieout.domain.tracing import FAULTS, Calculation, TracedFigure, TracedInput, Tracing
from tieout.orchestrator.console.text import inert

MAX_DEPTH = 40
MAX_QUOTE = 160

Traced = TypeVar("Traced", bound=TracedInput)


def print_figure_tree(
    figure: TracedFigure, tracing: Tracing, shown: set[int] | None = None, depth: int = MAX_DEPTH
) -> None:
    """`shown` has the links that were printed already, which are not printed again. It is added to."""
    shown = set() if shown is None else shown

    def lines(entry: TracedInput, inputs: Sequence[TracedInput], level: int) -> Iterator[str]:
        stem = "│  " if inputs and level < depth else "   "
        yield _heading(entry)
        if entry.reason:
            yield stem + entry.reason
        if entry.quote:
            yield f'{stem}"{textwrap.shorten(entry.quote, MAX_QUOTE)}"'
        if inputs and level >= depth:
            yield f"{stem}(its inputs are left out here)"
            return
        for at, each in enumerate(faults_first(inputs), 1):
            corner, indent = ("└─ ", "   ") if at == len(inputs) else ("├─ ", "│  ")
            if (link := each.link) in shown:
                yield f"{corner}{_heading(each)} (as above)"
                continue
            shown.update([link] if link is not None and level + 1 < depth else [])
            first, *rest = lines(each, () if link is None else tracing.chain[link], level + 1)
            yield from (corner + first, *(indent + line for line in rest))

    for line in lines(figure, figure.inputs, 0):
        print(inert(" ".join(line.splitlines())))


def faults_first(entries: Sequence[Traced]) -> list[Traced]:
    return sorted(entries, key=lambda each: each.status not in FAULTS)


def figures_like(figures: Sequence[TracedFigure], asked: str) -> tuple[TracedFigure, ...]:
    """Those that are written so, or else those that have it in their text or place."""
    found = [each for each in figures if each.text == asked] or [
        each for each in figures if asked.replace(",", "") in f"{each.text} {place_of(each)}".replace(",", "")
    ]
    if not found:
        raise BadInput(f"no figure is written or placed like '{asked}'. `tieout show ATTEMPT --whole` lists them all.")
    return tuple(found)


def place_of(entry: TracedFigure | Calculation) -> str:
    return f"{entry.place.source} {entry.place.locator}".strip()


def _heading(entry: TracedInput) -> str:
    where = f" in {place_of(entry)}" if isinstance(entry, TracedFigure) else f" ({entry.name})" if entry.name else ""
    return f"{entry.text}{where} is {entry.status}" + (f": {entry.origin}" if entry.origin else "")
