"""A running sandbox, the same on every backend: start processes in it, then stop it and take its files."""

import asyncio
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from sandboxes import toolkit
from sandboxes.collect import Collected, collect
from sandboxes.process import Process, open_pipe
from sandboxes.protocol import WORKSPACE, Backend, Container, Layout, SandboxFailed

IO = "/tieout/io"
HOME = "/tieout/home"
"""Empty and writable in every sandbox."""
GATEWAY_SOCKET = "gateway.sock"
START_SECONDS = 120

# Process 1, which nothing inside can kill. It starts each script whose number comes through the control pipe.
# That pipe closes when the worker dies, however it dies, and the sandbox then ends by itself.
# `set -m` keeps background jobs from ignoring SIGINT.
INIT = f"""
set -m
[ -w "$HOME" ] && [ "$HOME" != / ] || export HOME={HOME}
[ -w /tmp ] || export TMPDIR={HOME}
export PATH="$PATH:{toolkit.MOUNT}/bin"
while read -r n; do
  {{ echo started >&3; (. {IO}/$n.sh) 3>&-; echo $? >&3; }} 3>{IO}/$n.status <{IO}/$n.in >{IO}/$n.out 2>{IO}/$n.err &
done <{IO}/control
"""


class Sandbox:
    def __init__(self, container: Container, layout: Layout, scratch: Path, control: int) -> None:
        self.gateway_socket = scratch / "io" / GATEWAY_SOCKET
        """Where on the host a gateway must listen for `relay` to reach it."""
        self._container = container
        self._layout = layout
        self._scratch = scratch
        self._control = control
        self._processes: list[Process] = []

    async def spawn(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> Process:
        """Starts a process in the workspace, with its standard input left open."""
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in (env or {}).items())
        return await self._spawn_script(f"cd {WORKSPACE}\n{exports}exec {shlex.join(command)}")

    async def shell(self, script: str, seconds: float = 60) -> str:
        """The output of a short script of our own. It may count on bash's built-in commands, and no others."""
        process = await self._spawn_script(script)
        process.end_input()
        try:
            await asyncio.wait_for(process.wait(), seconds)
        except TimeoutError:
            raise SandboxFailed(f"the sandbox did not answer in {seconds:g} s") from None
        return process.stdout.text

    async def relay(self) -> str:
        """Opens a loopback port inside that leads to the gateway's socket, and gives its URL."""
        listen, connect = (
            "TCP4-LISTEN:0,bind=127.0.0.1,fork,backlog=128,nodelay",
            f"UNIX-CONNECT:{IO}/{GATEWAY_SOCKET}",
        )
        relay = await self.spawn([*toolkit.command("socat"), "-d", "-d", "-b", "65536", listen, connect])
        listening = re.compile(rb"listening on .*:(\d+)\n")
        await relay.stderr.until(listening.search)
        if port := listening.search(relay.stderr.data):
            return f"http://127.0.0.1:{int(port[1])}"
        raise SandboxFailed(f"the relay to the gateway would not start: {relay.stderr.text[-500:]}")

    async def end_processes(self) -> None:
        """Kills all that runs inside, and leaves the sandbox itself up."""
        await self.shell("kill -9 -1", seconds=10)

    async def stop(self) -> bool:
        """False where the sandbox had already gone down."""
        was_up = await self._container.stop()
        self.close_pipes()
        return was_up

    async def ran_out_of_memory(self) -> bool:
        return await self._container.ran_out_of_memory()

    async def collect(self, given: Mapping[str, str]) -> Collected:
        """After `stop`: the workspace's files, except those that still have their `given` digest."""
        sizes = {path: source.stat().st_size for path, source in self._layout.files.items()}
        known = self._layout.image.workspace | dict(given)
        return await asyncio.to_thread(collect, self._container.workspace(), known, sizes, self._scratch / "collected")

    def close_pipes(self) -> None:
        for process in self._processes:
            process.close()

    async def _spawn_script(self, script: str) -> Process:
        number = len(self._processes)
        stem = self._scratch / "io" / str(number)
        stem.with_suffix(".sh").write_text(script)
        stem.with_suffix(".sh").chmod(0o644)
        process = Process(stem)
        self._processes.append(process)
        os.write(self._control, f"{number}\n".encode())
        try:
            await asyncio.wait_for(process.connect(), 10 if number else START_SECONDS)
        except TimeoutError:
            raise SandboxFailed("the sandbox is not running") from None
        return process


@asynccontextmanager
async def open_sandbox(backend: Backend, layout: Layout, tools: Path, run_folder: Path) -> AsyncIterator[Sandbox]:
    """A sandbox that is removed, with all that it wrote, at the end of the block. `tools` is the toolkit."""
    async with AsyncExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(dir=run_folder, prefix=""))
        stack.push_async_callback(asyncio.to_thread, remove_tree, scratch)
        (scratch / "io").mkdir()
        (scratch / "io").chmod(0o755)
        control = open_pipe(scratch / "io/control", os.O_RDWR)
        stack.callback(os.close, control)
        layout = replace(layout, mounts=layout.mounts | {IO: str(scratch / "io"), toolkit.MOUNT: str(tools)})
        container = await backend.start(layout, [*toolkit.command("bash"), "--norc", "-c", INIT], scratch)
        stack.push_async_callback(container.remove)
        sandbox = Sandbox(container, layout, scratch, control)
        stack.callback(sandbox.close_pipes)
        await sandbox.shell(":")
        yield sandbox


def remove_tree(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        # An agent can leave folders that even their owner may not enter, or that are too deep for Python.
        subprocess.run(["chmod", "-R", "u+rwx", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], capture_output=True)
