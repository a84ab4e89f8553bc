"""A task's MCP servers, on each transport and under each harness."""

import json

import pytest

from benchmarks.harbor_tasks import dockerfile
from tests import mcp_server
from tests.adapters.test_tools import results
from tests.lab import CHECKOUT, commands
from tests.provider import in_turn, runs
from tieout.adapters.scripted.conversation import use_tool
from tieout.domain.call import Reply

SERVER = {"server.py": (CHECKOUT / "tests/mcp_server.py").read_text(), "prices.json": '{"ACME": 41.25}'}
# Only the user `keeper` can read the prices, and the agent becomes that user only through a set-uid program.
IMAGE = {
    "Dockerfile": dockerfile(
        "USER root",
        "COPY . /opt/prices",
        "RUN useradd keeper && useradd agent && cd /opt/prices && chown keeper prices.json && chmod 600 prices.json",
        "RUN cd /opt/prices && cp /usr/bin/env as-keeper && chown keeper as-keeper && chmod u+s as-keeper",
        'ENTRYPOINT ["sh", "/opt/prices/start.sh"]',
    ),
    "start.sh": """
echo 127.0.0.1 prices.test >>/etc/hosts
python3 /opt/prices/server.py streamable-http 8001 &
python3 /opt/prices/server.py sse 8002 &
exec "$@"
""",
}
ON_EACH_TRANSPORT = """
agent.user = "agent"
[[environment.mcp_servers]]
name = "piped"
transport = "stdio"
command = "/opt/prices/as-keeper"
args = ["python3", "/opt/prices/server.py", "stdio"]
[[environment.mcp_servers]]
name = "posted"
transport = "streamable-http"
url = "http://prices.test:8001/mcp"
headers = {Authorization = "Bearer ${DESK_TOKEN}"}
[[environment.mcp_servers]]
name = "streamed"
transport = "sse"
url = "http://prices.test:8002/sse"
headers = {Authorization = "Bearer ${DESK_TOKEN}"}
"""
TRANSPORTS = {"piped": "stdio", "posted": "streamable-http", "streamed": "sse"}
PIPED = '{name = "piped", transport = "stdio", command = "python3", args = ["dataroom/server.py", "stdio"]}'


def quote(server, harness):
    if harness == "terminus":
        return lambda conversation: conversation.run(f"""mcp-tools call {server} quote '{{"ticker": "ACME"}}'""")
    name = {"opencode": f"{server}_quote", "codex": f"mcp__{server}.quote"}.get(harness, f"mcp__{server}__quote")
    return use_tool(name, ticker="ACME")


def task_with(lab, server, **files):
    given = {f"dataroom/{name}": content for name, content in SERVER.items()}
    lab.task(files=given | {"task.toml": f'[environment]\nenv.PAGED = "1"\nmcp_servers = [{server}]'} | files)


@pytest.mark.parametrize(
    ("harness", "api"),
    [
        ("claude-code", "messages"),
        ("codex", "responses"),
        ("opencode", "chat"),
        ("terminus", "chat"),
        ("tools", "chat"),
    ],
)
async def test_a_harness_keeps_a_session_with_a_server_on_each_transport(lab, engine, monkeypatch, harness, api):
    lab.sandbox = "docker"
    token = mcp_server.KEY.removeprefix("Bearer ")
    monkeypatch.setenv("DESK_TOKEN", token)
    image = {f"environment/{name}": content for name, content in (SERVER | IMAGE).items()}
    lab.task(files=image | {"task.toml": ON_EACH_TRANSPORT})
    # opencode takes seconds over each turn, and its sessions are its own work.
    rounds = [1] if harness == "opencode" else [1, 2]
    lab.provider.script = in_turn(
        *(quote(server, harness) for _ in rounds for server in TRANSPORTS),
        lambda conversation: conversation.run("cat /opt/prices/prices.json"),
        lambda conversation: conversation.finish("done"),
    )
    attempt = await lab.run(harness, model=lab.model(api))
    assert (attempt["outcome"], attempt["reason"]) == ("completed", None)
    expected = [f"41.25 over {each}, call {number}" for number in rounds for each in TRANSPORTS.values()]
    for result, part in zip(results(attempt), [*expected, "Permission denied"], strict=True):
        assert part in result
    assert token not in json.dumps([each.request for each in lab.provider.conversations])


@pytest.mark.parametrize("harness", ["claude-code", "tools"])
async def test_a_server_that_will_not_start_is_an_error_and_costs_nothing(lab, harness):
    task_with(lab, PIPED, **{"dataroom/server.py": "raise SystemExit('no ledger')"})
    attempt = await lab.run(harness)
    assert (attempt["outcome"], lab.provider.conversations) == ("error", [])
    assert attempt["reason"] == "the MCP server 'piped' cannot be used: it exited with status 1. no ledger"


async def test_a_server_is_looked_for_in_the_sandbox_and_not_on_this_machine(lab, monkeypatch):
    monkeypatch.setattr("tieout.adapters.mcp.client.LISTENING_SECONDS", 0)
    task_with(lab, f'{{name = "host", transport = "http", url = "{lab.provider.url}/mcp"}}')
    attempt = await lab.run("tools")
    assert attempt["outcome"] == "error"
    assert attempt["reason"].endswith("Connection refused")


async def test_tools_is_told_of_failures_and_starts_a_server_again(lab):
    task_with(lab, PIPED)
    lab.provider.script = in_turn(
        use_tool("mcp__piped__quote", ticker="NONE"),
        use_tool("mcp__piped__halt"),
        quote("piped", "tools"),
        Reply(message="done"),
    )
    assert results(await lab.run("tools")) == [
        "Error: no such ticker",
        "Error: the MCP server piped: it exited with status 3.",
        "41.25 over stdio, call 1",
    ]


async def test_the_command_lists_tools_and_explains_mistakes(lab):
    task_with(lab, PIPED)
    expected = {
        "mcp-tools list piped quote": '"required": ["ticker"]',
        "mcp-tools call other quote; echo status$?": "The servers are: piped.\nstatus1",
        "mcp-tools call piped quote '{ticker'": "not valid JSON",
        """mcp-tools call piped quote '{"ticker": "ACME", "seconds": 1}'""": "41.25",
        "mcp-tools": "mcp-tools call SERVER TOOL",
    }
    lab.provider.script = runs(*expected)
    shown = commands(await lab.run("terminus"))
    assert [line for line, part in expected.items() if part not in shown[line]] == []
    assert "- piped: halt, quote" in lab.provider.conversations[0].text
