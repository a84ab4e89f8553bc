"""A sweep as users write it."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from tieout.adapters.gateway import catalog
from tieout.adapters.harnesses import HARNESSES, harness_class
from tieout.adapters.harnesses.prompt_template import read_template
from tieout.adapters.tasks.files import read_yaml
from tieout.adapters.tasks.overrides import TaskOverrides
from tieout.domain.agent import Agent, Limits
from tieout.domain.errors import BadInput, located, suggest
from tieout.domain.grading import Judge, JudgeSettings
from tieout.domain.model import Model, as_list
from tieout.domain.network import Network
from tieout.domain.records import Json, Record
from tieout.domain.variables import SECRET_NAME, TEMPLATE, Variables
from tieout.orchestrator.planning import harbor_job

Names = Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]
Patterns = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class Retries(Record):
    """Further tries after a fault of the provider or the infrastructure."""

    calls: NonNegativeInt = 6
    """How many more times a failed call is sent."""
    attempts: NonNegativeInt = 2
    """How many more tries an attempt gets, in each run, after an `error`."""


def _no_secret_in_the_clear(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if value and SECRET_NAME.search(name) and not TEMPLATE.fullmatch(value):
            raise ValueError(f"{name} looks like a secret, and a sweep is stored. Export it, and write ${{{name}}}.")
    return variables


SweepVariables = Annotated[Variables, AfterValidator(_no_secret_in_the_clear)]


def _with_no_secret(overrides: TaskOverrides) -> TaskOverrides:
    _no_secret_in_the_clear(overrides.env)
    return overrides


class AgentEntry(Record):
    """One or more agents: lists multiply. Any other key must be one that the harness takes."""

    model_config = ConfigDict(extra="allow")

    name: str | None = Field(default=None, min_length=1)
    """Its name on the leaderboard. By default `harness/model`, with `/effort` if it has one."""
    harness: Names
    """The program that drives the model, or a list of them."""
    model: Names | None = None
    """A litellm name such as `anthropic/claude-sonnet-4-6`, a name under `models`, or a list of these."""
    side_model: str | None = Field(default=None, min_length=1)
    """A second model, named in the same way, for the harness's side calls and sub-agents."""
    effort: Names | None = None
    """The reasoning effort, such as `low` or `high`, or a list of them."""
    env: SweepVariables = {}
    """Variables to set in the sandbox. Write a secret as `${VARIABLE}`."""
    prompt_template: Path | None = None
    """A Jinja file. The agent is given its text, with the task's instruction in place of `{{ instruction }}`."""


class JudgeEntry(JudgeSettings):
    model: Names
    """The model that judges. A list of models makes a panel."""


class VerifierEntry(Record):
    """For every task that has a Harbor verifier."""

    model: str | None = None
    """A model that verifiers may call through the gateway."""
    env: SweepVariables = {}
    """Variables for verifiers, which override the task's own."""
    network: Network | None = None
    """The verifiers' network, in place of the task's: `none`, `public` or a list of hosts."""


class ComposeEntry(Record):
    """What tasks' compose files may have. A task that asks for more is refused."""

    mounts: Patterns = ()
    """Files and folders of yours that services may mount read-only. Paths are relative to the sweep's file."""
    writable_mounts: Patterns = ()
    """Those that they may also write to. All attempts share them."""
    variables: Patterns = ()
    """The names of your environment variables that services may be given."""
    privileges: Patterns = ()
    """Capabilities such as `SYS_PTRACE`, devices such as `/dev/fuse`, options such as `seccomp:unconfined`, or
    `privileged`."""


class SweepFile(Record):
    name: str | None = Field(default=None, min_length=1)
    """What reports call the sweep. By default, the name of its file."""
    tasks: Annotated[tuple[str | Json, ...], BeforeValidator(as_list), Field(min_length=1)]
    """Task folders, folders of them, or entries like `{benchmark: deals}`. Paths are relative to the sweep's file."""
    include: Patterns = ()
    """Run only the tasks whose names match one of these patterns, such as `bond-*`."""
    exclude: Patterns = ()
    """Leave out the tasks whose names match one of these patterns."""
    max_tasks: PositiveInt | None = None
    """Of the tasks that remain, run only the first so many."""
    every_task: Annotated[TaskOverrides, AfterValidator(_with_no_secret)] | None = None
    """Changes to each task, such as more memory or another rubric."""
    attempts: PositiveInt = 1
    """How many times each agent attempts each task. A sweep may have 1,000,000 attempts in all."""
    concurrency: PositiveInt = 4
    """How many attempts run at once. As many gradings may run beside them."""
    sandbox: str = "auto"
    """`docker`, `bubblewrap` or `auto`."""
    runtime: str | None = Field(default=None, min_length=1)
    """The Docker runtime that sandboxes run on, such as `runsc` for gVisor. By default, the engine's."""
    network: Network | None = None
    """`none`, `public` for the internet only, or a list of hosts, which may include `public`. By default, the
    task's."""
    web_search: bool = False
    """Whether agents may use the provider's own search tools."""
    budget_usd: PositiveFloat | None = None
    """The most that the sweep may spend, over all its runs."""
    limits: Limits = Limits()
    """What one attempt may use."""
    retries: Retries = Retries()
    """How often work is repeated after a fault of the provider or the infrastructure."""
    models: dict[str, Model] = {}
    """Models that need more than a litellm name, each under a name of your choice."""
    verifier: VerifierEntry = VerifierEntry()
    """Settings for the verifiers of Harbor tasks."""
    compose: ComposeEntry = ComposeEntry()
    """What tasks' compose files may have of this machine."""
    agents: Annotated[tuple[AgentEntry, ...], BeforeValidator(as_list), Field(min_length=1)]
    """The agents to compare."""
    judge: (
        Annotated[JudgeEntry, BeforeValidator(lambda each: {"model": each} if isinstance(each, str | list) else each)]
        | None
    ) = None
    """Decides the criteria that have no check. A model's name, or a list of them, is enough."""


