"""How long `tieout trace` takes on real filings, from its start to its end.

    python -m benchmarks.tracing FIRST.pdf OTHER.pdf...

It traces a memo of 200 figures against the first filing, and one of 2,000 against them all. The memos are sentences
about the filings' tables, honest ones and slips in equal parts.
"""

import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.slips.claims import claims_on_filing
from tests.attempts import document_of
from tests.lab import TIEOUT


def measure(paths: Sequence[Path], figures: int) -> None:
    documents = {path.name: asyncio.run(document_of(path.name, path.read_bytes())) for path in paths}
    claims = [each for name, document in documents.items() for each in claims_on_filing(document, name, "tuned", 40)]
    sides = ([each.text for each in claims if (each.kind == "honest") is side] for side in (True, False))
    lines = [line for side in sides for line in random.Random(0).choices(side, k=figures // 2)]
    with tempfile.TemporaryDirectory() as folder:
        (memo := Path(folder, "memo.md")).write_text("\n\n".join(lines))
        command = [TIEOUT, "trace", memo, *(f"--sources={path}" for path in paths), "--format=json"]
        started = time.perf_counter()
        found = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        seconds = time.perf_counter() - started
    pages = sum(len(each.parts) for each in documents.values())
    print(f"| {len(paths)} | {pages:,} | {len(found['figures']):,} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    print("| Filings | Pages | Figures | Seconds |\n|---|---|---|---|")
    filings = list(map(Path, sys.argv[1:]))
    measure(filings[:1], 200)
    measure(filings, 2000)
