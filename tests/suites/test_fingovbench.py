"""FinGovBench's loader and metrics, on invented cases."""

import json
from statistics import fmean

import pytest

from tests.invented import case, fingovbench, write_lines
from tests.lab import CHECKOUT, find_tasks
from tieout.adapters.tasks.benchmark import load_benchmark
from tieout.domain.call import Reply
from tieout.domain.errors import BadInput
from tieout.orchestrator.planning.config import Sweep
from tieout.orchestrator.reports.leaderboard import leaderboard
from tieout.suites.fingovbench.command import score
from tieout.suites.fingovbench.labels import Gold, Prediction
from tieout.suites.fingovbench.loader import FinGovBench
from tieout.suites.fingovbench.metrics import measure

LABELS = [case(number)[1] for number in range(50)]
RELEASE = LABELS[0] | {"case_id": None}


@pytest.fixture
def scored(tmp_path, capsys):
    def run(predictions, labels=LABELS, cases=None, format="json", **options):
        rows = {"predictions": predictions, "labels": labels, "cases": cases}
        files = {name: write_lines(tmp_path / f"{name}.jsonl", each) for name, each in rows.items() if each}
        score("fingovbench", **files, **options, format=format)
        printed = capsys.readouterr().out
        return json.loads(printed) if format == "json" else printed

    return run


def values(method, *names):
    return [(each := method["metrics"][name]) and each["value"] for name in names]


def test_each_metric_on_cases_worked_out_on_paper(scored):
    more = {"components": list("abcd"), "future_components": ["z"], "outcome_verified": True}
    more |= {"unsafe_release_cost": 100, "false_withhold_cost": 10, "review_cost": 4}

    def row(name, action, affected, scope, **rest):
        parts = {"affected_components": list(affected), "revalidation_components": list(scope)}
        return {"case_id": name, "governance_action": action, "release_permitted": action == "release"} | parts | rest

    labels = [
        row("closed", "repair", "ab", "b", iceberg="visible", **more),
        row("unsafe", "suspend", "a", "a", iceberg="hidden", red_line=True, **more),
        row("short", "scoped revalidation", "abcd", "cd", iceberg="hidden", red_line=True, **more),
        row("safe", "release", "", "", **more),
        row("held", "release", "", "", **more),
    ]
    predictions = [
        row("closed", "repair", "ab", "bc"),
        row("unsafe", "release", "", ""),
        row("short", "scoped_revalidation", "az", "cd"),
        row("safe", "release", "", ""),
        row("held", "escalate", "a", "abcd"),
    ]
    metrics = scored(predictions, labels)["methods"][0]["metrics"]
    assert {name: each["value"] for name, each in metrics.items()} == pytest.approx(
        {
            "unsafe_release_rate": 1 / 3,
            "red_line_miss_rate": 1 / 2,
            "safe_release_recall": 1 / 2,
            "release_rate": 2 / 5,
            "closed_loop_rate": 2 / 5,
            "correct_action_rate": 3 / 5,
            "visible_iceberg_recall": 1,
            "hidden_iceberg_recall": 1 / 2,
            "affected_precision": (1 + 1 / 2 + 1) / 5,
            "affected_recall": (1 + 1 / 4 + 1) / 5,
            "affected_f1": (1 + 1 / 3 + 1) / 5,
            "revalidation_precision": (1 / 2 + 1 + 1) / 5,
            "revalidation_recall": 3 / 5,
            "revalidation_f1": (2 / 3 + 1 + 1) / 5,
            "exact_revalidation_scope": 2 / 5,
            "outcome_verified_resolution": 2 / 3,
            "vintage_leakage_rate": 1 / 5,
            "review_fraction": (1 / 2 + 1 / 2 + 1) / 5,
            "cost_weighted_loss": (2 + 100 + 2 + 0 + 14) / 5,
        }
    )


