"""A server on the host, for processes in a sandbox."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tieout.sandboxes.protocol import SandboxFailed

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

PRINT_ANSWER = """\
{
  read -r status || exit 1
  [ "$status" = 0 ] || exec >&2
  socat -u - -
  exit "$status"
}"""
"""The end of a command's pipeline in the sandbox. It reads a server's answer: an exit status on a line, then text."""


@asynccontextmanager
async def listening(
    socket: Path, handle: Handler, line_bytes: int = 2**16, at_once: int = 32, refusal: bytes = b""
) -> AsyncIterator[None]:
    """Serves a unix socket until the end of the block, which cuts its connections.

    Those beyond `at_once` get the `refusal`, since all of a worker's attempts share its file descriptors.
    """
    handlers: set[asyncio.Task[None]] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, SandboxFailed):
            await handle(reader, writer)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(handlers) >= at_once:
            writer.write(refusal)
            writer.close()
            return
        handlers.add(handler := asyncio.create_task(serve(reader, writer)))
        handler.add_done_callback(handlers.discard)
        handler.add_done_callback(lambda _: writer.close())

    server = await asyncio.start_unix_server(accept, socket, limit=line_bytes)
    # The image's user may be anyone. The folder above keeps the host's other users out.
    socket.chmod(0o666)
    try:
        yield
    finally:
        server.close()
        for handler in list(handlers):
            handler.cancel()
        await asyncio.gather(*handlers, return_exceptions=True)
