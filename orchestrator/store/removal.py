"""Removes a sweep: all that only it has a use for, rows first and then blobs."""

import re
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import JSON, ColumnElement, Connection, Table, Text, cast, delete, select, union, update
from sqlmodel import SQLModel

from tieout.orchestrator.store.blobs import MissingBlob
from tieout.orchestrator.store.queries import (
    ATTEMPTS,
    CALLS,
    GRADINGS,
    RUBRICS,
    SMALL_BLOBS,
    SWEEP_ATTEMPTS,
    SWEEP_TASKS,
    SWEEPS,
    TASKS,
    TRIES,
)
from tieout.orchestrator.store.requests import parts_of
from tieout.orchestrator.store.writer import Writer

NOBODY = ""
"""Stands for a removed sweep as the one that paid, so that a new sweep of the same name does not inherit its spend."""
DIGEST = re.compile(r"\b[0-9a-f]{64}\b")
AT_ONCE = 500
THREADS = 16


class Removed(NamedTuple):
    attempts: int
    blobs: int


def attempts_only_in(writer: Writer, sweep: str) -> list[str]:
    """Its own, present or replaced, that no other sweep lists or has paid anything for."""
    listed, tried = select(SWEEP_ATTEMPTS.c.attempt_id), select(TRIES.c.attempt_id)
    graded = tried.join(GRADINGS, GRADINGS.c.try_id == TRIES.c.id)
    uses = [(listed, SWEEP_ATTEMPTS.c.sweep), (tried, TRIES.c.sweep), (graded, GRADINGS.c.sweep)]
    own = union(*(query.where(user == sweep) for query, user in uses))
    others = union(*(query.where(user.not_in([sweep, NOBODY])) for query, user in uses))
    query = select(ATTEMPTS.c.id).where(ATTEMPTS.c.id.in_(own), ATTEMPTS.c.id.not_in(others))
    with writer.engine.connect() as connection:
        return list(connection.scalars(query))


def remove_sweep(writer: Writer, sweep: str) -> Removed:
    """The whole store must be the writer's own meanwhile.

    Only blobs that its rows led to are removed, so a bucket that holds anything else is safe.
    """
    attempts, links = attempts_only_in(writer, sweep), (Links(writer.call_blob), Links(writer.blobs.get))
    with writer.engine.begin() as connection:
        before = _blobs_in_use(connection, *links)
        for start in range(0, len(attempts), AT_ONCE):
            _delete(connection, ATTEMPTS, ATTEMPTS.c.id.in_(attempts[start : start + AT_ONCE]))
        _delete(connection, SWEEPS, SWEEPS.c.name == sweep)
        for paid in (TRIES, GRADINGS):
            connection.execute(update(paid).filter_by(sweep=sweep), {"sweep": NOBODY})
        tasks = union(select(SWEEP_TASKS.c.task_version), select(ATTEMPTS.c.task_version))
        rubrics = union(select(SWEEP_TASKS.c.rubric_version), select(GRADINGS.c.rubric_version))
        connection.execute(delete(TASKS).where(TASKS.c.version.not_in(tasks)))
        connection.execute(delete(RUBRICS).where(RUBRICS.c.version.not_in(rubrics)))
        unused, small = list(before - _blobs_in_use(connection, *links)), 0
        for start in range(0, len(unused), AT_ONCE):
            is_unused = SMALL_BLOBS.c.digest.in_(unused[start : start + AT_ONCE])
            small += connection.execute(delete(SMALL_BLOBS).where(is_unused)).rowcount
    with ThreadPoolExecutor(THREADS) as threads:
        blobs = [each for each, exists in zip(unused, threads.map(writer.blobs.has, unused), strict=True) if exists]
    writer.blobs.remove(blobs)
    if writer.engine.dialect.name == "sqlite":
        with writer.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")
    return Removed(len(attempts), small + len(blobs))


class Links:
    """Follows blobs to those that they name, reading each once."""

    def __init__(self, get: Callable[[str], bytes]) -> None:
        self._get = get
        self._leads_to: dict[str, list[str]] = {}

    def follow(self, digests: Collection[str], links_in: Callable[[bytes], list[str]]) -> set[str]:
        def read(digest: str) -> list[str]:
            with suppress(MissingBlob):
                return links_in(self._get(digest))
            return []

        unread = [each for each in digests if each not in self._leads_to]
        with ThreadPoolExecutor(THREADS) as threads:
            self._leads_to.update(zip(unread, threads.map(read, unread), strict=True))
        return {linked for each in digests for linked in self._leads_to[each]}


def _blobs_in_use(connection: Connection, in_requests: Links, in_artifacts: Links) -> set[str]:
    used = newest = set(connection.scalars(select(CALLS.c.request)))
    while newest := in_requests.follow(newest, parts_of) - used:
        used = used | newest
    # Artifacts under an absolute path are the agent's. The others are our own records, such as a verifier's run.
    artifacts = connection.scalars(select(TRIES.c.artifacts))
    records = {digest for each in artifacts for name, digest in each.items() if not name.startswith("/")}
    used |= in_artifacts.follow(records, lambda content: DIGEST.findall(content.decode(errors="replace")))
    replies = connection.scalars(select(CALLS.c.reply).where(CALLS.c.reply.is_not(None)))
    return {*used, *map(str, replies), *_digests_in_json(connection)}


def _digests_in_json(connection: Connection) -> Iterator[str]:
    """Whatever looks like one, in any table: a new column then cannot be overlooked, and lose its blobs."""
    for table in SQLModel.metadata.sorted_tables:
        for column in table.columns:
            # What an agent typed leads to no blob, and is most of the store.
            if isinstance(column.type, JSON) and table.name != "tool_calls":
                for text in connection.scalars(select(cast(column, Text)).execution_options(yield_per=AT_ONCE)):
                    yield from DIGEST.findall(text or "")


def _delete(connection: Connection, table: Table, condition: ColumnElement[bool]) -> None:
    """With all the rows that point to them."""
    for other in SQLModel.metadata.sorted_tables:
        for key in other.foreign_keys:
            if key.column.table is table:
                _delete(connection, other, key.parent.in_(select(key.column).where(condition)))
    connection.execute(delete(table).where(condition))
