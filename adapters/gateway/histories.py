"""The model's own turns in a request's history, as lists of blocks, in each protocol that providers speak."""

import json
from abc import ABC, abstractmethod
from itertools import groupby
from typing import Literal, NamedTuple

from tieout.adapters.gateway.protocols.base import Format, texts
from tieout.adapters.gateway.protocols.chat import REASONING_LISTS
from tieout.domain.records import Json

CHAT_REASONING = ("reasoning", "reasoning_content", "extra_content", *REASONING_LISTS)
"""What a chat server may need to see again. Some refuse a reply's other keys where they come back in a request."""


class Block(NamedTuple):
    """One block of a turn, with what it means in any protocol."""

    raw: Json
    kind: Literal["text", "call", "reasoning", "other"]
    content: object = ""
    """A text, or a call's name and arguments."""
    id: str | None = None
    """A call's."""
    signature: object = None
    """What the provider wants back, and a harness or a translation may lose."""


class History(ABC):
    """Reads and writes the model's turns in one protocol."""

    key = "messages"
    """Where a request has its history."""

    def is_models(self, message: Json) -> bool:
        return message.get("role") in ("assistant", "model")

    @abstractmethod
    def reply(self, body: Json) -> list[Json]:
        """A reply, as the messages of a history."""

    @abstractmethod
    def blocks(self, message: Json) -> list[Block]: ...

    def messages(self, blocks: list[Block]) -> list[Json]:
        return [{"role": "assistant", "content": [block.raw for block in blocks]}]

    def signed(self, given: Json, sent: Json) -> Json:
        """A call with the harness's id and arguments, which it may have mended, and the provider's signature."""
        return given | sent

    def split(self, request: Json) -> list[tuple[bool, list[Json]]]:
        """The history's runs of messages, each with whether it is a turn of the model's."""
        history = request.get(self.key)
        return [(own, list(run)) for own, run in groupby(history if isinstance(history, list) else [], self.is_models)]

    def turn(self, messages: list[Json]) -> list[Block]:
        """Without blank text, which some providers write and then refuse to take back."""
        blocks = (block for message in messages for block in self.blocks(message))
        return [block for block in blocks if block.kind != "text" or block.signature or str(block.content).strip()]


class MessagesHistory(History):
    def reply(self, body: Json) -> list[Json]:
        return [{"role": "assistant", "content": body["content"]}]

    def blocks(self, message: Json) -> list[Block]:
        content = message["content"]
        return list(map(self._block, [{"type": "text", "text": content}] if isinstance(content, str) else content))

    def _block(self, raw: Json) -> Block:
        match raw["type"]:
            case "text":
                return Block(raw, "text", raw["text"])
            case "tool_use":
                return Block(raw, "call", (raw["name"], raw["input"]), raw["id"])
            case "thinking" | "redacted_thinking":
                return Block(raw, "reasoning", signature=raw.get("signature") or raw.get("data"))
        return Block(raw, "other")


class ConverseHistory(History):
    def reply(self, body: Json) -> list[Json]:
        return [body["output"]["message"]]

    def blocks(self, message: Json) -> list[Block]:
        return list(map(self._block, message["content"]))

    def _block(self, raw: Json) -> Block:
        match raw:
            case {"text": text}:
                return Block(raw, "text", text)
            case {"toolUse": call}:
                return Block(raw, "call", (call["name"], call["input"]), call["toolUseId"])
            case {"reasoningContent": {"reasoningText": {"signature": signature}} | {"redactedContent": signature}}:
                return Block(raw, "reasoning", signature=signature)
        return Block(raw, "reasoning" if "reasoningContent" in raw else "other")


class GeminiHistory(History):
    key = "contents"

    def reply(self, body: Json) -> list[Json]:
        """Without the summaries of thoughts, as gemini-cli sends it. The reasoning itself is in the signatures."""
        parts = (body["candidates"][0].get("content") or {}).get("parts") or []
        return [{"parts": [part for part in parts if not part.get("thought") or "thoughtSignature" in part]}]

    def blocks(self, message: Json) -> list[Block]:
        return list(map(self._block, message.get("parts") or []))

    def messages(self, blocks: list[Block]) -> list[Json]:
        return [{"role": "model", "parts": [block.raw for block in blocks]}]

    def signed(self, given: Json, sent: Json) -> Json:
        return given | {"functionCall": sent.get("functionCall") or sent["function_call"]}

    def _block(self, raw: Json) -> Block:
        signature = raw.get("thoughtSignature")
        match raw:
            case {"functionCall": call} | {"function_call": call}:
                return Block(raw, "call", (call["name"], call.get("args") or {}), call.get("id"), signature)
            case {"thought": True}:
                return Block(raw, "reasoning", signature=signature)
        return Block(raw, "text" if "text" in raw else "other", raw.get("text", ""), signature=signature)


class ResponsesHistory(History):
    key = "input"

    def is_models(self, message: Json) -> bool:
        return super().is_models(message) or message.get("type", "").endswith(("reasoning", "_call"))

    def reply(self, body: Json) -> list[Json]:
        return list(body["output"])

    def blocks(self, message: Json) -> list[Block]:
        match message.get("type", "message"):
            case "message":
                return [Block(message, "text", "".join(texts(message["content"])), signature=message.get("phase"))]
            case "function_call" | "custom_tool_call":
                arguments = message.get("arguments", message.get("input"))
                return [Block(message, "call", (message["name"], arguments), message["call_id"])]
            case "reasoning":
                return [Block(message, "reasoning", signature=message.get("encrypted_content"))]
        return [Block(message, "other")]

    def messages(self, blocks: list[Block]) -> list[Json]:
        return [block.raw for block in blocks]

    def signed(self, given: Json, sent: Json) -> Json:
        # The item's own id ties it to its reasoning.
        return given | {key: each for key, each in sent.items() if key != "id"}


class ChatHistory(History):
    def reply(self, body: Json) -> list[Json]:
        return [body["choices"][0]["message"]]

    def blocks(self, message: Json) -> list[Block]:
        reasoning = {key: message[key] for key in CHAT_REASONING if message.get(key)}
        blocks = [Block(reasoning, "reasoning", signature=json.dumps(reasoning, sort_keys=True))] if reasoning else []
        said = message.get("content") or message.get("refusal")
        blocks.append(Block({"content": said}, "text", "".join(texts(said))))
        for call in message.get("tool_calls") or []:
            blocks.append(Block(call, "call", call.get("function"), call.get("id"), call.get("extra_content")))
        return blocks

    def messages(self, blocks: list[Block]) -> list[Json]:
        said = [block for block in blocks if block.kind == "text"]
        content = said[0].raw["content"] if len(said) == 1 else "\n".join(str(block.content) for block in said)
        message: Json = {"role": "assistant", "content": content or None}
        for block in blocks:
            if block.kind == "call":
                message.setdefault("tool_calls", []).append(block.raw)
            elif block.kind == "reasoning":
                message |= block.raw
        return [message]

    def signed(self, given: Json, sent: Json) -> Json:
        return sent | {key: given[key] for key in given.keys() & {"extra_content"}}


HISTORIES: dict[Format, History] = {
    "messages": MessagesHistory(),
    "responses": ResponsesHistory(),
    "chat": ChatHistory(),
    "converse": ConverseHistory(),
    "gemini": GeminiHistory(),
}
