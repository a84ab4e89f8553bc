"""Starts the driver, and answers what it asks: calls go to the gateway, and commands into the sandbox."""

import asyncio
import json
import shlex
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Literal

from pydantic import NonNegativeInt

from tieout.adapters.gateway import catalog
from tieout.adapters.gateway.protocols.base import load_json
from tieout.adapters.harnesses.base import Assignment, HarnessCrashed
from tieout.adapters.harnesses.terminus.agent import TypingHarness
from tieout.adapters.harnesses.terminus.conversation import COMPACTION
from tieout.adapters.harnesses.terminus.terminal import TMUX_ENV, new_socket
from tieout.domain.agent import Installation
from tieout.domain.call import CallFailed, CallStatus
from tieout.domain.records import Json, Record, digest
from tieout.domain.trajectory import MAIN_THREAD, ToolCall
from tieout.sandboxes import toolkit
from tieout.sandboxes.cache import cached, default_cache, run_installer, run_uv
from tieout.sandboxes.process import MAX_OUTPUT_BYTES
from tieout.sandboxes.sandbox import HOME, Sandbox

HARBOR_VERSION = "0.26.0"
DRIVER, REQUIREMENTS = Path(__file__).with_name("driver.py"), Path(__file__).with_name("requirements.txt")
# The driver is given no other variable, and so no key.
DRIVER_ENV = {
    "HARBOR_TELEMETRY": "0",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
}
MAX_FULL_CONTEXTS = 4
"""Turns in a row. Terminus-2 has tried all its remedies twice by then, and would go on trying until the time limit."""
IN_LAST_RESULT = "[Its output is in the result of this step's last command.]"

TMUX_CONFIG = f"""
set -g default-terminal {toolkit.TERMINAL}
set-environment -gu LOCPATH
set-environment -gu LC_ALL
"""
# Harbor would install tmux in the image. This gives it the toolkit's.
TMUX = shlex.join([*(f"{name}={value}" for name, value in TMUX_ENV.items()), *toolkit.command("tmux")])


class Terminus2Options(Record):
    """Under Harbor's names, with Harbor's defaults."""

    parser_name: Literal["json", "xml"] = "json"
    """The format that the model must reply in."""
    enable_summarize: bool = True
    """Whether a history that fills the context is summarised."""
    proactive_summarization_threshold: NonNegativeInt = 8000
    """Summarise once fewer tokens than this are free."""
    interleaved_thinking: bool = False
    """Whether the model's reasoning stays in the history that is sent back to it."""


class Terminus2(TypingHarness):
    Options = Terminus2Options
    takes_extras = True
    _last_turn: str | None = None
    _full_contexts = 0
    _prelude = ""

    def install(self, cache: Path) -> Installation:
        _python(cache)
        return Installation(version=HARBOR_VERSION)

    async def run(self, assignment: Assignment) -> None:
        python = await asyncio.to_thread(_python, default_cache())
        self._prelude = f'tmux() {{ {TMUX} -u -S {new_socket()} -f {HOME}/tmux "$@"; }}\n'
        await assignment.sandbox.shell(f"printf %s {shlex.quote(TMUX_CONFIG)} >{HOME}/tmux")
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
            driver = await asyncio.create_subprocess_exec(
                *(python, "-I", DRIVER),
                stdin=PIPE,
                stdout=PIPE,
                stderr=errors,
                cwd=folder,
                env=DRIVER_ENV | {"HOME": folder},
                limit=MAX_OUTPUT_BYTES,
            )
            assert driver.stdin and driver.stdout
            try:
                while line := await driver.stdout.readline():
                    driver.stdin.write(json.dumps(await self._answer(load_json(line), assignment)).encode() + b"\n")
                status = await driver.wait()
            finally:
                with suppress(ProcessLookupError):
                    driver.kill()
            if status < 0:
                # It runs outside the sandbox, where the agent cannot have sent it a signal.
                raise RuntimeError(f"Harbor's process was ended by signal {-status}")
            if status:
                errors.seek(max(errors.tell() - 500, 0))
                raise HarnessCrashed(f"terminus-2 failed: {errors.read().decode(errors='replace').strip()}")

    async def _answer(self, request: Json, assignment: Assignment) -> Json | None:
        typed = self._typed[self._last_turn]
        match request["kind"]:
            case "start":
                return self._start(assignment)
            case "ask":
                return await self._ask(request["messages"], request["is_turn"], assignment)
            case "run":
                return await _run(assignment.sandbox, self._prelude + request["command"])
            case "parsed":
                self._final_message = str(request["analysis"] or self._final_message)
            case "typing":
                for number, arguments in enumerate(request["commands"], 1):
                    name = f"{(self._last_turn or '')[:8]}-{number}"
                    typed.append(ToolCall(id=name, name="bash_command", arguments=arguments))
            case "typed" if typed:
                # Terminus-2 looks at the terminal once, after a reply's last command.
                self._plain_outputs.add(request["output"])
                results = [IN_LAST_RESULT] * (len(typed) - 1) + [request["output"]]
                typed[:] = [call.model_copy(update={"result": each}) for call, each in zip(typed, results, strict=True)]
        return None

    def _start(self, assignment: Assignment) -> Json:
        assert self.agent.model
        environment = assignment.sandbox.environment
        return {
            "instruction": assignment.instruction,
            "model": self.agent.model.id,
            "context_window": catalog.context_window(self.agent.model),
            "max_output_tokens": catalog.max_output_tokens(self.agent.model),
            "mcp_servers": [each.model_dump(exclude={"headers"}) for each in environment.mcp_servers],
            "skills_dir": environment.skills_dir,
            "options": self.options.model_dump(),
        }

    async def _ask(self, messages: Sequence[Json], is_turn: bool, assignment: Assignment) -> Json | None:
        """None where the context is full."""
        assert assignment.chat
        try:
            call, reply = await assignment.chat.ask(
                messages, thread=MAIN_THREAD if is_turn else COMPACTION, settings=self._settings
            )
        except CallFailed as failure:
            self._full_contexts += is_turn
            if failure.status is CallStatus.CONTEXT_FULL and self._full_contexts < MAX_FULL_CONTEXTS:
                return None
            raise HarnessCrashed(str(failure)) from None
        if is_turn:
            self._last_turn, self._full_contexts = call.id, 0
        return reply.model_dump(include={"message", "reasoning", "truncated"})


async def _run(sandbox: Sandbox, command: str) -> Json:
    process = await sandbox.spawn(toolkit.bash(command), input="")
    result = {"return_code": await process.wait(), "stdout": process.stdout.text, "stderr": process.stderr.text}
    # The sandbox keeps its processes, and would keep a copy of the terminal for each turn.
    process.stdout.data.clear()
    return result


def _python(cache: Path) -> Path:
    description = f"Harbor {HARBOR_VERSION}"

    def fill(folder: Path) -> None:
        run_uv(description, "venv", "--relocatable", "--python", ">=3.12", folder)
        run_uv(description, "pip", "sync", "--python", folder, REQUIREMENTS)
        # Compiles the modules that the driver needs, which are a small part of all that is installed.
        variables = [f"{name}={value}" for name, value in DRIVER_ENV.items()]
        load = f"import runpy; runpy.run_path({str(DRIVER)!r})"
        run_installer(description, "env", *variables, folder / "bin/python", "-I", "-c", load)

    name = f"terminus-2-{HARBOR_VERSION}-{digest(REQUIREMENTS.read_text())[:8]}"
    return cached(cache / "harnesses" / name, description, fill) / "bin/python"
