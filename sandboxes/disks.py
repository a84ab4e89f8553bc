"""The disks that sandboxes write to. On a full one an agent's writes would fail, and it would be scored for that."""

from contextlib import suppress
from pathlib import Path

from tieout.domain.errors import RunFailed
from tieout.sandboxes.limits import full_disk
from tieout.sandboxes.protocol import Backend


def disks(backend: Backend, scratch: Path) -> list[Path]:
    """A folder on each."""
    if backend.name == "docker":
        from docker.errors import DockerException

        from tieout.sandboxes.docker_engine import engine_info, is_remote

        # With no engine, no sandbox starts, and that has its own message.
        with suppress(DockerException, OSError):
            # A remote engine's disk is watched through each sandbox's channel.
            return [scratch.parent, *([] if is_remote() else [Path(engine_info()["DockerRootDir"])])]
    return [scratch.parent]


def check_disks(backend: Backend, scratch: Path) -> None:
    for folder in disks(backend, scratch):
        if full := full_disk([folder]):
            raise RunFailed(f"{full}. Make room{' or set TMPDIR' if folder == scratch.parent else ''}.")
