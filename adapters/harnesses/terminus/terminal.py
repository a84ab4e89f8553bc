"""A tmux pane in the sandbox, driven over one control-mode connection."""

import asyncio
import re
import shlex
import uuid
from contextlib import suppress
from typing import Self

from tieout.sandboxes import toolkit
from tieout.sandboxes.process import Process
from tieout.sandboxes.protocol import SandboxFailed
from tieout.sandboxes.sandbox import HOME, Sandbox

COLUMNS, ROWS = 160, 40
SCROLLBACK_LINES = 100_000
TMUX_ENV = {
    "LOCPATH": f"{toolkit.MOUNT}/locale",
    "LC_ALL": "C.UTF-8",
    # The empty entry stands for the image's own.
    "TERMINFO_DIRS": f":{toolkit.MOUNT}/terminfo",
}

# Each prompt that is drawn with no input waiting renames the window, which tmux reports at once. The name travels
# with the pane's output, so all that the command printed is on the screen by then.
# Completion and `!` history are off because they would change text that is typed in.
BASHRC = r"""
[ -f ~/.bashrc ] && . ~/.bashrc
set +H
bind 'set disable-completion on' 2>/dev/null
PROMPT_COMMAND='read -t 0 || ((++_prompts))'
PS1='\w\$ \[\ekidle-${_prompts-0}\e\\\]'
"""
SHELL = (
    f"unset LOCPATH LC_ALL TMUX TMUX_PANE; export TERM={toolkit.TERMINAL}; bash --rcfile {HOME}/bashrc -i; "
    r"printf '\033kended\033\\'; read -r _"
)
CONFIG = f"""
set -g default-shell /bin/sh
set -g default-terminal {toolkit.TERMINAL}
set -g history-limit {SCROLLBACK_LINES}
set -g allow-rename on
set -g automatic-rename off
"""


def new_socket() -> str:
    """For a tmux of its own. That of a task's earlier step stays up, with any servers that were started in it."""
    return f"{HOME}/tmux-{uuid.uuid4().hex[:8]}.sock"


class TerminalClosed(Exception):
    """tmux has ended, or has refused a command."""


class Terminal:
    def __init__(self, tmux: Process) -> None:
        self.ended = False
        """The shell has exited."""
        self.screen = ""
        """As it was at the last look."""
        self._tmux = tmux
        self._prompts = 0

    @classmethod
    async def open(cls, sandbox: Sandbox, has_commands: bool = False) -> Self:
        """With `has_commands`, those that we have put into HOME are on its PATH."""
        bashrc = BASHRC + f"PATH=$PATH:{HOME}\n" * has_commands
        await sandbox.shell(
            f"printf %s {shlex.quote(bashrc)} >{HOME}/bashrc; printf %s {shlex.quote(CONFIG)} >{HOME}/tmux"
        )
        tmux = await sandbox.spawn(
            [
                *toolkit.command("tmux"),
                *("-u", "-C", "-S", new_socket(), "-f", f"{HOME}/tmux"),
                *("new-session", "-x", str(COLUMNS), "-y", str(ROWS), "-f", "no-output", SHELL),
            ],
            TMUX_ENV,
        )
        terminal = cls(tmux)
        try:
            await terminal._reply()
            await terminal._wait_for_prompt(after=0, seconds=30)
        except TerminalClosed:
            terminal.ended = True
        if terminal.ended:
            raise SandboxFailed(f"the terminal would not start: {tmux.stderr.text[-500:]}")
        return terminal

    async def type(self, keystrokes: str, seconds: float) -> None:
        """Returns as soon as the shell is back at its prompt, and after `seconds` at the latest."""
        if keystrokes:
            await self._ask(f"send-keys -- {_for_tmux(keystrokes)}")
        await self._wait_for_prompt(after=self._prompts, seconds=seconds)

    async def new_output(self) -> str:
        """What has appeared since the last look, or the whole screen where it was redrawn."""
        everything, _, screen = await self._ask("capture-pane -p -J -S -", "clear-history", "capture-pane -p -J")
        # The last line is shown again, since it was the prompt on which the next command was typed.
        settled = self.screen[: self.screen.rfind("\n") + 1]
        self.screen = screen
        return everything.removeprefix(settled)

    async def _ask(self, *commands: str) -> list[str]:
        """Commands on one line run together, with no output from the pane between them."""
        self._tmux.write(f"{' ; '.join(commands)}\n".encode())
        return [await self._reply() for _ in commands]

    async def _reply(self) -> str:
        while not (line := await self._line()).startswith("%begin "):
            self._notice(line)
        stamp, output = line.removeprefix("%begin "), self._tmux.stdout
        ends = f"%end {stamp}", f"%error {stamp}"
        lines: list[str] = []
        while (line := await self._line()) not in ends:
            # A screen is many lines, and all that have come are taken at once.
            lines += [line, *_take_plain_lines(output.data)]
        text = "\n".join(map(str.rstrip, lines)).rstrip()
        if line == ends[1]:
            raise TerminalClosed(text)
        return text

    async def _wait_for_prompt(self, after: int, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._prompts == after and not self.ended:
                    self._notice(await self._line())

    def _notice(self, line: str) -> None:
        if renamed := re.fullmatch(r"%window-renamed @0 (?:idle-(\d{1,9})|ended)", line):
            self._prompts = int(renamed[1] or self._prompts)
            self.ended |= not renamed[1]

    async def _line(self) -> str:
        output = self._tmux.stdout
        await output.until(lambda data: b"\n" in data)
        length = output.data.find(b"\n")
        if length < 0:
            raise TerminalClosed("tmux has ended")
        line = output.data[:length].decode(errors="replace")
        del output.data[: length + 1]
        return line


def _take_plain_lines(data: bytearray) -> list[str]:
    """The whole lines that come before any which could be tmux's own."""
    if data.startswith(b"%"):
        return []
    length = data.find(b"\n%") + 1 or data.rfind(b"\n") + 1
    lines = data[:length].decode(errors="replace").split("\n")[:-1]
    del data[:length]
    return lines


def _for_tmux(text: str) -> str:
    """Quoted for tmux's parser, in which no octal escape has any further meaning."""
    escaped = re.sub(rb"[^\w ]", lambda byte: b"\\%03o" % ord(byte[0]), text.replace("\0", "").encode())
    return f'"{escaped.decode()}"'
