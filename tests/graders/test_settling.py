"""Where the rules cannot tell whether two labels mean the same, a judge that is asked for says so, once."""

import json

import pytest

from tests.provider import failing
from tieout.adapters.scripted.conversation import use_tool

SOURCE = """\
| $m | 2025 | 2026 |
|---|---|---|
| Zone 4 shipments | 7,041 | 7,953 |
| Support contracts | 419 | 586 |
"""
MEMO = "The Nordics brought in $7,953m in 2026.\n\nAftercare was $419m in 2026.\n\nSupport contracts were $586m."
TRACED = {"id": "traced", "text": "Its figures are traced.", "check": {"type": "traced", "at_least": 0.6}}
SETTLING = {"model": "m", "tracing": True}


def choosing(passage=1, quote=None):
    def reply(conversation):
        entries = json.loads(conversation.request["messages"][1]["content"])
        quotes = [quote or each["passages"][0]["quote"].split("|")[1] for each in entries]
        choices = [{"entry": at, "passage": passage, "quote": each} for at, each in enumerate(quotes, 1)]
        return use_tool("match", choices=choices)

    return reply


async def attempt_of(lab, script, judge=SETTLING, criterion=TRACED):
    lab.task(criteria=[criterion], files={"dataroom/accounts.md": SOURCE})
    lab.provider.script = script
    agent = f"$ cat dataroom/accounts.md >&2; printf %s '{MEMO}' >memo.md"
    return await lab.run(agent, judge=judge, retries={"calls": 0})


def in_memo(attempt):
    return [each for each in attempt["figures"] if each["place"]["source"] == "memo.md"]


def statuses(attempt):
    return [each["status"] for each in in_memo(attempt)]


async def test_one_call_settles_an_attempts_labels_and_code_still_compares_the_period(lab):
    attempt = await attempt_of(lab, choosing(), judge={"model": "m"})
    assert (statuses(attempt), attempt["score"]) == (["untraced", "untraced", "sourced"], 0)
    assert not lab.provider.conversations

    attempt = await attempt_of(lab, choosing())
    assert (statuses(attempt), attempt["score"]) == (["sourced", "mismatched", "sourced"], 1)
    first, second, _ = in_memo(attempt)
    assert "the judge takes for the same quantity" in first["reason"]
    assert second["reason"].startswith("period")
    assert lab.json("report", "test")["spend"]["judges"] == pytest.approx(lab.provider.tally_usd) != 0

    stricter = TRACED | {"check": {"type": "traced", "at_least": 0.65}}
    assert (await attempt_of(lab, choosing(), criterion=stricter))["score"] == 1
    for judge, status in [({"model": "m"}, "untraced"), (SETTLING, "sourced")]:
        assert statuses(await attempt_of(lab, choosing(), judge=judge))[0] == status
    assert len(lab.provider.conversations) == 1


async def test_a_figure_that_the_judge_takes_for_another_quantity_is_not_traced(lab):
    attempt = await attempt_of(lab, choosing(passage=0))
    assert (statuses(attempt)[0], attempt["score"]) == ("mismatched", 0)


@pytest.mark.parametrize(
    "script", [choosing(quote="Nordic revenue"), choosing(quote="e"), choosing(passage=7), failing(500)]
)
async def test_a_judge_that_misquotes_or_fails_settles_nothing_and_is_asked_again_later(lab, script):
    attempt = await attempt_of(lab, script)
    (verdict,) = attempt["verdicts"]
    assert (statuses(attempt)[0], verdict["status"]) == ("untraced", "ungraded")
    assert "did not settle 2 figures' labels" in verdict["reason"]
    assert (await attempt_of(lab, choosing()))["score"] == 1
