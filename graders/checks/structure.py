"""The checks `schema` and `set`."""

import re
from contextlib import suppress
from typing import Annotated

from pydantic import BeforeValidator, Field

from domain.errors import located
from domain.grading import Evidence, Verdict
from domain.model import as_list
from domain.records import Json
from domain.rubric import Criterion
from domain.schemas import check_schema, misfit
from domain.task import Task
from graders.checks.base import MAX_QUOTE, OnDeliverable, Unmet, met
from graders.checks.candidates import without_emphasis
from graders.documents.kinds import suffix_of
from graders.phrases import folded, pattern_for
from graders.record import AttemptRecord

MARK = re.compile(r"^\s*(?:(?:[-*\u2022]|\d+[.)]|\[(?:[xX]|\d+)\])\s+)+")
"""What starts an item of a list: a bullet, a number or a ticked box."""


class Schema(OnDeliverable):
    matches: Json

    def validate_for(self, task: Task) -> None:
        with located("matches"):
            check_schema(self.matches)

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        if fault := misfit(await self.value(record), self.matches):
            raise Unmet(f"{self.place}, {fault}")
        return met(f"{self.place} fits the schema", self.source, "")


class Set(OnDeliverable):
    expected: Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]
    partial: bool = False
    """Credit is then the items in both, over the items in either: naming more than is right costs."""

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        value = await self._given(record)
        items = value if isinstance(value, list) else self._split(without_emphasis(str(value)))
        given, expected = set(map(_plain, items)) - {""}, set(map(_plain, self.expected))
        faults = {"lacks": expected - given, "wrongly has": given - expected}
        found = " and ".join(
            f"{fault} {', '.join(sorted(names))[:MAX_QUOTE]}" for fault, names in faults.items() if names
        )
        overlap = len(given & expected) / len(given | expected)
        return Verdict(
            credit=overlap if self.partial or overlap == 1 else 0,
            reason=f"{self.place} {found or 'has exactly the expected items'}",
            evidence=(Evidence(source=self.source, quote=str(value)[:MAX_QUOTE]),),
        )

    async def _given(self, record: AttemptRecord) -> object:
        """JSON, or else text."""
        if suffix_of(self.source) == ".json":
            return await self.value(record)
        text = await self.target(record)
        if not MARK.match(text.strip()):
            with suppress(Unmet):
                if isinstance(value := await self.value(record), list):
                    return value
        return text

    def _split(self, text: str) -> list[str]:
        """At commas, lines and `and`, except inside an expected item such as `Avocet, Inc.`."""
        whole = "|".join(map(pattern_for, sorted(self.expected, key=len, reverse=True)))
        pieces = re.finditer(rf"(?:{whole}|(?![,;\n]| and ).)+", re.sub(r",? and ", " and ", text), re.IGNORECASE)
        return [piece[0].removeprefix("and ") for piece in pieces]


def _plain(item: object) -> str:
    """Without case, a mark, or a closing full stop."""
    return folded(MARK.sub("", str(item)).rstrip().removesuffix("."))
