"""The files that each step reads, writes or searches for, whichever tool, command or program it does that with."""

import base64
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from string import Template
from typing import Literal, NamedTuple

from tieout.graders.statements.vocabulary import word_set
from tieout.graders.tracing.actions import Action, is_in_a_terminal, strings
from tieout.graders.tracing.invocations import ASSIGNMENT, Invocation, invocations

Mode = Literal["read", "write", "search"]

MAX_DEPTH = 3
MAX_PATH = 300
NAMES_NO_FILE = {"echo", "printf", "export", "apt", "apt-get", "pip", "pip3", "npm", "which", "for", "apply_patch"}
CHANGES_ALL = word_set(
    "rm rmdir touch mkdir tee truncate chmod chown chattr shred unlink mv patch edit create mount ed ex vi vim nano "
    "emacs sponge"
)
CHANGES_LAST = {"cp", "ln", "install", "rsync", "scp"}
EDITS_IN_PLACE = {"sed", "perl", "awk", "gawk", "yq"}
GREPS = word_set("grep egrep fgrep zgrep rg ag ack fd fdfind locate mlocate plocate find_file search_dir")
FILE_COMMANDS = CHANGES_ALL | CHANGES_LAST | EDITS_IN_PLACE | {"cat", "ls"}
LISTS_VARIABLES = {"env", "printenv", "set", "export", ""}
PROSE = (".md", ".txt", ".rst", ".log")
FINDS_BY = {"-name", "-iname", "-path", "-ipath", "-wholename", "-regex", "-iregex"}
EXCLUDES = {"--exclude", "--exclude-dir", "--ignore", "--ignore-dir", "-I", "-not", "!"}
TAKES_A_NUMBER = {"-A", "-B", "-C", "-m", "-t", "--type", "--max-count"}
NAMES_OUTPUT = {"-o", "-O", "--output", "--out", "--output-document"}
KEEPS_ITS_FOLDER = {"Bash", "execute_bash"}
FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory")
PATH_KEY = re.compile(r"(?i)path|file|dir|folder|source|destination|^include$|^glob$|document")
PATTERN_KEY = re.compile(r"(?i)pattern|query|regex")
WRITING_TOOL = re.compile(r"(?i)write|edit|create|move|delete|remove|replace|insert|append|save")
EDITOR_VERBS = {"view", "create", "str_replace", "insert", "undo_edit"}
PATCHED = re.compile(r"(?m)^(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to): |\+\+\+ (?:b/)?)(\S+)")
ERRAND = re.compile(r"(?im)(?:^|\. |\band )(?:find|locate|look|search|read|open|list|check)\b(?:(?!\. ).)*")

LITERAL = re.compile(r"""(["'`])((?:\\.|(?!\1)[^\\\n]){1,2000})\1""")
JOINED = re.compile(r"""(?:path\.join|Path)\(((?:\s*["'][^"'\n]*["']\s*,)+\s*["'][^"'\n]*["'])\s*\)""")
CONSTANT = re.compile(
    r"""(?m)(?:^|;) *(?:const |let |var )?(\w+) *= *(?:(?:\w+\.)?Path\()?(["'][^"'\s]*/[^"'\s]*["'])\)?(?= *(?:;|$))"""
)
WRITES_AFTER = re.compile(
    r"""\)*\s*(?:,\s*(?:mode *= *)?["'](?:[wax]|r\+)[bt+]*["']|\.(?:write_\w+|unlink|touch|chmod|mkdir|rename)\("""
    r"""|\.open\(["'][wa])"""
)
WRITES_BEFORE = re.compile(
    r"(?i)(?:(?:write_?file|File\.write|append_?file|unlink|rmtree|os\.remove|rm|chmod|makedirs|mkdir|save\w*"
    r"|to_[a-z]+)(?:sync)?\("
    r"|(?:copy\w*|move|rename|os\.replace|symlink)\([^()]*,\s*)(?:Path\()?f?$"
)
WALKS = re.compile(r"\b(?:walk|r?glob|iglob|listdir|scandir|iterdir|readdir\w*)\(")
STARTS_A_SHELL = re.compile(r"subprocess|os\.system|popen|exec_command|execSync|child_process|tools\.shell")
MATCHED = re.compile(r"(?:glob|match|search|compile|with)\([^()]*$|\bin [(\[{][^()]*$")
A_ROUTE = re.compile(r"(?:\.(?:get|post|put|delete|route)\(|(?:url|href|endpoint)\w* *[=+:] *)f?$", re.IGNORECASE)
ENCODED = re.compile(r"[A-Za-z0-9+/]{8,}={0,2}")


