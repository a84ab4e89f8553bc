"""Gemini's generateContent. Its model and whether it streams are in the URL, and here under `model` and `stream`."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pydantic.alias_generators import to_camel, to_snake

from tieout.adapters.gateway.protocols.base import CutStream, Input, ModelProtocol, parse_arguments, write_events
from tieout.adapters.gateway.protocols.stops import is_cut_off, provider_error, provider_filter
from tieout.domain.call import CallStatus, Reply
from tieout.domain.model import Api
from tieout.domain.records import Json
from tieout.domain.trajectory import ToolCall
from tieout.domain.usage import Usage

PATH = re.compile(r"/v1(?:alpha|beta)?/models/(?P<model>.+):(?P<method>(?:g|streamG)enerateContent|countTokens)")
SEARCH_TOOLS = ("googleSearch", "googleSearchRetrieval", "urlContext")


class GeminiAddress(NamedTuple):
    """Where a model's generateContent is, and what each request to it needs."""

    url: str
    headers: dict[str, str]
    params: Json
    """The model's, in Gemini's words."""

    def of(self, method: str) -> str:
        path, _, query = self.url.partition("?")
        query = "&".join(filter(None, (query, "alt=sse" if method == "streamGenerateContent" else "")))
        return f"{path.rpartition(':')[0]}:{method}{'?' if query else ''}{query}"


class Gemini(ModelProtocol):
    api: Api = "gemini"
    route = "/v1beta/models/MODEL:generateContent"
    output_limits: tuple[str, ...] = ("maxOutputTokens", "max_output_tokens")
    # Google's clients stall on a comment.
    ping = b"\n"

    def settings(self, request: Json) -> Json:
        settings: Json = request.setdefault("generationConfig", {})
        return settings

    def inputs(self, request: Json) -> Iterator[Input]:
        if system := parts_of(request.get("systemInstruction")):
            yield Input("system", "\n".join(map(text_of, system)))
        for content in request["contents"]:
            if content.get("role") == "model":
                yield Input("agent")
                continue
            for part in parts_of(content):
                if result := field(part, "functionResponse"):
                    yield Input("tool", result_text(result), result.get("id") or "", result["name"])
                else:
                    yield Input("user", text_of(part))

    def remove_provider_tools(self, request: Json, keep_search: bool) -> list[str]:
        """Here a tool's kind is its key, and one entry may have several."""
        allowed = ("functionDeclarations", *(SEARCH_TOOLS if keep_search else ()))
        tools = request.get("tools") or []
        removed = [kind for tool in tools for kind in tool if to_camel(kind) not in allowed]
        if removed:
            kept = ({kind: tool[kind] for kind in tool if kind not in removed} for tool in tools)
            request["tools"] = list(filter(None, kept))
            if not request["tools"]:
                del request["tools"]
                request.pop("toolConfig", None)
        return removed

    def reply(self, body: Json) -> Reply:
        parts = parts_of(body["candidates"][0].get("content"))
        calls = [
            ToolCall(id=call.get("id") or "", name=call["name"], arguments=parse_arguments(call.get("args") or {}))
            for part in parts
            if (call := part.get("functionCall"))
        ]
        if queries := _queries(body):
            found = json.dumps(_grounding(body).get("groundingChunks", []), ensure_ascii=False)
            calls.append(ToolCall(id="", name="googleSearch", arguments={"queries": queries}, kind="web", result=found))
        return Reply(
            message="".join(part.get("text", "") for part in parts if not part.get("thought")),
            reasoning="".join(part.get("text", "") for part in parts if part.get("thought")),
            tool_calls=tuple(calls),
            truncated=is_cut_off(body),
        )

    def usage(self, body: Json) -> Usage | None:
        """Cached tokens are inside the prompt's count, and thoughts are apart. A count of zero is left out."""
        counts = body.get("usageMetadata") or {}
        if "promptTokenCount" not in counts:
            return None
        read, searches = counts.get("cachedContentTokenCount", 0), len(_queries(body))
        # Google bills each query since Gemini 3, and before that each prompt that searched. What they find is free.
        is_by_prompt = re.search(r"gemini-[12]\b", body.get("modelVersion", ""))
        fetched = 0 if searches else counts.get("toolUsePromptTokenCount", 0)
        return Usage(
            input=max(counts["promptTokenCount"] - read, 0) + fetched,
            cache_read=read,
            output=counts.get("candidatesTokenCount", 0),
            reasoning=counts.get("thoughtsTokenCount", 0),
            searches=min(searches, 1) if is_by_prompt else searches,
        )

    def assemble(self, events: Iterable[Json]) -> Json:
        body: Json = {}
        candidate: Json = {}
        parts: list[Json] = []
        for event in events:
            if "error" in event:
                raise CutStream(str(provider_error(event)))
            body |= event
            for each in event.get("candidates", [])[:1]:
                candidate |= {key: value for key, value in each.items() if value or key not in candidate}
                for part in parts_of(each.get("content")):
                    _add(parts, part)
        if "finishReason" in candidate:
            return body | {"candidates": [candidate | {"content": {"role": "model", "parts": parts}}]}
        if provider_filter(body):
            return body
        raise CutStream("the stream ended before a finishReason")

    def stream(self, body: Json) -> bytes:
        return write_events([body])

    def error(self, status: CallStatus, message: str) -> Json:
        if status is CallStatus.CONTEXT_FULL:
            message = f"The input token count exceeds the maximum number of tokens allowed. {message}"
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}

    def stream_error(self, status: CallStatus, message: str) -> bytes:
        """Google's clients know an error in a stream only as bare JSON."""
        return json.dumps(self.error(status, message)).encode()


