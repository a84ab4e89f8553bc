"""An invented copy of Investor's Last Exam, with one task in each mode. `python -m tests.invented_ile FOLDER`."""

import json
import sys
from fractions import Fraction
from pathlib import Path

import pyarrow
import pyarrow.parquet

from tieout.adapters.scripted.conversation import use_tool
from tieout.domain.call import Reply
from tieout.suites.ile.tools.common import RESEARCH_TOOLS

TEXT = {"type": "string"}
GRADE_TOOL = "submit_semantic_grade_v11"
PACKED = ("tools", "submission_schema", "judge_tools", "judge_input_template", "judge_response_schema")
PACKED += ("ground_truth", "evaluation_policy")
CORPUS = {
    "documents.csv": "path,date,dataset\nq1.md,2026-02-10,financial_report\nq2.md,2026-05-12,financial_report\n",
    "q1.md": "# Avocet, first quarter\nQuarterly revenue was $1,150 million, and operating cash flow $210 million.\n",
    "q2.md": "# Avocet, second quarter\nQuarterly revenue was $1,250 million.\n",
}
ANSWERS = {
    "O90": {"answer_summary": "Volumes grow 4%.", "structured_output": {"base_bn": 1.15, "revenue_bn": 1.2}},
    "N90": {"answer": "# Cash\n\nOperating cash flow was $210 million.\nMost of it came from earnings."},
    "M90": {"forecast_close_usd": 103},
    "M91": {"ranking": ["MILLS", "RAIL", "PORTS"]},
}
SCORES = {"O90": 83.3, "N90": 70.0, "M90": 75.0, "M91": 75.0}
"""Of those answers, under `judge`. By hand: 100/3 x (1 + 1/2 + 1); 40 + 60/2; 1 - 1/4; 1 - 1.5/6."""


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def function(name, parameters):
    return {"type": "function", "function": {"name": name, "description": f"Use {name}.", "parameters": parameters}}


def item(name, points, **more):
    route = "llm_judge" if more.get("verification") == "judge" else "programmatic"
    nothing = dict.fromkeys(("deterministic", "future_truth", "judge"))
    scale = {"weight": 10, "max_score": float(Fraction(points)), "max_score_exact": points}
    return {"rubric_id": name, "type": route, "criterion": f"Gets the {name} right."} | nothing | scale | more


def exam(name, mode, question, schema, rubrics, market=None, **judging):
    tools = RESEARCH_TOOLS | {"bash": closed(command=TEXT), "submit_answer": schema}
    policy = {"max_score": 100, "submission_attempts": 3, "wall_clock_seconds": 7200}
    return {
        "id": name,
        "task_id": f"task-{name}",
        "company": "Avocet, Inc.",
        "ticker": "AVCT",
        "category_id": "6.10",
        "category_name": "Integrated research",
        "submission_mode": mode,
        "cutoff": "2026-03-02T16:00:00-05:00" if market else "2026-03-02T21:00:00.250000Z",
        "question": f"{name}. {question}",
        "solver_system_prompt": "Use only what was known at the cutoff.",
        "judge_kind": "none",
        "judge_system_prompt": None,
        "max_score": 100.0,
        "rubrics": rubrics,
        "tools": [function(*each) for each in tools.items()],
        "submission_schema": schema,
        "judge_tools": [],
        "judge_input_template": None,
        "judge_response_schema": None,
        "ground_truth": market or {"targets": []},
        "evaluation_policy": policy | ({"market": market} if market else {}),
    } | judging


def structured():
    base = {"path": "$.structured_output.base_bn", "expected": 1.15, "tolerance_ratio": 0.01}
    truth = {"scoring_method": "numeric_linear", "expected_value": 1250.0, "answer_scale_to_truth": 1000.0}
    truth |= {"tolerance_ratio": 0.08, "tolerance_absolute": None, "outcome_bins": None, "unit": "USD millions"}
    rubrics = [
        item("base", "100/3", deterministic={"checker_id": "numeric_tolerance", "parameters": base}),
        item("forecast", "100/3", future_truth=truth, primary_output_path="$.revenue_bn"),
        item("bridge", "100/3", verification="judge", category="financial_logic"),
    ]
    decision = closed(rubric_id=TEXT, passed={"type": "boolean"}, rationale=TEXT)
    grade = closed(task_id=TEXT, decisions={"type": "array", "items": {"$ref": "#/$defs/Decision"}}, summary=TEXT)
    grade["$defs"] = {"Decision": decision}
    return exam(
        "O90",
        "structured",
        "Forecast Avocet's revenue for the second quarter.",
        closed(answer_summary=TEXT, structured_output={"type": "object", "minProperties": 1}),
        rubrics,
        judge_kind="structured",
        judge_system_prompt="Pass or fail each rubric.",
        judge_tools=[function(GRADE_TOOL, grade)],
        judge_input_template={
            "task_id": "task-O90",
            "anonymous_answer": "{{SUBMITTED_ANSWER_JSON}}",
            "judge_rubrics": [{"rubric_id": "bridge", "period": None}],
        },
        judge_response_schema=grade,
    )


