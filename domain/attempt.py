"""An attempt: one agent on one task, once. What it is to be, and what one try of it left behind."""

import operator
import re
from enum import Enum

from pydantic import Field

from tieout.domain.agent import Agent, Installation, Limits
from tieout.domain.environment import Image as Image
from tieout.domain.network import Network
from tieout.domain.outcome import Outcome
from tieout.domain.records import Json, Record, digest
from tieout.domain.task import Files, Modes, Task
from tieout.domain.trajectory import Step

STORAGE, HARNESS_CODE, FILE_MODES = "storage_mb", "harness_code", "file_modes"


class Conditions(Record):
    """All that an agent is run under, beyond the task."""

    sandbox: str
    image: Image
    limits: Limits
    network: Network
    web_search: bool
    runtime: str | None = Field(default=None, exclude_if=operator.not_)


class Attempt(Record):
    id: str
    number: int
    task: Task
    agent: Agent
    installation: Installation
    conditions: Conditions
    harness_code: str | None = None
    """A digest of the code of a harness of the user's own."""

    @property
    def later_settings(self) -> Json:
        """Those in use of the settings that identify an attempt now, and did not in the first release."""
        later = {STORAGE: self.task.environment.storage_mb, HARNESS_CODE: self.harness_code}
        return {key: value for key, value in later.items() if value}

    @property
    def file_modes(self) -> str:
        """A digest of which files the agent can execute, and which empty folders it finds. Empty for most tasks."""
        modes = self.task.workspace_modes(self.conditions.image.workdir)
        return "" if modes == Modes() else digest(modes)

    @property
    def settings(self) -> Json:
        """What the attempt is run with, for the record."""
        verifier = self.task.verifier
        return self.agent.described() | {
            "harness_version": self.installation.version,
            "harness_content": self.installation.content,
            **self.conditions.model_dump(mode="json"),
            "image": self.conditions.image.version,
            "cpus": self.task.environment.cpus,
            "memory_mb": self.task.environment.memory_mb,
            **self.later_settings,
            FILE_MODES: self.file_modes,
            **({"verifier": "shared" if verifier.is_shared else "separate"} if verifier else {}),
        }


class SkipLimit(Enum):
    """A limit on what is collected. Each value is the form in which `TryResult.skipped` stores it."""

    FILE_COUNT = "over the limit of {} files"
    TOTAL_MB = "over the limit of {} MB for all files"
    OTHER = "over the limit of {}"

    def reason(self, limit: object) -> str:
        return self.value.format(limit)

    @classmethod
    def named_in(cls, reason: str) -> "SkipLimit | None":
        forms = {cls.FILE_COUNT: r"\d+", cls.TOTAL_MB: r"\d+", cls.OTHER: ".+"}
        return next((each for each, limit in forms.items() if re.fullmatch(each.reason(limit), reason)), None)


class TryResult(Record):
    """What one try left behind: its outcome, trajectory and deliverables."""

    outcome: Outcome
    reason: str | None = None
    steps: tuple[Step, ...] = ()
    final_message: str = ""
    files: Files = {}
    """The files that the try created or changed in its workspace."""
    skipped: dict[str, str] = {}
    """What was in the workspace but not collected, each with the reason."""
    artifacts: Files = {}
    """What else is kept for graders, and is no deliverable. An absolute path is one in the sandbox."""

    def exceeded(self, path: str) -> SkipLimit | None:
        """The limit of ours for which a path was skipped. Such a file may be right, for all that we know."""
        return SkipLimit.named_in(self.skipped.get(path, ""))
