"""The command that ties out a user's own documents."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tieout.domain.errors import BadInput
from tieout.orchestrator.cli.common import Out, ReaderSandbox, output_to, print_json

BY_SUFFIX = {".json": "json", ".html": "html", ".htm": "html"}


def trace(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Memos, decks, workbooks and the like.")],
    sources: Annotated[list[Path], Option(metavar="DIR", help="A folder of sources, or one source. May be repeated.")],
    format: Annotated[
        Literal["table", "json", "html"] | None,
        Option("--format", help="The form of the output. By default a table, or as the name after --out ends."),
    ] = None,
    out: Out = None,
    sandbox: ReaderSandbox = "auto",
) -> None:
    """Tie each figure in your own documents to its source. It needs no sweep and no key."""
    from tieout.orchestrator.review.tie_out import is_a_tie_out, tie_out
    from tieout.orchestrator.review.tie_out_text import print_tie_out
    from tieout.orchestrator.viewer.marked_copy import marked_copy
    from tieout.sandboxes.choose import BACKENDS

    if sandbox != "auto":
        BACKENDS.load(sandbox)
    if out and out.is_file() and out.stat().st_size and not is_a_tie_out(out):
        raise BadInput(f"{out} exists, and is no earlier tie-out. Choose another --out.")
    found = asyncio.run(tie_out(files, sources, sandbox))
    with output_to(out):
        match format or BY_SUFFIX.get(out.suffix.lower() if out else ""):
            case "json":
                print_json(found.as_json())
            case "html":
                print(marked_copy(found))
            case _:
                print_tie_out(found)


COMMANDS = (trace,)
