"""Makes the fixtures beside this file by running the real Harbor and the real Inspect AI on invented tasks.

    python -m tests.peers.make_fixtures harbor PATH/TO/harbor       (needs Docker with its compose plugin)
    python -m tests.peers.make_fixtures inspect PATH/TO/inspect

Only the models are scripted. Tracebacks, logs and the paths of the machine are taken out; nothing else is changed.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
DOCKERFILE = "FROM python:3.12-slim\nWORKDIR /app\nSTOPSIGNAL SIGKILL\n"
SETTINGS = 'artifacts = ["/app/answer.txt"]\n[agent]\ntimeout_sec = {}\n'
# By task: the seconds that the agent has, and what the verifier does.
TASKS = {
    "leverage": (120, """grep -q 4.5 /app/answer.txt && r=1 || r=0; echo "{\\"reward\\": $r, \\"tidy\\": 0.5}" >$J"""),
    "slow": (3, """echo '{"reward": 0.25, "tidy": 1}' >$J"""),
    "unverified": (120, "echo The verifier failed."),
}


def trimmed(value, folder):
    if isinstance(value, dict):
        return {key: "" if "traceback" in key else trimmed(each, folder) for key, each in value.items()}
    if isinstance(value, list):
        return [trimmed(each, folder) for each in value]
    return value.replace(str(folder), "/made") if isinstance(value, str) else value


def keep(source, target, folder):
    target.parent.mkdir(parents=True, exist_ok=True)
    text = source.read_text()
    target.write_text(json.dumps(trimmed(json.loads(text), folder)) + "\n" if source.suffix == ".json" else text)


def harbor(program, folder):
    for name, (seconds, verifier) in TASKS.items():
        files = {
            "instruction.md": f"Task {name}: write the leverage to answer.txt.",
            "task.toml": SETTINGS.format(seconds),
            "environment/Dockerfile": DOCKERFILE,
            "tests/test.sh": f"#!/bin/sh\nJ=/logs/verifier/reward.json\n{verifier}\n",
        }
        for path, text in files.items():
            (folder / "tasks" / name / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "tasks" / name / path).write_text(text)
    shutil.copy(HERE / "harbor_agent.py", folder)
    command = "run -p tasks -a harbor_agent:Analyst -m scripted/model -k 2 -n 2 -o jobs --job-name job -q -y"
    subprocess.run([program, *command.split()], cwd=folder, check=True, env=os.environ | {"PYTHONPATH": str(folder)})
    job = folder / "jobs/job"
    shutil.rmtree(HERE / "harbor-job", ignore_errors=True)
    for path in job.rglob("*"):
        if path.name in ("result.json", "trajectory.json", "manifest.json", "answer.txt"):
            keep(path, HERE / "harbor-job" / path.relative_to(job), folder)


def inspect(program, folder):
    shutil.copy(HERE / "inspect_task.py", folder)
    command = "eval inspect_task.py --log-format json --log-dir logs --display plain"
    subprocess.run([program, *command.split()], cwd=folder, check=True)
    (log,) = (folder / "logs").glob("*.json")
    keep(log, HERE / "inspect.json", folder)
    command = ["log", "convert", HERE / "inspect.json", "--to", "eval", "--output-dir", HERE, "--overwrite"]
    subprocess.run([program, *command], cwd=folder, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"harbor": harbor, "inspect": inspect}[sys.argv[1]](sys.argv[2], Path(scratch))
