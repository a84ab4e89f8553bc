"""The judge's read-only tools. No answer is longer than a page, and everything can be reached by paging."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import BaseModel, Field, ValidationError

from tieout.domain.errors import suggest
from tieout.domain.records import Json, digest
from tieout.domain.trajectory import ToolCall
from tieout.graders.documents.document import Picture
from tieout.graders.judge.citations import NotBlank
from tieout.graders.judge.input import TASK, JudgeInput, JudgeSource
from tieout.graders.judge.model import complaint, tool_definition
from tieout.graders.phrases import pattern_for

AROUND_A_HIT = 120


class ListSources(BaseModel):
    """Lists every source, the data room included."""

    start: int = Field(default=0, ge=0, description="The character to start at.")


class Read(BaseModel):
    """Gives a page of a source."""

    source: str
    at: str = Field(default="", description="A locator to start at, such as `step 200` or `Debt!B4`.")
    start: int = Field(default=0, ge=0, description="Or the character to start at.")


class Search(BaseModel):
    """Finds text, in any letter case."""

    text: NotBlank
    source: str = Field(default="", description="By default, all sources.")
    skip: int = Field(default=0, ge=0, description="How many hits to pass over.")


class Look(BaseModel):
    """Shows an image, or a page that has no text."""

    source: str
    at: str = Field(default="", description="Its locator.")


TOOLS: dict[str, type[BaseModel]] = {"list": ListSources, "read": Read, "search": Search, "look": Look}


@dataclass
class Lookup:
    """Writes the opening message of one conversation, and answers its tool calls."""

    judge_input: JudgeInput
    page: int
    """In characters."""
    can_see: bool
    shown: dict[tuple[str, str], Picture] = field(default_factory=dict)
    """The pictures that the judge has asked for, by source and locator."""
    left_out: list[str] = field(default_factory=list)
    """The parts of the attempt that were too long for the opening."""

    @property
    def tools(self) -> list[Json]:
        return [tool_definition(name, each) for name, each in TOOLS.items() if self.can_see or each is not Look]

    def opening(self, room: int) -> str:
        """The opening message: whole sources, as far as they fit in `room` characters.

        It is the same for each criterion.
        """
        own = self.judge_input.own_sources
        sections = {"sources": _paged(self._index(), 0, min(self.page, room // 3))}
        left = room - len(sections["sources"])
        for name, source in own.items():
            if source.text and not source.is_on_request and len(source.text) + len(name) + 30 <= left:
                sections[name] = source.text
            elif name == TASK:
                sections[name] = _paged(source.text, 0, left // 2)
            left -= len(sections[name]) + len(name) + 30 if name in sections else 0
        self.left_out = [
            name
            for name, each in own.items()
            if each.is_agents and each.text and not each.is_on_request and name not in sections
        ]
        # No text can hold its own digest, so the agent cannot have written a line that looks like one of these.
        mark = digest(sections)[:12]
        body = "\n\n".join(f"=== {mark} {title} ===\n{text}" for title, text in sections.items())
        return f"Sections start with {mark}. Use the tools for any source that is not here.\n\n{body}"

    async def answer(self, call: ToolCall) -> tuple[str, Picture | None]:
        if call.name not in TOOLS:
            return f"There is no such tool. {suggest(call.name, [*TOOLS, 'verdict'])}", None
        given = {key: each for key, each in call.arguments.items() if each is not None}
        try:
            asked = TOOLS[call.name].model_validate(given)
        except ValidationError as error:
            return complaint(error), None
        name = getattr(asked, "source", "")
        if name not in self.judge_input.names and (name or isinstance(asked, Read | Look)):
            return f"There is no such source. {suggest(name, self.judge_input.names)}"[: self.page], None
        match asked:
            case Read():
                return self._read(await self.judge_input.source(name), asked), None
            case Search():
                names = [name] if name else self.judge_input.names
                return self._search({each: await self.judge_input.source(each) for each in names}, asked), None
            case Look():
                return self._look(await self.judge_input.source(name), asked)
        return _paged(self._index(), getattr(asked, "start", 0), self.page), None

    def _index(self) -> str:
        # The data room goes by name alone, so that this reads the same whatever has been opened since.
        own = [f"{name}: {self._about(source)}" for name, source in self.judge_input.own_sources.items()]
        return "\n".join([*own, *self.judge_input.dataroom])

    def _about(self, source: JudgeSource) -> str:
        remarks = [f"{len(source.text)} characters", *source.notes]
        if source.pictures:
            places = ", ".join(picture.locator for picture in source.pictures)
            remarks.append(f"images to look at: {places}" if self.can_see else f"unread images: {places}")
        return "; ".join(remarks)

    def _read(self, source: JudgeSource, asked: Read) -> str:
        start = asked.start
        if asked.at and not start and (start := f"\n{source.text}".find(f"\n[{asked.at}] ")) < 0:
            return f"There is no {asked.at} in it. Search for some text instead, or give `start`."
        return _paged(source.text or self._about(source), start, self.page)

    def _search(self, sources: dict[str, JudgeSource], asked: Search) -> str:
        found: list[str] = []
        length = 0
        for number, hit in enumerate(_hits(sources, asked.text)):
            if number >= asked.skip:
                if found and length + len(hit) > self.page:
                    return "\n".join([*found, f"[There are more hits: use skip={number}.]"])
                found.append(hit[: self.page])
                length += len(hit)
        return "\n".join(found) or "No hits."

    def _look(self, source: JudgeSource, asked: Look) -> tuple[str, Picture | None]:
        picture = next((each for each in source.pictures if asked.at in ("", each.locator)), None)
        if not picture or not self.can_see:
            return f"There is no such image to look at. The source has: {self._about(source)}"[: self.page], None
        self.shown[asked.source, picture.locator] = picture
        return f"The image at {picture.locator} follows.", picture


def _hits(sources: dict[str, JudgeSource], text: str) -> Iterator[str]:
    pattern = re.compile(pattern_for(text), re.IGNORECASE)
    for name, source in sources.items():
        for part in source.parts:
            end = 0
            while hit := pattern.search(part.text, end):
                end = hit.end() + AROUND_A_HIT
                yield f"{name} [{part.locator}]: {part.text[max(hit.start() - AROUND_A_HIT, 0) : end]}"


def _paged(text: str, start: int, length: int) -> str:
    end = start + length
    more = f"\n[{len(text) - end} more characters: use start={end}.]" if end < len(text) else ""
    return (text[start:end] or "That is past the end.") + more
