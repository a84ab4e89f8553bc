"""Run a sweep, read its results, and write plug-ins. Only the names in `__all__` are public."""

# ruff: noqa: F405
import pkgutil
from typing import TYPE_CHECKING

from tieout._api import attempts, attempts_table, leaderboard, leaderboard_table, run
from tieout._records import Attempt, Leaderboard, Pair, Standing, Verdict
from tieout.domain.errors import BadInput, Error, RunFailed

__all__ = [
    "Assignment",
    "Attempt",
    "AttemptRecord",
    "Backend",
    "BadInput",
    "Benchmark",
    "CallFailed",
    "Channel",
    "Check",
    "CheckVerdict",
    "Container",
    "Criterion",
    "Environment",
    "Error",
    "Evidence",
    "Harness",
    "HarnessCrashed",
    "Image",
    "Installation",
    "Leaderboard",
    "OnDeliverable",
    "Pair",
    "Policy",
    "Process",
    "Record",
    "Rubric",
    "RunFailed",
    "SandboxFailed",
    "SandboxSpec",
    "Standing",
    "Step",
    "Task",
    "ToolCall",
    "Ungradable",
    "Unmet",
    "Verdict",
    "attempts",
    "attempts_table",
    "leaderboard",
    "leaderboard_table",
    "met",
    "run",
    "write_task",
]

if TYPE_CHECKING:
    from tieout._plugins import *  # noqa: F403
else:
    # On first use, so that `import tieout` loads no library. Type checkers would accept any misspelt name from this.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'tieout' has no attribute '{name}'")
        return pkgutil.resolve_name(f"tieout._plugins:{name}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
