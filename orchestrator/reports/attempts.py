"""A sweep's attempts with their verdicts, and the whole of one attempt."""

import json
from collections.abc import Mapping, Sequence

from pydantic import Field
from pydantic_core import to_jsonable_python

from tieout.adapters.interchange.atif import to_atif
from tieout.domain.attempt import TryResult
from tieout.domain.errors import BadInput
from tieout.domain.grading import Bounds, Label, Verdict, WithdrawnLabel, exact
from tieout.domain.outcome import Outcome
from tieout.domain.records import Json
from tieout.domain.rubric import Dimension
from tieout.domain.tracing import Tracing, TracingSummary
from tieout.domain.trajectory import Step
from tieout.domain.verifier import CONNECTIONS
from tieout.orchestrator.reports.explanations import Explainer, Explanation
from tieout.orchestrator.reports.scores import StoredLabels, labels_on, scored_entries, with_labels
from tieout.orchestrator.store.reader import Reader, SweepAttempt
from tieout.orchestrator.store.runs import RunningTry, running_tries

NOT_YET_GRADED = Verdict(credit=None, reason="not yet graded")
NOT_TRIED = TryResult(outcome=Outcome.PENDING)
NOT_TRACED = Tracing(summary=TracingSummary())


class VerdictReport(Verdict):
    """A verdict with its criterion. Where a person has labelled it, theirs stands, and the grader's is `overridden`."""

    index: int = Field(exclude=True)
    """Its place in the rubric, from 1."""
    criterion: str
    text: str
    dimension: Dimension
    weight: float
    labels: list[Label]
    withdrawn_labels: list[WithdrawnLabel] = []
    overridden: Verdict | None = None
    roots: list[str]
    follows_own_figures: bool | None

    def as_json(self) -> Json:
        each = {"__all__": {"criterion"}}
        found = self.model_dump(mode="json", exclude={"overridden": True, "labels": each, "withdrawn_labels": each})
        if graders := self.overridden:
            found["overridden"] = {"status": graders.status} | graders.model_dump(mode="json")
        return {"criterion": self.criterion, "status": self.status} | found


class AttemptReport(Explanation):
    """An attempt in a sweep, with its score, cost and verdicts."""

    id: str
    task: str
    agent: str
    number: int
    outcome: Outcome
    reason: str | None
    running: bool
    """It is `pending`, and its agent is at work. Its cost is that so far."""
    cost_usd: float | None
    score: float | None = None
    score_bounds: Bounds | None = None
    dimensions: dict[Dimension, float | None] = {}
    passed: bool | None = None
    metrics: dict[str, float | None] = {}
    verdicts: list[VerdictReport] = Field(default=[], exclude=True)


def show_attempt(reader: Reader, prefix: str, grading: int | None = None) -> Json:
    sweep, entry = reader.find_attempt(prefix)
    summaries = list_attempts(reader.under_grading(sweep, grading), sweep, entry.id)
    if not summaries:
        raise BadInput(f"grading {grading} is not of the task '{entry.task}'. Choose another.")
    result, tracing = last_try(reader, entry)
    numbered = [
        {"number": number, "caller": caller} | call.model_dump(mode="json")
        for number, (call, caller) in enumerate(reader.attempts_calls(entry.id), 1)
    ]
    by_id = {call["id"]: call for call in numbered}
    return summaries[0] | {
        "sweep": sweep,
        "settings": reader.settings(entry.id),
        "final_message": result.final_message if entry.try_id else None,
        "files": result.files,
        "skipped": result.skipped,
        "artifacts": result.artifacts,
        "connections": connections_of(reader, result),
        **tracing.model_dump(mode="json", exclude={"summary"}),
        "unread": list(tracing.summary.unread),
        "steps": numbered_steps(result.steps),
        "tries": [
            {key: to_jsonable_python(value) for key, value in row._asdict().items() if key != "id"}
            | {"calls": [by_id[call.id] for call in reader.calls(row.id) if call.id in by_id]}
            for row in reader.tries(entry.id)
        ],
        "judge_calls": [call for call in numbered if call["caller"] == "judge"],
    }


def last_try(reader: Reader, entry: SweepAttempt) -> tuple[TryResult, Tracing]:
    """What the attempt's last try did or has done so far, and its traced figures, if they are stored."""
    if not entry.try_id:
        return NOT_TRIED, NOT_TRACED
    result = reader.result(entry.try_id)
    if result.outcome is Outcome.PENDING and not result.steps:
        return result.model_copy(update={"steps": steps_so_far(reader, entry.try_id)}), NOT_TRACED
    return result, reader.tracing(entry.try_id) or NOT_TRACED


def steps_so_far(reader: Reader, try_id: str) -> tuple[Step, ...]:
    # The gateway's protocols would slow the start of every report.
    from tieout.orchestrator.reports.live import live_trajectory

    return live_trajectory(reader, try_id).steps()


