"""An agent that takes too much ends as `limit`, beside one that goes on unharmed.

The limits are lowered, and each hog stops by itself after a fixed count, so a guard that fails harms nothing.
"""

import asyncio
import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.lab import calls
from tests.provider import runs
from tieout.adapters.gateway import flood
from tieout.domain.errors import RunFailed
from tieout.sandboxes import limits
from tieout.sandboxes.bubblewrap import ISOLATION, Bubblewrap
from tieout.sandboxes.disks import check_disks
from tieout.sandboxes.docker import Docker
from tieout.sandboxes.memory import MemoryMonitor, set_process_limits

SIZES = "[environment]\nmemory_mb = 48\nstorage_mb = 8\n"
ASK = """python3 -S -c '
import os, socket
port = int(os.environ["OPENAI_BASE_URL"].split(":")[2].removesuffix("/v1"))
key, body = os.environ["OPENAI_API_KEY"], "{\\"messages\\": [{\\"role\\": \\"user\\", \\"content\\": \\"Hi.\\"}]}"
gateway = socket.create_connection(("127.0.0.1", port))
lines = ["POST /v1/chat/completions HTTP/1.0", f"x-api-key: {key}", f"content-length: {len(body)}", "", body]
gateway.send("\\r\\n".join(lines).encode())
print(gateway.makefile().read())'"""
NOBODY = 65534
HOLD_MEMORY = "python3 -S -c 'import time; held = b\"x\" * 90 * 2**20; time.sleep(30)'"
HOGS = {
    "memory": (HOLD_MEMORY, "ran out of memory"),
    "memory, and carries on": (f"{HOLD_MEMORY}; sleep 30; touch later.txt", "ran out of memory"),
    "memory, and ends well": (f"{HOLD_MEMORY}; true", "ran out of memory"),
    "shared memory": (
        "set -e; for n in $(seq 10); do head -c 6M /dev/zero >/dev/shm/$n; done; sleep 30",
        "ran out of memory",
    ),
    "disk": ("for n in 1 2 3 4; do head -c 3M /dev/zero >/tmp/$n; done; sleep 30", "wrote over 8 MB to disk"),
    "one file": ("head -c 40M /dev/zero >/tmp/big", "wrote over 8 MB to disk"),
    "processes": ("for n in $(seq 40); do sleep 30 & done; wait", "reached its limit of 24 processes"),
    "output": ("yes | head -c 8M; sleep 30", "printed over 4 MB"),
    "gateway": (
        "port=${ANTHROPIC_BASE_URL##*:}; for n in $(seq 8); do exec {fd}<>/dev/tcp/127.0.0.1/$port; done; sleep 30",
        "flooded the gateway: opened over 4 connections at once",
    ),
}


@pytest.fixture(autouse=True)
def small_limits(lab, monkeypatch):
    lowered = {"MAX_PROCESSES": 24, "MAX_PRINTED_BYTES": 4 * limits.MB, "KEPT_OF_A_FLOOD": 1000, "DISK_SECONDS": 0.25}
    for name, value in lowered.items():
        monkeypatch.setattr(limits, name, value)
    monkeypatch.setattr(flood, "MAX_AT_ONCE", 4)
    lab.task(files={"task.toml": SIZES})


def agent(name, line):
    return {"name": name, "harness": "command", "command": line, "model": "m"}


async def test_each_hog_ends_as_a_limit_and_is_graded_while_its_neighbour_finishes(lab, sandbox):
    hogs = [agent(name, f"echo done | tee answer.txt; {line}") for name, (line, _) in HOGS.items()]
    neighbour = agent("neighbour", f"sleep 1; head -c 6M /dev/zero >/tmp/own && {ASK}")
    *ended, other = await lab.run_all(*hogs, neighbour)
    assert {each["agent"]: each["reason"] for each in ended} == {name: reason for name, (_, reason) in HOGS.items()}
    assert {(each["outcome"], each["score"], *each["files"]) for each in ended} == {("limit", 1, "answer.txt")}
    assert max(len(each["final_message"]) for each in ended) < 1100
    assert (other["outcome"], other["score"], len(calls(other))) == ("completed", 1, 1)


async def test_no_file_can_be_given_more_than_the_limit_at_once(lab, sandbox):
    attempt = await lab.run("$ fallocate -l 40M /tmp/big; wc -c </tmp/big")
    assert attempt["final_message"] == "0"


