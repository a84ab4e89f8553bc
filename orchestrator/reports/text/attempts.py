"""A sweep's attempts, and one attempt, as text."""

import sys
import textwrap
from collections.abc import Hashable, Iterable, Iterator, Sequence

from tieout.adapters.interchange.imported import UNKNOWN as NOT_RECORDED
from tieout.domain.outcome import Outcome
from tieout.domain.tracing import TracedFigure, Tracing
from tieout.domain.trajectory import MAIN
from tieout.graders.documents.document import some
from tieout.orchestrator.console.terminal import (
    UNKNOWN,
    counted,
    dollars,
    print_table,
    score_or_bounds,
    since,
)
from tieout.orchestrator.console.text import inert
from tieout.orchestrator.reports.attempt_detail import AttemptDetail
from tieout.orchestrator.reports.attempts import AttemptReport, VerdictReport
from tieout.orchestrator.reports.text.explanations import tracing_line
from tieout.orchestrator.reports.text.figures import faults_first, place_of

MAX_SHOWN_CHARACTERS = 2000
MAX_SHOWN_ROWS = 25
MAX_QUOTED_CHARACTERS = 60


def print_attempts(attempts: Sequence[AttemptReport]) -> None:
    print_table(
        ["Attempt", "Task", "Agent", "No.", "Outcome", "Score %", "Cost", "Reason"],
        (
            [
                each.id,
                each.task,
                each.agent,
                each.number,
                "running" if each.running else each.outcome,
                score_or_bounds(each.score, each.score_bounds),
                UNKNOWN if each.outcome is Outcome.PENDING and each.cost_usd is None else dollars(each.cost_usd),
                textwrap.shorten(_reason_of(each), 120),
            ]
            for each in attempts
        ),
        text_columns=(0, 1, 2, 4, 7),
    )


def _reason_of(attempt: AttemptReport) -> str:
    """Why it has no score, or else why it did not complete."""
    ungraded = (f"{each.criterion}: {each.reason}" for each in attempt.verdicts if each.credit is None)
    return attempt.policy_fault or next(ungraded, attempt.reason or "")


def print_attempt(detail: AttemptDetail, whole: bool) -> None:
    _print_heading(detail)
    for piece in _pieces(detail, whole, has_ended=not detail.report.running):
        print(piece[1])
    _print_ending(detail, whole)


def follow_attempt(snapshots: Iterable[AttemptDetail], whole: bool) -> None:
    """Prints what is new in each snapshot of an attempt, and then how the last one ends."""
    printed: set[Hashable] = set()
    for number, detail in enumerate(snapshots):
        if not number:
            _print_heading(detail)
        pieces = {(len(detail.tries), key): text for key, text in _pieces(detail, whole, has_ended=False)}
        if new := [key for key in pieces if key not in printed]:
            printed.update(new)
            print(*map(pieces.get, new), sep="\n")
            if detail.report.running:
                print(f"[{_so_far(detail)}]", file=sys.stderr)
    if detail.report.reason:
        print(inert(f"\nIt ended as {detail.report.outcome}: {detail.report.reason}"))
    _print_ending(detail, whole)


def _so_far(detail: AttemptDetail) -> str:
    return f"Running for {since(detail.tries[-1].row.started)}, cost {dollars(detail.report.cost_usd)} so far"


def _block(title: str, text: str, whole: bool) -> str:
    hidden = 0 if whole else len(text) - MAX_SHOWN_CHARACTERS
    shown = f"{text[:MAX_SHOWN_CHARACTERS]}\n[{hidden} more characters: use --whole]" if hidden > 0 else text
    return f"  {inert(title)}\n{textwrap.indent(inert(shown).rstrip(), '    ')}"


def _print_heading(detail: AttemptDetail) -> None:
    attempt, settings = detail.report, detail.settings
    print(inert(f"Attempt {attempt.id}: {attempt.agent} on {attempt.task}, number {attempt.number}"))
    # An import may know none of these.
    harness, version, sandbox = (
        "" if settings[key] == NOT_RECORDED else settings[key] for key in ("harness", "harness_version", "sandbox")
    )
    if harness:
        print(inert(" ".join(filter(None, (harness, version, sandbox and f"in {sandbox}")))))
    for row, calls in detail.tries:
        reason = f" ({row.reason})" if row.reason else ""
        print(inert(f"Try {row.number}: {row.outcome}{reason}, {counted(len(calls), 'call')}"))
    if judged := detail.judge_calls:
        print(f"Grading: {counted(len(judged), 'call')}, from number {judged[0].number}")
    for each in detail.connections:
        verb = "Reached" if each.allowed else "Was refused"
        print(inert(f"{verb} {each.host}:{each.port}, {counted(each.count, 'time')} ({each.phase})"))


