import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.adapters.test_tools import results
from tests.lab import commands
from tests.provider import failing, in_turn, runs
from tieout.adapters.harnesses.terminus.replies import BadReply, Keys, parse_reply
from tieout.domain.call import Reply
from tieout.domain.usage import Usage


def reply(*keystrokes, duration=60, complete=False, analysis="Looking."):
    typed = [{"keystrokes": each, "duration": duration} for each in keystrokes]
    return Reply(message=json.dumps({"analysis": analysis, "plan": "", "commands": typed, "task_complete": complete}))


DONE = reply(complete=True, analysis="done")


def told(lab):
    return [each.inputs[-1].text for each in lab.provider.conversations]


async def test_it_goes_on_when_a_command_has_finished_and_not_before(lab, sandbox):
    """Waiting out even one duration would pass the time limit."""
    lab.provider.script = in_turn(
        reply("sleep 0.3; echo a$((1))\n", "echo b$((2))\nsleep 0.3\necho c$((3))\n"),
        reply(
            "cat >f.txt <<'EOF'\n\tTabs, 'quotes', \"$HOME\" ; #{x} ~ \\n \u20ac!1\nEOF\n"
            "x=$(sleep 0.3; echo d$((4))); echo $x\n"
        ),
        DONE,
    )
    attempt = await lab.run("terminus", limits={"seconds": 50})
    assert attempt["outcome"] == "completed"
    first, second, third = results(attempt)
    assert ("a1" in first, "a1" in second, "b2" in second, "c3" in second, "d4" in third) == (
        True,
        False,
        True,
        True,
        True,
    )
    assert lab.file(attempt, "f.txt").decode() == "\tTabs, 'quotes', \"$HOME\" ; #{x} ~ \\n \u20ac!1\n"


async def test_a_long_paste_arrives_whole(lab):
    text = "".join(f"line {number} of a long memo\n" for number in range(1500))
    lab.provider.script = in_turn(reply(f"cat >memo.txt <<'EOF'\n{text}EOF\nwc -l memo.txt\n"), DONE)
    attempt = await lab.run("terminus")
    assert lab.file(attempt, "memo.txt").decode() == text
    assert "1500 memo.txt" in results(attempt)[0]


async def test_programs_can_be_waited_for_typed_into_and_interrupted(lab, sandbox):
    lab.provider.script = in_turn(
        reply("read -r name; echo hello-$name; sleep 1000\n", "world\n", duration=1.5),
        reply("C-c", "clear; echo back$((1))\n"),
        DONE,
    )
    attempt = await lab.run("terminus", limits={"seconds": 50})
    assert attempt["outcome"] == "completed"
    assert "hello-world" in told(lab)[1]
    assert "back1" in results(attempt)[-1]


async def test_long_output_is_shortened_for_the_model_and_whole_in_the_trajectory(lab):
    lab.provider.script = runs("seq 20000")
    attempt = await lab.run("terminus")
    assert "\n".join(map(str, range(1, 20001))) in commands(attempt)["seq 20000"]
    assert len(told(lab)[1]) < 10_100
    assert "\n1\n2\n" in told(lab)[1]
    assert "\n20000\n" in told(lab)[1]


async def test_completion_must_be_confirmed_at_once(lab):
    lab.provider.script = in_turn(
        DONE, reply("echo 1 >a\n"), DONE, reply("echo 2 >b\n", complete=True, analysis="Final.")
    )
    attempt = await lab.run("terminus")
    assert ["marked the task complete" in text for text in told(lab)] == [False, True, False, True]
    assert (list(attempt["files"]), attempt["final_message"]) == (["a", "b"], "Final.")


async def test_bad_replies_run_nothing_and_are_sent_back(lab):
    cut_off = reply("touch a\n").model_copy(update={"truncated": True})
    wordy = Reply(message="Here goes:\n" + reply("touch b\n").message)
    lab.provider.script = in_turn(Reply(message="I would run ls."), Reply(), cut_off, wordy, DONE)
    attempt = await lab.run("terminus")
    assert list(attempt["files"]) == ["b"]
    for text, expected in zip(
        told(lab)[1:], ["no JSON", "no JSON", "output limit", "Warning: Text outside"], strict=False
    ):
        assert expected in text
    assert "I would run ls." in [step["message"] for step in attempt["steps"]]


