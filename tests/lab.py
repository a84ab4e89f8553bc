"""A folder in which a test writes tasks and sweeps, and runs them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.in_process import drive
from tests.provider import PRICE
from tieout.adapters.tasks.task_folder import load_task, task_folders
from tieout.orchestrator.console.logs import configure_logs
from tieout.orchestrator.planning.config import Sweep
from tieout.orchestrator.planning.plan import make_plan
from tieout.orchestrator.reports.attempt_detail import attempt_detail
from tieout.orchestrator.running.run import register
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.writer import Writer

CHECKOUT = Path(__file__).parent.parent
TIEOUT = Path(sys.executable).with_name("tieout")
SAYS_DONE = {"id": "done", "text": "Says that it is done.", "check": {"type": "contains", "text": "done"}}


def need(present, reason):
    """Skips a test that lacks a real part, except in CI, where none may be lacking."""
    if not present:
        (pytest.fail if os.environ.get("TIEOUT_TEST_EVERYTHING") else pytest.skip)(reason)


def shared_data(path):
    found = CHECKOUT.parent / "shared/data" / path
    if not found.exists():
        pytest.skip("the shared data folder is absent")
    return found


def find_tasks(path):
    return list(map(load_task, task_folders(path)))


def commands(attempt):
    """Each shell command of a shown attempt, with its result."""
    calls = [call for step in attempt["steps"] for call in step["tool_calls"] if call["kind"] == "shell"]
    return {call["command"].strip(): call["result"] for call in calls}


def calls(attempt):
    return [call for each in attempt["tries"] for call in each["calls"]]


def statuses(attempt):
    return {verdict["criterion"]: verdict["status"] for verdict in attempt["verdicts"]}


class Lab:
    def __init__(self, folder, provider):
        self.folder = folder
        self.provider = provider
        self.location = Location.at(folder / ".tieout")
        self.sandbox = "bubblewrap"
        self.runtime = None

    def write(self, path, content):
        path = self.folder / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def task(self, name="task", criteria=(SAYS_DONE,), files=None, instruction="Do the work."):
        self.write(f"tasks/{name}/instruction.md", instruction)
        self.write(f"tasks/{name}/rubric.yaml", yaml.safe_dump({"criteria": list(criteria)}))
        for path, content in (files or {}).items():
            self.write(f"tasks/{name}/{path}", content)

    def model(self, api="chat", **more):
        reached = {"base_url": self.provider.url, "api": api, "api_key_env": "PROVIDER_KEY"}
        return {"id": "openai/scripted", "price": PRICE, **reached, **more}

    def sweep(self, *agents, model=None, **settings):
        """Writes sweep.yaml. An agent is a harness's name, a `command` as "$ line", or a whole entry."""

        def entry(agent):
            if isinstance(agent, dict):
                return agent
            if agent.startswith("$ "):
                return {"name": "mine", "harness": "command", "command": agent[2:]} | ({"model": "m"} if model else {})
            return {"harness": agent} | ({} if agent in ("oracle", "nop") else {"model": "m"})

        if not (self.folder / "tasks").exists():
            self.task()
        written = {"name": "test", "tasks": ["tasks"], "sandbox": self.sandbox, "models": {"m": model or self.model()}}
        written |= {"runtime": self.runtime} if self.runtime else {}
        return self.write("sweep.yaml", yaml.safe_dump(written | {"agents": list(map(entry, agents))} | settings))

    def plan(self, *agents, **settings):
        configure_logs()
        return make_plan(Sweep.from_file(self.sweep(*agents, **settings)), self.location)

    async def run_all(self, *agents, **settings):
        """Runs each missing attempt once, and grades it, without starting Ray."""
        plan = self.plan(*agents, **settings)
        self.store = writer = Writer(self.location)
        configure_logs(self.folder / "log.jsonl")
        register(writer, plan.settings, plan.sweep.described(), plan.tasks, plan.attempts)
        await drive(writer, plan.settings, plan.tasks, plan.attempts)
        return [json.loads(json.dumps(attempt_detail(writer, attempt.id).as_json())) for attempt in plan.attempts]

    async def run(self, agent, **settings):
        (attempt,) = await self.run_all(agent, **settings)
        return attempt

    def file(self, attempt, path):
        return self.store.blobs.get(attempt["files"][path])

    def tieout(self, *arguments, status=0, through=(), env=None):
        """Runs the real command."""
        command = [*through, TIEOUT, *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, env=os.environ | (env or {}))
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.tieout(*arguments, "--format", "json").stdout)
