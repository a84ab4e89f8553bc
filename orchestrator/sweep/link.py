"""How workers and graders reach the store's one writer."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from domain.call import Call
from domain.records import Json
from orchestrator.store.blobs import pack, unpack
from orchestrator.store.requests import RequestPacker, pack_json
from orchestrator.store.writer import Owner, Writer

P = ParamSpec("P")
R = TypeVar("R")


class Link(Protocol):
    async def __call__(self, method: Callable[Concatenate[Writer, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs a method of the writer, wherever that is."""


async def get_blob(link: Link, digest: str) -> bytes:
    return await asyncio.to_thread(unpack, await link(Writer.packed_blob, digest))


async def put_file(link: Link, path: Path) -> None:
    await link(Writer.put_blob, await asyncio.to_thread(lambda: pack(path.read_bytes())))


class StoredCalls:
    """A gateway's CallLog."""

    def __init__(self, link: Link, owner: Owner) -> None:
        self.dropped: set[str] = set()
        self._link = link
        self.owner = owner
        self._packer = RequestPacker()
        # A request's blobs build on the one before, which must therefore be stored first.
        self._in_order = asyncio.Lock()

    async def begin(self, call: Call, request: Json) -> None:
        async with self._in_order:
            await self._link(Writer.begin_call, self.owner, call, self._packer.pack(call.thread.name, request))

    async def end(self, call: Call, reply: Json | None) -> None:
        self.dropped.update(call.dropped)
        await self._link(Writer.end_call, call, pack_json(reply) if reply else None)