async def test_a_model_that_never_writes_json_crashes_and_is_counted(lab):
    lab.provider.script = in_turn(Reply(message="Hello."))
    attempt = await lab.run("terminus")
    assert (attempt["outcome"], attempt["score"], len(lab.provider.conversations)) == ("crashed", 0, 10)


async def test_leaving_the_shell_ends_the_attempt_with_its_last_output(lab):
    lab.provider.script = in_turn(reply("echo last$((1)); exit\n", "touch never\n"))
    attempt = await lab.run("terminus", limits={"seconds": 50})
    assert (attempt["outcome"], attempt["files"]) == ("completed", {})
    assert "last1" in results(attempt)[0]


@pytest.mark.parametrize("cause", ["nearly full", "refused"])
async def test_a_full_context_is_summarised(lab, cause):
    def second(conversation):
        lab.provider.usage = Usage(input=95_000 if cause == "nearly full" else 100)
        return reply("echo two$((2))\n")

    def summary(conversation):
        lab.provider.usage = Usage(input=100)
        return Reply(message="THE-SUMMARY")

    refusal = [failing(400, "context_length_exceeded")] if cause == "refused" else []
    handover = [summary, Reply(message="THE-QUESTIONS"), Reply(message="THE-ANSWERS")]
    lab.provider.script = in_turn(reply("echo one$((1))\n"), second, *refusal, *handover, DONE)
    attempt = await lab.run("terminus", model=lab.model(context_window=100_000), limits={"turns": 4})
    assert attempt["outcome"] == "completed"
    last = lab.provider.conversations[-1]
    assert all(word in last.text for word in ("Do the work.", "THE-SUMMARY", "THE-ANSWERS", "two2"))
    assert "echo one" not in json.dumps([each for each in last.request["messages"] if each["role"] == "assistant"])
    asides = [step for step in attempt["steps"] if step["thread"]["purpose"] == "compaction" and step["call"]]
    assert [step["message"] for step in asides] == ["THE-SUMMARY", "THE-QUESTIONS", "THE-ANSWERS"]
    assert len(commands(attempt)) == 2


GOOD = '{"analysis": "a", "plan": "p", "commands": [{"keystrokes": "ls\\n", "duration": 2}]}'


@pytest.mark.parametrize(
    ("text", "seconds", "warning"),
    [
        (GOOD, 2, None),
        (f"```json\n{GOOD}\n```", 2, None),
        (GOOD.replace("\\n", "\n"), 2, None),
        (GOOD.replace("2}", "900}"), 60, None),
        (GOOD[:-1], 2, "closing brace"),
        (f'Given {{"x": 1}} and {{oops, I reply {GOOD}', 2, "outside"),
        (GOOD.replace("2}", '"soon"}'), 1, "duration"),
        (GOOD.replace("2}", '2, "shell": true}'), 2, "unknown fields"),
        (GOOD.replace('"analysis": "a", "plan": "p"', '"plan": "p", "analysis": "a"'), 2, "order"),
    ],
)
def test_replies_that_can_be_repaired(text, seconds, warning):
    action = parse_reply(text)
    assert action.commands == [Keys("ls\n", seconds)]
    assert [warning in each for each in action.warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("{}", "no JSON"),
        (GOOD[:60], "not valid"),
        ('{"analysis": "a", "commands": []}', "lacks plan"),
        ('{"analysis": "a", "plan": "p", "commands": "ls"}', "must be a list"),
        ('{"analysis": "a", "plan": "p", "commands": ["ls"]}', "command 1"),
    ],
)
def test_replies_that_cannot(text, problem):
    with pytest.raises(BadReply, match=problem):
        parse_reply(text)


def test_a_malformed_command_does_not_undo_completion():
    action = parse_reply('{"analysis": "a", "plan": "p", "commands": [1], "task_complete": "Yes"}')
    assert (action.task_complete, action.commands, len(action.warnings)) == (True, [], 1)


@given(st.text(), st.integers(0, len(GOOD)), st.integers(0, 5))
def test_damage_to_a_reply_gives_typeable_commands_or_a_complaint(noise, place, length):
    try:
        action = parse_reply(GOOD[:place] + noise + GOOD[place + length :])
    except BadReply as complaint:
        assert str(complaint)
    else:
        assert all(each.keystrokes.encode() is not None and 0 <= each.seconds <= 60 for each in action.commands)
