"""One try of an attempt: a sandbox, a gateway and a harness, and then the record of what happened."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import structlog

from tieout.adapters.dataroom.session import ServedRoom
from tieout.adapters.gateway.clock import wait_for_any
from tieout.adapters.gateway.gateway import Gateway
from tieout.adapters.gateway.rate_limiter import Stop
from tieout.adapters.gateway.server import serve
from tieout.adapters.harnesses import HARNESSES, harness_class
from tieout.adapters.harnesses.base import Assignment, Harness, HarnessCrashed
from tieout.adapters.harnesses.prompt_template import with_template
from tieout.adapters.harnesses.scripts import AGENT, SOLUTION
from tieout.adapters.harnesses.tools import name_tools
from tieout.domain.attempt import Attempt, TryResult
from tieout.domain.errors import RunFailed
from tieout.domain.outcome import Outcome
from tieout.domain.plugin_faults import LOGGED, awaitable, describe_fault, exit_as_error
from tieout.domain.records import Json
from tieout.domain.redaction import redactor
from tieout.domain.run import STOPPED_BY_USER
from tieout.domain.task import Files, Task
from tieout.domain.trajectory import Step
from tieout.domain.variables import filled
from tieout.domain.verifier import CONNECTIONS, SHARED_RUN, VerifierRun
from tieout.graders.documents.kinds import has_documents
from tieout.orchestrator.execution import steps as task_steps
from tieout.orchestrator.execution.artifacts import keep, keep_artifacts, keep_json, under, uploads
from tieout.orchestrator.execution.blame import after_verifier, blame, blame_in_sandbox
from tieout.orchestrator.execution.context import WorkerContext
from tieout.orchestrator.execution.datarooms import open_room, room_commands, with_submission
from tieout.orchestrator.execution.entry_point import wait_for_entry_point
from tieout.orchestrator.execution.phases import Phases, open_phases
from tieout.orchestrator.execution.storing import StoredCalls
from tieout.orchestrator.execution.verifiers import from_the_record, grading_to_come, run_hooks, verify_in_try
from tieout.orchestrator.store.requests import Owner
from tieout.sandboxes.compose import excess_of_services
from tieout.sandboxes.disks import disks
from tieout.sandboxes.protocol import SandboxFailed, SandboxSpec, SetupFailed
from tieout.sandboxes.sandbox import Sandbox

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
    filtered: bool = False
    """The provider's filter ended it."""
    delivers_documents: bool = True


RunTry = Callable[[str], Awaitable[TryEnd]]
"""Runs the try with that id."""


async def run_try(context: WorkerContext, attempt: Attempt, try_id: str) -> TryEnd:
    async with context.working_on(attempt.id, attempt.task, try_id):
        return await _run_try(context, attempt, try_id)


async def _run_try(context: WorkerContext, attempt: Attempt, try_id: str) -> TryEnd:
    calls = StoredCalls(context.coordinator, Owner(try_id=try_id))
    harness = harness_class(attempt.agent.harness)(attempt.agent)
    task, gateway = attempt.task, None
    is_stopped = asyncio.create_task(_until_stopped(context, attempt.id))
    try:
        if model := attempt.agent.model:
            conditions = attempt.conditions
            gateway = await context.gateway(
                model, harness.api, calls, conditions.limits, conditions.web_search, attempt.agent.side_model
            )
        async with AsyncExitStack() as stack:
            stack.enter_context(exit_as_error())
            phases = None
            if harness.needs_sandbox(task) or task.environment.as_in_harbor:
                spec = await _sandbox_spec(context, attempt, harness)
                phases = await stack.enter_async_context(open_phases(context, spec))
                phases.sandbox.watch.disks = disks(context.settings.backend, context.scratch)
                await wait_for_entry_point(phases.sandbox)
                await _check_users(phases.sandbox, attempt)
            async with open_room(context, task, phases.sandbox if phases else None) as room:
                running = Try(context, attempt, try_id, harness, gateway, is_stopped)
                if phases and task.steps:
                    result = await running.run_steps(phases, room)
                else:
                    ending, steps = await running.run_agent(phases, room)
            if not task.steps:
                result = await running.finish(phases, ending, steps)
            result = await with_submission(context, room, result)
    except SandboxFailed as failure:
        result = TryResult(outcome=Outcome.ERROR, reason=str(failure))
    except Exception as error:
        log.exception("the try failed")
        blamed = "tieout" if HARNESSES.is_ours(name := attempt.agent.harness) else f"the harness {name}, or tieout,"
        cause = describe_fault(error, type(harness).__module__)
        result = TryResult(outcome=Outcome.ERROR, reason=f"{blamed} failed: {cause}. {LOGGED}")
    finally:
        is_stopped.cancel()
    try:
        result = redactor().record(result)
        await context.coordinator.end_try(try_id, result)
    except RunFailed:
        raise
    except Exception as error:
        log.exception("the try's result was not stored")
        cause = redactor().text(repr(error))
        result = TryResult(outcome=Outcome.ERROR, reason=f"tieout could not store its result: {cause:.500}")
        await context.coordinator.end_try(try_id, result)
    denied, filtered = (gateway.denied, gateway.filtered) if gateway else (False, False)
    return TryEnd(
        result.outcome, result.reason, denied, frozenset(calls.dropped), filtered, has_documents(result.files)
    )


