"""Tells a file's format by its content, and a damaged file from a reader that failed."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..document import Corrupt

COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
"""The container of Office's files before 2007, and of Outlook's messages."""
ZIP = b"PK\x03\x04"
RTF = b"{\\rtf"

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


def starts_with(path: Path, signature: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(signature)) == signature


def is_open_xml(path: Path) -> bool:
    """Whether a zip archive is a file of Office's, and not of OpenDocument's."""
    with opening("a zip archive"), zipfile.ZipFile(path) as archive:
        return "[Content_Types].xml" in archive.namelist()
