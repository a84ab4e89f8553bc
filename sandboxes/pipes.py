"""The fast Channel, for a sandbox on this kernel: named pipes and sockets in a folder that it mounts read-only.

The host makes and opens every pipe, so nothing in the sandbox can steer it to another file.
"""

from collections.abc import Mapping
from pathlib import Path

from tieout.sandboxes import toolkit
from tieout.sandboxes.process import Output, Process
from tieout.sandboxes.protocol import HOME, IO, Container, Order
from tieout.sandboxes.relay import PipeReader, PipeWriter

# `set -m` keeps background jobs from ignoring SIGINT, and gives each a process group.
PREPARE = f"""
set -m
[ -w "$HOME" ] && [ "$HOME" != / ] || export HOME={HOME}
[ -w /tmp ] || export TMPDIR={HOME}
export PATH="$PATH:{toolkit.MOUNT}/bin"
run() {{
  {{ echo $BASHPID >&3; (. {IO}/$1.sh) 3>&-; echo $? >&3; }} 3>{IO}/$1.status <{IO}/$1.in >{IO}/$1.out 2>{IO}/$1.err &
}}
"""
# Process 1, which nothing inside can kill. It starts each script whose number comes through the control pipe,
# and obeys the watch's orders. That pipe closes when the worker dies, however it dies, and the sandbox then ends.
INIT = f"{PREPARE}while read -r n; do case $n in kill) kill -9 -1;; exit) exit;; *) run $n;; esac; done <{IO}/control"


def from_outside(number: int) -> list[str]:
    """The command that runs a script where process 1 cannot, since it is to have another user."""
    return toolkit.bash(f"{PREPARE}run {number}; wait")


class MountedChannel:
    full_disk: str | None = None

    def __init__(self, container: Container, folder: Path, control: PipeWriter) -> None:
        self._container = container
        self._folder = folder
        self._control = control
        self._count = 0

    async def spawn(self, script: str, user: str | None, env: Mapping[str, str]) -> Process:
        number, self._count = self._count, self._count + 1
        stem = self._folder / str(number)
        stem.with_suffix(".sh").write_text(script)
        stem.with_suffix(".sh").chmod(0o644)
        process = PipedProcess(stem)
        try:
            if user:
                await self._container.start_as(user, from_outside(number), env)
            else:
                self._control.write(f"{number}\n".encode())
        except BaseException:
            process.close()
            raise
        return process

    async def expose(self, socket: Path) -> None:
        """It is in the mounted folder already."""

    def order(self, order: Order) -> None:
        self._control.write(f"{order}\n".encode())


class PipedOutput(Output):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._reader = PipeReader(path, self.feed)

    async def drain(self) -> None:
        await self._reader.drain()

    def close(self) -> None:
        super().close()
        self._reader.close()


class PipedProcess(Process):
    def __init__(self, stem: Path) -> None:
        self._input = PipeWriter(stem.with_suffix(".in"))
        super().__init__(self._input.write)
        self.stdout, self.stderr, self.status = (
            PipedOutput(stem.with_suffix(each)) for each in (".out", ".err", ".status")
        )

    def end(self) -> None:
        self._input.close()
        super().end()
