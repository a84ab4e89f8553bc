"""Places attempts and gradings on the machines of a Ray cluster."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import ray
import structlog

from tieout.domain.attempt import Attempt
from tieout.domain.errors import BadInput, RunFailed
from tieout.orchestrator.cluster.actors import Actors
from tieout.orchestrator.cluster.machines import Archives, OtherMachine, RunGrading
from tieout.orchestrator.cluster.portable import can_be_graded_anywhere
from tieout.orchestrator.cluster.ray_calls import nodes, start_actor
from tieout.orchestrator.cluster.reservations import Claim, Reservations
from tieout.orchestrator.cluster.routes import LocalRoute, RelayActor, RemoteRoute
from tieout.orchestrator.cluster.unhealthy import UnhealthyNodes
from tieout.orchestrator.execution.gradings import GradingJob
from tieout.orchestrator.execution.tries import RunTry
from tieout.orchestrator.planning.settings import RunSettings
from tieout.orchestrator.scheduling.channel import ActorLost

# Claimed for a task that names none. Attempts mostly wait for their model.
USUAL_CPUS, USUAL_MEMORY_MB = 0.25, 512
CLEAN_UP_SECONDS = 20
HEAD_START = 4
"""A try is graded where it ran, and its task's files already are, unless another machine has this many fewer."""

T = TypeVar("T")
log = structlog.get_logger()


class Cluster(Actors):
    """A run's actors, with workers and graders on the cluster's machines."""

    def __init__(self, settings: RunSettings, scratch: Path, coordinator: LocalRoute) -> None:
        super().__init__(settings, scratch, coordinator, to_run=0)
        relay = start_actor(RelayActor, self.here.node_id, coordinator, max_restarts=-1)
        self._coordinator = RemoteRoute(relay, coordinator.location)
        self._archives = Archives(scratch, settings.backend)
        self._machines: dict[str, OtherMachine] = {}
        self._replaced: list[OtherMachine] = []
        self._unhealthy = UnhealthyNodes()
        self._reservations: dict[Claim, Reservations] = {}
        self._waited_for: set[Claim] = set()
        self._ran_on: dict[str, str] = {}
        """By attempt, the machine of its last try, until it is graded."""
        self._grading: Counter[str] = Counter()
        self._lacks_an_image = False

    @asynccontextmanager
    async def place(self, attempt: Attempt) -> AsyncIterator[RunTry]:
        environment = attempt.task.environment
        claim = Claim(environment.cpus or USUAL_CPUS, environment.memory_mb or USUAL_MEMORY_MB, environment.gpus or 0)
        if claim not in self._reservations:
            self._reservations[claim] = Reservations(claim, self._unhealthy, partial(self._explain_wait, claim))
        while True:
            async with self._reservations[claim].room() as node_id:
                if run_try := await self._take(node_id, attempt):
                    log.info("placed", attempt=attempt.id, node=node_id)
                    self._ran_on[attempt.id] = node_id
                    yield run_try
                    return

    async def grade(self, job: GradingJob) -> list[str]:
        """Gradings claim nothing of Ray, or they would wait behind every attempt that has yet to start."""
        home = self._ran_on.pop(job.attempt_id, None)
        fit = [name for name, each in self._machines.items() if each.graders and name not in self._unhealthy.barred]
        candidates = [*(fit if can_be_graded_anywhere(job.task, self.here.settings) else ()), self.here.node_id]
        node_id = min(candidates, key=lambda each: self._grading[each] - HEAD_START * (each == home))
        self._grading[node_id] += 1
        try:
            run = await self._take_grading(node_id, job)
            log.info("grading placed", attempt=job.attempt_id, node=node_id if run else self.here.node_id)
            return list(await (run() if run else super().grade(job)))
        finally:
            self._grading[node_id] -= 1

    def stop(self) -> None:
        super().stop()
        machines = [*self._replaced, *self._machines.values()]
        for machine in machines:
            machine.stop()
        if closing := [machine.actor.close.remote() for machine in machines]:
            with suppress(KeyboardInterrupt):
                ray.wait(closing, num_returns=len(closing), timeout=CLEAN_UP_SECONDS)

    async def _take(self, node_id: str, attempt: Attempt) -> RunTry | None:
        if node_id == self.here.node_id:
            return partial(self.workers.run, attempt)
        if node_id in self._unhealthy.barred:
            return None
        if node_id not in self._machines:
            self._machines[node_id] = OtherMachine(node_id, self.here.settings, self._coordinator, self._archives)
        try:
            return await self._on_machine(node_id, lambda each: each.take(attempt))
        except BadInput as error:
            raise RunFailed(f"what {attempt.agent.name} needs could not be packed: {error}") from None

    async def _take_grading(self, node_id: str, job: GradingJob) -> RunGrading | None:
        try:
            return None if self._lacks_an_image else await self._on_machine(node_id, lambda e: e.take_grading(job))
        except BadInput:
            # The driver's own graders try another kind of sandbox, or else say what is wrong.
            self._lacks_an_image = True
            return None

    async def _on_machine(self, node_id: str, prepare: Callable[[OtherMachine], Awaitable[T]]) -> T | None:
        """None for the driver's machine, and for one that turns out to be unfit."""
        if not (machine := self._machines.get(node_id)):
            return None
        try:
            prepared = await prepare(machine)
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
        return prepared

    def _explain_wait(self, claim: Claim, large_enough: list[str]) -> None:
        """Waiting for other attempts needs no word. Waiting for a machine that may never come does."""
        if reason := self._unhealthy.hopeless(large_enough):
            raise RunFailed(f"no machine is fit to run attempts: {reason} The same command does the rest.")
        if not set(large_enough) - self._unhealthy.barred and claim not in self._waited_for:
            self._waited_for.add(claim)
            log.warning(f"No usable machine has {claim}. Waiting for one to join; Ctrl-C stops.", show=True)


def _address(node_id: str) -> str:
    return next((each["NodeManagerAddress"] for each in nodes() if each["NodeID"] == node_id), "")
