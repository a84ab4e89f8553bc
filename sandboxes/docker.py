"""Sandboxes as Docker containers.

The workspace is the container's own, copied in and out as an archive. A folder of the host would fill with files
that belong to the image's user, which the host's user could neither read nor remove.
"""

import asyncio
import io
import os
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO, Any

import docker
import structlog
from docker.errors import APIError, BuildError, DockerException, ImageNotFound, NotFound
from docker.models.containers import Container
from docker.types import LogConfig, Mount
from requests import RequestException

from domain.attempt import Image
from domain.errors import BadInput
from domain.records import content_digest, digest
from domain.task import Environment
from sandboxes.protocol import DEFAULT_IMAGE, WORKSPACE, Entry, Layout, SandboxFailed
from sandboxes.sandbox import HOME

DEFAULT_CPUS = 2
DEFAULT_MEMORY_MB = 4096
MAX_PROCESSES = 1024
SCRATCH_LABEL = "tieout.scratch"

# Prints the ids that the image's user really has, with nothing but the shell's built-in commands.
WHO_AM_I = 'while read -r key id rest; do case $key in Uid:|Gid:) echo "$id";; esac; done </proc/self/status'

log = structlog.get_logger()


@cache
def _client() -> docker.DockerClient:
    return docker.from_env(max_pool_size=64, timeout=300)


class Docker:
    name = "docker"

    def __init__(self, cache: Path, private: Sequence[Path]) -> None:
        """A container sees nothing of the host but its mounts, so there is nothing to hide."""

    def prepare(self, environment: Environment) -> Image:
        try:
            if not _client().api.base_url.startswith("http+docker://localhost"):
                raise BadInput("the Docker engine is on another machine, and sandboxes need mounts. Unset DOCKER_HOST.")
        except DockerException:
            raise BadInput("no Docker engine answers. Start one, or check that you may use its socket.") from None
        try:
            if environment.docker_image:
                reference = version = _pull(environment.docker_image)
            else:
                context = environment.build_context or DEFAULT_IMAGE
                default_files = [(DEFAULT_IMAGE / name).read_text() for name in ("Dockerfile", "requirements.txt")]
                version = digest(environment.build_files or default_files)
                reference = _build(context, f"tieout-sandbox:{version[:16]}")
            return _examine(reference, version)
        except (DockerException, RequestException) as error:
            raise BadInput(f"Docker could not prepare the image: {_explanation(error)}") from None

    async def start(self, layout: Layout, command: Sequence[str], scratch: Path) -> "DockerContainer":
        return await asyncio.to_thread(_start, layout, command, scratch)

    def remove_leftovers(self, run_folder: Path) -> None:
        with suppress(DockerException, RequestException):
            for container in _client().api.containers(all=True, filters={"label": f"{SCRATCH_LABEL}={run_folder}"}):
                _client().api.remove_container(container["Id"], force=True, v=True)


class DockerContainer:
    def __init__(self, container: Container) -> None:
        self._container = container

    async def stop(self) -> bool:
        return await asyncio.to_thread(self._stop)

    async def ran_out_of_memory(self) -> bool:
        with _as_sandbox_failure():
            await asyncio.to_thread(self._container.reload)
        return bool(self._container.attrs["State"]["OOMKilled"])

    def workspace(self) -> Iterator[Entry]:
        with _as_sandbox_failure():
            yield from _workspace(self._container)

    async def remove(self) -> None:
        with suppress(DockerException, RequestException):
            await asyncio.to_thread(self._container.remove, force=True, v=True)

    def _stop(self) -> bool:
        was_up = False
        with _as_sandbox_failure():
            # The engine refuses to kill a container that has already ended.
            with suppress(APIError):
                self._container.kill()
                was_up = True
            self._container.wait(timeout=60)
        return was_up


@contextmanager
def _as_sandbox_failure() -> Iterator[None]:
    try:
        yield
    except (DockerException, RequestException) as error:
        raise SandboxFailed(f"Docker: {_explanation(error)}") from None


def _explanation(error: Exception) -> str:
    return str(getattr(error, "explanation", None) or error)


def _pull(name: str) -> str:
    try:
        image = _client().images.get(name)
    except ImageNotFound:
        log.info(f"Pulling the image {name}", show=True)
        image = _client().images.pull(name)
    return str(image.id)