async def _until_stopped(context: WorkerContext, attempt_id: str) -> None:
    # The end of the run is no such stop: it takes the worker with it.
    with suppress(RunFailed):
        if await context.coordinator.is_stopped(attempt_id):
            return
    await asyncio.Future()


async def _sandbox_spec(context: WorkerContext, attempt: Attempt, harness: Harness) -> SandboxSpec:
    task, mounts = attempt.task, attempt.installation.mounts
    if harness.needs_solution and not task.steps:
        empty_folders = task.modes.moved("solution").empty_folders
        mounts = mounts | {SOLUTION: str(await context.folder(task.solution, "solve.sh", empty_folders))}
    if AGENT in mounts and attempt.installation.content:
        mounts = mounts | {AGENT: str(await context.copy_of(Path(mounts[AGENT]), attempt.installation.content))}
    image, environment = attempt.conditions.image, task.environment.filled_from(task.variables)
    files = await uploads(context, environment, image) | await under(context, "", task.workspace_files)
    commands, modes = room_commands(context, task), task.workspace_modes(image.workdir)
    return SandboxSpec(image, environment, attempt.conditions.network, files, mounts, commands, modes)


async def _check_users(sandbox: Sandbox, attempt: Attempt) -> None:
    """A user that the image lacks should fail the try before the agent is paid for."""
    verifiers, steps = attempt.task.verifiers, attempt.task.steps
    for user in filter(None, {*(each.user for each in verifiers if each.is_shared), *(each.user for each in steps)}):
        await sandbox.spawn_as(user, ["bash", "-c", ":"], {})


async def _hand_over(phases: Phases, attempt: Attempt, harness: Harness) -> None:
    task = attempt.task
    phases.sandbox.env |= await phases.enter("agent", attempt.conditions.network)
    phases.sandbox.env |= filled(
        attempt.agent.env | (task.solution_env if harness.needs_solution else {}), task.variables
    )


