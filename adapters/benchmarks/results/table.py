"""Attempts from a table with a row for each: scores, or answers that are still to be graded."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import structlog

from adapters.benchmarks.results.imported import UNKNOWN, Imported, Options, share, total_call
from adapters.benchmarks.tables import Row, column_name, read_table
from domain.attempt import TryResult
from domain.errors import BadInput, located, suggest
from domain.outcome import Outcome

COLUMNS = ("agent", "task", "score", "answer", "attempt", "cost_usd", "outcome", "reason", "harness", "model", "effort")
STAND_INS = {"agent": "model", "score": "reward", "answer": "final_message", "attempt": "number"}
"""Other tools' and our own exports' names, for a table that has no column of the first."""
WORDS = {"true": "1", "pass": "1", "yes": "1", "false": "0", "fail": "0", "no": "0"}
NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none")
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?"
MAX_BYTES = 200 * 2**20
SUMMARY = r"(grand )?totals?|sum|average|mean|overall"

log = structlog.get_logger()


def read_attempts(path: Path, options: Options) -> list[Imported]:
    named = {**options.columns, **({"score": options.score} if options.score else {})}
    for ours in named.keys() - set(COLUMNS):
        raise BadInput(f"--column: tieout has no column '{ours}'. {suggest(ours, COLUMNS)}")
    named = {ours: column_name(theirs) for ours, theirs in named.items()}
    metadata = {key: column_name(theirs) for key, theirs in options.metadata.items()}
    conditions = _conditions(options.where)
    asked = {*named.values(), *metadata.values(), *(column for column, _ in conditions)}
    rows = read_table(path, (), {}, {*COLUMNS, *STAND_INS.values(), *asked}, MAX_BYTES)
    if not rows:
        raise BadInput(f"{path} has no rows under its headings. Add a row for each attempt.")
    with located(path):
        columns = _columns(list(filter(None, rows[0].columns)), named, asked, options)
    if "group" in rows[0].columns:
        metadata = {"group": "group"} | metadata
    kept = [row for row in rows if all(holds(row.cells.get(column, "")) for column, holds in conditions)]
    if not kept:
        raise BadInput(f"{path}: none of its {len(rows)} rows has {' and '.join(options.where)}. Change --where.")
    return _numbered([_attempt(row, columns, metadata, options) for row in kept], kept, columns.get("attempt"), options)


def _columns(present: Sequence[str], named: dict[str, str], asked: set[str], options: Options) -> dict[str, str]:
    """The table's column for each of ours that it has."""
    for missing in sorted(asked - set(present)):
        raise BadInput(f"there is no column '{missing}'. {suggest(missing, present)}")
    columns = {ours: theirs for ours, theirs in STAND_INS.items() if theirs in present}
    columns |= {ours: ours for ours in COLUMNS if ours in present} | named
    has = {*columns, *(name for name in ("agent", "task") if getattr(options, name))}
    for ours in ("agent", "task", "answer" if "answer" in has else "score"):
        if ours not in has:
            raise BadInput(
                f"none of its columns ({', '.join(present)[:300]}) is '{ours}'. Say which is, with "
                f"--column {ours}=HEADING."
            )
    if "cost_usd" not in columns and (cost := next((each for each in present if "cost" in each.split("_")), None)):
        log.warning(
            f"The column '{cost}' is left out. If it is USD an attempt, add --column cost_usd={cost}.", show=True
        )
    return columns


def _conditions(where: Sequence[str]) -> list[tuple[str, Callable[[str], bool]]]:
    """Several values for one column are alternatives."""
    values: dict[tuple[str, bool], set[object]] = {}
    for condition in where:
        if not (parts := re.fullmatch(r"(.+?)(!=|==?)(.*)", condition, re.DOTALL)) or parts[1][-1] in "<>":
            raise BadInput(f"--where {condition}: write it as COLUMN=VALUE or COLUMN!=VALUE.")
        values.setdefault((column_name(parts[1]), parts[2] != "!="), set()).add(_comparable(parts[3]))

    def test(listed: set[object], is_wanted: bool) -> Callable[[str], bool]:
        return lambda cell: (_comparable(cell) in listed) == is_wanted

    return [(column, test(listed, is_wanted)) for (column, is_wanted), listed in values.items()]


def _comparable(text: str) -> object:
    """So that 1, 1.0 and TRUE are the same, as they are to whoever saved the table."""
    text = text.strip().casefold()
    return re.sub(r"^(\d+)[.,]0+$", r"\1", {"true": "1", "false": "0"}.get(text, text))


