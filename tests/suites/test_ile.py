"""Investor's Last Exam: its loader, its judge's form and its two scores, on an invented copy."""

import json

import pytest

from tests import invented_ile as ile
from tests.attempts import record
from tests.importing import desk as desk
from tests.invented_ile import ANSWERS, SCORES, decided, report_grade, structured_grade
from tests.lab import find_tasks, statuses
from tests.provider import in_turn
from tieout.adapters.scripted.conversation import use_tool
from tieout.domain.call import CallFailed, CallStatus, Reply
from tieout.domain.errors import BadInput
from tieout.domain.grading import JudgeSettings
from tieout.graders.grade import grade
from tieout.graders.judge.form import spans_of
from tieout.graders.judge.model import JudgeModel
from tieout.graders.judge.panel import Panel
from tieout.graders.scoring.score import score
from tieout.graders.versions import verdict_key
from tieout.suites.ile.loader import InvestorsLastExam
from tieout.suites.ile.records import Exam
from tieout.suites.ile.rubric import form_of, rubric_of


def loaded(path, cache, **more):
    return find_tasks(InvestorsLastExam(path=path, **more).cached_tasks(cache))


def sweep(lab, written=None):
    ile.write_copy(lab.folder / "ile", written)
    ile.write_corpus(lab.folder / "corpus")
    return {"tasks": [{"benchmark": "ile", "path": "ile", "corpus": "corpus"}], "judge": {"model": "m"}}


class Judge:
    """Gives each reply once, and then keeps giving the last."""

    def __init__(self, *replies):
        self.script, self.asked = in_turn(*replies), []

    async def ask(self, messages, settings):
        self.asked.append((list(messages), settings))
        if isinstance(reply := self.script(None), Exception):
            raise reply
        calls = [{"function": {"arguments": json.dumps(call.arguments)}} for call in reply.tool_calls]
        return None, reply.model_copy(update={"as_message": {"tool_calls": calls}})

    async def grade(self, written, answer, votes=1):
        exam, verdicts = Exam.model_validate(written), {}

        async def keep(reached):
            verdicts.update(reached)

        message = answer if isinstance(answer, str) else json.dumps(answer)
        attempt = record(message, tests={"judge.json": form_of(exam).model_dump_json()})
        settings = JudgeSettings(votes=votes)
        panel = Panel(settings, [JudgeModel("j", self, settings, 10**5, False, False)], {})
        await grade(rubric_of(exam).criteria, attempt, panel, keep)
        return verdicts, score(rubric_of(exam), {name: each.credit for name, each in verdicts.items()})


def test_the_three_published_forms_give_the_same_tasks(tmp_path):
    copy, corpus = ile.write_copy(tmp_path / "ile"), ile.write_corpus(tmp_path / "corpus")
    forms = [loaded(copy / each, tmp_path, corpus=corpus) for each in ("", "data/test.parquet", "data/test.jsonl")]
    assert len({tuple((task.name, task.version, task.rubric_version) for task in tasks) for tasks in forms}) == 1
    task = forms[0][-1]
    assert (task.name, task.seconds, task.room.submission_tries, len(task.tools)) == ("O90", 7200, 3, 11)
    assert (list(task.dataroom), task.metadata["category_id"]) == (["q1.md"], "6.10")
    assert "1250" not in task.model_dump_json(include={"instruction", "system_prompt", "tools", "room"})


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"cutoff": "2026-03-02"}, "O90.json: cutoff"),
        ({"id": "../O90"}, "cannot name a task's folder"),
        ({"rubrics": [{"rubric_id": "a"}]}, "rubrics: item 1: the key 'type' is missing"),
        ({"judge_response_schema": None}, "judge_response_schema"),
        ({"tools_json": "[1,"}, "tools_json: this is not JSON"),
    ],
)
def test_a_damaged_task_is_refused_by_name(lab, change, complaint):
    with pytest.raises(BadInput, match=complaint):
        loaded(lab.write("O90.json", json.dumps(ile.structured() | change)), lab.folder)


@pytest.mark.parametrize("corpus", [".", "ile/tasks", "ile/data"])
def test_a_corpus_may_not_hold_the_answers(tmp_path, corpus):
    with pytest.raises(BadInput, match="whose answers the agent would see"):
        loaded(ile.write_copy(tmp_path / "ile"), tmp_path, corpus=tmp_path / corpus)


