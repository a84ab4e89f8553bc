"""The commands that compare agents."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from orchestrator.cli.common import Format, Grading, SweepName, open_store, output_to, print_json


def report(
    name: SweepName,
    format: Format = "table",
    out: Annotated[Path | None, Option(metavar="FILE", help="Write to this file.")] = None,
    over: Annotated[
        Literal["tasks", "attempts"], Option(help="With attempts, intervals are for a rerun on these same tasks.")
    ] = "tasks",
    grading: Grading = None,
) -> None:
    """Print a sweep's leaderboard and cost."""
    from orchestrator.reports.leaderboard import leaderboard
    from orchestrator.reports.leaderboard_text import print_leaderboard

    board = leaderboard(open_store().under_grading(name, grading), name, over)
    with output_to(out):
        print_json(board.model_dump(mode="json")) if format == "json" else print_leaderboard(board)


COMMANDS = (report,)
