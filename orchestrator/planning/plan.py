"""Turns a sweep into its attempts. All that can be refused is refused here, before anything starts or is stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import structlog

from tieout.adapters.gateway import catalog
from tieout.adapters.gateway.prices import HOW_TO_PRICE
from tieout.adapters.gateway.providers import has_known_cost, lacking_rates, protocols_of
from tieout.adapters.harnesses import harness_class
from tieout.adapters.tasks.benchmark import load_benchmark
from tieout.adapters.tasks.harbor_task import check_line_ends
from tieout.adapters.tasks.task_folder import load_task, rubric_file, task_folders, task_name
from tieout.domain.agent import Agent, Installation
from tieout.domain.attempt import Attempt, Conditions, Image
from tieout.domain.errors import BadInput, located, suggest
from tieout.domain.grading import Judge
from tieout.domain.model import Credentials, Model
from tieout.domain.network import has_internet
from tieout.domain.records import Json, digest
from tieout.domain.task import STEPS, Task
from tieout.graders.validation import validate_rubric
from tieout.orchestrator.planning.compose_grants import with_grants
from tieout.orchestrator.planning.config import Sweep, SweepFile, verifier_model
from tieout.orchestrator.planning.identity import AttemptVersions, attempt_id
from tieout.orchestrator.planning.plugin_code import harness_code, with_code_digests
from tieout.orchestrator.planning.secret_variables import with_secrets
from tieout.orchestrator.planning.settings import RunSettings
from tieout.orchestrator.planning.task_settings import verifier_environments, with_settings
from tieout.orchestrator.store.history import first_attempts, sandbox_used
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.reader import Reader
from tieout.sandboxes import toolkit
from tieout.sandboxes.cache import default_cache
from tieout.sandboxes.choose import candidates, first_usable
from tieout.sandboxes.protocol import Backend

DEFAULT_SECONDS = 3600.0
MAX_ATTEMPTS = 1_000_000
MANY_TASKS = 500
"""Enough to take seconds to read."""

log = structlog.get_logger()


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    tasks: list[Task]
    attempts: list[Attempt]
    settings: RunSettings
    lost_sandbox: dict[str, str]
    """The kind of sandbox that the sweep has used, with the reason, if it cannot be used now."""


def make_plan(sweep: Sweep, location: Location, dry: bool = False) -> Plan:
    """A `dry` plan has the real attempts but needs no key, and cannot be run."""
    written, cache = sweep.written, default_cache()
    tasks = load_tasks(sweep)
    private = [*private_paths(location, tasks), *_benchmarks_own_files(sweep)]
    reader = Reader(location) if location.exists() else None
    used = sandbox_used(reader, sweep.name) if reader else None
    with located(sweep.origin):
        if len(tasks) * len(sweep.agents) * written.attempts > MAX_ATTEMPTS:
            raise BadInput(f"this is over the limit of {MAX_ATTEMPTS:,} attempts in a sweep. Lower `attempts`.")
        for agent in sweep.agents:
            with located(f"agent '{agent.name}'"):
                _check_agent(agent, sweep, tasks)
        models = [model for agent in sweep.agents for model in agent.models]
        credentials = {} if dry else check_models(written, models, sweep.judge)
        tasks = [with_grants(task, written.compose, sweep.folder, private) for task in tasks]
        environments = {task.name: task.environment for task in tasks}
        tools = toolkit.install(cache)
        apart = verifier_environments(tasks)
        kinds = _fit_for_steps(candidates(written.sandbox, used, written.runtime), tasks)
        backend, images, passed_over = first_usable(kinds, environments | apart, cache, [*private, Path.home()])
        tasks = with_secrets(with_settings(tasks, written, backend, sweep.agents, dry), written)
        installations = {}
        for agent in sweep.agents:
            with located(f"agent '{agent.name}'"):
                _check_mount(agent, private)
                installations[agent.name] = harness_class(agent.harness)(agent).install(cache)
    warn_of_no_judge(tasks, sweep.judge)
    _warn_of_open_cutoffs(tasks, written)
    versions = AttemptVersions(first_attempts(reader) if reader else {})
    attempts = list(_attempts(sweep, tasks, backend, images, installations, versions))
    settings = RunSettings(sweep.name, written, sweep.judge, backend, tools, [*private, Path.home()], credentials)
    return Plan(sweep, tasks, attempts, settings, {name: why for name, why in passed_over.items() if name == used})


def _fit_for_steps(kinds: list[str], tasks: Sequence[Task]) -> list[str]:
    """bubblewrap cannot take one step's tests away again, nor keep servers running while its files are read."""
    for task in (each for each in tasks if each.steps):
        if not (kinds := [each for each in kinds if each != "bubblewrap"]):
            raise BadInput(f"task '{task.name}' has steps, which only Docker can run. Use `sandbox: docker`.")
    return kinds


