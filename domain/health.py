"""A command that says when a sandbox's servers are ready."""

from typing import Self

from tieout.domain.records import Json, Record


class HealthCheck(Record):
    """A command that is repeated until it succeeds. Its keys are Harbor's."""

    command: str
    interval_sec: float = 5
    timeout_sec: float = 30
    start_period_sec: float = 0
    """Failures within it are not counted."""
    start_interval_sec: float = 5
    retries: int = 3

    @classmethod
    def as_in_docker(cls, written: Json, command: str) -> Self:
        """From an image's HEALTHCHECK, with Docker's defaults. Its times are in nanoseconds."""
        return cls(
            command=command,
            interval_sec=(written.get("Interval") or 30e9) / 1e9,
            timeout_sec=(written.get("Timeout") or 30e9) / 1e9,
            start_period_sec=(written.get("StartPeriod") or 0) / 1e9,
            # Docker waits one interval before its first look.
            retries=(written.get("Retries") or 3) + 1,
        )
