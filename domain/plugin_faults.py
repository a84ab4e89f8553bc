"""Confines a fault in a plug-in's code to the work that called it, and says where the fault is."""

import inspect
import traceback
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from tieout.domain.errors import Error

T = TypeVar("T")
LOGGED = "The store's log.jsonl has the traceback"


@contextmanager
def exit_as_error() -> Iterator[None]:
    """Makes a `sys.exit` an ordinary error. It would otherwise stop an event loop, or end a command in silence."""
    try:
        yield
    except SystemExit as ending:
        last = traceback.extract_tb(ending.__traceback__)[-1]
        raise Error(f"{Path(last.filename).name}, line {last.lineno}, called sys.exit({ending.code!r})") from ending


def awaitable(returned: Awaitable[T], method: str) -> Awaitable[T]:
    """What a plug-in's method returned, if that can be awaited."""
    if not inspect.isawaitable(returned):
        raise TypeError(f"write `async def {method}`, not `def {method}`")
    return returned


def describe_fault(error: Exception, module: str) -> str:
    """The error, and the last line of that module's package through which it passed."""
    package = module.partition(".")[0]
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == package
    ]
    return f"{error!r}{places[-1] if places else ''}"
