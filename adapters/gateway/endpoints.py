"""The providers' endpoints that the gateway can read, and how each is asked for a stream."""

from collections.abc import Callable
from typing import NamedTuple

import httpx

from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.gateway.protocols.base import ProviderProtocol, load_json
from tieout.adapters.gateway.protocols.converse import Converse
from tieout.domain.records import Json


class Endpoint(NamedTuple):
    path: str
    """How its path ends."""
    protocol: ProviderProtocol
    stream_path: str | None = None
    stream_query: dict[str, str] = {}
    stream_keys: Json = {}
    for_litellm: Callable[[Json], Json] = dict
    """Puts a reply into a form that litellm translates rightly. The provider gets its own form back in any case."""

    def streamed(self, address: str, request: Json) -> tuple[str, Json]:
        path, mark, query = address.partition("?")
        url = httpx.URL(path.removesuffix(self.path) + (self.stream_path or self.path) + mark + query)
        return str(url.copy_merge_params(self.stream_query) if self.stream_query else url), request | self.stream_keys


def _plain_gemini(body: Json) -> Json:
    """litellm would put each signature inside a call's id, and harnesses cut or refuse such ids."""
    candidate = body["candidates"][0]
    parts = (candidate.get("content") or {}).get("parts") or []
    plain = [{key: each for key, each in part.items() if key != "thoughtSignature"} for part in parts]
    return body | {"candidates": [candidate | {"content": {"role": "model", "parts": plain}}]}


ENDPOINTS = (
    Endpoint(
        "/chat/completions", PROTOCOLS["chat"], stream_keys={"stream": True, "stream_options": {"include_usage": True}}
    ),
    Endpoint("/responses", PROTOCOLS["responses"], stream_keys={"stream": True}),
    Endpoint("/v1/messages", PROTOCOLS["messages"], stream_keys={"stream": True}),
    Endpoint(":rawPredict", PROTOCOLS["messages"], ":streamRawPredict", stream_keys={"stream": True}),
    Endpoint("/invoke", PROTOCOLS["messages"], "/invoke-with-response-stream"),
    Endpoint("/converse", Converse(), "/converse-stream"),
    Endpoint(
        ":generateContent", PROTOCOLS["gemini"], ":streamGenerateContent", {"alt": "sse"}, for_litellm=_plain_gemini
    ),
)


def endpoint_at(request: httpx.Request) -> Endpoint | None:
    path = request.url.path
    endpoint = next((each for each in ENDPOINTS if path.endswith(each.path)), None)
    body = load_json(request.content) if endpoint else {}
    # The clouds serve each maker's models at these addresses, in that maker's protocol.
    is_anothers = path.endswith((":rawPredict", "/invoke")) and "anthropic_version" not in body
    # A few providers answer only in streams, which litellm then reads itself.
    return None if is_anothers or body.get("stream") else endpoint