def private_paths(location: Location, tasks: Sequence[Task]) -> list[Path]:
    return [*location.paths, *(task.folder.absolute() for task in tasks)]


def _benchmarks_own_files(sweep: Sweep) -> list[Path]:
    """A user's copy holds the labels, and a corpus the documents from after a cutoff."""
    benchmarks = [load_benchmark(entry, sweep.folder) for entry in sweep.written.tasks if not isinstance(entry, str)]
    return [value for benchmark in benchmarks for _, value in benchmark if isinstance(value, Path)]


def warn_of_no_judge(tasks: Sequence[Task], judge: Judge | None) -> None:
    if not judge and (judged := sum(each.check is None for task in tasks for each in task.rubric.criteria)):
        log.warning(f"There is no judge, so criteria with no check stay ungraded ({judged:,} in all).", show=True)


def _warn_of_open_cutoffs(tasks: Sequence[Task], written: SweepFile) -> None:
    dated = [task for task in tasks if task.room and task.room.cutoff]
    if online := [task.name for task in dated if written.web_search or has_internet(written.network or task.network)]:
        log.warning(
            f"Agents can reach the web in {len(online)} tasks that have a cutoff, such as '{online[0]}', and learn "
            "there what came after it. To prevent that, set `network: none` and turn `web_search` off.",
            show=True,
        )


def check_task(task: Task) -> Task:
    with located(rubric_file(task.folder)):
        validate_rubric(task)
    return with_code_digests(task)


def load_tasks(sweep: Sweep) -> list[Task]:
    """Tasks that are left out are never loaded, so one that cannot run is no obstacle."""
    folders: dict[str, Path] = {}
    for entry in sweep.written.tasks:
        with located(sweep.origin):
            path = _task_folder(entry, sweep.folder)
        for folder in task_folders(path):
            if (name := task_name(folder)) in folders:
                raise BadInput(
                    f"{sweep.origin}: {folders[name]} and {folder} would both be the task "
                    f"'{name}'. List each task once, and give each folder its own name."
                )
            folders[name] = folder
    with located(sweep.origin):
        chosen = _chosen(list(folders), sweep.written)
    if len(chosen) >= MANY_TASKS:
        log.info(f"Reading {len(chosen):,} tasks", show=True)
    return [check_task(load_task(folders[name], sweep.written.every_task)) for name in chosen]


