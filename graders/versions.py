"""Digests of all that a verdict or a grading depends on. They decide what is graded, and paid for, again."""

from collections.abc import Mapping

from tieout.domain import verifier
from tieout.domain.grading import Judge, Verdict
from tieout.domain.plugins import CODE
from tieout.domain.records import digest
from tieout.domain.rubric import Criterion
from tieout.domain.task import Files, Task
from tieout.graders import tracing
from tieout.graders.checks import CHECKS

CHECK_VERSION = 6
"""Raised when a change to a reader or a check could change a verdict. Stored attempts are then checked again."""
PAID_VERSION = 1
"""The same for whatever may call a model: the judge, verifiers and users' own checks. To raise it costs users money."""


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
