"""Reserves attempts' CPU and memory from Ray, so that its other jobs and its autoscaler know of them.

Ray slows badly with thousands of placement groups. So a large run reserves room for many attempts in each.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import ray
from ray.util.placement_group import PlacementGroup

from tieout.orchestrator.cluster.ray_calls import nodes, result
from tieout.orchestrator.cluster.unhealthy import UnhealthyNodes
from tieout.orchestrator.scheduling.channel import ActorLost

MOST_IN_BLOCK = 32
LEAST_BLOCKS = 4
"""A block is small enough that any machine holds this many, and that the run needs as many. So little goes unused."""
MOST_PENDING = 256
PATIENCE_SECONDS = 1


@dataclass(frozen=True)
class Claim:
    """What one attempt needs."""

    cpus: float
    memory_mb: float
    gpus: int = 0

    @property
    def resources(self) -> dict[str, float]:
        """By Ray's names."""
        amounts = {"CPU": self.cpus, "memory": self.memory_mb * 2**20, "GPU": self.gpus}
        return {name: amount for name, amount in amounts.items() if amount}

    def __str__(self) -> str:
        return f"{self.cpus:g} CPU and {self.memory_mb:g} MB" + (f" with {self.gpus} GPU" if self.gpus else "")


@dataclass(eq=False)
class Reservation:
    """One placement group, with room for `size` attempts on one machine."""

    group: PlacementGroup
    size: int
    avoided: set[str]
    node_id: str = ""
    taken: int = 0
    waiting: asyncio.Task[None] = field(init=False)


class Reservations:
    """A run's room for the attempts that have one claim."""

    def __init__(self, claim: Claim, unhealthy: UnhealthyNodes, explain_wait: Callable[[list[str]], None]) -> None:
        """`explain_wait` is given the machines that are large enough, and raises where waiting is no use."""
        self._claim = claim.resources
        self._unhealthy = unhealthy
        self._explain_wait = explain_wait
        self._pending: list[Reservation] = []
        self._ready: list[Reservation] = []
        self._waiting = self._taken = 0
        self._is_tight = False
        """Blocks are slow to come, so there may be room only for single attempts."""
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def room(self) -> AsyncIterator[str]:
        """Waits for room for one attempt, and holds it. Gives its machine's id."""
        self._waiting += 1
        self._changed.set()
        try:
            async with self._queue:
                reservation = await self._with_room()
                reservation.taken += 1
                self._taken += 1
        finally:
            self._waiting -= 1
            self._release_spare()
        try:
            yield reservation.node_id
        finally:
            reservation.taken -= 1
            self._taken -= 1
            self._release_spare()
            self._changed.set()

    async def _with_room(self) -> Reservation:
        began = time.monotonic()
        while True:
            barred = self._unhealthy.barred
            if found := [each for each in self._ready if each.taken < each.size and each.node_id not in barred]:
                return max(found, key=lambda each: each.taken)
            if time.monotonic() - began >= PATIENCE_SECONDS:
                self._is_tight = True
                self._explain_wait(list(self._capacities()))
            self._release_spare()
            self._ask(barred)
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), PATIENCE_SECONDS)

    def _ask(self, barred: set[str]) -> None:
        smallest = min(self._capacities().values(), default=0)
        block = max(1, min(MOST_IN_BLOCK, min(smallest, self._taken + self._waiting) // LEAST_BLOCKS))
        lacking = self._waiting - sum(each.size for each in self._pending)
        sizes = [block] * min(-(-lacking // block), MOST_PENDING - len(self._pending))
        if self._is_tight and 1 not in (*sizes, *(each.size for each in self._pending)):
            sizes.append(1)
        selector = [{"ray.io/node-id": f"!in({','.join(barred)})"}] if barred else None
        for size in sizes:
            bundle = {name: amount * size for name, amount in self._claim.items()}
            asked = Reservation(ray.util.placement_group([bundle], bundle_label_selector=selector), size, barred)
            asked.waiting = asyncio.create_task(self._wait_for(asked))
            self._pending.append(asked)

    async def _wait_for(self, asked: Reservation) -> None:
        with suppress(ActorLost):
            await result(asked.group.ready())
            # Empty where the machine was lost just now.
            asked.node_id = str(ray.util.placement_group_table(asked.group)["bundles_to_node_id"][0])
        self._pending.remove(asked)
        if asked.node_id:
            self._ready.append(asked)
        else:
            ray.util.remove_placement_group(asked.group)
        self._changed.set()

    def _release_spare(self) -> None:
        """Gives back what nobody waits for, what is on an unfit machine, and what avoids one that may be fit again."""
        barred = self._unhealthy.barred
        self._is_tight &= bool(self._waiting)
        for each in [each for each in self._pending if not self._waiting or each.avoided - barred]:
            each.waiting.cancel()
            self._pending.remove(each)
            ray.util.remove_placement_group(each.group)
        for each in [each for each in self._ready if not each.taken and (not self._waiting or each.node_id in barred)]:
            self._ready.remove(each)
            ray.util.remove_placement_group(each.group)

    def _capacities(self) -> dict[str, int]:
        """By each machine that is large enough, how many such attempts it could hold."""
        fitting = {
            each["NodeID"]: min(int(each["Resources"].get(name, 0) / amount) for name, amount in self._claim.items())
            for each in nodes()
            if each["Alive"]
        }
        return {node_id: count for node_id, count in fitting.items() if count}
