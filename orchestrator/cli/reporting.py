"""The commands that compare agents."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from orchestrator.cli.common import Grading, open_store, output_to, print_json

if TYPE_CHECKING:
    from orchestrator.reports.leaderboard import Leaderboard

ReportFormat = Literal["table", "json", "csv", "md"]
Out = Annotated[Path | None, Option(metavar="FILE", help="Write to this file.")]
Over = Annotated[
    Literal["tasks", "attempts"], Option(help="With attempts, intervals are for a rerun on these same tasks.")
]


def report(
    names: Annotated[list[str], Argument(metavar="NAME...", help="A sweep, or several with the same task versions.")],
    format: Annotated[ReportFormat, Option("--format")] = "table",
    out: Out = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="KEY", help="dimension, harness, model, effort, task, or task metadata. May be repeated."),
    ] = None,
    over: Over = "tasks",
    pass_at: Annotated[
        float | None, Option(metavar="SCORE", help="Count a score of at least this, from 0 to 1, as a pass.")
    ] = None,
    prices: Annotated[
        Path | None, Option(metavar="FILE", help="Price the stored tokens again from this table.")
    ] = None,
    grading: Grading = None,
) -> None:
    """Print a sweep's leaderboard and cost."""
    from domain.errors import BadInput
    from orchestrator.reports.leaderboard import leaderboard

    if grading is not None and len(names) > 1:
        raise BadInput("each sweep numbers its own gradings. With --grading, name one sweep.")
    views = [key for key in by or () if key != "task"]
    reader = open_store().under_grading(names[0], grading)
    board = leaderboard(reader, names, over, by=views, pass_at=pass_at, prices=prices)
    with output_to(out):
        _print_report(board, format, tasks="task" in (by or ()))


def _print_report(board: "Leaderboard", format: ReportFormat, tasks: bool) -> None:
    from orchestrator.reports.layout import print_markdown, print_text
    from orchestrator.reports.leaderboard_rows import flat_rows, print_csv, view_rows
    from orchestrator.reports.leaderboard_text import report_blocks

    match format:
        case "table":
            print_text(report_blocks(board, tasks))
        case "md":
            print_markdown(board.sweep, report_blocks(board, tasks))
        case "csv":
            print_csv(view_rows(board, tasks) if board.views or tasks else flat_rows(board))
        case "json":
            print_json(board.model_dump(mode="json"))


COMMANDS = (report,)
