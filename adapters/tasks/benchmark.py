"""What a benchmark's loader is: something that writes task folders. From there on they are tasks like any other."""

import shutil
import tempfile
import time
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path

from tieout.adapters.tasks.files import digest_files, list_files
from tieout.domain.plugins import Registry
from tieout.domain.records import Json, Record, digest

KEPT_SECONDS = 30 * 24 * 3600
"""After its last use. The store has its own copy of each task that was run."""


class Benchmark(Record):
    """A loader, which writes a data set as task folders.

    Its fields are the keys that a sweep gives beside `benchmark`. A Path is taken relative to the sweep's file.
    """

    @abstractmethod
    def write_tasks(self, folder: Path) -> None:
        """Writes one subfolder for each task, the same bytes each time. Large files may be links. Raises BadInput."""

    def cached_tasks(self, cache: Path) -> Path:
        """A folder of its tasks, named for its content so that no run can change another's."""
        parent = cache / "benchmarks"
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent, prefix=".") as scratch:
            fresh = Path(scratch, "tasks")
            fresh.mkdir()
            self.write_tasks(fresh)
            folder = parent / digest(self.model_dump(mode="json"), digest_files(list_files(fresh)))[:16]
            if not folder.exists():
                shutil.move(fresh, folder)
        folder.touch()
        _prune(parent)
        return folder


BENCHMARKS = Registry("benchmark", "tieout.benchmarks", Benchmark)


def load_benchmark(written: Json, folder: Path) -> Benchmark:
    """`folder` is what its paths are relative to."""
    benchmark: Benchmark = BENCHMARKS.configured(written, "benchmark")
    paths = {key: (folder / value.expanduser()).absolute() for key, value in benchmark if isinstance(value, Path)}
    return benchmark.model_copy(update=paths)


def _prune(parent: Path) -> None:
    for each in parent.iterdir():
        # Another run may be pruning too. Once renamed, a folder is never taken for a whole one.
        with suppress(OSError):
            if time.time() - each.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(each.rename(parent / f".{each.name}"))
