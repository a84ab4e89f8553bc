"""The other machines of a cluster, as the driver sees them. Each is sent what its work needs, once."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import structlog
import zstandard

from tieout.domain.attempt import Attempt, Image
from tieout.domain.records import digest
from tieout.domain.task import Environment, Task, TaskStep
from tieout.orchestrator.cluster import shipping
from tieout.orchestrator.cluster.actors import Pool
from tieout.orchestrator.cluster.grader import Grader
from tieout.orchestrator.cluster.node import Node, libreoffice, this_version
from tieout.orchestrator.cluster.ray_calls import called_through_ray, start_actor
from tieout.orchestrator.cluster.routes import RemoteRoute
from tieout.orchestrator.cluster.worker import Machine, Worker
from tieout.orchestrator.execution.gradings import GradingJob
from tieout.orchestrator.execution.tries import RunTry
from tieout.orchestrator.planning.settings import RunSettings
from tieout.sandboxes.graders import graders_environment
from tieout.sandboxes.protocol import Backend

CHUNK_BYTES = 16 * 2**20

T = TypeVar("T")
Verified = TypeVar("Verified", Task, TaskStep)
RunGrading = Callable[[], Awaitable[list[str]]]
log = structlog.get_logger()


class Once:
    """Does each thing once, however many ask for it and whenever they do. What failed is done again."""

    def __init__(self) -> None:
        self._begun: dict[Hashable, asyncio.Task[Any]] = {}

    def __call__(self, key: Hashable, do: Callable[[], Coroutine[Any, Any, T]]) -> Awaitable[T]:
        begun = self._begun.get(key)
        if not begun or (begun.done() and (begun.cancelled() or begun.exception())):
            self._begun[key] = asyncio.create_task(do())
        return self._begun[key]


class Archives:
    """What the driver's machine has packed for the others. It is kept all run, since they join at any time."""

    def __init__(self, scratch: Path, backend: Backend) -> None:
        self._scratch = scratch
        self._backend = backend
        self._once = Once()

    async def of_path(self, path: str) -> tuple[str, Path]:
        archive = self._scratch / digest(path)
        return await self._once(path, lambda: asyncio.to_thread(shipping.pack_path, Path(path), archive)), archive

    async def of_image(self, reference: str) -> Path:
        archive = self._scratch / digest(reference)
        assert isinstance(self._backend, shipping.MovesImages)
        await self._once(reference, partial(asyncio.to_thread, self._backend.save_image, reference, archive))
        return archive

    async def prepared(self, environment: Environment) -> Image:
        return await self._once(digest(environment), lambda: asyncio.to_thread(self._backend.prepare, environment))


class OtherMachine:
    """A machine of the cluster, as the driver sees it."""

    def __init__(
        self, node_id: str, settings: RunSettings, coordinator: RemoteRoute | None, archives: Archives
    ) -> None:
        self.actor = start_actor(Node, node_id)
        self.workers: Pool | None = None
        self.graders: Pool | None = None
        self._node = cast(Node, called_through_ray(self.actor))
        self._node_id = node_id
        self._settings = settings
        self._coordinator = coordinator
        self._archives = archives
        self._once = Once()

    async def take(self, attempt: Attempt) -> RunTry:
        """Raises ActorLost where the machine is gone or unfit."""
        await self._once("open", self._open)
        await self._node.check()
        if attempt.task.needs_firewall(self._settings.written.network):
            await self._once("network", self._node.prepare_network)
        mounts = {inside: str(await self._path(path)) for inside, path in attempt.installation.mounts.items()}
        image = await self._image(attempt.conditions.image, attempt.task.environment)
        # A step's separate verifier runs within the try, and so on this machine.
        steps = [await self._with_verifiers_image(step) for step in attempt.task.steps]
        there = {
            "task": attempt.task.model_copy(update={"steps": tuple(steps)}),
            "installation": attempt.installation.model_copy(update={"mounts": mounts}),
            "conditions": attempt.conditions.model_copy(update={"image": image}),
        }
        # A served data room reads its documents in sandboxes of the graders' image.
        readers = await self._own_image(graders_environment()) if attempt.task.room else None
        assert self.workers
        return partial(self.workers.run, attempt.model_copy(update=there), readers_image=readers)

    async def take_grading(self, job: GradingJob) -> RunGrading | None:
        """None where it would read documents otherwise than the driver's machine does. Raises as `take` does."""
        await self._node.check()
        on_bubblewrap = job.needs_readers and self._settings.backend.name == "bubblewrap"
        if on_bubblewrap and await self._once("office", self._node.libreoffice) != libreoffice():
            return None
        if job.task.grading_needs_firewall:
            await self._once("network", self._node.prepare_network)
        readers = await self._own_image(graders_environment()) if job.needs_readers else None
        there = job._replace(task=await self._with_verifiers_image(job.task))
        assert self.graders
        return partial(self.graders.run, there, readers_image=readers)

    def stop(self) -> None:
        for pool in filter(None, (self.workers, self.graders)):
            pool.stop()

    async def try_out(self) -> None:
        """Does all that a first attempt would need, with no `coordinator` and so no worker. Raises as `take` does."""
        await self._once("open", self._open)
        await self._node.check()
        await self._own_image(Environment())

    async def _with_verifiers_image(self, verified: Verified) -> Verified:
        if not ((verifier := verified.verifier) and verifier.image and verifier.environment):
            return verified
        image = await self._image(verifier.image, verifier.environment)
        return verified.model_copy(update={"verifier": verifier.model_copy(update={"image": image})})

    async def _own_image(self, environment: Environment) -> Image:
        return await self._image(await self._archives.prepared(environment), environment)

    async def _open(self) -> None:
        settings = self._settings
        kind = type(settings.backend)
        backend, scratch, home, cpus = await self._node.open(this_version(), kind, settings.private)
        self._settings = replace(settings, backend=backend, toolkit=await self._path(str(settings.toolkit)))
        if self._coordinator:
            machine = Machine(self._node_id, self._settings, scratch, home, cpus)
            self.workers = Pool(Worker, machine, self._coordinator, 1)
            self.graders = Pool(Grader, machine, self._coordinator)

    async def _path(self, path: str) -> Path:
        async def ship() -> Path:
            key, archive = await self._archives.of_path(path)
            if found := await self._node.find_path(key):
                return found
            await self._send(key, archive, path)
            return await self._node.unpack_path(key)

        return await self._once(("path", Path(path).resolve()), ship)

    async def _image(self, image: Image, environment: Environment) -> Image:
        async def ship() -> str:
            reference = image.reference
            if self._settings.backend.name == "bubblewrap":
                reference = str(await self._path(reference))
            elif not isinstance(self._settings.backend, shipping.MovesImages):
                reference = await self._node.prepare(environment)
            elif not await self._node.has_image(reference):
                await self._send(digest(reference), await self._archives.of_image(reference), reference)
                reference = await self._node.unpack_image(digest(reference))
            await self._node.try_image(image.model_copy(update={"reference": reference}), self._settings.toolkit)
            return reference

        services = {name: await self._image(each, environment) for name, each in image.services.items()}
        reference = await self._once(("image", image.reference), ship)
        return image.model_copy(update={"reference": reference, "services": services})

    async def _send(self, key: str, archive: Path, what: str) -> None:
        log.info("sending", node=self._node_id, what=what, bytes=archive.stat().st_size)
        await self._node.discard(key)
        with archive.open("rb") as file:
            while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                await self._node.receive(key, await asyncio.to_thread(zstandard.compress, chunk))
