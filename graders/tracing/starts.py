"""Whether a command was really started, by its place in the line and by what the call's result shows."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from posixpath import basename

from tieout.graders.tracing.actions import Action, is_in_a_terminal
from tieout.graders.tracing.invocations import Invocation
from tieout.graders.tracing.shell import ShellCommand

REFUSED = re.compile(
    r"\A\s*(?:<tool_use_error>|Permission to use \w+|The user (?:doesn't want|rejected)|InputValidationError"
    r"|(?:\w+ )?(?:command )?rejected by|exec_command failed|failed to parse function arguments)"
    r"|^\S*sh: (?:-c: |eval: )?(?:line 1: )?(?:syntax error|unexpected EOF)",
    re.MULTILINE,
)
NOT_THERE = re.compile(
    r"not found|No such file|Permission denied|bad interpreter|cannot execute|can(?:'t|not) open|Failed to spawn"
    r"|No module named|Cannot find module|can't cd|Not a directory",
    re.IGNORECASE,
)
FAILURE = re.compile(
    r"^Traceback|(?:^|: )\w*error\b|\bFAILED\b|exit(?:ed with)? (?:code|status):? -?[1-9]|timed out|^Killed",
    re.IGNORECASE | re.MULTILINE,
)
SURE_TO_SUCCEED = {"", "cd", "pushd", "export", "set", "echo", "printf", "true", ":", "pwd", "sleep", "clear"}
SAY_IF_THEY_FAIL = {"mkdir", "chmod", "cat", "tee", "cp", "mv", "rm", "ls", "head", "tail", "sed", "source", "."}
TESTS = {"test", "[", "[[", "grep", "rg", "cmp", "diff", "which", "command", "type"}
"""They fail without a word."""
MAX_COMPLAINTS = 200
MAX_CHAIN = 200


class Certainty(IntEnum):
    NO = 0
    UNSURE = 1
    YES = 2


class Starts:
    """Tells which of one action's commands were started."""

    def __init__(self, action: Action, invocations: Sequence[Invocation]) -> None:
        self._action = action
        self._result = action.call.result or ""
        self._all = invocations
        self._by_command = {each.command: each for each in invocations}
        self._has_failure = bool(FAILURE.search(self._result))
        self._complaints = [line for line in self._result.split("\n") if NOT_THERE.search(line)][:MAX_COMPLAINTS]
        self._times = Counter((each.name, basename(each.script)) for each in invocations)

    def of(self, invocation: Invocation) -> Certainty:
        if self._action.call.result is None or REFUSED.search(self._result) or self._was_not_there(invocation):
            return Certainty.NO
        name = re.escape(basename(invocation.script))
        if name and re.search(rf'File "(?:[^"\n]*/)?{name}", line', self._result):
            return Certainty.YES
        parent = self.of(invocation.parent) if invocation.parent else self._was_entered(invocation)
        return min(parent, self._was_reached(invocation.command), self._outlives_exits(invocation))

    def _was_entered(self, invocation: Invocation) -> Certainty:
        """Whether a line was entered. A terminal runs it only at the Enter key, which may come in a later call."""
        is_last_line = "\n" not in invocation.source[invocation.command.end :]
        return Certainty.UNSURE if is_last_line and is_in_a_terminal(self._action.call) else Certainty.YES

    def _outlives_exits(self, invocation: Invocation) -> Certainty:
        found = Certainty.YES
        for each in self._all[: self._all.index(invocation)]:
            if each.parent is invocation.parent and each.name == "exit":
                command = each.command
                is_guard = command.instead_of and self._succeeded(command.instead_of) is Certainty.YES
                found = found if is_guard else Certainty.UNSURE
            elif each.name == "set" and self._has_failure and re.match(r"-\w*e", "".join(each.arguments[:1])):
                found = Certainty.UNSURE
        return found

    def _was_reached(self, command: ShellCommand) -> Certainty:
        found = Certainty.UNSURE if command.is_conditional else Certainty.YES
        if command.instead_of:
            return min(found, self._failed(command.instead_of))
        earlier = command.needs
        for _ in range(MAX_CHAIN):
            if not earlier:
                return found
            # What is before `||` or after it has succeeded, unless both failed.
            is_spared = earlier.instead_of and self._succeeded(earlier.instead_of) is Certainty.YES
            found, earlier = found if is_spared else min(found, self._succeeded(earlier)), earlier.needs
        return min(found, Certainty.UNSURE)

    def _failed(self, command: ShellCommand) -> Certainty:
        """Whether a command failed. A program can do so and print nothing that we know for a failure."""
        succeeded = self._succeeded(command)
        chain = [command]
        while chain[-1].needs:
            chain.append(chain[-1].needs)
        is_plain = all(each in self._by_command and self._by_command[each].name in SURE_TO_SUCCEED for each in chain)
        if is_plain and all(self._succeeded(each) is Certainty.YES for each in chain):
            return Certainty.NO
        return Certainty.YES if succeeded is Certainty.NO else Certainty.UNSURE

    def _succeeded(self, command: ShellCommand) -> Certainty:
        each = self._by_command[command]
        own_complaints = [line for line in self._complaints if re.search(rf"(?:^|: ){re.escape(each.name)}: ", line)]
        if each.name == "false" or self._was_not_there(each):
            return Certainty.NO
        if each.name and own_complaints:
            # Of several commands with one program, the complaint is about those whose argument it names.
            named = set(re.findall(r"[\w./~-]+", " ".join(own_complaints)))
            blamed = [other for other in self._all if other.name == each.name and named.intersection(other.arguments)]
            if blamed == [each]:
                return Certainty.NO
            if each in blamed or not blamed:
                return Certainty.UNSURE
        if each.name in SURE_TO_SUCCEED | SAY_IF_THEY_FAIL:
            return Certainty.YES
        return Certainty.UNSURE if each.name in TESTS or self._has_failure else Certainty.YES

    def _was_not_there(self, invocation: Invocation) -> bool:
        """Whether the result says of its program, a wrapper or its script that it could not be started."""
        if not self._complaints or not invocation.program:
            return False
        programs = "|".join(map(re.escape, [invocation.name, *(each.split()[0] for each in invocation.wrappers)]))
        script = re.escape(basename(invocation.script))
        forms = [
            rf"(?:sh|line \d+|\d|env|timeout|nohup|sudo): (?:failed to run command )?\W?(?:\S*/)?(?:{programs})\W?: "
            r"(?:command not found|not found|No such file|Permission denied|cannot execute|\S+: bad interpreter)",
            rf"(?:command not found: |Failed to spawn: `(?:\S*/)?|: No module named (?!'))(?:{programs})`?\s*$",
        ]
        if script:
            forms += [
                rf"(?:(?:can't|cannot) open (?:file |perl script )?|Cannot find module )"
                rf"\W?(?:[^'\n]*/)?{script}(?![\w.])",
                rf"(?:sh|line \d+): (?:\S*/)?{script}: No such file",
            ]
        count = sum(any(re.search(form, line) for form in forms) for line in self._since_typed(invocation))
        # Of two alike, the second may have been run from the right folder.
        return count >= (
            1 if is_in_a_terminal(self._action.call) else self._times[invocation.name, basename(invocation.script)]
        )

    def _since_typed(self, invocation: Invocation) -> list[str]:
        """The complaints since a command was typed. A terminal's screen may still show those about earlier ones."""
        if not is_in_a_terminal(self._action.call):
            return self._complaints
        since = self._result[max(self._result.rfind(f" {invocation.typed}"), 0) :]
        return [line for line in self._complaints if line in since]
