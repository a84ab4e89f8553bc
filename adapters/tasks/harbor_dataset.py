"""Harbor's dataset.toml, which lists tasks by the names in their task.toml."""

from collections.abc import Sequence
from pathlib import Path

import structlog
from pydantic import ConfigDict

from tieout.adapters.tasks.task_toml import read_toml
from tieout.domain.errors import BadInput, located
from tieout.domain.records import Record

MANIFEST = "dataset.toml"

log = structlog.get_logger()


class ManifestEntry(Record):
    model_config = ConfigDict(extra="ignore")

    name: str = ""
    path: str = ""


class Manifest(Record):
    model_config = ConfigDict(extra="ignore")

    tasks: tuple[ManifestEntry, ...] = ()
    files: tuple[ManifestEntry, ...] = ()


def check_dataset(path: Path, folders: Sequence[Path]) -> None:
    """A dataset that lacks some of its tasks would pass for the whole."""
    written = read_toml(path)
    with located(path):
        manifest = Manifest.model_validate(written)
    tables = [read_toml(each / "task.toml").get("task") for each in folders if (each / "task.toml").exists()]
    present = {str(table.get("name")) for table in tables if isinstance(table, dict)}
    present |= {folder.name for folder in folders}
    if missing := [each.name for each in manifest.tasks if not present & {each.name, each.name.partition("/")[2]}]:
        raise BadInput(
            f"{path} lists {len(missing)} tasks that are not beside it or under tasks/, such as '{missing[0]}'. "
            "tieout downloads none: fetch them with Harbor, or give the task folders themselves."
        )
    if any(each.path == "metric.py" for each in manifest.files):
        log.warning(f"{path}: metric.py is not run. An agent's score is the mean of its tasks' scores.", show=True)
