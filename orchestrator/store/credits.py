"""A sweep's verdicts without their reasons and evidence, which are most of their size."""

from collections import defaultdict

from sqlalchemy import select
from sqlmodel import col

from orchestrator.store.reader import Reader
from orchestrator.store.tables import GradingRow, VerdictRow

ByCriterion = dict[str, float | None]


def credits_and_figures(reader: Reader, sweep: str) -> dict[str | None, tuple[ByCriterion, ByCriterion]]:
    """By the id of each current grading."""
    columns = (col(VerdictRow.grading_id), col(VerdictRow.criterion), col(VerdictRow.credit), col(VerdictRow.figure))
    query = reader.in_sweep(select(*columns), sweep).join(VerdictRow, col(VerdictRow.grading_id) == GradingRow.id)
    found: dict[str | None, tuple[ByCriterion, ByCriterion]] = defaultdict(lambda: ({}, {}))
    for grading_id, criterion, credit, figure in reader.fetch(query):
        credits, figures = found[grading_id]
        credits[criterion], figures[criterion] = credit, figure
    return found
