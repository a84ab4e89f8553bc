"""The public network of a Docker container: a firewall in its own namespace, and then a bridge.

A short-lived second container loads the firewall, so tieout needs no privilege beyond the engine's socket.
"""

import io
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from ipaddress import ip_address, ip_network
from pathlib import Path

from docker.errors import ImageNotFound
from docker.models.containers import Container
from docker.types import Mount

from tieout.domain.network import Address, Network
from tieout.domain.records import Json
from tieout.sandboxes import firewall, toolkit
from tieout.sandboxes.addresses import RESOLV_CONF, resolv_conf, resolvers_in
from tieout.sandboxes.cache import cached
from tieout.sandboxes.docker_engine import client, files_in, run_once
from tieout.sandboxes.protocol import SandboxFailed

EMPTY_IMAGE = "tieout-empty"
OWN_BRIDGE = "tieout"
SYSTEMD_STUB = ip_address("127.0.0.53")
SYSTEMD_RESOLV_CONF = Path("/run/systemd/resolve/resolv.conf")
"""Docker gives containers this one where the machine's own names only the stub."""


def load_firewall(container: Container, network: Network, cache: Path, labels: dict[str, str]) -> str:
    """Gives the bridge that the container may then join."""
    bridge = _bridge()
    subnets = [ip_network(each["Subnet"], strict=False) for each in bridge["IPAM"]["Config"] or ()]
    resolvers = [*_engines_resolvers(cache), *resolvers_in(f"{resolv_conf()}\n{resolv_conf(SYSTEMD_RESOLV_CONF)}")]
    with _nft(firewall.rules(network, resolvers, subnets), f"container:{container.id}", cache, labels):
        return str(bridge["Id"])


def try_firewall(cache: Path) -> None:
    """Raises as `load_firewall` would."""
    firewall.programs("nft")
    _bridge()
    _engines_resolvers(cache)


@cache
def _engines_resolvers(cache: Path) -> list[Address]:
    """Only a container shows the engine's `dns` setting. A sandbox's own resolv.conf is the agent's to rewrite."""
    with _nft(firewall.rules("public", ()), "none", cache, {}) as container:
        texts = [each.content.read() for each in files_in(container, str(RESOLV_CONF)) if each.content]
    return resolvers_in(b"".join(texts).decode(errors="replace"))


def _bridge() -> Json:
    """The default one, unless the machine resolves only on loopback: Docker forwards to that for other bridges only."""
    default: Json = client().api.inspect_network("bridge")
    resolvers = resolvers_in(resolv_conf())
    if resolvers in ([], [SYSTEMD_STUB]) or not all(each.is_loopback for each in resolvers):
        return default

    def made() -> list[Json]:
        return [each for each in client().api.networks(names=[OWN_BRIDGE]) if each["Name"] == OWN_BRIDGE]

    if not made():
        mtu = {key: value for key, value in default["Options"].items() if key.endswith(".mtu")}
        client().api.create_network(OWN_BRIDGE, driver="bridge", options=mtu)
    return made()[0]


@contextmanager
def _nft(script: str, network_mode: str, cache: Path, labels: dict[str, str]) -> Iterator[Container]:
    """A container in which the machine's nft has run the script. No file of a task's image gets its capability."""
    command = ["/nft/loader", "--library-path", "/nft", "/nft/nft", script]
    mounts = [Mount("/nft", str(_install_nft(cache)), "bind", read_only=True)]
    rights = {"cap_drop": ["ALL"], "cap_add": ["NET_ADMIN"]}
    with run_once(_empty_image(), command, network_mode, mounts=mounts, labels=labels, **rights) as container:
        if container.wait(timeout=120)["StatusCode"]:
            said = container.logs().decode(errors="replace").strip()
            raise SandboxFailed(f"its firewall would not load: {said[:300]}")
        yield container


def _empty_image() -> str:
    with suppress(ImageNotFound):
        return str(client().images.get(EMPTY_IMAGE).id)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("empty"))
    client().api.import_image_from_data(archive.getvalue(), repository=EMPTY_IMAGE)
    return str(client().images.get(EMPTY_IMAGE).id)


def _install_nft(cache: Path) -> Path:
    (program,) = map(Path, firewall.programs("nft"))

    def fill(folder: Path) -> None:
        shutil.copy(program, folder / "nft")
        toolkit.copy_libraries(program, folder)

    return cached(cache / "nft" / toolkit.version_of([program]), "the sandbox firewall", fill)
