"""The flags that describe a sweep. `run`, `plan` and `doctor` all take them from here."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from tieout.domain.errors import BadInput, suggest

if TYPE_CHECKING:
    from tieout.orchestrator.planning.config import Sweep

Several = list[str] | None
Attempts = Annotated[int | None, Option("--attempts", "-k", help="Attempts for each agent on each task.")]
Concurrency = Annotated[int | None, Option("--concurrency", "-n", help="Attempts that run at once.")]
SandboxName = Annotated[str | None, Option("--sandbox", "-e", help="auto, docker or bubblewrap.")]
JudgeModel = Annotated[
    Several, Option("--judge", metavar="MODEL", help="Judges the criteria with no check. Repeat it for a panel.")
]
Budget = Annotated[
    float | None, Option("--budget-usd", metavar="USD", help="The most that the sweep may spend, over all its runs.")
]


@dataclass(frozen=True)
class SweepFlags:
    """A sweep as the command line gives it. A flag that has the name of a key in a sweep's file overrides that key."""

    sweep: Annotated[
        Path | None,
        Argument(metavar="SWEEP.yaml", help="A sweep file, or Harbor's job.yaml. Or give -p and -a in its place."),
    ] = None
    paths: Annotated[
        Several, Option("--path", "-p", metavar="TASKS", help="A task, or a folder of them. May be repeated.")
    ] = None
    harnesses: Annotated[
        Several, Option("--agent", "-a", metavar="HARNESS", help="Such as claude-code or terminus. May be repeated.")
    ] = None
    agent_models: Annotated[
        Several, Option("--model", "-m", metavar="MODEL", help="As provider/model. May be repeated.")
    ] = None
    attempts: Attempts = None
    concurrency: Concurrency = None
    sandbox: SandboxName = None
    judge: JudgeModel = None
    budget_usd: Budget = None
    prices: Annotated[
        Several,
        Option(
            "--price",
            metavar="MODEL=RATES",
            help="USD a million tokens as INPUT,OUTPUT,CACHE_READ,CACHE_WRITE, or a model whose price it shares.",
        ),
    ] = None
    name: Annotated[str | None, Option(help="The sweep's name.")] = None
    include: Annotated[Several, Option("--include-task-name", "-i", metavar="GLOB", help="Only these tasks.")] = None
    exclude: Annotated[Several, Option("--exclude-task-name", "-x", metavar="GLOB", help="Not these tasks.")] = None
    max_tasks: Annotated[int | None, Option("--n-tasks", "-l", help="Only the first so many tasks.")] = None
    options: Annotated[
        Several, Option("--ak", "--agent-kwarg", metavar="KEY=VALUE", help="One of the harness's own keys.")
    ] = None
    agent_env: Annotated[
        Several, Option("--ae", "--agent-env", metavar="NAME=VALUE", help="A variable for the agent.")
    ] = None
    verifier_env: Annotated[
        Several, Option("--ve", "--verifier-env", metavar="NAME=VALUE", help="A variable for verifiers.")
    ] = None
    verifier_model: Annotated[str | None, Option(metavar="MODEL", help="Served to verifiers by the gateway.")] = None
    rubric: Annotated[
        str | None, Option(metavar="PATH", help="A JSON rubric in each task for the judge, such as tests/rubric.json.")
    ] = None

    def load(self) -> "Sweep":
        """The sweep that they describe. Raises BadInput."""
        from tieout.orchestrator.cli.harbor_flags import agent_settings, variables
        from tieout.orchestrator.planning.config import Sweep, SweepFile

        file, paths, harnesses = self.sweep, self.paths, self.harnesses
        overrides = {key: value for key, value in given(**vars(self)).items() if key in SweepFile.model_fields}
        if self.verifier_env or self.verifier_model:
            overrides["verifier"] = given(model=self.verifier_model, env=variables("--ve", self.verifier_env or []))
        if self.rubric:
            overrides["every_task"] = {"rubric": self.rubric}
        if file and (self.options or self.agent_env):
            raise BadInput(f"--ak and --ae go with -a. In {file}, give the agent those keys, or `env`.")
        if file and self.prices:
            raise BadInput(f"--price goes with -p. In {file}, give the model a `price` or `priced_as` under `models`.")
        if file and file.is_dir():
            raise BadInput(f"{file} is a folder, not a sweep's file. For tasks, use `-p {file} -a HARNESS -m MODEL`.")
        if file and not (paths or harnesses or self.agent_models):
            return Sweep.from_file(file, overrides)
        if file or not paths or not harnesses:
            raise BadInput("give either a sweep's file, or -p TASKS with -a HARNESS and -m MODEL.")
        first = Path(paths[0]).resolve()
        agent, more = agent_settings(harnesses, self.options or [], self.agent_env or [])
        settings = more | {
            "name": (first.parent if first.is_file() else first).name,
            "tasks": paths,
            "agents": [agent | given(harness=harnesses, model=self.agent_models)],
        }
        used = [*(self.agent_models or []), *(self.judge or []), *filter(None, [self.verifier_model])]
        used += [str(agent["side_model"])] if "side_model" in agent else []
        settings["models"] = dict(_priced_model(each, used) for each in self.prices or [])
        return Sweep.from_settings(settings | overrides, "the command line", Path())


def _priced_model(written: str, used: list[str]) -> tuple[str, dict[str, object]]:
    """A --price, as an entry under `models`."""
    from tieout.domain.usage import Rates

    name, _, price = (each.strip() for each in written.partition("="))
    rates = [each.strip().removeprefix("$") for each in price.split(",")]
    if not price or len(rates) > len(Rates.model_fields):
        raise BadInput(f"--price {written} is not MODEL=INPUT,OUTPUT,CACHE_READ,CACHE_WRITE, or MODEL=OTHER_MODEL.")
    if name not in used:
        raise BadInput(f"--price names '{name}', which this sweep does not call. {suggest(name, used) * bool(used)}")
    if price[0].isalpha():
        return name, {"id": name, "priced_as": price}
    return name, {"id": name, "price": dict(zip(Rates.model_fields, rates, strict=False))}


def with_sweep_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of SweepFlags in place of the command's first parameter, which then gets them all."""
    shared = inspect.signature(SweepFlags).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def with_flags(**values: Any) -> None:
        flags = SweepFlags(**{name: values.pop(name) for name in shared if name in values})
        command(flags, **values)

    with_flags.__signature__ = inspect.Signature([*shared.values(), *own])  # type: ignore[attr-defined]
    return with_flags


def given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value is not None}
