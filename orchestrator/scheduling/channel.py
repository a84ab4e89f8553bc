"""Calls to an object in another process, over a stream of bytes. Those that are made together travel together.

A model call takes four calls to the coordinator. As Ray's own calls they would cost it several times the CPU.
The socket must be in a folder that only this user can enter, since whoever reaches it is obeyed.
"""

import asyncio
import itertools
import pickle
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from tieout.domain.errors import RunFailed

LENGTH_BYTES = 8
BACKLOG = 4096


class ActorLost(Exception):
    """A process that was called died, or failed in a way that it could not record."""


class Remote:
    """An object whose methods are all async, called as if it were here."""

    def __init__(self, call: Callable[..., Awaitable[Any]]) -> None:
        """`call` takes a method's name and its arguments."""
        self._call = call

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        return partial(self._call, method)


class ByteSink(Protocol):
    def write(self, data: bytes) -> None: ...

    def is_closing(self) -> bool: ...

    def close(self) -> None: ...


Connect = Callable[[], Awaitable[tuple[asyncio.StreamReader, ByteSink]]]


class Outbox:
    """Sends all that one turn of the event loop has to say in one write."""

    def __init__(self, sink: ByteSink) -> None:
        self.sink = sink
        self._waiting: list[bytes] = []

    def send(self, message: object) -> None:
        pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._flush)
        self._waiting += [len(pickled).to_bytes(LENGTH_BYTES), pickled]

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if not self.sink.is_closing():
            self.sink.write(b"".join(waiting))


async def serve(target: object, socket: Path) -> asyncio.Server:
    """A call that has begun goes on to its end, even if its caller has gone."""

    async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        outbox = Outbox(writer)

        async def answer(number: int, method: str, arguments: tuple[Any, ...]) -> None:
            try:
                outbox.send((number, await getattr(target, method)(*arguments), None))
            except Exception as error:
                # Not every error can be pickled.
                outbox.send((number, None, error if isinstance(error, RunFailed) else RuntimeError(repr(error))))

        with suppress(asyncio.CancelledError):
            async with asyncio.TaskGroup() as calls:
                async for call in _received(reader):
                    calls.create_task(answer(*call))
        writer.close()

    # A large machine's actors all connect at once, and those beyond the backlog would be turned away.
    return await asyncio.start_unix_server(attend, socket, backlog=BACKLOG)


class RpcChannel:
    """The calling end, for use on one event loop. It connects at the first call, and again if that is cut."""

    def __init__(self, connect: Connect) -> None:
        self._open = connect
        self._numbers = itertools.count()
        self._unanswered: dict[int, asyncio.Future[Any]] = {}
        self._connecting = asyncio.Lock()
        self._outbox: Outbox | None = None

    async def __call__(self, method: str, *arguments: object) -> Any:
        outbox, number = self._outbox or await self._connect(), next(self._numbers)
        outbox.send((number, method, arguments))
        answer = self._unanswered[number] = asyncio.get_running_loop().create_future()
        return await answer

    async def _connect(self) -> Outbox:
        async with self._connecting:
            if not self._outbox:
                try:
                    reader, sink = await self._open()
                except (FileNotFoundError, ConnectionRefusedError):
                    raise _ended() from None
                except OSError as error:
                    raise RunFailed(f"the run's coordinator cannot be reached: {error.strerror}") from None
                self._outbox = Outbox(sink)
                self._listening = asyncio.create_task(self._listen(reader, sink))
            return self._outbox

    async def _listen(self, reader: asyncio.StreamReader, sink: ByteSink) -> None:
        try:
            async for number, value, error in _received(reader):
                answer = self._unanswered.pop(number)
                if not answer.cancelled():
                    answer.set_exception(error) if error else answer.set_result(value)
        finally:
            sink.close()
            unanswered, self._unanswered, self._outbox = self._unanswered, {}, None
            for answer in unanswered.values():
                if not answer.cancelled():
                    answer.set_exception(_ended())


def _ended() -> RunFailed:
    return RunFailed("the run has ended")


async def _received(reader: asyncio.StreamReader) -> AsyncIterator[Any]:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            yield pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(LENGTH_BYTES))))
