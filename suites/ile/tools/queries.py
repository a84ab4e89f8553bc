"""The research tools that work on a data room's tables, in SQLite's dialect of SQL."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from posixpath import basename, splitext

from tieout.adapters.dataroom import jobs
from tieout.adapters.dataroom.confined import Refused, confined
from tieout.adapters.dataroom.reading import MAX_CHARACTERS
from tieout.adapters.dataroom.session import DataroomAnswer
from tieout.adapters.dataroom.tables import DataroomTable, distinct, is_table, parquet_bytes, quoted, write_database
from tieout.adapters.dataroom.toolset import ToolContext
from tieout.domain.dataroom import Shown
from tieout.domain.errors import suggest
from tieout.domain.records import Json
from tieout.suites.ile.tools.common import ResearchToolset, answer

MAX_PAGE_ROWS = 200
KEPT_RESULTS = 2
"""In memory. Tables never change, so an older result is worked out again when it is asked for."""
NAMING = re.compile(r"name|company|issuer|ticker|symbol|code", re.IGNORECASE)


class Queries(ResearchToolset):
    def __init__(self, context: ToolContext) -> None:
        super().__init__(context)
        paths = list(filter(is_table, self.document_index.documents))
        names = distinct([re.sub(r"\W+", "_", splitext(basename(path))[0]) for path in paths])
        self._tables = dict(zip(names, paths, strict=True))
        self._queries: dict[str, tuple[str, Json, int]] = {}
        self._results: dict[str, Json] = {}

    async def tables(self, table_id: str | None = None) -> DataroomAnswer:
        if table_id is None:
            listings = {name: self.document_index.listing(path) for name, path in self._tables.items()}
            listed = [{"table_id": name, "title": each.title, **each.labels} for name, each in listings.items()]
            return answer({"dialect": "SQLite", "tables": listed})
        if table_id not in self._tables:
            raise Refused(f"there is no table '{table_id}'. {suggest(table_id, self._tables)[:1000]}")
        table = await self.document_index.table(self._tables[table_id])
        columns = zip(distinct(table.columns), await asyncio.to_thread(table.types), strict=True)
        fields = [{"name": name, "type": kind} for name, kind in columns]
        return answer({"table_id": table_id, "fields": fields, "total_rows": len(table.rows)})

    async def table_lookup(
        self, query: str, dataset: str | None = None, market: str | None = None, limit: int = 50
    ) -> DataroomAnswer:
        """Looks in the columns whose headings say that they hold names or codes."""
        wanted = {"dataset": [dataset] if dataset else [], "market": [market] if market else []}
        candidates: list[Json] = []
        shown = []
        for name, table in (await self._readable()).items():
            columns = [quoted(each) for each in table.columns if NAMING.search(each)]
            if columns and self.has_labels(path := self._tables[name], wanted):
                holds = " OR ".join(f"instr(lower({column}), lower($query))" for column in columns)
                sql = f"SELECT DISTINCT {', '.join(columns)} FROM {quoted(name)} WHERE {holds} LIMIT $most"
                result = await self._run(sql, {"query": query, "most": min(limit, MAX_PAGE_ROWS) - len(candidates)})
                if found := _records(result):
                    candidates += [each | {"table_id": name} for each in found]
                    shown.append(Shown(source=path, text=json.dumps(found, ensure_ascii=False), is_read=False))
        return answer({"candidates": candidates}, shown)

    async def table_query(self, sql: str, parameters: Json | None = None, count: int = 50) -> DataroomAnswer:
        result = await self._run(sql, parameters or {})
        table_ref = f"table_{len(self._queries) + 1}"
        self._queries[table_ref] = sql, parameters or {}, count
        self._keep(table_ref, result)
        self.citable.add(table_ref)
        return await self.table_read(table_ref)

    async def table_read(self, table_ref: str, cursor: str | None = None, count: int | None = None) -> DataroomAnswer:
        result = await self._result(table_ref)
        first, count = position(cursor, 0, count or self._queries[table_ref][2])
        rows = result["rows"][first : first + min(count, MAX_PAGE_ROWS)]
        while len(text := json.dumps(rows, ensure_ascii=False)) > MAX_CHARACTERS:
            if not (rows := rows[: len(rows) // 2]):
                raise Refused(f"one row of {table_ref} is too long to show. Select less, or download it.")
        following = f"{first + len(rows)}:{count}" if first + len(rows) < len(result["rows"]) else None
        page = {"columns": result["columns"], "rows": rows, "total_rows": len(result["rows"]), "next_cursor": following}
        return answer({"table_ref": table_ref, "status": "ready", **page}, self._shown(result, text))

    async def table_cancel(self, table_ref: str) -> DataroomAnswer:
        """A query has always ended by the time that it has a table_ref."""
        await self._result(table_ref)
        return answer({"table_ref": table_ref, "status": "ready"})

    async def table_download(
        self, table_ref: str, format: str = "parquet", filename: str | None = None
    ) -> DataroomAnswer:
        result = await self._result(table_ref)
        if format == "json":
            content = await asyncio.to_thread(lambda: json.dumps(_records(result), ensure_ascii=False).encode())
        else:
            content = await asyncio.to_thread(parquet_bytes, result["columns"], result["rows"])
        return DataroomAnswer(await self.saved(filename or f"{table_ref}.{format}", content), self._shown(result, ""))

    def has_labels(self, path: str, wanted: Mapping[str, Sequence[str]]) -> bool:
        """Whether a document passes the filters.

        It passes one that it has no label for, so any folder can be searched.
        """
        labels = self.document_index.listing(path).labels
        return all(
            labels[key].lower() in map(str.lower, values) for key, values in wanted.items() if values and key in labels
        )

    async def _readable(self) -> dict[str, DataroomTable]:
        """The tables that can be read. Another file must not spoil queries, and `tables` says what is wrong with it."""
        tables = {}
        for name, path in self._tables.items():
            with suppress(Refused):
                tables[name] = await self.document_index.table(path)
        return tables

    async def _run(self, sql: str, parameters: Json) -> Json:
        async def write(file: Path) -> None:
            await asyncio.to_thread(write_database, await self._readable(), file)

        database = await self.document_index.made("tables", self._tables.values(), write)
        result: Json = await confined(jobs.query, database=str(database), sql=sql, parameters=parameters)
        return result

    async def _result(self, table_ref: str) -> Json:
        if table_ref not in self._queries:
            raise Refused(f"there is no '{table_ref}'. Use a table_ref that table_query returned.")
        if table_ref not in self._results:
            self._keep(table_ref, await self._run(*self._queries[table_ref][:2]))
        return self._results[table_ref]

    def _keep(self, table_ref: str, result: Json) -> None:
        self._results = dict([*self._results.items(), (table_ref, result)][-KEPT_RESULTS:])

    def _shown(self, result: Json, text: str) -> tuple[Shown, ...]:
        return tuple(Shown(source=self._tables[name], text=text) for name in result["tables"] if name in self._tables)


def position(cursor: str | None, *start: int) -> Sequence[int]:
    """The numbers in a cursor, or those of the start where there is none."""
    if cursor is None:
        return start
    if not re.fullmatch(":".join([r"[0-9]{1,12}"] * len(start)), cursor):
        raise Refused("this is not a cursor that this tool returned.")
    return [int(each) for each in cursor.split(":")]


def _records(result: Json) -> list[Json]:
    columns = distinct(result["columns"])
    return [dict(zip(columns, row, strict=True)) for row in result["rows"]]
