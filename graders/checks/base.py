"""What a check is, and how one finds its part of the deliverables."""

import posixpath
import re
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AfterValidator

from tieout.domain.errors import BadInput, suggest
from tieout.domain.grading import Evidence, Verdict
from tieout.domain.records import Record, text_or_json
from tieout.domain.rubric import Criterion
from tieout.domain.task import Task
from tieout.domain.tracing import FINAL_MESSAGE
from tieout.graders.checks.embedded_json import json_in, parse_within_limit, span_of
from tieout.graders.documents.document import Corrupt, Document, Part, Unreadable, position, some
from tieout.graders.documents.text_tables import tables_in
from tieout.graders.record import AttemptRecord

MAX_QUOTE = 300


class NoCredit(Exception):
    """Why a check gives no credit, with any places that it looked at."""

    def __init__(self, reason: str, *evidence: Evidence) -> None:
        super().__init__(reason)
        self.evidence = evidence


class Unmet(NoCredit):
    """What the check looks for is not there, through the agent's own doing."""


class Ungradable(NoCredit):
    """The check cannot tell, through no fault of the agent's."""


class Check(Record):
    """Decides a criterion by code. Its fields are the keys that a rubric gives beside `type`."""

    def validate_for(self, task: Task) -> None:
        """Raises BadInput where the check does not fit the task."""

    def answer_in(self, instruction: str, criterion: Criterion) -> str | None:
        """The words of an instruction that give away what the check expects."""
        return None

    def looks_at(self, record: AttemptRecord) -> tuple[Evidence, ...]:
        """What a verdict cites where it has no one place to point to. By default, the check's `file`."""
        file = getattr(self, "file", None)
        return (Evidence(source=file, quote=""),) if isinstance(file, str) and file in record.result.files else ()

    @abstractmethod
    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        """Gives the verdict. It may raise Unmet or Ungradable in place of returning such a verdict."""


def met(reason: str, source: str, quote: str, locator: str = "") -> Verdict:
    evidence = Evidence(source=source, quote=quote[:MAX_QUOTE], locator=locator)
    return Verdict(credit=1, reason=reason, evidence=(evidence,))


def _relative_to(folder: str) -> AfterValidator:
    def tidy(path: str) -> str:
        tidied = posixpath.normpath(path.replace("\\", "/")).removeprefix(f"{folder}/")
        if tidied.startswith(("/", "../")) or tidied in (".", ".."):
            raise ValueError(f"'{path}' is not a file in {folder}. Give a path relative to that folder.")
        return tidied

    return AfterValidator(tidy)


WorkspacePath = Annotated[str, _relative_to("/workspace")]
SourcePath = Annotated[str, _relative_to("/workspace/dataroom")]
TestsPath = Annotated[str, _relative_to("tests")]


def validate_source(source: str, task: Task) -> None:
    if source not in task.dataroom:
        remedy = suggest(source, task.dataroom) if task.dataroom else "Add it to the task's dataroom/ folder."
        raise BadInput(f"'{source}' is not in the data room. {remedy}")


def validate_in_tests(path: str, task: Task) -> None:
    if path not in task.tests:
        remedy = suggest(path, task.tests) if task.tests else "Put it there."
        raise BadInput(f"'{path}' is not in the task's tests/ folder. {remedy}")


def deliverable(path: str, record: AttemptRecord) -> str:
    """The digest of a file that the attempt created or changed."""
    if path in record.result.skipped:
        why = record.result.skipped[path]
        raise (Ungradable if record.result.exceeded(path) else Unmet)(f"{path} was not collected: {why}")
    if path not in record.result.files:
        raise Unmet(f"{path} was not delivered")
    return record.result.files[path]


async def delivered_document(path: str, record: AttemptRecord) -> Document:
    try:
        return await record.document(path, deliverable(path, record))
    except Corrupt as error:
        raise Unmet(str(error)) from None
    except Unreadable as error:
        raise Ungradable(str(error)) from None


@dataclass(frozen=True)
class JsonField(Document):
    """One value of a JSON deliverable, as a document."""

    whole: Document = field(default_factory=Document)
    span: tuple[int, int] = (0, 0)
    """Where it is written in the text of the whole."""


