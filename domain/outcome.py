"""How an attempt ends. This one table decides retry, grading and counting."""

from enum import StrEnum


class Outcome(StrEnum):
    COMPLETED = "completed"
    """The harness ended by itself."""
    LIMIT = "limit"
    """The attempt's own turns, time, cost, memory or context ran out."""
    CRASHED = "crashed"
    """The harness failed while provider and sandbox were healthy."""
    ERROR = "error"
    """The provider, the sandbox or tieout failed. It says nothing about the agent."""
    PENDING = "pending"
    """Not yet run, or stopped by the sweep's budget or by the user."""

    @property
    def counts(self) -> bool:
        """Whether the attempt is graded and counted. One that counts is never run again."""
        return self in (Outcome.COMPLETED, Outcome.LIMIT, Outcome.CRASHED)
