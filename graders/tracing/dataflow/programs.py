"""Follows the programs of an attempt's actions in order, with the files and variables that they leave each other."""

import re
from collections import ChainMap
from collections.abc import Sequence
from contextlib import suppress
from posixpath import basename

from tieout.graders.tracing.actions import CALCULATORS, Action, is_in_a_terminal, strings
from tieout.graders.tracing.dataflow.arithmetic import VARIABLE, as_python, expansions
from tieout.graders.tracing.dataflow.effects import Effects
from tieout.graders.tracing.dataflow.interpreter import Interpreter
from tieout.graders.tracing.dataflow.terms import Term, choice, literal, literals_in, result
from tieout.graders.tracing.dataflow.values import HOLE, CannotFollow, FileState, Scope, Text, holes_in, steps_left
from tieout.graders.tracing.invocations import ASSIGNMENT, MAX_DEPTH, Invocation, invocations

STEPS_AN_ACTION = 300_000
STEPS_AN_ATTEMPT = 3_000_000
FAILURES = (CannotFollow, SyntaxError, RecursionError, MemoryError, ArithmeticError, LookupError, TypeError, ValueError)
"""A program that Python would refuse, or that would itself fail, fails here in the same ways."""
PYTHON = re.compile(r"i?python[\d.]*|.*\.py")
READS_FILES = re.compile(
    r"(?i)\b(open|read[\w.]*|load\w*|connect|Document|glob)\(|\b([gm]?awk|jq|sqlite3|duckdb|datamash)\b"
)


