"""Runs and grades whatever a sweep is missing."""

import asyncio
import fcntl
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import structlog

from domain.attempt import Attempt
from domain.errors import BadInput, RunFailed
from domain.records import Json
from domain.task import Task
from graders.grade import grading_version
from orchestrator.logs import configure_logs
from orchestrator.store.blobs import pack
from orchestrator.store.location import Location
from orchestrator.store.writer import Writer
from orchestrator.sweep.config import Sweep
from orchestrator.sweep.gradings import GradingJob
from orchestrator.sweep.plan import Plan, make_plan
from orchestrator.sweep.progress import Progress
from orchestrator.sweep.site import RunSettings
from sandboxes.protocol import Backend
from sandboxes.sandbox import remove_tree

MAX_SCRATCH_PATH = 24
"""Ray's and the gateway's sockets go in the scratch folder, and a socket's path is limited to 107 bytes."""

log = structlog.get_logger()


def run_sweep(sweep: Sweep, location: Location) -> None:
    """Raises BadInput before anything is stored or started."""
    configure_logs()
    run_plan(make_plan(sweep, location), location)


def run_plan(plan: Plan, location: Location) -> None:
    with writing_to(location) as writer:
        _warn_of_replaced_attempts(writer, plan)
        register(writer, plan.settings, plan.sweep.described(), plan.tasks, plan.attempts)
        do_what_is_missing(writer, plan.settings, location, plan.tasks, plan.attempts)


def _warn_of_replaced_attempts(writer: Writer, plan: Plan) -> None:
    planned = {attempt.id for attempt in plan.attempts}
    if replaced := [each for each in writer.entries(plan.sweep.name) if each.outcome.counts and each.id not in planned]:
        old = replaced[0]
        was = writer.settings(old.id)
        now = next(
            (each.settings for each in plan.attempts if (each.task.name, each.agent.name) == (old.task, old.agent)), was
        )
        changed = ", ".join(key for key in was if was[key] != now.get(key)) or "tasks, agents or number of attempts"
        log.warning(
            f"{len(replaced)} finished attempts of '{plan.sweep.name}' will leave its reports, since its {changed} "
            "changed. They stay in the store and return with the old settings. Use --name to keep both sweeps.",
            show=True,
        )


def register(
    writer: Writer, settings: RunSettings, described: Json, tasks: Sequence[Task], attempts: Sequence[Attempt] | None
) -> None:
    for task in tasks:
        for path, content in task.stored_files.items():
            if not writer.blobs.has(content):
                blob = pack((task.folder / path).read_bytes())
                if blob.digest != content:
                    raise BadInput(f"{task.folder / path} changed while it was being read. Run again.")
                writer.put_blob(blob)
    writer.register(
        settings.sweep, described, [(task, grading_version(task, settings.judge)) for task in tasks], attempts
    )


def do_what_is_missing(
    writer: Writer, settings: RunSettings, location: Location, tasks: Sequence[Task], attempts: Sequence[Attempt]
) -> None:
    """Runs those of `attempts` that do not count yet, and grades all of the sweep's that do."""
    entries = {entry.id: entry for entry in writer.entries(settings.sweep)}
    by_name = {task.name: task for task in tasks}
    to_run = [attempt for attempt in attempts if not entries[attempt.id].outcome.counts]
    counted = [entry for entry in entries.values() if entry.outcome.counts]
    to_grade = [GradingJob(each.id, by_name[each.task], str(each.try_id)) for each in counted if not each.is_graded]
    done = len(counted) - len(to_grade)
    with structlog.contextvars.bound_contextvars(sweep=settings.sweep):
        log.info(
            f"Sweep {settings.sweep}: {len(to_run)} to run, {len(to_grade)} only to grade, {done} already done",
            show=True,
        )
        if to_run or to_grade:
            progress = Progress(len(counted) + len(to_run), done, writer.spend(settings.sweep).total.known_usd)
            _run_on_ray(settings, location, progress, to_run, to_grade)


@contextmanager
def scratch(backend: Backend) -> Iterator[Path]:
    usual = tempfile.gettempdir()
    folder = Path(tempfile.mkdtemp(prefix="tieout-", dir=usual if len(usual) <= MAX_SCRATCH_PATH else "/tmp"))
    try:
        yield folder
    finally:
        backend.remove_leftovers(folder)
        remove_tree(folder)


def _run_on_ray(
    settings: RunSettings,
    location: Location,
    progress: Progress,
    to_run: Sequence[Attempt],
    to_grade: Sequence[GradingJob],
) -> None:
    # Only now, since a sweep with nothing to do should not wait for Ray to load.
    from orchestrator.sweep.actors import ActorLost, Actors
    from orchestrator.sweep.driver import Driver
    from orchestrator.sweep.embedded_ray import embedded_ray

    with scratch(settings.backend) as folder, embedded_ray(folder), progress:
        actors = Actors(settings, folder, location, runs_attempts=bool(to_run))
        try:
            asyncio.run(Driver(settings, actors, progress).run(to_run, to_grade))
        except ExceptionGroup as failures:
            if lost := failures.subgroup(ActorLost):
                raise RunFailed(f"the store could not be written: {lost.exceptions[0]}") from None
            raise


@contextmanager
def writing_to(location: Location) -> Iterator[Writer]:
    """Only one run at a time."""
    with ExitStack() as stack:
        try:
            for folder in (location.folder, location.database.parent):
                folder.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(Path(f"{location.database}.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"another run is using {location.folder}. Wait for it, or set TIEOUT_STORE.") from None
        except OSError as error:
            raise BadInput(f"{error.filename} cannot be written: {error.strerror}. Set TIEOUT_STORE.") from None
        writer = Writer(location)
        configure_logs(location.log)
        yield writer
