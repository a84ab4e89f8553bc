"""Calls a model that does not speak the harness's protocol, through litellm.

The provider is asked for a whole reply, not a stream. The gateway buffers replies in any case, and litellm's
stream bridges lose signed thinking, invent usage, and cost CPU for every chunk.
"""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

# Without these, litellm downloads tables as it loads, and reads any .env file that it finds.
os.environ |= {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    # An image's URL comes from the sandbox, so the host must not fetch it.
    "MAX_IMAGE_URL_DOWNLOAD_SIZE_MB": "0",
}

import aiohttp
import httpx
import litellm
from litellm.integrations.custom_logger import CustomLogger

from adapters.gateway import catalog
from adapters.gateway.exchange import (
    NOTHING_USED,
    WHOLE_REPLY_SECONDS,
    Answer,
    Failure,
    http_failure,
    secrets_among,
    stream_failure,
)
from adapters.gateway.parameters import dropped_parameters, model_parameters
from adapters.gateway.protocols import PROTOCOLS
from adapters.gateway.protocols.base import ModelProtocol, load_json, provider_error, texts
from domain.call import CallStatus
from domain.errors import BadInput, suggest
from domain.model import Api, Credentials, Model
from domain.records import Json
from domain.usage import Usage

NOT_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, httpx.ConnectTimeout)
CUT_OFF = (
    httpx.ReadError,
    httpx.ReadTimeout,
    httpx.RemoteProtocolError,
    aiohttp.ClientPayloadError,
    aiohttp.ServerDisconnectedError,
    TimeoutError,
    json.JSONDecodeError,
)


@dataclass
class Wire:
    """What litellm really sent and received for one call."""

    request: Any = None
    headers: Json = field(default_factory=dict)
    reply: Any = None

    @cached_property
    def body(self) -> Json:
        """The reply parsed, or nothing where litellm did not show it as a JSON object."""
        with suppress(ValueError, TypeError):
            return dict(load_json(self.reply))
        return {}

    def usage(self, model: Model) -> Usage | None:
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            return next(filter(None, (PROTOCOLS[api].usage(self.body) for api in model.api)), None)
        return None


_wire: ContextVar[Wire] = ContextVar("wire")


class WireTap(CustomLogger):
    def log_pre_api_call(self, model: str, messages: Any, kwargs: Any) -> None:
        wire, sent = _wire.get(), kwargs["additional_args"]
        wire.request, wire.headers = sent.get("complete_input_dict"), dict(sent.get("headers") or {})

    def log_post_api_call(self, kwargs: Any, response_obj: Any, start_time: Any, end_time: Any) -> None:
        if isinstance(kwargs.get("original_response"), str):
            _wire.get().reply = kwargs["original_response"]


litellm.input_callback.append(WireTap())
litellm.suppress_debug_info = True
logging.getLogger("LiteLLM").setLevel(logging.ERROR)


def missing_variables(model: Model) -> list[str]:
    providers = {str(getattr(provider, "value", provider)) for provider in litellm.provider_list}
    if model.provider not in providers:
        remedy = (
            f"For a server of your own, write openai/{model.id}."
            if model.base_url
            else suggest(model.provider, providers)
        )
        raise BadInput(f"{model.id} names no provider that litellm knows. {remedy}")
    # The clouds also find credentials in files and instance roles, which cannot be checked from here.
    if model.api_key_env or model.base_url or model.provider.startswith(("bedrock", "sagemaker", "vertex_ai")):
        return []
    found = litellm.validate_environment(model.id)
    return [] if found["keys_in_environment"] else list(found["missing_keys"])


async def translate(protocol: ModelProtocol, request: Json, model: Model, credentials: Credentials) -> Answer:
    functions: dict[Api, Any] = {
        "messages": litellm.anthropic_messages,
        "responses": litellm.aresponses,
        "chat": litellm.acompletion,
    }
    arguments = _arguments(protocol, request, model) | {
        # With no key of its own, litellm would send the provider's usual key to any address.
        "api_key": credentials.api_key or ("none" if model.api else None),
        "extra_headers": dict(credentials.headers) or None,
    }
    wire = Wire()
    _wire.set(wire)
    try:
        return _answer(protocol, request, model, await functions[protocol.api](**arguments), wire)
    except Exception as error:
        failure = error if isinstance(error, Failure) else _failure(error, request, model, wire)
        # litellm finds keys by itself: in variables, and for the clouds in files and instance roles.
        raise failure.without([*secrets_among(os.environ), *secrets_among(wire.headers)]) from None


