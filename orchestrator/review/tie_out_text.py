"""A tie-out of a user's own documents as text."""

from collections import Counter

from tieout.domain.tracing import FAULTS
from tieout.orchestrator.console.terminal import counted, percent, print_table
from tieout.orchestrator.console.text import inert
from tieout.orchestrator.reports.text.figures import place_of, print_figure_tree
from tieout.orchestrator.review.tie_out import MARK, TieOut


def print_tie_out(tie_out: TieOut) -> None:
    """Each figure in its order, and then the faults with their reasons."""
    figures, summary = tie_out.tracing.figures, tie_out.tracing.summary
    print(inert(f"{MARK}: {', '.join(tie_out.documents)}, against {counted(len(tie_out.sources), 'source')}.\n"))
    if figures:
        rows = [(each.text, place_of(each), each.status, each.origin or "") for each in figures]
        print_table(["Figure", "Where", "Status", "Origin"], rows, text_columns=(1, 2, 3))
    shown: set[int] = set()
    for figure in (each for each in figures if each.status in FAULTS):
        print()
        print_figure_tree(figure, tie_out.tracing, shown)
    counts = ", ".join(f"{count} {status}" for status, count in Counter(summary.counts).most_common())
    traced = "" if summary.traced_share is None else f" {percent(summary.traced_share)}% are traced."
    print(f"\n{counted(len(figures), 'figure')}: {counts}.{traced}" if figures else "There is no figure to trace.")
    for note in tie_out.notes:
        print(inert(f"Note: {note.rstrip('.')}."))
