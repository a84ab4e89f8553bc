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
from graders.grade import grading_version
from orchestrator.logs import configure_logs
from orchestrator.store.blobs import pack
from orchestrator.store.location import Location
from orchestrator.store.writer import Writer
from orchestrator.sweep.config import Sweep
from orchestrator.sweep.plan import Plan, make_plan
from orchestrator.sweep.progress import Progress
from orchestrator.sweep.site import RunSettings
from sandboxes.sandbox import remove_tree

MAX_SCRATCH_PATH = 24
"""Ray's and the gateway's sockets go in the scratch folder, and a socket's path is limited to 107 bytes."""

log = structlog.get_logger()


def run_sweep(sweep: Sweep, location: Location) -> None:
    """Raises BadInput before anything is stored or started."""
    configure_logs()
    plan = make_plan(sweep, location)
    with _only_run_on(location), structlog.contextvars.bound_contextvars(sweep=sweep.name):
        writer = Writer(location)
        configure_logs(location.log)
        register(plan, writer)
        entries = {entry.id: entry for entry in writer.entries(sweep.name)}
        to_run = [attempt for attempt in plan.attempts if not entries[attempt.id].outcome.counts]
        to_grade = [
            (attempt, entry.try_id)
            for attempt in plan.attempts
            if (entry := entries[attempt.id]).outcome.counts and entry.try_id and not entry.is_graded
        ]
        done = len(plan.attempts) - len(to_run) - len(to_grade)
        log.info(
            f"Sweep {sweep.name}: {len(plan.tasks)} tasks x {len(sweep.agents)} agents x {sweep.written.attempts} "
            f"attempts; {len(to_run)} to run, {len(to_grade)} only to grade, {done} already done",
            show=True,
        )
        if to_run or to_grade:
            progress = Progress(len(plan.attempts), done, writer.spend(sweep.name).total.known_usd)
            _run_on_ray(plan, location, progress, to_run, to_grade)


def register(plan: Plan, writer: Writer) -> None:
    for task in plan.tasks:
        for path, content in task.stored_files.items():
            if not writer.blobs.has(content):
                blob = pack((task.folder / path).read_bytes())
                if blob.digest != content:
                    raise BadInput(f"{task.folder / path} changed while it was being read. Run again.")
                writer.put_blob(blob)
    tasks = [(task, grading_version(task.rubric, plan.sweep.judge)) for task in plan.tasks]
    writer.register(plan.sweep.name, plan.sweep.described(), tasks, plan.attempts)


@contextmanager
def scratch(plan: Plan) -> Iterator[RunSettings]:
    usual = tempfile.gettempdir()
    folder = Path(tempfile.mkdtemp(prefix="tieout-", dir=usual if len(usual) <= MAX_SCRATCH_PATH else "/tmp"))
    try:
        yield RunSettings(
            plan.sweep.name, plan.backend, plan.toolkit, folder, plan.credentials, plan.sweep.written.retries.calls
        )
    finally:
        plan.backend.remove_leftovers(folder)
        remove_tree(folder)


def _run_on_ray(
    plan: Plan,
    location: Location,
    progress: Progress,
    to_run: Sequence[Attempt],
    to_grade: Sequence[tuple[Attempt, str]],
) -> None:
    # Only now, since a sweep with nothing to do should not wait for Ray to load.
    from orchestrator.sweep.actors import ActorLost, Actors
    from orchestrator.sweep.driver import Driver
    from orchestrator.sweep.embedded_ray import embedded_ray

    with scratch(plan) as settings, embedded_ray(settings.folder), progress:
        actors = Actors(settings, location, plan.sweep.written.concurrency)
        try:
            asyncio.run(Driver(plan.sweep, actors, progress).run(to_run, to_grade))
        except ExceptionGroup as failures:
            if lost := failures.subgroup(ActorLost):
                raise RunFailed(f"the store could not be written: {lost.exceptions[0]}") from None
            raise


@contextmanager
def _only_run_on(location: Location) -> Iterator[None]:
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
        yield