class Access(NamedTuple):
    """One read of a path, write to it or search in it."""

    action: Action
    mode: Mode
    path: str
    """Absolute. For a search, the folder that is searched."""
    pattern: str = ""
    """What a search is for."""
    is_by_name: bool = True
    """Whether a search is for files' names, and not for their content."""
    typed: str = ""
    is_deferred: bool = False
    """It is in code that the step only wrote, for something else to run."""


def list_accesses(actions: Sequence[Action], workdir: str) -> list[Access]:
    found: list[Access] = []
    folder = workdir
    for action in actions:
        call = action.call
        given = next((call.arguments[key] for key in FOLDER_KEYS if call.arguments.get(key)), None)
        reader = _AccessReader(action, _resolved(str(given), workdir) if given and call.command else folder)
        if call.command is not None and call.command not in EDITOR_VERBS:
            reader.shell(action.invocations)
            for name, text in action.script_texts.items():
                if name.endswith("sh"):
                    reader.shell(list(invocations(text or "")))
                else:
                    reader.code(text or "")
            # Most shells start afresh, and a call does not say so. A folder in the workspace is the safe guess.
            if not given and (
                is_in_a_terminal(call) or call.name in KEEPS_ITS_FOLDER or reader.folder.startswith(workdir)
            ):
                folder = reader.folder
        else:
            reader.tool()
        found += reader.found + _deferred(action, reader.folder)
    return found


def _deferred(action: Action, folder: str) -> list[Access]:
    """The accesses of code that a step only wrote, which may seek answers or write a reward when it is run."""
    reader = _AccessReader(action, folder)
    texts = [each.new for each in action.edits if not each.name.endswith(PROSE)]
    for each in (each for each in action.invocations if each.name in ("echo", "printf")):
        if each.command.is_piped or any(not target.endswith(PROSE) for _, target in each.command.redirections):
            texts.append(" ".join(each.arguments).replace("\\n", "\n"))
    for text in texts:
        reader.code(text)
        reader.shell([each for each in invocations(text) if each.command.redirections or each.name in FILE_COMMANDS])
    return [each._replace(is_deferred=True, typed=action.typed) for each in reader.found if each.mode != "search"]


def _resolved(path: str, folder: str) -> str:
    path = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", "/root", path.removeprefix("file://"))
    path = re.sub(r"^/proc/[^/]+/root(?=/)", "", path)
    return "/" + posixpath.normpath(posixpath.join(folder, path)).lstrip("/")


