"""What a kind of sandbox must provide. All the rest is common, and is in `sandbox.py`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from tieout.domain.environment import WORKSPACE as WORKSPACE
from tieout.domain.environment import Environment, Image
from tieout.domain.network import Network
from tieout.domain.task import Modes

DEFAULT_IMAGE = Path(__file__).with_name("image")
"""The folder that defines the default image, and the libraries of a bubblewrap sandbox."""


class SandboxFailed(Exception):
    """The sandbox would not start or stop. That is never the agent's fault."""


class TooLargeToList(Exception):
    """A backend that must read each file in order to pass it has given up, at this one."""

    def __init__(self, path: str, reason: str) -> None:
        self.path, self.reason = path, reason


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


class FileEntry(NamedTuple):
    """Something in a sandbox. A folder is one only where its path is too long for anything in it to be kept."""

    path: str
    """From the folder that was asked for. Empty where that is itself no folder."""
    size: int = 0
    content: IO[bytes] | None = None
    """None for anything but a regular file."""
    same_as: str | None = None
    """For a hard link, the earlier entry that has its content."""


class Container(Protocol):
    """One started sandbox."""

    async def is_up(self) -> bool: ...

    async def stop(self) -> bool:
        """Returns once every process inside has ended. False where the sandbox had already gone down."""

    async def ran_out_of_memory(self) -> bool:
        """Whether any process has been killed for that."""

    async def memory_monitor(self) -> bool:
        """Called several times a second, to keep limits that the kernel does not. Whether it has too many processes."""

    async def bytes_on_disk(self) -> int:
        """Of the files that it was given or has written. Raises SandboxFailed."""

    def files(self, path: str) -> Iterator[FileEntry]:
        """Read after `stop`, or inside `at_rest`. Links are never followed. May raise TooLargeToList."""

    def at_rest(self) -> AbstractAsyncContextManager[None]:
        """Inside it, files can be read safely. Afterwards the sandbox goes on, though its processes may not."""

    async def put(self, files: Mapping[str, Path]) -> None:
        """Copies files in, by absolute path, as the owner's to change and anyone's to read and run."""

    async def make_folders(self, paths: Sequence[str]) -> None:
        """By absolute path, as `put` would for a file in each. Asked only where a task's tests/ has an empty one."""

    async def set_network(self, network: Network) -> None:
        """Where it includes `public`, gives the internet and its listed addresses. Otherwise takes all away."""

    async def start_as(self, user: str, command: Sequence[str], env: Mapping[str, str]) -> None:
        """Starts a process from outside. Asked only where the image has an `own_user`."""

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
