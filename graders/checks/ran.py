"""The check `ran`: a command was really run, and not only named."""

import re
from collections.abc import Iterator
from posixpath import basename
from typing import NamedTuple

from tieout.domain.grading import Evidence, Verdict
from tieout.domain.rubric import Criterion
from tieout.graders.checks.base import MAX_QUOTE, Ungradable, Unmet, met
from tieout.graders.checks.evidence import require_trajectory
from tieout.graders.checks.text import TextSearch
from tieout.graders.phrases import pattern_for
from tieout.graders.record import AttemptRecord
from tieout.graders.tracing.actions import Action
from tieout.graders.tracing.invocations import INTERPRETER, Invocation, invocations
from tieout.graders.tracing.starts import Certainty, Starts
from tieout.graders.tracing.tracer import tracer_of

MAX_CITED = 3
NO, UNSURE, YES = Certainty
ONLY_NAME = re.compile(
    r"echo|printf|ls|ll|which|type|command|whereis|test|\[+|stat|true|:|for|case|function|export|man|"
)
"""Programs that do nothing with their arguments but print or look for them."""
NEVER_RUN = re.compile(
    r"cat|bat|head|tail|less|more|nl|wc|[ef]?grep|rg|sed|diff|cmp|file|du|tree|find|cp|mv|rm|ln|touch|chmod|chown|mkdir"
    r"|cd|tee|tar|zip|git|vim?|nano|\w+sum|pip[\d.]*|uv|apt(-get)?|pgrep|ps|realpath|apply_patch|patch|alias"
    r"|py_compile|compileall|black|ruff|flake8|pyflakes|pylint|mypy|shellcheck"
)
"""Programs that work on their arguments, and run none."""
RUN_THEIR_ARGUMENTS = re.compile(r"pytest|py\.test|unittest|papermill|streamlit")
TAKE_CODE = re.compile(r"[gm]?awk|bc|dc|expr|jq|sqlite3|duckdb|psql")
HAVE_SUBCOMMANDS = re.compile(r"git|pip[\d.]*|uv|apt(-get)?")
SCRIPT = re.compile(r"[\w*]\.(?:py|sh|bash|R|js|mjs|ts|pl|rb|ipynb)\b", re.IGNORECASE)
NO_PROGRAM = re.compile(r"\w\.\w|^\W|\d|/")
"""Where it is no script, what has this in it is a file, an option or a value."""
STARTS_OTHERS = re.compile(r"subprocess|system\(|popen|\bexec\w*\(|runpy|spawn|import_module|\bsource\(|\.main\(")
STRING_OR_COMMENT = re.compile(r"""(?s)("{3}.*?"{3}|'{3}.*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#[^\n]*""")


class RunFinding(NamedTuple):
    certainty: Certainty
    remark: str
    """Why it is not certain that it ran."""
    quote: str = ""


