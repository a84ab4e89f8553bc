"""How well calculations are followed in programs that real models wrote: FinanceReasoning's program-of-thought runs.

    python -m benchmarks.real_programs INFERENCE.json... [--failures]

Each problem's text is the data room. Its program is really run, here and with no sandbox, for the true answers: once
as it is, and again with each number changed. Only those that import nothing but mathematics are taken.
"""

import argparse
import ast
import asyncio
import json
import math
import random
import re
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

from tests.attempts import record, shell
from tieout.domain.tracing import FAULTS, TracedFigure
from tieout.graders.tracing.mentions import numbers_in
from tieout.graders.tracing.tracer import tracer_of

OUTSIDE = re.compile(
    r"__|\b(?:open|exec|eval|compile|input|getattr|load\w*|save\w*|tofile|fromfile|os|sys)\b"
    r"|^\s*(?:import|from) (?!(?:math|numpy|scipy|datetime|statistics|decimal)\b[\w. ]*(?:import|#|$))",
    re.MULTILINE,
)


def answer_of(code: str) -> float | None:
    signal.alarm(2)
    try:
        with redirect_stdout(StringIO()):
            exec(code, names := {})
            answer = float(names["solution"]())
    except Exception:
        return None
    finally:
        signal.alarm(0)
    return answer if math.isfinite(answer) else None


def with_number(code: str, old: float, new: float) -> str:
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and type(node.value) in (int, float) and node.value == old:
            node.value = new
    return ast.unparse(tree)


def feeds(code: str, number: float) -> bool:
    """A limit that does not bind moves the answer only when it is moved far enough."""
    changes = (number + 1, number * 1.5, number / 1000, number * 1000)
    return any(answer_of(with_number(code, number, each)) not in (None, answer_of(code)) for each in changes)


def invented(code: str, problem: str) -> Iterator[tuple[str, float]]:
    """The program with one of the problem's figures of three digits or more moved by 3 to 20%, and the new figure."""
    draw, given = random.Random(code), set(numbers_in(problem))
    typed = sorted(
        {each.value for each in ast.walk(ast.parse(code)) if type(getattr(each, "value", "")) in (int, float)}
    )
    for old in draw.sample(typed, len(typed)):
        if old in given and len(str(old).replace(".", "").strip("0")) >= 3 and old not in (365, *range(1990, 2101)):
            new = round(old * draw.uniform(1.03, 1.2), len(str(old).partition(".")[2]) or None)
            changed = with_number(code, old, new)
            if new not in given and answer_of(changed) not in (None, answer_of(code)):
                yield changed, new


async def figure_of(code: str, problem: str) -> TracedFigure | None:
    printed = f"{answer_of(code):.4f}"
    calls = [
        shell("cat dataroom/problem.md", problem),
        shell(f"python3 - <<'PY'\n{code}\nprint(f'Answer: {{solution():.4f}}')\nPY", f"Answer: {printed}"),
    ]
    attempt = record(f"The answer is {printed}.", dataroom={"problem.md": problem}, calls=calls)
    return next(iter((await tracer_of(attempt).traced()).tracing.figures), None)


async def outcomes(code: str, problem: str) -> list[tuple[str, bool, str]]:
    """Each is a measure, whether it held, and what to look at if not."""
    found = []
    if (figure := await figure_of(code, problem)) and figure.origin == "step 2":
        found.append(("Answers with inputs listed", bool(figure.inputs), figure.reason))
        found.append(("Answers that are traced", figure.status not in FAULTS, figure.reason))
        typed = [abs(float(each.text)) for each in figure.inputs]
        found += [("Listed inputs that move the answer", feeds(code, each), str(each)) for each in typed]
    if figure and figure.status != "sourced":
        found.append(("Answers tied to their calculation", figure.origin == "step 2", figure.reason))
    changed, new = next(invented(code, problem), ("", 0))
    if changed and (figure := await figure_of(changed, problem)):
        found.append(("With an invented input: not traced", figure.status in FAULTS, f"{new}: {figure.reason}"))
        is_named = str(new) in figure.reason or any(
            each.text.lstrip("-") == str(new) and each.status in FAULTS for each in figure.inputs
        )
        found.append(("With an invented input: it is named", is_named, f"{new}: {figure.reason}"))
    return found


async def main(files: list[Path], failures: bool) -> None:
    signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
    counts: Counter[tuple[str, bool]] = Counter()
    for entry in (entry for path in files for entry in json.loads(path.read_text())):
        code = "".join(re.findall(r"(?s)```python\n(.*?)```", entry["output"] or "")[-1:])
        if OUTSIDE.search(code) or not answer_of(code):
            continue
        for measure, holds, detail in await outcomes(code, f"{entry['context']}\n{entry['question']}"):
            counts[measure, holds] += 1
            if failures and not holds:
                print(f"## {measure}: {detail}\n{ast.unparse(ast.parse(code))}")
    print("| Measure | Share | Of |\n|---|---|---|")
    for measure in sorted({measure for measure, _ in counts}):
        total = counts[measure, True] + counts[measure, False]
        print(f"| {measure} | {counts[measure, True] / total:.1%} | {total:,} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--failures", action="store_true")
    asyncio.run(main(**vars(parser.parse_args())))
