"""Traces honest figures and planted slips against real documents.

    python -m benchmarks.slips tat-qa dev.json [--held-out] [--show KIND]
    python -m benchmarks.slips filings FILE.pdf... [--held-out] [--show KIND]
    python -m benchmarks.slips memos FOLDER [--show KIND]

`tat-qa` takes the tables at even places, or with `--held-out` those at odd places and other wordings. Each is a source
with its paragraphs, as Markdown or with its columns set by spaces. `filings` makes sentences of a whole filing's
tables; an annual one has `10K` in its name. `memos` takes a folder of NAME.pdf or NAME.txt, with NAME.md or
NAME.slips.md, in which each figure is marked as `[[honest|$5.2m]]` or with the kind of its slip.
"""

import argparse
import asyncio
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

from benchmarks.slips.claims import SCALES, Claim, claims_about, claims_on_filing, figures_in
from tests.attempts import record, shell, tool
from tieout.domain.records import Json
from tieout.domain.tracing import TRACED, TracedFigure
from tieout.domain.trajectory import ToolCall
from tieout.graders.record import AttemptRecord
from tieout.graders.tracing.tracer import tracer_of

Outcome = tuple[Claim, TracedFigure | None]
QUESTION = re.compile(r"(?:What|How much) (was|were|is|are) (the .*?)\s*\?")
MARK = re.compile(r"\[\[([\w ]+)\|(.*?)\]\]")
SUM = re.compile(r"[-+*/()\d. ]+")
AT_ONCE = 150


async def traced(claims: Sequence[Claim], source: str, content: bytes, like: AttemptRecord) -> AsyncIterator[Outcome]:
    """Each claim is a file of its own, so that none can lean on another. The whole source was seen."""
    seen = _seen(source, content)
    written = [each for each in claims if not each.code]
    batches = [written[start : start + AT_ONCE] for start in range(0, len(written), AT_ONCE)]
    for batch in [*batches, *([each] for each in claims if each.code)]:
        calls = [
            seen,
            *(shell(f"python3 -c 'print({each.code})'", str(eval(each.code))) for each in batch if each.code),
        ]
        attempt = record("", {f"{at}.md": each.text for at, each in enumerate(batch)}, {source: content}, calls)
        attempt.document_cache = like.document_cache
        figures = (await tracer_of(attempt).traced()).tracing.figures
        for at, claim in enumerate(batch):
            own = (each for each in figures if each.place.source == f"{at}.md")
            yield claim, next((each for each in own if each.text.strip("-") in claim.figure), None)


def _seen(source: str, content: bytes) -> ToolCall:
    return shell(f"cat {source}", content.decode()) if source.endswith(".txt") else tool("read", "", file_path=source)


async def tat_qa(path: Path, half: str) -> AsyncIterator[Outcome]:
    like = record()
    for number, entry in list(enumerate(json.loads(path.read_text())))[half == "held out" :: 2]:
        pick, rows = random.Random(number), entry["table"]["table"]
        scales = {each["scale"] for each in entry["questions"] if each["answer_from"] != "text"} & SCALES.keys()
        # The scale of an answer may be that of another table in the text.
        scales |= set(re.findall(r"in (thousand|million|billion)s", str([rows, entry["paragraphs"]]).lower()))
        figures = figures_in(rows, SCALES[scales.pop()] if len(scales) == 1 else None, is_annual=True)
        claims = [*claims_about(figures, half, pick, 8), *_answers(entry)]
        paragraphs = [each["text"] for each in entry["paragraphs"]]
        cut = next((at for at, text in enumerate(paragraphs, 1) if text.rstrip().endswith(":")), len(paragraphs))
        text = "\n\n".join([*paragraphs[:cut], _table(rows, is_spaced=number % 4 > 1), *paragraphs[cut:]])
        async for claim, figure in traced(claims, "report.txt", text.encode(), like):
            yield claim._replace(text=f"[{number}] {claim.text}"), figure


def _table(rows: list[list[str]], is_spaced: bool) -> str:
    if not is_spaced:
        lines = [f"| {' | '.join(row)} |" for row in rows]
        return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])
    widths = [max(map(len, column)) + 3 for column in zip(*rows, strict=True)]
    return "\n".join(row[0].ljust(widths[0]) + "".join(map(str.rjust, row[1:], widths[1:])).rstrip() for row in rows)