class Programs:
    def __init__(self) -> None:
        self._files: dict[str, FileState] = {}
        self._drafts: dict[str, str] = {}
        self._prompt: Scope = ChainMap()
        """The variables of a REPL or a notebook."""
        self._shell: Scope = ChainMap()
        self._steps_left = STEPS_AN_ATTEMPT
        self._last = Effects(self._files)
        self._given_up: Effects | None = None

    def follow(self, action: Action) -> Effects:
        """What an action printed and wrote. Give it every action: one that only types a file may feed a later one."""
        steps_left.set(allowed := min(STEPS_AN_ACTION, self._steps_left))
        self._note_typed(action)
        if not action.computes:
            return Effects(self._files)
        if action.running and not action.command.strip():
            # It waits for more of the last one's output.
            return self._last
        effects = self._last = Effects(self._files)
        before = dict(self._files)
        if action.running:
            self._python(action, effects, action.command, self._prompt, echoes=True)
        elif action.call.command is None:
            code = max(strings(action.call.arguments), key=len, default="")
            is_a_calculator = "calc" in action.call.name.lower()
            self._python(
                action, effects, code.replace("^", "**") if is_a_calculator else code, self._prompt, echoes=True
            )
        else:
            self._commands(action, effects, action.invocations)
        # Such as by `> out.txt`, or by a program that could not be followed.
        for name in filter(action.writes, action.data_files):
            if self._files.get(name) is before.get(name) and all(each.name != name for each in action.edits):
                self._files[name] = FileState(name, [choice(effects.terms)])
        self._steps_left -= allowed - max(steps_left.get(), 0)
        return effects

    def _note_typed(self, action: Action) -> None:
        for edit in action.edits:
            self._drafts[edit.name] = edit.applied_to(self._drafts.get(edit.name, ""))
            self._add_typed(edit.name, edit.new, is_whole=edit.old is None)
        for each in action.invocations:
            for sign, path in each.command.redirections if each.name in ("echo", "printf") else ():
                if sign in (">", ">>") and "$" not in (text := " ".join(each.arguments)):
                    self._add_typed(basename(path), text, is_whole=sign == ">")

    def _add_typed(self, name: str, text: str, is_whole: bool) -> None:
        if is_whole or name not in self._files:
            self._files[name] = FileState(name)
        if name.endswith(".json") and is_whole:
            with suppress(*FAILURES):
                Interpreter(Effects({}), {}).run(
                    f"_ = {text}", scope := ChainMap({"true": True, "false": False, "null": None})
                )
                Effects({}).write(self._files[name], "", stored=scope["_"])
                return
        self._files[name].terms += literals_in(text.replace(",", " "))

    def _commands(self, action: Action, effects: Effects, started: Sequence[Invocation], depth: int = 0) -> None:
        by_command = {each.command: each for each in started}
        for each in started:
            script = action.script_texts.get(basename(each.script), "") if each.script else ""
            given = _standard_input(each, by_command.get(each.command.piped_from))  # type: ignore[arg-type]
            self._note_variables(action, effects, each)
            if script is None:
                unseen = Term("unseen", text=f"{each.script}, whose code is not in the record")
                effects.unplaced.append(result([unseen], is_exact=False))
            elif PYTHON.fullmatch(each.name) or (script and "python" in script.partition("\n")[0]):
                if code := script or each.code or given:
                    self._python(action, effects, code, ChainMap(), [each.script, *each.arguments])
                elif is_in_a_terminal(action.call):
                    self._prompt = ChainMap()
                    self._python(action, effects, each.source[each.command.end :], self._prompt, echoes=True)
                    return
            elif module := action.script_texts.get(f"{each.program}.py"):
                self._python(action, effects, module, ChainMap(), [each.program, *each.arguments])
            elif script and (each.is_shell or each.name.endswith(".sh")) and depth < MAX_DEPTH:
                self._commands(action, effects, list(invocations(script)), depth + 1)
            elif code := as_python(each, given):
                self._arithmetic(action, effects, code, each)
            elif script or re.fullmatch(CALCULATORS, each.name):
                self._give_up(action, effects)

    def _note_variables(self, action: Action, effects: Effects, invocation: Invocation) -> None:
        for word in invocation.command.words:
            if found := ASSIGNMENT.fullmatch(word):
                with suppress(ValueError):
                    self._shell[found[1]] = literal(found[2], found[1])
        for code in expansions(invocation.typed):
            self._python(action, effects, code, self._shell, echoes=True)
        if invocation.name in ("echo", "printf") and not invocation.command.is_piped:
            names = VARIABLE.findall(" ".join(invocation.arguments))
            effects.printed += [
                Text(f"{HOLE}\n", (term,)) for name in names if type(term := self._shell.get(name)) is Term
            ]

    def _arithmetic(self, action: Action, effects: Effects, code: str, invocation: Invocation) -> None:
        """Follows shell arithmetic. In `ev=$(bc ...)`, what is printed goes to the variable."""
        count, outer = len(effects.printed), invocation.command.inside
        self._python(action, effects, code, self._shell.new_child(), echoes=invocation.name in ("bc", "expr"))
        if outer and (found := ASSIGNMENT.fullmatch(outer.words[-1] if outer.words else "")):
            for term in holes_in(effects.printed[count:]):
                self._shell[found[1]] = term
                term.original.name = term.original.name or found[1]
            del effects.printed[count:]

    def _python(
        self, action: Action, effects: Effects, code: str, scope: Scope, words: Sequence[str] = (), echoes: bool = False
    ) -> None:
        scripts = ChainMap({name: text for name, text in action.script_texts.items() if text}, self._drafts)
        try:
            Interpreter(effects, scripts, words).run(code.strip("\n"), scope, echoes)
        except FAILURES:
            effects.doubts = 0
            self._give_up(action, effects)

    def _give_up(self, action: Action, effects: Effects) -> None:
        """Lets the output of code that cannot be followed rest on all that it holds or reads."""
        if self._given_up is effects:
            return
        code, self._given_up = action.live_code, effects
        made = [self._files[name] for name in sorted(action.data_files & self._files.keys())]
        inputs = [*literals_in(code), *(each for file in made for each in file.terms)]
        if READS_FILES.search(code):
            inputs.append(Term("read"))
        effects.unplaced.append(result(inputs, is_exact=False))


def _standard_input(invocation: Invocation, before: Invocation | None) -> str | None:
    command = invocation.command
    if command.here_document:
        return command.here_document.text
    if before and before.name in ("echo", "printf"):
        return " ".join(each for each in before.arguments if each not in ("-e", "-n")).replace("\\n", "\n")
    return _standard_input(before, None) if before and before.name == "cat" else dict(command.redirections).get("<<<")
