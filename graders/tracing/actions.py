"""An attempt's tool calls in order, each with the code that it ran and the files that it wrote."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from posixpath import basename

from tieout.domain.trajectory import ToolCall
from tieout.graders.record import AttemptRecord
from tieout.graders.tracing import edits
from tieout.graders.tracing.edits import Edit
from tieout.graders.tracing.invocations import Invocation, invocations, unwrapped

INTERPRETERS = r"python[\d.]*|uv run|node|Rscript|perl|ruby|(?:ba)?sh"
CALCULATORS = r"i?python[\d.]*|uv run|node|Rscript|perl|ruby|[gm]?awk|bc|dc|expr|jq|sqlite3|duckdb|datamash|octave"
SCRIPT = re.compile(rf"(?:\b(?:{INTERPRETERS}) +(?:-\w+ +)*|(?<!\S)\./)([\w./-]+\.\w+)|^ *(?:import|from) (\w+)", re.M)
COMPUTES = re.compile(rf"(?:^|[\s;&|(`/])(?:{CALCULATORS})(?![\w.-])|\$\(\(")
CALCULATING_TOOL = re.compile(r"calc|python|sql|query|code|eval", re.IGNORECASE)
DATA_FILE = re.compile(
    r"(?<![\w-])[\w-]+\.(?:[ct]sv|jsonl?|txt|md|html|xls[xm]|docx|pptx|pdf|pkl|pickle|parquet|np[yz]|db|log|out)\b(?!\()"
    r"|(?<=/tmp/)[\w-]+(?![\w./-])"
)
SAVES = re.compile(
    r"\bsave\w*\(|\.to_(?:csv|excel|json|html|pickle|parquet)\(|\.write\w*\(|\bdump\(|Workbook\(|Writer\(|Canvas\("
    r"""|Template\(|writeFile|, *(?:mode=)?['"][wax]b?['"]"""
)
BEFORE_A_TARGET = re.compile(r"""(?:> *|-o +|\b(?:tee|cp +\S+|mv +\S+) [^;&|<]*)['"]?[\w./${}-]*$""")
BEFORE_A_VALUE = re.compile(r"\w *= *(?:[\w.]*(?:Path|join)\()?[^(]*$")
COMMENT = re.compile(r"(?m)(?:^|(?<=\s))#(?: .*|$)")
PROMPT = re.compile(r"^(?:\S*[#$]|>|>>>|\.\.\.) ")
NOISE = re.compile(
    r"(?m)^(?:(?:Chunk ID|Wall time|Process (?:exited|running)|Original token count|Total output lines|Exit code"
    r'|[-dl][-rwxst]{9}|total \d+(?=\n[-dl])| +File "| *(?:Collecting|Downloading|Requirement already) '
    r"|\[\d+ rows x |(?:real|user|sys)\t).*| *\d+(?:\t|\u2192)"
    r"|(?:Exit Code|Signal|Background PIDs|Process Group PGID): [\d, ]+$|L\d+[:-] |<untrusted_context>\n(?:Output: )?"
    r"|</untrusted_context>|<system-reminder>(?s:.{0,5000}?)</system-reminder>)"
)
"""What harnesses, `ls -l`, tracebacks, pip, pandas and `time` print beside the output; and line numbers."""
NEARBY = 200
MAX_SCRIPT = 2**20
ENTER, INTERRUPT = ("Enter", "C-m"), ("C-c", "\x03")


@dataclass(frozen=True)
class Action:
    """One tool call, with what it typed, ran and wrote."""

    step: int
    call: ToolCall
    typed: str
    """All that the agent wrote in the call."""
    command: str
    """What the call itself runs. Text that it only writes to a file is left out."""
    edits: Sequence[Edit]
    invocations: Sequence[Invocation] = ()
    """For a shell call, what each of its commands starts."""
    script_texts: Mapping[str, str | None] = field(default_factory=dict)
    """The agent's own scripts that it runs, by name, as they then were. None for one that the record does not hold."""
    running: str = ""
    """The code of an earlier action, for which it waits or into which it types."""

    @property
    def name(self) -> str:
        return f"step {self.step}"

    @cached_property
    def scripts(self) -> str:
        return "".join(f"\n{text}" for text in self.script_texts.values() if text)

    @property
    def runs_unseen_code(self) -> bool:
        return None in self.script_texts.values()

    @cached_property
    def code(self) -> str:
        return self.running + self.command + self.scripts

    @cached_property
    def code_but_echoes(self) -> str:
        """Its code, without the commands that only print their own words."""
        code = self.code
        for each in self.invocations:
            goes_on = each.command.is_piped or each.command.redirections or "$()" in "".join(each.arguments)
            if each.name in ("echo", "printf") and not goes_on:
                code = code.replace(each.typed, each.name, 1)
        return code

    @cached_property
    def live_code(self) -> str:
        """Its code, without comments. One that is printed was a string, such as a Markdown heading."""
        return COMMENT.sub(lambda found: found[0] if found[0].rstrip("'\")") in self.output else "", self.code)

    @cached_property
    def computes(self) -> bool:
        if self.call.kind == "other":
            return bool(CALCULATING_TOOL.search(self.call.name))
        return self.call.kind == "code" or self.runs_unseen_code or bool(COMPUTES.search(self.code))

    @cached_property
    def output(self) -> str:
        """Its result, less what the harness or the terminal added."""
        lines = NOISE.sub("", self.call.result or "").split("\n")
        if is_in_a_terminal(self.call):
            # An echoed line that is too long for the screen may be broken in the middle of a number.
            lines = [line for line in lines if PROMPT.sub("", line).strip() not in self.typed]
        return "\n".join(lines)

    @cached_property
    def data_files(self) -> frozenset[str]:
        """The names of the data files that it mentions."""
        return frozenset(DATA_FILE.findall(self.code or self.typed))

    def writes(self, path: str) -> bool:
        name, code = basename(path), self.command + self.scripts
        if any(each.name == name for each in self.edits):
            return True
        for found in re.finditer(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", code) if name in code else ():
            before = code[max(found.start() - NEARBY, 0) : found.start()].rpartition("\n")[2]
            after = code[found.end() : found.end() + NEARBY].partition("\n")[0]
            is_saved = self._saves and (SAVES.search(before + after) or BEFORE_A_VALUE.search(before))
            if is_saved or BEFORE_A_TARGET.search(before):
                return True
        return False

    @cached_property
    def _saves(self) -> bool:
        return self.computes and bool(SAVES.search(self.code))


def is_in_a_terminal(call: ToolCall) -> bool:
    return call.command is not None and bool(call.arguments.keys() & {"keystrokes", "chars"})


async def list_actions(record: AttemptRecord) -> list[Action]:
    actions: list[Action] = []
    drafts: dict[str, str] = {}
    last_shell = None
    for number, step in enumerate(record.trajectory.steps, 1):
        for call in _in_order(step.tool_calls):
            action = _action(number, call, drafts)
            for edit in action.edits:
                drafts[edit.name] = edit.applied_to(drafts.get(edit.name, ""))
            if call.command is not None:
                started = list(invocations(call.command))
                action = last_shell = replace(
                    action,
                    invocations=started,
                    script_texts=await _scripts_run_by(started, drafts, record),
                    running=f"{last_shell.code}\n" if last_shell and _goes_on_with(last_shell, call) else "",
                )
            actions.append(action)
    return actions


def strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)
    elif isinstance(value, str | int | float):
        yield str(value)


def _in_order(calls: Sequence[ToolCall]) -> Iterator[ToolCall]:
    # A call that makes others ends after them, and its result repeats theirs.
    for is_typed, group in groupby(sorted(calls, key=lambda call: call.kind == "code"), is_in_a_terminal):
        batch = list(group)
        if not is_typed:
            yield from batch
            continue
        # A terminal may show one command's output only after the next, so a step's commands are taken as one.
        keys = ""
        for call in batch:
            typed = "\n" if (call.command or "").strip() in ENTER else call.command or ""
            keys = keys[: keys.rfind("\n") + 1] if typed.strip() in INTERRUPT else keys + typed
        results = [call.result for call in batch if call.result is not None]
        result = "\n".join(results) if results else None
        yield batch[0].model_copy(update={"arguments": {"keystrokes": keys}, "command": keys, "result": result})


def _action(step: int, call: ToolCall, drafts: Mapping[str, str]) -> Action:
    typed = "\n".join(strings(call.arguments))
    if call.kind in ("read", "write", "search", "web", "agent"):
        return Action(step, call, typed, "", list(edits.by_tool(call.arguments)) if call.kind == "write" else ())
    made, command = edits.by_shell(typed if call.command is None else unwrapped(call.command))
    action = Action(step, call, typed, command, made)
    rewritten = [name for name in drafts if ".replace(" in command and action.writes(name)]
    return replace(action, edits=[*made, *(each for name in rewritten for each in edits.by_code(name, command))])


def _goes_on_with(last: Action, call: ToolCall) -> bool:
    """Whether a call only waits for more of the last one's output, or types at its interpreter's prompt."""
    is_at_a_prompt = (last.call.result or "").rstrip().endswith(">>>")
    return last.computes and is_in_a_terminal(call) and (is_at_a_prompt or not (call.command or "").strip())


async def _scripts_run_by(
    started: Sequence[Invocation], drafts: Mapping[str, str], record: AttemptRecord
) -> dict[str, str | None]:
    """The scripts that are run, imported or started, by name. None for one that the record does not hold."""
    found: dict[str, str | None] = {}
    waiting = [pair for each in started for pair in _named_by(each)]
    for script, module in waiting:
        if (name := basename(script) or f"{module}.py") not in found:
            text = drafts.get(name) or await _as_delivered(name, record)
            found[name] = text or ("" if module else None)
            waiting += SCRIPT.findall(text)
    return found


def _named_by(invocation: Invocation) -> list[tuple[str, str]]:
    """What a command runs, as SCRIPT gives it: pairs of which one is a script, or else the other a module."""
    if invocation.wrappers and invocation.wrappers[-1].endswith(" -m"):
        return [("", invocation.program)]
    # What is sourced only sets the shell up, as `activate` does.
    is_run = re.search(r"\w\.\w+$", invocation.script) and invocation.name not in (".", "source")
    if invocation.script:
        return [(invocation.script, "")] if is_run else []
    if invocation.command.is_piped or invocation.name in ("xargs", "find"):
        here = invocation.command.here_document
        return SCRIPT.findall(invocation.code or (here.text if here else invocation.typed))
    return [] if invocation.is_shell else SCRIPT.findall(invocation.code)


async def _as_delivered(name: str, record: AttemptRecord) -> str:
    files = (digest for path, digest in record.result.files.items() if basename(path) == name)
    return "\n".join([await record.start_of(digest, MAX_SCRIPT) or "" for digest in files])
