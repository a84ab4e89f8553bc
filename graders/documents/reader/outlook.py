"""Outlook's `.msg` files, in the same sections as any other message. The format is Microsoft's MS-OXMSG."""

import re
from collections.abc import Iterator, Sequence
from email.utils import format_datetime
from mimetypes import guess_extension
from pathlib import Path

from compressed_rtf import decompress
from olefile import OleFileIO
from oxmsg.domain import constants as tags
from oxmsg.properties import Properties
from oxmsg.storage import Storage

from ..document import Corrupt, Document, Part, Section
from . import mail
from .encapsulated import html_in
from .formats import opening

# The bytes that stand before the properties of a message, of one inside another, and of an attachment or a recipient.
MESSAGE_HEADER, EMBEDDED_HEADER, OTHER_HEADER = 32, 24, 8
EMBEDDED = "__substg1.0_3701000D"
EMBEDDED_MESSAGE = 5
RECIPIENT_TYPES = {"To": 1, "Cc": 2, "Bcc": 3}
WINDOWS_CODE_PAGES = range(874, 1259)
LOST_IN_PLAIN_TEXT = re.compile(rb"\\(?:trowd|super|up[1-9]|strike)")


class _Item:
    """A message, a recipient or an attachment. It decodes its own text, which the library would take for Latin-9."""

    def __init__(self, storage: Storage, header: int, outer_code_page: int = 1252) -> None:
        self.storage = storage
        self.properties = Properties(storage, header)
        self._streams = {each.name: each.bytes_ for each in storage.streams}
        self.sent_in = self.properties.int_prop_value(tags.PID_INTERNET_CODEPAGE) or 0
        implied = self.sent_in if self.sent_in in WINDOWS_CODE_PAGES else outer_code_page
        self.code_page = self.properties.int_prop_value(tags.PID_MESSAGE_CODEPAGE) or implied

    def content(self, tag: int, kind: int = tags.PTYP_BINARY) -> bytes | None:
        return self._streams.get(f"__substg1.0_{tag:04X}{kind:04X}")

    def text(self, *wanted: int) -> str:
        """The first of these properties that has a value."""
        codecs = {tags.PTYP_STRING: "utf-16-le", tags.PTYP_STRING8: f"cp{self.code_page}"}
        found = ((self.content(tag, kind), codec) for tag in wanted for kind, codec in codecs.items())
        values = (content.decode(codec, errors="replace").rstrip("\0") for content, codec in found if content)
        return next(filter(None, values), "")


def sections(path: Path, read_attached: mail.ReadAttached) -> Iterator[Section]:
    with opening("an Outlook message"), OleFileIO(path) as file:
        if not file.exists("__properties_version1.0"):
            raise Corrupt("it is an Office file of some other kind, and not an Outlook message")
        root = Storage.from_ole(file)
    return _sections(_Item(root, MESSAGE_HEADER), read_attached)


def _sections(message: _Item, read_attached: mail.ReadAttached) -> Iterator[Section]:
    recipients = [_Item(each, OTHER_HEADER, message.code_page) for each in message.storage.iter_recipient_storages()]
    if headers := _headers(message, recipients):
        yield "", Document([Part("headers", headers)])
    yield "body", _body(message, read_attached)
    for number, storage in enumerate(message.storage.iter_attachment_storages(), 1):
        attachment = _Item(storage, OTHER_HEADER, message.code_page)
        media_type = attachment.text(tags.PID_ATTACH_MIME_TAG)
        name = attachment.text(tags.PID_ATTACH_LONG_FILENAME, tags.PID_ATTACH_FILENAME, tags.PID_DISPLAY_NAME)
        name = name or f"unnamed{guess_extension(media_type) or ''}"
        title = f"attachment {number} ({name})"
        embedded = next((each for each in storage.storages if each.name == EMBEDDED), None)
        if embedded and attachment.properties.int_prop_value(tags.PID_ATTACH_METHOD) == EMBEDDED_MESSAGE:
            for inner, document in _sections(_Item(embedded, EMBEDDED_HEADER, message.code_page), read_attached):
                yield f"{title}, {inner}" if inner else title, document
        elif (content := attachment.content(tags.PID_ATTACH_DATA_BINARY)) is None:
            yield title, Document(notes=["Not read: it is a link or an embedded object."], unread=[""])
        else:
            # A signed message is kept whole, with its own attachments, as one attachment.
            yield title, read_attached("message.eml" if media_type == "multipart/signed" else name, content)


def _headers(message: _Item, recipients: Sequence[_Item]) -> str:
    values = {
        "From": _mailbox(message, tags.PID_SENDER_NAME, tags.PID_SENDER_SMTP_ADDRESS, tags.PID_SENDER_EMAIL_ADDRESS)
    }
    for name, code in RECIPIENT_TYPES.items():
        own = (each for each in recipients if each.properties.int_prop_value(tags.PID_RECIPIENT_TYPE) == code)
        values[name] = ", ".join(
            _mailbox(each, tags.PID_DISPLAY_NAME, tags.PID_SMTP_ADDRESS, tags.PID_EMAIL_ADDRESS) for each in own
        )
    sent = message.properties.date_prop_value(tags.PID_CLIENT_SUBMIT_TIME)
    values |= {"Date": format_datetime(sent) if sent else "", "Subject": message.text(tags.PID_SUBJECT)}
    return "\n".join(f"{name}: {value}" for name, value in values.items() if value)


def _mailbox(item: _Item, name_tag: int, *address_tags: int) -> str:
    name, address = item.text(name_tag), item.text(*address_tags)
    # Within one company, an address may be a path in Exchange's directory, which tells a reader nothing.
    return f"{name} <{address}>" if name and name != address and "@" in address else name or address


def _body(message: _Item, read_attached: mail.ReadAttached) -> Document:
    plain = message.text(tags.PID_BODY)
    if html := message.content(tags.PID_HTML):
        codec = f"cp{message.sent_in}" if message.sent_in in WINDOWS_CODE_PAGES else message.properties.body_encoding
        return mail.body(plain, html.decode(codec, errors="replace"))
    if compressed := message.content(tags.PID_RTF_COMPRESSED):
        rtf = decompress(compressed)
        if (page := html_in(rtf)) is not None:
            return mail.body(plain, page)
        if LOST_IN_PLAIN_TEXT.search(rtf) or not plain.strip():
            return read_attached("body.rtf", rtf)
    return mail.body(plain, message.text(tags.PID_HTML))
