import pytest

from tieout.domain.errors import BadInput
from tieout.domain.rubric import Rubric
from tieout.domain.tracing import TracingSummary
from tieout.graders.scoring.cascades import Dependencies
from tieout.graders.scoring.formulas import CriterionFormula
from tieout.graders.scoring.funnel import Funnel
from tieout.orchestrator.reports.attempt_detail import attempt_detail
from tieout.orchestrator.reports.explanations import Explained, Explanation, _task_summary, explain_sweep
from tieout.orchestrator.reports.text.explanations import print_attempt_explanation, print_sweep_explanation


def number(name, expected, *above, formula=None, **more):
    check = {"type": "number", "file": "answer.json", "path": name, "expected": expected, "tolerance": 0.05}
    check |= {"formula": formula} if formula else {}
    return {"id": name, "text": f"Gives {name}.", "depends_on": list(above), "check": check, **more}


CRITERIA = [
    number("adj-ebitda", 41.2, weight=3, sources=["qoe.csv"]),
    number("price", 308.75, sources=["spa.txt"]),
    number("debt", 185.4, "adj-ebitda", formula="adj-ebitda * 4.5", weight=2),
    number("fee", 3.708, "debt", formula="debt * 0.02"),
    number("equity", 127.058, "price", "debt", "fee", formula="price - debt + fee", weight=2),
]
RIGHT = {each["id"]: each["check"]["expected"] for each in CRITERIA}


def cascade(figures, **credits):
    credits = {name: float(abs(figures[name] - RIGHT[name]) < 0.05) for name in RIGHT} | credits
    return Dependencies(Rubric(criteria=CRITERIA)).cascade(credits, figures)


def test_one_wrong_input_is_one_root_and_the_rest_follows():
    found = cascade({"adj-ebitda": 45, "price": 308.75, "debt": 202.5, "fee": 4.05, "equity": 110.3})
    assert found.roots == {name: ["adj-ebitda"] for name in ("adj-ebitda", "debt", "fee", "equity")}
    assert found.follows_own_figures == {"debt": True, "fee": True, "equity": True}
    # equity is reached by two paths, and counted once.
    assert found.points_lost == {"adj-ebitda": 8}


def test_two_roots_share_a_descendant_and_a_further_error_shows():
    found = cascade({"adj-ebitda": 45, "price": 310, "debt": 202.5, "fee": 9, "equity": 116.5})
    assert sorted(found.roots["equity"]) == ["adj-ebitda", "price"]
    assert found.follows_own_figures == {"debt": True, "fee": False, "equity": True}
    assert found.points_lost == {"adj-ebitda": 7, "price": 2}


def test_an_error_stops_at_a_met_criterion_and_passes_an_ungraded_one():
    figures = RIGHT | {"adj-ebitda": 45, "fee": 9}
    assert cascade(figures).roots["fee"] == ["fee"]
    assert cascade(figures, debt=None).roots["fee"] == ["adj-ebitda"]


def test_a_failure_that_follows_its_own_figures_is_no_root_though_a_criterion_between_was_met():
    criteria = [
        number("cost", 10),
        number("share", 0.1, "cost", formula="cost / 100"),
        number("value", 100, "share", formula="share * 1000"),
    ]
    dependencies, credits = Dependencies(Rubric(criteria=criteria)), {"cost": 0, "share": 1, "value": 0}
    found = dependencies.cascade(credits, {"cost": 12, "share": 0.12, "value": 120})
    assert (found.roots["value"], found.points_lost) == (["cost"], {"cost": 2})
    assert dependencies.cascade(credits, {"cost": 12, "share": 0.12, "value": 150}).roots["value"] == ["value"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a-b - a", 4),
        ("a - 1.1", 0.9),
        ("max(a, b) ^ 2 * -1", -9),
        ("=ABS(a - b)", 1),
        ("a / (b - 3)", None),
        ("9 ** 9 ** 9", None),
    ],
)
def test_formulas_are_arithmetic(text, value):
    figures = {"a": 2, "b": 3, "a-b": 6, "1": 100}
    assert CriterionFormula(text, figures).on(figures) == pytest.approx(value)


