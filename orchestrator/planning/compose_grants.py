"""Holds tasks' compose files to what a sweep allows them: the user's files, variables and privileges."""

from collections.abc import Sequence
from pathlib import Path

from tieout.domain.compose import Compose, Volume
from tieout.domain.environment import Environment
from tieout.domain.errors import BadInput, located
from tieout.domain.task import Task
from tieout.orchestrator.planning.config import ComposeEntry


def with_grants(
    task: Task, allowed: ComposeEntry, folder: Path, private: Sequence[Path], runs_agents: bool = True
) -> Task:
    """Raises BadInput for anything else that it asks for. `folder` is the sweep's."""

    def granted(environment: Environment) -> Environment:
        if not environment.compose:
            return environment
        with located(f"task '{task.name}'"):
            return environment.model_copy(update={"compose": _granted(environment.compose, allowed, folder, private)})

    if task.verifier and task.verifier.environment:
        verifier = task.verifier.model_copy(update={"environment": granted(task.verifier.environment)})
        task = task.model_copy(update={"verifier": verifier})
    environment = task.environment
    if runs_agents:
        environment = granted(environment)
    elif environment.compose:
        # Grading starts none of these services, but must know the secrets that they had, to put them back in artifacts.
        environment = environment.model_copy(update={"compose": _with_variables(environment.compose, allowed)})
    return task.model_copy(update={"environment": environment})


def _with_variables(compose: Compose, allowed: ComposeEntry) -> Compose:
    names = (name for name in compose.asked_for if name in allowed.variables and not compose.variables.get(name))
    return compose.model_copy(update={"variables": compose.variables | {name: f"${{{name}:-}}" for name in names}})


def _granted(compose: Compose, allowed: ComposeEntry, folder: Path, private: Sequence[Path]) -> Compose:
    host_paths = {}
    for name, service in compose.services.items():
        for privilege in service.privileges:
            if privilege not in allowed.privileges:
                raise _refusal(f"its service {name} asks for the privilege {privilege}", "privileges", privilege)
        for volume in service.volumes:
            if volume.kind == "host":
                host_paths[volume.source] = _host_path(compose, volume, allowed, folder, private)
    compose = _with_variables(compose, allowed)
    for name, is_needed in compose.asked_for.items():
        if is_needed and name not in compose.variables:
            raise _refusal(f"its compose file asks for your variable {name}", "variables", name)
    return compose.model_copy(update={"host_paths": host_paths})


def _host_path(compose: Compose, volume: Volume, allowed: ComposeEntry, folder: Path, private: Sequence[Path]) -> Path:
    path = (compose.folder / Path(volume.source).expanduser()).resolve()
    key, listed = "writable_mounts", allowed.writable_mounts
    if volume.read_only:
        key, listed = "mounts", (*listed, *allowed.mounts)
    if not any(path.is_relative_to((folder / Path(each).expanduser()).resolve()) for each in listed):
        raise _refusal(f"its compose file asks to {'read' if volume.read_only else 'write to'} {path}", key, path)
    if not path.exists():
        raise BadInput(f"its compose file mounts {path}, which does not exist. Put that in place.")
    for each in map(Path.resolve, private):
        if each.is_relative_to(path) or path.is_relative_to(each):
            raise BadInput(f"mounting {path} would show {each} to the agent. Give what it needs a folder of its own.")
    return path


def _refusal(what: str, key: str, entry: object) -> BadInput:
    return BadInput(f"{what}. If you trust it with that, add `compose: {{{key}: [{entry}]}}` to the sweep's file.")
