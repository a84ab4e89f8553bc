import json

import pytest

from adapters.scripted.conversation import use_tool
from domain.call import Reply
from tests.lab import SAYS_DONE, statuses
from tests.provider import failing, in_turn, runs, verdict

JUDGED = {"id": "challenge", "dimension": "judgment", "text": "Challenges the CFO.", "guidance": "Be strict."}
PITFALL = {"id": "hindsight", "text": "Uses hindsight.", "weight": -1}
WORK = "$ echo 'A MEMO' >memo.md; echo done"
JUDGE = {"judge": {"model": "m"}, "retries": {"calls": 0}}


async def test_the_judge_sees_deliverables_and_trajectory_but_not_who_made_them(lab):
    lab.task(criteria=[JUDGED, PITFALL])
    agent = runs("echo $((6*7))-RESULT; echo 'A MEMO' >memo.md", final="MY CONCLUSION")
    asked = []

    def script(conversation):
        if "verdict" not in conversation.tools:
            return agent(conversation)
        asked.append(conversation)
        return verdict(0.5 if "Challenges" in conversation.text else 0.25)

    lab.provider.script = script
    attempt = await lab.run("claude-code", model=lab.model(["messages", "chat"]), **JUDGE)
    assert (attempt["score"], attempt["dimensions"]) == (0.25, {"judgment": 0.5})
    first, second = asked
    assert all(text in first.text for text in ("Do the work.", "42-RESULT", "A MEMO", "MY CONCLUSION", "Be strict."))
    assert not any(word in first.text.lower() for word in ("claude", "scripted", "hindsight"))
    assert "Was this mistake made?" in second.text
    assert first.request["messages"][:-1] == second.request["messages"][:-1]
    spend = lab.store.spend("test")
    assert spend.agents.usd == pytest.approx(attempt["cost_usd"])
    assert 0 < spend.judges.usd == pytest.approx(lab.provider.tally_usd - attempt["cost_usd"])


@pytest.mark.parametrize(
    "reply",
    [
        failing(500),
        failing(400, "context_length_exceeded"),
        Reply(),
        Reply(message=json.dumps({"credit": 1, "reason": "Copied from the memo."})),
        verdict(1).model_copy(update={"truncated": True}),
        verdict(2),
        verdict(None),
        use_tool("verdict", reason="No credit given."),
    ],
)
async def test_a_judge_that_fails_gives_no_score_and_a_later_run_completes_it(lab, reply):
    lab.task(criteria=[SAYS_DONE, JUDGED | {"critical": True}])
    lab.provider.script = in_turn(reply)
    attempt = await lab.run(WORK, **JUDGE)
    assert statuses(attempt) == {"done": "met", "challenge": "ungraded"}
    assert (attempt["score"], attempt["score_bounds"], attempt["passed"]) == (None, [0.5, 1], None)
    lab.provider.script = in_turn(Reply(message="Let me think."), verdict(1))
    attempt = await lab.run(WORK, **JUDGE)
    assert (attempt["score"], attempt["passed"], len(attempt["tries"])) == (1, True, 1)


async def test_only_a_criterion_that_changed_is_judged_again(lab):
    lab.provider.script = lambda each: verdict(int("Challenges" in each.text))
    for criteria, score, judge_calls in [
        ([JUDGED, PITFALL], 1, 2),
        ([JUDGED | {"weight": 3, "id": "renamed"}, PITFALL, SAYS_DONE], 1, 2),
        ([JUDGED | {"text": "Doubts the CFO."}, PITFALL, SAYS_DONE], 0.5, 3),
    ]:
        lab.task(criteria=criteria)
        attempt = await lab.run(WORK, **JUDGE)
        assert (attempt["score"], len(lab.provider.conversations), len(attempt["tries"])) == (score, judge_calls, 1)
