"""Asks one judge to fill in a task's own form."""

import json
import math
from copy import deepcopy
from typing import Any

from tieout.domain.call import Reply
from tieout.domain.form import Form
from tieout.domain.grading import Evidence, Vote
from tieout.domain.records import Json
from tieout.domain.schemas import misfit
from tieout.domain.tracing import FINAL_MESSAGE
from tieout.graders.answer import answer_in, parse_json
from tieout.graders.judge.citations import MAX_QUOTE
from tieout.graders.judge.model import MAX_BAD_REPLIES, BadAnswer, JudgeModel, Undecided

SPAN_STEP, SPAN_LENGTH = 1400, 1600


def spans_of(report: str) -> list[Json]:
    """The numbered passages by which the judge cites a report: its lines, with long ones in overlapping windows."""
    windows, line_start = [], 0
    for line in report.splitlines(keepends=True):
        line_end = line_start + len(line)
        windows += [(start, min(start + SPAN_LENGTH, line_end)) for start in range(line_start, line_end, SPAN_STEP)]
        line_start = line_end
    with_words = [(start, end) for start, end in windows if report[start:end].strip()]
    return [
        {"span_id": f"A{number}", "start": start, "end": end, "text": report[start:end]}
        for number, (start, end) in enumerate(with_words, 1)
    ]


class FormConversation:
    """One conversation, which gives a vote on all the form's criteria or on none."""

    def __init__(self, judge_model: JudgeModel, form: Form, message: str) -> None:
        self._judge_model = judge_model
        self._form = form
        self._schema = deepcopy(form.reply_schema)
        self._spans: dict[str, str] = {}
        answer = answer_in(message)
        if form.kind == "structured":
            self._packet = form.template | {"anonymous_answer": answer}
            return
        report = answer.get("answer") if isinstance(answer, dict) else answer
        report = report if isinstance(report, str) else _as_json(answer)
        spans = spans_of(report)
        self._spans = {span["span_id"]: span["text"] for span in spans}
        self._packet = form.template | {"submitted_answer": report, "answer_spans": spans}
        for decision in self._schema["properties"]["decisions_by_id"]["properties"].values() if spans else ():
            decision["properties"]["answer_span_ids"]["items"] = {"type": "string", "enum": list(self._spans)}

    async def run(self) -> dict[str, Vote]:
        """Has the form filled in, and gives the votes. Raises NoVerdict where no reply is valid."""
        question, request = _as_json(self._packet), dict[str, Any]()
        if self._form.tool:
            request["tools"] = [{"type": "function", "function": self._form.tool | {"parameters": self._schema}}]
        else:
            question += f"\n\nRequired JSON output schema:\n{_as_json(self._schema)}"
        messages = [{"role": "system", "content": self._form.system_prompt}, {"role": "user", "content": question}]
        for _ in range(MAX_BAD_REPLIES):
            try:
                return self._votes(self._filled_in(await self._judge_model.ask(messages, **request)))
            except BadAnswer as error:
                problem = str(error)[:MAX_QUOTE]
                messages.append(
                    {"role": "user", "content": f"Give the whole grade again, mending only this: {problem}"}
                )
        raise Undecided(f"gave no usable verdict in {MAX_BAD_REPLIES} tries: {problem}")

    def _filled_in(self, reply: Reply) -> Any:
        if reply.truncated:
            raise BadAnswer("the reply was cut off.")
        text = reply.message
        if (tool := self._form.tool) and reply.tool_calls:
            if [call.name for call in reply.tool_calls] != [tool["name"]]:
                raise BadAnswer(f"call `{tool['name']}` exactly once.")
            # As it was written, since parsing has by now hidden any repeated key.
            text = reply.as_message["tool_calls"][0]["function"]["arguments"]
        try:
            grade = parse_json(text)
        except ValueError as error:
            raise BadAnswer(f"the grade is not JSON: {error}.") from None
        if fault := misfit(grade, self._schema):
            raise BadAnswer(fault)
        return grade

    def _votes(self, grade: Json) -> dict[str, Vote]:
        is_report = self._form.kind == "report"
        decisions = (
            list(grade["decisions_by_id"].items())
            if is_report
            else [(each["rubric_id"], each) for each in grade["decisions"]]
        )
        if sorted(name for name, _ in decisions) != sorted(self._form.credits):
            raise BadAnswer("decide each rubric exactly once.")
        if is_report:
            return {name: self._report_vote(name, each) for name, each in decisions}
        if grade.get("task_id") != self._packet.get("task_id"):
            raise BadAnswer("the task_id is not this task's.")
        return {
            name: Vote(judge=self._judge_model.name, credit=each["passed"], reason=each["rationale"])
            for name, each in decisions
        }

    def _report_vote(self, name: str, decision: Json) -> Vote:
        credit, cited, allowed = decision["score_fraction"], decision["answer_span_ids"], self._form.credits[name]
        if len(self._spans.keys() & cited) != len(cited):
            raise BadAnswer(f"{name} cites a span that does not exist, or one twice.")
        if credit and not cited:
            raise BadAnswer(f"credit on {name} needs a span of the answer.")
        if not decision["rationale"].strip():
            raise BadAnswer(f"{name} has no rationale.")
        if not 0 <= credit <= 1 or (allowed and not any(math.isclose(credit, each, abs_tol=1e-8) for each in allowed)):
            raise BadAnswer(f"{name} allows only these fractions: {list(allowed) or '0 to 1'}.")
        evidence = [Evidence(source=FINAL_MESSAGE, locator=span, quote=self._spans[span].strip()) for span in cited]
        return Vote(judge=self._judge_model.name, credit=credit, reason=decision["rationale"], evidence=tuple(evidence))


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
