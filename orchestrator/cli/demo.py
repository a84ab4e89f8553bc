"""The command that runs the demo."""

import shlex
import shutil
import sys

from typer import Exit

from orchestrator.cli.running import Attempts, Concurrency, JudgeModel, SandboxName, given, run_and_report


def demo(
    attempts: Attempts = None, concurrency: Concurrency = None, sandbox: SandboxName = None, judge: JudgeModel = None
) -> None:
    """Run a whole sweep with no key, on a scripted model."""
    from orchestrator.demo.analysts import TASKS
    from orchestrator.demo.sweep import demo_sweep

    with demo_sweep(given(attempts=attempts, concurrency=concurrency, sandbox=sandbox, judge=judge)) as sweep:
        status = run_and_report(sweep)
    model = "anthropic/claude-sonnet-4-6"
    print(
        "\nThe model and its prices are scripted. The harnesses, the commands that they ran and the grading are real."
        + ("" if judge else "\nThere was no judge, so only the criteria that have checks were used.")
        + f"\nSee more with `{_own_command()} attempts demo`, then `show ATTEMPT`."
        + "\n\nTo run the same tasks on a real model, set ANTHROPIC_API_KEY and run:\n"
        + f"  {_own_command()} run -p {shlex.quote(str(TASKS))} -a claude-code -m {model} --judge {model}"
    )
    raise Exit(status)


def _own_command() -> str:
    """As the user must type it: tieout is not on the PATH where a script of the checkout started it."""
    return "tieout" if shutil.which("tieout") else shlex.quote(sys.argv[0])


COMMANDS = (demo,)
