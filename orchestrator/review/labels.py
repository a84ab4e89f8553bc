"""People's verdicts, given one at a time or as a table, and withdrawn."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from tieout.adapters.tasks.credits import parse_credit
from tieout.adapters.tasks.files import MAX_DATA_BYTES
from tieout.adapters.tasks.tables import read_table
from tieout.domain.errors import BadInput, located, suggest
from tieout.domain.grading import Label
from tieout.domain.records import digest
from tieout.domain.rubric import Criterion, Rubric
from tieout.orchestrator.reports.scores import criterion_keys, labels_on
from tieout.orchestrator.store import reviews
from tieout.orchestrator.store.reader import Reader, SweepAttempt
from tieout.orchestrator.store.writer import Writer

MAX_TABLE_BYTES = MAX_DATA_BYTES
"""A sample's table holds the answers too."""
UNNAMED = "unnamed"
NUMERIC = re.compile(r"[\d.,]+(?:[eE][-+]?\d+)?")
"""What a spreadsheet may have made of an id, as when it saves `1.10` as `1.1`."""
ROW_KEY = re.compile(r"[0-9a-f]+_[0-9a-f]{12}")

ALIASES = {
    "attempt_id": "attempt",
    "criterion_id": "criterion",
    **dict.fromkeys(("credit", "status", "label"), "verdict"),
    **dict.fromkeys(("name", "person", "reviewer"), "by"),
    "comment": "reason",
}


class Given(NamedTuple):
    place: str
    attempt: str
    criterion: str
    verdict: str
    person: str
    reason: str
    sweep: str = ""
    """Whose rubric it goes by, where sweeps share the attempt."""
    key: str = ""
    """From `row_key`. It goes before `attempt` and `criterion`, which a spreadsheet may have changed."""
    is_a_row: bool = False


class Target(NamedTuple):
    """The verdict that a label is on."""

    sweep: str
    try_id: str
    rubric: Rubric
    criterion: Criterion


