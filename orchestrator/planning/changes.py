"""Says what differs between a stored attempt and one that is planned, and whether the user's own edit did it."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from tieout.adapters.gateway import catalog
from tieout.adapters.harnesses import harness_class
from tieout.domain.attempt import FILE_MODES, HARNESS_CODE, STORAGE
from tieout.domain.model import HIDDEN, PACING, UNVERSIONED, without_login
from tieout.domain.records import Json
from tieout.domain.task import Task
from tieout.domain.variables import SECRET_NAME, TEMPLATE, names_in
from tieout.domain.verifier import Verifier
from tieout.orchestrator.planning.plugin_code import is_installed
from tieout.sandboxes.cache import default_cache
from tieout.sandboxes.choose import IMAGE_SETTINGS


class Side(NamedTuple):
    """An attempt, stored or planned."""

    settings: Json
    task: Task
    written: Json
    """Its sweep, as the user wrote it."""


class Change(NamedTuple):
    description: str
    is_edit: bool


def changes(old: Side, new: Side) -> list[Change]:
    """For two attempts whose ids differ."""
    return [*_of_agent(old, new), *_of_conditions(old, new), *_of_task(old, new)] or [_unrecorded(new)]


def model_changes(role: str, old: Json, new: Json, old_written: Json, new_written: Json) -> Iterator[Change]:
    """What a sweep does not say of a model comes from the environment, or from this release's table of models."""
    if old.get("id") != new.get("id"):
        yield Change(f"{role} went from {old.get('id')} to {new.get('id')}", True)
        return
    # A secret among them is not stored as it was written.
    is_same = {
        "params": _may_be_same(_no_secrets(old.get("params", {})), _no_secrets(new.get("params", {}))),
        "base_url": bool(new.get("revision")),
    }
    for key in sorted((old | new).keys() - UNVERSIONED - PACING):
        if old.get(key) == new.get(key) or is_same.get(key):
            continue
        is_edit = _is_written(key, old, old_written) or _is_written(key, new, new_written)
        variable = key == "base_url" and not is_edit and _address_variable(new["id"])
        how = "changed" if key == "params" else _went(old.get(key), new.get(key))
        yield Change(f"the {key} of {role} {how}{f' (see {variable})' if variable else ''}", is_edit)


