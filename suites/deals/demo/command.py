"""The command that runs the demo."""

import shlex
import shutil
import sys
from typing import Annotated

from typer import Exit, Option

from tieout.orchestrator.cli.running import run_and_report
from tieout.orchestrator.cli.sweep_flags import Attempts, Concurrency, JudgeModel, SandboxName, given


def demo(
    deals: Annotated[int, Option(min=1, max=1000, help="How many deals to generate.")] = 5,
    attempts: Attempts = None,
    concurrency: Concurrency = None,
    sandbox: SandboxName = None,
    judge: JudgeModel = None,
) -> None:
    """Run a whole sweep with no key, on a scripted model."""
    from tieout.suites.deals.demo.sweep import demo_sweep

    with demo_sweep(deals, given(attempts=attempts, concurrency=concurrency, sandbox=sandbox, judge=judge)) as sweep:
        # Its agents cost nothing to run again.
        status = run_and_report(sweep, accept_changes=True)
    tieout, model = _own_command(), "anthropic/claude-sonnet-4-6"
    print(
        "\nThe model and its prices are scripted. The harnesses, the commands that they ran and the grading are real."
        + ("" if judge else "\nThere was no judge, so only the criteria that have checks were used.")
        + "\nThe trusting analyst takes the CFO's EBITDA."
        + " The hasty one ignores an option, misquotes the accounts and invents an input."
        + f"\nSee how that shows with `{tieout} explain demo`; or `attempts demo`, then `show ATTEMPT`."
        + "\n\nTo run the same tasks on a real model, set ANTHROPIC_API_KEY and run:\n"
        + f"  {tieout} init deals --benchmark deals --set count={deals}\n"
        + f"  {tieout} run -p deals -a claude-code -m {model} --judge {model} --budget-usd 10"
    )
    raise Exit(status)


def _own_command() -> str:
    """As the user must type it: tieout is not on the PATH where a script of the checkout started it."""
    return "tieout" if shutil.which("tieout") else shlex.quote(sys.argv[0])
