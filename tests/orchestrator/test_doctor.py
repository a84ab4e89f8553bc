"""`tieout doctor`, and the files in deploy/."""

import asyncio
import json
import re
import subprocess
from datetime import UTC, datetime

import pytest
import yaml

from tests.lab import CHECKOUT
from tests.provider import PRICE, failing
from tieout.adapters.scripted.conversation import use_tool
from tieout.domain.call import Call, Reply
from tieout.domain.model import Model
from tieout.domain.trajectory import Thread
from tieout.domain.usage import Usage
from tieout.orchestrator.doctor.calls import read_calls
from tieout.orchestrator.doctor.cluster import examine_cluster
from tieout.orchestrator.doctor.machine import examine_machine, examine_store


def fetches_the_code(conversation):
    model = conversation.request["model"]
    if model == "locked":
        return failing(401, "Incorrect API key.")(conversation)
    if model == "chatty":
        return Reply(message="I would rather not.")
    if conversation.turn:
        return conversation.finish(re.findall(r"\b[0-9a-f]{8}\b", conversation.inputs[-1].text)[-1])
    return use_tool("read_code") if "read_code" in conversation.tools else conversation.run("cat dataroom/code.txt")


def test_each_agent_and_judge_is_reported_whatever_is_wrong_with_the_others(lab):
    lab.provider.script = fetches_the_code
    lab.provider.usage = Usage(input=1000, cache_read=4000, output=100)
    models = {name: lab.model(id=f"openai/{name}") for name in ("good", "locked", "chatty")}
    models |= {"keyless": lab.model(api_key_env="NO_SUCH_KEY"), "unpriced": lab.model(price=None)}
    agents = [{"name": name, "harness": "tools", "model": name} for name in models]
    models["aside"] = lab.model(id="openai/locked", revision="2")
    agents.append({"name": "pair", "harness": "codex", "model": "good", "side_model": "aside"})
    lab.sweep(*agents, "nop", models=models, judge={"model": ["good", "locked"]}, budget_usd=5)
    done = lab.tieout("doctor", "sweep.yaml", "--format", "json", status=1)
    assert [done.stderr.count(words) for words in ("Sandbox:", "has no known price", "Sweep doctor:")] == [1, 1, 1]
    findings = json.loads(done.stdout)
    said = {(each["subject"], each["test"]): each["message"] for each in findings}
    failed = {(each["subject"], each["test"]) for each in findings if each["status"] == "failed"}

    remedies = {
        ("Agent locked", "episode"): "Check the key",
        ("Agent chatty", "episode"): "Check that the model calls tools",
        ("Agent keyless", "episode"): "export NO_SUCH_KEY=",
        ("Agent unpriced", "price"): "Give its `price`",
        ("Side model of pair", "episode"): "Check the key",
        ("Judge locked", "episode"): "Check the key",
    }
    assert failed == remedies.keys()
    assert [place for place, remedy in remedies.items() if remedy not in said[place]] == []
    for subject in ("Agent good", "Judge good"):
        assert said[subject, "episode"] == "used a tool and read its result, in 2 calls"
        assert said[subject, "caching"] == "8,000 of 10,000 tokens were read from the cache"
        assert said[subject, "price"].startswith("$0.0114, ")
    assert said["These episodes", "spend"] == "$0.0399 on 12 calls, 2 of them of unknown cost"
    assert not lab.location.folder.exists()


def test_an_episode_takes_none_of_the_changes_that_are_meant_for_the_sweeps_tasks(lab):
    lab.provider.script = fetches_the_code
    lab.task(files={"tests/rubric.json": json.dumps([{"criterion": "Says that it is done.", "weight": 1}])})
    (lab.folder / "tasks/task/rubric.yaml").unlink()
    lab.sweep("tools", every_task={"rubric": "tests/rubric.json", "extra_instructions": "Write a memo."})
    findings = lab.json("doctor", "sweep.yaml")
    assert [each["status"] for each in findings if each["test"] == "episode"] == ["ok"]
    assert "Write a memo." not in str(lab.provider.conversations[0].request)


