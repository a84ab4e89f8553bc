"""One model of a judge, and the ways to ask it something. An answer is never taken from prose."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from tieout.domain.call import CallFailed, CallStatus, Chat, Reply
from tieout.domain.grading import JudgeSettings
from tieout.domain.records import Json, digest
from tieout.graders.answer import parse_json

Shape = TypeVar("Shape", bound=BaseModel)
T = TypeVar("T")

MAX_BAD_REPLIES = 3
USUAL_WINDOW = 128_000
CHARACTERS_PER_TOKEN = 3
RESERVED_TOKENS = 2500
"""For the rules, the tools' definitions and the reply."""


class NoVerdict(Exception):
    """The judge failed, which must never become a score. `status` is that of the call, where one failed."""

    def __init__(self, reason: str, status: CallStatus | None = None) -> None:
        super().__init__(reason)
        self.status = status


class Undecided(NoVerdict):
    """The model replied, but not with a verdict that counts. A stronger one might."""


class BadAnswer(Exception):
    """The answer does not count. The message goes back to the judge."""


@dataclass
class JudgeModel:
    """One model of the judge, and how it is reached. Each way of asking it raises NoVerdict where it fails."""

    name: str
    chat: Chat
    settings: JudgeSettings
    window: int
    """In tokens. It is lowered when the provider shows it to be too high."""
    can_see: bool
    needs_cache_mark: bool
    needs_breakpoint: bool = False
    """The same in OpenAI's form."""
    takes_cache_key: bool = False
    is_batched: bool = False
    """Its replies take hours, so all that can be asked is asked at once."""

    @property
    def room(self) -> int:
        """How many characters it can be shown."""
        return room_in(self.window)

    def shared(self, text: str) -> Json:
        """The message that follows the rules and is the same for several questions, so that providers cache it."""
        mark: Json = {"cache_control": {"type": "ephemeral"}} if self.needs_cache_mark else {}
        mark |= {"prompt_cache_breakpoint": {"mode": "explicit"}} if self.needs_breakpoint else {}
        return {"role": "user", "content": [{"type": "text", "text": text} | mark] if mark else text}

    async def ask(self, messages: Sequence[Json], **request: object) -> Reply:
        if self.takes_cache_key:
            # Without it OpenAI picks a machine by a prompt's first words, which are the same for all attempts.
            request["prompt_cache_key"] = digest(messages[:2])[:32]
        if self.settings.effort:
            request["reasoning_effort"] = self.settings.effort
        try:
            async with asyncio.timeout(None if self.is_batched else self.settings.seconds):
                _, reply = await self.chat.ask(messages, settings=request)
        except TimeoutError:
            raise NoVerdict(f"gave no reply in {self.settings.seconds:g} s") from None
        except CallFailed as failure:
            cause = "was stopped by the provider's filter" if failure.status is CallStatus.FILTERED else "failed"
            raise NoVerdict(f"{cause}: {failure.reason}", failure.status) from None
        return reply

    async def ask_in_schema(self, messages: Sequence[Json], name: str, fields: Json) -> Json | None:
        """Structured output, for a judge that has failed to call its tool. None where the server did not enforce it.

        A forced tool choice would not do: llama.cpp lets the model write on and on before the call, and newer Claude
        models refuse it.
        """
        # Only the schema has this mark. A server that ignored the schema cannot pass off the agent's text as an answer.
        mark = digest(messages)[:8]
        schema = {"name": name, "schema": strict_object(fields | {"mark": {"type": "string", "enum": [mark]}})}
        try:
            reply = await self.ask(messages, response_format={"type": "json_schema", "json_schema": schema})
            given = parse_json(reply.message)
        except ValueError:
            return None
        except NoVerdict as failure:
            if failure.status is CallStatus.REJECTED:
                return None
            raise
        return given if not reply.truncated and isinstance(given, dict) and given.get("mark") == mark else None

    async def ask_for(self, messages: list[Json], name: str, shape: type[Shape], accept: Callable[[Shape], T]) -> T:
        """What `accept` makes of an answer of that shape, given by the tool `name` or at last as structured output.

        Where `accept` raises BadAnswer, the judge is told why and asked again. After the last try, this raises it too.
        """
        tool = tool_definition(name, shape)
        for tries_left in reversed(range(MAX_BAD_REPLIES)):
            try:
                if tries_left:
                    given: Json | None = _arguments(await self.ask(messages, tools=[tool]), name)
                elif not (given := await self.ask_in_schema(messages, name, fields_of(tool))):
                    raise BadAnswer("it did not call its tool, and its reply was not JSON in the schema.")
                return accept(shape.model_validate(given))
            except (ValidationError, BadAnswer) as error:
                problem = complaint(error)
                messages = [*messages, {"role": "user", "content": f"Your answer did not count: {problem}"}]
        raise BadAnswer(problem)


def room_in(window: int) -> int:
    return max(window - RESERVED_TOKENS, window // 3) * CHARACTERS_PER_TOKEN


def _arguments(reply: Reply, tool: str) -> Json:
    if reply.truncated:
        raise BadAnswer("the reply was cut off.")
    if [call.name for call in reply.tool_calls] != [tool]:
        raise BadAnswer(f"call `{tool}` exactly once.")
    return reply.tool_calls[0].arguments


@cache
def tool_definition(name: str, arguments: type[BaseModel]) -> Json:
    """A tool that takes these arguments. Nested schemas are written in place, as not every provider follows `$ref`."""
    schema = arguments.model_json_schema()
    nested = schema.pop("$defs", {})

    def plain(value: object) -> object:
        if isinstance(value, dict):
            value = nested[value["$ref"].rpartition("/")[2]] if "$ref" in value else value
            return {key: plain(each) for key, each in value.items() if key != "title"}
        return list(map(plain, value)) if isinstance(value, list) else value

    return {
        "type": "function",
        "function": {"name": name, "description": schema.pop("description"), "parameters": plain(schema)},
    }


def fields_of(tool: Json) -> Json:
    return dict(tool["function"]["parameters"]["properties"])


def strict_object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def complaint(error: Exception) -> str:
    """What was wrong with an answer, in one line."""
    if not isinstance(error, ValidationError):
        return str(error)
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3])
