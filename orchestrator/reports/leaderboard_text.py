"""A leaderboard as text."""

from domain.rubric import DIMENSIONS
from orchestrator.reports.leaderboard import Leaderboard, Row
from orchestrator.reports.terminal import UNKNOWN, dollars, percent, print_table, score_or_bounds, span
from orchestrator.text import inert

MAX_AGENTS_FOR_ALL_PAIRS = 4


def print_leaderboard(board: Leaderboard) -> None:
    print_table(
        ["Rank", "Agent", "Score %", "95% interval", *map(str.title, DIMENSIONS), "Cost/task", "Attempts"],
        map(_leaderboard_row, board.agents),
        text_columns=(1, 8),
    )
    _print_pairs(board)
    spend = board.spend
    total = f"at least {dollars(spend.at_least)}" if spend.unknown_calls else dollars(spend.total)
    parts = ", ".join(f"{part} {dollars(getattr(spend, part))}" for part in ("agents", "judges", "discarded"))
    print(f"\nSpend: {total} ({parts}).")
    if spend.unknown_calls:
        print(f"{spend.unknown_calls} calls have no known cost: they were cut off, or lack usage or a rate in `price`.")
    if board.detectable_gap is not None:
        print(f"With {board.tasks} tasks, this sweep can detect a gap of about {percent(board.detectable_gap)} points.")
    for note in board.notes:
        print(inert(note))


def _leaderboard_row(row: Row) -> list[str]:
    cut_short = ", ".join(f"{count} {name}" for name, count in row.outcomes.items() if name in ("crashed", "limit"))
    return [
        "-".join(map(str, sorted(set(row.rank)))) if row.rank else UNKNOWN,
        row.name,
        score_or_bounds(row.score, row.score_bounds),
        span(row.ci),
        *map(percent, row.dimensions.values()),
        dollars(row.cost_per_task) if row.tasks else UNKNOWN,
        ", ".join(f"{count} {name}" for name, count in row.attempts if count)
        + (f" ({cut_short})" if cut_short else ""),
    ]


def _print_pairs(board: Leaderboard) -> None:
    """Every pair of a few agents. For more, each against the first; the JSON has them all."""
    shows_all = len(board.agents) <= MAX_AGENTS_FOR_ALL_PAIRS
    pairs = [pair for pair in board.pairs if shows_all or pair.a == board.agents[0].name]
    if any(pair.ci for pair in pairs):
        print()
        print_table(
            ["Agent", "Against", "Difference", "95% interval", "p", ""],
            (
                [
                    *(pair.a, pair.b, percent(pair.difference, "+"), span(pair.ci, "+")),
                    UNKNOWN if pair.p is None else f"{pair.p:.3f}" if pair.p >= 0.001 else "<0.001",
                    "separated" if pair.separated else "not separated",
                ]
                for pair in pairs
            ),
            text_columns=(0, 1, 5),
        )
