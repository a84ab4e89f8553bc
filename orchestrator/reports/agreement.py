"""How far two raters, judges or people, agree on the same verdicts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from statistics import median

from tieout.adapters.tasks.credits import parse_credit
from tieout.adapters.tasks.tables import column_name, read_table
from tieout.domain.errors import BadInput, suggest
from tieout.domain.grading import status_of
from tieout.domain.records import Record
from tieout.orchestrator.reports.scores import labels_on
from tieout.orchestrator.store.reader import Reader

CHECKS = "checks"
"""The rater behind the verdicts that code gave."""
MOST_DISPUTED = 10


@dataclass
class RatedCriterion:
    """One criterion on one attempt."""

    task: str
    criterion: str
    dimension: str
    credits: dict[str, float] = field(default_factory=dict)
    """By rater."""


class Measures(Record):
    """Agreement and Cohen's kappa over met, partial and unmet. Precision, recall and F1 of `met`."""

    verdicts: int
    agreement: float
    kappa: float | None
    precision: float | None
    recall: float | None
    f1: float | None


class DisputedCriterion(Record):
    task: str
    criterion: str
    differ: int
    verdicts: int


class RaterAgreement(Measures):
    """How far one rater agrees with another, over all their verdicts and in each dimension."""

    reference: str
    other: str
    dimensions: dict[str, Measures]
    most_disputed: list[DisputedCriterion]


def items_in_sweep(reader: Reader, sweep: str) -> list[RatedCriterion]:
    """Judges come from every grading of the sweep, on the criteria that still say the same."""
    rubrics, labels = reader.rubrics(sweep), reader.labels(sweep)
    items: dict[tuple[str, str, str], RatedCriterion] = {}
    for entry in reader.entries(sweep):
        for criterion in rubrics[entry.task].criteria:
            people = {
                label.person: label.credit for label in labels_on(criterion, rubrics[entry.task], labels[entry.try_id])
            }
            items[entry.id, criterion.id, criterion.meaning] = RatedCriterion(
                entry.task, criterion.id, criterion.dimension, people
            )
    current = reader.sweep(sweep).grading
    for number in sorted(
        (row.number for row in reader.gradings(sweep)), key=lambda number: (number == current, number)
    ):
        under = reader.under_grading(sweep, number)
        meanings = {
            task: {each.id: each.meaning for each in rubric.criteria} for task, rubric in under.rubrics(sweep).items()
        }
        verdicts = under.verdicts(sweep)
        for entry in under.entries(sweep):
            for name, verdict in verdicts[entry.grading_id].items():
                if item := items.get((entry.id, name, meanings[entry.task][name])):
                    for judge in {vote.judge for vote in verdict.votes}:
                        item.credits[judge] = median(vote.credit for vote in verdict.votes if vote.judge == judge)
                    if verdict.credit is not None and not verdict.votes:
                        item.credits[CHECKS] = verdict.credit
    return list(items.values())


def items_in_table(path: Path, raters: Sequence[str]) -> list[RatedCriterion]:
    """One row an item, and one column a rater."""
    columns = {rater: column_name(rater) for rater in raters}
    return [
        RatedCriterion(
            task=row.cells.get("task", ""),
            criterion=row.cells.get("criterion_id") or row.cells.get("criterion") or row.place,
            dimension=row.cells.get("dimension") or row.cells.get("category") or "",
            credits={
                rater: parse_credit(row.cells[name], row.place) for rater, name in columns.items() if name in row.cells
            },
        )
        for row in read_table(path, columns.values(), {})
    ]


def agreement(items: Sequence[RatedCriterion], raters: Sequence[str]) -> list[RaterAgreement]:
    """For the two raters named, or with none named, for each pair that shares a verdict."""
    known = list(dict.fromkeys(rater for item in items for rater in item.credits))
    for rater in raters:
        if rater not in known:
            raise BadInput(
                f"'{rater}' has given no verdict here. " + (suggest(rater, known) if known else "Label some.")
            )
    pairs = [
        (a, b, [item for item in items if {a, b} <= item.credits.keys()]) for a, b in combinations(raters or known, 2)
    ]
    if found := [_between(*pair) for pair in pairs if pair[2]]:
        return found
    raise BadInput("no two raters have a verdict in common. Use `tieout label`, or `tieout grade --judge`.")


def _between(reference: str, other: str, items: Sequence[RatedCriterion]) -> RaterAgreement:
    by_dimension: dict[str, list[tuple[str, str]]] = defaultdict(list)
    by_criterion: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for item in items:
        statuses = status_of(item.credits[reference]), status_of(item.credits[other])
        by_dimension[item.dimension].append(statuses)
        by_criterion[item.task, item.criterion].append(statuses[0] != statuses[1])
    disputed = sorted(by_criterion.items(), key=lambda each: (-sum(each[1]), len(each[1])))[:MOST_DISPUTED]
    return RaterAgreement(
        **dict(_measures([pair for pairs in by_dimension.values() for pair in pairs])),
        reference=reference,
        other=other,
        dimensions={name: _measures(pairs) for name, pairs in sorted(by_dimension.items()) if name},
        most_disputed=[
            DisputedCriterion(task=task, criterion=criterion, differ=sum(differ), verdicts=len(differ))
            for (task, criterion), differ in disputed
            if any(differ)
        ],
    )


def _measures(pairs: Sequence[tuple[str, str]]) -> Measures:
    def ratio(part: float, whole: float) -> float | None:
        return part / whole if whole else None

    total, same = len(pairs), sum(a == b for a, b in pairs)
    reference, other = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    by_chance = sum(count * other[status] for status, count in reference.items())
    both_met = pairs.count(("met", "met"))
    return Measures(
        verdicts=total,
        agreement=same / total,
        kappa=ratio(same * total - by_chance, total**2 - by_chance),
        precision=ratio(both_met, other["met"]),
        recall=ratio(both_met, reference["met"]),
        f1=ratio(2 * both_met, reference["met"] + other["met"]),
    )
