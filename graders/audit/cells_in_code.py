"""The cells that a program fills in, read from its text, for an attempt whose workbook was not kept."""

import re
from collections.abc import Iterator

from tieout.graders.documents.cells import Cell, parse_area

NUMBER = r"-?\d[\d_]*(?:\.\d+)?"
VALUE = rf"""(f?"[^"\n]*"|f?'[^'\n]*'|{NUMBER}(?= *(?:[;,)#\n"']|$))|[A-Za-z_(][^;\n]*)"""
BY_REFERENCE = re.compile(rf"""(?:\[|\.write\w*\()\\?["']([A-Z]{{1,2}}\d+)\\?["'](?:\](?:\.value)? *=|,) *{VALUE}""")
BY_INDEX = re.compile(rf"\.write\w*\((\d+), *(\d+), *{VALUE}")
BY_POSITION = re.compile(
    rf"\.cell\((?:row *= *)?(\d+), *(?:column *= *)?(\d+)(?:, *(?:value *= *)?|\)\.value *= *){VALUE}"
)
ROW = re.compile(
    rf"""[\[(] *(["'][^"'\n]+["'](?: *, *(?:{NUMBER}|f?"[^"\n]*"|f?'[^'\n]*'|[a-z_]\w*(?:\([^()\n]*\))?))+) *[\])]"""
)


def cells_in(code: str) -> Iterator[Cell]:
    code = code.replace('\\"', '"')
    for reference, written in BY_REFERENCE.findall(code):
        if area := parse_area(reference):
            yield _cell("sheet", area.top, area.left, written)
    for row, column, written in BY_POSITION.findall(code):
        yield _cell("sheet", int(row), int(column), written)
    for row, column, written in BY_INDEX.findall(code):
        yield _cell("sheet", int(row) + 1, int(column) + 1, written)
    for row, items in enumerate(ROW.findall(code), 1):
        for column, written in enumerate(re.findall(r"""f?"[^"]*"|f?'[^']*'|[^,\s]+""", items), 1):
            yield _cell("rows", row, column, written)


def _cell(sheet: str, row: int, column: int, written: str) -> Cell:
    """The cell that an assignment fills. It has no value where the code does not spell one out."""
    text = written.removeprefix("f")[1:-1] if written.endswith(("'", '"')) else None
    if number := re.fullmatch(NUMBER, (text or written).removeprefix("=")):
        return Cell(
            sheet, row, column, float(number[0].replace("_", "")), number[0], text if text and text[0] == "=" else None
        )
    if text and text.startswith("="):
        return Cell(sheet, row, column, None, text, text)
    return Cell(sheet, row, column, text, written)
