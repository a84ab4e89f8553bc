"""The keys that a task's compose file may have, in their short and long spellings. Any other key is refused.

This is the allow-list: nothing reaches the engine except through a field here.
"""

import re
import shlex
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, PositiveFloat, PositiveInt, model_validator

from tieout.domain.compose import Condition
from tieout.domain.model import as_list
from tieout.domain.records import Json, Record

SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
MEGABYTES = {"": 2**-20, "k": 2**-10, "m": 1, "g": 2**10}


def _as_seconds(written: object) -> float:
    if not re.fullmatch(r"0|([\d.]+(us|ms|s|m|h))+", str(written)):
        raise ValueError(f"{written!r} is not a duration. Write it like 1m30s.")
    return sum(float(number) * SECONDS[unit] for number, unit in re.findall(r"([\d.]+)([a-z]+)", str(written)))


def _as_megabytes(written: object) -> int:
    if not (size := re.fullmatch(r"([\d.]+) ?([kmg]?)i?b?", str(written).lower())):
        raise ValueError(f"{written!r} is not a size. Write it like 512m.")
    return max(int(float(size[1]) * MEGABYTES[size[2]]), 1)


def as_pairs(written: object) -> object:
    """From a mapping, or a list of NAME=value. A name by itself has the value None."""
    if isinstance(written, list):
        return {name: value if sign else None for name, sign, value in (str(each).partition("=") for each in written)}
    if isinstance(written, dict):
        return {name: str(value).lower() if isinstance(value, bool) else value for name, value in written.items()}
    return written


def _as_words(written: object) -> object:
    return shlex.split(written) if isinstance(written, str) else written


def _by_name(written: object) -> object:
    """From a list of names, or a mapping whose entries may be empty."""
    if isinstance(written, list):
        return {str(name): {} for name in written}
    return {name: entry or {} for name, entry in written.items()} if isinstance(written, dict) else written


def _as_hosts(written: object) -> object:
    if not isinstance(written, list):
        return written
    return dict(re.split("[=:]", f"{each}", maxsplit=1) for each in written)


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise ValueError(f"'{name}' cannot be a name. Use letters, digits and ._-")
    return name


Seconds = Annotated[float, BeforeValidator(_as_seconds)]
Megabytes = Annotated[int, BeforeValidator(_as_megabytes)]
Pairs = Annotated[dict[str, str | None], BeforeValidator(as_pairs)]
Words = Annotated[tuple[str, ...], BeforeValidator(_as_words)]
Name = Annotated[str, AfterValidator(_plain_name)]
Capability = Annotated[str, AfterValidator(lambda name: name.upper().removeprefix("CAP_"))]


class SectionKeys(Record):
    """One section of a compose file. Its fields are the keys that it allows."""

    no_effect: ClassVar[str] = ""
    """The keys that are accepted and dropped."""
    short: ClassVar[str | None] = None
    """The key that a plain string stands for."""

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, given: Any) -> Any:
        if isinstance(given, str):
            return cls.from_text(given)
        if not isinstance(given, dict):
            return given
        ignored = cls.no_effect.split()
        kept = {
            key: value
            for key, value in given.items()
            if value is not None and key not in ignored and not str(key).startswith("x-")
        }
        for key in kept.keys() - cls.model_fields.keys():
            raise ValueError(f"tieout does not allow '{key}' here. Remove it, or leave this task out with `-x`.")
        return kept

    @classmethod
    def from_text(cls, text: str) -> Any:
        return {cls.short: text} if cls.short else text


class BuildKeys(SectionKeys):
    no_effect, short = "labels tags pull no_cache", "context"

    context: str = "."
    dockerfile: str = "Dockerfile"
    args: Pairs = {}
    target: str | None = None


class HealthKeys(SectionKeys):
    test: Annotated[tuple[str, ...], BeforeValidator(lambda t: ["CMD-SHELL", t] if isinstance(t, str) else t)] = ()
    interval: Seconds | None = None
    timeout: Seconds | None = None
    start_period: Seconds | None = None
    start_interval: Seconds | None = None
    retries: PositiveInt | None = None
    disable: bool = False

    @property
    def changes(self) -> Json:
        """To the image's HealthCheck."""
        times = self.model_dump(include={"interval", "timeout", "start_period", "start_interval"}, exclude_none=True)
        changes: Json = {f"{key}_sec": seconds for key, seconds in times.items() if seconds}
        # Docker waits one interval before its first look.
        changes |= {"retries": self.retries + 1} if self.retries else {}
        match ("NONE",) if self.disable else self.test:
            case ():
                return changes
            case ("NONE", *_):
                return {"command": ""}
            case ("CMD", *words):
                return changes | {"command": shlex.join(words)}
            case ("CMD-SHELL", *words):
                return changes | {"command": " ".join(words)}
        raise ValueError("a health check's test starts with CMD, CMD-SHELL or NONE. Add one.")

    @model_validator(mode="after")
    def _has_a_known_kind_of_test(self) -> "HealthKeys":
        _ = self.changes
        return self


