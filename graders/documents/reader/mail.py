"""Messages and mailboxes."""

import email
import email.policy
import mailbox
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from email.message import EmailMessage, MIMEPart
from mimetypes import guess_extension
from pathlib import Path
from typing import cast

from ..document import Corrupt, Document, Part, Section
from ..encoding import decoded
from ..plain import read_text
from ..webpage import read_html

HEADERS = ("From", "To", "Cc", "Bcc", "Date", "Subject")
LOST_IN_PLAIN_TEXT = re.compile(r"<(?:table|sup|s|strike|del)[\s>]|vertical-align:\s*super|line-through", re.IGNORECASE)
"""What makes a body worth reading as HTML. Its plain version has a cell on each line, and 185² as 1852."""

ReadAttached = Callable[[str, bytes], Document]
"""Reads an attachment, given its name and content."""


def messages(path: Path) -> Iterator[bytes]:
    box = mailbox.mbox(path, create=False)
    if not box and path.stat().st_size:
        raise Corrupt("it is not a mailbox: no line starts with 'From '")
    return map(box.get_bytes, box.iterkeys())


def sections(content: bytes, read_attached: ReadAttached) -> Iterator[Section]:
    """The headers, body and attachments of one message, each with its title."""
    message = email.message_from_bytes(content.removeprefix(BOM_UTF8), policy=email.policy.default)
    if headers := "\n".join(f"{name}: {message[name]}" for name in HEADERS if name in message):
        yield "", Document([Part("headers", headers)])
    bodies = [message.get_body((subtype,)) for subtype in ("plain", "html")]
    yield "body", body(*(_text(part) if part else "" for part in bodies))
    for number, (name, attached) in enumerate(_attachments(message, bodies), 1):
        yield f"attachment {number} ({name})", read_attached(name, attached)


def web_archive(content: bytes) -> Document:
    """A page that is saved with its images in the form of a message, as a wiki's export to Word is."""
    page = email.message_from_bytes(content, policy=email.policy.default).get_body(("html",))
    if page is None:
        raise Corrupt("it is a web archive with no page in it")
    return read_html(_text(page))


def body(plain: str, html: str) -> Document:
    """A message's body, from its two versions, either of which may be empty."""
    return read_text(plain) if plain.strip() and not LOST_IN_PLAIN_TEXT.search(html) else read_html(html)


def _text(part: MIMEPart) -> str:
    if part.get_content_charset():
        return str(part.get_content())
    # With no charset stated, the library would assume ASCII and lose every currency sign.
    return decoded(cast(bytes, part.get_payload(decode=True))).text


def _attachments(part: EmailMessage, bodies: Sequence[object]) -> Iterator[tuple[str, bytes]]:
    """The attachments at any depth, since mail programs put files inside the body's own parts too."""
    if part.get_content_type() == "message/rfc822":
        yield "message.eml", part.get_content().as_bytes()
    elif part.is_multipart():
        for each in part.iter_parts():
            assert isinstance(each, EmailMessage)
            yield from _attachments(each, bodies)
    elif part in bodies or part.get_content_subtype().endswith("-signature"):
        return
    elif part.get_filename() or part.get_content_type() not in ("text/plain", "text/html"):
        content = part.get_payload(decode=True)
        assert isinstance(content, bytes)
        yield part.get_filename() or f"unnamed{guess_extension(part.get_content_type()) or ''}", content
