"""Watching a run from another process, and stopping all or part of it."""

import asyncio
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice

import pytest
from sqlalchemy import select

from tests.adapters.test_harbor_steps import stepped
from tests.faults import Run
from tests.lab import TIEOUT, commands
from tests.provider import failing, in_turn, runs
from tieout.adapters.gateway.throttle import Throttle
from tieout.domain.run import RunStatus
from tieout.orchestrator.reports.following import snapshots
from tieout.orchestrator.reports.live import LiveTrajectory
from tieout.orchestrator.running.watching import stop_run
from tieout.orchestrator.scheduling.budget import Budget, SpendHistory, Work
from tieout.orchestrator.scheduling.scheduler import Scheduler
from tieout.orchestrator.store.claims import claim_store
from tieout.orchestrator.store.locks import Locks, of_sweep
from tieout.orchestrator.store.queries import RUNS
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.runs import current_run, put_run, running_tries
from tieout.orchestrator.store.writer import Writer


def held_at(turn, gate, script):
    """Gives no reply at that turn or a later one until the gate is open."""

    async def held(conversation):
        while conversation.turn >= turn and not gate.is_set():
            await asyncio.sleep(0.05)
        return script(conversation)

    return held


def status(lab):
    return current_run(Reader(lab.location), "test") if lab.location.exists() else None


def test_an_attempt_is_followed_as_it_runs(lab):
    gate = threading.Event()
    lab.provider.script = held_at(1, gate, runs("echo $((6 * 7))", "echo $((7 * 8))"))
    lab.sweep("tools", attempts=2, model=lab.model(concurrency=1), concurrency=2)
    with Run(lab) as run:
        run.until(lambda: (now := status(lab)) and now.throttled and now.calls.get("answered"))
        listed = lab.json("attempts", "test")
        assert [(each["outcome"], each["running"]) for each in listed] == [("pending", True)] * 2
        ahead = max(listed, key=lambda each: each["cost_usd"])
        run.until(lambda: any(each.turn for each in lab.provider.conversations))
        assert ahead["cost_usd"] > 0
        assert lab.json("sweeps")[0]["running"]
        following, watching = (
            subprocess.Popen([TIEOUT, *each], cwd=lab.folder, stdout=subprocess.PIPE, text=True)
            for each in (["show", ahead["id"], "--follow"], ["watch", "test"])
        )
        assert any("echo $((6 * 7))" in line for line in following.stdout)
        assert "echo $((7 * 8))" not in commands(lab.json("show", ahead["id"]))
        gate.set()
        rest = following.stdout.read()
        assert (rest.count("echo $((6 * 7))\n"), rest.count("    56\n"), "Score 100.0%" in rest) == (0, 1, True)
        assert "100.0" in watching.stdout.read()
        assert (following.wait(), watching.wait()) == (0, 0)
        run.end()
    assert not status(lab)
    assert "is not running" in lab.tieout("stop", "test", status=2).stderr


def test_an_attempt_an_agent_and_then_the_run_are_stopped_and_the_next_run_does_them(lab):
    lab.provider.script = runs("sleep 600")
    agents = [{"name": name, "harness": "tools", "model": "m", "env": {"DESK": name}} for name in "ab"]
    lab.sweep(*agents, attempts=3, concurrency=4)
    with Run(lab) as run:
        run.until(lambda: len(lab.provider.conversations) == 4)
        first = next(each for each in lab.json("attempts", "test") if each["running"] and each["agent"] == "a")
        assert "has no agent 'c'" in lab.tieout("stop", "test", "--agent", "c", status=2).stderr
        lab.tieout("stop", "test", "--attempt", first["id"][:8], "--agent", "b")
        run.until(lambda: (status(lab).stopped, status(lab).running) == (4, 2))
        listed = lab.json("attempts", "test")
        assert Counter((each["agent"], each["running"]) for each in listed) == {
            ("a", True): 2,
            ("a", False): 1,
            ("b", False): 3,
        }
        shown = lab.json("show", first["id"])
        assert (shown["reason"], shown["score"], list(commands(shown))) == (
            "it was stopped by the user",
            None,
            ["sleep 600"],
        )
        lab.tieout("stop", "test")
        run.end(1)
        assert "stopped by the user" in run.output
    lab.provider.script = runs()
    lab.tieout("run", "sweep.yaml")
    assert [each["score"] for each in lab.json("attempts", "test")] == [1] * 6


@pytest.mark.parametrize("harness", ["tools", "claude-code", "codex"])
async def test_the_steps_that_are_read_from_calls_are_those_that_are_stored_at_the_end(lab, harness):
    lab.provider.script = runs("echo one", "echo two")
    model = lab.model(["messages", "responses", "chat"])
    await lab.run(harness, model=model)
    (entry,) = lab.store.entries("test")

    def told(steps):
        return [(each.message, [(call.name, call.result) for call in each.tool_calls]) for each in steps if each.call]

    stored = told(lab.store.result(entry.try_id).steps)
    assert told(LiveTrajectory(lab.store, entry.try_id).steps()) == stored
    assert len(stored) == 3


async def until(condition):
    while not condition():
        await asyncio.sleep(0.05)


