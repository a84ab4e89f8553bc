"""A scripted reply as each protocol's server would write it."""

import json
import uuid

from tieout.adapters.gateway.gemini_bridge import as_gemini
from tieout.domain.call import Reply
from tieout.domain.model import Api
from tieout.domain.records import Json
from tieout.domain.trajectory import ToolCall
from tieout.domain.usage import Usage


def write_reply(api: Api, model: str, reply: Reply, usage: Usage) -> Json:
    if api == "gemini":
        return _signed(as_gemini(model, reply, usage))
    writer = {"messages": _messages, "responses": _responses, "chat": _chat}[api]
    return {"id": _new_id("reply"), "model": model} | writer(reply, usage)


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def _signed(body: Json) -> Json:
    """Gemini signs the first of a reply's calls."""
    for part in [part for part in body["candidates"][0]["content"]["parts"] if "functionCall" in part][:1]:
        part["thoughtSignature"] = _new_id("signed")
    return body


def _messages(reply: Reply, usage: Usage) -> Json:
    content: list[Json] = []
    if reply.reasoning:
        content.append({"type": "thinking", "thinking": reply.reasoning, "signature": _new_id("signed")})
    if reply.message:
        content.append({"type": "text", "text": reply.message})
    content += [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in reply.tool_calls
    ]
    return {
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": "max_tokens" if reply.truncated else "tool_use" if reply.tool_calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write + usage.cache_write_1h,
            "cache_creation": {
                "ephemeral_5m_input_tokens": usage.cache_write,
                "ephemeral_1h_input_tokens": usage.cache_write_1h,
            },
            "output_tokens": usage.completion,
        },
    }


def _responses(reply: Reply, usage: Usage) -> Json:
    output: list[Json] = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        output.append(
            {
                "type": "reasoning",
                "id": _new_id("rs"),
                "summary": summary,
                "encrypted_content": _new_id("signed"),
            }
        )
    if reply.message:
        content = [{"type": "output_text", "text": reply.message, "annotations": []}]
        output.append(
            {
                "type": "message",
                "id": _new_id("msg"),
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
        )
    output += [_responses_call(call) for call in reply.tool_calls]
    return {
        "object": "response",
        "created_at": 0,
        "status": "incomplete" if reply.truncated else "completed",
        "output": output,
        "usage": _openai_counts(usage, "input_tokens", "output_tokens"),
    }


def _responses_call(call: ToolCall) -> Json:
    namespace, _, name = call.name.rpartition(".")
    item = {"id": _new_id("fc"), "call_id": call.id, "name": name, "status": "completed"}
    if namespace:
        item["namespace"] = namespace
    if call.arguments.keys() == {"input"}:
        return item | {"type": "custom_tool_call", "input": call.arguments["input"]}
    return item | {"type": "function_call", "arguments": json.dumps(call.arguments)}


def _chat(reply: Reply, usage: Usage) -> Json:
    message: Json = {"role": "assistant", "content": reply.message or None}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.tool_calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in reply.tool_calls
        ]
    finish_reason = "length" if reply.truncated else "tool_calls" if reply.tool_calls else "stop"
    return {
        "object": "chat.completion",
        "created": 0,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": _openai_counts(usage, "prompt_tokens", "completion_tokens"),
    }


def _openai_counts(usage: Usage, prompt: str, completion: str) -> Json:
    return {
        prompt: usage.prompt,
        f"{prompt}_details": {"cached_tokens": usage.cache_read},
        completion: usage.completion,
        f"{completion}_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.prompt + usage.completion,
    }
