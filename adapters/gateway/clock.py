"""The time that an attempt is given back."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

SHORTEST_WAIT = 0.05

Span = tuple[float, float]


class LostTime:
    """Calls overlap, so a second in which several of them were held up is counted once."""

    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._waiting_since: list[float] = []

    @property
    def seconds(self) -> float:
        """Includes any wait that is still going on, so that a deadline cannot pass during one."""
        now = time.monotonic()
        return sum(end - start for start, end in _merged([*self._spans, *((t, now) for t in self._waiting_since)]))

    def add_since(self, start: float) -> None:
        self._spans = _merged([*self._spans, (start, time.monotonic())])

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting_since.append(start := time.monotonic())
        try:
            yield
        finally:
            self._waiting_since.remove(start)
            self.add_since(start)


async def wait_for_any(tasks: Collection[asyncio.Task[Any]], seconds: float, lost: Callable[[], float]) -> None:
    """Until one of them is done, or that many seconds have passed besides those that are `lost`."""
    deadline = time.monotonic() + seconds
    while not any(task.done() for task in tasks) and (left := deadline + lost() - time.monotonic()) > 0:
        # While time is being lost, what is left does not shrink, however little it is.
        await asyncio.wait(tasks, timeout=max(left, SHORTEST_WAIT), return_when=asyncio.FIRST_COMPLETED)


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
