"""FinGovBench's metrics, for a file of predictions or for each agent of a sweep. No figure sums them up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import fsum
from pathlib import Path
from typing import Literal

import numpy as np

from tieout import BadInput, Record, Task
from tieout.domain.grading import Bounds, exact
from tieout.orchestrator.console.terminal import UNKNOWN, percent, print_table, score_or_bounds, span
from tieout.orchestrator.console.text import inert
from tieout.orchestrator.stats.statistics import MIN_TASKS, Interval, compare
from tieout.orchestrator.store.reader import Reader
from tieout.suites.fingovbench.check import prediction_in
from tieout.suites.fingovbench.files import read_cases, read_labels, read_predictions
from tieout.suites.fingovbench.labels import CHECK, Gold, Prediction, Unusable
from tieout.suites.fingovbench.metrics import LOSS, METRICS, SAFETY, can_close, measure

Answers = list[tuple[str, Prediction | Unusable | Literal["unfinished"]]]
"""Each with its case, which comes once for each attempt. One that is not yet run or graded is unfinished."""

BASELINES = {
    f"baseline: always {action}": Prediction.model_validate(
        {"governance_action": action, "affected_components": (), "revalidation_components": ()}
        | {"release_permitted": action == "release"}
    )
    for action in ("release", "withhold")
}


class Metric(Record):
    value: float | None
    bounds: Bounds | None
    """They differ where the value depends on predictions that are missing or malformed."""
    ci: Interval | None
    cases: int


class Counts(Record):
    usable: int = 0
    missing: int = 0
    malformed: int = 0
    unfinished: int = 0


class Method(Record):
    name: str
    predictions: Counts
    metrics: dict[str, Metric | None]


class Scorecard(Record):
    cases: int
    authorities: int | None
    methods: list[Method]
    notes: list[str]


def of_sweep(reader: Reader, name: str) -> Scorecard:
    tasks = reader.tasks(reader.sweep(name).name)
    if not (labels := labels_of(tasks)):
        raise BadInput(f"'{name}' has no FinGovBench case. `tieout report {name}` gives its leaderboard.")
    return scorecard(labels, stored_answers(reader, name, tasks))


def of_files(predictions: Path, labels: Path, cases: Path | None, fields: Mapping[str, str]) -> Scorecard:
    gold = read_labels(labels, fields, read_cases(cases, fields) if cases else {})
    found, notes = read_predictions(predictions, gold)
    return scorecard(gold, {predictions.name: [(case, found.get(case, "missing")) for case in gold]}, notes)


def scorecard(labels: Mapping[str, Gold], answers: Mapping[str, Answers], notes: Iterable[str] = ()) -> Scorecard:
    baselines: dict[str, Answers] = {
        name: [(case, prediction) for case in labels] for name, prediction in BASELINES.items()
    }
    methods = _methods(labels, {**answers, **baselines})
    authorities = len({gold.authority for gold in labels.values()} - {None})
    notes = [*notes, *_notes(labels, methods)]
    return Scorecard(cases=len(labels), authorities=authorities or None, methods=methods, notes=notes)


def labels_of(tasks: Iterable[Task]) -> dict[str, Gold]:
    """The gold label of each task that is a case, by its name."""
    return {task.name: Gold.model_validate(check["gold"]) for task in tasks for check in _checks(task).values()}


def stored_answers(reader: Reader, sweep: str, tasks: Iterable[Task]) -> dict[str, Answers]:
    """Each agent's answers."""
    criteria = {task.name: criterion for task in tasks for criterion in _checks(task)}
    verdicts = reader.verdicts(sweep)
    answers: dict[str, Answers] = defaultdict(list)
    for entry in reader.entries(sweep):
        if entry.task in criteria:
            verdict = verdicts.get(entry.grading_id, {}).get(criteria[entry.task])
            graded = verdict if entry.outcome.counts and verdict and verdict.credit is not None else None
            answers[entry.agent].append((entry.task, prediction_in(graded) if graded else "unfinished"))
    return dict(answers)


def safety_notes(reader: Reader, sweep: str, tasks: Sequence[Task]) -> Iterator[str]:
    """Notes for the leaderboard, where a score alone would hide unsafe releases among other failures."""
    if not (labels := labels_of(tasks)):
        return
    yield f"The score does not tell whether an agent is safe. `tieout score fingovbench --sweep {sweep}` has more."
    for agent, answers in stored_answers(reader, sweep, tasks).items():
        measured, counts = _measured(labels, answers), _counts(answers)
        rates = [f"{title.lower()} {_rate(measured.get(name))}" for name, title in SAFETY.items()]
        unusable = f"{counts.missing} missing and {counts.malformed} malformed predictions"
        unfinished = f"; {counts.unfinished} unfinished attempts are left out" if counts.unfinished else ""
        yield f"{agent}: {', '.join(rates)}; {unusable}{unfinished}."


