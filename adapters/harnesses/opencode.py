"""opencode, unmodified."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import field_validator

from tieout.adapters.gateway import catalog
from tieout.adapters.harnesses.base import EFFORTS, Assignment
from tieout.adapters.harnesses.native import MOUNT, NativeHarness, NativeOptions, from_npm
from tieout.domain.environment import McpServer
from tieout.domain.errors import BadInput
from tieout.domain.model import Api, Model
from tieout.domain.records import Json
from tieout.domain.trajectory import MAIN, Thread
from tieout.sandboxes import toolkit
from tieout.sandboxes.sandbox import HOME

CLIENTS: dict[Api, str] = {
    "messages": "@ai-sdk/anthropic",
    "responses": "@ai-sdk/openai",
    "chat": "@ai-sdk/openai-compatible",
}
"""It has one for each of these protocols, so calls need no translation, which would lose signed thinking."""
PURPOSE_HEADER = "x-tieout-purpose"
SUB_AGENTS = ("general", "explore")
USUAL_OUTPUT_TOKENS = 32_000
# At each start it would ask npm for a package that only plugins need. The agent's own shells may use npm as usual.
LAUNCH = f"""
echo 'unset npm_config_offline' >{HOME}/opencode.sh
npm_config_offline=true BASH_ENV=${{BASH_ENV:-{HOME}/opencode.sh}} PATH=$PATH:{MOUNT}/bin exec "$@"
"""


class OpencodeOptions(NativeOptions):
    opencode_config: Json = {}
    """Settings in the form of opencode.json, laid over ours. Models and providers are the sweep's to set."""

    @field_validator("opencode_config")
    @classmethod
    def _keeps_the_gateway(cls, settings: Json) -> Json:
        for key in sorted(settings.keys() & {"provider", "model", "small_model"}):
            raise ValueError(f"`{key}` would lead opencode past the gateway. Set the model up under `models`.")
        return settings


class Opencode(NativeHarness):
    Options = OpencodeOptions
    options: OpencodeOptions
    name = "opencode"
    pinned_version = "1.19.5"
    program = "opencode"
    skills_folder = "$HOME/.config/opencode/skills"
    efforts = EFFORTS

    def download(self, version: str, folder: Path, downloads: Path) -> None:
        # Its grep and glob tools would otherwise try to download ripgrep.
        ripgrep = shutil.which("rg")
        if not ripgrep:
            raise BadInput("opencode needs ripgrep on this machine. Run `sudo apt-get install ripgrep`, or the like.")
        # The baseline build also runs on processors with no AVX2.
        processor = "arm64" if toolkit.is_arm() else "x64-baseline"
        from_npm(f"opencode-linux-{processor}@{version}", "bin/opencode", folder / self.program, downloads)
        for part in ("bin", "ripgrep"):
            (folder / part).mkdir()
        shutil.copy(ripgrep, folder / "ripgrep/rg")
        toolkit.copy_libraries(Path(ripgrep), folder / "ripgrep")
        loader = f"{MOUNT}/ripgrep/loader --library-path {MOUNT}/ripgrep " * (folder / "ripgrep/loader").exists()
        (folder / "bin/rg").write_text(f'#!/bin/sh\nexec {loader}{MOUNT}/ripgrep/rg "$@"\n')
        (folder / "bin/rg").chmod(0o755)

    async def run(self, assignment: Assignment) -> None:
        bash, start = await self.ways_to_start(assignment)
        arguments = ["run", "--format", "json", "--auto", "--title", "task", "--model", f"gateway/{self.model.name}"]
        command = toolkit.bash(LAUNCH, self.name, *start, *arguments)
        settings = _merged(await self._settings(assignment), self.options.opencode_config)
        env = {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "SHELL": bash}
        # Settings in the workspace would come from the data room, not from the sweep.
        for feature in ("AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH", "PROJECT_CONFIG"):
            env[f"OPENCODE_DISABLE_{feature}"] = "1"
        await self.run_program(assignment, command, env)

    async def _settings(self, assignment: Assignment) -> Json:
        reached = {"baseURL": f"{await assignment.sandbox.relay()}/v1", "apiKey": assignment.gateway_key}
        # Nothing else in a request says that it is for a summary.
        providers = {
            name: _provider(self.model, self.agent.effort, reached, purpose)
            for name, purpose in (("gateway", "work"), ("compaction", "compaction"))
        }
        agents = {"compaction": {"model": f"compaction/{self.model.name}"}}
        if side := self.agent.side_model:
            providers["side"] = _provider(side, None, reached, "work")
            agents |= {name: {"model": f"side/{side.name}"} for name in SUB_AGENTS}
        return {
            "autoupdate": False,
            "share": "disabled",
            "snapshot": False,
            "mcp": {each.name: _mcp(each) for each in assignment.sandbox.environment.mcp_servers},
            "permission": {"*": "allow", "question": "deny", "webfetch": "deny", "websearch": "deny"},
            "provider": providers,
            "agent": agents,
        }

    def has_finished(self, output: str) -> bool:
        """It exits with 1 after any error, even a full context that it then compacted."""
        with suppress(ValueError, LookupError, TypeError):
            last = json.loads(output.rstrip().rpartition("\n")[2])
            return bool(last["type"] == "step_finish" and last["part"]["reason"] == "stop")
        return False

    def thread_of(self, headers: Mapping[str, str], request: Json) -> Thread:
        name = headers.get("x-session-affinity", "sub-agent") if "x-parent-session-id" in headers else MAIN
        return Thread(name=name, purpose="compaction" if headers.get(PURPOSE_HEADER) == "compaction" else "work")


def _provider(model: Model, effort: str | None, reached: Json, purpose: str) -> Json:
    api: Api = next((each for each in CLIENTS if each in model.api), "chat")
    # With a context of 0 it compacts only when the provider says that the context is full.
    limit = {
        "context": catalog.context_window(model) or 0,
        "output": catalog.max_output_tokens(model) or USUAL_OUTPUT_TOKENS,
    }
    entry: Json = {"limit": limit, "modalities": {"input": ["text"], "output": ["text"]}}
    if catalog.can_see(model):
        entry["modalities"]["input"] += ["image", "pdf"]
    if effort:
        entry |= {"reasoning": True, "options": _effort(api, effort)}
    options = reached | {"timeout": False, "headers": {PURPOSE_HEADER: purpose}}
    return {"npm": CLIENTS[api], "options": options, "models": {model.name: entry}}


def _merged(under: Json, over: Json) -> Json:
    both = (key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict))
    return under | over | {key: _merged(under[key], over[key]) for key in both}


def _mcp(server: McpServer) -> Json:
    if server.transport == "stdio":
        return {"type": "local", "command": [server.command, *server.args]}
    return {"type": "remote", "url": server.url, "headers": server.headers, "oauth": False}


def _effort(api: Api, effort: str) -> Json:
    if api == "messages":
        return {"effort": effort, "thinking": {"type": "adaptive", "display": "summarized"}}
    return {"reasoningEffort": effort}
