"""A Harbor verifier: a task's tests/test.sh, which writes a reward. And what it is given and leaves behind."""

import json
import math
import operator
from contextlib import suppress
from typing import Literal

from pydantic import Field

from tieout.domain.environment import Environment, Files, Image
from tieout.domain.model import Model
from tieout.domain.network import Network
from tieout.domain.outcome import Outcome
from tieout.domain.records import Record

CHECK = "verifier"
"""The type of the check that takes a reward as its credit."""
TESTS = "/tests"
SCRIPT = "test.sh"
LOGS = AGENT_LOGS, VERIFIER_LOGS, ARTIFACT_LOGS = "/logs/agent", "/logs/verifier", "/logs/artifacts"
SHARED_RUN = "verifier.json"
"""The artifact that holds a shared verifier's VerifierRun."""
CONNECTIONS = "connections.json"
"""The artifact that lists what an agent asked of the proxy."""
UNAVAILABLE = "unavailable_verdicts"
"""The metric that is above 0 where the verifier's judge left verdicts unanswered. The reward is then no score."""
REWARD = "reward"
"""The name of the main reward, and of the only one that reward.txt can hold."""

RewardStrategy = Literal["mean", "final"]
"""How the rewards of a multi-step task's steps make its own."""


class Artifact(Record):
    """A file or folder that is kept from the agent's sandbox."""

    source: str
    exclude: tuple[str, ...] = ()
    service: str | None = Field(default=None, exclude_if=operator.not_)
    """A compose service, in place of the agent's sandbox."""


class Hook(Record):
    """A command that runs in the agent's sandbox before artifacts are taken."""

    command: str
    seconds: float = 60.0
    user: str | None = None
    service: str | None = Field(default=None, exclude_if=operator.not_)
    """A compose service, in place of the agent's sandbox."""


class Verifier(Record):
    seconds: float = 600.0
    user: str | None = None
    env: dict[str, str] = {}
    network: Network = "public"
    environment: Environment | None = None
    """Of a separate verifier. A shared one runs in the agent's sandbox."""
    brings_tests: bool = False
    """Its image already holds /tests."""
    image: Image | None = None
    """Prepared from `environment` when a sweep is planned."""
    model: Model | None = Field(default=None, exclude=True)
    """From the sweep, and stored with that. It is reached through a gateway."""
    version: str = ""
    """Set when a sweep is planned: a digest of all that a reward depends on, other than the attempt."""

    @property
    def is_shared(self) -> bool:
        return self.environment is None


class VerifierRun(Record):
    version: str
    is_shared: bool
    failure: str | None = None
    """Why no reward of this run can be trusted."""
    files: Files = {}
    """What it left in /logs/verifier."""
    failed_calls: int | None = None
    """Requests to its model that were never answered. None where it was given no model."""
    call_error: str | None = None
    """Why the first of those was not."""
    interrupted: Outcome | None = None
    """Where the provider or the sweep's budget kept it from a reward, what that makes of a try."""
    steps: dict[str, "VerifierRun"] = {}
    """Of a multi-step task, the run of each step that was reached, in order."""
    steps_left: tuple[str, ...] = ()
    """The names of those that were not."""

    @property
    def reward_file(self) -> str | None:
        return next((each for each in ("reward.json", "reward.txt") if each in self.files), None)


def parse_rewards(file: str, text: str) -> dict[str, float]:
    """Raises ValueError."""
    with suppress(ValueError, OverflowError, RecursionError):
        written = json.loads(text) if file == "reward.json" else {REWARD: float(text)}
        values = written.values() if isinstance(written, dict) else []
        if values and all(isinstance(value, int | float) and math.isfinite(value) for value in values):
            return {key: float(value) for key, value in written.items()}
    expected = "names, each with a finite number" if file == "reward.json" else "one finite number"
    raise ValueError(f"{file} should hold {expected}, and holds {text.strip()[:200]!r}")
