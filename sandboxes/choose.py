"""Chooses the kind of sandbox for a sweep, and prepares each task's image on it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import structlog

from tieout.domain.compose import MAIN, Service
from tieout.domain.environment import Environment, Image
from tieout.domain.errors import BadInput, located
from tieout.domain.plugins import Registry
from tieout.domain.records import digest
from tieout.sandboxes.graders import graders_environment
from tieout.sandboxes.protocol import Backend, HasRuntimes, RunsCompose

BUILT_IN = {"docker": "tieout.sandboxes.docker:Docker", "bubblewrap": "tieout.sandboxes.bubblewrap:Bubblewrap"}
BACKENDS = Registry("sandbox", "tieout.sandboxes", built_in=BUILT_IN, methods=("prepare", "start", "remove_leftovers"))
IMAGE_SETTINGS = {"docker_image", "build_files", "build", "user", "workdir", "gpus"}

log = structlog.get_logger()


class Chosen(NamedTuple):
    backend: Backend
    images: dict[str, Image]
    passed_over: dict[str, str]
    """Why each kind that came before it could not be used."""


def load_backend(name: str, cache: Path, private: Sequence[Path]) -> Backend:
    backend: Backend = BACKENDS.load(name)(cache, private)
    return backend


def choose_for_graders(choice: str, cache: Path, private: Sequence[Path]) -> tuple[Backend, Image]:
    backend, images, _ = first_usable(candidates(choice), {"graders": graders_environment()}, cache, private)
    return backend, images["graders"]


def candidates(choice: str, used: str | None = None, runtime: str | None = None) -> list[str]:
    """The kinds to try, in order. `auto` starts with the one that a sweep has `used`."""
    if choice == "auto" and runtime:
        return ["docker"]
    return sorted(BUILT_IN, key=lambda name: name != used) if choice == "auto" else [choice]


def first_usable(
    names: Sequence[str], environments: Mapping[str, Environment], cache: Path, private: Sequence[Path]
) -> Chosen:
    """The first of those kinds that can run every task, and the image of each task by its name."""
    refusals: dict[str, str] = {}
    for name in names:
        backend = load_backend(name, cache, private)
        try:
            images = prepare_images(backend, environments)
        except BadInput as error:
            refusals[name] = str(error)
            continue
        passed_over = "".join(f" (not {other}: {why.partition('. ')[0][:200]})" for other, why in refusals.items())
        log.info(f"Sandbox: {name}{passed_over}", show=True)
        return Chosen(backend, images, refusals)
    raise BadInput("no usable sandbox." + "".join(f"\n  {name}: {why}" for name, why in refusals.items()))


def check_runtime(backend: Backend, runtime: str, has_network: bool) -> None:
    if not isinstance(backend, HasRuntimes):
        raise BadInput(f"{backend.name} has no runtime '{runtime}'. Use `sandbox: docker`, or remove `runtime`.")
    backend.prepare_runtime(runtime, has_network)


def prepare_images(backend: Backend, environments: Mapping[str, Environment]) -> dict[str, Image]:
    prepared: dict[tuple[object, str], Image] = {}

    def once(prepare: Callable[[Environment], Image], environment: Environment) -> Image:
        key = prepare, digest(environment.model_dump(include=IMAGE_SETTINGS))
        prepared[key] = prepared.get(key) or prepare(environment)
        return prepared[key]

    def with_services(environment: Environment) -> Image:
        if not (compose := environment.compose):
            return once(backend.prepare, environment)
        if not isinstance(backend, RunsCompose):
            raise BadInput("it has a compose file, which only Docker can run. Use `sandbox: docker`.")
        main, services = _as_service(once(backend.prepare, environment), compose.services[MAIN], False), {}
        for name, service in compose.sidecars.items():
            with located(f"service {name}"):
                image = once(backend.prepare_service, Environment.of_service(service, compose.folder))
                services[name] = _as_service(image, service, True)
        versions = {name: image.version for name, image in services.items()}
        version = digest(main.version, versions) if versions else main.version
        return main.model_copy(update={"services": services, "version": version})

    images: dict[str, Image] = {}
    for task, environment in environments.items():
        try:
            images[task] = with_services(environment)
        except BadInput as error:
            is_tasks_own = environment.needs_docker and environment != graders_environment()
            raise BadInput(f"task '{task}': {error}" if is_tasks_own else str(error)) from None
    return images


def _as_service(image: Image, service: Service, is_sidecar: bool) -> Image:
    """With what the compose file puts in place of the image's own settings."""
    entrypoint, command = (image.entrypoint, image.command) if service.entrypoint is None else (service.entrypoint, ())
    command = command if service.command is None else service.command
    if is_sidecar and not (entrypoint or command):
        raise BadInput("neither it nor its image has a command. Give it a `command`.")
    changes = {"entrypoint": entrypoint, "command": (*entrypoint, *command) if command or is_sidecar else ()}
    return image.model_copy(
        update=changes | {"healthcheck": service.health(image.healthcheck), "own_user": service.user or image.own_user}
    )
