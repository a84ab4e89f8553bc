"""The environment that a task or its verifier runs in, and the image that is prepared from it."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Literal, Self

from tieout.domain.compose import BuildOptions, Compose, Service
from tieout.domain.health import HealthCheck as HealthCheck
from tieout.domain.network import Network
from tieout.domain.records import Json, Record
from tieout.domain.variables import TEMPLATE, fill, filled

WORKSPACE = "/workspace"
Files = dict[str, str]
"""Relative paths, each with the digest of its content."""


class McpServer(Record):
    name: str
    transport: Literal["sse", "streamable-http", "stdio"] = "sse"
    url: str | None = None
    command: str | None = None
    args: tuple[str, ...] = ()
    headers: dict[str, str] = {}


class Environment(Record):
    """What a task asks of its sandbox: an image, resources, variables and servers."""

    docker_image: str | None = None
    build_context: Path | None = None
    """The folder that holds the task's Dockerfile."""
    build_files: Files = {}
    build: BuildOptions | None = None
    cpus: float | None = None
    memory_mb: int | None = None
    storage_mb: int | None = None
    gpus: int = 0
    workdir: str | None = WORKSPACE
    """With None, the image's."""
    user: str | None = None
    """With None, the image's."""
    uploads: Files = {}
    """Files of the task's environment/ folder that are copied into the working folder."""
    env: dict[str, str] = {}
    as_in_harbor: bool = False
    """The image's entry point is started, and there is a /logs folder."""
    start_network: Network | None = None
    """For the entry point and the health check, where it differs from that of the phase that follows."""
    healthcheck: HealthCheck | None = None
    mcp_servers: tuple[McpServer, ...] = ()
    skills_dir: str | None = None
    compose: Compose | None = None

    @classmethod
    def of_service(cls, service: Service, folder: Path) -> Self:
        """`folder` is the task's."""
        build = service.build
        return cls(
            docker_image=service.image,
            build_context=folder / build.context if build else None,
            build_files=build.files if build else {},
            build=build.options if build else None,
            cpus=service.cpus,
            memory_mb=service.memory_mb,
            workdir=service.working_dir,
            user=service.user,
        )

    @property
    def variables(self) -> dict[str, str]:
        """Its own and its compose file's."""
        return (self.compose.variables if self.compose else {}) | self.env

    @property
    def identifying_variables(self) -> dict[str, str]:
        """Its `variables`, with those of the user's left blank that services take only as secrets."""
        uses = list(self.compose.uses) if self.compose else []
        secret = {each.variable for each in uses} - {each.variable for each in uses if not each.is_secret}
        return {
            name: "" if name in secret and TEMPLATE.fullmatch(text) else text for name, text in self.variables.items()
        }

    @property
    def needs_docker(self) -> bool:
        is_elsewhere = self.workdir not in (WORKSPACE, None)
        return bool(self.docker_image or self.build_context or self.user or self.gpus or is_elsewhere)

    @property
    def has_services(self) -> bool:
        return bool(self.compose and self.compose.sidecars)

    @property
    def templates(self) -> list[str]:
        headers = [value for server in self.mcp_servers for value in server.headers.values()]
        return [*filter(TEMPLATE.fullmatch, self.variables.values()), *headers]

    @property
    def setup(self) -> Json:
        """What affects a run beyond the image, its limits and the variables. Empty for most tasks."""
        apart = {"docker_image", "build_context", "build_files", "cpus", "memory_mb", "storage_mb", "env"}
        excluded: Json = dict.fromkeys(apart, True) | {"compose": {"folder", "host_paths"}}
        return self.model_dump(mode="json", exclude=excluded, exclude_defaults=True)

    def filled_from(self, values: Mapping[str, str]) -> Self:
        servers = tuple(
            each.model_copy(update={"headers": {name: fill(value, values) for name, value in each.headers.items()}})
            for each in self.mcp_servers
        )
        changes: Json = {"env": filled(self.env, values), "mcp_servers": servers}
        if self.compose:
            own = self.compose.variables
            # A variable of the user's that is not set stays so.
            unset = {name for name, text in own.items() if text == f"${{{name}:-}}"} - values.keys() - self.env.keys()
            variables = {name: value for name, value in filled(own, values).items() if name not in unset}
            changes["compose"] = self.compose.model_copy(update={"variables": variables})
        return self.model_copy(update=changes)


class Image(Record):
    """What a sandbox is started from."""

    reference: str
    """What the sandbox's backend knows it by."""
    version: str
    """What identifies it in results: the same wherever it is built from the same files."""
    user: int = 0
    group: int = 0
    workspace: Files = {}
    """The files that it already has in its `workspace_folder`."""
    workdir: str = WORKSPACE
    own_user: str | None = None
    """The user that the image itself names. None where a sandbox has only one."""
    entrypoint: tuple[str, ...] = ()
    healthcheck: HealthCheck | None = None
    command: tuple[str, ...] = ()
    """What a compose service runs, with its entry point in front."""
    services: dict[str, "Image"] = {}
    """Of the compose services beside it."""

    @property
    def workspace_folder(self) -> str:
        """Where deliverables are looked for."""
        return (
            WORKSPACE if self.workdir == "/" or PurePosixPath(self.workdir).is_relative_to(WORKSPACE) else self.workdir
        )
