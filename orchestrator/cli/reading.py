"""The commands that list a store's sweeps and attempts, and show one."""

from typing import Annotated

from typer import Argument, Option

from orchestrator.cli.common import Format, Grading, SweepName, open_store, print_json


def sweeps(format: Format = "table") -> None:
    """List the sweeps in the store."""
    from orchestrator.reports.attempts import list_sweeps
    from orchestrator.reports.attempts_text import print_sweeps
    from orchestrator.store.location import Location

    listed = list_sweeps(open_store()) if Location.from_environment().database.exists() else []
    print_json(listed) if format == "json" else print_sweeps(listed)


def attempts(name: SweepName, format: Format = "table", grading: Grading = None) -> None:
    """List a sweep's attempts."""
    from orchestrator.reports.attempts import list_attempts
    from orchestrator.reports.attempts_text import print_attempts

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
    from orchestrator.reports.attempts_text import print_attempt

    shown = show_attempt(open_store(), attempt, grading)
    print_json(shown) if format == "json" else print_attempt(shown, whole)


COMMANDS = (sweeps, attempts, show)
