"""Calls a model that does not speak the harness's protocol.

litellm translates, addresses and authenticates the request, but the gateway sends it. So the provider's status, usage
and reasons are read first-hand, and the reply can be streamed. litellm is then given the whole reply to translate back,
since its bridges for streams lose signed thinking, invent usage, and cost CPU for every chunk.
"""

import asyncio
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import httpx
from yarl import URL

from tieout.adapters.gateway import aws, catalog, cloud_claude
from tieout.adapters.gateway.cache_marks import without_cache_marks
from tieout.adapters.gateway.cloud_claude import BETAS, Envelope
from tieout.adapters.gateway.endpoints import endpoint_at
from tieout.adapters.gateway.exchange import Failure, UpstreamAnswer, http_failure, secrets_among, stream_failure
from tieout.adapters.gateway.gemini_bridge import as_gemini
from tieout.adapters.gateway.litellm_setup import aws_credentials, http_handler, litellm
from tieout.adapters.gateway.parameters import dropped_parameters, model_parameters
from tieout.adapters.gateway.prices import FREE, UNKNOWN, Bill
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.gateway.protocols.base import ModelProtocol, ProviderProtocol, load_json, texts
from tieout.adapters.gateway.protocols.gemini import GeminiAddress
from tieout.adapters.gateway.protocols.stops import is_cut_off, provider_filter
from tieout.adapters.gateway.sender import Received, Sender
from tieout.adapters.gateway.transport import Response, Transport
from tieout.domain.call import CallStatus, Reply
from tieout.domain.model import Api, Credentials, Model
from tieout.domain.records import Json
from tieout.domain.usage import Usage

SET_BY_TRANSPORT = ("host", "content-length", "accept", "accept-encoding", "connection")
PREFERRED: tuple[Api, ...] = ("responses", "chat", "messages", "gemini")


