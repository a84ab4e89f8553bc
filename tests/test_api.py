"""The Python API, as a notebook would use it."""

import json
import subprocess
import sys

import pytest

import tieout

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


def test_a_sweep_runs_from_an_event_loop_and_leaves_the_caller_as_it_was(lab):
    lab.task()
    lab.write("graders/__init__.py", "'''A package of the user, with the name of one of ours.'''")
    done = subprocess.run([sys.executable, "-c", NOTEBOOK], cwd=lab.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [[["mine", 1], ["nop", 0]], True, ["tieout"]]
    assert "Sweep q4: 2 to run" in done.stderr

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


def test_what_is_public():
    """Names may be added here, and none taken away."""
    assert (
        set(tieout.__all__)
        == {name for name in vars(tieout) if not name.startswith("_")}
        == {
            *("run", "attempts", "leaderboard", "attempts_table", "leaderboard_table"),
            *("Attempt", "Verdict", "Leaderboard", "Standing", "Pair", "Error", "BadInput", "RunFailed"),
        }
    )
