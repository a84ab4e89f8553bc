"""A run that is under way: how it stands, and what a user may ask it to stop."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tieout.domain.records import Record

STOPPED_BY_USER = "it was stopped by the user"


class RunStatus(Record):
    """What the driver last said of its run. Counts are of attempts."""

    started: datetime
    total: int
    done_before: int
    """By earlier runs."""
    done: int
    running: int = 0
    grading: int = 0
    errors: int = 0
    stopped: int = 0
    abandoned: tuple[str, ...] = ()
    """The ids of those that were tried to no result, and that this run will not try again."""
    spent_usd: float
    budget_usd: float | None = None
    calls: dict[str, int] = {}
    """Those that have ended in this run, by status."""
    throttled: dict[str, int] = {}
    """By model, the calls that wait for its rate limit or for the budget."""
    failing: dict[str, str] = {}
    """By model, the last error, if no call has been answered since."""
    warnings: tuple[str, ...] = ()

    @property
    def waiting(self) -> int:
        return self.total - self.done - self.running - self.grading - self.errors - self.stopped

    @property
    def time_left(self) -> timedelta | None:
        """At the pace so far. None until an attempt has ended."""
        ended, left = self.done - self.done_before + self.errors, self.waiting + self.running + self.grading
        if not ended or not left:
            return None
        return timedelta(seconds=round((datetime.now(UTC) - self.started).total_seconds() / ended * left))


class StopRequest(NamedTuple):
    """For one attempt, for one agent, or with neither for the whole run."""

    attempt_id: str | None = None
    agent: str | None = None