def _build(context: Path, tag: str) -> str:
    with suppress(ImageNotFound):
        return str(_client().images.get(tag).id)
    log.info(f"Building the image {tag} from {context}", show=True)
    try:
        image, _ = _client().images.build(path=str(context.resolve()), tag=tag, rm=True, forcerm=True)
    except BuildError as error:
        output = "".join(line.get("stream", "") for line in error.build_log if isinstance(line, dict))
        raise BadInput(f"{context / 'Dockerfile'} does not build: {error.msg}\n{output[-800:]}".strip()) from None
    return str(image.id)


def _examine(reference: str, version: str) -> Image:
    """Runs the image once, which shows that it has a shell, who its user is, and what its workspace holds."""
    container = _client().containers.create(
        reference,
        entrypoint=["/bin/sh", "-c", WHO_AM_I],
        network_mode="none",
        working_dir="/",
        log_config=LogConfig(type="json-file"),
    )
    try:
        container.start()
        container.wait()
        user, group = map(int, container.logs(stderr=False).split())
        files = {entry.path: content_digest(entry.content.read()) for entry in _workspace(container) if entry.content}
    finally:
        container.remove(force=True, v=True)
    return Image(reference=reference, version=version, user=user, group=group, workspace=files)


def _start(layout: Layout, command: Sequence[str], scratch: Path) -> DockerContainer:
    memory = f"{layout.environment.memory_mb or DEFAULT_MEMORY_MB}m"
    with _as_sandbox_failure():
        container = _client().containers.create(
            layout.image.reference,
            entrypoint=list(command),
            working_dir="/",
            hostname="sandbox",
            network_mode="bridge" if layout.network == "public" else "none",
            mounts=[Mount(inside, outside, "bind", read_only=True) for inside, outside in layout.mounts.items()],
            tmpfs={HOME: "exec,mode=1777"},
            nano_cpus=int(min(layout.environment.cpus or DEFAULT_CPUS, os.cpu_count() or 1) * 1e9),
            mem_limit=memory,
            memswap_limit=memory,
            pids_limit=MAX_PROCESSES,
            cap_drop=["MKNOD", "NET_RAW"],
            healthcheck={"test": ["NONE"]},
            log_config=LogConfig(type="none"),
            labels={SCRATCH_LABEL: str(scratch.parent)},
            # The host's proxy settings may hold a password.
            use_config_proxy=False,
        )
        try:
            with tempfile.TemporaryFile(dir=scratch) as archive:
                _write_archive(layout, archive)
                container.put_archive("/", archive)
            container.start()
        except BaseException:
            container.remove(force=True, v=True)
            raise
    return DockerContainer(container)


def _write_archive(layout: Layout, archive: IO[bytes]) -> None:
    def member(path: PurePosixPath, **fields: Any) -> tarfile.TarInfo:
        info = tarfile.TarInfo(str(WORKSPACE.lstrip("/") / path))
        for name, value in {
            "uid": layout.image.user,
            "gid": layout.image.group,
            "mtime": int(time.time()),
            **fields,
        }.items():
            setattr(info, name, value)
        return info

    folders = {PurePosixPath(), *(parent for path in layout.files for parent in PurePosixPath(path).parents)}
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for folder in sorted(folders):
            tar.addfile(member(folder, type=tarfile.DIRTYPE, mode=0o755))
        for path, source in layout.files.items():
            with source.open("rb") as content:
                tar.addfile(member(PurePosixPath(path), size=source.stat().st_size), content)
    archive.seek(0)


def _workspace(container: Container) -> Iterator[Entry]:
    try:
        chunks, _ = container.get_archive(WORKSPACE)
    except NotFound:
        # An agent may have removed its workspace. That the container is gone is another matter.
        container.reload()
        return
    with tarfile.open(fileobj=io.BufferedReader(_Stream(chunks)), mode="r|") as tar:
        for member in tar:
            path = member.name.partition("/")[2]
            if member.isfile():
                yield Entry(path, member.size, tar.extractfile(member))
            elif member.islnk():
                yield Entry(path, same_as=member.linkname.partition("/")[2])
            elif not member.isdir():
                yield Entry(path)


class _Stream(io.RawIOBase):
    """Chunks as a file, so that an archive is never held whole."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._chunk.readinto(buffer):
            return count
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)
