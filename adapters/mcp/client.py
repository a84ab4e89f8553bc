"""An MCP client that lists and calls tools."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import count
from typing import Any, NamedTuple

from pydantic import ConfigDict, Field, ValidationError

from tieout.adapters.mcp.transports import INITIALIZED, TRANSPORTS, VERSION, McpFailed, McpTransport, StreamableHttp
from tieout.domain.environment import McpServer
from tieout.domain.records import Json, Record
from tieout.sandboxes.protocol import SandboxFailed, SetupFailed
from tieout.sandboxes.sandbox import Sandbox

PROTOCOL = "2025-06-18"
START_SECONDS, CALL_SECONDS = 120, 300
LISTENING_SECONDS = 20
"""How long a server on HTTP gets to start listening, since an entry point may only just have started it."""
MAX_PAGES = 100
MAX_REPLIES_AT_ONCE = 100


class McpTool(Record):
    model_config = ConfigDict(extra="ignore")

    name: str
    description: str | None = None
    parameters: Json = Field(default={}, alias="inputSchema")


class McpResult(NamedTuple):
    text: str
    failed: bool


class McpClient:
    """One session with one server. If the server goes, the next call starts another."""

    def __init__(self, sandbox: Sandbox, server: McpServer) -> None:
        self.server = server
        self.tools: dict[str, McpTool] = {}
        self._sandbox = sandbox
        self._transport: McpTransport | None = None
        self._ids = count(1)
        self._awaited: dict[int, asyncio.Future[Json]] = {}
        self._replying: set[asyncio.Task[None]] = set()
        self._connecting = asyncio.Lock()

    async def connect(self) -> None:
        """Raises McpFailed."""
        async with self._connecting:
            if self._transport and not self._transport.ended.done():
                return
            await self.close()
            self._transport = TRANSPORTS[self.server.transport](self._sandbox, self.server, self._receive)
            try:
                async with asyncio.timeout(START_SECONDS):
                    await self._transport.open()
                    await self._begin(self._transport)
            except (McpFailed, TimeoutError) as error:
                await self.close()
                raise McpFailed(str(error) or f"it did not answer in {START_SECONDS} seconds") from None

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        for task in self._replying:
            task.cancel()
        if transport:
            with suppress(SandboxFailed):
                await transport.close()

    async def call(self, tool: str, arguments: Json) -> McpResult:
        """A failure is a result too."""
        try:
            await self.connect()
            async with asyncio.timeout(CALL_SECONDS):
                result = await self._ask("tools/call", {"name": tool, "arguments": arguments})
        except (McpFailed, TimeoutError) as error:
            cause = str(error) or f"it did not answer in {CALL_SECONDS} seconds"
            return McpResult(f"the MCP server {self.server.name}: {cause}", failed=True)
        content = result.get("content")
        parts = [_as_text(each) for each in content if isinstance(each, dict)] if isinstance(content, list) else []
        if not parts and "structuredContent" in result:
            parts = [json.dumps(result["structuredContent"], ensure_ascii=False)]
        return McpResult("\n".join(parts) or "[No output]", failed=bool(result.get("isError")))

    async def _begin(self, transport: McpTransport) -> None:
        ours = {"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": {"name": "tieout", "version": "1"}}
        theirs = await self._ask("initialize", ours)
        transport.headers[VERSION] = str(theirs.get("protocolVersion") or PROTOCOL)
        await transport.send({"jsonrpc": "2.0", "method": INITIALIZED})
        has_tools = isinstance(theirs.get("capabilities"), dict) and "tools" in theirs["capabilities"]
        where: Json = {}
        for _ in range(MAX_PAGES if has_tools else 0):
            page = await self._ask("tools/list", where)
            try:
                self.tools |= {each.name: each for each in map(McpTool.model_validate, page.get("tools") or [])}
            except (ValidationError, TypeError):
                raise McpFailed(f"its list of tools is not in MCP's form: {page!r:.300}") from None
            if not page.get("nextCursor"):
                break
            where = {"cursor": page["nextCursor"]}

    async def _ask(self, method: str, params: Json) -> Json:
        transport, number = self._transport, next(self._ids)
        assert transport
        answer = self._awaited[number] = asyncio.get_running_loop().create_future()
        sending = asyncio.create_task(
            transport.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        )
        try:
            waits: list[asyncio.Future[Any]] = [answer, transport.ended]
            # A server may keep a stream open after its answer.
            await asyncio.wait([*waits, sending], return_when=asyncio.FIRST_COMPLETED)
            if not answer.done() and sending.done():
                sending.result()
                if isinstance(transport, StreamableHttp):
                    raise McpFailed(f"it gave no answer to {method}")
                await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise McpFailed(transport.ended.result())
        except McpFailed as failure:
            if isinstance(transport, StreamableHttp) and not transport.ended.done():
                # It may have been restarted, and have forgotten the session.
                transport.ended.set_result(str(failure))
            raise
        finally:
            del self._awaited[number]
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)
        if not isinstance(result := answer.result().get("result"), dict):
            error = answer.result().get("error")
            raise McpFailed(str(error.get("message") if isinstance(error, dict) else error)[:2000])
        return result

    def _receive(self, message: Json) -> None:
        number = message.get("id")
        if "method" not in message:
            if isinstance(number, int) and (answer := self._awaited.get(number)) and not answer.done():
                answer.set_result(message)
        elif number is not None and len(self._replying) < MAX_REPLIES_AT_ONCE:
            # A server that asks for something waits for the reply.
            refusal = {"error": {"code": -32601, "message": "This client only calls tools."}}
            reply = {"jsonrpc": "2.0", "id": number} | ({"result": {}} if message["method"] == "ping" else refusal)
            self._replying.add(task := asyncio.create_task(self._reply(reply)))
            task.add_done_callback(self._replying.discard)

    async def _reply(self, message: Json) -> None:
        with suppress(McpFailed):
            if self._transport:
                await self._transport.send(message)


@asynccontextmanager
async def connected(sandbox: Sandbox) -> AsyncIterator[dict[str, McpClient]]:
    """A client of each of the task's servers, by its name. Without one of them it would be another task."""
    async with AsyncExitStack() as stack:
        clients = {server.name: McpClient(sandbox, server) for server in sandbox.environment.mcp_servers}
        for client in clients.values():
            stack.push_async_callback(client.close)
            await _wait_for(client)
        yield clients


async def _wait_for(client: McpClient) -> None:
    deadline = time.monotonic() + LISTENING_SECONDS
    while True:
        try:
            return await client.connect()
        except McpFailed as failure:
            if "Connection refused" not in str(failure) or client.server.command or time.monotonic() > deadline:
                raise SetupFailed(f"the MCP server '{client.server.name}' cannot be used: {failure}") from None
        await asyncio.sleep(0.5)


def _as_text(part: Json) -> str:
    inner = part["resource"] if isinstance(part.get("resource"), dict) else part
    if "text" in inner:
        return str(inner["text"])
    described = " ".join(str(inner[key]) for key in ("mimeType", "uri") if key in inner)
    return f"[{part.get('type')} {described}, which is not text and cannot be shown]"
