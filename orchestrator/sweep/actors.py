"""The Ray actors of a run: one writer, a few workers that each carry many attempts, and graders."""

import asyncio
import os
import resource
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, Concatenate

from orchestrator.sweep.embedded_ray import ray  # isort: skip

import structlog

from domain.attempt import Attempt
from orchestrator.logs import configure_logs
from orchestrator.store.location import Location
from orchestrator.store.writer import Writer
from orchestrator.sweep.gradings import GradingJob, run_grading
from orchestrator.sweep.link import P, R
from orchestrator.sweep.site import RunSettings, Site
from orchestrator.sweep.tries import TryEnd, run_try

ATTEMPTS_PER_WORKER = 32
THREADS = 64
"""For the blocking calls of a worker's sandboxes."""


class ActorLost(Exception):
    """An actor died, or failed in a way that it could not record."""


class WriterActor:
    def __init__(self, location: Location) -> None:
        self._writer = Writer(location)

    def apply(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return getattr(self._writer, method)(*args, **kwargs)


class RayLink:
    def __init__(self, writer: Any) -> None:
        self._writer = writer

    async def __call__(self, method: Callable[Concatenate[Writer, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = await _result(self._writer.apply.remote(method.__name__, args, kwargs))
        return result


class SiteActor:
    def __init__(self, settings: RunSettings, scratch: Path, link: RayLink, home: Path, log_file: Path) -> None:
        # Docker and the clouds keep their settings there.
        os.environ["HOME"] = str(home)
        # Each attempt holds a dozen pipes and sockets.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        configure_logs(log_file)
        self._settings = settings
        self._scratch = scratch
        self._link = link

    @cached_property
    def _site(self) -> Site:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        return Site(self._settings, self._scratch, self._link)


class Worker(SiteActor):
    async def run(self, attempt: Attempt, try_id: str) -> TryEnd:
        with structlog.contextvars.bound_contextvars(sweep=self._settings.sweep, attempt=attempt.id, try_id=try_id):
            return await run_try(self._site, attempt, try_id)


class Grader(SiteActor):
    async def run(self, job: GradingJob) -> list[str]:
        ids = {"sweep": self._settings.sweep, "attempt": job.attempt_id, "try_id": job.try_id}
        with structlog.contextvars.bound_contextvars(**ids):
            return await run_grading(self._site, job)


class Pool:
    """Actors of one kind. Work goes to the least busy, and one that has died is replaced."""

    def __init__(self, kind: type[SiteActor], size: int, *arguments: object) -> None:
        self._start: Callable[[], Any] = lambda: (
            ray.remote(kind).options(num_cpus=0, max_concurrency=100_000).remote(*arguments)
        )
        self._load: dict[Any, int] = {self._start(): 0 for _ in range(size)}

    async def run(self, *arguments: object) -> Any:
        actor = min(self._load, key=self._load.__getitem__)
        self._load[actor] += 1
        try:
            return await _result(actor.run.remote(*arguments))
        except ActorLost as lost:
            if isinstance(lost.__cause__, ray.exceptions.RayActorError) and actor in self._load:
                del self._load[actor]
                self._load[self._start()] = 0
            raise
        finally:
            if actor in self._load:
                self._load[actor] -= 1


class Actors:
    def __init__(self, settings: RunSettings, scratch: Path, location: Location, runs_attempts: bool) -> None:
        self.link = RayLink(ray.remote(WriterActor).options(num_cpus=0).remote(location))
        size = min(-(-settings.written.concurrency // ATTEMPTS_PER_WORKER), os.cpu_count() or 1)
        arguments = (settings, scratch, self.link, Path.home(), location.log)
        self.workers = Pool(Worker, size if runs_attempts else 0, *arguments)
        self.graders = Pool(Grader, size, *arguments)


async def _result(reference: Any) -> Any:
    try:
        return await reference
    except ray.exceptions.RayError as error:
        raise ActorLost(str(getattr(error, "cause", None) or error).strip().splitlines()[0]) from error