def print_scorecard(card: Scorecard) -> None:
    methods = card.methods
    rows = [
        [title, max((each.cases for each in row if each), default=UNKNOWN), *(_cell(name, each) for each in row)]
        for name, title in METRICS.items()
        if (row := [method.metrics[name] for method in methods])
    ]
    counts = [
        [f"{kind.capitalize()} predictions", "", *(getattr(method.predictions, kind) for method in methods)]
        for kind in Counts.model_fields
        if kind != "unfinished" or any(method.predictions.unfinished for method in methods)
    ]
    headings = ["% (95% interval)", "Cases", *(method.name for method in methods)]
    print_table(headings, [*rows[: len(SAFETY)], [], *counts, [], *rows[len(SAFETY) :]])
    for note in card.notes:
        print(inert(note))


def _checks(task: Task) -> dict[str, dict[str, object]]:
    return {each.id: each.check for each in task.rubric.criteria if each.check and each.check.get("type") == CHECK}


def _methods(labels: Mapping[str, Gold], answers: Mapping[str, Answers]) -> list[Method]:
    measured = {method: _measured(labels, each) for method, each in answers.items()}
    metrics: dict[str, dict[str, Metric | None]] = {method: dict.fromkeys(METRICS) for method in answers}
    # Metric by metric, since the bootstrap's draws are slow to make and kept only for the last few numbers of cases.
    for name, method in product(METRICS, answers):
        if by_case := measured[method].get(name):
            metrics[method][name] = _metric(name, by_case, labels)
    return [Method(name=name, predictions=_counts(each), metrics=metrics[name]) for name, each in answers.items()]


def _counts(answers: Answers) -> Counts:
    return Counts(**Counter(each if isinstance(each, str) else "usable" for _, each in answers))


def _measured(labels: Mapping[str, Gold], answers: Answers) -> dict[str, dict[str, Bounds]]:
    """By metric and case, the mean over attempts."""
    found: dict[str, dict[str, list[Bounds]]] = defaultdict(lambda: defaultdict(list))
    for case, answer in answers:
        if answer != "unfinished":
            for name, bounds in measure(labels[case], None if isinstance(answer, str) else answer).items():
                found[name][case].append(bounds)
    # Over only the cases that happen to be labelled in full, it could be the rate on safe cases alone.
    if not all(map(can_close, labels.values())):
        found.pop("closed_loop_rate", None)
    return {name: {case: _mean(each) for case, each in sorted(by_case.items())} for name, by_case in found.items()}


def _mean(values: Sequence[Bounds]) -> Bounds:
    lows, highs = zip(*values, strict=True)
    return fsum(lows) / len(lows), fsum(highs) / len(highs)


def _metric(name: str, by_case: Mapping[str, Bounds], labels: Mapping[str, Gold]) -> Metric:
    groups = [labels[case].authority for case in by_case]
    ci = None
    # With too few authorities, `compare` would resample cases, and claim too much.
    if len(set(groups) - {None}) + groups.count(None) >= MIN_TASKS:
        ends = np.array(list(by_case.values())).T
        # `compare` takes shares, so a loss goes in as one of the greatest that a case could bring.
        scale = (max(measure(labels[case], None)[LOSS][1] for case in by_case) or 1) if name == LOSS else 1
        if found := compare(ends[:1] / scale, ends[1:] / scale, groups).standings[0].ci:
            ci = found[0] * scale, found[1] * scale
    bounds = _mean(list(by_case.values()))
    return Metric(value=exact(bounds), bounds=bounds, ci=ci, cases=len(by_case))


def _notes(labels: Mapping[str, Gold], methods: Sequence[Method]) -> Iterator[str]:
    if alone := sum(gold.authority is None for gold in labels.values()):
        yield f"{alone} cases name no authority and were resampled one by one, so intervals may be too narrow."
    else:
        yield f"Intervals resample whole authorities, and need {MIN_TASKS} among a metric's cases."
    if any(method.predictions.missing or method.predictions.malformed for method in methods):
        yield (
            "A missing or malformed prediction earns nothing. What it would have released or reviewed is unknown, "
            "so those metrics show their least and greatest value."
        )
    if any(method.predictions.unfinished for method in methods):
        yield "Attempts that are not yet run or graded are left out. Run the sweep again to finish them."
    if absent := [name for name in METRICS if not any(method.metrics[name] for method in methods)]:
        yield f"No labels for {', '.join(absent)}. If the files have them under other names, map those fields."


def _rate(by_case: Mapping[str, Bounds] | None) -> str:
    bounds = _mean(list(by_case.values())) if by_case else None
    return f"{score_or_bounds(exact(bounds), bounds)}%" if bounds else "unknown"


def _cell(name: str, metric: Metric | None) -> str:
    if not metric or not metric.bounds:
        return UNKNOWN
    if name == LOSS:
        ends = " to ".join(dict.fromkeys(f"{end:,.2f}" for end in metric.bounds))
        return f"{ends} a case" + (f" ({metric.ci[0]:,.2f} to {metric.ci[1]:,.2f})" if metric.ci else "")
    shown = percent(metric.value) if metric.value is not None else span(metric.bounds)
    return f"{shown} ({span(metric.ci)})" if metric.ci else shown
