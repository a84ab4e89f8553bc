"""The tools that a task offers, each joined to what carries it out."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tieout.adapters.dataroom import reading
from tieout.adapters.dataroom.confined import Refused, problems_with
from tieout.adapters.dataroom.reader import ReaderModel
from tieout.adapters.dataroom.session import DataroomAnswer, ServedRoom
from tieout.adapters.dataroom.toolset import TOOLSETS, ToolContext, Toolset
from tieout.adapters.gateway.protocols.base import load_json
from tieout.adapters.harnesses.base import Assignment
from tieout.adapters.harnesses.function_calling.options import ToolsOptions
from tieout.adapters.harnesses.function_calling.shell import DEFAULT_SECONDS, has_file, run_line, shortened, write_file
from tieout.adapters.mcp.client import McpClient, McpResult
from tieout.domain.dataroom import Tool
from tieout.domain.errors import BadInput, suggest
from tieout.domain.records import Json, digest
from tieout.domain.task import Task

MAX_NAME = 64
"""The longest name of a function that every provider takes."""
BASH, SUBMIT = "bash", "submit_answer"
READINGS: dict[str, Callable[..., Awaitable[DataroomAnswer]]] = {
    "list_documents": reading.list_documents,
    "grep_documents": reading.grep_documents,
    "view_document": reading.view_document,
}
TEXT, WHOLE_NUMBER = {"type": "string"}, {"type": "integer"}


def _object(required: Json, optional: Json) -> Json:
    properties = required | optional
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


OURS: dict[str, tuple[str, Json]] = {
    BASH: (
        f"Runs a command in a new shell, in the working folder. `timeout` is in seconds, {DEFAULT_SECONDS} by default.",
        _object({"command": TEXT}, {"timeout": {"type": "number", "exclusiveMinimum": 0}}),
    ),
    "list_documents": (
        "Lists the data room's documents, each with its date and title.",
        _object({}, {"folder": TEXT, "start": WHOLE_NUMBER}),
    ),
    "grep_documents": (
        "Finds the lines of the data room's documents that match a Python regular expression.",
        _object(
            {"pattern": TEXT},
            {
                "paths": {"type": "array", "items": TEXT},
                "case_sensitive": {"type": "boolean"},
                "max_results": WHOLE_NUMBER,
                "context_lines": WHOLE_NUMBER,
            },
        ),
    ),
    "view_document": (
        f"Shows a document from line `start` to line `end`, at most {reading.MAX_LINES} lines at a time.",
        _object({"path": TEXT}, {"start": WHOLE_NUMBER, "end": WHOLE_NUMBER, "start_char": WHOLE_NUMBER}),
    ),
    SUBMIT: ("Hands in your answer. This is final.", _object({"answer": TEXT}, {})),
}


class FunctionTool(NamedTuple):
    definition: Json
    command: str | None
    needs_sandbox: bool
    toolset: type[Toolset] | None = None
    on_server: Callable[[Json], Awaitable[McpResult]] | None = None


def offered(task: Task, toolset: str | None = None) -> dict[str, FunctionTool]:
    """The task's tools by name. `toolset` is the one that the agent names. Raises BadInput."""
    tools = task.tools
    if tools is None:
        names = [BASH, *(READINGS if task.room and task.dataroom else ()), *([SUBMIT] if task.room else ())]
        tools = tuple(Tool(name=name) for name in names)
    functions = {tool.name: _function(tool, task, toolset) for tool in tools}
    if task.workspace_files and not any(function.needs_sandbox for function in functions.values()):
        raise BadInput('no tool in tools.json can read the data room. Add "bash", or serve it with a dataroom.yaml.')
    return functions


def _function(tool: Tool, task: Task, named: str | None) -> FunctionTool:
    if tool.command and tool.definition:
        return FunctionTool(tool.definition, tool.command, needs_sandbox=True)
    added = _added_tools(named) if tool.definition and tool.name not in OURS else {}
    if tool.name not in (known := [*OURS, *added]):
        remedy = f'Define it, with a "command" to run. {suggest(tool.name, known)}'
        raise BadInput(f"tools.json: the harness `tools` has nothing that carries out '{tool.name}'. {remedy}")
    if tool.name != BASH and not task.room:
        raise BadInput(f"tools.json: '{tool.name}' needs a served data room. Add a dataroom.yaml, even an empty one.")
    definition = tool.definition
    if not definition:
        description, parameters = OURS[tool.name]
        if tool.name == SUBMIT and task.room and (schema := task.room.submission_schema) is not None:
            if schema.get("type") != "object":
                raise BadInput('a tool\'s arguments are an object. Give the submission_schema "type": "object".')
            parameters = schema
        definition = {"name": tool.name, "description": description, "parameters": parameters}
    toolset = added.get(tool.name)
    return FunctionTool(definition, None, tool.name in (toolset.saving if toolset else [BASH]), toolset)


def _added_tools(named: str | None) -> dict[str, type[Toolset]]:
    added: dict[str, type[Toolset]] = {}
    for toolset in (each for each in TOOLSETS.load_all() if each.is_default):
        for name in toolset.parameters:
            if name in OURS or added.setdefault(name, toolset) is not toolset:
                raise BadInput(f"'{name}' is a tool of {toolset.__module__} and of another module. Uninstall one.")
    if named:
        added |= dict.fromkeys((chosen := TOOLSETS.load(named)).parameters, chosen)
    return added


