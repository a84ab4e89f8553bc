"""The loop: ask the model, run the tools that it calls, and show it their results. It runs outside the sandbox."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from tieout.adapters.dataroom.command import terms
from tieout.adapters.dataroom.confined import Outage
from tieout.adapters.dataroom.reader import READER, ReaderModel
from tieout.adapters.dataroom.session import ServedRoom
from tieout.adapters.dataroom.toolset import TOOLSETS
from tieout.adapters.gateway import catalog
from tieout.adapters.harnesses.base import EFFORTS, Assignment, Harness, HarnessCrashed
from tieout.adapters.harnesses.extras import skills
from tieout.adapters.harnesses.function_calling.guards import MALFORMED, Guards, ToolRequest
from tieout.adapters.harnesses.function_calling.history import COMPACTION, MessageHistory
from tieout.adapters.harnesses.function_calling.options import ToolsOptions
from tieout.adapters.harnesses.function_calling.toolbox import BASH, SUBMIT, Toolbox, offered
from tieout.adapters.mcp.client import connected
from tieout.domain.agent import Agent, Installation
from tieout.domain.call import CallFailed, Reply
from tieout.domain.errors import BadInput
from tieout.domain.records import Json
from tieout.domain.task import Task
from tieout.domain.trajectory import Step, ToolCall

VERSION = "1"
"""Raised when a change to the loop or to a tool could change an attempt."""


class FunctionCalling(Harness):
    Options = ToolsOptions
    options: ToolsOptions
    api = "chat"
    efforts = EFFORTS
    takes_side_model = True

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._results: dict[str | None, list[str]] = defaultdict(list)
        """Those of each reply's tool calls, by the id of its call."""

    def check_task(self, task: Task) -> None:
        options, functions = self.options, offered(task, self.options.toolset)
        if BASH not in functions and task.environment.skills_dir:
            raise BadInput('tools.json: `tools` reaches skills only through a shell. Add "bash".')
        if options.compact_at and self.agent.model and not catalog.context_window(self.agent.model):
            cause = f"compact_at is a share of the context window, and that of {self.agent.model.id} is not known"
            raise BadInput(f"{cause}. Set its context_window under `models`.")
        toolsets = {name: each.toolset for name, each in functions.items() if each.toolset}
        if options.toolset and TOOLSETS.load(options.toolset) not in toolsets.values():
            raise BadInput(
                f"tools.json defines no tool of the toolset {options.toolset}. Remove `toolset`, or this task."
            )
        if options.reader and not any(name in toolset.reading for name, toolset in toolsets.items()):
            raise BadInput(
                "tools.json defines no tool that a reader answers, such as `read`. Remove `reader`, or this task."
            )
        if self.agent.side_model and not options.reader:
            raise BadInput("`tools` calls its side_model only as the reader. Add `reader: true`, or remove side_model.")
        for toolset in set(toolsets.values()):
            toolset.check_task(task)

    def host_variables(self) -> Collection[str]:
        return TOOLSETS.load(self.options.toolset).host_variables if self.options.toolset else ()

    def needs_sandbox(self, task: Task) -> bool:
        return any(function.needs_sandbox for function in offered(task, self.options.toolset).values())

    def instruction_for(self, task: Task) -> str:
        """A task that defines its own tools also says in its own words how to use the data room."""
        room = terms(task.room, bool(task.dataroom)) if task.room and task.tools is None else ""
        return "\n\n".join(filter(None, (task.instruction, room, skills(task.environment))))

    def install(self, cache: Path) -> Installation:
        return Installation(version=VERSION)

    async def run(self, assignment: Assignment) -> None:
        chat, room, model, options = assignment.chat, assignment.room, self.agent.model, self.options
        assert chat and model and assignment.task
        settings = {"stream": True} | ({"reasoning_effort": self.agent.effort} if self.agent.effort else {})
        window, reader = catalog.context_window(model) if options.compact_at else None, None
        if options.reader:
            # The effort is the main model's. Another might refuse it.
            reads, asks = (self.agent.side_model, {"stream": True}) if self.agent.side_model else (model, settings)
            reader = ReaderModel(chat, asks, catalog.context_window(reads), reads.max_output_tokens)
        toolbox, prompt = Toolbox(assignment, options, reader), assignment.task.system_prompt
        opening: list[Json] = [{"role": "system", "content": prompt}] if prompt else []
        opening.append({"role": "user", "content": assignment.instruction})
        most_tokens = window and options.compact_at and window * options.compact_at
        try:
            async with AsyncExitStack() as stack:
                for toolset in toolbox.toolsets.values():
                    stack.push_async_callback(toolset.close)
                    await toolset.open()
                if assignment.task.environment.mcp_servers:
                    toolbox.add_servers(await stack.enter_async_context(connected(assignment.sandbox)))
                await self._loop(
                    MessageHistory(chat, opening, settings, most_tokens, options.recent_messages), toolbox, room
                )
        except Outage as outage:
            assert room
            room.fault = str(outage)
        except CallFailed as failure:
            raise HarnessCrashed(str(failure)) from None

    async def _loop(self, history: MessageHistory, toolbox: Toolbox, room: ServedRoom | None) -> None:
        guards = Guards(self.options)
        while not (room and (room.is_closed or room.fault)):
            call, reply = await history.ask(toolbox.definitions)
            if not reply.tool_calls:
                if room and SUBMIT not in toolbox.functions and reply.message.strip():
                    # With no tool to submit through, the reply itself is the submission.
                    answer = await room.submit(reply.message)
                    history.messages += [_as_sent_back(reply), {"role": "user", "content": answer.text}]
                    continue
                return
            requests = _requests(reply)
            guards.check_count(requests)
            if guards.discards(requests):
                self._results[call.id] = [MALFORMED] * len(requests)
                history.messages.append({"role": "user", "content": MALFORMED})
                continue
            refusal = guards.refusal(requests)
            history.messages.append(_as_sent_back(reply))
            for tool_call, written in requests:
                if refusal and tool_call.name != SUBMIT:
                    result = refusal
                else:
                    result = await toolbox.call(tool_call.name, written, is_alone=len(requests) == 1)
                self._results[call.id].append(result)
                history.messages.append({"role": "tool", "tool_call_id": tool_call.id, "content": result})

    async def annotate(self, assignment: Assignment, steps: Sequence[Step]) -> Sequence[Step]:
        """The results of the last reply's tool calls were never sent, so the gateway has not seen them."""

        def with_results(step: Step) -> Step:
            results = self._results.get(step.call, [])
            done = [
                call.model_copy(update={"result": each}) for call, each in zip(step.tool_calls, results, strict=False)
            ]
            return step.model_copy(update={"tool_calls": (*done, *step.tool_calls[len(done) :])})

        # What the reader and the summariser were given repeats whole documents and histories. Their calls hold it.
        return [
            with_results(step) for step in steps if step.source == "agent" or step.thread not in (READER, COMPACTION)
        ]


def _requests(reply: Reply) -> list[ToolRequest]:
    written = (_text((each.get("function") or {}).get("arguments")) for each in reply.as_message["tool_calls"])
    return [ToolRequest(*each) for each in zip(reply.tool_calls, written, strict=True)]


def _as_sent_back(reply: Reply) -> Json:
    message = dict(reply.as_message)
    if reply.tool_calls:
        message["tool_calls"] = list(map(_with_valid_arguments, message["tool_calls"], reply.tool_calls))
    return message


def _with_valid_arguments(written: Json, call: ToolCall) -> Json:
    """Providers reject a history in which a call's arguments are not JSON, as they are when a reply is cut off."""
    if "function" not in written:
        return written
    return written | {"function": written["function"] | {"arguments": json.dumps(call.arguments, ensure_ascii=False)}}


def _text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments or {})
