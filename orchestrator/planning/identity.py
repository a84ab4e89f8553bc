"""What identifies an attempt: its number, and a digest of only what affects its run."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from tieout.adapters.harnesses import harness_class
from tieout.domain.agent import Agent
from tieout.domain.attempt import FILE_MODES, HARNESS_CODE, STORAGE, Attempt
from tieout.domain.records import Json, digest
from tieout.domain.task import Task
from tieout.domain.variables import without_secrets

ID_LENGTH = 16


def attempt_id(version: str, number: int) -> str:
    return digest(version, number)[:ID_LENGTH]


class AttemptVersions:
    """Gives each pair of a task and an agent its version, which all that pair's attempts share."""

    def __init__(self, stored: Mapping[str, Json]) -> None:
        """`stored` has the settings of the store's first attempts, by id."""
        self._stored = stored
        self._seen: Counter[str] = Counter()

    def of(self, attempt: Attempt) -> str:
        without, modes = self._without_modes(attempt), attempt.file_modes
        if attempt_id(with_modes := digest(without, modes), 1) in self._stored:
            return with_modes
        # As with the later settings, an id that was made without modes stands for those that were stored with it.
        if (was := self._stored.get(attempt_id(without, 1))) is None:
            return with_modes if modes else without
        return without if was.get(FILE_MODES) in (None, modes) else with_modes

    def _without_modes(self, attempt: Attempt) -> str:
        plain, later = _digest_of(attempt), attempt.later_settings
        # Tasks or agents that differ only in name must not share attempts, or they would not be independent.
        short, full = self._counted(plain), self._counted(digest(plain, later))
        if attempt_id(full, 1) in self._stored:
            return full
        # Ids were once made without the later settings. Such an id stands for the values that were stored with it.
        if (was := self._stored.get(attempt_id(short, 1))) is None:
            return full if later else short
        has_same_code = was.get(HARNESS_CODE) in (None, later.get(HARNESS_CODE))
        return short if has_same_code and was.get(STORAGE) == later.get(STORAGE) else full

    def _counted(self, version: str) -> str:
        self._seen[version] += 1
        return digest(version, self._seen[version] - 1)


def _digest_of(attempt: Attempt) -> str:
    """Names, paths, prices, keys and the rubric are not in it."""
    task, agent, installation, conditions = attempt.task, attempt.agent, attempt.installation, attempt.conditions
    harness = harness_class(agent.harness)
    options = harness.Options.model_validate(agent.options).model_dump(exclude_defaults=True, exclude={"version"})
    return digest(
        task.version,
        task.solution if harness.needs_solution else None,
        (task.environment.cpus, task.environment.memory_mb),
        (agent.harness, installation.version, installation.content),
        {key: value for key, value in options.items() if not isinstance(value, Path)},
        (agent.model and agent.model.version, agent.effort),
        (conditions.sandbox, conditions.image.version, conditions.network, conditions.web_search),
        conditions.limits,
        *filter(None, [_further_settings(task, agent, harness.needs_solution), conditions.runtime]),
    )


def _further_settings(task: Task, agent: Agent, solves: bool) -> Json:
    """Only those that are used, so that attempts which use none keep the ids that they had before there were any."""
    variables = task.environment.identifying_variables | agent.env | (task.solution_env if solves else {})
    used = {
        "environment": task.environment.setup,
        "side_model": agent.side_model and agent.side_model.version,
        "variables": variables and without_secrets(variables, task.variables),
        "prompt_template": agent.prompt_template,
        "kept": (*task.hooks, *task.artifacts),
        "steps": [(step.setup, step.solution if solves else None) for step in task.steps],
        # It cannot be run again from the record, so it is part of the attempt.
        "verifier": task.verifier and task.verifier.is_shared and task.verifier.version,
    }
    return {key: value for key, value in used.items() if value}
