"""What a sandbox may reach: nothing, the internet, a list of hosts, or the internet and such a list."""

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator

HOST_NAME = re.compile(r"(\*\.)?([a-z0-9_]([a-z0-9_-]*[a-z0-9])?\.)*[a-z]([a-z0-9-]*[a-z0-9])?")
PUBLIC = "public"
Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Range = ipaddress.IPv4Network | ipaddress.IPv6Network
Reach = Literal["none", "public"] | tuple[str, ...]


@dataclass(frozen=True)
class Connection:
    """A host and port that a sandbox asked the proxy for, and how often."""

    phase: str
    host: str
    port: int
    allowed: bool
    count: int


def as_network(written: object) -> Reach:
    if written == "none" or written == "public":
        return "none" if written == "none" else "public"
    if not isinstance(written, list | tuple):
        raise ValueError(f"{written!r} is not a network. Use none, public, or a list such as [pypi.org].")
    entries = tuple(sorted({_entry(str(each)) for each in written}))
    return "public" if entries == (PUBLIC,) else entries or "none"


Network = Annotated[Reach, BeforeValidator(as_network)]


def has_internet(network: Reach) -> bool:
    return network == PUBLIC or (isinstance(network, tuple) and PUBLIC in network)


def listed_ranges(network: Reach) -> list[Range]:
    """The entries that are addresses or ranges."""
    entries = network if isinstance(network, tuple) else ()
    return [ipaddress.ip_network(entry) for entry in entries if not HOST_NAME.fullmatch(entry)]


def proxied_hosts(network: Reach) -> tuple[str, ...]:
    """The list, where it takes a proxy. A firewall knows no names, and has no way to the machine's loopback."""
    if not isinstance(network, tuple):
        return ()
    routed = [each for each in listed_ranges(network) if not each.is_loopback]
    return () if has_internet(network) and len(routed) == len(network) - 1 else network


def allows(entries: Sequence[str], host: str) -> bool:
    """A name matches only names, and an address only addresses and ranges, so nothing need be looked up."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        names = (entry for entry in entries if HOST_NAME.fullmatch(entry) and entry != PUBLIC)
        return bool(HOST_NAME.fullmatch(host)) and any(
            host.endswith(name[1:]) if name.startswith("*") else host == name for name in names
        )
    return any(address in each for each in listed_ranges(tuple(entries)))


def _entry(written: str) -> str:
    entry = written.strip().lower().removesuffix(".")
    with suppress(ValueError):
        return str(ipaddress.ip_network(entry) if "/" in entry else ipaddress.ip_address(entry))
    if HOST_NAME.fullmatch(entry):
        return entry
    raise ValueError(
        f"'{written}' is not a host. Give a name, *.suffix, an address or a range, with no scheme, port or path."
    )