async def stop_agent(lab, name):
    await asyncio.to_thread(stop_run, Reader(lab.location), "test", agents=[name])


@pytest.fixture
def in_process(lab):
    """Holds the sweep's lock, which a run in the test's own process does not."""
    with Writer(lab.location).locks.hold(of_sweep("test")):
        yield lab


async def test_an_attempt_that_is_stopped_between_retries_stays_pending_and_its_model_is_kept(in_process, monkeypatch):
    lab = in_process
    monkeypatch.setattr(Throttle, "is_down", True)
    lab.provider.script = in_turn(failing(500, Retry_After="5"), runs())
    agents = [{"name": name, "harness": "tools", "model": "m", "env": {"DESK": name}} for name in "ab"]
    running = asyncio.create_task(lab.run_all(*agents, concurrency=1))
    await until(lambda: (now := status(lab)) and now.failing)
    (first,) = running_tries(lab.store, "test")
    assert [each.attempt_id for each in running_tries(lab.store, "test", first.attempt_id)] == [first.attempt_id]
    assert not running_tries(lab.store, "test", "another")
    await stop_agent(lab, first.agent)
    ended = {each["agent"] == first.agent: (each["outcome"], each["reason"]) for each in await running}
    assert ended == {True: ("pending", "it was stopped by the user"), False: ("completed", None)}


async def test_following_ends_with_a_stop_whether_or_not_the_attempt_had_begun(in_process):
    lab = in_process
    lab.provider.script = runs("sleep 600")
    running = asyncio.create_task(lab.run_all("tools", attempts=2, concurrency=1))
    await until(lambda: lab.provider.conversations)
    await stop_agent(lab, lab.store.entries("test")[0].agent)
    attempts = await running
    assert {(each["outcome"], each["score"], each["reason"]) for each in attempts} == {
        ("pending", None, "it was stopped by the user"),
        ("pending", None, None),
    }
    # The lock is still held, as it would be while other agents work.
    assert [len(list(islice(snapshots(lab.store, each["id"]), 2))) for each in attempts] == [1, 1]


@pytest.mark.parametrize("code", [400, 401])
async def test_following_ends_at_an_error_only_once_the_run_has_given_the_attempt_up(in_process, code):
    lab = in_process
    lab.provider.script = failing(code)
    attempt = await lab.run("tools", retries={"attempts": 5})
    assert [each.report.outcome for each in islice(snapshots(lab.store, attempt["id"]), 2)] == ["error"]
    # As it stands between two tries, or in the next run.
    put_run(lab.store, "test", status(lab).model_copy(update={"abandoned": ()}))
    assert len(list(islice(snapshots(lab.store, attempt["id"]), 2))) == 2


def test_a_run_that_is_still_starting_can_be_stopped(lab):
    lab.provider.script = runs("sleep 600")
    lab.sweep("tools")
    with Run(lab) as run:
        run.until(lambda: "1 to run" in run.output)
        stop_run(Reader(lab.location), "test")
        run.end(1)
    assert "stopped by the user" in run.output


def test_what_a_killed_run_left_never_passes_for_the_next(lab, monkeypatch):
    lab.sweep("$ echo done")
    lab.tieout("run", "sweep.yaml")
    left = RunStatus(started=datetime.now(UTC), total=1, done_before=0, done=0, spent_usd=0, budget_usd=None)
    put_run(Writer(lab.location), "test", left)
    hold, seen = Locks.hold, []

    @contextmanager
    def watched(locks, name, **options):
        with hold(locks, name, **options):
            if not options.get("shared"):
                seen.append(status(lab))
            yield

    monkeypatch.setattr(Locks, "hold", watched)
    with claim_store(lab.location, "test") as writer:
        put_run(writer, "test", left)
        assert (seen, status(lab)) == ([None], left)
    assert not writer.scalars(select(RUNS.c.sweep))


async def test_an_attempt_that_is_stopped_while_it_waits_for_money_holds_up_no_other():
    scheduler = Scheduler(Budget(10, SpendHistory()))
    assert await scheduler.admit(Work("first", "a", limit_usd=3))
    dear, cheap = (
        asyncio.create_task(scheduler.admit(Work(name, name, limit_usd=usd))) for name, usd in (("b", 9), ("c", 1))
    )
    await asyncio.sleep(0)
    await scheduler.stop("b")
    assert await asyncio.wait_for(asyncio.gather(dear, cheap), 5) == [False, True]


async def test_a_multi_step_attempt_that_is_stopped_in_a_later_step_has_no_score_and_goes_no_further(
    in_process, engine
):
    lab = in_process
    lab.sandbox = "docker"
    stepped(lab, files={"tests/test.sh": "#!/bin/bash\necho 1 >/logs/verifier/reward.txt\n"})
    lab.provider.script = in_turn(runs(), runs("sleep 600"))
    running = asyncio.create_task(lab.run_all("tools"))
    await until(lambda: len(lab.provider.conversations) == 2 or running.done())
    await stop_agent(lab, "tools/m")
    (attempt,) = await running
    assert (attempt["outcome"], attempt["score"], len(lab.provider.conversations)) == ("pending", None, 2)
    assert attempt["reason"].endswith("it was stopped by the user")
