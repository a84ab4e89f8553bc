"""Harbor's task.toml, in its old and new spellings."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from tieout.adapters.tasks.files import read_text, unseen_fault
from tieout.domain.environment import HealthCheck, McpServer
from tieout.domain.errors import BadInput, located, suggest
from tieout.domain.network import Network, as_network
from tieout.domain.records import Json, Record
from tieout.domain.variables import Variables
from tieout.domain.verifier import REWARD, RewardStrategy


def _absolute(path: str) -> str:
    if ".." in path.split("/"):
        raise ValueError(f"'{path}' has '..' in it. Give the path in full.")
    return posixpath.normpath("/" + path.lstrip("/"))


def _lower(written: object) -> object:
    return written.lower() if isinstance(written, str) else written


def _megabytes(size: object) -> int | None:
    if written := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG])I?B?", str(size).strip().upper()):
        return int(float(written[1]) * {"K": 1 / 1024, "M": 1, "G": 1024}[written[2]])
    if size:
        raise ValueError(f'{size!r} is not a size. Write it like "2G" or "512M".')
    return None


SandboxPath = Annotated[str, AfterValidator(_absolute)]
Megabytes = Annotated[int | None, BeforeValidator(_megabytes)]


class TomlTable(Record):
    """One table of a task.toml.

    Harbor passes over keys that it does not know, so they are gathered and not refused here.
    """

    model_config = ConfigDict(extra="allow")

    def unknown_keys(self) -> Iterator[str]:
        """A complaint for each."""
        for key in self.model_extra or {}:
            yield f"unknown key '{key}'. {suggest(key, type(self).model_fields)}"

    def unknown_keys_below(self) -> Iterator[str]:
        for key in type(self).model_fields:
            value = getattr(self, key)
            for table in value if isinstance(value, tuple) else [value]:
                if isinstance(table, TomlTable):
                    yield from (f"{key}: {each}" for each in (*table.unknown_keys(), *table.unknown_keys_below()))


class NetworkTable(TomlTable):
    network_mode: Literal["public", "no-network", "allowlist"] | None = None
    allowed_hosts: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _hosts_fit_the_mode(self) -> Self:
        if self.allowed_hosts and self.network_mode != "allowlist":
            raise ValueError('allowed_hosts needs network_mode = "allowlist". Add that.')
        as_network(self.allowed_hosts or ())
        return self

    @property
    def network(self) -> Network | None:
        if self.network_mode == "public" or not self.network_mode:
            return self.network_mode
        return as_network(self.allowed_hosts or ())


class HealthCheckTable(TomlTable, HealthCheck):
    model_config = ConfigDict(extra="allow")

    def without_extras(self) -> HealthCheck:
        return HealthCheck(**self.model_dump(include={*HealthCheck.model_fields}))


class McpServerTable(TomlTable, McpServer):
    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _by_its_full_name(cls, given: Any) -> Any:
        is_short = isinstance(given, dict) and given.get("transport") == "http"
        return given | {"transport": "streamable-http"} if is_short else given

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        key = "command" if self.transport == "stdio" else "url"
        if not getattr(self, key):
            raise ValueError(f"a server over {self.transport} needs `{key}`. Add it.")
        return self


class EnvironmentTable(NetworkTable):
    docker_image: str | None = None
    os: Annotated[Literal["linux", "windows"], BeforeValidator(_lower)] = "linux"
    cpus: PositiveFloat | None = None
    memory_mb: PositiveInt | None = None
    memory: Megabytes = None
    storage_mb: PositiveInt | None = None
    storage: Megabytes = None
    gpus: NonNegativeInt = 0
    tpu: Json | None = None
    workdir: SandboxPath | None = None
    env: Variables = {}
    skills_dir: SandboxPath | None = None
    mcp_servers: tuple[McpServerTable, ...] = ()
    healthcheck: HealthCheckTable | None = None
    allow_internet: bool | None = None
    # Accepted as in Harbor, with no effect here.
    build_timeout_sec: float | None = None
    gpu_types: list[str] | None = None

    @model_validator(mode="after")
    def _sizes_are_given_once(self) -> Self:
        for key, size, in_mb in (("memory", self.memory, self.memory_mb), ("storage", self.storage, self.storage_mb)):
            if size and in_mb not in (None, size):
                raise ValueError(f"{key} and {key}_mb disagree. Keep one.")
        return self

    @property
    def network(self) -> Network | None:
        if self.network_mode or self.allow_internet is None:
            return super().network
        return "public" if self.allow_internet else "none"


class AgentTable(NetworkTable):
    timeout_sec: PositiveFloat | None = None
    user: str | None = None


class SolutionTable(TomlTable):
    env: Variables = {}


class HookTable(TomlTable):
    command: str
    service: str | None = None
    timeout_sec: PositiveFloat = 60
    user: str | None = None


class VerifierTable(NetworkTable):
    timeout_sec: PositiveFloat = 600
    env: Variables = {}
    user: str | None = None
    environment_mode: Literal["shared", "separate"] | None = None
    environment: EnvironmentTable | None = None
    collect: tuple[HookTable, ...] = ()

    @model_validator(mode="after")
    def _one_mode(self) -> Self:
        if self.environment and self.environment_mode == "shared":
            raise ValueError("a shared verifier has no environment of its own. Remove that table, or the mode.")
        return self

    @property
    def is_separate(self) -> bool:
        return self.environment_mode == "separate" or self.environment is not None


class ArtifactTable(TomlTable):
    source: SandboxPath
    destination: str | None = None
    """Where Harbor keeps it on the host. A verifier finds it at its source."""
    exclude: tuple[str, ...] = ()
    service: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, given: Any) -> Any:
        return {"source": given} if isinstance(given, str) else given


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"[^/\\]+", name) or not name.strip(". ") or not name.isprintable():
        raise ValueError(f"{name!r} cannot name a folder in steps/. Give the name of the step's folder.")
    return name


def _by_name(given: object) -> object:
    return given if isinstance(given, dict) else {REWARD: given}


class StepTable(TomlTable):
    name: Annotated[str, AfterValidator(_folder_name)]
    agent: AgentTable = AgentTable()
    verifier: VerifierTable = VerifierTable()
    """As in Harbor, its `timeout_sec` has a default of its own, and never takes the task's."""
    min_reward: Annotated[dict[str, float], BeforeValidator(_by_name)] = {}
    healthcheck: HealthCheckTable | None = None
    artifacts: tuple[ArtifactTable, ...] = ()


