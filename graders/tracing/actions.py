"""An attempt's tool calls in order, each with the code that it ran."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename

from domain.trajectory import ToolCall
from graders.record import AttemptRecord

INTERPRETERS = r"python[\d.]*|node|Rscript|perl|ruby|(?:ba)?sh"
CALCULATORS = r"python[\d.]*|ipython|node|Rscript|perl|ruby|[gm]?awk|bc|dc|expr|jq|sqlite3|duckdb|datamash|octave"
SCRIPT = re.compile(rf"(?:\b(?:{INTERPRETERS}) +(?:-\w+ +)*|(?<!\S)\./)([\w./-]+\.\w+)|^\s*(?:import|from) (\w+)", re.M)
COMPUTES = re.compile(rf"(?:^|[\s;&|(`/])(?:{CALCULATORS})(?![\w.-])|\$\(\(")
CALCULATING_TOOL = re.compile(r"calc|python|sql|query|code|eval", re.IGNORECASE)
HEREDOC_TO_FILE = re.compile(r"^([^\n]*\b(?:cat|tee)\b[^\n|]*<<-? *['\"]?(\w+)['\"]?[^\n|]*)\n.*?^\2$", re.M | re.S)
FILE_NAME = re.compile(r"[\w-]+\.[A-Za-z]\w{0,7}\b(?!\()")
SAVING = r"\bsave\w*\(|\.to_\w+\(|\.write\w*\(|\bdump\(|Workbook\(|Canvas\(|Template\(|writeFile|['\"][wax]b?['\"]"


@dataclass(frozen=True)
class Action:
    step: int
    call: ToolCall
    typed: str
    """All that the agent wrote in the call."""
    scripts: str
    """The agent's own scripts that it runs, as they then were."""
    runs_unseen_code: bool
    """It runs a script that the record does not hold."""

    @property
    def name(self) -> str:
        return f"step {self.step}"

    @cached_property
    def code(self) -> str:
        """What is run. A file that the command only writes is left out."""
        if self.call.kind in ("read", "write", "search", "web", "agent"):
            return ""
        return HEREDOC_TO_FILE.sub(r"\1", self.call.command or self.typed) + self.scripts

    @cached_property
    def computes(self) -> bool:
        if self.call.kind == "other":
            return bool(CALCULATING_TOOL.search(self.call.name))
        return self.call.kind == "code" or self.runs_unseen_code or bool(COMPUTES.search(self.code))

    @cached_property
    def file_names(self) -> frozenset[str]:
        return frozenset(FILE_NAME.findall(self.code or self.typed))

    def writes(self, path: str) -> bool:
        name = re.escape(basename(path))
        if basename(path) not in self.typed + self.scripts:
            return False
        if self.call.kind == "write":
            targets = [each for key, each in self.call.arguments.items() if "path" in key.lower()]
            return bool(re.search(rf"(?:^|/|File: ){name}$", "\n".join(map(str, targets)) or self.typed, re.MULTILINE))
        by_shell = rf"(?:>|\btee\b|\bsed +-i|\b(?:cp|mv) +\S+|-o|File:)[^\n;&|<]*?(?<![\w.-]){name}(?![\w.-])"
        by_code = rf"(?:{SAVING})[^\n]*{name}|{name}[^\n]*(?:{SAVING})|\w+ *= *[^\n(]*{name}"
        return bool(re.search(by_shell, self.code) or (self.computes and re.search(by_code, self.code)))


async def list_actions(record: AttemptRecord) -> list[Action]:
    actions: list[Action] = []
    for number, step in enumerate(record.result.steps, 1):
        # A call that makes others ends after them, and its result repeats theirs.
        for call in sorted(step.tool_calls, key=lambda call: call.kind == "code"):
            typed = "\n".join(strings(call.arguments))
            actions.append(Action(number, call, typed, "", False))
            scripts = await _scripts_run_by(actions, record) if call.command else {}
            code = "".join(f"\n{text}" for text in scripts.values() if text)
            actions[-1] = Action(number, call, typed, code, None in scripts.values())
    return actions


def strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)
    elif isinstance(value, str | int | float):
        yield str(value)


async def _scripts_run_by(actions: list[Action], record: AttemptRecord) -> dict[str, str | None]:
    """Of the last action, by name, with those that they import. None for one that the record does not hold."""
    found: dict[str, str | None] = {}
    waiting = [actions[-1].code]
    while waiting:
        for script, module in SCRIPT.findall(waiting.pop()):
            name = basename(script) or f"{module}.py"
            if name not in found:
                text = _as_typed(name, actions) or await _as_delivered(name, record)
                found[name] = text or ("" if module else None)
                waiting.append(text)
    return found


def _as_typed(name: str, actions: list[Action]) -> str:
    """Its last whole version, and the edits since."""
    versions = []
    for action in (each for each in reversed(actions) if each.writes(name)):
        bodies = [each[0] for each in HEREDOC_TO_FILE.finditer(action.typed) if name in each[1]]
        if bodies or action.call.kind == "write":
            versions.append(bodies[-1].partition("\n")[2] if bodies else action.typed)
            if (bodies and ">>" not in bodies[-1].partition("\n")[0]) or "content" in action.call.arguments:
                break
    return "\n".join(reversed(versions))


async def _as_delivered(name: str, record: AttemptRecord) -> str:
    files = (digest for path, digest in record.result.files.items() if basename(path) == name)
    return "\n".join([await record.text(digest) or "" for digest in files])
