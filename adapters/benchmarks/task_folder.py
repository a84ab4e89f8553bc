"""A task folder: Harbor's layout, with a rubric and a data room of ours."""

import re
import tomllib
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, PositiveFloat, PositiveInt
from pydantic_core import to_jsonable_python

from adapters.benchmarks.files import LITTER, digest_files, list_files, read_text, read_yaml
from adapters.benchmarks.room_files import with_room_and_tools
from adapters.benchmarks.rubric_table import read_rubric_table
from domain.errors import BadInput, located
from domain.records import Json, Record
from domain.rubric import Rubric
from domain.task import Environment, Task

INSTRUCTION = "instruction.md"
RUBRICS = ("rubric.yaml", "rubric.csv", "rubric.xlsx")

# Running a task without these would run a different task.
NOT_HONOURED = {
    "": ("steps",),
    "agent": ("user", "allowed_hosts"),
    "solution": ("env",),
    "environment": ("allowed_hosts", "env", "gpus", "healthcheck", "mcp_servers", "skills_dir", "tpu"),
}

NetworkMode = Literal["public", "no-network"]


class AgentTable(Record):
    timeout_sec: PositiveFloat | None = None
    network_mode: NetworkMode | None = None


class EnvironmentTable(Record):
    docker_image: str | None = None
    cpus: PositiveFloat | None = None
    memory_mb: PositiveInt | None = None
    memory: str | None = None
    network_mode: NetworkMode | None = None
    allow_internet: bool = False
    workdir: Literal["/workspace"] = "/workspace"
    os: Literal["linux", "Linux"] = "linux"
    # Accepted as in Harbor, with no effect here.
    build_timeout_sec: float | None = None
    storage_mb: int | None = None
    storage: str | None = None
    gpu_types: list[str] | None = None


class TaskToml(Record):
    """Harbor allows tables of any name beside its own."""

    model_config = ConfigDict(extra="ignore")

    agent: AgentTable = AgentTable()
    environment: EnvironmentTable = EnvironmentTable()
    metadata: Json = {}


def find_tasks(path: Path) -> list[Task]:
    """The task in a folder, or those in its subfolders."""
    if not path.is_dir():
        raise BadInput(f"there is no task folder at {path}. Check the path.")
    if _is_task(path):
        return [load_task(path)]
    subfolders = [each for each in sorted(path.iterdir()) if each.is_dir() and not LITTER.fullmatch(each.name)]
    if tasks := [load_task(each) for each in subfolders if _is_task(each)]:
        return tasks
    raise BadInput(f"{path} holds no task. A task is a folder with {INSTRUCTION} and {RUBRICS[0]}.")


def load_task(folder: Path) -> Task:
    if not (folder / INSTRUCTION).is_file():
        raise BadInput(f"{folder} has no {INSTRUCTION}. Write in it what the agent is to do.")
    instruction = read_text(folder / INSTRUCTION).strip()
    if not instruction or "\0" in instruction:
        raise BadInput(f"{folder / INSTRUCTION} is empty or not plain text. Write in it what the agent is to do.")
    settings = _read_settings(folder / "task.toml")
    mode = settings.agent.network_mode or settings.environment.network_mode
    is_public = mode == "public" if mode else settings.environment.allow_internet
    task = Task(
        name=folder.resolve().name if folder.name in ("", "..") else folder.name,
        folder=folder,
        instruction=instruction,
        dataroom=digest_files(_dataroom(folder)),
        solution=digest_files(list_files(folder / "solution")),
        rubric=_read_rubric(rubric_file(folder)),
        tests=digest_files(list_files(folder / "tests")),
        environment=_environment(folder, settings.environment),
        network="public" if is_public else "none",
        seconds=settings.agent.timeout_sec,
        metadata=to_jsonable_python(settings.metadata),
    )
    return with_room_and_tools(task)


def rubric_file(folder: Path) -> Path:
    found = [folder / name for name in RUBRICS if (folder / name).is_file()]
    if len(found) > 1:
        raise BadInput(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    if not found:
        raise BadInput(f"{folder} has no {' or '.join(RUBRICS)}. Every task needs a rubric.")
    return found[0]


def _read_rubric(path: Path) -> Rubric:
    if path.suffix != ".yaml":
        return read_rubric_table(path)
    written = read_yaml(path)
    with located(path):
        return Rubric.model_validate(written)


def _is_task(folder: Path) -> bool:
    """Any one of these, so that a task which lacks a file is refused and not passed over."""
    return any((folder / name).exists() for name in (INSTRUCTION, *RUBRICS, "task.toml", "dataroom"))


def _dataroom(folder: Path) -> dict[str, Path]:
    files = list_files(folder / "dataroom")
    answers = [(folder / name).resolve() for name in (*RUBRICS, "solution", "tests")]
    for path in files.values():
        if any(map(path.resolve().is_relative_to, answers)):
            raise BadInput(f"{path} is a link to the task's answers, which the agent would see. Remove it.")
    return files


def _read_settings(path: Path) -> TaskToml:
    text = read_text(path) if path.exists() else ""
    with located(path):
        try:
            written = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise BadInput(f"this is not valid TOML: {error}. Mend that line.") from None
        for name, keys in NOT_HONOURED.items():
            table = written.get(name) if name else written
            for key in keys:
                if isinstance(table, dict) and table.pop(key, None):
                    raise BadInput(f"tieout cannot honour `{f'{name}.{key}'.lstrip('.')}`. Remove it, or this task.")
        return TaskToml.model_validate(written)


def _environment(folder: Path, table: EnvironmentTable) -> Environment:
    context = folder / "environment"
    if compose := next(context.glob("*compose.y*ml"), None):
        raise BadInput(f"{compose}: tieout cannot run compose files. Use one Dockerfile, or remove this task.")
    builds = (context / "Dockerfile").exists() and not table.docker_image
    if list_files(context) and not builds and not table.docker_image:
        raise BadInput(f"{context} has no Dockerfile. Add one, or remove the folder to use the default image.")
    return Environment(
        docker_image=table.docker_image,
        build_context=context if builds else None,
        build_files=digest_files(list_files(context)) if builds else {},
        cpus=table.cpus,
        memory_mb=table.memory_mb or _megabytes(table.memory, folder),
    )


def _megabytes(size: str | None, folder: Path) -> int | None:
    if size is None:
        return None
    if written := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG])i?B?", size.upper().replace("I", "i")):
        return int(float(written[1]) * {"K": 1 / 1024, "M": 1, "G": 1024}[written[2]])
    raise BadInput(f'{folder / "task.toml"}: memory = {size!r} is not a size. Write it like "2G" or "512M".')
