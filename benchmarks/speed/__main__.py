"""Measures tieout beside Harbor, Inspect AI and the bare floors. The machine must be otherwise idle.

python -m benchmarks.speed --install      needs the network, once
python -m benchmarks.speed [GROUP...]     needs only loopback
"""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import peers, upstream
from benchmarks.speed.bench import Bench
from benchmarks.speed.targets import GROUPS
from tieout.orchestrator.running.install import install_ahead
from tieout.sandboxes.docker_build import build

IMAGE = "tieout-speed:1"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--install", action="store_true", help="install the peers, the harnesses and the image")
    asked = parser.parse_args()
    if unknown := set(asked.groups) - GROUPS.keys():
        parser.error(f"there is no group '{min(unknown)}'. Choose from {', '.join(GROUPS)}.")
    if asked.install:
        install_ahead(["claude-code", "codex"], "bubblewrap")
        print(*map(peers.program, ("harbor", "inspect")), build(Path(__file__).parent, IMAGE), sep="\n")
        return
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    # A short path, since sockets go in it.
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch, upstream.served(Path(scratch)) as served:
        bench = Bench(Path(scratch), served, IMAGE)
        targets = [target for name in asked.groups or GROUPS for target in GROUPS[name](bench)]
    print("\n| What | Measured | Target | Met |\n|---|---|---|---|")
    for each in targets:
        bound = f"at least {each.least}" if each.least else f"at most {each.most}"
        print(f"| {each.what} | {each.ratio:.2f} | {bound} | {'yes' if each.is_met else 'no'} |")


if __name__ == "__main__":
    main()
