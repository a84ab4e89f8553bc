"""The check `verifier`: the reward that a Harbor task's tests/test.sh wrote."""

from statistics import fmean
from typing import Self

from pydantic import model_validator

from tieout.domain.errors import BadInput, suggest
from tieout.domain.grading import Evidence, Verdict
from tieout.domain.rubric import Criterion
from tieout.domain.task import Task
from tieout.domain.verifier import REWARD, UNAVAILABLE, VERIFIER_LOGS, RewardStrategy, VerifierRun, parse_rewards
from tieout.graders.artifacts import ARTIFACT_READERS
from tieout.graders.checks.base import Check, Ungradable
from tieout.graders.record import AttemptRecord

OUTPUT = "test-stdout.txt"
MAX_OUTPUT, MAX_KEPT, MAX_FILES = 4000, 200_000, 20


class Reward(Check):
    """A Harbor task's verifier gives the credit."""

    reward: str | None = None
    """Which of several. By default the one called `reward`, or else their mean."""
    range: tuple[float, float] = (0, 1)
    """The rewards that earn no credit and full credit."""
    step: str | None = None
    """Of a multi-step task, the one step whose rewards count. One that the attempt did not reach earns nothing."""
    strategy: RewardStrategy = "mean"
    """Otherwise, the `mean` over the steps that ran, or the `final` one. By default as the task says."""
    version: str = ""
    """The verifier's, filled in when a sweep is planned."""

    @model_validator(mode="after")
    def _has_width(self) -> Self:
        if self.range[0] == self.range[1]:
            raise ValueError("the two ends of `range` are the same. Give the worst reward and the best.")
        return self

    def validate_for(self, task: Task) -> None:
        if not task.verifier:
            raise BadInput("the task has no verifier. Add tests/test.sh, or remove this criterion.")
        if self.step and self.step not in (names := [each.name for each in task.steps]):
            raise BadInput(
                f"the task has no step '{self.step}'. {suggest(self.step, names) if names else 'Remove it.'}"
            )

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        assert record.verifier_run
        run = await record.verifier_run()
        if run.steps:
            return await self._assess_steps(run, record)
        verifier = "the shared verifier, run in the agent's own sandbox" if run.is_shared else "the separate verifier"
        evidence, unanswered = await _evidence(run, record), await _unanswered(run, record)
        metrics: dict[str, float] = {} if unanswered is None else {UNAVAILABLE: unanswered}
        try:
            rewards = await _rewards(run, record, unanswered, can_run_again=not run.is_shared)
            metrics = rewards | metrics
            credit, reason = self._credit(rewards)
        except Ungradable as cause:
            return Verdict(credit=None, reason=f"{verifier}: {cause}", evidence=evidence, metrics=metrics)
        return Verdict(credit=credit, reason=f"{verifier}: {reason}", evidence=evidence, metrics=metrics)

    async def _assess_steps(self, run: VerifierRun, record: AttemptRecord) -> Verdict:
        """The verdict on a multi-step task.

        As in Harbor, the steps after an early stop are left out, and a reward that a step lacks is 0.
        """
        runs = {name: each for name, each in run.steps.items() if self.step in (None, name)}
        evidence = tuple([one for name, each in runs.items() for one in await _evidence(each, record, name)])
        metrics: dict[str, float] = {}
        found: list[dict[str, float]] = []
        try:
            for name, each in run.steps.items():
                if (unanswered := await _unanswered(each, record)) is not None:
                    metrics[UNAVAILABLE] = metrics.get(UNAVAILABLE, 0) + unanswered
                try:
                    found.append(await _rewards(each, record, unanswered, can_run_again=False))
                except Ungradable as cause:
                    raise Ungradable(f"step '{name}': {cause}") from None
                metrics |= {f"{name}/{key}": value for key, value in found[-1].items()}
                if name == self.step:
                    credit, reason = self._credit(found[-1])
                    return Verdict(credit=credit, reason=f"step '{name}': {reason}", evidence=evidence, metrics=metrics)
            if run.failure:
                raise Ungradable(run.failure)
            stop = f"'{name}' fell short of its min_reward, so these did not run: {', '.join(run.steps_left)}"
            if self.step:
                return Verdict(credit=0, reason=stop, metrics=metrics)
            counted = found[-1:] if self.strategy == "final" else found
            rewards = {key: fmean(one.get(key, 0) for one in counted) for each in counted for key in each}
            metrics = rewards | metrics
            credit, reason = self._credit(rewards)
        except Ungradable as cause:
            return Verdict(credit=None, reason=f"the steps' verifiers: {cause}", evidence=evidence, metrics=metrics)
        source = f"step '{name}'" if self.strategy == "final" else f"the mean over {', '.join(run.steps)}"
        reason = f"{source}: {reason}" + (f". {stop}" if run.steps_left else "")
        return Verdict(credit=credit, reason=reason, evidence=evidence, metrics=metrics)

    def _credit(self, rewards: dict[str, float]) -> tuple[float, str]:
        name = self.reward or REWARD
        if name in rewards:
            value = rewards[name]
        elif self.reward:
            raise Ungradable(f"it wrote no reward called '{name}', only {', '.join(rewards)}")
        else:
            name, value = f"the mean of {', '.join(rewards)}", fmean(rewards.values())
        worst, best = self.range
        credit = (value - worst) / (best - worst)
        # A sum of weighted parts may miss its end by a rounding error.
        if not -1e-9 <= credit <= 1 + 1e-9:
            raise Ungradable(
                f"{name} is {value:g}, outside {worst:g} to {best:g}. Give its check a `range` in rubric.yaml"
            )
        return min(max(credit, 0), 1), f"{name} is {value:g}"


