"""What the `tools` harness does in its sandbox: run a line, and write a file."""

import asyncio

from tieout.adapters.dataroom.confined import Refused
from tieout.sandboxes import toolkit
from tieout.sandboxes.sandbox import Sandbox

DEFAULT_SECONDS = 300
MAX_SHOWN_CHARACTERS = 40_000


async def run_line(sandbox: Sandbox, line: str, given: str = "", seconds: float = DEFAULT_SECONDS) -> str:
    """Its output, and how it ended where that was not well. `given` is its standard input."""
    if "\0" in line or len(line.encode(errors="replace")) > 100_000:
        raise Refused("a command must be text of at most 100,000 bytes.")
    process = await sandbox.spawn(toolkit.bash('exec bash -c "$0" 2>&1', line), input=given)
    try:
        status = await asyncio.wait_for(process.wait(), seconds)
        ending = f"[Exit status {status}]" if status else ""
    except TimeoutError:
        await sandbox.kill(process)
        await process.finish()
        process.close()
        ending = f"[Stopped after {seconds:g} seconds]"
    output = shortened(process.stdout.text.rstrip("\n"))
    # The sandbox keeps its processes, and would keep all that each wrote.
    process.stdout.data.clear()
    return "\n".join(filter(None, (output, ending))) or "[No output]"


def shortened(output: str) -> str:
    half = MAX_SHOWN_CHARACTERS // 2
    if len(output) <= MAX_SHOWN_CHARACTERS:
        return output
    return f"{output[:half]}\n[{len(output) - 2 * half} characters are left out here]\n{output[-half:]}"


async def write_file(sandbox: Sandbox, name: str, content: bytes) -> None:
    """In the working folder, with the agent's own rights."""
    process = await sandbox.spawn(toolkit.bash('exec "$@" >"./$0"', name, *toolkit.command("socat"), "-u", "-", "-"))
    process.end_input(content)
    if await process.wait():
        raise Refused(f"{name} could not be written: {process.stderr.text[-300:]}")


async def has_file(sandbox: Sandbox, path: str) -> bool:
    """Whether a path leads, through no link, to a regular file inside the working folder."""
    if not path.isprintable() or len(path) > 4096 or {"", ".", ".."} & set(path.split("/")):
        return False
    test = 'p=./$0; [ -f "$p" ] || exit; while [ "$p" != . ]; do [ -L "$p" ] && exit 1; p=${p%/*}; done; exit 0'
    process = await sandbox.spawn(toolkit.bash(test, path), input="")
    return not await process.wait()
