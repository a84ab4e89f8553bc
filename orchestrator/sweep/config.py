"""A sweep as users write it."""

from collections import Counter
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from adapters.benchmarks.files import read_yaml
from adapters.gateway import catalog
from adapters.harnesses import harness_class
from domain.agent import Agent, Limits
from domain.errors import BadInput, located, suggest
from domain.grading import Judge, JudgeSettings
from domain.model import Model, as_list
from domain.records import Json, Record

Names = Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]


class Retries(Record):
    """Further tries after a fault of the provider or the infrastructure."""

    calls: NonNegativeInt = 6
    attempts: NonNegativeInt = 2


class AgentEntry(Record):
    """One or more agents: lists multiply. Any other key must be one that the harness takes."""

    model_config = ConfigDict(extra="allow")

    name: str | None = Field(default=None, min_length=1)
    harness: Names
    model: Names | None = None
    effort: Names | None = None


class JudgeEntry(JudgeSettings):
    model: Names
    """Several make a panel."""


def _modes_only(network: object) -> object:
    if isinstance(network, list):
        raise ValueError("a list of hosts cannot be enforced. Use none or public.")
    return network


class SweepFile(Record):
    name: str | None = Field(default=None, min_length=1)
    tasks: Annotated[tuple[str | Json, ...], BeforeValidator(as_list), Field(min_length=1)]
    """Paths, or benchmarks with their settings."""
    attempts: PositiveInt = 1
    concurrency: PositiveInt = 4
    sandbox: str = "auto"
    network: Annotated[Literal["none", "public"] | None, BeforeValidator(_modes_only)] = None
    web_search: bool = False
    budget_usd: PositiveFloat | None = None
    limits: Limits = Limits()
    retries: Retries = Retries()
    models: dict[str, Model] = {}
    agents: Annotated[tuple[AgentEntry, ...], BeforeValidator(as_list), Field(min_length=1)]
    judge: (
        Annotated[JudgeEntry, BeforeValidator(lambda each: {"model": each} if isinstance(each, str | list) else each)]
        | None
    ) = None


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
        written = read_yaml(path)
        if isinstance(written, dict):
            written = {"name": path.stem} | written | (overrides or {})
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


def models_and_judge(path: Path) -> Json:
    """Those two keys of a sweep's file, as they are written."""
    return Sweep.from_file(path).written.model_dump(include={"models", "judge"})


def resolve_judge(written: SweepFile) -> Judge | None:
    if not written.judge:
        return None
    with located("judge"):
        models = {name: _model(name, written) for name in written.judge.model}
    return Judge(models=models, **written.judge.model_dump(exclude={"model"}))


def _agents(entry: AgentEntry, written: SweepFile, folder: Path) -> list[Agent]:
    harnesses = {name: harness_class(name) for name in entry.harness}
    options = entry.model_extra or {}
    valid = {key for harness in harnesses.values() for key in harness.Options.model_fields} | {*AgentEntry.model_fields}
    for key in options.keys() - valid:
        raise BadInput(f"unknown key '{key}' for {' or '.join(harnesses)}. {suggest(key, valid)}")
    if (entry.model or entry.effort) and all(harness.model_use == "none" for harness in harnesses.values()):
        raise BadInput(f"{' or '.join(harnesses)} uses no model. Remove `model` and `effort`.")
    agents = []
    for name, harness in harnesses.items():
        if harness.model_use == "required" and not entry.model:
            raise BadInput(f"{name} needs a model. Give one, such as anthropic/claude-sonnet-4-6.")
        own = harness.Options.model_validate(
            {key: options[key] for key in options if key in harness.Options.model_fields}
        )
        resolved = {
            key: str((folder / value.expanduser()).absolute()) if isinstance(value, Path) else value
            for key, value in own.model_dump(exclude_defaults=True).items()
        }
        models, efforts = (entry.model, entry.effort) if harness.model_use != "none" else (None, None)
        for model, effort in product(models or [None], efforts or [None]):
            if effort and effort not in harness.efforts:
                remedy = suggest(effort, harness.efforts) if harness.efforts else "Remove it."
                raise BadInput(f"{name} has no effort '{effort}'. {remedy}")
            agents.append(
                Agent(
                    name=_name(entry, name, model, effort),
                    harness=name,
                    model=_model(model, written) if model else None,
                    effort=effort,
                    options=resolved,
                )
            )
    return agents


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
