"""Sandboxes from Linux namespaces, with no daemon and no root. The image is the host's own system folders."""

import asyncio
import json
import os
import posixpath
import shutil
import signal
import stat
import subprocess
import tempfile
from collections import deque
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tieout.domain.environment import WORKSPACE, Environment, Image
from tieout.domain.errors import BadInput
from tieout.domain.network import Network, has_internet
from tieout.domain.records import digest
from tieout.domain.verifier import LOGS, TESTS
from tieout.sandboxes import firewall, limits
from tieout.sandboxes.cache import cached, run_uv
from tieout.sandboxes.graders import GRADERS_IMAGE, graders_environment
from tieout.sandboxes.memory import MemoryMonitor, set_process_limits
from tieout.sandboxes.paths import overlong_start
from tieout.sandboxes.protocol import DEFAULT_IMAGE, FileEntry, SandboxFailed, SandboxSpec
from tieout.sandboxes.sandbox import HOME
from tieout.sandboxes.slirp import Slirp

USER = 1000
PYTHON = "/tieout/python"
COMMANDS = "/tieout/commands"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# Only these parts of /etc: the rest may hold secrets.
SETTINGS = (
    "alternatives",
    "fonts",
    "java*",
    "ld.so.cache",
    "libreoffice",
    "os-release",
    "ssl/certs",
    "terminfo",
)
OWN_SETTINGS = {
    "passwd": f"agent:x:{USER}:{USER}::{HOME}:/bin/bash\n",
    "group": f"agent:x:{USER}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
    "resolv.conf": "",
}
ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session", "--die-with-parent")
READING_ALL = ("--unshare-user", "--uid", "0", "--cap-add", "CAP_DAC_READ_SEARCH", "--ro-bind", "/", "/")
"""For a program of ours that must look into the user's own folders, whatever their mode."""


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, cache: Path, private: Sequence[Path]) -> None:
        self._cache = cache
        self._program = shutil.which("bwrap") or "bwrap"
        self._system = _system_mounts(private)

    def prepare(self, environment: Environment) -> Image:
        is_graders = environment == graders_environment()
        if environment.needs_docker and not is_graders:
            raise BadInput(
                "it has its own image, user, GPU or workdir, which only Docker can run. Use `sandbox: docker`."
            )
        if not shutil.which(self._program):
            raise BadInput("bubblewrap is not installed. Run `sudo apt-get install bubblewrap`, or the like.")
        trial = [self._program, *ISOLATION, *self._system, "--proc", "/proc", "/bin/sh", "-c", ":"]
        if (tried := subprocess.run(trial, capture_output=True, text=True)).returncode:
            raise BadInput(
                f"bubblewrap cannot make a sandbox here ({tried.stderr.strip()}). Allow it unprivileged user "
                "namespaces (on Ubuntu, with an AppArmor profile for bwrap), or use Docker."
            )
        return self._libraries(GRADERS_IMAGE if is_graders else DEFAULT_IMAGE)

    def prepare_network(self) -> None:
        trial = [self._program, *ISOLATION, *self._system, "--dev", "/dev", "--json-status-fd", "1"]
        trial += ["/bin/sh", "-c", "read line"]
        with (
            tempfile.NamedTemporaryFile() as settings,
            subprocess.Popen(trial, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as bwrap,
        ):
            assert bwrap.stdout
            try:
                Slirp(_started(bwrap.stdout.readline())["child-pid"], "public", Path(settings.name)).close()
            except SandboxFailed as failure:
                raise BadInput(
                    f"bubblewrap cannot give `network: public` here ({str(failure).strip()}). It needs a "
                    f"/dev/net/tun that you may open, and a kernel with nftables. {firewall.INSTEAD}"
                ) from None

    async def start(self, spec: SandboxSpec, command: Sequence[str], scratch: Path) -> "BubblewrapContainer":
        await asyncio.to_thread(_lay_out, spec, scratch)
        arguments = [*ISOLATION, "--as-pid-1", "--uid", str(USER), "--gid", str(USER), "--hostname", "sandbox"]
        arguments += [*self._system, "--proc", "/proc", "--dev", "/dev"]
        settings = {f"/etc/{name}": str(scratch / name) for name in OWN_SETTINGS}
        commands = {f"{COMMANDS}/{name}": file for name, file in spec.commands.items()}
        for inside, outside in ({PYTHON: spec.image.reference} | settings | commands | spec.mounts).items():
            arguments += ["--ro-bind", outside, inside]
        folders = {inside: scratch / "root" / inside.lstrip("/") for inside in _own_folders(spec)}
        for inside, folder in folders.items():
            # Tests arrive while the agent's files are there, so it must not be able to leave links in their way.
            arguments += ["--ro-bind" if inside == TESTS else "--bind", str(folder), inside]
        arguments += ["--remount-ro", "/", "--chdir", "/", "--json-status-fd", "1", *command]
        container = BubblewrapContainer([self._program, *arguments], folders, spec, scratch)
        files = {str(Path(WORKSPACE, path)): source for path, source in spec.files.items()}
        executables = {str(Path(WORKSPACE, path)) for path in spec.modes.executables}
        await container.make_folders([str(Path(WORKSPACE, path)) for path in spec.modes.empty_folders])
        await container.put(files, plain=files.keys() - executables)
        await container.start()
        return container

    def remove_leftovers(self, run_folder: Path) -> None:
        """There are none: these sandboxes die with their worker."""

    def _libraries(self, image: Path) -> Image:
        """The libraries of one of our own images, for the Python that is among the system folders."""
        python = shutil.which("python3", path=SYSTEM_PATH)
        if not python or not Path(python).resolve().is_relative_to("/usr"):
            python = shutil.which("python3", path="/usr/bin")
        if not python:
            raise BadInput("bubblewrap needs the system's Python. Run `sudo apt-get install python3`, or the like.")
        requirements = image / "requirements.txt"
        version = digest(requirements.read_text(), Path(python).resolve().name)

        def fill(folder: Path) -> None:
            run_uv("Python libraries", "venv", "--relocatable", "--python", python, folder)
            run_uv("Python libraries", "pip", "sync", "--compile-bytecode", "--python", folder, requirements)

        folder = cached(self._cache / "python" / version[:12], "the sandbox's Python libraries", fill)
        return Image(reference=str(folder), version=version, user=USER, group=USER)


class BubblewrapContainer:
    """A running sandbox. Its files are read while it is stopped, and it can start again on the same folders."""

    def __init__(self, command: Sequence[str], folders: Mapping[str, Path], spec: SandboxSpec, scratch: Path) -> None:
        self._command = command
        self._folders = folders
        self._resolv_conf = scratch / "resolv.conf"
        self._network: Network = "none"
        self._slirp: Slirp | None = None
        self._largest_file = limits.largest_file(spec)
        self._memory_monitor = MemoryMonitor(limits.memory_bytes(spec))

    async def start(self) -> None:
        self._bwrap = await asyncio.create_subprocess_exec(
            *self._command,
            env={"PATH": f"{COMMANDS}:{PYTHON}/bin:{SYSTEM_PATH}", "HOME": HOME, "LANG": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert self._bwrap.stdout
        started = _started(await self._bwrap.stdout.readline())
        self._first_process = started["child-pid"]
        set_process_limits(self._first_process, self._largest_file)
        self._memory_monitor.follow(self._first_process, started["pid-namespace"])

    async def is_up(self) -> bool:
        """An agent that lost its network half-way is not to be scored for that."""
        return self._bwrap.returncode is None and (not self._slirp or self._slirp.is_up)

    async def stop(self) -> bool:
        was_up = await self.is_up()
        # bwrap ends only after process 1 has, and the kernel ends all the others before that one.
        if self._bwrap.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._first_process, signal.SIGKILL)
        await self._bwrap.communicate()
        await self.set_network("none")
        return was_up

    async def ran_out_of_memory(self) -> bool:
        return self._memory_monitor.has_killed

    async def enforce_limits(self) -> bool:
        return await asyncio.to_thread(self._memory_monitor.check)

    async def bytes_on_disk(self) -> int:
        command = ["du", "--summarize", "--total", "--block-size=1", *map(str, self._folders.values())]

        def count(*through: str) -> subprocess.CompletedProcess[bytes]:
            return subprocess.run([*through, *command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

        # It also fails for files that vanish while it counts, and still gives a total.
        counted = await asyncio.to_thread(count)
        if counted.returncode and (again := await asyncio.to_thread(count, self._command[0], *READING_ALL)).stdout:
            counted = again
        return int(counted.stdout.splitlines()[-1].split()[0])

    def files(self, path: str) -> Iterator[FileEntry]:
        root = self._on_host(path)
        names = deque([""] if root and os.path.lexists(root) else [])
        while root and names:
            each = root / (name := names.popleft())
            found = None if overlong_start(name) else each.lstat()
            # The agent may have taken away its own permissions, which are ours too.
            if found and stat.S_ISDIR(found.st_mode):
                each.chmod(found.st_mode | 0o700)
                names.extend(sorted(posixpath.join(name, inside.name) for inside in each.iterdir()))
            elif found and stat.S_ISREG(found.st_mode):
                each.chmod(found.st_mode | 0o400)
                with each.open("rb") as content:
                    yield FileEntry(name, found.st_size, content)
            else:
                yield FileEntry(name)

    @asynccontextmanager
    async def at_rest(self) -> AsyncIterator[None]:
        network = self._network
        await self.stop()
        yield
        await self.start()
        await self.set_network(network)

    async def put(self, files: Mapping[str, Path], plain: Collection[str] = ()) -> None:
        """Those that are `plain` cannot be executed."""

        def copy() -> None:
            for path, source in files.items():
                if not (target := self._on_host(path)):
                    raise SandboxFailed(f"only Docker can put a file at {path}")
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
                target.chmod(0o644 if path in plain else 0o755)

        await asyncio.to_thread(copy)

    async def make_folders(self, paths: Sequence[str]) -> None:
        for path in paths:
            if not (target := self._on_host(path)):
                raise SandboxFailed(f"only Docker can make a folder at {path}")
            target.mkdir(parents=True, exist_ok=True)

    async def set_network(self, network: Network) -> None:
        if network == self._network:
            return
        if slirp := self._slirp:
            self._slirp = None
            await asyncio.to_thread(slirp.close)
        if has_internet(network):
            self._slirp = await asyncio.to_thread(Slirp, self._first_process, network, self._resolv_conf)
        self._network = network

    async def start_as(self, user: str, command: Sequence[str], env: Mapping[str, str]) -> None:
        raise SandboxFailed("a bubblewrap sandbox has only one user")

    def _on_host(self, path: str) -> Path | None:
        """None for a path that is outside the sandbox's own folders, or is reached through a link."""
        for inside, folder in self._folders.items():
            if Path(path).is_relative_to(inside):
                parts = Path(path).relative_to(inside).parts
                for above in (Path(folder, *parts[:depth]) for depth in range(len(parts))):
                    if above.is_symlink() or above.is_file():
                        return None
                    if above.is_dir():
                        above.chmod(above.stat().st_mode | 0o700)
                return Path(folder, *parts)
        return None

    async def remove(self) -> None:
        await self.stop()


def _started(report: bytes) -> dict[str, int]:
    try:
        return dict(json.loads(report))
    except ValueError:
        raise SandboxFailed(f"bubblewrap would not start: {report.decode(errors='replace')}") from None


def _system_mounts(private: Sequence[Path]) -> list[str]:
    arguments: list[str] = []
    for folder in filter(Path.exists, map(Path, SYSTEM_FOLDERS)):
        source = ["--symlink", str(folder.readlink())] if folder.is_symlink() else ["--ro-bind", str(folder)]
        arguments += [*source, str(folder)]
    for path in (path for pattern in SETTINGS for path in Path("/etc").glob(pattern)):
        arguments += ["--ro-bind-try", str(path), str(path)]
    # Projects are often kept under /usr, inside containers above all.
    hidden = {folder.resolve() for folder in (Path("/usr/src"), *private) if folder.is_dir()}
    for folder in sorted(hidden):
        is_mounted = any(map(folder.is_relative_to, SYSTEM_FOLDERS))
        if is_mounted and not hidden.intersection(folder.parents):
            arguments += ["--tmpfs", str(folder), "--remount-ro", str(folder)]
    return arguments


def _own_folders(spec: SandboxSpec) -> list[str]:
    return [WORKSPACE, HOME, "/tmp", *(("/logs", TESTS) if spec.environment.as_in_harbor else ())]


def _lay_out(spec: SandboxSpec, scratch: Path) -> None:
    for inside in [*_own_folders(spec), *(LOGS if spec.environment.as_in_harbor else ())]:
        (scratch / "root" / inside.lstrip("/")).mkdir(parents=True)
    for name, text in OWN_SETTINGS.items():
        (scratch / name).write_text(text)
