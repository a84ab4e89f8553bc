"""Anthropic Messages."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tieout.adapters.gateway.protocols.base import (
    CutStream,
    Input,
    ModelProtocol,
    parse_arguments,
    remove_keys,
    remove_tools,
    texts,
    write_events,
)
from tieout.adapters.gateway.protocols.stops import is_cut_off
from tieout.domain.call import CallStatus, Reply
from tieout.domain.model import Api
from tieout.domain.records import Json
from tieout.domain.trajectory import ToolCall
from tieout.domain.usage import Usage

# The provider's tool types carry a date, so these are prefixes.
HARMLESS_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "memory_", "tool_search_")
SEARCH_TOOLS = ("web_search", "web_fetch")


class Messages(ModelProtocol):
    api: Api = "messages"
    route = "/v1/messages"
    output_limits: tuple[str, ...] = ("max_tokens",)
    ping = write_events([{"type": "ping"}])

    def inputs(self, request: Json) -> Iterator[Input]:
        if system := texts(request.get("system")):
            yield Input("system", "\n".join(system))
        for message in request["messages"]:
            if message["role"] == "assistant":
                yield Input("agent")
                continue
            content = message["content"]
            for block in content if isinstance(content, list) else [content]:
                if isinstance(block, dict) and block.get("type") == "tool_result":
                    yield Input("tool", "\n".join(texts(block.get("content"))), block["tool_use_id"])
                else:
                    yield Input("system" if message["role"] == "system" else "user", texts([block])[0])

    def remove_provider_tools(self, request: Json, keep_search: bool) -> list[str]:
        allowed = HARMLESS_TOOLS + SEARCH_TOOLS if keep_search else HARMLESS_TOOLS
        # With `fallbacks`, another model would answer what this one's filter declines.
        keys = remove_keys(request, "mcp_servers", "fallbacks")
        return remove_tools(request, lambda kind: kind.startswith(allowed)) + keys

    def reply(self, body: Json) -> Reply:
        blocks = body["content"]
        results = {
            block["tool_use_id"]: json.dumps(block.get("content"), ensure_ascii=False)
            for block in blocks
            if "tool_use_id" in block
        }
        return Reply(
            message="".join(block["text"] or "" for block in blocks if block["type"] == "text"),
            reasoning="\n".join(block["thinking"] or "" for block in blocks if block["type"] == "thinking"),
            tool_calls=tuple(
                ToolCall(
                    id=block["id"],
                    name=block["name"],
                    arguments=parse_arguments(block["input"]),
                    kind="web" if block["name"] in SEARCH_TOOLS else "other",
                    result=results.get(block["id"]),
                )
                for block in blocks
                if block["type"].endswith("tool_use")
            ),
            truncated=is_cut_off(body),
        )

    def usage(self, body: Json) -> Usage | None:
        counts = body.get("usage") or {}
        if counts.get("input_tokens") is None or counts.get("output_tokens") is None:
            return None
        written_1h = (counts.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        return Usage(
            input=counts["input_tokens"],
            cache_read=counts.get("cache_read_input_tokens") or 0,
            cache_write=max((counts.get("cache_creation_input_tokens") or 0) - written_1h, 0),
            cache_write_1h=written_1h,
            output=counts["output_tokens"],
            searches=(counts.get("server_tool_use") or {}).get("web_search_requests") or 0,
        )

    def assemble(self, events: Iterable[Json]) -> Json:
        body: Json = {}
        blocks: dict[int, Json] = {}
        pieces: dict[tuple[int, str], list[str]] = defaultdict(list)

        def usage_so_far() -> Usage | None:
            # Output is counted only at the end, so what was written before a cut is unknown.
            return None if pieces and not body.get("stop_reason") else self.usage(body)

        for event in events:
            match event["type"]:
                case "message_start":
                    body = event["message"]
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "content_block_delta":
                    if citation := event["delta"].get("citation"):
                        block = blocks[event["index"]]
                        block["citations"] = [*(block.get("citations") or []), citation]
                    for key in event["delta"].keys() & {"text", "thinking", "signature", "partial_json"}:
                        pieces[event["index"], key].append(event["delta"][key])
                case "message_delta":
                    # These counts are running totals, which replace those of message_start.
                    counts = {key: n for key, n in (event.get("usage") or {}).items() if n is not None}
                    body |= event["delta"] | {"usage": (body.get("usage") or {}) | counts}
                case "error":
                    raise CutStream(json.dumps(event["error"]), usage_so_far())
                case "message_stop":
                    for (index, key), parts in pieces.items():
                        if key != "partial_json":
                            blocks[index][key] = (blocks[index].get(key) or "") + "".join(parts)
                        elif any(parts):
                            blocks[index]["input"] = parse_arguments("".join(parts))
                    return body | {"content": list(blocks.values())}
        raise CutStream("the stream ended before message_stop", usage_so_far())

    def stream(self, body: Json) -> bytes:
        opening: Json = body | {"content": [], "stop_reason": None}
        events: list[Json] = [{"type": "message_start", "message": opening}]
        for index, block in enumerate(body["content"]):
            empty, deltas = _split_block(block)
            events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        ending = {"stop_reason": body.get("stop_reason"), "stop_sequence": body.get("stop_sequence")}
        events.append({"type": "message_delta", "delta": ending, "usage": body.get("usage") or {}})
        return write_events([*events, {"type": "message_stop"}])

    def error(self, status: CallStatus, message: str) -> Json:
        # claude-code compacts its history when it reads these words, whichever provider is behind.
        if status is CallStatus.CONTEXT_FULL and "prompt is too long" not in message:
            message = f"prompt is too long: {message}"
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def _split_block(block: Json) -> tuple[Json, list[Json]]:
    """The fields that a streamed block starts empty, and the deltas that fill them."""
    match block["type"]:
        case "text":
            return {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
        case "thinking":
            return {"thinking": "", "signature": ""}, [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": block.get("signature") or ""},
            ]
        case "tool_use" | "server_tool_use":
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    return {}, []
