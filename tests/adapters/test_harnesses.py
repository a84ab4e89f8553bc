"""The real harnesses, in real sandboxes. Only the model is scripted."""

import json

import pytest

from tests.lab import calls, commands, statuses
from tests.provider import failing, in_turn, runs, slowly
from tieout.adapters.harnesses.claude_code import ClaudeCode
from tieout.adapters.harnesses.codex import Codex
from tieout.adapters.harnesses.gemini_cli import GeminiCli
from tieout.adapters.harnesses.opencode import Opencode
from tieout.adapters.harnesses.terminus_2.agent import HARBOR_VERSION
from tieout.adapters.scripted.conversation import use_tool
from tieout.domain.call import Reply
from tieout.domain.usage import Usage
from tieout.sandboxes.cache import default_cache

OWN_API = {"claude-code": "messages", "codex": "responses", "terminus": "chat"}
VERSIONS = {each.name: each.pinned_version for each in (ClaudeCode, Codex, GeminiCli, Opencode)}
VERSIONS |= {"terminus": "1", "terminus-2": HARBOR_VERSION, "tools": "1"}
NATIVE = ["claude-code", "codex"]
WORK = ["cat dataroom/qoe.csv", "python3 -c 'print(36.4 + 4.8)' | tee answer.txt", "echo caf\u00e9 >&2; false"]
CRITERIA = [
    {"id": "read", "dimension": "workflow", "text": "Reads.", "check": {"type": "read", "source": "qoe.csv"}},
    {"id": "ran", "dimension": "workflow", "text": "Computes.", "check": {"type": "ran", "text": "python3"}},
    {"id": "sum", "text": "Adds up.", "check": {"type": "number", "file": "answer.txt", "expected": 41.2}},
]
MCP_SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    results = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "kb", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "lookup", "description": "Looks up.", "inputSchema": {"type": "object"}}]},
    }
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})}))
        sys.stdout.flush()
"""
EXTRAS = {
    "dataroom/kb.py": MCP_SERVER,
    "dataroom/skills/tie-out/SKILL.md": "---\nname: tie-out\ndescription: Ties figures to sources.\n---\nDo so.\n",
    "task.toml": """
