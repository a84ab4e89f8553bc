"""What Docker makes for a compose file: a network and volumes for one try, and each container's share of them."""

import random
import tarfile
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Network
from pathlib import Path

from docker.errors import APIError, DockerException
from docker.types import IPAMConfig, IPAMPool, Mount
from requests import RequestException

from tieout.domain.compose import Compose
from tieout.domain.records import Json, digest
from tieout.sandboxes.archives import uploading
from tieout.sandboxes.docker_engine import client, empty_image, is_remote, labels_of, name_for
from tieout.sandboxes.protocol import HOME, Membership, Project, SandboxFailed

SUBNETS = list(IPv4Network("198.18.0.0/15").subnets(new_prefix=25))
"""Set aside for benchmarks. Docker's own pool has room for only some thirty networks."""


def create_project(compose: Compose, volumes: Mapping[str, Path | None], scratch: Path) -> Project:
    """`volumes` has the folder that each starts as a copy of, if any."""
    names = {source: _volume_name(scratch, source) for source in volumes}
    for source, folder in volumes.items():
        client().api.create_volume(names[source], labels=labels_of(scratch.parent))
        if folder:
            _fill(names[source], folder, scratch)
    if not compose.sidecars:
        return Project(volumes=names)
    subnet = _create_network(scratch)
    # The first is kept for a gateway.
    addresses = dict(zip(compose.services, map(str, list(subnet.hosts())[1:]), strict=False))
    return Project(name_for(scratch), addresses, names)


def remove_project(scratch: Path, volumes: Mapping[str, object]) -> None:
    """Whatever was made of it. What is still in use is removed at the end of the run."""
    with suppress(DockerException, RequestException):
        client().api.remove_network(name_for(scratch))
    for source in volumes:
        with suppress(DockerException, RequestException):
            client().api.remove_volume(_volume_name(scratch, source))


def as_member(options: Json, member: Membership) -> Json:
    """An ordinary sandbox's options for `containers.create`, with what its service adds."""
    compose, service, project = member.compose, member.service, member.project
    mounts = list(options["mounts"])
    for volume in service.volumes:
        if volume.source in project.volumes:
            name, is_filled = project.volumes[volume.source], volume.kind == "task"
            mounts.append(Mount(volume.target, name, read_only=volume.read_only, no_copy=is_filled))
        elif volume.kind == "host" and not volume.read_only:
            if is_remote():
                raise SandboxFailed(f"a remote Docker engine cannot write to {volume.source}")
            mounts.append(Mount(volume.target, str(member.host_path(volume)), "bind"))
    # The engine's resolver is shut out in a phase with no internet, since it may forward queries.
    hosts = {name: project.addresses[peer] for peer, name in member.names if peer in project.addresses}
    return options | {
        "environment": compose.environment_of(member.name),
        "mounts": mounts,
        "tmpfs": service.tmpfs | {HOME: options["tmpfs"][HOME]},
        "hostname": service.hostname or (member.name if member.is_sidecar else options["hostname"]),
        "extra_hosts": service.extra_hosts | hosts,
        "shm_size": service.shm_mb and service.shm_mb * 2**20,
        "read_only": service.read_only,
        "privileged": service.privileged,
        "cap_add": list(service.cap_add),
        "cap_drop": [each for each in {*options["cap_drop"], *service.cap_drop} if each not in service.cap_add],
        "devices": list(service.devices),
        "security_opt": list(service.security_opt),
    }


def _volume_name(scratch: Path, source: str) -> str:
    return f"{name_for(scratch)}-{digest(source)[:8]}"


def _create_network(scratch: Path) -> IPv4Network:
    """It leads nowhere: the engine's machine has no address on it."""
    for subnet in random.sample(SUBNETS, 50):
        try:
            client().api.create_network(
                name_for(scratch),
                driver="bridge",
                internal=True,
                options={"com.docker.network.bridge.inhibit_ipv4": "true"},
                ipam=IPAMConfig(pool_configs=[IPAMPool(subnet=str(subnet))]),
                labels=labels_of(scratch.parent),
            )
        except APIError as error:
            if "overlap" not in str(error):
                raise
        else:
            return subnet
    raise SandboxFailed("the Docker engine has no free subnet in 198.18.0.0/15")


def _fill(volume: str, folder: Path, scratch: Path) -> None:
    """Through a container that is never started."""

    def for_anyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.mode = 0, 0, 0o777
        return member

    mounts, labels = [Mount("/volume", volume)], labels_of(scratch.parent)
    container = client().containers.create(empty_image(), ["none"], mounts=mounts, labels=labels, network_mode="none")
    try:
        with uploading(container, "/", scratch) as tar:
            tar.add(folder, "volume", filter=for_anyone)
    finally:
        container.remove(force=True)
