"""Multi-step Harbor tasks."""

import pytest
import yaml

from benchmarks.harbor_tasks import dockerfile, facts, script, write_files
from tests.adapters.test_harbor import reason
from tests.lab import CHECKOUT, commands
from tests.provider import failing, in_turn, runs
from tieout.adapters.tasks.task_folder import load_task
from tieout.domain.errors import BadInput

NAMES = ("draft", "check", "send")
COPIES_THE_ANSWER = script("cp answer /logs/verifier/reward.txt")


@pytest.fixture
def lab(lab, engine):
    lab.sandbox = "docker"
    return lab


def stepped(lab, name="task", top="", tables=("", "", ""), files=None):
    """Unless `files` has other tests, each step's reward is what the file `answer` then holds."""
    steps = dict(zip(NAMES, tables, strict=False))
    toml = "".join(f'\n[[steps]]\nname = "{step}"\n{table}' for step, table in steps.items())
    own = {f"steps/{step}/instruction.md": f"Now {step} the memo." for step in steps}
    own |= {"task.toml": f'environment.network_mode = "no-network"\n{top}{toml}', "tests/test.sh": COPIES_THE_ANSWER}
    write_files(lab.folder / "tasks" / name, own | (files or {}))
    return lab.folder / "tasks" / name


def earning(*rewards):
    return {
        f"steps/{step}/solution/solve.sh": script(f"echo {reward} >answer")
        for step, reward in zip(NAMES, rewards, strict=False)
    }


async def test_the_reward_follows_the_strategy_and_the_early_stops(lab):
    final, gated = 'multi_step_reward_strategy = "final"', ("min_reward = 1", "min_reward = 0.6", "")
    keyed = {"steps/draft/tests/test.sh": script("""echo '{"reward": 1, "style": 0.75}' >/logs/verifier/reward.json""")}
    stepped(lab, "mean", files=earning(1, 0.5, 0) | keyed)
    stepped(lab, "final", final, files=earning(1, 0.5, 0.25))
    stepped(lab, "stopped", tables=gated, files=earning(1, 0.5, 0))
    stepped(lab, "missing-key", final, ("min_reward = {style = 0}", ""), earning(0.75, 0))
    stepped(lab, "no-reward", files=earning(1, "none", 1))
    attempts = {each["task"]: each for each in await lab.run_all("oracle")}
    assert {name: (each["outcome"], each["score"]) for name, each in attempts.items()} == {
        "mean": ("completed", 0.5),
        "final": ("completed", 0.25),
        "stopped": ("completed", 0.75),
        "missing-key": ("completed", 0.75),
        "no-reward": ("completed", None),
    }
    assert attempts["mean"]["metrics"]["style"] == 0.25
    assert attempts["stopped"]["metrics"] == {"reward": 0.75, "draft/reward": 1, "check/reward": 0.5}
    assert reason(attempts["stopped"]).endswith("'check' fell short of its min_reward, so these did not run: send")
    assert "step 'check': reward.txt should hold" in reason(attempts["no-reward"])
    assert [len(commands(attempts[name])) for name in ("final", "stopped", "no-reward")] == [3, 2, 2]


async def test_a_step_has_its_own_files_and_none_of_the_tests_before_it(lab):
    second = """
verifier = {env.WHO = "step", user = "root"}
healthcheck = {command = "test -f made-by-setup", retries = 1}
artifacts = ["/workspace/seen"]
"""
    files = {
        "tests/shared.txt": "task",
        "steps/draft/tests/test.sh": facts(early="test ! -e rates", scrap="echo 1 >made-by-tests"),
        "steps/draft/tests/key.txt": "41.2",
        "steps/check/tests/shared.txt": "step",
        "steps/check/tests/test.sh": facts(laid="grep step /tests/shared.txt", env='test "$WHO $DESK" = "step credit"'),
        "steps/check/workdir/rates/sofr.csv": "4.3",
        "steps/check/workdir/setup.sh": 'touch made-by-setup\r\nrm "$0"\r\n',
    }
    stepped(lab, top='verifier.env = {WHO = "task", DESK = "credit"}', tables=("", second), files=files)
    early, late = "touch memo /logs/artifacts/old", "find /tests /logs -type f >seen; touch rates/new"
    attempt = await lab.run(f"$ if grep -q draft; then {early}; else {late}; fi")
    assert (attempt["outcome"], attempt["reason"]) == ("completed", None)
    assert {name: value for name, value in attempt["metrics"].items() if "/" in name} == dict.fromkeys(
        ("draft/early", "draft/scrap", "check/laid", "check/env"), 1
    )
    assert (sorted(attempt["files"]), lab.file(attempt, "seen")) == (
        ["memo", "rates/new", "seen"],
        b"/logs/artifacts/old\n",
    )
    assert {"steps/draft/logs/artifacts/old", "steps/check/workspace/seen"} <= {*attempt["artifacts"]}


