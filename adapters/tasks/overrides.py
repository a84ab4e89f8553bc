"""What a sweep changes in each of its tasks, as Harbor's job.yaml can."""

import math
from typing import Annotated

from pydantic import BeforeValidator, NonNegativeInt, PositiveFloat, PositiveInt

from tieout.adapters.tasks.task_toml import AgentTable, ArtifactTable, SandboxPath, TaskToml, VerifierTable
from tieout.domain.model import as_list
from tieout.domain.records import Record
from tieout.domain.variables import Variables


class Timeout(Record):
    """A change to a task's `timeout_sec`. Its keys apply in this order."""

    seconds: PositiveFloat | None = None
    """In place of the task's."""
    at_most: PositiveFloat | None = None
    """A cap, in seconds."""
    multiplier: PositiveFloat = 1
    """Multiplies what results."""

    def of(self, own: float | None) -> float | None:
        seconds = self.seconds or own
        return seconds and min(seconds, self.at_most or math.inf) * self.multiplier


class TaskOverrides(Record):
    """Changes to every task of a sweep. The tasks' files stay as they are."""

    rubric: str | None = None
    """A JSON rubric in each task's folder, such as `tests/rubric.json`. The judge then gives the score, and the
    verifier's reward is kept as a metric."""
    rubric_guidance: str | None = None
    """Advice to the judge on every criterion of that rubric, such as a tolerance for figures."""
    extra_instructions: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Paragraphs that are added to the instruction, or to that of each step."""
    artifacts: Annotated[tuple[SandboxPath, ...], BeforeValidator(as_list)] = ()
    """Further files and folders to keep from the sandbox."""
    env: Variables = {}
    """Variables for the sandbox, over the task's own. Write a secret as `${VARIABLE}`."""
    cpus: PositiveFloat | None = None
    """In place of the task's."""
    memory_mb: PositiveInt | None = None
    """In place of the task's."""
    storage_mb: PositiveInt | None = None
    """In place of the task's."""
    gpus: NonNegativeInt | None = None
    """In place of the task's."""
    agent_timeout: Timeout = Timeout()
    """Changes the agent's time limit. `limits.seconds` outranks it."""
    verifier_timeout: Timeout = Timeout()
    """Changes the verifier's time limit."""

    def applied_to(self, settings: TaskToml) -> TaskToml:
        sizes = self.model_dump(include={"cpus", "memory_mb", "storage_mb", "gpus"}, exclude_none=True)
        old_spellings = {name.removesuffix("_mb"): None for name in sizes if name.endswith("_mb")}
        environment = sizes | old_spellings | {"env": settings.environment.env | self.env}
        known = {each.source for each in settings.artifacts}
        added = [ArtifactTable(source=path) for path in self.artifacts if path not in known]
        steps = tuple(each.model_copy(update=self._timed(each.agent, each.verifier)) for each in settings.steps)
        return settings.model_copy(
            update=self._timed(settings.agent, settings.verifier)
            | {
                "environment": settings.environment.model_copy(update=environment),
                "artifacts": (*settings.artifacts, *added),
                "steps": steps,
            }
        )

    def _timed(self, agent: AgentTable, verifier: VerifierTable) -> dict[str, object]:
        return {
            "agent": agent.model_copy(update={"timeout_sec": self.agent_timeout.of(agent.timeout_sec)}),
            "verifier": verifier.model_copy(update={"timeout_sec": self.verifier_timeout.of(verifier.timeout_sec)}),
        }
