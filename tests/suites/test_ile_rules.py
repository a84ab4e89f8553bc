"""The programmatic rules of Investor's Last Exam, on answers whose credit was worked by hand."""

import json

import pytest

from tests.attempts import record, verdict_of
from tests.lab import shared_data
from tieout.suites.ile.check import RULES
from tieout.suites.ile.check.rule import total

OUTPUT = {
    "revenue": 1.2,
    "cost": 0.9,
    "profit": 0.3,
    "margin": 25,
    "zero": 0,
    "flag": True,
    "words": "1.2",
    "rating": " Hold ",
    "blank": "",
    "dated": "2026-03-02T15:00:00-05:00",
    "day": "2026-03-01",
    "range": [1.1, 1.4],
    "rows": [{"name": "Rail", "sales": 5, "net": 5, "gross": 6}, {"name": "rail ", "sales": 2}, {"name": "Ports"}],
    "ends": {"low": 1.1, "high": 1.4, "tenth": 0.1, "four_tenths": 0.4},
    "assumption_labels": [{"assumption_id": "price"}, {"assumption_id": "volume"}],
    "reported_free_cash_flow": 6230,
    "fairlife_payment": 5150,
    "free_cash_flow_ex_fairlife": 11400,
    "target_weight_pct": 3,
    "target_value_usd": 18_000_000,
    "loss_at_stop_usd": 3_600_000,
    "expected_total_return_pct": 20,
    "prior_forecast_bn": {"iphone": 50},
    "updated_forecast_bn": {"iphone": 52},
    "mapping": {"affected_driver_revision": 2},
    "q4_forecast": {"bare": 1.05, "range": {"point": None, "lower": 9, "upper": 12}, "half": {"point": 1, "lower": 0}},
    "fy2027_guidance": {
        "inside": {"point": 5, "lower": 4, "upper": 9},
        "outside": {"point": 5, "lower": 6, "upper": 9},
    },
    "revenue_bridge": {"implied_q4_revenue_usd_m": 1838},
    "revenue_probability": {"p_below": 0.3},
    "tags": ["a", "b", "a"],
    "shares": {"low": 0.2, "mid": 0.5, "high": 0.3},
    "percents": {"low": 20, "mid": 50, "high": 30},
}


def at(path):
    return f"$.structured_output.{path}"


def chances(group, labels=("low", "mid", "high")):
    return {"probability_output_paths": {label: f"$.{group}.{label}" for label in labels}}


