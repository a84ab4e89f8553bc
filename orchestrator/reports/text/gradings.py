"""A sweep's gradings, and what differs between two, as text."""

from collections.abc import Sequence

from tieout.orchestrator.console.terminal import percent, print_table, score_or_bounds
from tieout.orchestrator.reports.gradings import GradingComparison, GradingSummary


def print_gradings(gradings: Sequence[GradingSummary]) -> None:
    print_table(
        ["Grading", "Started (UTC)", "Judge", "Criteria", "Scored"],
        (
            [
                f"{each.number}{' (current)' if each.current else ''}",
                f"{each.started:%Y-%m-%d %H:%M}",
                ", ".join(each.judge["models"]) if each.judge else "none",
                each.criteria,
                each.scored,
            ]
            for each in gradings
        ),
        text_columns=(0, 1, 2),
    )


def print_comparison(comparison: GradingComparison) -> None:
    print_table(
        ["Agent", *(f"Grading {number}" for number in comparison.gradings), "Difference"],
        (
            [
                each.name,
                *map(score_or_bounds, each.scores, each.score_bounds),
                percent(each.difference, "+"),
            ]
            for each in comparison.agents
        ),
    )
    print()
    if not comparison.criteria:
        print("No verdict differs.")
        return
    print_table(
        ["Task", "Criterion", "Verdicts that differ"],
        (
            [
                each.task,
                each.criterion,
                ", ".join(f"{count} {change}" for change, count in each.changes.items()),
            ]
            for each in comparison.criteria
        ),
        text_columns=(0, 1, 2),
    )
