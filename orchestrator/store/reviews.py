"""Samples of verdicts for people to label, and withdrawn labels."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Text, cast, delete, select

from tieout.domain.grading import NONE_ACCEPTED, NONE_SUBMITTED
from tieout.orchestrator.store.queries import (
    GRADINGS,
    LABELS,
    SAMPLED_VERDICTS,
    SAMPLES,
    SWEEP_ATTEMPTS,
    TRIES,
    VERDICTS,
    WITHDRAWALS,
)
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.writer import Writer, insert_rows


class StoredSample(NamedTuple):
    seed: str
    size: int


class SampledVerdict(NamedTuple):
    try_id: str
    criterion_key: str
    probability: float


class GradersCredit(NamedTuple):
    credit: float | None
    has_votes: bool
    is_forfeit: bool = False
    """Code gave it, since the attempt made no submission where one was required."""


def stored_sample(reader: Reader, sweep: str) -> StoredSample | None:
    found = reader.tuples(select(*SAMPLES.c[StoredSample._fields]).filter_by(sweep=sweep))
    return StoredSample(*found[0]) if found else None


def sampled_verdicts(reader: Reader, sweep: str) -> list[SampledVerdict]:
    """In the order in which they are to be labelled."""
    query = select(*SAMPLED_VERDICTS.c[SampledVerdict._fields]).filter_by(sweep=sweep).order_by("number")
    return list(map(SampledVerdict._make, reader.tuples(query)))


def sampled_attempts(reader: Reader, sweep: str) -> dict[str, tuple[str, str]]:
    """By try, the id and task of each attempt in the sample that the sweep still has."""
    drawn = select(SAMPLED_VERDICTS.c.try_id).filter_by(sweep=sweep)
    query = reader.scope.attempts(sweep).add_columns(TRIES.c.id, *SWEEP_ATTEMPTS.c["attempt_id", "task"])
    return {try_id: (id, task) for try_id, id, task in reader.tuples(query.where(TRIES.c.id.in_(drawn)))}


def sampled_criteria(reader: Reader, try_id: str) -> set[str]:
    """The keys of the try's criteria that are in any sweep's sample."""
    return set(reader.scalars(select(SAMPLED_VERDICTS.c.criterion_key).filter_by(try_id=try_id)))


def graders_credits(reader: Reader, sweep: str) -> dict[str | None, dict[str, GradersCredit]]:
    """By the id of each current grading, then by criterion."""
    voted, forfeit = cast(VERDICTS.c.votes, Text) != "[]", VERDICTS.c.reason.in_((NONE_ACCEPTED, NONE_SUBMITTED))
    columns = (*VERDICTS.c["grading_id", "criterion", "credit"], voted, forfeit)
    query = reader.scope.attempts(sweep).add_columns(*columns).join_from(GRADINGS, VERDICTS)
    found: dict[str | None, dict[str, GradersCredit]] = defaultdict(dict)
    for grading_id, criterion, credit, has_votes, is_forfeit in reader.tuples(query):
        found[grading_id][criterion] = GradersCredit(credit, has_votes, is_forfeit and not has_votes)
    return found


def store_sample(writer: Writer, sweep: str, sample: StoredSample, verdicts: Sequence[SampledVerdict]) -> None:
    """It takes the place of the sweep's last one. No label is touched."""
    with writer.engine.begin() as connection:
        for table in (SAMPLED_VERDICTS, SAMPLES):
            connection.execute(delete(table).filter_by(sweep=sweep))
        insert_rows(connection, SAMPLES, [sample._asdict() | {"sweep": sweep, "time": datetime.now(UTC)}])
        numbered = (each._asdict() | {"sweep": sweep, "number": number} for number, each in enumerate(verdicts, 1))
        insert_rows(connection, SAMPLED_VERDICTS, numbered)
    writer.checkpoint()


def withdraw(writer: Writer, try_id: str, meaning: str, criteria: Collection[str], person: str, reason: str) -> None:
    """Withdraws the person's labels that were given under any of those ids of the criterion."""
    query = select(LABELS.c.id).filter_by(try_id=try_id, meaning=meaning, person=person)
    query = query.where(LABELS.c.criterion.in_(criteria), LABELS.c.id.not_in(select(WITHDRAWALS.c.label_id)))
    with writer.engine.begin() as connection:
        ids, now = list(connection.scalars(query)), datetime.now(UTC)
        insert_rows(connection, WITHDRAWALS, ({"label_id": id, "reason": reason, "time": now} for id in ids))
    writer.checkpoint()
