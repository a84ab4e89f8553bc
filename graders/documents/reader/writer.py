"""`.doc`, `.rtf` and `.odt` files, which LibreOffice Writer converts for the reader of Word documents.

The content chooses the format, as it does in Word: many programs export RTF or a web page, and name it `.doc`.
"""

import re
from codecs import BOM_UTF8
from pathlib import Path

from olefile import OleFileIO

from ..document import Document, Unreadable
from ..plain import read_plain
from . import mail, word
from .formats import COMPOUND_FILE, RTF, ZIP, is_open_xml, opening
from .libreoffice import converted

START = 4096
XML_FILTERS = {
    b"schemas.microsoft.com/office/word/2003/wordml": "MS Word 2003 XML",
    b"application/vnd.oasis.opendocument.text": "OpenDocument Text Flat XML",
}
WEB_PAGE = re.compile(rb"<(?:!doctype html|html|head|body|meta|table|div|p|h[1-6])[\s>]", re.IGNORECASE)
WEB_ARCHIVE = re.compile(rb"^content-type:\s*multipart/related", re.IGNORECASE | re.MULTILINE)


def read(path: Path) -> Document:
    content = path.read_bytes()
    if content.startswith(ZIP):
        return word.read(path) if is_open_xml(path) else _through_writer(content, "odt", "writer8")
    if content.startswith(COMPOUND_FILE):
        return _through_writer(content, "doc", _binary_filter(path))
    text = content.removeprefix(BOM_UTF8).lstrip()
    if text.startswith(RTF):
        return _through_writer(text, "rtf", "Rich Text Format")
    for namespace, import_filter in XML_FILTERS.items():
        if text.startswith(b"<?xml") and namespace in text[: 4 * START]:
            return _through_writer(text, "xml", import_filter)
    if WEB_ARCHIVE.search(text[:START]):
        return mail.web_archive(text)
    # Without its zero bytes, a page in UTF-16 has the same tags.
    return read_plain("html" if WEB_PAGE.search(text[:START].replace(b"\0", b"")) else "text", content)


def _binary_filter(path: Path) -> str:
    with opening("a .doc file"), OleFileIO(path) as file:
        # Its text would be only a notice that stands in for the document's own.
        if file.exists("\tDRMContent"):
            raise Unreadable("it is encrypted by rights management. Save a copy with unrestricted access")
        return "MS Word 97" if file.exists("0Table") or file.exists("1Table") else "MS Word 95"


def _through_writer(content: bytes, suffix: str, import_filter: str) -> Document:
    return word.read(converted(content, suffix, "docx", import_filter))
