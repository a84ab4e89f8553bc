"""The Docker backend: it prepares images, starts sandboxes as containers, and removes what a run has left."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import (
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from dataclasses import replace
from functools import partial
from pathlib import Path

from docker.errors import APIError, DockerException, ImageNotFound
from requests import RequestException

from tieout.domain.compose import Compose
from tieout.domain.environment import Environment, Image
from tieout.domain.errors import BadInput
from tieout.domain.records import digest
from tieout.sandboxes import docker_compose, docker_remote, firewall
from tieout.sandboxes.docker_build import build
from tieout.sandboxes.docker_container import DockerContainer, mounts_of, start_container
from tieout.sandboxes.docker_engine import (
    SCRATCH_LABEL,
    as_sandbox_failure,
    ask,
    client,
    describe,
    engine_info,
    examine,
    explanation,
    is_remote,
    name_for,
    pull,
)
from tieout.sandboxes.docker_network import try_firewall
from tieout.sandboxes.docker_relay import RelayChannel
from tieout.sandboxes.docker_runtime import (
    check_runtime,
    io_volume,
)
from tieout.sandboxes.protocol import DEFAULT_IMAGE, Project, SandboxFailed, SandboxSpec


class Docker:
    name = "docker"

    def __init__(self, cache: Path, private: Sequence[Path]) -> None:
        """A container sees nothing of the host but its mounts, so there is nothing to hide."""
        self._cache = cache

    def prepare(self, environment: Environment) -> Image:
        image = self.prepare_service(environment)
        with _as_bad_input("prepare the image"):
            return examine(image, environment)

    def prepare_service(self, environment: Environment) -> Image:
        if os.environ.get("DOCKER_HOST", "").startswith("ssh:"):
            raise BadInput("DOCKER_HOST cannot be ssh://. Forward the engine's socket with `ssh -L`, and use tcp://.")
        try:
            engine_info()
        except (DockerException, RequestException):
            raise BadInput("no Docker engine answers. Start one, or check that you may use its socket.") from None
        with _as_bad_input("prepare the image"):
            if is_remote():
                docker_remote.relay_image()
            if environment.docker_image:
                reference = version = pull(environment.docker_image)
            else:
                context = environment.build_context or DEFAULT_IMAGE
                default_files = [(DEFAULT_IMAGE / name).read_text() for name in ("Dockerfile", "requirements.txt")]
                version = digest(environment.build_files or default_files, *filter(None, [environment.build]))
                reference = build(context, f"tieout-sandbox:{version[:16]}", environment.build)
            return describe(reference, version, environment)

    def prepare_runtime(self, runtime: str, has_network: bool) -> None:
        with _as_bad_input("list its runtimes"):
            check_runtime(runtime, has_network)

    def prepare_network(self) -> None:
        try:
            with as_sandbox_failure():
                try_firewall(self._cache)
        except SandboxFailed as failure:
            raise BadInput(
                f"a container cannot be given `network: public` here ({failure}). The engine needs its default "
                f"bridge, a kernel with nftables, and leave to grant NET_ADMIN. {firewall.INSTEAD}"
            ) from None

    async def start(self, spec: SandboxSpec, command: Sequence[str], scratch: Path) -> "DockerContainer":
        began, channel = time.time(), None
        async with AsyncExitStack() as stack:
            if await ask(is_remote):
                stack.push_async_callback(_remove, client().api.remove_volume, name_for(scratch))
                beside = await ask(docker_remote.create_relay, scratch)
                stack.push_async_callback(_remove, beside.remove, force=True)
                channel = await RelayChannel.attach(beside)
                stack.push_async_callback(channel.close)
                await ask(beside.start)
                await channel.wait_until_ready()
                mounts = await ask(docker_remote.upload_mounts, beside, mounts_of(spec), scratch)
                spec = replace(spec, mounts=mounts, commands={})
            if spec.runtime:
                stack.push_async_callback(_remove, client().api.remove_volume, io_volume(scratch))
            container = await ask(start_container, spec, command, scratch)
            stack.push_async_callback(_remove, container.remove, force=True, v=True)
            started = DockerContainer(container, spec, scratch, self._cache, began, channel, stack.pop_all())
            if channel:
                channel.sandbox, channel.sandbox_id = started, str(container.id)
            return started

    @asynccontextmanager
    async def project(
        self, compose: Compose, volumes: Mapping[str, Path | None], scratch: Path
    ) -> AsyncIterator[Project]:
        try:
            yield await ask(docker_compose.create_project, compose, volumes, scratch)
        finally:
            await asyncio.to_thread(docker_compose.remove_project, scratch, volumes)

    def has_image(self, reference: str) -> bool:
        with _as_bad_input("look for an image"), suppress(ImageNotFound):
            return bool(client().images.get(reference))
        return False

    def save_image(self, reference: str, archive: Path) -> None:
        with _as_bad_input("save an image"), archive.open("wb") as file:
            file.writelines(client().images.get(reference).save())

    def load_image(self, archive: Path) -> str:
        with _as_bad_input("load an image"), archive.open("rb") as file:
            return str(client().images.load(file)[0].id)

    def remove_leftovers(self, run_folder: Path) -> None:
        with suppress(DockerException, RequestException):
            api, filters = client().api, {"label": f"{SCRATCH_LABEL}={run_folder}"}
            removals = [
                *(
                    partial(api.remove_container, each["Id"], force=True, v=True)
                    for each in api.containers(all=True, filters=filters)
                ),
                *(partial(api.remove_network, each["Id"]) for each in api.networks(filters=filters)),
                *(partial(api.remove_volume, each["Name"]) for each in api.volumes(filters=filters)["Volumes"] or ()),
            ]
            for remove in removals:
                with suppress(APIError):
                    remove()


@contextmanager
def _as_bad_input(action: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, RequestException) as error:
        raise BadInput(f"Docker could not {action}: {explanation(error)}") from None


async def _remove(remove: Callable[..., object], *arguments: object, **options: object) -> None:
    """What cannot be removed now is removed at the end of the run."""
    with suppress(SandboxFailed):
        await ask(remove, *arguments, **options)
