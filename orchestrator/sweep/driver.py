"""Hands attempts to workers and finished ones to graders, and decides what is tried again."""

import asyncio
from collections.abc import Iterator, Sequence

import structlog

from domain.attempt import Attempt, TryResult
from domain.outcome import Outcome
from domain.records import digest
from orchestrator.store.writer import Writer
from orchestrator.sweep.actors import ActorLost, Actors
from orchestrator.sweep.budget import Budget
from orchestrator.sweep.config import Sweep
from orchestrator.sweep.progress import Progress
from orchestrator.sweep.tries import TryEnd

REFRESH_SECONDS = 0.5
MAX_WARNINGS = 20

log = structlog.get_logger()


class Driver:
    def __init__(self, sweep: Sweep, actors: Actors, progress: Progress) -> None:
        self._sweep = sweep
        self._actors = actors
        self._progress = progress
        self._spent_before = progress.spent
        self._budget = Budget(sweep.written.budget_usd, self._spent)
        self._to_grade: asyncio.Queue[tuple[Attempt, str]] = asyncio.Queue()
        self._denied_models: set[str] = set()
        self._warned: set[str] = set()

    async def run(self, to_run: Sequence[Attempt], to_grade: Sequence[tuple[Attempt, str]]) -> None:
        """`to_grade` pairs attempts that have already run with their tries."""
        for each in to_grade:
            self._to_grade.put_nowait(each)
        waiting, slots = iter(to_run), range(min(self._sweep.written.concurrency, len(to_run) + len(to_grade)))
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
            for _ in range(1 + self._sweep.written.retries.attempts):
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
        try_id = await self._actors.link(Writer.begin_try, self._sweep.name, attempt.id)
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
        for name in sorted(end.dropped):
            self._warn(f"{attempt.agent.name}: translation dropped `{name}`, so the model did not get it.")
        if end.outcome.counts:
            self._to_grade.put_nowait((attempt, try_id))
        return end

    async def _grade_all(self) -> None:
        while True:
            attempt, try_id = await self._to_grade.get()
            self._progress.grading += 1
            judge = self._sweep.judge
            if not judge or all(each.check for each in attempt.task.rubric.criteria) or await self._budget.has_room():
                try:
                    ungraded = await self._actors.graders.run(attempt.id, attempt.task, judge, try_id)
                except ActorLost as lost:
                    ungraded = [f"its grader was lost: {lost}"]
                log.info("grading ended", attempt=attempt.id, try_id=try_id, ungraded=len(ungraded))
                for reason in ungraded:
                    self._warn(f"A criterion is ungraded: {reason}")
            self._progress.grading -= 1
            self._progress.done += 1
            self._to_grade.task_done()

    async def _refresh(self) -> None:
        while True:
            self._progress.spent = await self._spent()
            self._progress.show()
            await asyncio.sleep(REFRESH_SECONDS)

    async def _spent(self) -> float:
        return self._spent_before + await self._actors.link(Writer.spent)

    def _warn(self, message: str) -> None:
        """Once for each message, and not without end. The store has every reason."""
        if message not in self._warned and len(self._warned) < MAX_WARNINGS:
            self._warned.add(message)
            log.warning(message, show=True)
