"""One try of an attempt: a sandbox, a gateway and a harness, and then the record of what happened."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import structlog

from adapters.gateway.gateway import Gateway, Stop
from adapters.gateway.server import serve
from adapters.harnesses import harness_class
from adapters.harnesses.base import Assignment, Harness, HarnessCrashed
from adapters.harnesses.scripts import AGENT, SOLUTION
from adapters.harnesses.tools import name_tools
from domain.attempt import Attempt, TryResult
from domain.outcome import Outcome
from domain.trajectory import Step
from orchestrator.store.writer import Owner, Writer
from orchestrator.sweep.link import StoredCalls, put_file
from orchestrator.sweep.site import Site
from sandboxes.protocol import Layout, SandboxFailed
from sandboxes.sandbox import Sandbox, open_sandbox

# How long to wait for a call that is in flight at the end: as long again as the attempt had, within these.
MIN_WAIT_SECONDS, MAX_WAIT_SECONDS = 60, 600

log = structlog.get_logger()


class TryEnd(NamedTuple):
    """What the driver needs to know of a try. The rest is in the store."""

    outcome: Outcome
    reason: str | None = None
    denied: bool = False
    """The provider refused the key, the account or the model, and will do so again."""
    dropped: frozenset[str] = frozenset()


async def run_try(site: Site, attempt: Attempt, try_id: str) -> TryEnd:
    calls = StoredCalls(site.link, Owner(try_id=try_id))
    harness = harness_class(attempt.agent.harness)(attempt.agent)
    gateway = None
    try:
        if model := attempt.agent.model:
            conditions = attempt.conditions
            gateway = await site.gateway(model, harness.api, calls, conditions.limits, conditions.web_search)
        layout = await _layout(site, attempt, harness)
        async with open_sandbox(site.settings.backend, layout, site.settings.toolkit, site.scratch) as sandbox:
            result = await _run_in(sandbox, site, attempt, harness, gateway)
    except SandboxFailed as failure:
        result = TryResult(outcome=Outcome.ERROR, reason=str(failure))
    except Exception as error:
        log.exception("the try failed")
        result = TryResult(outcome=Outcome.ERROR, reason=f"tieout failed: {error!r}")
    await site.link(Writer.end_try, try_id, result)
    return TryEnd(result.outcome, result.reason, bool(gateway and gateway.denied), frozenset(calls.dropped))


async def _layout(site: Site, attempt: Attempt, harness: Harness) -> Layout:
    task, mounts = attempt.task, attempt.installation.mounts
    if harness.needs_solution:
        mounts = mounts | {SOLUTION: str(await site.folder(task.solution))}
    if AGENT in mounts and attempt.installation.content:
        mounts = mounts | {AGENT: str(await site.copy_of(Path(mounts[AGENT]), attempt.installation.content))}
    files = {f"dataroom/{path}": await site.file(content) for path, content in task.dataroom.items()}
    return Layout(attempt.conditions.image, task.environment, attempt.conditions.network, files, mounts)


async def _run_in(
    sandbox: Sandbox, site: Site, attempt: Attempt, harness: Harness, gateway: Gateway | None
) -> TryResult:
    task, started = attempt.task, datetime.now(UTC)
    seconds = attempt.conditions.limits.seconds
    assert seconds
    async with AsyncExitStack() as stack:
        key = ""
        if gateway:
            key = await stack.enter_async_context(serve(gateway, sandbox.gateway_socket, harness.thread_of))
            stack.push_async_callback(gateway.close, min(max(seconds, MIN_WAIT_SECONDS), MAX_WAIT_SECONDS))
        assignment = Assignment(task.instruction, sandbox, attempt.conditions.web_search, gateway, key)
        ending = await _watch(asyncio.create_task(harness.run(assignment)), gateway, seconds)
        # A sandbox that an agent has choked may not answer. Stopping it, below, needs no answer.
        with suppress(SandboxFailed):
            await sandbox.end_processes()
    steps: Sequence[Step] = gateway.trajectory.steps if gateway else []
    with suppress(SandboxFailed):
        steps = await harness.annotate(assignment, steps)
    if not any(step.source == "user" and step.thread.is_turn and task.instruction in step.message for step in steps):
        steps = [Step(source="user", message=task.instruction, time=started), *steps]
    was_up = await sandbox.stop()
    out_of_memory = (ending.outcome is Outcome.CRASHED or not was_up) and await sandbox.ran_out_of_memory()
    outcome, reason = _blame(ending, gateway, harness, was_up, out_of_memory)
    collected = await sandbox.collect({f"dataroom/{path}": content for path, content in task.dataroom.items()})
    for content in set(collected.files.values()):
        await put_file(site.link, collected.folder / content)
    return TryResult(
        outcome=outcome,
        reason=reason or None,
        steps=tuple(map(name_tools, steps)),
        final_message=harness.final_message(steps),
        files=collected.files,
        skipped=collected.skipped,
    )


async def _watch(running: asyncio.Task[None], gateway: Gateway | None, seconds: float) -> Stop:
    """Lets the harness run until it ends, the gateway stops it, or its time is up."""
    deadline = time.monotonic() + seconds
    stopped = gateway.stopped if gateway else asyncio.Event()
    stopping = asyncio.create_task(stopped.wait())
    try:
        while not running.done() and not stopped.is_set():
            left = deadline + (gateway.lost_seconds if gateway else 0) - time.monotonic()
            if left <= 0:
                break
            await asyncio.wait([running, stopping], timeout=left, return_when=asyncio.FIRST_COMPLETED)
        if not running.done():
            return Stop(Outcome.LIMIT, f"reached its limit of {seconds:g} seconds")
        running.result()
        return Stop(Outcome.COMPLETED, "")
    except HarnessCrashed as crash:
        return Stop(Outcome.CRASHED, str(crash))
    finally:
        stopped.set()
        running.cancel()


def _blame(ending: Stop, gateway: Gateway | None, harness: Harness, was_up: bool, out_of_memory: bool) -> Stop:
    """What the gateway and the sandbox saw outranks how the harness ended, which it may report wrongly."""
    if gateway and gateway.stop:
        return gateway.stop
    if out_of_memory:
        return Stop(Outcome.LIMIT, "ran out of memory")
    if not was_up:
        return Stop(Outcome.ERROR, "the sandbox went down")
    if gateway and gateway.rejection:
        return Stop(Outcome.ERROR, f"the provider rejected a request: {gateway.rejection}")
    if gateway and gateway.context_is_full and not gateway.has_replied:
        remedy = "Set its context_window and max_output_tokens, or use a larger model."
        return Stop(Outcome.ERROR, f"even the first request is too long for the model. {remedy}")
    if gateway and gateway.context_is_full:
        return Stop(Outcome.LIMIT, "the model's context is full")
    if gateway and not gateway.requests and harness.model_use == "required" and ending.outcome is Outcome.CRASHED:
        return Stop(Outcome.ERROR, f"the harness would not start: {ending.reason}")
    return ending
