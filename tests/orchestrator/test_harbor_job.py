"""Harbor's job.yaml as a sweep, and the changes that a sweep can make to every task."""

import json
import re
import subprocess

import pytest
import yaml

from benchmarks.harbor_tasks import script, write_files
from tests.lab import need, statuses
from tests.provider import verdict
from tieout.domain.call import Reply
from tieout.domain.errors import BadInput
from tieout.orchestrator.cli.sweep_flags import SweepFlags
from tieout.orchestrator.planning.config import Sweep
from tieout.orchestrator.planning.plan import load_tasks
from tieout.orchestrator.running.regrade import plan_regrading
from tieout.orchestrator.store.reader import Reader
from tieout.sandboxes.cache import default_cache

TOML = """
agent.timeout_sec = 100
verifier.timeout_sec = 50
environment = {memory = "1G", network_mode = "no-network", env = {DESK = "rates", CITY = "Oslo"}}
"""
RUBRIC = [
    {"criterion": "Gives leverage of 4.2x.", "weight": 5, "category": "Technical Correctness"},
    {"criterion": "Has no broken links.", "weight": 3},
    {"criterion": "Names the lender.", "weight": 2, "category": "Risk & Compliance"},
]


def tasks(lab, *names, files=None):
    for name in names:
        own = {
            "task.toml": TOML,
            "instruction.md": f"Do {name}.",
            "tests/test.sh": script("cp answer /logs/verifier/reward.txt"),
        }
        write_files(lab.folder / name, own | (files or {}))


def job(lab, **written):
    return Sweep.from_file(lab.write("job.yaml", yaml.safe_dump({"datasets": [{"path": "tasks"}]} | written)))


def test_a_job_runs_as_a_sweep_and_is_graded_again(lab):
    tasks(lab, "tasks/bond-a", "tasks/bond-b", "tasks/loan")
    lab.write("prompt.j2", "You are an analyst. <task>{{ instruction }}</task>")
    agent = {"name": "command", "kwargs": {"command": "cat; echo 0.5 >answer", "prompt_template_path": "prompt.j2"}}
    dataset = {"path": "tasks", "task_names": ["bond-*"], "exclude_task_names": ["*-a"]}
    written = {"job_name": "bonds", "n_attempts": 2, "datasets": [dataset], "agents": [agent]}
    lab.write("jobs/job.yaml", yaml.safe_dump(written | {"extra_instructions": ["Be brief."]}))
    lab.tieout("run", "jobs/job.yaml", "-e", "bubblewrap")
    attempts = lab.json("attempts", "bonds")
    assert [(each["task"], each["score"]) for each in attempts] == [("bond-b", 0.5)] * 2
    shown = lab.json("show", attempts[0]["id"])
    assert shown["final_message"] == "You are an analyst. <task>Do tasks/bond-b.\n\nBe brief.</task>"
    (again,) = plan_regrading(Reader(lab.location), "bonds", None, lab.location).tasks
    assert again.instruction.endswith("Be brief.")


def test_a_jobs_settings_reach_its_tasks_and_agents(lab):
    tasks(lab, "tasks/a", "tasks/b", "more/c", "more/d", "alone")
    info = {"max_input_tokens": 9000, "input_cost_per_token": 3e-06, "output_cost_per_token": 1.5e-05}
    keys = {"max_turns": 7, "reasoning_effort": "high", "parser_name": "xml"}
    plain = {"name": "terminus-2", "model_name": "openai/gpt-5.4", "kwargs": keys, "max_timeout_sec": 80}
    own = plain | {"kwargs": keys | {"api_base": "http://127.0.0.1:9/v1", "temperature": 0.2, "model_info": info}}
    sweep = job(
        lab,
        datasets=[{"path": "tasks", "n_tasks": 1}, {"path": "more", "task_names": ["d"]}],
        tasks=[{"path": "alone"}],
        agents=[plain, own],
        orchestrator={"type": "local", "n_concurrent_trials": 9, "retry": {"max_retries": 1}},
        timeout_multiplier=2,
        verifier_timeout_multiplier=3,
        environment={"override_memory_mb": 2048, "env": ["DESK=credit"], "delete": True},
        artifacts=["/srv/out"],
        budget_usd=5,
        limits={"usd": 1},
    )
    written, (first, *others) = sweep.written, load_tasks(sweep)
    assert [each.name for each in (first, *others)] == ["alone", "a", "d"]
    assert (written.concurrency, written.retries.attempts, written.budget_usd) == (9, 1, 5)
    assert (written.limits.turns, written.limits.usd, written.sandbox) == (7, 1, "docker")
    assert (first.seconds, first.verifier.seconds, first.environment.memory_mb) == (160, 150, 2048)
    assert (first.environment.env, first.artifacts[0].source) == ({"DESK": "credit", "CITY": "Oslo"}, "/srv/out")
    one, two = sweep.agents
    assert (one.name, two.name) == ("terminus-2/openai/gpt-5.4/high", "terminus-2/openai/gpt-5.4/high (2)")
    assert (one.effort, one.options, one.model.params) == ("high", {"parser_name": "xml"}, {})
    model = two.model
    assert (model.base_url, model.params, model.context_window) == ("http://127.0.0.1:9/v1", {"temperature": 0.2}, 9000)
    assert (model.price.input, model.price.output) == (3, 15)


