"""Each attempt's score as reports give it: the grader's verdicts, with people's labels over them."""

from collections.abc import Sequence
from dataclasses import replace

from domain.grading import Label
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


def scored_entries(reader: Reader, sweep: str, attempt_id: str | None = None) -> list[Entry]:
    """One that does not count has no score. One that no grader has seen yet has the widest bounds."""
    rubrics, labels = reader.rubrics(sweep), reader.labels(sweep, attempt_id)
    verdicts = reader.verdicts(sweep, attempt_id) if labels else {}

    def scored(entry: Entry) -> Entry:
        if not entry.outcome.counts or (entry.score and entry.try_id not in labels):
            return entry
        rubric = rubrics[entry.task]
        own = verdicts.get(entry.grading_id, {})
        credits = {name: verdict.credit for name, verdict in own.items()}
        for criterion in rubric.criteria:
            if given := labels_on(criterion, rubric, labels.get(entry.try_id, ())):
                credits[criterion.id] = given[-1].credit
        is_graded = all(credits.get(criterion.id) is not None for criterion in rubric.criteria)
        return replace(entry, score=score(rubric, credits, metrics_of(own.values())), is_graded=is_graded)

    return list(map(scored, reader.entries(sweep, attempt_id)))