def test_ways_round_the_cutoff_are_warned_of_or_refused(lab, capsys):
    settings = sweep(lab, [ile.report()])
    lab.plan("tools", **settings)
    assert "cutoff" not in capsys.readouterr().err
    lab.write("corpus/new/q3.md", "Revenue fell.")
    lab.plan("tools", network="public", **settings)
    warned = capsys.readouterr().err
    assert "leaves out 1 documents, such as 'new/q3.md'" in warned
    assert "can reach the web in 1 tasks that have a cutoff" in warned
    for mount in ("corpus", "ile"):
        with pytest.raises(BadInput, match=f"would show .*/{mount} to the agent"):
            lab.plan({"harness": "command", "command": "true", "mount": mount}, **settings)


def test_spans_are_lines_or_overlapping_windows_with_offsets_in_code_points():
    spans = spans_of("€😀\r\n \n" + "x" * 2900)
    assert [(each["span_id"], each["start"], each["end"]) for each in spans] == [
        ("A1", 0, 4),
        ("A2", 6, 1606),
        ("A3", 1406, 2906),
        ("A4", 2806, 2906),
    ]


def test_a_null_among_the_references_is_the_same_as_none():
    written = ile.report()
    written["rubrics"][0]["source_detail"]["ground_truth"]["source_spans"] = None
    written["judge_input_template"]["rubrics"][0]["reference_evidence"] = None
    assert form_of(Exam.model_validate(written)) == form_of(Exam.model_validate(ile.report()))


async def test_the_judge_gets_the_tasks_own_prompt_with_references_and_spans():
    judge = Judge(report_grade())
    verdicts, scored = await judge.grade(ile.report(), ANSWERS["N90"])
    (((system, question), settings),) = judge.asked
    packet, schema = map(json.loads, question["content"].split("\n\nRequired JSON output schema:\n"))
    assert (system["content"], settings) == ("Cite spans of the report.", {})
    assert packet["submitted_answer"] == ANSWERS["N90"]["answer"]
    assert packet["rubrics"][0] == {
        "rubric_id": "cash",
        "reference_guidance": {"expected_answer": "210"},
        "reference_evidence": [{"reference_kind": "source_fact", "value": 210}],
    }
    assert '"enum": ["A1", "A2", "A3"]' in json.dumps(schema)
    assert [each.quote for each in verdicts["cash"].evidence] == ["Operating cash flow was $210 million."]
    assert (scored.bounds, scored.metrics) == ((0.7, 0.7), {"answer_based": 70, "strict": 70})


@pytest.mark.parametrize(
    ("written", "reply"),
    [
        (ile.report(), report_grade(cash=decided(1))),
        (ile.report(), report_grade(cash=decided(1, "A9"))),
        (ile.report(), report_grade(cash=decided(1, "A2", "A2"))),
        (ile.report(), report_grade(cash=decided(0.5, "A2"))),
        (ile.report(), report_grade(quality=decided(0.25, "A2"))),
        (ile.report(), report_grade(cash=decided(0, rationale=" "))),
        (ile.report(), report_grade(cash=None)),
        (ile.report(), report_grade().model_copy(update={"truncated": True})),
        (ile.report(), Reply(message=report_grade().message.replace('"rationale"', '"rationale": "", "rationale"'))),
        (ile.report(), Reply(message=f"The answer says: {report_grade().message}")),
        (ile.structured(), structured_grade()),
        (ile.structured(), structured_grade("bridge", "bridge")),
        (ile.structured(), structured_grade("bridge", task_id="another")),
        (ile.structured(), Reply(tool_calls=structured_grade("bridge").tool_calls * 2)),
    ],
)
async def test_an_invalid_grade_is_asked_for_three_times_and_never_scores(written, reply):
    judge, answer = Judge(reply), ANSWERS[written["id"]]
    _, scored = await judge.grade(written, answer)
    assert (len(judge.asked), scored.metrics) == (3, {"answer_based": None, "strict": None})
    assert scored.bounds[0] < scored.bounds[1]
    mended = Judge(reply, reply, report_grade() if written["id"] == "N90" else structured_grade("bridge"))
    assert (await mended.grade(written, answer))[1].metrics["strict"] == SCORES[written["id"]]


async def test_votes_on_a_form_count_only_once_all_are_in():
    harsh, down = report_grade(cash=decided(0)), CallFailed(CallStatus.UNAVAILABLE, "down")
    assert (await Judge(harsh, report_grade(), harsh).grade(ile.report(), ANSWERS["N90"], 3))[1].bounds == (0.3, 0.3)
    assert (await Judge(harsh, down).grade(ile.report(), ANSWERS["N90"], 3))[1].bounds == (0, 1)


async def test_no_answer_scores_nothing_with_no_judge_call():
    judge = Judge(report_grade())
    assert ((await judge.grade(ile.structured(), " "))[1].bounds, judge.asked) == ((0, 0), [])


