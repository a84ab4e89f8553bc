"""A task folder: Harbor's layout, with a rubric and a data room of ours."""

from collections.abc import Sequence
from pathlib import Path

from pydantic_core import to_jsonable_python

from tieout.adapters.tasks import harbor_steps, harbor_task
from tieout.adapters.tasks.dataroom_files import with_room_and_tools
from tieout.adapters.tasks.files import LITTER, digest_files, list_files, modes_of, read_yaml, reading
from tieout.adapters.tasks.harbor_dataset import MANIFEST, check_dataset
from tieout.adapters.tasks.overrides import TaskOverrides
from tieout.adapters.tasks.rubric_json import read_rubric_json
from tieout.adapters.tasks.rubric_table import read_rubric_table
from tieout.adapters.tasks.task_layout import (
    DATAROOM,
    INSTRUCTION,
    RUBRICS,
    check_for_stray_documents,
    misspelt,
    refuse_misspellings,
)
from tieout.adapters.tasks.task_toml import read_task_toml
from tieout.domain.errors import BadInput, located
from tieout.domain.records import Json
from tieout.domain.rubric import Rubric
from tieout.domain.task import STEPS, Task

MARKS = (INSTRUCTION, *RUBRICS, "task.toml", DATAROOM)
"""Any one of these makes a folder a task, so that one which lacks a file is refused and not passed over."""


@reading()
def task_folders(path: Path) -> list[Path]:
    """The folder if it is a task, or else its subfolders that are. A dataset may also keep them under tasks/."""
    if path.name == MANIFEST and path.is_file():
        path = path.parent
    if not path.is_dir():
        raise BadInput(f"there is no task folder at {path}. Check the path.")
    if _is_task(path):
        return [path]
    is_dataset = (path / MANIFEST).is_file()
    inside = [*sorted(path.iterdir()), *(sorted(path.glob("tasks/*")) if is_dataset else ())]
    subfolders = [each for each in inside if each.is_dir() and not LITTER.fullmatch(each.name)]
    folders = [each for each in subfolders if _is_task(each) or {*misspelt(each).values()} & {*MARKS}]
    if is_dataset:
        check_dataset(path / MANIFEST, folders)
    if not folders:
        raise BadInput(f"{path} holds no task. A task is a folder with {INSTRUCTION} and {RUBRICS[0]}.")
    return folders


def task_name(folder: Path) -> str:
    return folder.resolve().name if folder.name in ("", "..") else folder.name


@reading()
def load_task(folder: Path, overrides: TaskOverrides | None = None) -> Task:
    refuse_misspellings(folder)
    settings = read_task_toml(folder / "task.toml")
    settings = overrides.applied_to(settings) if overrides else settings
    harbor_task.refuse_what_is_not_honoured(folder, settings)
    rubric = _read_rubric(path) if (path := rubric_file(folder)).is_file() else None
    is_verified = bool(settings.steps) or harbor_task.has_verifier(folder, settings, rubric)
    harbor_task.check_keys(folder, settings, is_verified)
    if overrides and overrides.rubric:
        rubric = read_rubric_json(folder / overrides.rubric, overrides.rubric_guidance)
    if is_verified:
        rubric = harbor_task.with_reward(rubric, folder, is_scored=not (overrides and overrides.rubric))
    if settings.steps:
        fields = harbor_steps.task_fields(folder, settings)
    else:
        fields = {"instruction": harbor_task.read_instruction(folder / INSTRUCTION, is_verified)}
        fields |= harbor_task.task_fields(folder, settings, is_verified)
    if not rubric:
        raise BadInput(f"{folder} has no {' or '.join(RUBRICS)}, and no tests/test.sh. Add a rubric or a verifier.")
    task = Task(
        name=task_name(folder),
        folder=folder,
        dataroom=digest_files(_dataroom(folder)),
        solution=digest_files(list_files(folder / "solution")),
        rubric=rubric,
        tests=digest_files(list_files(folder / "tests")),
        metadata=to_jsonable_python(settings.metadata),
        **fields,
    )
    if overrides and overrides.extra_instructions:
        task = _with_instructions(task, overrides.extra_instructions)
    sent = [DATAROOM, "solution", "tests", *(["environment"] if task.environment.uploads else [])]
    task = task.model_copy(update={"modes": modes_of(folder, sent)})
    check_for_stray_documents(task)
    return with_room_and_tools(task)


def rubric_file(folder: Path) -> Path:
    """A task with a verifier need not have it."""
    found = [folder / name for name in RUBRICS if (folder / name).is_file()]
    if len(found) > 1:
        raise BadInput(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else folder / RUBRICS[0]


def _read_rubric(path: Path) -> Rubric:
    if path.suffix != ".yaml":
        return read_rubric_table(path)
    written = read_yaml(path)
    with located(path):
        return Rubric.model_validate(written)


def _with_instructions(task: Task, more: Sequence[str]) -> Task:
    def longer(instruction: str) -> Json:
        return {"instruction": "\n\n".join([instruction, *more])}

    steps = tuple(step.model_copy(update=longer(step.instruction)) for step in task.steps)
    return task.model_copy(update=longer(task.instruction) | {"steps": steps})


def _is_task(folder: Path) -> bool:
    return any((folder / name).exists() for name in MARKS)


def _dataroom(folder: Path) -> dict[str, Path]:
    files = list_files(folder / DATAROOM)
    answers = [(folder / name).resolve() for name in (*RUBRICS, "solution", "tests", STEPS) if files]
    for path in files.values():
        if any(map(path.resolve().is_relative_to, answers)):
            raise BadInput(f"{path} is a link to the task's answers, which the agent would see. Remove it.")
    return files