class Sweep(Record):
    """A sweep's file with its names resolved."""

    name: str
    origin: str
    """What to call it in a message: its file, or the command line."""
    folder: Path
    """What its paths are relative to."""
    written: SweepFile
    agents: tuple[Agent, ...]
    judge: Judge | None
    file: Path | None = None
    overrides: Json = {}
    """What the command line put in place of the file's settings."""

    @classmethod
    def from_file(cls, path: Path, overrides: Json | None = None) -> Self:
        written = read_sweep_file(path, overrides or {})
        sweep = cls.from_settings(written, str(path), path.parent)
        return sweep.model_copy(update={"file": path.absolute(), "overrides": overrides or {}})

    @classmethod
    def from_settings(cls, settings: Any, origin: str, folder: Path) -> Self:
        with located(origin):
            written = SweepFile.model_validate(settings)
            agents: list[Agent] = []
            for number, entry in enumerate(written.agents, 1):
                with located(f"agents: item {number}"):
                    agents += _agents(entry, written, folder)
            for name, count in Counter(agent.name for agent in agents).items():
                if count > 1:
                    raise BadInput(f"{count} agents are called '{name}'. Give each a `name` of its own.")
            judge = resolve_judge(written)
        return cls(
            name=written.name or "sweep",
            origin=origin,
            folder=folder,
            written=written,
            agents=tuple(agents),
            judge=judge,
        )

    def described(self) -> Json:
        """For the record."""
        # Header values may be keys.
        written = self.written.model_dump(mode="json", exclude={"models": {"__all__": {"headers"}}})
        return {
            "file": self.file and str(self.file),
            "overrides": self.overrides,
            "written": written,
            "agents": [{"name": agent.name} | agent.described() for agent in self.agents],
            "judge": self.judge and self.judge.described(),
        }


def read_sweep_file(path: Path, overrides: Json) -> Any:
    """Its settings, with those of the command line. It may be one of Harbor's job files."""
    written = read_yaml(path)
    if not isinstance(written, dict):
        return written
    if harbor_job.is_job(written):
        with located(path):
            written = harbor_job.as_sweep(written, path.parent, {*SweepFile.model_fields}, overrides.get("sandbox"))
    return with_overrides({"name": path.stem} | written, overrides)


def stored_sweep_file(
    name: str, stored: Json, judges: Sequence[str] | None = None, budget_usd: float | None = None
) -> tuple[SweepFile, Json]:
    """A stored sweep's settings and overrides. Its file is read again where it still exists, so that edits count."""
    overrides = stored["overrides"] | ({"judge": list(judges)} if judges else {})
    overrides |= {} if budget_usd is None else {"budget_usd": budget_usd}
    file = file_of(stored)
    given = read_sweep_file(file, overrides) if file else with_overrides(stored["written"], overrides)
    with located(file or f"sweep '{name}'"):
        return SweepFile.model_validate(given), overrides


def file_of(stored: Json) -> Path | None:
    """That of a stored sweep, if it still exists."""
    return Path(stored["file"]) if stored["file"] and Path(stored["file"]).is_file() else None


def models_and_judge(path: Path) -> Json:
    """The keys of a sweep's file that grading needs, as they are written."""
    return Sweep.from_file(path).written.model_dump(include={"models", "judge", "verifier"})


def resolve_judge(written: SweepFile) -> Judge | None:
    if not written.judge:
        return None
    with located("judge"):
        first, further = written.judge.model, written.judge.if_unsure
        if further and not set(first).isdisjoint(further.model):
            raise BadInput("if_unsure names a model that is asked first. For more of its votes, give only `votes`.")
        if further and not further.model and further.votes <= written.judge.votes:
            raise BadInput(f"if_unsure adds nothing. Give it a `model`, or more `votes` than {written.judge.votes}.")
        models = {name: _model(name, written) for name in (*first, *(further.model if further else ()))}
    return Judge(models=models, **written.judge.model_dump(exclude={"model"}))


