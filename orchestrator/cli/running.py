"""The commands that run sweeps."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

if TYPE_CHECKING:
    from orchestrator.sweep.config import Sweep

Attempts = Annotated[int | None, Option("--attempts", "-k", help="Attempts for each agent on each task.")]
Concurrency = Annotated[int | None, Option("--concurrency", "-n", help="Attempts that run at once.")]
Pairs = list[str] | None
SandboxName = Annotated[str | None, Option("--sandbox", "-e", help="auto, docker or bubblewrap.")]
JudgeModel = Annotated[
    list[str] | None, Option("--judge", metavar="MODEL", help="For criteria with no check. Repeat it for a panel.")
]


def run(
    sweep: Annotated[Path | None, Argument(metavar="SWEEP.yaml", help="Or give -p and -a in its place.")] = None,
    paths: Annotated[
        list[str] | None, Option("--path", "-p", metavar="TASKS", help="A task, or a folder of them. May be repeated.")
    ] = None,
    harnesses: Annotated[
        list[str] | None,
        Option("--agent", "-a", metavar="HARNESS", help="Such as claude-code or terminus. May be repeated."),
    ] = None,
    models: Annotated[
        list[str] | None, Option("--model", "-m", metavar="MODEL", help="As provider/model. May be repeated.")
    ] = None,
    attempts: Attempts = None,
    concurrency: Concurrency = None,
    sandbox: SandboxName = None,
    judge: JudgeModel = None,
    name: Annotated[str | None, Option(help="The sweep's name.")] = None,
    include: Annotated[
        list[str] | None, Option("--include-task-name", "-i", metavar="GLOB", help="Only these.")
    ] = None,
    exclude: Annotated[list[str] | None, Option("--exclude-task-name", "-x", metavar="GLOB", help="Not these.")] = None,
    max_tasks: Annotated[int | None, Option("--n-tasks", "-l", help="Only the first so many tasks.")] = None,
    options: Annotated[Pairs, Option("--ak", "--agent-kwarg", metavar="KEY=VALUE", help="For the harness.")] = None,
    agent_env: Annotated[Pairs, Option("--ae", "--agent-env", metavar="NAME=VALUE", help="For the agent.")] = None,
    verifier_env: Annotated[
        Pairs, Option("--ve", "--verifier-env", metavar="NAME=VALUE", help="For verifiers.")
    ] = None,
    verifier_model: Annotated[str | None, Option(metavar="MODEL", help="Served to verifiers by the gateway.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="A Ray cluster to run on: HOST:PORT, or auto.")] = None,
) -> None:
    """Run and grade what a sweep is missing. Then print its leaderboard."""
    from domain.errors import BadInput
    from orchestrator.cli.harbor_flags import agent_settings, variables
    from orchestrator.sweep.config import Sweep

    overrides = given(attempts=attempts, concurrency=concurrency, sandbox=sandbox, judge=judge, name=name)
    overrides |= given(include=include, exclude=exclude, max_tasks=max_tasks)
    if verifier_env or verifier_model:
        overrides["verifier"] = given(model=verifier_model, env=variables("--ve", verifier_env or []))
    if sweep and (options or agent_env):
        raise BadInput(f"--ak and --ae go with -a. In {sweep}, give the agent those keys, or `env`.")
    if sweep and sweep.is_dir():
        raise BadInput(f"{sweep} is a folder, not a sweep's file. For tasks, use `-p {sweep} -a HARNESS -m MODEL`.")
    if sweep and not (paths or harnesses or models):
        raise Exit(run_and_report(Sweep.from_file(sweep, overrides), ray))
    if sweep or not paths or not harnesses:
        raise BadInput("give either a sweep's file, or -p TASKS with -a HARNESS and -m MODEL.")
    first = Path(paths[0]).resolve()
    agent, more = agent_settings(harnesses, options or [], agent_env or [])
    settings = more | {
        "name": (first.parent if first.is_file() else first).name,
        "tasks": paths,
        "agents": [agent | given(harness=harnesses, model=models)],
    }
    raise Exit(run_and_report(Sweep.from_settings(settings | overrides, "the command line", Path()), ray))


def install(
    harnesses: Annotated[
        list[str] | None,
        Argument(metavar="HARNESS", help="Each as NAME or NAME@VERSION. By default, claude-code and codex."),
    ] = None,
    sandbox: SandboxName = None,
) -> None:
    """Download harnesses ahead of time. A run then needs to download nothing."""
    from orchestrator.sweep.install import install_ahead

    for name, version in install_ahead(harnesses or [], sandbox or "auto").items():
        print(f"{name} {version}")


def run_and_report(sweep: "Sweep", cluster: str | None = None) -> int:
    from orchestrator.store.location import Location
    from orchestrator.sweep.run import run_sweep

    with stoppable():
        run_sweep(sweep, Location.from_environment(), cluster)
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
    from domain.verifier import UNAVAILABLE
    from orchestrator.cli.common import open_store
    from orchestrator.reports.leaderboard import leaderboard
    from orchestrator.reports.leaderboard_text import print_leaderboard

    store = open_store()
    board = leaderboard(store, sweep)
    print(file=sys.stderr)
    print_leaderboard(board)
    if doubtful := [row.name for row in board.agents if row.metrics.get(UNAVAILABLE)]:
        print(
            f"\nWarning: rewards of {', '.join(doubtful)} rest on verdicts that the verifier's judge never gave. "
            f"In `tieout attempts {shlex.quote(sweep)} --format json`, those attempts have {UNAVAILABLE} above 0.",
            file=sys.stderr,
        )
    if missing := ", ".join(f"{count} {standing}" for standing, count in board.missing.items()):
        ungraded = (each for each in store.entries(sweep) if each.outcome.counts and not each.is_graded)
        is_shared = any(store.settings(each.id).get("verifier") == "shared" for each in ungraded)
        but = ", except where a shared verifier gave no reward: mend it, or `tieout void` the attempt"
        print(
            f"\nNot every attempt has a score: {missing}. `tieout attempts {shlex.quote(sweep)}` gives the "
            f"reasons, and `tieout run` tries those again{but if is_shared else ''}.",
            file=sys.stderr,
        )
    return 1 if missing else 0


def given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value is not None}


COMMANDS = (run, install)
