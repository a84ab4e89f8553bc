"""The relay, which holds a sandbox's pipes and sockets on another machine and carries them over one stream.

It runs in a container of its own, out of the agent's reach, so it imports only the standard library. It ends when
its stream does, which closes the control pipe and so ends the sandbox. A worker that holds a sandbox's pipes itself
uses the same PipeReader and PipeWriter.
"""

import asyncio
import itertools
import json
import os
import select
import struct
import sys
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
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
DRAIN_SECONDS = 30
PIPE_BYTES = 2**20
"""The most that a pipe can hold."""
PIPE_THREADS = ThreadPoolExecutor(max_workers=10_000, thread_name_prefix="pipe")
"""Pipes are used in threads, since even a call that is not to block waits for the pipe's lock. A process holds that
lock for as long as it waits to `splice` or `sendfile` between the pipe and a socket, as busybox's `cat` does.
A thread is started only when all the others are busy."""


class Frame(IntEnum):
    # To the relay. The last five are answered.
    CONTROL = auto()
    INPUT = auto()
    SPAWN = auto()
    DRAIN = auto()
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


class PipeReader:
    """Makes a named pipe, and hands each chunk from it to `feed`. An empty chunk is the end."""

    def __init__(self, path: Path, feed: Callable[[bytes], None]) -> None:
        self._feed = feed
        self._is_open = True
        self._loop = asyncio.get_running_loop()
        self._pipe = _open_pipe(path, 0o622, os.O_RDONLY)
        self._poll = select.poll()
        self._poll.register(self._pipe, select.POLLIN)
        self._reading: asyncio.Future[bytes | None] | None = None
        self._loop.add_reader(self._pipe, self._start_reading)

    async def drain(self) -> None:
        # Whatever was written before now fits in the pipe, so one read after any that is under way takes it all.
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                for _ in range(2):
                    self._start_reading()
                    if self._reading:
                        await asyncio.wait([self._reading])

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            if not self._reading:
                self._release()
            self._feed(b"")

    def _start_reading(self) -> None:
        events = dict(self._poll.poll(0)).get(self._pipe, 0) if self._is_open and not self._reading else 0
        if events & select.POLLIN:
            self._loop.remove_reader(self._pipe)
            self._reading = self._loop.run_in_executor(PIPE_THREADS, _read, self._pipe)
            self._reading.add_done_callback(self._take)
        elif events:
            self.close()

    def _take(self, reading: "asyncio.Future[bytes | None]") -> None:
        self._reading = None
        if not self._is_open:
            self._release()
            return
        self._loop.add_reader(self._pipe, self._start_reading)
        if chunk := reading.result():
            self._feed(chunk)
        elif chunk is not None:
            self.close()

    def _release(self) -> None:
        """To close it takes the lock too, which nothing can hold once every writer has hung up."""
        self._loop.remove_reader(self._pipe)
        if dict(self._poll.poll(0)).get(self._pipe, 0) & select.POLLHUP:
            os.close(self._pipe)
        else:
            PIPE_THREADS.submit(os.close, self._pipe)


class PipeWriter:
    """Makes a named pipe, and writes chunks to it in order without making its caller wait."""

    def __init__(self, path: Path) -> None:
        self._loop = asyncio.get_running_loop()
        # Open for reading too, so that neither side need wait for the other to open it.
        self._pipe = _open_pipe(path, 0o644, os.O_RDWR)
        self._unwritten = bytearray()
        self._is_writing = self._is_ending = self._is_closed = False

    def write(self, chunk: bytes) -> None:
        """An empty chunk closes the pipe once all before it is written."""
        if not self._is_ending:
            self._unwritten += chunk
            self._is_ending = not chunk
            self._write_or_close()

    def close(self) -> None:
        """Drops whatever is not yet written."""
        self._unwritten.clear()
        self._is_ending = True
        self._write_or_close()

    def _write_or_close(self) -> None:
        if self._is_writing or self._is_closed:
            return
        self._loop.remove_writer(self._pipe)
        if self._unwritten:
            self._is_writing = True
            writing = self._loop.run_in_executor(PIPE_THREADS, _write, self._pipe, self._unwritten[:PIPE_BYTES])
            writing.add_done_callback(self._written)
        else:
            self._is_closed = True
            PIPE_THREADS.submit(os.close, self._pipe)

    def _written(self, writing: "asyncio.Future[int]") -> None:
        self._is_writing = False
        del self._unwritten[: writing.result()]
        if self._unwritten:
            self._loop.add_writer(self._pipe, self._write_or_close)
        elif self._is_ending:
            self._write_or_close()


