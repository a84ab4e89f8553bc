"""Chooses the kind of sandbox for a sweep, and prepares each task's image on it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import structlog

from tieout.domain.attempt import Image
from tieout.domain.errors import BadInput
from tieout.domain.plugins import Registry
from tieout.domain.records import digest
from tieout.domain.task import Environment
from tieout.sandboxes.graders import graders_environment
from tieout.sandboxes.protocol import Backend

BUILT_IN = {"docker": "tieout.sandboxes.docker:Docker", "bubblewrap": "tieout.sandboxes.bubblewrap:Bubblewrap"}
BACKENDS = Registry("sandbox", "tieout.sandboxes", built_in=BUILT_IN, methods=("prepare", "start", "remove_leftovers"))
IMAGE_SETTINGS = {"docker_image", "build_files", "user", "workdir", "gpus"}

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


def candidates(choice: str, used: str | None = None) -> list[str]:
    """The kinds to try, in order. `auto` starts with the one that a sweep has `used`."""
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


def prepare_images(backend: Backend, environments: Mapping[str, Environment]) -> dict[str, Image]:
    prepared: dict[str, Image] = {}
    images: dict[str, Image] = {}
    for task, environment in environments.items():
        source = digest(environment.model_dump(include=IMAGE_SETTINGS))
        try:
            images[task] = prepared[source] = prepared.get(source) or backend.prepare(environment)
        except BadInput as error:
            is_tasks_own = environment.needs_docker and environment != graders_environment()
            raise BadInput(f"task '{task}': {error}" if is_tasks_own else str(error)) from None
    return images
