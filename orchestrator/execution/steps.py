"""What a multi-step task needs between its agent's runs: each step's files and set-up, and its verifier."""

import math
import posixpath
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from tieout.adapters.harnesses.scripts import SOLUTION
from tieout.domain.attempt import Attempt, TryResult
from tieout.domain.task import Files, Task, TaskStep
from tieout.domain.verifier import AGENT_LOGS, TESTS, VERIFIER_LOGS, VerifierRun, parse_rewards
from tieout.orchestrator.execution.artifacts import under
from tieout.orchestrator.execution.context import WorkerContext
from tieout.orchestrator.execution.phases import Phases
from tieout.orchestrator.execution.storing import get_blob
from tieout.orchestrator.execution.verifiers import chore
from tieout.sandboxes.protocol import SandboxFailed, SetupFailed
from tieout.sandboxes.sandbox import HOME, Sandbox
from tieout.sandboxes.services import wait_until_healthy

SETUP = "setup.sh"
SETUP_SECONDS = 3600


def at_step(attempt: Attempt, step: TaskStep) -> Attempt:
    """The attempt as it would be if its task were this step alone."""
    conditions = attempt.conditions
    limits = conditions.limits.model_copy(update={"seconds": step.seconds or conditions.limits.seconds})
    conditions = conditions.model_copy(update={"limits": limits, "network": step.network or conditions.network})
    return attempt.model_copy(update={"task": attempt.task.at_step(step), "conditions": conditions})


async def clear_after(sandbox: Sandbox, step: TaskStep) -> None:
    """The next step's agent must not find this one's tests, rewards or logs. As in Harbor, its artifacts stay."""
    logs = f"{AGENT_LOGS} {VERIFIER_LOGS}"
    # A compose service may share one of these folders, so they are emptied and not made again.
    emptying = 'if [ -L "$each" ]; then rm "$each"; elif [ -d "$each" ]; then rm -rf "$each"/*; fi || exit'
    line = f"shopt -s dotglob; for each in {logs} {TESTS * step.verifier.is_shared}; do {emptying}; done"
    if not await chore(sandbox, f"{line}; mkdir -p -m 777 {logs}"):
        raise SetupFailed(f"the tests and logs of step '{step.name}' could not be removed")


async def set_up(context: WorkerContext, phases: Phases, attempt: Attempt, step: TaskStep) -> None:
    """Copies in the step's workdir/, runs its setup.sh and waits for its health check. Raises SetupFailed."""
    sandbox, environment = phases.sandbox, attempt.task.environment
    env = await phases.enter("start", environment.start_network or attempt.conditions.network)
    workdir, user = sandbox.image.workdir, step.user or environment.user
    if step.user != sandbox.user:
        # Harnesses keep their own files there, and must be able to write them again.
        await chore(sandbox, f"chown -Rh {shlex.quote(step.user or str(sandbox.image.user))} {HOME}")
        sandbox.user = step.user
    empty = step.modes.moved("workdir").empty_folders
    if folders := {*empty, *(str(each) for path in (*step.workdir, *empty) for each in PurePosixPath(path).parents)}:
        # Made first, so that they are the agent's to write in.
        await sandbox.container.make_folders([posixpath.join(workdir, each) for each in sorted(folders - {"."})])
        await sandbox.container.put(await under(context, workdir, step.workdir))
    if SETUP in step.workdir:
        script = posixpath.join(workdir, SETUP)
        await sandbox.container.put({script: (await context.scripts({SETUP: step.workdir[SETUP]}, SETUP))[SETUP]})
        try:
            status, said = await sandbox.run_as(user, f'bash "$PWD/{SETUP}"', env, SETUP_SECONDS)
        except TimeoutError:
            raise SetupFailed(f"{SETUP} took over {SETUP_SECONDS} seconds") from None
        if status:
            raise SetupFailed(f"{SETUP} exited with status {status}. {said[-500:]}".strip())
    if step.healthcheck:
        try:
            await wait_until_healthy(sandbox, step.healthcheck, env, user)
        except SandboxFailed as failure:
            raise SetupFailed(str(failure)) from None


async def put_solution(context: WorkerContext, sandbox: Sandbox, task: Task) -> None:
    """In place of that of the step before."""
    await chore(sandbox, f"rm -rf {SOLUTION}")
    files = await context.scripts(task.solution, "solve.sh")
    await sandbox.container.put({f"{SOLUTION}/{path}": file for path, file in files.items()})


async def not_the_agents(sandbox: Sandbox, task: Task, delivered: Files) -> Files:
    """The workspace's files that set-up and verifiers have written, which are no deliverables while they stay so."""
    async with sandbox.container.at_rest():
        found = await sandbox.collect(task.environment.uploads | task.workspace_files, task.named_files)
    return {path: content for path, content in found.files.items() if path not in delivered}


async def may_go_on(context: WorkerContext, step: TaskStep, run: VerifierRun) -> bool:
    """Whether the step has rewards that can be trusted, and that reach its `min_reward`."""
    if run.failure or run.failed_calls or not run.reward_file:
        return False
    content = await get_blob(context.coordinator, run.files[run.reward_file])
    with suppress(ValueError):
        rewards = parse_rewards(run.reward_file, content.decode("utf-8-sig"))
        return all(rewards.get(name, -math.inf) >= least for name, least in step.min_reward.items())
    return False


def joined(steps: Sequence[TaskStep], results: Sequence[TryResult]) -> TryResult:
    """One result from those of the steps that ran. It has the last one's deliverables and final message."""
    ran = list(zip(steps, results, strict=False))
    troubled = [(step, each) for step, each in ran if each.reason]
    # Only the last can be one that does not count, and that outranks an earlier limit.
    step, telling = troubled[0] if troubled and results[-1].outcome.counts else ran[-1]
    by_step = {
        f"steps/{step.name}{path}": content
        for step, each in ran
        for path, content in each.artifacts.items()
        if path.startswith("/")
    }
    return results[-1].model_copy(
        update={
            "outcome": telling.outcome,
            "reason": telling.reason and f"step '{step.name}': {telling.reason}",
            "steps": tuple(one for each in results for one in each.steps),
            "final_message": next((each.final_message for each in reversed(results) if each.steps), ""),
            "artifacts": results[-1].artifacts | by_step,
        }
    )
