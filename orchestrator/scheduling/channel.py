"""Calls to an object in another process of this machine, over a unix socket.

A model call takes four calls to the coordinator, and through Ray those would double its CPU.
The socket must be in a folder that only this user can enter, since whoever reaches it is obeyed.
"""

import asyncio
import itertools
import pickle
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tieout.domain.errors import RunFailed

LENGTH_BYTES = 8


class ActorLost(Exception):
    """A process that was called died, or failed in a way that it could not record."""


class Remote:
    """An object whose methods are all async, called as if it were here."""

    def __init__(self, call: Callable[..., Awaitable[Any]]) -> None:
        """`call` takes a method's name and its arguments."""
        self._call = call

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        return partial(self._call, method)


async def serve(target: object, socket: Path) -> asyncio.Server:
    """A call that has begun goes on to its end, even if its caller has gone."""

    async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def answer(number: int, method: str, arguments: tuple[Any, ...]) -> None:
            try:
                _send(writer, (number, await getattr(target, method)(*arguments), None))
            except Exception as error:
                # Not every error can be pickled.
                _send(writer, (number, None, error if isinstance(error, RunFailed) else RuntimeError(repr(error))))

        with suppress(asyncio.CancelledError):
            async with asyncio.TaskGroup() as calls:
                async for call in _received(reader):
                    calls.create_task(answer(*call))
        writer.close()

    return await asyncio.start_unix_server(attend, socket)


class Channel:
    """A connection to the socket, for use on one event loop. It connects at the first call."""

    def __init__(self, socket: Path) -> None:
        self._socket = socket
        self._numbers = itertools.count()
        self._unanswered: dict[int, asyncio.Future[Any]] = {}
        self._connecting = asyncio.Lock()
        self._writer: asyncio.StreamWriter | None = None

    async def __call__(self, method: str, *arguments: object) -> Any:
        writer = self._writer or await self._connect()
        if writer.is_closing():
            raise _ended()
        number = next(self._numbers)
        _send(writer, (number, method, arguments))
        answer = self._unanswered[number] = asyncio.get_running_loop().create_future()
        return await answer

    async def _connect(self) -> asyncio.StreamWriter:
        async with self._connecting:
            if not self._writer:
                reader, self._writer = await asyncio.open_unix_connection(self._socket)
                self._listening = asyncio.create_task(self._listen(reader, self._writer))
        return self._writer

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            async for number, value, error in _received(reader):
                answer = self._unanswered.pop(number)
                if not answer.cancelled():
                    answer.set_exception(error) if error else answer.set_result(value)
        finally:
            writer.close()
            for answer in self._unanswered.values():
                if not answer.cancelled():
                    answer.set_exception(_ended())


def _ended() -> RunFailed:
    return RunFailed("the run has ended")


def _send(writer: asyncio.StreamWriter, message: object) -> None:
    if not writer.is_closing():
        pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        writer.write(len(pickled).to_bytes(LENGTH_BYTES) + pickled)


async def _received(reader: asyncio.StreamReader) -> AsyncIterator[Any]:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            yield pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(LENGTH_BYTES))))
