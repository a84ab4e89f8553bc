"""Gives each criterion of a rubric its verdict on one attempt."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import structlog

from tieout.domain import verifier
from tieout.domain.attempt import TryResult
from tieout.domain.form import Form
from tieout.domain.grading import Judge, Verdict
from tieout.domain.plugins import CODE
from tieout.domain.records import digest
from tieout.domain.rubric import Criterion
from tieout.domain.task import Files, Task
from tieout.graders import tracing
from tieout.graders.answer import accepted_submission
from tieout.graders.checks import CHECKS, load_check
from tieout.graders.checks.base import Check, Ungradable, Unmet
from tieout.graders.checks.number.unlocated import Unlocated
from tieout.graders.record import AttemptRecord

# The judge loads tracing and its libraries, which those who only ask for a version do not need.
if TYPE_CHECKING:
    from tieout.graders.judge.panel import Keep, Panel

NO_JUDGE = "it has no check, and there is no judge"

CHECK_VERSION = 6
"""Raised when a change to a reader or a check could change a verdict. Stored attempts are then checked again."""
PAID_VERSION = 1
"""The same for whatever may call a model: the judge, verifiers and users' own checks. To raise it costs users money."""

log = structlog.get_logger()


def may_need_judge(criterion: Criterion) -> bool:
    """Whether it has no check, or has a `number` that may not tell which figure is claimed."""
    check = criterion.check
    return check is None or (
        check.get("type") == "number" and (not check.get("path") or bool({"label", "period"} & check.keys()))
    )


def verdict_key(criterion: Criterion, tests: Files, judge: Judge | None, check_version: int | None = None) -> str:
    """A digest of all that a verdict depends on. One that is stored under the same key still holds."""
    further = judge and judge.if_unsure
    judged_by = judge and (
        sorted(each.version for each in judge.models.values()),
        judge.effort,
        judge.votes,
        judge.batch,
        judge.vision,
        *([sorted(judge.models[name].version for name in further.model), further.votes] if further else []),
    )
    if criterion.check is not None:
        name = str(criterion.check.get("type"))
        version = (check_version or CHECK_VERSION) if CHECKS.is_ours(name) and name != verifier.CHECK else PAID_VERSION
        parts: list[object] = [version, criterion.text, criterion.check, tests]
        # A user's own check is handed the whole criterion, and may go by more than its text.
        if CODE in criterion.check:
            parts.append((criterion.guidance, criterion.sources, criterion.is_pitfall))
        if judge and judge.tracing and name in ("traced", "used"):
            parts.append(judge.tracing_version)
        if may_need_judge(criterion):
            parts.append(judged_by)
        return digest(*parts)
    if criterion.judge_form:
        return digest(PAID_VERSION, criterion.id, tests.get(criterion.judge_form), judged_by)
    asked = criterion.meaning, criterion.guidance, criterion.dimension, bool(criterion.by_absence)
    gold = {path: content for path, content in tests.items() if path.startswith("gold/")}
    # Each only where it is in use, so that keys which were stored without it still hold.
    return digest(PAID_VERSION, asked, judged_by, *filter(None, [gold, criterion.judged_on == "submission"]))


def keys_in_force(
    task: Task, judge: Judge | None, keys: Mapping[str, str], stored: Mapping[str, Verdict]
) -> dict[str, str]:
    """Each criterion's key on one attempt: its own, or else an earlier one under which a verdict was paid for."""
    found = dict(keys)
    reached = {key for key, each in stored.items() if each.credit is not None or each.votes}
    for criterion in (each for each in task.rubric.criteria if reached and keys[each.id] not in reached):
        earlier = []
        if criterion.check is None and criterion.by_absence is None:
            earlier = [verdict_key(criterion.model_copy(update={"by_absence": True}), task.tests, judge)]
        elif criterion.check is not None and may_need_judge(criterion):
            # A figure that a judge has located is not looked for again after an upgrade.
            of_releases = (verdict_key(criterion, task.tests, judge, each) for each in range(CHECK_VERSION - 1, 0, -1))
            earlier = [key for key in of_releases if key in stored and stored[key].votes]
        found[criterion.id] = next((key for key in earlier if key in reached), keys[criterion.id])
    return found


