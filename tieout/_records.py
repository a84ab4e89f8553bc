"""What the API returns. A later release may add fields, and takes none away.

Scores run from 0 to 1, money is USD, and what is unknown is None.
"""

from dataclasses import dataclass
from typing import TypedDict


class Dimensions(TypedDict):
    output: float | None
    workflow: float | None
    judgment: float | None


class AttemptTally(TypedDict):
    scored: int
    error: int
    ungraded: int
    pending: int


@dataclass(frozen=True, kw_only=True)
class Verdict:
    criterion: str
    dimension: str
    weight: float
    status: str
    """met, partial, unmet or ungraded."""
    credit: float | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class Attempt:
    id: str
    task: str
    agent: str
    number: int
    outcome: str
    """completed, limit, crashed, error or pending. The last two have no score."""
    reason: str | None
    score: float | None
    score_bounds: tuple[float, float] | None
    """With any ungraded criteria at their worst and at their best."""
    passed: bool | None
    dimensions: Dimensions
    metrics: dict[str, float | None]
    cost_usd: float | None
    verdicts: tuple[Verdict, ...]


@dataclass(frozen=True, kw_only=True)
class Standing:
    """One agent's row of a leaderboard."""

    name: str
    score: float | None
    score_bounds: tuple[float, float] | None
    ci: tuple[float, float] | None
    rank: tuple[int, int] | None
    """The best and the worst that the data allow."""
    dimensions: Dimensions
    cost_per_task: float | None
    attempts: AttemptTally


@dataclass(frozen=True, kw_only=True)
class Pair:
    a: str
    b: str
    difference: float | None
    ci: tuple[float, float] | None
    p: float | None
    separated: bool


@dataclass(frozen=True, kw_only=True)
class Leaderboard:
    sweep: str
    agents: tuple[Standing, ...]
    """Best first."""
    pairs: tuple[Pair, ...]
    spend: dict[str, float | None]
    """agents, judges, discarded and total."""
    notes: tuple[str, ...]

    @property
    def is_complete(self) -> bool:
        """Whether every attempt has a score."""
        return not any(count for agent in self.agents for kind, count in agent.attempts.items() if kind != "scored")
