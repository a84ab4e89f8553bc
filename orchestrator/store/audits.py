"""Stores audits.

The judge's answers to an audit's questions are the verdicts of a grading that no sweep scores by. So their calls are
priced, shown, counted against the budget and removed as those of any other grading are.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import delete, func, select

from tieout.domain.audit import Findings
from tieout.domain.grading import Verdict
from tieout.domain.records import Json
from tieout.orchestrator.store import rows, spending
from tieout.orchestrator.store.queries import AUDITS, CALLS, FINDINGS, GRADINGS, SWEEP_ATTEMPTS, TRIES, VERDICTS
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.spending import Cost
from tieout.orchestrator.store.writer import Writer, insert_rows

GRADING_PREFIX = "audit of "


class StoredFindings(NamedTuple):
    version: str
    findings: Findings


def grading_version(sweep: str) -> str:
    return GRADING_PREFIX + sweep


def settings_of(reader: Reader, sweep: str) -> Json:
    return next(iter(reader.scalars(select(AUDITS.c.settings).filter_by(sweep=sweep))), {})


def put_settings(writer: Writer, sweep: str, settings: Json) -> None:
    with writer.engine.begin() as connection:
        connection.execute(delete(AUDITS).filter_by(sweep=sweep))
        insert_rows(connection, AUDITS, [{"sweep": sweep, "settings": settings}])


def findings_of(reader: Reader, sweep: str, try_id: str | None = None) -> dict[str | None, StoredFindings]:
    """By try. With `try_id`, only that one's."""
    query = select(FINDINGS).filter_by(sweep=sweep)
    found = reader.rows(query.filter_by(try_id=try_id) if try_id else query)
    return {row["try_id"]: StoredFindings(row["version"], rows.record(Findings, row)) for row in found}


def put_findings(writer: Writer, sweep: str, by_try: Mapping[str, StoredFindings]) -> None:
    columns = (
        each.findings.model_dump() | {"sweep": sweep, "try_id": try_id, "version": each.version}
        for try_id, each in by_try.items()
    )
    with writer.engine.begin() as connection:
        connection.execute(delete(FINDINGS).where(FINDINGS.c.sweep == sweep, FINDINGS.c.try_id.in_(list(by_try))))
        insert_rows(connection, FINDINGS, columns)


def answers_of(reader: Reader, sweep: str) -> dict[str, dict[str, Verdict]]:
    """By try and then by key, the furthest that the audit of any sweep has got with each question."""
    is_its_try = GRADINGS.c.try_id.in_(reader.scope.attempts(sweep).add_columns(TRIES.c.id))
    query = select(GRADINGS.c.try_id, VERDICTS).join_from(GRADINGS, VERDICTS)
    stored = reader.rows(query.where(is_its_try, GRADINGS.c.version.startswith(GRADING_PREFIX)))
    found: dict[str, dict[str, Verdict]] = defaultdict(dict)
    for row in sorted(stored, key=lambda row: (row["credit"] is not None, len(row["votes"]))):
        found[row["try_id"]][row["key"]] = rows.record(Verdict, row)
    return found


def cost_of(reader: Reader, sweep: str) -> Cost:
    """Of all the questions that its audits have asked."""
    query = select(*spending.cost_columns({})).join_from(CALLS, GRADINGS)
    return Cost(*reader.tuples(query.where(GRADINGS.c.version == grading_version(sweep), GRADINGS.c.sweep == sweep))[0])


def split_votes(reader: Reader, sweep: str) -> dict[tuple[str, str], int]:
    """By task and criterion, on how many attempts the judge's votes differed."""
    keys = SWEEP_ATTEMPTS.c.task, VERDICTS.c.criterion
    query = reader.scope.attempts(sweep).add_columns(*keys, func.count()).join_from(GRADINGS, VERDICTS)
    return {
        (task, name): count for task, name, count in reader.tuples(query.where(VERDICTS.c.disputed).group_by(*keys))
    }
