"""The entry point: gathers the commands, and turns errors into one message and an exit status."""

import signal
import sys
from typing import Annotated

import typer

from orchestrator.cli import reading, running

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(running.demo, running.run, running.install),
    *(reading.sweeps, reading.attempts, reading.show, reading.report, reading.export),
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tieout {version('tieout')}")
        raise typer.Exit


@app.callback()
def _tieout(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Runs agent harnesses on tasks, records all that they do, grades it, and ranks them."""


def main() -> None:
    # So that a run which a scheduler ends is cleaned up as one that a person stops.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except Exception as error:
        from domain.errors import BadInput, RunFailed

        if not isinstance(error, BadInput | RunFailed):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)
