"""The relay, which holds a sandbox's pipes and sockets on another machine and carries them over one stream.

It runs in a container of its own, out of the agent's reach, so it imports only the standard library. It ends when
its stream does, which closes the control pipe and so ends the sandbox.
"""

import asyncio
import itertools
import json
import os
import struct
import sys
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from enum import IntEnum, auto
from functools import partial
from pathlib import Path
from typing import Any

HEADER = struct.Struct("!BII")
"""A frame's kind, the number of its process, connection or request, and the length of what follows."""
OWN, SHARED, CGROUPS = "/own", "/shared", "/cgroups"
"""Where the relay has the sandbox's volume, the run's, and the machine's cgroups."""
MAX_CONNECTIONS = 512


class Frame(IntEnum):
    # To the relay. The last four are answered.
    CONTROL = auto()
    INPUT = auto()
    SPAWN = auto()
    EXPOSE = auto()
    LOOK = auto()
    PING = auto()
    # From it.
    ANSWER = auto()
    OUT = auto()
    ERR = auto()
    STATUS = auto()
    CONNECT = auto()
    # Either way.
    DATA = auto()
    TAKEN = auto()


Send = Callable[[Frame, int, bytes], None]


def open_pipe(path: Path, flags: int) -> int:
    os.mkfifo(path)
    # The image's user may be anyone. The folder above keeps the host's other users out.
    path.chmod(0o644 if flags == os.O_RDWR else 0o622)
    return os.open(path, flags | os.O_NONBLOCK)


def cgroup_folders(listing: str, container: str, root: str) -> list[Path]:
    """Those of a container, from the /proc/PID/cgroup of a process in it."""
    own = [line.split(":", 2) for line in listing.splitlines() if container in line]
    return [Path(f"{root}/{kind}{group}") for _, kind, group in own if kind in ("", "memory", "pids")]


def count(folders: Iterable[Path], event: str, files: Iterable[str]) -> int | None:
    """In whichever of these files this version of cgroups has. None once the cgroup is gone."""
    for folder, name in itertools.product(folders, files):
        with suppress(OSError, KeyError):
            return int(dict(map(str.split, (folder / name).read_text().splitlines()))[event])
    return None