def verifier_model(written: SweepFile) -> Model | None:
    with located("verifier"):
        return _model(written.verifier.model, written) if written.verifier.model else None


def with_overrides(written: Json, overrides: Json) -> Json:
    """What the command line says of the verifier, or of every task, adds to what the file does."""
    merged = written | overrides
    if isinstance(own := written.get("every_task"), dict) and (given := overrides.get("every_task")):
        merged["every_task"] = own | given
    if isinstance(own := written.get("verifier"), dict) and (given := overrides.get("verifier")):
        env = own.get("env", {})
        merged["verifier"] = own | given | {"env": env | given.get("env", {}) if isinstance(env, dict) else env}
    return merged


def _agents(entry: AgentEntry, written: SweepFile, folder: Path) -> list[Agent]:
    harnesses = {name: harness_class(name) for name in entry.harness}
    options = entry.model_extra or {}
    valid = {key for harness in harnesses.values() for key in harness.Options.model_fields} | {*AgentEntry.model_fields}
    for key in options.keys() - valid:
        raise BadInput(f"unknown key '{key}' for {' or '.join(harnesses)}. {suggest(key, valid)}")
    if (entry.model or entry.effort) and all(harness.model_use == "none" for harness in harnesses.values()):
        raise BadInput(f"{' or '.join(harnesses)} uses no model. Remove `model` and `effort`.")
    if entry.side_model and not (entry.model and any(harness.takes_side_model for harness in harnesses.values())):
        cause = f"{' or '.join(harnesses)} has no use for one" if entry.model else "it needs a `model` beside it"
        raise BadInput(f"side_model is for side calls and sub-agents, and {cause}. Remove `side_model`.")
    side_model = _model(entry.side_model, written) if entry.side_model else None
    template = entry.prompt_template and read_template(folder / entry.prompt_template.expanduser())
    agents = []
    for name, harness in harnesses.items():
        if harness.model_use == "required" and not entry.model:
            own_class = "" if HARNESSES.is_ours(name) else ' If it uses none, set `model_use = "none"` in its class.'
            raise BadInput(f"{name} needs a model. Give one, such as anthropic/claude-sonnet-4-6.{own_class}")
        own = harness.Options.model_validate(
            {key: options[key] for key in options if key in harness.Options.model_fields}
        )
        resolved = {
            key: str((folder / value.expanduser()).absolute()) if isinstance(value, Path) else value
            for key, value in own.model_dump(exclude_defaults=True).items()
        }
        models, efforts = (entry.model, entry.effort) if harness.model_use != "none" else (None, None)
        for model, effort in product(models or [None], efforts or [None]):
            if model and side_model and harness.takes_side_model and entry.side_model not in written.models:
                _check_side_model(str(entry.side_model), side_model, model, written)
            if effort and effort not in harness.efforts:
                remedy = suggest(effort, harness.efforts) if harness.efforts else "Remove it."
                raise BadInput(f"{name} has no effort '{effort}'. {remedy}")
            agents.append(
                Agent(
                    name=_name(entry, name, model, effort),
                    harness=name,
                    model=_model(model, written) if model else None,
                    side_model=side_model if harness.takes_side_model else None,
                    effort=effort,
                    options=resolved,
                    env=entry.env,
                    prompt_template=template,
                )
            )
    return agents


def _check_side_model(name: str, side: Model, main: str, written: SweepFile) -> None:
    """It has no entry. Whether the main model's server also serves it, and under what name, only the user knows."""
    own = written.models[main].base_url if main in written.models else None
    if own and side.base_url != own:
        raise BadInput(
            f"{main} has a server of its own, but the side_model {name} has no entry under `models`, and would take "
            f"the task's data to its provider. Add `{name}: {{id: {side.id}, base_url: {own}}}` under `models`, with "
            "any `api` and `api_key_env`. If its provider is meant, leave `base_url` out of that entry."
        )


def _name(entry: AgentEntry, harness: str, model: str | None, effort: str | None) -> str:
    """harness/model/effort; or the given name, followed by whichever of those vary."""
    parts = [(harness, entry.harness), (model, entry.model or ()), (effort, entry.effort or ())]
    shown = [entry.name, *(part for part, choices in parts if not entry.name or len(choices) > 1)]
    return "/".join(filter(None, shown))


def _model(name: str, written: SweepFile) -> Model:
    try:
        return catalog.complete(written.models.get(name) or Model(id=name))
    except BadInput:
        if name in written.models or not written.models:
            raise
        raise BadInput(
            f"'{name}' is neither provider/model nor under `models`. {suggest(name, written.models)}"
        ) from None