@dataclass(frozen=True)
class Try:
    context: WorkerContext
    attempt: Attempt
    id: str
    harness: Harness
    gateway: Gateway | None
    is_stopped: asyncio.Task[None]
    """Done once the user has stopped it."""
    is_step: bool = False
    """Its attempt is one step of a multi-step task, so the sandbox has to go on."""

    async def run_steps(self, phases: Phases, room: ServedRoom | None) -> TryResult:
        """Runs and verifies each step of a multi-step task, until one falls short. Then stops the sandbox."""
        context, task, sandbox = self.context, self.attempt.task, phases.sandbox
        assert task.verifier
        results: list[TryResult] = []
        runs: dict[str, VerifierRun] = {}
        failure, env = None, dict(sandbox.env)
        for number, step in enumerate(task.steps):
            attempt, harness = task_steps.at_step(self.attempt, step), type(self.harness)(self.attempt.agent)
            part = replace(self, attempt=attempt, harness=harness, is_step=True)
            try:
                if number:
                    await task_steps.clear_after(sandbox, task.steps[number - 1])
                await task_steps.set_up(context, phases, self.attempt, step)
                sandbox.env = dict(env)
                result, run = await part._run_step(phases, room, task, results[-1].files if results else {})
            except SetupFailed as error:
                failure = f"step '{step.name}': {error}"
                if not number:
                    raise SetupFailed(failure) from None
                break
            results.append(result)
            if not run:
                failure = f"step '{step.name}' needs the agent's sandbox, which was gone before it could run"
                break
            runs[step.name] = run
            if not await task_steps.may_go_on(context, step, run):
                break
        await sandbox.stop()
        left = tuple(step.name for step in task.steps if step.name not in runs)
        whole = VerifierRun(version=task.verifier.version, is_shared=True, failure=failure, steps=runs, steps_left=left)
        result = task_steps.joined(task.steps, results)
        # It may have come during a set-up that then failed.
        if result.outcome is Outcome.COMPLETED and (excess := excess_of_services(sandbox)):
            result = result.model_copy(update={"outcome": Outcome.LIMIT, "reason": excess})
        kept = {SHARED_RUN: await keep_json(context, whole.model_dump())}
        if phases.proxy:
            kept[CONNECTIONS] = await keep_json(context, phases.proxy.connections)
        return result.model_copy(update={"artifacts": result.artifacts | kept})

    async def _run_step(
        self, phases: Phases, room: ServedRoom | None, whole: Task, delivered: Files
    ) -> tuple[TryResult, VerifierRun | None]:
        """For a Try of one step of the task `whole`. `delivered` is what the agent made in the steps before."""
        context, task, sandbox, gateway = self.context, self.attempt.task, phases.sandbox, self.gateway
        assert task.verifier
        if self.harness.needs_solution:
            await task_steps.put_solution(context, sandbox, task)
        given = await task_steps.not_the_agents(sandbox, whole, delivered)
        if gateway:
            gateway.reopen()
        # An agent that has run out is still verified on the steps that are left, or it would be scored on fewer.
        has_run_out = sandbox.watch.excess or (gateway and gateway.stop)
        ending, steps = (Stop(Outcome.LIMIT, ""), ()) if has_run_out else await self.run_agent(phases, room)
        with suppress(SandboxFailed):
            await run_hooks(sandbox, task)
        is_up = await sandbox.container.is_up()
        stop, run = await blame_in_sandbox(ending, self.gateway, self.harness, sandbox, is_up), None
        async with sandbox.container.at_rest():
            kept = await self._keep(sandbox, steps, given)
        result = TryResult(outcome=stop.outcome, steps=steps, final_message=self.harness.final_message(steps), **kept)
        if stop.outcome.counts and is_up:
            grading_id = await grading_to_come(context, whole, self.id)
            if task.verifier.is_shared:
                run = await verify_in_try(context, phases, task, grading_id, steps, is_last=False)
            else:
                run = await from_the_record(context, task, result, grading_id)
            stop = after_verifier(stop, run, sandbox)
        return result.model_copy(update={"outcome": stop.outcome, "reason": stop.reason or None}), run

    async def run_agent(self, phases: Phases | None, room: ServedRoom | None) -> tuple[Stop, tuple[Step, ...]]:
        sandbox = phases.sandbox if phases else None
        if phases:
            await _hand_over(phases, self.attempt, self.harness)
        harness, gateway, conditions = self.harness, self.gateway, self.attempt.conditions
        task, started, seconds = self.attempt.task, datetime.now(UTC), conditions.limits.seconds
        assert seconds
        async with AsyncExitStack() as stack:
            key = ""
            if gateway and sandbox:
                key = await stack.enter_async_context(serve(gateway, sandbox.gateway_socket, harness.thread_of))
            if gateway:
                stack.push_async_callback(gateway.close, min(max(seconds, MIN_WAIT_SECONDS), MAX_WAIT_SECONDS))
            instruction = harness.instruction_for(with_template(task, self.attempt.agent.prompt_template))
            assignment = Assignment(instruction, sandbox, conditions.web_search, gateway, key, task, room)
            ending = await _watch(
                asyncio.create_task(_run_harness(harness, assignment)), gateway, sandbox, seconds, self.is_stopped
            )
            # A sandbox that an agent has choked may not answer. Stopping it, later, needs no answer.
            with suppress(SandboxFailed):
                if sandbox:
                    needs_services = self.is_step or task.hooks or (task.verifier and task.verifier.is_shared)
                    await (sandbox.end_spawned() if needs_services else sandbox.end_processes())
        steps: Sequence[Step] = gateway.trajectory.steps if gateway else []
        with suppress(SandboxFailed):
            steps = await awaitable(harness.annotate(assignment, steps), "annotate")
        if ending.outcome is Outcome.COMPLETED and (limit := harness.silent_limit(steps)):
            ending = Stop(Outcome.LIMIT, limit)
        if not any(
            step.source == "user" and step.thread.is_turn and task.instruction in step.message for step in steps
        ):
            steps = [Step(source="user", message=task.instruction, time=started), *steps]
        return ending, tuple(map(name_tools, steps))

    async def finish(self, phases: Phases | None, ending: Stop, steps: tuple[Step, ...]) -> TryResult:
        """Takes what the agent left, has a shared verifier look at it, and stops the sandbox."""
        stop, task = blame(ending, self.gateway, self.harness), self.attempt.task
        kept: Json = {}
        if phases:
            sandbox = phases.sandbox
            with suppress(SandboxFailed):
                await run_hooks(sandbox, task)
            if task.verifier and task.verifier.is_shared and stop.outcome.counts and await sandbox.container.is_up():
                stop = await blame_in_sandbox(ending, self.gateway, self.harness, sandbox, was_up=True)
                async with sandbox.container.at_rest():
                    kept = await self._keep(sandbox, steps)
                grading_id = await grading_to_come(self.context, task, self.id)
                run = await verify_in_try(self.context, phases, task, grading_id, steps)
                kept["artifacts"][SHARED_RUN] = await keep_json(self.context, run.model_dump())
                stop = after_verifier(stop, run, sandbox)
            else:
                stop = await blame_in_sandbox(ending, self.gateway, self.harness, sandbox, was_up=await sandbox.stop())
                kept = await self._keep(sandbox, steps)
            if phases.proxy:
                kept["artifacts"][CONNECTIONS] = await keep_json(self.context, phases.proxy.connections)
        message = self.harness.final_message(steps)
        return TryResult(outcome=stop.outcome, reason=stop.reason or None, steps=steps, final_message=message, **kept)

    async def _keep(self, sandbox: Sandbox, steps: Sequence[Step], also_given: Files | None = None) -> Json:
        task = self.attempt.task
        given = task.environment.uploads | task.workspace_files | (also_given or {})
        collected = await keep(self.context, await sandbox.collect(given, task.named_files))
        artifacts, skipped = await keep_artifacts(self.context, sandbox, task, steps)
        return {"files": collected.files, "skipped": collected.skipped | skipped, "artifacts": artifacts}


