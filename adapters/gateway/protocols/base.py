"""What the gateway needs to know of a model protocol, and the helpers that the protocols share."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Protocol

from tieout.domain.call import CallStatus, Reply
from tieout.domain.model import Api
from tieout.domain.records import Json
from tieout.domain.usage import Usage

MAX_DEPTH = 100
"""Of a tool call's arguments. Records that are nested much deeper cannot be copied or stored."""
MEDIA_HOLDERS = {
    *("messages", "input", "content", "output"),
    *("contents", "parts", "systemInstruction", "functionResponse", "function_response"),
}

Format = Api | Literal["converse"]
"""The protocols that providers speak. No harness speaks Bedrock's Converse."""


class Input(NamedTuple):
    """One piece of a request's history. An `agent` piece only marks where a reply stood."""

    source: Literal["system", "user", "agent", "tool"]
    text: str = ""
    tool_call: str = ""
    tool: str = ""
    """The name of a result's tool, in a protocol whose calls need have no id."""


class CutStream(Exception):
    """A stream that ended before its reply did, or with an error."""

    def __init__(self, message: str, usage: Usage | None = None) -> None:
        super().__init__(message)
        self.usage = usage


class ProviderProtocol(Protocol):
    """A protocol as far as the gateway reads a provider's replies in it."""

    @property
    def api(self) -> Format: ...

    def usage(self, body: Json) -> Usage | None: ...

    def assemble(self, events: Iterable[Json]) -> Json:
        """The whole reply that a stream's events add up to. Raises CutStream."""


class ModelProtocol(ProviderProtocol, Protocol):
    """A protocol that the gateway also serves to harnesses."""

    api: Api
    route: str
    output_limits: tuple[str, ...]
    """The settings that cap a reply's length. The first is used where a request has none."""
    ping: bytes = b": waiting\n\n"
    """Something that a stream may carry while there is nothing to say."""

    def settings(self, request: Json) -> Json:
        """The part of a request that holds its settings."""
        return request

    def inputs(self, request: Json) -> Iterator[Input]: ...

    def remove_provider_tools(self, request: Json, keep_search: bool) -> list[str]:
        """Takes out the tools that would run outside the sandbox, and names them."""

    def reply(self, body: Json) -> Reply: ...

    def stream(self, body: Json) -> bytes:
        """A whole reply as a stream."""

    def error(self, status: CallStatus, message: str) -> Json:
        """By default, in OpenAI's form."""
        code = "context_length_exceeded" if status is CallStatus.CONTEXT_FULL else "invalid_prompt"
        return {"error": {"type": "invalid_request_error", "code": code, "message": message, "param": None}}

    def stream_error(self, status: CallStatus, message: str) -> bytes:
        return write_events([self.error(status, message)])