def test_a_changed_form_is_judged_again():
    cash = rubric_of(Exam.model_validate(ile.report())).criteria[0]
    assert verdict_key(cash, {"judge.json": "a"}, None) != verdict_key(cash, {"judge.json": "b"}, None)


def test_points_add_up_exactly_and_a_half_rounds_up():
    rubric = rubric_of(Exam.model_validate(ile.structured()))
    full = dict.fromkeys(("base", "forecast", "bridge", "submission_accepted"), 1)
    assert score(rubric, full).bounds == (1, 1)
    assert score(rubric, full | {"forecast": 0.0175}).metrics["answer_based"] == 67.3


def test_a_score_on_a_half_is_rounded_as_the_official_scorer_rounds_it():
    def published(checker, credit):
        written = ile.structured()
        written["rubrics"] = [ile.item("a", "15", deterministic={"checker_id": checker})]
        return score(rubric_of(Exam.model_validate(written)), {"a": credit}).metrics["answer_based"]

    # 15 x 0.19 is 2.85. 15 x 0.57 is 8.55, but as floats it is 8.549999999999999.
    assert (published("value_in_set", 0.19), published("value_in_set", 0.57)) == (2.9, 8.5)
    assert published("author_original_rule", 0.57) == 8.6


def trajectory(*steps):
    def step(number, said):
        call = {"tool_call_id": str(number), "function_name": "submit_answer", "arguments": said}
        more = {"message": said} if isinstance(said, str) else {"message": "", "tool_calls": [call]}
        return {"step_id": number, "source": "agent", **more}

    written = [step(*each) for each in enumerate(steps, 1)]
    return json.dumps({"schema_version": "ATIF-v1.8", "agent": {"name": "theirs", "version": "1"}, "steps": written})


def test_an_imported_trajectory_is_graded_on_its_last_submission(desk):
    ile.write_copy(desk.lab.folder / "ile")
    desk.write("runs/M90.json", trajectory({"forecast_close_usd": "soon"}, ANSWERS["M90"]))
    desk.write("runs/M91.json", trajectory(ANSWERS["M91"], "I have submitted."))
    desk.write("runs/N90.json", trajectory(ANSWERS["N90"]))
    desk.write("runs/O90.json", trajectory(ANSWERS["O90"] | {"stray": 1}))
    desk.lab.provider.script = ile.judge
    attempts = desk.take(
        "runs", "--tasks", desk.lab.sweep("nop", tasks=[{"benchmark": "ile", "path": "ile"}], judge={"model": "m"})
    )
    desk.lab.tieout("grade", "in")
    assert {each["task"]: desk.show(each)["metrics"] for each in attempts} == {
        name: {"answer_based": points, "strict": 0 if name == "O90" else points} for name, points in SCORES.items()
    }


def test_with_no_served_room_only_a_submission_at_the_end_is_the_answer(desk):
    desk.write("runs/a.json", trajectory("Let me see.", {"answer": "4.5x"}))
    desk.write("runs/b.json", trajectory({"answer": "4.5x"}, "It is 4.5x, from the model."))
    assert [desk.show(each)["final_message"] for each in desk.take("runs")] == ["4.5x", "It is 4.5x, from the model."]


async def test_each_mode_runs_end_to_end_under_its_cutoff(lab):
    lab.provider.script = ile.script
    attempts = await lab.run_all("tools", **sweep(lab))
    assert {each["task"]: each["metrics"] for each in attempts} == {
        name: {"answer_based": points, "strict": points} for name, points in SCORES.items()
    }
    told = [each.text for each in lab.provider.conversations if "submit_answer" in each.tools and each.turn]
    assert {("$1,150 million" in text, "1,250" in text) for text in told} == {(True, False)}
    assert len(lab.provider.conversations) == 4 * 2 + 2


@pytest.mark.parametrize(
    "reply",
    [use_tool("submit_answer", **ANSWERS["O90"], stray=1), Reply(message=json.dumps(ANSWERS["O90"]))],
    ids=["rejected", "never submitted"],
)
async def test_an_answer_that_was_not_accepted_counts_but_not_strictly(lab, reply):
    written = ile.structured()
    written["rubrics"][0]["deterministic"]["parameters"]["expected"] = 2
    lab.provider.script = lambda each: reply if "submit_answer" in each.tools else ile.judge(each)
    attempt = await lab.run("tools", **sweep(lab, [written]))
    assert (attempt["score"], attempt["metrics"]) == (0.5, {"answer_based": 50, "strict": 0})
    assert statuses(attempt)["submission_accepted"] == "unmet"
