"""What makes an attempt the same attempt, and what is refused before any starts."""

import pytest

from tests.lab import CHECKOUT, SAYS_DONE
from tieout.adapters.tasks.task_folder import load_task
from tieout.domain.errors import BadInput
from tieout.orchestrator.planning.config import Sweep
from tieout.orchestrator.planning.plan import make_plan

AGENT = {"name": "a", "harness": "terminus", "model": "m"}


def ids(lab, agent=AGENT, **settings):
    return [attempt.id for attempt in lab.plan(agent, **settings).attempts]


def test_attempts_are_interleaved_over_agents_and_tasks(lab):
    lab.task("one")
    lab.task("two")
    attempts = lab.plan({"harness": ["terminus", "nop"], "model": "m"}, attempts=2).attempts
    once = [(task, agent) for task in ("one", "two") for agent in ("terminus/m", "nop")]
    assert [(each.task.name, each.agent.name) for each in attempts] == once * 2
    # The two tasks differ only in name, and still share no attempt.
    assert len({each.id for each in attempts}) == 8


def test_what_does_not_affect_a_run_does_not_change_an_attempt(lab, monkeypatch):
    before = ids(lab)
    monkeypatch.setenv("OTHER_KEY", "other")
    assert ids(lab, AGENT | {"name": "b"}, name="other", concurrency=9, budget_usd=5, judge="m") == before
    assert ids(lab, model=lab.model(price={"input": 9, "output": 9}, api_key_env="OTHER_KEY")) == before
    assert ids(lab, attempts=2)[:1] == before
    lab.task(criteria=[SAYS_DONE | {"weight": 2}], files={"solution/solve.sh": "true", "dataroom/.DS_Store": "x"})
    (lab.folder / "tasks/task").rename(lab.folder / "tasks/renamed")
    assert ids(lab) == before


def test_what_does_affect_a_run_makes_a_new_attempt(lab):
    seen = ids(lab) + ids(lab, AGENT | {"effort": "low"}) + ids(lab, limits={"turns": 5}) + ids(lab, network="public")
    for change in ({"id": "openai/other"}, {"params": {"temperature": 0}}, {"base_url": "http://127.0.0.1:1"}):
        seen += ids(lab, model=lab.model(**change))
    for path in ("instruction.md", "dataroom/a.csv"):
        lab.write(f"tasks/task/{path}", "new")
        seen += ids(lab)
    for text in ("one", "two"):
        lab.write("agent/main.py", text)
        lab.write("tasks/task/solution/solve.sh", text)
        seen += ids(lab, {"harness": "command", "command": "true", "mount": "agent"}) + ids(lab, "oracle")
    assert len(set(seen)) == len(seen) == 13


@pytest.mark.parametrize(
    ("agent", "settings", "message"),
    [
        ("nop", {"atempts": 2}, "unknown key 'atempts'. Did you mean 'attempts'"),
        ("nop", {"limits": {"turn": 2}}, "limits: unknown key 'turn'. Did you mean 'turns'"),
        ("nop", {"attempts": 0}, "attempts: 0 is not valid"),
        ("nop", {"attempts": 10**9}, "over the limit of 1,000,000 attempts"),
        ("nop", {"tasks": ["nowhere"]}, "no task folder at .*nowhere"),
        ("nop", {"tasks": ["tasks", "tasks/task"]}, "would both be the task 'task'"),
        ("nop", {"sandbox": "none"}, "'none' is not a sandbox"),
        ("nop", {"network": ["https://example.com"]}, "is not a host"),
        ("nop", {"agents": [{"harness": "nop"}] * 2}, "2 agents are called 'nop'"),
        ("nop", {"models": {"m": {"id": "x/y", "prise": 1}}}, "models: m: unknown key 'prise'. Did you mean 'price'"),
        ("oracle", {}, "solve.sh does not exist"),
        ("claude_code", {}, "Did you mean 'claude-code'"),
        ("missing.module:Harness", {}, "cannot be loaded"),
        ({"harness": "codex"}, {}, "codex needs a model"),
        ({"harness": "command"}, {}, "the key 'command' is missing"),
        ({"harness": "command", "command": "true", "mount": "."}, {}, "would show"),
        ({"harness": "codex", "model": "m", "path": "nothing"}, {}, "cannot be run"),
        (AGENT | {"efort": "low"}, {}, "unknown key 'efort' for terminus. Did you mean 'effort'"),
        (AGENT | {"effort": "hihg"}, {}, "Did you mean 'high'"),
        (AGENT | {"model": "mm"}, {}, "Did you mean 'm'"),
        (AGENT | {"model": "openai/gpt-5.5"}, {}, "OPENAI_API_KEY, which is not set"),
        (AGENT | {"model": "gemini/gemini-2.5-pro"}, {}, "GEMINI_API_KEY"),
        (AGENT | {"model": "antropic/claude"}, {}, "Did you mean 'anthropic'"),
        ("nop", {"judge": {"model": "anthropic/claude-sonnet-4-6"}}, "ANTHROPIC_API_KEY"),
        ("terminus", {"web_search": True}, "terminus cannot search"),
        ("claude-code", {"web_search": True}, "claude-code cannot search"),
    ],
)
def test_a_bad_sweep_is_refused_by_file_and_cause(lab, agent, settings, message):
    with pytest.raises(BadInput, match=f"sweep.yaml: .*{message}"):
        lab.plan(agent, **settings)


@pytest.mark.parametrize("settings", [{"budget_usd": 1}, {"limits": {"usd": 1}}])
def test_a_cap_on_an_unpriced_model_is_refused(lab, settings):
    with pytest.raises(BadInput, match="no known price"):
        lab.plan("terminus", model=lab.model(price=None), **settings)


