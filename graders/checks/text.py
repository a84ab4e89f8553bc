"""The checks `contains`, `ran` and `file`."""

import re
from fnmatch import fnmatchcase
from typing import Self

from pydantic import Field, model_validator

from domain.grading import Verdict
from domain.records import content_digest
from domain.rubric import Criterion
from graders.checks.base import Check, OnDeliverable, Unmet, WorkspacePath, deliverable, met
from graders.documents.document import locate
from graders.phrases import pattern_for
from graders.record import AttemptRecord


class Search(Check):
    text: str | None = Field(default=None, pattern=r"\S")
    """Found in any letter case, and with any white space between its words."""
    pattern: str | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _one_thing_to_find(self) -> Self:
        if (self.text is None) == (self.pattern is None):
            raise ValueError("give either `text` or `pattern`.")
        try:
            self.find("")
        except re.error as error:
            raise ValueError(f"`pattern` is not a regular expression: {error}. Use `text` for plain text.") from None
        return self

    @property
    def sought(self) -> str:
        return f"'{self.text or self.pattern}'"

    def find(self, haystack: str) -> re.Match[str] | None:
        pattern = self.pattern or pattern_for(str(self.text))
        return re.search(pattern, haystack, re.IGNORECASE | re.MULTILINE)


class Contains(Search, OnDeliverable):
    def answer_in(self, instruction: str, criterion: Criterion) -> str | None:
        found = self.find(instruction)
        return repr(found[0][:80]) if found else None

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        content = await self.content(record)
        if found := self.find(content.text):
            locator = locate(content.passages, found.start())
            return met(f"{self.place_at(locator)} contains {self.sought}", self.source, found[0], locator)
        raise self.not_found(content, f"{self.place} does not contain {self.sought}")


class Ran(Search):
    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        for step, call in record.tool_calls():
            # With no result, nothing shows that the command was ever started.
            if call.command and call.result is not None and (found := self.find(call.command)):
                line_start = call.command.rfind("\n", 0, found.start()) + 1
                return met(f"{step} ran a command with {self.sought}", step, call.command[line_start:])
        raise Unmet(f"no command with {self.sought} was run")


class File(Check):
    file: WorkspacePath
    """A path, or a pattern such as `*.xlsx`."""

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        matching = [path for path in record.result.files if fnmatchcase(path, self.file)] or [self.file]
        for path in matching:
            if deliverable(path, record) != content_digest(b""):
                return met(f"{path} was delivered", path, "")
        raise Unmet(f"{matching[0]} is empty")
