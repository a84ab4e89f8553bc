"""Google's gemini-cli, unmodified, on a Node.js of its own."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import field_validator

from tieout.adapters.gateway import catalog
from tieout.adapters.gateway.providers import protocols_of
from tieout.adapters.harnesses.base import Assignment, HarnessCrashed
from tieout.adapters.harnesses.native import MOUNT, PATIENCE_MS, NativeHarness, NativeOptions, from_npm
from tieout.domain.environment import McpServer
from tieout.domain.model import Model
from tieout.domain.records import Json, digest
from tieout.domain.trajectory import Step, Thread
from tieout.sandboxes import toolkit
from tieout.sandboxes.sandbox import HOME

NODE_VERSION = "22.24.0"
# With the host's libraries, Node.js runs in any image. Its path is then the loader's, so it must not start itself anew.
LAUNCHER = """#!/bin/sh
here=${0%/*}
GEMINI_CLI_NO_RELAUNCH=1 exec "$here/lib/loader" --library-path "$here/lib" "$here/node" "$here/bundle/gemini.js" "$@"
"""
WITH_SETTINGS = f'mkdir -p {HOME}/.gemini && printf %s "$0" >{HOME}/.gemini/settings.json && exec "$@"'

THREAD_HEADER = "x-tieout-thread"
SUB_AGENTS = ("generalist", "codebase_investigator", "cli_help")
COMPRESSORS = ("default", "3-pro", "3-flash", "3.1-flash-lite", "2.5-pro", "2.5-flash", "2.5-flash-lite")
"""It has a model's alias for compaction under each of these names."""
ASSUMED_WINDOW, COMPACTS_AT = 1_048_576, 0.5
THINKING_BUDGETS = {"minimal": 1024, "low": 1024, "medium": 8192, "high": 24_576}
"""Gemini 2.5 takes no level. These are the tokens that Google's OpenAI-style API gives it for each."""


class GeminiOptions(NativeOptions):
    version: str | None = None
    """Another version than the pinned and tested one."""
    path: Path | None = None
    """Refused, since gemini-cli is not a single program file."""

    @field_validator("path")
    @classmethod
    def _no_path(cls, path: Path | None) -> None:
        if path:
            raise ValueError("gemini-cli is not a single program file. Choose it with `version`.")


class GeminiCli(NativeHarness):
    Options = GeminiOptions
    name = "gemini-cli"
    pinned_version = "0.72.0"
    program = "gemini"
    skills_folder = f"{HOME}/.gemini/skills"
    api = "gemini"
    searches_through = ("gemini",)
    efforts = tuple(THINKING_BUDGETS)

    def download(self, version: str, folder: Path, downloads: Path) -> None:
        processor = "arm64" if toolkit.is_arm() else "x64"
        from_npm(f"@google/gemini-cli@{version}", "", downloads / "cli", downloads)
        for part in ("bundle", "package.json"):
            (downloads / "cli" / part).rename(folder / part)
        from_npm(f"node-linux-{processor}@{NODE_VERSION}", "bin/node", folder / "node", downloads)
        (folder / "lib").mkdir()
        toolkit.copy_libraries(folder / "node", folder / "lib")
        (folder / self.program).write_text(LAUNCHER)
        (folder / self.program).chmod(0o755)

    def searching_models(self) -> Sequence[Model]:
        return [self.side_model]

    async def run(self, assignment: Assignment) -> None:
        start = [f"{MOUNT}/{self.program}", "--yolo", "--output-format", "stream-json", "--model", self.model.name]
        env = {
            "GOOGLE_GEMINI_BASE_URL": await assignment.sandbox.relay(),
            "GEMINI_API_KEY": assignment.gateway_key,
            "GEMINI_CLI_HOME": HOME,
            # Without it, the program asks before each command and starts no MCP server.
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_API_HEADERS_TIMEOUT_MS": PATIENCE_MS,
        }
        command = toolkit.bash(WITH_SETTINGS, json.dumps(self._settings(assignment)), *start)
        # It exits with 0 when it gives up on a loop or on empty replies.
        match _last_events(await self.run_program(assignment, command, env)):
            case [{"type": "error", "message": message}, _]:
                raise HarnessCrashed(f"{self.name} gave up: {message}")
            case [{"type": "message", "role": "user"}, _]:
                raise HarnessCrashed(f"{self.name} ended with no reply. The instruction may be too long for it.")

    def _settings(self, assignment: Assignment) -> Json:
        sandbox, window = assignment.sandbox, catalog.context_window(self.model) or ASSUMED_WINDOW
        return {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "advanced": {"ignoreLocalEnv": True},
            "tools": {"exclude": [] if assignment.web_search else ["google_web_search", "web_fetch"]},
            "mcpServers": {each.name: _mcp(each, sandbox.env) for each in sandbox.environment.mcp_servers},
            "model": {"compressionThreshold": COMPACTS_AT * min(window / ASSUMED_WINDOW, 1)},
            "modelConfigs": {"customOverrides": list(self._overrides())},
        }

    def _overrides(self) -> Iterator[Json]:
        """For each kind of call: its model, its effort, and a header, since nothing else tells the kinds apart."""
        effort = self.agent.effort
        # This one matches all but the sub-agents' calls, and those that follow stand over it.
        yield _override({"overrideScope": "core"}, "auxiliary", self.side_model)
        yield _override({"isChatModel": True}, "main", self.model, effort)
        for alias in COMPRESSORS:
            yield _override({"model": f"chat-compression-{alias}"}, "compaction", self.model)
        for name in SUB_AGENTS:
            yield _override({"overrideScope": name}, name, self.side_model, None if self.agent.side_model else effort)

    def thread_of(self, headers: Mapping[str, str], request: Json) -> Thread:
        match name := headers.get(THREAD_HEADER):
            case "auxiliary" | "compaction":
                return Thread(name=name, purpose=name)
            case "main":
                return Thread()
        # A sub-agent that the task defines has no header, but has this tool, as all do.
        if not name and '"complete_task"' not in json.dumps(request.get("tools")):
            return Thread()
        # Several of one kind can run at once, each with its own first message.
        opening = contents[:1] if isinstance(contents := request.get("contents"), list) else None
        return Thread(name=f"{name or 'sub-agent'}-{digest(opening)[:8]}")

    def silent_limit(self, steps: Sequence[Step]) -> str | None:
        """Where by its own count the tools' results would not fit, it ends without sending them."""
        replies = [step for step in steps if step.is_turn]
        is_unanswered = replies and replies[-1].tool_calls and not replies[-1].tool_calls[0].result
        return "the model's context is full" if is_unanswered else None


def _override(match: Json, thread: str, model: Model, effort: str | None = None) -> Json:
    config: Json = {"httpOptions": {"headers": {THREAD_HEADER: thread}}}
    thinking: Json = {"thinkingLevel": effort.upper()} if effort else {}
    if "gemini" not in protocols_of(model):
        # Its sampling and thinking are chosen for Gemini, and other providers refuse them.
        config |= dict.fromkeys(("temperature", "topP", "topK"))
        thinking = dict.fromkeys(("thinkingLevel", "thinkingBudget")) | thinking
    elif effort and model.name.startswith("gemini-2"):
        thinking = {"thinkingBudget": THINKING_BUDGETS[effort]}
    config |= {"thinkingConfig": thinking} if thinking else {}
    return {"match": match, "modelConfig": {"model": model.name, "generateContentConfig": config}}


def _mcp(server: McpServer, variables: Mapping[str, str]) -> Json:
    if server.transport == "stdio":
        # It withholds from a server each variable that looks like a secret, unless that is named here.
        return {"command": server.command, "args": server.args, "env": {name: f"${name}" for name in variables}}
    return {"type": "sse" if server.transport == "sse" else "http", "url": server.url, "headers": server.headers}


def _last_events(output: str) -> list[Json]:
    with suppress(ValueError):
        return [json.loads(line) for line in output.rstrip().split("\n")[-2:]]
    return []
