"""Limits for a bubblewrap sandbox, which has no cgroup: the kernel's limits on one process, and a look at its /proc."""

import os
import platform
import re
import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tieout.sandboxes import limits

PAGE = resource.getpagesize()


class ProcessStat(NamedTuple):
    name: str
    """Its folder in the sandbox's /proc."""
    threads: int
    resident: int


class MemoryMonitor:
    """Holds a sandbox to its memory, and counts its processes, by reading its /proc."""

    def __init__(self, memory: int) -> None:
        self.has_killed = False
        self._memory = memory

    def follow(self, first_process: int, pid_namespace: int) -> None:
        self._root = f"/proc/{first_process}/root"
        self._pid_namespace = pid_namespace

    def check(self) -> bool:
        """Kills the largest processes until the rest fit in memory, as Docker does. Whether there are too many."""
        # The sandbox may end at any moment.
        with suppress(OSError), _opened(f"{self._root}/proc") as proc:
            # Until bubblewrap has set it up, and once its number is reused, that folder lists the host's processes.
            if os.stat("1/ns/pid", dir_fd=proc).st_ino != self._pid_namespace:
                return False
            seen = list(_processes(proc))
            if sum(each.threads for each in seen) > limits.MAX_PROCESSES:
                return True
            dev = os.statvfs(f"{self._root}/dev")
            in_dev = (dev.f_blocks - dev.f_bfree) * dev.f_frsize
            if in_dev + sum(each.resident for each in seen) > self._memory:
                self._make_room(proc, seen, in_dev)
        return False

    def _make_room(self, proc: int, seen: list[ProcessStat], in_dev: int) -> None:
        shares = sorted((_share(proc, each) for each in seen if each.name != "1"), key=lambda each: each.total)
        # Files in /dev/shm are memory too, and those that are mapped are among the shared pages.
        while shares and (
            sum(each.own for each in shares) + max(in_dev, sum(each.shared for each in shares)) > self._memory
        ):
            self.has_killed = True
            with suppress(OSError), _opened(shares.pop().name, proc) as process:
                signal.pidfd_send_signal(process, signal.SIGKILL)


class MemoryShare(NamedTuple):
    """One process's memory, in bytes.

    A page that several processes hold is divided among them, and pages of files are left out.
    """

    name: str
    own: int
    shared: int

    @property
    def total(self) -> int:
        return self.own + self.shared


def set_process_limits(first_process: int, largest_file: int) -> None:
    """Sets the kernel's limits on process 1. Call it before that has started any other, so that all inherit them."""
    caps = {resource.RLIMIT_FSIZE: largest_file}
    # Before Linux 5.14, this counts all of the user's processes on the machine. It never holds for root.
    if [int(part) for part in re.findall(r"\d+", platform.release())[:2]] >= [5, 14]:
        caps[resource.RLIMIT_NPROC] = 2 * limits.MAX_PROCESSES
    for kind, most in caps.items():
        # The user's own limit may be lower already.
        with suppress(OSError):
            resource.prlimit(first_process, kind, (most, most))
    # Should the machine run out between two checks, the kernel then kills these before any worker.
    with suppress(OSError):
        Path(f"/proc/{first_process}/oom_score_adj").write_text("1000")


@contextmanager
def _opened(path: str, within: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY, dir_fd=within)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _read(proc: int, path: str) -> bytes:
    with _opened(path, proc) as file:
        return os.read(file, 8192)


def _processes(proc: int) -> Iterator[ProcessStat]:
    for name in filter(str.isdecimal, os.listdir(proc)):
        with suppress(OSError, IndexError):
            # What comes before the bracket is the program's name, which may hold anything. See proc_pid_stat(5).
            fields = _read(proc, f"{name}/stat").rpartition(b")")[2].split()
            yield ProcessStat(name, int(fields[17]), int(fields[21]) * PAGE)


def _share(proc: int, process: ProcessStat) -> MemoryShare:
    try:
        kilobytes = dict(re.findall(rb"(\w+): +(\d+) kB", _read(proc, f"{process.name}/smaps_rollup")))
        return MemoryShare(process.name, int(kilobytes[b"Pss_Anon"]) * 1024, int(kilobytes[b"Pss_Shmem"]) * 1024)
    except (ProcessLookupError, FileNotFoundError):
        return MemoryShare(process.name, 0, 0)
    except (OSError, KeyError):
        return MemoryShare(process.name, process.resident, 0)