POINT = {"primary_output_path": "$.revenue", "answer_scale_to_truth": 1000, "tolerance_ratio": 0.08}
RANGE = {"lower_output_path": "$.ends.low", "upper_output_path": at("ends.high"), "answer_scale_to_truth": 1000}
INDEXED = RANGE | {"lower_output_path": "$.range[0]", "upper_output_path": at("range[1]")}
TENTHS = {"lower_output_path": "$.ends.tenth", "upper_output_path": "$.ends.four_tenths"}
LOSS = INDEXED | {"interval_alpha": 0.2, "loss_scale": 2}
LABELS = {"schema": {"type": "array", "maxItems": 2}, "required_ids": ["price", "volume"]}
REVISION = {"answer_scale_to_truth": 1000, "direction_tolerance": 0.5}
BAND = {"type": "relative_error_band", "tolerance": 0.05}
GUIDED = {"type": "inside_announced_guidance", "lower": 4, "upper": 5}
BINS = {"outcome_bins": {"cutpoints": [10, 20], "labels": ["low", "mid", "high"]}}
RATIO = {"numerator_path": at("profit"), "denominator_path": at("revenue"), "result_path": at("margin")}
ROW = {"path": at("rows"), "match_field": "name", "match_value": "Rail", "value_field": "sales", "expected": 5}
TERMS = {"terms": [{"path": at("revenue")}, {"path": at("cost"), "coefficient": -1}]}
TAGS = {"path": at("tags[]"), "allowed": ["a", "b", "c"]}
CASES = [
    ("required_present", {"path": at("zero")}, 1),
    ("required_present", {"path": at("blank")}, 0),
    ("required_present", {"path": "$.revenue"}, 0),
    ("numeric_tolerance", {"path": at("revenue"), "expected": 1.1, "tolerance_absolute": 0.1}, 1),
    ("numeric_tolerance", {"path": at("revenue"), "expected": 1, "tolerance_ratio": 0.2, "tolerance_absolute": 0.1}, 1),
    ("numeric_tolerance", {"path": at("revenue"), "expected": 1, "tolerance_ratio": 0.19}, 0),
    ("numeric_tolerance", {"path": at("flag"), "expected": 1}, 0),
    ("numeric_tolerance", {"path": at("words"), "expected": 1.2}, 0),
    ("numeric_tolerance", {"path": at("range[]"), "expected": 1.1}, 0),
    ("p0_numeric_alternatives", {"path": "margin", "values": [20, 25.5], "tolerance": 0.5}, 1),
    ("p0_numeric_alternatives", {"path": "margin", "values": [20, 26], "tolerance": 0.5}, 0),
    ("ratio_relation", RATIO | {"scale": 100}, 1),
    ("ratio_relation", RATIO, 0),
    ("ratio_relation", RATIO | {"denominator_path": at("zero")}, 0),
    ("array_record_numeric_tolerance", ROW | {"value_field_aliases": ["net", "absent"]}, 1),
    ("array_record_numeric_tolerance", ROW | {"value_field_aliases": ["gross"]}, 0),
    ("array_record_numeric_tolerance", ROW | {"match_aliases": ["Ports"]}, 0),
    ("array_record_numeric_tolerance", ROW | {"match_value": "Railways", "match_aliases": ["Rail"]}, 1),
    ("value_in_set", {"path": at("margin"), "allowed": [25]}, 1),
    ("value_in_set", {"path": at("rating"), "allowed": ["hold"]}, 0),
    ("all_values_in_set", TAGS, 1),
    ("all_values_in_set", TAGS | {"allowed": ["a"]}, 0),
    ("all_values_in_set", TAGS | {"require_all": True}, 0),
    ("all_values_in_set", TAGS | {"unique": True}, 0),
    ("all_values_in_set", TAGS | {"path": at("absent[]")}, 0),
    ("minimum_item_count", {"path": at("rows"), "minimum": 3}, 1),
    ("minimum_item_count", {"path": at("rows"), "minimum": 3, "distinct_by": "name"}, 0),
    ("minimum_item_count", {"path": at("rating"), "minimum": 1}, 0),
    ("arithmetic_relation", TERMS | {"result_path": at("profit")}, 1),
    ("arithmetic_relation", TERMS | {"result_path": at("zero")}, 0),
    ("reconciliation", {"left_paths": [at("cost"), at("profit")], "right_paths": [at("revenue")]}, 1),
    ("reconciliation", {"left_paths": [at("cost")], "right_paths": [at("revenue")]}, 0),
    ("date_not_after_cutoff", {"path": at("dated"), "cutoff": "2026-03-02T20:00:00Z"}, 1),
    ("date_not_after_cutoff", {"path": at("dated"), "cutoff": "2026-03-02T19:59:00Z"}, 0),
    ("date_not_after_cutoff", {"path": at("day"), "cutoff": "2026-03-02T20:00:00Z"}, 0),
    ("future_truth/numeric_linear", POINT | {"expected_value": 1250, "tolerance_absolute": None}, 0.5),
    ("future_truth/numeric_linear", POINT | {"expected_value": 1250, "tolerance_absolute": 200}, 0.75),
    ("future_truth/numeric_linear", POINT | {"expected_value": 2000}, 0),
    ("future_truth/numeric_linear", POINT | {"expected_value": 1200, "primary_output_path": "$.words"}, 0),
    ("future_truth/numeric_tolerance", POINT | {"expected_value": 1250}, 1),
    ("future_truth/numeric_tolerance", POINT | {"expected_value": 1400}, 0),
    ("future_truth/numeric_tolerance", {"primary_output_path": "$.rating", "expected_value": "hold"}, 1),
    ("future_truth/interval_coverage", RANGE | {"expected_value": 1100}, 1),
    ("future_truth/interval_coverage", RANGE | {"expected_value": 1401}, 0),
    ("future_truth/interval_sharpness", RANGE | {"maximum_interval_width": 0.3}, 1),
    ("future_truth/interval_sharpness", RANGE | {"maximum_interval_width": 0.29}, 0),
    ("future_truth/interval_sharpness", RANGE | {"maximum_interval_width": 99, "lower_output_path": "$.margin"}, 0),
    ("future_truth/p0_interval_score_80", LOSS | {"expected_value": 1200}, 0.85),
    ("future_truth/p0_interval_score_80", LOSS | {"expected_value": 1500}, 0.35),
    ("future_truth/multiclass_brier", chances("shares") | BINS | {"expected_value": 10}, 0.81),
    ("future_truth/multiclass_brier", chances("percents") | BINS | {"expected_value": 9.9}, 0.51),
    ("future_truth/multiclass_brier", chances("shares", ("low", "mid")) | BINS | {"expected_value": 10}, 0),
    ("future_truth/multiclass_brier", chances("shares") | {"realized_label": "mid", "maximum_brier_score": 0.39}, 1),
    ("future_truth/multiclass_brier", chances("shares") | {"realized_label": "low", "maximum_brier_score": 0.5}, 0),
    # On a limit, the official scorer's floats decide: 0.4 - 0.1 is over 0.3, and 1.1 - 1 is over 0.1.
    ("future_truth/interval_sharpness", TENTHS | {"maximum_interval_width": 0.3}, 0),
    (
        "future_truth/numeric_tolerance",
        {"primary_output_path": "$.cost", "expected_value": 1, "tolerance_absolute": 0.1},
        1,
    ),
    (
        "future_truth/numeric_tolerance",
        {"primary_output_path": "$.ends.low", "expected_value": 1, "tolerance_absolute": 0.1},
        0,
    ),
    ("numeric_tolerance", {"path": at("ends.low"), "expected": 1, "tolerance_absolute": 0.1}, 1),
    ("future_truth/interval_coverage", INDEXED | {"expected_value": 1200}, 0),
    ("p0_distinct_assumptions", LABELS, 1),
    ("p0_distinct_assumptions", LABELS | {"required_ids": ["price", "mix"]}, 0),
    ("p0_distinct_assumptions", LABELS | {"schema": {"minItems": 3}}, 0),
    ("p0_fairlife_bridge", {}, 1),
    ("p0_meta_derived", {"metric": "risk_headroom", "expected": 1_800_000, "tolerance": 1}, 1),
    ("p0_meta_derived", {"metric": "volatility_use", "expected": 1.05, "tolerance": 0.001}, 1),
    ("p0_meta_derived", {"metric": "return_contribution", "expected": 0.6, "tolerance": 0.001}, 1),
    ("p0_meta_derived", {"metric": "weight_left", "expected": 1, "tolerance": 0.001}, 1),
    ("p0_meta_derived", {"metric": "weight_left", "expected": 2, "tolerance": 0.5}, 0),
    ("future_truth/p0_revision_direction", REVISION | {"expected_value": 51_000}, 1),
    ("future_truth/p0_revision_direction", REVISION | {"expected_value": 50_500}, 0),
    ("future_truth/p0_revision_direction", REVISION | {"expected_value": 49_000}, 0),
    ("future_truth/p0_revision_direction", REVISION | {"expected_value": 49_000, "direction_tolerance": 2}, 1),
    ("author_original_rule", BAND | {"target": "bare", "actual": 1}, 1),
    ("author_original_rule", BAND | {"target": "range", "actual": 10}, 1),
    ("author_original_rule", BAND | {"target": "range", "actual": 9.9}, 0),
    ("author_original_rule", BAND | {"target": "half", "actual": 1}, 0),
    ("author_original_rule", GUIDED | {"target": "inside"}, 1),
    ("author_original_rule", GUIDED | {"target": "outside"}, 0),
    ("author_original_rule", {"type": "brier_reward", "y": 1}, 0.91),
    ("author_original_rule", {"type": "brier_reward", "y": 0}, 0.51),
    ("author_original_rule", {"type": "another"}, None),
    ("p0_meta_derived", {}, None),
    ("numeric_tolerance", {"path": at("revenue")}, None),
]


