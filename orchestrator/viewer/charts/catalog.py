"""A sweep's charts by name, for saving."""

from collections.abc import Callable, Mapping
from pathlib import Path

from tieout.domain.errors import writing
from tieout.orchestrator.reports.explanations import explain_sweep
from tieout.orchestrator.reports.leaderboard import LeaderboardReport
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.viewer.charts.drawing import Drawing
from tieout.orchestrator.viewer.charts.frontier import frontier_chart
from tieout.orchestrator.viewer.charts.matrices import hardest_first, heat_map, pairs_chart
from tieout.orchestrator.viewer.charts.rankings import failures_chart, intervals_chart
from tieout.orchestrator.viewer.links import nowhere

MAX_TASKS = 300
MAX_FAILURES = 12
FAILURES = "Root failures that cost most"


def dimensions_chart(board: LeaderboardReport) -> Drawing | None:
    parts = next((view.parts for view in board.views if view.by == "dimension"), {})
    panels = {name.title(): ranking for name, ranking in parts.items()}
    return intervals_chart("Score by dimension", panels, board)


def charts(reader: Reader, board: LeaderboardReport) -> Mapping[str, Callable[[], Drawing | None]]:
    """Each is drawn when it is called, and is None where there is nothing to draw. `board` is by dimension too."""

    def failures(sweep: str) -> Callable[[], Drawing | None]:
        title = FAILURES + f" in {sweep}" * (len(board.sweeps) > 1)
        return lambda: failures_chart(
            title, explain_sweep(reader, sweep, with_tasks=False).root_failures[:MAX_FAILURES]
        )

    return {
        "leaderboard": lambda: intervals_chart(board.sweep, {"Score": board}, board),
        "frontier": lambda: frontier_chart(board, nowhere),
        "dimensions": lambda: dimensions_chart(board),
        "tasks": lambda: heat_map(board, hardest_first(board.by_task)[:MAX_TASKS], nowhere),
        "pairs": lambda: pairs_chart(board),
        **{"failures" + f"-{place}" * (place > 1): failures(sweep) for place, sweep in enumerate(board.sweeps, 1)},
    }


def save_charts(reader: Reader, board: LeaderboardReport, folder: Path) -> None:
    with writing(folder, "Choose another --charts."):
        folder.mkdir(parents=True, exist_ok=True)
        for name, draw in charts(reader, board).items():
            if drawing := draw():
                (folder / f"{name}.svg").write_bytes(drawing.svg())
                (folder / f"{name}.png").write_bytes(drawing.png())