class Toolbox:
    """The tools of one try. It checks each call's arguments, and carries the call out."""

    def __init__(self, assignment: Assignment, options: ToolsOptions, reader: ReaderModel | None) -> None:
        assert assignment.task
        self.functions = offered(assignment.task, options.toolset)
        self._assignment = assignment
        self._is_strict = options.strict_submission
        room, kinds = assignment.room, {each.toolset for each in self.functions.values()}
        context = room and ToolContext(assignment.task, room.document_index, self._save, self._has_file, reader)
        self.toolsets = {kind: kind(context) for kind in kinds if kind and context}

    @property
    def definitions(self) -> list[Json]:
        return [{"type": "function", "function": each.definition} for each in self.functions.values()]

    def add_servers(self, clients: Mapping[str, McpClient]) -> None:
        """Offers each of their tools as `mcp__SERVER__TOOL`."""
        for server, client in clients.items():
            for tool in client.tools.values():
                name = re.sub(r"[^\w-]", "_", f"mcp__{server}__{tool.name}", flags=re.ASCII)
                if len(name) > MAX_NAME or name in self.functions:
                    name = f"{name[: MAX_NAME - 9]}_{digest(server, tool.name)[:8]}"
                parameters = {"type": "object", "properties": {}} | tool.parameters
                definition = {"name": name, "description": tool.description or "", "parameters": parameters}
                self.functions[name] = FunctionTool(definition, None, True, on_server=partial(client.call, tool.name))

    async def call(self, name: str, written: str, is_alone: bool) -> str:
        """What the model is shown. Its mistakes are results too. `is_alone` says that its reply had no other call."""
        try:
            answer = await self._call(name, written, is_alone)
        except Refused as refusal:
            answer = DataroomAnswer(str(refusal), failed=True)
        return f"Error: {answer.text}" if answer.failed else answer.text

    async def _call(self, name: str, written: str, is_alone: bool) -> DataroomAnswer:
        if name not in self.functions:
            raise Refused(f"there is no tool '{name}'. The tools are: {', '.join(self.functions) or 'none'}.")
        function, room = self.functions[name], self._assignment.room
        if name == SUBMIT and room and not function.command:
            return await _submit(room, written, await self._objection(written, is_alone))
        if function.on_server:
            # The server checks them against its own schema.
            text, failed = await function.on_server(await _arguments(written, {}))
            return DataroomAnswer(shortened(text), failed=failed)
        arguments = await _arguments(written, function.definition.get("parameters", {}))
        if function.command:
            return DataroomAnswer(await run_line(self._assignment.sandbox, function.command, json.dumps(arguments)))
        # Whatever a task's own definition says, this is what the tool needs of its arguments.
        needed = function.toolset.parameters[name] if function.toolset else OURS[name][1]
        # A task's own definition may have parameters that ours lacks, and may give null for one that is left out.
        taken = {key: value for key, value in arguments.items() if key in needed["properties"] and value is not None}
        await _check(taken, needed)
        if name == BASH:
            seconds = taken.get("timeout", DEFAULT_SECONDS)
            return DataroomAnswer(await run_line(self._assignment.sandbox, taken["command"], seconds=seconds))
        assert room
        toolset = function.toolset and self.toolsets[function.toolset]
        work = getattr(toolset, name) if toolset else partial(READINGS[name], room.document_index)
        return await room.call(name, arguments, partial(work, **taken))

    async def _objection(self, written: str, is_alone: bool) -> str | None:
        """What `strict_submission` finds wrong with a submission."""
        if not self._is_strict:
            return None
        found = [] if is_alone else [f"{SUBMIT} must be the only call in its reply."]
        # The room itself rejects what is not JSON.
        with suppress(Refused):
            submission = await _arguments(written, {})
            for toolset in self.toolsets.values():
                found += await toolset.objections(submission)
        return "\n".join(found) or None

    async def _has_file(self, path: str) -> bool:
        sandbox = self._assignment.opened_sandbox
        return sandbox is not None and await has_file(sandbox, path)

    async def _save(self, name: str, content: bytes) -> None:
        await write_file(self._assignment.sandbox, name, content)


async def _submit(room: ServedRoom, written: str, problem: str | None) -> DataroomAnswer:
    """With a schema the arguments are the submission, and without one their `answer` is."""
    if room.rules.submission_schema is not None:
        return await room.submit(written, problem)
    try:
        arguments = await _arguments(written, {})
    except Refused as refusal:
        return await room.submit(written, str(refusal))
    is_text = list(arguments) == ["answer"] and isinstance(arguments["answer"], str)
    return await room.submit(arguments["answer"] if is_text else written if arguments else "", problem)


async def _arguments(written: str, schema: Json) -> Json:
    try:
        loaded = load_json(written.strip() or "{}")
        # To a schema 5.0 is a whole number, but it cannot be used as an index.
        arguments = json.loads(json.dumps(loaded, allow_nan=False), parse_float=_whole_or_not)
    except (ValueError, RecursionError) as error:
        raise Refused(f"the arguments are not valid JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise Refused("the arguments are not a JSON object.")
    await _check(arguments, schema)
    return arguments


def _whole_or_not(written: str) -> float:
    return int(written.removesuffix(".0")) if written.endswith(".0") else float(written)


async def _check(arguments: Json, schema: Json) -> None:
    if problems := await problems_with(arguments, schema):
        raise Refused("\n".join(["the arguments do not fit the tool.", *problems]))
