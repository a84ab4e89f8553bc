"""Starts what an image or a compose file runs by itself, and waits until it is healthy."""

import asyncio
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import get_args

from tieout.domain.compose import MAIN, Condition, Service
from tieout.domain.environment import HealthCheck
from tieout.sandboxes.process import Process
from tieout.sandboxes.protocol import SandboxFailed
from tieout.sandboxes.sandbox import Sandbox

READY = b"tieout: ready"
ENTRY_POINT_SECONDS = 10
"""How long to wait for an entry point to hand over to its command. Some never do."""
START_SECONDS = 600
"""For a compose service, once those that it depends on are ready."""
RESTART_SECONDS = 1
KEPT_OF_A_LOG = 2**20


async def start_services(sandbox: Sandbox, env: Mapping[str, Mapping[str, str]]) -> None:
    """`env` has further variables for each service, `main` among them. Raises SandboxFailed."""
    compose = sandbox.environment.compose
    services = compose.services if compose else {MAIN: Service()}
    running = {name: RunningService(name, sandbox.services.get(name, sandbox), each) for name, each in services.items()}
    starting = [asyncio.create_task(each.start(running, env[name])) for name, each in running.items()]
    try:
        await asyncio.gather(*starting)
    finally:
        for task in starting:
            task.cancel()
    for each in running.values():
        each.check()
    if check := sandbox.environment.healthcheck:
        await wait_until_healthy(sandbox, check, env[MAIN])


class RunningService:
    """Starts one service after those that it depends on, and restarts it as its policy says."""

    def __init__(self, name: str, sandbox: Sandbox, service: Service) -> None:
        self._name = name
        self._sandbox = sandbox
        self._service = service
        self._running: asyncio.Task[None] | None = None
        self._process: Process | None = None
        self._reached = {condition: asyncio.Event() for condition in get_args(Condition)}

    async def start(self, others: Mapping[str, "RunningService"], env: Mapping[str, str]) -> None:
        """Returns once it is as ready as `docker compose up --wait` asks."""
        for name, condition in self._service.depends_on.items():
            await others[name]._reached[condition].wait()
        asked = {each._service.depends_on.get(self._name) for each in others.values()}
        try:
            async with asyncio.timeout(START_SECONDS if self._sandbox.image.command else None):
                await self._start(env, asked)
        except TimeoutError:
            raise self._failure(f"it was not ready in {START_SECONDS} s.") from None
        except SandboxFailed as failure:
            raise self._failure(failure) if self._process or len(others) > 1 else failure from None
        for event in self._reached.values():
            event.set()

    def check(self) -> None:
        """Raises SandboxFailed where its command has already ended badly."""
        if self._running and self._running.done() and (failure := self._running.exception()):
            raise self._failure(failure)

    def _failure(self, cause: object) -> SandboxFailed:
        process = self._process
        said = f"{process.stdout.text[-500:]}\n{process.stderr.text[-500:]}".strip() if process else ""
        return SandboxFailed(f"the service {self._name}: {cause}" + (f" It printed: {said}" if said else ""))

    async def _start(self, env: Mapping[str, str], asked: Collection[str | None]) -> None:
        sandbox, image, running = self._sandbox, self._sandbox.image, None
        if "service_healthy" in asked and not image.healthcheck:
            raise SandboxFailed("another waits for it to be healthy, and it has no health check")
        if image.command:
            running = self._running = sandbox.background(self._keep_running(await self._spawn(env), env))
            # As in Docker, a service may end once it is ready.
            running.add_done_callback(lambda task: task.cancelled() or task.exception())
        elif image.entrypoint:
            await _start_entry_point(sandbox, env)
        self._reached["service_started"].set()
        if running and "service_completed_successfully" in asked:
            await running
        elif image.healthcheck:
            checking = sandbox.background(wait_until_healthy(sandbox, image.healthcheck, env))
            await asyncio.wait(filter(None, [checking, running]), return_when=asyncio.FIRST_COMPLETED)
            if running and not checking.done():
                await running
                raise SandboxFailed("it ended before it was healthy.")
            await checking

    async def _spawn(self, env: Mapping[str, str]) -> Process:
        process = self._process = await self._sandbox.spawn_as(None, self._sandbox.image.command, env)
        process.keep_only(KEPT_OF_A_LOG)
        return process

    async def _keep_running(self, process: Process, env: Mapping[str, str]) -> None:
        """Until its `restart` policy lets it end. Raises SandboxFailed where it ends badly."""
        restart = self._service.restart
        while ((status := await process.wait()) and restart == "on-failure") or restart == "always":
            await asyncio.sleep(RESTART_SECONDS)
            process.keep_only(0)
            process = await self._spawn(env)
        if status:
            raise SandboxFailed(f"it exited with status {status}.")


async def _start_entry_point(sandbox: Sandbox, env: Mapping[str, str]) -> None:
    command = [*sandbox.image.entrypoint, "sh", "-c", f"echo {READY.decode()}; sleep infinity"]
    process = await sandbox.spawn_as(None, command, env)
    with suppress(TimeoutError):
        async with asyncio.timeout(ENTRY_POINT_SECONDS):
            await process.stdout.until(lambda data: READY in data)
            if READY not in process.stdout.data and (status := await process.wait()):
                said = process.stderr.text[-500:].strip()
                raise SandboxFailed(f"the image's entry point exited with status {status}: {said}")


async def wait_until_healthy(
    sandbox: Sandbox, check: HealthCheck, env: Mapping[str, str], user: str | None = None
) -> None:
    grace_ends = time.monotonic() + check.start_period_sec
    failures = 0
    while True:
        is_starting = time.monotonic() < grace_ends
        try:
            status, said = await sandbox.run_as(user, check.command, env, check.timeout_sec)
        except TimeoutError:
            status, said = 1, f"it took over {check.timeout_sec:g} seconds"
        if not status:
            return
        failures += not is_starting
        if not is_starting and failures >= check.retries:
            raise SandboxFailed(f"the health check `{check.command}` failed {failures} times. {said[-500:]}".strip())
        await asyncio.sleep(min(check.start_interval_sec, check.interval_sec) if is_starting else check.interval_sec)