class Link:
    """One end of the stream. A connection sends a chunk only once its last was taken, so neither end hoards any."""

    def __init__(self, send: Send) -> None:
        self.send = send
        self.tasks: set[asyncio.Task[None]] = set()
        self.connections: dict[int, dict[Frame, asyncio.Queue[bytes]]] = {}

    async def listen(self, stream: asyncio.StreamReader, handle: Send) -> None:
        """Until the stream ends. `handle` gets each frame that is not a connection's."""
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                kind, number, length = HEADER.unpack(await stream.readexactly(HEADER.size))
                content = await stream.readexactly(length)
                if kind not in (Frame.DATA, Frame.TAKEN):
                    handle(Frame(kind), number, content)
                elif queues := self.connections.get(number):
                    queues[Frame(kind)].put_nowait(content)

    def begin(self, work: Coroutine[Any, Any, None]) -> None:
        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self.tasks.discard)

    def add_connection(self, number: int) -> None:
        self.connections[number] = {Frame.DATA: asyncio.Queue(), Frame.TAKEN: asyncio.Queue()}

    async def carry(self, number: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Empty DATA is the end of one direction. Empty TAKEN says that no more can be taken."""
        queues = self.connections[number]

        async def outward() -> None:
            with suppress(OSError):
                while chunk := await reader.read(2**18):
                    self.send(Frame.DATA, number, chunk)
                    if not await queues[Frame.TAKEN].get():
                        break
            self.send(Frame.DATA, number, b"")

        async def inward() -> None:
            try:
                while chunk := await queues[Frame.DATA].get():
                    writer.write(chunk)
                    await writer.drain()
                    self.send(Frame.TAKEN, number, b"1")
                writer.write_eof()
            except OSError:
                self.send(Frame.TAKEN, number, b"")

        try:
            await asyncio.gather(outward(), inward())
        finally:
            del self.connections[number]
            writer.close()


class Relay:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o755, exist_ok=True)
        self._folder = folder
        self._control = open_pipe(folder / "control", os.O_RDWR)
        self._link = Link(self._send)
        self._inputs: dict[int, asyncio.Queue[bytes]] = {}
        self._numbers = itertools.count()
        self._servers: list[asyncio.Server] = []

    async def run(self) -> None:
        stream = asyncio.StreamReader()
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stream), sys.stdin)
        await self._link.listen(stream, self._handle)
        os._exit(0)

    def _send(self, kind: Frame, number: int, content: bytes) -> None:
        """It blocks, so that a process which prints faster than the stream can carry is held back."""
        sys.stdout.buffer.write(HEADER.pack(kind, number, len(content)) + content)
        sys.stdout.buffer.flush()

    def _handle(self, kind: Frame, number: int, content: bytes) -> None:
        match kind:
            case Frame.CONTROL:
                os.write(self._control, content)
            case Frame.INPUT if number in self._inputs:
                self._inputs[number].put_nowait(content)
            case Frame.SPAWN:
                self._make_pipes(number, content)
                self._send(Frame.ANSWER, number, b"")
            case Frame.PING:
                self._send(Frame.ANSWER, number, b"")
            case Frame.EXPOSE:
                self._link.begin(self._expose(number, content.decode()))
            case Frame.LOOK:
                self._send(Frame.ANSWER, number, json.dumps(_look(**json.loads(content))).encode())

    def _make_pipes(self, number: int, script: bytes) -> None:
        loop, stem, started = asyncio.get_running_loop(), self._folder / str(number), asyncio.Event()
        stem.with_suffix(".sh").write_bytes(script)
        kinds = Frame.OUT, Frame.ERR, Frame.STATUS
        pipes = {kind: open_pipe(stem.with_suffix(f".{kind.name.lower()}"), os.O_RDONLY) for kind in kinds}

        def read(kind: Frame) -> None:
            with suppress(BlockingIOError, KeyError):
                chunk = os.read(pipes[kind], 2**20)
                if kind is Frame.STATUS:
                    # What a process printed must arrive before the news that it has ended.
                    read(Frame.OUT)
                    read(Frame.ERR)
                    started.set()
                self._send(kind, number, chunk)
                if not chunk:
                    loop.remove_reader(pipes[kind])
                    os.close(pipes.pop(kind))

        for kind, pipe in pipes.items():
            loop.add_reader(pipe, read, kind)
        self._inputs[number] = asyncio.Queue()
        self._link.begin(self._feed(number, open_pipe(stem.with_suffix(".in"), os.O_RDWR), started))

    async def _feed(self, number: int, placeholder: int, started: asyncio.Event) -> None:
        """The placeholder lets the sandbox open its end without waiting."""
        await started.wait()
        pipe = os.fdopen(os.open(self._folder / f"{number}.in", os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0)
        transport, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, pipe)
        os.close(placeholder)
        while (chunk := await self._inputs[number].get()) and not transport.is_closing():
            transport.write(chunk)
        transport.close()
        del self._inputs[number]

    async def _expose(self, number: int, name: str) -> None:
        self._servers.append(await asyncio.start_unix_server(partial(self._accept, name), self._folder / name))
        (self._folder / name).chmod(0o666)
        self._send(Frame.ANSWER, number, b"")

    async def _accept(self, name: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Each also takes one of the worker's file descriptors, which all of its attempts share.
        if len(self._link.connections) >= MAX_CONNECTIONS:
            writer.close()
            return
        self._link.add_connection(number := next(self._numbers))
        self._send(Frame.CONNECT, number, name.encode())
        await self._link.carry(number, reader, writer)


def _look(relay: str, sandbox: str, event: str, files: list[str]) -> dict[str, Any]:
    """The sandbox's cgroups are beside the relay's own."""
    listing = Path("/proc/self/cgroup").read_text().replace(relay, sandbox)
    return {"count": count(cgroup_folders(listing, sandbox, CGROUPS), event, files), "disk": list(os.statvfs(OWN))}


if __name__ == "__main__":
    asyncio.run(Relay(Path(OWN, "io")).run())
