"""The Python API, as a notebook would use it."""

import json
import re
import subprocess
import sys

import pytest

import tieout
from tests.lab import CHECKOUT
from tieout.domain import errors

NOTEBOOK = """
import asyncio, json, os, signal, sys
import graders
before = dict(os.environ), os.getcwd(), signal.getsignal(signal.SIGTERM), set(sys.modules)
import tieout

async def cell():
    agents = [{"name": "mine", "harness": "command", "command": "echo done"}, {"harness": "nop"}]
    return tieout.run({"name": "q4", "tasks": ["tasks"], "sandbox": "bubblewrap", "agents": agents}, store="results")

board = asyncio.run(cell())
assert before[:3] == (dict(os.environ), os.getcwd(), signal.getsignal(signal.SIGTERM))
loaded = {name.partition(".")[0] for name in set(sys.modules) - before[3]} - sys.stdlib_module_names
print(json.dumps([[(each.name, each.score) for each in board.agents], board.is_complete, sorted(loaded)]))
"""
READER = """
import gc, os, sys, tieout

def no_process(event, arguments):
    assert event not in ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.exec", "os.system"), arguments

os.environ["TIEOUT_DATABASE_URL"] = "elsewhere.db"
before = dict(os.environ)
sys.addaudithook(no_process)
gc.disable()
print(len(tieout.attempts_table("q4", store="results")), len(tieout.leaderboard_table("q4", store="results")))
assert dict(os.environ) == before and not {"ray", "litellm"} & sys.modules.keys()
assert not [fd for fd in os.listdir("/proc/self/fd") if "tieout.db" in os.path.realpath(f"/proc/self/fd/{fd}")]
"""


def test_a_sweep_runs_from_an_event_loop_and_leaves_the_caller_as_it_was(lab):
    lab.task()
    lab.write("graders/__init__.py", "'''A package of the user, with the name of one of ours.'''")
    done = subprocess.run([sys.executable, "-c", NOTEBOOK], cwd=lab.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [[["mine", 1], ["nop", 0]], True, ["tieout"]]
    assert "Sweep q4: 2 to run" in done.stderr

    read = subprocess.run([sys.executable, "-c", READER], cwd=lab.folder, capture_output=True, text=True)
    assert (read.stdout, read.stderr) == ("2 2\n", "")

    store = lab.folder / "results"
    attempts = tieout.attempts_table("q4", store=store)
    assert attempts.select(["agent", "score", "passed"]).to_pydict() == {
        "agent": ["mine", "nop"],
        "score": [1, 0],
        "passed": [True, False],
    }
    assert attempts["verdicts"][1][0]["status"].as_py() == "unmet"
    # A column with no known value still has its type.
    board = tieout.leaderboard_table("q4", store=store).flatten()
    assert (board["dimensions.judgment"].to_pylist(), board["dimensions.judgment"].type) == ([None, None], "double")
    with pytest.raises(tieout.BadInput, match="no sweep named 'q3'"):
        tieout.attempts("q3", store=store)


def test_a_run_raises_the_error_that_the_code_raised(tmp_path):
    assert (tieout.BadInput, tieout.RunFailed) == (errors.BadInput, errors.RunFailed)
    with pytest.raises(tieout.Error, match="unknown key 'agnets'") as raised:
        tieout.run({"name": "q4", "agnets": []}, store=tmp_path)
    assert raised.type is tieout.BadInput


def test_what_is_public():
    """Names may be added here, and none taken away."""
    assert set(tieout.__all__) == {
        *("run", "attempts", "leaderboard", "attempts_table", "leaderboard_table"),
        *("Attempt", "Verdict", "Leaderboard", "Standing", "Pair", "Error", "BadInput", "RunFailed"),
        *("Harness", "HarnessCrashed", "Assignment", "Installation", "CallFailed", "Record", "Step", "ToolCall"),
        *("Check", "OnDeliverable", "AttemptRecord", "CheckVerdict", "Evidence", "Unmet", "Ungradable", "met"),
        *("Benchmark", "write_task", "Task", "Rubric", "Criterion", "Policy"),
        *("Backend", "Channel", "Container", "Process", "SandboxSpec", "SandboxFailed", "Environment", "Image"),
    }
    assert all(callable(getattr(tieout, name)) and name in dir(tieout) for name in tieout.__all__)
    assert not hasattr(tieout, "Harnes")


def test_the_manuals_example_runs(lab):
    lab.task()
    lab.sweep("nop", "$ echo done")
    example = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.DOTALL)[1]
    done = subprocess.run([sys.executable, "-c", example], cwd=lab.folder, capture_output=True, text=True)
    assert done.stdout.endswith("1 of 2 attempts failed\n"), done.stderr
