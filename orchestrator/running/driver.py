"""Hands attempts to workers and finished ones to graders, and decides what is tried again."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

import structlog

from tieout.domain.attempt import Attempt, TryResult
from tieout.domain.errors import RunFailed
from tieout.domain.outcome import Outcome
from tieout.domain.records import digest
from tieout.domain.run import RunStatus, StopRequest
from tieout.graders.grade import NO_JUDGE
from tieout.orchestrator.execution.gradings import GradingJob
from tieout.orchestrator.execution.tries import RunTry, TryEnd
from tieout.orchestrator.planning.settings import RunSettings
from tieout.orchestrator.scheduling.budget import Work
from tieout.orchestrator.scheduling.channel import ActorLost
from tieout.orchestrator.scheduling.coordinator import Coordinator
from tieout.orchestrator.scheduling.estimates import judged, work_of
from tieout.orchestrator.scheduling.scheduler import OUT_OF_BUDGET, Status

REFRESH_SECONDS = 0.5
MAX_WARNINGS = 50
UNTRIED = TryEnd(Outcome.PENDING)

log = structlog.get_logger()


class Workers(Protocol):
    """Whatever runs the tries and gradings. Either method may raise ActorLost."""

    def place(self, attempt: Attempt) -> AbstractAsyncContextManager[RunTry]:
        """Waits for a machine with room for the attempt, and holds that room."""

    async def grade(self, job: GradingJob) -> list[str]:
        """Returns each reason why the attempt is left without a score."""


class MissingWork(NamedTuple):
    """The work that a sweep still needs."""

    to_run: Sequence[Attempt]
    to_grade: Sequence[GradingJob]
    done: int
    """How many of its attempts need none."""

    @property
    def size(self) -> int:
        return len(self.to_run) + len(self.to_grade)


class Driver:
    def __init__(
        self,
        settings: RunSettings,
        coordinator: Coordinator,
        workers: Workers,
        show: Callable[[RunStatus], None],
        check: Callable[[], None],
    ) -> None:
        """`check` raises RunFailed once this machine can no longer carry the run."""
        self._settings = settings
        self._workers = workers
        self._coordinator = coordinator
        self._show = show
        self._counts: Counter[str] = Counter()
        self._begun: dict[str, Attempt] = {}
        """Those whose agents are running, or are about to."""
        self._abandoned: list[str] = []
        self._stops: set[StopRequest] = set()
        self._warnings: list[str] = []
        self._stored: RunStatus | None = None
        self._check = check
        self._tries = range(1 + settings.written.retries.attempts)
        self._to_grade: asyncio.Queue[GradingJob] = asyncio.Queue()
        self._warned: set[Hashable] = set()

    async def run(self, missing: MissingWork) -> None:
        self._counts["done"] = missing.done
        self._status = RunStatus(
            started=datetime.now(UTC),
            total=missing.done + missing.size,
            done_before=missing.done,
            done=missing.done,
            spent_usd=0,
            budget_usd=self._settings.written.budget_usd,
        )
        await self._add_models(missing)
        await self._report()
        waiting, slots = iter(missing.to_run), range(min(self._settings.written.concurrency, missing.size))
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(self._keep_watch()), *(group.create_task(self._grade_all()) for _ in slots)]
            # These have been paid for, so they have the first claim on the budget.
            for job in missing.to_grade:
                work = Work(job.attempt_id, None, judged=judged(job.task, self._settings.judge))
                if await self._coordinator.admit(work):
                    self._to_grade.put_nowait(job)
            await asyncio.wait([group.create_task(self._run_all(waiting)) for _ in slots])
            await self._to_grade.join()
            for helper in helpers:
                helper.cancel()
        status = await self._report()
        if status.lacking_usd is not None:
            more = f", and what is next could cost ${status.lacking_usd:,.2f}" if status.lacking_usd else ""
            remedy = "Raise budget_usd or --budget-usd, and run again to finish the sweep."
            if status.lost_usd >= 0.005:
                remedy = f"${status.lost_usd:,.2f} more is held for a lost worker. Run again to use what it left."
            self._warn(
                f"The budget is used up: ${status.spent_usd:,.2f} of ${self._settings.written.budget_usd:,.2f} is "
                f"spent{more}. {remedy}",
                topic="budget",
            )

    async def _add_models(self, missing: MissingWork) -> None:
        """Before any call, since entries that share an account keep to the tightest of their limits."""
        agents = {each.agent.name: each.agent for each in missing.to_run}.values()
        tasks = {each.task.name: each.task for work in (missing.to_run, missing.to_grade) for each in work}.values()
        models = [model for agent in agents for model in agent.models]
        models += [verifier.model for task in tasks for verifier in task.verifiers if verifier.model]
        models += self._settings.judge.models.values() if self._settings.judge else []
        for model in {digest(each): each for each in models}.values():
            await self._coordinator.add_model(model)

    async def _run_all(self, waiting: Iterator[Attempt]) -> None:
        for attempt in waiting:
            self._begun[attempt.id] = attempt
            end = await self._run_attempt(attempt)
            del self._begun[attempt.id]
            if end is not UNTRIED and not end.outcome.counts:
                self._abandoned.append(attempt.id)
            if end.outcome is Outcome.ERROR:
                self._counts["errors"] += 1
                # The scheduler says once why a model was given up.
                if not end.denied:
                    await self._refresh()
                    self._warn_of_failure(str(end.reason))
            elif not end.outcome.counts and self._is_stopped(attempt):
                self._counts["stopped"] += 1

    async def _run_attempt(self, attempt: Attempt) -> TryEnd:
        end = UNTRIED
        work, verifier = work_of(attempt, self._settings.judge), attempt.task.verifier
        # A shared verifier cannot run later, so without its model the agent would be paid for nothing.
        models = [*attempt.agent.models, *([verifier.model] if verifier and verifier.is_shared else [])]
        for _ in self._tries:
            if self._is_stopped(attempt) or not await self._coordinator.admit(work, *map(digest, models)):
                break
            async with self._workers.place(attempt) as run_try:
                # It may have waited long for money or a machine.
                if not self._is_stopped(attempt):
                    try_id = await self._coordinator.begin_try(self._settings.sweep, attempt.id)
                    end = await self._try(attempt, try_id, run_try)
            if end.outcome.counts:
                await self._coordinator.start_grading(attempt.id)
                self._to_grade.put_nowait(GradingJob(attempt.id, attempt.task, try_id, end.delivers_documents))
                break
            await self._coordinator.end(attempt.id)
            # Another try would pay for the same work, and most likely end at the same filter.
            if end.filtered:
                break
        return end

    async def _try(self, attempt: Attempt, try_id: str, run_try: RunTry) -> TryEnd:
        its_log = log.bind(attempt=attempt.id, try_id=try_id, task=attempt.task.name, agent=attempt.agent.name)
        its_log.info("try started")
        self._counts["running"] += 1
        try:
            end = await run_try(try_id)
        except ActorLost as lost:
            self._warn("A worker or its machine was lost. Such attempts are tried again.", topic="lost worker")
            result = TryResult(outcome=Outcome.ERROR, reason=f"its worker was lost: {lost}")
            end = TryEnd(await self._coordinator.end_try(try_id, result), result.reason)
        self._counts["running"] -= 1
        its_log.info("try ended", outcome=end.outcome, reason=end.reason)
        if end.dropped:
            dropped = ", ".join(sorted(end.dropped))
            self._warn(
                f"{attempt.agent.name}: translation dropped {dropped}, which the model did not get.",
                topic=(attempt.agent.name, dropped),
            )
        if end.outcome is Outcome.CRASHED:
            self._warn(
                f"{attempt.agent.name} crashed on {attempt.task.name}, which counts: {end.reason}",
                topic=attempt.agent.name,
            )
        return end

    async def _grade_all(self) -> None:
        while True:
            job = await self._to_grade.get()
            self._counts["grading"] += 1
            for _ in self._tries:
                try:
                    ungraded = await self._workers.grade(job)
                    break
                except ActorLost as lost:
                    ungraded = [f"its grader was lost: {lost}"]
                    # Frees the places of its calls.
                    await self._coordinator.start_grading(job.attempt_id)
            await self._coordinator.end(job.attempt_id)
            log.info("grading ended", attempt=job.attempt_id, try_id=job.try_id, ungraded=len(ungraded))
            if ungraded:
                self._warn_of_ungraded(ungraded, await self._refresh())
            self._counts["grading"] -= 1
            self._counts["done"] += 1
            self._to_grade.task_done()

    async def _keep_watch(self) -> None:
        while True:
            await asyncio.to_thread(self._check)
            await self._obey_stops()
            await self._report()
            await asyncio.sleep(REFRESH_SECONDS)

    async def _obey_stops(self) -> None:
        stops = await self._coordinator.stop_requests(self._settings.sweep)
        if StopRequest() in stops:
            raise RunFailed(
                "the run was stopped by the user. What had finished is kept, and `tieout run` does the rest."
            )
        if stops != self._stops:
            self._stops = stops
            for attempt in list(filter(self._is_stopped, self._begun.values())):
                await self._coordinator.stop(attempt.id)

    def _is_stopped(self, attempt: Attempt) -> bool:
        return not self._stops.isdisjoint([StopRequest(attempt.id), StopRequest(agent=attempt.agent.name)])

    async def _report(self) -> Status:
        """To the terminal, and through the store to whoever else is watching."""
        status = await self._refresh()
        own = {key: getattr(status, key) for key in ("spent_usd", "calls", "throttled", "failing")}
        own |= {"warnings": tuple(self._warnings), "abandoned": tuple(self._abandoned)}
        self._status = self._status.model_copy(update={**self._counts, **own})
        if self._status != self._stored:
            await self._coordinator.put_run(self._settings.sweep, self._status)
            self._stored = self._status
        self._show(self._status)
        return status

    async def _refresh(self) -> Status:
        status = await self._coordinator.status()
        if status.failure:
            raise RunFailed(status.failure)
        for model, error in status.outages.items():
            self._warn(f"A call to {model} failed, and such calls are retried: {error}", topic=("outage", model))
        for reason in status.given_up:
            self._warn(f"{reason} No more calls go to this model in this run.", topic=reason)
        return status

    def _warn_of_ungraded(self, reasons: Sequence[str], status: Status) -> None:
        """The budget, the lack of a judge, and one that was given up, have one message each."""
        told = [OUT_OF_BUDGET.reason, NO_JUDGE, *(each.partition(": ")[2] or each for each in status.given_up)]
        for reason in reasons:
            if not any(each in reason for each in told):
                self._warn_of_failure(f"An attempt is not fully graded: {reason}")

    def _warn_of_failure(self, reason: str) -> None:
        """Once for each cause, though each reason points to a call of its own."""
        if len(self._warned) < MAX_WARNINGS:
            self._warn(reason, topic=re.sub(r"`tieout show .*", "", reason))

    def _warn(self, message: str, topic: Hashable = None) -> None:
        """Once for each topic, or else for each message and not without end. The store has every reason."""
        if (topic or message) not in self._warned and (topic or len(self._warned) < MAX_WARNINGS):
            self._warned.add(topic or message)
            self._warnings.append(message)
            log.warning(message, show=True)
