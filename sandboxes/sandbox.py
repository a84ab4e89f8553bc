"""A running sandbox, the same on every backend: start processes in it, then stop it and take its files."""

import asyncio
import re
import shlex
import tempfile
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tieout.domain.environment import WORKSPACE
from tieout.sandboxes import toolkit
from tieout.sandboxes.collect import Collected, Collector, collect_whole
from tieout.sandboxes.limits import ResourceMonitor
from tieout.sandboxes.paths import remove_tree, without_clashes
from tieout.sandboxes.pipes import INIT, MountedChannel
from tieout.sandboxes.process import Process
from tieout.sandboxes.protocol import HOME as HOME
from tieout.sandboxes.protocol import IO as IO
from tieout.sandboxes.protocol import Backend, Channel, Container, SandboxFailed, SandboxSpec
from tieout.sandboxes.relay import PipeWriter

GATEWAY_SOCKET = "gateway.sock"
START_SECONDS = 120
PRINTF_ESCAPES = {ord(each): f"\\0{ord(each):03o}" for each in "\\'\0"}


class Sandbox:
    """Runs processes in a started container, holds it to its limits, and collects its files."""

    def __init__(self, container: Container, spec: SandboxSpec, scratch: Path, channel: Channel) -> None:
        self.gateway_socket = scratch / "io" / GATEWAY_SOCKET
        """Where on the host a gateway must listen for `relay` to reach it."""
        self.environment = spec.environment
        self.image = spec.image
        self.env = dict(spec.environment.env)
        """What every process from `spawn` is given."""
        self.user: str | None = None
        """Whom `spawn` and `shell` run as, where that is not the sandbox's own user."""
        self.container = container
        self.services: dict[str, Sandbox] = {}
        """The compose services beside it."""
        self._spec = spec
        self._scratch = scratch
        self._channel = channel
        self._background: list[asyncio.Task[None]] = []
        self._processes: list[Process] = []
        self._spawned: list[asyncio.Task[Process]] = []
        self.watch = ResourceMonitor(container, spec, self._processes, channel)

    def socket(self, name: str) -> Path:
        """Where on the host to listen for `relay` to reach it by this name."""
        return self.gateway_socket.with_name(name)

    def service(self, name: str | None) -> "Sandbox":
        """A compose service beside it, or with no name itself."""
        return self.services[name] if name else self

    async def expose(self, socket: str) -> None:
        """Lets processes inside connect to `socket(name)`, by that name in the IO folder."""
        await self._channel.expose(self.socket(socket))

    def background(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        """Does something on the host for as long as the sandbox is up."""
        self._background.append(asyncio.create_task(work))
        return self._background[-1]

    async def spawn(
        self, command: Sequence[str], env: Mapping[str, str] | None = None, input: str | None = None
    ) -> Process:
        """Starts a process of the agent's in the working folder. With no `input`, its standard input is left open."""
        script = self._script(command, self.env | dict(env or {}), input)
        # It may already run when its caller is cancelled, and must then still be found and ended.
        self._spawned.append(starting := asyncio.create_task(self._spawn_script(script, self.user)))
        return await asyncio.shield(starting)

    async def spawn_as(
        self, user: str | None, command: Sequence[str], env: Mapping[str, str], input: str | None = ""
    ) -> Process:
        """Starts a process of the task's or our own. With no `user`, it is the image's.

        Its standard input is left open only where `input` is None. Any other goes in a script that the agent can read.
        """
        env = self.environment.env | dict(env)
        if not self.image.own_user:
            return await self._spawn_script(self._script(command, env, input))
        # The agent can read the script, so variables go by another way.
        return await self._spawn_script(self._script(command, {}, input), user or self.image.own_user, env)

    async def run_as(self, user: str | None, line: str, env: Mapping[str, str], seconds: float) -> tuple[int, str]:
        """The exit status and output of a shell line. Raises TimeoutError, having killed it."""
        # A service's image need have no shell at all.
        bash = toolkit.command("bash") if self._spec.member and self._spec.member.is_sidecar else ["bash"]
        process = await self.spawn_as(user, [*bash, "-c", line], env)
        try:
            status = await asyncio.wait_for(process.wait(), seconds)
        except TimeoutError:
            if process.group:
                killing = await self.spawn_as(user, [*bash, "-c", f"kill -9 -- -{process.group}"], {})
                with suppress(TimeoutError):
                    await asyncio.wait_for(killing.wait(), 10)
            raise
        return status, process.stdout.text + process.stderr.text

    async def shell(self, script: str, seconds: float = 60) -> str:
        """The output of a short script of our own. It may count on bash's built-in commands, and no others."""
        process = await self._spawn_script(script, self.user)
        process.end_input()
        try:
            await asyncio.wait_for(process.wait(), seconds)
        except TimeoutError:
            raise SandboxFailed(f"the sandbox did not answer in {seconds:g} s") from None
        return process.stdout.text

    async def relay(self, socket: str = GATEWAY_SOCKET, is_agents: bool = True) -> str:
        """Opens a loopback port inside that leads to a socket on the host, and gives its URL."""
        await self.expose(socket)
        listen, connect = "TCP4-LISTEN:0,bind=127.0.0.1,fork,backlog=128,nodelay", f"UNIX-CONNECT:{IO}/{socket}"
        command = [*toolkit.command("socat"), "-d", "-d", "-b", "65536", listen, connect]
        relay = await (self.spawn(command) if is_agents else self.spawn_as(None, command, {}))
        listening = re.compile(rb"listening on .*:(\d+)\n")
        await relay.stderr.until(listening.search)
        if port := listening.search(relay.stderr.data):
            return f"http://127.0.0.1:{int(port[1])}"
        raise SandboxFailed(f"the relay to the gateway would not start: {relay.stderr.text[-500:]}")

    async def kill(self, process: Process) -> None:
        """Kills one that `spawn` started, with its process group."""
        if process.group:
            await self.shell(f"kill -9 -- -{process.group}")

    async def end_processes(self) -> None:
        """Kills all that runs inside, and leaves the sandbox itself up."""
        await self._until_started()
        await self.shell("kill -9 -1", seconds=10)

    async def end_spawned(self) -> None:
        """Kills what `spawn` started and is still running. Servers that were left in the background live on."""
        groups = " ".join(f"-{process.group}" for process in await self._until_started() if process.group)
        await self.shell(f"kill -9 -- {groups}", seconds=10)

    async def stop(self) -> bool:
        """False where the sandbox had already gone down."""
        self.watch.end()
        was_up = await self.container.stop()
        self.close_pipes()
        return was_up

    async def collect(self, given: Mapping[str, str], named: Sequence[str] = ()) -> Collected:
        """After `stop`: the workspace's files, except those that still have their `given` digest.

        No other file can crowd out those that the paths and patterns in `named` match.
        """
        root = self.image.workspace_folder
        relative = (name.removeprefix(f"{root}/").removeprefix(f"{WORKSPACE}/") for name in named)
        collector = Collector(
            self.container.files,
            root,
            self.new_folder(),
            named=[name for name in relative if not name.startswith("/") and ".." not in name.split("/")],
            given=self.image.workspace | dict(given),
            given_sizes={path.removeprefix(f"{root}/"): file.stat().st_size for path, file in self._spec.files.items()},
        )
        return await asyncio.to_thread(collector.collect)

    async def collect_path(self, path: str, exclude: Sequence[str] = ()) -> Collected:
        """After `stop`: a file, or all the files of a folder, each by its absolute path."""
        return await asyncio.to_thread(collect_whole, self.container.files, path, exclude, self.new_folder())

    def new_folder(self) -> Path:
        """On the host, for as long as the sandbox exists."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def close_pipes(self) -> None:
        for task in self._background:
            task.cancel()
        for process in self._processes:
            process.close()

    async def _until_started(self) -> list[Process]:
        """All that `spawn` was asked for and could start."""
        started = await asyncio.gather(*self._spawned, return_exceptions=True)
        return [each for each in started if isinstance(each, Process)]

    def _script(self, command: Sequence[str], env: Mapping[str, str], input: str | None) -> str:
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
        path = f'PATH="$PATH:{toolkit.MOUNT}/bin"\n' if "PATH" in env else ""
        return f"{_redirection(input)}cd {shlex.quote(self.image.workdir)}\n{exports}{path}exec {shlex.join(command)}"

    async def _spawn_script(self, script: str, user: str | None = None, env: Mapping[str, str] = {}) -> Process:
        seconds = 10 if self._processes and not user else START_SECONDS
        self._processes.append(process := await self._channel.spawn(script, user, env))
        try:
            await asyncio.wait_for(process.connect(), seconds)
        except TimeoutError:
            cause = f"nothing could be started as the user '{user}'" if user else "the sandbox is not running"
            raise SandboxFailed(cause) from None
        return process


def _redirection(input: str | None) -> str:
    """The lines of a script that give it this standard input. With None, it keeps its named pipe.

    To open /dev/stdin on a named pipe that has ended waits for ever, where on an unnamed one it does not.
    """
    if not input:
        return "" if input is None else "exec </dev/null\n"
    escaped = input.encode(errors="replace").decode().translate(PRINTF_ESCAPES)
    # The writer is left an orphan, so that the command starts with no child.
    return f"exec < <(printf %b '{escaped}' &)\nwait $!\n"


@asynccontextmanager
async def open_sandbox(backend: Backend, spec: SandboxSpec, tools: Path, run_folder: Path) -> AsyncIterator[Sandbox]:
    """A sandbox that is removed, with all that it wrote, at the end of the block. `tools` is the toolkit."""
    async with AsyncExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(dir=run_folder, prefix=""))
        stack.push_async_callback(asyncio.to_thread, remove_tree, scratch)
        (scratch / "io").mkdir()
        (scratch / "io").chmod(0o755)
        control = PipeWriter(scratch / "io/control")
        stack.callback(control.close)
        mounts = spec.mounts | {IO: str(scratch / "io"), toolkit.MOUNT: str(tools)}
        spec = replace(spec, files=without_clashes(spec.files), mounts=mounts)
        container = await backend.start(spec, toolkit.bash(INIT), scratch)
        stack.push_async_callback(container.remove)
        channel = getattr(container, "channel", None) or MountedChannel(container, scratch / "io", control)
        sandbox = Sandbox(container, spec, scratch, channel)
        stack.callback(sandbox.close_pipes)
        await sandbox.shell(":")
        await container.set_network(spec.network)
        sandbox.watch.begin()
        stack.callback(sandbox.watch.end)
        yield sandbox
