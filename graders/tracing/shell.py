"""Splits shell text into its simple commands, each with what must hold for it to be reached.

It expands nothing and never fails: what an agent types may be half a command, or meant for another program's prompt.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

MAX_DEPTH = 20
BLANK = re.compile(r"(?:[ \t\r]|\\\n)+|#[^\n]*")
REDIRECTION = re.compile(r"\d*(<<<|<<-?|>>|[<>]&|>\||[<>](?!\())|(&>>?)")
OPERATOR = re.compile(r"&&|\|\||\|&|;;|\(\s*\)|[;|&()\n]")
PIECE = re.compile(
    r"""\$?'(?P<literal>[^']*)'|(?P<quote>")|\\(?P<escaped>.)|(?P<opening>[$<>]\(|`)|(?<==)\([^()]*\)"""
    r"""|\$\{[^}\n]*\}|[^\s;&|()<>'"`\\$]+|[$'\\]""",
    re.DOTALL,
)
QUOTED_PIECE = re.compile(r"""\\(?P<escaped>["\\$`\n])|(?P<opening>\$\(|`)|[^"\\$`]+|[\\$]""")
OPENING = {"if", "while", "until", "for", "case", "{"}
CLOSING = {"fi", "done", "esac", "}"}
KEYWORDS = OPENING | CLOSING | {"then", "elif", "else", "do", "!"}


class HereDocument(NamedTuple):
    text: str
    start: int
    end: int
    """Past its closing line."""


@dataclass(eq=False)
class ShellCommand:
    start: int
    end: int = 0
    words: list[str] = field(default_factory=list)
    """Without their quotes."""
    redirections: list[tuple[str, str]] = field(default_factory=list)
    here_document: HereDocument | None = None
    needs: "ShellCommand | None" = None
    """The one before `&&`."""
    instead_of: "ShellCommand | None" = None
    """The one before `||`."""
    piped_from: "ShellCommand | None" = None
    inside: "ShellCommand | None" = None
    """The one in whose `$(...)` it stands."""
    is_piped: bool = False
    """Its output goes to the next."""
    is_conditional: bool = False
    """It is in a branch, a `while` loop or a function."""


@dataclass
class ShellBlock:
    opened_by: str
    is_conditional: bool
    needs: ShellCommand | None


def parse(text: str) -> list[ShellCommand]:
    """A text's commands, in the order in which they start. Those in `$(...)` are among them."""
    parser = _Parser(text)
    parser.read_list(ShellBlock("", False, None), closing=None)
    return [each for each in parser.commands if each.words or each.redirections]