async def test_what_an_agent_was_given_or_shares_between_processes_is_not_held_against_it(lab, sandbox):
    # gVisor's own memory counts too.
    sizes = SIZES.replace("48", "96") if sandbox == "gvisor" else SIZES
    lab.task(files={"task.toml": sizes, "dataroom/large.bin": os.urandom(10 * limits.MB)})
    forks = 'import os, time; held = b"x" * 16 * 2**20; os.fork(); os.fork(); time.sleep(1)'
    attempt = await lab.run(f"$ python3 -S -c '{forks}' && echo done")
    assert (attempt["outcome"], attempt["score"]) == ("completed", 1)


async def test_a_full_disk_is_not_held_against_an_agent_even_if_it_has_room_again(lab, sandbox, monkeypatch):
    async def fill_for_a_moment(conversation):
        with monkeypatch.context() as patch:
            patch.setattr(limits, "MIN_FREE_MB", 2**40)
            # On gVisor, a look takes longer.
            await asyncio.sleep((20 if sandbox == "gvisor" else 2) * limits.LOOK_SECONDS)
        return runs(final="done")(conversation)

    lab.provider.script = fill_for_a_moment
    attempt = await lab.run("tools")
    assert (attempt["outcome"], attempt["score"]) == ("error", None)
    assert "disk was full" in attempt["reason"]


def test_dockers_own_disk_is_looked_at_too(engine, tmp_path, monkeypatch):
    root, real = Path(engine.info()["DockerRootDir"]), os.statvfs
    monkeypatch.setattr(os, "statvfs", lambda path: os.statvfs_result([0] * 10) if path == root else real(path))
    check_disks(Bubblewrap(tmp_path, []), tmp_path)
    with pytest.raises(RunFailed, match=f"{root} has under 50 MB free"):
        check_disks(Docker(tmp_path, []), tmp_path)


@pytest.mark.parametrize("harness", ["tools", "terminus"])
async def test_a_harness_outside_the_sandbox_is_stopped_too(lab, harness):
    lab.provider.script = runs(HOGS["processes"][0])
    attempt = await lab.run(harness)
    assert (attempt["outcome"], attempt["reason"]) == ("limit", HOGS["processes"][1])


async def test_a_shared_verifier_still_grades_an_agent_that_filled_its_disk(lab, sandbox, monkeypatch):
    monkeypatch.setattr(limits, "DYING_SECONDS", 0.1)
    lab.write("tasks/task/tests/test.sh", "#!/bin/bash\nsleep 1; cp /workspace/reward /logs/verifier/reward.txt\n")
    (lab.folder / "tasks/task/rubric.yaml").unlink()
    attempt = await lab.run(f"$ echo 1 >reward; {HOGS['disk'][0]}")
    assert (attempt["outcome"], attempt["score"]) == ("limit", 1)


def test_the_kernel_caps_the_processes_of_a_user_who_is_not_root():
    """No monitor runs here. The sandbox and its cap are made by `nobody` where the tests run as root."""
    forks = "read go; for n in $(seq 100); do sleep 30 & echo $n >&2; done"
    mounts = ["--ro-bind", "/", "/", "--dev", "/dev"]
    command = ["bwrap", *ISOLATION, *mounts, "--as-pid-1", "--json-status-fd", "1", "dash", "-c", forks]

    def count_forks():
        if not os.getuid():
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        with subprocess.Popen(command, cwd="/", stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as bwrap:
            set_process_limits(json.loads(bwrap.stdout.readline())["child-pid"], limits.MB)
            sys.exit(sum(map(str.isdecimal, bwrap.communicate("go\n")[1].splitlines())))

    user = multiprocessing.get_context("fork").Process(target=count_forks)
    user.start()
    user.join()
    assert limits.MAX_PROCESSES < user.exitcode < 2 * limits.MAX_PROCESSES


def test_the_memory_monitor_looks_at_no_process_outside_its_sandbox(monkeypatch):
    """With no limit on memory, so that nothing is killed if it does."""
    monkeypatch.setattr(limits, "MAX_PROCESSES", 0)
    memory_monitor = MemoryMonitor(memory=2**62)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as outsider:
        memory_monitor.follow(outsider.pid, pid_namespace=1)
        assert not memory_monitor.check()
