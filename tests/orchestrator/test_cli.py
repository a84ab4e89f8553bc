"""The real command, on a real Ray."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.faults import descendants
from tests.lab import SAYS_DONE, TIEOUT, need, shared_data, statuses
from tests.provider import failing, in_turn, runs, verdict
from tests.sandboxes.test_sandboxes import running
from tieout.adapters.scripted.conversation import use_tool
from tieout.domain.call import Reply
from tieout.domain.usage import Usage
from tieout.orchestrator.cli.running import report_on
from tieout.orchestrator.planning.plan import make_plan
from tieout.sandboxes.cache import default_cache
from tieout.suites.deals.demo.sweep import demo_sweep

HARBOR = default_cache() / "peers/harbor-0.26.0/bin/python"


def assert_harbor_accepts(folder):
    need(HARBOR.exists(), "Harbor is not installed: run scripts/setup --tests")
    program = """
import json, pathlib, sys
from harbor.utils.trajectory_validator import TrajectoryValidator
def errors(trajectory):
    validator = TrajectoryValidator()
    validator.validate(trajectory)
    return validator.get_errors()
paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
damaged = json.loads(paths[0].read_text()) | {"x": 1}
print(json.dumps([[error for path in paths for error in errors(path)], errors(damaged)]))
"""
    environment = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    ours, damaged = json.loads(subprocess.check_output([HARBOR, "-c", program, folder], env=environment))
    assert ours == []
    assert damaged


def wait_for(condition):
    while not (found := condition()):
        time.sleep(0.1)
    return found


def test_the_demo_ranks_its_analysts_and_connects_to_nothing_but_loopback(lab):
    need(shutil.which("strace"), "strace is not installed")
    trace = lab.folder / "trace"
    strace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=connect,bind,sendto,sendmsg,sendmmsg",
        "-s",
        "0",
        "-o",
        trace,
    ]
    done = lab.tieout("demo", "--deals", "1", "--sandbox", "bubblewrap", through=strace)
    addresses = set(re.findall(r'inet_(?:addr|pton)\((?:AF_INET6, )?"([^"]+)"', trace.read_text()))
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "are scripted" in done.stdout
    assert "-a claude-code -m anthropic/" in done.stdout.splitlines()[-1]

    report = lab.json("report", "demo")
    careful, careless = report["agents"][:4], report["agents"][4:]
    assert {row["name"] for row in careful} == {
        f"{name}/careful" for name in ("claude-code", "codex", "gemini-cli", "terminus")
    }
    assert all(row["dimensions"] == {"output": 1, "workflow": 1, "judgment": 1} for row in careful)
    assert [row["name"] for row in careless] == ["codex/hasty", "claude-code/trusting"]
    assert 0 < careless[1]["score"] < careless[0]["score"] < 1
    assert report["spend"]["total"] == pytest.approx(sum(row["cost_per_task"] for row in report["agents"]))

    # Served on another port, the analysts are the same agents, so a second demo has nothing to run.
    with demo_sweep(1, {"sandbox": "bubblewrap"}) as again:
        planned = {each.id for each in make_plan(again, lab.location).attempts}
    assert planned == {each["id"] for each in lab.json("attempts", "demo")}
    lab.tieout("export", "demo", "--format", "atif", "--out", "atif")
    assert len(list((lab.folder / "atif").iterdir())) == 6
    assert_harbor_accepts(lab.folder / "atif")


def test_a_sweep_does_only_what_is_missing(lab, sandbox):
    lab.task("easy", instruction="Easy.")
    lab.task("hard", instruction="Hard.")
    # Packages of the user's that have the same names as ours.
    for package in ("adapters", "graders", "domain"):
        lab.write(f"{package}/__init__.py", "raise ImportError('not this one')")
    works = runs("echo one", final="done")
    lab.provider.script = lambda each: failing(503)(each) if "Hard." in each.text and each.turn else works(each)
    lab.sweep("terminus", "nop", attempts=2, retries={"calls": 1, "attempts": 1})
    first = lab.tieout("run", "sweep.yaml", status=1)
    assert "2 error" in first.stderr
    assert "such calls are retried: HTTP 503" in first.stderr
    assert f"Sandbox: {sandbox}" in first.stderr
    terminus = lab.json("report", "test")["agents"][0]
    assert (terminus["score"], terminus["attempts"]) == (1, {"scored": 2, "error": 2, "ungraded": 0, "pending": 0})
    # Two attempts of three turns; and two of two tries, each with a turn and two sends that failed.
    assert len(lab.provider.conversations) == 2 * 3 + 2 * 2 * 3
    spent_at_first = lab.provider.tally_usd

    lab.provider.script = works
    assert "terminus/m" in lab.tieout("run", "sweep.yaml").stdout
    assert len(lab.provider.conversations) == 18 + 2 * 3
    spend, attempts = lab.json("report", "test")["spend"], lab.json("attempts", "test")
    assert spend["total"] == pytest.approx(lab.provider.tally_usd)
    assert spend["agents"] == pytest.approx(sum(each["cost_usd"] for each in attempts))
    assert 0 < spend["discarded"] < spent_at_first
    shown = lab.json("show", attempts[-1]["id"][:8])
    assert [each["outcome"] for each in shown["tries"]] == ["error", "error", "completed"]
    assert [(each["name"], each["scored"]) for each in lab.json("sweeps")] == [("test", 8)]
    events = [json.loads(line) for line in lab.location.log.read_text().splitlines()]
    assert {"sweep": "test", "attempt": shown["id"]}.items() <= next(
        each for each in events if each["event"] == "call failed" and each["attempt"] == shown["id"]
    ).items()


async def test_a_run_tells_of_a_bad_key_a_spent_budget_a_crash_and_replaced_attempts(lab):
    await lab.run("nop")
    done = lab.tieout("run", "-p", "tasks", "-a", "nop", "-k", "1", "--name", "test", "--sandbox", "bubblewrap")
    assert "1 already done" in done.stderr

    lab.provider.usage = Usage(input=100_000)
    lab.provider.script = lambda each: (failing(401) if each.request["model"] == "bad" else runs(final="done"))(each)
    models = {"good": lab.model(), "bad": lab.model(id="openai/bad")}
    settings = {"models": models, "attempts": 5, "concurrency": 1, "limits": {"usd": 0.7}, "budget_usd": 2}
    lab.sweep({"harness": "terminus", "model": ["good", "bad"]}, "$ python3 mistyped.py", **settings)
    done = lab.tieout("run", "sweep.yaml", status=1)
    assert "budget is used up" in done.stderr
    assert done.stderr.count("HTTP 401") == 1
    assert "1 finished attempts of 'test' will leave its reports" in done.stderr
    assert re.search(r"mine crashed on task.*mistyped\.py", done.stderr)
    assert re.search(r"(\d) scored \(\1 crashed\)", done.stdout)
    good, _, bad = lab.json("report", "test")["agents"]
    assert (good["outcomes"], bad["outcomes"]) == ({"completed": 3, "pending": 2}, {"error": 1, "pending": 4})
    assert (bad["score"], bad["cost_per_task"], lab.provider.tally_usd) == (None, None, pytest.approx(1.8))


def test_a_lost_worker_costs_one_try_and_an_interrupt_leaves_nothing_behind(lab, sandbox):
    word = f"9{os.getpid()}"
    lab.provider.script = runs(f"sleep {word}")
    lab.sweep("terminus")
    # A shell starts its background jobs, and so perhaps these tests, with SIGINT ignored.
    command = ["env", "--default-signal=INT,HUP", TIEOUT, "run", "sweep.yaml"]
    driver = subprocess.Popen(command, cwd=lab.folder, stderr=subprocess.PIPE, text=True)
    try:
        (first_sleep,) = wait_for(lambda: running(f"sleep\0{word}"))
        assert "another run is using" in lab.tieout("run", "sweep.yaml", status=2).stderr
        family = descendants(driver.pid)
        (worker,) = [pid for pid in family if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"ray::Worker")]
        scratch = Path(f"/proc/{worker}/cwd").resolve()
        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: [each for each in running(f"sleep\0{word}") if each != first_sleep])
        family += descendants(driver.pid)
    finally:
        driver.send_signal({"docker": signal.SIGHUP, "bubblewrap": signal.SIGINT}[sandbox])
        stderr = driver.communicate()[1]
    assert (driver.returncode, "Traceback" in stderr) == (1, False)
    wait_for(lambda: not running(f"sleep\0{word}") and not [pid for pid in family if is_alive(pid)])
    assert scratch.name.startswith("tieout-")
    assert not scratch.exists()
    (attempt,) = lab.json("attempts", "test")
    assert [each["outcome"] for each in lab.json("show", attempt["id"])["tries"]] == ["error", "pending"]
    assert lab.json("report", "test")["spend"]["discarded"] == pytest.approx(lab.provider.tally_usd)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


async def test_a_real_workbook_task_runs_end_to_end(lab):
    source = shared_data("ib-bench/tasks/e-014")
    written = json.loads((source / "rubric.json").read_text())["criteria"]
    cells = {name: each for name, each in written.items() if "cell" in each}
    criteria = [
        {"id": name, "text": each["description"], "weight": each["points"]}
        | {"check": {"type": "number", "path": name, "expected": each["expected"], "tolerance": each["tolerance"]}}
        for name, each in cells.items()
    ]
    criteria += [
        {
            "id": "opened",
            "dimension": "workflow",
            "text": "Opens the model.",
            "check": {"type": "read", "source": "input.xlsx"},
        },
        {"id": "saved", "text": "Saves a workbook.", "check": {"type": "file", "file": "*.xlsx"}},
        {"id": "reasoning", "dimension": "judgment", "text": written["reasoning_steps"]["description"], "weight": 5},
    ]
    files = {"dataroom/input.xlsx": (source / "input.xlsx").read_bytes()}
    lab.task("e-014", criteria, files, (source / "prompt.md").read_text())
    places = {name: (each["sheet"], each["cell"]) for name, each in cells.items()}
    hand_back = f"""python3 - <<'E'
