"""The checks `schema` and `set`."""

import re
from typing import Annotated

import jsonschema
from pydantic import AfterValidator, BeforeValidator, Field
from referencing import Registry

from domain.grading import Evidence, Verdict
from domain.model import as_list
from domain.records import Json
from domain.rubric import Criterion
from graders.checks.base import MAX_QUOTE, OnDeliverable, Unmet, met
from graders.checks.candidates import without_emphasis
from graders.record import AttemptRecord


def _validator(schema: Json) -> jsonschema.protocols.Validator:
    kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    # An empty registry, so that a `$ref` is never fetched.
    return kind(schema, registry=Registry())


def _valid_schema(schema: Json) -> Json:
    try:
        _validator(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"this is not a JSON Schema: {error.message}. Mend it.") from None
    return schema


class Schema(OnDeliverable):
    matches: Annotated[Json, AfterValidator(_valid_schema)]

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        value = await self.value(record)
        if error := jsonschema.exceptions.best_match(_validator(self.matches).iter_errors(value)):
            raise Unmet(f"{self.place}, at {error.json_path}: {error.message[:MAX_QUOTE]}")
        return met(f"{self.place} fits the schema", self.source, "")


class Set(OnDeliverable):
    expected: Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]
    partial: bool = False
    """Credit is then the items in both, over the items in either: naming more than is right costs."""

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        text = await self.target(record)
        value = (
            await self.value(record) if text.lstrip().startswith("[") or (self.file or "").endswith(".json") else text
        )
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

    def _split(self, text: str) -> list[str]:
        """At commas, lines and `and`, except inside an expected item such as `Avocet, Inc.`."""
        whole = "|".join(re.escape(item) for item in sorted(self.expected, key=len, reverse=True))
        pieces = re.finditer(rf"(?:{whole}|(?![,;\n]| and ).)+", re.sub(r",? and ", " and ", text), re.IGNORECASE)
        return [piece[0].removeprefix("and ") for piece in pieces]


def _plain(item: object) -> str:
    """Without case, a bullet or number, or a closing full stop."""
    return " ".join(re.sub(r"^\s*([-*\u2022]|\d+[.)])\s+|\.\s*$", "", str(item)).casefold().split())
