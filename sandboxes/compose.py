"""Opens a sandbox together with the services of its compose file, each of which is a sandbox of its own."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from tieout.domain.compose import MAIN, Compose
from tieout.domain.environment import Environment
from tieout.domain.task import Modes
from tieout.sandboxes.paths import remove_tree
from tieout.sandboxes.protocol import Backend, Membership, RunsCompose, SandboxFailed, SandboxSpec
from tieout.sandboxes.sandbox import Sandbox, open_sandbox


@asynccontextmanager
async def open_project(
    backend: Backend, spec: SandboxSpec, files: Path, tools: Path, run_folder: Path
) -> AsyncIterator[Sandbox]:
    """The agent's sandbox, with its `services`. Their commands are not yet started. `files` has `compose.files`."""
    compose = spec.environment.compose
    assert compose
    if compose.host_paths is None:
        raise SandboxFailed("its compose file was not checked against what the sweep allows")
    assert isinstance(backend, RunsCompose)
    async with AsyncExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(dir=run_folder, prefix=""))
        stack.push_async_callback(asyncio.to_thread, remove_tree, scratch)
        project = await stack.enter_async_context(backend.project(compose, _volumes(compose, files), scratch))
        specs = {MAIN: spec}
        for name, service in compose.sidecars.items():
            environment = Environment.of_service(service, compose.folder)
            environment = environment.model_copy(update={"storage_mb": spec.environment.storage_mb})
            specs[name] = SandboxSpec(spec.image.services[name], environment, spec.network, runtime=spec.runtime)
        sandboxes = {}
        for name, each in specs.items():
            opening = open_sandbox(backend, _joined(each, Membership(name, compose, project), files), tools, run_folder)
            sandboxes[name] = await stack.enter_async_context(opening)
        main = sandboxes.pop(MAIN)
        main.services = sandboxes
        for sandbox in sandboxes.values():
            main.background(_pass_on_excess(sandbox, main))
        yield main


def _volumes(compose: Compose, files: Path) -> dict[str, Path | None]:
    """A task's folder needs one where a service may write to it, or where it is empty and so was not stored."""
    volumes: dict[str, Path | None] = {}
    for volume in (volume for service in compose.services.values() for volume in service.volumes):
        source = files / volume.source
        if volume.kind == "named" or (volume.kind == "task" and not source.exists()):
            volumes[volume.source] = None
        elif volume.kind == "task" and source.is_dir() and not volume.read_only:
            volumes[volume.source] = source
    return volumes


def _joined(spec: SandboxSpec, member: Membership, files: Path) -> SandboxSpec:
    """With those of its volumes that are ordinary mounts or copies."""
    mounts: dict[str, str] = {}
    copies: dict[str, Path] = {}
    for volume in member.service.volumes:
        if volume.kind == "host":
            if not (path := member.host_path(volume)).exists():
                raise SandboxFailed(f"{path} is to be mounted, and is not on this machine")
            mounts |= {volume.target: str(path)} if volume.read_only else {}
        elif volume.source not in member.project.volumes and volume.read_only:
            mounts[volume.target] = str(files / volume.source)
        elif volume.source not in member.project.volumes:
            copies[volume.target] = files / volume.source
    modes = spec.modes + Modes(executables=tuple(copies))
    return replace(spec, member=member, mounts=mounts | spec.mounts, files=spec.files | copies, modes=modes)


def excess_of_services(main: Sandbox) -> str | None:
    """Names a service that has passed one of its limits."""
    passed = (f"its service {name} {each.watch.excess}" for name, each in main.services.items() if each.watch.excess)
    return next(passed, None)


async def _pass_on_excess(service: Sandbox, main: Sandbox) -> None:
    await service.watch.exceeded.wait()
    if excess := excess_of_services(main):
        main.watch.stop_agent_for(excess)
