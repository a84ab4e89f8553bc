"""One sandbox's Docker container: how it is made, and what can be done with it.

The workspace is the container's own, copied in and out as an archive. A folder of the host would fill with files
that belong to the image's user, which the host's user could neither read nor remove.
"""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    nullcontext,
    suppress,
)
from functools import cached_property
from http import HTTPStatus
from pathlib import Path, PurePosixPath

from docker.errors import APIError
from docker.models.containers import Container
from docker.types import LogConfig, Mount, Ulimit

from tieout.domain.environment import WORKSPACE
from tieout.domain.errors import BadInput
from tieout.domain.network import Network, has_internet
from tieout.domain.records import Json
from tieout.domain.verifier import LOGS
from tieout.sandboxes import docker_compose, limits, relay, toolkit
from tieout.sandboxes.archives import copy_in
from tieout.sandboxes.docker_engine import (
    as_sandbox_failure,
    ask,
    client,
    engine_info,
    files_in,
    gpus,
    labels_of,
)
from tieout.sandboxes.docker_network import load_firewall
from tieout.sandboxes.docker_relay import RelayChannel
from tieout.sandboxes.docker_runtime import (
    KEEPS_TMP_ON_DISK,
    ProcessCounter,
    check_runtime,
    for_gvisor,
    is_gvisor,
    needs_roots_rights,
)
from tieout.sandboxes.protocol import HOME, FileEntry, SandboxFailed, SandboxSpec

DEFAULT_CPUS = 2


class DockerContainer:
    """A started sandbox, as the Container protocol asks for it. `removal` undoes all that was made for it."""

    def __init__(
        self,
        container: Container,
        spec: SandboxSpec,
        scratch: Path,
        cache: Path,
        began: float,
        channel: RelayChannel | None,
        removal: AsyncExitStack,
    ) -> None:
        self.channel = channel
        self._container = container
        self._spec = spec
        self._image = spec.image
        self._scratch = scratch
        self._cache = cache
        self._removal = removal
        self._network: Network | None = None if spec.member and spec.member.project.network else "none"
        self._joined = ["none"]
        self._began = began
        self._refused_forks = 0
        self._counter = ProcessCounter(container) if is_gvisor(spec.runtime) else None

    async def is_up(self) -> bool:
        return await self._state("Running") and self._is_connected

    async def stop(self) -> bool:
        return await ask(self._stop) and self._is_connected

    async def ran_out_of_memory(self) -> bool:
        # An older engine tells only once the container has ended.
        kills = await self._count("oom_kill", "memory.events", "memory.oom_control")
        return await self._state("OOMKilled") if kills is None else kills > 0

    async def enforce_limits(self) -> bool:
        """The kernel keeps the limits. This only learns whether it has refused a process since the last look."""
        if self._counter:
            return await ask(self._counter.has_too_many)
        before = self._refused_forks
        counted = await self._count("max", "pids.events")
        self._refused_forks = counted or before
        return self._refused_forks > before

    async def bytes_on_disk(self) -> int:
        listed = await ask(client().api.containers, all=True, size=True, filters={"id": str(self._container.id)})
        size: int = sum(each.get("SizeRw", 0) for each in listed)
        return size if size >= 0 else await ask(self._bytes_changed)

    def files(self, path: str) -> Iterator[FileEntry]:
        with as_sandbox_failure():
            yield from files_in(self._container, path)

    def at_rest(self) -> AbstractAsyncContextManager[None]:
        """The engine reads from inside the container's root, so nothing need be stopped."""
        return nullcontext()

    async def put(self, files: Mapping[str, Path]) -> None:
        await ask(copy_in, self._container, self._scratch, self._image, {}, files, files.keys())

    async def make_folders(self, paths: Sequence[str]) -> None:
        await ask(copy_in, self._container, self._scratch, self._image, dict.fromkeys(paths, 0o755), {}, ())

    async def set_network(self, network: Network) -> None:
        if network != self._network:
            await ask(self._set_network, network)

    async def start_as(self, user: str, command: Sequence[str], env: Mapping[str, str]) -> None:
        options: Json = {"user": user, "environment": dict(env), "privileged": needs_roots_rights(self._spec, user)}
        await ask(self._container.exec_run, list(command), workdir="/", detach=True, **options)

    async def remove(self) -> None:
        await self._removal.aclose()

    @property
    def _is_connected(self) -> bool:
        return not self.channel or self.channel.is_open

    async def _state(self, flag: str) -> bool:
        await ask(self._container.reload)
        return bool(self._container.attrs["State"][flag])

    async def _count(self, event: str, *files: str) -> int | None:
        """By its cgroup. None once that is gone."""
        if self.channel:
            return await self.channel.count(event, files) if self.channel.is_open else None
        return await ask(lambda: relay.count(self._cgroups, event, files))

    @cached_property
    def _cgroups(self) -> list[Path]:
        """Empty where the engine's processes cannot be seen from here."""
        self._container.reload()
        with suppress(OSError):
            listing = Path(f"/proc/{self._container.attrs['State']['Pid']}/cgroup").read_text()
            return relay.cgroup_folders(listing, str(self._container.id), "/sys/fs/cgroup")
        return []

    def _bytes_changed(self) -> int:
        """Counted from inside, for when the engine has met a path past PATH_MAX and gives a size of -1."""
        tests = ["/", "-xdev", "-type", "f", "-newerct", f"@{self._began}", "-printf", "%s\\n"]
        _, sizes = self._container.exec_run([*toolkit.command("find"), *tests], user="0", workdir="/", stderr=False)
        assert isinstance(sizes, bytes)
        return sum(int(size) for size in sizes.split() if size.isdigit())

    def _set_network(self, network: Network) -> None:
        """The firewall comes first, and then the networks."""
        member, api, id = self._spec.member, client().api, str(self._container.id)
        reach = "none" if member and member.compose.is_cut_off(member.name) else network
        joining: dict[str, str | None] = {}
        peers = []
        if member and member.project.network and member.service.networks:
            joining[member.project.network] = member.project.addresses[member.name]
            peers = [member.project.addresses[peer] for peer in member.compose.peers_of(member.name)]
        if peers or has_internet(reach):
            _check_runtime(self._spec, has_network=True)
            if bridge := load_firewall(self._container, reach, peers, self._cache, self._container.labels):
                joining[bridge] = None
        if peers:
            # Its firewall shuts a bridge off. On leaving one, Docker would take its peers out of /etc/hosts.
            joining |= {each: None for each in self._joined if each != "none"}
        joining = joining or {"none": None}
        for each in set(self._joined) - set(joining):
            api.disconnect_container_from_network(id, each)
        for each, address in joining.items():
            if each not in self._joined:
                api.connect_container_to_network(id, each, ipv4_address=address)
        self._network, self._joined = network, list(joining)

    def _stop(self) -> bool:
        try:
            self._container.kill()
            was_up = True
        except APIError as error:
            # The engine refuses to kill a container that has ended. It also complains where gVisor is slow to die.
            was_up = is_gvisor(self._spec.runtime) and error.status_code != HTTPStatus.CONFLICT
        self._container.wait(timeout=60)
        return was_up


