"""Harbor tasks, run unchanged. benchmarks/harbor_rewards.py runs the same examples under Harbor itself."""

import shutil

import pytest
import yaml

from benchmarks.harbor_tasks import (
    AGENT_ENV,
    EXAMPLES,
    HOST_VARIABLES,
    VERIFIER_ENV,
    dockerfile,
    facts,
    script,
    write_files,
    write_tasks,
)
from tests.lab import SAYS_DONE, statuses
from tests.provider import failing, in_turn
from tieout.domain.call import Reply
from tieout.orchestrator.running.regrade import plan_regrading

SEPARATE = 'artifacts = ["/workspace"]\n[verifier]\nenvironment_mode = "separate"\n'
COPIES_THE_ANSWER = script("cp /workspace/answer /logs/verifier/reward.txt")
ASKS_ITS_MODEL = script(
    """python3 - <<'END'
import json, os, urllib.request as u
body = json.dumps({"model": "any", "messages": [{"role": "user", "content": "Mark it."}]}).encode()
headers = {"Authorization": "Bearer " + os.environ["JUDGE_KEY"]}
reply = json.load(u.urlopen(u.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)))
open("/logs/verifier/reward.txt", "w").write(reply["choices"][0]["message"]["content"])
END"""
)


def harbor_task(lab, test, toml="", name="task", files=None):
    write_files(lab.folder / "tasks" / name, {"task.toml": toml, "tests/test.sh": test} | (files or {}))


def reason(attempt):
    return attempt["verdicts"][0]["reason"]


def evidence(attempt):
    return {each["source"].rpartition("/")[2]: each["quote"] for each in attempt["verdicts"][0]["evidence"]}


def stored_bytes(lab):
    return b"".join(path.read_bytes() for path in lab.location.folder.iterdir() if path.is_file())


async def test_each_example_earns_the_rewards_that_it_does_under_harbor(lab, engine, monkeypatch):
    lab.sandbox = "docker"
    write_tasks(lab.folder / "tasks")
    lab.write("tasks/slow-agent/task.toml", "[agent]\ntimeout_sec = 5\n")
    for name, value in HOST_VARIABLES.items():
        monkeypatch.setenv(name, value)
    attempts = await lab.run_all({"harness": "oracle", "env": AGENT_ENV}, verifier={"env": VERIFIER_ENV})
    by_task = {each["task"]: each for each in attempts}
    assert {name: (each["outcome"], each["reason"]) for name, each in by_task.items() if each["reason"]} == {
        "slow-agent": ("limit", "reached its limit of 5 seconds")
    }
    assert {name: each["metrics"] or None for name, each in by_task.items()} == {
        name: example.solved for name, example in EXAMPLES.items()
    }
    assert [by_task[name]["score"] for name in ("old-spellings", "json-before-text", "planted-reward")] == [
        0.75,
        0.5,
        None,
    ]
    assert (list(by_task["old-spellings"]["files"]), list(by_task["prebuilt"]["files"])) == (
        ["total.txt"],
        ["copy.csv"],
    )
    assert [by_task[name]["settings"]["verifier"] for name in ("users", "separate")] == ["shared", "separate"]
    assert b"${LEDGER_TOKEN}" in stored_bytes(lab)
    assert HOST_VARIABLES["LEDGER_TOKEN"].encode() not in stored_bytes(lab)


async def test_only_a_clear_reward_is_a_score(lab):
    cases = [
        ("reward.txt", " 0.25\r\n", 0.25, "reward is 0.25"),
        ("reward.json", '{"speed": 0, "accuracy": 0.5}', 0.25, "the mean of speed, accuracy"),
        ("reward.txt", "", None, "should hold one finite number"),
        ("reward.json", '{"reward": "1"}', None, "each with a finite number"),
        ("reward.json", '{"reward": 1e999}', None, "each with a finite number"),
        ("reward.txt", "7", None, "outside 0 to 1"),
        ("notes.txt", "1", None, "wrote no reward"),
    ]
    for number, (name, content, *_) in enumerate(cases):
        test = script(f"cp /tests/given /logs/verifier/{name}")
        harbor_task(lab, test, name=f"case-{number}", files={"tests/given": content})
    for attempt, (*_, score, said) in zip(await lab.run_all("nop"), cases, strict=True):
        assert (attempt["outcome"], attempt["score"]) == ("completed", score)
        assert said in reason(attempt)
        assert "shared verifier" in reason(attempt)


async def test_a_rubric_added_later_grades_the_same_attempt_beside_its_reward(lab):
    harbor_task(lab, script("cp answer /logs/verifier/reward.txt; echo scrap >by-verifier"))
    agent = "$ echo 0.5 >answer; echo done"
    before = await lab.run(agent)
    lab.write("tasks/task/rubric.yaml", yaml.safe_dump({"criteria": [SAYS_DONE | {"dimension": "workflow"}]}))
    after = await lab.run(agent)
    assert (after["id"], len(after["tries"]), list(after["files"])) == (before["id"], 1, ["answer"])
    assert (statuses(after), after["score"], after["metrics"]) == (
        {"reward": "partial", "done": "met"},
        0.75,
        {"reward": 0.5},
    )


async def test_criteria_choose_among_the_rewards_of_one_run(lab):
    criteria = [
        {"id": name, "text": name, "check": {"type": "verifier", "reward": name, "range": ends}}
        for name, ends in {"rows": [0, 10], "errors": [4, 0]}.items()
    ]
    test = script("""echo '{"rows": 5, "errors": 1}' >/logs/verifier/reward.json; echo $RANDOM$RANDOM""")
    harbor_task(lab, test, SEPARATE, files={"rubric.yaml": yaml.safe_dump({"criteria": criteria})})
    rows, errors = (await lab.run("nop"))["verdicts"]
    assert (rows["credit"], errors["credit"], rows["evidence"]) == (0.5, 0.75, errors["evidence"])


