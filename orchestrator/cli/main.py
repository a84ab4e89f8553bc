"""The entry point: gathers the commands, and turns errors into one message and an exit status."""

import os
import signal
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

import typer

from tieout.domain.errors import BadInput, Error
from tieout.domain.plugin_faults import exit_as_error
from tieout.domain.plugins import Registry
from tieout.orchestrator.cli import (
    auditing,
    authoring,
    doctor,
    exchanging,
    grading,
    reading,
    reporting,
    running,
    tracing,
    upkeep,
    viewing,
)


def _commands() -> dict[str, Callable[..., None]]:
    modules = (running, authoring, reading, reporting, grading, auditing, exchanging, upkeep, doctor, viewing, tracing)
    found: dict[str, Any] = {each.__name__.rstrip("_"): each for module in modules for each in module.COMMANDS}
    ours = {name: f"{each.__module__}:{each.__name__}" for name, each in found.items()}
    registry = Registry("command", "tieout.commands", built_in=ours)
    try:
        names = registry.names
    except BadInput as error:
        sys.exit(f"Error: {error}")
    for name in names:
        try:
            command = registry.load(name)
            found[name] = exit_as_error()(command) if name in ours else command
        except BadInput as error:
            # One package's broken command must not take the others with it.
            print(f"Warning: {error}", file=sys.stderr)
    # The demo is where a newcomer starts.
    return {name: found[name] for name in sorted(found, key=lambda name: name != "demo")}


app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for name, command in _commands().items():
    app.command(name)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tieout {version('tieout')}")
        raise typer.Exit


@app.callback()
def _tieout(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Runs agent harnesses on tasks, records all that they do, grades it, and ranks them."""
    from tieout.orchestrator.console.logs import configure_logs

    # Our matrices are too small for BLAS's threads, which spin as they wait. It reads this as NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    configure_logs()


def _hang_up(*_: object) -> None:
    """The terminal is gone, and writing to it would break off the clean-up."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    raise KeyboardInterrupt


def main() -> None:
    # So that a run which a scheduler ends is cleaned up as one that a person stops.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _hang_up)
    # So that a reader such as `head` going away is noticed while the command can still end quietly.
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except Error as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)
