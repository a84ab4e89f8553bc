"""OpenAI Responses."""

import json
from collections.abc import Iterable, Iterator

from tieout.adapters.gateway.protocols.base import (
    CutStream,
    Input,
    ModelProtocol,
    openai_usage,
    parse_arguments,
    remove_tools,
    texts,
    write_events,
)
from tieout.domain.call import CallStatus, Reply
from tieout.domain.model import Api
from tieout.domain.records import Json
from tieout.domain.trajectory import ToolCall
from tieout.domain.usage import Usage

HARMLESS_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search")


class Responses(ModelProtocol):
    api: Api = "responses"
    route = "/v1/responses"
    output_limits: tuple[str, ...] = ("max_output_tokens",)

    def inputs(self, request: Json) -> Iterator[Input]:
        if request.get("instructions"):
            yield Input("system", request["instructions"])
        for item in _items(request):
            kind, role = item.get("type", "message"), item.get("role")
            if kind.endswith("_output"):
                output = item.get("output", item.get("tools"))
                yield Input("tool", "\n".join(texts(output)), item.get("call_id") or "")
            elif kind == "agent_message" or (kind == "message" and role != "assistant"):
                for text in texts(item["content"]):
                    yield Input("system" if role in ("system", "developer") else "user", text)
            elif kind in ("message", "reasoning") or kind.endswith("_call"):
                yield Input("agent")

    def remove_provider_tools(self, request: Json, keep_search: bool) -> list[str]:
        allowed = (*HARMLESS_TOOLS, "web_search") if keep_search else HARMLESS_TOOLS
        # In code mode, codex declares its tools inside the input.
        holders = [request, *(item for item in _items(request) if "tools" in item)]
        return [kind for holder in holders for kind in remove_tools(holder, lambda kind: kind.startswith(allowed))]

    def reply(self, body: Json) -> Reply:
        def text_of(kind: str) -> str:
            parts = [
                part
                for item in body["output"]
                if item["type"] == kind
                for part in item.get("content") or item.get("summary") or []
                if part.get("text") or part.get("refusal")
            ]
            return "\n".join(texts(parts))

        return Reply(
            message=text_of("message"),
            reasoning=text_of("reasoning"),
            tool_calls=tuple(_tool_call(item) for item in body["output"] if item["type"].endswith("_call")),
            truncated=body.get("status") == "incomplete",
        )

    def usage(self, body: Json) -> Usage | None:
        usage = openai_usage(body.get("usage"), "input_tokens", "output_tokens")
        searches = sum(
            item["type"] == "web_search_call" and (item.get("action") or {}).get("type", "search") == "search"
            for item in body.get("output") or []
        )
        return usage and usage.model_copy(update={"searches": searches})

    def assemble(self, events: Iterable[Json]) -> Json:
        items: list[Json] = []
        for event in events:
            match event["type"]:
                case "response.output_item.done":
                    items.append(event["item"])
                case "response.completed" | "response.incomplete":
                    body: Json = event["response"]
                    return body | {"output": body.get("output") or items}
                case "response.failed":
                    raise CutStream(json.dumps(event["response"].get("error")), self.usage(event["response"]))
                case "error":
                    raise CutStream(json.dumps(event.get("error") or event))
        raise CutStream("the stream ended before response.completed")

    def stream(self, body: Json) -> bytes:
        events: list[Json] = [
            {
                "type": "response.created",
                "response": body | {"status": "in_progress", "output": [], "usage": None},
            }
        ]
        for index, item in enumerate(body["output"]):
            events += [event | {"output_index": index} for event in _item_events(item)]
        ending = "response.incomplete" if body.get("status") == "incomplete" else "response.completed"
        events.append({"type": ending, "response": body})
        return write_events(event | {"sequence_number": number} for number, event in enumerate(events))

    def stream_error(self, status: CallStatus, message: str) -> bytes:
        failed = {"id": "resp_failed", "object": "response", "status": "failed", "output": []}
        error = self.error(status, message)
        # OpenAI sends both. codex reads the second, and opencode the first.
        events = [{"type": "error"} | error, {"type": "response.failed", "response": failed | error}]
        return write_events(event | {"sequence_number": number} for number, event in enumerate(events))


def _items(request: Json) -> list[Json]:
    given = request["input"]
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _tool_call(item: Json) -> ToolCall:
    if item["type"] == "web_search_call":
        return ToolCall(id=item["id"], name="web_search", arguments=item.get("action") or {}, kind="web")
    return ToolCall(
        id=item.get("call_id") or item["id"],
        name=item.get("name") or item["type"].removesuffix("_call"),
        arguments={"input": item["input"]}
        if "input" in item
        else parse_arguments(item.get("arguments", item.get("action") or item.get("operation"))),
    )


def _item_events(item: Json) -> Iterator[Json]:
    if item["type"] != "message":
        yield {"type": "response.output_item.added", "item": item}
    else:
        yield {"type": "response.output_item.added", "item": item | {"content": []}}
        for index, part in enumerate(item["content"]):
            place = {"item_id": item.get("id"), "content_index": index}
            yield {"type": "response.content_part.added", "part": part | {"text": ""}} | place
            yield {"type": "response.output_text.delta", "delta": part.get("text") or ""} | place
            yield {"type": "response.content_part.done", "part": part} | place
    yield {"type": "response.output_item.done", "item": item}
