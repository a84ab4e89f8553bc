"""A request as a script sees it, and replies in whatever way the harness behind it runs commands."""

import json
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.gateway.protocols.base import Input
from tieout.domain.call import Reply
from tieout.domain.model import Api
from tieout.domain.records import Json
from tieout.domain.trajectory import ToolCall


def use_tool(name: str, **arguments: object) -> Reply:
    return Reply(tool_calls=(ToolCall(id=f"call_{uuid.uuid4().hex[:16]}", name=name, arguments=arguments),))


@dataclass(frozen=True)
class Conversation:
    api: Api
    request: Json
    headers: Mapping[str, str]

    @cached_property
    def inputs(self) -> list[Input]:
        return list(PROTOCOLS[self.api].inputs(self.request))

    @cached_property
    def tools(self) -> dict[str, Json]:
        given = self.request.get("input")
        holders = [self.request, *(given if isinstance(given, list) else [])]
        return {tool["name"]: tool for holder in holders for tool in _tools(holder) if "name" in tool}

    @property
    def turn(self) -> int:
        """How many replies the history holds."""
        sources = [each.source for each in self.inputs]
        return sum(now == "agent" != before for before, now in zip(["", *sources], sources, strict=False))

    @property
    def text(self) -> str:
        """All that the model has been told."""
        return "\n".join(each.text for each in self.inputs)

    def run(self, command: str, thought: str = "") -> Reply:
        if "Bash" in self.tools:
            reply = use_tool("Bash", command=command)
        elif "bash" in self.tools:
            reply = use_tool("bash", command=command)
        elif "run_shell_command" in self.tools:
            reply = use_tool("run_shell_command", command=command)
        elif "exec_command" in self.tools:
            reply = use_tool("exec_command", cmd=command)
        elif name := next((name for name in self.tools if name.rpartition("__")[2] == "exec"), None):
            program = f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)"
            # Translation turns a tool that takes free text into one that takes `content`.
            reply = use_tool(name, **{"input" if self.api == "responses" else "content": program})
        else:
            # Harbor's Terminus-2 waits for all of a duration, and ours only until the command has ended.
            duration = 2 if self.text.startswith("You are an AI assistant tasked with") else 60
            return _terminus(thought, [{"keystrokes": f"{command}\n", "duration": duration}], task_complete=False)
        return reply.model_copy(update={"reasoning": thought})

    def finish(self, message: str) -> Reply:
        return Reply(message=message) if self.tools else _terminus(message, [], task_complete=True)


def _tools(holder: Json) -> Iterator[Json]:
    for tool in holder.get("tools") or []:
        yield tool.get("function", tool)
        yield from tool.get("functionDeclarations", ())
        yield from _tools(tool)


def _terminus(analysis: str, commands: list[Json], task_complete: bool) -> Reply:
    reply = {"analysis": analysis, "plan": "", "commands": commands, "task_complete": task_complete}
    return Reply(message=json.dumps(reply))
