"""What each command of a shell line starts: its program, behind any wrappers, and its script or code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile
from posixpath import basename

from tieout.graders.tracing.shell import ShellCommand, parse

MAX_DEPTH = 4
MAX_VARIANTS = 50
SHELLS = r"(?:ba|da|z)?sh"
INTERPRETER = re.compile(rf"i?python[\d.]*|node|Rscript|perl|ruby|{SHELLS}|source|\.")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
WRAPPERS = {
    **dict.fromkeys(("nohup", "exec", "command", "builtin", "setsid", "stdbuf", "busybox", "xvfb-run", "npx"), ""),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "hatch run", "pipx run", "coverage run", "pdb"), ""),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), "-n --name -p --prefix"),
    **dict.fromkeys(
        ("uv run", "uvx"),
        "-w --with --with-requirements --from -p --python --project --directory --extra --group --env-file",
    ),
    "env": "-u -C",
    "sudo": "-u -g",
    "nice": "-n",
    "time": "-f -o",
    "timeout": "-s -k --signal --kill-after",
    "cProfile": "-o -s",
}
"""Programs that start the rest of their line, each with those of its options that take a value."""


@dataclass(eq=False)
class Invocation:
    """One command, with the program that it starts."""

    command: ShellCommand
    source: str
    """The text that the command is in."""
    parent: "Invocation | None"
    """The shell that was given that text."""
    wrappers: list[str] = field(default_factory=list)
    program: str = ""
    script: str = ""
    """The file that an interpreter runs, or that is itself the program."""
    code: str = ""
    """What an interpreter is given in place of a script."""
    arguments: list[str] = field(default_factory=list)

    @property
    def typed(self) -> str:
        return self.source[self.command.start : self.command.end]

    @property
    def name(self) -> str:
        return basename(self.program)

    @property
    def is_shell(self) -> bool:
        return bool(re.fullmatch(rf"{SHELLS}|source|\.|eval", self.name))


def invocations(text: str, parent: Invocation | None = None, depth: int = 0) -> Iterator[Invocation]:
    """A text's commands, with those inside `bash -c '...'`. One in a `for` loop comes once for each value."""
    variables: dict[str, list[str]] = {}
    for command in parse(text):
        _note_variables(command.words, variables)
        for words in _expanded(command.words, variables):
            yield (found := _read(Invocation(command, text, parent), words))
            if found.is_shell and found.code and depth < MAX_DEPTH:
                yield from invocations(found.code, found, depth + 1)


def unwrapped(text: str) -> str:
    """The line inside `bash -lc '...'`, where that is all there is."""
    commands = parse(text) if re.match(r"\S*sh -l?c ", text) else []
    return commands[0].words[2] if len(commands) == 1 and len(commands[0].words) == 3 else text


def _note_variables(words: list[str], variables: dict[str, list[str]]) -> None:
    if words[:1] == ["for"] and words[2:3] == ["in"]:
        variables[words[1]] = words[3 : 3 + MAX_VARIANTS]
    elif all(assigned := [ASSIGNMENT.fullmatch(word) for word in words if word != "export"]):
        # What a substitution gives is not known, so such a variable is left as it is written.
        variables |= {each[1]: [] if "$()" in each[2] else [each[2]] for each in assigned if each}


def _expanded(words: list[str], variables: dict[str, list[str]]) -> Iterator[list[str]]:
    used = {
        name: variables[name] for word in words for pair in VARIABLE.findall(word) if variables.get(name := max(pair))
    }

    def filled(word: str, turn: int) -> list[str]:
        def value(found: re.Match[str]) -> str:
            values = used.get(found[1] or found[2], [found[0]])
            return values[min(turn, len(values) - 1)]

        # A variable that is a whole word may hold several.
        return VARIABLE.sub(value, word).split() if VARIABLE.fullmatch(word) else [VARIABLE.sub(value, word)]

    for turn in range(max(map(len, used.values()), default=1)):
        yield [each for word in words for each in filled(word, turn)]


def _read(found: Invocation, words: list[str]) -> Invocation:
    while words := list(dropwhile(ASSIGNMENT.fullmatch, words)):
        name = basename(words[0])
        wrapper = next((each for each in (" ".join([name, *words[1:2]]), name) if each in WRAPPERS), None)
        if wrapper and not (name == "command" and words[1:2] in (["-v"], ["-V"])):
            found.wrappers.append(wrapper)
            words = _without_options(words[len(wrapper.split()) :], WRAPPERS[wrapper].split())
            if name == "timeout":
                words = words[1:]  # Its duration.
            continue
        found.program, found.arguments = words[0], words[1:]
        if name == "eval":
            found.code, found.arguments = " ".join(words[1:]), []
        elif not INTERPRETER.fullmatch(name):
            found.script = words[0] if "." in name or words[0].startswith("./") else ""
        elif module := _read_interpreter(found):
            found.wrappers.append(f"{name} -m")
            words = module
            continue
        break
    return found


def _read_interpreter(found: Invocation) -> list[str]:
    """Fills in its script or code. With `python -m`, gives the module and its arguments instead."""
    words, is_python = found.arguments, "python" in found.name
    while words and words[0].startswith("-") and words[0] != "-":
        option, *words = words
        if re.fullmatch(r"-[a-zA-Z]*c" if is_python or found.is_shell else r"-[a-z]*[ep]|--eval", option):
            found.code, found.arguments = "".join(words[:1]), words[1:]
            return []
        if is_python and (module := re.fullmatch(r"-[uBIO]*m(.*)", option)):
            return [*filter(None, [module[1]]), *words]
        if option in ("--check", "-c") or (found.is_shell and option == "-n"):
            # It checks the script's syntax, and runs nothing.
            return []
        words = words[bool(re.fullmatch(r"-[WX]" if is_python else r"-[a-z]*o", option)) :]
    given = dict(found.command.redirections)
    if words and words[0] != "-":
        found.script, found.arguments = words[0], words[1:]
    elif found.command.here_document:
        found.code = found.command.here_document.text
    else:
        found.script, found.code = given.get("<", ""), given.get("<<<", "")
    return []


def _without_options(words: list[str], with_values: list[str]) -> list[str]:
    while words and words[0].startswith("-"):
        words = words[2 if words[0] in with_values else 1 :]
    return words
