"""What a gateway asks before each send, so that all the gateways of a run can share limits and a budget."""

from typing import NamedTuple

from tieout.domain.call import Call, CallStatus
from tieout.domain.outcome import Outcome


class Stop(NamedTuple):
    outcome: Outcome
    reason: str


class Sent(NamedTuple):
    """How one send ended."""

    call: Call
    throttled: bool = False
    """The provider asked us to slow down."""
    retry_after: float | None = None
    unreachable: bool = False
    doubtful: bool = False
    """It was denied with a status that a proxy on the way, or this one request, may also have caused."""

    def is_outage(self, answered: int) -> bool:
        """A model that has `answered` calls in this run is not given up on a doubt."""
        return self.call.status is CallStatus.UNAVAILABLE or (self.doubtful and answered > 0)


class RateLimiter:
    """Decides when a call to one model may be sent. This one, for a gateway that is on its own, holds none back."""

    async def enter(self, call_id: str, tokens: int) -> Stop | None:
        """Waits until a call of about that many tokens may be sent, or gives the reason why it may not."""
        return None

    async def leave(self, call_id: str, sent: Sent | None) -> int:
        """Follows each `enter`, even one that has not returned. Gives the number of calls answered in this run."""
        return 0

    async def give_up(self, reason: str, only_if_down: bool = False) -> bool:
        """Refuses all further calls to the model in this run. False where it is not down, and so goes on."""
        return not only_if_down
