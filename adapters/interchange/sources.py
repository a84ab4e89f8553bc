"""Tells what kind of result each path holds, and reads it."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tieout.adapters.interchange import harbor_job, inspect_log, table
from tieout.adapters.interchange.imported import Imported, Options
from tieout.adapters.interchange.trajectory import Trajectory, is_atif, read_attempt
from tieout.adapters.tasks.files import LITTER, read_json, reading
from tieout.domain.errors import BadInput

TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".jsonl", ".ndjson", ".parquet")
KINDS = "a table (CSV, xlsx, JSONL or Parquet), a Harbor job's folder, an Inspect log or an ATIF file"


def read_sources(paths: Sequence[Path], options: Options) -> list[Imported]:
    found: list[Imported | Trajectory] = []
    _refuse_repeated(paths)
    with reading():
        for path in paths:
            path.stat()
            if not (read := list(_in_folder(path, options) if path.is_dir() else _in_file(path, options, True))):
                raise BadInput(f"{path} holds no results. Give {KINDS}. A table must be named itself.")
            found += read
    trajectories = [each for each in found if isinstance(each, Trajectory)]
    _refuse_repeated([each.path for each in trajectories])
    parts = {file for each in trajectories for file in each.files - {each.path.resolve()}}
    whole = [each for each in trajectories if each.path.resolve() not in parts]
    if trajectories and not whole:
        raise BadInput(f"{trajectories[0].path} and the files that it refers to refer to each other. Give only one.")
    if options.deliverables and (len(whole) != 1 or not options.deliverables.is_dir()):
        raise BadInput(
            "--deliverables is a folder that goes with one ATIF file. For several, put the deliverables of NAME.json "
            "in a folder NAME beside it."
        )
    attempts = [each for each in found if isinstance(each, Imported)]
    return table.numbered(attempts) + [read_attempt(each, options) for each in whole]


def _refuse_repeated(paths: Sequence[Path]) -> None:
    for path, count in Counter(map(os.path.realpath, paths)).items():
        if count > 1:
            raise BadInput(f"{path} is given {count} times, so its attempts would count again. Give it once.")


def _in_folder(folder: Path, options: Options) -> Iterator[Imported | Trajectory]:
    if harbor_job.is_job(folder) or harbor_job.is_trial(folder):
        _refuse_table_options(folder, options, options.metadata)
        yield from harbor_job.read_job(folder, options)
        return
    entries = [each for each in sorted(folder.iterdir()) if not (LITTER.fullmatch(each.name) or each.name[0] == ".")]
    deliverables = {options.deliverables}
    for path in (each for each in entries if each.suffix.lower() in (".json", ".eval") and each.is_file()):
        for each in _in_file(path, options, False):
            deliverables.add(path.with_suffix(""))
            yield each
    for path in entries:
        if path.is_dir() and not path.is_symlink() and path not in deliverables:
            yield from _in_folder(path, options)


def _in_file(path: Path, options: Options, is_named: bool) -> Sequence[Imported | Trajectory]:
    """A JSON file of no known kind is passed over, unless it was named."""
    suffix = path.suffix.lower()
    if suffix in TABLES:
        return table.read_attempts(path, options)
    if suffix not in (".json", ".eval"):
        raise BadInput(f"{path} is of no kind that can be imported. Give {KINDS}, with its usual suffix.")
    document = inspect_log.read_archive(path) if suffix == ".eval" else read_json(path)
    if inspect_log.is_log(document):
        _refuse_table_options(path, options, None)
        return inspect_log.read_log(path, document, options)
    if is_atif(document):
        _refuse_table_options(path, options, options.metadata)
        return [Trajectory(path)]
    if is_named and not isinstance(document, list):
        raise BadInput(f"{path} is of no kind that can be imported. Give {KINDS}.")
    return table.read_attempts(path, options) if is_named else []


def _refuse_table_options(path: Path, options: Options, metadata: object) -> None:
    for name, given in {"column": options.columns, "where": options.where, "metadata": metadata}.items():
        if given:
            raise BadInput(f"{path} is not a table, so --{name} does not apply to it. Leave that out.")
