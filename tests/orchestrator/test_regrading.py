"""`tieout grade`, `gradings`, `label` and `agreement`."""

import shutil

import pytest

from tests.graders.test_judge import JUDGE, JUDGED, PITFALL, WORK
from tests.importing import desk as desk
from tests.lab import SAYS_DONE, shared_data, statuses
from tests.provider import failing, verdict
from tests.regrading import grade_without_ray
from tieout.domain.errors import BadInput
from tieout.graders import tracing
from tieout.orchestrator.reports.attempts import attempt_reports
from tieout.orchestrator.reports.leaderboard import leaderboard
from tieout.orchestrator.review.labels import add_labels, read_labels


def by_text(conversation):
    return verdict(int("Challenges" in conversation.text and conversation.request["model"] != "harsh"))


async def test_grade_judges_only_what_is_ungraded_or_changed_and_keeps_earlier_gradings(lab, desk):
    async def grade(*judges, calls, by_command=False):
        lab.provider.conversations.clear()
        if by_command:
            lab.tieout("grade", "test", *(f"--judge={judge}" for judge in judges))
        else:
            await grade_without_ray(lab, "test", judges)
        assert len(lab.provider.conversations) == calls
        return leaderboard(lab.store, "test").agents[0].score

    lab.task(criteria=[JUDGED, PITFALL])
    lab.provider.script = failing(500)
    await lab.run_all(WORK, attempts=2, models={"m": lab.model(), "harsh": lab.model(id="openai/harsh")}, **JUDGE)
    lab.provider.script = by_text
    assert await grade(calls=4) == 1
    lab.task(criteria=[JUDGED | {"weight": 3}, PITFALL, SAYS_DONE | {"check": {"type": "file", "file": "none"}}])
    assert await grade(calls=0) == 0.75
    lab.task(criteria=[JUDGED | {"weight": 3}, PITFALL | {"text": "Uses later news."}])
    assert await grade(calls=2) == 1

    # The store alone is enough.
    shutil.rmtree(lab.folder / "tasks")
    (lab.folder / "sweep.yaml").unlink()
    assert await grade("harsh", calls=4, by_command=True) == 0
    assert await grade(calls=0) == 0

    listed = desk.json("gradings", "test")
    assert [(each["number"], each["current"], each["scored"]) for each in listed] == [
        (n, n == 4, 2) for n in (1, 2, 3, 4)
    ]
    assert desk.json("report", "test", "--grading", "2")["agents"][0]["score"] == 0.75
    comparison = desk.json("gradings", "test", "--compare", "3", "4")
    assert comparison["agents"][0]["difference"] == -1
    assert [(each["criterion"], each["changes"]) for each in comparison["criteria"]] == [
        ("challenge", {"met -> unmet": 2})
    ]
    assert "2 met -> unmet" in desk.tieout("gradings", "test", "--compare", "3", "4")
    with pytest.raises(BadInput, match="no grading 9"):
        desk.tieout("report", "test", "--grading", "9")
    attempt = desk.json("show", desk.json("attempts", "test")[0]["id"], "--grading", "1")
    assert (attempt["score"], len(attempt["tries"])) == (1, 1)
    assert desk.json("report", "test")["spend"]["judges"] == pytest.approx(lab.provider.tally_usd)
    (pair,) = desk.json("agreement", "test", "m", "harsh")
    assert (pair["verdicts"], pair["agreement"], pair["recall"], pair["precision"]) == (4, 0.5, 0, None)


@pytest.mark.parametrize("raised", ["tieout.graders.versions.CHECK_VERSION", "tieout.graders.tracing.VERSION"])
async def test_a_new_release_checks_and_traces_again_but_asks_no_judge(lab, monkeypatch, raised):
    lab.task(criteria=[SAYS_DONE, JUDGED])
    lab.provider.script = lambda each: verdict(0) if "verdict" in each.tools else each.finish("It is done.")
    with monkeypatch.context() as older:
        older.setattr(raised, 0)
        older.setattr("tieout.graders.checks.text.pattern_for", lambda _: "a fault since mended")
        await lab.run("tools", **JUDGE)
    lab.provider.conversations.clear()
    await grade_without_ray(lab, "test")
    (entry,) = lab.store.entries("test")
    (attempt,) = attempt_reports(lab.store, "test")
    assert statuses(attempt.as_json()) == {"done": "met" if "CHECK" in raised else "unmet", "challenge": "unmet"}
    assert lab.store.tracing_state(entry.try_id).version == tracing.VERSION
    assert not lab.provider.conversations


async def test_grade_refuses_a_task_that_is_no_longer_the_one_that_ran(lab):
    await lab.run(WORK)
    lab.task(instruction="Do other work.")
    assert "has changed since its attempts ran" in lab.tieout("grade", "test", status=2).stderr


