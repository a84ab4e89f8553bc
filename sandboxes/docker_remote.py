"""What takes the place of mounts on a Docker engine that has none of our files: uploads into volumes.

Large ones, such as a harness, go once into a volume that a run's sandboxes share. Small ones go into the sandbox's.
"""

import fcntl
import os
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from docker.models.containers import Container
from docker.types import LogConfig, Mount, Ulimit

from tieout.domain.records import digest
from tieout.sandboxes import relay, toolkit, toolkit_files
from tieout.sandboxes.archives import uploading
from tieout.sandboxes.docker_build import build
from tieout.sandboxes.docker_engine import client, labels_of, name_for
from tieout.sandboxes.protocol import IO, SandboxFailed

RELAY_IMAGE = Path(__file__).with_name("relay_image")
SMALL_BYTES = 2**20


@cache
def relay_image() -> str:
    return build(RELAY_IMAGE, f"tieout-relay:{digest((RELAY_IMAGE / 'Dockerfile').read_text())[:16]}")


def create_relay(scratch: Path) -> Container:
    volumes = {relay.OWN: name_for(scratch), relay.SHARED: name_for(scratch.parent)}
    for name in volumes.values():
        client().api.create_volume(name, labels=labels_of(scratch.parent))
    mounts = [Mount(inside, name) for inside, name in volumes.items()]
    return client().containers.create(
        relay_image(),
        entrypoint=["python3", "-I", "-S", "-c", Path(relay.__file__).read_text()],
        # Without `detach`, the engine closes this input when our connection ends.
        stdin_open=True,
        network_mode="none",
        cgroupns="host",
        mounts=[*mounts, Mount(relay.CGROUPS, "/sys/fs/cgroup", "bind", read_only=True)],
        cap_drop=["ALL"],
        ulimits=[Ulimit(name="nofile", soft=8192, hard=8192)],
        log_config=LogConfig(type="none"),
        labels=labels_of(scratch.parent),
        use_config_proxy=False,
    )


def upload_mounts(container: Container, mounts: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """The same mounts, from paths on the engine's machine. `container` is the sandbox's relay."""
    places = {each["Destination"]: each["Source"] for each in container.attrs["Mounts"]}

    def upload(inside: str, source: Path) -> tuple[str, str]:
        if inside == IO:
            return relay.OWN, "io"
        if inside == toolkit.MOUNT:
            _once(scratch.parent, "toolkit", lambda: _make_toolkit(container))
            return relay.SHARED, "toolkit"
        name = digest(str(source), source.stat().st_mtime_ns, inside)[:24]
        if _is_small(source):
            _upload(container, source, relay.OWN, name, scratch)
            return relay.OWN, name
        _once(scratch.parent, name, lambda: _upload(container, source, relay.SHARED, name, scratch))
        return relay.SHARED, name

    uploaded = {inside: upload(inside, Path(source).resolve()) for inside, source in mounts.items()}
    return {inside: f"{places[volume]}/{name}" for inside, (volume, name) in uploaded.items()}


def _once(run_folder: Path, name: str, do: Callable[[], None]) -> None:
    """Among all the workers of a run."""
    with (run_folder / f"uploaded-{name}").open("a+") as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        if not os.fstat(note.fileno()).st_size:
            do()
            note.write("done")


def _make_toolkit(container: Container) -> None:
    """From the relay's own programs, which suit the engine's processor whatever this machine is."""
    script = Path(toolkit_files.__file__).read_text()
    status, said = container.exec_run(["python3", "-I", "-S", "-c", script, f"{relay.SHARED}/toolkit"])
    if status:
        assert isinstance(said, bytes)
        raise SandboxFailed(f"the toolkit could not be made on the engine: {said.decode(errors='replace')[-300:]}")


def _is_small(source: Path) -> bool:
    size = source.stat().st_size
    for path in source.rglob("*") if source.is_dir() else ():
        if (size := size + path.lstat().st_size) > SMALL_BYTES:
            break
    return size <= SMALL_BYTES


def _upload(container: Container, source: Path, folder: str, name: str, scratch: Path) -> None:
    """Owners and modes are kept, as a mount would show them."""
    with uploading(container, folder, scratch) as tar:
        tar.add(source, name)
