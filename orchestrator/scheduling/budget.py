"""What a sweep can afford.

Cutting off the long attempts would bias the scores, so money is set aside when an attempt starts: for all that it may
spend, and for its grading. Two figures decide. What work `needs` must be left for it to start. What it `holds` while
under way is more, and keeps others from starting. Caution there only runs fewer at once, and leaves nothing undone.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

CAUTION = 1.5
"""How far beyond the dearest attempt or grading so far the next is allowed for."""
SETTLED = 10
"""Guesses give way to what has been seen over this many attempts of an agent."""
LEASED_SHARE = 0.1
"""Of the money that nothing holds, how much may be leased."""
ROUNDING = 1e-9

Key = TypeVar("Key")


class Work(NamedTuple):
    """An attempt, as far as money goes."""

    id: str
    agent: str | None
    """None where no agent's model is to be called."""
    limit_usd: float | None = None
    guess_usd: float = 0.0
    """What is held for an attempt with no limit, until its agent has finished some."""
    call_guess_usd: float = 0.0
    """The same for one dear call."""
    judged: int = 0
    """How many of its criteria a model decides."""

    @property
    def is_free(self) -> bool:
        return not self.agent and not self.judged


@dataclass
class PastCosts:
    """What one agent's attempts, or the judge's criteria, have cost so far."""

    ended: int = 0
    dearest: float = 0.0
    dearest_call: float = 0.0

    def estimate(self, guess: float) -> float:
        return max(CAUTION * self.dearest, self.faded(guess))

    def faded(self, guess: float) -> float:
        return guess * max(1 - self.ended / SETTLED, 0)


@dataclass
class SpendHistory:
    """What a sweep has spent, in this run and before."""

    known_usd: float = 0.0
    known_calls: int = 0
    unknown_calls: int = 0
    agents: dict[str, PastCosts] = field(default_factory=dict)
    judge: PastCosts = field(default_factory=PastCosts)


class Payer(NamedTuple):
    """Whose share a call draws on. A verifier's model counts as a judge, and may be called before its try ends."""

    work_id: str
    is_judge: bool


@dataclass
class UnderWay:
    work: Work
    is_grading: bool
    agent_usd: float = 0.0
    judge_usd: float = 0.0


class RunningTotal(Generic[Key]):
    """A sum over many keys, in which a change to one costs the same however many there are."""

    def __init__(self, part_of: Callable[[Key], float]) -> None:
        self._part_of = part_of
        self._parts: dict[Key, float] = {}
        self._total: float | None = 0.0

    @property
    def total(self) -> float:
        if self._total is None:
            self._parts = {key: self._part_of(key) for key in self._parts}
            self._total = sum(self._parts.values())
        return self._total

    def update(self, key: Key, is_there: bool = True) -> None:
        before = self._parts.pop(key, 0.0)
        if is_there:
            self._parts[key] = self._part_of(key)
        if self._total is not None:
            self._total = self._total - before + self._parts.get(key, 0.0) if self._parts else 0.0

    def update_all(self) -> None:
        self._total = None


