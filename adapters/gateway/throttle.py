"""When the next call to one model may be sent: within the user's limits, and slower after a 429."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from tieout.adapters.gateway.exchange import LONGEST_RETRY_AFTER
from tieout.adapters.gateway.rate_limiter import Sent
from tieout.domain.call import CallStatus
from tieout.domain.model import Model

# As in TCP, the calls at once fall by a factor at each refusal and rise by a step with each answer.
SHRINK, GROW = 0.75, 0.25
DOWN_SECONDS = 900
"""A model that has only failed for this long is given up for the run."""


class InFlight(NamedTuple):
    began: float
    tokens: int


class Throttle:
    """Paces the calls to one model, and tells when it is down."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.answered = 0
        self.leased_places = 0
        """Held for calls that it is told of afterwards. Any number of them may be in flight."""
        self._clock = clock
        self._most = self._at_once = self._most_after_cut = math.inf
        self._seconds_a_call = self._seconds_a_token = 0.0
        self._in_flight: dict[str, InFlight] = {}
        self._next_call = self._next_token = self._shrunk = -math.inf
        self._reached = False
        self._failing_since = math.inf

    def tighten(self, model: Model) -> None:
        self._most = min(self._most, model.concurrency or math.inf)
        self._at_once = min(self._at_once, self._most)
        self._seconds_a_call = max(self._seconds_a_call, 60 / (model.calls_per_minute or math.inf))
        self._seconds_a_token = max(self._seconds_a_token, 60 / (model.tokens_per_minute or math.inf))

    def wait(self) -> float:
        """Seconds until a call may be sent. Infinite where another must end first."""
        # Leases count against the user's limit alone. After a 429, a lost worker's could fill what is left.
        if len(self._in_flight) + 1 > min(self._at_once, self._most - self.leased_places):
            return math.inf
        return max(0.0, max(self._next_call, self._next_token) - self._clock())

    @property
    def spare_places(self) -> float:
        """How many more to lease. There are none under a limit by the minute, since leased calls are not spaced."""
        if self._seconds_a_call or self._seconds_a_token or self._clock() < self._next_call:
            return 0
        return (self._at_once - len(self._in_flight)) / 2 - self.leased_places

    def take_over(self, call_id: str, seconds_ago: float) -> None:
        """In place of `begin`, for a leased call."""
        self._in_flight[call_id] = InFlight(began := self._clock() - seconds_ago, 0)
        # The last cut was made without knowing of it.
        if began < self._shrunk and self._at_once < self._most_after_cut:
            self._at_once = min(self._at_once + SHRINK, self._most_after_cut)

    def count_answer(self) -> None:
        self.answered += 1
        self._reached, self._failing_since = True, math.inf

    def begin(self, call_id: str, tokens: int) -> None:
        """Calls are spaced evenly, since providers also enforce a minute's limit over shorter spans."""
        now = self._clock()
        self._in_flight[call_id] = InFlight(now, tokens)
        self._next_call = now + self._seconds_a_call
        self._next_token = now + tokens * self._seconds_a_token

    def end(self, call_id: str, sent: Sent | None) -> None:
        now, in_flight = self._clock(), self._in_flight.pop(call_id)
        if not sent or sent.call.status is CallStatus.REFUSED:
            return
        self._reached |= not sent.unreachable
        if usage := sent.call.usage:
            used = usage.prompt - usage.cache_read + usage.completion
            # The time that a slow call took is no credit: its tokens were counted when they came.
            owed = (used - in_flight.tokens) * self._seconds_a_token
            self._next_token = (max(self._next_token, now) if owed > 0 else self._next_token) + owed
        if sent.is_outage(self.answered):
            self._failing_since = min(self._failing_since, now)
        elif sent.call.status is CallStatus.ANSWERED:
            self.count_answer()
            self._at_once = min(self._at_once + GROW, self._most)
        if sent.throttled:
            if sent.retry_after and sent.retry_after <= LONGEST_RETRY_AFTER:
                self._next_call = max(self._next_call, now + sent.retry_after)
            # Calls that went out before the last cut tell nothing new.
            if in_flight.began >= self._shrunk:
                self._most_after_cut = self._at_once * SHRINK
                self._at_once = max(1.0, min(self._at_once, len(self._in_flight) + 1) * SHRINK)
                self._shrunk = now

    @property
    def is_down(self) -> bool:
        """Asked once a call has used up its retries."""
        return not self._reached or self._clock() - self._failing_since >= DOWN_SECONDS