@pytest.mark.parametrize(("toml", "is_same_attempt"), [(SEPARATE, True), ("", False)], ids=["separate", "shared"])
async def test_only_a_separate_verifier_can_run_again_from_the_record(lab, toml, is_same_attempt):
    harbor_task(lab, COPIES_THE_ANSWER, toml)
    before = await lab.run("$ echo 1 >answer")
    harbor_task(lab, script("test -s answer && echo 0.5 >/logs/verifier/reward.txt"), toml)
    after = await lab.run("$ echo 1 >answer")
    assert (before["score"], after["score"], len(after["tries"])) == (1, 0.5, 1)
    assert (before["id"] == after["id"]) == is_same_attempt


async def test_a_verifier_reads_the_trajectory(lab):
    test = facts(seen="grep -q 'echo walked' /logs/agent/trajectory.json")
    harbor_task(lab, test, name="shared")
    harbor_task(lab, test, SEPARATE.replace("/workspace", "/logs/agent/trajectory.json"), name="separate")
    assert [each["score"] for each in await lab.run_all("$ echo walked")] == [1, 1]


async def test_a_link_from_the_logs_to_the_host_is_not_followed(lab):
    secret = lab.write("private/reward.txt", "1")
    toml = SEPARATE.replace("/workspace", "/workspace/link/reward.txt")
    harbor_task(lab, script("true"), toml)
    attempt = await lab.run(
        f"$ ln -s {secret.parent} link; rmdir /logs/artifacts; ln -s {secret.parent} /logs/artifacts"
    )
    assert attempt["outcome"] == "completed"
    assert not [path for path in attempt["artifacts"] if path.startswith("/")]


async def test_a_sandbox_that_never_gets_healthy_is_an_error(lab):
    toml = '[environment.healthcheck]\ncommand = "echo no ledger; false"\nretries = 2\ninterval_sec = 0\n'
    harbor_task(lab, COPIES_THE_ANSWER, toml)
    attempt = await lab.run("nop")
    assert attempt["outcome"] == "error"
    assert attempt["reason"].endswith("failed 2 times. no ledger")


async def test_each_phase_has_its_own_network_in_one_container(lab, engine):
    lab.sandbox = "docker"
    toml = (
        '[environment.healthcheck]\ncommand = "ls /sys/class/net >/tmp/start"\n[agent]\nnetwork_mode = "no-network"\n'
    )
    test = facts(
        start="grep eth /tmp/start", agent="grep lo /tmp/agent && ! grep eth /tmp/agent", own="ls /sys/class/net/eth*"
    )
    harbor_task(lab, test, toml, files={"environment/Dockerfile": dockerfile("WORKDIR /app")})
    assert (await lab.run("$ ls /sys/class/net >/tmp/agent"))["metrics"] == {"start": 1, "agent": 1, "own": 1}


async def test_a_shared_verifiers_model_is_judge_spend_and_its_outage_is_not_the_agents(lab, provider):
    harbor_task(lab, ASKS_ITS_MODEL, '[verifier.env]\nJUDGE_KEY = "${OPENAI_API_KEY}"\n')
    provider.script = in_turn(failing(503), Reply(message="0.5"))
    settings = {"verifier": {"model": "m"}, "retries": {"calls": 0, "attempts": 0}}
    assert (await lab.run("nop", **settings))["outcome"] == "error"
    assert (await lab.run("nop", **settings))["metrics"] == {"reward": 0.5, "unavailable_verdicts": 0}
    assert lab.store.spend("test").judges.known_usd == pytest.approx(provider.tally_usd)


async def test_grading_again_finds_the_same_verifier_with_or_without_the_tasks_folder(lab, provider):
    harbor_task(lab, ASKS_ITS_MODEL, SEPARATE)
    provider.script = in_turn(Reply(message="0.5"))
    settings = {"verifier": {"model": "m", "env": {"JUDGE_KEY": "${OPENAI_API_KEY}"}}}
    assert (await lab.run("nop", **settings))["score"] == 0.5
    (planned,) = lab.plan("nop", **settings).tasks
    (read_again,) = plan_regrading(lab.store, "test", None, lab.location).tasks
    shutil.rmtree(lab.folder / "tasks")
    (stored,) = plan_regrading(lab.store, "test", None, lab.location).tasks
    assert (planned.verifier, planned.rubric) == (read_again.verifier, read_again.rubric)
    assert (planned.verifier, planned.rubric) == (stored.verifier, stored.rubric)


async def test_a_verifiers_user_that_the_image_lacks_is_found_before_the_agent_runs(lab, provider, engine):
    lab.sandbox = "docker"
    harbor_task(lab, COPIES_THE_ANSWER, '[verifier]\nuser = "nobody-here"\n')
    attempt = await lab.run("terminus")
    assert (attempt["outcome"], provider.conversations) == ("error", [])
    assert "nobody-here" in attempt["reason"]


async def test_a_server_that_an_entry_point_starts_in_the_background_is_up_for_the_agent(lab, engine):
    lab.sandbox = "docker"
    start = script("(for _ in {1..50000}; do :; done; touch /tmp/up; sleep infinity) &", 'exec "$@"')
    image = dockerfile("WORKDIR /workspace", "COPY start.sh /", 'ENTRYPOINT ["bash", "/start.sh"]')
    harbor_task(lab, COPIES_THE_ANSWER, files={"environment/Dockerfile": image, "environment/start.sh": start})
    assert (await lab.run("$ test -e /tmp/up && echo 1 >answer"))["score"] == 1