def test_a_side_model_stays_on_the_agents_own_server(lab):
    tasks(lab, "tasks/a")
    url, other = "http://127.0.0.1:9/v1", "anthropic/claude-haiku-4-5"

    def side(name, **more):
        agent = {"name": "gemini-cli", "model_name": "openai/gpt-5.5", "base_url": url, "model_api_key_name": "OURS"}
        return (
            job(lab, agents=[agent | {"kwargs": {"side_model": name, "temperature": 0}}], **more).agents[0].side_model
        )

    same = side("openai/gpt-5-mini")
    assert (same.id, same.base_url, same.api_key_env, same.params) == ("openai/gpt-5-mini", url, "OURS", {})
    with pytest.raises(BadInput, match="is of another provider"):
        side(other)
    assert side(other, models={other: {"id": other, "base_url": f"{url}/b"}}).base_url == f"{url}/b"


def test_the_command_line_has_one_address_for_a_model_and_its_side_model(lab, monkeypatch):
    tasks(lab, "tasks/a")
    monkeypatch.setenv("OPENAI_BASE_URL", url := "http://127.0.0.1:9/v1")
    flags = {"paths": [str(lab.folder / "tasks")], "harnesses": ["gemini-cli"], "agent_models": ["openai/gpt-5.5"]}
    side = "side_model=openai/gpt-5-mini"
    assert [each.base_url for each in SweepFlags(**flags, options=[side]).load().agents[0].models] == [url, url]
    for key in ("base_url", "api_base"):
        with pytest.raises(BadInput, match=f"unknown key '{key}'"):
            SweepFlags(**flags, options=[side, f"{key}={url}"]).load()


def test_a_job_with_every_default_that_harbor_writes_is_accepted(lab):
    python = default_cache() / "peers/harbor-0.26.0/bin/python"
    need(python.exists(), "Harbor is not installed")
    saving = "from harbor.models.job.config import JobConfig as J; print(J(datasets=[{'path': 'a'}]).model_dump_json())"
    sweep = Sweep.from_file(lab.write("config.json", subprocess.check_output([python, "-c", saving])))
    assert ([each.name for each in sweep.agents], sweep.written.every_task) == (["oracle"], None)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"datasets": [{"name": "terminal-bench", "version": "2.0"}]}, "datasets: item 1: `name` .* `harbor download`"),
        ({"environment": {"type": "daytona"}}, "no sandbox 'daytona'. Run it here, with `-e docker`"),
        ({"environment": {"mounts": [{"source": "/"}]}}, "environment: `mounts` cannot be carried over"),
        ({"environment": {"env": {"DESK_TOKEN": "typed"}}}, "DESK_TOKEN looks like a secret"),
        ({"verifier": {"disable": True}}, "verifier: `disable` cannot be carried over"),
        ({"agents": [{"import_path": "my:Agent"}]}, "agents: item 1: `import_path` cannot be carried over"),
        ({"agents": [{"name": "aider"}]}, "agents: item 1: .*aider"),
        ({"agents": [{"name": "nop", "kwargs": {"colour": "red"}}]}, "unknown key 'colour' for nop"),
        ({"agents": [{"name": "nop", "override_timeout_sec": 5}, {}]}, "differ in `override_timeout_sec`"),
        ({"agents": [{"kwargs": {"prompt_template_path": "job.yaml"}}]}, "leaves the task's instruction out"),
        ({"n_attempt": 2}, "Did you mean 'n_attempts'"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name(lab, written, message):
    with pytest.raises(BadInput, match=f"job.yaml: .*{message}"):
        job(lab, **written)


def test_a_template_is_part_of_an_attempt(lab):
    def planned(**keys):
        return lab.plan({"harness": "nop"} | keys).attempts[0].id

    ids = [planned()]
    for text in ("A {{ instruction }}", "B {{ instruction }}"):
        lab.write("prompt.j2", text)
        ids.append(planned(prompt_template="prompt.j2"))
    assert len(set(ids)) == 3


async def test_the_judge_grades_a_json_rubric_beside_the_verifier_with_no_new_attempt(lab):
    tasks(lab, "tasks/memo", files={"tests/rubric.json": json.dumps(RUBRIC)})
    agent = "$ echo 0.25 >answer; echo Leverage is 4.2x. >memo.txt"
    answers = {
        "Gives": verdict(1, "Leverage is 4.2x.", "memo.txt"),
        "Has": verdict(1, quote="", by_absence=True),
        "Names": verdict(0),
    }

    def judge(conversation):
        asked = re.findall(r"Criterion (\d+) .*\n(\w+)", conversation.text)
        calls = [(int(number), answers[word].tool_calls[0]) for number, word in asked]
        return Reply(
            tool_calls=[call.model_copy(update={"arguments": call.arguments | {"criterion": n}}) for n, call in calls]
        )

    lab.provider.script = judge
    before = await lab.run(agent, judge="m")
    assert (before["score"], lab.provider.conversations) == (0.25, [])
    after = await lab.run(agent, judge="m", every_task={"rubric": "tests/rubric.json", "rubric_guidance": "Allow 1%."})
    assert (after["id"], len(after["tries"]), after["score"], after["metrics"]) == (
        before["id"],
        1,
        0.8,
        {"reward": 0.25},
    )
    assert statuses(after) == {
        "reward": "partial",
        "technical-correctness-1": "met",
        "2": "met",
        "risk-compliance-3": "unmet",
    }
    (cited,) = after["verdicts"][1]["evidence"]
    assert (cited["source"], cited["quote"]) == ("memo.txt", "Leverage is 4.2x.")
    assert "Allow 1%." in lab.provider.conversations[0].text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{}", "is not a list"),
        ('[{"criterion": "A."}]', "item 1: the key 'weight' is missing"),
        ("[]", "positive weight"),
    ],
)
def test_a_json_rubric_in_another_form_is_refused(lab, content, message):
    tasks(lab, "tasks/memo", files={"tests/rubric.json": content})
    with pytest.raises(BadInput, match=f"rubric.json.*{message}"):
        lab.plan("nop", every_task={"rubric": "tests/rubric.json"})
