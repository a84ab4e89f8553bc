"""Runs the same tasks under `harbor run` and `tieout run`, and compares every reward.

    python -m benchmarks.harbor_rewards PATH/TO/harbor [TASK...]

It needs Docker with its compose plugin, and calls no model. It exits with 1 where the two differ.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harbor_tasks import AGENT_ENV, EXAMPLES, HOST_VARIABLES, VERIFIER_ENV, write_tasks

AGENTS = ("oracle", "nop")
FLAGS = [
    *("-p", "tasks", "-n", "4"),
    *(part for name, value in AGENT_ENV.items() for part in ("--ae", f"{name}={value}")),
    *(part for name, value in VERIFIER_ENV.items() for part in ("--ve", f"{name}={value}")),
]

Rewards = dict[tuple[str, str], dict[str, float] | None]
"""By task and agent."""


def run(folder: Path, *command: str | Path) -> str:
    env = os.environ | HOST_VARIABLES | {"HARBOR_TELEMETRY": "0", "TIEOUT_STORE": str(folder / "store")}
    return subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True).stdout


def under_harbor(folder: Path, harbor: Path) -> Rewards:
    found: Rewards = {}
    for agent in AGENTS:
        run(folder, harbor, "run", *FLAGS, "-a", agent, "-o", "jobs", "--job-name", agent, "--quiet", "--yes")
        for path in folder.glob(f"jobs/{agent}/*/result.json"):
            trial = json.loads(path.read_text())
            # A trial that never reached its verifier is no result, and must not pass for agreement.
            if trial["verifier"]:
                found[trial["task_name"], agent] = trial["verifier_result"] and trial["verifier_result"]["rewards"]
    return found


def under_tieout(folder: Path) -> Rewards:
    tieout = Path(sys.executable).with_name("tieout")
    run(folder, tieout, "run", *FLAGS, "-e", "docker", *(part for agent in AGENTS for part in ("-a", agent)))
    attempts = json.loads(run(folder, tieout, "attempts", "tasks", "--format", "json"))
    return {(each["task"], each["agent"]): each["metrics"] or None for each in attempts if each["verdicts"]}


def main() -> int:
    names = sys.argv[2:] or list(EXAMPLES)
    if len(sys.argv) < 2 or set(names) - EXAMPLES.keys():
        sys.exit(f"{__doc__}\nThe tasks: {', '.join(EXAMPLES)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_tasks(folder / "tasks", names)
        ours, theirs = under_tieout(folder), under_harbor(folder, Path(sys.argv[1]).absolute())
    keys = [(task, agent) for task in names for agent in AGENTS]
    same = [key for key in keys if key in ours and key in theirs and ours[key] == theirs[key]]
    for key in keys:
        other = "" if key in same else f"  DIFFERS: Harbor has {theirs.get(key, 'no result')}"
        print(f"{key[0]:20} {key[1]:7} {ours.get(key, 'no result')}{other}")
    print(f"{len(same)} of {len(keys)} attempts have the same rewards.")
    return len(same) != len(keys)


if __name__ == "__main__":
    sys.exit(main())
