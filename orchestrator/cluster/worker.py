"""The Ray actor that runs tries, and what it shares with the one that grades them."""

import asyncio
import os
import resource
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tieout.domain.attempt import Attempt, Image
from tieout.orchestrator.cluster.routes import LocalRoute, RemoteRoute
from tieout.orchestrator.execution.context import WorkerContext
from tieout.orchestrator.execution.scratch import keep
from tieout.orchestrator.execution.tries import TryEnd, run_try
from tieout.orchestrator.planning.settings import RunSettings

MACOS_OPEN_FILES = 10240
"""It reports no limit, and refuses more than this."""
THREADS = 64
"""For the blocking calls of a worker's sandboxes."""


@dataclass(frozen=True)
class Machine:
    """One node, as its actors need to know it."""

    node_id: str
    settings: RunSettings
    scratch: Path
    home: Path
    cpus: int


class ContextActor:
    """What workers and graders share: a WorkerContext, and the way to the coordinator."""

    def __init__(self, machine: Machine, coordinator: LocalRoute | RemoteRoute) -> None:
        # Docker and the clouds keep their settings there.
        os.environ["HOME"] = str(machine.home)
        # Each attempt holds a dozen pipes and sockets.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(
            resource.RLIMIT_NOFILE,
            (MACOS_OPEN_FILES if most_files == resource.RLIM_INFINITY else most_files, most_files),
        )
        self._machine = machine
        self._coordinator = coordinator.connect()
        self._owner = keep(machine.scratch)

    @cached_property
    def _context(self) -> WorkerContext:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        return WorkerContext(self._machine.settings, self._machine.scratch, self._coordinator)


class Worker(ContextActor):
    """The actor that runs tries, many at once."""

    async def run(self, attempt: Attempt, try_id: str, readers_image: Image | None = None) -> TryEnd:
        if readers_image:
            self._context.graders_image = readers_image
        return await run_try(self._context, attempt, try_id)
