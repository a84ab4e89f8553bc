"""A sweep's gradings: the list of them, and what differs between two."""

from collections import Counter, defaultdict

from tieout.domain.records import Json
from tieout.orchestrator.console.terminal import percent, print_table, score_or_bounds
from tieout.orchestrator.reports.attempts import attempt_reports
from tieout.orchestrator.reports.leaderboard import leaderboard
from tieout.orchestrator.reports.scores import scored_attempts
from tieout.orchestrator.store.reader import Reader


def list_gradings(reader: Reader, sweep: str) -> list[Json]:
    current = reader.sweep(sweep).grading
    return [
        {
            "number": row.number,
            "current": row.number == current,
            "started": row.started.isoformat(),
            "judge": row.judge,
            "criteria": sum(len(rubric.criteria) for rubric in under.rubrics(sweep).values()),
            "scored": scored_attempts(under, sweep, under.labels(sweep)).is_graded.count(True),
        }
        for row in reader.gradings(sweep)
        if (under := reader.under_grading(sweep, row.number))
    ]


def compare_gradings(reader: Reader, sweep: str, first: int, second: int) -> Json:
    before, after = (reader.under_grading(sweep, number) for number in (first, second))
    rows = {row.name: row for row in leaderboard(before, sweep).agents}
    agents = [
        {
            "name": row.name,
            "scores": [rows[row.name].score, row.score],
            "score_bounds": [rows[row.name].score_bounds, row.score_bounds],
            "difference": None if (old := rows[row.name].score) is None or row.score is None else row.score - old,
        }
        for row in leaderboard(after, sweep).agents
    ]
    was, now = _verdicts(before, sweep), _verdicts(after, sweep)
    changes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for key in sorted(was.keys() | now.keys()):
        if was.get(key) != now.get(key):
            changes[key[:2]][f"{was.get(key, ABSENT)[0]} -> {now.get(key, ABSENT)[0]}"] += 1
    criteria = [
        {"task": task, "criterion": criterion, "changed": counts.total(), "changes": counts}
        for (task, criterion), counts in sorted(changes.items(), key=lambda item: -item[1].total())
    ]
    return {"gradings": [first, second], "agents": agents, "criteria": criteria}


ABSENT = ("absent", None)


def _verdicts(reader: Reader, sweep: str) -> dict[tuple[str, str, str], tuple[str, float | None]]:
    return {
        (attempt.task, verdict.criterion, attempt.id): (verdict.status, verdict.credit)
        for attempt in attempt_reports(reader, sweep)
        for verdict in attempt.verdicts
    }


def print_gradings(gradings: list[Json]) -> None:
    print_table(
        ["Grading", "Started (UTC)", "Judge", "Criteria", "Scored"],
        (
            [
                f"{each['number']}{' (current)' if each['current'] else ''}",
                each["started"][:16].replace("T", " "),
                ", ".join(each["judge"]["models"]) if each["judge"] else "none",
                each["criteria"],
                each["scored"],
            ]
            for each in gradings
        ),
        text_columns=(0, 1, 2),
    )


def print_comparison(comparison: Json) -> None:
    print_table(
        ["Agent", *(f"Grading {number}" for number in comparison["gradings"]), "Difference"],
        (
            [
                each["name"],
                *map(score_or_bounds, each["scores"], each["score_bounds"]),
                percent(each["difference"], "+"),
            ]
            for each in comparison["agents"]
        ),
    )
    print()
    if not comparison["criteria"]:
        print("No verdict differs.")
        return
    print_table(
        ["Task", "Criterion", "Verdicts that differ"],
        (
            [
                each["task"],
                each["criterion"],
                ", ".join(f"{count} {change}" for change, count in each["changes"].items()),
            ]
            for each in comparison["criteria"]
        ),
        text_columns=(0, 1, 2),
    )
