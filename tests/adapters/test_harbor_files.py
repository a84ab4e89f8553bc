"""Reading Harbor's task.toml and dataset.toml, choosing tasks, and Harbor's flags."""

import os
import re
from pathlib import Path

import pytest

from benchmarks.harbor_tasks import write_files
from tests.lab import find_tasks, shared_data
from tieout.adapters.tasks.task_folder import load_task
from tieout.adapters.tasks.task_toml import read_task_toml
from tieout.domain.errors import BadInput
from tieout.domain.task import Task
from tieout.orchestrator.cli import running
from tieout.orchestrator.store.rows import task_columns

TEST = {"tests/test.sh": "echo 1 >/logs/verifier/reward.txt\n"}


def task(lab, toml="", name="task", files=None):
    write_files(lab.folder / "tasks" / name, {"task.toml": toml} | TEST | (files or {}))
    return lab.folder / "tasks" / name


def names(lab, **settings):
    return [each.name for each in lab.plan("nop", **settings).tasks]


def test_every_real_task_toml_parses_with_no_key_unknown():
    read = {path.parent.name: read_task_toml(path) for path in shared_data("").glob("harbor-tasks-*/**/task.toml")}
    assert len(read) == 22
    assert [
        complaint for each in read.values() for complaint in (*each.unknown_keys(), *each.unknown_keys_below())
    ] == []
    assert [name for name, each in read.items() if list(each.not_honoured())] == []
    assert (read["kelly-var-sizing"].environment.memory, read["skills"].environment.skills_dir) == (4096, "/skills")


