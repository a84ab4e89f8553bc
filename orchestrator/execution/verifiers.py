"""Runs a Harbor verifier: a shared one at the end of the try, a separate one in a grader, from the record."""

import json
import math
import shlex
import tempfile
from asyncio import create_task, to_thread, wait_for
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, nullcontext, suppress
from functools import cache
from pathlib import Path

from tieout.adapters.gateway.clock import wait_for_any
from tieout.adapters.gateway.gateway import Gateway
from tieout.adapters.gateway.rate_limiter import Stop
from tieout.adapters.gateway.server import serve
from tieout.domain.agent import Limits
from tieout.domain.attempt import TryResult
from tieout.domain.outcome import Outcome
from tieout.domain.redaction import redactor
from tieout.domain.task import Files, Modes, Task
from tieout.domain.trajectory import MAIN_THREAD, Step
from tieout.domain.variables import filled, gateway_variables
from tieout.domain.verifier import (
    CONNECTIONS,
    SCRIPT,
    SHARED_RUN,
    TESTS,
    VERIFIER_LOGS,
    Artifact,
    Verifier,
    VerifierRun,
)
from tieout.orchestrator.execution.artifacts import DECLARED, TRAJECTORY, keep, keep_json, trajectory, under, uploads
from tieout.orchestrator.execution.context import WorkerContext
from tieout.orchestrator.execution.entry_point import wait_for_entry_point
from tieout.orchestrator.execution.phases import Phases, open_phases
from tieout.orchestrator.execution.storing import get_blob
from tieout.orchestrator.execution.verifier_calls import VerifierCalls
from tieout.sandboxes.collect import NOT_REGULAR, TOO_DEEP
from tieout.sandboxes.compose import excess_of_services
from tieout.sandboxes.disks import disks
from tieout.sandboxes.protocol import SandboxFailed, SandboxSpec
from tieout.sandboxes.sandbox import Sandbox

SOCKET = "verifier.sock"
ROOT = "0"
CHORE_SECONDS = 120
LAST_CALL_SECONDS = 60


async def run_hooks(sandbox: Sandbox, task: Task) -> None:
    """As in Harbor, one that fails stops nothing: what it should have written is then missing."""
    for hook in task.hooks:
        with suppress(TimeoutError):
            await sandbox.service(hook.service).run_as(hook.user, hook.command, {}, hook.seconds)


async def grading_to_come(context: WorkerContext, task: Task, try_id: str) -> str:
    """The id of the grading that is to follow a try. Its verifier's calls belong to that, so they are judge spend."""
    if not (task.verifier and task.verifier.model):
        return ""
    # It brings in all the graders, which a worker has no other use for.
    from tieout.graders.versions import grading_version

    judge = context.settings.judge
    versions = grading_version(task, judge), task.rubric_version
    described = judge.described() if judge else None
    grading_id, _ = await context.coordinator.begin_grading(context.settings.sweep, try_id, *versions, described)
    return grading_id


async def verify_in_try(
    context: WorkerContext, phases: Phases, task: Task, grading_id: str, steps: Sequence[Step], is_last: bool = True
) -> VerifierRun:
    """Runs a shared verifier. Where it `is_last`, the sandbox is then stopped."""
    assert task.verifier
    command = ["bash", "-c", f"cat >{TRAJECTORY}"]
    writing = await phases.sandbox.spawn_as(task.environment.user, command, {}, input=None)
    writing.end_input(json.dumps(trajectory(task, steps)).encode())
    with suppress(TimeoutError):
        await wait_for(writing.wait(), CHORE_SECONDS)
    return await _verify(context, phases, task, task.verifier, grading_id, is_last)


def verifier_run(
    context: WorkerContext, task: Task, result: TryResult, grading_id: str
) -> Callable[[], Awaitable[VerifierRun]]:
    """What gives a grading its verifier's run. However many criteria ask for it, there is one."""
    return cache(lambda: create_task(from_the_record(context, task, result, grading_id)))


