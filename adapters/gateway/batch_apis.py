"""Anthropic's and OpenAI's batch APIs, which take many requests at once and answer within a day."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import aiohttp
from yarl import URL

from tieout.adapters.gateway.exchange import Failure, http_failure
from tieout.adapters.gateway.prices import FREE, UNKNOWN
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.gateway.transport import Response
from tieout.adapters.gateway.upstream import Upstream
from tieout.domain.call import CallStatus
from tieout.domain.model import Api
from tieout.domain.records import Json

MOST_BYTES, MOST_REQUESTS = 100_000_000, 10_000
"""Well within both providers' limits, of which the lower are 200 MB and 50,000."""
CLOCK_ERROR = timedelta(hours=1)
ANTHROPICS_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}
EXPIRED = Failure(CallStatus.UNAVAILABLE, "its batch expired before it was run", FREE)
CANCELLED = Failure(CallStatus.REFUSED, "its batch was cancelled", FREE)
LOST = Failure(CallStatus.UNAVAILABLE, "its batch ended with no result for it", UNKNOWN)

Results = dict[str, Response | Failure]
"""By the id of each call."""


class BatchApi(ABC):
    """One model's batch API, for requests in one protocol. Each method that is async raises Failure."""

    def __init__(self, upstream: Upstream, api: Api) -> None:
        self._upstream = upstream
        self._protocol = PROTOCOLS[api]

    @abstractmethod
    def line(self, call_id: str, body: Json) -> bytes:
        """One request as it stands in a batch."""

    @abstractmethod
    async def submit(self, name: str, lines: Sequence[bytes], betas: Collection[str]) -> str:
        """Gives the provider's id for the batch."""

    @abstractmethod
    async def candidates(self, name: str, size: int, submitted: datetime) -> list[str]:
        """The ids of the batches that may be this one, whose submission had no answer."""

    @abstractmethod
    async def results(self, batch_id: str, call_ids: Collection[str]) -> Results | None:
        """None until it has ended. It has no result for the calls of another batch."""

    async def _fetch(self, method: str, url: URL, data: object = None, **more: str) -> bytes:
        headers = self._upstream.headers(self._protocol, more)
        if isinstance(data, aiohttp.FormData):
            del headers["content-type"]
        response = await self._upstream.transport.fetch(method, url, headers, data)
        if not 200 <= response.status < 300:
            said = f"{method} {url.path}: {response.content[:1000].decode(errors='replace')}"
            raise http_failure(response.status, said, response.headers, {}).without(self._upstream.secrets)
        return response.content

    async def _json(self, method: str, url: URL, data: object = None, **more: str) -> Json:
        return _parsed(await self._fetch(method, url, data, **more))

    async def _listed(self, url: URL, cursor: str) -> AsyncIterator[Json]:
        """The account's batches, newest first."""
        query = {"limit": "100"}
        while True:
            page = await self._json("GET", url.with_query(query))
            for each in page["data"]:
                yield each
            if not page.get("has_more") or not page["data"]:
                return
            query[cursor] = page["data"][-1]["id"]


class MessageBatches(BatchApi):
    """Anthropic's batch API."""

    @property
    def _root(self) -> URL:
        return self._upstream.url(self._protocol) / "batches"

    def line(self, call_id: str, body: Json) -> bytes:
        return json.dumps({"custom_id": call_id, "params": body}).encode()

    async def submit(self, name: str, lines: Sequence[bytes], betas: Collection[str]) -> str:
        headers = {"anthropic-beta": ",".join(sorted(betas))} if betas else {}
        data = io.BytesIO(b'{"requests": [%s]}' % b",".join(lines))
        return str((await self._json("POST", self._root, data, **headers))["id"])

    async def candidates(self, name: str, size: int, submitted: datetime) -> list[str]:
        """A batch cannot be given a name here, so only its results will tell."""
        found = []
        async for each in self._listed(self._root, "after_id"):
            if datetime.fromisoformat(each["created_at"]) < submitted - CLOCK_ERROR:
                break
            found += [each["id"]] if sum(each["request_counts"].values()) == size else []
        return found

    async def results(self, batch_id: str, call_ids: Collection[str]) -> Results | None:
        if (await self._json("GET", self._root / batch_id))["processing_status"] != "ended":
            return None
        # Not its `results_url`, since the key must go to no address but the model's.
        lines = map(_parsed, (await self._fetch("GET", self._root / batch_id / "results")).splitlines())
        return {each["custom_id"]: self._result(each["result"]) for each in lines if each["custom_id"] in call_ids}

    @staticmethod
    def _result(result: Json) -> Response | Failure:
        if result["type"] == "succeeded":
            return _response(200, result["message"])
        if result["type"] == "errored":
            error = result["error"].get("error", result["error"])
            return _response(ANTHROPICS_STATUSES.get(error.get("type"), 500), result["error"])
        return EXPIRED if result["type"] == "expired" else CANCELLED


