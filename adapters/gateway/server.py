"""Serves a gateway to one sandbox, on a unix socket of its own."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from aiohttp import web

from tieout.adapters.gateway.exchange import UpstreamAnswer
from tieout.adapters.gateway.flood import GuardedServer
from tieout.adapters.gateway.gateway import Gateway, InvalidRequest
from tieout.adapters.gateway.protocols import PROTOCOLS, gemini, protocol_at
from tieout.adapters.gateway.protocols.base import ModelProtocol, load_json
from tieout.domain.call import Call, CallFailed, CallStatus
from tieout.domain.records import Json
from tieout.domain.trajectory import Thread

PING_SECONDS = 15.0

STREAM_HEADERS = {"content-type": "text/event-stream"}
ThreadOf = Callable[[Mapping[str, str], Json], Thread]
"""Says where a request belongs, from its headers and its body."""


@asynccontextmanager
async def serve(gateway: Gateway, socket: Path, thread_of: ThreadOf) -> AsyncIterator[str]:
    """Yields the key that the harness must send. It opens this gateway only, and only while it is served."""
    key = f"tieout-{secrets.token_hex(16)}"
    routes = ", ".join(protocol.route for protocol in PROTOCOLS.values())

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        def turn_away(protocol: ModelProtocol, code: int, reason: str) -> web.Response:
            # Clients probe for a list of models or a count of tokens, and do without.
            if request.method == "POST" and not request.path.endswith(("_tokens", ":countTokens")):
                gateway.turned_away.append(reason)
            return _refusal(protocol, code, reason)

        protocol = protocol_at(request.path)
        if not protocol or request.method != "POST":
            return turn_away(PROTOCOLS["chat"], 404, f"the gateway serves only POST {routes}")
        if key not in (
            request.headers.get("x-api-key"),
            request.headers.get("x-goog-api-key"),
            request.headers.get("authorization", "")[len("Bearer ") :],
        ):
            return turn_away(protocol, 401, "send the key in OPENAI_API_KEY or ANTHROPIC_API_KEY")
        try:
            body = load_json(await server.read(request))
            if path := gemini.PATH.fullmatch(request.path):
                body = gemini.from_wire(path, body)
            streams = bool(body.get("stream"))
        except (ValueError, AttributeError, RecursionError):
            return turn_away(protocol, 400, "the request is not a JSON object")
        if path and path["method"] == "countTokens":
            count = await gateway.count_tokens(body)
            return web.json_response(count) if count else turn_away(protocol, 400, "these tokens cannot be counted")
        if path and streams and request.query.get("alt") != "sse":
            return turn_away(protocol, 400, "the gateway streams only server-sent events, so add ?alt=sse")
        call = asyncio.create_task(gateway.call(protocol, body, thread_of(request.headers, body), request.headers))
        response = await (_streamed_reply(protocol, call, request) if streams else _whole_reply(protocol, call))
        if not call.exception():
            server.answered(request)
        elif isinstance(call.exception(), InvalidRequest):
            gateway.turned_away.append(str(call.exception()))
        return response

    server = GuardedServer(handle, gateway.stop_at_limit)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.UnixSite(runner, socket).start()
        # The image's user may be anyone. The folder above keeps the host's other users out.
        socket.chmod(0o666)
        yield key
    finally:
        await runner.cleanup()


async def _whole_reply(protocol: ModelProtocol, call: asyncio.Task[tuple[Call, UpstreamAnswer]]) -> web.Response:
    try:
        _, answer = await call
    except CallFailed as failure:
        # Never 429 or 5xx, on which harnesses would retry for minutes what the gateway has given up on.
        return _refusal(protocol, 400, str(failure), failure.status)
    except InvalidRequest as error:
        return _refusal(protocol, 400, str(error))
    return web.json_response(answer.body)


async def _streamed_reply(
    protocol: ModelProtocol, call: asyncio.Task[tuple[Call, UpstreamAnswer]], request: web.BaseRequest
) -> web.StreamResponse:
    """Replies are released whole, so a slow one is preceded by pings that keep the harness from giving up."""
    response = web.StreamResponse(headers=STREAM_HEADERS)
    with suppress(ConnectionError):
        while (await asyncio.wait([call], timeout=PING_SECONDS))[1]:
            await response.prepare(request)
            await response.write(protocol.ping)
    try:
        _, answer = await call
        stream = answer.stream or protocol.stream(answer.body)
    except InvalidRequest:
        return await _whole_reply(protocol, call)
    except CallFailed as failure:
        # codex knows a full context only when it is told so inside a stream.
        in_stream = protocol.api == "responses" and failure.status is CallStatus.CONTEXT_FULL
        if not response.prepared and not in_stream:
            return await _whole_reply(protocol, call)
        stream = protocol.stream_error(failure.status, str(failure))
    with suppress(ConnectionError):
        await response.prepare(request)
        await response.write_eof(stream)
    return response


def _refusal(
    protocol: ModelProtocol, code: int, message: str, status: CallStatus = CallStatus.REJECTED
) -> web.Response:
    return web.json_response(protocol.error(status, message), status=code)
