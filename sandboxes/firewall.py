"""The nftables rules that hold a sandbox's network to the internet and to the addresses that are listed.

They are loaded from outside into the sandbox's own network namespace, over which nothing inside has a capability.
The machine's own firewall is never touched.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network

from tieout.domain.errors import BadInput
from tieout.domain.network import Address, Network, Range, listed_ranges
from tieout.sandboxes.addresses import not_public

INSTEAD = "Or do without: set `network` to `none` or a list of hosts, in the sweep and under its `verifier`."
DOCKERS_RESOLVER = "127.0.0.11"
PACKAGES = {"nft": "nftables", "nsenter": "util-linux", "slirp4netns": "slirp4netns"}


def programs(*names: str) -> list[str]:
    """Their paths. Raises BadInput for any that is not installed."""
    # Debian leaves the sbin folders off an ordinary user's PATH.
    found = {name: shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin") for name in names}
    if missing := [name for name, path in found.items() if not path]:
        raise BadInput(
            f"`network: public` and compose services need {' and '.join(missing)} on this machine. "
            f"Run `sudo apt-get install {' '.join(PACKAGES[name] for name in missing)}`, or the like. {INSTEAD}"
        )
    return list(map(str, found.values()))


def rules(
    network: Network, resolvers: Iterable[Address], closed: Iterable[Range] = (), peers: Iterable[str] = ()
) -> str:
    """An nft script that replaces any earlier one in a single step. `closed` is refused along with `not_public`.

    The rules keep no state, so they also cut what an earlier phase opened, and the answer to anyone who calls in.
    """
    chain = [
        "oif lo accept",
        "icmpv6 type { nd-router-solicit, nd-neighbor-solicit, nd-neighbor-advert } accept",
        *(
            f"{destination} {protocol} dport 53 accept"
            for destination in _destinations(map(ip_network, resolvers))
            for protocol in ("udp", "tcp")
        ),
        *(f"{destination} accept" for destination in _destinations([*listed_ranges(network), *map(ip_network, peers)])),
        *(f"{destination} accept" for destination in _destinations([*not_public(), *closed], "!= ")),
    ]
    return _script(chain)


def rules_between(peers: Iterable[str]) -> str:
    """For a compose service with no internet. Docker's resolver is refused too, since it may forward a query."""
    accepted = (f"{destination} accept" for destination in _destinations(map(ip_network, peers)))
    return _script([f"ip daddr {DOCKERS_RESOLVER} reject", "oif lo accept", *accepted])


def _script(rules: Iterable[str]) -> str:
    # A program should fail at once, and not wait out its attempt's time.
    chain = [
        "type filter hook output priority 0; policy drop",
        *rules,
        "meta l4proto 6 reject with tcp reset",
        "reject",
    ]
    table = "table inet tieout"
    return "\n".join([table, f"delete {table}", f"{table} {{", "chain output {", *chain, "}", "}"])


def _destinations(ranges: Iterable[Range], operator: str = "") -> Iterator[str]:
    """A match for each version of IP. nft refuses a set whose ranges overlap."""
    given = list(ranges)
    for family, merged in (
        ("ip", collapse_addresses(each for each in given if isinstance(each, IPv4Network))),
        ("ip6", collapse_addresses(each for each in given if isinstance(each, IPv6Network))),
    ):
        if members := ", ".join(map(str, merged)):
            yield f"{family} daddr {operator}{{ {members} }}"
