"""A call in two halves, for a reply that comes hours later: writing the provider's request, and reading its reply."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from yarl import URL

from tieout.adapters.gateway.exchange import Failure
from tieout.adapters.gateway.prices import FREE
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.gateway.protocols.chat import as_sent_back
from tieout.adapters.gateway.transport import Response, Transport
from tieout.adapters.gateway.upstream import Upstream
from tieout.domain.call import CallStatus, Reply
from tieout.domain.model import Api
from tieout.domain.records import Json

BATCHED: tuple[Api, ...] = ("messages", "responses", "chat")
"""The protocols that have a batch API."""
CHAT = PROTOCOLS["chat"]


class ProviderRequest(NamedTuple):
    """A request as its provider is to get it."""

    api: Api
    body: Json
    betas: list[str]


class StubTransport(Transport):
    """A transport that posts nothing. It keeps the request, and answers with the response it was given, if any."""

    def __init__(self, response: Response | None = None) -> None:
        self.written: ProviderRequest | None = None
        self._response = response
        self._stall_seconds = None

    async def post(self, url: URL, headers: Mapping[str, str], data: str, streams: bool) -> Response:
        if self._response:
            return self._response
        if api := next(
            (each for each in BATCHED if url.path.endswith(PROTOCOLS[each].route.removeprefix("/v1"))), None
        ):
            body = {key: each for key, each in json.loads(data).items() if key not in ("stream", "stream_options")}
            self.written = ProviderRequest(api, body, headers.get("anthropic-beta", "").replace(",", " ").split())
        raise Failure(CallStatus.REFUSED, f"{url.path} has no batch API", FREE)


async def write(upstream: Upstream, request: Json) -> ProviderRequest:
    """A chat request as its provider is to get it. Nothing is sent. Raises Failure."""
    stub = StubTransport()
    try:
        await _send(upstream.through(stub), request)
    except Failure:
        if not stub.written:
            raise
    assert stub.written
    return stub.written


async def read(upstream: Upstream, request: Json, response: Response) -> Reply:
    """As if the response had come at once, so that its reasoning is handed back later. Raises Failure."""
    return await _send(upstream.through(StubTransport(response)), request)


async def _send(upstream: Upstream, request: Json) -> Reply:
    request = dict(request)
    upstream.set_model(CHAT, request)
    await upstream.prepare(CHAT, request)
    answer = await upstream.send(CHAT, request, {})
    return answer.reply.model_copy(update={"as_message": as_sent_back(answer.body)})