class DependencyKeys(SectionKeys):
    no_effect = "restart required"

    condition: Condition = "service_started"


class MountKeys(SectionKeys):
    no_effect = "consistency bind tmpfs"

    type: Literal["volume", "bind", "tmpfs"] = "volume"
    source: str | None = None
    target: str
    read_only: bool = False

    @classmethod
    def from_text(cls, text: str) -> Json:
        source, _, rest = text.partition(":")
        target, _, flags = rest.partition(":")
        if not target:
            return {"target": source}
        kind = "bind" if source.startswith((".", "/", "~")) else "volume"
        return {"type": kind, "source": source, "target": target, "read_only": "ro" in flags.split(",")}


class EnvFileKeys(SectionKeys):
    short = "path"

    path: str
    required: bool = True


class GrantKeys(SectionKeys):
    """A service's use of a secret or a config."""

    no_effect, short = "uid gid mode", "source"

    source: str
    target: str | None = None


class JoinKeys(SectionKeys):
    aliases: tuple[Name, ...] = ()


class LimitKeys(SectionKeys):
    no_effect = "pids"

    cpus: PositiveFloat | None = None
    memory: Megabytes | None = None


class ResourceKeys(SectionKeys):
    limits: LimitKeys = LimitKeys()
    reservations: LimitKeys = LimitKeys()


class DeployKeys(SectionKeys):
    resources: ResourceKeys = ResourceKeys()
    replicas: Literal[1] = 1


class ServiceKeys(SectionKeys):
    no_effect = (
        "expose ports init labels logging platform pull_policy stdin_open tty stop_grace_period stop_signal "
        "ulimits pids_limit mem_reservation memswap_limit"
    )

    image: str | None = None
    build: BuildKeys | None = None
    entrypoint: Words | None = None
    command: Words | None = None
    environment: Pairs = {}
    env_file: Annotated[tuple[EnvFileKeys, ...], BeforeValidator(as_list)] = ()
    user: str | None = None
    working_dir: str | None = None
    healthcheck: HealthKeys = HealthKeys()
    depends_on: Annotated[dict[str, DependencyKeys], BeforeValidator(_by_name)] = {}
    restart: Annotated[
        Literal["no", "always", "unless-stopped", "on-failure"], BeforeValidator(lambda w: str(w or "no").split(":")[0])
    ] = "no"
    volumes: tuple[MountKeys, ...] = ()
    tmpfs: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    secrets: tuple[GrantKeys, ...] = ()
    configs: tuple[GrantKeys, ...] = ()
    networks: Annotated[dict[str, JoinKeys], BeforeValidator(_by_name)] = {}
    network_mode: Literal["none"] | None = None
    container_name: Name | None = None
    hostname: Name | None = None
    extra_hosts: Annotated[dict[Name, str], BeforeValidator(_as_hosts)] = {}
    cpus: PositiveFloat | None = None
    mem_limit: Megabytes | None = None
    shm_size: Megabytes | None = None
    deploy: DeployKeys = DeployKeys()
    read_only: bool = False
    privileged: bool = False
    cap_add: tuple[Capability, ...] = ()
    cap_drop: tuple[Capability, ...] = ()
    devices: tuple[str, ...] = ()
    security_opt: tuple[str, ...] = ()


class VolumeKeys(SectionKeys):
    no_effect = "name labels"

    driver: Literal["local"] = "local"


class NetworkKeys(SectionKeys):
    no_effect = "name labels attachable"

    driver: Literal["bridge"] = "bridge"
    internal: bool = False


class FileKeys(SectionKeys):
    """A secret or a config."""

    no_effect = "name"

    file: str


class ComposeKeys(SectionKeys):
    no_effect = "version name"

    services: Annotated[dict[Name, ServiceKeys], BeforeValidator(_by_name)] = {}
    volumes: Annotated[dict[Name, VolumeKeys], BeforeValidator(_by_name)] = {}
    networks: Annotated[dict[Name, NetworkKeys], BeforeValidator(_by_name)] = {}
    secrets: dict[Name, FileKeys] = {}
    configs: dict[Name, FileKeys] = {}
