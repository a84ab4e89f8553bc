"""Grades a stored sweep again, under its tasks' present rubrics or another judge. No agent runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tieout.adapters.interchange.imported import UNKNOWN
from tieout.adapters.tasks.task_folder import load_task
from tieout.domain.errors import BadInput, located
from tieout.domain.records import Json
from tieout.domain.task import Task
from tieout.orchestrator.console.logs import configure_logs
from tieout.orchestrator.planning.compose_grants import with_grants
from tieout.orchestrator.planning.config import (
    SweepFile,
    file_of,
    resolve_judge,
    stored_sweep_file,
)
from tieout.orchestrator.planning.plan import check_models, check_task, private_paths, warn_of_no_judge
from tieout.orchestrator.planning.plugin_code import with_code_digests
from tieout.orchestrator.planning.replacement import judge_refusal
from tieout.orchestrator.planning.secret_variables import with_secrets
from tieout.orchestrator.planning.settings import RunSettings
from tieout.orchestrator.planning.task_settings import with_settings
from tieout.orchestrator.running.batching import check_judge, collect_open_batches, grade_in_batches
from tieout.orchestrator.running.run import do_what_is_missing, find_missing, register, writing_to
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.reader import Reader
from tieout.sandboxes import toolkit
from tieout.sandboxes.cache import default_cache
from tieout.sandboxes.choose import load_backend


class Regrading(NamedTuple):
    settings: RunSettings
    described: Json
    tasks: list[Task]


def regrade(
    reader: Reader,
    name: str,
    judges: Sequence[str] | None,
    location: Location,
    budget_usd: float | None = None,
    accept_changes: bool = False,
    in_batches: bool = False,
) -> None:
    configure_logs()
    settings, described, tasks = plan_regrading(reader, name, judges, location, budget_usd)
    if in_batches:
        check_judge(settings.judge)
    with writing_to(location, name) as writer:
        if not accept_changes and (refusal := judge_refusal(writer, name, settings.judge, settings.written)):
            raise BadInput(refusal)
        collect_open_batches(writer, settings, tasks, accept_changes)
        register(writer, settings, described, tasks, attempts=None)
        if not in_batches or not grade_in_batches(writer, settings, tasks, find_missing(writer, settings, tasks, [])):
            do_what_is_missing(writer, settings, tasks, attempts=[], cluster=None)


def plan_regrading(
    reader: Reader, name: str, judges: Sequence[str] | None, location: Location, budget_usd: float | None = None
) -> Regrading:
    """The sweep's file and task folders are read again where they still exist. Otherwise the store's copies serve."""
    stored = reader.sweep(name).settings
    if stored.get("imported", {}).get("has_rubrics") is False:
        raise BadInput(f"'{name}' was imported with no rubrics. Import it under another name, with --tasks.")
    (written, overrides), file = stored_sweep_file(name, stored, judges, budget_usd), file_of(stored)
    with located(file or f"sweep '{name}'"):
        judge = resolve_judge(written)
        credentials = check_models(written, [], judge)
    tasks = [_as_it_is_now(task, written, "imported" in stored) for task in reader.tasks(name)]
    private, cache = [*private_paths(location, tasks), Path.home()], default_cache()
    folder = file.parent if file else Path()
    tasks = [with_grants(task, written.compose, folder, private[:-1], runs_agents=False) for task in tasks]
    backend = load_backend(_sandbox(reader, name, written), cache, private)
    tasks = with_secrets(with_settings(tasks, written, backend), written)
    warn_of_no_judge(tasks, judge)
    settings = RunSettings(name, written, judge, backend, toolkit.install(cache), private, credentials)
    return Regrading(settings, stored | {"overrides": overrides, "judge": judge and judge.described()}, tasks)


def _sandbox(reader: Reader, name: str, written: SweepFile) -> str:
    """The kind that the attempts ran in. Where that cannot start, graders look for another once they need one."""
    ran_in = str(reader.settings(reader.entries(name)[0].id)["sandbox"])
    return next(each for each in (ran_in, written.sandbox, "bubblewrap") if each not in (UNKNOWN, "auto"))


def _as_it_is_now(stored: Task, written: SweepFile, is_imported: bool) -> Task:
    if not stored.folder.is_dir():
        return with_code_digests(stored)
    task = check_task(load_task(stored.folder, written.every_task))
    if task.version != stored.version:
        raise BadInput(
            f"the instruction or data room of {task.folder} has changed since its attempts ran, so its rubric may "
            "not fit them. Undo that change, or use `tieout run` for new attempts."
        )
    # An import may have brought metadata that the folder lacks.
    metadata = task.metadata | stored.metadata if is_imported else task.metadata
    return task.model_copy(update={"name": stored.name, "metadata": metadata})
