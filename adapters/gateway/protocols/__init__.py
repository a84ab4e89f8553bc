"""The four model protocols, each read and written by one class."""

from tieout.adapters.gateway.protocols.base import ModelProtocol
from tieout.adapters.gateway.protocols.chat import ChatCompletions
from tieout.adapters.gateway.protocols.gemini import PATH, Gemini
from tieout.adapters.gateway.protocols.messages import Messages
from tieout.adapters.gateway.protocols.responses import Responses
from tieout.domain.model import Api

PROTOCOLS: dict[Api, ModelProtocol] = {
    "messages": Messages(),
    "responses": Responses(),
    "chat": ChatCompletions(),
    "gemini": Gemini(),
}


def protocol_at(path: str) -> ModelProtocol | None:
    if PATH.fullmatch(path):
        return PROTOCOLS["gemini"]
    return next((protocol for protocol in PROTOCOLS.values() if protocol.route == path), None)
