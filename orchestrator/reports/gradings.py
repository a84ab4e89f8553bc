"""A sweep's gradings: the list of them, and what differs between two."""

from collections import Counter, defaultdict
from datetime import datetime

from pydantic import field_serializer

from tieout.domain.grading import Bounds
from tieout.domain.records import Json, Record
from tieout.orchestrator.reports.attempts import attempt_reports
from tieout.orchestrator.reports.leaderboard import leaderboard
from tieout.orchestrator.reports.scores import scored_attempts
from tieout.orchestrator.store.reader import Reader

ABSENT = ("absent", None)


class GradingSummary(Record):
    number: int
    current: bool
    started: datetime
    judge: Json | None
    criteria: int
    scored: int

    @field_serializer("started")
    def _with_its_offset(self, started: datetime) -> str:
        return started.isoformat()


class ScoreChange(Record):
    """One agent's score under each of two gradings."""

    name: str
    scores: tuple[float | None, float | None]
    score_bounds: tuple[Bounds | None, Bounds | None]
    difference: float | None


class VerdictChanges(Record):
    """On how many attempts one criterion's verdict differs between two gradings."""

    task: str
    criterion: str
    changed: int
    changes: dict[str, int]
    """By kind, such as `met -> unmet`."""


class GradingComparison(Record):
    gradings: tuple[int, int]
    agents: list[ScoreChange]
    criteria: list[VerdictChanges]


def list_gradings(reader: Reader, sweep: str) -> list[GradingSummary]:
    current = reader.sweep(sweep).grading
    return [
        GradingSummary(
            number=row.number,
            current=row.number == current,
            started=row.started,
            judge=row.judge,
            criteria=sum(len(rubric.criteria) for rubric in under.rubrics(sweep).values()),
            scored=scored_attempts(under, sweep, under.labels(sweep)).is_graded.count(True),
        )
        for row in reader.gradings(sweep)
        if (under := reader.under_grading(sweep, row.number))
    ]


def compare_gradings(reader: Reader, sweep: str, first: int, second: int) -> GradingComparison:
    before, after = (reader.under_grading(sweep, number) for number in (first, second))
    rows = {row.name: row for row in leaderboard(before, sweep).agents}
    agents = [
        ScoreChange(
            name=row.name,
            scores=(rows[row.name].score, row.score),
            score_bounds=(rows[row.name].score_bounds, row.score_bounds),
            difference=None if (old := rows[row.name].score) is None or row.score is None else row.score - old,
        )
        for row in leaderboard(after, sweep).agents
    ]
    was, now = _verdicts(before, sweep), _verdicts(after, sweep)
    changes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for key in sorted(was.keys() | now.keys()):
        if was.get(key) != now.get(key):
            changes[key[:2]][f"{was.get(key, ABSENT)[0]} -> {now.get(key, ABSENT)[0]}"] += 1
    criteria = [
        VerdictChanges(task=task, criterion=criterion, changed=counts.total(), changes=counts)
        for (task, criterion), counts in sorted(changes.items(), key=lambda item: -item[1].total())
    ]
    return GradingComparison(gradings=(first, second), agents=agents, criteria=criteria)


def _verdicts(reader: Reader, sweep: str) -> dict[tuple[str, str, str], tuple[str, float | None]]:
    return {
        (attempt.task, verdict.criterion, attempt.id): (verdict.status, verdict.credit)
        for attempt in attempt_reports(reader, sweep)
        for verdict in attempt.verdicts
    }
