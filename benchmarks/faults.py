"""A seeded run with 429s, 500s, cut streams and kills, set beside a clean run of the same sweep.

python -m benchmarks.faults [--tasks 25] [--attempts 10] [--seed 1] [--sandbox bubblewrap] [--postgres]

With --postgres the store is a PostgreSQL server, which also crashes once.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from tests.faults import Bookkeeper, audit, run_with_kills, scores, write_sweep
from tests.lab import Lab
from tests.servers import postgres_server

FAULT_RATE = 0.1
KILLS = ("Worker", "Grader", "driver", "Worker", "driver", "Worker")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=25)
    parser.add_argument("--attempts", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sandbox", default="bubblewrap")
    parser.add_argument("--postgres", action="store_true")
    given = parser.parse_args()
    os.environ["PROVIDER_KEY"] = Bookkeeper.key
    found, calls = {}, 0
    victims = ("database", *KILLS) if given.postgres else KILLS
    for name, rate, kills in (("clean", 0.0, ()), ("faults", FAULT_RATE, victims)):
        provider, began = Bookkeeper(given.seed, rate), time.monotonic()
        with (
            tempfile.TemporaryDirectory() as folder,
            tempfile.TemporaryDirectory(dir="/tmp") as scratch,
            provider.served() as provider.url,
            postgres_server() if given.postgres else nullcontext() as database,
        ):
            lab = Lab(Path(folder), provider)
            if database:
                os.environ["TIEOUT_DATABASE_URL"] = url = database.new_database()
                lab.location = replace(lab.location, database_url=url)
            lab.sandbox = given.sandbox
            write_sweep(lab, given.tasks, attempts=given.attempts, concurrency=16)
            run_with_kills(lab, Path(scratch), calls, kills, database)
            figures = audit(lab.location, provider)
            found[name], calls = scores(lab.location), provider.requests.total()
        figures |= {"faults": {kind: n for kind, n in provider.faults.items() if kind}, "kills": dict(Counter(kills))}
        print(f"{name}, {time.monotonic() - began:.0f} s: {figures}", flush=True)
    assert found["faults"] == found["clean"]
    print(f"All {len(found['clean'])} scores are the same, with {len(set(found['clean'].values()))} distinct values.")
    print("No process or scratch folder was left.")


if __name__ == "__main__":
    main()
