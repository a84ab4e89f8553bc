"""The three model protocols, each read and written by one class."""

from adapters.gateway.protocols.base import ModelProtocol
from adapters.gateway.protocols.chat import ChatCompletions
from adapters.gateway.protocols.messages import Messages
from adapters.gateway.protocols.responses import Responses
from domain.model import Api

PROTOCOLS: dict[Api, ModelProtocol] = {
    "messages": Messages(),
    "responses": Responses(),
    "chat": ChatCompletions(),
}
