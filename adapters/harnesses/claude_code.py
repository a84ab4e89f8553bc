"""Anthropic's claude-code, unmodified."""

import platform
import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path

from adapters.harnesses.base import Assignment
from adapters.harnesses.native import MOUNT, PATIENCE_MS, NativeHarness
from domain.errors import BadInput
from domain.trajectory import MAIN, Thread
from sandboxes import toolkit
from sandboxes.cache import run_installer, run_uv
from sandboxes.sandbox import HOME

PINNED_SDK = "claude-agent-sdk==0.2.205"
"""The Python package that holds the pinned version. Other versions come from npm, which lists them by number."""


class ClaudeCode(NativeHarness):
    name = "claude-code"
    pinned_version = "2.1.358"
    program = "claude"
    api = "messages"
    searches_through = ("messages",)
    efforts = ("low", "medium", "high", "xhigh", "max")

    def download(self, version: str, folder: Path, downloads: Path) -> None:
        description = f"{self.name} {version}"
        if version == self.pinned_version:
            run_uv(description, "pip", "install", "--no-deps", "--target", downloads, PINNED_SDK)
            (downloads / "claude_agent_sdk/_bundled/claude").rename(folder / self.program)
            return
        npm = shutil.which("npm")
        if not npm:
            raise BadInput(f"{description} comes from npm, which is not installed. Install it, or use `path`.")
        processor = {"aarch64": "arm64"}.get(platform.machine(), "x64")
        package = f"@anthropic-ai/claude-code-linux-{processor}@{version}"
        run_installer(description, npm, "pack", "--pack-destination", downloads, package)
        with tarfile.open(next(downloads.glob("*.tgz"))) as archive:
            archive.extract("package/claude", downloads, filter="data")
        (downloads / "package/claude").rename(folder / self.program)

    async def run(self, assignment: Assignment) -> None:
        program = f"{MOUNT}/{self.program}"
        # An image without glibc cannot start the program by itself.
        found = await assignment.sandbox.shell("type -P bash; compgen -G '/lib*/ld-linux*'")
        bash, *loaders = found.split("\n")
        forbidden = ["AskUserQuestion"] + ([] if assignment.web_search else ["WebSearch", "WebFetch"])
        command = [
            *([program] if any(loaders) else toolkit.with_own_libraries(program)),
            *("--print", "--dangerously-skip-permissions", "--no-session-persistence"),
            *("--model", self.model.name, "--disallowedTools", ",".join(forbidden)),
            # Settings in the workspace would come from the data room, not from the sweep.
            *("--setting-sources", "user"),
            # Otherwise it asks the provider to leave the text of its thinking out.
            *("--thinking-display", "summarized"),
            *(("--effort", self.agent.effort) if self.agent.effort else ()),
        ]
        env = {
            "ANTHROPIC_BASE_URL": await assignment.sandbox.relay(),
            "ANTHROPIC_API_KEY": assignment.gateway_key,
            "CLAUDE_CONFIG_DIR": f"{HOME}/.claude",
            "CLAUDE_CODE_TMPDIR": HOME,
            "CLAUDE_CODE_SHELL": bash,
            # Without it, the program refuses to run as root.
            "IS_SANDBOX": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
            "ENABLE_TOOL_SEARCH": "false",
            "API_TIMEOUT_MS": PATIENCE_MS,
            "CLAUDE_STREAM_IDLE_TIMEOUT_MS": PATIENCE_MS,
        }
        # The gateway serves one model, so side calls must be shaped for that one.
        env |= {f"ANTHROPIC_DEFAULT_{size}_MODEL": self.model.name for size in ("HAIKU", "SONNET", "OPUS")}
        if self.model.context_window:
            env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(self.model.context_window)
        if self.model.max_output_tokens:
            env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(self.model.max_output_tokens)
        await self.run_program(assignment, command, env)

    def thread_of(self, headers: Mapping[str, str]) -> Thread:
        name = headers.get("x-claude-code-agent-id", MAIN)
        match headers.get("x-claude-code-request-class"):
            case "compaction":
                return Thread(name=name, purpose="compaction")
            case "auxiliary":
                return Thread(name=f"{name}/auxiliary", purpose="auxiliary")
        return Thread(name=name)