async def from_the_record(context: WorkerContext, task: Task, result: TryResult, grading_id: str) -> VerifierRun:
    verifier = task.verifier
    assert verifier

    def failed(reason: str) -> VerifierRun:
        return VerifierRun(version=verifier.version, is_shared=verifier.is_shared, failure=reason)

    if verifier.is_shared:
        if SHARED_RUN not in result.artifacts:
            return failed("it needs the agent's sandbox, which was gone before it could run")
        run = VerifierRun.model_validate_json(await get_blob(context.coordinator, result.artifacts[SHARED_RUN]))
        if run.version != verifier.version:
            return failed("its tests or settings have changed since it ran. `tieout run` makes new attempts")
        return run
    declared = (
        json.loads(await get_blob(context.coordinator, result.artifacts[DECLARED]))
        if DECLARED in result.artifacts
        else []
    )
    for artifact in set(task.artifacts) - set(map(Artifact.model_validate, declared)):
        return failed(f"the attempt did not keep {artifact.source}. `tieout run` makes new attempts")
    for path, why in result.skipped.items():
        if path.startswith("/") and why not in (NOT_REGULAR, TOO_DEEP):
            return failed(f"{path} was not kept: {why}")
    try:
        return await _verify_apart(context, task, verifier, result, grading_id)
    except SandboxFailed as failure:
        return failed(f"it could not be run: {failure}").model_copy(update={"interrupted": Outcome.ERROR})


async def _verify_apart(
    context: WorkerContext, task: Task, verifier: Verifier, result: TryResult, grading_id: str
) -> VerifierRun:
    assert verifier.environment
    assert verifier.image
    withheld = gateway_variables("", "", "") if verifier.model else {}
    environment = verifier.environment.filled_from(task.variables | withheld)
    files = await uploads(context, environment, verifier.image)
    modes = task.modes.moved("environment", verifier.image.workdir) if files else Modes()
    spec = SandboxSpec(verifier.image, environment, verifier.network, files, modes=modes)
    async with open_phases(context, spec) as phases:
        phases.sandbox.watch.disks = disks(context.settings.backend, context.scratch)
        await wait_for_entry_point(phases.sandbox)
        # What the agent deleted from a folder must not come back with the image.
        folders = shlex.join(each.source for each in task.artifacts if each.source != "/")
        emptying = f'shopt -s dotglob; for each in {folders}; do [ -d "$each" ] && rm -rf "$each"/*; done'
        await chore(phases.sandbox, emptying)
        kept = {path: content for path, content in result.artifacts.items() if path.startswith("/")}
        with tempfile.TemporaryDirectory(dir=context.scratch) as folder:
            await phases.sandbox.container.put(await _as_left(context, kept, Path(folder)))
        return await _verify(context, phases, task, verifier, grading_id)


async def _verify(
    context: WorkerContext, phases: Phases, task: Task, verifier: Verifier, grading_id: str, is_last: bool = True
) -> VerifierRun:
    sandbox, calls = phases.sandbox, VerifierCalls(context.coordinator, grading_id)
    # A shared verifier cannot run later, so after an outage it runs again while the agent's sandbox is still there.
    for _ in range(1 + verifier.is_shared * context.settings.written.retries.attempts):
        failure, gateway = await _run_tests(context, phases, task, verifier, calls)
        # One that ran out of time may still be running.
        if failure or not (gateway and gateway.stop and calls.met_an_outage) or gateway.denied:
            break
    if not verifier.is_shared:
        # These services are the verifier's own, so a test that failed for want of one says nothing of the agent.
        failure = excess_of_services(sandbox) or failure
    if is_last:
        await sandbox.stop()
    async with nullcontext() if is_last else sandbox.container.at_rest():
        collected = await keep(context, await sandbox.collect_path(VERIFIER_LOGS))
    files = {path.removeprefix(f"{VERIFIER_LOGS}/"): content for path, content in collected.files.items()}
    if phases.proxy and not verifier.is_shared:
        files[CONNECTIONS] = await keep_json(context, phases.proxy.connections)
    stop = gateway.stop if gateway else None
    # Without a stop the attempt is kept, and its check sees any calls that went unanswered. It is not run again for a
    # request that would fail again, nor where the verifier got as far as a reward.
    has_reward = bool(files.keys() & {"reward.txt", "reward.json"})
    if stop and (calls.would_fail_again or (has_reward and stop.outcome is Outcome.ERROR)):
        stop = None
    if not sandbox.watch.excess and (full := sandbox.watch.full_disk()):
        stop = Stop(Outcome.ERROR, full)
    errors = [*(call.error for call in calls.unanswered), *(gateway.turned_away if gateway else ())]
    return VerifierRun(
        version=verifier.version,
        is_shared=verifier.is_shared,
        failure=stop.reason if stop else failure,
        interrupted=stop and stop.outcome,
        files=files,
        failed_calls=len(errors) if gateway else None,
        call_error=next(filter(None, errors), None),
    )


