"""Explanations as text."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence

from tieout.domain.tracing import FAULTS, Stage, Tracing
from tieout.graders.documents.document import some
from tieout.orchestrator.console.terminal import UNKNOWN, counted, percent, print_table, score_or_bounds
from tieout.orchestrator.console.text import inert
from tieout.orchestrator.reports.attempts import AttemptReport
from tieout.orchestrator.reports.explanations import STAGES, CommonFailure, Summary, SweepExplanation
from tieout.orchestrator.reports.text.figures import faults_first, print_figure_tree

MAX_FAULTS = 20
FAULT_DEPTH = 3
"""Of the trees that are printed unasked."""


def print_sweep_explanation(explained: SweepExplanation, top: int) -> None:
    if explained.agents:
        _print_summaries("Agent", explained.agents)
        print("\nThe root failures that cost most, by agent")
        _print_failures("Agent", {each.name: each.root_failures[:top] for each in explained.agents})
        print()
        _print_summaries("Task", explained.tasks)
        print("\nThe root failures that cost most, by task")
        _print_failures("Task", {each.name: each.root_failures[:top] for each in explained.tasks})
        _print_sources(explained)
    if tasks := [each for each in explained.tasks if each.met_by_nobody or each.met_by_everybody]:
        print("\nCriteria that tell no attempts apart")
        print_table(
            ["Task", "Met by nobody", "Met by everybody"],
            ([each.name, _listed(each.met_by_nobody), _listed(each.met_by_everybody)] for each in tasks),
            text_columns=(0, 1, 2),
        )
    if explained.left_out:
        print(f"\nLeft out, having no score: {counted(explained.left_out, 'attempt')}. `tieout attempts` says why.")


def print_attempt_explanation(attempt: AttemptReport, tracing: Tracing) -> None:
    print(inert(f"Attempt {attempt.id}: {attempt.agent} on {attempt.task}, {attempt.outcome}"))
    if attempt.score_bounds:
        _print_score(attempt)
    else:
        print(inert(f"It has no score to explain. {attempt.reason or ''}".strip()))
    if attempt.score_bounds or tracing.figures:
        print(f"\n{tracing_line(attempt, tracing)}")
        _print_trees(tracing)


def print_figures(tracing: Tracing) -> None:
    shown: set[int] = set()
    for figure in faults_first(tracing.figures):
        print_figure_tree(figure, tracing, shown)
        print()


def _print_trees(tracing: Tracing) -> None:
    """Those of the faults, and the whole of the first calculated figure's, which is most often the headline."""
    figures, shown = tracing.figures, set[int]()
    faults = [each for each in figures if each.status in FAULTS]
    # Each once, and those that others may rest on first.
    faults = list({(each.text, each.reason): each for each in faults[::-1]}.values())[::-1]
    faults.sort(key=lambda each: bool(each.inputs))
    for figure in faults[:MAX_FAULTS]:
        print()
        print_figure_tree(figure, tracing, shown, FAULT_DEPTH)
    if len(faults) > MAX_FAULTS:
        print(f"\n{len(faults) - MAX_FAULTS} more are not traced, which `tieout show --whole` lists.")
    if first := next((each for each in figures if each.inputs and each.status not in FAULTS), None):
        print()
        print_figure_tree(first, tracing)
    if figures:
        print("\nFor any figure's whole tree, add --figure and its text.")


def _print_score(attempt: AttemptReport) -> None:
    own = "" if attempt.own_figure_score is None else f", and {percent(attempt.own_figure_score)}% on its own figures"
    print(f"Score {score_or_bounds(attempt.score, attempt.score_bounds)}%{own}.")
    _print_roots(attempt)
    if attempt.funnel:
        print()
        stages = sorted(attempt.funnel.items(), key=lambda each: STAGES.index(each[1]))
        print_table(["Source that is needed", "How far it got"], stages, text_columns=(0, 1))


def tracing_line(attempt: AttemptReport, tracing: Tracing) -> str:
    if not tracing.figures:
        found = "No figure was traced: the deliverables hold none, or there is no trajectory."
    else:
        counts = ", ".join(f"{n} {status}" for status, n in Counter(e.status for e in tracing.figures).most_common())
        share = attempt.traced_share
        found = (
            f"Its figures: {counts}." if share is None else f"{percent(share)}% of its figures are traced: {counts}."
        )
    return inert("\n".join([found, *tracing.summary.unread]))


def _print_roots(attempt: AttemptReport) -> None:
    verdicts = {each.criterion: each for each in attempt.verdicts}
    for failure in attempt.root_failures:
        points = f"{failure.points_lost:.3g}"
        cost = f"{points} point{'s' * (points != '1')}, {percent(failure.share_lost)}% of all"
        print(inert(f"\n{failure.criterion} cost {cost}: {failure.text}"))
        print(inert(f"  {verdicts[failure.criterion].reason}"))
        for name in failure.beneath:
            follows = {True: " (follows its own figures)", False: " (has an error of its own too)", None: ""}
            print(inert(f"  - {name}: {verdicts[name].reason}{follows[verdicts[name].follows_own_figures]}"))


def _print_summaries(title: str, summaries: Sequence[Summary]) -> None:
    print_table(
        [
            title,
            "Attempts",
            "Score %",
            "On own figures %",
            "Traced %",
            "Sources never opened %",
            "Not used %",
            "Used %",
        ],
        (
            [
                each.name,
                each.attempts,
                *map(percent, (each.score, each.own_figure_score, each.traced_share, *_shares(each.funnel))),
            ]
            for each in summaries
        ),
    )


def _print_failures(title: str, failures: Mapping[str, Sequence[CommonFailure]]) -> None:
    print_table(
        [title, "Root", "Points of score", "Attempts", "Criterion"],
        (
            [name, each.criterion, percent(each.share_lost), each.attempts, _text_of(each)]
            for name, own in failures.items()
            for each in own
        ),
        text_columns=(0, 1, 4),
    )


def _print_sources(explained: SweepExplanation) -> None:
    rows = [
        [task.name, source, *counts.values()]
        for task in explained.tasks
        for source, counts in task.sources.items()
        if counts["used"] < sum(counts.values())
    ]
    if rows:
        print("\nSources that were needed, and that some attempts did not use")
        print_table(["Task", "Source", *map(str.capitalize, STAGES)], rows, text_columns=(0, 1))


def _text_of(failure: CommonFailure) -> str:
    return textwrap.shorten(failure.text, 90) + f" (the first of {failure.tasks} tasks)" * (failure.tasks > 1)


def _shares(counts: Mapping[Stage, int]) -> list[float | None]:
    total = sum(counts.values())
    return [count / total if total else None for count in counts.values()]


def _listed(criteria: Sequence[str]) -> str:
    return some(criteria, 4) or UNKNOWN
