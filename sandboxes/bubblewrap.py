"""Sandboxes from Linux namespaces, with no daemon and no root. The image is the host's own system folders."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from domain.attempt import Image
from domain.errors import BadInput
from domain.records import digest
from domain.task import Environment
from sandboxes.cache import cached, run_uv
from sandboxes.protocol import DEFAULT_IMAGE, WORKSPACE, Entry, Layout, SandboxFailed
from sandboxes.sandbox import HOME

USER = 1000
PYTHON = "/tieout/python"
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
ACCOUNTS = {
    "passwd": f"agent:x:{USER}:{USER}::{HOME}:/bin/bash\n",
    "group": f"agent:x:{USER}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
}
ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session", "--die-with-parent")


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, cache: Path, private: Sequence[Path]) -> None:
        self._cache = cache
        self._program = shutil.which("bwrap") or "bwrap"
        self._system = _system_mounts(private)

    def prepare(self, environment: Environment) -> Image:
        if environment.needs_docker:
            raise BadInput("it has an image of its own, which only Docker can run. Use `sandbox: docker`.")
        if not shutil.which(self._program):
            raise BadInput("bubblewrap is not installed. Run `sudo apt-get install bubblewrap`, or the like.")
        trial = [self._program, *ISOLATION, *self._system, "--proc", "/proc", "/bin/sh", "-c", ":"]
        if (tried := subprocess.run(trial, capture_output=True, text=True)).returncode:
            raise BadInput(
                f"bubblewrap cannot make a sandbox here ({tried.stderr.strip()}). Allow it unprivileged user "
                "namespaces (on Ubuntu, with an AppArmor profile for bwrap), or use Docker."
            )
        return self._libraries()

    async def start(self, layout: Layout, command: Sequence[str], scratch: Path) -> "Namespaces":
        await asyncio.to_thread(_lay_out, layout, scratch)
        arguments = [
            *ISOLATION,
            "--as-pid-1",
            "--uid",
            str(USER),
            "--gid",
            str(USER),
            "--hostname",
            "sandbox",
        ]
        arguments += [*self._system, "--proc", "/proc", "--dev", "/dev"]
        if layout.network == "public":
            arguments += ["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]
        accounts = {f"/etc/{name}": str(scratch / name) for name in ACCOUNTS}
        for inside, outside in ({PYTHON: layout.image.reference} | accounts | layout.mounts).items():
            arguments += ["--ro-bind", outside, inside]
        for inside, name in {WORKSPACE: "workspace", HOME: "home", "/tmp": "tmp"}.items():
            arguments += ["--bind", str(scratch / name), inside]
        process = await asyncio.create_subprocess_exec(
            *(
                self._program,
                *arguments,
                "--remount-ro",
                "/",
                "--chdir",
                "/",
                "--json-status-fd",
                "1",
                *command,
            ),
            env={"PATH": f"{PYTHON}/bin:{SYSTEM_PATH}", "HOME": HOME, "LANG": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert process.stdout
        report = await process.stdout.readline()
        try:
            return Namespaces(process, json.loads(report)["child-pid"], scratch / "workspace")
        except ValueError:
            raise SandboxFailed(f"bubblewrap would not start: {report.decode(errors='replace')}") from None

    def remove_leftovers(self, run_folder: Path) -> None:
        """There are none: these sandboxes die with their worker."""

    def _libraries(self) -> Image:
        """The default image's libraries, for the Python that is among the system folders."""
        python = shutil.which("python3", path=SYSTEM_PATH)
        if not python or not Path(python).resolve().is_relative_to("/usr"):
            python = shutil.which("python3", path="/usr/bin")
        if not python:
            raise BadInput("bubblewrap needs the system's Python. Run `sudo apt-get install python3`, or the like.")
        requirements = DEFAULT_IMAGE / "requirements.txt"
        version = digest(requirements.read_text(), Path(python).resolve().name)

        def fill(folder: Path) -> None:
            run_uv("Python libraries", "venv", "--relocatable", "--python", python, folder)
            run_uv("Python libraries", "pip", "sync", "--compile-bytecode", "--python", folder, requirements)

        folder = cached(self._cache / "python" / version[:12], "the sandbox's Python libraries", fill)
        return Image(reference=str(folder), version=version, user=USER, group=USER)


class Namespaces:
    def __init__(self, bwrap: asyncio.subprocess.Process, first_process: int, workspace: Path) -> None:
        self._bwrap = bwrap
        self._first_process = first_process
        self._workspace = workspace

    async def stop(self) -> bool:
        # bwrap ends only after process 1 has, and the kernel ends all the others before that one.
        if was_up := self._bwrap.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._first_process, signal.SIGKILL)
        await self._bwrap.communicate()
        return was_up

    async def ran_out_of_memory(self) -> bool:
        return False

    def workspace(self) -> Iterator[Entry]:
        folders = [self._workspace]
        while folders:
            folder = folders.pop(0)
            # The agent may have taken away its own permissions, which are ours too.
            folder.chmod(0o700)
            for path in sorted(folder.iterdir()):
                name = str(path.relative_to(self._workspace))
                if len(os.fsencode(path)) > 3500 or path.is_symlink() or not (path.is_dir() or path.is_file()):
                    yield Entry(name)
                elif path.is_dir():
                    folders.append(path)
                else:
                    path.chmod(0o600)
                    with path.open("rb") as content:
                        yield Entry(name, path.stat().st_size, content)

    async def remove(self) -> None:
        await self.stop()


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
            arguments += ["--tmpfs", str(folder)]
    return arguments


def _lay_out(layout: Layout, scratch: Path) -> None:
    for name in ("workspace", "home", "tmp"):
        (scratch / name).mkdir()
    for name, text in ACCOUNTS.items():
        (scratch / name).write_text(text)
    for path, source in layout.files.items():
        target = scratch / "workspace" / path
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
