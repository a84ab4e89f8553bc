"""The command `tieout score`, which gives the benchmark's own metrics."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tieout import BadInput
from tieout.orchestrator.cli.common import Format, open_store, print_json


def score(
    benchmark: Annotated[Literal["fingovbench"], Argument(metavar="BENCHMARK", help="fingovbench")],
    predictions: Annotated[Path | None, Option(metavar="FILE", help="One JSON object for each case.")] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="The labels of the same split.")] = None,
    cases: Annotated[
        Path | None, Option(metavar="FILE", help="The inputs, where only they name authority and components.")
    ] = None,
    field: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="Where the labels have a field. May be repeated.")
    ] = None,
    sweep: Annotated[str | None, Option(metavar="NAME", help="Score a stored sweep in place of files.")] = None,
    format: Format = "table",
) -> None:
    """Print a benchmark's own metrics. Give a file of predictions, or a sweep."""
    from tieout.suites.fingovbench import report

    if sweep and not (predictions or labels or cases or field):
        card = report.of_sweep(open_store(), sweep)
    elif predictions and labels and not sweep:
        card = report.of_files(predictions, labels, cases, _paths(field or []))
    else:
        raise BadInput("give both --predictions and --labels, or else --sweep alone.")
    if format == "json":
        print_json(card.model_dump(mode="json"))
    else:
        report.print_scorecard(card)


def _paths(mapped: list[str]) -> dict[str, str]:
    fields = {}
    for name, _, path in (map(str.strip, each.partition("=")) for each in mapped):
        if not path:
            raise BadInput(f"--field {name} has no path. Write it like --field release_permitted=gold.release.")
        fields[name] = path
    return fields
