"""The benchmark's own faults: criteria that tell no agents apart, need no work, or split the judge's votes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from tieout.domain.attempt import TryResult
from tieout.domain.grading import Verdict
from tieout.domain.outcome import Outcome
from tieout.domain.records import Record
from tieout.domain.rubric import Criterion
from tieout.domain.task import Task
from tieout.domain.verifier import CHECK as VERIFIER
from tieout.graders.checks import CHECKS
from tieout.graders.grade import grade
from tieout.graders.scoring.submission import unsubmitted
from tieout.orchestrator.execution.readers import StoredFiles
from tieout.orchestrator.reports.scores import with_labels
from tieout.orchestrator.store import audits, totals
from tieout.orchestrator.store.reader import Reader, SweepAttempt

FaultKind = Literal["met_by_nothing", "split_votes", "all_fail", "all_pass"]

MIN_ATTEMPTS = 5
"""Fewer often agree by chance."""
MIN_SPLITS, MIN_SPLIT_SHARE = 2, 0.25


class RubricFault(Record):
    task: str
    criterion: str
    kind: FaultKind
    reason: str


async def find_faults(
    reader: Reader, sweep: str, tasks: Sequence[Task], entries: Sequence[SweepAttempt], files: StoredFiles
) -> list[RubricFault]:
    """`entries` are the attempts that count. People's labels override verdicts, as in a report."""
    stored, labels, splits = totals.credits(reader, sweep), reader.labels(sweep), audits.split_votes(reader, sweep)
    by_task = defaultdict(list)
    for entry in entries:
        by_task[entry.task].append(entry)
    found: list[RubricFault] = []
    for task in tasks:
        own = by_task[task.name]
        credits = [with_labels(task.rubric, stored[each.grading_id][0], labels.get(each.try_id, ())) for each in own]
        idle = {
            f"attempt {each.id}, which did nothing,": its
            for each, its in zip(own, credits, strict=True)
            if _did_nothing(reader, each)
        }
        idle["an empty attempt"] = await _credits_for_nothing(task, files)
        for criterion in task.rubric.criteria:
            given = [credit for each in credits if (credit := each.get(criterion.id)) is not None]
            faults = _faults(criterion, given, idle, splits.get((task.name, criterion.id), 0))
            found += [
                RubricFault(task=task.name, criterion=criterion.id, kind=kind, reason=why) for kind, why in faults
            ]
    return found


def _faults(
    criterion: Criterion, given: Sequence[float], idle: Mapping[str, Mapping[str, float | None]], splits: int
) -> Iterator[tuple[FaultKind, str]]:
    # To do nothing is to make no mistake, which is no fault of a pitfall.
    if criterion.weight > 0 and (who := next((name for name, its in idle.items() if its.get(criterion.id)), None)):
        yield "met_by_nothing", f"{who} earns credit on it"
    if splits >= max(MIN_SPLITS, MIN_SPLIT_SHARE * len(given)):
        yield "split_votes", f"the judge's votes differed on {splits} of {max(len(given), splits)} attempts"
    if len(given) >= MIN_ATTEMPTS and set(given) in ({0}, {1}):
        fails = bool(given[0]) == criterion.is_pitfall
        yield "all_fail" if fails else "all_pass", f"all {len(given)} graded attempts {'fail' if fails else 'pass'} it"


def _did_nothing(reader: Reader, entry: SweepAttempt) -> bool:
    """Only `nop` is known to have. Another agent may have acted with no step on record."""
    return not entry.cost.known_usd and reader.settings(entry.id).get("harness") == "nop"


async def _credits_for_nothing(task: Task, files: StoredFiles) -> dict[str, float | None]:
    """On the checks that cost nothing. A verifier needs a sandbox that was run, and a plugin may call a model."""
    types = {each.id: str(each.check.get("type")) for each in task.rubric.criteria if each.check and each.weight > 0}
    free = [
        each for each in task.rubric.criteria if CHECKS.is_ours(types.get(each.id, "")) and types[each.id] != VERIFIER
    ]
    credits: dict[str, float | None] = {}

    async def keep(reached: Mapping[str, Verdict]) -> None:
        credits.update({name: each.credit for name, each in reached.items()})

    # A task that must be submitted to gives an attempt with no submission no credit at all.
    record = files.record(task, TryResult(outcome=Outcome.COMPLETED))
    await keep(await unsubmitted(task.room, free, record))
    await grade([each for each in free if each.id not in credits], record, None, keep)
    return credits