async def _run_tests(
    context: WorkerContext, phases: Phases, task: Task, verifier: Verifier, calls: VerifierCalls
) -> tuple[str | None, Gateway | None]:
    """Runs test.sh once. Gives why no reward of it can be trusted, and the gateway that it had."""
    sandbox, script = phases.sandbox, f"{TESTS}/{SCRIPT}"
    # Whatever is there already is the agent's, and must not pass for the verifier's.
    removing = f"rm -rf {VERIFIER_LOGS}"
    clearing = f"{removing} || {{ chmod -R u+rwx {VERIFIER_LOGS}; {removing}; }}; mkdir -p -m 777 {VERIFIER_LOGS}"
    if not verifier.brings_tests:
        await chore(sandbox, f"[ -L {TESTS} -o -f {TESTS} ] && rm {TESTS}")
        tests = await context.scripts(task.tests, SCRIPT)
        await sandbox.container.put({f"{TESTS}/{path}": file for path, file in tests.items()})
        if empty_folders := task.modes.moved("tests", TESTS).empty_folders:
            await sandbox.container.make_folders(empty_folders)
    is_clear = await chore(sandbox, f'chmod +x {script}; {clearing}; ! compgen -G "{VERIFIER_LOGS}/reward.*"')
    failure = None if is_clear else f"{VERIFIER_LOGS} could not be cleared of earlier rewards"
    env = await phases.enter("verifier", verifier.network)
    gateway = None
    async with AsyncExitStack() as stack:
        if verifier.model:
            gateway = await context.gateway(verifier.model, None, calls, Limits(), web_search=False)
            env |= await _serve(gateway, verifier.model.name, sandbox, stack)
        own = (verifier.environment or task.environment).env | verifier.env
        env |= filled(own, task.variables | env)
        line = f"({script}) >{VERIFIER_LOGS}/test-stdout.txt 2>&1"
        running = create_task(sandbox.run_as(verifier.user, line, env, math.inf))
        stack.callback(running.cancel)
        await wait_for_any([running], verifier.seconds, lambda: gateway.lost_seconds if gateway else 0)
        if running.done():
            running.result()
        else:
            failure = f"it took over its limit of {verifier.seconds:g} seconds"
    return failure, gateway


async def _as_left(context: WorkerContext, artifacts: Files, folder: Path) -> dict[str, Path]:
    """The agent's artifacts with its secrets back in them, since a verifier may look for one."""
    files = await under(context, "/", artifacts)

    def restore() -> None:
        for number, (path, stored) in enumerate(files.items()):
            if (content := redactor().restored(masked := stored.read_bytes())) != masked:
                files[path] = folder / str(number)
                files[path].write_bytes(content)

    if redactor().secrets:
        await to_thread(restore)
    return files


async def _serve(gateway: Gateway, model: str, sandbox: Sandbox, stack: AsyncExitStack) -> dict[str, str]:
    key = await stack.enter_async_context(serve(gateway, sandbox.socket(SOCKET), lambda *_: MAIN_THREAD))
    stack.push_async_callback(gateway.close, LAST_CALL_SECONDS)
    return gateway_variables(await sandbox.relay(SOCKET, is_agents=False), key, model)


async def chore(sandbox: Sandbox, line: str) -> bool:
    """Whether it succeeded."""
    try:
        status, _ = await sandbox.run_as(ROOT, line, {}, CHORE_SECONDS)
    except TimeoutError:
        raise SandboxFailed(f"the sandbox did not answer in {CHORE_SECONDS} s") from None
    return not status