@pytest.mark.parametrize(("harness", "api"), [("claude-code", "messages"), ("terminus", "chat")])
async def test_each_step_is_a_new_conversation_in_one_trajectory(lab, harness, api):
    image = dockerfile("RUN useradd -m writer && useradd -m reviewer && mkdir -m 777 /app", "WORKDIR /app")
    users = ('agent.user = "writer"', 'agent.user = "reviewer"')
    stepped(lab, tables=users, files={"environment/Dockerfile": image})
    first = runs("echo 1 >answer; (setsid sleep 600 >/dev/null 2>&1 & echo $! >server)", final="Drafted.")
    seen = "$(stat -c %U /proc/$(cat server)) $(id -un)"
    second = runs(f'test "{seen}" = "writer reviewer" && unlink answer && echo 0.5 >answer', final="Checked.")
    lab.provider.script = lambda conversation: (first if "Now draft" in conversation.text else second)(conversation)
    attempt = await lab.run(harness, model=lab.model(api))
    assert (attempt["outcome"], attempt["score"], attempt["final_message"]) == ("completed", 0.75, "Checked.")
    told = [step["message"] for step in attempt["steps"] if step["source"] == "user" and "the memo" in step["message"]]
    assert [("Now draft" in each, "Now check" in each) for each in told] == [(True, False), (False, True)]
    assert (len(attempt["tries"]), len(commands(attempt))) == (1, 2)
    assert lab.store.spend("test").total.known_usd == pytest.approx(lab.provider.tally_usd)


async def test_an_agent_that_runs_out_is_still_scored_on_every_step(lab):
    stepped(lab, tables=("", ""), files={"steps/check/tests/test.sh": facts(reward="test -e checked")})
    lab.provider.script = runs("echo 1 >answer")
    attempt = await lab.run("tools", limits={"turns": 1})
    assert (attempt["outcome"], attempt["reason"]) == ("limit", "step 'draft': reached its limit of 1 turns")
    assert (attempt["score"], len(lab.provider.conversations)) == (0.5, 1)


async def test_a_step_that_runs_out_of_time_is_followed_by_the_next(lab):
    stepped(lab, tables=("agent.timeout_sec = 1", ""), files={"steps/draft/workdir/answer": "0"})
    attempt = await lab.run("$ if grep -q draft; then sleep 600; fi; sleep 1.5; echo 1 >answer")
    assert (attempt["reason"], attempt["score"]) == ("step 'draft': reached its limit of 1 seconds", 0.5)


async def test_an_outage_in_a_later_step_is_an_error(lab):
    stepped(lab)
    lab.provider.script = in_turn(*[runs("echo 1 >answer")] * 2, failing(503))
    attempt = await lab.run("tools", retries={"calls": 0, "attempts": 0})
    assert (attempt["outcome"], attempt["score"], attempt["reason"][:13]) == ("error", None, "step 'check':")


async def test_a_failed_setup_gives_no_score(lab):
    for step in NAMES[:2]:
        stepped(lab, step, files=earning(1, 1, 1) | {f"steps/{step}/workdir/setup.sh": "echo no ledger; exit 4"})
    later, first = await lab.run_all("oracle")
    assert (first["outcome"], first["reason"]) == ("error", "step 'draft': setup.sh exited with status 4. no ledger")
    assert (later["outcome"], later["score"], later["metrics"]) == ("completed", None, {"draft/reward": 1})
    assert "step 'check': setup.sh exited" in reason(later)


