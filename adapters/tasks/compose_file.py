"""Reads a task's docker-compose.yaml. It opens no file outside the task's folder, and no variable of this machine."""

import io
import os
import posixpath
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PurePosixPath
from typing import Any

import structlog
import yaml
from dotenv.parser import parse_stream

from tieout.adapters.tasks.compose_keys import BuildKeys, ComposeKeys, MountKeys, ServiceKeys, as_pairs
from tieout.adapters.tasks.files import Loader, digest_files, list_files, read_text
from tieout.domain.compose import MAIN, Build, BuildOptions, Compose, Service, Volume, interpolate
from tieout.domain.environment import Environment
from tieout.domain.errors import BadInput, located, suggest
from tieout.domain.variables import TEMPLATE
from tieout.domain.verifier import LOGS

NAME = "docker-compose.yaml"
"""The only one that Harbor reads."""
MAIN_IMAGE = "tieout-main-image"
LOG_VARIABLES = dict(zip(("AGENT_LOGS", "VERIFIER_LOGS", "ARTIFACTS"), LOGS, strict=True))

log = structlog.get_logger()


class ComposeLoader(Loader):
    """Our YAML loader, for a file in which a key with nothing after it has a meaning."""

    construct_mapping = yaml.CSafeLoader.construct_mapping


def with_compose(environment: Environment, context: Path) -> Environment:
    """The environment, with what the compose file in that folder of a task adds to it, if there is one."""
    if not (path := context / NAME).is_file():
        return environment
    with located(path):
        return ComposeFile(context, environment).merged()