def test_a_key_typed_in_place_of_its_variable_is_not_shown(lab):
    with pytest.raises(BadInput, match="must name an environment variable") as refusal:
        lab.plan("terminus", model=lab.model(api_key_env="sk-typed-key"))
    assert "sk-typed-key" not in str(refusal.value)


def criteria(*lines):
    return "criteria:\n" + "".join(f"  - {{text: t, {line}}}\n" for line in lines)


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("rubric.yaml", criteria("id: a, wieght: 2"), "item 1: unknown key 'wieght'. Did you mean 'weight'"),
        ("rubric.yaml", criteria("id: a, depends_on: [b]", "id: b, depends_on: [a]"), "cycle: a -> b -> a"),
        ("rubric.yaml", criteria("id: abc, depends_on: [abd]"), "'abd', which is not a criterion"),
        ("rubric.yaml", criteria("id: a", "id: a"), "more than one criterion"),
        ("rubric.yaml", criteria("id: a, weight: -1"), "no criterion has a positive weight"),
        ("rubric.yaml", criteria("id: a, weight: 1, weight: 2"), "line 2: the key 'weight' is given twice"),
        ("rubric.yaml", criteria("id: a, dimension: judgement"), "'judgment'"),
        ("rubric.yaml", criteria("id: a, check: {type: numbr}"), "criterion 'a': check: .*Did you mean 'number'"),
        (
            "rubric.yaml",
            criteria("id: a, check: {type: number, expected: 1, tolerence: 1}"),
            "Did you mean 'tolerance'",
        ),
        ("rubric.yaml", criteria("id: a, check: {type: number, expected: $41.2m}"), "not a plain number"),
        ("rubric.yaml", criteria("id: a, check: {type: number, expected: 41,200}"), "comma"),
        ("rubric.yaml", criteria("id: a, check: {type: read, source: qoe.cvs}"), "Did you mean 'qoe.csv'"),
        ("rubric.yaml", criteria("id: a, check: {type: file, file: ../x}"), "not a file in /workspace"),
        ("rubric.yaml", criteria("id: a, check: {type: ran, pattern: '('}"), "not a regular expression"),
        ("rubric.yaml", "criteria:\n  - id: a\n    text: Says: yes\n", "line 3: .*quotes"),
        ("rubric.yaml", "", "the key 'criteria' is missing"),
        ("rubric.yaml", criteria("id: caf\u00e9").encode("cp1252"), "not UTF-8"),
        ("instruction.md", " \n", "is empty"),
        ("task.toml", "[agent\n", "not valid TOML"),
        ("task.toml", "[agent]\ntimeout_secs = 5\n", "Did you mean 'timeout_sec'"),
        ("task.toml", "[environment]\nos = 'Windows'\n", "cannot run Windows containers"),
        ("environment/docker-compose.yaml", "services: {}", "no `image`, and no Dockerfile"),
    ],
)
def test_a_bad_task_is_refused_by_file_and_cause(lab, path, content, message):
    lab.task(files={"dataroom/qoe.csv": "a", path: content})
    with pytest.raises(BadInput, match=f"tasks/task/{path}.*{message}"):
        lab.plan("nop")


def test_a_task_that_lacks_a_file_is_not_passed_over(lab):
    lab.task()
    lab.write("tasks/second/instruction.md", "Do it.")
    with pytest.raises(BadInput, match=r"second has no rubric\.yaml"):
        lab.plan("nop")


def test_a_link_from_the_data_room_to_the_answers_is_refused(lab):
    lab.task(files={"dataroom/a.csv": "a"})
    (lab.folder / "tasks/task/dataroom/notes").symlink_to("../rubric.yaml")
    with pytest.raises(BadInput, match="link to the task's answers"):
        lab.plan("nop")


def test_an_image_needs_docker(lab):
    lab.task(files={"environment/Dockerfile": "FROM scratch"})
    with pytest.raises(BadInput, match="only Docker can run"):
        lab.plan("nop")


def test_files_as_windows_saves_them_are_the_same_task(lab):
    rubric = "criteria:\n  - id: 1.10\n    text: no\n    guidance:\n  - {id: 1.1, text: 2025-06-30, depends_on: 1.10}\n"
    files = {"rubric.yaml": rubric, "instruction.md": "Do it.\nNow.\n", "task.toml": "[agent]\ntimeout_sec = 5\n"}
    lab.task("clean", files=files)
    lab.task("saved", files={path: "\ufeff" + text.replace("\n", "\r\n") for path, text in files.items()})
    clean, saved = (load_task(lab.folder / "tasks" / name) for name in ("clean", "saved"))
    assert (clean.version, clean.rubric, clean.seconds) == (saved.version, saved.rubric, 5)
    assert [(each.id, each.text) for each in clean.rubric.criteria] == [("1.10", "no"), ("1.1", "2025-06-30")]


@pytest.mark.parametrize("path", sorted((CHECKOUT / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_every_example_sweep_can_be_planned(lab, monkeypatch, path):
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "unused")
    assert make_plan(Sweep.from_file(path, {"sandbox": "bubblewrap"}), lab.location).attempts


@pytest.mark.parametrize(
    ("path", "text"), [("rubric.yaml", "#\ncriteria:\u00a0[]\npolicy: {}"), ("task.toml", "#\nversion =\u00a0'1'")]
)
def test_a_no_break_space_that_breaks_a_file_is_pointed_out(lab, path, text):
    lab.task(files={path: text})
    with pytest.raises(BadInput, match="Line 2 has a no-break space"):
        lab.plan("nop")
