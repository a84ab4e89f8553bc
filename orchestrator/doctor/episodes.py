"""Has each of a sweep's agents and judges fetch a code with a tool and say it back. Nothing of that is stored."""

import asyncio
import json
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tieout.adapters.gateway import catalog
from tieout.adapters.gateway.gateway import Gateway
from tieout.adapters.gateway.providers import needs_of
from tieout.adapters.gateway.upstream import Upstream, new_session
from tieout.domain.agent import Agent, Limits
from tieout.domain.call import Call, CallFailed, Chat
from tieout.domain.errors import BadInput, RunFailed
from tieout.domain.model import Model
from tieout.domain.outcome import Outcome
from tieout.domain.records import Json
from tieout.orchestrator.console.terminal import counted
from tieout.orchestrator.doctor.calls import read_calls, remedy_for
from tieout.orchestrator.doctor.findings import Finding, Result
from tieout.orchestrator.planning.config import Retries, Sweep, VerifierEntry, verifier_model
from tieout.orchestrator.planning.plan import make_plan
from tieout.orchestrator.planning.replacement import find_replacement
from tieout.orchestrator.running.run import run_plan
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.reader import Reader

SWEEP = "The sweep"
EPISODES = "doctor"
"""The name that they run under, so that their progress is not taken for that of the user's sweep."""
LIMITS = Limits(turns=6, seconds=300)
"""Two turns would do, but some harnesses spend one on confirming that they are done."""
RETRIES = Retries(calls=1, attempts=0)
# Providers cache no prompt below some size, which is 4,096 tokens at the most.
PADDING = "The lines below only make this message long enough to be cached. Ignore them.\n" + "".join(
    f"This is line {number} of the padding.\n" for number in range(500)
)
INSTRUCTION = "Run `cat dataroom/code.txt` in your shell. Then finish, with the code that it printed as your answer."
SEARCH = " Before you finish, also search the web once, for today's date."
TOOL = {
    "type": "function",
    "function": {
        "name": "read_code",
        "description": "Gives the code.",
        "parameters": {"type": "object", "properties": {"reason": {"type": "string"}}},
    },
}


class EpisodeResult(NamedTuple):
    subject: str
    model: Model
    ending: Result
    calls: Sequence[Call] = ()


def examine_sweep(sweep: Sweep, cluster: str | None) -> Iterator[Finding]:
    written, calls = sweep.written, list[Call]()
    try:
        location = Location.from_environment()
        plan = make_plan(sweep, location, dry=True)
        refusal = location.exists() and find_replacement(Reader(location), plan).refusal
    except (BadInput, RunFailed) as error:
        yield Finding(SWEEP, "plan", "failed", str(error))
    else:
        sandbox = plan.settings.backend.name
        size = f"{counted(len(plan.attempts), 'attempt')} on {counted(len(plan.tasks), 'task')}"
        yield Finding(SWEEP, "plan", "ok", f"{size}, on {sandbox}")
        if refusal:
            yield Finding(SWEEP, "finished work", "warning", " ".join(refusal.replace("\n  ", "\n- ").split()))
        if written.sandbox == "auto":
            # The episodes' one small task might be given another kind than the sweep's tasks are.
            sweep = sweep.model_copy(update={"written": written.model_copy(update={"sandbox": sandbox})})

    def findings(episode: EpisodeResult, is_capped: bool, search: bool | None) -> Iterator[Finding]:
        calls.extend(episode.calls)
        results = {"episode": episode.ending} | read_calls(episode.model, episode.calls, is_capped, search)
        return (Finding(episode.subject, test, *result) for test, result in results.items())

    for episode in _agents_episodes(sweep, cluster):
        yield from findings(episode, bool(written.budget_usd or written.limits.usd), written.web_search)
    # An agent's episode is too short to be sure of a side call.
    sides = [(f"Side model of {agent.name}", agent.side_model, None) for agent in sweep.agents if agent.side_model]
    for episode in asyncio.run(_chat_episodes(sides)):
        yield from findings(episode, bool(written.budget_usd or written.limits.usd), None)
    for episode in asyncio.run(_chat_episodes(_judge_models(sweep))):
        yield from findings(episode, bool(written.budget_usd), None)
    spent = f"${sum(call.cost_usd or 0 for call in calls):.4f} on {len(calls)} calls"
    unknown = sum(call.cost_usd is None for call in calls)
    yield Finding("These episodes", "spend", "ok", f"{spent}, {unknown} of them of unknown cost" if unknown else spent)


