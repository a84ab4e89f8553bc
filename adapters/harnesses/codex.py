"""OpenAI's codex, unmodified."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from tieout.adapters.harnesses.base import EFFORTS, Assignment
from tieout.adapters.harnesses.code_mode import add_nested_calls
from tieout.adapters.harnesses.native import MOUNT, PATIENCE_MS, NativeHarness, from_pypi
from tieout.adapters.mcp.bridge import as_stdio
from tieout.domain.environment import McpServer
from tieout.domain.records import Json
from tieout.domain.trajectory import MAIN, Step, Thread
from tieout.sandboxes.sandbox import HOME

# Each thread's log, less the lines that say nothing of tool calls.
READ_LOGS = f"""
for log in {HOME}/sessions/*/*/*/*.jsonl; do
  [ -f "$log" ] && mapfile -t lines <"$log" && for line in "${{lines[@]}}"; do
    case ${{line:0:400}} in
      *'"session_meta"'*|*'"custom_tool_call"'*|*'"item_completed"'*) printf '%s\\n' "$line";;
    esac
  done
done
"""
LIST_MODELS = f"""
CODEX_HOME={HOME} {MOUNT}/bin/codex debug models --bundled | while read -r -d , field; do
  [[ $field =~ \\"slug\\":\\ *\\"([^\\"]+) ]] && echo "${{BASH_REMATCH[1]}}"
done
"""


class Codex(NativeHarness):
    name = "codex"
    pinned_version = "0.169.0"
    program = "bin/codex"
    skills_folder = "$HOME/.agents/skills"
    api = "responses"
    searches_through = ("responses",)
    efforts = EFFORTS

    def download(self, version: str, folder: Path, downloads: Path) -> None:
        from_pypi(f"openai-codex-cli-bin=={version}", downloads)
        for part in (downloads / "codex_cli_bin").iterdir():
            part.rename(folder / part.name)

    def mounts_for(self, program: Path) -> dict[str, str]:
        """Code mode and search need the companion programs that codex's packages put beside it."""
        package = program.parent.parent
        is_packaged = (package / "codex-package.json").exists() and package / self.program == program
        return {MOUNT: str(package)} if is_packaged else super().mounts_for(program)

    async def run(self, assignment: Assignment) -> None:
        async with AsyncExitStack() as stack:
            servers = list(assignment.sandbox.environment.mcp_servers)
            for number, server in enumerate(servers):
                if server.transport == "sse":
                    # codex does not speak it.
                    servers[number] = await stack.enter_async_context(as_stdio(assignment.sandbox, server))
            await self._run_with(assignment, servers)

    async def _run_with(self, assignment: Assignment, servers: Sequence[McpServer]) -> None:
        settings: Json = {
            # The built-in provider would first spend seconds trying a websocket.
            "model_provider": "gateway",
            "model_providers.gateway.name": "gateway",
            "model_providers.gateway.base_url": f"{await assignment.sandbox.relay()}/v1",
            "model_providers.gateway.env_key": "GATEWAY_KEY",
            "model_providers.gateway.wire_api": "responses",
            "model_providers.gateway.stream_idle_timeout_ms": int(PATIENCE_MS),
            "analytics.enabled": False,
            "check_for_update_on_startup": False,
            "features.plugins": False,
            "features.unbounded_connection_retries": False,
            "tools.experimental_request_user_input.enabled": False,
            "web_search": "live" if assignment.web_search else "disabled",
            "model_reasoning_effort": self.agent.effort,
            "model_context_window": self.model.context_window,
        }
        # Told of a model that it does not know, it starts no sub-agent. The gateway sends them to that one anyway.
        if self.agent.side_model and self.side_model.name in (await assignment.sandbox.shell(LIST_MODELS)).split():
            settings["agents.default_subagent_model"] = self.side_model.name
        for server in servers:
            reached: Json = {"url": server.url} | {f"http_headers.{key}": each for key, each in server.headers.items()}
            if server.transport == "stdio":
                reached = {"command": server.command, "args": server.args}
            # Unless a server is required, codex makes its first call without waiting for it.
            for key, value in (reached | {"required": True}).items():
                settings[f"mcp_servers.{re.sub(r'[^A-Za-z0-9_-]', '_', server.name)}.{key}"] = value
        command = [
            *(f"{MOUNT}/{self.program}", "exec", "--skip-git-repo-check", "--model", self.model.name),
            "--dangerously-bypass-approvals-and-sandbox",
            *(f"--config={key}={json.dumps(value)}" for key, value in settings.items() if value is not None),
            "-",
        ]
        await self.run_program(assignment, command, {"GATEWAY_KEY": assignment.gateway_key, "CODEX_HOME": HOME})

    def thread_of(self, headers: Mapping[str, str], request: Json) -> Thread:
        name = headers.get("thread-id", "sub-agent") if "x-openai-subagent" in headers else MAIN
        compacts = re.search(r'"request_kind":\s*"compaction"', headers.get("x-codex-turn-metadata", ""))
        return Thread(name=name, purpose="compaction" if compacts else "work")

    async def annotate(self, assignment: Assignment, steps: Sequence[Step]) -> Sequence[Step]:
        if not any(call.name == "exec" for step in steps for call in step.tool_calls):
            return steps
        return add_nested_calls(steps, await assignment.sandbox.shell(READ_LOGS))
