"""What the commands share."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from tieout.domain.errors import BadInput, writing
from tieout.orchestrator.store.location import Location

if TYPE_CHECKING:
    from tieout.orchestrator.store.reader import Reader
    from tieout.orchestrator.store.writer import Writer

SweepName = Annotated[str, Argument(metavar="NAME", help="A sweep, as `tieout sweeps` lists it.")]
Format = Annotated[Literal["table", "json"], Option("--format", help="The form of the output.")]
Grading = Annotated[int | None, Option(metavar="N", help="An earlier grading, as `tieout gradings` lists it.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Write to this file.")]
Agents = Annotated[list[str] | None, Option("--agent", metavar="NAME", help="Only this agent's.")]
ReaderSandbox = Annotated[str, Option(metavar="NAME", help="Where workbooks, PDFs and the like are read.")]


def open_store(location: Location | None = None) -> "Reader":
    from tieout.orchestrator.store.reader import Reader

    location = location or Location.from_environment()
    if not location.exists():
        raise BadInput(f"there is no store at {location.folder}. Run a sweep here first, or set TIEOUT_STORE.")
    return Reader(location)


def open_store_to_write() -> "Writer":
    from tieout.orchestrator.store.writer import Writer

    return Writer(open_store().location)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


@contextmanager
def output_to(path: Path | None) -> Iterator[None]:
    if not path:
        yield
        return
    with writing(path, "Choose another --out."):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as file, redirect_stdout(file):
            yield
    print(f"Wrote {path}.", file=sys.stderr)
