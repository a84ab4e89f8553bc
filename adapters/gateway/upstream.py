"""Sends one request to a model's provider: as it is where the protocols match, translated otherwise."""

import asyncio
import importlib
import json
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from urllib.parse import quote, unquote, urlsplit

import aiohttp
from yarl import URL

from tieout.adapters.gateway.exchange import Failure, UpstreamAnswer, secrets_among
from tieout.adapters.gateway.gemini_bridge import as_chat, as_gemini
from tieout.adapters.gateway.parameters import SETTINGS, dropped_parameters
from tieout.adapters.gateway.prices import FREE
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.gateway.protocols.base import ModelProtocol, load_json
from tieout.adapters.gateway.protocols.gemini import GeminiAddress, to_wire
from tieout.adapters.gateway.providers import protocols_of
from tieout.adapters.gateway.schemas import with_fitting_schemas
from tieout.adapters.gateway.sender import UNREADABLE, Sender
from tieout.adapters.gateway.transport import Response, Transport
from tieout.domain.call import CallStatus
from tieout.domain.model import Credentials, Model, without_login
from tieout.domain.records import Json

# Headers that choose features of the protocol. Others could choose an account, or steer a proxy.
FORWARDED_HEADERS = (
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
    "x-openai-",
    "x-codex-",
    "session-id",
)


def new_session() -> aiohttp.ClientSession:
    """One pool of connections for all the gateways of a process."""
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())


