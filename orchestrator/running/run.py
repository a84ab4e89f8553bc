"""Runs and grades whatever a sweep is missing."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import structlog

from tieout.domain.attempt import Attempt
from tieout.domain.errors import BadInput, RunFailed
from tieout.domain.records import Json
from tieout.domain.redaction import redacting
from tieout.domain.run import RunStatus
from tieout.domain.task import Task
from tieout.graders.versions import grading_version
from tieout.orchestrator.cluster.ray_start import check_address, embedded_ray, joined_ray
from tieout.orchestrator.console.logs import configure_logs
from tieout.orchestrator.execution.gradings import GradingJob
from tieout.orchestrator.execution.scratch import remove_abandoned, scratch
from tieout.orchestrator.planning.config import Sweep
from tieout.orchestrator.planning.plan import Plan, make_plan
from tieout.orchestrator.planning.replacement import find_replacement
from tieout.orchestrator.planning.settings import RunSettings
from tieout.orchestrator.running.batching import collect_open_batches
from tieout.orchestrator.running.driver import Driver, MissingWork
from tieout.orchestrator.running.progress import Progress
from tieout.orchestrator.scheduling.budget import Budget
from tieout.orchestrator.scheduling.coordinator import Coordinator, serving
from tieout.orchestrator.scheduling.estimates import open_budget
from tieout.orchestrator.scheduling.scheduler import STOPPED
from tieout.orchestrator.store.claims import claim_attempts, claim_store
from tieout.orchestrator.store.failure import StoreFailed
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.writer import Writer
from tieout.sandboxes.disks import check_disks

log = structlog.get_logger()


def run_sweep(sweep: Sweep, location: Location, cluster: str | None = None, accept_changes: bool = False) -> None:
    """Raises BadInput before anything is stored or started. `cluster` is the address of a Ray to run on."""
    configure_logs()
    if cluster:
        check_address(cluster)
    run_plan(make_plan(sweep, location), location, cluster, accept_changes)


def run_plan(plan: Plan, location: Location, cluster: str | None = None, accept_changes: bool = False) -> None:
    with writing_to(location, plan.settings.sweep) as writer:
        if any(row.name == plan.sweep.name and "imported" in row.settings for row in writer.sweeps()):
            raise BadInput(
                f"'{plan.sweep.name}' is an imported sweep, which a run would replace. Choose another --name."
            )
        replacement = find_replacement(writer, plan)
        replacement.check(accept_changes)
        collect_open_batches(writer, plan.settings, plan.tasks, accept_changes)
        if replacement.leaving:
            causes = "; ".join(replacement.causes) or "it no longer lists them"
            log.warning(
                f"{replacement.leaving} finished attempts of '{plan.sweep.name}' will leave its reports, since "
                f"{causes}. They stay in the store and return with the old settings. "
                "Use --name to keep both sweeps.",
                show=True,
            )
        register(writer, plan.settings, plan.sweep.described(), plan.tasks, plan.attempts)
        do_what_is_missing(writer, plan.settings, plan.tasks, plan.attempts, cluster)


def register(
    writer: Writer, settings: RunSettings, described: Json, tasks: Sequence[Task], attempts: Sequence[Attempt] | None
) -> None:
    for task in tasks:
        for path, content in task.stored_files.items():
            writer.blobs.put_file(content, task.folder / path)
    versioned = [(task, grading_version(task, settings.judge)) for task in tasks]
    ids = {each.id for each in writer.entries(settings.sweep)} if attempts is None else {each.id for each in attempts}
    with claim_attempts(writer, settings.sweep, ids):
        writer.register(settings.sweep, described, versioned, attempts)


def find_missing(
    writer: Writer, settings: RunSettings, tasks: Sequence[Task], attempts: Sequence[Attempt]
) -> MissingWork:
    """To run are those of `attempts` that do not count yet, and to grade all of the sweep's that do."""
    sweep, judge = settings.sweep, settings.judge
    writer.end_open_tries(sweep, "its run was killed")
    entries = {entry.id: entry for entry in writer.entries(sweep)}
    by_name = {task.name: task for task in tasks}
    to_run = [attempt for attempt in attempts if not entries[attempt.id].outcome.counts]
    counted = [entry for entry in entries.values() if entry.outcome.counts]
    # A try has one tracing, which may be another grading's.
    to_trace = writer.settled_otherwise(sweep, judge.tracing_version if judge else None)
    unfinished = (each for each in counted if not each.is_graded or each.try_id in to_trace)
    to_grade = [GradingJob(each.id, by_name[each.task], str(each.try_id)) for each in unfinished]
    return MissingWork(to_run, to_grade, len(counted) - len(to_grade))


def do_what_is_missing(
    writer: Writer, settings: RunSettings, tasks: Sequence[Task], attempts: Sequence[Attempt], cluster: str | None
) -> None:
    to_run, to_grade, done = missing = find_missing(writer, settings, tasks, attempts)
    secrets = {secret for task in tasks for secret in task.secrets}
    with structlog.contextvars.bound_contextvars(sweep=settings.sweep), redacting(secrets):
        log.info(
            f"Sweep {settings.sweep}: {len(to_run)} to run, {len(to_grade)} only to grade, {done} already done",
            show=True,
        )
        if not missing.size:
            remove_abandoned(settings.backend)
            return
        try:
            with scratch(settings.backend) as folder:
                check_disks(settings.backend, folder)
                with joined_ray(cluster, folder) if cluster else embedded_ray(folder):
                    _drive(writer, settings, folder, open_budget(writer, settings, tasks), missing, bool(cluster))
        except BadInput as error:
            # The sweep is stored by now, and its attempts are pending.
            raise RunFailed(str(error)) from None
        finally:
            with suppress(StoreFailed):
                writer.end_open_tries(settings.sweep, STOPPED.reason)


def _drive(
    writer: Writer, settings: RunSettings, folder: Path, budget: Budget, missing: MissingWork, on_cluster: bool
) -> None:
    # These load Ray, which must have its settings first.
    from tieout.orchestrator.cluster.actors import Actors
    from tieout.orchestrator.cluster.metrics import Metrics
    from tieout.orchestrator.cluster.placement import Cluster
    from tieout.orchestrator.cluster.routes import LocalRoute

    def check() -> None:
        writer.locks.check()
        check_disks(settings.backend, folder)

    def show(status: RunStatus) -> None:
        progress.show(status)
        if metrics:
            metrics.publish(status)

    metrics = Metrics(settings.sweep) if on_cluster else None
    near = LocalRoute(folder / "coordinator.sock", writer.location.without_password())
    actors = Cluster(settings, folder, near) if on_cluster else Actors(settings, folder, near, len(missing.to_run))
    with Progress().shown() as progress:
        try:
            with serving(Coordinator(writer, budget), near.socket):
                asyncio.run(Driver(settings, near.connect(), actors, show, check).run(missing))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            actors.stop()
            with suppress(StoreFailed):
                spent = {"spent_usd": writer.spend(settings.sweep).total.known_usd}
                progress.status = progress.status and progress.status.model_copy(update=spent)


@contextmanager
def writing_to(location: Location, sweep: str | None = None) -> Iterator[Writer]:
    """One run at a time for each sweep. With no sweep named, no other run at all."""
    with claim_store(location, sweep) as writer:
        configure_logs(location.log)
        yield writer
