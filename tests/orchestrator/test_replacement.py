"""Finished work is paid for again after the user's own edit, and otherwise only when a run is told to."""

import pytest

import tieout
from benchmarks.harbor_tasks import HOST_VARIABLES, script, write_tasks
from tests.adapters.test_harbor import harbor_task
from tests.orchestrator.test_store_copies import rows
from tests.provider import PRICE, runs, verdict
from tests.regrading import grade_without_ray
from tests.results import Result, add_tasks, agent, printed, registered, store_results
from tieout.adapters.harnesses.terminus import agent as terminus
from tieout.orchestrator.planning.changes import Side, changes, model_changes
from tieout.orchestrator.planning.replacement import find_replacement
from tieout.orchestrator.store.runs import forget_run
from tieout.sandboxes.bubblewrap import Bubblewrap
from tieout.suites.deals.suite import Deals

NO_DOCKER = {"DOCKER_HOST": "unix:///nowhere/docker.sock"}
BY_VARIABLE = {"id": "openai/scripted", "price": PRICE, "api_key_env": "PROVIDER_KEY"}


def refusal(lab, *agents, **settings):
    return find_replacement(lab.store, lab.plan(*agents, **settings)).refusal


@pytest.fixture
def finished(lab, monkeypatch):
    """Stores a sweep as finished."""
    monkeypatch.setenv("OPENAI_BASE_URL", lab.provider.url)
    add_tasks(lab, 2)
    return lambda *agents, **settings: store_results(lab, lambda *_: Result((1, 1)), *agents, **settings)


def rebuild_the_image(monkeypatch):
    prepare = Bubblewrap.prepare
    monkeypatch.setattr(Bubblewrap, "prepare", lambda *given: prepare(*given).model_copy(update={"version": "new"}))


def test_auto_keeps_bubblewrap_when_docker_starts(lab, engine):
    lab.sweep("$ echo done", sandbox="auto")
    assert "Sandbox: bubblewrap" in lab.tieout("run", "sweep.yaml", env=NO_DOCKER).stderr
    assert "0 to run, 0 only to grade, 1 already done" in lab.tieout("run", "sweep.yaml").stderr


async def test_auto_stops_when_docker_does_and_goes_on_when_told(lab, engine):
    await lab.run("terminus", sandbox="auto")
    # As the command does at a run's end.
    forget_run(lab.store, "test")
    before, calls = rows(lab.location.database), len(lab.provider.conversations)
    said = lab.tieout("run", "sweep.yaml", env=NO_DOCKER, status=2).stderr.partition("Error: ")[2]
    for words in ("1 finished attempt of", "from docker to bubblewrap", "no Docker engine answers", "--accept-changes"):
        assert words in said
    assert "`tieout run` will stop" in lab.tieout("plan", "sweep.yaml", env=NO_DOCKER).stdout
    assert (rows(lab.location.database), len(lab.provider.conversations)) == (before, calls)
    assert refusal(lab, "terminus", sandbox="bubblewrap") is None
    lab.sweep("terminus", sandbox="auto")
    assert "1 to run" in lab.tieout("run", "sweep.yaml", "--accept-changes", env=NO_DOCKER).stderr


async def test_python_is_stopped_by_a_variable_and_can_go_on(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", lab.provider.url)
    await lab.run("terminus", model=BY_VARIABLE)
    monkeypatch.setenv("OPENAI_BASE_URL", lab.provider.url.replace("127.0.0.1", "localhost"))
    sweep, calls = lab.folder / "sweep.yaml", len(lab.provider.conversations)
    with pytest.raises(tieout.BadInput, match=r"127\.0\.0\.1.* to .*localhost.*OPENAI_BASE_URL"):
        tieout.run(sweep, store=lab.location.folder)
    assert len(lab.provider.conversations) == calls
    assert tieout.run(sweep, store=lab.location.folder, accept_changes=True).is_complete
    assert len(lab.provider.conversations) == 2 * calls


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda patch: patch.setattr(terminus, "VERSION", "99"), f"terminus went from {terminus.VERSION} to 99"),
        (rebuild_the_image, "the image that tieout provides changed"),
        (lambda patch: patch.setenv("REGION", "us"), "the value of REGION changed"),
        (
            lambda patch: patch.setattr("tieout.orchestrator.planning.plan.DEFAULT_SECONDS", 60.0),
            "the limits went from",
        ),
    ],
)
def test_other_changes_are_named_whatever_else_was_renamed_or_edited(lab, finished, monkeypatch, change, said):
    monkeypatch.setenv("REGION", "eu")
    mine = agent("a", env={"REGION": "${REGION}"})
    finished(mine, attempts=2)
    change(monkeypatch)
    assert said in refusal(lab, mine, attempts=2) and refusal(lab, mine, attempts=2).startswith("4 finished")
    (lab.folder / "tasks/t0").rename(lab.folder / "tasks/t7")
    lab.write("tasks/t1/instruction.md", "Edited.")
    assert refusal(lab, mine | {"name": "b"}, "nop", attempts=5, judge="m").startswith("2 finished")
    assert said in " ".join(printed(lab, "plan", lab.folder / "sweep.yaml").split())
    assert refusal(lab, mine, name="other") is None


