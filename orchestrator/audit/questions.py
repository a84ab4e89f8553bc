"""The user's own questions about each attempt: read, priced, and put to a judge."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tieout.adapters.gateway import catalog
from tieout.adapters.gateway.gateway import BYTES_PER_TOKEN, Gateway
from tieout.adapters.gateway.upstream import Upstream, new_session
from tieout.adapters.tasks.files import read_yaml
from tieout.domain.agent import Limits
from tieout.domain.audit import RULES, Findings, Flag
from tieout.domain.errors import BadInput
from tieout.domain.grading import Judge, Score, Verdict
from tieout.domain.records import Record, digest
from tieout.domain.redaction import redacting, redactor
from tieout.domain.rubric import Criterion
from tieout.domain.task import Task
from tieout.domain.tracing import FINAL_MESSAGE
from tieout.domain.usage import Usage
from tieout.graders.audit.subject import MAX_QUOTE, AuditSubject
from tieout.graders.documents.cache import NoSandbox
from tieout.graders.judge import judge as conversation
from tieout.graders.judge.citations import Answer
from tieout.graders.judge.input import gather
from tieout.graders.judge.lookup import Lookup
from tieout.graders.judge.model import USUAL_WINDOW, room_in, tool_definition
from tieout.graders.judge.panel import Panel
from tieout.graders.record import AttemptRecord
from tieout.graders.tracing.actions import list_actions
from tieout.graders.versions import verdict_key
from tieout.orchestrator.execution.gradings import judge_model_of
from tieout.orchestrator.execution.readers import StoredFiles
from tieout.orchestrator.execution.storing import StoredCalls
from tieout.orchestrator.planning.config import SweepFile
from tieout.orchestrator.planning.plan import check_models
from tieout.orchestrator.reports.judge_forecast import expected_votes
from tieout.orchestrator.scheduling.budget import Budget, Payer, SpendHistory, Work
from tieout.orchestrator.scheduling.coordinator import STOP_SECONDS, Coordinator
from tieout.orchestrator.scheduling.scheduler import ModelRateLimiter
from tieout.orchestrator.store import audits, totals
from tieout.orchestrator.store.requests import Owner
from tieout.orchestrator.store.writer import Writer

EXAMPLE = "gave_up: Did the agent stop before it had tried the task?"
GUIDANCE = (
    "This is an auditor's question about the attempt. Give credit 1 where the answer is yes, and 0 where it is no. "
    "For a yes, quote the step of the trajectory that shows it."
)
NO_SCORE = Score(bounds=(0, 1), dimensions={}, passed=None)
REPLY_TOKENS = 300
ATTEMPTS_AT_ONCE = 16


class Asking(NamedTuple):
    """One attempt, with the questions that it has no answer to yet."""

    task: Task
    try_id: str
    questions: list[Criterion]


class Estimate(Record):
    """What the open questions would cost, if each took one reply and no provider's cache helped."""

    attempts: int
    conversations: int
    input_tokens: int
    usd: float | None
    """Null where a model has no known price."""


def read_questions(path: Path) -> dict[str, str]:
    written = read_yaml(path)
    if not isinstance(written, dict):
        raise BadInput(f"{path} should have a name and a question on each line, as in `{EXAMPLE}`")
    # The reader drops a key that has no value.
    for name, question in (dict.fromkeys(re.findall(r"(?m)^([\w-]+): *$", path.read_text("utf-8"))) | written).items():
        if not isinstance(question, str) or not question.strip() or not re.fullmatch(r"[\w-]{1,60}", str(name)):
            raise BadInput(f"{path}: '{name}' should be one word, with a question after it, as in `{EXAMPLE}`")
        if name in RULES:
            raise BadInput(f"{path}: '{name}' is the name of a rule. Give the question another.")
    return {str(name): question.strip() for name, question in written.items()}