class FileBatches(BatchApi):
    """OpenAI's batch API, whose requests and results are files."""

    @property
    def _root(self) -> URL:
        return URL(str(self._upstream.model.base_url))

    def line(self, call_id: str, body: Json) -> bytes:
        return json.dumps({"custom_id": call_id, "method": "POST", "url": self._protocol.route, "body": body}).encode()

    async def submit(self, name: str, lines: Sequence[bytes], betas: Collection[str]) -> str:
        form = aiohttp.FormData({"purpose": "batch"})
        form.add_field("file", io.BytesIO(b"\n".join(lines) + b"\n"), filename=f"tieout-{name}.jsonl")
        file = await self._json("POST", self._root / "files", form)
        batch = {"input_file_id": file["id"], "endpoint": self._protocol.route, "completion_window": "24h"}
        made = await self._json("POST", self._root / "batches", json.dumps(batch | {"metadata": {"tieout": name}}))
        return str(made["id"])

    async def candidates(self, name: str, size: int, submitted: datetime) -> list[str]:
        async for each in self._listed(self._root / "batches", "after"):
            if each["created_at"] < (submitted - CLOCK_ERROR).timestamp():
                break
            if (each.get("metadata") or {}).get("tieout") == name:
                return [each["id"]]
        return []

    async def results(self, batch_id: str, call_ids: Collection[str]) -> Results | None:
        batch = await self._json("GET", self._root / "batches" / batch_id)
        unrun = {"completed": LOST, "expired": EXPIRED, "cancelled": CANCELLED, "failed": _why_failed(batch)}
        if batch["status"] not in unrun:
            return None
        results: Results = dict.fromkeys(call_ids, unrun[batch["status"]])
        for file_id in filter(None, (batch.get("output_file_id"), batch.get("error_file_id"))):
            content = await self._fetch("GET", self._root / "files" / file_id / "content")
            for each in map(_parsed, content.splitlines()):
                results[each["custom_id"]] = self._result(each)
        # A large sweep's requests would fill the account's storage, where they would stay for 30 days.
        with suppress(Failure, KeyError):
            await self._fetch("DELETE", self._root / "files" / batch["input_file_id"])
        return results

    @staticmethod
    def _result(line: Json) -> Response | Failure:
        if response := line.get("response"):
            return _response(response["status_code"], response["body"])
        error = line.get("error") or {}
        unrun = {"batch_expired": EXPIRED, "batch_cancelled": CANCELLED}
        return unrun.get(error.get("code", "")) or _response(500, {"error": error})


def batch_api(upstream: Upstream, api: Api) -> BatchApi:
    return (MessageBatches if api == "messages" else FileBatches)(upstream, api)


def _why_failed(batch: Json) -> Failure:
    """One that fails has run none of its requests."""
    said = json.dumps(((batch.get("errors") or {}).get("data") or [])[:3])
    return http_failure(429 if "token_limit_exceeded" in said else 400, f"its batch failed: {said}", {}, {})


def _response(status: int, body: Json) -> Response:
    return Response(status, {}, "application/json", json.dumps(body).encode())


def _parsed(content: bytes) -> Json:
    try:
        return dict(json.loads(content))
    except (ValueError, TypeError):
        raise Failure(CallStatus.UNAVAILABLE, f"the batch API's reply is not JSON: {content[:80]!r}", UNKNOWN) from None
