"""The checks `schema`, `submitted` and `set`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import BeforeValidator, Field

from tieout.domain.errors import located
from tieout.domain.grading import Evidence, Verdict
from tieout.domain.model import as_list
from tieout.domain.records import Json
from tieout.domain.rubric import Criterion
from tieout.domain.schemas import check_schema, misfit
from tieout.domain.task import Task
from tieout.domain.tracing import FINAL_MESSAGE
from tieout.graders.answer import accepted_submission, answer_in
from tieout.graders.checks.base import MAX_QUOTE, Check, OnDeliverable, Ungradable, Unmet, met
from tieout.graders.checks.listed import MARK, items_in, mentioned, plain_item
from tieout.graders.documents.kinds import kind_of, suffix_of
from tieout.graders.phrases import without_markup
from tieout.graders.record import AttemptRecord


class Schema(OnDeliverable):
    """A JSON deliverable fits a schema."""

    matches: Json
    """A JSON Schema. A `$ref` that leads outside it is refused."""

    def validate_for(self, task: Task) -> None:
        with located("matches"):
            check_schema(self.matches)

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        faults = list(map(self._fault, await self.values(record)))
        if all(faults):
            raise Unmet(f"{self.place}, {faults[-1]}")
        if any(faults):
            raise Ungradable(f"{self.place} has several pieces of JSON, of which only some fit the schema")
        return met(f"{self.place} fits the schema", self.source, "")

    def _fault(self, value: object) -> str | None:
        try:
            json.dumps(value, allow_nan=False)
        except ValueError:
            return "NaN and Infinity are not valid JSON"
        return misfit(value, self.matches)


class Submitted(Check):
    """The agent made a submission that was accepted."""

    fits: Json | None = None
    """A JSON Schema, for imported answers, which no data room has tested."""

    def validate_for(self, task: Task) -> None:
        with located("fits"):
            check_schema(self.fits or {})

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        if (submission := await accepted_submission(record)) is None:
            raise Unmet("no submission was accepted")
        if self.fits and (fault := misfit(answer_in(submission), self.fits)):
            raise Unmet(f"the submission does not fit the schema {fault}")
        return Verdict(credit=1, reason="a submission was accepted")

    def looks_at(self, record: AttemptRecord) -> tuple[Evidence, ...]:
        return (Evidence(source=FINAL_MESSAGE, quote=""),)


class Set(OnDeliverable):
    """A list in a deliverable has exactly the expected items."""

    expected: Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]
    """The items, in any order and letter case."""
    partial: bool = False
    """Whether to give part credit: the items in both lists over the items in either, so that naming more costs."""

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        value = await self._given(record)
        given, expected = set(map(plain_item, self._items(value))) - {""}, set(map(plain_item, self.expected))
        faults = {"lacks": expected - given, "wrongly has": given - expected}
        found = " and ".join(
            f"{fault} {', '.join(sorted(names))[:MAX_QUOTE]}" for fault, names in faults.items() if names
        )
        overlap = len(given & expected) / len(given | expected)
        return Verdict(
            credit=overlap if self.partial or overlap == 1 else 0,
            reason=f"{self.place} {found or 'has exactly the expected items'}",
            evidence=(self.cite(await self.content(record)),),
        )

    async def _given(self, record: AttemptRecord) -> object:
        """The deliverable as JSON, or else as text."""
        if suffix_of(self.source) == ".json":
            return await self.value(record)
        text = await self.target(record)
        if not MARK.match(text.strip()):
            with suppress(Unmet):
                if any(isinstance(each, list) for each in await self.values(record)):
                    return await self.value(record)
        return text

    def _items(self, value: object) -> Sequence[object]:
        if isinstance(value, list) and not any(isinstance(each, dict | list) for each in value):
            return value
        text = without_markup(str(value))
        items = items_in(text, self.expected)
        # A table's first row may be its heading, or a wrong item.
        may_have_a_heading = kind_of(self.source) == "table" and not mentioned(text.partition("\n")[0], self.expected)
        if items is not None and not may_have_a_heading:
            return items
        named = mentioned(text, self.expected)
        lacking = sorted(set(map(plain_item, self.expected)) - named)
        if not named or (lacking and not self.partial):
            raise Unmet(f"{self.place} lacks {', '.join(lacking)[:MAX_QUOTE]}")
        raise Ungradable(
            f"{self.place} is not a plain list, so code cannot tell which items it gives. "
            "Ask for a JSON list, or leave this criterion to a judge."
        )
