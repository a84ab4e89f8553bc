"""Sends one request to a model's provider: as it is where the protocols match, translated otherwise."""

import asyncio
import importlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from adapters.gateway.exchange import (
    CALL_SECONDS,
    NOTHING_USED,
    STALL_SECONDS,
    WHOLE_REPLY_SECONDS,
    Answer,
    Failure,
    http_failure,
    stream_failure,
)
from adapters.gateway.protocols.base import CutStream, ModelProtocol, load_json, provider_error, read_events
from domain.call import CallStatus
from domain.model import Credentials, Model
from domain.records import Json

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
    def __init__(self, model: Model, credentials: Credentials, session: aiohttp.ClientSession) -> None:
        self.model = model
        self._credentials = credentials
        self._session = session
        # aiohttp's own `trust_env` would look this up again for each call, and add logins from ~/.netrc.
        address = urlsplit(model.base_url or "")
        self._proxy = None if proxy_bypass(address.netloc) else getproxies().get(address.scheme)

    async def prepare(self, protocol: ModelProtocol) -> None:
        """Loads litellm if it will be needed, without stalling other attempts."""
        if protocol.api not in self.model.api:
            await asyncio.to_thread(importlib.import_module, "adapters.gateway.translation")

    async def send(self, protocol: ModelProtocol, request: Json, headers: Mapping[str, str]) -> Answer:
        """Raises Failure."""
        try:
            if protocol.api in self.model.api:
                return await self._pass_through(protocol, request, headers)
            from adapters.gateway.translation import translate

            return await translate(protocol, request, self.model, self._credentials)
        except Failure as failure:
            message = str(failure.without([self._credentials.api_key or "", *self._credentials.headers.values()]))
            if message.startswith("HTTP 404") and self.model.base_url:
                message = f"{message[:1500]} Check the model's `id`, `api` and `base_url` ({self.model.base_url})."
            raise replace(failure, message=message[:2000]) from None

    async def _pass_through(self, protocol: ModelProtocol, request: Json, headers: Mapping[str, str]) -> Answer:
        body = request | self.model.params
        streams = bool(body.get("stream"))
        if streams and protocol.api == "chat":
            body["stream_options"] = {"include_usage": True}
        silence = self.model.stall_seconds or (STALL_SECONDS if streams else WHOLE_REPLY_SECONDS)
        timeout = aiohttp.ClientTimeout(max(CALL_SECONDS, silence), sock_connect=30, sock_read=silence)
        received = bytearray()
        try:
            async with self._session.post(
                self._url(protocol),
                data=json.dumps(body),
                headers=self._headers(protocol, headers),
                timeout=timeout,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                # What came before a cut still tells whether the reply is whole, and what was billed.
                with suppress(aiohttp.ClientError, TimeoutError):
                    async for chunk in response.content.iter_any():
                        received += chunk
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Failure(CallStatus.UNAVAILABLE, str(error), NOTHING_USED, unreachable=True) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Failure(CallStatus.UNAVAILABLE, f"no reply: {error!r}", None) from None
        if response.status != 200:
            raise http_failure(response.status, received.decode(errors="replace"), response.headers, request)
        return _read_answer(protocol, request, bytes(received), response.content_type == "text/event-stream")

    def _url(self, protocol: ModelProtocol) -> str:
        base = str(self.model.base_url)
        # By custom, Anthropic's base URLs leave the version out and OpenAI's have it in.
        if protocol.api == "messages":
            return base.removesuffix("/v1") + protocol.route
        return base + protocol.route.removeprefix("/v1")

    def _headers(self, protocol: ModelProtocol, given: Mapping[str, str]) -> dict[str, str]:
        headers = {"content-type": "application/json"}
        key = self._credentials.api_key
        if protocol.api == "messages":
            headers |= {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
        elif key:
            headers["authorization"] = f"Bearer {key}"
        headers |= {name.lower(): value for name, value in given.items() if name.lower().startswith(FORWARDED_HEADERS)}
        return headers | {name.lower(): value for name, value in self._credentials.headers.items()}


def _read_answer(protocol: ModelProtocol, request: Json, received: bytes, streamed: bool) -> Answer:
    try:
        body = protocol.assemble(read_events(received)) if streamed else load_json(received)
        if error := provider_error(body):
            raise CutStream(error, protocol.usage(body))
        return Answer(body, protocol.reply(body), protocol.usage(body), received if streamed else None)
    except CutStream as cut:
        raise stream_failure(str(cut), cut.usage, request) from None
    except (ValueError, LookupError, TypeError, AttributeError) as problem:
        message = f"the reply is not valid {protocol.api} ({problem!r}): {received[:200].decode(errors='replace')}"
        raise Failure(CallStatus.UNAVAILABLE, message, None) from None