def _open_pipe(path: Path, mode: int, flags: int) -> int:
    os.mkfifo(path)
    # The image's user may be anyone. The folder above keeps the host's other users out.
    path.chmod(mode)
    return os.open(path, flags | os.O_NONBLOCK)


def _read(pipe: int) -> bytes | None:
    with suppress(BlockingIOError):
        return os.read(pipe, PIPE_BYTES)
    return None


def _write(pipe: int, chunk: bytearray) -> int:
    with suppress(BlockingIOError):
        return os.write(pipe, chunk)
    return 0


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
    """The program in the relay's container. It acts on the worker's frames, and sends back what processes print."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o755, exist_ok=True)
        self._folder = folder
        self._control = PipeWriter(folder / "control")
        self._link = Link(self._send)
        self._inputs: dict[int, PipeWriter] = {}
        self._outputs: dict[int, tuple[PipeReader, PipeReader]] = {}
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
                self._control.write(content)
            case Frame.INPUT if number in self._inputs:
                self._inputs[number].write(content)
            case Frame.SPAWN:
                self._make_pipes(number, content)
                self._send(Frame.ANSWER, number, b"")
            case Frame.DRAIN:
                self._link.begin(self._answer_when_drained(number, int(content)))
            case Frame.PING:
                self._send(Frame.ANSWER, number, b"")
            case Frame.EXPOSE:
                self._link.begin(self._expose(number, content.decode()))
            case Frame.LOOK:
                self._send(Frame.ANSWER, number, json.dumps(_look(**json.loads(content))).encode())

    def _make_pipes(self, number: int, script: bytes) -> None:
        stem = self._folder / str(number)
        stem.with_suffix(".sh").write_bytes(script)
        self._inputs[number] = PipeWriter(stem.with_suffix(".in"))
        self._outputs[number] = (
            PipeReader(stem.with_suffix(".out"), partial(self._send, Frame.OUT, number)),
            PipeReader(stem.with_suffix(".err"), partial(self._send, Frame.ERR, number)),
        )
        lines, has_ended = 0, False

        async def report_end(last: bytes) -> None:
            # What a process printed must arrive before the news that it has ended.
            await self._drain(number)
            self._send(Frame.STATUS, number, last)
            self._send(Frame.STATUS, number, b"")
            self._inputs.pop(number).close()
            del self._outputs[number]

        def report(chunk: bytes) -> None:
            nonlocal lines, has_ended
            lines += chunk.count(b"\n")
            if chunk and lines < 2:
                self._send(Frame.STATUS, number, chunk)
            elif not has_ended:
                has_ended = True
                self._link.begin(report_end(chunk))

        PipeReader(stem.with_suffix(".status"), report)

    async def _drain(self, process: int) -> None:
        """Sends all that it has printed so far. That of one whose end was reported is sent already."""
        await asyncio.gather(*(reader.drain() for reader in self._outputs.get(process, ())))

    async def _answer_when_drained(self, number: int, process: int) -> None:
        await self._drain(process)
        self._send(Frame.ANSWER, number, b"")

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


async def main() -> None:
    await Relay(Path(OWN, "io")).run()


if __name__ == "__main__":
    asyncio.run(main())
