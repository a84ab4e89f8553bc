"""The research tools of Investor's Last Exam, over a served data room. Their definitions come with each task."""

import asyncio
import re
from collections.abc import Sequence
from datetime import datetime
from posixpath import basename

from tieout.adapters.dataroom import jobs
from tieout.adapters.dataroom.confined import Refused, confined
from tieout.adapters.dataroom.reader import size_of
from tieout.adapters.dataroom.reading import excerpt, take
from tieout.adapters.dataroom.session import DataroomAnswer
from tieout.adapters.dataroom.tables import is_table
from tieout.adapters.dataroom.toolset import ToolContext
from tieout.domain.dataroom import Shown, is_later, last_moment
from tieout.domain.records import Json, digest
from tieout.suites.ile.tools.common import Passage, answer
from tieout.suites.ile.tools.queries import Queries, position

LINES_IN = {"row": 1, "block": 1, "chunk": 40, "page": 40}
"""How many lines make a unit. A PDF's pages are its own."""
DEFAULT_UNITS = 10
FORMATS = {"md": "markdown", "txt": "plain_text", "htm": "html"}


class Research(Queries):
    """The tools that search, read and download documents, together with those that work on tables."""

    def __init__(self, context: ToolContext) -> None:
        super().__init__(context)
        self._paths = {reference(path): path for path in self.document_index.documents}

    async def search(
        self,
        query: str,
        mode: str = "text",
        datasets: Sequence[str] = (),
        subtypes: Sequence[str] = (),
        markets: Sequence[str] = (),
        filing_forms: Sequence[str] = (),
        period: Json | None = None,
        published_from: str | None = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> DataroomAnswer:
        ticker = re.compile(r"\bticker:(\S+)", re.IGNORECASE)
        wanted = {"dataset": datasets, "subtype": subtypes, "market": markets, "filing_form": filing_forms}
        wanted["ticker"] = ticker.findall(query)
        for key, value in (period or {}).items():
            wanted[key if key.startswith("fiscal_") else f"period_{key}"] = [str(value)]
        try:
            since = datetime.fromisoformat(published_from) if published_from else None
        except ValueError:
            raise Refused("published_from is not a date. Write it like 2026-03-31.") from None
        paths = [
            path for path in self._paths.values() if self.has_labels(path, wanted) and not self._is_before(path, since)
        ]
        words = ticker.sub("", query).lower().replace('"', " ").split()
        if mode == "metadata" or not words:
            described = {path: " ".join([path, *self._described(path).values()]).lower() for path in paths}
            newest = sorted(paths, key=lambda path: self.document_index.listing(path).date or "", reverse=True)
            found = [(path, None, 0) for path in newest if all(word in described[path] for word in words)]
        else:
            found = await confined(jobs.search, files=(await self.document_index.text_files(paths))[0], words=words)
        (first,), results, shown = position(cursor, 0), [], list[Shown]()
        for path, index, offset in found[first : first + min(limit, 100)]:
            result: Json = {"document_ref": reference(path), **self._described(path), "formats": _formats(path)}
            if index is not None:
                lines = await self.document_index.lines(path)
                page = sum(start <= index + 1 for start in _starts(path, lines, "page"))
                result["snippet"] = {"text": excerpt(lines[index], offset), "page_number": page, "row": index + 1}
                shown.append(Shown(source=path, text=result["snippet"]["text"], is_read=False))
            results.append(result)
            self.citable.add(reference(path))
        following = str(first + len(results)) if first + len(results) < len(found) else None
        return answer({"total": len(found), "results": results, "next_cursor": following}, shown)

    async def passages(self, asked: Sequence[Json], budget: int) -> list[Passage]:
        return [await self._passage(each, budget // len(asked)) for each in asked]

    async def download(
        self, document_ref: str, format: str | None = None, filename: str | None = None
    ) -> DataroomAnswer:
        path = self._path(document_ref)
        format = format or _formats(path)[0]
        if format not in _formats(path):
            raise Refused(f"{document_ref} is to be had only as {', '.join(_formats(path))}.")
        name = basename(path)
        if format == "parquet":
            name = f"{name.rpartition('.')[0]}.parquet"
            content = await asyncio.to_thread((await self.document_index.table(path)).as_parquet)
        elif format == _formats(path)[0]:
            file = await self.document_index.file(self.document_index.documents[path])
            content = await asyncio.to_thread(file.read_bytes)
        else:
            name = f"{name}.txt"
            content = await asyncio.to_thread((await self.document_index.text_file(path)).read_bytes)
        return DataroomAnswer(await self.saved(filename or name, content), (Shown(source=path, text=""),))

    async def _passage(self, asked: Json, budget: int) -> Passage:
        path = self._path(asked["document_ref"])
        lines = await self.document_index.lines(path)
        first, last = 1, len(lines)
        if asked.keys() & {"unit", "start", "count"}:
            unit = asked.get("unit") or ("row" if is_table(path) else "page")
            starts, start = _starts(path, lines, unit), asked.get("start", 1)
            if start > len(starts):
                raise Refused(f"{asked['document_ref']} ends at {unit} {len(starts)}.")
            end = start - 1 + asked.get("count", DEFAULT_UNITS)
            first, last = starts[start - 1], starts[end] - 1 if end < len(starts) else len(lines)
        first, skipped, last = position(asked.get("cursor"), first, 0, last)
        if first < 1 or last > len(lines):
            raise Refused("this is not a cursor of that document.")
        window, rest = take(lines, first, last, skipped, len(lines), budget)
        while self.context.reader and (size := size_of(text := "\n".join(window))) > budget:
            window, rest = take(lines, first, last, skipped, len(lines), len(text) * budget // size)
        covered: Json = {"rows": [first, first + len(window) - 1], "total_rows": len(lines)}
        if rest:
            cursor = f"{rest[0]}:{rest[1]}:{last}"
            covered["remaining"] = {"resume": {"document_ref": asked["document_ref"], "cursor": cursor}}
        return Passage(
            path, "\n".join(window), {"document_ref": asked["document_ref"], **self._described(path)}, covered
        )

    def _path(self, document_ref: str) -> str:
        if document_ref not in self._paths:
            raise Refused(f"there is no document '{document_ref}'. Use a document_ref that search returned.")
        return self._paths[document_ref]

    def _described(self, path: str) -> dict[str, str]:
        listing = self.document_index.listing(path)
        dated = {"published": listing.date} if listing.date else {}
        return {"title": listing.title or path, **listing.labels, **dated}

    def _is_before(self, path: str, since: datetime | None) -> bool:
        date = self.document_index.listing(path).date
        return bool(since and date and is_later(since, last_moment(date)))


def reference(path: str) -> str:
    return f"doc_{digest(path)[:12]}"


def _formats(path: str) -> list[str]:
    """A table is never handed over as its own file, which may hold rows from after the cutoff."""
    suffix = path.rpartition(".")[2].lower()
    return list(dict.fromkeys(["parquet" if is_table(path) else FORMATS.get(suffix, suffix), "plain_text"]))


def _starts(path: str, lines: Sequence[str], unit: str) -> Sequence[int]:
    """The number of the line at which each unit starts."""
    if unit != "page" or not path.lower().endswith(".pdf"):
        return range(1, len(lines) + 1, LINES_IN[unit])
    starts: list[int] = []
    for number, line in enumerate(lines, 1):
        if page := re.match(r"\[page (\d{1,4})\] ", line):
            # A page with no text starts where the next one does.
            starts += [number] * (int(page[1]) - len(starts))
    return starts