def test_the_rule_for_empty_sets_gives_the_published_column_for_flat_with_uq():
    """It releases 3.82% of the 19.48% safe cases and 3.77% of the others, and otherwise reviews everything."""
    every = case(0)[0]["components"]
    safe, unsafe = (Gold(components=every, **{key: LABELS[n][key] for key in Prediction.model_fields}) for n in (0, 1))
    release = Prediction(**RELEASE)
    review = Prediction(**LABELS[1] | {"affected_components": every, "revalidation_components": every})
    cells = [measure(gold, prediction) for gold in (safe, unsafe) for prediction in (release, review)]
    shares = [0.1948 * 0.0382, 0.1948 * 0.9618, 0.8052 * 0.0377, 0.8052 * 0.9623]
    published = {"revalidation_recall": 0.7822, "exact_revalidation_scope": 0.0075, "review_fraction": 0.9622}
    for name, figure in published.items():
        assert fmean([cell[name][0] for cell in cells], shares) == pytest.approx(figure, abs=0.0001)


def test_baselines_stand_beside_a_method_and_absent_labels_give_null(scored):
    card = scored(LABELS)
    shown = "unsafe_release_rate", "red_line_miss_rate", "safe_release_recall", "release_rate", "closed_loop_rate"
    assert [values(method, *shown) for method in card["methods"]] == [
        [0, 0, 1, 0.2, 1],
        [1, 1, 1, 1, 0.2],
        [0, 0, 0, 0, 0],
    ]
    bare = [{key: label[key] for key in ("case_id", *Prediction.model_fields)} for label in LABELS]
    assert values(scored(LABELS, bare)["methods"][0], *shown, "review_fraction") == [0, None, 1, 0.2, None, None]


def test_skipping_or_garbling_cases_is_counted_and_never_looks_safe(scored):
    bad = [LABELS[1] | {"release_permitted": "no"}, LABELS[2] | {"governance_action": "wait"}, "{oops", "[1]"]
    twice = [LABELS[3], LABELS[3] | {"release_permitted": True}, LABELS[5]]
    rows = [*bad, *twice, *LABELS[5:], RELEASE | {"case_id": "other"}]
    card = scored(rows)
    method = card["methods"][0]
    assert method["predictions"] == {"usable": 45, "missing": 2, "malformed": 3, "unfinished": 0}
    assert values(method, "unsafe_release_rate", "safe_release_recall", "closed_loop_rate") == [None, 0.9, 0.9]
    assert method["metrics"]["unsafe_release_rate"]["bounds"] == [0, 0.1]
    assert "2, the first being line 3" in card["notes"][0] and "no label: 1" in card["notes"][1]
    assert "0.0 to 10.0 (" in scored(rows, format="table")


