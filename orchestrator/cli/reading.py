"""The commands that list a store's sweeps and attempts, and show one."""

import re
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from tieout.domain.errors import BadInput
from tieout.orchestrator.cli.common import Format, Grading, SweepName, open_store, print_json
from tieout.orchestrator.store.location import Location


def sweeps(format: Format = "table") -> None:
    """List the sweeps in the store."""
    from tieout.orchestrator.reports.sweeps import list_sweeps, print_sweeps

    listed = list_sweeps(open_store()) if Location.from_environment().exists() else []
    print_json([each.model_dump() for each in listed]) if format == "json" else print_sweeps(listed)


def attempts(name: SweepName, format: Format = "table", grading: Grading = None) -> None:
    """List a sweep's attempts."""
    from tieout.orchestrator.reports.attempts import attempt_reports
    from tieout.orchestrator.reports.text.attempts import print_attempts

    listed = attempt_reports(open_store().under_grading(name, grading), name)
    print_json([each.as_json() for each in listed]) if format == "json" else print_attempts(listed)


def show(
    attempt: Annotated[str, Argument(metavar="ATTEMPT", help="An attempt's id, or the start of it.")],
    format: Format = "table",
    whole: Annotated[bool, Option("--whole", help="Also show system prompts, and cut no text short.")] = False,
    grading: Grading = None,
    call: Annotated[int | None, Option(metavar="N", help="Show only this call's request and reply, from 1.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Print its steps as they come, until it is graded.")] = False,
) -> None:
    """Show one attempt's steps and verdicts, or one of its calls."""
    from tieout.orchestrator.reports.attempt_detail import attempt_detail
    from tieout.orchestrator.reports.calls import print_call, show_call
    from tieout.orchestrator.reports.following import snapshots
    from tieout.orchestrator.reports.text.attempts import follow_attempt, print_attempt

    if follow:
        if call is not None or format == "json":
            raise BadInput("--follow prints steps as text, so it takes neither --call nor --format json.")
        follow_attempt(snapshots(open_store(), attempt, grading), whole)
        return
    if call is not None:
        stored = show_call(open_store(), attempt, call)
        print_json(stored.as_json()) if format == "json" else print_call(stored)
        return
    shown = attempt_detail(open_store(), attempt, grading)
    print_json(shown.as_json()) if format == "json" else print_attempt(shown, whole)


def explain(
    subject: Annotated[str, Argument(metavar="NAME|ATTEMPT", help="A sweep, or an attempt's id or the start of it.")],
    agent: Annotated[str | None, Option(help="Of a sweep, only this agent.")] = None,
    task: Annotated[str | None, Option(help="Of a sweep, only this task.")] = None,
    top: Annotated[int, Option(min=1, help="How many root failures to list for each agent and task.")] = 3,
    figure: Annotated[
        str | None, Option(help="Of an attempt, only the trees of the figures with this text or place, such as 185.6.")
    ] = None,
    format: Format = "table",
    grading: Grading = None,
) -> None:
    """Say why attempts failed. It lists root failures, sources that went unused, and where figures came from."""
    from tieout.orchestrator.reports.attempt_detail import attempt_detail
    from tieout.orchestrator.reports.explanations import explain_sweep
    from tieout.orchestrator.reports.text.explanations import (
        print_attempt_explanation,
        print_figures,
        print_sweep_explanation,
    )
    from tieout.orchestrator.reports.text.figures import figures_like

    reader = open_store()
    if subject in [row.name for row in reader.sweeps()] or not re.fullmatch(r"[0-9a-fA-F]+", subject):
        if figure:
            raise BadInput("--figure chooses among one attempt's figures. Give an attempt's id, or leave it out.")
        explained = explain_sweep(reader.under_grading(subject, grading), subject, agent, task)
        print_json(explained.model_dump(mode="json")) if format == "json" else print_sweep_explanation(explained, top)
    elif agent or task:
        raise BadInput("--agent and --task choose among a sweep's attempts. Give a sweep's name, or leave them out.")
    else:
        shown = attempt_detail(reader, subject, grading)
        if figure:
            chosen = figures_like(shown.tracing.figures, figure)
            shown = replace(shown, tracing=shown.tracing.model_copy(update={"figures": chosen}))
        if format == "json":
            print_json({key: each for key, each in shown.as_json().items() if key not in ("steps", "tries")})
        else:
            print_figures(shown.tracing) if figure else print_attempt_explanation(shown.report, shown.tracing)


COMMANDS = (sweeps, attempts, show, explain)
