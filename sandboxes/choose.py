"""Chooses the kind of sandbox for a sweep, and prepares each task's image on it."""

from collections.abc import Sequence
from pathlib import Path

import structlog

from domain.attempt import Image
from domain.errors import BadInput
from domain.plugins import load_class
from domain.records import digest
from domain.task import Task
from sandboxes.protocol import Backend

BACKENDS = {"docker": "sandboxes.docker:Docker", "bubblewrap": "sandboxes.bubblewrap:Bubblewrap"}

log = structlog.get_logger()


def choose_backend(
    choice: str, tasks: Sequence[Task], cache: Path, private: Sequence[Path]
) -> tuple[Backend, dict[str, Image]]:
    """The backend, and the image of each task by its name. `auto` takes the first that can run every task."""
    refusals: dict[str, str] = {}
    for name in BACKENDS if choice == "auto" else [choice]:
        backend: Backend = load_class("sandbox", name, BACKENDS)(cache, private)
        try:
            images = _prepare(backend, tasks)
        except BadInput as error:
            refusals[name] = str(error)
            continue
        passed_over = "".join(f" (not {other}: {why.splitlines()[0]})" for other, why in refusals.items())
        log.info(f"Sandbox: {name}{passed_over}", show=True)
        return backend, images
    raise BadInput("no usable sandbox." + "".join(f"\n  {name}: {why}" for name, why in refusals.items()))


def _prepare(backend: Backend, tasks: Sequence[Task]) -> dict[str, Image]:
    prepared: dict[str, Image] = {}
    images: dict[str, Image] = {}
    for task in tasks:
        environment = task.environment
        source = digest(environment.docker_image, environment.build_files)
        try:
            images[task.name] = prepared[source] = prepared.get(source) or backend.prepare(environment)
        except BadInput as error:
            raise BadInput(f"{task.folder}: {error}" if environment.needs_docker else str(error)) from None
    return images
