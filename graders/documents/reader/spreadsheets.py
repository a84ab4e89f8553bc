"""`.xls` and `.ods` files, which LibreOffice Calc converts for the reader of workbooks.

The content chooses the format, as it does in Excel: many programs export a web page or text, and name it `.xls`.
"""

import shutil
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path

from ..cells import Value
from ..document import Corrupt, Unreadable
from .formats import COMPOUND_FILE, ZIP, is_open_xml
from .libreoffice import converted
from .values import Place

START = 16_384
FILTERS = {
    b"urn:schemas-microsoft-com:office:spreadsheet": ("xml", "MS Excel 2003 XML Orcus"),
    b"application/vnd.oasis.opendocument.spreadsheet": ("fods", "OpenDocument Spreadsheet Flat XML"),
}
# Tabs between fields, double quotes, UTF-8, from the first line, in US English.
TABBED = "Text - txt - csv (StarCalc):9,34,76,1,,1033"


def as_xlsx(path: Path) -> tuple[Path, dict[Place, Value] | None]:
    """The copy, and for Excel's older format its values, which LibreOffice would replace with its own."""
    content = path.read_bytes()
    if content.startswith(ZIP) and is_open_xml(path):
        return Path(shutil.copy(path, Path(tempfile.mkdtemp(), "input.xlsx"))), None
    suffix, import_filter = _format(path, content)
    return converted(content, suffix, "xlsx", import_filter), dict(_values(content)) if suffix == "xls" else None


def _values(content: bytes) -> Iterator[tuple[Place, Value]]:
    """The saved values of an `.xls` file. Empty text, which xlwt saves for every formula, is left out."""
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=content, ragged_rows=True, ignore_workbook_corruption=True)
    except xlrd.XLRDError as error:
        raise Unreadable(f"its saved values cannot be read ({error}). Save it as .xlsx") from None
    kinds = {xlrd.XL_CELL_BOOLEAN: bool, xlrd.XL_CELL_ERROR: xlrd.error_text_from_code.get, xlrd.XL_CELL_TEXT: str}
    for sheet in book.sheets():
        for row, cells in enumerate(sheet.get_rows(), 1):
            for column, cell in enumerate(cells, 1):
                if cell.value != "":
                    yield (sheet.name, row, column), kinds.get(cell.ctype, float)(cell.value)


def _format(path: Path, content: bytes) -> tuple[str, str]:
    if content.startswith(ZIP):
        return "ods", "calc8"
    if content.startswith(COMPOUND_FILE):
        return "xls", "MS Excel 97"
    start = content[:START].removeprefix(BOM_UTF8).lstrip().lower()
    for namespace, found in FILTERS.items():
        if start.startswith(b"<?xml") and namespace in start:
            return found
    if b"<table" in content.lower():
        return "html", "HTML (StarCalc)"
    if b"\t" in start and b"\0" not in start:
        return "csv", TABBED
    raise Corrupt(f"it does not open as a {path.suffix} file")
