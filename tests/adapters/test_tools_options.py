"""The options of the `tools` harness: compaction, the guards on a reply's calls, and the reader."""

import json

import pytest
from aiohttp import web

from tests.adapters.test_dataroom import log_of, served
from tests.adapters.test_tools import DEFINED, corpus, results
from tests.lab import calls
from tests.provider import failing, in_turn
from tieout.adapters.scripted.conversation import use_tool
from tieout.domain.call import Reply
from tieout.domain.errors import BadInput
from tieout.suites.ile.tools.research import reference

DONE, NOTES = Reply(message="done"), Reply(message="So far, so good.")
FULL = failing(400, "This model's maximum context length is 8192 tokens.")
SUBMIT = use_tool("submit_answer", answer="done")


def agent(**options):
    return {"harness": "tools", "model": "m", **options}


def with_side_calls(turns, side):
    """A summary or a reading is asked for with no tools."""
    return lambda each: turns(each) if each.tools else in_turn(side)(each)


def together(*replies):
    return Reply(tool_calls=tuple(call for reply in replies for call in reply.tool_calls))


def echo(text):
    return use_tool("bash", command=f"echo {text}")


def long_output(number):
    return use_tool("bash", command=f"printf 'result-{number} %04000d' 0")


def malformed(_):
    call = {
        "index": 0,
        "id": "call_1",
        "type": "function",
        "function": {"name": "bash", "arguments": '{"command": "ec'},
    }
    choice = {"index": 0, "delta": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}
    chunk = {"id": "c", "choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 9}}
    return web.Response(text=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", content_type="text/event-stream")


def threads(attempt):
    return [call["thread"]["name"] for call in calls(attempt)]


@pytest.mark.parametrize("api", ["chat", "messages"])
async def test_older_messages_are_summarised_at_a_share_of_the_window(lab, api):
    lab.task(files={"system.md": "Be exact."})
    replies = [together(long_output(number), echo(number)) for number in range(5)]
    lab.provider.script = with_side_calls(in_turn(*replies, DONE), NOTES)
    model = lab.model(api, context_window=3500)
    attempt = await lab.run(agent(compact_at=0.85, recent_messages=2), model=model, limits={"turns": 6})
    assert (attempt["outcome"], threads(attempt)) == (
        "completed",
        ["main"] * 3 + ["compaction"] + ["main"] * 2 + ["compaction", "main"],
    )
    asked, after = lab.provider.conversations[3:5]
    assert [f"result-{number}" in asked.text for number in range(3)] == [True, True, False]
    assert [f"result-{number}" in after.text for number in range(3)] == [False, False, True]
    assert [each in after.text for each in ("Be exact.", "Do the work.", NOTES.message)] == [True] * 3
    assert [each.source for each in after.inputs][-3:] == ["agent", "tool", "tool"]
    assert NOTES.message in lab.provider.conversations[6].text
    assert [each[:8] for each in results(attempt)[::2]] == [f"result-{number}" for number in range(5)]
    assert [step["message"] for step in attempt["steps"] if step["source"] == "user"] == ["Do the work."]
    assert attempt["cost_usd"] == pytest.approx(lab.provider.tally_usd)


@pytest.mark.parametrize(
    ("options", "summary", "outcome"),
    [({"compact_at": 0.85}, NOTES, "completed"), ({"compact_at": 0.85}, FULL, "limit"), ({}, NOTES, "limit")],
)
async def test_a_context_that_is_full_sooner_than_it_seemed_is_summarised_too(lab, options, summary, outcome):
    lab.provider.script = with_side_calls(in_turn(echo(1), echo(2), FULL, DONE), summary)
    attempt = await lab.run(agent(recent_messages=2, **options), model=lab.model(context_window=8192))
    assert attempt["outcome"] == outcome


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"compact_at": 0.85}, "Set its context_window"),
        ({"compact_at": 85}, "compact_at"),
        ({"reader": True}, "no tool that a reader answers"),
        ({"toolset": "research"}, "no tool of the toolset research"),
        ({"toolset": "ile_servise"}, "is not a toolset"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(lab, options, complaint):
    with pytest.raises(BadInput, match=complaint):
        lab.plan(agent(**options))


def test_options_at_their_defaults_leave_an_attempt_as_it_was(lab):
    def planned(**options):
        return lab.plan(agent(**options)).attempts[0]

    assert (planned().agent.options, planned().installation.version) == ({}, "1")
    assert planned().id == planned(reader=False, recent_messages=12).id != planned(stop_repeats=True).id


async def test_the_same_calls_are_refused_from_the_fourth_time_and_end_the_attempt_at_the_eighth(lab):
    def again(_):
        return use_tool("bash", command="echo x >>count; wc -l <count")

    lab.provider.script = in_turn(again, again, again, echo("other"), again)
    attempt = await lab.run(agent(stop_repeats=True))
    said = results(attempt)
    assert said[:7] == ["1", "2", "3", "other", "4", "5", "6"]
    assert [f"{times} times in a row" in each for times, each in enumerate(said[7:11], 4)] == [True] * 4
    assert (attempt["outcome"], attempt["reason"]) == ("crashed", "the model made the same tool calls 8 times in a row")
    assert (len(calls(attempt)), lab.file(attempt, "count")) == (12, b"x\n" * 6)


async def test_a_reply_with_too_many_calls_ends_the_attempt_with_none_of_them_run(lab):
    lab.provider.script = in_turn(together(echo(1), echo(2)), together(*(echo(f"{name} >{name}") for name in "abc")))
    attempt = await lab.run(agent(max_calls_per_reply=2))
    assert (attempt["outcome"], results(attempt), attempt["files"]) == ("crashed", ["1", "2", None, None, None], {})
    assert "3 tool calls in one reply" in attempt["reason"]


@pytest.mark.parametrize(("most", "outcome"), [(2, "completed"), (1, "crashed")])
async def test_a_malformed_reply_is_discarded_only_so_often(lab, most, outcome):
    lab.provider.script = in_turn(malformed, echo(1), malformed, DONE)
    attempt = await lab.run(agent(max_malformed_replies=most))
    assert attempt["outcome"] == outcome
    assert [each.source for each in lab.provider.conversations[1].inputs] == ["user", "user"]
    assert "was discarded" in lab.provider.conversations[1].text


async def test_a_strict_submission_stands_alone_and_cites_only_what_the_agent_had(lab):
    def citing(reference, path):
        return use_tool(
            "submit_answer", answer="done", evidence=[{"document_ref": reference}], artifacts=[{"workspace_path": path}]
        )

    served(lab, contents={"q1.md": "Sales grew."}, more={"tools.json": json.dumps(DEFINED)}, submission_tries=9)
    q1, making = reference("q1.md"), "mkdir out; echo 1 >out/a.csv; ln -s out link; ln -s out/a.csv b.csv"
    paths = ["link/a.csv", "b.csv", "out", "/workspace/out/a.csv", "out/../out/a.csv", "out/a.csv"]
    lab.provider.script = in_turn(
        together(use_tool("bash", command=making), SUBMIT),
        citing(q1, "out/a.csv"),
        use_tool("search", query="sales"),
        *(citing(q1, path) for path in paths),
    )
    attempt = await lab.run(agent(strict_submission=True))
    _, crowded, unseen, _, *by_path, accepted = results(attempt)
    assert ("must be the only call" in crowded, "which no tool has shown you" in unseen) == (True, True)
    assert ["is not the relative path" in each for each in by_path] == [True] * 5
    assert (accepted.startswith("Submitted."), len(log_of(lab, attempt).rejected)) == (True, 7)


async def test_a_reader_answers_read_and_is_paid_for_but_takes_no_turn(lab):
    corpus(lab)
    sources = [{"document_ref": reference(name)} for name in ("q1.pdf", "call.md")]
    turns = in_turn(use_tool("read", query="The margin?", sources=sources), SUBMIT)
    lab.provider.script = with_side_calls(turns, Reply(message="It rose to 41.2%."))
    attempt = await lab.run(agent(reader=True), limits={"turns": 2})
    assert (attempt["outcome"], threads(attempt)) == ("completed", ["main", "reader", "main"])
    _, reading, last = lab.provider.conversations
    assert (reading.text.count("More talk."), reading.text.endswith("The margin?")) == (5000, True)
    assert json.loads(results(attempt)[0])["reader_text"] == "It rose to 41.2%."
    assert "More talk." not in last.text + json.dumps(attempt["steps"])
    assert attempt["cost_usd"] == pytest.approx(lab.provider.tally_usd)
    assert log_of(lab, attempt).read == {"q1.pdf", "call.md"}


async def test_a_reader_is_given_no_more_bytes_than_its_window_has_tokens(lab):
    def go_on(conversation):
        remaining = json.loads(conversation.inputs[-1].text)["sources"][0].get("remaining")
        return use_tool("read", query="More?", **remaining["resume"]) if remaining else SUBMIT

    served(lab, contents={"a.md": "收入增长\n" * 1000 + "利" * 3000}, more={"tools.json": json.dumps(DEFINED)})
    turns = in_turn(use_tool("read", query="Sales?", document_ref=reference("a.md")), go_on)
    lab.provider.script = with_side_calls(turns, NOTES)
    await lab.run(agent(reader=True), model=lab.model(context_window=10_000, max_output_tokens=1000))
    given = [each.text for each in lab.provider.conversations if not each.tools]
    assert [sum(each.count(word) for each in given) for word in ("收入增长", "利")] == [1000, 3000]
    assert max(len(each.encode()) for each in given) < 7000


@pytest.mark.parametrize(
    ("reading", "limits", "outcome", "said"),
    [
        (NOTES, {"usd": 0.02}, "limit", "reached its limit of $0.02"),
        (failing(401), {}, "error", "Something went wrong"),
        (FULL, {}, "completed", "too much to read at once"),
        (Reply(), {}, "completed", "the reader gave no answer"),
    ],
)
async def test_a_readers_call_is_limited_and_blamed_like_any_other(lab, reading, limits, outcome, said):
    corpus(lab)
    turns = in_turn(use_tool("read", query="All?", document_ref=reference("call.md")), SUBMIT)
    lab.provider.script = with_side_calls(turns, reading)
    attempt = await lab.run(agent(reader=True), limits=limits)
    assert (attempt["outcome"], said in (attempt["reason"] or results(attempt)[0])) == (outcome, True)
