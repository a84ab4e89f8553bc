"""Listings as JSON: a store's sweeps, a sweep's attempts, and the whole of one attempt."""

from collections.abc import Mapping, Sequence

from adapters.benchmarks.atif import to_atif
from domain.errors import BadInput
from domain.grading import Label, Verdict, exact, status_of
from domain.records import Json
from domain.rubric import Criterion, Rubric
from orchestrator.reports.scores import StoredLabels, labels_on, scored_entries
from orchestrator.store.reader import Entry, Reader

NOT_YET_GRADED = Verdict(credit=None, reason="not yet graded")


def list_attempts(reader: Reader, sweep: str) -> list[Json]:
    reader.sweep(sweep)
    return _summaries(reader, sweep)


def show_attempt(reader: Reader, prefix: str, grading: int | None = None) -> Json:
    sweep, entry = reader.find_attempt(prefix)
    summaries = _summaries(reader.under_grading(sweep, grading), sweep, entry.id)
    if not summaries:
        raise BadInput(f"grading {grading} is not of the task '{entry.task}'. Choose another.")
    result = reader.result(entry.try_id) if entry.try_id else None
    tries = reader.tries(entry.id)
    return summaries[0] | {
        "sweep": sweep,
        "settings": reader.settings(entry.id),
        "final_message": result.final_message if result else None,
        "files": result.files if result else {},
        "skipped": result.skipped if result else {},
        "steps": [
            {"number": number} | step.model_dump(mode="json")
            for number, step in enumerate(result.steps if result else (), 1)
        ],
        "tries": [
            row.model_dump(mode="json", include={"number", "outcome", "reason", "started", "ended"})
            | {"calls": [call.model_dump(mode="json") for call in reader.calls(row.id)]}
            for row in tries
        ],
    }


def trajectory_as_atif(reader: Reader, entry: Entry) -> Json | None:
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


def _summaries(reader: Reader, sweep: str, attempt_id: str | None = None) -> list[Json]:
    rubrics, verdicts, labels = (
        reader.rubrics(sweep),
        reader.verdicts(sweep, attempt_id),
        reader.labels(sweep, attempt_id),
    )
    return [
        _summary(entry, rubrics[entry.task], verdicts[entry.grading_id], labels[entry.try_id])
        for entry in scored_entries(reader, sweep, attempt_id)
    ]


def _summary(entry: Entry, rubric: Rubric, verdicts: Mapping[str, Verdict], labels: StoredLabels) -> Json:
    score = entry.score
    return {
        "id": entry.id,
        "task": entry.task,
        "agent": entry.agent,
        "number": entry.number,
        "outcome": entry.outcome,
        "reason": entry.reason,
        "score": exact(score.bounds) if score and entry.is_graded else None,
        "score_bounds": score.bounds if score else None,
        "dimensions": {name: exact(bounds) for name, bounds in score.dimensions.items()} if score else {},
        "passed": score.passed if score else None,
        "metrics": score.metrics if score else {},
        "cost_usd": entry.cost.usd if entry.try_id else None,
        "verdicts": [
            _verdict(criterion, verdicts.get(criterion.id, NOT_YET_GRADED), labels_on(criterion, rubric, labels))
            for criterion in (rubric.criteria if score else ())
        ],
    }


def _verdict(criterion: Criterion, verdict: Verdict, labels: Sequence[Label]) -> Json:
    """Where a person has labelled it, theirs stands, and the grader's is under `overridden`."""
    graders = {"status": verdict.status} | verdict.model_dump(mode="json")
    shown = {"criterion": criterion.id, "dimension": criterion.dimension, "weight": criterion.weight} | graders
    if labels:
        newest = labels[-1]
        shown |= {"status": status_of(newest.credit), "credit": newest.credit, "reason": newest.reason}
        shown |= {"evidence": [], "votes": [], "overridden": graders}
    return shown | {"labels": [label.model_dump(exclude={"criterion"}) for label in labels]}


def list_sweeps(reader: Reader) -> list[Json]:
    def summary(name: str) -> Json:
        entries = scored_entries(reader, name)
        return {
            "tasks": len({entry.task for entry in entries}),
            "agents": len({entry.agent for entry in entries}),
            "attempts": len(entries),
            "scored": sum(entry.is_graded for entry in entries),
            "spend": reader.spend(name).total.usd,
        }

    return [{"name": row.name, "updated": row.updated.isoformat()} | summary(row.name) for row in reader.sweeps()]