@pytest.mark.parametrize(
    ("call", "search", "test", "status", "words"),
    [
        ({"dropped": ("effort",)}, False, "parameters", "warning", "dropped effort"),
        ({"usage": None}, False, "usage", "warning", "2 of 2 replies gave none"),
        ({"usage": Usage(searches=1), "cost_usd": None}, True, "price", "warning", "no rate for search"),
        ({}, False, "caching", "warning", "no token was read"),
        ({}, True, "search", "warning", "reported none"),
        ({"usage": Usage(searches=1)}, True, "search", "ok", "ran 2"),
        ({"usage": Usage(searches=1)}, False, "search", "failed", "off, but"),
        ({"removed": ("web_search",)}, False, "search", "ok", "removed web_search"),
    ],
)
def test_what_calls_show(call, search, test, status, words):
    usual = {"status": "answered", "usage": Usage(input=9), "cost_usd": 0.1, "started": datetime.now(UTC)}
    calls = [Call(id="1", model="m", api="chat", thread=Thread(), **usual | call)] * 2
    found, message = read_calls(Model(id="openai/m", price=PRICE), calls, False, search)[test]
    assert found == status
    assert words in message


async def test_a_working_sandbox_is_found_to_reach_its_gateway(lab, sandbox):
    findings = await asyncio.to_thread(examine_machine, "here", lab.sandbox)
    assert "failed" not in {each.status for each in findings}
    assert (findings[-3].test, findings[-3].status) == ("readers", "ok")
    assert (findings[-2].test, "reaches its gateway" in findings[-2].message) == (lab.sandbox, True)
    assert (findings[-1].test, findings[-1].status, "nft" in findings[-1].message) == ("network", "ok", True)


def test_one_sandbox_is_enough_unless_another_was_asked_for(lab):
    env = {"DOCKER_HOST": f"unix://{lab.folder}/absent.sock"}
    said = lab.tieout("doctor", env=env).stdout
    assert re.search(r"warning +docker +no Docker engine answers. Start", said)
    assert re.search(r"ok +ray +starts on loopback", said)
    lab.sweep("nop", sandbox="auto")
    asked = lab.tieout("doctor", "sweep.yaml", "-e", "docker", env=env, status=1)
    assert re.search(r"failed +docker +no Docker engine answers. Start", asked.stdout)


def test_a_machine_that_lacks_a_part_is_told_what_to_do(lab, monkeypatch):
    monkeypatch.setenv("TIEOUT_STORE", str(lab.write("a file", "") / "store"))
    assert examine_store("here").message.endswith("is not a folder that you may write in. Set TIEOUT_STORE.")
    (refused,) = examine_cluster("http://head", "auto")
    assert (refused.status, "Give HOST:PORT" in refused.message) == ("failed", True)
    monkeypatch.setenv("PATH", str(lab.folder))
    last = examine_machine("here", "bubblewrap")[-1]
    assert (last.status, "apt-get install bash socat tmux" in last.message) == ("failed", True)


def test_the_compose_file_has_no_password_and_publishes_only_on_loopback():
    services = yaml.safe_load((CHECKOUT / "deploy/compose.yaml").read_text())["services"]
    printed = [subprocess.check_output([CHECKOUT / "deploy/new-secrets"], text=True) for _ in range(2)]
    names = set(re.findall(r"(\w+)=[0-9a-f]{64}\n", printed[0]))
    assert not set(printed[0].split()) & set(printed[1].split())
    variables = [each for service in services.values() for each in service["environment"].items()]
    secret = [value for name, value in variables if re.search("TOKEN|PASSWORD|SECRET", name)]
    assert {re.fullmatch(r"\$\{(\w+):\?.*\}", value)[1] for value in secret} == names
    assert [port for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1:8787:8787"]
    assert {services[name]["environment"]["RAY_AUTH_MODE"] for name in ("head", "worker")} == {"token"}
    assert set(services["worker"]["environment"]) == {"RAY_AUTH_MODE", "RAY_AUTH_TOKEN"}


def test_every_kubernetes_pod_takes_rays_token_from_a_secret():
    cluster, _ = yaml.safe_load_all((CHECKOUT / "deploy/kuberay.yaml").read_text())
    assert cluster["spec"]["headGroupSpec"]["serviceType"] == "ClusterIP"
    for group in (cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]):
        variables = {each["name"]: each for each in group["template"]["spec"]["containers"][0]["env"]}
        assert variables["RAY_AUTH_MODE"]["value"] == "token"
        assert "secretKeyRef" in variables["RAY_AUTH_TOKEN"]["valueFrom"]