def _check_runtime(spec: SandboxSpec, has_network: bool) -> None:
    """Each machine of a cluster has an engine of its own."""
    try:
        if spec.runtime:
            check_runtime(spec.runtime, has_network)
    except BadInput as error:
        raise SandboxFailed(str(error)) from None


def mounts_of(spec: SandboxSpec) -> dict[str, str]:
    # A login shell may set its own PATH, but this folder is on every one.
    return spec.mounts | {f"/usr/local/bin/{name}": file for name, file in spec.commands.items()}


def start_container(spec: SandboxSpec, command: Sequence[str], scratch: Path) -> Container:
    _check_runtime(spec, has_network=False)
    memory, largest_file = limits.memory_bytes(spec), limits.largest_file(spec)
    options: Json = {
        "entrypoint": list(command),
        "runtime": spec.runtime,
        "user": spec.environment.user,
        "working_dir": spec.image.workdir,
        "device_requests": gpus(spec.environment),
        "hostname": "sandbox",
        "network_mode": "none",
        "mounts": [Mount(inside, outside, "bind", read_only=True) for inside, outside in mounts_of(spec).items()],
        "tmpfs": {HOME: "exec,mode=1777"},
        "nano_cpus": int(min(spec.environment.cpus or DEFAULT_CPUS, engine_info()["NCPU"]) * 1e9),
        "mem_limit": memory,
        "memswap_limit": memory,
        "pids_limit": limits.MAX_PROCESSES,
        "ulimits": [Ulimit(name="fsize", soft=largest_file, hard=largest_file)],
        # Packets from a raw socket would pass by the firewall.
        "cap_drop": ["MKNOD", "NET_RAW"],
        "healthcheck": {"test": ["NONE"]},
        "log_config": LogConfig(type="none"),
        "labels": labels_of(scratch.parent),
        # The host's proxy settings may hold a password.
        "use_config_proxy": False,
    }
    if is_gvisor(spec.runtime):
        options = for_gvisor(options, scratch)
    options = docker_compose.as_member(options, spec.member) if spec.member else options
    container = client().containers.create(spec.image.reference, **options)
    try:
        files = {posixpath.join(WORKSPACE, path): source for path, source in spec.files.items()}
        executables = {posixpath.join(WORKSPACE, path) for path in spec.modes.executables}
        if (folders := _folders(spec)) or files:
            copy_in(container, scratch, spec.image, folders, files, executables)
        container.start()
    except BaseException:
        container.remove(force=True, v=True)
        raise
    return container


def _folders(spec: SandboxSpec) -> dict[str, int]:
    """Those that a sandbox starts with, each with its mode."""
    folders = {KEEPS_TMP_ON_DISK: 0o755} if is_gvisor(spec.runtime) else {}
    if spec.member and spec.member.is_sidecar:
        return {} if spec.member.service.read_only else folders
    folders |= dict.fromkeys(LOGS, 0o777) if spec.environment.as_in_harbor else {}
    # Where the image has chosen its working folder's owner, a Harbor task may depend on that.
    is_own = spec.environment.docker_image or spec.environment.build_context
    if not (is_own and spec.environment.as_in_harbor):
        folders |= dict.fromkeys({WORKSPACE, spec.image.workspace_folder}, 0o755)
    folders |= {posixpath.join(WORKSPACE, path): 0o755 for path in spec.modes.empty_folders}
    relative = (PurePosixPath(each) for each in (*spec.files, *spec.modes.empty_folders) if each[0] != "/")
    return folders | {f"{WORKSPACE}/{parent}": 0o755 for path in relative for parent in path.parents}
