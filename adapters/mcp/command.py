"""The `mcp-tools` command, with which an agent that has only a shell calls MCP servers. The sessions are kept here."""

import asyncio
import json
import shlex
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial

from tieout.adapters.mcp.client import McpClient, McpResult, connected
from tieout.sandboxes import toolkit
from tieout.sandboxes.protocol import SandboxFailed
from tieout.sandboxes.sandbox import HOME, Sandbox
from tieout.sandboxes.sockets import PRINT_ANSWER, listening

COMMAND = "mcp-tools"
SOCKET = "mcp.sock"
MAX_WORDS = 5
"""One more than any request has."""
USAGE = f"""\
{COMMAND} list [SERVER [TOOL]]
    The tools, each with its description and the schema of its arguments.
{COMMAND} call SERVER TOOL ['{{"name": "value"}}']
    Calls a tool with these arguments, and prints its result."""

# A request is the number of arguments and then the arguments, each ended by a zero byte. It cannot end with its
# stream, which the relay would soon close both ways.
SCRIPT = """\
#!/bin/sh
socat() {{ {socat} "$@"; }}
printf '%s\\0' "$#" "$@" | socat -t 86400 - TCP:{address},shut-none | {print_answer}
"""


@asynccontextmanager
async def served(sandbox: Sandbox) -> AsyncIterator[str]:
    """Puts the command into HOME, and gives what the agent is to be told of it. Raises SandboxFailed."""
    async with connected(sandbox) as clients, listening(sandbox.socket(SOCKET), partial(_handle, clients), 2**20):
        address = (await sandbox.relay(SOCKET)).removeprefix("http://")
        script = SCRIPT.format(socat=shlex.join(toolkit.command("socat")), address=address, print_answer=PRINT_ANSWER)
        path = f"{HOME}/{COMMAND}"
        if not await sandbox.shell(f"printf %s {shlex.quote(script)} >{path} && chmod +x {path} && echo done"):
            raise SandboxFailed(f"{path} could not be written. The image needs chmod")
        names = (f"- {name}: {', '.join(client.tools)}" for name, client in clients.items())
        yield "\n".join(
            ["The MCP servers have these tools, which you can call with the command below:", *names, "", USAGE]
        )


async def _handle(clients: Mapping[str, McpClient], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def word() -> str:
        return (await reader.readuntil(b"\0"))[:-1].decode(errors="replace")

    try:
        words = [await word() for _ in range(min(int(await word()), MAX_WORDS))]
    except (ValueError, EOFError, asyncio.LimitOverrunError):
        return
    result = await _answer(clients, words)
    writer.write(f"{int(result.failed)}\n{result.text}\n".encode(errors="replace"))


async def _answer(clients: Mapping[str, McpClient], words: Sequence[str]) -> McpResult:
    match words:
        case ["list" | "call", server, *_] if server not in clients:
            return McpResult(f"There is no server '{server}'. The servers are: {', '.join(clients)}.", failed=True)
        case ["list", server, tool] if tool not in clients[server].tools:
            return McpResult(f"{server} has no tool '{tool}', only {', '.join(clients[server].tools)}.", failed=True)
        case ["list", *chosen] if len(chosen) <= 2:
            listed = [
                f"{name} {tool.name}\n  {(tool.description or '').strip()}\n  Arguments: {json.dumps(tool.parameters)}"
                for name, client in clients.items()
                for tool in client.tools.values()
                if [name, tool.name][: len(chosen)] == chosen
            ]
            return McpResult("\n".join(listed), failed=False)
        case ["call", server, tool, *written] if len(written) <= 1:
            try:
                arguments = json.loads(written[0]) if written else {}
            except (ValueError, RecursionError) as error:
                return McpResult(f"The arguments are not valid JSON: {error}.", failed=True)
            if not isinstance(arguments, dict):
                return McpResult("The arguments are not a JSON object.", failed=True)
            return await clients[server].call(tool, arguments)
    return McpResult(USAGE, failed=words not in ([], ["help"], ["-h"], ["--help"]))