@pytest.mark.parametrize(
    ("toml", "start", "agent", "verifier"),
    [
        ("", None, "public", "public"),
        ("environment.allow_internet = false", None, "none", "none"),
        ('environment = {allow_internet = false, network_mode = "public"}', None, "public", "public"),
        (
            'agent = {network_mode = "allowlist", allowed_hosts = ["B.test", "*.a.test"]}',
            "public",
            ("*.a.test", "b.test"),
            "public",
        ),
        ('environment.network_mode = "allowlist"\nverifier.network_mode = "public"', None, "none", "public"),
        ('environment.network_mode = "no-network"\n[verifier.environment]', None, "none", "public"),
    ],
)
def test_each_phase_takes_harbors_network(lab, toml, start, agent, verifier):
    read = load_task(task(lab, toml))
    assert (read.environment.start_network, read.network, read.verifier.network) == (start, agent, verifier)


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("task.toml", 'steps = [{name = "../one"}]', "cannot name a folder"),
        ("task.toml", 'steps = [{name = "one"}, {name = "One"}]', "more than one step"),
        ("task.toml", 'verifier.environment.os = "windows"', "cannot run Windows"),
        ("task.toml", 'environment.tpu = {type = "v6e", topology = "2x4"}', "cannot run TPUs"),
        ("task.toml", 'artifacts = [{source = "/db", service = "postgres"}]', "there is no service 'postgres'"),
        ("task.toml", 'artifacts = ["/app/../etc"]', "has '..' in it"),
        ("task.toml", 'environment = {memory = "2G", memory_mb = 512}', "disagree"),
        ("task.toml", 'environment.memory = "plenty"', "is not a size"),
        ("task.toml", 'agent.allowed_hosts = ["a.test"]', "needs network_mode"),
        ("task.toml", 'agent = {network_mode = "allowlist", allowed_hosts = ["a.test:443"]}', "is not a host"),
        ("task.toml", 'environment.env = {"A; id" = "1"}', "cannot be a variable"),
        ("task.toml", 'environment.mcp_servers = [{name = "a", transport = "stdio"}]', "needs `command`"),
        ("task.toml", 'verifier = {environment_mode = "shared", environment = {}}', "no environment of its own"),
        ("trajectory.json", "{}", "cannot preload"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(lab, path, content, message):
    with pytest.raises(BadInput, match=f"tasks/task/{path}.*{message}"):
        load_task(task(lab, files={path: content}))


def test_a_key_with_no_effect_is_named_at_any_depth(lab, capsys):
    load_task(task(lab, 'version = "1.0"\nallow_internet = false\n[enviroment]\n[judge]\n[verifier]\ntimeout = 5'))
    assert re.findall(r"unknown key '(\w+)'", capsys.readouterr().err) == ["allow_internet", "enviroment", "timeout"]


def test_a_canary_is_kept_from_the_agent(lab):
    folder = task(lab, files={"instruction.md": "<!-- canary 7 -->\r\n# the CANARY line\r\n\r\nFeed the canary.\r\n"})
    assert load_task(folder).instruction == "Feed the canary."


def test_a_script_that_a_rubric_runs_is_no_verifier(lab):
    lab.task(criteria=[{"id": "a", "text": "a", "check": {"type": "script", "run": "tests/test.sh"}}])
    read = load_task(task(lab))
    assert (read.verifier, read.network, task_columns(read, "")["settings"]) == (None, "none", {})


def test_a_setting_from_the_host_is_part_of_an_attempt_and_a_secret_is_not(lab, monkeypatch, capsys):
    task(lab, 'environment.env = {REGION = "${DESK_REGION}", ACCESS = "${DESK_TOKEN}"}')

    def planned(region, token):
        monkeypatch.setenv("DESK_REGION", region)
        monkeypatch.setenv("DESK_TOKEN", token)
        return lab.plan("nop").attempts[0]

    with pytest.raises(BadInput, match=r"task 'task': the variable DESK_REGION .* is not set"):
        lab.plan("nop")
    first = planned("north", "first-token")
    assert first.id == planned("north", "second-token").id != planned("south", "first-token").id
    assert "DESK_REGION, DESK_TOKEN" in capsys.readouterr().err
    stored = first.task.model_dump_json()
    assert "first-token" not in stored + repr(first)
    assert Task.model_validate_json(stored).verifier == first.task.verifier


def test_a_verifier_that_asks_for_a_providers_key_gets_it_only_where_it_has_no_gateway(lab, monkeypatch, capsys):
    task(lab, 'verifier.env = {JUDGE = "${OPENAI_API_KEY}"}')
    monkeypatch.setenv("OPENAI_API_KEY", "sk-real")
    assert lab.plan("nop").tasks[0].variables == {"OPENAI_API_KEY": "sk-real"}
    assert "OPENAI_API_KEY. With --verifier-model" in capsys.readouterr().err
    assert lab.plan("nop", verifier={"model": "m"}).tasks[0].variables == {}


@pytest.mark.parametrize("name", ["JUDGE_API_KEY", "API_KEY_JUDGE", "HF_TOKEN_2", "SECRET_ID", "DB_PASSWD"])
def test_a_secret_typed_into_a_sweep_is_refused_and_not_shown(lab, name):
    with pytest.raises(BadInput, match=f"{name} looks like a secret") as refusal:
        lab.plan("nop", verifier={"env": {"MAX_TOKENS": 9, "TOKEN_LIMIT": 9, name: "sk-typed"}})
    assert "sk-typed" not in str(refusal.value)


def test_tasks_are_chosen_before_they_are_loaded(lab):
    for name in ("bond-a", "bond-b", "bond-c", "swap"):
        task(lab, '[[steps]]\nname = "one"' if name == "bond-a" else "", name)
    assert names(lab, exclude="*-a") == ["bond-b", "bond-c", "swap"]
    assert names(lab, include=["bond-*"], exclude=["*-a"], max_tasks=1) == ["bond-b"]
    with pytest.raises(BadInput, match=r"like 'swop'\. Did you mean 'swap'"):
        names(lab, include=["bond-b", "swop"])
    with pytest.raises(BadInput, match="every task is excluded"):
        names(lab, exclude="*")


def test_a_dataset_needs_all_the_tasks_that_it_lists(lab):
    lab.write("dataset.toml", '[dataset]\nname = "desk/all"\n[[tasks]]\nname = "desk/a"\n[[tasks]]\nname = "desk/b"\n')
    task(lab, '[task]\nname = "desk/a"', "first")
    with pytest.raises(BadInput, match=r"dataset\.toml lists 1 tasks .* 'desk/b'"):
        names(lab, tasks=["dataset.toml"])
    task(lab, '[task]\nname = "desk/b"', "second")
    assert names(lab, tasks=["dataset.toml"]) == names(lab, tasks=["."]) == ["first", "second"]


def test_harbors_flags_become_a_sweep_that_holds_no_secret(lab, monkeypatch):
    sweeps = []
    monkeypatch.setattr(running, "run_and_report", lambda sweep, *_: sweeps.append(sweep) or 0)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with pytest.raises(running.Exit):
        running.run(
            paths=["tasks"],
            harnesses=["codex"],
            agent_models=["openai/gpt-5.5"],
            options=["version=2.10", "max_turns=7", "reasoning_effort=low"],
            agent_env=["QUERY=a=b"],
            verifier_env=["JUDGE_API_KEY=sk-typed"],
        )
    (sweep,) = sweeps
    (agent,) = sweep.agents
    assert (agent.options, agent.effort, agent.env) == ({"version": "2.10"}, "low", {"QUERY": "a=b"})
    assert (sweep.written.limits.turns, os.environ["TIEOUT_VE_JUDGE_API_KEY"]) == (7, "sk-typed")
    assert "sk-typed" not in str(sweep.described())


@pytest.mark.parametrize("read", [find_tasks, load_task])
def test_a_folder_that_may_not_be_read_is_named(lab, monkeypatch, read):
    task(lab).chmod(0)
    monkeypatch.chdir(lab.folder / "tasks")
    user = os.geteuid()
    # Root may read anything.
    os.seteuid(user or 65534)
    try:
        with pytest.raises(BadInput, match=r"task(/.*)? cannot be read: Permission denied"):
            read(Path("task"))
    finally:
        os.seteuid(user)
        Path("task").chmod(0o700)