async def _run_harness(harness: Harness, assignment: Assignment) -> None:
    await awaitable(harness.run(assignment), "run")


async def _watch(
    running: asyncio.Task[None],
    gateway: Gateway | None,
    sandbox: Sandbox | None,
    seconds: float,
    is_stopped: asyncio.Task[None],
) -> Stop:
    """Lets the harness run to its end or its deadline, unless the user, the gateway or the sandbox's watch stops it."""
    stopped = gateway.stopped if gateway else asyncio.Event()
    exceeded = sandbox.watch.exceeded if sandbox else asyncio.Event()
    stoppers = [asyncio.create_task(event.wait()) for event in (stopped, exceeded)]
    lost_before = gateway.lost_seconds if gateway else 0
    try:
        if sandbox:
            sandbox.watch.has_agent = True
        await wait_for_any(
            [running, *stoppers, is_stopped], seconds, lambda: gateway.lost_seconds - lost_before if gateway else 0
        )
        is_done = running.done()
        if running.cancelled():
            raise RuntimeError("the harness let a CancelledError of its own escape")
        failure = running.exception() if is_done else None
        stopped.set()
        running.cancel()
        if sandbox:
            # So that the outcome does not depend on when the watch last looked.
            await sandbox.watch.look()
            sandbox.watch.has_agent = False
            if sandbox.watch.excess:
                return Stop(Outcome.LIMIT, sandbox.watch.excess)
        if not is_done and is_stopped.done():
            return Stop(Outcome.PENDING, STOPPED_BY_USER)
        if not is_done:
            return Stop(Outcome.LIMIT, f"reached its limit of {seconds:g} seconds")
        if isinstance(failure, HarnessCrashed):
            return Stop(Outcome.CRASHED, str(failure).strip())
        if failure:
            raise failure
        return Stop(Outcome.COMPLETED, "")
    finally:
        stopped.set()
        for task in (running, *stoppers):
            task.cancel()
