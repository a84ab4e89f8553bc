"""What the research tools have in common, whether they work on a served data room or on the authors' data service."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from posixpath import basename
from typing import Any, NamedTuple

from tieout.adapters.dataroom.confined import Refused
from tieout.adapters.dataroom.reading import MAX_CHARACTERS
from tieout.adapters.dataroom.session import DataroomAnswer
from tieout.adapters.dataroom.toolset import ToolContext, Toolset
from tieout.domain.dataroom import Shown
from tieout.domain.records import Json, content_digest

TEXT, COUNT = {"type": "string"}, {"type": "integer", "minimum": 1}
TEXTS = {"type": "array", "items": TEXT}
HEADING_BYTES = 400
"""Set aside from a reader's budget, for what is said of each source."""


def _takes(*required: str, **properties: Json) -> Json:
    return {"type": "object", "properties": dict.fromkeys(required, TEXT) | properties, "required": list(required)}


UNIT = {"enum": ["row", "block", "chunk", "page"]}
RANGE: Json = {"format": TEXT, "unit": UNIT, "start": COUNT, "count": COUNT, "cursor": TEXT}
SOURCE = _takes("document_ref", **RANGE) | {"additionalProperties": False}
RESEARCH_TOOLS = {
    "search": _takes(
        "query",
        **dict.fromkeys(("mode", "published_from", "cursor"), TEXT),
        **dict.fromkeys(("datasets", "subtypes", "markets", "filing_forms"), TEXTS),
        period={"type": "object"},
        limit=COUNT,
    ),
    "read": _takes(query=TEXT, document_ref=TEXT, sources={"type": "array", "items": SOURCE, "maxItems": 8}, **RANGE),
    "download": _takes("document_ref", format=TEXT, filename=TEXT),
    "tables": _takes(table_id=TEXT),
    "table_lookup": _takes("query", dataset=TEXT, market=TEXT, limit=COUNT),
    "table_query": _takes("sql", parameters={"type": "object"}, count=COUNT),
    "table_read": _takes("table_ref", cursor=TEXT, count=COUNT),
    "table_cancel": _takes("table_ref"),
    "table_download": _takes("table_ref", format={"enum": ["parquet", "json"]}, filename=TEXT),
}


class Passage(NamedTuple):
    """What one call of `read` took from one document."""

    source: str
    """The document, as the room's log names it."""
    text: str
    document: Json
    """Its reference, its title and whatever else describes it."""
    covered: Json
    """Which part of it this is, and how to go on."""


class ResearchToolset(Toolset, ABC):
    parameters = RESEARCH_TOOLS
    saving = ("download", "table_download")
    reading = ("read",)

    def __init__(self, context: ToolContext) -> None:
        super().__init__(context)
        self.citable: set[str] = set()
        """The references of the documents that were found, and of the query results that were read."""

    @abstractmethod
    async def passages(self, asked: Sequence[Json], budget: int) -> list[Passage]:
        """Reads the sources. `budget` is for them all: in bytes for a reader, and otherwise in characters."""

    async def read(self, query: str = "", sources: Sequence[Json] = (), **source: object) -> DataroomAnswer:
        if not sources and "document_ref" not in source:
            raise Refused("give a document_ref, or sources.")
        asked, reader = sources or [source], self.context.reader
        if any(each.get("format") == "png" for each in asked):
            raise Refused("pages are not to be had as pictures here. Read them as text.")
        if not reader:
            passages = await self.passages(asked, MAX_CHARACTERS)
            whole = [each.document | {"text": each.text} | each.covered for each in passages]
            return answer({"sources": whole}, [Shown(source=each.source, text=each.text) for each in passages])
        if not query.strip():
            raise Refused("give a query, which says what to read for.")
        if (budget := reader.budget(query) - HEADING_BYTES * len(asked)) < HEADING_BYTES * len(asked):
            raise Refused("this is too much to read at once. Give fewer sources.")
        passages = await self.passages(asked, budget)
        said = await reader.answer(query, "\n\n".join(map(_for_the_reader, passages)))
        # Of these documents, the agent has seen only what the reader passed on.
        shown = [Shown(source=each.source, text=said) for each in passages]
        return answer({"sources": [each.document | each.covered for each in passages], "reader_text": said}, shown)

    async def saved(self, filename: str, content: bytes) -> str:
        """Puts a file into the sandbox, and says so."""
        name = basename(filename)
        if name in ("", ".", "..") or "\0" in name:
            raise Refused(f"'{filename}' is not a file's name.")
        await self.context.save(name, content)
        return json.dumps({"path": name, "size": len(content), "sha256": content_digest(content)}, ensure_ascii=False)

    async def objections(self, submission: Json) -> list[str]:
        cited = _each(submission, "evidence", "document_ref")
        found = [
            f"evidence cites {ref!r:.80}, which no tool has shown you." for ref in cited if ref not in self.citable
        ]
        for path in _each(submission, "artifacts", "workspace_path"):
            if not await self.context.has_file(path):
                found.append(f"artifacts names {path!r:.80}, which is not the relative path of a file of yours.")
        if isinstance(report := submission.get("answer"), str) and not report.strip():
            found.append("the answer is blank.")
        return found


def answer(said: Json, shown: Sequence[Shown] = ()) -> DataroomAnswer:
    return DataroomAnswer(json.dumps(said, ensure_ascii=False), tuple(shown))


def _for_the_reader(passage: Passage) -> str:
    document, covered = passage.document, {key: each for key, each in passage.covered.items() if key != "remaining"}
    return f"Document {document['document_ref']}, {document['title']:.80}: {json.dumps(covered)}\n{passage.text}"


def _each(submission: Json, key: str, field: str) -> list[str]:
    """What has another shape is left to the schema."""
    items: list[Any] = submission[key] if isinstance(submission.get(key), list) else []
    values = (each.get(field) for each in items if isinstance(each, dict))
    return list(dict.fromkeys(each for each in values if isinstance(each, str)))
