"""The commands that run sweeps."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from tieout.domain.errors import BadInput
from tieout.orchestrator.cli.common import Agents, SweepName, open_store
from tieout.orchestrator.cli.sweep_flags import SandboxName, SweepFlags, with_sweep_flags
from tieout.orchestrator.store.location import Location

if TYPE_CHECKING:
    from tieout.orchestrator.planning.config import Sweep

AcceptChanges = Annotated[
    bool, Option("--accept-changes", help="Pay again for finished work that an upgrade or this machine has outdated.")
]


@with_sweep_flags
def run(
    flags: SweepFlags,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="A Ray cluster to run on: HOST:PORT, or auto.")] = None,
    detach: Annotated[bool, Option("--detach", help="With --ray, go on as a Ray job, and return.")] = False,
    accept_changes: AcceptChanges = False,
) -> None:
    """Run and grade what a sweep is missing. Then print its leaderboard."""
    if not detach:
        raise Exit(run_and_report(flags.load(), ray, accept_changes))
    if not ray:
        raise BadInput("--detach submits a Ray job, so it needs --ray ADDRESS.")
    from tieout.orchestrator.running.watching import run_detached

    name, arguments = flags.load().name, [each for each in sys.argv[1:] if each != "--detach"]
    if job := run_detached(name, Location.from_environment(), ray, arguments):
        watching, stopping = (f"`tieout {verb} {shlex.quote(name)}`" for verb in ("watch", "stop"))
        print(f"It goes on as the Ray job {job}. {watching} follows it, and {stopping} ends it.", file=sys.stderr)


def watch(name: SweepName) -> None:
    """Follow a run that was started elsewhere. Then print its leaderboard."""
    from tieout.orchestrator.running.watching import watch_run

    with stoppable("The run itself goes on."):
        watch_run(open_store(), name)
    raise Exit(report_on(name))


def stop(
    name: SweepName,
    attempts: Annotated[list[str] | None, Option("--attempt", metavar="ATTEMPT", help="Only this attempt.")] = None,
    agents: Agents = None,
) -> None:
    """Stop a run, or some of its attempts. They stay pending, and the next run does them."""
    from tieout.orchestrator.running.watching import stop_run

    stop_run(open_store(), name, attempts or (), agents or ())
    print("The run has been told. `tieout watch` shows how it stands.", file=sys.stderr)


def install(
    harnesses: Annotated[
        list[str] | None,
        Argument(
            metavar="HARNESS",
            help="Each as NAME or NAME@VERSION. By default claude-code, codex and, with npm, gemini-cli.",
        ),
    ] = None,
    sandbox: SandboxName = None,
) -> None:
    """Download harnesses ahead of time. A run then needs to download nothing."""
    from tieout.orchestrator.running.install import install_ahead

    for name, version in install_ahead(harnesses or [], sandbox or "auto").items():
        print(f"{name} {version}")


def run_and_report(sweep: "Sweep", cluster: str | None = None, accept_changes: bool = False) -> int:
    from tieout.orchestrator.running.run import run_sweep

    with stoppable():
        run_sweep(sweep, Location.from_environment(), cluster, accept_changes)
    return report_on(sweep.name)


@contextmanager
def stoppable(kept: str = "What had finished is kept, and the same command does the rest.") -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"Stopped. {kept}", file=sys.stderr)
        raise Exit(1) from None


def report_on(sweep: str) -> int:
    """Prints the leaderboard, and returns the exit status."""
    from tieout.orchestrator.reports.leaderboard import leaderboard
    from tieout.orchestrator.reports.text.leaderboard import print_leaderboard

    store = open_store()
    board = leaderboard(store, sweep)
    print(file=sys.stderr)
    print_leaderboard(board)
    if missing := ", ".join(f"{count} {standing}" for standing, count in board.missing.items()):
        ungraded = (each for each in store.entries(sweep) if each.outcome.counts and not each.is_graded)
        unverified = (each for each in ungraded if not (each.score and each.score.policy_fault))
        is_shared = any(store.settings(each.id).get("verifier") == "shared" for each in unverified)
        but = ", except where a shared verifier gave no score: mend it, or `tieout void` the attempt"
        print(
            f"\nNot every attempt has a score: {missing}. `tieout attempts {shlex.quote(sweep)}` gives the "
            f"reasons, and `tieout run` tries those again{but if is_shared else ''}.",
            file=sys.stderr,
        )
    return 1 if missing else 0


COMMANDS = (run, watch, stop, install)
