"""Keeps one sandbox's requests from using up the memory and files of a worker, which other attempts share."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web

MB = 2**20
MAX_REQUEST_BYTES = 64 * MB
MAX_AT_ONCE = 128
MAX_REQUESTS = 20_000
# Requests that a model answers are bounded by its context, and are paid for. All others cost an agent nothing.
MAX_UNANSWERED = 1000
MAX_UNANSWERED_BYTES = 256 * MB

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class Flooded(Exception):
    """A sandbox has passed a limit on its requests. The message says what it did."""


class GuardedServer(web.Server):
    """An HTTP server that limits the number and size of requests.

    Once a limit is passed, it calls `on_flood` with the reason and serves no more.
    """

    def __init__(self, handle: Handler, on_flood: Callable[[str], None]) -> None:
        super().__init__(self._guarded, access_log=None)
        self._handle = handle
        self._on_flood = on_flood
        self._is_flooded = False
        self._sizes: dict[int, int] = {}
        """Those of the open requests, by their ids."""
        self._requests = self._unanswered = self._unanswered_bytes = 0

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        # One that the sandbox has hung up on is counted until its call ends.
        if len(self.connections) > MAX_AT_ONCE:
            self._end(f"opened over {MAX_AT_ONCE} connections at once")
        if self._is_flooded:
            # aiohttp has yet to finish setting it up.
            asyncio.get_running_loop().call_soon(transport.abort)

    async def read(self, request: web.BaseRequest) -> bytes:
        body = bytearray()
        async for chunk in request.content.iter_any():
            body += chunk
            self._sizes[id(request)] = len(body)
            self._unanswered_bytes += len(chunk)
            if len(body) > MAX_REQUEST_BYTES:
                raise Flooded(f"sent a request of over {MAX_REQUEST_BYTES // MB} MB")
            if self._unanswered_bytes > MAX_UNANSWERED_BYTES:
                raise Flooded(f"sent over {MAX_UNANSWERED_BYTES // MB} MB that no model answered")
        return bytes(body)

    def answered(self, request: web.BaseRequest) -> None:
        self._unanswered -= 1
        self._unanswered_bytes -= self._sizes[id(request)]

    async def _guarded(self, request: web.BaseRequest) -> web.StreamResponse:
        self._requests += 1
        self._sizes[id(request)] = 0
        self._unanswered += 1
        try:
            self._check_counts()
            return await self._handle(request)
        except Flooded as flood:
            self._end(str(flood))
            refusal = web.Response(status=400, text=f"this attempt {flood}")
            refusal.force_close()
            return refusal
        finally:
            del self._sizes[id(request)]

    def _check_counts(self) -> None:
        if self._unanswered > MAX_UNANSWERED:
            raise Flooded(f"sent over {MAX_UNANSWERED:,} requests that no model answered")
        if self._requests > MAX_REQUESTS:
            raise Flooded(f"sent over {MAX_REQUESTS:,} requests")

    def _end(self, what: str) -> None:
        self._is_flooded = True
        self._on_flood(f"flooded the gateway: {what}")
