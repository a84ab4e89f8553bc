"""The check `read`: the attempt took in a source's content. To name or list the file is not enough."""

import asyncio
import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from posixpath import basename

from domain.grading import Verdict
from domain.rubric import Criterion
from domain.task import Task
from domain.trajectory import ToolCall
from graders.checks.base import Check, SourcePath, Ungradable, Unmet, met, validate_source
from graders.documents.document import Corrupt, Document, Unreadable
from graders.documents.kinds import suffix_of
from graders.documents.library import NoSandbox
from graders.record import AttemptRecord

MIN_LINE = 8
MIN_FRAGMENT = 12
"""For a cell or a line that a reader took out. A single word could come from anywhere."""
MAX_LINES = 2000
# Programs that compute on a file, so that their output need not show any line of it.
PROCESSORS = r"[gm]?awk|column|cut|jq|sqlite3|csv\w+|in2csv|xlsx2csv|pdftotext|pandoc|soffice|libreoffice|unzip +-p"
INTERPRETERS = r"python[\d.]*|node|Rscript|perl|ruby|(?:ba)?sh"
OPENERS = (
    r"open|read_\w+|read\.\w+|load_workbook|ExcelFile|Document|Presentation|PdfReader|PdfDocument|ZipFile"
    r"|loadtxt|genfromtxt|readFile\w*|mbox"
)
TIME = r"[\d-]+ [\d:.]+"
FAILED = r"no such file|not found|does not exist|cannot open|can't open|permission denied|<tool_use_error>"


