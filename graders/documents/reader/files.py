"""Hands a file to its reader, and does the same for the files inside a message or an archive."""

import importlib
import tempfile
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from .. import limits
from ..document import Corrupt, Document, Part, Section, Unreadable
from ..kinds import SANDBOXED, kind_of, suffix_of
from ..plain import read_plain
from .formats import ZIP, opening, starts_with

ZIPPED = (".xlsx", ".xlsm", ".docx", ".pptx", ".zip")


class OverLimit(Unreadable):
    """A limit on the whole reading, so that it refuses the outermost file and not only an attachment."""


class FileReader:
    """Reads one file and those inside it, which share the limits on unpacked size and on depth."""

    def __init__(self) -> None:
        self._unpacked = 0
        self._depth = 0

    def file(self, path: Path) -> Document:
        kind = kind_of(path.name)
        if suffix_of(path.name) not in SANDBOXED:
            return read_plain(kind, path.read_bytes())
        if suffix_of(path.name) in ZIPPED or starts_with(path, ZIP):
            self._count_unpacked(path)
        containers = {
            "message": self._message,
            "outlook": self._outlook,
            "mailbox": self._mailbox,
            "archive": self._archive,
        }
        # Imported late, since each reader's library takes longer to load than most files take to read.
        reader = containers.get(kind) or importlib.import_module(f".{kind}", __package__).read
        document: Document = reader(path)
        if left_out := [picture.locator for picture in document.pictures[limits.PICTURES :]]:
            note = limits.pictures_note(left_out)
            return replace(document, pictures=document.pictures[: limits.PICTURES], notes=[*document.notes, note])
        return document

    def _count_unpacked(self, path: Path) -> None:
        """Counts the sizes that an archive declares: `zipfile` gives no more than that of any entry."""
        with opening("a zip archive, which a file of its kind must be"), zipfile.ZipFile(path) as archive:
            self._unpacked += sum(entry.file_size for entry in archive.infolist())
        if self._unpacked > limits.UNPACKED_BYTES:
            raise OverLimit(f"it unpacks to over the limit of {limits.UNPACKED_BYTES // limits.MB} MB")

    def _archive(self, path: Path) -> Document:
        with opening("a zip archive"), zipfile.ZipFile(path) as archive:
            members = [(each.filename, archive.read(each)) for each in archive.infolist() if not each.is_dir()]
        return _combined((name, self._inner(name, content)) for name, content in members)

    def _mailbox(self, path: Path) -> Document:
        from . import mail

        messages = (_combined(mail.sections(each, self._inner)) for each in mail.messages(path))
        return _combined((f"message {number}", message) for number, message in enumerate(messages, 1))

    def _message(self, path: Path) -> Document:
        from . import mail

        return _combined(mail.sections(path.read_bytes(), self._inner))

    def _outlook(self, path: Path) -> Document:
        from . import outlook

        if b"\0" not in path.read_bytes():
            # Other mail programs give this ending to a message in the ordinary form, which is text.
            return self._message(path)
        return _combined(outlook.sections(path, self._inner))

    def _inner(self, name: str, content: bytes) -> Document:
        """Reads a file inside another. Where it cannot be read, the rest of the outer file still can."""
        if self._depth >= limits.ATTACHMENT_DEPTH:
            raise OverLimit(f"it holds files within files beyond the limit of {limits.ATTACHMENT_DEPTH} levels")
        self._depth += 1
        try:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"input{suffix_of(name)[:10]}")
                path.write_bytes(content)
                return self.file(path)
        except OverLimit:
            raise
        except Corrupt as error:
            return Document(notes=[f"Corrupt: {error}."])
        except Unreadable as error:
            return Document(notes=[f"Not read: {error}."], unread=[""])
        finally:
            self._depth -= 1


def _combined(sections: Iterable[Section]) -> Document:
    """One document, in which each section's locators start with its title."""

    def under(title: str, locator: str) -> str:
        return ", ".join(filter(None, (title, locator)))

    each = list(sections)
    firsts = accumulate((len(inner.passages) for _, inner in each), initial=0)
    return Document(
        parts=[Part(under(title, part.locator), part.text) for title, inner in each for part in inner.parts],
        shown=[Part(under(title, part.locator), part.text) for title, inner in each for part in inner.passages],
        pictures=[one._replace(locator=under(title, one.locator)) for title, inner in each for one in inner.pictures],
        notes=[f"{title}: {note}" for title, inner in each for note in inner.notes],
        unread=[under(title, place) for title, inner in each for place in inner.unread],
        tables=[
            [row._replace(passage=first + row.passage) for row in table]
            for (_, inner), first in zip(each, firsts, strict=False)
            for table in inner.tables
        ],
    )