def _chosen(names: Sequence[str], written: SweepFile) -> list[str]:
    def matches(name: str, patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    for pattern in written.include:
        if not any(matches(name, [pattern]) for name in names):
            raise BadInput(f"no task's folder has a name like '{pattern}'. {suggest(pattern, names[:200])}")
    kept = [name for name in names if matches(name, written.include or ["*"]) and not matches(name, written.exclude)]
    if not kept:
        raise BadInput("every task is excluded. Narrow `exclude` or `-x`.")
    return kept[: written.max_tasks]


def _task_folder(entry: str | Json, folder: Path) -> Path:
    if not isinstance(entry, str):
        with located("tasks"):
            benchmark = load_benchmark(entry, folder)
            log.info(f"Loading the benchmark {entry['benchmark']}", show=True)
            return benchmark.cached_tasks(default_cache())
    path = folder / Path(entry).expanduser()
    if not path.exists():
        raise BadInput(f"there is no task folder at {path}. Check the path.")
    return path


def _check_agent(agent: Agent, sweep: Sweep, tasks: Sequence[Task]) -> None:
    harness = harness_class(agent.harness)
    instance = harness(agent)
    # Translated, a search request is at best ignored, and the model's guess then passes for search results.
    for model in instance.searching_models() if sweep.written.web_search else ():
        if not set(harness.searches_through) & set(protocols_of(model)):
            raise BadInput(
                f"{agent.harness} cannot search the web on {model.id}. Only claude-code on a Messages API, codex on a "
                "Responses API and gemini-cli on Gemini's can. If its server speaks that API, say so with `api` under "
                "`models`. Otherwise turn `web_search` off, or remove this agent."
            )
    for task in tasks:
        with located(task.folder):
            instance.check_task(task)
    for task in tasks if harness.needs_solution else ():
        folders = [Path(STEPS, step.name) if step.solution or not task.solution else Path() for step in task.steps]
        for script in (task.folder / each / "solution/solve.sh" for each in folders or [Path()]):
            if not script.is_file():
                raise BadInput(f"{script} does not exist, and {agent.harness} runs it. Write it, or remove this agent.")
            check_line_ends(script.parent, script.name)


def _check_mount(agent: Agent, private: Sequence[Path]) -> None:
    if mount := agent.options.get("mount"):
        for path in private:
            if path.resolve().is_relative_to(Path(mount).resolve()):
                raise BadInput(f"mount {mount} would show {path} to the agent. Put the agent in a folder of its own.")


def check_models(written: SweepFile, agents: Sequence[Model], judge: Judge | None) -> dict[str, Credentials]:
    """The credentials of the agents' and the judge's models, by digest."""
    models = [*agents, *(judge.models.values() if judge else ()), *filter(None, [verifier_model(written)])]
    credentials = {digest(model): catalog.credentials(model) for model in models}
    for model in models:
        if (written.budget_usd or (written.limits.usd and model in agents)) and (rates := lacking_rates(model)):
            raise BadInput(
                f"the price of {model.id} lacks {' and '.join(rates)}, which a limit in USD needs. Add that."
            )
    for model in {model.id: model for model in models if not has_known_cost(model)}.values():
        if written.budget_usd or (written.limits.usd and model in agents):
            raise BadInput(f"{model.id} has no known price, so no limit in USD can be kept. {HOW_TO_PRICE}")
        log.warning(f"{model.id} has no known price, so its cost will be unknown. {HOW_TO_PRICE}", show=True)
    return credentials


def _attempts(
    sweep: Sweep,
    tasks: Sequence[Task],
    backend: Backend,
    images: Mapping[str, Image],
    installations: Mapping[str, Installation],
    versions: AttemptVersions,
) -> Iterator[Attempt]:
    """Every agent on every task once before any twice, so that a half-done sweep is a fair comparison."""
    written, firsts = sweep.written, []
    codes = {agent.name: harness_code(agent) for agent in sweep.agents}
    for task in tasks:
        if written.network and task.environment.start_network:
            environment = task.environment.model_copy(update={"start_network": None})
            task = task.model_copy(update={"environment": environment})
        if task.steps:
            # The sweep's own settings take the place of each step's, as they do of a task's.
            replaced = {
                key: None for key, own in (("network", written.network), ("seconds", written.limits.seconds)) if own
            }
            task = task.model_copy(update={"steps": tuple(step.model_copy(update=replaced) for step in task.steps)})
        conditions = Conditions(
            sandbox=backend.name,
            runtime=written.runtime,
            image=images[task.name],
            limits=written.limits.model_copy(
                update={"seconds": written.limits.seconds or task.seconds or DEFAULT_SECONDS}
            ),
            network=written.network or task.network,
            web_search=written.web_search,
        )
        for agent in sweep.agents:
            first = Attempt(
                id="",
                number=1,
                task=task,
                agent=agent,
                conditions=conditions,
                installation=installations[agent.name],
                harness_code=codes[agent.name],
            )
            firsts.append((versions.of(first), first))
    for number in range(1, written.attempts + 1):
        for version, first in firsts:
            yield first.model_copy(update={"id": attempt_id(version, number), "number": number})
