"""An HTTP proxy on a unix socket: the way out of a sandbox to the hosts that are listed for it."""

import asyncio
import ipaddress
import socket
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from tieout.domain.network import PUBLIC, Connection, allows
from tieout.domain.records import Json
from tieout.sandboxes.addresses import is_public
from tieout.sandboxes.sockets import listening

CONNECT_SECONDS = 30
MAX_OPEN = 128
MAX_RECORDED = 1000
# The proxy's own headers, and those that it sets itself.
NOT_PASSED_ON = (b"host:", b"connection:", b"keep-alive:", b"proxy-")


class Destination(NamedTuple):
    phase: str
    host: str
    port: int
    allowed: bool


class ProxyRequest(NamedTuple):
    host: str
    port: int
    head: bytes | None
    """What to send on first. None for a tunnel."""


class Proxy:
    def __init__(self) -> None:
        self._phase = ""
        self._hosts: Sequence[str] = ()
        self._seen: Counter[Destination] = Counter()
        self._open: dict[asyncio.Task[None], str] = {}
        """The host of each open connection."""

    @property
    def connections(self) -> list[Json]:
        return [asdict(Connection(*each, count)) for each, count in self._seen.items()]

    def allow(self, phase: str, hosts: Sequence[str]) -> None:
        """Connections that are open to any other host are cut."""
        self._phase, self._hosts = phase, hosts
        for task, host in self._open.items():
            if not allows(hosts, host):
                task.cancel()

    def served(self, path: Path) -> AbstractAsyncContextManager[None]:
        return listening(path, self._serve, at_once=MAX_OPEN)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            request = _parse(await reader.readuntil(b"\r\n\r\n"))
        except (ValueError, OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            return _refuse(writer, "400 Bad Request", "send CONNECT, or a request for an http:// URL")
        if task := asyncio.current_task():
            self._open[task] = request.host
            task.add_done_callback(self._open.pop)
        is_allowed = PUBLIC in self._hosts or allows(self._hosts, request.host)
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                if not is_allowed:
                    return _refuse(writer, "403 Forbidden", f"{request.host} is not among the allowed hosts")
                addresses = await self._addresses(request)
                if not (is_allowed := bool(addresses)):
                    return _refuse(writer, "403 Forbidden", f"{request.host} has no public or listed address")
                far_reader, far_writer = await _connect(addresses, request.port)
        except (OSError, UnicodeError):
            return _refuse(writer, "502 Bad Gateway", f"{request.host} could not be reached")
        finally:
            self._record(Destination(self._phase, request.host, request.port, is_allowed))
        if request.head:
            far_writer.write(request.head)
        else:
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        sending = asyncio.create_task(_pass_on(reader, far_writer))
        try:
            await _pass_on(far_reader, writer)
        finally:
            sending.cancel()
            far_writer.close()

    async def _addresses(self, request: ProxyRequest) -> list[str]:
        """Those that may be used. The connection is made to these, so a second answer from DNS changes nothing."""
        found = await asyncio.get_running_loop().getaddrinfo(request.host, request.port, type=socket.SOCK_STREAM)
        addresses = [str(each[4][0]) for each in found]
        return [each for each in addresses if self._may_lead_to(request.host, each)]

    def _may_lead_to(self, host: str, written: str) -> bool:
        address = ipaddress.ip_address(written)
        address = getattr(address, "ipv4_mapped", None) or address
        if allows(self._hosts, written):
            return True
        # Whoever lists a name in full has chosen that host. Under a wildcard, the agent chooses the name.
        if host != PUBLIC and host in self._hosts:
            return not (address.is_loopback or address.is_link_local or address.is_unspecified)
        return is_public(address)

    def _record(self, destination: Destination) -> None:
        if destination not in self._seen and len(self._seen) >= MAX_RECORDED:
            destination = destination._replace(host="(others)", port=0)
        self._seen[destination] += 1


def _parse(head: bytes) -> ProxyRequest:
    first, *headers = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    method, target, version = first.decode("ascii").split(" ")
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    host = (url.hostname or "").removesuffix(".")
    if not 0 < len(host) < 254 or (method != "CONNECT" and url.scheme != "http"):
        raise ValueError(target)
    if method == "CONNECT":
        return ProxyRequest(host, url.port or 443, None)
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    # One request to a connection, so that each is checked.
    own = f"{method} {path} {version}\r\nHost: {url.netloc.rpartition('@')[2]}\r\nConnection: close".encode()
    kept = [header for header in headers if not header.lower().startswith(NOT_PASSED_ON)]
    return ProxyRequest(host, url.port or 80, b"\r\n".join([own, *kept, b"", b""]))


async def _connect(addresses: Sequence[str], port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.open_connection(address, port)
    return await asyncio.open_connection(addresses[-1], port)


async def _pass_on(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(2**16):
            writer.write(chunk)
            await writer.drain()
        writer.write_eof()


def _refuse(writer: asyncio.StreamWriter, status: str, reason: str) -> None:
    body = f"tieout: {reason}\n".encode()
    writer.write(f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body)
