"""A call: one request to a model, with its reply, usage and cost."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Protocol

from tieout.domain.model import Api
from tieout.domain.records import Json, Record
from tieout.domain.trajectory import Thread, ToolCall
from tieout.domain.usage import Usage


class CallStatus(StrEnum):
    SENT = "sent"
    """In flight, or its end was never seen: what it cost is unknown."""
    ANSWERED = "answered"
    REFUSED = "refused"
    """The attempt had reached a limit, so the gateway did not send it."""
    CONTEXT_FULL = "context_full"
    REJECTED = "rejected"
    """The provider found fault with the request."""
    FILTERED = "filtered"
    """The provider's filter stopped the request or its reply. A model that declines in its own words has answered."""
    DENIED = "denied"
    """A bad key, an empty balance or an unknown model. Trying again cannot help."""
    UNAVAILABLE = "unavailable"
    """An outage, a rate limit or a cut stream. Worth trying again."""


class Call(Record):
    id: str
    model: str
    api: Api
    thread: Thread
    started: datetime
    status: CallStatus = CallStatus.SENT
    seconds: float | None = None
    usage: Usage | None = None
    cost_usd: float | None = None
    price_source: str | None = None
    """Where the cost came from: the provider's own figure, or a price and who gave it."""
    error: str | None = None
    dropped: tuple[str, ...] = ()
    """Parameters that the harness set and translation lost."""
    removed: tuple[str, ...] = ()
    """The provider's own tools that the gateway took out of the request."""


class Reply(Record):
    message: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    """The model ran out of output tokens."""
    as_message: Json = {}
    """From `Chat.ask`, the reply as a message for the next request. The gateway adds its signed reasoning."""


class CallFailed(Exception):
    """A call that got no usable reply. `status` says why."""

    pointer = ""
    """How to read the stored call, for a reason that a user sees."""

    def __init__(self, status: CallStatus, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def reason(self) -> str:
        return f"{self} {self.pointer}".strip()


class CallLog(Protocol):
    """Where a gateway stores its calls. Each method returns once the record is durable."""

    async def begin(self, call: Call, request: Json) -> None: ...

    async def end(self, call: Call, reply: Json | None) -> None:
        """For a failed call, `reply` may have what the provider was `sent`, and its own `reply`."""


class Chat(Protocol):
    """A model as terminus and the judge use it. Raises CallFailed once retries are spent."""

    async def ask(
        self, messages: Sequence[Json], *, thread: Thread = ..., settings: Json | None = None
    ) -> tuple[Call, Reply]: ...
