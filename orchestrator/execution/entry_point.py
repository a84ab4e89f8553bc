"""Waits for what an image's entry point has started in the background."""

import asyncio
import time

from tieout.sandboxes.sandbox import Sandbox

MAX_SECONDS = 5
# Prints something if any thread but its own is running, or is waiting for the disk.
BUSY = """
for each in /proc/[0-9]*/task/*/stat; do
  read -r line <"$each" && case ${line##*) } in [RD]*) [ "${line%% *}" = $BASHPID ] || echo busy;; esac
done
"""


async def wait_for_entry_point(sandbox: Sandbox) -> None:
    """Many tasks start a server so, with no health check, and count on the seconds that Harbor takes to go on."""
    if not (sandbox.environment.as_in_harbor and sandbox.image.entrypoint):
        return
    deadline, quiet_looks = time.monotonic() + MAX_SECONDS, 0
    while time.monotonic() < deadline:
        quiet_looks = 0 if await sandbox.shell(BUSY) else quiet_looks + 1
        if quiet_looks == 2:
            return
        await asyncio.sleep(0.02 if quiet_looks else 0.2)