def _answer(protocol: ModelProtocol, request: Json, model: Model, result: Any, wire: Wire) -> Answer:
    plain = result if isinstance(result, dict) else result.model_dump(exclude_none=True, warnings=False)
    body = load_json(json.dumps(plain, default=dict))
    if protocol.api == "responses":
        body["output"] = [_standard_reasoning(item) for item in body["output"]]
    # The provider's own counts where we can read them: translation merges buckets, and writes 0 for unknown.
    translated = protocol.usage(body)
    usage = wire.usage(model) or (translated if translated and translated.prompt else None)
    # litellm turns a reply that ended in a failure into one that ended well.
    if problem := provider_error(wire.body):
        raise stream_failure(problem, usage, request)
    return Answer(body, protocol.reply(body), usage, dropped=dropped_parameters(request, wire.request))


def _arguments(protocol: ModelProtocol, request: Json, model: Model) -> Json:
    arguments = model_parameters(request)
    if ceiling := catalog.max_output_tokens(model):
        arguments |= {key: min(arguments[key], ceiling) for key in protocol.output_limits if arguments.get(key)}
    if "messages" not in model.api and "claude" not in model.id:
        # For Gemini, litellm would turn these marks into caches that are billed by the hour, outside any call.
        arguments = _without_cache_marks(arguments)
    elif protocol.api != "messages" and model.provider not in ("bedrock", "vertex_ai"):
        # Anthropic caches nothing unless asked, where other protocols' clients expect it by default.
        arguments["cache_control"] = {"type": "ephemeral"}
    fixed = {
        "stream": False,
        "drop_params": True,
        "max_retries": 0,
        "num_retries": 0,
        "timeout": model.stall_seconds or WHOLE_REPLY_SECONDS,
    }
    # A copy, since litellm changes what it is given.
    return dict(json.loads(json.dumps(arguments | model.params))) | _route(protocol, model) | fixed


def _route(protocol: ModelProtocol, model: Model) -> Json:
    """The name and options that make litellm use a protocol that the upstream speaks."""
    base = model.base_url
    if "responses" in model.api:
        bridge = "responses/" if protocol.api == "chat" else ""
        return {"model": f"openai/{bridge}{model.name}", "api_base": base}
    if "chat" in model.api:
        return {"model": f"openai/{model.name}", "api_base": base, "use_chat_completions_api": True}
    if "messages" in model.api:
        return {"model": f"anthropic/{model.name}", "api_base": str(base).removesuffix("/v1")}
    return {"model": model.id, "api_base": base}


def _without_cache_marks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_cache_marks(each) for key, each in value.items() if key != "cache_control"}
    return [_without_cache_marks(each) for each in value] if isinstance(value, list) else value


def _standard_reasoning(item: Json) -> Json:
    """litellm writes reasoning in the shape of a message. codex would discard that, signature and all."""
    if item["type"] != "reasoning" or item.get("summary"):
        return item
    summary = [{"type": "summary_text", "text": text} for text in texts(item.get("content"))]
    return {key: item[key] for key in ("type", "id", "encrypted_content") if key in item} | {"summary": summary}


def _failure(error: Exception, request: Json, model: Model, wire: Wire) -> Failure:
    causes = list(_causes(error))
    if any(isinstance(each, NOT_CONNECTED) for each in causes):
        return Failure(CallStatus.UNAVAILABLE, str(error), NOTHING_USED, unreachable=True)
    if isinstance(error, litellm.exceptions.Timeout) or any(isinstance(each, CUT_OFF) for each in causes):
        return Failure(CallStatus.UNAVAILABLE, str(error), None)
    # The provider's own status and words: litellm chooses others by what the message happens to contain.
    if refusal := next((each.response for each in causes if isinstance(each, httpx.HTTPStatusError)), None):
        return http_failure(refusal.status_code, refusal.text, refusal.headers, request)
    if wire.request is None:
        return http_failure(getattr(error, "status_code", None) or 400, str(error), {}, request)
    # The provider has answered, and will bill.
    if problem := wire.body.get("error"):
        return stream_failure(json.dumps(problem), wire.usage(model), request)
    return Failure(CallStatus.UNAVAILABLE, f"the reply could not be translated: {error}", wire.usage(model))


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause and cause not in seen:
        seen.append(cause)
        yield cause
        cause = cause.__cause__ or cause.__context__
