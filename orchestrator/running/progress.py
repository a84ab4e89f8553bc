"""What a run has done so far, on standard error: live on a terminal, and as plain lines elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

LINE_SECONDS = 5


@dataclass
class Progress:
    total: int
    done: int
    """Includes what earlier runs finished."""
    spent: float
    running: int = 0
    grading: int = 0
    errors: int = 0
    _console: Console = field(default_factory=lambda: Console(stderr=True))

    @contextmanager
    def shown(self) -> Iterator[Self]:
        self._began, self._done_before = time.monotonic(), self.done
        self._printed = (0.0, "")
        self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        if self._console.is_terminal:
            self._live.start()
        self.show()
        try:
            yield self
        finally:
            self._live.stop()
            self.running = self.grading = 0
            self._print()

    def show(self) -> None:
        if self._console.is_terminal:
            row = Table.grid(padding=(0, 2))
            row.add_row(ProgressBar(self.total, self.done + self.errors, width=16), self._counts() + self._time_left())
            self._live.update(row, refresh=True)
        elif time.monotonic() - self._printed[0] >= LINE_SECONDS:
            self._print(self._time_left())

    def _print(self, ending: str = "") -> None:
        if self._counts() != self._printed[1]:
            self._console.print(self._counts() + ending, highlight=False, soft_wrap=True)
            self._printed = (time.monotonic(), self._counts())

    def _counts(self) -> str:
        return (
            f"{self.done}/{self.total} done, {self.running} running, {self.grading} grading, "
            f"{self.errors} errors, ${self.spent:,.2f} spent"
        )

    def _time_left(self) -> str:
        ended, left = self.done - self._done_before + self.errors, self.total - self.done - self.errors
        if not ended or not left:
            return ""
        return f", about {timedelta(seconds=round((time.monotonic() - self._began) / ended * left))} left"
