"""The harnesses that run one shell line, or nothing: `command`, `oracle` and `nop`."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from tieout.adapters.harnesses.base import Assignment, Harness, HarnessCrashed, ModelUse
from tieout.adapters.tasks.files import digest_files, list_files
from tieout.domain.agent import Installation
from tieout.domain.errors import BadInput
from tieout.domain.records import Json, Record, digest
from tieout.domain.trajectory import Step, Thread, ToolCall
from tieout.domain.variables import gateway_variables
from tieout.sandboxes.process import Process

SIDE_MODEL = "side-model"
"""What a user's agent calls its second model, whose own name may be the same as that of the first."""
AGENT = "/agent"
SOLUTION = "/solution"
VERSION = "1"
"""Raised when a change to these harnesses could change an attempt."""


class Nop(Harness):
    """Does nothing: the floor that any agent should beat."""

    model_use: ClassVar[ModelUse] = "none"

    def install(self, cache: Path) -> Installation:
        return Installation(version=VERSION)

    async def run(self, assignment: Assignment) -> None:
        pass


class ShellLine(Nop):
    """A harness that runs one line of shell.

    The run is one step of the trajectory, and its standard output is the final message.
    """

    _line = ""
    _starting: asyncio.Task[Process] | None = None
    _process: Process | None = None

    async def run_line(self, assignment: Assignment, line: str, env: Mapping[str, str]) -> None:
        self._line = self._line or line
        # The line can print, and reach a limit, before `spawn` returns. `annotate` needs its process even then.
        self._starting = asyncio.create_task(
            assignment.sandbox.spawn(["bash", "-c", line], env, input=assignment.instruction)
        )
        self._process = await asyncio.shield(self._starting)
        if status := await self._process.wait():
            raise HarnessCrashed(f"the command exited with status {status}: {self._process.stderr.text[-500:].strip()}")

    async def annotate(self, assignment: Assignment, steps: Sequence[Step]) -> Sequence[Step]:
        if not self._starting:
            return steps
        self._process = await self._starting
        await self._process.finish()
        output = self._process.stdout.text + self._process.stderr.text
        call = ToolCall(id="command", name="shell", arguments={"command": self._line}, result=output)
        return [*steps, Step(source="agent", tool_calls=(call,), time=datetime.now(UTC))]

    def final_message(self, steps: Sequence[Step]) -> str:
        return self._process.stdout.text.strip() if self._process else ""


class Oracle(ShellLine):
    """Runs the task's reference solution."""

    needs_solution = True

    async def run(self, assignment: Assignment) -> None:
        script = f"{SOLUTION}/solve.sh"
        # Graders need the script's own commands, which its name does not tell.
        self._line = await assignment.sandbox.shell(f'printf %s "$(<{script})"')
        await self.run_line(assignment, script, {})


class CommandOptions(Record):
    command: str = Field(min_length=1)
    """The line to run under bash, with the instruction on standard input."""
    mount: Path | None = None
    """Your agent's code. A copy of it appears read-only as `/agent`."""


class Command(ShellLine):
    """Runs a user's own agent."""

    Options = CommandOptions
    options: CommandOptions
    model_use = "optional"
    searches_through = ("messages", "responses")
    takes_side_model = True

    def install(self, cache: Path) -> Installation:
        mount = self.options.mount
        if not mount:
            return Installation(version=VERSION)
        if not mount.is_dir():
            raise BadInput(f"mount {mount} is not a folder. Give the folder that holds your agent.")
        content = digest(digest_files(list_files(mount)))
        return Installation(version=VERSION, mounts={AGENT: str(mount.resolve())}, content=content)

    async def run(self, assignment: Assignment) -> None:
        env: dict[str, str] = {}
        if self.agent.model:
            env = gateway_variables(await assignment.sandbox.relay(), assignment.gateway_key, self.agent.model.name)
        if self.agent.side_model:
            env["SIDE_MODEL"] = SIDE_MODEL
        await self.run_line(assignment, self.options.command, env)

    def thread_of(self, headers: Mapping[str, str], request: Json) -> Thread:
        is_aside = self.agent.side_model and request.get("model") == SIDE_MODEL
        return Thread(name="side", purpose="auxiliary") if is_aside else Thread()