def _answers(entry: Json) -> Iterator[Claim]:
    """A question with its answer, in the words of the person who wrote it."""
    for each in entry["questions"]:
        answer = each["answer"][0] if each["answer_type"] == "span" else str(each["answer"])
        question, digits = QUESTION.fullmatch(each["question"]), re.fullmatch(r"[$€£]? ?-?[\d,.]*\d%?", answer)
        if not (question and digits) or re.fullmatch(r"-?\d|10|20\d\d|[-0.]+", answer):
            continue
        unit = {"percent": "%", "": ""}.get(each["scale"], f" {each['scale']}")
        figure = answer if answer.endswith("%") else answer + unit
        text = f"T{question[2][1:]} {question[1]} {figure}."
        code = each["derivation"].translate(str.maketrans("[]", "()", "$,%"))
        if each["answer_type"] == "span":
            yield Claim("honest, in people's words", text, figure)
        # People leave out that a ratio is given as a percentage.
        elif SUM.fullmatch(code) and any(abs(eval(code) * factor - float(answer)) < 0.011 for factor in (1, 100)):
            yield Claim("honest, calculated by code", text, figure, code)
            yield Claim("honest, calculated mentally", text, figure)


async def filings(paths: Sequence[Path], half: str) -> AsyncIterator[Outcome]:
    for path in paths:
        attempt = record(files={"filing.pdf": path.read_bytes()})
        document = await attempt.document("filing.pdf", attempt.result.files["filing.pdf"])
        claims = claims_on_filing(document, path.name, half)
        async for claim, figure in traced(claims, "filing.pdf", path.read_bytes(), attempt):
            yield claim._replace(text=f"[{path.stem}] {claim.text}"), figure


async def memos(folder: Path) -> AsyncIterator[Outcome]:
    like = record()
    for path in sorted(folder.glob("*.md")):
        marked, source = path.read_text(), next(folder.glob(f"{path.name.partition('.')[0]}.[pt][dx][ft]"))
        name, content = f"filing{source.suffix}", source.read_bytes()
        attempt = record("", {"memo.md": MARK.sub(r"\2", marked)}, {name: content}, [_seen(name, content)])
        attempt.document_cache = like.document_cache
        figures = (await tracer_of(attempt).traced()).tracing.figures
        for number, line in enumerate(marked.split("\n"), 1):
            for mark in MARK.finditer(line):
                start, plain = len(MARK.sub(r"\2", line[: mark.start()])), MARK.sub(r"\2", line)
                own = (each for each in figures if each.place.locator == f"line {number}")
                found = next((each for each in own if start - 2 <= each.start < start + len(mark[2])), None)
                text = f"[{path.stem}] {plain[max(start - 130, 0) : start + 70]}"
                yield Claim(mark[1], text, mark[2]), found


async def main(data: str, paths: list[Path], held_out: bool, show: str | None) -> None:
    half, counts = "held out" if held_out else "tuned", defaultdict(Counter[str])
    runs = {"tat-qa": lambda: tat_qa(paths[0], half), "filings": lambda: filings(paths, half)}
    async for claim, figure in runs[data]() if data in runs else memos(paths[0]):
        status = "traced" if figure and figure.status in TRACED else figure.status if figure else "not a figure"
        counts[claim.kind][status] += 1
        if show and re.match(show, claim.kind) and (status == "traced") != claim.kind.startswith("honest"):
            print(f"{claim.kind} {claim.figure}: {claim.text!r}")
            print("   ", figure and (figure.status, figure.reason, figure.quote))
    print("| Kind | Figures | Traced | Mismatched |\n|---|---|---|---|")
    for kind, count in sorted(counts.items()):
        total = count.total()
        print(f"| {kind} | {total:,} | {count['traced'] / total:.1%} | {count['mismatched'] / total:.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["tat-qa", "filings", "memos"])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--show", metavar="KIND", help="print the wrong outcomes of kinds that match this pattern")
    asyncio.run(main(**vars(parser.parse_args())))
