"""OpenAI Chat Completions."""

from collections.abc import Iterable, Iterator

from adapters.gateway.protocols.base import (
    CutStream,
    Input,
    openai_error,
    openai_usage,
    parse_arguments,
    provider_error,
    remove_keys,
    remove_tools,
    texts,
    write_events,
)
from domain.call import CallStatus, Reply
from domain.model import Api
from domain.records import Json
from domain.trajectory import ToolCall
from domain.usage import Usage


class ChatCompletions:
    api: Api = "chat"
    route = "/v1/chat/completions"
    output_limits: tuple[str, ...] = ("max_completion_tokens", "max_tokens")
    ping = b": waiting\n\n"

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
        choice = body["choices"][0]
        message = choice["message"]
        return Reply(
            message="\n".join(texts(message.get("content") or message.get("refusal"))),
            reasoning=message.get("reasoning_content") or message.get("reasoning") or "",
            tool_calls=tuple(_tool_call(call) for call in message.get("tool_calls") or []),
            truncated=choice.get("finish_reason") == "length",
        )

    def usage(self, body: Json) -> Usage | None:
        return openai_usage(body.get("usage"), "prompt_tokens", "completion_tokens")

    def assemble(self, events: Iterable[Json]) -> Json:
        body: Json = {}
        message: Json = {"role": "assistant"}
        calls: dict[int, Json] = {}
        finish_reason = None
        for event in events:
            if error := provider_error(event):
                raise CutStream(error, self.usage(event) or self.usage(body))
            body |= {key: value for key, value in event.items() if value is not None}
            for choice in event.get("choices") or []:
                if choice.get("index"):
                    continue
                finish_reason = choice.get("finish_reason") or finish_reason
                delta = choice.get("delta") or {}
                _append(message, delta, "content", "refusal", "reasoning_content", "reasoning")
                for piece in delta.get("tool_calls") or []:
                    call = calls.setdefault(piece.get("index", len(calls)), {"type": "function", "function": {}})
                    call["id"] = piece.get("id") or call.get("id")
                    _append(call["function"], piece.get("function") or {}, "name", "arguments")
        if finish_reason is None:
            raise CutStream("the stream ended before a finish_reason", self.usage(body))
        if calls:
            message["tool_calls"] = list(calls.values())
        choices = [{"index": 0, "message": message, "finish_reason": finish_reason}]
        return body | {"object": "chat.completion", "choices": choices}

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

    def error(self, status: CallStatus, message: str) -> Json:
        return openai_error(status, message)

    def stream_error(self, status: CallStatus, message: str) -> bytes:
        return write_events([self.error(status, message)])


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