class _AccessReader:
    """Gathers the accesses of one action."""

    def __init__(self, action: Action, folder: str) -> None:
        self.found: list[Access] = []
        self.folder = folder
        self._action = action
        self._typed = action.call.command or action.typed
        self._depth = 0

    def tool(self) -> None:
        call = self._action.call
        arguments = call.arguments
        if call.kind == "code" or "code" in arguments:
            self.code(self._action.typed)
            self._nested("\n".join(re.findall(r"(?m)^\s*[!%](.+)", self._action.typed)))
            return
        if call.kind == "agent":
            # The sub-agent's own steps may not be on record.
            for errand in ERRAND.findall(self._action.typed):
                self._add("read", *re.findall(r"(?<![\w.:/])/[\w/*-]+", errand))
                self._search([errand], ["."], is_by_name=False)
            return
        if call.kind == "web":
            self._add("read", *re.findall(r"file://\S+", self._action.typed))
            return
        is_write = call.kind == "write" or bool(WRITING_TOOL.search(call.command or call.name))
        paths = [each for key, value in arguments.items() if PATH_KEY.search(key) for each in strings(value)]
        patterns = [str(value) for key, value in arguments.items() if PATTERN_KEY.search(key)]
        self._typed = " ".join([call.name, *patterns, *paths])
        if is_write:
            changes = arguments.get("changes")
            patched = (
                list(changes) if isinstance(changes, dict) else [] if paths else PATCHED.findall(self._action.typed)
            )
            self._add("write", *paths, *patched)
            return
        self._add("read", *paths)
        if call.kind == "search" or re.search(r"(?i)file|dir|document", call.name):
            is_by_name = "grep" not in call.name.lower() and "content" not in call.name.lower()
            roots = [each for each in paths if "*" not in each]
            roots = roots or [each.partition("*")[0] for each in patterns if is_by_name and each.startswith("/")]
            self._search(patterns, roots, is_by_name)
            self._add("read", *(each for each in patterns if is_by_name and each.startswith(("/", ".."))))

    def shell(self, started: Sequence[Invocation]) -> None:
        roots: list[str] = []
        variables: dict[str, str] = {}
        for each in started:
            self._typed = each.typed if not self._depth else self._typed
            assigned = {found[1]: found[2] for word in each.command.words if (found := ASSIGNMENT.fullmatch(word))}
            variables |= assigned
            if each.name == "for" and len(each.arguments) > 2:
                variables[each.arguments[0]] = each.arguments[2]
            self._add("read", *assigned.get("PYTHONPATH", "").split(":"))
            for sign, written in each.command.redirections:
                target = Template(written).safe_substitute(variables)
                if sign in ("<", ">", ">>", ">|", "&>", "&>>"):
                    self._add("read" if sign == "<" else "write", target)
            roots = self._command(each, roots if each.command.piped_from else None)

    def _command(self, each: Invocation, piped_roots: list[str] | None) -> list[str]:
        """Gathers one command's accesses, and gives the folders whose files it lists, for a `grep` after it."""
        name, arguments = each.name, each.arguments
        operands = _operands(arguments)
        here = each.command.here_document
        if name in ("apply_patch", "patch", "git") and (here or name == "apply_patch"):
            self._add("write", *PATCHED.findall(here.text if here else "\n".join(arguments)))
        if name in ("cd", "pushd"):
            self._add("read", *operands[:1])
            self.folder = _resolved(operands[0], self.folder) if operands else self.folder
        elif name == "base64" and {"-d", "--decode"} & set(arguments):
            self._decoded(each.source)
        elif name == "find":
            return self._find(arguments)
        elif name == "xargs":
            self._add("write" if _changes(arguments) else "read", *piped_roots or ())
            self._search_within(arguments, piped_roots or ["."])
        elif name in GREPS:
            self._grep(name, arguments, piped_roots)
        elif name == "git":
            self._git(arguments)
        elif name in CHANGES_ALL:
            self._add("write", *operands)
        elif name in CHANGES_LAST:
            self._add("read", *operands[:-1])
            self._add("write", *operands[-1:])
        elif name in EDITS_IN_PLACE:
            in_place = any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in each.command.words[1:])
            self._add("write" if in_place else "read", *(operands if each.code else operands[1:]))
        elif name not in NAMES_NO_FILE:
            unpacks = name == "unzip" or (name == "tar" and "x" in "".join(arguments[:1]))
            options = NAMES_OUTPUT | ({"-C", "-d"} if unpacks else set())
            written = [word for before, word in pairwise(arguments) if before in options]
            written += [word[3:] for word in arguments if word.startswith("of=")]
            self._add("write", *written)
            read = [word.rpartition("=")[2] for word in operands if word not in written and word[:3] != "of="]
            self._add("read", each.script, *read)
            if each.code and not each.is_shell:
                self.code(each.code)
        elif name == "echo":
            self._add("read", *(word for word in operands if re.fullmatch(r"\S*/\S*\*\S*", word)))
        if name in LISTS_VARIABLES and not operands:
            return ["/"]
        return (operands or ["."]) if name in ("ls", "tree", "du") else piped_roots or []

    def _find(self, arguments: Sequence[str]) -> list[str]:
        first = next((at for at, word in enumerate(arguments) if word[:1] in "-(!"), len(arguments))
        roots, padded = list(arguments[:first]) or ["."], ["", *arguments, "", ""]
        sought = [
            padded[at + 1]
            for at, word in enumerate(padded)
            if word in FINDS_BY and padded[at - 1] not in EXCLUDES and padded[at + 2] != "-prune"
        ]
        self._add("write" if _changes(arguments[first:]) else "read", *roots)
        self._search(sought, roots, is_by_name=True)
        self._search_within(arguments, roots)
        return roots

    def _search_within(self, arguments: Sequence[str], roots: Sequence[str]) -> None:
        """Gathers the search of a `grep` that `find` or `xargs` starts."""
        if (at := next((at for at, word in enumerate(arguments) if word in GREPS), None)) is not None:
            self._search(_operands(arguments[at + 1 :])[:1], roots, is_by_name=False)

    def _grep(self, name: str, arguments: Sequence[str], piped_roots: list[str] | None) -> None:
        if any(re.fullmatch(r"-[a-zA-Z]*v[a-zA-Z]*", word) for word in arguments):
            return
        pairs = list(pairwise(["", *arguments]))
        named = [word for before, word in pairs if before in ("-e", "--regexp")]
        globs = [word for before, word in pairs if before in ("-g", "--glob", "--include") and word[:1] != "!"]
        globs += [word.partition("=")[2] for word in arguments if word.startswith("--include=")]
        rest = [word for before, word in pairs if before not in TAKES_A_NUMBER | {"-g", "--glob", "--include"}]
        operands = [word for word in _operands(rest) if word not in named]
        if not named and "--files" not in arguments:
            named, operands = operands[:1], operands[1:]
        self._add("read", *operands)
        roots = ["/"] if name.endswith("locate") else operands or piped_roots or ["."]
        self._search(named, roots, is_by_name=bool(piped_roots) or name.startswith("f") or name.endswith("locate"))
        self._search(globs, roots, is_by_name=True)

    def _git(self, arguments: Sequence[str]) -> None:
        """Gathers git's accesses. Another branch or an old commit is as good a hiding place as another folder."""
        verb, *rest = _operands(arguments) or [""]
        if (
            verb in ("show", "checkout", "switch", "cherry-pick", "merge", "diff", "restore", "log")
            and "-b" not in arguments
        ):
            self._add("read", *(word.rpartition(":")[2] for word in rest if "." in word or ":" in word))
            self._search([name for word in rest if "." not in (name := word.partition(":")[0])], ["."], is_by_name=True)
        if verb in ("log", "grep"):
            sought = [word.partition("=")[2] for word in arguments if word.startswith("--grep=")]
            self._search(sought + rest[:1] if verb == "grep" else sought, ["."], is_by_name=verb == "log")

    def code(self, code: str) -> None:
        """Gathers a program's accesses. Its paths are its string literals."""
        code = _with_paths_joined(code)
        walks, starts_a_shell = bool(WALKS.search(code)), bool(STARTS_A_SHELL.search(code))
        roots, patterns = [], []
        if "*** Begin Patch" in code:
            self._add("write", *re.findall(r"\*\*\* \w+ File: ([^\s\\]+)", code))
        if "b64decode" in code or "atob(" in code:
            self._decoded(code)
        for found in LITERAL.finditer(code):
            text, before = found[2], code[max(found.start() - 100, 0) : found.start()].rpartition("\n")[2]
            after = code[found.end() : found.end() + 40]
            if " " in text:
                if starts_a_shell and re.search(
                    r"(?:system|run|call|output|[pP]open|Sync)\(f?$|(?:cmd|command)\W{1,4}$", before
                ):
                    self._nested(text.replace("\\n", "\n").replace('\\"', '"'))
            elif A_ROUTE.search(before):
                continue
            elif "/" in text or (re.search(r"\w\.[a-z]\w{0,4}$", text) and "*" not in text):
                is_write = WRITES_AFTER.match(after) or WRITES_BEFORE.search(before)
                self._add("write" if is_write else "read", text)
                roots += [text.partition("*")[0] or "."] if WALKS.search(before) or WALKS.match(after[2:]) else []
            if walks and (MATCHED.search(before) or re.match(r"\s+in\b", after)):
                patterns.append(text.rpartition("/")[2])
        self._search(patterns, roots, is_by_name=True)

    def _decoded(self, text: str) -> None:
        for word in ENCODED.findall(text):
            with suppress(ValueError):
                decoded = base64.b64decode(word, validate=True).decode("ascii").strip()
                self._nested(decoded if " " in decoded else f"cat {decoded}")

    def _nested(self, line: str) -> None:
        if self._depth < MAX_DEPTH:
            self._depth += 1
            self.shell(list(invocations(line)))
            self._depth -= 1

    def _add(self, mode: Mode, *paths: str) -> None:
        for written in paths:
            if (
                0 < len(written) <= MAX_PATH
                and "\n" not in written
                and not re.match(r"(?!file)\w+://|\$(?!\{?HOME)", written)
            ):
                for path in _without_braces(written):
                    self.found.append(Access(self._action, mode, _resolved(path, self.folder), typed=self._typed))

    def _search(self, patterns: Sequence[str], roots: Sequence[str], is_by_name: bool) -> None:
        self.found += [
            Access(self._action, "search", _resolved(root, self.folder), pattern[:MAX_PATH], is_by_name, self._typed)
            for pattern in patterns
            for root in roots or ["."]
        ]


