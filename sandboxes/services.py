"""Starts what an image runs by itself, and waits until the sandbox is healthy."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from tieout.domain.environment import HealthCheck
from tieout.sandboxes.protocol import SandboxFailed
from tieout.sandboxes.sandbox import Sandbox

READY = b"tieout: ready"
ENTRY_POINT_SECONDS = 10
"""How long to wait for an entry point to hand over to its command. Some never do."""


async def start_services(sandbox: Sandbox, env: Mapping[str, str]) -> None:
    """Raises SandboxFailed."""
    if sandbox.image.entrypoint:
        await _start_entry_point(sandbox, env)
    for check in filter(None, (sandbox.image.healthcheck, sandbox.environment.healthcheck)):
        await wait_until_healthy(sandbox, check, env)


async def _start_entry_point(sandbox: Sandbox, env: Mapping[str, str]) -> None:
    command = [*sandbox.image.entrypoint, "sh", "-c", f"echo {READY.decode()}; sleep infinity"]
    process = await sandbox.spawn_as(None, command, env)
    process.end_input()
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
        await asyncio.sleep(check.start_interval_sec if is_starting else check.interval_sec)
