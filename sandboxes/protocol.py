"""What a kind of sandbox must provide. All the rest is common, and is in `sandbox.py`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from domain.attempt import Image
from domain.task import Environment, Network

WORKSPACE = "/workspace"
DEFAULT_IMAGE = Path(__file__).with_name("image")
"""The folder that defines the default image, and the libraries of a bubblewrap sandbox."""


class SandboxFailed(Exception):
    """The sandbox would not start or stop. That is never the agent's fault."""


@dataclass(frozen=True)
class Layout:
    """What one sandbox is to hold."""

    image: Image
    environment: Environment = field(default_factory=Environment)
    network: Network = "none"
    files: dict[str, Path] = field(default_factory=dict)
    """Copied in: the path under the workspace, and the file on the host."""
    mounts: dict[str, str] = field(default_factory=dict)
    """Read-only: the path in the sandbox, and the path on the host."""


class Entry(NamedTuple):
    """Something in a workspace, other than a folder."""

    path: str
    size: int = 0
    content: IO[bytes] | None = None
    """None for anything but a regular file."""
    same_as: str | None = None
    """For a hard link, the earlier entry that has its content."""


class Container(Protocol):
    """One started sandbox."""

    async def stop(self) -> bool:
        """Returns once every process inside has ended. False where the sandbox had already gone down."""

    async def ran_out_of_memory(self) -> bool:
        """Asked after `stop`."""

    def workspace(self) -> Iterator[Entry]:
        """Read after `stop`. Links are never followed."""

    async def remove(self) -> None: ...


class Backend(Protocol):
    """A kind of sandbox. It is made once for a run, and a copy goes to each worker."""

    name: str

    def __init__(self, cache: Path, private: Sequence[Path]) -> None:
        """`private` lists the host's folders that no sandbox may see."""

    def prepare(self, environment: Environment) -> Image:
        """Does once what all the environment's sandboxes need. Raises BadInput where they cannot run here."""

    async def start(self, layout: Layout, command: Sequence[str], scratch: Path) -> Container:
        """Starts `command` as process 1. `scratch` is a folder of this sandbox's own. Raises SandboxFailed."""

    def remove_leftovers(self, run_folder: Path) -> None:
        """Removes the sandboxes that had their `scratch` in this folder, where their worker died first."""