[environment]
skills_dir = "/workspace/dataroom/skills"
mcp_servers = [{name = "kb", transport = "stdio", command = "python3", args = ["/workspace/dataroom/kb.py"]}]
""",
}
SET_UP = ["Looks up.", "Ties figures to sources."]
LISTED = ["kb (stdio): python3 /workspace/dataroom/kb.py", "/workspace/dataroom/skills"]
ASKING, SEARCHING = (
    {"AskUserQuestion", "request_user_input", "ask_user"},
    {"WebSearch", "web_search", "google_web_search"},
)


def offered(request):
    tools = [each for tool in request.get("tools", ()) for each in tool.get("functionDeclarations", [tool])]
    return {tool.get("name") or tool["type"] for tool in tools}


async def assert_whole_episode(lab, harness, model, files=None):
    lab.task(criteria=CRITERIA, files={"dataroom/qoe.csv": "item,amount\nReported EBITDA,36.4\n"} | (files or {}))
    lab.provider.script = runs(*WORK, final="EBITDA is $41.2m.")
    attempt = await lab.run(harness, model=model)
    assert (attempt["outcome"], attempt["reason"]) == ("completed", None)
    ran = commands(attempt)
    assert list(ran) == WORK
    for command, output in zip(WORK, ["Reported EBITDA,36.4", "41.199999", "caf\u00e9"], strict=True):
        assert output in ran[command].replace(command, "")
    assert attempt["final_message"] == "EBITDA is $41.2m."
    assert list(attempt["files"]) == ["answer.txt"]
    assert attempt["score"] == 1
    assert attempt["settings"]["harness_version"] == VERSIONS[harness]
    assert len(calls(attempt)) == len(lab.provider.conversations)
    assert attempt["cost_usd"] == pytest.approx(lab.provider.tally_usd, rel=1e-9)
    assert lab.provider.tally_usd > 0
    assert sum("Do the work." in step["message"] for step in attempt["steps"]) == 1
    thoughts = [step["reasoning"] or step["message"] for step in attempt["steps"] if step["tool_calls"]]
    assert all(f"Thought {number}" in thought for number, thought in enumerate(thoughts, 1))
    return attempt


@pytest.mark.parametrize(
    ("harness", "api", "told"),
    [
        ("claude-code", "messages", SET_UP),
        ("codex", "responses", SET_UP),
        ("gemini-cli", "gemini", SET_UP),
        ("opencode", "responses", SET_UP),
        ("terminus", "chat", LISTED),
        ("terminus-2", "chat", ["/workspace/dataroom/kb.py", "Ties figures to sources."]),
        ("tools", "messages", ["mcp__kb__lookup", "/workspace/dataroom/skills"]),
    ],
)
async def test_a_harness_gets_the_tasks_servers_and_skills_and_all_that_it_does_is_recorded(lab, harness, api, told):
    await assert_whole_episode(lab, harness, lab.model(api), EXTRAS)
    assert {each.api for each in lab.provider.conversations} == {api}
    first = lab.provider.conversations[0].request
    assert [each for each in told if each not in json.dumps(first)] == []
    assert not offered(first) & (ASKING | SEARCHING)


@pytest.mark.parametrize(
    ("harness", "api"), [("claude-code", "chat"), ("claude-code", "responses"), ("tools", "responses")]
)
async def test_the_other_translations(lab, harness, api):
    await assert_whole_episode(lab, harness, lab.model(api))
    assert {each.api for each in lab.provider.conversations} == {api}


async def test_opencode_searches_delegates_and_compacts_in_an_image_with_only_a_shell(lab, busybox):
    lab.sandbox = "docker"
    lab.task(files={"environment/Dockerfile": f"FROM {busybox}\nUSER 1234\n", "dataroom/a.txt": "figure 41.2\n"})
    work = "echo user$(id -u) ${npm_config_offline-online}"
    main = in_turn(
        use_tool("grep", pattern="figure"),
        use_tool("task", description="Check", prompt="Check the sums.", subagent_type="general"),
        Reply(message="done"),
    )

    def script(conversation):
        lab.provider.usage = Usage(input=195_000 if len(lab.provider.conversations) == 2 else 100, output=10)
        if not conversation.tools:
            return Reply(message="SUMMARY-OF-WORK")
        return (main if "task" in conversation.tools else runs(work))(conversation)

    lab.provider.script = script
    model = lab.model("messages", id="anthropic/claude-sonnet-4-6", context_window=200_000)
    attempt = await lab.run({"harness": "opencode", "model": "m", "effort": "low"}, model=model, limits={"turns": 3})
    assert (attempt["outcome"], attempt["final_message"], attempt["files"]) == ("completed", "done", {})
    replies = [step for step in attempt["steps"] if step["source"] == "agent"]
    threads = [step["thread"]["purpose"] if step["thread"]["name"] == "main" else "sub" for step in replies]
    assert threads == ["work", "work", "sub", "sub", "compaction", "work"]
    assert "figure 41.2" in replies[0]["tool_calls"][0]["result"]
    assert "user1234 online" in commands(attempt)[work]
    assert attempt["cost_usd"] == pytest.approx(lab.provider.tally_usd)
    first = lab.provider.conversations[0]
    assert first.request["output_config"]["effort"] == "low"
    assert not first.tools.keys() & {"question", "webfetch", "websearch"}


async def test_terminus_2_summarises_a_full_context_in_an_image_with_only_a_shell(lab, busybox):
    lab.sandbox = "docker"
    lab.task(files={"environment/Dockerfile": f"FROM {busybox}\nUSER 1234\n"})
    too_long = failing(400, "This model's maximum context length is 8192 tokens.")
    asides = [Reply(message=each) for each in ("A summary.", "A question?", "An answer.")]
    lab.provider.script = in_turn(runs("echo user$(id -u)"), too_long, *asides, runs())
    attempt = await lab.run({"harness": "terminus-2", "model": "m", "effort": "low"}, limits={"turns": 3})
    assert (attempt["outcome"], attempt["final_message"]) == ("completed", "All done.")
    assert "user1234" in commands(attempt)["echo user$(id -u)"]
    replies = [step["thread"]["purpose"] for step in attempt["steps"] if step["source"] == "agent"]
    assert replies == ["work", "compaction", "compaction", "compaction", "work", "work"]
    assert attempt["cost_usd"] == pytest.approx(lab.provider.tally_usd)
    assert {each.request["reasoning_effort"] for each in lab.provider.conversations} == {"low"}


async def test_codex_on_anthropic_keeps_signed_thinking_and_asks_for_caching(lab):
    await assert_whole_episode(lab, "codex", lab.model("messages", id="anthropic/claude-sonnet-4-6"))
    last = lab.provider.conversations[-1].request
    blocks = [block for message in last["messages"] for block in message["content"] if block["type"] == "thinking"]
    assert [block["thinking"] for block in blocks] == ["Thought 1", "Thought 2", "Thought 3"]
    assert all(block["signature"].startswith("signed_") for block in blocks)
    assert last["messages"][-1]["content"][-1]["cache_control"] == {"type": "ephemeral"}


async def test_commands_inside_code_mode_are_recorded(lab):
    attempt = await assert_whole_episode(lab, "codex", lab.model("chat", id="openai/gpt-6-sol"))
    outer, inner = next(step["tool_calls"] for step in attempt["steps"] if step["tool_calls"])
    assert (outer["kind"], inner["kind"], inner["parent"]) == ("code", "shell", outer["id"])


async def test_code_mode_shows_what_the_program_did_not_print_on_every_thread(lab):
    patch = json.dumps("*** Begin Patch\n*** Add File: memo.md\n+Leverage is 4.5x\n*** End Patch\n")
    main = in_turn(
        use_tool("exec", input=f'await tools.exec_command({{cmd: "seq 6000"}}); await tools.apply_patch({patch})'),
        use_tool("collaboration.spawn_agent", task_name="helper", message="Check it.", fork_turns="none"),
        use_tool("collaboration.wait_agent"),
        Reply(message="done"),
    )
    lab.provider.script = lambda each: (runs("echo sub$((1+1))") if "x-openai-subagent" in each.headers else main)(each)
    attempt = await lab.run("codex", model=lab.model("responses", id="openai/gpt-6-sol"))
    assert commands(attempt)["seq 6000"].endswith("\n".join(map(str, range(1, 6001))) + "\n")
    assert "sub2" in commands(attempt)["echo sub$((1+1))"]
    (write,) = [call for step in attempt["steps"] for call in step["tool_calls"] if call["kind"] == "write"]
    assert "Leverage is 4.5x" in json.dumps(write["arguments"])
    assert len({step["thread"]["name"] for step in attempt["steps"]}) == 2
    assert attempt["cost_usd"] == pytest.approx(lab.provider.tally_usd)


async def test_a_sub_agent_is_recorded_and_paid_for_but_uses_no_turn(lab):
    def script(conversation):
        if "Check the sums." in conversation.text and "Do the work." not in conversation.text:
            return runs("echo sub$((1+1))", final="They add up.")(conversation)
        if conversation.turn == 0:
            return use_tool("Agent", description="Check", prompt="Check the sums.", subagent_type="general-purpose")
        return Reply(message="done")

    lab.provider.script = script
    attempt = await lab.run("claude-code", model=lab.model("messages"), limits={"turns": 2})
    assert (attempt["outcome"], attempt["final_message"]) == ("completed", "done")
    replies = [step for step in attempt["steps"] if step["source"] == "agent"]
    assert [step["thread"]["name"] == "main" for step in replies] == [True, False, False, True]
    assert "They add up." in replies[0]["tool_calls"][0]["result"]
    assert "sub2" in commands(attempt)["echo sub$((1+1))"]
    assert attempt["cost_usd"] == pytest.approx(lab.provider.tally_usd)


@pytest.mark.parametrize("harness", NATIVE)
async def test_compaction_is_recorded_and_loses_no_step(lab, harness):
    work = in_turn(*(lambda each, n=n: each.run(f"echo step$(({n}))") for n in range(4)), Reply(message="done"))

    def script(conversation):
        if "summary" in conversation.inputs[-1].text.lower() and "SUMMARY-OF-WORK" not in conversation.text:
            lab.provider.usage = Usage(input=100, output=10)
            return Reply(message="<summary>SUMMARY-OF-WORK</summary>")
        lab.provider.usage = Usage(input=195_000 if len(lab.provider.conversations) == 3 else 100, output=10)
        return work(conversation)

    lab.provider.script = script
    attempt = await lab.run(harness, model=lab.model(OWN_API[harness], context_window=200_000))
    assert attempt["outcome"] == "completed"
    compactions = [step for step in attempt["steps"] if step["thread"]["purpose"] == "compaction"]
    assert "SUMMARY-OF-WORK" in compactions[-1]["message"]
    assert [f"step{n}" in result for n, result in enumerate(commands(attempt).values())] == [True] * 4
    assert attempt["cost_usd"] == pytest.approx(lab.provider.tally_usd)


@pytest.mark.parametrize("harness", OWN_API)
async def test_at_the_turn_limit_the_last_result_is_kept_and_what_exists_is_graded(lab, monkeypatch, harness):
    """The replies are slow too, and the harness must accept the pings that come before them."""
    monkeypatch.setattr("tieout.adapters.gateway.server.PING_SECONDS", 0.05)
    lab.task(criteria=[CRITERIA[2]])
    lab.provider.script = slowly(0.3, runs("echo 41.2 >answer.txt", "echo second$((1+1))", "rm answer.txt"))
    attempt = await lab.run(harness, model=lab.model(OWN_API[harness]), limits={"turns": 2})
    assert (attempt["outcome"], attempt["reason"]) == ("limit", "reached its limit of 2 turns")
    assert len(lab.provider.conversations) == 2
    assert "second2" in commands(attempt)["echo second$((1+1))"]
    assert statuses(attempt) == {"sum": "met"}


@pytest.mark.parametrize(("harness", "api"), [*OWN_API.items(), ("tools", "chat")])
async def test_a_context_that_stays_full_is_a_limit(lab, harness, api):
    too_long = failing(400, "This model's maximum context length is 8192 tokens.")
    lab.provider.script = in_turn(runs("echo one"), too_long)
    attempt = await lab.run(harness, model=lab.model(api))
    assert (attempt["outcome"], attempt["reason"]) == ("limit", "the model's context is full")


@pytest.mark.parametrize("harness", ["codex", "tools"])
async def test_ending_on_a_reply_that_was_cut_off_is_a_limit(lab, harness):
    """By itself codex fails, and `tools` takes half a reply for the answer."""
    lab.provider.script = lambda _: Reply(message="The answer is", truncated=True)
    attempt = await lab.run(harness)
    assert (attempt["outcome"], attempt["reason"]) == ("limit", "its last reply was cut off at the output limit")


@pytest.mark.parametrize("harness", ["codex", "terminus"])
async def test_a_rejected_request_is_an_error_and_gets_no_score(lab, harness):
    lab.provider.script = failing(400, "Unknown parameter.")
    attempt = await lab.run(harness, model=lab.model(OWN_API[harness]))
    assert (attempt["outcome"], attempt["score"], attempt["verdicts"]) == ("error", None, [])
    assert "Unknown parameter." in attempt["reason"]


@pytest.mark.parametrize(
    ("harness", "model", "asks"),
    [
        (
            "claude-code",
            "anthropic/claude-sonnet-4-6",
            {("output_config", "effort"): "low", ("thinking", "display"): "summarized"},
        ),
        ("codex", "openai/gpt-5.5", {("reasoning", "effort"): "low"}),
    ],
)
async def test_effort_and_search_follow_the_sweep_and_asking_the_user_is_off(lab, harness, model, asks):
    agent = {"harness": harness, "model": "m", "effort": "low"}
    await lab.run(agent, model=lab.model(OWN_API[harness], id=model), web_search=True)
    sent = lab.provider.conversations[0].request
    assert offered(sent) & SEARCHING
    assert not offered(sent) & ASKING
    assert {(outer, inner): sent[outer][inner] for outer, inner in asks} == asks


@pytest.mark.parametrize("harness", ["terminus", "tools"])
async def test_effort_reaches_the_provider(lab, harness):
    await lab.run({"harness": harness, "model": "m", "effort": "low"}, model=lab.model(id="openai/gpt-5.5"))
    assert lab.provider.conversations[0].request["reasoning_effort"] == "low"


async def test_a_users_own_copy_and_an_effort_that_translation_drops_are_recorded(lab):
    path = default_cache() / "harnesses" / f"codex-{VERSIONS['codex']}/bin/codex"
    agent = {"harness": "codex", "model": "m", "effort": "high", "path": str(path)}
    attempt = await lab.run(agent, model=lab.model("messages"))
    assert (attempt["outcome"], attempt["settings"]["harness_version"]) == ("completed", VERSIONS["codex"])
    assert attempt["settings"]["harness_content"]
    assert "high" not in json.dumps(lab.provider.conversations[0].request.get("output_config"))
    assert "effort" in calls(attempt)[0]["dropped"]
    assert "effort" in lab.store.dropped("test")["codex/m/high"]


async def test_a_harness_that_cannot_start_is_an_error_not_a_zero(lab):
    broken = lab.write(
        "claude", '#!/bin/sh\n[ "$1" = --version ] && echo 9.9.9 && exit\necho "no such flag" >&2; exit 1'
    )
    broken.chmod(0o755)
    attempt = await lab.run({"harness": "claude-code", "model": "m", "path": "claude"}, model=lab.model("messages"))
    assert (attempt["outcome"], attempt["score"]) == ("error", None)
    assert "no such flag" in attempt["reason"]


@pytest.mark.parametrize("harness", OWN_API)
async def test_an_image_needs_only_a_shell_and_no_root(lab, busybox, harness):
    lab.sandbox = "docker"
    lab.task(files={"environment/Dockerfile": f"FROM {busybox}\nUSER 1234\n", "dataroom/a.txt": "figure 41.2\n"})
    work = "echo user$(id -u) $(cat dataroom/a.txt) | tee out.txt dataroom/new.txt"
    lab.provider.script = runs(work)
    attempt = await lab.run(harness, model=lab.model(OWN_API[harness]))
    assert (attempt["outcome"], attempt["reason"]) == ("completed", None)
    assert "user1234 figure 41.2" in commands(attempt)[work]
    assert list(attempt["files"]) == ["dataroom/new.txt", "out.txt"]


async def test_command_gets_the_instruction_its_mount_and_the_gateway(lab, sandbox):
    lab.write(
        "agent/main.py",
        """
