"""Places attempts on the machines of a Ray cluster, and sends each machine what its attempts need, once."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import ray
import structlog
import zstandard
from ray.util.placement_group import PlacementGroup

from tieout.domain.attempt import Attempt, Image
from tieout.domain.errors import BadInput, RunFailed
from tieout.domain.records import digest
from tieout.domain.task import Environment, TaskStep
from tieout.orchestrator.cluster import shipping
from tieout.orchestrator.cluster.actors import Actors, Machine, Pool, Worker
from tieout.orchestrator.cluster.node import Node, this_build
from tieout.orchestrator.cluster.ray_calls import called_through_ray, result, start_actor
from tieout.orchestrator.cluster.routes import LocalRoute, Relay, RemoteRoute
from tieout.orchestrator.cluster.unhealthy import UnhealthyNodes
from tieout.orchestrator.execution.tries import RunTry
from tieout.orchestrator.planning.settings import RunSettings
from tieout.orchestrator.scheduling.channel import ActorLost
from tieout.sandboxes.graders import graders_environment
from tieout.sandboxes.protocol import Backend

# Claimed for a task that names none. Attempts mostly wait for their model.
USUAL_CPUS, USUAL_MEMORY_MB = 0.25, 512
CHUNK_BYTES = 16 * 2**20
CLEAN_UP_SECONDS = 20

T = TypeVar("T")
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
        steps = [await self._with_image(step) for step in attempt.task.steps]
        there = {
            "task": attempt.task.model_copy(update={"steps": tuple(steps)}),
            "installation": attempt.installation.model_copy(update={"mounts": mounts}),
            "conditions": attempt.conditions.model_copy(update={"image": image}),
        }
        # A served data room reads its documents in sandboxes of the graders' image.
        readers = await self._own_image(graders_environment()) if attempt.task.room else None
        assert self.workers
        return partial(self.workers.run, attempt.model_copy(update=there), readers_image=readers)

    async def try_out(self) -> None:
        """Does all that a first attempt would need, with no `coordinator` and so no worker. Raises as `take` does."""
        await self._once("open", self._open)
        await self._node.check()
        await self._own_image(Environment())

    async def _with_image(self, step: TaskStep) -> TaskStep:
        """A step's separate verifier runs within the try, and so on this machine."""
        if not (step.verifier.image and step.verifier.environment):
            return step
        image = await self._image(step.verifier.image, step.verifier.environment)
        return step.model_copy(update={"verifier": step.verifier.model_copy(update={"image": image})})

    async def _own_image(self, environment: Environment) -> Image:
        return await self._image(await self._archives.prepared(environment), environment)

    async def _open(self) -> None:
        settings = self._settings
        kind = type(settings.backend)
        backend, scratch, home, cpus = await self._node.open(this_build(), kind, settings.private)
        self._settings = replace(settings, backend=backend, toolkit=await self._path(str(settings.toolkit)))
        if self._coordinator:
            self.workers = Pool(
                Worker, Machine(self._node_id, self._settings, scratch, home, cpus), self._coordinator, 1
            )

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