class Translation:
    """One call that goes through litellm."""

    def __init__(self, model: Model, credentials: Credentials, sender: Sender, transport: Transport) -> None:
        self._model = model
        self._credentials = credentials
        self._sender = sender
        self._needs = sender.needs
        self._transport = transport
        self._secrets = secrets_among(os.environ)
        """litellm finds keys by itself: in variables, and for the clouds in files and instance roles."""
        self._translated: object = None
        self._envelope: Envelope | None = None
        self._outcome: Received | Failure | None = None

    async def call(self, protocol: ModelProtocol, request: Json, headers: Mapping[str, str]) -> UpstreamAnswer:
        """Raises Failure."""
        http_handler.set(self._handle)
        try:
            if protocol.api == "messages" and not self._model.api:
                parameters = self._parameters(protocol, request) | model_parameters(self._credentials.params)
                if envelope := cloud_claude.envelope(self._model, parameters, headers):
                    return await self._in_envelope(protocol, request, envelope)
            return self._answer(protocol, request, await self._litellm(protocol, request))
        except Exception as error:
            raise self._failure(error, request).without(self._secrets) from None

    async def gemini_address(self) -> GeminiAddress:
        """Raises Failure. litellm is given a stand-in for a request to Google, which is kept and not sent."""
        found: list[GeminiAddress] = []

        async def keep(request: httpx.Request) -> httpx.Response:
            if not endpoint_at(request):
                return await self._forward(request)
            params = load_json(request.content)
            # For Gemini 3, litellm adds one of its own.
            if "temperature" not in self._credentials.params:
                params.get("generationConfig", {}).pop("temperature", None)
            params = {key: each for key, each in params.items() if each and key != "contents"}
            found.append(GeminiAddress(str(request.url), _own_headers(request), params))
            return httpx.Response(200, json=as_gemini(self._model.name, Reply(message="."), Usage()))

        http_handler.set(keep)
        try:
            await self._litellm(PROTOCOLS["chat"], {"messages": [{"role": "user", "content": "."}]})
            return found[0]
        except Exception as error:
            raise self._failure(error, {}).without(self._secrets) from None

    async def _litellm(self, protocol: ModelProtocol, request: Json, model_id: str | None = None) -> Any:
        functions: dict[Api, Any] = {
            "messages": litellm.anthropic_messages,
            "responses": litellm.aresponses,
            "chat": litellm.acompletion,
        }
        # A copy, since litellm changes what it is given.
        arguments = json.loads(json.dumps(self._parameters(protocol, request) | self._credentials.params))
        own_headers = arguments.get("extra_headers", {}) | self._credentials.headers
        fixed = {
            # With no key of its own, litellm would send the provider's usual key to any address.
            "api_key": self._credentials.api_key or ("none" if self._model.api else None),
            "extra_headers": own_headers or None,
            "stream": False,
            "drop_params": True,
            "max_retries": 0,
            "num_retries": 0,
            "timeout": self._transport.silence(streams=False),
        }
        route = self._route(protocol) | ({"model": model_id} if model_id else {})
        return await functions[protocol.api](**arguments | route | fixed)

    def _parameters(self, protocol: ModelProtocol, request: Json) -> Json:
        parameters = model_parameters(request)
        if ceiling := catalog.max_output_tokens(self._model):
            parameters |= {key: min(parameters[key], ceiling) for key in protocol.output_limits if parameters.get(key)}
        # For Gemini, litellm would turn these marks into caches that are billed by the hour, outside any call.
        return parameters if self._needs.cache_marks else without_cache_marks(parameters)

    def _route(self, protocol: ModelProtocol) -> Json:
        """The name and options that make litellm use a protocol that the provider speaks."""
        model = self._model
        api = self._needs.route or next((each for each in PREFERRED if each in model.api), None)
        if api == "gemini" and model.api:
            return {"model": f"gemini/{model.name}", "api_base": model.base_url}
        if api == "messages" and model.api:
            return {"model": f"anthropic/{model.name}", "api_base": str(model.base_url).removesuffix("/v1")}
        provider = "openai" if model.api else model.provider
        is_bridged = api == "responses" and (protocol.api == "chat" or (protocol.api == "messages" and not model.api))
        route: Json = {"model": f"{provider}/{'responses/' * is_bridged}{model.name}", "api_base": model.base_url}
        return route | ({"use_chat_completions_api": True} if api == "chat" else {})

    async def _handle(self, request: httpx.Request) -> httpx.Response:
        """Answers litellm's HTTP request as the provider would have, had it sent its reply whole."""
        if self._outcome:
            raise httpx.TransportError("only the gateway may send a call again, since it must record it")
        headers = _own_headers(request)
        self._secrets += [*secrets_among(headers), *secrets_among(request.url.params)]
        endpoint, streams = endpoint_at(request), bool(self._needs.stream)
        if not endpoint:
            return await self._forward(request)
        self._translated = translated = load_json(request.content)
        if self._envelope:
            translated = self._envelope.body
            headers = {name: each for name, each in headers.items() if name != BETAS} | self._envelope.headers
        url, translated = endpoint.streamed(str(request.url), translated) if streams else (str(request.url), translated)

        async def post(sent: Json) -> Response:
            data, signed = json.dumps(sent), headers
            if scope := aws.signed_scope(headers):
                credentials = await asyncio.to_thread(aws_credentials, self._credentials.params, scope[0])
                signed = aws.sign(url, headers, data, credentials, scope)
            return await self._transport.post(URL(url, encoded=True), signed, data, streams)

        try:
            completed = self._completed(endpoint.protocol, translated)
            self._outcome = await self._sender.send(endpoint.protocol, completed, post, own_marks=bool(self._envelope))
        except Failure as failure:
            self._outcome = failure
            return httpx.Response(400, json={"error": {"message": "The gateway has the reason."}})
        return httpx.Response(200, json=endpoint.for_litellm(self._outcome.body))

    def _completed(self, protocol: ProviderProtocol, request: Json) -> Json:
        """Mends what litellm leaves out, or writes in an outdated way."""
        if protocol.api == "messages" and "output_format" in request:
            config = request.get("output_config", {}) | {"format": request["output_format"]}
            return {key: each for key, each in request.items() if key != "output_format"} | {"output_config": config}
        if protocol.api != "responses" or self._needs.route != "responses":
            return request
        # As on chat completions, the provider keeps nothing. So the reasoning must come with the reply.
        include = list(dict.fromkeys([*(request.get("include") or []), "reasoning.encrypted_content"]))
        return {"store": False} | request | {"include": include}

    async def _forward(self, request: httpx.Request) -> httpx.Response:
        """A request in a protocol that the gateway cannot read, or one for a token."""
        with suppress(ValueError):
            self._translated = load_json(request.content)
        if self._envelope and isinstance(self._translated, dict) and "messages" in self._translated:
            raise httpx.UnsupportedProtocol(f"the gateway cannot reach {self._model.id} in Messages")
        async with httpx.AsyncClient(timeout=self._transport.silence(streams=False)) as client:
            return await client.send(request)

    def _answer(self, protocol: ModelProtocol, request: Json, result: Any) -> UpstreamAnswer:
        plain = result if isinstance(result, dict) else result.model_dump(exclude_none=True, warnings=False)
        body = load_json(json.dumps(plain, default=dict))
        if protocol.api == "responses":
            body["output"] = [_standard_reasoning(item) for item in body["output"]]
        reply = protocol.reply(body)
        if isinstance(self._outcome, Received):
            bill, reply = self._outcome.bill, reply.model_copy(update={"truncated": is_cut_off(self._outcome.body)})
        else:
            # litellm writes 0 for what it does not know.
            bill = Bill(usage if (usage := protocol.usage(body)) and usage.prompt else None)
            if words := provider_filter(body):
                raise Failure(CallStatus.FILTERED, words, bill, reply=body)
        return UpstreamAnswer(body, reply, bill, dropped=dropped_parameters(request, self._translated))

    async def _in_envelope(self, protocol: ModelProtocol, request: Json, envelope: Envelope) -> UpstreamAnswer:
        self._envelope = envelope
        stand_in = {"model": envelope.model, "messages": [{"role": "user", "content": "."}]}
        try:
            await self._litellm(PROTOCOLS["chat"], stand_in, envelope.model)
        except Exception:
            if not isinstance(self._outcome, Received):
                raise
        assert isinstance(self._outcome, Received)
        body, bill, stream = self._outcome
        return UpstreamAnswer(body, protocol.reply(body), bill, stream, dropped_parameters(request, envelope.body))

    def _failure(self, error: Exception, request: Json) -> Failure:
        if isinstance(error, Failure):
            return error
        if isinstance(self._outcome, Failure):
            return self._outcome
        if self._outcome:
            return Failure(CallStatus.UNAVAILABLE, f"the reply could not be translated: {error}", self._outcome.bill)
        return _failure_in_litellm(error, request, was_sent=self._translated is not None)


