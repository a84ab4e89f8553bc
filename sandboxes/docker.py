"""Sandboxes as Docker containers.

The workspace is the container's own, copied in and out as an archive. A folder of the host would fill with files
that belong to the image's user, which the host's user could neither read nor remove.
"""

import asyncio
import os
import posixpath
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import ParamSpec, TypeVar

from docker.errors import APIError, DockerException, ImageNotFound
from docker.models.containers import Container
from docker.types import LogConfig, Mount, Ulimit
from requests import RequestException

from tieout.domain.environment import Environment, Image
from tieout.domain.errors import BadInput
from tieout.domain.network import Network, has_internet
from tieout.domain.records import digest
from tieout.domain.verifier import LOGS
from tieout.sandboxes import firewall, limits, toolkit
from tieout.sandboxes.archives import copy_in
from tieout.sandboxes.docker_engine import build, client, examine, explanation, files_in, gpus, pull
from tieout.sandboxes.docker_network import load_firewall, try_firewall
from tieout.sandboxes.protocol import DEFAULT_IMAGE, WORKSPACE, FileEntry, SandboxFailed, SandboxSpec
from tieout.sandboxes.sandbox import HOME

DEFAULT_CPUS = 2
SCRATCH_LABEL = "tieout.scratch"

P = ParamSpec("P")
T = TypeVar("T")


class Docker:
    name = "docker"

    def __init__(self, cache: Path, private: Sequence[Path]) -> None:
        """A container sees nothing of the host but its mounts, so there is nothing to hide."""
        self._cache = cache

    def prepare(self, environment: Environment) -> Image:
        try:
            if not client().api.base_url.startswith("http+docker://localhost"):
                raise BadInput("the Docker engine is on another machine, and sandboxes need mounts. Unset DOCKER_HOST.")
        except DockerException:
            raise BadInput("no Docker engine answers. Start one, or check that you may use its socket.") from None
        with _as_bad_input("prepare the image"):
            if environment.docker_image:
                reference = version = pull(environment.docker_image)
            else:
                context = environment.build_context or DEFAULT_IMAGE
                default_files = [(DEFAULT_IMAGE / name).read_text() for name in ("Dockerfile", "requirements.txt")]
                version = digest(environment.build_files or default_files)
                reference = build(context, f"tieout-sandbox:{version[:16]}")
            return examine(reference, version, environment)

    def prepare_network(self) -> None:
        try:
            with _as_sandbox_failure():
                try_firewall(self._cache)
        except SandboxFailed as failure:
            raise BadInput(
                f"a container cannot be given `network: public` here ({failure}). The engine needs its default "
                f"bridge, a kernel with nftables, and leave to grant NET_ADMIN. {firewall.INSTEAD}"
            ) from None

    async def start(self, spec: SandboxSpec, command: Sequence[str], scratch: Path) -> "DockerContainer":
        began = time.time()
        container = await asyncio.to_thread(_start, spec, command, scratch)
        return DockerContainer(container, spec, scratch, self._cache, began)

    def has_image(self, reference: str) -> bool:
        with _as_bad_input("look for an image"), suppress(ImageNotFound):
            return bool(client().images.get(reference))
        return False

    def save_image(self, reference: str, archive: Path) -> None:
        with _as_bad_input("save an image"), archive.open("wb") as file:
            file.writelines(client().images.get(reference).save())

    def load_image(self, archive: Path) -> str:
        with _as_bad_input("load an image"), archive.open("rb") as file:
            return str(client().images.load(file)[0].id)

    def remove_leftovers(self, run_folder: Path) -> None:
        with suppress(DockerException, RequestException):
            for container in client().api.containers(all=True, filters={"label": f"{SCRATCH_LABEL}={run_folder}"}):
                client().api.remove_container(container["Id"], force=True, v=True)


