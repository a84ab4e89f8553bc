"""Turns a request in Gemini's protocol into chat completions, and the reply back. litellm goes on from there.

litellm's own bridge drops the ids of tool calls, by which signed reasoning is handed back, and the reasoning's text.
"""

import json
import uuid
from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from tieout.adapters.gateway.protocols.gemini import field, parts_of, result_text, text_of
from tieout.domain.call import Reply
from tieout.domain.records import Json
from tieout.domain.usage import Usage

SETTINGS = {
    "temperature": "temperature",
    "topP": "top_p",
    "maxOutputTokens": "max_completion_tokens",
    "stopSequences": "stop",
    "seed": "seed",
}
TOOL_CHOICES = {"ANY": "required", "NONE": "none"}


def as_chat(request: Json) -> Json:
    """Raises ValueError for what only Gemini can do."""
    tools, config = list(_tools(request)), request.get("generationConfig") or {}
    chat: Json = {"model": request["model"], "messages": list(_messages(request, bool(tools)))}
    chat |= {name: value for key, name in SETTINGS.items() if (value := field(config, key)) is not None}
    if level := field(field(config, "thinkingConfig") or {}, "thinkingLevel"):
        chat["reasoning_effort"] = level.lower()
    if schema := field(config, "responseJsonSchema") or field(config, "responseSchema"):
        chat["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": _schema(schema)}}
    elif field(config, "responseMimeType") == "application/json":
        chat["response_format"] = {"type": "json_object"}
    if tools:
        mode = (field(request.get("toolConfig") or {}, "functionCallingConfig") or {}).get("mode", "")
        chat |= {"tools": tools} | ({"tool_choice": choice} if (choice := TOOL_CHOICES.get(mode.upper())) else {})
    return chat


def as_gemini(model: str, reply: Reply, usage: Usage | None) -> Json:
    parts: list[Json] = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
    parts += [{"text": reply.message}] if reply.message else []
    for call in reply.tool_calls:
        parts.append(
            {"functionCall": {"name": call.name, "args": call.arguments} | ({"id": call.id} if call.id else {})}
        )
    ending = "MAX_TOKENS" if reply.truncated else "STOP"
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": ending}
    body: Json = {"candidates": [candidate], "modelVersion": model, "responseId": uuid.uuid4().hex}
    if usage:
        body["usageMetadata"] = {
            "promptTokenCount": usage.prompt,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output,
            "thoughtsTokenCount": usage.reasoning,
            "totalTokenCount": usage.prompt + usage.completion,
        }
    return body


def _tools(request: Json) -> Iterator[Json]:
    for tool in request.get("tools") or []:
        # Left out, a search would be answered with the model's guess.
        for kind in (kind for kind in tool if to_camel(kind) != "functionDeclarations"):
            raise ValueError(f"only Gemini's own API has the tool {kind}")
        for each in field(tool, "functionDeclarations") or []:
            schema = field(each, "parametersJsonSchema") or each.get("parameters") or {"type": "object"}
            function = {"name": each["name"], "description": each.get("description", ""), "parameters": _schema(schema)}
            yield {"type": "function", "function": function}


def _schema(schema: Json) -> Json:
    """Gemini's own dialect writes the names of types in capitals."""
    found = dict(schema)
    if isinstance(found.get("type"), str):
        found["type"] = found["type"].lower()
    if isinstance(found.get("items"), dict):
        found["items"] = _schema(found["items"])
    if found.get("anyOf"):
        found["anyOf"] = [_schema(each) if isinstance(each, dict) else each for each in found["anyOf"]]
    if named := found.get("properties"):
        found["properties"] = {name: _schema(each) if isinstance(each, dict) else each for name, each in named.items()}
    return found


def _messages(request: Json, has_tools: bool) -> Iterator[Json]:
    """A side call shows a history and declares no tools. Some providers refuse tool calls then, so they go as text."""
    if system := parts_of(request.get("systemInstruction")):
        yield {"role": "system", "content": "\n".join(map(text_of, system))}
    calls: list[Json] = []
    for turn, content in enumerate(request["contents"]):
        is_models = content.get("role") == "model"
        key = "functionCall" if is_models else "functionResponse"
        parts = [
            {name: each for name, each in part.items() if to_camel(name) != "thoughtSignature"}
            for part in parts_of(content)
            if not part.get("thought")
        ]
        uses = [field(part, key) for part in parts if has_tools and field(part, key)]
        said = [part for part in parts if part and not (has_tools and field(part, key))]
        if is_models:
            calls = [_call(use, f"call_{turn}_{place}") for place, use in enumerate(uses)]
            if said or calls:
                message = {"role": "assistant", "content": "".join(map(text_of, said)) or None}
                yield message | ({"tool_calls": calls} if calls else {})
            continue
        for place, use in enumerate(uses):
            # Without ids, results are in the order of their calls.
            call_id = use.get("id") or calls[place]["id"]
            yield {"role": "tool", "tool_call_id": call_id, "content": result_text(use | {"parts": None})}
        # On chat completions only the user can show media.
        if shown := [*(part for use in uses for part in parts_of(use)), *said]:
            yield {"role": "user", "content": _content(shown)}


def _call(call: Json, spare_id: str) -> Json:
    function = {"name": call["name"], "arguments": json.dumps(call.get("args") or {}, ensure_ascii=False)}
    return {"id": call.get("id") or spare_id, "type": "function", "function": function}


def _content(parts: list[Json]) -> str | list[Json]:
    blocks = list(map(_block, parts))
    return "\n".join(each["text"] for each in blocks) if all("text" in each for each in blocks) else blocks


def _block(part: Json) -> Json:
    if result := field(part, "functionResponse"):
        return {"type": "text", "text": f"The result of {result['name']}:\n{result_text(result)}"}
    if not (media := field(part, "inlineData") or field(part, "fileData")):
        return {"type": "text", "text": text_of(part)}
    kind = field(media, "mimeType") or ""
    url = field(media, "fileUri") or f"data:{kind};base64,{media['data']}"
    if kind.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    if kind == "application/pdf" and "data" in media:
        return {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
    return {"type": "text", "text": f"[A file of the type {kind}, which this model cannot be shown.]"}
