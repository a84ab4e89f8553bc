"""The real gemini-cli, in real sandboxes. Only the model is scripted."""

import json
from base64 import b64encode

import pytest

from tests.adapters.test_tools_options import together
from tests.doubles import Call, Turn
from tests.lab import calls, commands, statuses
from tests.provider import failing, in_turn, runs, slowly
from tieout.adapters.scripted.conversation import use_tool
from tieout.domain.call import Reply
from tieout.domain.errors import BadInput
from tieout.domain.trajectory import ToolCall
from tieout.domain.usage import Usage
from tieout.graders.tracing.actions import Action

DONE = Reply(message="done")


def replies(attempt):
    return [step for step in attempt["steps"] if step["source"] == "agent"]


async def test_its_own_tools_are_seen_by_checks_and_tracing_in_an_image_with_only_a_shell(lab, busybox):
    lab.sandbox = "docker"
    criteria = [
        {"id": name, "text": "Reads.", "check": {"type": "read", "source": f"{name}.csv"}} for name in ("qoe", "debt")
    ]
    files = {"dataroom/qoe.csv": "item,amount\nReported EBITDA,36.4\n", "dataroom/debt.csv": "item\nTerm loan,150.5\n"}
    lab.task(criteria=criteria, files=files | {"environment/Dockerfile": f"FROM {busybox}\nUSER 1234\n"})
    work = "echo user$(id -u); awk -F, 'NR == 2 {print $2 * 7.5}' dataroom/qoe.csv"
    lab.provider.script = in_turn(
        together(use_tool("read_file", file_path="dataroom/qoe.csv"), use_tool("read_file", file_path="debt.csv")),
        together(use_tool("grep_search", pattern="EBITDA"), use_tool("run_shell_command", command=work)),
        use_tool("write_file", file_path="memo.md", content="Reported EBITDA is $63.4m.\n"),
        use_tool("replace", file_path="memo.md", instruction="Mend it.", old_string="63.4", new_string="36.4"),
        DONE,
    )
    attempt = await lab.run("gemini-cli", model=lab.model("gemini"))
    assert (attempt["outcome"], attempt["reason"]) == ("completed", None)
    made = [call for step in replies(attempt) for call in step["tool_calls"]]
    assert [call["kind"] for call in made] == ["read", "read", "search", "shell", "write", "write"]
    assert ("Reported EBITDA,36.4" in made[2]["result"], "user1234\n273" in commands(attempt)[work]) == (True, True)
    assert statuses(attempt) == {"qoe": "met", "debt": "unmet"}
    assert (list(attempt["files"]), lab.file(attempt, "memo.md")) == (["memo.md"], b"Reported EBITDA is $36.4m.\n")
    assert [each["status"] for each in attempt["figures"]] == ["sourced"]


async def test_searches_and_sub_agents_go_to_the_side_model_and_use_no_turn(lab):
    def script(conversation):
        if conversation.request["tools"] == [{"googleSearch": {}}]:
            return Reply(message="SOFR is 4.31%.")
        if "complete_task" not in conversation.tools:
            helpers = [use_tool("invoke_agent", agent_name="generalist", prompt=f"Check {n}.") for n in (1, 2)]
            return DONE if conversation.turn else together(use_tool("google_web_search", query="sofr"), *helpers)
        if conversation.turn:
            return use_tool("complete_task", result={"response": "They add up."})
        return conversation.run(f"echo sub$(({conversation.inputs[1].text[-2]}))")

    lab.provider.script = script
    models = {"m": lab.model("chat"), "small": lab.model("gemini", id="openai/small")}
    agent = {"harness": "gemini-cli", "model": "m", "side_model": "small", "effort": "low"}
    attempt = await lab.run(agent, models=models, web_search=True, limits={"turns": 2})
    assert (attempt["outcome"], attempt["final_message"]) == ("completed", "done")
    assert [call["model"] for call in calls(attempt)] == ["openai/scripted", *["openai/small"] * 5, "openai/scripted"]
    assert len({step["thread"]["name"] for step in replies(attempt)}) == 4
    search, first, _ = replies(attempt)[0]["tool_calls"]
    assert (search["kind"], "SOFR is 4.31%." in search["result"]) == ("web", True)
    assert (first["kind"], "They add up." in first["result"]) == ("agent", True)
    assert [f"sub{n}" in commands(attempt)[f"echo sub$(({n}))"] for n in (1, 2)] == [True, True]
    assert lab.provider.conversations[0].request["reasoning_effort"] == "low"
    assert [call["dropped"] for call in calls(attempt)] == [[]] * 7