def numbered_steps(steps: Sequence[Step]) -> list[Json]:
    return [{"number": number} | step.model_dump(mode="json") for number, step in enumerate(steps, 1)]


def connections_of(reader: Reader, result: TryResult) -> list[Json]:
    """The hosts that the try reached or was refused."""
    digest = result.artifacts.get(CONNECTIONS)
    return json.loads(reader.blobs.get(digest)) if digest else []


def trajectory_as_atif(reader: Reader, entry: SweepAttempt) -> Json | None:
    """None for an attempt that has no steps."""
    if not entry.try_id or not (result := reader.result(entry.try_id)).steps:
        return None
    settings = reader.settings(entry.id)
    agent = {"name": settings["harness"], "version": settings["harness_version"], "extra": settings}
    if settings["model"]:
        agent["model_name"] = settings["model"]["id"]
    extra = {
        "task": entry.task,
        "agent": entry.agent,
        "number": entry.number,
        "score": exact(entry.score.bounds) if entry.score and entry.is_graded else None,
        **result.model_dump(mode="json", exclude={"steps"}),
    }
    return to_atif(entry.id, agent, result.steps, reader.calls(entry.try_id), extra)


def list_attempts(reader: Reader, sweep: str, attempt_id: str | None = None) -> list[Json]:
    """The same as `attempt_reports`, as the commands print it."""
    return [
        {"id": each.id} | each.model_dump() | {"verdicts": [verdict.as_json() for verdict in each.verdicts]}
        for each in attempt_reports(reader, sweep, attempt_id)
    ]


def attempt_reports(reader: Reader, sweep: str, attempt_id: str | None = None) -> list[AttemptReport]:
    """The sweep's attempts, or one of them."""
    reader.sweep(sweep)
    entries = scored_entries(reader, sweep, attempt_id)
    rubrics = reader.rubrics(sweep, {entry.task for entry in entries})
    explainers = {task: Explainer(rubric) for task, rubric in rubrics.items()}
    verdicts, labels = reader.verdicts(sweep, attempt_id), reader.labels(sweep, attempt_id)
    tracings, withdrawn = reader.tracing_summaries(sweep, attempt_id), reader.withdrawn_labels(sweep, attempt_id)
    running = {each.attempt_id: each for each in running_tries(reader, sweep, attempt_id)}
    return [
        _report(
            each,
            running.get(each.id),
            explainers[each.task],
            verdicts[each.grading_id],
            labels[each.try_id],
            withdrawn[each.try_id],
            tracings.get(each.try_id),
        )
        for each in entries
    ]


def _report(
    entry: SweepAttempt,
    running: RunningTry | None,
    explainer: Explainer,
    verdicts: Mapping[str, Verdict],
    labels: StoredLabels,
    withdrawn: Sequence[tuple[str, WithdrawnLabel]],
    tracing: TracingSummary | None,
) -> AttemptReport:
    own = {key: getattr(entry, key) for key in ("id", "task", "agent", "number", "outcome", "reason")}
    own["cost_usd"] = running.known_usd if running else entry.cost.usd if entry.try_id else None
    own["running"] = bool(running)
    if not (score := entry.score):
        return AttemptReport(**own)
    rubric = explainer.rubric
    credits = with_labels(rubric, {name: each.credit for name, each in verdicts.items()}, labels)
    figures = {name: each.figure for name, each in verdicts.items()}
    explanation, cascade = explainer.explain(exact(score.bounds), credits, figures, tracing)
    reports = [
        VerdictReport(
            **_standing(verdicts.get(each.id, NOT_YET_GRADED), labels_on(each, rubric, labels)),
            **each.model_dump(include={"text", "dimension", "weight"}),
            withdrawn_labels=labels_on(each, rubric, withdrawn),
            index=index,
            criterion=each.id,
            roots=cascade.roots.get(each.id, []),
            follows_own_figures=cascade.follows_own_figures.get(each.id),
        )
        for index, each in enumerate(rubric.criteria, 1)
    ]
    return AttemptReport(
        **own | dict(explanation),
        score=exact(score.bounds) if entry.is_graded else None,
        score_bounds=score.bounds,
        dimensions={name: exact(bounds) for name, bounds in score.dimensions.items()},
        passed=score.passed,
        metrics=score.metrics,
        verdicts=reports,
    )


def _standing(verdict: Verdict, labels: Sequence[Label]) -> Json:
    """The fields of a VerdictReport that the newest label decides."""
    found = dict(verdict) | {"labels": labels}
    if labels:
        found |= {"credit": labels[-1].credit, "reason": labels[-1].reason}
        found |= {"evidence": (), "votes": (), "overridden": verdict}
    return found
