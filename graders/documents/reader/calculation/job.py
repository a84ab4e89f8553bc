"""Writes the bare workbook that an engine is given. None of the original's macros, links or formats reach one."""

import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from ...cells import Value, column_letters, is_error
from ..values import Place
from .model import SCRATCH, Entry, WorkbookModel

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PACKAGE = "http://schemas.openxmlformats.org/package/2006"
STYLES = (
    '<fonts count="1"><font/></fonts><fills count="1"><fill><patternFill/></fill></fills>'
    '<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>'
    '<cellXfs count="1"><xf xfId="0"/></cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0"/></cellStyles>'
)


class Job(NamedTuple):
    """The values and formulas that an engine is given."""

    model: WorkbookModel
    values: Mapping[Place, Value]
    formulas: Mapping[Place, Entry]

    @property
    def sheets(self) -> list[str]:
        return [*self.model.sheets, SCRATCH]

    @property
    def places(self) -> list[Place]:
        """The cells that its formulas fill."""
        return [place for anchor, entry in self.formulas.items() for place in entry.places(anchor)]

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        with tempfile.NamedTemporaryFile(suffix=".xlsx") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for name, xml in self._parts():
                    archive.writestr(name, f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}')
            file.flush()
            yield Path(file.name)

    def _parts(self) -> Iterator[tuple[str, str]]:
        strings: dict[str, int] = {}
        cells: dict[str, dict[tuple[int, int], str]] = defaultdict(dict)
        for (sheet, row, column), value in self.values.items():
            cells[sheet][row, column] = _value(value, strings)
        for (sheet, row, column), entry in self.formulas.items():
            cells[sheet][row, column] = _formula(entry, row, column)
        sheets = {f"worksheets/sheet{number}.xml": sheet for number, sheet in enumerate(self.sheets, 1)}
        for path, sheet in sheets.items():
            yield (
                f"xl/{path}",
                f'<worksheet xmlns="{MAIN}"><sheetData>{self._rows(sheet, cells[sheet])}</sheetData></worksheet>',
            )
        texts = "".join(f'<si><t xml:space="preserve">{escape(text)}</t></si>' for text in strings)
        yield "xl/sharedStrings.xml", f'<sst xmlns="{MAIN}">{texts}</sst>'
        yield "xl/styles.xml", f'<styleSheet xmlns="{MAIN}">{STYLES}</styleSheet>'
        yield "xl/workbook.xml", self._workbook()
        related = dict.fromkeys(sheets, "worksheet") | {"sharedStrings.xml": "sharedStrings", "styles.xml": "styles"}
        yield "xl/_rels/workbook.xml.rels", _relationships(related)
        yield "_rels/.rels", _relationships({"xl/workbook.xml": "officeDocument"})
        yield "[Content_Types].xml", _content_types(related | {"workbook.xml": "sheet.main"})

    def _rows(self, sheet: str, cells: Mapping[tuple[int, int], str]) -> str:
        hidden, xml = self.model.hidden_rows.get(sheet, ()), []
        for row, filled in groupby(sorted(cells), key=lambda at: at[0]):
            xml.append(f'<row r="{row}" hidden="1">' if row in hidden else f'<row r="{row}">')
            xml += [f'<c r="{column_letters(at[1])}{row}"{cells[at]}</c>' for at in filled]
            xml.append("</row>")
        return "".join(xml)

    def _workbook(self) -> str:
        sheets = (
            f'<sheet name={quoteattr(name)} sheetId="{n}" r:id="rId{n}"/>' for n, name in enumerate(self.sheets, 1)
        )
        dates = f'<workbookPr date1904="{int(self.model.is_1904)}"/>'
        return f'<workbook xmlns="{MAIN}" xmlns:r="{OFFICE}">{dates}<sheets>{"".join(sheets)}</sheets></workbook>'


def _value(value: Value, strings: dict[str, int]) -> str:
    if isinstance(value, bool):
        return f' t="b"><v>{int(value)}</v>'
    if not isinstance(value, str):
        return ">" if value is None else f"><v>{value!r}</v>"
    if is_error(value):
        return f' t="e"><v>{value}</v>'
    # An engine may take a stored empty text for an empty cell.
    return f' t="s"><v>{strings.setdefault(value, len(strings))}</v>' if value else ' t="n"><f>""</f>'


def _formula(entry: Entry, row: int, column: int) -> str:
    if not entry.is_array:
        return f' t="n"><f>{escape(entry.text)}</f>'
    area = f"{column_letters(column)}{row}:{column_letters(column + entry.columns - 1)}{row + entry.rows - 1}"
    return f' t="n"><f t="array" ref="{area}">{escape(entry.text)}</f>'


def _relationships(kinds: Mapping[str, str]) -> str:
    each = (
        f'<Relationship Id="rId{number}" Type="{OFFICE}/{kind}" Target="{path}"/>'
        for number, (path, kind) in enumerate(kinds.items(), 1)
    )
    return f'<Relationships xmlns="{PACKAGE}/relationships">{"".join(each)}</Relationships>'


def _content_types(kinds: Mapping[str, str]) -> str:
    family = "application/vnd.openxmlformats"
    each = (
        f'<Override PartName="/xl/{path}" ContentType="{family}-officedocument.spreadsheetml.{kind}+xml"/>'
        for path, kind in kinds.items()
    )
    default = f'<Default Extension="rels" ContentType="{family}-package.relationships+xml"/>'
    return f'<Types xmlns="{PACKAGE}/content-types">{default}{"".join(each)}</Types>'
