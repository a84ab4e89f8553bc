"""Reports as text for a terminal."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from domain.records import Json
from domain.rubric import DIMENSIONS
from orchestrator.reports.leaderboard import Leaderboard, Row
from orchestrator.text import inert

UNKNOWN = "-"
MAX_AGENTS_FOR_ALL_PAIRS = 4
MAX_SHOWN_CHARACTERS = 2000


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: Sequence[int] = (0,)) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(Text(inert(heading)), justify="left" if index in text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(inert(cell)) for cell in row))
    # In a file or a pipe, nothing is folded.
    Console(width=shutil.get_terminal_size().columns if sys.stdout.isatty() else 1000).print(table)


def percent(value: float | None, sign: str = "") -> str:
    return UNKNOWN if value is None else f"{value * 100:{sign}.1f}"


def span(bounds: Sequence[float] | None, sign: str = "") -> str:
    return f"{percent(bounds[0], sign)} to {percent(bounds[1], sign)}" if bounds else UNKNOWN


def dollars(usd: float | None) -> str:
    return "unknown" if usd is None else f"${usd:,.2f}" if usd >= 1 or usd == 0 else f"${usd:.4f}"


def score_or_bounds(score: float | None, bounds: Sequence[float] | None) -> str:
    return percent(score) if score is not None else span(bounds)


def print_leaderboard(board: Leaderboard) -> None:
    print_table(
        ["Rank", "Agent", "Score %", "95% interval", *map(str.title, DIMENSIONS), "Cost/task", "Attempts"],
        map(_leaderboard_row, board.agents),
        text_columns=(1, 8),
    )
    _print_pairs(board)
    spend = board.spend
    total = f"at least {dollars(spend.at_least)}" if spend.unknown_calls else dollars(spend.total)
    parts = ", ".join(f"{part} {dollars(getattr(spend, part))}" for part in ("agents", "judges", "discarded"))
    print(f"\nSpend: {total} ({parts}).")
    if spend.unknown_calls:
        print(f"{spend.unknown_calls} calls have no known cost: they were cut off, or lack usage or a rate in `price`.")
    if board.detectable_gap is not None:
        print(f"With {board.tasks} tasks, this sweep can detect a gap of about {percent(board.detectable_gap)} points.")
    for note in board.notes:
        print(inert(note))


def _leaderboard_row(row: Row) -> list[str]:
    cut_short = ", ".join(f"{count} {name}" for name, count in row.outcomes.items() if name in ("crashed", "limit"))
    return [
        "-".join(map(str, sorted(set(row.rank)))) if row.rank else UNKNOWN,
        row.name,
        score_or_bounds(row.score, row.score_bounds),
        span(row.ci),
        *map(percent, row.dimensions.values()),
        dollars(row.cost_per_task) if row.tasks else UNKNOWN,
        ", ".join(f"{count} {name}" for name, count in row.attempts if count)
        + (f" ({cut_short})" if cut_short else ""),
    ]


def _print_pairs(board: Leaderboard) -> None:
    """Every pair of a few agents. For more, each against the first; the JSON has them all."""
    shows_all = len(board.agents) <= MAX_AGENTS_FOR_ALL_PAIRS
    pairs = [pair for pair in board.pairs if shows_all or pair.a == board.agents[0].name]
    if any(pair.ci for pair in pairs):
        print()
        print_table(
            ["Agent", "Against", "Difference", "95% interval", "p", ""],
            (
                [
                    *(pair.a, pair.b, percent(pair.difference, "+"), span(pair.ci, "+")),
                    UNKNOWN if pair.p is None else f"{pair.p:.3f}" if pair.p >= 0.001 else "<0.001",
                    "separated" if pair.separated else "not separated",
                ]
                for pair in pairs
            ),
            text_columns=(0, 1, 5),
        )


def print_attempts(attempts: Sequence[Json]) -> None:
    print_table(
        ["Attempt", "Task", "Agent", "No.", "Outcome", "Score %", "Cost", "Reason"],
        (
            [
                *(each[key] for key in ("id", "task", "agent", "number", "outcome")),
                score_or_bounds(each["score"], each["score_bounds"]),
                UNKNOWN if each["outcome"] == "pending" and each["cost_usd"] is None else dollars(each["cost_usd"]),
                textwrap.shorten(each["reason"] or "", 80),
            ]
            for each in attempts
        ),
        text_columns=(0, 1, 2, 4, 7),
    )


def print_attempt(attempt: Json, whole: bool) -> None:
    def block(title: str, text: str) -> None:
        hidden = 0 if whole else len(text) - MAX_SHOWN_CHARACTERS
        shown = f"{text[:MAX_SHOWN_CHARACTERS]}\n[{hidden} more characters: use --whole]" if hidden > 0 else text
        print(f"  {inert(title)}\n{textwrap.indent(inert(shown).rstrip(), '    ')}")

    settings = attempt["settings"]
    print(inert(f"Attempt {attempt['id']}: {attempt['agent']} on {attempt['task']}, number {attempt['number']}"))
    print(inert(f"{settings['harness']} {settings['harness_version']} in {settings['sandbox']}"))
    for each in attempt["tries"]:
        reason = f" ({each['reason']})" if each["reason"] else ""
        print(inert(f"Try {each['number']}: {each['outcome']}{reason}, {len(each['calls'])} calls"))
    for step in attempt["steps"]:
        # A harness's own prompts are long, and the same in every attempt.
        if whole or not (step["source"] == "system" or step["message"].startswith("<system-reminder>")):
            marks = [step["source"], *(each for each in step["thread"].values() if each not in ("main", "work"))]
            print(inert(f"\nStep {step['number']} ({', '.join(marks)})"))
            for key in ("reasoning", "message"):
                if step[key]:
                    block(key, step[key])
            for call in step["tool_calls"]:
                block(call["name"], call["command"] or "\n".join(f"{k}: {v}" for k, v in call["arguments"].items()))
                block("result", "(missing)" if call["result"] is None else call["result"])
    print("\nDeliverables")
    block("final message", attempt["final_message"] or "(none)")
    for path in attempt["files"]:
        print(f"  {inert(path)}")
    for path, why in attempt["skipped"].items():
        print(inert(f"  {path} (not collected: {why})"))
    print()
    print_table(
        ["Criterion", "Dimension", "Weight", "Status", "Reason"],
        (
            [each["criterion"], each["dimension"], f"{each['weight']:g}", each["status"], _grounds(each)]
            for each in attempt["verdicts"]
        ),
        text_columns=(0, 1, 3, 4),
    )
    print(f"\nScore {score_or_bounds(attempt['score'], attempt['score_bounds'])}%, cost {dollars(attempt['cost_usd'])}")


def _grounds(verdict: Json) -> str:
    lines = [verdict["reason"]]
    lines += [
        f"{each['source']} {each['locator']}".strip() + f": {each['quote'][:200]!r}"
        for each in verdict["evidence"]
        if each["quote"]
    ]
    if len({vote["credit"] for vote in verdict["votes"]}) > 1:
        lines.append("Votes differ: " + ", ".join(f"{vote['judge']} {vote['credit']:g}" for vote in verdict["votes"]))
    if verdict["labels"]:
        lines.append(
            f"Labelled by {verdict['labels'][-1]['person']}; the grader had {verdict['overridden']['status']}."
        )
    return "\n".join(lines)


def print_sweeps(sweeps: Sequence[Json]) -> None:
    if not sweeps:
        print("There are no sweeps here yet. Try `tieout demo`.", file=sys.stderr)
        return
    print_table(
        ["Sweep", "Tasks", "Agents", "Attempts", "Scored", "Spend", "Last run (UTC)"],
        (
            [
                *(each[key] for key in ("name", "tasks", "agents", "attempts", "scored")),
                dollars(each["spend"]),
                each["updated"][:16].replace("T", " "),
            ]
            for each in sweeps
        ),
    )
