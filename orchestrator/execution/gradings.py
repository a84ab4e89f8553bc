"""One grading of a try: reuse the verdicts that still hold, reach the others, and store each with the score."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import structlog

from tieout.adapters.gateway import catalog
from tieout.adapters.gateway.gateway import Gateway
from tieout.adapters.gateway.providers import is_openais, needs_of
from tieout.domain.agent import Limits
from tieout.domain.grading import Judge, Verdict
from tieout.domain.records import digest
from tieout.domain.redaction import redactor
from tieout.domain.task import Task
from tieout.domain.tracing import TracingState
from tieout.graders import tracing
from tieout.graders.documents.kinds import has_documents
from tieout.graders.grade import grade
from tieout.graders.judge.model import USUAL_WINDOW, JudgeModel
from tieout.graders.judge.panel import Panel
from tieout.graders.judge.settling import settle
from tieout.graders.record import AttemptRecord
from tieout.graders.scoring.score import metrics_of, score
from tieout.graders.scoring.submission import unsubmitted
from tieout.graders.tracing.rulings import Doubt, Settled
from tieout.graders.tracing.tracer import tracer_of
from tieout.graders.versions import grading_version, keys_in_force, may_need_judge, verdict_key
from tieout.orchestrator.execution.artifacts import trajectory
from tieout.orchestrator.execution.batched_chat import BatchedChat, Replies
from tieout.orchestrator.execution.batches import Batches
from tieout.orchestrator.execution.context import WorkerContext
from tieout.orchestrator.execution.storing import StoredCalls, get_blob
from tieout.orchestrator.execution.verifiers import verifier_run
from tieout.orchestrator.store.requests import Owner

log = structlog.get_logger()


class GradingJob(NamedTuple):
    attempt_id: str
    task: Task
    try_id: str
    delivers_documents: bool = True
    """False where the try is known to have left no file that is read in a sandbox."""

    @property
    def needs_readers(self) -> bool:
        """Whether it may start a sandbox of the graders' image."""
        has_a_script = any(each.check and each.check.get("type") == "script" for each in self.task.rubric.criteria)
        return self.delivers_documents or has_a_script or has_documents([*self.task.dataroom, *self.task.tests])


class GradingVersions(NamedTuple):
    grading: str
    rubric: str
    keys: dict[str, str]
    """Of each criterion's verdict."""


_versions: WeakKeyDictionary[WorkerContext, dict[str, GradingVersions]] = WeakKeyDictionary()
"""By the task's name. Neither a task nor the judge changes during a run."""


async def run_grading(context: WorkerContext, job: GradingJob, batches: Batches | None = None) -> list[str]:
    """Returns each reason why the try is left without a score. With `batches`, the judge is asked through them."""
    # Graders can find a secret that was stored unmasked, as inside a workbook.
    async with context.working_on(job.attempt_id, job.task, job.try_id):
        return await _run_grading(context, job, batches)


async def _run_grading(context: WorkerContext, job: GradingJob, batches: Batches | None) -> list[str]:
    task, judge = job.task, context.settings.judge
    version, rubric_version, keys = _versions_of(context, task)
    described = judge.described() if judge else None
    grading_id, by_key = await context.coordinator.begin_grading(
        context.settings.sweep, job.try_id, version, rubric_version, described
    )
    keys = keys_in_force(task, judge, keys, by_key)
    earlier = {name: by_key[key] for name, key in keys.items() if key in by_key}
    verdicts: dict[str, Verdict] = {}
    policy_fault: str | None = None
    replies = Replies(await context.coordinator.batch_replies(job.try_id) if judge else [], batches)

    async def keep(reached: Mapping[str, Verdict]) -> None:
        nonlocal policy_fault
        if reached:
            reached = {name: redactor().record(verdict) for name, verdict in reached.items()}
            before = ChainMap(verdicts, earlier)
            had = sum(len(before[name].votes) for name in reached if name in before)
            replies.end_conversation(has_voted=sum(len(each.votes) for each in reached.values()) > had)
            verdicts.update(reached)
            credits = {name: each.credit for name, each in verdicts.items() if each.credit is not None}
            keyed = {name: (keys[name], verdict) for name, verdict in reached.items()}
            scored = redactor().record(score(task.rubric, credits, metrics_of(verdicts.values())))
            policy_fault = scored.policy_fault
            is_complete = len(credits) == len(keys) and not policy_fault
            await context.coordinator.put_verdicts(grading_id, keyed, scored, is_complete, replies.used_up())

    record = await _record(context, job, grading_id)
    await _trace(context, job, record, grading_id, replies)
    await keep({name: verdict for name, verdict in earlier.items() if verdict.credit is not None})
    if len(verdicts) < len(keys):
        await keep(await unsubmitted(task.room, task.rubric.criteria, record))
    if batches:
        # Many gradings wait for batches at once, but only so many may run scripts and verifiers.
        checked = [each for each in task.rubric.criteria if each.id not in verdicts and not may_need_judge(each)]
        async with batches.checking:
            await grade(checked, record, None, keep)
    if open_criteria := [criterion for criterion in task.rubric.criteria if criterion.id not in verdicts]:
        async with AsyncExitStack() as stack:
            panel = None
            if judge and any(map(may_need_judge, open_criteria)):
                votes = {name: list(verdict.votes) for name, verdict in earlier.items()}
                models = [await _judge_model(context, judge, name, grading_id, stack, replies) for name in judge.models]
                panel = Panel(judge, models, votes)
            await grade(open_criteria, record, panel, keep)
    reasons = [verdict.reason for verdict in verdicts.values() if verdict.credit is None]
    return [policy_fault, *reasons] if policy_fault else reasons


