"""Gives each criterion of a rubric its verdict on one attempt."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence

import structlog

from domain.call import Chat
from domain.grading import Judge, Verdict
from domain.records import digest
from domain.rubric import Criterion, Rubric
from graders.checks import load_check
from graders.checks.base import Ungradable, Unmet
from graders.judge.judge import ask_judge
from graders.judge.material import present
from graders.record import AttemptRecord

VERSION = 1
"""Raised when a change to a check or to the judge's prompt could change a verdict."""
JUDGE_CALLS_AT_ONCE = 4

log = structlog.get_logger()


def verdict_key(criterion: Criterion, judge: Judge | None) -> str:
    """A digest of all that a verdict depends on. One that is stored under the same key still holds."""
    if criterion.check is not None:
        return digest(VERSION, criterion.text, criterion.check)
    judged_by = judge and (judge.model.version, judge.effort)
    return digest(VERSION, criterion.text, criterion.guidance, criterion.is_pitfall, judged_by)


def grading_version(rubric: Rubric, judge: Judge | None) -> str:
    return digest(rubric, [verdict_key(criterion, judge) for criterion in rubric.criteria])


async def grade(
    criteria: Sequence[Criterion],
    record: AttemptRecord,
    judge: tuple[Judge, Chat] | None,
    keep: Callable[[Mapping[str, Verdict]], Awaitable[None]],
) -> None:
    """Hands verdicts to `keep`, by criterion. The judge's go one by one, so that none that was paid for is lost."""
    await keep({each.id: await _check(each, record) for each in criteria if each.check is not None})
    judged = [criterion for criterion in criteria if criterion.check is None]
    material = await present(record) if judged and judge else ""
    slots = asyncio.Semaphore(JUDGE_CALLS_AT_ONCE)

    async def ask(criterion: Criterion) -> None:
        verdict = Verdict(credit=None, reason="it has no check, and the sweep has no judge")
        if judge:
            async with slots:
                verdict = await ask_judge(judge[1], judge[0], material, criterion)
        await keep({criterion.id: verdict})

    # The first goes alone, so that the others find the material in the provider's cache.
    for batch in (judged[:1], judged[1:]):
        await asyncio.gather(*map(ask, batch))


async def _check(criterion: Criterion, record: AttemptRecord) -> Verdict:
    try:
        return await load_check(criterion.check or {}).assess(criterion, record)
    except Unmet as reason:
        return Verdict(credit=0, reason=str(reason))
    except Ungradable as reason:
        return Verdict(credit=None, reason=str(reason))
    except Exception as error:
        log.exception("a check failed", criterion=criterion.id)
        return Verdict(credit=None, reason=f"the check failed: {error!r}")
