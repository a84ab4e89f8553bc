"""The commands for grading again, and for checking the graders against people."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from tieout.domain.errors import BadInput
from tieout.orchestrator.cli.common import Format, SweepName, open_store, open_store_to_write, print_json
from tieout.orchestrator.cli.running import AcceptChanges, report_on, stoppable
from tieout.orchestrator.cli.sweep_flags import Budget, JudgeModel
from tieout.orchestrator.console.layout import ReportTable, print_text
from tieout.orchestrator.console.terminal import counted
from tieout.orchestrator.store.location import Location


def grade(
    name: SweepName,
    judge: JudgeModel = None,
    budget_usd: Budget = None,
    accept_changes: AcceptChanges = False,
    batch: Annotated[
        bool, Option("--batch", help="Ask the judge through its provider's batch API: half the rates, but hours.")
    ] = False,
) -> None:
    """Grade stored attempts again. No agent runs, and a verdict is reused unless its criterion or judge changed."""
    from tieout.orchestrator.running.regrade import regrade

    with stoppable():
        regrade(open_store(), name, judge, Location.from_environment(), budget_usd, accept_changes, batch)
    raise Exit(report_on(name))


def gradings(
    name: SweepName,
    compare: Annotated[tuple[int, int] | None, Option(metavar="N M", help="Show what differs between two.")] = None,
    format: Format = "table",
) -> None:
    """List a sweep's gradings, or compare two. Each has its own rubrics and judge."""
    from tieout.orchestrator.reports.gradings import compare_gradings, list_gradings
    from tieout.orchestrator.reports.text.gradings import print_comparison, print_gradings

    if compare:
        comparison = compare_gradings(open_store(), name, *compare)
        print_json(comparison.model_dump()) if format == "json" else print_comparison(comparison)
    else:
        listed = list_gradings(open_store(), name)
        print_json([each.model_dump() for each in listed]) if format == "json" else print_gradings(listed)


def label(
    attempt: Annotated[str, Argument(metavar="ATTEMPT", show_default=False, help="Its id, or the start of it.")] = "",
    criterion: Annotated[str, Argument(metavar="CRITERION", show_default=False, help="Its id in the rubric.")] = "",
    verdict: Annotated[
        str, Argument(metavar="VERDICT", help="met, partial, unmet, or 0 to 1.", show_default=False)
    ] = "",
    by: Annotated[str, Option(metavar="NAME", help="Whose verdict it is.", show_default=False)] = "",
    reason: Annotated[str, Option(help="Why.", show_default=False)] = "",
    table: Annotated[
        Path | None, Option(metavar="FILE", help="CSV or xlsx: attempt, criterion, verdict, by, reason.")
    ] = None,
    withdraw: Annotated[
        bool, Option("--withdraw", help="Take back the label of --by. It stays in the history.")
    ] = False,
) -> None:
    """Record a person's verdict. It overrides the grader's, which is kept."""
    from tieout.orchestrator.review.labels import Given, add_labels, read_labels, withdraw_labels

    if withdraw:
        if table or verdict or not criterion:
            raise BadInput("to withdraw a label, give ATTEMPT CRITERION --withdraw --by NAME, and no verdict or table.")
        count = withdraw_labels(open_store_to_write(), attempt, criterion, by, reason)
        print(f"Withdrew {counted(count, 'label')}.", file=sys.stderr)
        return
    if attempt if table else not verdict:
        raise BadInput("give either ATTEMPT CRITERION VERDICT, or --table FILE.")
    writer = open_store_to_write()
    given = (
        read_labels(table, by, reason)
        if table
        else [Given("the command line", attempt, criterion, verdict, by, reason)]
    )
    added = add_labels(writer, given)
    print(f"Recorded {counted(added, 'new label')}, of {len(given)} given.", file=sys.stderr)


def review(
    name: SweepName,
    count: Annotated[
        int | None,
        Option(metavar="N", min=1, max=10**9, help="The size of the whole sample. By default 200, or as it is."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write what is left to label, for `tieout label --table`.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For a first draw that can be repeated.")] = None,
    format: Format = "table",
) -> None:
    """Draw a random sample of judged verdicts for people to label. The report then corrects the judge's scores."""
    from tieout.orchestrator.review.sampling import draw, write_table

    if out and out.suffix.lower() != ".csv":
        raise BadInput(f"--out is {out}, but the table is CSV. End its name with .csv.")
    writer = open_store_to_write()
    found = draw(writer, name, count, None if seed is None else str(seed))
    if out:
        print(f"Wrote {write_table(writer, name, out)} rows to {out}.", file=sys.stderr)
    if format == "json":
        print_json(found.model_dump(mode="json"))
        return
    rows = [[it.agent, f"{it.verdicts:,}", f"{it.drawn:,}", f"{it.probability or 0:.2%}"] for it in found.strata]
    then = f"tieout view {shlex.quote(name)}, and open Review"
    if found.labelled == found.drawn:
        then = f"tieout report {shlex.quote(name)}"
    elif out:
        then = f"fill in `verdict`, then tieout label --table {shlex.quote(str(out))} --by NAME"
    state = f"{found.labelled} of {found.drawn} are labelled. Next: {then}"
    print_text([ReportTable("", ["Agent", "Judged verdicts", "Drawn", "Chance"], rows), *found.notes, state])


def agreement(
    source: Annotated[str, Argument(metavar="NAME|FILE", help="A sweep, or a table with a column for each rater.")],
    raters: Annotated[
        list[str] | None,
        Argument(
            metavar="RATER", help="Two judges, people or columns, the reference first. For a sweep, all by default."
        ),
    ] = None,
    format: Format = "table",
) -> None:
    """Measure how far judges and people agree."""
    from tieout.orchestrator.reports import agreement as measuring
    from tieout.orchestrator.reports.text.agreement import print_agreement

    is_table = Path(source).suffix.lower() in (".csv", ".tsv", ".xlsx")
    if (raters or is_table) and len(set(raters or ())) != 2:
        raise BadInput("name two different raters, the reference first, as in `tieout agreement FILE human judge`.")
    items = (
        measuring.items_in_table(Path(source), raters or ())
        if is_table
        else measuring.items_in_sweep(open_store(), source)
    )
    pairs = measuring.agreement(items, raters or ())
    print_json([each.model_dump() for each in pairs]) if format == "json" else print_agreement(pairs)


COMMANDS = (grade, gradings, label, review, agreement)