def _may_be_same(old: object, new: object) -> bool:
    """Releases differ in what they hide of `params`, so a hidden value may be any."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_may_be_same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_may_be_same, old, new))
    return old == new or HIDDEN in (old, new)


def _is_written(key: str, model: Json, written: Json) -> bool:
    entries = (each for each in written["models"].values() if model["id"].endswith(each["id"]))
    return key in model and any(each.get(key) == model[key] for each in entries)


def _address_variable(model_id: str) -> str | None:
    provider = catalog.PROVIDERS.get(model_id.partition("/")[0])
    return provider and provider.base_url_env


def _of_agent(old: Side, new: Side) -> Iterator[Change]:
    was, now = old.settings, new.settings
    if was["harness"] != (harness := now["harness"]):
        yield Change(f"the harness {_went(was['harness'], harness)}", True)
        return
    options = {key for key in was["options"] | now["options"] if was["options"].get(key) != now["options"].get(key)}
    # These only choose the program, and it is the program that counts.
    choosing = {"version", "path", "mount"}
    is_chosen = bool(options & choosing)
    is_users = HARNESS_CODE in now and not is_installed(harness)
    if was["harness_version"] != now["harness_version"]:
        is_raised = is_users and was.get(HARNESS_CODE) != now[HARNESS_CODE]
        yield Change(f"{harness} {_went(was['harness_version'], now['harness_version'])}", is_chosen or is_raised)
    if was["harness_content"] != now["harness_content"]:
        yield Change(f"the files of {harness} changed", is_chosen or is_users or "mount" in now["options"])
    if was.get(HARNESS_CODE) not in (None, now.get(HARNESS_CODE)):
        yield Change(f"the code of {harness} changed", is_users)
    if was.get("prompt_template") != now.get("prompt_template"):
        yield Change("the agent's prompt_template changed", True)
    if options - choosing:
        yield Change(f"the agent's {', '.join(sorted(options - choosing))} changed", True)
    if _no_secrets(was.get("env", {})) != _no_secrets(now.get("env", {})):
        yield Change("the agent's env changed", True)
    yield from model_changes("the model", was["model"] or {}, now["model"] or {}, old.written, new.written)
    sides = was.get("side_model", {}), now.get("side_model", {})
    yield from model_changes("the side model", *sides, old.written, new.written)


def _of_conditions(old: Side, new: Side) -> Iterator[Change]:
    was, now = old.settings, new.settings

    def is_edited(key: str) -> bool:
        return bool(old.written[key] != new.written[key])

    edits = {
        **dict.fromkeys(("effort", "web_search", "cpus", "memory_mb", "verifier", "runtime"), True),
        "sandbox": new.written["sandbox"] != "auto",
        "limits": is_edited("limits") or old.task.seconds != new.task.seconds,
        "network": is_edited("network") or old.task.network != new.task.network,
        STORAGE: old.task.environment.storage_mb != new.task.environment.storage_mb,
    }
    for key, is_edit in edits.items():
        if was.get(key) != now.get(key):
            yield Change(f"the {key} {_went(was.get(key), now.get(key))}", is_edit)
    if was["image"] != now["image"] and was["sandbox"] == now["sandbox"]:
        sources = [side.task.environment.model_dump(include={*IMAGE_SETTINGS, "compose"}) for side in (old, new)]
        environment = new.task.environment
        name = environment.docker_image or ("of the task" if environment.build_context else "that tieout provides")
        yield Change(f"the image {name} changed", sources[0] != sources[1])


def _of_task(old: Side, new: Side) -> Iterator[Change]:
    solves = harness_class(new.settings["harness"]).needs_solution
    was, now = (_parts_of(side, solves) for side in (old, new))
    is_generated = _is_generated(old, new)
    for part in (each for each in now if was[each] != now[each]):
        cause = " in what its benchmark's loader writes" if is_generated else ""
        yield Change(f"the task's {part} changed{cause}", not is_generated)
    if old.settings.get(FILE_MODES) not in (None, new.settings[FILE_MODES]):
        # Git drops empty folders, and a zip file or another file system can change every file's mode.
        yield Change("the task's executable files or empty folders changed", False)
    if new.task.verifier and new.task.verifier.is_shared and _verifier(old.written) != _verifier(new.written):
        yield Change("the sweep's verifier changed", True)


def _parts_of(side: Side, solves: bool) -> Json:
    task = side.task
    shared = task.verifier if task.verifier and task.verifier.is_shared else None
    # The sweep's network takes the place of the task's own for its start.
    environment = task.environment.setup | ({"start_network": None} if side.written["network"] else {})
    return {
        "instruction or data room": task.version,
        "environment": (environment, _no_secrets(task.environment.env)),
        "solution": solves and (task.solution, _no_secrets(task.solution_env)),
        "artifacts": (task.hooks, task.artifacts),
        "steps": [(step.setup, step.tests, solves and step.solution, _written(step.verifier)) for step in task.steps],
        "verifier": shared and (task.tests, _written(shared)),
    }


def _written(verifier: Verifier) -> tuple[object, ...]:
    """What a task or a sweep says of a verifier, apart from its model."""
    environment = verifier.environment and verifier.environment.model_dump(exclude={"build_context", "env"})
    return verifier.seconds, verifier.user, verifier.network, _no_secrets(verifier.env), environment


def _is_generated(old: Side, new: Side) -> bool:
    """Whether one of tieout's loaders wrote the task, from the same settings as before."""
    before, now = ([each for each in side.written["tasks"] if isinstance(each, dict)] for side in (old, new))
    is_ours = all(":" not in each["benchmark"] for each in now)
    return bool(now) and before == now and is_ours and new.task.folder.is_relative_to(default_cache())


def _verifier(written: Json) -> Json:
    name = written.get("verifier", {}).get("model")
    entry = written["models"].get(name, {"id": name})
    return {key: value for key, value in entry.items() if value and key not in UNVERSIONED | PACING}


def _unrecorded(new: Side) -> Change:
    """Variables' values are not stored, so it can only name those that the attempt depends on."""
    task, verifier = new.task, new.task.verifier
    variables = task.environment.identifying_variables | task.solution_env | new.settings.get("env", {})
    names = set()
    if verifier and verifier.is_shared:
        variables |= {name: value for each in task.verifiers for name, value in each.env.items()}
        names = {_address_variable(verifier.model.id)} if verifier.model else set()
    names |= names_in(filter(TEMPLATE.fullmatch, _no_secrets(variables).values()))
    if named := " or ".join(sorted(name for name in names if name and not SECRET_NAME.search(name))):
        return Change(f"the value of {named} changed, or else tieout itself did", False)
    return Change("this release of tieout runs them differently", False)


def _no_secrets(variables: Json) -> Json:
    return {name: "" if SECRET_NAME.search(name) else value for name, value in variables.items()}


def _went(old: object, new: object) -> str:
    def shown(value: object) -> str:
        if isinstance(value, dict):
            value = {key: each for key, each in value.items() if each is not None}
        # An address that an earlier release stored may hold a password.
        return without_login(value).partition("?")[0] if isinstance(value, str) else json.dumps(value)

    return f"went from {shown(old)} to {shown(new)}"
