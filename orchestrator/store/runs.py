"""Runs that are under way. Through the store, any process can see how one stands and ask it to stop."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete, func, select, update
from sqlalchemy.exc import IntegrityError

from tieout.domain.run import RunStatus, StopRequest
from tieout.orchestrator.store.queries import CALLS, RUNS, STOPS, SWEEP_ATTEMPTS, TRIES
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.writer import Writer, insert_rows


class RunningTry(NamedTuple):
    attempt_id: str
    task: str
    agent: str
    started: datetime
    calls: int
    known_usd: float


def put_run(writer: Writer, sweep: str, status: RunStatus) -> None:
    columns = {"status": status.model_dump(mode="json")}
    with writer.transaction() as connection:
        if not connection.execute(update(RUNS).filter_by(sweep=sweep), columns).rowcount:
            insert_rows(connection, RUNS, [columns | {"sweep": sweep}])


def forget_run(writer: Writer, sweep: str) -> None:
    with writer.engine.begin() as connection:
        for table in (STOPS, RUNS):
            connection.execute(delete(table).filter_by(sweep=sweep))


def current_run(reader: Reader, sweep: str) -> RunStatus | None:
    query = select(RUNS.c.status).filter_by(sweep=sweep)
    # Read again, since what was first found may be a killed run's, which the next removes before it takes the lock.
    found = reader.scalars(query) and reader.is_running(sweep) and reader.scalars(query)
    return RunStatus.model_validate(found[0]) if found else None


def running_tries(reader: Reader, sweep: str, attempt_id: str | None = None) -> list[RunningTry]:
    """The sweep's tries that are under way, the oldest first, or only that of one attempt."""
    if not current_run(reader, sweep):
        return []
    listed = SWEEP_ATTEMPTS.c
    own = *listed["attempt_id", "task", "agent"], TRIES.c.started
    is_its = (listed.attempt_id == TRIES.c.attempt_id) & (listed.sweep == sweep)
    query = select(*own, func.count(CALLS.c.id), func.coalesce(func.sum(CALLS.c.cost_usd), 0))
    query = query.select_from(TRIES.join(SWEEP_ATTEMPTS, is_its).outerjoin(CALLS, CALLS.c.try_id == TRIES.c.id))
    query = query.where(TRIES.c.sweep == sweep, TRIES.c.ended.is_(None)).group_by(*own).order_by(TRIES.c.started)
    if attempt_id:
        query = query.where(TRIES.c.attempt_id == attempt_id)
    return list(map(RunningTry._make, reader.tuples(query)))


def request_stop(writer: Writer, sweep: str, request: StopRequest) -> None:
    # The run may have ended just now.
    with suppress(IntegrityError), writer.engine.begin() as connection:
        insert_rows(connection, STOPS, [request._asdict() | {"sweep": sweep}])


def stop_requests(reader: Reader, sweep: str) -> set[StopRequest]:
    return set(map(StopRequest._make, reader.tuples(select(*STOPS.c[StopRequest._fields]).filter_by(sweep=sweep))))
