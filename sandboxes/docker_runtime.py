"""Sandboxes on another Docker runtime: whether it is set up as they need, and what differs on gVisor."""

import re
import shlex
import time
from pathlib import Path, PurePosixPath

from docker.models.containers import Container
from docker.types import Mount, Ulimit

from tieout.domain.errors import BadInput
from tieout.domain.records import Json
from tieout.sandboxes import limits, toolkit
from tieout.sandboxes.docker_engine import client, engine_info, labels_of, name_for
from tieout.sandboxes.protocol import IO, SandboxSpec

GVISOR_FLAGS = {
    # A sandbox's pipes and sockets are the host's.
    "host-fifo": "open",
    "host-uds": "open",
    # Without these, the engine would not see the agent's files, nor a verifier its tests.
    "overlay2": "none",
    "file-access": "shared",
}
NETWORK_FLAGS = {"network": "host"}
"""gVisor's own network stack takes no interface after its start, and would pass by the firewall. With this it uses
the container's network namespace, not the machine's."""
GVISORS_THREADS = 512
TOO_MANY = 77
KEEPS_TMP_ON_DISK = "/tmp/.tieout"
"""Over an empty /tmp, gVisor mounts a folder in its own memory, from which nothing could be collected."""


def is_gvisor(runtime: str | None) -> bool:
    if not runtime:
        return False
    return "runsc" in runtime + PurePosixPath(engine_info()["Runtimes"].get(runtime, {}).get("path", "")).name


def check_runtime(runtime: str, has_network: bool) -> None:
    """Raises BadInput."""
    runtimes = engine_info()["Runtimes"]
    needed = GVISOR_FLAGS | (NETWORK_FLAGS if has_network else {})
    flags = " ".join(f"--{name}={value}" for name, value in ({"network": "none"} | needed).items())
    install = f"sudo runsc install --runtime={shlex.quote(runtime)} -- {flags}"
    remedy = f"On the engine's machine, run `{install}` and restart Docker."
    if runtime not in runtimes:
        known = f"It has {', '.join(sorted(runtimes))}."
        raise BadInput(f"the Docker engine has no runtime '{runtime}'. {remedy if is_gvisor(runtime) else known}")
    given = dict(re.findall(r"(?:^| )--?([\w-]+)[= ](?!-)(\S+)", " ".join(runtimes[runtime].get("runtimeArgs") or ())))
    if is_gvisor(runtime) and (lacking := [name for name, value in needed.items() if given.get(name) != value]):
        why = ", which a public network or compose services need" if lacking == [*NETWORK_FLAGS] else ""
        raise BadInput(f"the runtime '{runtime}' is not set up with --{lacking[0]}={needed[lacking[0]]}{why}. {remedy}")


def needs_roots_rights(spec: SandboxSpec, user: str) -> bool:
    """Docker 20.10 gives a further process the capabilities of the container's user, and on gVisor root stays
    without any. It could then not clear a reward that the agent had left. They are rights over gVisor's kernel only."""
    own = spec.environment.user or spec.image.own_user or "0"
    is_root, is_roots = (each.partition(":")[0] in ("0", "root") for each in (user, own))
    return is_root and not is_roots and is_gvisor(spec.runtime)


def io_volume(scratch: Path) -> str:
    return f"{name_for(scratch)}-io"


def for_gvisor(options: Json, scratch: Path) -> Json:
    """An ordinary sandbox's options for `containers.create`, changed to suit."""
    # gVisor opens no pipe for writing on a mount that it knows to be read-only. So the kernel alone is told.
    (source,) = [each["Source"] for each in options["mounts"] if each["Target"] == IO]
    bind = {"type": "none", "o": "bind,ro", "device": source}
    client().api.create_volume(io_volume(scratch), driver_opts=bind, labels=labels_of(scratch.parent))
    mounts = [each for each in options["mounts"] if each["Target"] != IO]
    most = 2 * limits.MAX_PROCESSES
    return options | {
        "mounts": [*mounts, Mount(IO, io_volume(scratch), no_copy=True)],
        # The cgroup counts gVisor's own threads, and it dies if one is refused. So gVisor must refuse first.
        "pids_limit": GVISORS_THREADS + 4 * most,
        "ulimits": [*options["ulimits"], Ulimit(name="nproc", soft=most, hard=most)],
    }


class ProcessCounter:
    """Only gVisor knows a sandbox's processes and threads, so they are counted from inside.

    No count is waited for, since the engine may never answer for a sandbox that dies meanwhile.
    """

    def __init__(self, container: Container) -> None:
        self._container = container
        self._began = time.monotonic()
        self._counting: str | None = None

    def has_too_many(self) -> bool:
        """By the last count, if that has ended."""
        api = client().api
        if self._counting:
            if (status := api.exec_inspect(self._counting)["ExitCode"]) is not None:
                self._counting = None
            return bool(status == TOO_MANY)
        if time.monotonic() > self._began + limits.DISK_SECONDS:
            script = f"set -- /proc/[0-9]*/task/*; (($# <= {limits.MAX_PROCESSES} + 1)) || exit {TOO_MANY}"
            self._began = time.monotonic()
            api.exec_start(
                counting := api.exec_create(str(self._container.id), toolkit.bash(script))["Id"], detach=True
            )
            self._counting = counting
        return False