async def credit(rule, parameters, answer, **more):
    check = {"type": "ile", "rule": rule, "parameters": parameters} | more
    verdict = await verdict_of(check, record(answer if isinstance(answer, str) else json.dumps(answer)))
    assert "the check failed" not in verdict.reason
    return verdict.credit


@pytest.mark.parametrize(("rule", "parameters", "expected"), CASES)
async def test_each_rule(rule, parameters, expected):
    assert await credit(rule, parameters, {"structured_output": OUTPUT}) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("rule", "change", "expected"),
    [
        ("p0_fairlife_bridge", {"free_cash_flow_ex_fairlife": 11380.5}, 1),
        ("p0_fairlife_bridge", {"fairlife_payment": 5100}, 0),
        ("p0_fairlife_bridge", {"fairlife_payment": 5100, "free_cash_flow_ex_fairlife": 11300}, 0),
        ("p0_meta_derived", {"target_weight_pct": 3.1}, 0),
        ("future_truth/p0_revision_direction", {"updated_forecast_bn": {"iphone": 53}}, 0),
        ("author_original_rule", {"revenue_bridge": {"implied_q4_revenue_usd_m": 1838.5}}, 0),
        ("author_original_rule", {"revenue_probability": {"p_at_or_above": 0.8, "p_below": 0.3}}, 0),
        ("author_original_rule", {"revenue_probability": {"p_at_or_above": 70}}, 0),
    ],
)
async def test_a_single_tasks_rule_needs_the_answers_figures_to_agree(rule, change, expected):
    parameters = REVISION | {"expected_value": 51_000, "type": "brier_reward", "y": 1}
    parameters |= {"metric": "risk_headroom", "expected": 1_800_000, "tolerance": 1}
    assert await credit(rule, parameters, {"structured_output": OUTPUT}) > 0
    assert await credit(rule, parameters, {"structured_output": OUTPUT | change}) == expected


