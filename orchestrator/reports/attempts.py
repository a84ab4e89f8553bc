"""A sweep's attempts, with their scores, costs and verdicts."""

from collections.abc import Mapping, Sequence

from pydantic import Field

from tieout.domain.grading import Bounds, Label, Verdict, WithdrawnLabel, exact
from tieout.domain.outcome import Outcome
from tieout.domain.records import Json
from tieout.domain.rubric import Dimension
from tieout.domain.tracing import TracingSummary
from tieout.orchestrator.reports.explanations import Explainer, Explanation
from tieout.orchestrator.reports.scores import StoredLabels, labels_on, scored_entries, with_labels
from tieout.orchestrator.store.reader import Reader, SweepAttempt
from tieout.orchestrator.store.runs import RunningTry, running_tries

NOT_YET_GRADED = Verdict(credit=None, reason="not yet graded")


class VerdictReport(Verdict):
    """A verdict with its criterion. Where a person has labelled it, theirs stands, and the grader's is `overridden`."""

    index: int = Field(exclude=True)
    """Its place in the rubric, from 1."""
    is_awaited: bool = Field(exclude=True)
    """No grader has come to it yet."""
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
    policy_fault: str | None = Field(default=None, exclude_if=lambda fault: fault is None)
    dimensions: dict[Dimension, float | None] = {}
    passed: bool | None = None
    metrics: dict[str, float | None] = {}
    verdicts: list[VerdictReport] = Field(default=[], exclude=True)

    def as_json(self) -> Json:
        return {"id": self.id} | self.model_dump() | {"verdicts": [verdict.as_json() for verdict in self.verdicts]}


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
            is_awaited=each.id not in verdicts,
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
        policy_fault=score.policy_fault,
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
