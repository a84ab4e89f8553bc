"""Which addresses are the internet's, as seen from this machine, and which resolvers it uses."""

import re
import subprocess
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from pathlib import Path

from tieout.domain.network import Address, Range
from tieout.sandboxes import toolkit

RESOLV_CONF = Path("/etc/resolv.conf")
IPV4_LISTING, IPV6_LISTING = Path("/proc/net/fib_trie"), Path("/proc/net/if_inet6")
IFCONFIG = "/sbin/ifconfig"
# From IANA's registries of special-purpose addresses. Python's own `is_global` differs between its releases.
RESERVED = tuple(
    ip_network(each)
    for group in (
        "0.0.0.0/8 127.0.0.0/8 169.254.0.0/16",  # this host, loopback, link-local
        "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10",  # private, carrier-grade NAT
        "192.0.0.0/24 198.18.0.0/15 224.0.0.0/3",  # protocols' own, benchmarking, multicast and above
        "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 2001:db8::/32 3fff::/20",  # documentation
        "::/3 4000::/2 8000::/1",  # all of IPv6 but global unicast
        "2001::/23 2002::/16",  # Teredo and 6to4, which carry an IPv4 address inside
        "168.63.129.16/32",  # looks public, but is how an Azure machine reaches its platform
    )
    for each in group.split()
)
WIDEST_SUBNET = 8
"""A wider route with no gateway is a VPN's way to the internet."""


def not_public() -> list[Range]:
    """The reserved ranges, this machine's own addresses, and the subnets that it is on."""
    if not toolkit.is_linux():
        return [*RESERVED, *subnets_in_ifconfig(subprocess.check_output(IFCONFIG, text=True, errors="replace"))]
    return [*RESERVED, *subnets_in(IPV4_LISTING.read_text(), IPV6_LISTING.read_text() if IPV6_LISTING.exists() else "")]


def subnets_in(ipv4_listing: str, ipv6_listing: str) -> list[Range]:
    return [*_ipv4_subnets(ipv4_listing), *_ipv6_subnets(ipv6_listing)]


def subnets_in_ifconfig(listing: str) -> list[Range]:
    """As macOS and the BSDs print it."""
    ipv4 = re.findall(r"\binet ([\d.]+) .*?netmask (0x[\da-f]+)", listing)
    ipv6 = re.findall(r"\binet6 ([\da-f:]+)\S* .*?prefixlen (\d+)", listing)
    return [
        *(IPv4Network((address, int(mask, 16).bit_count()), strict=False) for address, mask in ipv4),
        *(IPv6Network((address, min(int(length), 64)), strict=False) for address, length in ipv6),
    ]


def is_public(address: Address) -> bool:
    return not any(address in each for each in not_public())


def resolv_conf(path: Path = RESOLV_CONF) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def resolvers_in(settings: str) -> list[Address]:
    found = []
    for written in re.findall(r"^nameserver\s+([^\s%]+)", settings, re.MULTILINE):
        with suppress(ValueError):
            found.append(ip_address(written))
    return found


def _ipv4_subnets(listing: str) -> list[IPv4Network]:
    """In the kernel's listing of routes, each address is followed by lines of prefix length, scope and type."""
    own, direct = set(), set()
    for address, routes in re.findall(r"\|-- (\S+)\n((?: +/.*\n)+)", listing):
        own |= {IPv4Network(address + length) for length in re.findall(r"(/\d+) host LOCAL", routes)}
        direct |= {IPv4Network(address + length) for length in re.findall(r"(/\d+) link UNICAST", routes)}
    return [*own, *(each for each in direct if each.prefixlen >= WIDEST_SUBNET and any(map(each.overlaps, own)))]


def _ipv6_subnets(listing: str) -> list[IPv6Network]:
    rows = map(str.split, listing.splitlines())
    # DHCPv6 gives a /128, although the neighbours share the /64.
    return [IPv6Network((IPv6Address(int(row[0], 16)), min(int(row[2], 16), 64)), strict=False) for row in rows]
