"""Run a sweep, and read its attempts and leaderboard. Only the names in `__all__` are public."""

from tieout._api import attempts, attempts_table, leaderboard, leaderboard_table, run
from tieout._records import Attempt, BadInput, Error, Leaderboard, Pair, RunFailed, Standing, Verdict

__all__ = [
    "Attempt",
    "BadInput",
    "Error",
    "Leaderboard",
    "Pair",
    "RunFailed",
    "Standing",
    "Verdict",
    "attempts",
    "attempts_table",
    "leaderboard",
    "leaderboard_table",
    "run",
]
