"""The commands that only read a store."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from orchestrator.store.reader import Reader

SweepName = Annotated[str, Argument(metavar="NAME", help="A sweep, as `tieout sweeps` lists it.")]
Format = Annotated[Literal["table", "json"], Option("--format")]
Grading = Annotated[int | None, Option(metavar="N", help="An earlier grading, as `tieout gradings` lists it.")]


def sweeps(format: Format = "table") -> None:
    """List the sweeps in the store."""
    from orchestrator.reports.attempts import list_sweeps
    from orchestrator.reports.terminal import print_sweeps
    from orchestrator.store.location import Location

    listed = list_sweeps(open_store()) if Location.from_environment().database.exists() else []
    print_json(listed) if format == "json" else print_sweeps(listed)


def attempts(name: SweepName, format: Format = "table", grading: Grading = None) -> None:
    """List a sweep's attempts."""
    from orchestrator.reports.attempts import list_attempts
    from orchestrator.reports.terminal import print_attempts

    listed = list_attempts(open_store().under_grading(name, grading), name)
    print_json(listed) if format == "json" else print_attempts(listed)


def show(
    attempt: Annotated[str, Argument(help="An attempt's id, or the start of it.")],
    format: Format = "table",
    whole: Annotated[bool, Option("--whole", help="Also show system prompts, and cut no text short.")] = False,
    grading: Grading = None,
) -> None:
    """Show one attempt's steps and verdicts."""
    from orchestrator.reports.attempts import show_attempt
    from orchestrator.reports.terminal import print_attempt

    shown = show_attempt(open_store(), attempt, grading)
    print_json(shown) if format == "json" else print_attempt(shown, whole)


def report(
    name: SweepName,
    format: Format = "table",
    out: Annotated[Path | None, Option(metavar="FILE", help="Write to this file.")] = None,
    over: Annotated[
        Literal["tasks", "attempts"], Option(help="With attempts, intervals are for a rerun on these same tasks.")
    ] = "tasks",
    grading: Grading = None,
) -> None:
    """Print a sweep's leaderboard and cost."""
    from orchestrator.reports.leaderboard import leaderboard
    from orchestrator.reports.terminal import print_leaderboard

    board = leaderboard(open_store().under_grading(name, grading), name, over)
    with _output_to(out):
        print_json(board.model_dump(mode="json")) if format == "json" else print_leaderboard(board)


def export(
    name: SweepName,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")],
    format: Annotated[Literal["atif"], Option("--format")] = "atif",
) -> None:
    """Write each attempt's trajectory to a file."""
    from orchestrator.reports.attempts import trajectory_as_atif
    from orchestrator.reports.scores import scored_entries

    reader, count = open_store(), 0
    reader.sweep(name)
    for entry in scored_entries(reader, name):
        if trajectory := trajectory_as_atif(reader, entry):
            label = re.sub(r"[^\w.-]+", "_", f"{entry.task}__{entry.agent}", flags=re.ASCII)[:150].lstrip(".-")
            with _output_to(out / f"{label}__{entry.number}__{entry.id}.json"):
                print_json(trajectory)
            count += 1
    print(f"Wrote {count} trajectories to {out}", file=sys.stderr)


def open_store() -> "Reader":
    from domain.errors import BadInput
    from orchestrator.store.location import Location
    from orchestrator.store.reader import Reader

    location = Location.from_environment()
    if not location.database.exists():
        raise BadInput(f"there is no store at {location.folder}. Run a sweep here first, or set TIEOUT_STORE.")
    return Reader(location)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


@contextmanager
def _output_to(path: Path | None) -> Iterator[None]:
    from domain.errors import BadInput

    if not path:
        yield
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as file, redirect_stdout(file):
            yield
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}. Choose another --out.") from None