def test_the_users_own_edits_go_on(lab, finished):
    mine, sized = agent("a"), "[environment]\nstorage_mb = 9\n"
    finished(mine, agent("b", effort="high"), model=BY_VARIABLE)
    edits = [
        *({"limits": {"turns": 3}}, {"network": ["example.com"]}, {"exclude": "t0"}),
        *({"model": BY_VARIABLE | more} for more in ({"base_url": "http://127.0.0.1:1"}, {"params": {"top_p": 1}})),
    ]
    plans = [lab.plan(mine, agent("b", effort="high"), **{"model": BY_VARIABLE} | edit) for edit in edits]
    for other in (mine, mine | {"effort": "low"}, mine | {"harness": "tools"}, mine | {"env": {"A": "b"}}):
        plans.append(lab.plan(other, model=BY_VARIABLE))
    for path, text in {"t0/task.toml": sized, "t1/dataroom/a.txt": "new"}.items():
        lab.write(f"tasks/{path}", text)
    plans.append(lab.plan(mine, agent("b", effort="high"), model=BY_VARIABLE))
    found = [find_replacement(lab.store, plan) for plan in plans]
    assert all(each.leaving and not each.refusal for each in found), found


@pytest.mark.parametrize("network", [None, "none"])
def test_a_task_as_it_was_stored_is_not_taken_for_an_edit(lab, engine, monkeypatch, network):
    lab.sandbox = "docker"
    write_tasks(lab.folder / "tasks")
    harbor_task(lab, script("true"), '[agent]\nnetwork_mode = "no-network"\n')
    for name, value in HOST_VARIABLES.items():
        monkeypatch.setenv(name, value)
    settings = {"network": network, "verifier": {"model": "m"}}
    store, _ = registered(lab, "terminus", **settings)
    plan, tasks = lab.plan("terminus", **settings), {task.name: task for task in store.tasks("test")}
    for each in plan.attempts:
        old = Side(store.settings(each.id), tasks[each.task.name], store.sweep("test").settings["written"])
        found = changes(old, Side(each.settings, each.task, plan.sweep.described()["written"]))
        assert [change.is_edit for change in found] == [False], found


def test_attempts_that_cost_nothing_or_are_already_stored_go_on(lab, finished, monkeypatch):
    finished("nop", name="free")
    finished(agent("a"))
    with monkeypatch.context() as patch:
        rebuild_the_image(patch)
        assert refusal(lab, "nop", name="free") is None
        assert refusal(lab, agent("a"))
        finished(agent("a"))
    assert refusal(lab, agent("a")) is None


async def test_a_new_release_of_a_benchmarks_loader_is_no_edit(lab, monkeypatch):
    tasks = [{"benchmark": "deals", "count": 1}]
    await lab.run("$ true", tasks=tasks)
    write = Deals.write_tasks

    def reworded(self, folder):
        write(self, folder)
        next(folder.glob("*/instruction.md")).write_text("Reworded.")

    monkeypatch.setattr(Deals, "write_tasks", reworded)
    assert "its benchmark's loader" in refusal(lab, "$ true", tasks=tasks)


async def test_a_mended_shared_verifier_is_an_edit_also_once_grade_has_read_it(lab):
    harbor_task(lab, script("true"))
    await lab.run("$ true")
    harbor_task(lab, script("echo 1 >/logs/verifier/reward.txt"))
    await grade_without_ray(lab, "test")
    assert find_replacement(lab.store, lab.plan("$ true")) == (1, ["the task's verifier changed"], None)


async def test_a_judge_that_moved_is_not_asked_again_unless_told(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", lab.provider.url)
    lab.task(criteria=[{"id": "judged", "text": "Says that it is done."}])
    lab.provider.script = lambda each: verdict(1) if "verdict" in each.tools else runs()(each)
    settings = {"judge": "j", "models": {"j": BY_VARIABLE}}
    await lab.run("$ echo done", **settings)
    monkeypatch.setenv("OPENAI_BASE_URL", lab.provider.url.replace("127.0.0.1", "localhost"))
    assert refusal(lab, "$ echo done", **settings | {"judge": {"model": "j", "votes": 3}}) is None
    assert "the base_url of the judge" in refusal(lab, "$ echo done", **settings)
    assert "the verdicts of 'test'" in lab.tieout("grade", "test", status=2).stderr
    assert len(lab.provider.conversations) == 1
    lab.tieout("grade", "test", "--accept-changes")
    assert len(lab.provider.conversations) == 2
    monkeypatch.setenv("OPENAI_BASE_URL", lab.provider.url)
    lab.tieout("grade", "test")
    assert len(lab.provider.conversations) == 2


@pytest.mark.parametrize(
    ("stored", "planned", "is_changed"),
    [
        ({"filter": {"key": "[secret]", "value": 1}}, {"filter": {"key": "region", "value": 1}}, False),
        ({"fallbacks": [{"api_key": "sk-invented"}]}, {"fallbacks": [{"api_key": "[secret]"}]}, False),
        ({"filter": {"key": "sector", "value": 1}}, {"filter": {"key": "region", "value": 1}}, True),
        ({"filter": {"key": "[secret]", "value": 1}}, {"filter": {"key": "region", "value": 2}}, True),
        ({"stop": ["a"]}, {"stop": ["a", "b"]}, True),
    ],
)
def test_params_that_another_release_hid_differently_do_not_pass_for_an_edit(stored, planned, is_changed):
    old, new = ({"id": "openai/m", "params": each} for each in (stored, planned))
    found = model_changes("the model", old, new, {"models": {"m": old}}, {"models": {"m": new}})
    assert [each.is_edit for each in found] == [True] * is_changed
