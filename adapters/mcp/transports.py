"""MCP's three transports, each as a way to send JSON-RPC messages and to be handed those that come back.

The protocol's own SDK is not used, since it starts its servers and opens its connections on this machine.
"""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urljoin

from tieout.adapters.mcp.pipes import MAX_MESSAGE_BYTES, Tunnel, output_of
from tieout.domain.environment import McpServer
from tieout.domain.records import Json
from tieout.sandboxes.sandbox import Sandbox
from tieout.sandboxes.sockets import listening

if TYPE_CHECKING:
    import httpx

EVENTS = "text/event-stream"
SESSION, VERSION = "mcp-session-id", "mcp-protocol-version"
INITIALIZED = "notifications/initialized"
GRACE_SECONDS = 2

T = TypeVar("T")


class McpFailed(Exception):
    """A server could not be reached, or answered with an error of the protocol."""


class McpTransport(ABC):
    """Sends messages to one server, and hands each one that comes back to `receive`."""

    def __init__(self, sandbox: Sandbox, server: McpServer, receive: Callable[[Json], None]) -> None:
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Gets the reason once no more messages will come."""
        self.headers = dict(server.headers)
        self._sandbox = sandbox
        self._server = server
        self._receive = receive
        self._stack = AsyncExitStack()

    @abstractmethod
    async def open(self) -> None:
        """Raises McpFailed. It must be closed even then."""

    @abstractmethod
    async def send(self, message: Json) -> None:
        """Raises McpFailed."""

    async def close(self) -> None:
        await self._stack.aclose()

    def _take(self, text: str | bytes) -> None:
        """Servers also print banners and send empty events, which are passed over."""
        with suppress(ValueError, RecursionError):
            parsed = json.loads(text)
            for message in parsed if isinstance(parsed, list) else [parsed]:
                if isinstance(message, dict):
                    self._receive(message)

    def _keep_reading(self, reading: Coroutine[Any, Any, str]) -> None:
        """`reading` gives the reason why it has ended."""

        def note(task: asyncio.Task[str]) -> None:
            self.ended.set_result("it was closed" if task.cancelled() else str(task.exception() or task.result()))

        self._in_background(reading).add_done_callback(note)

    def _in_background(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._stack.push_async_callback(asyncio.wait, [task])
        self._stack.callback(task.cancel)
        return task


class Stdio(McpTransport):
    async def open(self) -> None:
        self._process = await self._sandbox.spawn([self._server.command or "", *self._server.args])
        self._stack.callback(self._process.close)
        self._keep_reading(self._read())

    async def send(self, message: Json) -> None:
        self._process.write(json.dumps(message).encode() + b"\n")

    async def close(self) -> None:
        """A server ends with its input. One that is set-uid can be ended in no other way by the agent's user."""
        if hasattr(self, "_process"):
            self._process.end_input()
            await asyncio.wait([self.ended], timeout=GRACE_SECONDS)
            await self._sandbox.kill(self._process)
        await super().close()

    async def _read(self) -> str:
        async for line in _lines(output_of(self._process)):
            self._take(line)
        return f"it exited with status {await self._process.wait()}. {self._process.stderr.text[-500:]}".strip()


class Http(McpTransport):
    """What the two transports over HTTP share. httpx is slow to import, and most attempts do without it."""

    async def open(self) -> None:
        import httpx

        self._url = self._server.url or ""
        try:
            self._tunnel = Tunnel(self._sandbox, self._url)
        except ValueError as error:
            raise McpFailed(f"its url is not valid: {error}") from None
        socket = self._sandbox.new_folder() / "mcp"
        await self._stack.enter_async_context(listening(socket, self._tunnel.carry))
        # Whatever a server redirects to, the connection goes through this socket.
        client = httpx.AsyncClient(
            transport=httpx.AsyncHTTPTransport(uds=str(socket)), timeout=None, follow_redirects=True, trust_env=False
        )
        self._client = await self._stack.enter_async_context(client)

    @asynccontextmanager
    async def _request(self, method: str, url: str, message: Json | None = None) -> AsyncIterator["httpx.Response"]:
        import httpx

        accept = f"application/json, {EVENTS}" if message else EVENTS
        headers = {"accept": accept, "accept-encoding": "identity", "content-type": "application/json"} | self.headers
        content = message and json.dumps(message).encode()
        try:
            async with self._client.stream(method, url, content=content or None, headers=headers) as response:
                if response.is_error:
                    said = await anext(response.aiter_raw(), b"")
                    raise McpFailed(f"it answered {response.status_code}: {said[:300].decode(errors='replace')}")
                yield response
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise McpFailed(self._tunnel.complaint or str(error) or type(error).__name__) from None