@pytest.mark.parametrize(
    "text", ["__import__('os')", "a.real", "[a]", "'a' * 3", "a if a else a", "a +", "max()", "(" * 400]
)
def test_formulas_are_nothing_else(text):
    with pytest.raises(BadInput):
        CriterionFormula(text, ["a"])


@pytest.mark.parametrize(
    ("criterion", "cause"),
    [
        (number("tax", 10.3, "adj-ebitda", formula="adj-ebitda * 0.21"), "it gives 8.652, not 10.3"),
        (number("tax", 10.3, formula="adj-ebitda * 0.25"), "Add it to `depends_on`"),
        (number("tax", 10.3, "debt", formula="dept / 18"), "Did you mean 'debt'"),
    ],
)
def test_a_formula_that_cannot_be_right_is_refused(lab, criterion, cause):
    lab.task(criteria=[*CRITERIA, criterion], files={"dataroom/qoe.csv": "", "dataroom/spa.txt": ""})
    with pytest.raises(BadInput, match=f"rubric.yaml: criterion 'tax'.*{cause}"):
        lab.plan("nop")


async def test_explain_gives_roots_funnel_and_traced_share(lab, capsys):
    room = {
        "dataroom/qoe.csv": "item,m\nAdjusted EBITDA,41.2\n",
        "dataroom/cfo.txt": "Adjusted EBITDA is $45.0m, says the CFO.",
        "dataroom/spa.txt": "The later closing date lowers the price to $308.75m.",
        "dataroom/extra.txt": "Nothing that any criterion needs.",
    }
    lab.task(criteria=CRITERIA, files=room)
    answer = """'{"adj-ebitda": 45.0, "price": 310, "debt": 202.5, "fee": 4.05, "equity": 111.55}'"""
    line = f"cat dataroom/cfo.txt dataroom/spa.txt dataroom/extra.txt >&2; echo {answer} > answer.json"
    attempt = await lab.run(f"$ {line}")
    assert (attempt["score"], attempt["own_figure_score"]) == (0, pytest.approx(5 / 9))
    assert attempt["funnel"] == {"qoe.csv": "never opened", "spa.txt": "opened but not used"}
    debt = attempt["verdicts"][2]
    assert (debt["roots"], debt["follows_own_figures"]) == (["adj-ebitda"], True)
    assert {"text": "45.0", "status": "sourced", "origin": "cfo.txt line 1"}.items() <= attempt["figures"][0].items()

    explained = explain_sweep(lab.store, "test")
    assert [(each.criterion, each.share_lost) for each in explained.agents[0].root_failures] == [
        ("adj-ebitda", pytest.approx(7 / 9)),
        ("price", pytest.approx(2 / 9)),
    ]
    assert explained.tasks[0].met_by_nobody == list(RIGHT)
    print_sweep_explanation(explained, 3)
    detail = attempt_detail(lab.store, attempt["id"])
    print_attempt_explanation(detail.report, detail.tracing)
    printed = capsys.readouterr().out
    assert "debt: debt in answer.json gives 202.5, not 185.4 (follows its own figures)" in printed
    assert "opened but not used" in printed
    assert "adj-ebitda cost 7 points" in lab.tieout("explain", attempt["id"][:6]).stdout
    assert "no agent 'min'. Did you mean 'mine'?" in lab.tieout("explain", "test", "--agent", "min", status=2).stderr


@pytest.mark.parametrize(("credit", "stage"), [(1, "used"), (0, "opened but not used"), (None, "opened but not used")])
def test_an_ungraded_used_check_shows_no_use(credit, stage):
    rubric = Rubric(criteria=[{"id": "c", "text": "Uses it.", "check": {"type": "used", "source": "spa.txt"}}])
    tracing = TracingSummary(stages={"spa.txt": "opened but not used"})
    assert Funnel(rubric).stages(tracing, {"c": credit}) == {"spa.txt": stage}


def test_an_ungraded_verdict_is_neither_met_nor_missed():
    credits = [{"adj-ebitda": 0, "price": 1, "debt": None, "fee": 1}, {"adj-ebitda": 0.5, "price": None, "fee": 0}]
    attempts = [Explained("task", "agent", None, each, Explanation()) for each in credits]
    summary = _task_summary("task", attempts, Rubric(criteria=CRITERIA))
    assert (summary.met_by_nobody, summary.met_by_everybody) == (["adj-ebitda"], ["price"])
