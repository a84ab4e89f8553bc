"""A sweep's attempts, and one attempt, as text."""

import sys
import textwrap
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import datetime

from tieout.adapters.interchange.imported import UNKNOWN as NOT_RECORDED
from tieout.domain.records import Json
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
from tieout.orchestrator.reports.text.explanations import tracing_line
from tieout.orchestrator.reports.text.figures import faults_first, place_of

MAX_SHOWN_CHARACTERS = 2000
MAX_SHOWN_ROWS = 25
MAX_QUOTED_CHARACTERS = 60


def print_attempts(attempts: Sequence[Json]) -> None:
    print_table(
        ["Attempt", "Task", "Agent", "No.", "Outcome", "Score %", "Cost", "Reason"],
        (
            [
                *(each[key] for key in ("id", "task", "agent", "number")),
                "running" if each["running"] else each["outcome"],
                score_or_bounds(each["score"], each["score_bounds"]),
                UNKNOWN if each["outcome"] == "pending" and each["cost_usd"] is None else dollars(each["cost_usd"]),
                textwrap.shorten(each["reason"] or "", 80),
            ]
            for each in attempts
        ),
        text_columns=(0, 1, 2, 4, 7),
    )


def print_attempt(attempt: Json, whole: bool) -> None:
    _print_heading(attempt)
    for piece in _pieces(attempt, whole, has_ended=not attempt["running"]):
        print(piece[1])
    _print_ending(attempt, whole)


def follow_attempt(looks: Iterable[Json], whole: bool) -> None:
    """Prints what is new in each look at an attempt, and then how the last one ends."""
    printed: set[Hashable] = set()
    for number, attempt in enumerate(looks):
        if not number:
            _print_heading(attempt)
        pieces = {(len(attempt["tries"]), key): text for key, text in _pieces(attempt, whole, has_ended=False)}
        if new := [key for key in pieces if key not in printed]:
            printed.update(new)
            print(*map(pieces.get, new), sep="\n")
            if attempt["running"]:
                print(f"[{_so_far(attempt)}]", file=sys.stderr)
    if attempt["reason"]:
        print(inert(f"\nIt ended as {attempt['outcome']}: {attempt['reason']}"))
    _print_ending(attempt, whole)


def _so_far(attempt: Json) -> str:
    started = datetime.fromisoformat(attempt["tries"][-1]["started"])
    return f"Running for {since(started)}, cost {dollars(attempt['cost_usd'])} so far"


def _block(title: str, text: str, whole: bool) -> str:
    hidden = 0 if whole else len(text) - MAX_SHOWN_CHARACTERS
    shown = f"{text[:MAX_SHOWN_CHARACTERS]}\n[{hidden} more characters: use --whole]" if hidden > 0 else text
    return f"  {inert(title)}\n{textwrap.indent(inert(shown).rstrip(), '    ')}"


def _print_heading(attempt: Json) -> None:
    settings = attempt["settings"]
    print(inert(f"Attempt {attempt['id']}: {attempt['agent']} on {attempt['task']}, number {attempt['number']}"))
    # An import may know none of these.
    harness, version, sandbox = (
        "" if settings[key] == NOT_RECORDED else settings[key] for key in ("harness", "harness_version", "sandbox")
    )
    if harness:
        print(inert(" ".join(filter(None, (harness, version, sandbox and f"in {sandbox}")))))
    for each in attempt["tries"]:
        reason = f" ({each['reason']})" if each["reason"] else ""
        print(inert(f"Try {each['number']}: {each['outcome']}{reason}, {counted(len(each['calls']), 'call')}"))
    if judged := attempt["judge_calls"]:
        print(f"Grading: {counted(len(judged), 'call')}, from number {judged[0]['number']}")
    for each in attempt["connections"]:
        verb = "Reached" if each["allowed"] else "Was refused"
        print(inert(f"{verb} {each['host']}:{each['port']}, {counted(each['count'], 'time')} ({each['phase']})"))


