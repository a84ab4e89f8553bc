"""A process in a sandbox, as the host sees it. A Channel carries its bytes."""

import asyncio
import re
from collections.abc import Callable

MAX_OUTPUT_BYTES = 64 * 2**20
KILLED = 137


class Output:
    """Gathers one stream of a process, up to MAX_OUTPUT_BYTES."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.ended = False
        self.received = 0
        self._most = MAX_OUTPUT_BYTES
        self._dropped = 0
        self._changed = asyncio.Event()

    @property
    def text(self) -> str:
        note = f"\n[{self._dropped} more bytes were not kept]" if self._dropped else ""
        return self.data.decode(errors="replace") + note

    async def until(self, condition: Callable[[bytearray], object]) -> None:
        """Returns when the condition holds of the data, or when no more will come."""
        while not condition(self.data) and not self.ended:
            self._changed.clear()
            await self._changed.wait()

    def feed(self, chunk: bytes) -> None:
        """Takes what the process wrote. An empty chunk is the end of the stream."""
        self.received += len(chunk)
        if not chunk:
            self.close()
        elif not self.ended:
            self._keep(chunk)

    async def drain(self) -> None:
        """Takes in all that has been written so far."""

    def end(self) -> None:
        """Keeps no more. It can still be fed, so that a server which was left running can go on logging."""
        self.ended = True
        self._changed.set()

    def keep_only(self, size: int) -> None:
        self._most = size
        self._dropped += max(len(self.data) - size, 0)
        del self.data[size:]

    def close(self) -> None:
        self.end()

    def _keep(self, chunk: bytes) -> None:
        room = self._most - len(self.data)
        self.data += chunk[:room]
        self._dropped += max(len(chunk) - room, 0)
        self._changed.set()


class Process:
    """A process in a sandbox: its input, its output and its exit status."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        """`send` writes to its standard input, and closes that when it is given an empty chunk."""
        self.stdout, self.stderr = Output(), Output()
        self.status = Output()
        """Two lines: its process group once it has started, and its exit status after the last of its output."""
        self._send: Callable[[bytes], None] | None = send

    @property
    def group(self) -> int | None:
        """Its process group inside the sandbox, while it runs."""
        lines = self.status.data.split()
        return int(lines[0]) if len(lines) == 1 and re.fullmatch(rb"\d{1,9}", lines[0]) else None

    @property
    def outputs(self) -> tuple[Output, Output, Output]:
        return self.stdout, self.stderr, self.status

    @property
    def printed(self) -> int:
        """In bytes, kept or not."""
        return sum(output.received for output in self.outputs)

    def keep_only(self, size: int) -> None:
        self.stdout.keep_only(size)
        self.stderr.keep_only(size)

    async def connect(self) -> None:
        """Waits until it has started."""
        await self.status.until(lambda data: b"\n" in data)

    def write(self, data: bytes) -> None:
        if self._send and data:
            self._send(data)

    def end_input(self, last: bytes = b"") -> None:
        self.write(last)
        if send := self._send:
            self._send = None
            send(b"")

    async def wait(self) -> int:
        """The exit status. Children that it left running are not waited for."""
        await self.status.until(lambda data: data.count(b"\n") >= 2)
        reported = self.status.data.split()[1:2]
        await self.finish()
        return int(reported[0]) if reported and reported[0].isdigit() and len(reported[0]) <= 3 else KILLED

    async def finish(self) -> None:
        """Takes what it has written so far, and then no more."""
        await self.stdout.drain()
        await self.stderr.drain()
        self.end()

    def close(self) -> None:
        self.end()
        for output in self.outputs:
            output.close()

    def end(self) -> None:
        """Neither sends nor keeps any more."""
        for output in self.outputs:
            output.end()
        self.end_input()