def _own_headers(request: httpx.Request) -> dict[str, str]:
    return {name: value for name, value in request.headers.items() if name not in SET_BY_TRANSPORT}


def _failure_in_litellm(error: Exception, request: Json, was_sent: bool) -> Failure:
    """For a call that the gateway did not read itself."""
    for cause in _causes(error):
        # The provider's own status and words: litellm chooses others by what the message happens to contain.
        if isinstance(cause, httpx.HTTPStatusError):
            return http_failure(cause.response.status_code, cause.response.text, cause.response.headers, request)
        if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
            return Failure(CallStatus.UNAVAILABLE, str(error), FREE, unreachable=True)
    if was_sent or isinstance(error, litellm.exceptions.Timeout):
        return stream_failure(str(error), UNKNOWN, request)
    return http_failure(getattr(error, "status_code", None) or 400, str(error), {}, request)


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause and cause not in seen:
        seen.append(cause)
        yield cause
        cause = cause.__cause__ or cause.__context__


def _standard_reasoning(item: Json) -> Json:
    """litellm writes reasoning in the shape of a message, which codex would discard."""
    if item["type"] != "reasoning" or item.get("summary"):
        return item
    summary = [{"type": "summary_text", "text": text} for text in texts(item.get("content"))]
    return {key: item[key] for key in ("type", "id", "encrypted_content") if key in item} | {"summary": summary}
