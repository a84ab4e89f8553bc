"""Decides whether a sweep can afford to start more work. What has started is always allowed to finish."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager


class Budget:
    def __init__(self, cap: float | None, spent: Callable[[], Awaitable[float]]) -> None:
        self.reached = False
        self._cap = cap
        self._spent = spent
        self._reserved: list[float] = []
        self._changed = asyncio.Condition()

    @asynccontextmanager
    async def reserve(self, usd: float) -> AsyncIterator[bool]:
        """Yields whether work that costs up to `usd` fits, waiting where that turns on work that is under way."""
        async with self._changed:
            while not (fits := await self._fits(usd)) and any(self._reserved):
                await self._changed.wait()
            self.reached |= not fits
            self._reserved.append(usd * fits)
        try:
            yield fits
        finally:
            async with self._changed:
                self._reserved.remove(usd * fits)
                self._changed.notify_all()

    async def has_room(self) -> bool:
        """Whether anything at all is left."""
        has_room = self._cap is None or await self._spent() < self._cap
        self.reached |= not has_room
        return has_room

    async def _fits(self, usd: float) -> bool:
        if self._cap is None:
            return True
        left = self._cap - await self._spent() - sum(self._reserved)
        return left > 0 and left >= usd