async def _unanswered(run: VerifierRun, record: AttemptRecord) -> int | None:
    """How many requests its judge left unanswered, by the gateway's count or its own. None where nothing tells."""
    said = [await reader().unanswered(run, record) for reader in ARTIFACT_READERS.load_all()]
    return max((each for each in (run.failed_calls, *said) if each is not None), default=None)


def _without_its_judge(run: VerifierRun, unanswered: int, can_run_again: bool) -> str:
    cause = f" ({run.call_error.rstrip('.')})" if run.call_error else ""
    remedy = (
        "`tieout grade` runs it again"
        if can_run_again
        else "The agent's sandbox is gone: give the verdict with `tieout label`, or `tieout void` the attempt"
    )
    return f"its judge left {unanswered} of its requests unanswered{cause}, so its reward is no score. {remedy}"


async def _rewards(
    run: VerifierRun, record: AttemptRecord, unanswered: int | None, can_run_again: bool
) -> dict[str, float]:
    if run.failure:
        raise Ungradable(run.failure)
    if unanswered:
        raise Ungradable(_without_its_judge(run, unanswered, can_run_again))
    if not run.reward_file:
        raise Ungradable(f"it wrote no reward.txt or reward.json in {VERIFIER_LOGS}")
    try:
        return parse_rewards(run.reward_file, await record.text(run.files[run.reward_file]) or "")
    except ValueError as error:
        raise Ungradable(str(error)) from None


async def _evidence(run: VerifierRun, record: AttemptRecord, step: str = "") -> tuple[Evidence, ...]:
    """The end of its output, and the reports that it left beside the reward."""
    found = []
    for name in sorted(run.files, key=lambda name: (name != OUTPUT, name.count("/"), name))[:MAX_FILES]:
        text = (await record.text(run.files[name]) or "").strip()
        quote = text[-MAX_OUTPUT:] if name == OUTPUT else text[:MAX_KEPT]
        if quote:
            locator = "" if quote == text else f"{len(quote):,} of {len(text):,} characters"
            locator = ", ".join(filter(None, [step and f"after '{step}'", locator]))
            found.append(Evidence(source=f"{VERIFIER_LOGS}/{name}", quote=quote, locator=locator))
    return tuple(found)
