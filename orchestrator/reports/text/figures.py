"""Traced figures as text: each with its status and reason, and the tree of its inputs down to the quoted sources."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from tieout.domain.errors import BadInput
from tieout.domain.records import Json
from tieout.domain.tracing import FAULTS
from tieout.orchestrator.console.terminal import counted, percent, print_table
from tieout.orchestrator.console.text import inert

MAX_DEPTH = 40
MAX_QUOTE = 160


def print_figure_tree(
    figure: Json, chain: Sequence[Sequence[Json]], shown: set[int] | None = None, depth: int = MAX_DEPTH
) -> None:
    """`figure` and `chain` are as a tracing's JSON has them.

    `shown` has the links that were printed already, which are not printed again. It is added to.
    """
    shown = set() if shown is None else shown

    def lines(entry: Json, inputs: Sequence[Json], level: int) -> Iterator[str]:
        stem = "│  " if inputs and level < depth else "   "
        yield _heading(entry)
        if entry["reason"]:
            yield stem + entry["reason"]
        if entry["quote"]:
            yield f'{stem}"{textwrap.shorten(entry["quote"], MAX_QUOTE)}"'
        if inputs and level >= depth:
            yield f"{stem}(its inputs are left out here)"
            return
        for at, each in enumerate(faults_first(inputs), 1):
            corner, indent = ("└─ ", "   ") if at == len(inputs) else ("├─ ", "│  ")
            if (link := each["link"]) in shown:
                yield f"{corner}{_heading(each)} (as above)"
                continue
            shown.update([link] if link is not None and level + 1 < depth else [])
            first, *rest = lines(each, () if link is None else chain[link], level + 1)
            yield from (corner + first, *(indent + line for line in rest))

    for line in lines(figure, figure["inputs"], 0):
        print(inert(" ".join(line.splitlines())))


def print_tie_out(tie_out: Json) -> None:
    """Each figure in its order, and then the faults with their reasons."""
    figures, share = tie_out["figures"], tie_out["traced_share"]
    against = counted(len(tie_out["sources"]), "source")
    print(inert(f"{tie_out['generator']}: {', '.join(tie_out['files'])}, against {against}.\n"))
    if figures:
        rows = [(each["text"], place_of(each), each["status"], each["origin"] or "") for each in figures]
        print_table(["Figure", "Where", "Status", "Origin"], rows, text_columns=(1, 2, 3))
    shown: set[int] = set()
    for figure in (each for each in figures if each["status"] in FAULTS):
        print()
        print_figure_tree(figure, tie_out["chain"], shown)
    counts = ", ".join(f"{count} {status}" for status, count in Counter[str](tie_out["counts"]).most_common())
    traced = "" if share is None else f" {percent(share)}% are traced."
    print(f"\n{counted(len(figures), 'figure')}: {counts}.{traced}" if figures else "There is no figure to trace.")
    for note in tie_out["notes"]:
        print(inert(f"Note: {note.rstrip('.')}."))


def faults_first(entries: Sequence[Json]) -> list[Json]:
    return sorted(entries, key=lambda each: each["status"] not in FAULTS)


def figures_like(figures: Sequence[Json], asked: str) -> list[Json]:
    """Those that are written so, or else those that have it in their text or place."""
    found = [each for each in figures if each["text"] == asked] or [
        each for each in figures if asked.replace(",", "") in f"{each['text']} {place_of(each)}".replace(",", "")
    ]
    if not found:
        raise BadInput(f"no figure is written or placed like '{asked}'. `tieout show ATTEMPT --whole` lists them all.")
    return found


def place_of(entry: Json) -> str:
    return " ".join(entry["place"].values()).strip()


def _heading(entry: Json) -> str:
    where = f" in {place_of(entry)}" if "place" in entry else f" ({entry['name']})" if entry["name"] else ""
    return f"{entry['text']}{where} is {entry['status']}" + (f": {entry['origin']}" if entry["origin"] else "")