def test_a_sum_is_rounded_as_in_the_official_scorers_python():
    assert (total([0.1] * 10), total([0.1, 0.2]), total([1e16, 1, -1e16])) == (1, 0.30000000000000004, 1)


@pytest.mark.parametrize("value", ["NaN", "1e999", "9" * 400, "null", '{"a": [[]]}', "[" * 2000])
async def test_no_rule_breaks_on_a_value_that_is_no_number(value):
    answer = '{"structured_output": {' + ", ".join(f'"{key}": {value}' for key in OUTPUT) + "}}"
    for rule, parameters, expected in CASES:
        if expected and rule != "required_present":
            assert await credit(rule, parameters, answer) == 0
    covered = {f"{rule}/{given['type']}" if "type" in given else rule for rule, given, expected in CASES if expected}
    assert covered == RULES.keys() - {"market/point", "market/ranking"}


async def test_the_real_market_and_forecast_parameters():
    real = json.loads(shared_data("ile-numeric-facts/scoring_parameters.json").read_text())
    assert await credit("market/point", real["M01"], {"forecast_close_usd": 278}) == 0.75
    assert await credit("market/point", real["M01"], {"forecast_close_usd": 271.35}) == 0
    assert await credit("market/ranking", real["M13"], {"ranking": ["TECH", "BANKS", "HEALTH", "STAPLES"]}) == 0.649
    margin = real["O80"][2] | {"primary_output_path": "$.margin"}
    assert await credit(
        "future_truth/numeric_linear", margin, {"structured_output": {"margin": 17.914}}
    ) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("answer", "deadband", "expected"),
    [
        ({"ranking": ["A", "B"]}, 1, 1),
        ('```json\n{"ranking": ["A", "B"]}\n```', 1, 1),
        ({"ranking": ["B", "A"]}, 1, 0),
        ({"ranking": ["B", "A"]}, 2, 1),
        ({"ranking": ["A", "A"]}, 2, 0),
        ({"ranking": ["A", "B"], "why": "A key that the schema forbids."}, 1, 0),
        ("A, then B.", 1, 0),
    ],
)
async def test_a_ranking_must_be_whole_and_fit_the_schema(answer, deadband, expected):
    parameters = {"realized_metrics": {"A": "3", "B": "1"}, "deadband_pp": deadband}
    assert await credit("market/ranking", parameters, answer, fits={"maxProperties": 1}) == expected