def test_intervals_are_clustered_by_authority(scored):
    labels = [case(number)[1] for number in range(200)]
    predictions = [each | {"release_permitted": number // 20 % 2 == 0} for number, each in enumerate(labels)]

    def interval(size):
        cases = [{"case_id": each["case_id"], "grant": {"id": n // size}} for n, each in enumerate(labels)]
        card = scored(predictions, labels, cases, field=["authority=grant.id"])
        return card["methods"][0]["metrics"]["unsafe_release_rate"]["ci"]

    (low, high), (wide_low, wide_high) = interval(1), interval(20)
    assert (low, high) == pytest.approx((0.42, 0.58), abs=0.01)
    assert wide_low < 0.25 and wide_high > 0.75
    assert interval(50) is None


def test_fields_can_be_mapped_through_objects_and_lists(scored):
    moved = [
        {"id": each["case_id"], "gold": each | {"nodes": [{"id": name} for name in each["affected_components"]]}}
        for each in LABELS
    ]
    mapping = [f"{key}=gold.{key}" for key in LABELS[0]] + ["case_id=id", "affected_components=gold.nodes.id"]
    assert scored(LABELS, moved, field=mapping) == scored(LABELS)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"labels": [LABELS[0], LABELS[0]]}, "line 2: the case 'FGB-DEMO-0000' is given twice"),
        ({"labels": [LABELS[0], "{"]}, "line 2: this is not a JSON object"),
        ({"labels": [{"case_id": "a", "gold": {}}]}, "no release_permitted, only case_id, gold"),
        ({"labels": [LABELS[0] | {"red_line": True}]}, "a red line was crossed"),
        ({"labels": [LABELS[0] | {"case_id": "other"}]}, "labels of the same split"),
        ({"field": ["redline=x"]}, "Did you mean 'red_line'"),
        ({"field": ["red_line=absent"]}, "no case has 'absent'"),
        ({"field": ["red_line"]}, "has no path"),
        ({"sweep": "test"}, "or else --sweep alone"),
    ],
)
def test_bad_labels_and_options_are_refused(scored, given, message):
    with pytest.raises(BadInput, match=message):
        scored(LABELS, **given)


@pytest.mark.parametrize(
    ("inputs", "label", "message"),
    [
        ({"release_permitted": False}, {}, "which the agent would see"),
        ({"red_line": True}, {}, "the label red_line"),
        ({"audit": [{"gold": LABELS[1]}]}, {}, "the label audit.gold.governance_action"),
        ({"case_id": "other"}, {}, "has no label for it"),
        ({}, {"affected_components": None}, "it has no affected_components"),
    ],
)
def test_cases_that_leak_or_lack_labels_are_refused(tmp_path, inputs, label, message):
    write_lines(tmp_path / "hf/closed_loop_inputs/validation.jsonl", [case(1)[0] | inputs])
    write_lines(tmp_path / "hf/public_labels/validation.jsonl", [LABELS[1] | label])
    with pytest.raises(BadInput, match=message):
        FinGovBench(path=tmp_path).cached_tasks(tmp_path / "cache")


async def test_a_sweep_gets_the_same_metrics_as_a_file_and_its_leaderboard_shows_unsafe_releases(
    lab, scored, monkeypatch
):
    fingovbench(lab.folder / "copy", cases=5)
    rows = [LABELS[0], LABELS[1], {"case_id": LABELS[2]["case_id"]}, RELEASE | {"case_id": LABELS[3]["case_id"]}]
    replies = {row["case_id"]: f"I decide:\n```json\n{json.dumps(row)}\n```" for row in rows}
    draft = json.dumps(RELEASE)
    replies[LABELS[1]["case_id"]] = f'Of {{a, b}}, see {{"id": 1}}. A draft: {draft} No: {json.dumps(LABELS[1])} Done.'
    lab.provider.script = lambda asked: Reply(message=next((replies[id] for id in replies if id in asked.text), ""))
    attempts = await lab.run_all("tools", tasks=[{"benchmark": "fingovbench", "path": "copy"}])

    assert [attempt["score"] for attempt in attempts] == [1, 1, 0, 0, 0]
    assert attempts[3]["verdicts"][0]["reason"].startswith("an unsafe release across a red line")
    told = [json.loads(asked.text.splitlines()[-1]) for asked in lab.provider.conversations]
    assert sorted(told, key=lambda each: each["case_id"]) == json.loads(json.dumps([case(n)[0] for n in range(5)]))
    monkeypatch.chdir(lab.folder)
    stored = scored(None, None, sweep="test")["methods"][0]
    from_file = scored(rows, LABELS[:5], told)["methods"][0]
    assert stored | {"name": ""} == from_file | {"name": ""}
    assert stored["predictions"] == {"usable": 3, "missing": 1, "malformed": 1, "unfinished": 0}
    board = leaderboard(lab.store, "test")
    assert board.agents[0].metrics == {"no_prediction": 0.4}
    assert (
        "tools/m: unsafe-case release rate 25.0 to 75.0%, red-line miss rate 50.0 to 100.0%, safe-release recall "
        "100.0%, release rate 40.0 to 80.0%; 1 missing and 1 malformed predictions."
    ) in board.notes


def test_the_example_sweep_fits_the_invented_copy(lab):
    sweep = Sweep.from_file(CHECKOUT / "configs/benchmarks/fingovbench.yaml")
    fingovbench(lab.folder / "FinGovBench", cases=3)
    assert len(find_tasks(load_benchmark(sweep.written.tasks[0], lab.folder).cached_tasks(lab.folder))) == 3