class Ran(TextSearch):
    """The agent really started a matching command."""

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        doubts: dict[Certainty, str] = {}
        require_trajectory(record)
        actions = await tracer_of(record).actions()
        with_commands = {action.step for action in actions if action.call.command}
        for action in actions:
            # Where a tool's code calls the shell, those calls are in the same step.
            if action.step not in with_commands and action.computes and self.find(action.typed):
                doubts.setdefault(UNSURE, f"{action.name} gives it to {action.call.name}, which is not a shell")
            for finding in self._in_action(action) if action.call.command else ():
                if finding.certainty is YES:
                    return met(f"{action.name} ran a command with {self.sought}", action.name, finding.quote)
                doubts.setdefault(finding.certainty, f"{action.name} {finding.remark}")
        if doubt := doubts.get(UNSURE) or next((cut for cut in record.trajectory.cuts if cut.part == "call"), None):
            raise Ungradable(f"nothing shows whether a command with {self.sought} was run: {doubt}")
        raise Unmet(f"no command with {self.sought} was run" + (f": {doubts[NO]}" if doubts else ""))

    def looks_at(self, record: AttemptRecord) -> tuple[Evidence, ...]:
        """The commands that name it, or else the last few."""
        commands = [
            Evidence(source=f"step {number}", quote=found[0][:MAX_QUOTE] if (found := self.find(call.command)) else "")
            for number, step in enumerate(record.result.steps, 1)
            for call in step.tool_calls
            if call.command
        ]
        return tuple(dict.fromkeys([each for each in commands if each.quote] or commands))[-MAX_CITED:]

    def _text_pattern(self, text: str) -> str:
        """A pattern by which `model.py` is not in `old_model.py` or `model.py.bak`, but `python` is in `python3`."""
        start = r"(?<![\w-])" if text[0].isalnum() else ""
        return start + pattern_for(text) + (r"(?!\.?\w)" if re.search(r"\.[A-Za-z]+$", text) else "")

    def _in_action(self, action: Action) -> Iterator[RunFinding]:
        if action.running and action.call.command:
            yield from self._in_code(action.call.command)
            return
        found = list(action.invocations)
        for each in action.invocations:
            if (text := action.script_texts.get(basename(each.script))) and _is_a_shell_script(each, text):
                found += invocations(text, each)
        starts = Starts(action, found)
        for each in found:
            for finding in (*self._in_command(each), *self._in_what_it_runs(each, action), *self._across(each, found)):
                started = starts.of(each) if finding.certainty else YES
                remark = {NO: "has it, and it never started", UNSURE: "has it where it may not have been reached"}
                yield RunFinding(min(finding.certainty, started), remark.get(started, finding.remark), each.typed)
        if self.find(action.call.command or ""):
            yield RunFinding(NO, "has it only in a comment, or in text that it writes")

    def _in_command(self, each: Invocation) -> Iterator[RunFinding]:
        heads, rest = _heads(each), " ".join(each.arguments)
        if any(map(self.find, heads)):
            yield RunFinding(YES, "")
        elif found := self.find(rest):
            yield self._as_an_argument(each, found)
        elif any(self.find(f"{head} {rest}") for head in heads):
            yield RunFinding(YES, "")
        elif found := self.find(each.typed) or self.find(" ".join(each.command.words)):
            if _has_program(each, found):
                yield RunFinding(YES, "")
            elif not (each.code and self.find(each.code)):
                # An assignment, a wrapper's option, or a redirection.
                is_data = each.program and not _may_be_a_program(_whole_words(found))
                yield RunFinding(YES if is_data else NO, "only names it")

    def _as_an_argument(self, each: Invocation, found: re.Match[str]) -> RunFinding:
        words, name = _whole_words(found), each.name
        if "-exec" in each.arguments or name == "xargs":
            return RunFinding(UNSURE, f"hands it to {name}")
        if ONLY_NAME.fullmatch(name):
            return RunFinding(NO, f"only names it, in `{name or each.typed[:40]}`")
        is_subcommand = HAVE_SUBCOMMANDS.fullmatch(name) and not found.start()
        if (
            is_subcommand
            or not _may_be_a_program(words)
            or RUN_THEIR_ARGUMENTS.fullmatch(name)
            or TAKE_CODE.fullmatch(name)
        ):
            return RunFinding(YES, "")
        if NEVER_RUN.fullmatch(name) or (INTERPRETER.fullmatch(name) and not (each.script or each.code)):
            return RunFinding(NO, f"only names it, in `{name}`")
        if each.script and not SCRIPT.search(words):
            return RunFinding(YES, "")
        return RunFinding(UNSURE, f"hands it to {basename(each.script) or name}, which may or may not run it")

    def _in_what_it_runs(self, each: Invocation, action: Action) -> Iterator[RunFinding]:
        """Looks in a command's code, its script, or whatever it is fed or is named by a variable."""
        here = each.command.here_document
        code = each.code or (here.text if here and TAKE_CODE.fullmatch(each.name) else "")
        script = action.script_texts.get(basename(each.script)) or ""
        if code and not each.is_shell:
            yield from self._in_code(code)
        if script and not _is_a_shell_script(each, script):
            remark = f"runs {basename(each.script)}, which has it"
            yield from (RunFinding(min(found.certainty, UNSURE), remark) for found in self._in_code(script))
        is_fed = each.command.piped_from and not (each.script or each.code)
        if is_fed and (INTERPRETER.fullmatch(each.name) or each.name == "xargs") and self._is_piped_to(each):
            yield RunFinding(UNSURE, f"pipes it to {each.name}")
        is_unknown = re.search(r"[$*]", f"{each.name}{basename(each.script)}")
        if is_unknown and (
            self.find(each.source) or ("*" in each.script and SCRIPT.search(self.sought.replace("\\", "")))
        ):
            yield RunFinding(UNSURE, f"runs `{each.typed[:80]}`, which may stand for it")

    def _is_piped_to(self, each: Invocation) -> bool:
        earlier = each.command.piped_from
        while earlier:
            if self.find(" ".join([*earlier.words, earlier.here_document.text if earlier.here_document else ""])):
                return True
            earlier = earlier.piped_from
        return False

    def _in_code(self, code: str) -> Iterator[RunFinding]:
        """Looks in a program in another language than the shell's."""
        live = STRING_OR_COMMENT.sub(lambda found: found[1] or "", code)
        # A list of words, as `subprocess` takes it, is read as a line.
        as_a_line = re.sub(r"""['"], *['"]""", " ", live)
        imported = " ".join(f"{name}.py" for name in re.findall(r"\b(?:import|from) (\w+)", live))
        if self.find(STRING_OR_COMMENT.sub("''", live)) and "__version__" not in live:
            yield RunFinding(YES, "")
        elif found := self.find(live) or self.find(as_a_line):
            if STARTS_OTHERS.search(live) and _may_be_a_program(_whole_words(found)):
                yield RunFinding(UNSURE, "has it in code that starts other programs")
            else:
                is_printed = re.search(r"\bprint\(f?['\"][^'\"\n]*$", found.string[: found.start()][-200:])
                yield RunFinding(NO if is_printed or _may_be_a_program(_whole_words(found)) else YES, "only names it")
        elif self.find(imported):
            yield RunFinding(UNSURE, "imports it")

    def _across(self, each: Invocation, others: list[Invocation]) -> Iterator[RunFinding]:
        """Looks for text that starts at this command's program and ends in a later one, such as `sort | uniq`."""
        line = each.source[each.command.start : each.command.start + 1000]
        found = self.find(line)
        if not found or not found.start() < len(each.typed) < found.end() or not _has_program(each, found):
            return
        end = each.command.start + found.end()
        for last in (other for other in others if other.source is each.source):
            if last.command.start < end <= last.command.end:
                is_inert = ONLY_NAME.fullmatch(last.name) or NEVER_RUN.fullmatch(last.name)
                is_named = is_inert and SCRIPT.search(each.source[last.command.start : end])
                yield RunFinding(NO if is_named else YES, f"only names it, in `{last.name}`")


