"""The steps of a multi-step Harbor task: each `[[steps]]` table, with its folder under steps/."""

from pathlib import Path

from tieout.adapters.tasks import harbor_task
from tieout.adapters.tasks.files import digest_files, list_files, modes_of
from tieout.adapters.tasks.task_layout import INSTRUCTION
from tieout.adapters.tasks.task_toml import StepTable, TaskToml
from tieout.domain.environment import HealthCheck
from tieout.domain.errors import BadInput
from tieout.domain.records import Json
from tieout.domain.task import STEP_FOLDERS, STEPS, TaskStep
from tieout.domain.verifier import SCRIPT, Verifier


def task_fields(folder: Path, settings: TaskToml) -> Json:
    """The fields of a Task, in place of `harbor_task.task_fields`."""
    users = {step.agent.user or settings.agent.user for step in settings.steps}
    if len(users) > 1:
        raise BadInput(
            f"{folder / 'task.toml'}: tieout cannot change `agent.user` between steps. Give all steps one user, or "
            "leave this task out, with `-x` or `exclude`."
        )
    settings = settings.model_copy(update={"agent": settings.agent.model_copy(update={"user": users.pop()})})
    steps = tuple(_step(folder, settings, table) for table in settings.steps)
    return harbor_task.task_fields(folder, settings, is_verified=True) | {
        "instruction": "\n\n".join(
            f"## Step {n}: {each.name}\n\n{each.instruction}" for n, each in enumerate(steps, 1)
        ),
        "steps": steps,
        "reward_strategy": settings.multi_step_reward_strategy or "mean",
        "verifier": Verifier(network="none"),
    }


def _step(task_folder: Path, settings: TaskToml, table: StepTable) -> TaskStep:
    folder = task_folder / STEPS / table.name
    instruction = harbor_task.read_instruction(folder / INSTRUCTION, is_verified=True)
    if (folder / "trajectory.json").exists():
        raise BadInput(f"{folder / 'trajectory.json'}: tieout cannot preload a trajectory into an agent. Remove it.")
    verifier = harbor_task.verifier_of(task_folder, settings, table)
    files = {name: digest_files(list_files(folder / name)) for name in STEP_FOLDERS}
    if not (verifier.brings_tests or SCRIPT in files["tests"] or (task_folder / "tests" / SCRIPT).is_file()):
        raise BadInput(f"{folder} has no tests/{SCRIPT}, and nor has its task. Add one.")
    return TaskStep(
        name=table.name,
        instruction=instruction,
        modes=modes_of(folder, STEP_FOLDERS),
        seconds=table.agent.timeout_sec or settings.agent.timeout_sec,
        network=table.agent.network,
        healthcheck=table.healthcheck
        and HealthCheck(**table.healthcheck.model_dump(include={*HealthCheck.model_fields})),
        hooks=harbor_task.hooks_of(table.verifier),
        artifacts=harbor_task.artifacts_of(table.artifacts),
        verifier=verifier,
        min_reward=table.min_reward,
        **files,
    )
