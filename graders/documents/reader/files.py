"""Hands a file to its reader, and does the same for the files inside a message or an archive."""

import email
import email.policy
import importlib
import mailbox
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from email.message import EmailMessage
from mimetypes import guess_extension
from pathlib import Path

from .. import limits
from ..document import Corrupt, Document, Part, Unreadable, some
from ..kinds import SANDBOXED, kind_of, suffix_of
from ..plain import read_html, read_plain, read_text
from .damage import opening

ZIPPED = ("workbook", "word", "slides", "archive")
HEADERS = ("From", "To", "Cc", "Bcc", "Date", "Subject")

Section = tuple[str, Document]


class OverLimit(Unreadable):
    """A limit on the whole reading, so that it refuses the outermost file and not only an attachment."""


class Reading:
    def __init__(self) -> None:
        self._unpacked = 0
        self._depth = 0

    def file(self, path: Path) -> Document:
        kind = kind_of(path.name)
        if suffix_of(path.name) not in SANDBOXED:
            return read_plain(kind, path.read_bytes())
        if kind in ZIPPED:
            self._count_unpacked(path)
        containers = {"message": self._message, "mailbox": self._mailbox, "archive": self._archive}
        # Imported late, since each reader's library takes longer to load than most files take to read.
        reader = containers.get(kind) or importlib.import_module(f".{kind}", __package__).read
        document: Document = reader(path)
        if left_out := [picture.locator for picture in document.pictures[limits.PICTURES :]]:
            note = f"Over the limit of {limits.PICTURES} pictures, so not read: {some(left_out)}."
            return replace(document, pictures=document.pictures[: limits.PICTURES], notes=[*document.notes, note])
        return document

    def _count_unpacked(self, path: Path) -> None:
        """By the sizes that the archive declares: `zipfile` gives no more than that of any entry."""
        with opening("a zip archive, which a file of its kind must be"), zipfile.ZipFile(path) as archive:
            self._unpacked += sum(entry.file_size for entry in archive.infolist())
        if self._unpacked > limits.UNPACKED_BYTES:
            raise OverLimit(f"it unpacks to over the limit of {limits.UNPACKED_BYTES // limits.MB} MB")

    def _archive(self, path: Path) -> Document:
        with opening("a zip archive"), zipfile.ZipFile(path) as archive:
            members = [(each.filename, archive.read(each)) for each in archive.infolist() if not each.is_dir()]
        return _combined((name, self._inner(name, content)) for name, content in members)

    def _mailbox(self, path: Path) -> Document:
        box = mailbox.mbox(path, create=False)
        if not box and path.stat().st_size:
            raise Corrupt("it is not a mailbox: no line starts with 'From '")
        messages = (_combined(self._sections(box.get_bytes(key))) for key in box.iterkeys())
        return _combined((f"message {number}", message) for number, message in enumerate(messages, 1))

    def _message(self, path: Path) -> Document:
        return _combined(self._sections(path.read_bytes()))

    def _sections(self, content: bytes) -> Iterator[Section]:
        message = email.message_from_bytes(content.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
        if headers := "\n".join(f"{name}: {message[name]}" for name in HEADERS if name in message):
            yield "", Document([Part("headers", headers)])
        if body := message.get_body(("plain", "html")):
            # With no charset stated, the library would assume ASCII and lose every currency sign.
            if not body.get_content_charset():
                body.set_param("charset", "utf-8")
            yield "body", (read_html if body.get_content_subtype() == "html" else read_text)(body.get_content())
        for number, (name, attached) in enumerate(_attachments(message, body), 1):
            yield f"attachment {number} ({name})", self._inner(name, attached)

    def _inner(self, name: str, content: bytes) -> Document:
        """A file inside another. Where it cannot be read, the rest of the outer file still can."""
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


def _attachments(part: EmailMessage, body: object) -> Iterator[tuple[str, bytes]]:
    """At any depth, since mail programs put files inside the body's own parts too."""
    if part.get_content_type() == "message/rfc822":
        yield "message.eml", part.get_content().as_bytes()
    elif part.is_multipart():
        for each in part.iter_parts():
            assert isinstance(each, EmailMessage)
            yield from _attachments(each, body)
    elif part is not body and (part.get_filename() or part.get_content_type() not in ("text/plain", "text/html")):
        content = part.get_payload(decode=True)
        assert isinstance(content, bytes)
        yield part.get_filename() or f"unnamed{guess_extension(part.get_content_type()) or ''}", content


def _combined(sections: Iterable[Section]) -> Document:
    """One document, in which each section's locators start with its title."""

    def under(title: str, locator: str) -> str:
        return ", ".join(filter(None, (title, locator)))

    each = list(sections)
    return Document(
        parts=[Part(under(title, part.locator), part.text) for title, inner in each for part in inner.parts],
        shown=[Part(under(title, part.locator), part.text) for title, inner in each for part in inner.passages],
        pictures=[one._replace(locator=under(title, one.locator)) for title, inner in each for one in inner.pictures],
        notes=[f"{title}: {note}" for title, inner in each for note in inner.notes],
        unread=[under(title, place) for title, inner in each for place in inner.unread],
    )
