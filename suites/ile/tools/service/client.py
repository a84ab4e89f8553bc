"""One try's session with the data service. It runs in the worker, so the key is never near a sandbox."""

import asyncio
import json
import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import httpx

from tieout.adapters.dataroom.confined import Outage, Refused
from tieout.domain.records import Json, content_digest

URL, KEY, PROJECT, PURPOSE = "DATALAKE_BASE_URL", "DATALAKE_API_KEY", "DATALAKE_PROJECT", "DATALAKE_PURPOSE"
CONTRACT_HEADER, CONTRACT = "X-DataLake-Contract", "phase4-tables-1"
DOCUMENT_DATASETS = ("financial_report", "earnings_call", "news", "investor_material", "issuer_event")
DATASETS = (*DOCUMENT_DATASETS, "financial_statement", "analyst_estimate", "market_data")
CAPABILITIES = "/v2/catalog/capabilities"
SECONDS = 190
PAUSES: tuple[float, ...] = (1, 4, 15)
"""The seconds before each further try at a request that found the service busy or down."""
MAX_BYTES = 256 * 2**20
WRONG_SERVICE = f"{URL} does not lead to a data service that speaks {CONTRACT}. Check the address."
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Failed(Refused):
    """The service answered with an error, or not at all."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class ServiceRequest(NamedTuple):
    method: str
    path: str
    parameters: Json | None = None
    body: Json | None = None


def fault_in_address(written: str) -> str | None:
    try:
        url = httpx.URL(written.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    is_safe = url.scheme == "https" or (url.scheme == "http" and url.host in LOOPBACK)
    if is_safe and url.host and not (url.userinfo or url.query):
        return None
    return f"{URL} must start with https://, or http:// for this machine, and have no password or query. Mend it."


class Session:
    def __init__(self, variables: Mapping[str, str], cutoff: datetime, timezone: str) -> None:
        self.cutoff = cutoff
        self.scope = {"requested_as_of": cutoff.isoformat(), "timezone": timezone}
        """Goes with each request for documents."""
        self._url, self._key = variables[URL].strip(), variables[KEY].strip()
        self._terms = self.scope | {
            "project": variables.get(PROJECT) or "investor-last-exam",
            "purpose": variables.get(PURPOSE) or "research",
            "run_id": f"tieout-{uuid.uuid4().hex}",
            "requested_datasets": DATASETS,
        }
        self._token = ""
        headers = {CONTRACT_HEADER: CONTRACT, "Accept-Encoding": "identity"}
        self._http = httpx.AsyncClient(headers=headers, timeout=SECONDS)

    async def open(self) -> None:
        """Checks the service and starts the session. Raises Outage."""
        if fault := fault_in_address(self._url):
            raise Outage(fault)
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise Outage(f"{KEY} does not hold a key. Export the one that you were given.")
        # Asked first, so that the key is not sent to a mistyped address.
        try:
            _, content = await self._retried("", ServiceRequest("GET", "/v2/service-info"))
        except Failed as failure:
            raise Outage(f"the data service cannot be reached: {failure}. Check {URL}.") from None
        if self._parsed(content).get("api_contract") != CONTRACT:
            raise Outage(WRONG_SERVICE)
        await self._renew()

    async def close(self) -> None:
        await self._http.aclose()

    async def json(self, method: str, path: str, parameters: Json | None = None, body: Json | None = None) -> Json:
        """The answer to a request. Raises Refused for a fault of the request, and Outage for the service's or key's."""
        _, content = await self._in_session(ServiceRequest(method, path, parameters, body))
        answer = self._parsed(content)
        # Whatever the service says of later events must not reach the agent.
        if (moment := answer.get("effective_as_of")) and datetime.fromisoformat(moment) > self.cutoff:
            raise Outage(f"the data service answered as of {moment}, which is after the task's cutoff")
        return answer

    async def file(self, path: str, parameters: Json) -> bytes:
        headers, content = await self._in_session(ServiceRequest("GET", path, parameters))
        if headers.get("X-Content-SHA256") != content_digest(content):
            raise Refused("the file was damaged on its way. Download it again.")
        return content

    async def _renew(self) -> None:
        previous = {"previous_session": self._token} if self._token else {}
        request = ServiceRequest("POST", "/v2/sessions", body=self._terms | previous)
        try:
            _, content = await self._retried(self._key, request)
        except Failed as failure:
            remedy = f"Check {URL}, {KEY} and {PROJECT}."
            raise Outage(f"the data service gave no session: {failure}. {remedy}") from None
        grant = json.loads(content)
        if datetime.fromisoformat(grant["authorized_as_of"]) != self.cutoff or set(grant["datasets"]) != set(DATASETS):
            raise Outage("the data service gave a session with another cutoff or other datasets than the task's")
        self._token = grant["access_token"]

    async def _in_session(self, request: ServiceRequest) -> tuple[httpx.Headers, bytes]:
        try:
            try:
                return await self._retried(self._token, request)
            except Failed as failure:
                if failure.status != httpx.codes.UNAUTHORIZED:
                    raise
            await self._renew()
            return await self._retried(self._token, request)
        except Failed as failure:
            is_shut_out = failure.status in (httpx.codes.UNAUTHORIZED, httpx.codes.TOO_MANY_REQUESTS)
            # One request can be too much for a service that is well, and that is for the agent to work round.
            if is_shut_out or (httpx.codes.is_server_error(failure.status) and not await self._is_up()):
                raise Outage(f"the data service failed: {failure}") from None
            raise

    async def _is_up(self) -> bool:
        try:
            await self._send(self._token, ServiceRequest("GET", CAPABILITIES))
        except Failed:
            return False
        return True

    async def _retried(self, bearer: str, request: ServiceRequest) -> tuple[httpx.Headers, bytes]:
        for seconds in PAUSES:
            try:
                return await self._send(bearer, request)
            except Failed as failure:
                if failure.status not in (429, 502, 503, 504):
                    raise
            await asyncio.sleep(seconds)
        return await self._send(bearer, request)

    async def _send(self, bearer: str, request: ServiceRequest) -> tuple[httpx.Headers, bytes]:
        method, path, parameters, body = request
        given = {key: value for key, value in (parameters or {}).items() if value is not None}
        headers, content = {"Authorization": f"Bearer {bearer}"} if bearer else {}, bytearray()
        try:
            url = self._url.rstrip("/") + path
            async with self._http.stream(method, url, params=given, json=body, headers=headers) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_BYTES:
                        raise Refused(f"this is over the limit of {MAX_BYTES // 2**20} MB.")
        except (UnicodeEncodeError, httpx.InvalidURL):
            raise Refused("the arguments are too long, or are not text.") from None
        except httpx.HTTPError as error:
            raise Failed(httpx.codes.SERVICE_UNAVAILABLE, f"no answer came ({type(error).__name__})") from None
        if response.is_error:
            raise Failed(response.status_code, self._complaint(response.status_code, bytes(content)))
        if not response.is_success or response.headers.get(CONTRACT_HEADER) != CONTRACT:
            raise Outage(WRONG_SERVICE)
        return response.headers, bytes(content)

    def _parsed(self, content: bytes) -> Json:
        """The JSON of an answer, with the key and the token masked, in case the service repeats them."""
        text = content.decode(errors="replace")
        for secret in filter(None, (self._key, self._token)):
            text = text.replace(secret, "[secret]")
        parsed: Json = json.loads(text)
        return parsed

    def _complaint(self, status: int, content: bytes) -> str:
        try:
            error = self._parsed(content)["error"]
            return f"{error['code']}: {error['message']} {error.get('errors') or ''}"[:1000].rstrip(". ")
        except (ValueError, LookupError, TypeError):
            return f"status {status}"
