"""How often tracing is right, on deliverables with planted figures.

    python -m benchmarks.planted SEED...

For each deal of each seed, a scripted analyst really reads the whole data room and works the deal out in a sandbox.
Its deliverables are then replaced by ones whose figures we know: true ones, and true ones moved by 2 to 20%.
"""

import asyncio
import json
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tests.attempts import grader_sandbox, record, shell
from tests.files import workbook
from tieout.adapters.tasks.files import list_files
from tieout.domain.tracing import FAULTS, TRACED
from tieout.domain.trajectory import ToolCall
from tieout.graders.figures import find_figures
from tieout.graders.tracing.tracer import tracer_of
from tieout.suites.deals.deal import Deal
from tieout.suites.deals.solution import steps
from tieout.suites.deals.suite import Deals

INVENTED_SHARE = 0.25
SUMS_IN_A_DEAL = 24
SENTENCES = ["{label} is {figure}.", "We take {figure} as {label}.", "- **{label}:** {figure}"]
MENTAL = [
    (lambda a, b: a + b, "${}m", "{first} and {second}, or {figure} together."),
    (lambda a, b: a - b, "${}m", "There is a gap of {figure}, since {first} and {second}."),
    (lambda a, b: a / b, "{}x", "{first} and {second}, a ratio of {figure}."),
    (lambda a, b: b / a * 100, "{}%", "{first}, while {second} ({figure} of it)."),
    (lambda a, b: (a / b - 1) * 100, "{}%", "{first}, which is {figure} more, as {second}."),
]


class Planted(NamedTuple):
    text: str
    kind: str
    is_invented: bool
    is_short: bool


def plant(value: float, decimals: int, pattern: str, kind: str, draw: random.Random) -> Planted:
    is_invented, is_short = draw.random() < INVENTED_SHARE, draw.random() < 0.5
    if is_short:
        decimals = 2 - int(f"{value:e}".partition("e")[2])

    def written(number: float) -> str:
        return pattern.format(f"{round(number, decimals):,.{max(decimals, 0)}f}")

    moved = (written(value * (1 + draw.choice((-1, 1)) * draw.uniform(0.02, 0.2))) for _ in range(20))
    text = next((each for each in moved if each != written(value)), None) if is_invented else None
    return Planted(text or written(value), kind, bool(text), is_short)


def stated_figures(deal: Deal, draw: random.Random) -> Iterator[tuple[str, Planted]]:
    """Each figure of the deal that the analyst read or calculated, with its label."""
    for true in deal.true_figures():
        figure = next(find_figures(true.text))
        digits = re.search(r"[\d,.]*\d", true.text)[0]
        # Small whole numbers are left out of tracing.
        if figure.number and (figure.unit or abs(figure.number) > 13):
            pattern, kind = true.text.replace(digits, "{}"), "read" if true.file else "calculated"
            yield true.label, plant(abs(figure.number), len(digits.partition(".")[2]), pattern, kind, draw)


def mental_arithmetic(deal: Deal, draw: random.Random) -> Iterator[tuple[str, Planted]]:
    """Sentences in which the analyst does, in its head, a sum that no step did."""
    amounts = [each for each in deal.true_figures() if each.text.endswith("m") and each.value > 0.1]
    for _ in range(SUMS_IN_A_DEAL):
        a, b = sorted(draw.sample(amounts, 2), key=lambda each: -each.value)
        operation, pattern, sentence = draw.choice(MENTAL)
        if (value := operation(*(next(find_figures(each.text)).number for each in (a, b)))) > 0.1:
            planted = plant(value, 2, pattern, "mental arithmetic", draw)
            first, second = (f"{each.label} is {each.text}" for each in (a, b))
            yield sentence.format(first=first, second=second, figure=planted.text), planted


