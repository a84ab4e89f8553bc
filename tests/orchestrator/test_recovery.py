"""The real command on a real Ray, when things fail."""

import asyncio
import os
import signal
import tempfile
from pathlib import Path

import pytest

from tests.faults import RAYS_AGENTS, Bookkeeper, Run, audit, run_with_kills, write_sweep
from tests.lab import Lab
from tests.provider import in_turn, runs, slowly
from tieout.orchestrator.execution.scratch import remove_abandoned, scratch
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.reader import Reader
from tieout.sandboxes.bubblewrap import Bubblewrap
from tieout.sandboxes.cache import default_cache
from tieout.sandboxes.docker import SCRATCH_LABEL


@pytest.fixture
def short_folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def test_a_run_with_faults_and_kills_ends_with_the_right_scores(lab, engine, short_folder):
    faulty = Bookkeeper(seed=95, fault_rate=0.15)
    with faulty.served() as faulty.url:
        lab = Lab(lab.folder, faulty)
        lab.sandbox = "docker"
        write_sweep(lab, 3, concurrency=2)
        run_with_kills(lab, short_folder, 20, ["Worker", "driver"], besides=RAYS_AGENTS)
    assert set(faulty.faults) == {False, 429, 500, "cut"}
    assert set(audit(lab.location, faulty)["tries"]) == {"completed", "error", "pending"}
    labels = [
        each["Labels"][SCRATCH_LABEL] for each in engine.api.containers(all=True, filters={"label": SCRATCH_LABEL})
    ]
    assert not [each for each in labels if each.startswith(str(short_folder))]


def test_an_interrupt_waits_briefly_for_calls_in_flight_and_no_longer(lab, short_folder):
    async def after_the_interrupt(conversation):
        while not interrupted:
            await asyncio.sleep(0.05)
        await asyncio.sleep(1)
        return runs("true")(conversation)

    interrupted = False
    lab.provider.script = in_turn(after_the_interrupt, slowly(3600, runs()))
    lab.sweep("terminus", attempts=3, concurrency=2)
    with Run(lab, env={"TMPDIR": str(short_folder)}) as run:
        run.until(lambda: len(lab.provider.conversations) == 2)
        # The hub obeys whoever reaches it.
        assert [each.parent.stat().st_mode & 0o777 for each in short_folder.glob("*/coordinator.sock")] == [0o700]
        os.kill(run.driver.pid, signal.SIGINT)
        interrupted = True
        run.end(1)
    store = Reader(Location.at(lab.folder / ".tieout"))
    assert [each.outcome for each in store.entries("test")] == ["pending"] * 3
    assert tuple(store.spend("test").total) == (pytest.approx(lab.provider.tally_usd), 1)
    assert lab.provider.tally_usd
    assert (run.survivors(), list(short_folder.iterdir())) == ({}, [])


def test_actors_do_not_take_a_uvloop_that_happens_to_be_installed(lab):
    lab.write("packages/uvloop.py", "def install(): raise SystemExit\nnew_event_loop = install\n")
    lab.sweep("$ echo done")
    lab.tieout("run", "sweep.yaml", env={"PYTHONPATH": str(lab.folder / "packages")}, through=["timeout", "200"])


def test_only_folders_whose_run_is_gone_are_removed(short_folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(short_folder))
    backend = Bubblewrap(default_cache(), [])
    for name, files in {"tieout-killed": ["owner", "sandbox/file"], "tieout-users": ["notes.txt"]}.items():
        for file in files:
            (short_folder / name / file).parent.mkdir(parents=True, exist_ok=True)
            (short_folder / name / file).write_text("bubblewrap")
    (short_folder / "tieout-again/ray/session_1/logs").mkdir(parents=True)
    with scratch(backend) as live:
        (live / "ray/session_1/logs").mkdir(parents=True)
        remove_abandoned(backend)
        assert {each.name for each in short_folder.iterdir()} == {live.name, "tieout-users"}
