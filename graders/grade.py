"""Gives each criterion of a rubric its verdict on one attempt."""

from collections.abc import Sequence

import structlog

from domain.grading import Judge, Verdict
from domain.records import digest
from domain.rubric import Criterion
from domain.task import Files, Task
from graders.checks import load_check
from graders.checks.base import Ungradable, Unmet
from graders.judge.panel import Keep, Panel
from graders.record import AttemptRecord

VERSION = 1
"""Raised when a change to a reader, a check or the judge could change a verdict."""

log = structlog.get_logger()


def verdict_key(criterion: Criterion, tests: Files, judge: Judge | None) -> str:
    """A digest of all that a verdict depends on. One that is stored under the same key still holds."""
    if criterion.check is not None:
        return digest(VERSION, criterion.text, criterion.check, tests)
    judged_by = judge and (
        sorted(each.version for each in judge.models.values()),
        judge.effort,
        judge.votes,
        judge.batch,
        judge.vision,
    )
    asked = criterion.meaning, criterion.guidance, criterion.dimension, criterion.may_rest_on_absence
    return digest(VERSION, asked, judged_by)


def grading_version(task: Task, judge: Judge | None) -> str:
    return digest(task.rubric, [verdict_key(criterion, task.tests, judge) for criterion in task.rubric.criteria])


async def grade(criteria: Sequence[Criterion], record: AttemptRecord, panel: Panel | None, keep: Keep) -> None:
    await keep({each.id: await _check(each, record) for each in criteria if each.check is not None})
    judged = [criterion for criterion in criteria if criterion.check is None]
    if judged and panel:
        await panel.judge(judged, record, keep)
    else:
        await keep({each.id: Verdict(credit=None, reason="it has no check, and there is no judge") for each in judged})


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