class Upstream:
    """One model at its provider, with its credentials. It sends a request once, and leaves retries to the gateway."""

    def __init__(
        self, model: Model, credentials: Credentials, session: aiohttp.ClientSession, adds_marks: bool = True
    ) -> None:
        """Without `adds_marks`, only what the caller has marked is cached."""
        params = {name: value for name, value in (model.params | credentials.params).items() if name != "api_key"}
        self.model = model.model_copy(update={"base_url": model.base_url and without_login(model.base_url)})
        self._credentials = credentials.model_copy(update={"params": params})
        self.secrets = [credentials.api_key or "", *credentials.headers.values(), *secrets_among(params)]
        self.secrets.append(unquote(urlsplit(model.base_url or "").password or ""))
        self._sender = Sender(self.model, adds_marks)
        self.transport = Transport(session, model.stall_seconds)

    def through(self, transport: Transport) -> "Upstream":
        """The same, with what it has learnt and will learn, but posting in another way."""
        other = copy(self)
        other.transport = transport
        return other

    def set_model(self, protocol: ModelProtocol, request: Json) -> None:
        """Puts this model's name and limit on output into a request, whatever model the harness named."""
        request["model"] = self.model.name
        if ceiling := self.model.max_output_tokens:
            settings = protocol.settings(request)
            asked = {key: settings[key] for key in protocol.output_limits if settings.get(key)}
            settings |= {key: min(n, ceiling) for key, n in asked.items()} or {protocol.output_limits[0]: ceiling}

    async def prepare(self, protocol: ModelProtocol, request: Json | None = None) -> None:
        """Loads litellm if it will be needed, without stalling other attempts."""
        if protocol.api == "gemini" and not self._passes_through(protocol, {}):
            protocol = PROTOCOLS["chat"]
        if not self.model.api or not self._passes_through(protocol, request or {}):
            await asyncio.to_thread(importlib.import_module, "tieout.adapters.gateway.translation")

    async def send(self, protocol: ModelProtocol, request: Json, headers: Mapping[str, str]) -> UpstreamAnswer:
        """Raises Failure."""
        if protocol.api == "gemini" and not self._passes_through(protocol, request):
            return await self._through_chat(request)
        needs = self._sender.needs
        request = dict(with_fitting_schemas(request, needs))
        if needs.output_limit:
            settings = protocol.settings(request)
            if not any(map((settings | self.model.params).get, SETTINGS["max_tokens"])):
                settings[protocol.output_limits[0]] = needs.output_limit
        headers = {name.lower(): value for name, value in headers.items() if name.lower().startswith(FORWARDED_HEADERS)}
        try:
            if self._passes_through(protocol, request):
                return await self._pass_through(protocol, request, headers)
            from tieout.adapters.gateway.translation import Translation

            translation = Translation(self.model, self._credentials, self._sender, self.transport)
            return await translation.call(protocol, request, headers)
        except Failure as failure:
            failure = failure.without(self.secrets)
            message = failure.message
            if failure.http_status == 404 and self.model.base_url:
                message = f"{message[:1500]} Check the model's `id`, `api` and `base_url` ({self.model.base_url})."
            raise replace(failure, message=message[:2000]) from None

    async def count_tokens(self, request: Json) -> Json | None:
        """Gemini's count for a request, which is free. None where the model gives none."""
        if not self._passes_through(PROTOCOLS["gemini"], request):
            return None
        with suppress(Failure, ValueError):
            address = await self._gemini_address()
            url, data = URL(address.of("countTokens"), encoded=True), json.dumps({"contents": request["contents"]})
            response = await self.transport.post(url, address.headers, data, streams=False)
            return load_json(response.content) if response.status == 200 else None
        return None

    async def _through_chat(self, request: Json) -> UpstreamAnswer:
        try:
            chat = as_chat(request)
        except UNREADABLE as problem:
            raise Failure(CallStatus.REJECTED, f"the request cannot be translated: {problem!r}", FREE) from None
        await self.prepare(PROTOCOLS["chat"], chat)
        answer = await self.send(PROTOCOLS["chat"], chat | ({"stream": True} if self._sender.needs.stream else {}), {})
        body = as_gemini(self.model.name, answer.reply, answer.bill.usage)
        return UpstreamAnswer(body, answer.reply, answer.bill, None, dropped_parameters(request, chat) + answer.dropped)

    async def _gemini_address(self) -> GeminiAddress:
        if self.model.api:
            url = f"{self.model.base_url}/models/{quote(self.model.name)}:generateContent"
            return GeminiAddress(url, self.headers(PROTOCOLS["gemini"], {}), self._credentials.params)
        await self.prepare(PROTOCOLS["gemini"])
        from tieout.adapters.gateway.translation import Translation

        # Anew for each call, since Vertex's tokens expire.
        address = await Translation(self.model, self._credentials, self._sender, self.transport).gemini_address()
        found = secrets_among(address.headers | dict(URL(address.url).query))
        self.secrets += [each for each in found if each not in self.secrets]
        return address

    def _passes_through(self, protocol: ModelProtocol, request: Json) -> bool:
        is_plain_chat = protocol.api == "chat" and not request.get("tools")
        route = None if is_plain_chat else self._sender.needs.route
        return protocol.api in protocols_of(self.model) and route in (None, protocol.api)

    async def _pass_through(self, protocol: ModelProtocol, request: Json, headers: Mapping[str, str]) -> UpstreamAnswer:
        if protocol.api == "gemini":
            address, streams = await self._gemini_address(), bool(request.get("stream"))
            url = URL(address.of("streamGenerateContent" if streams else "generateContent"), encoded=True)
            request, all_headers = to_wire(request, address.params), address.headers
        else:
            url, all_headers = self.url(protocol), self.headers(protocol, headers)
            request = request | self._credentials.params
            streams = bool(request.get("stream"))
        if streams and protocol.api == "chat":
            request["stream_options"] = {"include_usage": True}

        async def post(sent: Json) -> Response:
            return await self.transport.post(url, all_headers, json.dumps(sent), streams)

        body, bill, stream = await self._sender.send(protocol, request, post, own_marks=protocol.api == "messages")
        try:
            reply = protocol.reply(body)
        except UNREADABLE as problem:
            raise Failure(
                CallStatus.UNAVAILABLE, f"the reply is not valid {protocol.api} ({problem!r})", bill
            ) from None
        # Some servers number parallel calls so that a harness would merge them. Those are streamed afresh.
        return UpstreamAnswer(
            body, reply, bill, None if protocol.api == "chat" and len(reply.tool_calls) > 1 else stream
        )

    def url(self, protocol: ModelProtocol) -> URL:
        base = str(self.model.base_url)
        # By custom, Anthropic's base URLs leave the version out and OpenAI's have it in.
        if protocol.api == "messages":
            return URL(base.removesuffix("/v1") + protocol.route)
        return URL(base + protocol.route.removeprefix("/v1"))

    def headers(self, protocol: ModelProtocol, forwarded: Mapping[str, str]) -> dict[str, str]:
        headers = {"content-type": "application/json"}
        key = self._credentials.api_key
        if protocol.api == "messages":
            headers |= {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
        elif key and protocol.api == "gemini":
            headers["x-goog-api-key"] = key
        elif key:
            headers["authorization"] = f"Bearer {key}"
        return headers | dict(forwarded) | {name.lower(): value for name, value in self._credentials.headers.items()}