def load_json(text: bytes | str) -> Any:
    """Parses JSON into text that can be stored: a harness that cuts an emoji in two sends half of it."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    value = json.loads(text)
    if re.search(r"\\u[dD][89a-fA-F]", text):
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def read_events(stream: bytes) -> Iterator[Json]:
    """The JSON in each server-sent event, up to where the stream may have been cut."""
    *whole, last = re.split(rb"\r?\n\r?\n", stream)
    for event in whole:
        yield from _event_data(event)
    with suppress(ValueError):
        yield from _event_data(last)


def _event_data(event: bytes) -> list[Json]:
    data = b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))
    return [load_json(data)] if data not in (b"", b"[DONE]") else []


def write_events(events: Iterable[Json]) -> bytes:
    return "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events
    ).encode()


def texts(content: object) -> list[str]:
    """The text of each part of a message. Media stay in the stored call, and are only named here."""
    if not content:
        return []
    if not isinstance(content, list):
        content = [content]
    return [_text(part) for part in content]


def _text(part: object) -> str:
    match part:
        case str(text) | {"text": str(text)} | {"refusal": str(text)}:
            return text
        case {"type": "image" | "input_image" | "image_url" | "document" | "input_file" | "file" as kind}:
            return f"[{kind.removeprefix('input_').removesuffix('_url')}: in the stored call]"
    return json.dumps(part, ensure_ascii=False)


def links_to_media(value: object) -> bool:
    """Whether a request gives an image or file by URL, which the provider would then fetch from the web."""
    match value:
        case str():
            return False
        case (
            {"type": "image" | "document", "source": {"url": str(url)}}
            | {"type": "image_url", "image_url": {"url": str(url)}}
            | {"type": "image_url" | "input_image", "image_url": str(url)}
            | {"type": "input_file", "file_url": str(url)}
            | {"type": "file", "file": {"file_id": str(url)}}
        ):
            return not url.startswith(("data:", "file-"))
        case {"fileData": dict(file)} | {"file_data": dict(file)} if file.keys() & {"fileUri", "file_uri"}:
            return True
        case dict():
            return any(links_to_media(value[key]) for key in value.keys() & MEDIA_HOLDERS)
        case list():
            return any(map(links_to_media, value))
    return False


def parse_arguments(text: object) -> Json:
    """A tool call's arguments. Whatever is not a JSON object that can be stored is kept as it came, under `input`."""
    try:
        value = load_json(text) if isinstance(text, str) else text
    except (ValueError, RecursionError):
        value = None
    if _is_too_deep(value):
        return {"input": text if isinstance(text, str) else json.dumps(text)}
    return value if isinstance(value, dict) else {"input": text}


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        holders = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [inner for holder in holders for inner in holder]):
            return False
    return True


def remove_tools(holder: Json, stays: Callable[[str], bool]) -> list[str]:
    """Takes tools out of `holder` by their type, with any choice that named one of them."""
    tools = holder.get("tools") or []
    kinds = [str(tool.get("type") or ("custom" if "name" in tool else next(iter(tool), ""))) for tool in tools]
    removed = [kind for kind in kinds if not stays(kind)]
    if removed:
        holder["tools"] = [tool for tool, kind in zip(tools, kinds, strict=True) if stays(kind)]
        names = {tool.get("name") for tool, kind in zip(tools, kinds, strict=True) if not stays(kind)}
        choice = holder.get("tool_choice")
        if isinstance(choice, dict) and (choice.get("type") in removed or choice.get("name", "") in names):
            del holder["tool_choice"]
        if not holder["tools"] and "model" in holder:
            del holder["tools"]
            holder.pop("tool_choice", None)
    return removed


def remove_keys(request: Json, *keys: str) -> list[str]:
    return [key for key in keys if request.pop(key, None) is not None]


def openai_usage(counts: Json | None, prompt: str, completion: str) -> Usage | None:
    """OpenAI counts cached tokens inside the prompt, and reasoning inside the completion."""
    if not counts or counts.get(prompt) is None or counts.get(completion) is None:
        return None
    details = counts.get(f"{prompt}_details") or {}
    read = details.get("cached_tokens") or counts.get("prompt_cache_hit_tokens") or 0
    written = details.get("cache_write_tokens") or details.get("cache_creation_tokens") or 0
    written_1h = (details.get("cache_creation_token_details") or {}).get("ephemeral_1h_input_tokens") or 0
    reasoning = (counts.get(f"{completion}_details") or {}).get("reasoning_tokens") or 0
    # Some compatible servers leave reasoning out of the completion. Gemini's shows it only in the total.
    beyond = (counts.get("total_tokens") or 0) - counts[prompt] - counts[completion]
    if apart := beyond > 0 and reasoning in (0, beyond):
        reasoning = beyond
    return Usage(
        input=max(counts[prompt] - read - written, 0),
        cache_read=read,
        cache_write=written - written_1h,
        cache_write_1h=written_1h,
        output=counts[completion] if apart else max(counts[completion] - reasoning, 0),
        reasoning=reasoning,
        searches=details.get("web_search_requests") or 0,
    )
