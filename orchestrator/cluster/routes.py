"""The two ways to the coordinator."""

import asyncio
import os
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tieout.domain.errors import BadInput
from tieout.orchestrator.cluster.ray_calls import result
from tieout.orchestrator.console.logs import appending_to, configure_logs
from tieout.orchestrator.scheduling.channel import ActorLost, ByteSink
from tieout.orchestrator.scheduling.client import coordinator_through
from tieout.orchestrator.store.blobs import Blobs, open_blobs
from tieout.orchestrator.store.location import Location

if TYPE_CHECKING:
    from tieout.orchestrator.scheduling.coordinator import Coordinator

MOST_BYTES = 16 * 2**20


class LocalRoute(NamedTuple):
    """The way to the coordinator from the driver's machine: a unix socket."""

    socket: Path
    location: Location

    def connect(self) -> "Coordinator":
        configure_logs(self.location.log)
        connect = partial(asyncio.open_unix_connection, self.socket)
        return coordinator_through(connect, _own_blobs(self.location), _own_database(self.location))


class RelayActor:
    """An actor on the driver's machine that carries others' bytes to that socket, so they need no port but Ray's."""

    def __init__(self, near: LocalRoute) -> None:
        self._socket = near.socket
        self._links: dict[str, tuple[asyncio.StreamReader, asyncio.StreamWriter]] = {}
        self._log = appending_to(near.location.log)

    async def open(self) -> str:
        link = uuid.uuid4().hex
        self._links[link] = await asyncio.open_unix_connection(self._socket, limit=MOST_BYTES)
        return link

    async def write(self, link: str, data: bytes) -> None:
        self._links[link][1].write(data)
        await self._links[link][1].drain()

    async def read(self, link: str) -> bytes:
        """All that has come since it was last asked."""
        return await self._links[link][0].read(MOST_BYTES)

    async def log(self, line: str) -> None:
        self._log(line)


class RelayedStream:
    """A connection through the RelayActor. In each direction, one call of Ray's at a time takes all that is waiting."""

    def __init__(self, relay: Any, name: str) -> None:
        self.reader = asyncio.StreamReader()
        self._relay, self._name = relay, name
        self._waiting = bytearray()
        self._has_some = asyncio.Event()
        self._carriers = [asyncio.create_task(self._send()), asyncio.create_task(self._receive())]
        for each in self._carriers:
            each.add_done_callback(lambda _: self.close())

    def write(self, data: bytes) -> None:
        self._waiting += data
        self._has_some.set()

    def is_closing(self) -> bool:
        return any(each.done() for each in self._carriers)

    def close(self) -> None:
        for each in self._carriers:
            each.cancel()
        self.reader.feed_eof()

    async def _send(self) -> None:
        with suppress(ActorLost):
            while await self._has_some.wait():
                data = bytes(self._waiting[:MOST_BYTES])
                del self._waiting[:MOST_BYTES]
                if not self._waiting:
                    self._has_some.clear()
                await result(self._relay.write.remote(self._name, data))

    async def _receive(self) -> None:
        with suppress(ActorLost):
            while data := await result(self._relay.read.remote(self._name)):
                self.reader.feed_data(data)


class RemoteRoute(NamedTuple):
    """The way to the coordinator from another machine: through the RelayActor."""

    relay: Any
    location: Location

    def connect(self) -> "Coordinator":
        configure_logs(self.relay.log.remote)
        blobs = _own_blobs(self.location) if self.location.blobs_url else None
        return coordinator_through(self._open, blobs, _own_database(self.location))

    async def _open(self) -> tuple[asyncio.StreamReader, ByteSink]:
        link = RelayedStream(self.relay, await result(self.relay.open.remote()))
        return link.reader, link


def _own_blobs(location: Location) -> Blobs | None:
    """A process that was started without the bucket's address has no keys for it either, and must not look for any."""
    url = os.environ.get("TIEOUT_BLOBS_URL", "").strip().rstrip("/")
    return open_blobs(location) if location.blobs_url in (None, url) else None


def _own_database(location: Location) -> Location | None:
    """The server that this process was started with, where the store is on one. The driver's password is not sent.

    Addresses are not compared, since this machine may know the same server by another.
    """
    with suppress(BadInput):
        if location.database_url and (own := Location.from_environment()).database_url:
            return own
    return None