class Read(Check):
    source: SourcePath

    def validate_for(self, task: Task) -> None:
        validate_source(self.source, task)

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        raw = await record.text(record.dataroom[self.source])
        document, refusal = Document(), None
        try:
            document = await record.document(self.source, record.dataroom[self.source])
        except (Corrupt, Unreadable) as error:
            refusal = error
        if shown := await self._first_shown(self._lines(raw, document, record), record):
            return met(f"{shown[0]} shows the content of {self.source}", *shown)
        for step, call in record.tool_calls():
            if call.result is not None and not self._failed(call.result):
                code = await self._code_run_by(call, record)
                if opening := self._opening(call, code, record):
                    return met(f"{step} opens {self.source}", step, opening)
        if isinstance(refusal, NoSandbox) or (isinstance(refusal, Unreadable) and raw is None and self._named(record)):
            raise Ungradable(str(refusal))
        raise Unmet(f"nothing shows that {self.source} was read")

    def _lines(self, raw: str | None, document: Document, record: AttemptRecord) -> list[str]:
        """What a tool may show of the source. A table's header and a sheet's name say nothing of the content."""
        lines = [line for line in map(_squeezed, (raw or "").splitlines()) if len(line) >= MIN_LINE]
        if suffix_of(self.source) in (".csv", ".tsv"):
            header = _squeezed((raw or "").partition("\n")[0])
            lines = [line for line in lines if line != header]
        else:
            # Each tool lays a table out in its own way, so only single cells can be recognised.
            fragments = map(_squeezed, re.split(r"\n| \| ", document.text))
            lines += [each for each in fragments if len(each) >= MIN_FRAGMENT and not re.fullmatch(TIME, each)]
        own = list(dict.fromkeys(line[:200] for line in lines))
        # The start, which is what is most often looked at, and an even sample of the rest.
        sample = own[:MAX_LINES] + own[MAX_LINES :: len(own) // MAX_LINES + 1]
        known = _squeezed(" ".join([record.instruction, *record.dataroom, *document.sheets]))
        return [line for line in sample if line not in known]

    async def _first_shown(self, lines: list[str], record: AttemptRecord) -> tuple[str, str] | None:
        """The first step whose result holds a line that can have come only from this source, and that line."""
        typed, elsewhere = "", None
        for step, call in record.tool_calls():
            typed += " " + _squeezed(" ".join(_strings(call.arguments)))
            result = _squeezed(call.result or "")
            # A line that the agent typed and had echoed back did not come from the file.
            for line in (line for line in lines if line in result and line not in typed):
                if elsewhere is None:
                    elsewhere = await self._other_sources(record)
                if line not in elsewhere:
                    return step, line
        return None

    async def _other_sources(self, record: AttemptRecord) -> str:
        async def text_of(path: str, digest: str) -> str:
            raw = await record.text(digest) or ""
            try:
                return f"{raw} {(await record.document(path, digest)).text}"
            except NoSandbox as error:
                raise Ungradable(str(error)) from None
            except (Corrupt, Unreadable):
                return raw

        others = {path: digest for path, digest in record.dataroom.items() if digest != record.dataroom[self.source]}
        return "\n".join(map(_squeezed, await asyncio.gather(*map(text_of, others, others.values()))))

    def _named(self, record: AttemptRecord) -> bool:
        """Whether a call that named the source had a result, which may have been its content."""
        calls = (call for _, call in record.tool_calls() if call.result)
        return any(basename(self.source) in written for call in calls for written in _strings(call.arguments))

    def _failed(self, result: str) -> bool:
        name = re.escape(basename(self.source))
        lines = [line for line in result.splitlines() if re.search(FAILED, line, re.IGNORECASE)]
        return "ModuleNotFoundError" in result or any(
            re.search(rf"{name}|tool_use_error|command not found|File does not exist", line) for line in lines
        )

    async def _code_run_by(self, call: ToolCall, record: AttemptRecord) -> str:
        """The command, and any script of the agent's own that it runs."""
        code = call.command or ""
        for script in re.findall(rf"(?:\b(?:{INTERPRETERS}) +(?:-\w+ +)*|(?<!\S)\./)([\w./-]+)", code):
            name = basename(script)
            for path, digest in record.result.files.items():
                if basename(path) == name:
                    code += "\n" + (await record.text(digest) or "")
            for _, earlier in record.tool_calls():
                if earlier is call:
                    break
                written = "\n".join(_strings(earlier.arguments))
                if name and name in written and (earlier.kind == "write" or "<<" in written):
                    code += "\n" + written
        return code

    def _opening(self, call: ToolCall, code: str, record: AttemptRecord) -> str | None:
        """The words that open the source, if there are any."""
        has_namesake = sum(basename(path) == basename(self.source) for path in record.dataroom) > 1
        # Where two files have one name, only the path tells them apart.
        path = self.source if "/" in self.source else f"dataroom/{self.source}"
        name = rf"(?<![\w.-]){re.escape(path if has_namesake else basename(path))}(?![\w.-])"
        if call.kind == "read" and re.search(name, arguments := json.dumps(call.arguments, ensure_ascii=False)):
            return arguments
        code = re.sub(r"(?m)^\s*#.*", "", code).replace("\\ ", " ")
        code = re.sub(r"""['"]\s*[,/]\s*['"](?=[^'"\n]*[./])""", "/", code) if "join(" in code else code
        for pattern in re.findall(r"[\w./-]*\*[\w.*-]+", code):
            if fnmatchcase(f"/workspace/dataroom/{self.source}", f"*{pattern}"):
                code = code.replace(pattern, path)
        # A `;` or `|` inside quotes does not end a command. The file's own name may be in quotes.
        one_command = r"""(?:'[^'\n]*'|"[^"\n]*"|[^\n;&|'"])*?(?:['"][^'"\n;&|]*?)?"""
        patterns = [
            rf"(?:^|[;&|(`])\s*(?:{PROCESSORS})\s{one_command}{name}",
            rf"\bcat [^\n;&|]*{name}[^\n;&|>]*\|\s*(?:{PROCESSORS}|{INTERPRETERS})\b",
            rf"\b(?:{INTERPRETERS}) +[\w./-]+ [^\n;&|]*{name}",
        ]
        if re.search(rf"\b(?:{INTERPRETERS})\b|(?<!\S)\./", code):
            variables = re.findall(rf"(\w+)\s*(?:=|\bin\b)[^\n{{]*{name}", code)
            target = "|".join([name, *(rf"(?<![\w'\"./]){variable}(?![\w'\"])" for variable in variables)])
            patterns += [
                rf"\b(?:{OPENERS})\((?:[\w.]*join\([^\n)]*|[^\n),]*)(?:{target})",
                rf"(?:{target})['\"]?\)?\.(?:read_\w+|open)\(",
            ]
        found = (re.search(pattern, code, re.MULTILINE) for pattern in patterns)
        return next((match[0].strip() for match in found if match and " -c " not in match[0][:12]), None)


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