import json, openpyxl
book = openpyxl.load_workbook('dataroom/input.xlsx', data_only=True)
book.save('output.xlsx')
print(json.dumps({{name: book[sheet][cell].value for name, (sheet, cell) in {places}.items()}}))
E"""

    def script(conversation):
        if "verdict" in conversation.tools:
            return verdict(0)
        printed = re.findall(r'^\{"cash_equivalents_fy2025": \d.*\}', conversation.text, re.MULTILINE)
        return conversation.finish(printed[0]) if printed else conversation.run(hand_back)

    lab.provider.script = script
    model = lab.model(["messages", "responses", "chat"])
    for attempt in await lab.run_all("claude-code", "codex", model=model, judge={"model": "m"}):
        # The untouched input already holds three of the six figures.
        assert list(statuses(attempt).values()) == ["met"] * 3 + ["unmet"] * 3 + ["met", "met", "unmet"]
        assert attempt["score"] == pytest.approx(47 / 97)


async def test_unusual_trajectories_export_and_show(lab):
    def script(conversation):
        if conversation.turn or "Do the work." not in conversation.text:
            return conversation.run("printf '\\033[31m[bold]red'")
        return use_tool("Agent", description="Check", prompt="Check the sums.", subagent_type="general-purpose")

    lab.provider.script = in_turn(script, script, Reply(message="Checked."), script)
    lab.task("[red]a <b>")
    agent = {"name": "../up", "harness": "claude-code", "model": "m"}
    attempts = await lab.run_all(
        agent, "nop", "$ printf '\\033[2Jdone'", model=lab.model("messages"), limits={"turns": 2}
    )
    lab.tieout("export", "test", "--out", "atif")
    exported = {
        each["extra"]["agent"]: each for each in map(json.loads, map(Path.read_text, (lab.folder / "atif").iterdir()))
    }
    parts = [exported["../up"], *exported["../up"]["subagent_trajectories"]]
    assert sorted(step["extra"]["step"] for part in parts for step in part["steps"]) == [
        each["number"] for each in attempts[0]["steps"]
    ]
    assert exported["../up"]["final_metrics"]["total_cost_usd"] == pytest.approx(lab.provider.tally_usd)
    assert_harbor_accepts(lab.folder / "atif")
    shown = lab.tieout("show", attempts[2]["id"]).stdout
    assert "\\x1b[2Jdone" in shown
    assert "\x1b" not in shown + lab.tieout("show", attempts[0]["id"], "--whole").stdout
    assert "[red]a <b>" in lab.tieout("attempts", "test").stdout


async def test_the_leaderboard_averages_attempts_then_tasks_and_carries_bounds(lab):
    lab.task("easy", instruction="Easy.")
    lab.task("hard", instruction="Hard.")
    outage = in_turn(failing(500), runs(final="no"))
    lab.provider.script = lambda each: (outage if "Hard." in each.text else runs(final="done"))(each)
    lab.provider.usage = Usage(input=1000)
    await lab.run_all("terminus", attempts=3, retries={"calls": 0})
    (row,) = lab.json("report", "test")["agents"]
    assert (row["score"], row["cost_per_task"], row["ci"]) == (0.5, pytest.approx(0.006), None)
    assert row["attempts"] == {"scored": 5, "error": 1, "ungraded": 0, "pending": 0}
    low, high = lab.json("report", "test", "--over", "attempts")["agents"][0]["ci"]
    assert low < 0.5 < high

    lab.task("easy", [SAYS_DONE, {"id": "judged", "text": "Is wise."}], instruction="Easy.")
    await lab.run_all("terminus", attempts=3, retries={"calls": 0})
    (row,) = lab.json("report", "test")["agents"]
    assert (row["score"], row["score_bounds"], row["attempts"]["ungraded"]) == (None, [0.25, 0.5], 3)
    lab.tieout("report", "test", "--out", "out/report.txt")
    assert "25.0 to 50.0" in (lab.folder / "out/report.txt").read_text()


async def test_an_unpriced_model_has_no_cost_rather_than_none_to_pay(lab):
    attempt = await lab.run("terminus", model=lab.model(price=None))
    report = lab.json("report", "test")
    assert (attempt["cost_usd"], report["agents"][0]["cost_per_task"], report["spend"]["total"]) == (None, None, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "missing.yaml"], "missing.yaml does not exist"),
        (["run", "-p", "tasks", "-a", "codex", "-m", "openai/gpt-5.5"], "OPENAI_API_KEY"),
        (["run", "-p", "tasks", "-a", "nop", "-k", "0"], "attempts"),
        (["run", "sweep.yaml", "-a", "nop"], "either a sweep's file"),
        (["run", "sweep.yaml", "--sandbox", "docker"], "no Docker engine answers"),
        (["install", "claude"], "Did you mean 'claude-code'"),
        (["report", "test"], "there is no store"),
        (["init", "new", "--benchmark", "deals", "--set", "cuont=2"], "Did you mean 'count'"),
    ],
)
def test_bad_input_is_one_message_and_changes_nothing(lab, arguments, message):
    lab.sweep("nop")
    done = lab.tieout(*arguments, status=2, env={"DOCKER_HOST": f"unix://{lab.folder}/none"})
    assert (done.stdout, done.stderr.count("Error:"), message in done.stderr) == ("", 1, True)
    assert not lab.location.folder.exists()


async def test_commands_that_only_read_import_neither_ray_nor_litellm(lab):
    attempt = await lab.run("nop")
    for arguments in (["sweeps"], ["attempts", "test"], ["report", "test"], ["show", attempt["id"]]):
        imported = lab.tieout(*arguments, through=[sys.executable, "-X", "importtime"]).stderr
        assert "sqlite3" in imported
        assert not re.search(r"\| +(ray|litellm|docker)$", imported, re.MULTILINE)


async def test_the_closing_line_promises_no_second_run_of_a_shared_verifier(lab, monkeypatch, capsys):
    lab.write("tasks/task/instruction.md", "Do the work.")
    lab.write("tasks/task/task.toml", "")
    lab.write("tasks/task/tests/test.sh", "#!/bin/bash\n")
    await lab.run("nop")
    monkeypatch.chdir(lab.folder)
    assert report_on("test") == 1
    assert "again, except where a shared verifier gave no score" in capsys.readouterr().err