async def test_a_loop_check_and_a_compaction_are_no_turns(lab):
    """It checks for a loop after 30 turns. Its warning is a message of the user's, up to which it can compact."""
    turns = []

    def script(conversation):
        lab.provider.usage = Usage(input=60_000 if len(turns) == 31 else 100, output=10)
        if "responseJsonSchema" in conversation.request["generationConfig"]:
            found = {"unproductive_state_analysis": "It is stuck.", "unproductive_state_confidence": 1}
            return Reply(message=json.dumps(found))
        if not conversation.tools:
            return Reply(message="<state_snapshot>SUMMARY-OF-WORK</state_snapshot>")
        turns.append(conversation)
        return DONE if len(turns) == 33 else use_tool("glob", pattern=f"{len(turns)}*")

    lab.provider.script = script
    model = lab.model("gemini", id="openai/gemini-2.5-pro", context_window=100_000)
    agent = {"harness": "gemini-cli", "model": "m", "effort": "medium"}
    attempt = await lab.run(agent, model=model, limits={"turns": 33})
    assert (attempt["outcome"], attempt["reason"]) == ("completed", None)
    asides = [step["thread"]["purpose"] for step in replies(attempt) if step["thread"]["name"] != "main"]
    assert asides == ["auxiliary", "auxiliary", "compaction", "compaction"]
    assert "SUMMARY-OF-WORK" in turns[-1].text
    assert turns[0].request["generationConfig"]["thinkingConfig"] == {"includeThoughts": True, "thinkingBudget": 8192}
    assert attempt["cost_usd"] == pytest.approx(lab.provider.tally_usd)


async def test_it_waits_through_pings_and_is_told_of_a_failure_that_follows_them(lab, monkeypatch):
    monkeypatch.setattr("tieout.adapters.gateway.server.PING_SECONDS", 0.05)
    lab.provider.script = slowly(0.3, in_turn(runs("echo one$((1))"), failing(400, "Unknown parameter.")))
    attempt = await lab.run({"harness": "gemini-cli", "model": "m", "effort": "low"}, model=lab.model("gemini"))
    assert (attempt["outcome"], attempt["score"], "Unknown parameter." in attempt["reason"]) == ("error", None, True)
    assert "one1" in commands(attempt)["echo one$((1))"]
    first, _ = lab.provider.conversations
    assert first.request["generationConfig"]["thinkingConfig"] == {"includeThoughts": True, "thinkingLevel": "LOW"}


@pytest.mark.parametrize(
    ("tokens", "turns", "outcome", "reason"),
    [
        (100, 2, "limit", "reached its limit of 2 turns"),
        (100, 30, "crashed", "gemini-cli gave up: Loop detected, stopping execution"),
        (1_048_576, 30, "limit", "the model's context is full"),
    ],
)
async def test_its_endings_are_told_apart_although_it_exits_with_0(lab, tokens, turns, outcome, reason):
    lab.provider.script, lab.provider.usage = lambda each: each.run("echo again"), Usage(input=tokens)
    attempt = await lab.run("gemini-cli", model=lab.model("gemini"), limits={"turns": turns})
    assert (attempt["outcome"], attempt["reason"]) == (outcome, reason)


@pytest.mark.parametrize("name", ["anthropic", "gemini"])
async def test_an_image_and_a_pdf_that_it_reads_reach_the_model(lab, serve, name):
    files = {"chart.png": b"\x89PNG\r\n\x1a\n\0\0\0", "deck.pdf": b"%PDF-1.4\n\0\0\0"}
    lab.task(files={f"dataroom/{path}": content for path, content in files.items()})
    double = serve(name)
    reads = tuple(Call("read_file", {"file_path": f"dataroom/{path}"}) for path in files)
    double.script = in_turn(Turn(calls=reads, thinking="I look at both."), Turn("done"))
    attempt = await lab.run("gemini-cli", model=double.model())
    assert (attempt["outcome"], double.refusals, double.losses) == ("completed", [], [])
    assert [b64encode(each).decode() in json.dumps(double.asked[1].body) for each in files.values()] == [True, True]
    assert all(call["result"] for call in replies(attempt)[0]["tool_calls"])


def test_what_it_prints_around_a_result_is_not_the_output_of_a_command():
    result = "<untrusted_context>\nOutput: 41.2\nL2: 36.4\nExit Code: 1\nProcess Group PGID: 305\n</untrusted_context>"
    call = ToolCall(id="1", name="run_shell_command", arguments={}, result=result)
    assert Action(1, call, "", "", ()).output.split() == ["41.2", "36.4"]


def test_a_path_is_refused(lab):
    with pytest.raises(BadInput, match="Choose it with `version`"):
        lab.plan({"harness": "gemini-cli", "model": "m", "path": "gemini"})


def test_search_needs_a_model_on_geminis_own_api(lab):
    with pytest.raises(BadInput, match="gemini-cli cannot search the web on openai/scripted"):
        lab.plan("gemini-cli", web_search=True)
