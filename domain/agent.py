"""An agent: a harness with a model and settings. One row of the leaderboard."""

from pydantic import PositiveFloat, PositiveInt

from tieout.domain.model import Model
from tieout.domain.records import Json, Record


class Limits(Record):
    """What one attempt may use."""

    turns: PositiveInt | None = None
    """Calls on the agent's main thread."""
    seconds: PositiveFloat | None = None
    """Time, counted from when the sandbox is up. By default the task's `agent.timeout_sec`, or else 3600."""
    usd: PositiveFloat | None = None
    """The cost of its calls."""


class Agent(Record):
    name: str
    harness: str
    model: Model | None = None
    side_model: Model | None = None
    """The model for side calls and sub-agents. With None, they go to `model`."""
    effort: str | None = None
    options: Json = {}
    """The keys that only this harness takes, such as `version`, less any at its default. See `Harness.options`."""
    env: dict[str, str] = {}
    prompt_template: str | None = None
    """The text of a Jinja template, into which each task's instruction is put."""

    @property
    def models(self) -> tuple[Model, ...]:
        return tuple(filter(None, (self.model, self.side_model)))

    def described(self) -> Json:
        apart = {"name", "side_model", *(key for key in ("env", "prompt_template") if not getattr(self, key))}
        side = {"side_model": self.side_model.described()} if self.side_model else {}
        return self.model_dump(mode="json", exclude=apart) | {"model": self.model and self.model.described()} | side


class Installation(Record):
    """A harness that is ready to be mounted."""

    version: str
    mounts: dict[str, str] = {}
    """Read-only: the path in the sandbox, and the path on the host."""
    content: str | None = None
    """A digest of the mounted files, where the version alone does not identify them."""
