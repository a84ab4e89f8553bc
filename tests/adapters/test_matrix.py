"""Each real harness, and the judge, on the double of each provider."""

import pytest

from tests.doubles import DOUBLES, Call, Fault, Turn
from tests.episodes import STALE, cost_of, finish, run
from tests.lab import calls, commands, statuses
from tests.provider import in_turn

SUMMARIES = {"claude-code": 1, "codex": 1, "gemini-cli": 0, "opencode": 1, "terminus": 3, "terminus-2": 3, "tools": 0}
"""How many calls each harness makes to compact its history."""
WORK = [f"echo step$(({number}))" for number in range(1, 6)]
WINDOW = 60_000


@pytest.fixture(params=DOUBLES)
def double(request, serve):
    return serve(request.param)


def assert_nothing_was_refused_or_lost(double):
    # Thinking that a compaction made void is found out by its refusal, which costs nothing.
    assert [each for each in double.refusals if STALE not in each] == []
    assert double.losses == []


@pytest.mark.parametrize("harness", SUMMARIES)
async def test_a_harness_on_a_provider(lab, double, harness):
    summaries = [Turn("<summary>Four steps were run.</summary>", thinking="A summary.")] * SUMMARIES[harness]
    start = [run(*WORK[:2]), Fault.RATE_LIMIT, run(WORK[2])]
    # `tools` compacts only if told to, and codex when its own count is near the window.
    # gemini-cli does not within one instruction. A full context ends all three.
    if ends_full := harness in ("codex", "gemini-cli", "tools"):
        long = run(WORK[3], tokens=WINDOW - 5000) if summaries else run(WORK[3])
        double.script = in_turn(*start, long, *summaries, run(WORK[4]), Fault.CONTEXT_FULL)
    else:
        double.script = in_turn(*start, run(WORK[3]), Fault.CONTEXT_FULL, *summaries, run(WORK[4]), finish)
    model = double.model(**{"context_window": WINDOW} if harness == "codex" else {})

    attempt = await lab.run({"harness": harness, "model": "m", "effort": "high"}, model=model, limits={"turns": 9})

    assert_nothing_was_refused_or_lost(double)
    ending = ("limit", "the model's context is full") if ends_full else ("completed", None)
    assert (attempt["outcome"], attempt["reason"]) == ending
    assert sorted(commands(attempt)) == WORK
    shown = "".join(filter(None, commands(attempt).values()))
    assert [f"step{number}" in shown for number in range(1, 6)] == [True] * 5
    replies = [step for step in attempt["steps"] if step["source"] == "agent"]
    assert sum(step["thread"]["purpose"] == "compaction" for step in replies) == len(summaries)
    made = [call["status"] for call in calls(attempt)]
    assert (made.count("unavailable"), "context_full" in made) == (1, True)
    assert len(made) == len(double.asked) + len(double.refusals)
    assert attempt["cost_usd"] == cost_of(double)
    assert double.bills[0].reasoning > 0


async def test_tools_compacts_on_a_provider(lab, double):
    summary = Turn("Three steps were run.", thinking="A summary.")
    double.script = in_turn(
        run(*WORK[:2]), run(WORK[2]), run(WORK[3]), Fault.CONTEXT_FULL, summary, run(WORK[4]), finish
    )
    agent = {"harness": "tools", "model": "m", "effort": "high", "compact_at": 0.85, "recent_messages": 2}

    attempt = await lab.run(agent, model=double.model(context_window=WINDOW))

    assert_nothing_was_refused_or_lost(double)
    assert (attempt["outcome"], sorted(commands(attempt))) == ("completed", WORK)
    assert attempt["cost_usd"] == cost_of(double)


async def test_the_judge_on_a_provider(lab, double):
    notes = "".join(f"Line {number} of the notes, which says little.\n" for number in range(3000))
    lab.task(criteria=[{"id": "judged", "text": "Says that it is done."}], files={"dataroom/notes.txt": notes})

    def reads(*starts):
        pages = tuple(Call("read", {"source": "original dataroom/notes.txt", "start": start}) for start in starts)
        return Turn(f"I read from {starts[0]} on.", pages, f"What is at {starts[0]}, and after it?")

    cited = [{"source": "final message", "quote": "All done now"}]
    verdict = Turn(calls=(Call("verdict", {"reason": "It says as much.", "credit": 1, "citations": cited}),))
    # After the full context it starts again with less room, and then has to drop its oldest lookups.
    pages = [reads(start) for start in range(20_000, 90_000, 10_000)]
    double.script = in_turn(reads(0, 9000), Fault.RATE_LIMIT, reads(100), Fault.CONTEXT_FULL, *pages, verdict)
    models = {"m": double.model(context_window=16_000)}

    attempt = await lab.run("$ echo All done now", models=models, judge={"model": "m", "effort": "high"})

    assert_nothing_was_refused_or_lost(double)
    assert statuses(attempt) == {"judged": "met"}
    assert double.asked[-1].turn < len(pages)
    assert sum(call["cost_usd"] for call in attempt["judge_calls"]) == cost_of(double)
