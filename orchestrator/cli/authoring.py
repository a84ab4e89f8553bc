"""The commands for those who write tasks."""

import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import yaml
from typer import Argument, Exit, Option

from tieout.domain.errors import BadInput, located
from tieout.orchestrator.cli.common import Format, print_json
from tieout.orchestrator.cli.running import stoppable
from tieout.orchestrator.cli.sweep_flags import JudgeModel, SandboxName, given
from tieout.orchestrator.console.terminal import counted

STARTER = Path(__file__).parent.parent / "authoring/starter"

BenchmarkName = Annotated[str | None, Option(metavar="NAME", help="Take the tasks of a benchmark, such as deals.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the benchmark. May be repeated.")
]


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder. Its name is the task's.")],
    benchmark: BenchmarkName = None,
    settings: Settings = None,
) -> None:
    """Write a small task to start from, or a benchmark's tasks."""
    from tieout.adapters.tasks.benchmark import load_benchmark

    entry, quoted = _benchmark_entry(benchmark, settings), shlex.quote(str(folder))
    try:
        if folder.exists() and any(folder.iterdir()):
            raise BadInput(f"{folder} is not empty. Choose a new folder.")
        if not entry:
            shutil.copytree(STARTER, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
            print(f"Wrote a task to {folder}. Make it your own, then test it:\n  tieout check {quoted}")
            return
        # A loader that refuses its input halfway must leave nothing behind.
        with tempfile.TemporaryDirectory() as scratch, located("the command line"):
            load_benchmark(entry, Path()).write_tasks(Path(scratch))
            folder.mkdir(parents=True, exist_ok=True)
            tasks = [shutil.move(task, folder) for task in Path(scratch).iterdir()]
    except OSError as error:
        raise BadInput(f"{folder} cannot be written: {error.strerror}. Choose another folder.") from None
    print(f"Wrote {counted(len(tasks), 'task')} to {folder}.")


def check(
    tasks: Annotated[
        list[Path] | None, Argument(metavar="TASKS", help="Tasks, folders of them, or sweeps' files.")
    ] = None,
    benchmark: BenchmarkName = None,
    settings: Settings = None,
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
    """Test tasks before you run them. The reference must earn its output criteria, and doing no work must not."""
    from tieout.orchestrator.authoring.baselines import check_tasks, print_findings
    from tieout.orchestrator.planning.config import models_and_judge

    entries = [entry for path in tasks or () for entry in _entries(path)]
    if entry := _benchmark_entry(benchmark, settings):
        entries.append(entry)
    if not entries:
        raise BadInput("there is nothing to check. Give tasks, a sweep's file, or --benchmark NAME.")
    chosen = (models_and_judge(sweep) if sweep else {}) | given(tasks=entries, judge=judge, sandbox=sandbox)
    with stoppable("A check keeps nothing, so the next one starts again."):
        findings = check_tasks(chosen, ceiling)
    print_json(findings) if format == "json" else print_findings(findings)
    raise Exit(1 if any(task["problems"] for task in findings) else 0)


def _entries(path: Path) -> list[str | dict[str, object]]:
    """What a sweep in the working folder would list under `tasks`."""
    from tieout.adapters.tasks.benchmark import load_benchmark
    from tieout.orchestrator.planning.config import Sweep

    if not path.is_file():
        return [str(path)]
    entries = Sweep.from_file(path).written.tasks
    with located(f"{path}: tasks"):
        return [
            str(path.parent / Path(entry).expanduser())
            if isinstance(entry, str)
            else entry | {key: value for key, value in load_benchmark(entry, path.parent) if isinstance(value, Path)}
            for entry in entries
        ]


def _benchmark_entry(name: str | None, settings: list[str] | None) -> dict[str, object] | None:
    if settings and not name:
        raise BadInput("--set gives a benchmark's settings. Add --benchmark NAME.")
    entry: dict[str, object] = {}
    for setting in settings or ():
        key, equals, value = map(str.strip, setting.partition("="))
        if not equals:
            raise BadInput(f"--set {setting} has no value. Write it like --set count=5.")
        try:
            # Any other value stays as it was typed, for the benchmark to read as its key needs.
            entry[key] = yaml.safe_load(value) if value.startswith(("[", "{")) else value
        except yaml.YAMLError:
            raise BadInput(f"--set {setting} is not valid YAML. Write a list like [a, b].") from None
    return entry | {"benchmark": name} if name else None


COMMANDS = (init, check)
