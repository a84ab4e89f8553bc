"""The pools of a run's Ray actors: a few workers that each carry many attempts, and graders."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import ray

from tieout.domain.attempt import Attempt
from tieout.orchestrator.cluster.grader import Grader
from tieout.orchestrator.cluster.ray_calls import result, start_actor, this_node
from tieout.orchestrator.cluster.routes import LocalRoute, RemoteRoute
from tieout.orchestrator.cluster.worker import ContextActor, Machine, Worker
from tieout.orchestrator.execution.gradings import GradingJob
from tieout.orchestrator.execution.tries import RunTry
from tieout.orchestrator.planning.settings import RunSettings
from tieout.orchestrator.scheduling.channel import ActorLost

ATTEMPTS_PER_WORKER = 32


class Pool:
    """One machine's actors of one kind. Work goes to the least busy, and more are started as they fill up or die."""

    def __init__(
        self, kind: type[ContextActor], machine: Machine, coordinator: LocalRoute | RemoteRoute, size: int = 0
    ) -> None:
        self._start = partial(start_actor, kind, machine.node_id, machine, coordinator)
        self._most = machine.cpus
        self._load: dict[Any, int] = {self._start(): 0 for _ in range(min(size, self._most))}

    async def run(self, *arguments: object, **options: object) -> Any:
        if len(self._load) < self._most and all(load >= ATTEMPTS_PER_WORKER for load in self._load.values()):
            self._load[self._start()] = 0
        actor = min(self._load, key=self._load.__getitem__)
        self._load[actor] += 1
        try:
            return await result(actor.run.remote(*arguments, **options))
        except ActorLost as lost:
            if not isinstance(lost.__cause__, ray.exceptions.RayTaskError):
                # One that only seems lost must not go on spending.
                ray.kill(actor)
                self._load.pop(actor, None)
            raise
        finally:
            if actor in self._load:
                self._load[actor] -= 1

    def stop(self) -> None:
        for actor in self._load:
            ray.kill(actor)


class Actors:
    """A run's workers and graders on the driver's machine."""

    def __init__(self, settings: RunSettings, scratch: Path, coordinator: LocalRoute, to_run: int) -> None:
        self.here = Machine(this_node(), settings, scratch, Path.home(), os.cpu_count() or 1)
        size = -(-min(settings.written.concurrency, to_run) // ATTEMPTS_PER_WORKER)
        self.workers = Pool(Worker, self.here, coordinator, size)
        self.graders = Pool(Grader, self.here, coordinator, 1)

    @asynccontextmanager
    async def place(self, attempt: Attempt) -> AsyncIterator[RunTry]:
        yield partial(self.workers.run, attempt)

    async def grade(self, job: GradingJob) -> list[str]:
        return list(await self.graders.run(job))

    def stop(self) -> None:
        self.workers.stop()
        self.graders.stop()
