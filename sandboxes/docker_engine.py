"""The Docker engine, and how an image is fetched and examined."""

import asyncio
import io
import os
import platform
import posixpath
import re
import shlex
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import docker
import structlog
from docker.errors import APIError, DockerException, ImageNotFound
from docker.models.containers import Container
from docker.types import DeviceRequest, LogConfig
from requests import RequestException

from tieout.domain.environment import Environment, HealthCheck, Image
from tieout.domain.records import Json, content_digest, digest
from tieout.sandboxes.archives import read_archive
from tieout.sandboxes.protocol import FileEntry, SandboxFailed

# Prints the ids that the image's user really has, with nothing but the shell's built-in commands.
WHO_AM_I = 'while read -r key id rest; do case $key in Uid:|Gid:) echo "$id";; esac; done </proc/self/status'
NO_SUCH_PATH = "not a directory|too many (links|levels)|name too long"
EMPTY_IMAGE = "tieout-empty"
SCRATCH_LABEL = "tieout.scratch"

P = ParamSpec("P")
T = TypeVar("T")
log = structlog.get_logger()


@cache
def client() -> docker.DockerClient:
    return docker.from_env(max_pool_size=64, timeout=300)


@cache
def engine_info() -> Json:
    return dict(client().info())


def engine_socket() -> str | None:
    """The path of the engine's unix socket. None where it is reached over TCP."""
    api = client().api
    return getattr(api.get_adapter(api.base_url), "socket_path", None)


def is_remote() -> bool:
    """Whether the engine cannot share our pipes: it is reached over a network, or runs in a virtual machine."""
    is_socket = client().api.base_url == "http+docker://localhost"
    return not is_socket or engine_info()["KernelVersion"] != platform.release()


def labels_of(run_folder: Path) -> dict[str, str]:
    """For all that a run makes on the engine, so that it can be removed after a kill."""
    return {SCRATCH_LABEL: str(run_folder)}


def name_for(folder: Path) -> str:
    """For a volume or network that lasts as long as this scratch folder."""
    return f"tieout-{digest(platform.node(), str(folder))[:20]}"


async def ask(call: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """Makes a blocking call to the engine, in a thread. Raises SandboxFailed."""
    with as_sandbox_failure():
        return await asyncio.to_thread(call, *arguments, **options)


@contextmanager
def as_sandbox_failure() -> Iterator[None]:
    try:
        yield
    except (DockerException, RequestException) as error:
        raise SandboxFailed(f"Docker: {explanation(error)}") from None


def explanation(error: Exception) -> str:
    return str(getattr(error, "explanation", None) or error)


def pull(name: str) -> str:
    try:
        image = client().images.get(name)
    except ImageNotFound:
        log.info(f"Pulling the image {name}", show=True)
        image = client().images.pull(name)
    return str(image.id)


def empty_image() -> str:
    with suppress(ImageNotFound):
        return str(client().images.get(EMPTY_IMAGE).id)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("empty"))
    client().api.import_image_from_data(archive.getvalue(), repository=EMPTY_IMAGE)
    return str(client().images.get(EMPTY_IMAGE).id)


def describe(reference: str, version: str, environment: Environment) -> Image:
    """From the image's settings alone."""
    config = client().images.get(reference).attrs["Config"] or {}
    return Image(
        reference=reference,
        version=version,
        workdir=posixpath.normpath(environment.workdir or config.get("WorkingDir") or "/"),
        own_user=config.get("User") or "0",
        entrypoint=config.get("Entrypoint") or (),
        command=config.get("Cmd") or (),
        healthcheck=_health_check(config),
    )


def examine(image: Image, environment: Environment) -> Image:
    """Runs the image once, which shows that it has a shell, who its user is, and what its workspace holds."""
    reference = image.reference
    command, network = ["/bin/sh", "-c", WHO_AM_I], "none"
    with run_once(reference, command, network, user=environment.user, device_requests=gpus(environment)) as container:
        container.wait()
        user, group = map(int, container.logs(stderr=False).split())
        entries = files_in(container, image.workspace_folder)
        files = {entry.path: content_digest(entry.content.read()) for entry in entries if entry.content}
    return image.model_copy(update={"user": user, "group": group, "workspace": files, "command": ()})


@contextmanager
def run_once(image: str, command: list[str], network: str, **options: Any) -> Iterator[Container]:
    """A started container whose output can be read, and which is removed at the end of the block."""
    options |= {"working_dir": "/", "log_config": LogConfig(type="json-file"), "use_config_proxy": False}
    container = client().containers.create(image, entrypoint=command, network_mode=network, **options)
    try:
        container.start()
        yield container
    finally:
        container.remove(force=True, v=True)


def files_in(container: Container, path: str) -> Iterator[FileEntry]:
    api = client().api
    # The engine locks a container until its archive is read or closed, and `get_archive` has no way to close one.
    url = f"{api.base_url}/v{api.api_version}/containers/{container.id}/archive"
    headers = {"Accept-Encoding": "identity"}
    with api.get(url, params={"path": os.fsencode(path)}, headers=headers, stream=True, timeout=api.timeout) as reply:
        if reply.ok:
            yield from read_archive(reply.iter_content(2**16))
        elif reply.status_code == 404 or re.search(NO_SUCH_PATH, reply.text):
            # An agent may have removed what is asked for. That the container is gone is another matter.
            container.reload()
        else:
            raise APIError(reply.reason, reply, reply.text)


def gpus(environment: Environment) -> list[DeviceRequest]:
    return [DeviceRequest(count=environment.gpus, capabilities=[["gpu"]])] if environment.gpus else []


def _health_check(config: Json) -> HealthCheck | None:
    written = config.get("Healthcheck") or {}
    kind, *command = written.get("Test") or ["NONE"]
    if kind == "NONE":
        return None
    return HealthCheck.as_in_docker(written, shlex.join(command) if kind == "CMD" else command[0])