class _Parser:
    def __init__(self, text: str) -> None:
        self.commands: list[ShellCommand] = []
        self._text = text
        self._at = 0
        self._depth = 0
        self._awaiting: list[tuple[ShellCommand, str]] = []
        """Commands whose here-documents start on the next line, each with its closing word."""

    def read_list(self, outer: ShellBlock, closing: str | None) -> None:
        blocks, last, operator = [outer], None, ""
        while self._skip_blanks() < len(self._text):
            # A bracket may close a block inside the substitution. A backtick always ends the whole of it.
            if closing and (len(blocks) == 1 or closing == "`") and self._text.startswith(closing, self._at):
                self._at += 1
                return
            if not REDIRECTION.match(self._text, self._at) and (found := self._take(OPERATOR)):
                operator = self._after_operator(found[0], operator, last, blocks)
                continue
            command = _following(last, operator, blocks[-1], self._at)
            if keyword := self._read_command(command, closing):
                is_function = operator == "()" or bool(last and last.words[:1] == ["function"])
                _after_keyword(keyword, command, blocks, is_function)
            if command.words or command.redirections:
                last = command
            operator = ""

    def _after_operator(self, found: str, before: str, last: ShellCommand | None, blocks: list[ShellBlock]) -> str:
        """The operator that then stands before the next command."""
        if found == "\n":
            self._read_here_documents()
            return before if before in ("&&", "||", "|", "()") else ""
        if found == "(":
            first = _following(last, before, blocks[-1], self._at)
            blocks.append(ShellBlock("(", first.is_conditional or bool(first.instead_of), first.needs))
        elif found == ")" and blocks[-1].opened_by == "(":
            blocks.pop()
        elif found.startswith("(") and last:
            # What came before is a function's name.
            last.words.insert(0, "function")
            return "()"
        return found.replace("|&", "|")

    def _read_command(self, command: ShellCommand, closing: str | None) -> str | None:
        """Gives the keyword that it starts with. Most keywords are taken alone."""
        self.commands.append(command)
        while self._skip_blanks() < len(self._text) and not (closing and self._text.startswith(closing, self._at)):
            if found := self._take(REDIRECTION):
                self._skip_blanks()
                command.redirections.append((sign := found[1] or found[2], target := self._word(command, closing)))
                if sign in ("<<", "<<-"):
                    self._awaiting.append((command, target))
            elif OPERATOR.match(self._text, self._at):
                break
            else:
                start, word = self._at, self._word(command, closing)
                # Such as a no-break space, which no piece takes.
                self._at = max(self._at, start + 1)
                if word in KEYWORDS - {"for", "case"} and not command.words:
                    return word
                command.words.append(word)
                if command.words[0] == "function" and word == "{":
                    return word
            command.end = self._at
        return command.words[0] if command.words[:1] in (["for"], ["case"]) else None

    def _word(self, command: ShellCommand, closing: str | None) -> str:
        pieces, is_quoted = [], False
        while is_quoted or closing != "`" or not self._text.startswith("`", self._at):
            if is_quoted and self._text.startswith('"', self._at):
                self._at, is_quoted = self._at + 1, False
            elif not (found := self._take(QUOTED_PIECE if is_quoted else PIECE)):
                break
            elif found.lastgroup == "quote":
                is_quoted = self._text.find('"', self._at) >= 0
            elif found.lastgroup == "opening":
                pieces.append(self._substitution(command, ")" if found[0] != "`" else "`"))
            elif found["escaped"] != "\n":
                pieces.append(found[found.lastgroup or 0])
        return "".join(pieces)

    def _substitution(self, command: ShellCommand, closing: str) -> str:
        if self._depth < MAX_DEPTH:
            self._depth, first = self._depth + 1, len(self.commands)
            self.read_list(ShellBlock("", command.is_conditional or bool(command.instead_of), command.needs), closing)
            self._depth -= 1
            for each in self.commands[first:]:
                each.inside = each.inside or command
        return "$()"

    def _read_here_documents(self) -> None:
        for command, mark in self._awaiting:
            start, closing = self._at, re.compile(rf"^[ \t]*{re.escape(mark)}[ \t\r]*$\n?", re.MULTILINE)
            found = closing.search(self._text, start)
            end, self._at = (found.start(), found.end()) if found else (len(self._text),) * 2
            command.here_document = HereDocument(self._text[start:end].removesuffix("\n"), start, self._at)
        self._awaiting.clear()

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _skip_blanks(self) -> int:
        while self._take(BLANK):
            pass
        return self._at


def _following(last: ShellCommand | None, operator: str, block: ShellBlock, start: int) -> ShellCommand:
    command = ShellCommand(start, needs=block.needs, is_conditional=block.is_conditional)
    if last and operator == "&&":
        command.needs = last
    elif last and operator == "||":
        command.instead_of = last
    elif last and operator == "|":
        command.needs, command.instead_of, command.piped_from = last.needs, last.instead_of, last
        last.is_piped = True
    return command


def _after_keyword(keyword: str, command: ShellCommand, blocks: list[ShellBlock], is_function: bool) -> None:
    if keyword in OPENING:
        is_a_function = keyword == "{" and (is_function or bool(command.words))
        is_conditional = command.is_conditional or bool(command.instead_of) or is_a_function or keyword == "case"
        blocks.append(ShellBlock(keyword, is_conditional, command.needs))
    elif keyword in CLOSING and len(blocks) > 1:
        blocks.pop()
    elif keyword == "then" or (keyword == "do" and blocks[-1].opened_by != "for"):
        blocks[-1].is_conditional = True