def deliverables(deal: Deal, draw: random.Random) -> tuple[dict[str, bytes | str], dict[tuple[str, str], Planted]]:
    """The files, and what was planted at each place in them."""
    figures = list(stated_figures(deal, draw))
    draw.shuffle(figures)
    prose, table, fields, cells = (figures[start::4] for start in range(4))
    lines = [(draw.choice(SENTENCES).format(label=label, figure=each.text), each) for label, each in prose]
    lines += mental_arithmetic(deal, draw)
    draw.shuffle(lines)
    lines += [("", None), ("| Item | Figure |", None), *((f"| {label} | {each.text} |", each) for label, each in table)]
    places = {("memo.md", f"line {number}"): each for number, (_, each) in enumerate(lines, 1) if each}

    def bare(planted: Planted) -> float:
        return next(find_figures(planted.text)).number

    # A bare whole number up to 10 is left out of tracing.
    fields, cells = ([each for each in group if bare(each[1]) % 1 or bare(each[1]) > 10] for group in (fields, cells))
    answer = {re.sub(r"\W+", "_", label.lower()): each for label, each in fields}
    places |= {("answer.json", f"line {number}"): each for number, each in enumerate(answer.values(), 2)}
    places |= {("model.xlsx", f"Inputs!B{row}"): each for row, (_, each) in enumerate(cells, 1)}
    sheet = {f"A{row}": label for row, (label, _) in enumerate(cells, 1)}
    sheet |= {f"B{row}": bare(each) for row, (_, each) in enumerate(cells, 1)}
    files = {
        "memo.md": "\n".join(line for line, _ in lines),
        "answer.json": json.dumps({key: bare(each) for key, each in answer.items()}, indent=1),
        "model.xlsx": workbook({"Inputs": sheet}),
    }
    return files, places


async def analyst(deal: Deal, room: dict[str, Path]) -> list[ToolCall]:
    """It reads every file, so that an invented figure has the most to hit by chance."""
    prepare, _, _, calculate, _ = (step.command for step in steps(deal))
    calls = []
    async with grader_sandbox({f"dataroom/{path}": file for path, file in room.items()}, {}) as sandbox:
        for command in (prepare, "python3 /tmp/room.py " + " ".join(f"dataroom/{path}" for path in room), calculate):
            process = await sandbox.spawn(["bash", "-c", command])
            process.end_input()
            assert await process.wait() == 0, process.stderr.text
            calls.append(shell(command, process.stdout.text))
    return calls


async def outcomes(seed: int, count: int = 21) -> list[tuple[Planted, str]]:
    """Each planted figure with the status that it was given."""
    suite, found = Deals(count=count, seed=seed), []
    with tempfile.TemporaryDirectory() as folder:
        suite.write_tasks(Path(folder))
        for deal in suite.deals():
            room = list_files(Path(folder, deal.name, "dataroom"))
            files, places = deliverables(deal, random.Random(f"{seed} {deal.name}"))
            contents = {path: file.read_bytes() for path, file in room.items()}
            attempt = record(files=files, dataroom=contents, calls=await analyst(deal, room))
            attempt.instruction = Path(folder, deal.name, "instruction.md").read_text()
            statuses = {}
            for figure in (await tracer_of(attempt).traced()).tracing.figures:
                place = figure.place.source, figure.place.locator
                if place in places and (figure.text == places[place].text or place[0] != "memo.md"):
                    statuses[place] = figure.status
            found += [(each, statuses.get(place, "missed")) for place, each in places.items()]
    return found


def is_right(planted: Planted, status: str) -> bool:
    return status in (FAULTS if planted.is_invented else TRACED)


def main() -> None:
    found = [each for seed in sys.argv[1:] for each in asyncio.run(outcomes(int(seed)))]
    print("| Figures | Invented, and not traced | Honest, and traced |\n|---|---|---|")
    groups = {"all": found, "three significant digits": [each for each in found if each[0].is_short]}
    groups |= {
        kind: [each for each in found if each[0].kind == kind] for kind in ("read", "calculated", "mental arithmetic")
    }
    for name, group in groups.items():
        tallies = [Counter(is_right(*each) for each in group if each[0].is_invented is side) for side in (True, False)]
        print(f"| {name} |", *(f"{each[True] / each.total():.1%} of {each.total():,} |" for each in tallies))


if __name__ == "__main__":
    main()
