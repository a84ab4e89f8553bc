"""What one sandbox may use, and the watch that stops an agent which uses more."""

import asyncio
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from tieout.sandboxes.process import Process
from tieout.sandboxes.protocol import Channel, Container, SandboxFailed, SandboxSpec

MB = 2**20
DEFAULT_MEMORY_MB = 4096
DEFAULT_STORAGE_MB = 10240
MAX_PROCESSES = 1024
"""Threads count, as they do for the kernel."""
MAX_PRINTED_BYTES = 256 * MB
KEPT_OF_A_FLOOD = MB
MIN_FREE_MB = 50
MIN_FREE_FILES = 1000

OUT_OF_MEMORY = "ran out of memory"

LOOK_SECONDS = 0.25
DISK_SECONDS = 2.0
DYING_SECONDS = 2.0
FEW_SANDBOXES = 32
"""A process that has more looks at each less often, or looking would become its main work."""


def memory_bytes(spec: SandboxSpec) -> int:
    return (spec.environment.memory_mb or DEFAULT_MEMORY_MB) * MB


def storage_mb(spec: SandboxSpec) -> int:
    return spec.environment.storage_mb or DEFAULT_STORAGE_MB


def largest_file(spec: SandboxSpec) -> int:
    """The kernel holds each file to this, since a file can be given a whole disk faster than any watch could see."""
    return _given_bytes(spec) + (storage_mb(spec) + 1) * MB


def full_disk(folders: Sequence[Path]) -> str | None:
    """Says which of them has no room left."""
    for folder in folders:
        # An engine in a container names a folder that is not here.
        with suppress(OSError):
            if lack := lack_of_room(folder, os.statvfs(folder)):
                return lack
    return None


def lack_of_room(name: object, disk: os.statvfs_result) -> str | None:
    if disk.f_bavail * disk.f_frsize < MIN_FREE_MB * MB:
        return f"{name} has under {MIN_FREE_MB} MB free"
    # Some file systems set no number of files, and give 0.
    if disk.f_favail < MIN_FREE_FILES < disk.f_files:
        return f"{name} has room for under {MIN_FREE_FILES:,} more files"
    return None


def _given_bytes(spec: SandboxSpec) -> int:
    return sum(source.stat().st_size for source in spec.files.values())


class ResourceMonitor:
    """Holds a sandbox to its limits.

    At the first excess it kills the processes and leaves the sandbox to be graded. A second ends the sandbox.
    """

    _active: ClassVar[set["ResourceMonitor"]] = set()

    def __init__(self, container: Container, spec: SandboxSpec, processes: Sequence[Process], channel: Channel) -> None:
        self.excess: str | None = None
        """The limit that was passed first."""
        self.exceeded = asyncio.Event()
        self.disks: Sequence[Path] = ()
        """A folder on each of the machine's disks that the sandbox needs. A full one also sets `exceeded`."""
        self.has_agent = False
        """While it has, a process that is killed for memory is an excess. A verifier's tests may outlive one."""
        self._full_disk: str | None = None
        self._container = container
        self._processes = processes
        self._channel = channel
        self._storage_mb = storage_mb(spec)
        self._written_before = _given_bytes(spec)
        self._printed_before = 0
        self._has_killed = False

    def begin(self) -> None:
        self._keeping = asyncio.create_task(self._keep())
        self._active.add(self)
        self._keeping.add_done_callback(lambda _: self._active.remove(self))

    def end(self) -> None:
        """Raises what made the watch itself fail, since the sandbox was then not held to its limits."""
        if not self._keeping.cancel() and not self._keeping.cancelled():
            self._keeping.result()

    async def _keep(self) -> None:
        await self._until_excess()
        await asyncio.sleep(DYING_SECONDS)
        # A verifier may follow, and is not to be stopped for what the agent did.
        with suppress(SandboxFailed):
            await self._container.enforce_limits()
            self._written_before = await self._container.bytes_on_disk()
        self._printed_before = self._printed
        self._has_killed = False
        await self._until_excess()

    def full_disk(self) -> str | None:
        """Now or at any earlier look, since the sandbox that filled it may be gone by now."""
        if not self._full_disk and (full := full_disk(self.disks) or self._channel.full_disk):
            self._full_disk = f"its machine's disk was full: {full}"
        return self._full_disk

    async def look(self, on_disk: bool = True) -> None:
        if self.full_disk():
            self.exceeded.set()
        if excess := await self._find_excess(on_disk):
            self.stop_for(excess)

    def stop_for(self, excess: str) -> None:
        if not self._has_killed:
            self._channel.order("exit" if self.excess else "kill")
            self.excess, self._has_killed = self.excess or excess, True
            self.exceeded.set()

    def stop_agent_for(self, excess: str) -> None:
        """For an excess of another sandbox's, which is no reason to kill a verifier or a step's set-up in this one."""
        if self.has_agent:
            self.stop_for(excess)
        self.excess = self.excess or excess
        self.exceeded.set()

    async def _until_excess(self) -> None:
        counted, took = time.monotonic(), 0.0
        while not self._has_killed:
            crowding = max(len(self._active) / FEW_SANDBOXES, 1)
            await asyncio.sleep(LOOK_SECONDS * crowding)
            # Many files take long to add up, and that too must not become the machine's main work.
            on_disk = (began := time.monotonic()) >= counted + max(DISK_SECONDS * crowding, 10 * took)
            await self.look(on_disk)
            if on_disk:
                counted, took = began, time.monotonic() - began

    async def _find_excess(self, on_disk: bool) -> str | None:
        if self._printed - self._printed_before > MAX_PRINTED_BYTES:
            for process in self._processes:
                process.keep_only(KEPT_OF_A_FLOOD)
            return f"printed over {MAX_PRINTED_BYTES // MB} MB"
        with suppress(SandboxFailed):
            if await self._container.enforce_limits():
                return f"reached its limit of {MAX_PROCESSES:,} processes"
            # Docker's engine must be asked for these two, so they are looked at less often.
            if on_disk and self.has_agent and await self._container.ran_out_of_memory():
                return OUT_OF_MEMORY
            if on_disk and await self._container.bytes_on_disk() - self._written_before > self._storage_mb * MB:
                return f"wrote over {self._storage_mb:,} MB to disk"
        return None

    @property
    def _printed(self) -> int:
        return sum(process.printed for process in self._processes)