class DockerContainer:
    def __init__(self, container: Container, spec: SandboxSpec, scratch: Path, cache: Path, began: float) -> None:
        self._container = container
        self._image = spec.image
        self._scratch = scratch
        self._cache = cache
        self._network: Network = "none"
        self._joined = "none"
        self._began = began
        self._refused_forks = 0

    async def is_up(self) -> bool:
        return await self._state("Running")

    async def stop(self) -> bool:
        return await _ask(self._stop)

    async def ran_out_of_memory(self) -> bool:
        # An older engine tells only once the container has ended.
        kills = await _ask(self._count, "oom_kill", "memory.events", "memory.oom_control")
        return await self._state("OOMKilled") if kills is None else kills > 0

    async def memory_monitor(self) -> bool:
        """The kernel keeps the limits. This only learns whether it has refused a process since the last look."""
        before = self._refused_forks
        counted = await _ask(self._count, "max", "pids.events")
        self._refused_forks = counted or before
        return self._refused_forks > before

    async def bytes_on_disk(self) -> int:
        listed = await _ask(client().api.containers, all=True, size=True, filters={"id": str(self._container.id)})
        size: int = sum(each.get("SizeRw", 0) for each in listed)
        return size if size >= 0 else await _ask(self._bytes_changed)

    def files(self, path: str) -> Iterator[FileEntry]:
        with _as_sandbox_failure():
            yield from files_in(self._container, path)

    def at_rest(self) -> AbstractAsyncContextManager[None]:
        """The engine reads from inside the container's root, so nothing need be stopped."""
        return nullcontext()

    async def put(self, files: Mapping[str, Path]) -> None:
        await _ask(copy_in, self._container, self._scratch, self._image, {}, files, files.keys())

    async def make_folders(self, paths: Sequence[str]) -> None:
        await _ask(copy_in, self._container, self._scratch, self._image, dict.fromkeys(paths, 0o755), {}, ())

    async def set_network(self, network: Network) -> None:
        if network != self._network:
            await _ask(self._set_network, network)

    async def start_as(self, user: str, command: Sequence[str], env: Mapping[str, str]) -> None:
        await _ask(self._container.exec_run, list(command), user=user, environment=dict(env), workdir="/", detach=True)

    async def remove(self) -> None:
        with suppress(DockerException, RequestException):
            await asyncio.to_thread(self._container.remove, force=True, v=True)

    async def _state(self, flag: str) -> bool:
        await _ask(self._container.reload)
        return bool(self._container.attrs["State"][flag])

    def _count(self, event: str, *files: str) -> int | None:
        """By its cgroup, in whichever of these files this version of cgroups has. None once that is gone."""
        for file in (folder / name for folder in self._cgroups for name in files):
            with suppress(OSError, KeyError):
                return int(dict(map(str.split, file.read_text().splitlines()))[event])
        return None

    @cached_property
    def _cgroups(self) -> list[Path]:
        """Empty where the engine's processes cannot be seen from here."""
        self._container.reload()
        with suppress(OSError):
            lines = Path(f"/proc/{self._container.attrs['State']['Pid']}/cgroup").read_text().splitlines()
            own = [line.split(":", 2) for line in lines if str(self._container.id) in line]
            return [Path(f"/sys/fs/cgroup/{kind}{group}") for _, kind, group in own if kind in ("", "memory", "pids")]
        return []

    def _bytes_changed(self) -> int:
        """Counted from inside, for when the engine has met a path past PATH_MAX and gives a size of -1."""
        tests = ["/", "-xdev", "-type", "f", "-newerct", f"@{self._began}", "-printf", "%s\\n"]
        _, sizes = self._container.exec_run([*toolkit.command("find"), *tests], user="0", workdir="/", stderr=False)
        assert isinstance(sizes, bytes)
        return sum(int(size) for size in sizes.split() if size.isdigit())

    def _set_network(self, network: Network) -> None:
        labels, api, joining = self._container.labels, client().api, "none"
        if has_internet(network):
            joining = load_firewall(self._container, network, self._cache, labels)
        if joining != self._joined:
            api.disconnect_container_from_network(str(self._container.id), self._joined)
            api.connect_container_to_network(str(self._container.id), joining)
        self._network, self._joined = network, joining

    def _stop(self) -> bool:
        was_up = False
        # The engine refuses to kill a container that has already ended.
        with suppress(APIError):
            self._container.kill()
            was_up = True
        self._container.wait(timeout=60)
        return was_up


async def _ask(call: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """Makes a blocking call to the engine, in a thread. Raises SandboxFailed."""
    with _as_sandbox_failure():
        return await asyncio.to_thread(call, *arguments, **options)


@contextmanager
def _as_sandbox_failure() -> Iterator[None]:
    try:
        yield
    except (DockerException, RequestException) as error:
        raise SandboxFailed(f"Docker: {explanation(error)}") from None


@contextmanager
def _as_bad_input(action: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, RequestException) as error:
        raise BadInput(f"Docker could not {action}: {explanation(error)}") from None


def _start(spec: SandboxSpec, command: Sequence[str], scratch: Path) -> Container:
    # A login shell may set its own PATH, but this folder is on every one.
    mounts = spec.mounts | {f"/usr/local/bin/{name}": file for name, file in spec.commands.items()}
    memory, largest_file = limits.memory_bytes(spec), limits.largest_file(spec)
    with _as_sandbox_failure():
        container = client().containers.create(
            spec.image.reference,
            entrypoint=list(command),
            user=spec.environment.user,
            working_dir=spec.image.workdir,
            device_requests=gpus(spec.environment),
            hostname="sandbox",
            network_mode="none",
            mounts=[Mount(inside, outside, "bind", read_only=True) for inside, outside in mounts.items()],
            tmpfs={HOME: "exec,mode=1777"},
            nano_cpus=int(min(spec.environment.cpus or DEFAULT_CPUS, os.cpu_count() or 1) * 1e9),
            mem_limit=memory,
            memswap_limit=memory,
            pids_limit=limits.MAX_PROCESSES,
            ulimits=[Ulimit(name="fsize", soft=largest_file, hard=largest_file)],
            # Packets from a raw socket would pass by the firewall.
            cap_drop=["MKNOD", "NET_RAW"],
            healthcheck={"test": ["NONE"]},
            log_config=LogConfig(type="none"),
            labels={SCRATCH_LABEL: str(scratch.parent)},
            # The host's proxy settings may hold a password.
            use_config_proxy=False,
        )
        try:
            files = {posixpath.join(WORKSPACE, path): source for path, source in spec.files.items()}
            executables = {posixpath.join(WORKSPACE, path) for path in spec.modes.executables}
            copy_in(container, scratch, spec.image, _folders(spec), files, executables)
            container.start()
        except BaseException:
            container.remove(force=True, v=True)
            raise
    return container


def _folders(spec: SandboxSpec) -> dict[str, int]:
    """Those that a sandbox starts with, each with its mode."""
    folders = dict.fromkeys(LOGS, 0o777) if spec.environment.as_in_harbor else {}
    # Where the image has chosen its working folder's owner, a Harbor task may depend on that.
    is_own = spec.environment.docker_image or spec.environment.build_context
    if not (is_own and spec.environment.as_in_harbor):
        folders |= dict.fromkeys({WORKSPACE, spec.image.workspace_folder}, 0o755)
    folders |= {posixpath.join(WORKSPACE, path): 0o755 for path in spec.modes.empty_folders}
    relative = (PurePosixPath(each) for each in (*spec.files, *spec.modes.empty_folders) if each[0] != "/")
    return folders | {f"{WORKSPACE}/{parent}": 0o755 for path in relative for parent in path.parents}