def from_wire(path: re.Match[str], body: Json) -> Json:
    """A request with what its path says, and with each key under one of the two names that Gemini takes for it."""
    named = {to_camel(key): value for key, value in body.items()}
    return named | {"model": path["model"], "stream": path["method"] == "streamGenerateContent"}


def to_wire(request: Json, params: Json) -> Json:
    """A request's body, with a model's `params` over it."""
    body = {key: value for key, value in request.items() if key not in ("model", "stream")}
    for key, value in params.items():
        own = body.get(name := to_camel(key))
        body[name] = own | value if name == "generationConfig" and own else value
    return body


def field(holder: Json, name: str) -> Any:
    return holder.get(name, holder.get(to_snake(name)))


def parts_of(content: Json | None) -> list[Json]:
    return (content or {}).get("parts") or []


def text_of(part: Json) -> str:
    """Media stay in the stored call, and are only named here."""
    if media := field(part, "inlineData") or field(part, "fileData"):
        return f"[{'image' if str(field(media, 'mimeType')).startswith('image/') else 'file'}: in the stored call]"
    return str(part["text"]) if "text" in part else json.dumps(part, ensure_ascii=False)


def result_text(result: Json) -> str:
    """What a tool returned. By Google's convention that is under `output`, or else under `error`."""
    match response := result.get("response") or {}:
        case {"output": str(text)} if len(response) == 1:
            pass
        case {"error": str(error)} if len(response) == 1:
            text = f"Error: {error}"
        case _:
            text = json.dumps(response, ensure_ascii=False)
    return "\n".join([text, *map(text_of, parts_of(result))])


def _grounding(body: Json) -> Json:
    return (body.get("candidates") or [{}])[0].get("groundingMetadata") or {}


def _queries(body: Json) -> list[str]:
    """Those that are billed: an empty or repeated one is not."""
    return list(dict.fromkeys(filter(None, _grounding(body).get("webSearchQueries") or [])))


def _add(parts: list[Json], part: Json) -> None:
    """Fragments of text are joined. A part that has a signature must stay as it came."""
    if parts and {*parts[-1], *part} <= {"text", "thought"} and parts[-1].get("thought") == part.get("thought"):
        parts[-1] = part | {"text": parts[-1].get("text", "") + part.get("text", "")}
    else:
        parts.append(part)
