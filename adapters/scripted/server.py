"""Serves a script as a model on loopback, in all four protocols."""

import asyncio
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aiohttp import web

from tieout.adapters.gateway.protocols import PROTOCOLS, gemini, protocol_at
from tieout.adapters.scripted.conversation import Conversation
from tieout.adapters.scripted.replies import write_reply
from tieout.domain.call import Reply
from tieout.domain.usage import Usage

CHARACTERS_PER_TOKEN = 4


class ScriptedModel:
    def __init__(self, script: Callable[[Conversation], Reply]) -> None:
        self._script = script

    def count(self, conversation: Conversation, reply: Reply) -> Usage:
        """Tokens go by length. After the first turn, all but the newest message is taken to be cached."""
        prompt = len(json.dumps(conversation.request)) // CHARACTERS_PER_TOKEN
        fresh = len(conversation.inputs[-1].text) // CHARACTERS_PER_TOKEN if conversation.turn else prompt
        written = reply.message + "".join(json.dumps(call.arguments) for call in reply.tool_calls)
        return Usage(
            input=fresh,
            cache_read=prompt - fresh,
            output=len(written) // CHARACTERS_PER_TOKEN,
            reasoning=len(reply.reasoning) // CHARACTERS_PER_TOKEN,
        )

    async def answer(self, conversation: Conversation, request: web.Request) -> web.StreamResponse:
        return self.respond(conversation, self._script(conversation))

    def respond(self, conversation: Conversation, reply: Reply) -> web.Response:
        body = write_reply(conversation.api, conversation.request["model"], reply, self.count(conversation, reply))
        if conversation.request.get("stream"):
            return web.Response(body=PROTOCOLS[conversation.api].stream(body), content_type="text/event-stream")
        return web.json_response(body)

    @contextmanager
    def served(self) -> Iterator[str]:
        """Yields the base URL. The server has a thread of its own, so the caller is free to block."""

        async def handle(request: web.Request) -> web.StreamResponse:
            path = gemini.PATH.fullmatch(request.path)
            if not (protocol := protocol_at(request.path)):
                raise web.HTTPNotFound
            body = gemini.from_wire(path, await request.json()) if path else await request.json()
            conversation = Conversation(protocol.api, body, request.headers)
            if path and path["method"] == "countTokens":
                return web.json_response({"totalTokens": len(conversation.text) // CHARACTERS_PER_TOKEN})
            return await self.answer(conversation, request)

        app = web.Application(client_max_size=2**27)
        app.router.add_post("/{path:.*}", handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
            asyncio.run_coroutine_threadsafe(web.TCPSite(runner, "127.0.0.1", 0).start(), loop).result()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
