"""The commands that take results from other tools, and give ours to them."""

import re
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from orchestrator.cli.common import SweepName, open_store, output_to, print_json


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
            with output_to(out / f"{label}__{entry.number}__{entry.id}.json"):
                print_json(trajectory)
            count += 1
    print(f"Wrote {count} trajectories to {out}", file=sys.stderr)


COMMANDS = (export,)
