"""A task's criteria as a rubric of ours, and its judge's prompts as a form."""

from tieout import BadInput, Criterion, Rubric
from tieout.domain.form import Form
from tieout.domain.records import Json
from tieout.suites.ile.records import AUTHORS_RULE, Exam, Item

FORM = "judge.json"
ACCEPTED = "submission_accepted"
JUDGMENT = ("financial_logic", "decision_consistency", "uncertainty")
GUIDANCE_KEYS = (
    *("expected_answer", "reference_kind", "required_inputs", "missing_input_ids", "contextual_missing_input_ids"),
    *("acceptable_alternatives", "forbidden_inferences", "source_support_scope"),
)
EVIDENCE_LABELS: dict[str, Json] = {
    "verified_facts": {"reference_kind": "source_fact"},
    "verified_calculations": {"reference_kind": "derived_calculation"},
    "source_spans": {},
}


def rubric_of(exam: Exam) -> Rubric:
    criteria = [
        Criterion(
            id=item.rubric_id,
            text=item.criterion,
            weight=float(item.max_score_exact),
            dimension="judgment" if item.category in JUDGMENT else "output",
            check=_check(item, exam) if item.type == "programmatic" else None,
            judge_form=FORM if item.type == "llm_judge" else None,
        )
        for item in exam.rubrics
    ]
    accepted = Criterion(
        id=ACCEPTED,
        text="Has a submission accepted.",
        weight=0,
        dimension="workflow",
        check={"type": "submitted", "fits": exam.submission_schema},
    )
    points = {item.rubric_id: str(item.max_score_exact) for item in exam.rubrics}
    policy = {"type": "ile", "points": points, "out_of": exam.max_score, "accepted": ACCEPTED}
    in_fractions = [each.id for each in criteria if each.check and each.check["rule"] == AUTHORS_RULE]
    return Rubric(
        criteria=(*criteria, accepted), policy=policy | ({"in_fractions": in_fractions} if in_fractions else {})
    )


def _check(item: Item, exam: Exam) -> Json:
    if exam.submission_mode == "market" and (market := exam.evaluation_policy.market):
        return {
            "type": "ile",
            "rule": f"market/{market.get('kind')}",
            "parameters": market,
            "fits": exam.submission_schema,
        }
    if checker := item.deterministic:
        return {"type": "ile", "rule": checker.checker_id, "parameters": checker.parameters}
    if truth := item.future_truth:
        parameters = truth | {"primary_output_path": item.primary_output_path}
        return {"type": "ile", "rule": f"future_truth/{truth.get('scoring_method')}", "parameters": parameters}
    return {"type": "ile", "rule": item.verification or "unnamed"}


def form_of(exam: Exam) -> Form | None:
    judged = {item.rubric_id: item for item in exam.rubrics if item.type == "llm_judge"}
    if not judged:
        return None
    template, schema = exam.judge_input_template, exam.judge_response_schema
    is_report = exam.judge_kind != "structured"
    decisions = "decisions_by_id" if is_report else "decisions"
    if not (exam.judge_system_prompt and template and schema and decisions in schema.get("required", ())):
        raise BadInput(
            "it has rubrics for a judge, which need judge_system_prompt, judge_input_template, and a "
            f"judge_response_schema that requires `{decisions}`. Download it again."
        )
    if is_report and "rubrics" in template:
        entries = [_with_references(entry, judged.get(entry.get("rubric_id"))) for entry in template["rubrics"]]
        template = template | {"rubrics": entries}
    tool = exam.judge_tools[0].get("function", {}) if exam.judge_tools else None
    return Form(
        kind="report" if is_report else "structured",
        system_prompt=exam.judge_system_prompt,
        template=template,
        reply_schema=schema,
        tool=tool and {key: tool.get(key) for key in ("name", "description")},
        credits={name: _allowed_credits(item) for name, item in judged.items()},
    )


def _with_references(entry: Json, item: Item | None) -> Json:
    """What the author wrote of the right answer is not in the published template, and the judge is given it."""
    truth = item.source_detail.ground_truth if item else None
    if not truth or not isinstance(truth, dict):
        return entry
    guidance = {key: truth[key] for key in GUIDANCE_KEYS if key in truth}
    evidence = list(entry.get("reference_evidence") or ())
    for each in (label | source for key, label in EVIDENCE_LABELS.items() for source in truth.get(key) or ()):
        if each not in evidence:
            evidence.append(each)
    return entry | ({"reference_guidance": guidance} if guidance else {}) | {"reference_evidence": evidence}


def _allowed_credits(item: Item) -> tuple[float, ...]:
    if parts := item.source_detail.component_count:
        return tuple(earned / parts for earned in range(parts + 1))
    if item.source_detail.allowed_credit is not None:
        return item.source_detail.allowed_credit
    return (0, 1) if item.verification == "judge" or item.evaluation_type == "binary" else ()