async def test_a_label_overrides_without_erasing(lab, desk):
    lab.task(criteria=[SAYS_DONE, JUDGED, PITFALL])
    lab.provider.script = lambda each: failing(500)(each) if "hindsight" in each.text else verdict(1)
    attempt = await lab.run(WORK, **JUDGE)
    desk.tieout("label", attempt["id"], "challenge", "unmet", "--by", "First", "--reason", "It only repeats.")
    desk.tieout("label", attempt["id"], "challenge", "partial", "--by", "Second", "--reason", "Half of it.")
    desk.tieout("label", attempt["id"], "hindsight", "0", "--by", "Second", "--reason", "None seen.")
    (labelled,) = desk.json("attempts", "test")
    challenge = labelled["verdicts"][1]
    assert (challenge["credit"], challenge["overridden"]["credit"]) == (0.5, 1)
    assert [label["person"] for label in challenge["labels"]] == ["First", "Second"]
    assert labelled["score"] == desk.json("report", "test")["agents"][0]["score"] == 0.75
    assert "Labelled by Second; the grader had met" in desk.tieout("show", attempt["id"])
    (pair,) = desk.json("agreement", "test", "First", "m")
    assert (pair["dimensions"]["judgment"]["agreement"], pair["most_disputed"][0]["criterion"]) == (0, "challenge")
    assert "needs your name and a reason" in lab.tieout("label", attempt["id"], "done", "met", status=2).stderr

    # A label is about what the criterion said.
    lab.task(criteria=[SAYS_DONE, JUDGED | {"text": "Challenges anyone."}, PITFALL | {"weight": -3, "id": "renamed"}])
    assert statuses(await lab.run(WORK, **JUDGE)) == {"done": "met", "challenge": "met", "renamed": "unmet"}


CLEAN = """attempt,criterion,verdict,by,reason
{id},done,0.5,A reviewer,"Half, at best."
{id},challenge,met,A reviewer,Yes.
"""


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Review of Q4;;;;\n;;;;\nAttempt ID;Criterion;VERDICT;Name;Reason\n{id};done;0,5;A reviewer;Half, at best.\n"
        ";;;;\n{id};challenge;Met ;A reviewer;Yes.\n{id};later;;;\n",
        "verdict\tcriterion\tattempt\treason\tby\n50%\tdone\t{id}\tHalf, at best.\tA reviewer\n"
        "TRUE\tchallenge\t{id}\tYes.\tA reviewer",
    ],
)
async def test_a_table_of_labels_as_people_save_it(lab, table):
    lab.task(criteria=[SAYS_DONE, JUDGED])
    attempt = await lab.run(WORK)
    given = read_labels(lab.write("labels.csv", table.format(id=attempt["id"])), "", "")
    assert (add_labels(lab.store, given), add_labels(lab.store, given)) == (2, 0)
    (labelled,) = attempt_reports(lab.store, "test")
    assert (labelled.score, labelled.verdicts[0].reason) == (0.75, "Half, at best.")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{id},done,2,A,Why.", "row 4: '2' is not a verdict"),
        ("{id},dne,met,A,Why.", "row 4: .*Did you mean 'done'"),
        ("ffff,done,met,A,Why.", "row 4: no attempt"),
        ("{id},done,met,A reviewer,Again.", "row 4: .*twice"),
        ("{id},done,met,A,Why, and why not.", "row 4 has more cells"),
    ],
)
async def test_a_table_with_one_bad_row_stores_nothing(lab, row, message):
    lab.task(criteria=[SAYS_DONE, JUDGED])
    attempt = await lab.run(WORK)
    with pytest.raises(BadInput, match=message):
        add_labels(lab.store, read_labels(lab.write("labels.csv", (CLEAN + row).format(id=attempt["id"])), "", ""))
    assert not lab.store.labels("test")


def test_agreement_on_published_human_and_judge_verdicts(lab, desk):
    (table,) = shared_data("devai-human-vs-judge").glob("*.csv")
    (pair,) = desk.json("agreement", table, "human", "judge")
    assert (pair["verdicts"], round(pair["agreement"], 4), round(pair["kappa"], 4)) == (1098, 0.8962, 0.7777)
    assert (pair["precision"], pair["recall"]) == (351 / (351 + 64), 351 / (351 + 50))
    # Three rows have no category.
    assert sum(each["verdicts"] for each in pair["dimensions"].values()) == 1095
    assert "0.7777" in desk.tieout("agreement", table, "human", "judge")


def test_kappa_is_unknown_where_both_raters_always_say_the_same(lab, desk):
    (pair,) = desk.json("agreement", lab.write("a.csv", "A,B\nmet,1\nmet,1\nunmet,\n"), "A", "B")
    assert (pair["verdicts"], pair["agreement"], pair["kappa"], pair["f1"]) == (2, 1, None, 1)
