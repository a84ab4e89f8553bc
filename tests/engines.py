"""The Docker engines that `.ci/docker` starts."""

import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import docker

from tieout.sandboxes import docker_engine, docker_network, docker_remote

REMOTE_SOCKET = Path(os.environ.get("DOCKER_HOST", "").removeprefix("unix://")).parent / "remote/docker.sock"


def remote_engine():
    return docker.DockerClient(f"unix://{REMOTE_SOCKET}") if REMOTE_SOCKET.is_socket() else None


def forget_the_engine():
    """For a test that changes DOCKER_HOST, which a real process never does."""
    for cached in (
        docker_engine.client,
        docker_engine.engine_info,
        docker_network._engines_resolvers,
        docker_remote.relay_image,
    ):
        cached.cache_clear()


@contextmanager
def forwarded(socket, listen="TCP4-LISTEN:0", through=()):
    """Gives a loopback port that leads to a unix socket."""
    command = [*through, "socat", "-d", "-d", "-lf", "/dev/stdout", f"{listen},bind=127.0.0.1,fork,nodelay,backlog=128"]
    with subprocess.Popen([*command, f"UNIX-CONNECT:{socket}"], stdout=subprocess.PIPE, text=True) as socat:
        try:
            port = next(found[1] for line in socat.stdout if (found := re.search(r"listening on .*:(\d+)", line)))
            with subprocess.Popen(["cat"], stdin=socat.stdout, stdout=subprocess.DEVNULL) as drain:
                try:
                    yield port
                finally:
                    drain.kill()
        finally:
            socat.kill()


def left_on(engine, run_folders):
    """The containers, networks and volumes of runs that had their scratch folders under this one."""
    api = engine.api
    found = [*api.containers(all=True), *api.networks(), *(api.volumes()["Volumes"] or ())]
    return [each for each in found if (each["Labels"] or {}).get("tieout.scratch", "").startswith(f"{run_folders}/")]
