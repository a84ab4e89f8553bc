"""The time that an attempt is given back."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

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


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