def _pieces(detail: AttemptDetail, whole: bool, has_ended: bool) -> Iterator[tuple[Hashable, str]]:
    """Its steps as text, in the pieces in which they arrive, each with a key."""
    call_numbers = {each.call.id: each.number for _, calls in detail.tries for each in calls}
    for number, step in enumerate(detail.result.steps, 1):
        # A harness's own prompts are long, and the same in every attempt.
        if not whole and (step.source == "system" or step.message.startswith("<system-reminder>")):
            continue
        marks = [step.source, *(each for each in (step.thread.name, step.thread.purpose) if each not in (MAIN, "work"))]
        marks += [f"call {call_numbers[step.call]}"] if step.call in call_numbers else []
        said = {"reasoning": step.reasoning, "message": step.message}
        blocks = (_block(title, text, whole) for title, text in said.items() if text)
        yield number, "\n".join([inert(f"\nStep {number} ({', '.join(marks)})"), *blocks])
        for place, call in enumerate(step.tool_calls):
            asked = call.command or "\n".join(f"{k}: {v}" for k, v in call.arguments.items())
            yield (number, place), _block(call.name, asked, whole)
            if call.result is not None or has_ended:
                result = "(missing)" if call.result is None else call.result
                yield (number, place, "result"), _block("result", result, whole)


def _print_ending(detail: AttemptDetail, whole: bool) -> None:
    attempt, result = detail.report, detail.result
    if attempt.running:
        print(f"\n{_so_far(detail)}. Add --follow to see the rest as it comes.")
        return
    print("\nDeliverables")
    print(_block("final message", result.final_message or "(none)", whole))
    for path in result.files:
        print(f"  {inert(path)}")
    for path, why in result.skipped.items():
        print(inert(f"  {path} (not collected: {why})"))
    _print_tracing(detail.tracing, None if whole else MAX_SHOWN_ROWS)
    print(tracing_line(attempt, detail.tracing))
    if attempt.verdicts:
        print()
        print_table(
            ["Criterion", "Dimension", "Weight", "Status", "Reason"],
            (
                [each.criterion, each.dimension, f"{each.weight:g}", each.status, _grounds(each, whole)]
                for each in attempt.verdicts
            ),
            text_columns=(0, 1, 3, 4),
        )
    bounds = attempt.score_bounds
    score = f"Score {score_or_bounds(attempt.score, bounds)}%" if bounds else f"No score ({attempt.outcome})"
    print(f"\n{score}, cost {dollars(attempt.cost_usd)}")
    if attempt.policy_fault:
        print(inert(f"It has no score, since {attempt.policy_fault}"))


def _print_tracing(tracing: Tracing, most: int | None) -> None:
    def listing(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        if rows:
            print()
            print_table(headings, rows[:most], text_columns=range(len(headings)))
        if most and len(rows) > most:
            print(f"[{len(rows) - most} more: use --whole]")

    def short(items: Sequence[str]) -> str:
        return some(items, 6 if most else len(items))

    listing(
        ["Calculation", "Code or formula", "In", "Out"],
        [
            [place_of(each), textwrap.shorten(each.code, 70), short(each.inputs), short(each.outputs)]
            for each in tracing.calculations
        ],
    )
    listing(
        ["Written", "Step", "Figures added", "Removed"],
        [[each.path, each.step, short(each.added), short(each.removed)] for each in tracing.revisions],
    )
    listing(
        ["Figure", "In", "Status", "Origin", "Why"],
        [
            [each.text, place_of(each), each.status, each.origin or UNKNOWN, _why(each, not most)]
            for each in faults_first(tracing.figures)
        ],
    )


def _why(figure: TracedFigure, whole: bool) -> str:
    return figure.reason + (f'\n"{_quoted(figure.quote, whole)}"' if figure.quote else "")


def _quoted(text: str, whole: bool) -> str:
    line = " ".join(text.split())
    return line if whole or len(line) <= MAX_QUOTED_CHARACTERS else f"{line[:MAX_QUOTED_CHARACTERS]} [...]"


def _grounds(verdict: VerdictReport, whole: bool) -> str:
    lines = [verdict.reason]
    lines += [
        f"{each.source} {each.locator}".strip() + f': "{_quoted(each.quote, whole)}"'
        for each in verdict.evidence
        if each.quote
    ]
    if verdict.is_disputed:
        lines.append("Votes differ: " + ", ".join(f"{vote.judge} {vote.credit:g}" for vote in verdict.votes))
    if above := [root for root in verdict.roots if root != verdict.criterion]:
        follows = ", and follows its own figures" if verdict.follows_own_figures else ""
        lines.append(f"Rests on {', '.join(above)}{follows}.")
    if verdict.overridden:
        lines.append(f"Labelled by {verdict.labels[-1].person}; the grader had {verdict.overridden.status}.")
    lines += [
        f"{each.person}'s label of {each.credit:g} was withdrawn on {each.withdrawn:%Y-%m-%d}"
        + (f": {each.withdrawal_reason}" if each.withdrawal_reason else ".")
        for each in verdict.withdrawn_labels
    ]
    return "\n".join(lines)
