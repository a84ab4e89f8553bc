"""Writes a sweep for other tools: an ATIF file for each attempt, or tables of attempts and verdicts."""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from tieout.domain.errors import BadInput
from tieout.domain.records import Json
from tieout.domain.rubric import DIMENSIONS
from tieout.orchestrator.console.text import spreadsheet_text
from tieout.orchestrator.reports.attempt_detail import trajectory_as_atif
from tieout.orchestrator.reports.attempts import AttemptReport, attempt_reports
from tieout.orchestrator.reports.scores import scored_entries
from tieout.orchestrator.store.reader import Reader

TableFormat = Literal["csv", "jsonl", "parquet"]
Columns = Mapping[str, str]
"""Each with its Arrow type, so that a column with no known value still has one."""

ATTEMPT = {"id": "string", "agent": "string", "task": "string", "attempt": "int64"}
ATTEMPTS = {
    **ATTEMPT,
    **dict.fromkeys(("harness", "model", "effort", "outcome", "reason"), "string"),
    **dict.fromkeys(("score", "score_low", "score_high", *DIMENSIONS), "double"),
    "passed": "bool",
    "cost_usd": "double",
    "final_message": "string",
}
VERDICTS = {
    **ATTEMPT,
    **dict.fromkeys(("criterion", "dimension", "status"), "string"),
    **dict.fromkeys(("weight", "credit"), "double"),
    "reason": "string",
}


def export_trajectories(reader: Reader, sweep: str, out: Path, with_deliverables: bool) -> int:
    """How many were written. An attempt with no steps has no ATIF."""
    metadata, count = {task.name: task.metadata for task in reader.tasks(sweep)}, 0
    for entry in scored_entries(reader, sweep):
        if not (trajectory := trajectory_as_atif(reader, entry)):
            continue
        trajectory["extra"] |= {"metadata": metadata[entry.task]}
        if entry.score:
            trajectory["extra"]["metrics"] = {
                key: each for key, each in entry.score.metrics.items() if each is not None
            }
        label = re.sub(r"[^\w.-]+", "_", f"{entry.task}__{entry.agent}", flags=re.ASCII)[:150].lstrip(".-")
        folder = out / f"{label}__{entry.number}__{entry.id}"
        _write(Path(f"{folder}.json"), json.dumps(trajectory, indent=2).encode())
        for path, content in trajectory["extra"]["files"].items() if with_deliverables else ():
            if not (folder / path).resolve().is_relative_to(folder.resolve()):
                raise BadInput(f"{folder / path} leads out of {folder}. Choose an empty folder for --out.")
            _write(folder / path, reader.blobs.get(content))
        count += 1
    return count


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def export_tables(reader: Reader, sweep: str, out: Path, format: TableFormat) -> int:
    attempts_file, verdicts_file = out / f"attempts.{format}", out / f"verdicts.{format}"
    # An export writes both, so one alone is somebody's own table.
    if attempts_file.exists() != verdicts_file.exists():
        found = attempts_file if attempts_file.exists() else verdicts_file
        raise BadInput(f"{found} is not from an earlier export, and would be overwritten. Choose another --out.")
    attempts = attempt_reports(reader, sweep)
    metadata = {task.name: task.metadata for task in reader.tasks(sweep)}
    rows = list(_attempt_rows(reader, sweep, attempts, metadata))
    further = sorted({column for row in rows for column in row} - ATTEMPTS.keys())
    columns = ATTEMPTS | {column: "double" if column.startswith("metric_") else "string" for column in further}
    verdicts = [_attempt_key(attempt) | verdict.as_json() for attempt in attempts for verdict in attempt.verdicts]
    out.mkdir(parents=True, exist_ok=True)
    _write_table(attempts_file, columns, rows)
    _write_table(verdicts_file, VERDICTS, verdicts)
    return len(rows)


def _attempt_key(attempt: AttemptReport) -> Json:
    return {"id": attempt.id, "agent": attempt.agent, "task": attempt.task, "attempt": attempt.number}


def _attempt_rows(
    reader: Reader, sweep: str, attempts: Sequence[AttemptReport], metadata: Mapping[str, Json]
) -> Iterator[Json]:
    agents = {agent["name"]: agent for agent in reader.sweep(sweep).settings["agents"]}
    messages = reader.final_messages(sweep)
    for attempt in attempts:
        agent, (low, high) = agents[attempt.agent], attempt.score_bounds or (None, None)
        yield {
            **_attempt_key(attempt),
            **attempt.model_dump(include={"outcome", "reason", "score", "passed", "cost_usd"}),
            "harness": agent["harness"],
            "model": agent["model"] and agent["model"]["id"],
            "effort": agent.get("effort"),
            "score_low": low,
            "score_high": high,
            "final_message": messages.get(attempt.id),
            **{str(name): score for name, score in attempt.dimensions.items()},
            **{f"metric_{name}": value for name, value in attempt.metrics.items()},
            **{
                key if key == "group" else f"task_{key}": value if isinstance(value, str) else json.dumps(value)
                for key, value in metadata[attempt.task].items()
                if value is not None
            },
        }


def _write_table(path: Path, columns: Columns, rows: Sequence[Json]) -> None:
    def clean(value: object) -> object:
        return str(value).encode(errors="backslashreplace").decode() if isinstance(value, str) else value

    rows = [{column: clean(row.get(column)) for column in columns} for row in rows]
    if path.suffix == ".parquet":
        import pyarrow
        from pyarrow import parquet

        schema = pyarrow.schema([(column, pyarrow.type_for_alias(kind)) for column, kind in columns.items()])  # type: ignore[call-overload]
        with path.open("wb") as binary:
            parquet.write_table(pyarrow.Table.from_pylist(rows, schema), binary)
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(f"{json.dumps(row)}\n" for row in rows)
            return
        lines = [list(columns), *(row.values() for row in rows)]
        csv.writer(file).writerows([spreadsheet_text(c) if isinstance(c, str) else c for c in line] for line in lines)