def grading_version(task: Task, judge: Judge | None) -> str:
    """A digest of all that a grading depends on.

    An attempt with no grading of this version is graded again, with the verdicts that still hold.
    """
    keys = [verdict_key(criterion, task.tests, judge) for criterion in task.rubric.criteria]
    return digest(task.rubric, keys, tracing.VERSION, *filter(None, [judge and judge.tracing_version]))


async def grade(criteria: Sequence[Criterion], record: AttemptRecord, panel: Panel | None, keep: Keep) -> None:
    """Runs the checks, then asks the judge about the rest. Each verdict goes to `keep` as it is reached."""
    checked = [(each, await _check(each, record, bool(panel))) for each in criteria if each.check is not None]
    # One that is still open is not stored yet, which would drop the votes that it has.
    await keep({criterion.id: found for criterion, found in checked if isinstance(found, Verdict)})
    unlocated = [(criterion, found) for criterion, found in checked if isinstance(found, Unlocated)]
    questions = [partial(panel.locate, *each, keep) for each in unlocated] if panel else []
    alike = defaultdict(list)
    for criterion in (each for each in criteria if each.check is None):
        alike[criterion.judge_form, criterion.judged_on].append(criterion)
    questions += [partial(_judge, judged, record, panel, keep) for judged in alike.values()]
    if panel and panel.is_batched:
        await asyncio.gather(*(ask() for ask in questions))
    else:
        for ask in questions:
            await ask()


async def _judge(criteria: Sequence[Criterion], record: AttemptRecord, panel: Panel | None, keep: Keep) -> None:
    """Judges criteria that share what the judge is shown, and the form that it fills in."""
    form, is_on_submission = criteria[0].judge_form, criteria[0].judged_on == "submission"
    if is_on_submission:
        alone = TryResult(outcome=record.result.outcome, final_message=await accepted_submission(record) or "")
        record = replace(record, result=alone)
    answer = record.result.final_message
    if (form or is_on_submission) and not answer.strip():
        await keep({each.id: Verdict(credit=0, reason="nothing was submitted") for each in criteria})
    elif not panel:
        await keep({each.id: Verdict(credit=None, reason=NO_JUDGE) for each in criteria})
    elif form and record.message_refusal:
        await keep({each.id: Verdict(credit=None, reason=record.message_refusal) for each in criteria})
    elif form:
        await panel.fill_in(
            Form.model_validate_json(await record.load(record.grader_files[form])), criteria, answer, keep
        )
    else:
        await panel.judge(criteria, record, keep)


async def _check(criterion: Criterion, record: AttemptRecord, has_judge: bool) -> Verdict | Unlocated:
    try:
        check = load_check(criterion.check or {})
        found = await _assess(check, criterion, record, has_judge)
        if isinstance(found, Verdict) and not found.evidence:
            return found.model_copy(update={"evidence": check.looks_at(record)})
    except Exception as error:
        log.exception("a check failed", criterion=criterion.id)
        return Verdict(credit=None, reason=f"the check failed: {error!r}")
    if not isinstance(found, Verdict | Unlocated):
        return Verdict(credit=None, reason=f"the check returned {found!r:.60}. Return met(...) or a CheckVerdict")
    return found


async def _assess(check: Check, criterion: Criterion, record: AttemptRecord, has_judge: bool) -> object:
    try:
        return await check.assess(criterion, record)
    except Unmet as finding:
        return Verdict(credit=0, reason=str(finding), evidence=finding.evidence)
    except Unlocated as doubt:
        reason = f"{doubt}. There is no judge to find the figure"
        return doubt if has_judge else Verdict(credit=None, reason=reason, evidence=doubt.evidence)
    except Ungradable as finding:
        return Verdict(credit=None, reason=str(finding), evidence=finding.evidence)