class TaskToml(TomlTable):
    task: Json = {}
    metadata: Json = {}
    agent: AgentTable = AgentTable()
    solution: SolutionTable = SolutionTable()
    environment: EnvironmentTable = EnvironmentTable()
    verifier: VerifierTable = VerifierTable()
    artifacts: tuple[ArtifactTable, ...] = ()
    steps: tuple[StepTable, ...] = ()
    multi_step_reward_strategy: RewardStrategy | None = None
    # These describe the task. Some benchmarks' packages have `judge`.
    schema_version: Any = None
    version: Any = None
    source: Any = None
    judge: Any = None

    @model_validator(mode="after")
    def _steps_are_distinct(self) -> Self:
        names = [step.name.casefold() for step in self.steps]
        for name in (each for each in names if names.count(each) > 1):
            raise ValueError(f"more than one step is called '{name}'. Give each its own name.")
        return self

    def not_honoured(self) -> Iterator[str]:
        """Running a task without these would run a different task."""
        of_steps = (step.verifier.environment for step in self.steps)
        for table in filter(None, (self.environment, self.verifier.environment, *of_steps)):
            if table.os == "windows":
                yield "Windows containers (`os`)"
            if table.tpu:
                yield "TPUs (`tpu`)"


def read_toml(path: Path) -> Json:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: this is not valid TOML: {error}. Mend that line.{unseen_fault(text)}") from None


def read_task_toml(path: Path) -> TaskToml:
    if not path.exists():
        return TaskToml()
    written = read_toml(path)
    with located(path):
        return TaskToml.model_validate(written)
