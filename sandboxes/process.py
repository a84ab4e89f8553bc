"""A process in a sandbox, reached through named pipes in a folder that the sandbox mounts read-only.

The host makes and opens every pipe, so nothing in the sandbox can steer it to another file.
"""

import asyncio
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

MAX_OUTPUT_BYTES = 64 * 2**20
KILLED = 137


def open_pipe(path: Path, flags: int) -> int:
    os.mkfifo(path)
    # The image's user may be anyone. The folder above keeps the host's other users out.
    path.chmod(0o644 if flags == os.O_RDWR else 0o622)
    return os.open(path, flags | os.O_NONBLOCK)


class Output:
    """Gathers what comes through one pipe, up to MAX_OUTPUT_BYTES."""

    def __init__(self, path: Path) -> None:
        self.data = bytearray()
        self.ended = False
        self.received = 0
        self._most = MAX_OUTPUT_BYTES
        self._is_open = True
        self._dropped = 0
        self._changed = asyncio.Event()
        self._pipe = open_pipe(path, os.O_RDONLY)
        asyncio.get_running_loop().add_reader(self._pipe, self._read)

    @property
    def text(self) -> str:
        note = f"\n[{self._dropped} more bytes were not kept]" if self._dropped else ""
        return self.data.decode(errors="replace") + note

    async def until(self, condition: Callable[[bytearray], object]) -> None:
        """Returns when the condition holds of the data, or when no more will come."""
        while not condition(self.data) and not self.ended:
            self._changed.clear()
            await self._changed.wait()

    def end(self) -> None:
        """Keeps no more. The pipe is still drained, so that a server which was left running can go on logging."""
        if not self.ended:
            # Whatever was written before now fits in the pipe, so one read takes it all.
            with suppress(BlockingIOError):
                self._keep(os.read(self._pipe, 2**20))
            self.ended = True
            self._changed.set()

    def keep_only(self, size: int) -> None:
        self._most = size
        self._dropped += max(len(self.data) - size, 0)
        del self.data[size:]

    def close(self) -> None:
        self.end()
        if self._is_open:
            self._is_open = False
            asyncio.get_running_loop().remove_reader(self._pipe)
            os.close(self._pipe)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(self._pipe, 2**20)
            self.received += len(chunk)
            if not chunk:
                self.close()
            elif not self.ended:
                self._keep(chunk)

    def _keep(self, chunk: bytes) -> None:
        room = self._most - len(self.data)
        self.data += chunk[:room]
        self._dropped += max(len(chunk) - room, 0)
        self._changed.set()


class Process:
    def __init__(self, stem: Path) -> None:
        self.stdout = Output(stem.with_suffix(".out"))
        self.stderr = Output(stem.with_suffix(".err"))
        self._status = Output(stem.with_suffix(".status"))
        self._input_path = stem.with_suffix(".in")
        # Held open so that the sandbox can open its end without waiting.
        self._placeholder: int | None = open_pipe(self._input_path, os.O_RDWR)
        self._input: asyncio.WriteTransport | None = None

    @property
    def group(self) -> int | None:
        """Its process group inside the sandbox, while it runs."""
        lines = self._status.data.split()
        return int(lines[0]) if len(lines) == 1 and re.fullmatch(rb"\d{1,9}", lines[0]) else None

    @property
    def printed(self) -> int:
        """In bytes, kept or not."""
        return self.stdout.received + self.stderr.received + self._status.received

    def keep_only(self, size: int) -> None:
        self.stdout.keep_only(size)
        self.stderr.keep_only(size)

    async def connect(self) -> None:
        """Waits until the sandbox has opened its ends of the pipes."""
        await self._status.until(lambda data: b"\n" in data)
        pipe = os.fdopen(os.open(self._input_path, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0)
        self._input, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, pipe)
        self._release_placeholder()

    def write(self, data: bytes) -> None:
        if self._input and not self._input.is_closing():
            self._input.write(data)

    def end_input(self, last: bytes = b"") -> None:
        self.write(last)
        if self._input:
            self._input.close()

    async def wait(self) -> int:
        """The exit status. Children that it left running are not waited for."""
        await self._status.until(lambda data: data.count(b"\n") >= 2)
        reported = self._status.data.split()[1:2]
        self.end()
        return int(reported[0]) if reported and reported[0].isdigit() and len(reported[0]) <= 3 else KILLED

    def close(self) -> None:
        self.end()
        for output in (self.stdout, self.stderr, self._status):
            output.close()

    def end(self) -> None:
        """Neither sends nor keeps any more."""
        for output in (self.stdout, self.stderr, self._status):
            output.end()
        self._release_placeholder()
        if self._input and (not self._input.is_closing() or self._input.get_write_buffer_size()):
            self._input.abort()

    def _release_placeholder(self) -> None:
        if self._placeholder is not None:
            os.close(self._placeholder)
            self._placeholder = None