def _versions_of(context: WorkerContext, task: Task) -> GradingVersions:
    known, judge = _versions.setdefault(context, {}), context.settings.judge
    if task.name not in known:
        keys = {criterion.id: verdict_key(criterion, task.tests, judge) for criterion in task.rubric.criteria}
        known[task.name] = GradingVersions(grading_version(task, judge), task.rubric_version, keys)
    return known[task.name]


async def _trace(
    context: WorkerContext, job: GradingJob, record: AttemptRecord, grading_id: str, replies: Replies
) -> None:
    """Before any verdict, so that a finished grading has its tracing. With no trajectory, nothing can be traced."""
    if not any(step.source == "agent" for step in record.result.steps):
        return
    judge, stored = context.settings.judge, await context.coordinator.tracing_state(job.try_id)
    rulings = dict(stored.rulings or {}) if stored else {}
    state = TracingState(tracing.VERSION, judge.tracing_version if judge else None, rulings)
    if judge and judge.tracing:
        # Always, since the judge may have failed last time.
        tracer_of(record).settle = partial(_settle, context, judge, grading_id, replies, rulings)
    elif stored and (stored.version, stored.settled_by) == (state.version, None):
        return
    try:
        traced = await tracer_of(record).traced()
    except Exception:
        # Criteria that need it fail in turn, and say why. The others can still be graded.
        log.exception("tracing failed")
    else:
        await context.coordinator.put_tracing(job.try_id, redactor().record(traced.tracing), state)


async def _settle(
    context: WorkerContext,
    judge: Judge,
    grading_id: str,
    replies: Replies,
    paid: dict[str, bool],
    doubts: Sequence[Doubt],
) -> Settled:
    """Asks only about the doubts that have no ruling in `paid`, and adds theirs to it."""
    keys, failure = {each: digest(judge.tracing_version, each) for each in doubts}, None
    if unasked := [each for each, key in keys.items() if key not in paid]:
        async with AsyncExitStack() as stack:
            judge_model = await _judge_model(context, judge, next(iter(judge.models)), grading_id, stack, replies)
            rulings, failure = await settle(judge_model, unasked)
        replies.end_conversation()
        paid |= {keys[each]: is_same for each, is_same in rulings.items()}
    return Settled({each: paid[key] for each, key in keys.items() if key in paid}, failure)


async def _record(context: WorkerContext, job: GradingJob, grading_id: str) -> AttemptRecord:
    result = await context.coordinator.result(job.try_id)
    task, atif = job.task, partial(trajectory, job.task, result.steps, job.attempt_id)
    load, verifier = partial(get_blob, context.coordinator), verifier_run(context, task, result, grading_id)
    record = AttemptRecord(
        task.instruction, task.dataroom, result, load, context.document_cache, task.tests, atif, verifier
    )
    return replace(record, modes=task.modes, named_files=task.named_files)


async def _judge_model(
    context: WorkerContext,
    judge: Judge,
    name: str,
    grading_id: str,
    stack: AsyncExitStack,
    replies: Replies | None = None,
) -> JudgeModel:
    model = judge.models[name]
    calls = StoredCalls(context.coordinator, Owner(grading_id=grading_id))
    gateway = await context.gateway(model, "chat", calls, Limits(), web_search=False)
    # A call that is still in flight by then has already had all of the judge's `seconds`.
    stack.push_async_callback(gateway.close, 0)
    is_batched = bool(replies and replies.batches)
    has_replies = replies and (is_batched or replies.stored)
    chat = BatchedChat(context, model, gateway, calls, replies) if replies and has_replies else gateway
    return judge_model_of(judge, name, chat, is_batched)


def judge_model_of(judge: Judge, name: str, chat: Gateway | BatchedChat, is_batched: bool = False) -> JudgeModel:
    """One of the judge's models, with what its provider needs."""
    model = judge.models[name]
    needs = needs_of(model)
    return JudgeModel(
        name=name,
        chat=chat,
        settings=judge,
        window=catalog.context_window(model) or USUAL_WINDOW,
        can_see=catalog.can_see(model) if judge.vision is None else judge.vision,
        needs_cache_mark=bool(needs.cache_marks),
        needs_breakpoint=bool(needs.cache_breakpoints),
        takes_cache_key=is_openais(model),
        is_batched=is_batched,
    )
