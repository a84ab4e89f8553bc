"""The data service's tools for tables. It runs the SQL itself, under the session's cutoff."""

from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

from tieout.adapters.dataroom.confined import Refused
from tieout.adapters.dataroom.reader import size_of
from tieout.adapters.dataroom.session import DataroomAnswer
from tieout.adapters.dataroom.toolset import ToolContext
from tieout.domain.errors import suggest
from tieout.domain.records import Json
from tieout.suites.ile.tools.common import ResearchToolset, answer
from tieout.suites.ile.tools.service.client import Session

MAX_RESULT_BYTES = 256 * 1024
MARKET_DATA = (
    "Market data is daily, unadjusted and for US shares and ADRs. It aims at three years, and may have gaps. "
    "Leave a gap as it is."
)
IDENTITY = ("name", "alias", "alias_kind", "alias_role", "market", "valid_from", "valid_to", "public_available_at")
PAGE = ("status", "effective_as_of", "columns", "rows", "returned_count", "total_rows", "total_count_exact")
PAGE_NOTES = ("coverage", "source_completeness")


class Query(NamedTuple):
    id: str
    page_size: int
    cursors: dict[str, Json]
    """The service's own are long, so the agent is given short names for them."""


class ServiceTables(ResearchToolset):
    def __init__(self, context: ToolContext) -> None:
        super().__init__(context)
        task, cutoff = context.task, context.document_index.rules.cutoff
        assert cutoff
        self.session = Session(task.variables, datetime.fromisoformat(cutoff), task.metadata.get("timezone", "UTC"))
        self._queries: dict[str, Query] = {}

    async def tables(self, table_id: str | None = None) -> DataroomAnswer:
        catalog = {each["table_id"]: each for each in (await self.session.json("GET", "/v2/tables"))["tables"]}
        if not table_id:
            items = [picked(each, "table_id", "dataset", "title") for each in catalog.values()]
            return _bounded({"items": items} | _notes(*items))
        if table_id not in catalog:
            raise Refused(f"there is no table '{table_id}'. {suggest(table_id, catalog)[:1000]}")
        table = await self.session.json("GET", f"/v2/tables/{quote(table_id, safe='')}/schema")
        return _bounded(table | _notes(table))

    async def table_lookup(
        self, query: str, dataset: str | None = None, market: str | None = None, limit: int = 50
    ) -> DataroomAnswer:
        asked = {"query": query, "dataset": dataset, "market": market, "limit": limit}
        found = await self.session.json("GET", "/v2/tables/identities", asked | self._as_of)
        column = found["query_column"]
        items = [
            {column: each.get("provider_identity", each.get(column))} | picked(each, *IDENTITY)
            for each in found["items"]
        ]
        return _bounded(found | {"items": items})

    async def table_query(self, sql: str, parameters: Json | None = None, count: int = 50) -> DataroomAnswer:
        snapshot = picked(await self.session.json("GET", "/v2/tables"), "catalog_snapshot_id")
        asked = {"sql": sql, "parameters": parameters or {}, "page_size": count}
        accepted = await self.session.json("POST", "/v2/tables/query", body=asked | snapshot | self._as_of)
        table_ref = f"table-{len(self._queries) + 1:04d}"
        self._queries[table_ref] = Query(accepted["query_id"], count, {})
        return answer({"table_ref": table_ref, "status": accepted["status"]})

    async def table_read(self, table_ref: str, cursor: str | None = None, count: int | None = None) -> DataroomAnswer:
        query = self._query(table_ref)
        if cursor and cursor not in query.cursors:
            raise Refused(f"this is not a cursor of {table_ref}.")
        asked = query.cursors[cursor] if cursor else {"count": count or query.page_size}
        page = await self.session.json("GET", f"/v2/table-results/{query.id}/rows", asked)
        if page["status"] != "ready":
            return answer({"table_ref": table_ref, "status": page["status"]})
        following = None
        if page.get("next_cursor"):
            following = f"page-{len(query.cursors) + 1}"
            query.cursors[following] = asked | {"cursor": page["next_cursor"]}
        said = _bounded({"table_ref": table_ref, **picked(page, *PAGE, *PAGE_NOTES), "next_cursor": following})
        self.citable.add(table_ref)
        return said

    async def table_cancel(self, table_ref: str) -> DataroomAnswer:
        ended = await self.session.json("DELETE", f"/v2/table-queries/{self._query(table_ref).id}")
        return answer({"table_ref": table_ref, "status": ended["status"]})

    async def table_download(
        self, table_ref: str, format: str = "parquet", filename: str | None = None
    ) -> DataroomAnswer:
        result = f"/v2/table-results/{self._query(table_ref).id}"
        if (await self.session.json("GET", f"{result}/rows", {"count": 1}))["status"] != "ready":
            raise Refused(f"{table_ref} is not ready. Call table_read until it is.")
        content = await self.session.file(f"{result}/download", {"format": format})
        said = await self.saved(filename or f"{table_ref}.{format}", content)
        self.citable.add(table_ref)
        return DataroomAnswer(said)

    @property
    def _as_of(self) -> Json:
        return picked(self.session.scope, "requested_as_of")

    def _query(self, table_ref: str) -> Query:
        if table_ref not in self._queries:
            raise Refused(f"there is no '{table_ref}'. Use a table_ref that table_query returned.")
        return self._queries[table_ref]


def picked(given: Json | None, *keys: str) -> Json:
    return {key: given[key] for key in keys if given and key in given}


def _notes(*tables: Json) -> Json:
    return {"market_data_note": MARKET_DATA} if any(each["dataset"] == "market_data" for each in tables) else {}


def _bounded(said: Json) -> DataroomAnswer:
    if size_of((result := answer(said)).text) > MAX_RESULT_BYTES:
        raise Refused("the result is too long to show. Ask for fewer rows or columns, or download it.")
    return result