def as_written(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking text for a formula."""
    return re.sub(r"^'(?=[-=+@])", "", cell)


def read_labels(path: Path, person: str, reason: str) -> list[Given]:
    """`person` and `reason` serve rows that have none. A row with no verdict has not been labelled yet."""
    return [
        Given(
            row.place,
            row.cells.get("attempt", ""),
            as_written(row.cells.get("criterion", "")),
            row.cells["verdict"],
            row.cells.get("by", person),
            row.cells.get("reason", reason),
            as_written(row.cells.get("sweep", "")),
            # A table that somebody else made may use that heading for something else.
            key=key if ROW_KEY.fullmatch(key := row.cells.get("key", "")) else "",
            is_a_row=True,
        )
        for row in read_table(path, ("attempt", "criterion", "verdict"), ALIASES, max_bytes=MAX_TABLE_BYTES)
        if "verdict" in row.cells
    ]


def add_labels(writer: Writer, given: Sequence[Given]) -> int:
    """Stores all or none, and returns how many were new."""
    labels, withdrawn = cache(writer.labels), cache(writer.withdrawn_labels)
    new: list[tuple[str, str, Label]] = []
    seen: set[tuple[str, str, str]] = set()
    for each, (sweep, try_id, rubric, criterion) in zip(given, _targets(writer, given), strict=True):
        credit = parse_credit(each.verdict, each.place)
        with located(each.place):
            if criterion.is_pitfall and each.verdict.strip().casefold() in ("pass", "fail"):
                raise BadInput(
                    f"'{criterion.id}' is a pitfall, so '{each.verdict}' could mean either. Write met if the mistake "
                    "was made, and unmet if it was not."
                )
            sampled = criterion_keys(rubric)[criterion.id] in reviews.sampled_criteria(writer, try_id)
            # Whoever chooses to overrule the grader says who they are and why. A sampled label overrules by chance.
            if not (sampled or (each.person.strip() and each.reason.strip())):
                raise BadInput("a label needs your name and a reason. Give them with --by and --reason.")
            person = _plain(each.person) or UNNAMED
            label = Label(criterion=criterion.id, person=person, credit=credit, reason=each.reason, sampled=sampled)
            if (key := (try_id, label.criterion, label.person)) in seen:
                raise BadInput(f"{label.person} labels '{label.criterion}' on this attempt twice. Keep one row.")
        seen.add(key)
        earlier = labels_on(criterion, rubric, labels(sweep)[try_id])
        if each.is_a_row:
            # A table is often given again with more rows filled in. Its old rows must not undo what has happened
            # since: another person's ruling, or a withdrawal.
            taken_back = labels_on(criterion, rubric, withdrawn(sweep)[try_id])
            earlier = [one for one in (*taken_back, *earlier) if one.person == person]
        if not any(_is_the_same(label, last) for last in earlier[-1:]):
            new.append((try_id, criterion.meaning, label))
    writer.add_labels(new)
    return len(new)


def are_stored(reader: Reader, given: Sequence[Given]) -> bool:
    """Whether each of these verdicts has been given by somebody, even if it was then withdrawn."""
    labels, withdrawn = cache(reader.labels), cache(reader.withdrawn_labels)
    for each, (sweep, try_id, rubric, criterion) in zip(given, _targets(reader, given), strict=True):
        stored = labels_on(criterion, rubric, [*labels(sweep)[try_id], *withdrawn(sweep)[try_id]])
        if parse_credit(each.verdict, each.place) not in {label.credit for label in stored}:
            return False
    return True


def _targets(reader: Reader, given: Sequence[Given]) -> Iterator[Target]:
    find_attempt, rubrics = cache(reader.find_attempt), cache(reader.rubrics)
    for each in given:
        with located(each.place):
            if not (attempt := each.key.partition("_")[0] or each.attempt):
                raise BadInput("a label needs an attempt. Give its id, from `tieout attempts NAME`.")
            sweep, entry = find_attempt(attempt)
            if each.sweep not in ("", sweep) and (listed := reader.entries(each.sweep, entry.id)):
                sweep, entry = each.sweep, listed[0]
            rubric = rubrics(sweep)[entry.task]
            name = _keyed_criterion(each, entry, rubric) if each.key else each.criterion
            try_id, criterion = _verdict_of(entry, rubrics(sweep), name)
        yield Target(sweep, try_id, rubric, criterion)


def row_key(attempt_id: str, try_id: str, criterion_key: str) -> str:
    """What a row of a sample's table is about, in a form that no spreadsheet takes for a number or a date."""
    return f"{attempt_id}_{digest(try_id, criterion_key)[:12]}"


def _keyed_criterion(row: Given, entry: SweepAttempt, rubric: Rubric) -> str:
    keys = criterion_keys(rubric)
    name = next((name for name, key in keys.items() if row_key(entry.id, str(entry.try_id), key) == row.key), None)
    if name is None:
        raise BadInput(
            "since this row was written, its criterion has been reworded or its attempt run again, so its verdict is "
            "on something else. Remove the row, and run `tieout review` for what is left."
        )
    is_another_attempt = not entry.id.startswith(row.attempt.lower()) and not NUMERIC.fullmatch(row.attempt)
    is_another_criterion = row.criterion in keys.keys() - {name} and not NUMERIC.fullmatch(row.criterion)
    if is_another_attempt or is_another_criterion:
        raise BadInput(
            f"its `key` is that of '{name}' on attempt {entry.id}, which its other cells are not. Mend those, or if "
            "they are right, clear the key."
        )
    return name


def _is_the_same(one: Label, other: Label) -> bool:
    """The criterion may have had another id."""
    return all(getattr(one, name) == getattr(other, name) for name in ("person", "credit", "reason", "sampled"))


def withdraw_labels(writer: Writer, attempt: str, criterion_id: str, person: str, reason: str) -> int:
    """Withdraws all of the person's labels on this verdict, so that no older one comes back. Returns how many."""
    sweep, entry = writer.find_attempt(attempt)
    rubrics = writer.rubrics(sweep, [entry.task])
    try_id, criterion = _verdict_of(entry, rubrics, criterion_id)
    standing = labels_on(criterion, rubrics[entry.task], writer.labels(sweep, entry.id)[try_id])
    if not standing:
        raise BadInput(f"'{criterion.id}' has no label on attempt {entry.id}, so there is none to withdraw.")
    if not (own := [each for each in standing if each.person == _plain(person)]):
        people = ", ".join(dict.fromkeys(each.person for each in standing))
        raise BadInput(f"say whose label to withdraw, with --by. '{criterion.id}' is labelled here by: {people}.")
    reviews.withdraw(writer, try_id, criterion.meaning, {each.criterion for each in own}, own[0].person, reason)
    return len(own)


def _plain(name: str) -> str:
    """Names that look alike are one person's."""
    return " ".join(normalize("NFKC", name).split())


def _verdict_of(entry: SweepAttempt, rubrics: Mapping[str, Rubric], name: str) -> tuple[str, Criterion]:
    """The try and the criterion that a label is on."""
    if not entry.outcome.counts or not entry.try_id:
        raise BadInput(f"attempt {entry.id} is {entry.outcome}, so it has no verdicts. Run it first.")
    criteria = {criterion.id: criterion for criterion in rubrics[entry.task].criteria}
    if name not in criteria:
        raise BadInput(f"'{name}' is not a criterion of {entry.task}. {suggest(name, criteria)}")
    return entry.try_id, criteria[name]
