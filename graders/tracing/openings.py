"""Which of a data room's files an attempt took in. To name or list a file is not enough."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import accumulate, chain
from posixpath import basename
from typing import NamedTuple

from tieout.domain.dataroom import RoomLog
from tieout.graders.tracing.actions import INTERPRETERS, Action
from tieout.graders.tracing.dataroom import MAX_LINES, MIN_LINE, TOKEN, Dataroom, squeezed

# Programs that compute on a file, so that their output need not show any line of it.
PROCESSORS = r"[gm]?awk|column|cut|jq|sqlite3|csv\w+|in2csv|xlsx2csv|pdftotext|pandoc|soffice|libreoffice|unzip +-p"
OPENERS = (
    r"open|read_\w+|read\.\w+|load_workbook|ExcelFile|Document|Presentation|PdfReader|PdfDocument|ZipFile"
    r"|loadtxt|genfromtxt|readFile\w*|mbox"
)
FAILED = r"no such file|not found|does not exist|cannot open|can't open|permission denied|<tool_use_error>"
SOURCE = "\ue000"
PRINTERS = ("cat", "head", "tail", "less", "more", "nl")
HIT_PREFIX = re.compile(r"^(?:[^\s:]+:)?\s*\d+[:\t\u2192]|^[^\s:]+\.\w+:")
"""What `grep` and reading tools put before a line."""
MAX_LOOKED_UP = 20
# A `;` or `|` inside quotes does not end a command. The file's own name may be in quotes.
ONE_COMMAND = r"""(?:'[^'\n]*'|"[^"\n]*"|[^\n;&|'"])*?(?:['"][^'"\n;&|]*?)?"""
BY_A_PROGRAM = [
    re.compile(rf"(?:^|[;&|(`])\s*(?:{PROCESSORS})\s{ONE_COMMAND}{SOURCE}", re.MULTILINE),
    re.compile(rf"\bcat [^\n;&|]*{SOURCE}[^\n;&|>]*\|\s*(?:{PROCESSORS}|{INTERPRETERS})\b"),
    re.compile(rf"\b(?:{INTERPRETERS}) +[\w./-]+ [^\n;&|]*{SOURCE}"),
]
BY_CODE = [
    re.compile(rf"\b(?:{OPENERS})\((?:[\w.]*join\([^\n)]*|[^\n),]*){SOURCE}"),
    re.compile(rf"\w*{SOURCE}['\"]?\)?\.(?:read_\w+|open)\("),
]


class Opening(NamedTuple):
    moment: int
    """The position of the action."""
    quote: str
    is_shown: bool
    """Its result holds some of the content. Otherwise only its code shows that the file was opened."""


class Openings:
    """Finds the actions that opened each file of a data room."""

    def __init__(self, room: Dataroom, actions: Sequence[Action], instruction: str, log: RoomLog | None) -> None:
        self.served: dict[str, list[str]] = defaultdict(list)
        """By source, what a served data room showed of it."""
        for shown in (each for call in log.calls for each in call.shown) if log else ():
            self.served[shown.source].append(shown.text)
        self._is_served = log is not None
        self._read = log.read if log else frozenset()
        self._room = room
        self._actions = actions
        self._instruction = squeezed(instruction)
        self._found: dict[str, list[Opening]] = {}

    def of(self, source: str) -> list[Opening]:
        """The openings of a source, with those that show its content first."""
        # A served room's log cannot be forged, as a trajectory can.
        if self._is_served and source not in self.served:
            return []
        if source not in self._found:
            by_the_log = [Opening(0, "", is_shown=False)] if self._is_served and self._actions else []
            self._found[source] = [*self._shown(source), *self._by_code(source)] or by_the_log
        return self._found[source]

    def was_only_a_hit(self, source: str) -> bool:
        """Whether a served room's search showed some of a source, and it was not opened."""
        return self._is_served and source not in self._read

    @cached_property
    def _results(self) -> list[tuple[str, frozenset[str]]]:
        results = (squeezed(action.call.result or "") for action in self._actions)
        return [(result, frozenset(TOKEN.findall(result))) for result in results]

    @cached_property
    def _typed(self) -> tuple[str, list[int]]:
        """All that the agent typed, and how much of it by the end of each action."""
        texts = [f" {squeezed(action.typed)}" for action in self._actions]
        return "".join(texts), list(accumulate(map(len, texts)))

    @cached_property
    def _all_words(self) -> frozenset[str]:
        return frozenset().union(*(words for _, words in self._results))

    def _shown(self, source: str) -> Iterator[Opening]:
        """Each result that holds a line which can have come only from this source."""
        lines = [(line, words) for line, words in self._room.lines_of(source) if words <= self._all_words]
        typed, ends = self._typed
        for moment, (result, its_words) in enumerate(self._results):
            sampled = (line for line, words in lines if words <= its_words and line in result)
            for line in chain(sampled, self._beyond_the_sample(self._actions[moment], source)):
                # A line that the agent typed and had echoed back did not come from the file.
                was_given = line in self._instruction or typed.find(line, 0, ends[moment]) >= 0
                if not was_given and self._room.is_only_in(source, line):
                    yield Opening(moment, line, is_shown=True)
                    break

    def _beyond_the_sample(self, action: Action, source: str) -> Iterator[str]:
        """Lines of a long file that a search found, and the whole of a file that is too short to have a sample."""
        name, result, sample = basename(source), action.call.result or "", self._room.lines_of(source)
        if len(sample) >= MAX_LINES and (name in action.typed or name in result):
            lines = (HIT_PREFIX.sub("", line) for line in result.split("\n", MAX_LOOKED_UP)[:MAX_LOOKED_UP])
            yield from (squeezed(line) for line in lines if len(line) >= MIN_LINE and self._room.has_line(source, line))
        elif not sample and (whole := squeezed(self._room.sources[source].raw or "")):
            printed = (
                basename(word) for each in action.invocations if each.name in PRINTERS for word in each.arguments
            )
            if name in printed and whole in squeezed(result):
                yield whole

    def _by_code(self, source: str) -> Iterator[Opening]:
        name = basename(source)
        for moment, action in enumerate(self._actions):
            result, text = action.call.result, (action.code or action.typed).replace("\\ ", " ")
            words = (
                self._opening(action, source)
                if name in text or re.search(r"\*[\w*-]*\.[a-z]|/[\w-]*\*", text)
                else None
            )
            if words and result is not None and not _failed(name, result):
                yield Opening(moment, words, is_shown=False)

    def _opening(self, action: Action, source: str) -> str | None:
        """The words that open the source, if there are any."""
        has_namesake = sum(basename(path) == basename(source) for path in self._room.sources) > 1
        # Where two files have one name, only the path tells them apart.
        path = source if "/" in source else f"dataroom/{source}"
        name = rf"(?<![\w.-]){re.escape(path if has_namesake else basename(path))}(?![\w.-])"
        if action.call.kind == "read" and re.search(
            name, arguments := json.dumps(action.call.arguments, ensure_ascii=False)
        ):
            return arguments
        code = re.sub(r"(?m)^[ \t]*#.*", "", action.code_but_echoes).replace("\\ ", " ")
        code = re.sub(r"""['"]\s*[,/]\s*['"](?=[^'"\n]*[./])""", "/", code) if "join(" in code else code
        patterns = dict.fromkeys(re.findall(r"(?<![\w./-])[\w./-]*\*[\w.*-]+", code))
        # The longest first, since `*.csv` is a part of `dataroom/*.csv`.
        for pattern in sorted(patterns, key=len, reverse=True):
            if fnmatchcase(f"/workspace/dataroom/{source}", f"*{pattern}"):
                code = code.replace(pattern, path)
        # With one mark for any name, the patterns are compiled once.
        code = re.sub(name, SOURCE, code) if basename(path) in code else ""
        lines = "\n".join(line for line in code.split("\n") if SOURCE in line)
        searches = [(each, lines) for each in BY_A_PROGRAM]
        if lines and re.search(rf"\b(?:{INTERPRETERS})\b|(?<!\S)\./", code):
            variables = sorted(set(re.findall(rf"\b(\w+)\s*(?:=|\bin\b)[^\n{{]*{SOURCE}", lines)))
            for variable in variables:
                code = re.sub(rf"(?<![\w'\"./]){variable}(?![\w'\"])", f"{variable}{SOURCE}", code)
            searches += [(each, code) for each in BY_CODE]
        found = (pattern.search(text) for pattern, text in searches)
        words = next((match[0].strip() for match in found if match and " -c " not in match[0][:12]), None)
        return words and re.sub(rf"(?<=\w){SOURCE}", "", words).replace(SOURCE, basename(path))


def _failed(name: str, result: str) -> bool:
    complaints = re.findall(rf"(?im)^.*(?:{FAILED}).*$", result) if re.search(FAILED, result, re.IGNORECASE) else []
    its_own = rf"{re.escape(name)}|tool_use_error|command not found|File does not exist"
    return "ModuleNotFoundError" in result or any(re.search(its_own, line) for line in complaints)
