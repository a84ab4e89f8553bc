"""OpenAI's codex, unmodified."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from tieout.adapters.harnesses.base import EFFORTS, Assignment
from tieout.adapters.harnesses.code_mode import add_nested_calls
from tieout.adapters.harnesses.native import MOUNT, PATIENCE_MS, NativeHarness
from tieout.domain.errors import BadInput
from tieout.domain.records import Json
from tieout.domain.task import Task
from tieout.domain.trajectory import MAIN, Step, Thread
from tieout.sandboxes import toolkit
from tieout.sandboxes.cache import run_uv
from tieout.sandboxes.sandbox import HOME

CODEX_HOME = HOME
# Each thread's log, less the lines that say nothing of tool calls.
READ_LOGS = f"""
for log in {CODEX_HOME}/sessions/*/*/*/*.jsonl; do
  [ -f "$log" ] && mapfile -t lines <"$log" && for line in "${{lines[@]}}"; do
    case ${{line:0:400}} in
      *'"session_meta"'*|*'"custom_tool_call"'*|*'"item_completed"'*) printf '%s\\n' "$line";;
    esac
  done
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
        package = f"openai-codex-cli-bin=={version}"
        run_uv(
            f"{self.name} {version}",
            "pip",
            "install",
            "--no-deps",
            "--target",
            downloads,
            package,
            *toolkit.wheel_options(),
        )
        for part in (downloads / "codex_cli_bin").iterdir():
            part.rename(folder / part.name)

    def check_task(self, task: Task) -> None:
        for server in task.environment.mcp_servers:
            if server.transport == "sse":
                raise BadInput(
                    f"codex cannot reach the MCP server '{server.name}' over sse. Give it the transport "
                    "streamable-http or stdio, or remove this agent."
                )

    def mounts_for(self, program: Path) -> dict[str, str]:
        """Code mode and search need the companion programs that codex's packages put beside it."""
        package = program.parent.parent
        is_packaged = (package / "codex-package.json").exists() and package / self.program == program
        return {MOUNT: str(package)} if is_packaged else super().mounts_for(program)

    async def run(self, assignment: Assignment) -> None:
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
        for server in assignment.sandbox.environment.mcp_servers:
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
        await self.run_program(assignment, command, {"GATEWAY_KEY": assignment.gateway_key, "CODEX_HOME": CODEX_HOME})

    def thread_of(self, headers: Mapping[str, str]) -> Thread:
        name = headers.get("thread-id", "sub-agent") if "x-openai-subagent" in headers else MAIN
        compacts = re.search(r'"request_kind":\s*"compaction"', headers.get("x-codex-turn-metadata", ""))
        return Thread(name=name, purpose="compaction" if compacts else "work")

    async def annotate(self, assignment: Assignment, steps: Sequence[Step]) -> Sequence[Step]:
        if not any(call.name == "exec" for step in steps for call in step.tool_calls):
            return steps
        return add_nested_calls(steps, await assignment.sandbox.shell(READ_LOGS))
