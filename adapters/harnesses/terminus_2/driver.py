# mypy: disable-error-code="import-not-found"
"""Runs Harbor's Terminus-2, in Harbor's environment, where nothing of tieout's can be imported.

Harbor lets an agent be given any model client and any environment. These two put each request to tieout, as one
line of JSON, and wait for a line in reply. The prompt, the parser, the loop, tmux and summarising are all Harbor's.
"""

import asyncio
import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

# Harbor and litellm print as they like, so standard output is kept for requests before they are imported.
REQUESTS = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

from harbor.agents.terminus_2 import Terminus2  # noqa: E402
from harbor.environments.base import ExecResult  # noqa: E402
from harbor.llms.base import BaseLLM, ContextLengthExceededError, LLMResponse, OutputLengthExceededError  # noqa: E402
from harbor.models.agent.context import AgentContext  # noqa: E402
from harbor.models.task.config import MCPServerConfig  # noqa: E402

ASSUMED_WINDOW = 1_000_000
"""As Harbor assumes for a model that it does not know."""


def request(kind: str, **given: object) -> Any:
    print(json.dumps({"kind": kind, **given}), file=REQUESTS, flush=True)
    if line := sys.stdin.readline():
        return json.loads(line)
    # tieout has gone. Harbor would catch an exception, and try again.
    os._exit(1)


class GatewayLLM(BaseLLM):  # type: ignore[misc]
    def __init__(self, context_window: int | None, max_output_tokens: int | None) -> None:
        super().__init__()
        self._window, self._output = context_window, max_output_tokens

    async def call(self, prompt: str, **given: Any) -> LLMResponse:
        messages = [*given.get("message_history", ()), {"role": "user", "content": prompt}]
        # Only the main conversation chains its replies. Summarising calls the client directly.
        reply = request("ask", messages=messages, is_turn="previous_response_id" in given)
        if reply is None:
            raise ContextLengthExceededError
        if reply["truncated"]:
            raise OutputLengthExceededError("The reply was cut off.", truncated_response=reply["message"])
        return LLMResponse(content=reply["message"], reasoning_content=reply["reasoning"] or None)

    def get_model_context_limit(self) -> int:
        return self._window or ASSUMED_WINDOW

    def get_model_output_limit(self) -> int | None:
        return self._output


class SandboxEnvironment:
    """As much of Harbor's BaseEnvironment as Terminus-2 uses. Every command runs as the agent's user."""

    default_user = None
    session_id = "sandbox"

    async def exec(self, command: str, **_: object) -> ExecResult:
        return ExecResult(**request("run", command=command))

    async def is_dir(self, path: str, **_: object) -> bool:
        return bool((await self.exec(f"test -d {shlex.quote(path)}")).return_code == 0)


class ReportingTerminus2(Terminus2):  # type: ignore[misc]
    """Reports what it parses and types, and changes neither."""

    gateway: GatewayLLM

    def _init_llm(self, **_: object) -> GatewayLLM:
        return self.gateway

    async def _handle_llm_interaction(self, *given: object) -> Any:
        parsed = await super()._handle_llm_interaction(*given)
        request("parsed", analysis=parsed[3])
        return parsed

    async def _execute_commands(self, commands: list[Any], session: object) -> Any:
        request(
            "typing", commands=[{"keystrokes": each.keystrokes, "duration": each.duration_sec} for each in commands]
        )
        timed_out, output = await super()._execute_commands(commands, session)
        request("typed", output=output)
        return timed_out, output


async def main() -> None:
    given = request("start")
    ReportingTerminus2.gateway = GatewayLLM(given["context_window"], given["max_output_tokens"])
    agent = ReportingTerminus2(
        Path.cwd(),
        given["model"],
        record_terminal_session=False,
        mcp_servers=[MCPServerConfig(**each) for each in given["mcp_servers"]],
        skills_dir=given["skills_dir"],
        **given["options"],
    )
    await agent.setup(SandboxEnvironment())
    await agent.run(given["instruction"], SandboxEnvironment(), AgentContext())


if __name__ == "__main__":
    asyncio.run(main())
