"""What tracing makes of real models' answers: IB-bench's tasks e-008 and e-016, with each PDF taken as seen.

    python -m benchmarks.real_answers FOLDER [--sample N]

FOLDER is a copy of IB-bench, with tasks/TASK/input.pdf and responses/MODEL/TASK.json. `--sample` also prints a seeded
sample of the figures, each with its surroundings and those of its origin, to be labelled.
"""

import argparse
import asyncio
import json
import random
from pathlib import Path

from tests.attempts import record, tool
from tieout.graders.documents.document import Part
from tieout.graders.tracing.index import rounds_to
from tieout.graders.tracing.mentions import in_parts
from tieout.graders.tracing.tracer import tracer_of

STATUSES = ("sourced", "implied", "assumed", "mismatched", "untraced")


def around(text: str, start: int) -> str:
    return " ".join(text[max(start - 110, 0) : start + 60].split())


async def main(folder: Path, sample: int) -> None:
    print(f"| Task | Model | {' | '.join(map(str.title, STATUSES))} |\n" + "|---" * (len(STATUSES) + 2) + "|")
    described, attempt = [], record()
    for task in ("e-008", "e-016"):
        given = {"input.pdf": (folder / "tasks" / task / "input.pdf").read_bytes()}
        for path in sorted(folder.glob(f"responses/*/{task}.json")):
            response = json.loads(path.read_text())
            answer = "" if response.get("stop_reason") == "error" else response["raw_response"]
            document_cache = attempt.document_cache
            attempt = record(answer, dataroom=given, calls=[tool("read", "[a document]", file_path="input.pdf")])
            attempt.document_cache, attempt.instruction = (
                document_cache,
                (folder / "tasks" / task / "prompt.md").read_text(),
            )
            tracing, room = (await tracer_of(attempt).traced()).tracing, await tracer_of(attempt).room()
            print(
                f"| {task} | {path.parent.name} |", *(f"{tracing.summary.counts.get(each, 0)} |" for each in STATUSES)
            )
            pages = dict(room.sources["input.pdf"].document.parts)
            stated = {each.start: each for each in in_parts([Part("", answer)])}
            for figure in tracing.figures:
                page = figure.origin_place and figure.origin_place.locator
                alike = [each for each, _ in room.index.entries if rounds_to(each, stated[figure.start])]
                places = [around(pages[each.locator], each.start) for each in alike if page in (None, each.locator)]
                heading = f"{task} {path.parent.name}: {figure.text} is {figure.status} ({figure.origin})"
                described.append(
                    "\n  ".join([heading, around(answer, figure.start), *(f"PDF: {p}" for p in places[:3])])
                )
    print("", *random.Random(0).sample(described, sample), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", type=int, default=0)
    asyncio.run(main(**vars(parser.parse_args())))