def _heads(each: Invocation) -> list[str]:
    """What it starts, as it was typed and in the other ways of writing the same."""
    if not each.program:
        return []
    wrappers, script = " ".join(each.wrappers), basename(each.script)
    if each.script == each.program or not each.script:
        heads = [f"{wrappers} {each.program}".strip(), each.program, each.name]
    else:
        heads = [f"{wrappers} {each.program} {each.script}".strip(), f"{each.name} {script}"]
    if wrappers.endswith(" -m"):
        heads += [f"{python} -m {each.program}" for python in ("python", "python3")]
        script = f"{each.program.rpartition('.')[2]}.py"
    same = {"py": ("python", "python3"), "sh": ("bash", "sh")}.get(script.rpartition(".")[2], ())
    return [*heads, *(f"{interpreter} {script}" for interpreter in same)]


def _has_program(each: Invocation, found: re.Match[str]) -> bool:
    """Whether the match starts at the command's program or before it, and goes on into it."""
    at = re.search(rf"(?<![\w=.-]){re.escape(each.name)}(?![\w.-])", found.string) if each.name else None
    first = each.wrappers and found[0].lower().startswith(each.wrappers[0].lower())
    return bool(first or (at and found.start() < at.end() and at.start() < found.end()))


def _whole_words(found: re.Match[str]) -> str:
    before, after = found.string[: found.start()][-200:], found.string[found.end() :][:200]
    return "".join([*re.findall(r"[\w./-]*\Z", before)[:1], found[0], *re.findall(r"\A[\w./-]*", after)]).strip()


def _may_be_a_program(words: str) -> bool:
    return bool(SCRIPT.search(words) or INTERPRETER.match(basename(words)) or not NO_PROGRAM.search(words))


def _is_a_shell_script(each: Invocation, text: str) -> bool:
    return each.is_shell or each.script.endswith(".sh") or bool(re.match(r"#!.*\b(ba)?sh\b", text))
