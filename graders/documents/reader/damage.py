"""Tells a damaged file from a reader that failed."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from ..document import Corrupt

# A broken archive, a missing part, XML that does not parse, a part of the wrong type.
# Any other exception may be the library's own fault, and is not held against the agent.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, SyntaxError, ValueError)


@contextmanager
def opening(kind: str, *more: type[Exception]) -> Iterator[None]:
    signs: tuple[type[Exception], ...] = (*DAMAGE, *more)
    try:
        yield
    except signs as error:
        raise Corrupt(f"it does not open as {kind} ({error})") from None
