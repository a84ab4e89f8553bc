"""A stand-in for the data service of Investor's Last Exam, with invented content.

Its routes, fields and limits are those that the authors' client sends and accepts. Like the real one, it refuses a
field that it does not know.
"""

import hashlib
import json
import sqlite3
import threading
import uuid
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

CONTRACT = "phase4-tables-1"
SNAPSHOT = str(uuid.UUID(int=99))
SCOPE = {"requested_as_of", "timezone", "datasets"}
SEARCH = SCOPE | {"query", "published_from", "subtypes", "markets", "filing_forms", "period", "version_policy"}
SESSION = {"project", "run_id", "purpose", "requested_datasets", "requested_as_of", "timezone", "previous_session"}
PAGES = [f"Page {number}. " + f"Line of page {number}. " * 150 for number in range(1, 26)]
DOCUMENTS = {
    str(uuid.UUID(int=1)): ("Avocet, first quarter", "2026-02-10T12:00:00Z", ["Quarterly revenue was $1,150 million."]),
    str(uuid.UUID(int=2)): ("Avocet, annual report", "2026-01-10T12:00:00Z", PAGES),
    str(uuid.UUID(int=3)): (
        "Avocet, second quarter",
        "2026-05-12T12:00:00Z",
        ["Quarterly revenue was $1,250 million."],
    ),
}
TABLE = {"table_id": "market.daily", "dataset": "market_data", "title": "Closes", "columns": [{"name": "close"}]}
CLOSES = [("2026-02-26", 99.0), ("2026-02-27", 100.0), ("2026-03-09", 104.0)]


class Error(Exception):
    pass


def only(given, known):
    if unknown := given.keys() - known:
        raise Error(422, "invalid_request", f"unknown fields {sorted(unknown)}")


