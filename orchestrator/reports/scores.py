"""Each attempt's score as reports give it: the grader's verdicts, with people's labels over them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from domain.grading import Label, Score, Verdict
from domain.rubric import Criterion, Rubric
from graders.scoring import metrics_of, score
from orchestrator.store.reader import Entry, Reader

StoredLabels = Sequence[tuple[str, Label]]
"""A try's labels, oldest first, each with the meaning that its criterion then had."""


def labels_on(criterion: Criterion, rubric: Rubric, labels: StoredLabels) -> list[Label]:
    """Labels follow a criterion's text. Its id matters only where two criteria say the same."""
    meaning = criterion.meaning if labels else None
    found = [label for its_meaning, label in labels if its_meaning == meaning]
    has_twin = found and sum(each.text == criterion.text for each in rubric.criteria) > 1
    return [label for label in found if label.criterion == criterion.id or not has_twin]


def with_labels(rubric: Rubric, credits: Mapping[str, float | None], labels: StoredLabels) -> dict[str, float | None]:
    given = {each.id: found[-1].credit for each in rubric.criteria if (found := labels_on(each, rubric, labels))}
    return {**credits, **given}


def rescore(rubric: Rubric, verdicts: Mapping[str, Verdict], labels: StoredLabels) -> tuple[Score, bool]:
    """The score, and whether every criterion is graded."""
    credits = with_labels(rubric, {name: verdict.credit for name, verdict in verdicts.items()}, labels)
    is_graded = all(credits.get(criterion.id) is not None for criterion in rubric.criteria)
    return score(rubric, credits, metrics_of(verdicts.values())), is_graded


def scored_entries(reader: Reader, sweep: str, attempt_id: str | None = None) -> list[Entry]:
    """One that does not count has no score. One that no grader has seen yet has the widest bounds."""
    rubrics, labels = reader.rubrics(sweep), reader.labels(sweep, attempt_id)
    verdicts = reader.verdicts(sweep, attempt_id) if labels else {}

    def scored(entry: Entry) -> Entry:
        if not entry.outcome.counts or (entry.score and entry.try_id not in labels):
            return entry
        found, is_graded = rescore(
            rubrics[entry.task], verdicts.get(entry.grading_id, {}), labels.get(entry.try_id, ())
        )
        return replace(entry, score=found, is_graded=is_graded)

    return list(map(scored, reader.entries(sweep, attempt_id)))
