"""The time that an attempt is given back."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

SHORTEST_WAIT = 0.05

Span = tuple[float, float]


class LostTime:
    """Adds up the time that calls were held up. A second in which several of them were is counted once."""

    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._waiting_since: list[float] = []

    @property
    def seconds(self) -> float:
        """Includes any wait that is still going on, so that a deadline cannot pass during one."""
        spans = self._spans.copy()
        if self._waiting_since:
            _add_until_now(spans, min(self._waiting_since))
        return sum(end - start for start, end in spans)

    def add_since(self, start: float) -> None:
        _add_until_now(self._spans, start)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting_since.append(start := time.monotonic())
        try:
            yield
        finally:
            self._waiting_since.remove(start)
            self.add_since(start)


async def wait_for_any(tasks: Collection[asyncio.Future[Any]], seconds: float, lost: Callable[[], float]) -> None:
    """Until one of them is done, or that many seconds have passed besides those that are `lost`."""
    deadline = time.monotonic() + seconds
    while not any(task.done() for task in tasks) and (left := deadline + lost() - time.monotonic()) > 0:
        # While time is being lost, what is left does not shrink, however little it is.
        await asyncio.wait(tasks, timeout=max(left, SHORTEST_WAIT), return_when=asyncio.FIRST_COMPLETED)


def _add_until_now(spans: list[Span], start: float) -> None:
    """Keeps them in order and apart."""
    while spans and spans[-1][1] >= start:
        start = min(start, spans.pop()[0])
    spans.append((start, time.monotonic()))