class DataService:
    key = "dlk-3f9a1c7e5b2d4806a1b2c3d4"

    def __init__(self):
        self.requests, self.tokens, self.sessions = [], [], []
        self.meddle = lambda path, reply: reply
        """May change a reply, or raise Error."""
        self.expired = set()
        self._results, self._cursors = {}, {}

    def answer(self, method, path, given, headers):
        self.requests.append((method, path, given))
        bearer = headers.get("Authorization", "").removeprefix("Bearer ")
        if headers.get("X-DataLake-Contract") != CONTRACT:
            raise Error(409, "client_upgrade_required", "no contract")
        if path == "/v2/service-info":
            return {"api_contract": CONTRACT}
        if path == "/v2/sessions":
            return self._session(bearer, given)
        if bearer not in self.tokens or bearer in self.expired:
            raise Error(401, "session_refresh_required", "renew the session")
        match method, path.split("/")[2:]:
            case "GET", ["catalog", "capabilities"]:
                return {"api_contract": CONTRACT}
            case "POST", ["search" | "lookup" as kind]:
                return self._search(kind, given)
            case "GET", ["documents", document, "content"]:
                return self._content(document, given)
            case "GET", ["documents", document, "download"]:
                only(given, SCOPE | {"format", "page_number"})
                return "\n".join(DOCUMENTS[document][2]).encode()
            case "GET", ["tables"]:
                return {"catalog_snapshot_id": SNAPSHOT, "contract": CONTRACT, "tables": [TABLE]}
            case "GET", ["tables", "market.daily", "schema"]:
                return TABLE
            case "GET", ["tables", "identities"]:
                only(given, {"query", "dataset", "market", "requested_as_of", "limit"})
                items = [{"provider_identity": "C7", "name": "Avocet, Inc.", "licence": "private"}]
                return {
                    "query_column": "provider_company_id",
                    "items": items,
                    "effective_as_of": given["requested_as_of"],
                }
            case "POST", ["tables", "query"]:
                return self._query(given)
            case "GET", ["table-results", result, "rows"]:
                return self._rows(self._results[result], given)
            case "GET", ["table-results", result, "download"]:
                only(given, {"format"})
                return json.dumps(self._results[result]["rows"]).encode()
            case "DELETE", ["table-queries", query]:
                return {"query_id": query, "status": "finished"}
        raise Error(404, "not_found", "no such route")

    def _session(self, bearer, given):
        only(given, SESSION)
        if bearer != self.key:
            raise Error(401, "authentication_required", f"the key {bearer} is not known")
        self.sessions.append(given)
        self.tokens.append(f"token-{uuid.uuid4().hex}")
        granted = {"authorized_as_of": given["requested_as_of"], "datasets": given["requested_datasets"]}
        return {"api_contract": CONTRACT, "access_token": self.tokens[-1], **granted}

    def _search(self, kind, given):
        only(given, SEARCH | {"limit", "cursor"})
        items = []
        for document, (title, date, pages) in DOCUMENTS.items():
            is_known = datetime.fromisoformat(date) <= datetime.fromisoformat(given["requested_as_of"])
            if is_known and given["query"] in (title if kind == "lookup" else "".join(pages)):
                described = {"document_id": document, "title": title, "dataset": "financial_report", "source": "pdf"}
                formats = {"format": ["pdf", "markdown", "png"], "readable_format": ["markdown", "png"]}
                owner = {"issuer": {"id": SNAPSHOT, "name": "Avocet"}, "security": {"symbol": "AVCT", "market": "us"}}
                match = {"snippets": [{"field": "body", "text": pages[0][:17], "page_number": 1}]}
                items.append(described | formats | owner | {"match": match, "provenance": {"provider": "private"}})
        return {"items": items, "returned_count": len(items), "effective_as_of": given["requested_as_of"]}

    def _content(self, document, given):
        only(given, SCOPE | {"format", "unit", "start", "count", "cursor", "max_bytes"})
        pages, count, room = DOCUMENTS[document][2], int(given["count"]), int(given["max_bytes"])
        if count > 10 or not 1024 <= room <= 2**20 or {"cursor", "start"} <= given.keys():
            raise Error(422, "invalid_request", "the window is not valid")
        start = first = int(given.get("start", 1))
        if "cursor" in given:
            start, first, bound = self._cursors[given["cursor"]]
            if bound != (count, room):
                raise Error(400, "invalid_cursor", "the window has changed")
        parts, last = [], min(start + count - 1, len(pages))
        for index in range(first, last + 1):
            part = {"locator": {"unit": "page", "index": index}, "text": pages[index - 1]}
            if len(json.dumps([*parts, part])) <= room and len(parts) == index - first:
                parts.append(part)
        end, cursor = first + len(parts) - 1, None
        if end < last:
            self._cursors[cursor := uuid.uuid4().hex] = start, end + 1, (count, room)
        return {
            "requested_range": {"unit": "page", "start": start, "end": start + count - 1},
            "returned_range": {"unit": "page", "start": first, "end": end},
            "parts": parts,
            "window_complete": not cursor,
            "next_cursor": cursor,
            "next_start": end + 1 if not cursor and end < len(pages) else None,
            "effective_as_of": given["requested_as_of"],
        }

    def _query(self, given):
        only(given, {"catalog_snapshot_id", "sql", "parameters", "requested_as_of", "page_size"})
        assert given["catalog_snapshot_id"] == SNAPSHOT
        database = sqlite3.connect(":memory:")
        database.executescript("ATTACH ':memory:' AS market; CREATE TABLE market.daily (day, close)")
        known = [each for each in CLOSES if each[0] < given["requested_as_of"]]
        database.executemany("INSERT INTO market.daily VALUES (?, ?)", known)
        try:
            rows = database.execute(given["sql"], given["parameters"]).fetchall()
        except sqlite3.Error as error:
            raise Error(400, "invalid_query", str(error)) from None
        finally:
            database.close()
        self._results[query := str(uuid.uuid4())] = {"rows": rows, "waits": 1, "as_of": given["requested_as_of"]}
        return {"query_id": query, "result_id": query, "status": "queued"}

    def _rows(self, result, given):
        only(given, {"cursor", "count"})
        if result["waits"]:
            result["waits"] -= 1
            return {"status": "running", "effective_as_of": None}
        first = int(given.get("cursor", 0))
        end = first + int(given["count"])
        following = str(end) if end < len(result["rows"]) else None
        page = {"rows": result["rows"][first:end], "next_cursor": following}
        return {"status": "ready", "effective_as_of": result["as_of"], **page}

    @contextmanager
    def served(self):
        service = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
                given = json.loads(body) if body else dict(parse_qsl(url.query))
                status, headers = 202 if url.path == "/v2/tables/query" else 200, {"X-DataLake-Contract": CONTRACT}
                try:
                    if isinstance(reply := service.answer(self.command, url.path, given, self.headers), bytes):
                        headers["X-Content-SHA256"] = hashlib.sha256(reply).hexdigest()
                    reply = service.meddle(url.path, reply)
                except Error as error:
                    status, code, message = error.args
                    reply = {"error": {"code": code, "message": message}}
                content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(content)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_DELETE = respond

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()
