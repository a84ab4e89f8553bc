"""The commands for those who write tasks."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from orchestrator.cli.common import Format, print_json
from orchestrator.cli.running import JudgeModel, SandboxName, given, stoppable


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder. Its name is the task's.")],
) -> None:
    """Write a small task that runs, to start from."""
    from domain.errors import BadInput
    from orchestrator.demo.analysts import TASKS

    try:
        if folder.exists() and any(folder.iterdir()):
            raise BadInput(f"{folder} is not empty. Choose a new folder.")
        shutil.copytree(TASKS / "adjusted-ebitda", folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    except OSError as error:
        raise BadInput(f"{folder} cannot be written: {error.strerror}. Choose another folder.") from None
    print(f"Wrote a task to {folder}. Make it your own, then test it:\n  tieout check {shlex.quote(str(folder))}")


def check(
    tasks: Annotated[list[str], Argument(metavar="TASKS...", help="Tasks, or folders of them.")],
    judge: JudgeModel = None,
    sweep: Annotated[
        Path | None, Option(metavar="FILE", help="A sweep's file to take `models` and `judge` from.")
    ] = None,
    sandbox: SandboxName = None,
    ceiling: Annotated[
        float, Option(min=0, max=1, help="The most that a baseline may score on output and judgment.")
    ] = 0.1,
    format: Format = "table",
) -> None:
    """Test tasks: the reference solution must earn its output criteria, and doing no real work must not."""
    from orchestrator.baselines import check_tasks, print_findings
    from orchestrator.sweep.config import models_and_judge

    settings = (models_and_judge(sweep) if sweep else {}) | given(tasks=tasks, judge=judge, sandbox=sandbox)
    with stoppable():
        findings = check_tasks(settings, ceiling)
    print_json(findings) if format == "json" else print_findings(findings)
    raise Exit(1 if any(task["problems"] for task in findings) else 0)


COMMANDS = (init, check)