def _attempt(row: Row, columns: dict[str, str], metadata: dict[str, str], options: Options) -> Imported:
    # An apostrophe is how our own CSV keeps text from being taken for a formula.
    cells = {
        ours: re.sub(r"^'(?=[-=+@])", "", row.cells[theirs]) for ours, theirs in columns.items() if theirs in row.cells
    }
    agent, task = options.agent or cells.get("agent"), options.task or cells.get("task")
    if not agent or not task:
        raise BadInput(f"{row.place} names no {'task' if agent else 'agent'}. Fill that cell in, or remove the row.")
    for name in (agent, task):
        if re.fullmatch(SUMMARY, name, re.IGNORECASE):
            raise BadInput(f"{row.place}: '{name}' looks like a summary of other rows. Remove the row, or rename it.")
    cost = re.sub(r"^(US)?\$\s?|\s?(\$|USD)$", "", cells.get("cost_usd", ""))
    cost = "" if cost.casefold() in NO_VALUE else replace(row, cells={"cost_usd": cost}).number("cost_usd")
    with located(row.place):
        score = _score(cells.get("score", ""), options.out_of)
        usd = _number(cost, "a cost in USD") if cost else None
        outcome, reason = _outcome(cells, "answer" in columns, score)
        return Imported(
            place=row.place,
            agent=agent,
            task=task,
            result=TryResult(outcome=outcome, reason=reason, final_message=cells.get("answer", "")),
            calls=[total_call(cells.get("model"), usd=usd)],
            score=score,
            harness=cells.get("harness", UNKNOWN),
            model=cells.get("model"),
            effort=cells.get("effort"),
            metadata={key: row.cells[column] for key, column in metadata.items() if column in row.cells},
        )


def _outcome(cells: dict[str, str], has_answers: bool, score: float | None) -> tuple[Outcome, str | None]:
    if "outcome" not in cells:
        if score is None and not has_answers:
            return Outcome.ERROR, cells.get("reason", "the table gives no score")
        return Outcome.COMPLETED, cells.get("reason")
    given = cells["outcome"].casefold()
    if given not in list(Outcome):
        raise BadInput(f"'{cells['outcome']}' is not an outcome. {suggest(given, Outcome)}")
    if score is not None and not Outcome(given).counts:
        raise BadInput(f"its outcome is {given}, which has no score, yet it gives one. Clear one of the two.")
    return Outcome(given), cells.get("reason")


def _score(cell: str, out_of: float) -> float | None:
    text = cell.casefold().replace("\u2212", "-")
    if text in NO_VALUE:
        return None
    if text in WORDS:
        return float(WORDS[text])
    # No score has thousands, so a comma can only be a decimal one.
    text = text.replace(",", ".") if out_of < 1000 else text
    return share(_number(text.removesuffix("%").strip(), "a score"), 100 if text.endswith("%") else out_of)


def _number(text: str, what: str) -> float:
    if not re.fullmatch(NUMBER, text, re.IGNORECASE):
        raise BadInput(f"'{text[:80]}' is not {what}. Write a number, or leave the cell empty.")
    return float(text)


def _numbered(attempts: list[Imported], rows: Sequence[Row], column: str | None, options: Options) -> list[Imported]:
    """Whole numbers keep their order, and come to count from 1. Other labels are left to be numbered as they come."""
    labels = [str(_comparable(row.cells.get(column or "", ""))) for row in rows]
    if options.repeats:
        return attempts
    for attempt, earlier in _repeated(attempts, labels):
        remedy = "Remove one, or leave some out with --where. If each row is an attempt of its own, add --repeats."
        raise BadInput(
            f"{attempt.place} repeats {earlier.place.rpartition(': ')[2]}: '{attempt.agent}' on '{attempt.task}', "
            f"with {'the same' if column else 'no column'} `attempt`. {remedy}"
        )
    if not all(re.fullmatch(r"\d{1,30}", label) for label in labels):
        return attempts
    numbers = {label: number for number, label in enumerate(sorted(set(labels), key=int), 1)}
    return [replace(attempt, number=numbers[label]) for attempt, label in zip(attempts, labels, strict=True)]


def _repeated(attempts: Sequence[Imported], labels: Sequence[str]) -> Iterator[tuple[Imported, Imported]]:
    seen: dict[tuple[str, str, str], Imported] = {}
    for attempt, label in zip(attempts, labels, strict=True):
        if (earlier := seen.setdefault((attempt.agent, attempt.task, label), attempt)) is not attempt:
            yield attempt, earlier
