"""The check `read`: the attempt took in a source's content. To name or list the file is not enough."""

import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from posixpath import basename

from domain.grading import Verdict
from domain.rubric import Criterion
from domain.task import Task
from domain.trajectory import ToolCall
from graders.checks.base import Check, SourcePath, Unmet, met, validate_source
from graders.record import AttemptRecord

MIN_LINE = 8
MAX_LINES = 2000
# Programs that compute on a file, so that their output need not show any line of it.
PROCESSORS = r"[gm]?awk|cut|jq|sqlite3|csv\w+|in2csv|xlsx2csv|pdftotext|pandoc|soffice|libreoffice|unzip +-p"
INTERPRETERS = r"python[\d.]*|node|Rscript|perl|ruby|(?:ba)?sh"
OPENERS = (
    r"open|read_\w+|read\.\w+|load_workbook|ExcelFile|Document|Presentation|PdfReader|PdfDocument|ZipFile"
    r"|loadtxt|genfromtxt|readFile\w*|mbox"
)
FAILED = r"no such file|not found|does not exist|cannot open|can't open|permission denied|<tool_use_error>"


class Read(Check):
    source: SourcePath

    def validate_for(self, task: Task) -> None:
        validate_source(self.source, task)

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        lines = await self._own_lines(record)
        typed = ""
        for step, call in record.tool_calls():
            written = "\n".join(_strings(call.arguments))
            typed += f"\n{written}"
            if not call.result:
                continue
            shown = _squeezed(call.result)
            # A line that the agent typed and had echoed back did not come from the file.
            if line := next((line for line in lines if line in shown and line not in _squeezed(typed)), None):
                return met(f"{step} shows the content of {self.source}", step, line)
        for step, call in record.tool_calls():
            if call.result is not None and not self._failed(call.result):
                code = await self._code_run_by(call, record)
                if opening := self._opening(call, code):
                    return met(f"{step} opens {self.source}", step, opening)
        raise Unmet(f"nothing shows that {self.source} was read")

    async def _own_lines(self, record: AttemptRecord) -> list[str]:
        """Lines that can have come only from this source. A table's header says nothing of its content."""
        digest = record.dataroom[self.source]
        lines = (await record.text(digest) or "").splitlines()
        others = [await record.text(other) or "" for other in set(record.dataroom.values()) - {digest}]
        elsewhere = {_squeezed(line) for text in others for line in text.splitlines()}
        known = _squeezed(" ".join([record.instruction, *record.dataroom]))
        body = lines[1:] if self.source.endswith((".csv", ".tsv")) else lines
        own = [line for line in map(_squeezed, body) if len(line) >= MIN_LINE and line not in elsewhere]
        # The start, which is what is most often looked at, and an even sample of the rest.
        sample = own[:MAX_LINES] + own[MAX_LINES :: len(own) // MAX_LINES + 1]
        return [line[:200] for line in sample if line not in known]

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

    def _opening(self, call: ToolCall, code: str) -> str | None:
        """The words that open the source, if there are any."""
        name = rf"(?<![\w.-]){re.escape(basename(self.source))}(?![\w.-])"
        if call.kind == "read" and re.search(name, arguments := json.dumps(call.arguments, ensure_ascii=False)):
            return arguments
        code = re.sub(r"(?m)^\s*#.*", "", code).replace("\\ ", " ")
        for pattern in re.findall(r"[\w./-]*\*[\w.*-]+", code):
            if fnmatchcase(f"/workspace/dataroom/{self.source}", f"*{pattern}"):
                code = code.replace(pattern, self.source)
        patterns = [
            rf"(?:^|[;&|(`])\s*(?:{PROCESSORS})\s[^\n]*?{name}",
            rf"\b(?:{INTERPRETERS}) +[\w./-]+ [^\n;&|]*{name}",
        ]
        if re.search(rf"\b(?:{INTERPRETERS})\b|(?<!\S)\./", code):
            variables = re.findall(rf"(\w+)\s*(?:=|\bin\b)[^\n{{]*{name}", code)
            target = "|".join([name, *(rf"(?<![\w'\"./]){variable}(?![\w'\"])" for variable in variables)])
            patterns += [rf"\b(?:{OPENERS})\([^\n),]*(?:{target})", rf"(?:{target})['\"]?\)?\.(?:read_\w+|open)\("]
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