import json, os, sys, urllib.request
body = {"model": "anything", "messages": [{"role": "user", "content": sys.stdin.read()}], "tools": []}
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
request = urllib.request.Request(url, json.dumps(body).encode(), headers)
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
print("a note", file=sys.stderr)
""",
    )
    lab.provider.script = lambda each: Reply(message=f"{each.request['model']} is done with: {each.text}")
    agent = {"harness": "command", "mount": "agent", "command": "python3 /agent/main.py", "model": "m"}
    attempt = await lab.run(agent)
    assert attempt["final_message"] == "scripted is done with: Do the work."
    assert commands(attempt) == {"python3 /agent/main.py": "scripted is done with: Do the work.\na note\n"}
    assert attempt["cost_usd"] == pytest.approx(lab.provider.tally_usd)


async def test_oracle_earns_what_nop_does_not(lab):
    solution = "#!/bin/sh\ncat dataroom/qoe.csv\npython3 /solution/sum.py >answer.txt\n"
    files = {
        "dataroom/qoe.csv": "item\nReported EBITDA\n",
        "solution/solve.sh": solution,
        "solution/sum.py": "print(41.2)",
    }
    lab.task(criteria=CRITERIA, files=files)
    oracle, nop = await lab.run_all("oracle", "nop")
    assert [(each["outcome"], each["score"], each["cost_usd"]) for each in (oracle, nop)] == [
        ("completed", 1, 0),
        ("completed", 0, 0),
    ]


async def test_a_first_request_that_does_not_fit_is_an_error_not_a_zero(lab):
    lab.provider.script = failing(400, "'max_tokens' is too large. This model's maximum context length is 8192.")
    attempt = await lab.run("claude-code", model=lab.model("messages"))
    assert (attempt["outcome"], "max_output_tokens" in attempt["reason"]) == ("error", True)


async def test_a_budget_is_not_spent_blind(lab):
    lab.provider.script = runs("echo 1", "echo 2", "echo 3")
    attempt = await lab.run("terminus", model=lab.model(price={"input": 3, "output": 15}), budget_usd=5)
    assert (attempt["outcome"], len(lab.provider.conversations)) == ("error", 2)
    assert "no rate for cache_read" in attempt["reason"]


async def test_an_edit_to_a_mounted_agent_does_not_reach_a_running_sweep(lab):
    script = lab.write("agent/main.sh", "echo before")

    def edit(conversation):
        script.write_text("echo after")
        return Reply(message="Edited.")

    lab.provider.script = edit
    call = "import os, urllib.request as r; r.urlopen(r.Request(os.environ['OPENAI_BASE_URL'] + '/responses', "
    call += "b'{\\\"input\\\": []}', {'x-api-key': os.environ['OPENAI_API_KEY']}))"
    agent = {"harness": "command", "mount": "agent", "model": "m", "command": f'python3 -c "{call}"; sh /agent/main.sh'}
    attempt = await lab.run(agent, model=lab.model("responses"))
    assert (script.read_text(), attempt["final_message"]) == ("echo after", "before")