def report():
    truth = {"expected_answer": "210", "verified_facts": [{"value": 210}], "private_note": "Not for the judge."}
    rubrics = [
        item("cash", "40", verification="judge", category="result", source_detail={"ground_truth": truth}),
        item("quality", "60", verification="judge", source_detail={"component_count": 2}),
    ]
    decision = closed(score_fraction={"type": "number"}, answer_span_ids={"type": "array"}, rationale=TEXT)
    return exam(
        "N90",
        "report",
        "Report on Avocet's cash flow.",
        closed(answer=TEXT),
        rubrics,
        judge_kind="report",
        judge_system_prompt="Cite spans of the report.",
        judge_input_template={
            "submitted_answer": "{{SUBMITTED_REPORT}}",
            "rubrics": [{"rubric_id": name, "reference_evidence": []} for name in ("cash", "quality")],
        },
        judge_response_schema=closed(decisions_by_id=closed(cash=decision, quality=decision)),
    )


def market(name, parameters):
    is_point = parameters["kind"] == "point"
    schema = closed(forecast_close_usd={"type": "number"}) if is_point else closed(ranking={"type": "array"})
    loss = item("future_outcome_loss", "100", verification="deterministic_future_loss", scoring_parameters=parameters)
    return exam(name, "market", "Forecast the market.", schema, [loss], parameters)


def exams():
    point = {"kind": "point", "anchor_close": "100.00", "actual_close": "104.00", "error_scale_pp": "4.0"}
    ranking = {"kind": "ranking", "deadband_pp": 0.5, "realized_metrics": {"RAIL": "3", "MILLS": "1", "PORTS": "-0.75"}}
    return [structured(), report(), market("M90", point), market("M91", ranking)]


def as_row(written):
    """As in the published tables, where what varies in shape is JSON text."""
    typed = ("rubric_id", "type", "weight", "max_score", "max_score_exact")
    rubrics = [{key: each[key] for key in typed} | {"definition_json": json.dumps(each)} for each in written["rubrics"]]
    row = {key: value for key, value in written.items() if key not in PACKED}
    return row | {"rubrics": rubrics} | {f"{key}_json": json.dumps(written[key]) for key in PACKED}


def write_copy(folder, written=None):
    written = written or exams()
    for name in ("tasks", "data"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for each in written:
        (folder / f"tasks/{each['id']}.json").write_text(json.dumps(each, indent=2))
    rows = list(map(as_row, written))
    (folder / "data/test.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "data/test.parquet")
    return folder


def write_corpus(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in CORPUS.items():
        (folder / name).write_text(text)
    return folder


def decided(fraction, *spans, rationale="It says so."):
    return {"score_fraction": fraction, "answer_span_ids": list(spans), "rationale": rationale}


def report_grade(**decisions):
    given = {"cash": decided(1, "A2"), "quality": decided(0.5, "A2", "A3")} | decisions
    return Reply(message=json.dumps({"decisions_by_id": {name: each for name, each in given.items() if each}}))


def structured_grade(*names, task_id="task-O90"):
    decisions = [{"rubric_id": name, "passed": True, "rationale": "It has a bridge."} for name in names]
    return use_tool(GRADE_TOOL, task_id=task_id, decisions=decisions, summary="Sound.")


def judge(conversation):
    return structured_grade("bridge") if GRADE_TOOL in conversation.tools else report_grade()


def script(conversation):
    """An agent that searches once and submits, and the judge."""
    if "submit_answer" not in conversation.tools:
        return judge(conversation)
    if not conversation.turn:
        return use_tool("search", query="Quarterly revenue")
    return use_tool("submit_answer", **next(each for name, each in ANSWERS.items() if f"{name}. " in conversation.text))


if __name__ == "__main__":
    write_copy(Path(sys.argv[1], "Investor-Last-Exam"))
    write_corpus(Path(sys.argv[1], "corpus"))
