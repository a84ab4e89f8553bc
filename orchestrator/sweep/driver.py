"""Hands attempts to workers and finished ones to graders, and decides what is tried again."""

import asyncio
from collections.abc import Hashable, Iterator, Sequence

import structlog

from domain.attempt import Attempt, TryResult
from domain.outcome import Outcome
from domain.records import digest
from orchestrator.store.writer import Writer
from orchestrator.sweep.actors import ActorLost, Actors
from orchestrator.sweep.budget import Budget
from orchestrator.sweep.gradings import GradingJob
from orchestrator.sweep.progress import Progress
from orchestrator.sweep.site import RunSettings
from orchestrator.sweep.tries import TryEnd

REFRESH_SECONDS = 0.5
MAX_WARNINGS = 50

log = structlog.get_logger()


class Driver:
    def __init__(self, settings: RunSettings, actors: Actors, progress: Progress) -> None:
        self._settings = settings
        self._actors = actors
        self._progress = progress
        self._spent_before = progress.spent
        self._budget = Budget(settings.written.budget_usd, self._spent)
        self._to_grade: asyncio.Queue[GradingJob] = asyncio.Queue()
        self._denied_models: set[str] = set()
        self._warned: set[Hashable] = set()

    async def run(self, to_run: Sequence[Attempt], to_grade: Sequence[GradingJob]) -> None:
        for each in to_grade:
            self._to_grade.put_nowait(each)
        waiting, slots = iter(to_run), range(min(self._settings.written.concurrency, len(to_run) + len(to_grade)))
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(self._refresh()), *(group.create_task(self._grade_all()) for _ in slots)]
            await asyncio.wait([group.create_task(self._run_all(waiting)) for _ in slots])
            await self._to_grade.join()
            for helper in helpers:
                helper.cancel()
        self._progress.spent = await self._spent()
        if self._budget.reached:
            log.warning("The budget is used up. Raise budget_usd and run again to finish the sweep.", show=True)

    async def _run_all(self, waiting: Iterator[Attempt]) -> None:
        for attempt in waiting:
            end = TryEnd(Outcome.PENDING)
            model = digest(attempt.agent.model)
            for _ in range(1 + self._settings.written.retries.attempts):
                async with self._budget.reserve(attempt.conditions.limits.usd or 0) as fits:
                    if not fits or model in self._denied_models:
                        break
                    end = await self._try(attempt)
                if end.denied:
                    self._denied_models.add(model)
                if end.outcome.counts:
                    break
            if end.outcome is Outcome.ERROR:
                self._progress.errors += 1
                self._warn(f"{end.reason}" + (" No more attempts are started on this model." if end.denied else ""))

    async def _try(self, attempt: Attempt) -> TryEnd:
        try_id = await self._actors.link(Writer.begin_try, self._settings.sweep, attempt.id)
        its_log = log.bind(attempt=attempt.id, try_id=try_id, task=attempt.task.name, agent=attempt.agent.name)
        its_log.info("try started")
        self._progress.running += 1
        try:
            end: TryEnd = await self._actors.workers.run(attempt, try_id)
        except ActorLost as lost:
            result = TryResult(outcome=Outcome.ERROR, reason=f"its worker was lost: {lost}")
            end = TryEnd(await self._actors.link(Writer.end_try, try_id, result), result.reason)
        self._progress.running -= 1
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
        if end.outcome.counts:
            self._to_grade.put_nowait(GradingJob(attempt.id, attempt.task, try_id))
        return end

    async def _grade_all(self) -> None:
        while True:
            job = await self._to_grade.get()
            self._progress.grading += 1
            judge = self._settings.judge
            if not judge or all(each.check for each in job.task.rubric.criteria) or await self._budget.has_room():
                try:
                    ungraded = await self._actors.graders.run(job)
                except ActorLost as lost:
                    ungraded = [f"its grader was lost: {lost}"]
                log.info("grading ended", attempt=job.attempt_id, try_id=job.try_id, ungraded=len(ungraded))
                for reason in ungraded:
                    self._warn(f"A criterion is ungraded: {reason}")
            self._progress.grading -= 1
            self._progress.done += 1
            self._to_grade.task_done()

    async def _refresh(self) -> None:
        while True:
            self._progress.spent = await self._spent()
            for model, error in (await self._actors.link(Writer.outages)).items():
                self._warn(f"A call to {model} failed, and such calls are retried: {error}", topic=("outage", model))
            self._progress.show()
            await asyncio.sleep(REFRESH_SECONDS)

    async def _spent(self) -> float:
        return self._spent_before + await self._actors.link(Writer.spent)

    def _warn(self, message: str, topic: Hashable = None) -> None:
        """Once for each topic, or else for each message and not without end. The store has every reason."""
        if (topic or message) not in self._warned and (topic or len(self._warned) < MAX_WARNINGS):
            self._warned.add(topic or message)
            log.warning(message, show=True)