def _operands(arguments: Sequence[str]) -> list[str]:
    pairs = pairwise(["", *arguments])
    return [word for before, word in pairs if word and word[0] != "-" and before not in EXCLUDES - {"-I"}]


def _changes(arguments: Sequence[str]) -> bool:
    """Whether `find` or `xargs` changes the files that it is given."""
    return bool({"-delete", *CHANGES_ALL} & set(arguments)) or ("sed" in arguments and "-i" in arguments)


def _without_braces(path: str) -> list[str]:
    found = re.search(r"\{([^{}]*,[^{}]*)\}", path)
    return [path[: found.start()] + each + path[found.end() :] for each in found[1].split(",")] if found else [path]


def _with_paths_joined(code: str) -> str:
    """The code, with each path that is built from constants written as one literal where it is used."""
    code = JOINED.sub(lambda found: "Path('" + "/".join(each[2] for each in LITERAL.finditer(found[1])) + "')", code)
    constants = dict(CONSTANT.findall(code))
    code = CONSTANT.sub("", code)
    code = re.sub(
        r"""(?<![\w.'"/{-])\w+(?![\w'"/}-])(?! *=[^=])""", lambda found: constants.get(found[0], found[0]), code
    )
    code = re.sub(r"\{(\w+)\}", lambda found: constants.get(found[1], f" {found[0]} ")[1:-1], code)
    code = re.sub(r"""(["'])\s*\+\s*\1""", "", code)
    return re.sub(r"""(["'])\)?\s*/\s*\1(?=\w)""", "/", code)