class OnDeliverable(Check):
    """A check on one deliverable: a file, the final message, or a JSON field of either."""

    file: WorkspacePath | None = None
    """A file that the attempt created or changed. With none, the check reads the final message."""
    path: str | None = None
    """A field of a JSON deliverable, such as `debt.tranches[0].amount`."""

    @property
    def source(self) -> str:
        return self.file or FINAL_MESSAGE

    @property
    def place(self) -> str:
        return f"{self.path} in {self.source}" if self.path else self.source

    def place_at(self, locator: str) -> str:
        return f"{self.place} ({locator})" if locator else self.place

    async def content(self, record: AttemptRecord) -> Document:
        """What the check is about: a file, the final message, or one field of either."""
        if self.path is None:
            return await self._whole(record)
        value, whole = await self.value(record), await self._whole(record)
        return JsonField([Part("", text_or_json(value))], whole=whole, span=self._span(whole.text, self.path, record))

    def cite(self, content: Document, start: int = 0, end: int | None = None) -> Evidence:
        """Evidence that quotes a stretch of the text of `content`, at its place in the deliverable."""
        quote = content.text[start:end]
        if isinstance(content, JsonField):
            written = content.whole.text[slice(*content.span)]
            # Escapes may spell it otherwise, and then the whole value is cited.
            offset = written.find(quote, start)
            start, quote = content.span[0] + max(offset, 0), quote if offset >= 0 else written
            content = content.whole
        locator, offset = position(content.passages, start)
        return Evidence(source=self.source, quote=quote[:MAX_QUOTE], locator=locator, start=offset)

    def looks_at(self, record: AttemptRecord) -> tuple[Evidence, ...]:
        return super().looks_at(record) if self.file else (Evidence(source=FINAL_MESSAGE, quote=""),)

    async def value(self, record: AttemptRecord) -> Any:
        """A JSON deliverable, or its field, parsed."""
        first, *others = await self.values(record)
        if any(each != first for each in others):
            raise Ungradable(f"{self.place} is given in pieces of JSON that differ, and none is marked as the answer")
        return first

    async def values(self, record: AttemptRecord) -> list[Any]:
        """The parsed deliverable or field, once for each piece of JSON in a message that has it."""
        found = []
        for whole in self._wholes((await self._whole(record)).text, record):
            with suppress(Unmet):
                found.append(whole if self.path is None else self._field(whole, self.path))
        if not found:
            raise Unmet(f"{self.source} has no {self.path}")
        return found

    async def target(self, record: AttemptRecord) -> str:
        """The text of `content`."""
        return (await self.content(record)).text

    def not_found(self, content: Document, reason: str) -> Exception:
        """The exception for what is not in the text. It is Ungradable where a part, such as a scan, was not read."""
        if content.unread:
            return Ungradable(f"{reason}, but this was not read: {some(content.unread)}")
        return Unmet(reason, self.cite(content)) if isinstance(content, JsonField) else Unmet(reason)

    async def _whole(self, record: AttemptRecord) -> Document:
        if not self.file and record.message_refusal:
            raise Ungradable(record.message_refusal)
        if self.file:
            return await delivered_document(self.file, record)
        message = [Part("", record.result.final_message)]
        return record.once(FINAL_MESSAGE, lambda: Document(message, tables=tables_in(message)))

    def _wholes(self, text: str, record: AttemptRecord) -> list[Any]:
        return record.once(("json", self.file), lambda: self._parse(text))

    def _span(self, text: str, path: str, record: AttemptRecord) -> tuple[int, int]:
        for whole in self._wholes(text, record):
            with suppress(Unmet):
                self._field(whole, path)
                return span_of(text, whole, _keys(whole, path))
        return 0, 0

    def _parse(self, text: str) -> list[Any]:
        try:
            return [parse_within_limit(text)] if self.file else json_in(text)
        except Unreadable as error:
            raise Ungradable(f"{self.source} could not be read: {error}") from None
        except ValueError as error:
            raise Unmet(f"{self.source} is not valid JSON: {error}") from None

    def _field(self, value: Any, path: str) -> Any:
        for key in _keys(value, path):
            try:
                value = value[int(key)] if isinstance(value, list) else dict.__getitem__(value, key)
            except (LookupError, TypeError, ValueError):
                raise Unmet(f"{self.source} has no {path}") from None
        return value


def _keys(whole: object, path: str) -> list[str]:
    return [path] if isinstance(whole, dict) and path in whole else re.findall(r"[^.\[\]]+", path.removeprefix("$"))