def _pieces(attempt: Json, whole: bool, has_ended: bool) -> Iterator[tuple[Hashable, str]]:
    """Its steps as text, in the pieces in which they arrive, each with a key."""
    numbers = {call["id"]: call["number"] for each in attempt["tries"] for call in each["calls"]}
    for step in attempt["steps"]:
        # A harness's own prompts are long, and the same in every attempt.
        if not whole and (step["source"] == "system" or step["message"].startswith("<system-reminder>")):
            continue
        marks = [step["source"], *(each for each in step["thread"].values() if each not in ("main", "work"))]
        marks += [f"call {numbers[step['call']]}"] if step["call"] in numbers else []
        said = (_block(key, step[key], whole) for key in ("reasoning", "message") if step[key])
        yield step["number"], "\n".join([inert(f"\nStep {step['number']} ({', '.join(marks)})"), *said])
        for place, call in enumerate(step["tool_calls"]):
            asked = call["command"] or "\n".join(f"{k}: {v}" for k, v in call["arguments"].items())
            yield (step["number"], place), _block(call["name"], asked, whole)
            if call["result"] is not None or has_ended:
                result = "(missing)" if call["result"] is None else call["result"]
                yield (step["number"], place, "result"), _block("result", result, whole)


def _print_ending(attempt: Json, whole: bool) -> None:
    if attempt["running"]:
        print(f"\n{_so_far(attempt)}. Add --follow to see the rest as it comes.")
        return
    print("\nDeliverables")
    print(_block("final message", attempt["final_message"] or "(none)", whole))
    for path in attempt["files"]:
        print(f"  {inert(path)}")
    for path, why in attempt["skipped"].items():
        print(inert(f"  {path} (not collected: {why})"))
    _print_tracing(attempt, None if whole else MAX_SHOWN_ROWS)
    if attempt["verdicts"]:
        print()
        print_table(
            ["Criterion", "Dimension", "Weight", "Status", "Reason"],
            (
                [each["criterion"], each["dimension"], f"{each['weight']:g}", each["status"], _grounds(each, whole)]
                for each in attempt["verdicts"]
            ),
            text_columns=(0, 1, 3, 4),
        )
    bounds = attempt["score_bounds"]
    score = f"Score {score_or_bounds(attempt['score'], bounds)}%" if bounds else f"No score ({attempt['outcome']})"
    print(f"\n{score}, cost {dollars(attempt['cost_usd'])}")


def _print_tracing(attempt: Json, most: int | None) -> None:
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
            [place_of(each), textwrap.shorten(each["code"], 70), short(each["inputs"]), short(each["outputs"])]
            for each in attempt["calculations"]
        ],
    )
    listing(
        ["Written", "Step", "Figures added", "Removed"],
        [[each["path"], each["step"], short(each["added"]), short(each["removed"])] for each in attempt["revisions"]],
    )
    listing(
        ["Figure", "In", "Status", "Origin", "Why"],
        [
            [each["text"], place_of(each), each["status"], each["origin"] or UNKNOWN, _why(each, not most)]
            for each in faults_first(attempt["figures"])
        ],
    )
    print(tracing_line(attempt))


def _why(figure: Json, whole: bool) -> str:
    return str(figure["reason"]) + (f'\n"{_quoted(figure["quote"], whole)}"' if figure["quote"] else "")


def _quoted(text: str, whole: bool) -> str:
    line = " ".join(text.split())
    return line if whole or len(line) <= MAX_QUOTED_CHARACTERS else f"{line[:MAX_QUOTED_CHARACTERS]} [...]"


def _grounds(verdict: Json, whole: bool) -> str:
    lines = [verdict["reason"]]
    lines += [
        f"{each['source']} {each['locator']}".strip() + f': "{_quoted(each["quote"], whole)}"'
        for each in verdict["evidence"]
        if each["quote"]
    ]
    if len({vote["credit"] for vote in verdict["votes"]}) > 1:
        lines.append("Votes differ: " + ", ".join(f"{vote['judge']} {vote['credit']:g}" for vote in verdict["votes"]))
    if above := [root for root in verdict["roots"] if root != verdict["criterion"]]:
        follows = ", and follows its own figures" if verdict["follows_own_figures"] else ""
        lines.append(f"Rests on {', '.join(above)}{follows}.")
    if verdict["labels"]:
        lines.append(
            f"Labelled by {verdict['labels'][-1]['person']}; the grader had {verdict['overridden']['status']}."
        )
    lines += [
        f"{each['person']}'s label of {each['credit']:g} was withdrawn on {each['withdrawn'][:10]}"
        + (f": {each['withdrawal_reason']}" if each["withdrawal_reason"] else ".")
        for each in verdict["withdrawn_labels"]
    ]
    return "\n".join(lines)
