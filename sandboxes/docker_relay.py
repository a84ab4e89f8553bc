"""The Channel to a sandbox on a remote Docker engine: one stream to a relay container beside it."""

import asyncio
import itertools
import json
import os
import ssl
import struct
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from docker.models.containers import Container

from tieout.sandboxes import limits, protocol
from tieout.sandboxes.docker_engine import client, engine_socket
from tieout.sandboxes.pipes import from_outside
from tieout.sandboxes.process import Process
from tieout.sandboxes.protocol import Order, SandboxFailed
from tieout.sandboxes.relay import HEADER, Frame, Link

ANSWER_SECONDS = 60
ENGINE_HEADER = struct.Struct("!B3xI")
"""What the engine puts before each piece of a container's output: 1 for stdout or 2 for stderr, and its length."""


class RelayedProcess(Process):
    """A process whose pipes the relay holds. `drain` returns once all that it has printed so far has arrived."""

    def __init__(self, send: Callable[[bytes], None], drain: Callable[[], Awaitable[None]]) -> None:
        super().__init__(send)
        self._drain = drain

    async def finish(self) -> None:
        # The relay reports an end only after the last output, so only a process that seems to run needs the round trip.
        if self.group and not self.status.ended:
            await self._drain()
        await super().finish()


class RelayChannel:
    sandbox: protocol.Container
    sandbox_id: str
    """Both are set once it is started."""

    def __init__(self, relay: Container, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.full_disk: str | None = None
        self.is_open = True
        self._relay = relay
        self._writer = writer
        self._said = b""
        self._link = Link(self._send)
        self._numbers = itertools.count()
        self._processes: dict[int, Process] = {}
        self._answers: dict[int, asyncio.Future[bytes | None]] = {}
        self._sockets: dict[str, Path] = {}
        frames = asyncio.StreamReader()
        self._link.begin(self._unwrap(reader, frames))
        self._link.begin(self._listen(frames))

    @classmethod
    async def attach(cls, relay: Container) -> "RelayChannel":
        """The SDK's own sockets block, and those for TLS cannot be read and written at once."""
        api = client().api
        path = f"/v{api.api_version}/containers/{relay.id}/attach?stream=1&stdin=1&stdout=1&stderr=1"
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                reader, writer = await _connect()
                headers = "Host: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: 0"
                writer.write(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
                status = (await reader.readuntil(b"\r\n\r\n")).decode(errors="replace").splitlines()[0]
        except (OSError, asyncio.IncompleteReadError) as error:
            raise SandboxFailed(f"Docker: the engine could not be reached: {error!r}") from None
        if " 101 " not in status:
            writer.close()
            raise SandboxFailed(f"Docker: the engine would not attach to a container: {status}")
        return cls(relay, reader, writer)

    async def wait_until_ready(self) -> None:
        """Until the relay has made the folder that the sandbox mounts."""
        await self._request(Frame.PING, next(self._numbers), b"")

    async def spawn(self, script: str, user: str | None, env: Mapping[str, str]) -> Process:
        number = next(self._numbers)
        process = RelayedProcess(partial(self._send, Frame.INPUT, number), partial(self._drain, number))
        self._processes[number] = process
        await self._request(Frame.SPAWN, number, script.encode())
        if user:
            await self.sandbox.start_as(user, from_outside(number), env)
        else:
            self._send(Frame.CONTROL, 0, f"{number}\n".encode())
        return process

    async def expose(self, socket: Path) -> None:
        if socket.name not in self._sockets:
            self._sockets[socket.name] = socket
            await self._request(Frame.EXPOSE, next(self._numbers), socket.name.encode())

    def order(self, order: Order) -> None:
        self._send(Frame.CONTROL, 0, f"{order}\n".encode())

    async def count(self, event: str, files: Sequence[str]) -> int | None:
        """An event of the sandbox's cgroup. It also learns whether the engine's disk is full."""
        asked = {"relay": self._relay.id, "sandbox": self.sandbox_id, "event": event, "files": files}
        seen = json.loads(await self._request(Frame.LOOK, next(self._numbers), json.dumps(asked).encode()))
        self.full_disk = limits.lack_of_room("the Docker engine's disk", os.statvfs_result(seen["disk"]))
        counted: int | None = seen["count"]
        return counted

    async def close(self) -> None:
        self._writer.transport.abort()
        for task in self._link.tasks:
            task.cancel()
        await asyncio.gather(*self._link.tasks, return_exceptions=True)

    def _send(self, kind: Frame, number: int, content: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(HEADER.pack(kind, number, len(content)) + content)

    async def _drain(self, process: int) -> None:
        # With the connection lost, no more will come, and what has come is still to be recorded.
        with suppress(SandboxFailed):
            await self._request(Frame.DRAIN, next(self._numbers), str(process).encode())

    async def _request(self, kind: Frame, number: int, content: bytes) -> bytes:
        answer = None
        if self.is_open:
            self._answers[number] = asyncio.get_running_loop().create_future()
            self._send(kind, number, content)
            try:
                answer = await asyncio.wait_for(self._answers[number], ANSWER_SECONDS)
            except TimeoutError:
                self._writer.transport.abort()
            finally:
                del self._answers[number]
        if answer is None:
            raise SandboxFailed(
                f"the connection to the sandbox was lost. {self._said.decode(errors='replace')}".strip()
            )
        return answer

    async def _unwrap(self, reader: asyncio.StreamReader, frames: asyncio.StreamReader) -> None:
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                stream, length = ENGINE_HEADER.unpack(await reader.readexactly(ENGINE_HEADER.size))
                piece = await reader.readexactly(length)
                if stream == 1:
                    frames.feed_data(piece)
                else:
                    self._said = (self._said + piece)[-300:]
        frames.feed_eof()

    async def _listen(self, frames: asyncio.StreamReader) -> None:
        try:
            await self._link.listen(frames, self._handle)
        finally:
            self.is_open = False
            for number in self._answers:
                self._answer(number, None)
            for process in self._processes.values():
                process.close()

    def _handle(self, kind: Frame, number: int, content: bytes) -> None:
        if kind is Frame.ANSWER:
            self._answer(number, content)
        elif kind is Frame.CONNECT:
            self._link.add_connection(number)
            self._link.begin(self._carry(number, self._sockets[content.decode()]))
        else:
            self._processes[number].outputs[kind - Frame.OUT].feed(content)

    def _answer(self, number: int, answer: bytes | None) -> None:
        if (waiting := self._answers.get(number)) and not waiting.done():
            waiting.set_result(answer)

    async def _carry(self, number: int, socket: Path) -> None:
        try:
            reader, writer = await asyncio.open_unix_connection(socket)
        except OSError:
            del self._link.connections[number]
            self._send(Frame.TAKEN, number, b"")
            self._send(Frame.DATA, number, b"")
        else:
            await self._link.carry(number, reader, writer)


async def _connect() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    if path := engine_socket():
        return await asyncio.open_unix_connection(path)
    api = client().api
    address, tls = urlsplit(api.base_url), None
    if address.scheme == "https":
        tls = ssl.create_default_context(cafile=api.verify if isinstance(api.verify, str) else None)
        # As the SDK's other connections do. Docker's own instructions make certificates that are not strict.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not api.verify:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if isinstance(api.cert, tuple):
            tls.load_cert_chain(*api.cert)
    return await asyncio.open_connection(address.hostname, address.port, ssl=tls)
