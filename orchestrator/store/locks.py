"""Who may write what. A lock lasts only as long as the process that holds it, so a killed run leaves none behind.

Every run shares the lock of the whole store, and has that of its own sweep to itself.
"""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import BigInteger, Connection, Engine, func, literal, select
from sqlalchemy.exc import SQLAlchemyError

from tieout.domain.records import digest
from tieout.orchestrator.store.database import KEEP_ALIVE
from tieout.orchestrator.store.failure import StoreFailed
from tieout.orchestrator.store.location import Location

STORE = "store"
REGISTERING = "registering"
"""Held while a run makes sure that no other has its attempts, and then records that they are its own."""
RETRY_SECONDS = 0.05


class Taken(Exception):
    """Another process holds the lock."""


def of_sweep(name: str) -> str:
    return f"sweep {name}"


class Locks:
    def __init__(self, location: Location, engine: Engine) -> None:
        self._location = location
        self._engine = engine
        self._connections: list[Connection] = []

    @contextmanager
    def hold(self, name: str, *, shared: bool = False, seconds: float = 1) -> Iterator[None]:
        """Raises Taken after `seconds`. Even a free lock is taken for an instant by whoever asks `is_held`."""
        deadline = time.monotonic() + seconds
        with (self._on_server if self._location.database_url else self._on_file)(name, shared) as take:
            while not take():
                if time.monotonic() >= deadline:
                    raise Taken
                time.sleep(RETRY_SECONDS)
            yield

    def is_held(self, name: str) -> bool:
        try:
            with self.hold(name, shared=True, seconds=0):
                return False
        except Taken:
            return True

    def check(self) -> None:
        """Raises StoreFailed where a server has dropped our locks, as it does when it restarts."""
        for connection in self._connections:
            connection.execute(select(1))

    @contextmanager
    def _on_file(self, name: str, shared: bool) -> Iterator[Callable[[], bool]]:
        database = self._location.database
        path = Path(f"{database}.lock") if name == STORE else Path(f"{database}.locks", digest(name)[:16])
        try:
            path.parent.mkdir(exist_ok=True)
            file = path.open("w")
        except OSError as error:
            raise StoreFailed.at(path, error) from None

        def take() -> bool:
            with suppress(BlockingIOError):
                fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                return True
            return False

        with file:
            yield take

    @contextmanager
    def _on_server(self, name: str, shared: bool) -> Iterator[Callable[[], bool]]:
        key = literal(int(digest(name)[:15], 16), BigInteger)
        take = select(func.pg_try_advisory_lock_shared(key) if shared else func.pg_try_advisory_lock(key))
        with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            for setting, value in KEEP_ALIVE.items():
                connection.execute(select(func.set_config(f"tcp_{setting}", str(value), False)))
            self._connections.append(connection)
            try:
                yield lambda: bool(connection.scalar(take))
            finally:
                self._connections.remove(connection)
                # Closing alone would free it a moment too late for whoever comes next.
                with suppress(StoreFailed, SQLAlchemyError):
                    connection.execute(select(func.pg_advisory_unlock_all()))
                connection.invalidate()
