"""Gives each criterion of a rubric its verdict on one attempt."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import structlog

from tieout.domain.attempt import TryResult
from tieout.domain.form import Form
from tieout.domain.grading import Verdict
from tieout.domain.plugin_faults import LOGGED, awaitable, describe_fault, exit_as_error
from tieout.domain.rubric import Criterion
from tieout.graders.answer import accepted_submission
from tieout.graders.checks import load_check
from tieout.graders.checks.base import Check, Ungradable, Unmet
from tieout.graders.checks.number.unlocated import Unlocated
from tieout.graders.record import AttemptRecord

# The judge loads tracing and its libraries, which a rubric of checks alone does not need.
if TYPE_CHECKING:
    from tieout.graders.judge.panel import Keep, Panel

NO_JUDGE = "it has no check, and there is no judge"

log = structlog.get_logger()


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
    check = None
    try:
        with exit_as_error():
            check = load_check(criterion.check or {})
            found = await _assess(check, criterion, record, has_judge)
            if isinstance(found, Verdict) and not found.evidence:
                return found.model_copy(update={"evidence": check.looks_at(record)})
    except Exception as error:
        log.exception("a check failed", criterion=criterion.id)
        cause = describe_fault(error, type(check).__module__)
        return Verdict(credit=None, reason=f"the check failed: {cause}. {LOGGED}")
    if not isinstance(found, Verdict | Unlocated):
        return Verdict(credit=None, reason=f"the check returned {found!r:.60}. Return met(...) or a CheckVerdict")
    return found


async def _assess(check: Check, criterion: Criterion, record: AttemptRecord, has_judge: bool) -> object:
    try:
        return await awaitable(check.assess(criterion, record), "assess")
    except Unmet as finding:
        return Verdict(credit=0, reason=str(finding), evidence=finding.evidence)
    except Unlocated as doubt:
        reason = f"{doubt}. There is no judge to find the figure"
        return doubt if has_judge else Verdict(credit=None, reason=reason, evidence=doubt.evidence)
    except Ungradable as finding:
        return Verdict(credit=None, reason=str(finding), evidence=finding.evidence)