def _agents_episodes(sweep: Sweep, cluster: str | None) -> list[EpisodeResult]:
    models = {agent.name: agent.model for agent in sweep.agents if agent.model}
    agents, code = [agent for agent in sweep.agents if agent.model], secrets.token_hex(4)
    endings: dict[str, tuple[Result, Sequence[Call]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        task, location = Path(folder, "episode"), Location.at(Path(folder, "store"))
        _write_task(task, code, sweep.written.web_search)
        # One at a time first, so that one agent's missing key or harness does not hide the state of the others.
        for agent in agents:
            try:
                make_plan(_on_task(sweep, task, [agent]), location)
            except BadInput as error:
                endings[agent.name] = ("failed", str(error)), ()
        if ready := [agent for agent in agents if agent.name not in endings]:
            try:
                run_plan(make_plan(_on_task(sweep, task, ready), location), location, cluster)
                endings |= _endings(Reader(location), code)
            except (BadInput, RunFailed) as error:
                endings |= {agent.name: (("failed", str(error)), ()) for agent in ready}
    return [EpisodeResult(f"Agent {name}", model, *endings[name]) for name, model in models.items()]


def _write_task(folder: Path, code: str, searches: bool) -> None:
    criterion = {"id": "code", "text": "Gives the code.", "check": {"type": "contains", "text": code}}
    (folder / "dataroom").mkdir(parents=True)
    (folder / "dataroom/code.txt").write_text(f"{code}\n")
    (folder / "instruction.md").write_text(f"{PADDING}\n{INSTRUCTION}{SEARCH if searches else ''}")
    (folder / "rubric.yaml").write_text(json.dumps({"criteria": [criterion]}))


def _on_task(sweep: Sweep, task: Path, agents: Sequence[Agent]) -> Sweep:
    """With no limit in USD, which would refuse the very models whose usage and price are to be reported."""
    tasks: Json = {"tasks": (str(task),), "include": (), "exclude": (), "every_task": None, "verifier": VerifierEntry()}
    limits = {"attempts": 1, "budget_usd": None, "limits": LIMITS, "retries": RETRIES}
    written = sweep.written.model_copy(update=tasks | limits)
    return sweep.model_copy(update={"name": EPISODES, "written": written, "agents": tuple(agents), "judge": None})


def _endings(reader: Reader, code: str) -> dict[str, tuple[Result, Sequence[Call]]]:
    endings: dict[str, tuple[Result, Sequence[Call]]] = {}
    for entry in reader.entries(EPISODES):
        calls = [call for each in reader.tries(entry.id) for call in reader.calls(each.id)]
        if entry.outcome is Outcome.COMPLETED and entry.try_id:
            endings[entry.agent] = _answer(reader.result(entry.try_id).final_message, code, calls), calls
        else:
            remedy = remedy_for(calls) or "Run this agent on one task, and read its steps with `tieout show`."
            reason = (entry.reason or "another agent's episode found its model unusable").rstrip(".")
            endings[entry.agent] = ("failed", f"{entry.outcome}: {reason}. {remedy}"), calls
    return endings


def _answer(message: str, code: str, calls: Sequence[Call]) -> Result:
    if code in message:
        return "ok", f"used a tool and read its result, in {len(calls)} calls"
    return "failed", (
        f"it was to fetch a code with a tool, but said {message[:200]!r}. Check that the model calls tools, and that "
        "its server is set up to parse them."
    )


class KeptCalls:
    """A gateway's CallLog."""

    def __init__(self) -> None:
        self.by_id: dict[str, Call] = {}

    async def begin(self, call: Call, request: Json) -> None:
        self.by_id[call.id] = call

    async def end(self, call: Call, reply: Json | None) -> None:
        self.by_id[call.id] = call


def _judge_models(sweep: Sweep) -> list[tuple[str, Model, str | None]]:
    judge = sweep.judge
    judge_models = [(f"Judge {name}", model, judge.effort) for name, model in judge.models.items()] if judge else []
    if model := verifier_model(sweep.written):
        judge_models.append((f"Verifiers' model {sweep.written.verifier.model}", model, None))
    return judge_models


async def _chat_episodes(models: Sequence[tuple[str, Model, str | None]]) -> list[EpisodeResult]:
    """Each model comes with what to call it, and its effort."""
    return await asyncio.gather(*(_chat_episode(*each) for each in models))


async def _chat_episode(subject: str, model: Model, effort: str | None) -> EpisodeResult:
    code, kept = secrets.token_hex(4), KeptCalls()
    ending: Result
    try:
        async with new_session() as session, asyncio.timeout(LIMITS.seconds):
            upstream = Upstream(model, catalog.credentials(model), session)
            said = await _fetch_code(Gateway(upstream, kept, retries=RETRIES.calls, limits=LIMITS), model, effort, code)
        ending = _answer(said, code, list(kept.by_id.values()))
    except BadInput as error:
        ending = "failed", str(error)
    except (CallFailed, TimeoutError) as error:
        remedy = remedy_for(list(kept.by_id.values())) or "Check the provider's status."
        ending = "failed", f"{str(error).rstrip('.') or f'no reply in {LIMITS.seconds:g} s'}. {remedy}"
    return EpisodeResult(subject, model, ending, list(kept.by_id.values()))


async def _fetch_code(chat: Chat, model: Model, effort: str | None, code: str) -> str:
    """The requests have the shape of a judge's."""
    marked = [{"type": "text", "text": PADDING, "cache_control": {"type": "ephemeral"}}]
    messages: list[Json] = [
        {"role": "user", "content": marked if needs_of(model).cache_marks else PADDING},
        {"role": "user", "content": "Call `read_code`. Then answer with the code that it gave."},
    ]
    settings: Json = {"tools": [TOOL]} | ({"reasoning_effort": effort} if effort else {})
    _, reply = await chat.ask(messages, settings=settings)
    if reply.tool_calls:
        results = [{"role": "tool", "tool_call_id": call.id, "content": code} for call in reply.tool_calls]
        _, reply = await chat.ask([*messages, reply.as_message, *results], settings=settings)
    return reply.message