class Cluster(Actors):
    """A run's actors, with workers on the cluster's machines."""

    def __init__(self, settings: RunSettings, scratch: Path, coordinator: LocalRoute) -> None:
        super().__init__(settings, scratch, coordinator, to_run=0)
        self._coordinator = RemoteRoute(start_actor(Relay, self.here.node_id, coordinator, max_restarts=-1))
        self._archives = Archives(scratch, settings.backend)
        self._machines: dict[str, OtherMachine] = {}
        self._replaced: list[OtherMachine] = []
        self._unhealthy = UnhealthyNodes()
        self._waited_for: set[str] = set()

    @asynccontextmanager
    async def place(self, attempt: Attempt) -> AsyncIterator[RunTry]:
        """Ray holds the attempt's CPU and memory, so its other jobs and its autoscaler know of them."""
        environment = attempt.task.environment
        claim = {"CPU": environment.cpus or USUAL_CPUS, "memory": (environment.memory_mb or USUAL_MEMORY_MB) * 2**20}
        claim |= {"GPU": environment.gpus} if environment.gpus else {}
        while True:
            barred = self._unhealthy.barred
            avoided = [{"ray.io/node-id": f"!in({','.join(barred)})"}] if barred else None
            group = ray.util.placement_group([claim], bundle_label_selector=avoided)
            try:
                node_id = await self._node_of(group, claim, barred)
                if node_id and (run_try := await self._take(node_id, attempt)):
                    log.info("placed", attempt=attempt.id, node=node_id)
                    yield run_try
                    return
            finally:
                ray.util.remove_placement_group(group)

    def stop(self) -> None:
        super().stop()
        machines = [*self._replaced, *self._machines.values()]
        for machine in machines:
            if machine.workers:
                machine.workers.stop()
        if closing := [machine.actor.close.remote() for machine in machines]:
            with suppress(KeyboardInterrupt):
                ray.wait(closing, num_returns=len(closing), timeout=CLEAN_UP_SECONDS)

    async def _node_of(self, group: PlacementGroup, claim: dict[str, float], avoided: set[str]) -> str | None:
        """None where the machine was lost just now, or where one that the group avoids may be asked again."""
        ready = asyncio.create_task(result(group.ready()))
        try:
            while (await asyncio.wait([ready], timeout=1))[1]:
                self._explain_wait(claim)
                if avoided - self._unhealthy.barred:
                    return None
            await ready
        finally:
            ready.cancel()
        return str(ray.util.placement_group_table(group)["bundles_to_node_id"][0]) or None

    async def _take(self, node_id: str, attempt: Attempt) -> RunTry | None:
        if node_id == self.here.node_id:
            return partial(self.workers.run, attempt)
        if node_id in self._unhealthy.barred:
            return None
        if node_id not in self._machines:
            self._machines[node_id] = OtherMachine(node_id, self.here.settings, self._coordinator, self._archives)
        machine = self._machines[node_id]
        try:
            run_try = await machine.take(attempt)
        except BadInput as error:
            raise RunFailed(f"what {attempt.agent.name} needs could not be packed: {error}") from None
        except ActorLost as lost:
            has_died = not isinstance(lost.__cause__, ray.exceptions.RayTaskError)
            if has_died and self._machines.get(node_id) is machine:
                # Its workers may still be carrying attempts.
                self._replaced.append(self._machines.pop(node_id))
            if self._unhealthy.add(node_id, str(lost)):
                log.warning(f"The machine {_address(node_id)} gets no attempts until it is fit: {lost}", show=True)
            return None
        if self._unhealthy.remove(node_id):
            log.info(f"The machine {_address(node_id)} takes attempts again.", show=True)
        return run_try

    def _explain_wait(self, claim: dict[str, float]) -> None:
        """Waiting for other attempts needs no word. Waiting for a machine that may never come does."""
        large_enough = [
            each["NodeID"]
            for each in _nodes()
            if each["Alive"] and all(each["Resources"].get(name, 0) >= amount for name, amount in claim.items())
        ]
        if reason := self._unhealthy.hopeless(large_enough):
            raise RunFailed(f"no machine is fit to run attempts: {reason} The same command does the rest.")
        if set(large_enough) - self._unhealthy.barred:
            return
        size = f"{claim['CPU']:g} CPU and {claim['memory'] / 2**20:g} MB"
        size += f" with {claim['GPU']} GPU" if "GPU" in claim else ""
        if size not in self._waited_for:
            self._waited_for.add(size)
            log.warning(f"No usable machine has {size}. Waiting for one to join; Ctrl-C stops.", show=True)


def _address(node_id: str) -> str:
    return next((each["NodeManagerAddress"] for each in _nodes() if each["NodeID"] == node_id), "")


def _nodes() -> list[dict[str, Any]]:
    return list(ray.nodes())  # type: ignore[no-untyped-call]
