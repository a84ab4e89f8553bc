"""The checks `contains` and `file`."""

import re
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from tieout.domain.grading import Verdict
from tieout.domain.records import content_digest
from tieout.domain.rubric import Criterion
from tieout.graders.checks.base import MAX_QUOTE, Check, OnDeliverable, Unmet, WorkspacePath, deliverable, met
from tieout.graders.documents.document import locate
from tieout.graders.documents.kinds import suffix_of
from tieout.graders.phrases import pattern_for, without_markup
from tieout.graders.record import AttemptRecord

WORD_START = r"(?-i:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
"""Only for the Latin alphabet, since some scripts put no space between words. `adjEBITDA` is two."""
NUMBER_START, NUMBER_END = r"(?<!\d)(?<!\d\.)(?!(?<=\d,)\d{3})", r"(?!\d|\.0*[1-9]|,\d{3})"
WITHDRAWN = re.compile(r"(?<!~)~~[^~\n]{1,500}~~|<!--.{0,5000}?-->", re.DOTALL)
"""What Markdown shows as struck out, or not at all."""
FORBIDS = re.compile(r"\[\^|\(\?<?!")
"""Such a pattern may be there to rule markup out, so it gets the text only as it is written."""


class TextSearch(Check):
    """A check that looks for some words, or for a regular expression."""

    text: str | None = Field(default=None, pattern=r"\S")
    """Words to find, in any letter case, with any white space between them, and any style of quote mark or hyphen."""
    pattern: str | None = Field(default=None, min_length=1)
    """In place of `text`, a Python regular expression. It ignores letter case, and `^` and `$` match at each line."""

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
        return self._compiled.search(haystack)

    def _text_pattern(self, text: str) -> str:
        """A pattern that finds the text where a word starts, and not as part of another number."""
        start = NUMBER_START if text[0].isdigit() else WORD_START if re.match("[A-Za-z]", text) else ""
        end = r"0*(?!\d)" if re.search(r"\d\.\d+$", text) else NUMBER_END if text[-1].isdigit() else ""
        return start + pattern_for(text) + end

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern or self._text_pattern(str(self.text).strip()), re.IGNORECASE | re.MULTILINE)


class Contains(TextSearch, OnDeliverable):
    """A deliverable holds some words."""

    def _text_pattern(self, text: str) -> str:
        """The same pattern, but two words may be hyphenated, as they are before a noun."""
        return re.sub(r"(?<=[a-zA-Z\]])\\s\+(?=[a-zA-Z])", lambda _: r"(?:\s+|-)", super()._text_pattern(text))

    def answer_in(self, instruction: str, criterion: Criterion) -> str | None:
        found = self.find(instruction)
        return repr(found[0][:80]) if found else None

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        content = await self.content(record)
        text = content.text
        if self.text and (not self.file or suffix_of(self.file) == ".md"):
            text = WITHDRAWN.sub(lambda found: re.sub(r".", " ", found[0]), text)
        if found := self.find(text):
            offset = found.start()
        elif found := self._find_as_shown(text, record):
            line = found.string.count("\n", 0, found.start())
            offset = len(content.text) - len(content.text.split("\n", line)[-1])
        else:
            raise self.not_found(content, f"{self.place} does not contain {self.sought}")
        reason = f"{self.place_at(locate(content.passages, offset))} contains {self.sought}"
        evidence = self.cite(content, offset, offset + len(found[0]))
        # Without its markup it is spelt otherwise, and only its line is known.
        evidence = evidence if self.path else evidence.model_copy(update={"quote": found[0][:MAX_QUOTE]})
        return Verdict(credit=1, reason=reason, evidence=(evidence,))

    def _find_as_shown(self, text: str, record: AttemptRecord) -> re.Match[str] | None:
        if FORBIDS.search(self.pattern or ""):
            return None
        return self.find(record.once(("shown", self.file, self.path, bool(self.text)), lambda: without_markup(text)))


class File(Check):
    """A file was delivered, and is not empty."""

    file: WorkspacePath
    """A path, or a pattern such as `*.xlsx`."""

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        # Of those that were not collected, one that is over a limit may be the file that was asked for.
        skipped = sorted(record.result.skipped, key=lambda path: not record.result.exceeded(path))
        matching = [path for path in (*record.result.files, *skipped) if fnmatchcase(path, self.file)] or [self.file]
        for path in matching:
            if deliverable(path, record) != content_digest(b""):
                return met(f"{path} was delivered", path, "")
        raise Unmet(f"{matching[0]} is empty")
