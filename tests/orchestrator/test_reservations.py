"""Room for attempts, reserved from a real Ray. That has a process of its own, since it reads settings as it loads."""

import asyncio
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.lab import CHECKOUT
from tieout.orchestrator.cluster.ray_start import embedded_ray

MB = 2**20


@pytest.mark.slow
def test_blocks_fill_a_machine_exactly_and_single_attempts_take_what_others_leave():
    done = subprocess.run([sys.executable, "-m", __name__], cwd=CHECKOUT, capture_output=True, text=True, timeout=280)
    assert not done.returncode, done.stderr
    alone, beside_another_job, few = json.loads(done.stdout)
    assert (alone["at_once"], alone["largest"], alone["kept"]) == (130, 32, 0)
    assert alone["groups"] < 40
    assert (beside_another_job["at_once"], beside_another_job["kept"]) == (3, 0)
    assert (few["at_once"], few["largest"], few["kept"]) == (5, 1, 0)


async def reserve(attempts, expected):
    """No attempt ends until that many have room, and any others have had time to get some."""
    import ray

    from tieout.orchestrator.cluster.reservations import Claim, Reservations
    from tieout.orchestrator.cluster.unhealthy import UnhealthyNodes

    reservations = Reservations(Claim(cpus=0, memory_mb=1), UnhealthyNodes(), lambda _: None)
    before = ray.util.placement_group_table()
    begun, may_end = [], asyncio.Event()

    async def attempt():
        async with reservations.room() as node_id:
            begun.append(node_id)
            await may_end.wait()

    running = asyncio.gather(*(attempt() for _ in range(attempts)))
    while len(begun) < expected:
        await asyncio.sleep(0.05)
    await asyncio.sleep(1.5)
    at_once = len(begun)
    may_end.set()
    await running
    groups = [each for name, each in ray.util.placement_group_table().items() if name not in before]
    largest = max(each["bundles"][0]["memory"] for each in groups) / MB
    kept = sum(each["state"] != "REMOVED" for each in groups)
    return {"at_once": at_once, "groups": len(groups), "largest": largest, "kept": kept}


async def on_a_machine_for_130():
    import ray

    alone = await reserve(400, 130)
    other_job = ray.util.placement_group([{"memory": 127 * MB}])
    await other_job.ready()
    beside_another_job = await reserve(200, 3)
    ray.util.remove_placement_group(other_job)
    return alone, beside_another_job, await reserve(5, 5)


if __name__ == "__main__":
    from tieout.orchestrator.cluster import ray_start

    init = ray_start._init
    ray_start._init = lambda folder, **settings: init(folder, **settings, _memory=130 * MB)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, embedded_ray(Path(folder)):
        print(json.dumps(asyncio.run(on_a_machine_for_130())))