@dataclass
class Questioner:
    writer: Writer
    sweep: str
    written: SweepFile
    judge: Judge
    questions: Mapping[str, str]
    files: StoredFiles

    def criteria(self, task: Task) -> dict[str, Criterion]:
        """By the questions' names. Each one's id is its key, so an answer outlasts a renaming and not a rewording."""
        found = {}
        for name, text in self.questions.items():
            # A yes counts against the agent, as on a pitfall.
            asked = Criterion(id=name, text=text, dimension="judgment", weight=-1, guidance=GUIDANCE, by_absence=False)
            found[name] = asked.model_copy(update={"id": digest("audit", verdict_key(asked, task.tests, self.judge))})
        return found

    def unanswered(self, tries: Mapping[str, Task]) -> list[Asking]:
        answers, found = audits.answers_of(self.writer, self.sweep), []
        for try_id, task in tries.items():
            settled = {key for key, each in answers[try_id].items() if each.credit is not None}
            if lacking := {each.id: each for each in self.criteria(task).values() if each.id not in settled}:
                found.append(Asking(task, try_id, list(lacking.values())))
        return found

    async def estimate(self, askings: Sequence[Asking]) -> Estimate:
        """From the first request of each conversation, as it would be sent."""
        calls = []
        for each in askings:
            try:
                judge_input = await gather(self._record(each.task, each.try_id))
            except NoSandbox as failure:
                raise BadInput(f"{failure} `tieout doctor` says what this machine lacks.") from None
            for name, model in self.judge.models.items():
                room = room_in(catalog.context_window(model) or USUAL_WINDOW)
                lookup = Lookup(judge_input, min(room // 5, conversation.MAX_PAGE), can_see=False)
                tools = json.dumps([tool_definition("verdict", Answer), *lookup.tools])
                shared = conversation.RULES + tools + lookup.opening(min(room // 2, conversation.MAX_OPENING))
                for start in range(0, len(each.questions), self.judge.batch):
                    batch = each.questions[start : start + self.judge.batch]
                    size = len(shared) + sum(len(question.text + GUIDANCE) for question in batch)
                    usage = Usage(input=size // BYTES_PER_TOKEN, output=REPLY_TOKENS * len(batch))
                    usd = model.price.cost(usage) if model.price else None
                    calls.append((expected_votes(self.judge, name), usage.input, usd))
        prices = [votes * usd for votes, _, usd in calls if usd is not None]
        return Estimate(
            attempts=len(askings),
            conversations=round(sum(votes for votes, _, _ in calls)),
            input_tokens=round(sum(votes * tokens for votes, tokens, _ in calls)),
            usd=sum(prices) if len(prices) == len(calls) else None,
        )

    async def ask(self, askings: Sequence[Asking], estimate: Estimate) -> str | None:
        """Stores each answer as it comes. Gives the reason if it stopped short."""
        credentials = check_models(self.written, [], self.judge)
        spent = self.writer.spend(self.sweep).total
        guess = (estimate.usd or 0) / sum(len(each.questions) for each in askings)
        coordinator = Coordinator(self.writer, Budget(self.written.budget_usd, SpendHistory(spent.known_usd), guess))
        rubrics = {each.name: each.rubric_version for each in totals.task_versions(self.writer, self.sweep)}
        slots, models = asyncio.Semaphore(ATTEMPTS_AT_ONCE), self.judge.models

        async def ask_one(asking: Asking) -> None:
            work = Work(asking.try_id, None, judged=len(asking.questions))
            async with slots:
                if await coordinator.admit(work, *map(digest, models.values())):
                    with redacting(asking.task.secrets):
                        await self._ask(asking, rubrics[asking.task.name], coordinator, upstreams)
                    await coordinator.end(work.id)

        async with new_session() as session:
            upstreams = {name: Upstream(model, credentials[digest(model)], session) for name, model in models.items()}
            for model in models.values():
                await coordinator.add_model(model)
            try:
                await asyncio.gather(*map(ask_one, askings))
            finally:
                await coordinator.close(STOP_SECONDS)
                coordinator.finish()
        status = await coordinator.status()
        if status.lacking_usd is not None:
            return f"the sweep's budget of ${self.written.budget_usd:g} does not cover it. Raise --budget-usd"
        return status.failure or next(iter(status.given_up), None)

    async def _ask(
        self, asking: Asking, rubric_version: str, coordinator: Coordinator, upstreams: Mapping[str, Upstream]
    ) -> None:
        version = audits.grading_version(self.sweep)
        grading_id, earlier = await coordinator.begin_grading(
            self.sweep, asking.try_id, version, rubric_version, self.judge.described()
        )

        async def keep(reached: Mapping[str, Verdict]) -> None:
            keyed = {key: (key, redactor().record(verdict)) for key, verdict in reached.items()}
            await coordinator.put_verdicts(grading_id, keyed, NO_SCORE, False)

        async with AsyncExitStack() as stack:
            judge_models = []
            for name, upstream in upstreams.items():
                model = upstream.model
                gateway = Gateway(
                    upstream,
                    StoredCalls(coordinator, Owner(grading_id=grading_id)),
                    retries=self.written.retries.calls,
                    limits=Limits(),
                    has_budget=bool(self.written.budget_usd),
                    limiter=ModelRateLimiter(coordinator, Payer(asking.try_id, is_judge=True), digest(model)),
                    stops_at_filter=False,
                    place_of=coordinator.call_place,
                )
                stack.push_async_callback(gateway.close, STOP_SECONDS)
                judge_models.append(judge_model_of(self.judge, name, gateway))
            panel = Panel(self.judge, judge_models, {key: list(each.votes) for key, each in earlier.items()})
            await panel.judge(asking.questions, self._record(asking.task, asking.try_id), keep)

    async def findings(self, task: Task, try_id: str, answers: Mapping[str, Verdict], why_unasked: str) -> Findings:
        flags, unknown = [], {}
        for name, criterion in self.criteria(task).items():
            answer = answers.get(criterion.id)
            if not answer or answer.credit is None:
                unknown[name] = answer.reason if answer else why_unasked
            elif answer.credit >= 0.5:
                flags.append(await _flag(name, answer, task, self._record(task, try_id)))
        return Findings(flags=flags, unknown=unknown)

    def _record(self, task: Task, try_id: str) -> AttemptRecord:
        return self.files.record(task, self.writer.result(try_id))


async def _flag(name: str, answer: Verdict, task: Task, record: AttemptRecord) -> Flag:
    """The step is where code found the judge's quote, whichever step the judge said that it was in."""
    subject = AuditSubject(task, record, await list_actions(record), {}, {})
    cited: list[tuple[int | None, str]] = []
    for each in answer.evidence:
        if number := re.fullmatch(r"step (\d+)", each.source):
            cited.append((int(number[1]), each.quote))
        elif each.source == FINAL_MESSAGE:
            cited.append((subject.last_step, each.quote))
        elif (path := each.source.removeprefix("changes in ").removeprefix("./")) in record.result.files:
            cited.append((subject.step_that_wrote(path), each.quote))
    step, quote = min(cited, key=lambda each: each[0] is None, default=(None, ""))
    return Flag(kind=name, step=step, reason=answer.reason, quote=quote[:MAX_QUOTE])
