"""The Docker engine, and how an image is fetched or built and then examined."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import docker
import structlog
from docker.errors import APIError, BuildError, ImageNotFound
from docker.models.containers import Container
from docker.types import DeviceRequest, LogConfig

from tieout.domain.environment import Environment, HealthCheck, Image
from tieout.domain.errors import BadInput
from tieout.domain.records import Json, content_digest
from tieout.sandboxes.archives import read_archive
from tieout.sandboxes.protocol import FileEntry

# Prints the ids that the image's user really has, with nothing but the shell's built-in commands.
WHO_AM_I = 'while read -r key id rest; do case $key in Uid:|Gid:) echo "$id";; esac; done </proc/self/status'
NO_SUCH_PATH = "not a directory|too many (links|levels)|name too long"

log = structlog.get_logger()


@cache
def client() -> docker.DockerClient:
    return docker.from_env(max_pool_size=64, timeout=300)


def explanation(error: Exception) -> str:
    return str(getattr(error, "explanation", None) or error)


def pull(name: str) -> str:
    try:
        image = client().images.get(name)
    except ImageNotFound:
        log.info(f"Pulling the image {name}", show=True)
        image = client().images.pull(name)
    return str(image.id)


def build(context: Path, tag: str) -> str:
    with suppress(ImageNotFound):
        return str(client().images.get(tag).id)
    log.info(f"Building the image {tag} from {context}", show=True)
    try:
        image, _ = client().images.build(path=str(context.resolve()), tag=tag, rm=True, forcerm=True)
    except BuildError as error:
        output = "".join(line.get("stream", "") for line in error.build_log if isinstance(line, dict))
        raise BadInput(f"{context / 'Dockerfile'} does not build: {error.msg}\n{output[-800:]}".strip()) from None
    return str(image.id)


def examine(reference: str, version: str, environment: Environment) -> Image:
    """Runs the image once, which shows that it has a shell, who its user is, and what its workspace holds."""
    config = client().images.get(reference).attrs["Config"] or {}
    image = Image(
        reference=reference,
        version=version,
        workdir=posixpath.normpath(environment.workdir or config.get("WorkingDir") or "/"),
        own_user=config.get("User") or "0",
        entrypoint=config.get("Entrypoint") or (),
        healthcheck=_health_check(config),
    )
    command, network = ["/bin/sh", "-c", WHO_AM_I], "none"
    with run_once(reference, command, network, user=environment.user, device_requests=gpus(environment)) as container:
        container.wait()
        user, group = map(int, container.logs(stderr=False).split())
        entries = files_in(container, image.workspace_folder)
        files = {entry.path: content_digest(entry.content.read()) for entry in entries if entry.content}
    return image.model_copy(update={"user": user, "group": group, "workspace": files})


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
    """The image's HEALTHCHECK, with Docker's defaults. Its times are in nanoseconds."""
    written = config.get("Healthcheck") or {}
    kind, *command = written.get("Test") or ["NONE"]
    if kind == "NONE":
        return None
    return HealthCheck(
        command=shlex.join(command) if kind == "CMD" else command[0],
        interval_sec=(written.get("Interval") or 30e9) / 1e9,
        timeout_sec=(written.get("Timeout") or 30e9) / 1e9,
        start_period_sec=(written.get("StartPeriod") or 0) / 1e9,
        # Docker waits one interval before its first look.
        retries=(written.get("Retries") or 3) + 1,
    )
