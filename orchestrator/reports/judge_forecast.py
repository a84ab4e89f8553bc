"""How much the judge has left to do, and what that would cost where no graded attempt shows it."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil

import numpy as np

from tieout.adapters.gateway import catalog
from tieout.domain.grading import Judge, Verdict
from tieout.domain.model import Model
from tieout.domain.rubric import Criterion
from tieout.domain.task import Task
from tieout.domain.usage import Usage
from tieout.graders.documents.kinds import SANDBOXED, suffix_of
from tieout.graders.judge.judge import MAX_OPENING
from tieout.graders.judge.model import USUAL_WINDOW, room_in
from tieout.graders.versions import keys_in_force, may_need_judge, verdict_key
from tieout.orchestrator.planning.plan import Plan
from tieout.orchestrator.reports.sample import Sample
from tieout.orchestrator.stats.margins import Floats
from tieout.orchestrator.stats.statistics import Flags
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.verdict_keys import reached_keys

CHARACTERS_PER_TOKEN = 4
RULES_TOKENS, LOOKUP_TOKENS, REPLY_TOKENS = 800, 1000, 300
CALLS_PER_QUESTION = 1.5
UNSURE_SHARE = 0.2
LOCATOR_CHARACTERS = 12
TEXT_PER_BYTE = 2
"""Of an Office file or a PDF, which only a sandbox may read."""
MOST_MEASURED = 20
"""Of each agent's attempts."""
ASSUMPTIONS = (
    "With no graded pilot, the judge's cost is an estimate from the lengths of the stored attempts, or else for the "
    f"longest that it is shown at once. It assumes {CALLS_PER_QUESTION} calls for each question, {REPLY_TOKENS} tokens "
    "in each reply, and a provider that caches. Grading a few attempts gives a measured figure."
)


def open_shares(plan: Plan, sample: Sample, reader: Reader | None, to_regrade: Flags) -> Floats:
    """For each attempt, the share of the judge's verdicts that it lacks."""
    judge, shares = plan.sweep.judge, np.ones(len(to_regrade))
    if not reader or not judge or not to_regrade.any():
        return shares
    tasks, reached = {task.name: task for task in plan.tasks}, Verdict(credit=1, reason="")
    keys = {
        task.name: {each.id: verdict_key(each, task.tests, judge) for each in task.rubric.criteria}
        for task in plan.tasks
    }
    for index in np.flatnonzero(to_regrade).tolist():
        task, stored = tasks[sample.attempts.task[index]], reached_keys(reader, str(sample.attempts.try_id[index]))
        in_force = keys_in_force(task, judge, keys[task.name], dict.fromkeys(stored, reached))
        if judged := _judged(task) or list(filter(may_need_judge, task.rubric.criteria)):
            shares[index] = sum(in_force[each.id] not in stored for each in judged) / len(judged)
    return shares


def estimated_bills(plan: Plan, sample: Sample, reader: Reader | None, shares: Floats) -> Floats:
    """For each agent. It leaves out the figures that the judge may be asked to find, and tracing's one call."""
    judge = plan.sweep.judge
    if not judge or not any(map(_judged, plan.tasks)):
        return np.full(len(plan.sweep.agents), np.nan)
    tries: dict[str, list[str]] = defaultdict(list)
    for index in np.flatnonzero(sample.counts).tolist():
        tries[sample.attempts.agent[index]].append(str(sample.attempts.try_id[index]))
    measured = {
        agent: [_lengths(reader, each) for each in ids[:: ceil(len(ids) / MOST_MEASURED)]]
        for agent, ids in tries.items()
        if reader
    }
    everyones = [each for lengths in measured.values() for each in lengths]
    bills = []
    for agent, to_do in zip(plan.sweep.agents, sample.task_sums(shares), strict=True):
        attempts = measured.get(agent.name) or everyones
        bills.append(
            sum(count * _bill(judge, task, attempts) for task, count in zip(plan.tasks, to_do, strict=True) if count)
        )
    return np.array(bills, float)


def expected_votes(judge: Judge, name: str) -> float:
    """How many times one of its models is asked each question, on average."""
    further = judge.if_unsure
    if further and name in further.model:
        return UNSURE_SHARE * further.votes
    if further and not further.model:
        return judge.votes + UNSURE_SHARE * (further.votes - judge.votes)
    return judge.votes


def _judged(task: Task) -> list[Criterion]:
    return [each for each in task.rubric.criteria if each.check is None]


def _lengths(reader: Reader, try_id: str) -> list[int]:
    """In characters, of the final message, each deliverable and the trajectory."""
    result = reader.result(try_id)
    lengths = [len(result.final_message)]
    for path, each in result.files.items():
        content = reader.blobs.get(each)
        is_packed = suffix_of(path) in SANDBOXED
        lengths.append(
            len(content) * TEXT_PER_BYTE if is_packed else len(content) + LOCATOR_CHARACTERS * content.count(b"\n")
        )
    steps = [step for step in result.steps if step.source == "agent"]
    calls = (f"{call.command or call.arguments}{call.result}" for step in steps for call in step.tool_calls)
    return [*lengths, sum(map(len, calls)) + sum(len(step.message) for step in steps)]


def _bill(judge: Judge, task: Task, attempts: Sequence[Sequence[int]]) -> float:
    """For one attempt."""
    usd = 0.0
    forms = {each.judge_form for each in _judged(task)} - {None}
    questions = ceil(sum(not each.judge_form for each in _judged(task)) / judge.batch) + len(forms)
    for name, model in judge.models.items():
        votes = expected_votes(judge, name)
        room = min(room_in(catalog.context_window(model) or USUAL_WINDOW) // 2, MAX_OPENING)
        shown = [_fitting([len(task.instruction), *each], room) for each in attempts] or [room]
        usd += _cost(model, RULES_TOKENS + sum(shown) // len(shown) // CHARACTERS_PER_TOKEN, questions * votes)
    return usd


def _fitting(lengths: Sequence[int], room: int) -> int:
    """The first message holds each source whole or not at all."""
    total = 0
    for length in lengths:
        total += length if total + length <= room else 0
    return total


def _cost(model: Model, shared_tokens: int, questions: float) -> float:
    if not questions or not (price := model.price):
        return np.nan if questions else 0.0
    uncached = Usage(input=shared_tokens, output=REPLY_TOKENS)
    first, later = (
        price.cost(Usage(**{bucket: shared_tokens}, output=REPLY_TOKENS)) or price.cost(uncached) or 0
        for bucket in ("cache_write", "cache_read")
    )
    calls, lookup = questions * CALLS_PER_QUESTION, price.cost(Usage(input=LOOKUP_TOKENS)) or 0
    return min(calls, 1) * first + max(calls - 1, 0) * later + (calls - questions) * lookup