class Budget:
    """Decides which work and calls a sweep can still afford."""

    def __init__(self, cap: float | None, history: SpendHistory, criterion_guess_usd: float = 0.0) -> None:
        self.history = history
        self.leased_usd = 0.0
        self.lost_usd = 0.0
        """What was leased to processes that have gone silent, and so may have been spent."""
        self._cap = math.inf if cap is None else cap
        self._criterion_guess = criterion_guess_usd
        self._agents: dict[str | None, PastCosts] = defaultdict(PastCosts, history.agents.items())
        self._under_way: dict[str, UnderWay] = {}
        self._in_flight: Counter[Payer] = Counter()
        self._held = RunningTotal[str](lambda work_id: self._holds(self._under_way[work_id]))
        self._expected = RunningTotal[Payer](lambda payer: self._in_flight[payer] * self._dear_call(payer))

    @property
    def has_cap(self) -> bool:
        return self._cap < math.inf

    def needs(self, work: Work) -> float:
        agent = self._agents[work.agent]
        running = (work.limit_usd or agent.dearest) if work.agent else 0.0
        if not work.judged:
            return running
        # The call that takes an attempt past its limit must not take its grading's money.
        return running + (agent.dearest_call if work.limit_usd else 0) + work.judged * self.history.judge.dearest

    def could_ever_start(self, work: Work) -> bool:
        return self._fits(work, self._left)

    def can_start(self, work: Work) -> bool:
        return not self.has_cap or self._fits(work, self._left - self._held.total - self.leased_usd)

    def start(self, work: Work) -> None:
        self._under_way[work.id] = UnderWay(work, is_grading=not work.agent)
        self._held.update(work.id)

    def start_grading(self, work_id: str) -> None:
        """Its try has ended, and counts."""
        each = self._under_way[work_id]
        if not each.is_grading:
            self._count_ended(self._agents[each.work.agent])
            each.is_grading = True
            self._held.update(work_id)

    def end(self, work_id: str) -> None:
        self._held.update(work_id, is_there=False)
        if (each := self._under_way.pop(work_id, None)) and each.is_grading and each.judge_usd:
            self._count_ended(self.history.judge)

    @property
    def is_spent(self) -> bool:
        return self.history.known_usd >= self._spendable_usd - ROUNDING

    def has_room_for_call(self, payer: Payer) -> bool:
        """Near an attempt's limit its calls go one at a time, so that it passes that by one call, as is held for it."""
        each, in_flight = self._under_way.get(payer.work_id), self._in_flight[payer]
        if payer.is_judge or not in_flight or not each or not each.work.limit_usd:
            return True
        return each.agent_usd + in_flight * self._dear_call(payer) < each.work.limit_usd

    def can_send(self) -> bool:
        """The last resort. Near the cap calls go one at a time. Each in flight is counted as the dearest so far."""
        return not self.has_cap or self.history.known_usd + self._expected.total + self.leased_usd < self._spendable_usd

    def spare_calls(self, call_usd: float | None) -> float:
        """How many more of that price may be leased."""
        if not self.has_cap:
            return math.inf
        spare = LEASED_SHARE * (self._left - self._held.total - self._expected.total) - self.leased_usd
        return spare / max(call_usd or 0, ROUNDING)

    def is_under_way(self, work_id: str) -> bool:
        return work_id in self._under_way

    def send(self, payer: Payer) -> None:
        self._in_flight[payer] += 1
        self._expected.update(payer)

    def settle(self, payer: Payer, usd: float | None, is_answered: bool) -> None:
        """Follows each `send`. What a failed call cost does not count towards its attempt's limit."""
        self._in_flight[payer] -= 1
        if not self._in_flight[payer]:
            del self._in_flight[payer]
        self._expected.update(payer, is_there=payer in self._in_flight)
        self.history.known_usd += usd or 0
        self.history.known_calls += bool(usd)
        self.history.unknown_calls += usd is None
        if usd and is_answered and (each := self._under_way.get(payer.work_id)):
            each.judge_usd += usd * payer.is_judge
            each.agent_usd += usd * (not payer.is_judge)
            costs, so_far = (
                self._costs(payer),
                each.judge_usd / (each.work.judged or 1) if payer.is_judge else each.agent_usd,
            )
            self._held.update(payer.work_id)
            if so_far > costs.dearest:
                costs.dearest = so_far
                self._held.update_all()
            if usd > costs.dearest_call:
                costs.dearest_call = usd
                self._revise()

    @property
    def has_calls_in_flight(self) -> bool:
        return bool(self._in_flight)

    def _count_ended(self, costs: PastCosts) -> None:
        costs.ended += 1
        if costs.ended <= SETTLED:
            self._revise()

    def _revise(self) -> None:
        """An estimate has changed, which happens ever more seldom as a sweep goes on."""
        self._held.update_all()
        self._expected.update_all()

    @property
    def _spendable_usd(self) -> float:
        return self._cap - self.lost_usd

    @property
    def _left(self) -> float:
        """A call of unknown cost is taken to have cost what the others did on average."""
        history = self.history
        return self._spendable_usd - history.known_usd * (1 + history.unknown_calls / max(history.known_calls, 1))

    def _fits(self, work: Work, left: float) -> bool:
        return left > ROUNDING and left + ROUNDING >= self.needs(work)

    def _holds(self, each: UnderWay) -> float:
        work, agent = each.work, self._agents[each.work.agent]
        grading = max(work.judged * self.history.judge.estimate(self._criterion_guess) - each.judge_usd, 0)
        if each.is_grading:
            return grading
        if not work.limit_usd:
            return agent.estimate(work.guess_usd) - each.agent_usd + grading
        # An attempt passes its limit by its last call, whose price is known only afterwards.
        last_call = max(agent.dearest_call, agent.faded(max(2 * work.limit_usd, work.call_guess_usd)))
        return max(work.limit_usd + last_call - each.agent_usd, 0) + grading

    def _dear_call(self, payer: Payer) -> float:
        each, costs = self._under_way.get(payer.work_id), self._costs(payer)
        guess = self._criterion_guess if payer.is_judge else each.work.call_guess_usd if each else 0.0
        return max(costs.dearest_call, costs.faded(guess))

    def _costs(self, payer: Payer) -> PastCosts:
        each = self._under_way.get(payer.work_id)
        return self.history.judge if payer.is_judge else self._agents[each.work.agent if each else None]
