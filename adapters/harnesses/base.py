"""What a harness is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from tieout.adapters.dataroom.command import introduction
from tieout.adapters.dataroom.session import ServedRoom
from tieout.adapters.harnesses.extras import listing
from tieout.domain.agent import Agent, Installation
from tieout.domain.call import Chat
from tieout.domain.model import Api, Model
from tieout.domain.records import Json, Record
from tieout.domain.task import Task
from tieout.domain.trajectory import Step, Thread
from tieout.sandboxes.sandbox import Sandbox

ModelUse = Literal["required", "optional", "none"]
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class HarnessCrashed(Exception):
    """The harness failed. Whose fault that was is then read from what the gateway and the sandbox saw."""


@dataclass(frozen=True)
class Assignment:
    """What a harness is given for one try."""

    instruction: str
    """As `Harness.instruction_for` gave it."""
    opened_sandbox: Sandbox | None
    """None only where `Harness.needs_sandbox` said no."""
    web_search: bool
    chat: Chat | None
    """The gateway, for a harness that runs outside the sandbox. None for an agent with no model."""
    gateway_key: str
    """What a harness inside the sandbox must send as its API key, to the URL from `sandbox.relay()`."""
    task: Task | None = None
    room: ServedRoom | None = None

    @property
    def sandbox(self) -> Sandbox:
        assert self.opened_sandbox
        return self.opened_sandbox


class Harness(ABC):
    """Drives a model through an attempt. One instance serves one try."""

    Options: ClassVar[type[Record]] = Record
    """The keys that this harness adds to an agent in a sweep. A Path is taken relative to the sweep's file."""
    model_use: ClassVar[ModelUse] = "required"
    api: ClassVar[Api | None] = None
    """The protocol that it speaks, where that is known."""
    searches_through: ClassVar[tuple[Api, ...]] = ()
    """The protocols over which it can use a provider's own search tools."""
    efforts: ClassVar[tuple[str, ...]] = ()
    takes_side_model: ClassVar[bool] = False
    """Whether it makes side calls or has sub-agents, for which an agent can name a second model."""
    takes_extras: ClassVar[bool] = False
    """Whether it sets up a task's MCP servers and skills. If not, its instruction lists them."""
    needs_solution: ClassVar[bool] = False

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    @cached_property
    def options(self) -> Any:
        """The agent's own keys as an instance of `Options`, with their defaults."""
        return self.Options.model_validate(self.agent.options)

    def check_task(self, task: Task) -> None:
        """Raises BadInput where the harness cannot honour something that the task asks for."""
        return

    def host_variables(self) -> Collection[str]:
        """The user's variables that it needs outside the sandbox, as `${NAME}`. They come in `task.variables`."""
        return ()

    def searching_models(self) -> Sequence[Model]:
        """Those of the agent's models that it may ask to search the web."""
        return self.agent.models

    def needs_sandbox(self, task: Task) -> bool:
        return True

    def instruction_for(self, task: Task) -> str:
        """A harness has a system prompt of its own, so the task's goes before the instruction."""
        room = introduction(task.room, bool(task.dataroom)) if task.room else None
        extras = None if self.takes_extras else listing(task.environment)
        return "\n\n".join(filter(None, (task.system_prompt, task.instruction, room, extras)))

    @abstractmethod
    def install(self, cache: Path) -> Installation:
        """Called once for a sweep, on the host."""

    @abstractmethod
    async def run(self, assignment: Assignment) -> None:
        """Returns when the harness ends by itself, and is cancelled at a limit. Raises HarnessCrashed."""

    def thread_of(self, headers: Mapping[str, str], request: Json) -> Thread:
        """Where a request belongs, from its HTTP headers and its body, which may be in any shape."""
        return Thread()

    async def annotate(self, assignment: Assignment, steps: Sequence[Step]) -> Sequence[Step]:
        """Adds to the recorded steps what only the harness knows. Its processes have ended; its sandbox has not."""
        return steps

    def silent_limit(self, steps: Sequence[Step]) -> str | None:
        """The limit at which it has stopped, where it ended as if it were done."""
        return None

    def final_message(self, steps: Sequence[Step]) -> str:
        replies = [step.message for step in steps if step.is_turn]
        return replies[-1] if replies else ""