@pytest.mark.parametrize("harness", ["tools", "terminus"])
async def test_an_mcp_server_that_is_gone_in_a_later_step_costs_no_earlier_one(lab, harness):
    server = '{name = "prices", transport = "stdio", command = "python3", args = ["server.py", "stdio"]}'
    files = {"server.py": (CHECKOUT / "tests/mcp_server.py").read_text(), "prices.json": "{}"}
    files = {f"steps/draft/workdir/{name}": content for name, content in files.items()}
    stepped(lab, top=f"environment.mcp_servers = [{server}]", tables=("", ""), files=files)
    lab.provider.script = runs("echo 1 >answer; unlink server.py")
    attempt = await lab.run(harness)
    assert (attempt["outcome"], attempt["score"], attempt["metrics"]) == ("completed", None, {"draft/reward": 1})
    assert "step 'check': the MCP server 'prices' cannot be used" in reason(attempt)
    assert (len(attempt["tries"]), len(commands(attempt))) == (1, 1)


async def test_a_separate_verifier_can_stop_the_attempt_and_criteria_can_choose_a_step(lab):
    apart = 'min_reward = 1\nverifier.environment_mode = "separate"\nartifacts = ["/workspace/answer"]'
    files = earning(0.5, 1) | {"steps/draft/solution/solve.sh": script("echo 0.5 >answer; touch undeclared")}
    files["steps/draft/tests/test.sh"] = script("test ! -e undeclared && cp answer /logs/verifier/reward.txt")
    folder = stepped(lab, tables=(apart, ""), files=files)
    before = await lab.run("oracle")
    criteria = [{"id": step, "text": step, "check": {"type": "verifier", "step": step}} for step in NAMES[:2]]
    write_files(folder, {"rubric.yaml": yaml.safe_dump({"criteria": criteria})})
    after = await lab.run("oracle")
    assert (before["score"], after["score"], after["id"], len(after["tries"])) == (0.5, 0.25, before["id"], 1)


def test_what_a_step_runs_with_identifies_the_attempt(lab):
    def planned(**changes):
        stepped(lab, **changes)
        return lab.plan("nop").attempts[0].id

    first = planned()
    assert planned(top='multi_step_reward_strategy = "final"') == first
    others = [
        planned(tables=("min_reward = 1", "", "")),
        planned(tables=("", "agent.timeout_sec = 5", "")),
        planned(files={"steps/send/workdir/a.txt": "a"}),
        planned(files={"steps/send/tests/a.txt": "a"}),
    ]
    assert len({first, *others}) == 5


def test_what_steps_lack_is_named_before_a_run(lab):
    folder = stepped(lab, files=earning(1, 1))
    with pytest.raises(BadInput, match=r"steps/send/solution/solve\.sh does not exist"):
        lab.plan("oracle")
    with pytest.raises(BadInput, match="has steps, which only Docker can run"):
        lab.plan("nop", sandbox="bubblewrap")
    (folder / "tests/test.sh").unlink()
    with pytest.raises(BadInput, match=r"steps/draft has no tests/test\.sh"):
        load_task(folder)
    (folder / "steps/draft/instruction.md").unlink()
    with pytest.raises(BadInput, match=r"steps/draft has no instruction\.md"):
        load_task(folder)


@pytest.mark.parametrize("holder", ["environment", "tests"])
def test_a_steps_separate_verifier_is_refused_only_a_compose_file_that_it_would_run(lab, holder):
    services = "services: {db: {image: db}}"
    files = {f"{holder}/Dockerfile": "FROM x", f"{holder}/docker-compose.yaml": services}
    folder = stepped(lab, tables=('verifier.environment_mode = "separate"',), files=files)
    with pytest.raises(BadInput, match=rf"{holder}/docker-compose\.yaml: .* Add a .*steps/draft/tests/Dockerfile"):
        load_task(folder)
    write_files(folder, {"steps/draft/tests/Dockerfile": "FROM x"})
    assert load_task(folder).steps[0].verifier.environment.compose is None
    write_files(folder, {"steps/draft/tests/docker-compose.yaml": services})
    with pytest.raises(BadInput, match=r"draft/tests/docker-compose\.yaml: .* Remove it, or move its services"):
        load_task(folder)
