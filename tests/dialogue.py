"""A harness in any protocol that keeps only the words and calls of each reply, and so loses all that it can."""

import json

from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.gateway.protocols.base import read_events

LOOK = {"type": "object", "properties": {"at": {"type": "string"}}}


class Dialogue:
    def __init__(self, client, api, schema=LOOK, opening="Look around.", **settings):
        self.client, self.api, self.schema, self.settings = client, api, schema, settings
        self.history = [self._from_user(opening)]
        self.tool = "look"

    async def turn(self):
        """The reply, or the words of the refusal."""
        key = {"responses": "input", "gemini": "contents"}.get(self.api, "messages")
        request = {key: self.history, "tools": [self._tool()], "stream": True} | self.settings
        limit = {"max_tokens": 8000} if self.api == "messages" else {}
        status, received = await self.client.post(self.api, **limit | request)
        if status != 200 or b"response.failed" in received:
            return received.decode()
        protocol = PROTOCOLS[self.api]
        reply = protocol.reply(protocol.assemble(read_events(received)))
        self.history += getattr(self, f"_{self.api}")(reply)
        self.history += [] if reply.tool_calls else [self._from_user("Go on.")]
        return reply

    def _from_user(self, text):
        return {"role": "user"} | ({"parts": [{"text": text}]} if self.api == "gemini" else {"content": text})

    def _tool(self):
        named = {"name": self.tool, "description": "Looks."}
        return {
            "chat": {"type": "function", "function": named | {"parameters": self.schema}},
            "responses": named | {"type": "function", "parameters": self.schema},
            "messages": named | {"input_schema": self.schema},
            "gemini": {"functionDeclarations": [named | {"parametersJsonSchema": self.schema}]},
        }[self.api]

    def _chat(self, reply):
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in reply.tool_calls
        ]
        said = {"role": "assistant", "content": reply.message or None} | ({"tool_calls": calls} if calls else {})
        return [said, *({"role": "tool", "tool_call_id": call.id, "content": "Seen."} for call in reply.tool_calls)]

    def _responses(self, reply):
        calls = [
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}
            for call in reply.tool_calls
        ]
        results = [{"type": "function_call_output", "call_id": call.id, "output": "Seen."} for call in reply.tool_calls]
        return [*[{"role": "assistant", "content": reply.message}] * bool(reply.message), *calls, *results]

    def _gemini(self, reply):
        parts = [{"text": reply.message}] * bool(reply.message)
        parts += [{"functionCall": {"id": c.id, "name": c.name, "args": c.arguments}} for c in reply.tool_calls]
        results = [
            {"functionResponse": {"id": call.id, "name": call.name, "response": {"output": "Seen."}}}
            for call in reply.tool_calls
        ]
        return [{"role": "model", "parts": parts}, *[{"role": "user", "parts": results}] * bool(results)]

    def _messages(self, reply):
        blocks = [{"type": "text", "text": reply.message}] * bool(reply.message)
        blocks += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in reply.tool_calls]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "Seen."} for call in reply.tool_calls]
        return [{"role": "assistant", "content": blocks}, *[{"role": "user", "content": results}] * bool(results)]
