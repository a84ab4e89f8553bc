"""What a kind of sandbox must provide. All the rest is common, and is in `sandbox.py`.

Four things cross into a sandbox. A Container uploads (`put`) and downloads (`files`). A Channel spawns processes and
exposes the host's sockets. Where host and sandbox share a kernel, tieout makes the Channel from the mounts. Any other
kind of sandbox brings its own, and uploads what is in `mounts`.
"""

import typing
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from tieout.domain.compose import MAIN, Compose, Service, Volume
from tieout.domain.environment import WORKSPACE as WORKSPACE
from tieout.domain.environment import Environment, Image
from tieout.domain.network import Network
from tieout.domain.task import Modes
from tieout.sandboxes.process import Process

DEFAULT_IMAGE = Path(__file__).with_name("image")
"""The folder that defines the default image, and the libraries of a bubblewrap sandbox."""
IO = "/tieout/io"
"""Where a sandbox finds the sockets that are exposed to it."""
HOME = "/tieout/home"
"""Empty and writable in every sandbox."""
Order = Literal["kill", "exit"]
"""For process 1, which can obey with no room for another process: kill all the others, or end the sandbox."""


class SandboxFailed(Exception):
    """The sandbox would not start or stop. That is never the agent's fault."""


class SetupFailed(SandboxFailed):
    """What an agent needs in its sandbox is not ready. After a task's first step, the agent may be the cause."""


class TooLargeToList(Exception):
    """A backend that must read each file in order to pass it has given up, at this one."""

    def __init__(self, path: str, reason: str) -> None:
        self.path, self.reason = path, reason


@dataclass(frozen=True)
class Project:
    """What the sandboxes of one compose file share, for one try."""

    network: str | None = None
    addresses: dict[str, str] = field(default_factory=dict)
    """Of each service on that network."""
    volumes: dict[str, str] = field(default_factory=dict)
    """What the backend calls each, by its source."""


@dataclass(frozen=True)
class Membership:
    """Which service of a project a sandbox is."""

    name: str
    compose: Compose
    project: Project

    @property
    def service(self) -> Service:
        return self.compose.services[self.name]

    @property
    def is_sidecar(self) -> bool:
        return self.name != MAIN

    def host_path(self, volume: Volume) -> Path:
        assert self.compose.host_paths
        return self.compose.host_paths[volume.source]

    @property
    def names(self) -> list[tuple[str, str]]:
        """Each service that it can reach, with each name that leads there."""
        services = self.compose.services
        return [(peer, name) for peer in self.compose.peers_of(self.name) for name in (peer, *services[peer].aliases)]


@dataclass(frozen=True)
class SandboxSpec:
    """What one sandbox is to hold."""

    image: Image
    environment: Environment = field(default_factory=Environment)
    network: Network = "none"
    """At the start. Unless it includes `public`, the sandbox itself has none, and a proxy is its way out."""
    files: dict[str, Path] = field(default_factory=dict)
    """Copied in: the path, absolute or under /workspace, and the file on the host."""
    mounts: dict[str, str] = field(default_factory=dict)
    """Read-only: the path in the sandbox, and the path on the host."""
    commands: dict[str, str] = field(default_factory=dict)
    """Put on the PATH: the command's name, and its file on the host."""
    modes: Modes = field(default_factory=Modes)
    """Which of `files` can be executed, and the empty folders that are made beside them."""
    runtime: str | None = None
    """Only for a backend that `HasRuntimes`."""
    member: Membership | None = None
    """Only for a backend that `RunsCompose`."""


class FileEntry(NamedTuple):
    """Something in a sandbox. A folder is one only where its path is too long for anything in it to be kept."""

    path: str
    """From the folder that was asked for. Empty where that is itself no folder."""
    size: int = 0
    content: typing.IO[bytes] | None = None
    """None for anything but a regular file."""
    same_as: str | None = None
    """For a hard link, the earlier entry that has its content."""


class Channel(Protocol):
    """How processes and connections cross into one sandbox. Its methods raise SandboxFailed."""

    full_disk: str | None
    """Says so while the disk of the sandbox's own machine has no room."""

    async def spawn(self, script: str, user: str | None, env: Mapping[str, str]) -> Process:
        """Starts a bash script in a process group of its own. With no `user` it is the agent's, and has no `env`."""

    async def expose(self, socket: Path) -> None:
        """From now on, a unix socket of the same name in the sandbox's IO folder leads to this one of the host."""

    def order(self, order: Order) -> None: ...


class Container(Protocol):
    """One started sandbox. One that cannot mount the host's pipes also has the attribute `channel`, a Channel."""

    async def is_up(self) -> bool: ...

    async def stop(self) -> bool:
        """Returns once every process inside has ended. False where the sandbox had already gone down."""

    async def ran_out_of_memory(self) -> bool:
        """Whether any process has been killed for that."""

    async def enforce_limits(self) -> bool:
        """Called several times a second, to keep limits that the kernel does not. Whether it has too many processes."""

    async def bytes_on_disk(self) -> int:
        """Of the files that it was given or has written. Raises SandboxFailed."""

    def files(self, path: str) -> Iterator[FileEntry]:
        """Downloads. Read after `stop`, or inside `at_rest`. Links are never followed. May raise TooLargeToList."""

    def at_rest(self) -> AbstractAsyncContextManager[None]:
        """Inside it, files can be read safely. Afterwards the sandbox goes on, though its processes may not."""

    async def put(self, files: Mapping[str, Path]) -> None:
        """Uploads files, by absolute path, as the owner's to change and anyone's to read and run."""

    async def make_folders(self, paths: Sequence[str]) -> None:
        """By absolute path, as `put` would for a file in each. Asked only where a task's tests/ has an empty one."""

    async def set_network(self, network: Network) -> None:
        """Where it includes `public`, gives the internet and its listed addresses. Otherwise takes all away."""

    async def start_as(self, user: str, command: Sequence[str], env: Mapping[str, str]) -> None:
        """Starts a process from outside. Asked only where the image has an `own_user`, and only by a Channel."""

    async def remove(self) -> None: ...


class Backend(Protocol):
    """A kind of sandbox. It is made once for a run, and a copy goes to each worker."""

    name: str

    def __init__(self, cache: Path, private: Sequence[Path]) -> None:
        """`private` lists the host's folders that no sandbox may see."""

    def prepare(self, environment: Environment) -> Image:
        """Does once what all the environment's sandboxes need. Raises BadInput where they cannot run here."""

    def prepare_network(self) -> None:
        """Does once what `network: public` needs. Raises BadInput where it cannot be held to the internet here."""

    async def start(self, spec: SandboxSpec, command: Sequence[str], scratch: Path) -> Container:
        """Starts `command` as process 1, with no network. `scratch` is this sandbox's own. Raises SandboxFailed."""

    def remove_leftovers(self, run_folder: Path) -> None:
        """Removes the sandboxes that had their `scratch` in this folder, where their worker died first."""


@runtime_checkable
class RunsCompose(Protocol):
    """A backend that can run the services of a compose file."""

    def prepare_service(self, environment: Environment) -> Image:
        """As `prepare`, for an image that need have no shell. It has its own `command`."""

    def project(
        self, compose: Compose, volumes: Mapping[str, Path | None], scratch: Path
    ) -> AbstractAsyncContextManager[Project]:
        """`volumes` has the folder that each starts as a copy of, if any. All is removed at the end of the block."""


@runtime_checkable
class HasRuntimes(Protocol):
    """A backend that honours a sweep's `runtime`."""

    def prepare_runtime(self, runtime: str, has_network: bool) -> None:
        """Raises BadInput where sandboxes cannot run on it."""
