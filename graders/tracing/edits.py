"""What a tool call typed into files, in each of the ways that agents have of doing so."""

import re
from collections.abc import Iterator
from posixpath import basename
from typing import NamedTuple

from tieout.domain.records import Json
from tieout.graders.tracing.shell import ShellCommand, parse

MAX_SED = 1000
PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update) File: (.+)\n", re.MULTILINE)
SWAP = re.compile(r"\bs([/|#])(.*?)\1(.*?)\1")
QUOTED = r"""('{3}.*?'{3}|"{3}.*?"{3}|'[^'\n]*'|"[^"\n]*")"""
REPLACEMENT = re.compile(rf"\.replace\(\s*(?>{QUOTED}),\s*(?>{QUOTED})", re.DOTALL)


class Edit(NamedTuple):
    """One change to a file's text."""

    name: str
    """The file's, without its folder."""
    old: str | None
    """None where the whole file is written, and empty where it is added to."""
    new: str

    def applied_to(self, text: str) -> str:
        """The text after the edit. What cannot be placed goes at the end, so that nothing that was typed is lost."""
        if self.old is None:
            return self.new
        return text.replace(self.old, self.new) if self.old and self.old in text else f"{text}\n{self.new}"


def by_tool(arguments: Json) -> Iterator[Edit]:
    """The edits of a tool that writes or edits, under any harness's names for its arguments."""

    def argument(among: Json, pattern: str) -> str | None:
        return next((str(each) for key, each in among.items() if re.search(pattern, key, re.IGNORECASE)), None)

    if path := argument(arguments, "path"):
        several = arguments.get("edits")
        for each in several if isinstance(several, list) else [arguments]:
            if isinstance(each, dict):
                yield Edit(basename(path), argument(each, "^old"), argument(each, "^new|content|text") or "")
    # Codex's code mode records a patch by file.
    elif isinstance(changes := arguments.get("changes"), dict):
        for path, change in changes.items():
            if isinstance(change, dict) and "unified_diff" in change:
                yield from _hunks(basename(path), str(change["unified_diff"]))
            elif isinstance(change, dict):
                yield Edit(basename(path), None, str(change.get("content", "")))
    else:
        yield from _by_patch("\n".join(map(str, arguments.values())))


def by_shell(command: str) -> tuple[list[Edit], str]:
    """The edits of a command's here-documents, patches and `sed -i`, and the command without the text it writes."""
    edits: list[Edit] = []
    cuts: list[tuple[int, int, str]] = []
    for each in parse(command):
        name, here, typed = basename("".join(each.words[:1])), each.here_document, command[each.start : each.end]
        if here and name in ("cat", "tee", "apply_patch") and not each.is_piped:
            edits += _by_patch(here.text) if name == "apply_patch" else _written(each, here.text)
            cuts.append((here.start, here.end, ""))
        elif name == "sed" and any(word.startswith("-i") for word in each.words) and len(typed) <= MAX_SED:
            swaps = ([side.replace("\\", "") for side in swap[1:]] for swap in SWAP.findall(typed))
            edits += [Edit(basename(each.words[-1]), *sides) for sides in swaps]
            cuts.append((each.start, each.end, SWAP.sub("", typed)))
    kept, position = [], 0
    for start, end, replacement in sorted(cuts):
        kept += [command[position:start], replacement]
        position = end
    return edits, "".join([*kept, command[position:]])


def _written(command: ShellCommand, text: str) -> list[Edit]:
    """The edit that `cat` or `tee` makes with a here-document."""
    files = [word for word in command.words[1:] if not word.startswith("-")] if command.words[0] == "tee" else []
    targets = [(path, "-a" in command.words) for path in files]
    targets += [(path, sign == ">>") for sign, path in command.redirections if sign in (">", ">>")]
    return [Edit(basename(path), "" if is_added else None, text) for path, is_added in targets[:1]]


def by_code(name: str, code: str) -> list[Edit]:
    """The edits of a program that rewrites a file with `replace`."""
    return [Edit(name, *map(_unquoted, pair)) for pair in REPLACEMENT.findall(code)]


def _unquoted(literal: str) -> str:
    quotes = 3 if literal.startswith(("'''", '"""')) else 1
    return literal[quotes:-quotes].replace("\\n", "\n")


def _by_patch(patch: str) -> Iterator[Edit]:
    pieces = PATCHED_FILE.split(patch)
    for verb, path, diff in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        name = basename(path.strip())
        yield from [Edit(name, None, _side(diff, "+"))] if verb == "Add" else _hunks(name, diff)


def _hunks(name: str, diff: str) -> Iterator[Edit]:
    for hunk in filter(str.strip, re.split(r"(?m)^@@.*\n", diff)):
        yield Edit(name, _side(hunk, "-"), _side(hunk, "+"))


def _side(hunk: str, sign: str) -> str:
    return "\n".join(line[1:] for line in hunk.splitlines() if line[:1] in (sign, " ", ""))