class StreamableHttp(Http):
    async def send(self, message: Json) -> None:
        """Returns once any answer has been handed over."""
        async with self._request("POST", self._url, message) as response:
            if SESSION in response.headers:
                self.headers[SESSION] = response.headers[SESSION]
            if response.headers.get("content-type", "").startswith(EVENTS):
                async for _, data in _events(response):
                    self._take(data)
            else:
                self._take(await _whole(response))
        if message.get("method") == INITIALIZED:
            opened = asyncio.Event()
            self._in_background(self._listen(opened))
            with suppress(TimeoutError):
                await asyncio.wait_for(opened.wait(), GRACE_SECONDS)

    async def _listen(self, opened: asyncio.Event) -> None:
        """A server may send its own requests on a stream apart, and wait for the replies. Many offer none."""
        with suppress(McpFailed):
            async with self._request("GET", self._url) as response:
                opened.set()
                async for _, data in _events(response):
                    self._take(data)
        opened.set()

    async def close(self) -> None:
        if SESSION in self.headers:
            with suppress(McpFailed, TimeoutError):
                async with asyncio.timeout(GRACE_SECONDS), self._request("DELETE", self._url):
                    pass
        await super().close()


class Sse(Http):
    async def open(self) -> None:
        await super().open()
        self._endpoint: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._keep_reading(self._read())
        await asyncio.wait([self._endpoint, self.ended], return_when=asyncio.FIRST_COMPLETED)
        if not self._endpoint.done():
            raise McpFailed(self.ended.result())

    async def send(self, message: Json) -> None:
        async with self._request("POST", self._endpoint.result(), message) as response:
            await _whole(response)

    async def _read(self) -> str:
        async with self._request("GET", self._url) as response:
            async for name, data in _events(response):
                if name == "endpoint" and not self._endpoint.done():
                    self._endpoint.set_result(urljoin(self._url, data))
                else:
                    self._take(data)
        return "it ended its stream of events"


TRANSPORTS: dict[str, type[Stdio | StreamableHttp | Sse]] = {
    "stdio": Stdio,
    "streamable-http": StreamableHttp,
    "sse": Sse,
}


def _grow(message: bytearray, more: bytes) -> None:
    message += more
    if len(message) > MAX_MESSAGE_BYTES:
        raise McpFailed(f"it sent a message of over {MAX_MESSAGE_BYTES // 2**20} MB")


async def _whole(response: "httpx.Response") -> bytes:
    body = bytearray()
    async for chunk in response.aiter_raw():
        _grow(body, chunk)
    return bytes(body)


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    line = bytearray()
    async for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            _grow(line, end)
            yield bytes(line).removesuffix(b"\r")
            line.clear()
        _grow(line, rest)


async def _events(response: "httpx.Response") -> AsyncIterator[tuple[str, str]]:
    """The name and data of each server-sent event."""
    name, data = "", bytearray()
    async for line in _lines(response.aiter_raw()):
        field, _, value = line.partition(b":")
        if field == b"event":
            name = value.strip().decode(errors="replace")
        elif field == b"data":
            _grow(data, value.removeprefix(b" ") + b"\n")
        elif not line:
            yield name, data[:-1].decode(errors="replace")
            name, data = "", bytearray()
