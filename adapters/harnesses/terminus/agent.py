"""The loop: show the terminal, read a reply, type its commands. It runs outside the sandbox."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from tieout.adapters.gateway import catalog
from tieout.adapters.harnesses.base import EFFORTS, Assignment, Harness, HarnessCrashed
from tieout.adapters.harnesses.terminus import prompts
from tieout.adapters.harnesses.terminus.conversation import TerminusHistory
from tieout.adapters.harnesses.terminus.replies import BadReply, TerminusReply, parse_reply
from tieout.adapters.harnesses.terminus.terminal import Terminal, TerminalClosed
from tieout.adapters.mcp.command import served
from tieout.domain.agent import Agent, Installation
from tieout.domain.call import CallFailed
from tieout.domain.trajectory import Step, ToolCall

VERSION = "1"
"""Raised when a change to the prompts or the loop could change an attempt."""
MAX_SHOWN_BYTES = 10_000
MAX_BAD_REPLIES = 10
"""In a row. Without it, a model that cannot write JSON would be paid to fail until the time limit."""


class TypingHarness(Harness):
    """A harness whose model replies with text to type, so that only the harness knows its commands."""

    api = "chat"
    efforts = EFFORTS

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._settings = {"stream": True} | ({"reasoning_effort": agent.effort} if agent.effort else {})
        self._typed: dict[str | None, list[ToolCall]] = defaultdict(list)
        """The commands of each reply, by the id of its call."""
        self._plain_outputs: set[str] = set()
        """The messages that showed the model its commands' output and nothing else."""
        self._final_message = ""

    async def annotate(self, assignment: Assignment, steps: Sequence[Step]) -> Sequence[Step]:
        """Output becomes each command's result. It stays a message too where the model was shown something else."""
        return [
            step.model_copy(update={"tool_calls": (*step.tool_calls, *self._typed.get(step.call, ()))})
            for step in steps
            if not (step.source == "user" and step.message in self._plain_outputs)
        ]

    def final_message(self, steps: Sequence[Step]) -> str:
        return self._final_message


class Terminus(TypingHarness):
    def install(self, cache: Path) -> Installation:
        return Installation(version=VERSION)

    async def run(self, assignment: Assignment) -> None:
        assert assignment.chat and self.agent.model
        window = catalog.context_window(self.agent.model)
        instruction, sandbox = assignment.instruction, assignment.sandbox
        async with AsyncExitStack() as stack:
            if has_servers := bool(sandbox.environment.mcp_servers):
                instruction += "\n\n" + await stack.enter_async_context(served(sandbox))
            conversation = TerminusHistory(assignment.chat, instruction, self._settings, window)
            terminal = await Terminal.open(sandbox, has_commands=has_servers)
            try:
                # An agent that closes its own terminal has ended its work.
                with suppress(TerminalClosed):
                    await self._work(instruction, conversation, terminal)
            except CallFailed as failure:
                raise HarnessCrashed(str(failure)) from None

    async def _work(self, instruction: str, conversation: TerminusHistory, terminal: Terminal) -> None:
        message = prompts.OPENING.substitute(instruction=instruction, screen=await terminal.new_output())
        confirming, bad_replies = False, 0
        while bad_replies < MAX_BAD_REPLIES:
            call, reply = await conversation.say(message, terminal.screen)
            try:
                if reply.truncated:
                    raise BadReply
                action = parse_reply(reply.message)
            except BadReply as problem:
                message = prompts.CUT_OFF if reply.truncated else prompts.BAD_REPLY.substitute(problem=problem)
                bad_replies += 1
                continue
            bad_replies = 0
            self._final_message = action.analysis or self._final_message
            message = await self._act(call.id, action, terminal)
            if terminal.ended or (action.task_complete and confirming):
                return
            confirming = action.task_complete
            if confirming:
                message = prompts.CONFIRM.substitute(output=message)
        raise HarnessCrashed(f"the model sent {MAX_BAD_REPLIES} replies in a row that could not be used")

    async def _act(self, call: str, action: TerminusReply, terminal: Terminal) -> str:
        """Types the commands, and returns what the model is shown of them."""
        typed = self._typed[call]
        for number, command in enumerate(action.commands, 1):
            if terminal.ended:
                break
            arguments = {"keystrokes": command.keystrokes, "duration": command.seconds}
            # Noted first, so that a command which a limit cuts short is still in the trajectory.
            typed.append(ToolCall(id=f"{call[:8]}-{number}", name="bash_command", arguments=arguments))
            await terminal.type(command.keystrokes, command.seconds)
            typed[-1] = typed[-1].model_copy(update={"result": await terminal.new_output()})
        output = "\n".join(each.result or "" for each in typed) if typed else await terminal.new_output()
        whole = f"Terminal:\n{output}"
        if typed:
            self._plain_outputs.add(whole)
        return "".join(f"Warning: {warning}\n" for warning in action.warnings) + _shortened(whole)


def _shortened(output: str) -> str:
    data, half = output.encode(), MAX_SHOWN_BYTES // 2
    if len(data) <= MAX_SHOWN_BYTES:
        return output
    gap = f"\n[{len(data) - MAX_SHOWN_BYTES} bytes are left out here]\n"
    return data[:half].decode(errors="ignore") + gap + data[-half:].decode(errors="ignore")
