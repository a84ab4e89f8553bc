"""Leases, with the real scheduler and several holders. Leased calls must keep to all that holds for the others."""

import asyncio
import random
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.orchestrator.test_budget import CALL, FAILED, MODEL, PRICES, SERIALS, Simulation
from tieout.adapters.gateway.rate_limiter import Sent
from tieout.domain.call import CallStatus
from tieout.domain.records import digest
from tieout.orchestrator.scheduling import leaseholder, leases
from tieout.orchestrator.scheduling.budget import Budget, Payer, SpendHistory, Work
from tieout.orchestrator.scheduling.channel import Remote
from tieout.orchestrator.scheduling.leaseholder import Leaseholder
from tieout.orchestrator.scheduling.scheduler import Scheduler


class Wire:
    """A way to the scheduler that keeps calls in order, takes its time over answers, and can be cut."""

    def __init__(self, scheduler, seed=0):
        self.calls, self.is_cut = Counter(), False
        self.holder = Leaseholder(Remote(self._call))
        self._scheduler, self._chance = scheduler, random.Random(seed)

    async def _call(self, method, *arguments):
        if self.is_cut:
            await asyncio.Future()
        self.calls[method] += 1
        answer = await getattr(self._scheduler, method)(*arguments)
        for _ in range(self._chance.randrange(3)):
            await asyncio.sleep(0)
        return answer


class LeasedSimulation(Simulation):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.wires, self._wanted = [Wire(self.scheduler, seed) for seed in range(3)], 0

    async def _limiter(self, work, is_judge):
        self._wanted += 1
        has_limit = bool(work.limit_usd) and not is_judge
        return await self.wires[int(work.id) % 3].holder.limiter(MODEL, Payer(work.id, is_judge), has_limit)

    async def _flush(self, work):
        await self.wires[int(work.id) % 3].holder.flush(work.id)

    @property
    def share_that_asked(self):
        return sum(each.calls["enter"] for each in self.wires) / self._wanted


