"""Each attempt's score as reports give it: the grader's verdicts, with people's labels over them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from tieout.domain.grading import Label, Score
from tieout.domain.rubric import Criterion, Rubric
from tieout.graders.scoring.score import metrics_of, score
from tieout.orchestrator.store import totals
from tieout.orchestrator.store.queries import COUNTED
from tieout.orchestrator.store.reader import Reader, SweepAttempt
from tieout.orchestrator.store.totals import Attempts

MAX_ATTEMPTS_READ_SINGLY = 100

StoredLabels = Sequence[tuple[str, Label]]
"""A try's labels, oldest first, each with the meaning that its criterion then had."""


AnyLabel = TypeVar("AnyLabel", bound=Label)


def criterion_keys(rubric: Rubric) -> dict[str, str]:
    """By id, what a sample knows each criterion by. As with labels, that is its text, and its id only for twins."""
    texts = Counter(each.text for each in rubric.criteria)
    return {each.id: each.meaning + each.id * (texts[each.text] > 1) for each in rubric.criteria}


def labels_on(criterion: Criterion, rubric: Rubric, labels: Sequence[tuple[str, AnyLabel]]) -> list[AnyLabel]:
    """Labels follow a criterion's text. Its id matters only where two criteria say the same."""
    meaning = criterion.meaning if labels else None
    found = [label for its_meaning, label in labels if its_meaning == meaning]
    has_twin = found and sum(each.text == criterion.text for each in rubric.criteria) > 1
    return [label for label in found if label.criterion == criterion.id or not has_twin]


def with_labels(rubric: Rubric, credits: Mapping[str, float | None], labels: StoredLabels) -> dict[str, float | None]:
    given = {each.id: found[-1].credit for each in rubric.criteria if (found := labels_on(each, rubric, labels))}
    return {**credits, **given}


def scored_entries(reader: Reader, sweep: str, attempt_id: str | None = None) -> list[SweepAttempt]:
    """Attempts with their scores. One that does not count has none, and one not yet graded the widest bounds."""
    entries, labels = reader.entries(sweep, attempt_id), reader.labels(sweep, attempt_id)
    stale = {
        i: (each.id, each.task, each.try_id, each.grading_id)
        for i, each in enumerate(entries)
        if each.outcome.counts and (not each.score or each.try_id in labels)
    }
    for i, found, is_graded in _rescored(reader, sweep, stale, labels):
        entries[i] = replace(entries[i], score=found, is_graded=is_graded)
    return entries


def scored_attempts(reader: Reader, sweep: str, labels: Mapping[str | None, StoredLabels]) -> Attempts:
    """As `scored_entries`, but in columns and with no costs, for the whole of a large sweep."""
    attempts = totals.attempts(reader, sweep)
    counted = [outcome in COUNTED for outcome in attempts.outcome]
    scores = [score if counts else None for score, counts in zip(attempts.score, counted, strict=True)]
    graded = list(attempts.is_graded)
    stale = {
        i: (attempts.id[i], attempts.task[i], try_id, attempts.grading_id[i])
        for i, try_id in enumerate(attempts.try_id)
        if counted[i] and (not scores[i] or try_id in labels)
    }
    for i, found, is_graded in _rescored(reader, sweep, stale, labels):
        scores[i], graded[i] = found.model_dump(), is_graded
    return attempts._replace(score=scores, is_graded=graded)


def _rescored(
    reader: Reader,
    sweep: str,
    stale: Mapping[int, tuple[str, str, str | None, str | None]],
    labels: Mapping[str | None, StoredLabels],
) -> Iterator[tuple[int, Score, bool]]:
    """From each attempt's id, task, try and grading: its key, its score, and whether it is fully graded."""
    rubrics = reader.rubrics(sweep, {task for _, task, _, _ in stale.values()}) if stale else {}
    every_verdict = reader.verdicts(sweep) if len(labels) > MAX_ATTEMPTS_READ_SINGLY else None
    for key, (attempt_id, task, try_id, grading_id) in stale.items():
        rubric, own = rubrics[task], labels.get(try_id, ())
        verdicts = (every_verdict or reader.verdicts(sweep, attempt_id))[grading_id] if own else {}
        credits = with_labels(rubric, {name: verdict.credit for name, verdict in verdicts.items()}, own)
        found = score(rubric, credits, metrics_of(verdicts.values()))
        has_every_credit = all(credits.get(criterion.id) is not None for criterion in rubric.criteria)
        yield key, found, has_every_credit and not found.policy_fault
