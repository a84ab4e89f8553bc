"""The demo's sweep."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from adapters.benchmarks.files import digest_files, list_files
from adapters.scripted.server import ScriptedModel
from domain.records import Json, digest
from orchestrator.demo.analysts import TASKS, play_analyst
from orchestrator.sweep.config import Sweep

# Invented, as the model is.
PRICES = {
    "careful": {"input": 3, "output": 15, "cache_read": 0.3},
    "careless": {"input": 1, "output": 5, "cache_read": 0.1},
}


@contextmanager
def demo_sweep(overrides: Json) -> Iterator[Sweep]:
    """The scripted model is served for as long as the block lasts."""
    with ScriptedModel(play_analyst).served() as url, tempfile.TemporaryDirectory() as folder:
        # The port differs from run to run, and must not make the model look new.
        revision = digest(digest_files(list_files(TASKS.parent)))[:12]
        served = {"base_url": url, "api": ["messages", "responses", "chat"], "revision": revision}
        settings = {
            "name": "demo",
            "tasks": str(TASKS if "judge" in overrides else _without_judged_criteria(Path(folder))),
            "limits": {"turns": 20, "seconds": 300},
            "models": {name: {"id": f"openai/{name}", "price": price, **served} for name, price in PRICES.items()},
            "agents": [{"harness": ["claude-code", "codex", "terminus"], "model": list(PRICES)}],
        }
        yield Sweep.from_settings(settings | overrides, "the demo", Path())


def _without_judged_criteria(folder: Path) -> Path:
    tasks = Path(shutil.copytree(TASKS, folder / "tasks", copy_function=shutil.copyfile))
    for path in tasks.glob("*/rubric.yaml"):
        criteria = yaml.safe_load(path.read_text())["criteria"]
        path.write_text(yaml.safe_dump({"criteria": [each for each in criteria if "check" in each]}))
    return tasks