class ComposeFile:
    """A task's compose file, checked and interpolated. `merged` gives the environment that results."""

    def __init__(self, context: Path, environment: Environment) -> None:
        self._context = context
        self._root = context.parent.resolve()
        self._environment = environment
        self._files: dict[str, str] = {}
        self._values: dict[str, str] = {}
        for name, text in self._env_file(".env", required=False).items():
            self._values[name] = value = interpolate(text or "", self._values)
            if TEMPLATE.fullmatch(value):
                raise BadInput(f".env gives {name} the value {value}, which would name a variable of yours. Change it.")
        self._values |= environment.env | self._harbors_variables()
        self._keys = ComposeKeys.model_validate(self._read())

    def merged(self) -> Environment:
        """task.toml outranks the compose file, as in Harbor."""
        written = {MAIN: ServiceKeys()} | self._keys.services
        services = {}
        for name in self._in_order(written):
            with located(f"services: {name}"):
                services[name] = self._service(name, written[name])
        own, main = self._environment, services[MAIN]
        if own.docker_image:
            main = main.model_copy(update={"image": own.docker_image, "build": None})
        for name, service in services.items():
            if service.image == MAIN_IMAGE and not service.build:
                services[name] = service.model_copy(update={"image": main.image, "build": main.build})
        services[MAIN] = services[MAIN].model_copy(update={"image": None, "build": None})
        internal = tuple(name for name, network in self._keys.networks.items() if network.internal)
        compose = Compose(folder=self._context.parent, services=services, internal_networks=internal, files=self._files)
        variables = {name: self._values[name] for name in compose.asked_for if name in self._values}
        source = Environment.of_service(main, compose.folder)
        return own.model_copy(
            update={key: getattr(source, key) for key in ("docker_image", "build_context", "build_files", "build")}
            | {key: getattr(own, key) or getattr(source, key) for key in ("cpus", "memory_mb", "workdir", "user")}
            | {"compose": compose.model_copy(update={"variables": variables}), "uploads": {}}
        )

    def _harbors_variables(self) -> dict[str, str]:
        own = self._environment
        given = {"CONTEXT_DIR": ".", "MAIN_IMAGE_NAME": MAIN_IMAGE, "PREBUILT_IMAGE_NAME": own.docker_image}
        given |= {
            "CPUS": f"{own.cpus:g}" if own.cpus else None,
            "MEMORY": f"{own.memory_mb}M" if own.memory_mb else None,
        }
        given |= {f"{side}_{name}_PATH": path for name, path in LOG_VARIABLES.items() for side in ("HOST", "ENV")}
        return {name: value for name, value in given.items() if value}

    def _read(self) -> Any:
        try:
            return self._interpolated(yaml.load(read_text(self._own(NAME)), ComposeLoader) or {})
        except (yaml.YAMLError, RecursionError) as error:
            raise BadInput(f"this is not YAML that tieout can read: {error}. Mend that place.") from None

    def _interpolated(self, value: Any, place: tuple[object, ...] = ()) -> Any:
        """Services' environments wait until a sweep says which of the user's variables they may have."""
        if place[:1] == ("services",) and place[2:] == ("environment",):
            return as_pairs(value)
        if isinstance(value, dict):
            kept = {key: each for key, each in value.items() if not str(key).startswith("x-") or len(place) == 1}
            return {key: self._interpolated(each, (*place, key)) for key, each in kept.items()}
        if isinstance(value, list):
            return [self._interpolated(each, place) for each in value]
        return interpolate(value, self._literals, self._warn_of) if isinstance(value, str) else value

    @property
    def _literals(self) -> dict[str, str]:
        """A template of task.toml's stands for its fallback."""
        templates = {name: TEMPLATE.fullmatch(value) for name, value in self._values.items()}
        values = {name: template[2] if template else self._values[name] for name, template in templates.items()}
        return {name: value for name, value in values.items() if value is not None}

    def _warn_of(self, name: str, is_needed: bool) -> None:
        if is_needed:
            why = "Only a service's `environment` can take a variable of yours. For a dollar sign, write $$."
            log.warning(f"{self._context / NAME}: ${name} stands for nothing. {why}", show=True)

    def _in_order(self, services: Mapping[str, ServiceKeys]) -> list[str]:
        for name, service in services.items():
            for other in service.depends_on.keys() - services.keys():
                raise BadInput(f"{name} depends on '{other}', which is no service. {suggest(other, services)}")
        try:
            return list(
                TopologicalSorter({name: list(each.depends_on) for name, each in services.items()}).static_order()
            )
        except CycleError as error:
            raise BadInput(
                f"{' and '.join(error.args[1][1:])} depend on each other. Remove one `depends_on`."
            ) from None

    def _service(self, name: str, keys: ServiceKeys) -> Service:
        build = keys.build
        if name == MAIN:
            if keys.read_only:
                raise BadInput("tests are copied into this service, so it cannot be `read_only`. Remove that.")
            build = build or (BuildKeys() if (self._context / "Dockerfile").is_file() else None)
            build = None if self._environment.docker_image else build
        if not (build or keys.image not in (None, MAIN_IMAGE if name == MAIN else None) or self._has_image(name)):
            raise BadInput("it has no `image`, and no Dockerfile to `build`. Add one.")
        for network in keys.networks.keys() - self._keys.networks.keys() - {"default"}:
            raise BadInput(f"the network '{network}' is not declared. Add it under the file's `networks`.")
        environment: dict[str, str | None] = {}
        for file in keys.env_file:
            environment |= self._env_file(file.path, file.required)
        tmpfs = [*keys.tmpfs, *(each.target for each in keys.volumes if each.type == "tmpfs")]
        aliases = [
            keys.container_name,
            keys.hostname,
            *(alias for each in keys.networks.values() for alias in each.aliases),
        ]
        limits = keys.deploy.resources.limits
        same = {"entrypoint", "command", "user", "working_dir", "hostname", "extra_hosts", "read_only"}
        same |= {"privileged", "cap_add", "cap_drop", "devices", "security_opt"}
        return Service(
            **keys.model_dump(include=same),
            image=None if build else keys.image,
            build=build and self._build(build),
            environment=environment | keys.environment,
            healthcheck=keys.healthcheck.changes,
            depends_on={other: each.condition for other, each in keys.depends_on.items()},
            restart="always" if keys.restart == "unless-stopped" else keys.restart,
            volumes=tuple(self._volumes(name, keys)),
            tmpfs={_target(path): options for path, _, options in (each.partition(":") for each in tmpfs)},
            networks=() if keys.network_mode else tuple(keys.networks) or ("default",),
            aliases=tuple(filter(None, aliases)),
            cpus=keys.cpus or limits.cpus,
            memory_mb=keys.mem_limit or limits.memory,
            shm_mb=keys.shm_size,
        )

    def _has_image(self, name: str) -> bool:
        return name == MAIN and bool(self._environment.docker_image)

    def _build(self, keys: BuildKeys) -> Build:
        context = self._own(keys.context)
        dockerfile = self._own(posixpath.join(keys.context, keys.dockerfile))
        if not dockerfile.is_file():
            raise BadInput(f"there is no {dockerfile}. Check `build`.")
        given = {name: self._literals.get(name) if value is None else value for name, value in keys.args.items()}
        args = {name: value for name, value in given.items() if value is not None}
        options = BuildOptions(dockerfile=os.path.relpath(dockerfile, context), args=args, target=keys.target)
        return Build(
            context=str(context.relative_to(self._root)),
            files=digest_files(list_files(context) | {options.dockerfile: dockerfile}),
            options=None if options == BuildOptions() else options,
        )

    def _volumes(self, name: str, keys: ServiceKeys) -> Iterator[Volume]:
        mounts = [each for each in keys.volumes if each.type != "tmpfs"]
        for uses, declared, folder in (
            (keys.secrets, self._keys.secrets, "/run/secrets"),
            (keys.configs, self._keys.configs, "/"),
        ):
            for use in uses:
                if use.source not in declared:
                    raise BadInput(f"'{use.source}' is not declared. Add it under the file's `secrets` or `configs`.")
                target = posixpath.join(folder, use.target or use.source)
                mounts.append(MountKeys(type="bind", source=declared[use.source].file, target=target, read_only=True))
        for number, mount in enumerate(mounts):
            place = {"target": _target(mount.target), "read_only": mount.read_only}
            if mount.type == "volume":
                if mount.source and mount.source not in self._keys.volumes:
                    raise BadInput(f"the volume '{mount.source}' is not declared. Add it under the file's `volumes`.")
                yield Volume(kind="named", source=mount.source or f"{name}#{number}", **place)
            elif not mount.source:
                raise BadInput(f"the mount at {mount.target} has no `source`. Add one.")
            elif mount.source in LOGS:
                # Older tasks spell out the folders that Harbor now mounts by itself.
                if (name, mount.source) != (MAIN, mount.target):
                    raise BadInput(f"only {MAIN} has {mount.source}. Name this service's files under `artifacts`.")
            else:
                yield Volume(**self._bound(mount.source), **place)

    def _bound(self, source: str) -> dict[str, Any]:
        path = (self._context / source).resolve()
        if source.startswith("~") or not path.is_relative_to(self._root):
            written = source if source.startswith("~") else posixpath.join(self._context.name, source)
            return {"kind": "host", "source": posixpath.normpath(written)}
        relative = PurePosixPath(path.relative_to(self._root))
        for name, file in ({"": path} if path.is_file() else list_files(path)).items():
            self._files |= digest_files({str(relative / name): self._own(str(file))})
        return {"kind": "task", "source": str(relative)}

    def _env_file(self, name: str, required: bool) -> dict[str, str | None]:
        """Not yet interpolated."""
        if not required and not (self._context / name).is_file():
            return {}
        values: dict[str, str | None] = {}
        for line in parse_stream(io.StringIO(read_text(self._own(name)))):
            if line.error:
                raise BadInput(f"{name}: line {line.original.line} is not NAME=value. Mend it.")
            if line.key:
                is_literal = line.original.string.partition("=")[2].lstrip().startswith("'")
                values[line.key] = line.value.replace("$", "$$") if line.value and is_literal else line.value
        return values

    def _own(self, name: str) -> Path:
        """A path from the compose file, with its links followed."""
        path = (self._context / name).resolve()
        if name.startswith(("~", "git@")) or "://" in name or not path.is_relative_to(self._root):
            raise BadInput(f"{name} leads outside the task's folder. Copy it into the task.")
        return path


def _target(path: str) -> str:
    target = PurePosixPath(posixpath.normpath(f"/{path.lstrip('/')}"))
    if not path.startswith("/") or str(target) == "/" or target.is_relative_to("/tieout"):
        raise BadInput(f"nothing can be mounted at '{path}'. Give an absolute path, outside /tieout.")
    return str(target)
