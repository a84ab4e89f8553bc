"""Where code cannot tell which figure is claimed, the judge quotes it and code compares it."""

import json

import pytest

from tests.provider import failing, in_turn
from tieout.adapters.scripted.conversation import use_tool
from tieout.domain.call import Reply

MEMO = "Our preferred yardstick came to $41.2m. The seller's deck shows $45.0m."
CHECK = {"type": "number", "file": "memo.md", "label": "EBITDA", "expected": 41.2, "unit": "USD millions"}
JUDGE = {"model": "m"}


def located(figure, quote=None, is_missing=False):
    quote = quote or next((each for each in MEMO.split(". ") if figure in each), "")
    return use_tool("locate", reason="It is the author's own.", quote=quote, figure=figure, is_missing=is_missing)


async def graded(lab, *replies, memo=MEMO, **settings):
    lab.task(
        criteria=[{"id": "ebitda", "text": "FY2025 EBITDA is $41.2m.", "check": CHECK}], files={"dataroom/m": memo}
    )
    lab.provider.script = in_turn(*replies)
    (verdict,) = (await lab.run("$ cp dataroom/m memo.md", **{"judge": JUDGE} | settings))["verdicts"]
    return verdict


async def test_with_no_judge_it_is_ungraded_and_a_judge_then_settles_it_once(lab):
    verdict = await graded(lab, located("$41.2m"), judge=None)
    assert verdict["status"] == "ungraded"
    assert "code cannot tell whether that is 'EBITDA'. There is no judge" in verdict["reason"]
    for _ in range(2):
        verdict = await graded(lab, located("$41.2m"))
        assert (verdict["status"], verdict["evidence"][0]["quote"]) == ("met", "$41.2m")
    assert len(lab.provider.conversations) == 1


async def test_the_figure_that_the_judge_found_is_kept_with_the_verdict(lab):
    verdict = await graded(lab, located("$45.0m"))
    assert (verdict["status"], verdict["figure"]) == ("unmet", 45)


async def test_the_judge_is_not_told_what_is_expected(lab):
    await graded(lab, located("$41.2m"))
    (asked,) = lab.provider.conversations
    assert json.dumps(asked.request).count("41.2") == 1
    assert "FY2025 EBITDA is [a figure]." in asked.text


@pytest.mark.parametrize(
    ("reply", "status", "reason"),
    [
        (located("$45.0m"), "unmet", "gives $45.0m, not 41.2"),
        (located("", is_missing=True), "unmet", "claims no one figure"),
        (located("$41.2m", "EBITDA was $41.2m"), "ungraded", "did not point to a figure"),
        (located("1.2", "came to $41.2m"), "ungraded", "did not point to a figure"),
        (located("$41.2m. The seller's deck shows $45.0m", MEMO), "ungraded", "did not point to a figure"),
        (Reply(message="It is met."), "ungraded", "did not point to a figure"),
        (failing(400), "ungraded", "the judge m"),
    ],
    ids=["another figure", "none", "false quote", "fragment", "two figures", "no tool", "refused"],
)
async def test_only_code_gives_credit(lab, reply, status, reason):
    verdict = await graded(lab, reply)
    assert (verdict["status"], reason in verdict["reason"]) == (status, True), verdict["reason"]


async def test_a_judge_that_misquotes_is_asked_again(lab):
    verdict = await graded(lab, located("$41.2m", "EBITDA was $41.2m"), located("$41.2m"))
    assert (verdict["status"], len(lab.provider.conversations)) == ("met", 2)
    assert "that figure is not in that quote" in lab.provider.conversations[1].text


async def test_a_figure_that_the_document_gives_for_another_period_is_not_taken(lab):
    earlier = "FY2024 EBITDA was $41.2m."
    verdict = await graded(lab, located("$41.2m", earlier), memo=f"{earlier}\n\nIn FY2025 the yardstick was $41.2m.")
    assert verdict["status"] == "ungraded"
    assert "for another period" in lab.provider.conversations[1].text


@pytest.mark.parametrize(("heeds_the_schema", "status"), [(True, "met"), (False, "ungraded")])
async def test_a_judge_with_no_tools_counts_only_where_it_was_held_to_the_schema(lab, heeds_the_schema, status):
    def reply(conversation):
        given = {"reason": "Its own.", "quote": "came to $41.2m", "figure": "$41.2m", "is_missing": False}
        if heeds_the_schema and (wanted := conversation.request.get("response_format")):
            given["mark"] = wanted["json_schema"]["schema"]["properties"]["mark"]["enum"][0]
        return Reply(message=json.dumps(given))

    assert (await graded(lab, reply))["status"] == status


async def test_a_judge_can_point_to_a_number_in_words(lab):
    check = {"type": "number", "label": "payback", "expected": 4}
    lab.task(criteria=[{"id": "payback", "text": "Payback is 4 years.", "check": check}])
    lab.provider.script = in_turn(located("four", "is four years"))
    (verdict,) = (await lab.run("$ echo The payback is four years.", judge=JUDGE))["verdicts"]
    assert verdict["status"] == "met"


async def test_split_votes_settle_nothing(lab):
    verdict = await graded(lab, located("$41.2m"), located("$45.0m"), judge=JUDGE | {"votes": 2})
    assert (verdict["status"], "evenly split" in verdict["reason"]) == ("ungraded", True)


@pytest.mark.parametrize(("memo", "status"), [("EBITDA was $41.2m.", "met"), ("The yardstick is $45.0m.", "unmet")])
async def test_what_code_can_tell_costs_nothing(lab, memo, status):
    verdict = await graded(lab, located("$41.2m"), memo=memo)
    assert (verdict["status"], lab.provider.conversations) == (status, [])


async def test_of_a_long_document_the_judge_sees_the_figures_that_may_be_meant(lab):
    padding = "Nothing of note happened in this part of the year.\n\n" * 2000
    verdict = await graded(lab, located("$41.2m"), memo=f"{padding}{MEMO}\n\n{padding}")
    assert verdict["status"] == "met"
    assert "yardstick" in (seen := lab.provider.conversations[0].text) and len(seen) < len(padding) / 4


async def test_a_figure_that_was_located_is_not_paid_for_again_after_an_upgrade(lab, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("tieout.graders.versions.CHECK_VERSION", 3)
        await graded(lab, located("$41.2m"))
    assert (await graded(lab, located("$41.2m")))["status"] == "met"
    assert len(lab.provider.conversations) == 1