@pytest.fixture(autouse=True)
def without_pauses(monkeypatch):
    monkeypatch.setattr(leases, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(leaseholder, "PAUSE_SECONDS", 0)


class Caller:
    """One attempt, in a process of its own."""

    def __init__(self, scheduler, name="0", model=MODEL, limit_usd=None):
        self.wire, self.scheduler, self.model = Wire(scheduler), scheduler, model
        self.work = Work(name, "agent", limit_usd)

    async def warm_up(self):
        await self.scheduler.admit(self.work)
        payer = Payer(self.work.id, is_judge=False)
        self.limiter = await self.wire.holder.limiter(self.model, payer, bool(self.work.limit_usd))
        for _ in range(60):
            await self.end(await self.begin())
        await self.wire.holder.flush(self.work.id)
        self.wire.calls.clear()
        return self

    async def begin(self):
        call_id = str(next(SERIALS))
        assert not await self.limiter.enter(call_id, 0)
        return call_id

    async def end(self, call_id, call=CALL, usd=0.01, **how):
        await self.limiter.leave(call_id, Sent(call.model_copy(update={"cost_usd": usd}), **how))
        await settled()

    async def has_lease(self):
        before = self.wire.calls["enter"]
        entering = asyncio.create_task(self.limiter.enter(call_id := str(next(SERIALS)), 0))
        await settled()
        entering.cancel()
        await self.end(call_id, usd=0)
        return self.wire.calls["enter"] == before


async def settled():
    for _ in range(12):
        await asyncio.sleep(0)


def scheduler_with(cap=None):
    return Scheduler(Budget(cap, SpendHistory()))


@pytest.mark.parametrize(("together", "limit"), [(1, 1.5), (2, 1.5), (2, None)])
@pytest.mark.parametrize("prices", PRICES)
async def test_the_cap_holds_and_every_call_is_counted(prices, together, limit):
    for seed, cap in enumerate([30, 150, 600]):
        work = {"limit_usd": limit, "guess_usd": 40, "call_guess_usd": 1.08, "judged": 3}
        run = await LeasedSimulation(cap, PRICES[prices], seed, together=together, **work).run(2000)
        assert run.outcomes["pending"]
        assert run.spent <= cap + 1
        assert not limit or (run.spent >= cap - 3 and not run.outcomes["thrown away"])
        assert (await run.scheduler.status()).spent_usd == pytest.approx(run.spent)
    assert run.share_that_asked < 0.99


@pytest.mark.parametrize("cap", [None, 1e6])
async def test_with_money_to_spare_hardly_a_call_asks(cap):
    run = await LeasedSimulation(cap, PRICES["even on a log scale"], guess_usd=7.5).run(200)
    status = await run.scheduler.status()
    assert (status.calls, status.spent_usd) == ({"answered": run.calls}, pytest.approx(run.spent))
    assert run.share_that_asked < 0.1


@pytest.mark.parametrize("seed", range(4))
async def test_a_models_concurrency_is_never_passed(seed):
    scheduler, chance, model = scheduler_with(), random.Random(seed), MODEL.model_copy(update={"concurrency": 40})
    callers = [await Caller(scheduler, str(each), model).warm_up() for each in range(3)]
    at_once = [0]

    async def call(caller):
        call_id = await caller.begin()
        at_once.append(at_once[-1] + 1)
        for _ in range(chance.randrange(60)):
            await asyncio.sleep(0)
        at_once.append(at_once[-1] - 1)
        await caller.end(call_id)

    for _ in range(3):
        await asyncio.wait_for(asyncio.gather(*(call(chance.choice(callers)) for _ in range(100))), 20)
    assert (max(at_once), sum(each.wire.calls["enter"] for each in callers) < 300) == (40, True)


@pytest.mark.parametrize("limit", [{"calls_per_minute": 10**9}, {"tokens_per_minute": 10**9}])
async def test_calls_that_must_be_spaced_each_ask(limit):
    assert not await (await Caller(scheduler_with(), model=MODEL.model_copy(update=limit)).warm_up()).has_lease()


@pytest.mark.parametrize(
    "end",
    [
        {"call": FAILED, "usd": 0, "throttled": True, "retry_after": 30},
        {"call": CALL.model_copy(update={"status": CallStatus.DENIED}), "usd": 0},
        {"usd": 5},
        {"usd": None},
    ],
    ids=["throttled", "denied", "dear", "unpriced"],
)
async def test_one_bad_call_ends_every_lease(end, monkeypatch):
    scheduler = scheduler_with(1e6)
    one, other = [await Caller(scheduler, name).warm_up() for name in "ab"]
    monkeypatch.setattr(leases, "PAUSE_SECONDS", 600)
    assert (await one.has_lease(), await other.has_lease()) == (True, True)
    await one.end(await one.begin(), **end)
    assert (await one.has_lease(), await other.has_lease()) == (False, False)


async def test_a_run_that_closes_waits_for_leased_calls_and_lets_no_more_go():
    caller = await Caller(scheduler := scheduler_with()).warm_up()
    call_id = await caller.begin()
    assert not caller.wire.calls["enter"]
    closing = asyncio.create_task(scheduler.close(600))
    await settled()
    assert (closing.done(), (await caller.limiter.enter("next", 0)).reason) == (False, "the run was stopped")
    await caller.end(call_id, usd=2)
    assert (closing.done(), (await scheduler.status()).spent_usd) == (True, pytest.approx(2.6))


async def test_calls_side_by_side_keep_to_their_attempts_limit():
    caller = await Caller(scheduler_with(), limit_usd=0.605).warm_up()
    first = await caller.begin()
    assert not caller.wire.calls["enter"]
    second = asyncio.create_task(caller.begin())
    await settled()
    assert not second.done()
    await caller.end(first)
    assert second.done()


async def test_the_lease_of_a_lost_worker_counts_as_spent_and_holds_up_no_one(monkeypatch):
    monkeypatch.setattr(leases, "LOST_SECONDS", 0.2)
    budget = Budget(20, SpendHistory())
    lost = await Caller(scheduler := Scheduler(budget), "lost").warm_up()
    monkeypatch.setattr(leases, "LOST_SECONDS", 600)
    lost.wire.is_cut, spent = True, 0.6
    while lost.limiter.lease.take(lost.limiter.payer, call_id := str(next(SERIALS))):
        await lost.end(call_id)
        spent += 0.01
    await scheduler.end("lost")
    await scheduler.admit(Work("next", "agent"))
    limiter = await Wire(scheduler).holder.limiter(MODEL, Payer("next", is_judge=False))
    while not await asyncio.wait_for(limiter.enter(call_id := str(next(SERIALS)), 0), 20):
        await limiter.leave(call_id, Sent(CALL.model_copy(update={"cost_usd": 0.01})))
        spent += 0.01
    assert (budget.lost_usd > 0.1, 19 < spent <= 20.01) == (True, True)


async def test_a_lease_that_is_not_renewed_runs_out(monkeypatch):
    monkeypatch.setattr(leaseholder, "VALID_SECONDS", 0)
    caller = await Caller(scheduler := scheduler_with()).warm_up()
    assert (scheduler._leases[digest(MODEL)].are_out, await caller.has_lease()) == (True, False)


async def test_attempts_that_start_after_a_worker_is_lost_keep_all_their_money(monkeypatch):
    monkeypatch.setattr(leases, "LOST_SECONDS", 0.2)
    budget = Budget(20, SpendHistory())
    lost = await Caller(scheduler := Scheduler(budget), "lost").warm_up()
    lost.wire.is_cut = True
    await scheduler.end("lost")
    admitting = [asyncio.create_task(scheduler.admit(Work(str(each), "b", limit_usd=0.1))) for each in range(300)]
    while not budget.lost_usd:
        await asyncio.sleep(0.05)
    await settled()
    held = 0.3 * sum(each.done() and each.result() for each in admitting)
    assert (budget.lost_usd > 0.6, 15 < held <= 20 - 0.6 - budget.lost_usd + 0.2) == (True, True)
    await scheduler.close(0)
    await asyncio.gather(*admitting)


async def test_a_lost_workers_places_stop_no_calls_after_a_429():
    lost, other = [await Caller(scheduler, name).warm_up() for scheduler in [scheduler_with()] for name in "ab"]
    lost.wire.is_cut = True
    await other.end(await other.begin(), FAILED, usd=0, throttled=True)
    await asyncio.wait_for(other.begin(), 10)


async def test_a_429_cuts_the_calls_at_once_by_a_quarter_though_others_held_them_on_lease(monkeypatch):
    one, other = [await Caller(scheduler, name).warm_up() for scheduler in [scheduler_with()] for name in "ab"]
    monkeypatch.setattr(leases, "PAUSE_SECONDS", 600)
    begun = [await caller.begin() for caller in (other, one) for _ in range(20)]
    assert not (one.wire.calls["enter"] or other.wire.calls["enter"])
    # A call's age is off by its report's time on the way, so these must be plainly older than the 429.
    monkeypatch.setattr(leaseholder, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 600))
    await one.end(begun[-1], FAILED, usd=0, throttled=True)
    assert one.scheduler._throttles[digest(MODEL)]._at_once == 30


async def test_the_judges_limit_holds_for_an_agent_on_the_same_account_from_the_first_call(lab):
    at_once = [0]

    async def counted(conversation):
        at_once.append(at_once[-1] + 1)
        await asyncio.sleep(0.3)
        at_once.append(at_once[-1] - 1)
        return conversation.finish("done")

    lab.provider.script = counted
    models = {"m": lab.model(), "judge": lab.model(concurrency=2)}
    await lab.run_all("tools", models=models, judge={"model": "judge"}, attempts=6, concurrency=6)
    assert (max(at_once) <= 2, len(at_once)) == (True, 13)
