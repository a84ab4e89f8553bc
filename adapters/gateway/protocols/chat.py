"""OpenAI Chat Completions."""

from collections.abc import Iterable, Iterator

from tieout.adapters.gateway.protocols.base import (
    CutStream,
    Input,
    ModelProtocol,
    openai_usage,
    parse_arguments,
    remove_keys,
    remove_tools,
    texts,
    write_events,
)
from tieout.adapters.gateway.protocols.stops import is_cut_off
from tieout.domain.call import Reply
from tieout.domain.model import Api
from tieout.domain.records import Json
from tieout.domain.trajectory import ToolCall
from tieout.domain.usage import Usage

TEXTS = ("content", "refusal", "reasoning_content", "reasoning")
REASONING_LISTS = ("reasoning_details", "thinking_blocks", "reasoning_items")


class ChatCompletions(ModelProtocol):
    api: Api = "chat"
    route = "/v1/chat/completions"
    output_limits: tuple[str, ...] = ("max_completion_tokens", "max_tokens")

    def inputs(self, request: Json) -> Iterator[Input]:
        for message in request["messages"]:
            text = "\n".join(texts(message.get("content")))
            match message["role"]:
                case "assistant":
                    yield Input("agent")
                case "tool":
                    yield Input("tool", text, message.get("tool_call_id") or "")
                case role:
                    yield Input("system" if role in ("system", "developer") else "user", text)

    def remove_provider_tools(self, request: Json, keep_search: bool) -> list[str]:
        removed = remove_tools(request, lambda kind: kind in ("function", "custom"))
        if keep_search:
            return removed
        # The ways in which OpenAI, xAI, OpenRouter and Alibaba turn search on.
        return removed + remove_keys(request, "web_search_options", "search_parameters", "plugins", "enable_search")

    def reply(self, body: Json) -> Reply:
        message = body["choices"][0]["message"]
        return Reply(
            message="\n".join(texts(message.get("content") or message.get("refusal"))),
            reasoning=message.get("reasoning_content") or message.get("reasoning") or "",
            tool_calls=tuple(_tool_call(call) for call in message.get("tool_calls") or []),
            truncated=is_cut_off(body),
        )

    def usage(self, body: Json) -> Usage | None:
        return openai_usage(body.get("usage"), "prompt_tokens", "completion_tokens")

    def assemble(self, events: Iterable[Json]) -> Json:
        body: Json = {}
        message: Json = {"role": "assistant"}
        calls: list[Json] = []
        ending: Json = {}
        for event in events:
            body |= {key: value for key, value in event.items() if value is not None}
            for choice in event.get("choices") or []:
                if not choice.get("index"):
                    ending |= {key: value for key, value in choice.items() if value and key != "delta"}
                    _add_delta(message, calls, choice.get("delta") or {})
        if "finish_reason" not in ending and not (body.get("error") or ending.get("error")):
            raise CutStream("the stream ended before a finish_reason", self.usage(body))
        if calls:
            message["tool_calls"] = [{key: call[key] for key in call if key != "index"} for call in calls]
        return body | {"object": "chat.completion", "choices": [ending | {"index": 0, "message": message}]}

    def stream(self, body: Json) -> bytes:
        choice = body["choices"][0]
        delta = dict(choice["message"])
        if delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(delta["tool_calls"])]
        chunk = body | {"object": "chat.completion.chunk", "usage": None}
        ending = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        events = [
            chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
            chunk | {"choices": [ending], "usage": body.get("usage")},
        ]
        return write_events(events) + b"data: [DONE]\n\n"


def as_sent_back(body: Json) -> Json:
    """A reply as a message of the next request. Some providers refuse its other keys there."""
    message = body["choices"][0]["message"]
    calls = [
        {key: call[key] for key in ("id", "type", "function", "custom") if call.get(key)}
        for call in message.get("tool_calls") or []
    ]
    said = {"role": "assistant", "content": message.get("content") or message.get("refusal") or None}
    return said | ({"tool_calls": calls} if calls else {})


def _add_delta(message: Json, calls: list[Json], delta: Json) -> None:
    _append(message, delta, *TEXTS)
    if delta.get("extra_content"):
        message["extra_content"] = delta["extra_content"]
    for key in REASONING_LISTS:
        for fragment in delta.get(key) or []:
            _add_reasoning(message.setdefault(key, []), fragment)
    for piece in delta.get("tool_calls") or []:
        function = piece.get("function") or {}
        call = next((each for each in reversed(calls) if each.get("index") == piece.get("index")), None)
        # Some servers give parallel calls the same index, or none. A name with another id then starts the next call.
        if not call or (function.get("name") and _has_ended(call, piece.get("id"))):
            calls.append(call := {"type": "function", "function": {}})
        call |= {key: value for key, value in piece.items() if value not in (None, "") and key != "function"}
        _append(call["function"], function, "arguments")
        if function.get("name") != call["function"].get("name"):
            _append(call["function"], function, "name")


def _has_ended(call: Json, next_id: str | None) -> bool:
    """Where the next piece has no id, only whole arguments show it: some servers repeat the name in every piece."""
    ending = call["function"].get("arguments", "").rstrip()[-1:]
    if next_id:
        return next_id != call.get("id") and bool(call["function"].get("name")) and ending in ("", "}")
    return not call.get("id") and ending == "}"


def _add_reasoning(blocks: list[Json], fragment: Json) -> None:
    """Readable reasoning comes in fragments, and its signature ends it. Encrypted reasoning comes whole."""
    last = blocks[-1] if blocks else {}
    key = next((key for key in ("text", "summary", "thinking") if isinstance(last.get(key), str)), None)
    is_same = all(last.get(each) == fragment.get(each) for each in ("type", "index"))
    if not key or not is_same or last.get("signature"):
        blocks.append(dict(fragment))
        return
    more = fragment.get(key) or ""
    # litellm's proxy repeats the whole text beside the signature.
    text = more if fragment.get("signature") and more == last[key] else last[key] + more
    last |= {name: value for name, value in fragment.items() if value} | {key: text}


def _append(whole: Json, piece: Json, *keys: str) -> None:
    for key in keys:
        if isinstance(piece.get(key), str):
            whole[key] = whole.get(key, "") + piece[key]


def _tool_call(call: Json) -> ToolCall:
    tool = call.get("function") or call["custom"]
    return ToolCall(
        id=call.get("id") or "",
        name=tool.get("name") or "",
        arguments=parse_arguments(tool.get("arguments", tool.get("input"))),
    )
