"""Splits a formula into its outline and its operands, with every name and structured reference made an area."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from ...cells import LAST_COLUMN, LAST_ROW, Area, Value, column_letters, is_error, parse_area
from ..values import Place
from .model import Entry, NamedTable, WorkbookModel

# Columns end at XFD, so YTD2025 is a name.
CELL = r"\$?(?:XF[A-D]|X[A-E][A-Z]|[A-W]?[A-Z]{1,2})\$?[1-9]\d{0,6}"
AREA = rf"{CELL}(?::{CELL})?|\$?[A-Z]{{1,3}}:\$?[A-Z]{{1,3}}|\$?[1-9]\d*:\$?[1-9]\d*"
BRACKETS = r"\[(?:[^\[\]']|'.|\[(?:[^\[\]']|'.)*\])*\]"
TOKEN = re.compile(
    r'(?P<text>"(?:[^"]|"")*")|(?P<function>[^\W\d][\w.]*)\('
    r"|(?:(?P<sheet>'(?:[^']|'')+'|(?:\[[^\[\]]+\])[\w.]*|[\w.]+(?::[\w.]+)?|#REF)!)?"
    rf"(?:(?P<area>{AREA})(?![\w.(\[])(?P<spill>#)?|(?P<error>#(?:N/A|[A-Z/0]+[!?]))"
    rf"|(?P<table>[\w.\\]*)(?P<brackets>{BRACKETS})|(?P<name>(?:[^\W\d]|\\)[\w.\\?]*)(?P<spills>#)?)|[\d.]+(?:E[-+]?\d+)?",
    re.IGNORECASE,
)
SPILL_CALL = re.compile(r"_xlfn\.ANCHORARRAY\(([^()]+)\)", re.IGNORECASE)
BINDING = re.compile(r"\b(?:LET|LAMBDA)\(", re.IGNORECASE)
NAME_DEPTH, MAX_OPERANDS = 10, 10_000

Operand = Area | str
"""A string is a text constant, with its quotes."""


class Unsupported(Exception):
    """A formula that the engines cannot be given faithfully."""


class Linked(Unsupported):
    """It needs what is outside the file: another workbook, an add-in, a macro, the date or a random number."""


class Split(NamedTuple):
    outline: str
    """Like `SUM(_R0)*_C1&_T2`: a range, a cell and a text, each with its index. Formulas filled across share one."""
    operands: list[Operand]
    is_linked: bool


class References:
    """Resolves the references in one workbook's formulas."""

    def __init__(self, model: WorkbookModel, entries: Mapping[Place, Entry]) -> None:
        self._model = model
        self._entries = entries
        self._sheets = {sheet.lower(): sheet for sheet in model.sheets}

    def split(self, text: str, place: Place) -> Split:
        """A formula's outline and operands. Raises Unsupported."""
        self._place, self._is_linked = place, False
        self._operands: list[Operand] = []
        return Split(self._outline(text, 0), self._operands, self._is_linked)

    def area_named(self, text: str, place: Place) -> Area | None:
        """What INDIRECT reads, given this text in this cell. None where that is not sure."""
        token = TOKEN.fullmatch(text)
        if not token or (token["sheet"] and _sheet_of(token).lower() not in self._sheets):
            return None
        if token["name"]:
            # INDIRECT follows a name to a reference, but does not work out a name's formula.
            meaning = TOKEN.fullmatch(self._name_for(token["name"], _sheet_of(token) or place[0]).removeprefix("="))
            if meaning and not (meaning["area"] or meaning["brackets"]):
                return None
        try:
            outline, operands, is_linked = self.split(text, place)
        except Unsupported:
            return None
        is_area = outline in ("_C0", "_R0") and not is_linked
        return operands[0] if is_area and isinstance(operands[0], Area) else None

    def _outline(self, text: str, depth: int) -> str:
        if depth > NAME_DEPTH or len(self._operands) > MAX_OPERANDS:
            raise Unsupported
        if "ANCHORARRAY(" in (text := SPILL_CALL.sub(r"\1#", text)).upper():
            raise Unsupported
        outline = TOKEN.sub(lambda token: self._token(token, depth), text)
        if re.search(r"[\d)]#", outline):
            raise Unsupported
        # Excel reads `Cash Flow!B2`, which lacks its quotes, as an undefined name that intersects a range.
        return re.sub(r"#NAME\?(?: +(?:#NAME\?|#REF!|_[CR]\d+))+", "#NAME?", outline)

    def _token(self, token: re.Match[str], depth: int) -> str:
        if "[" in (sheet := _sheet_of(token)):
            return self._link(sheet, token["area"])
        if written := token["area"]:
            # In a defined name, a reference without `$` moves with the cell that uses the name.
            if depth and len(re.findall(r"[A-Za-z]+|\d+", written)) != written.count("$"):
                raise Unsupported
            return self._area(sheet, written, bool(token["spill"]))
        if token["function"]:
            if token["function"].lower() in self._model.names and BINDING.search(self._name_for(token["function"])):
                raise Unsupported
            return re.sub(r"_XL(?:FN|WS|PM)\.", "", token[0].upper())
        if token["text"]:
            return self._add(token[0])
        if token["brackets"]:
            return self._structured(token["table"], token["brackets"])
        if token["name"]:
            return self._name(token, sheet, depth)
        return (token["error"] or token[0]).upper()

    def _add(self, operand: Operand) -> str:
        self._operands.append(operand)
        kind = "T" if isinstance(operand, str) else "C" if operand.is_one_cell else "R"
        return f"_{kind}{len(self._operands) - 1}"

    def _area(self, sheet: str | None, written: str, is_spill: bool) -> str:
        first, _, last = (sheet or self._place[0]).lower().partition(":")
        corners = _corners(written)
        if corners[2] > LAST_ROW or corners[3] > LAST_COLUMN:
            return "#NAME?"
        if first not in self._sheets or (last and last not in self._sheets):
            return "#REF!"
        if last:
            start, end = sorted(list(self._sheets).index(each) for each in (first, last))
            return ",".join(self._add(Area(each, *corners)) for each in self._model.sheets[start : end + 1])
        area = Area(self._sheets[first], *corners)
        if is_spill:
            anchor = (self._sheets[first], area.top, area.left)
            if not area.is_one_cell or anchor not in self._entries:
                raise Unsupported
            return self._add(self._entries[anchor].area(anchor))
        return self._add(area)

    def _link(self, sheet: str, written: str | None) -> str:
        area = parse_area(written or "")
        value = self._model.linked.get((sheet.lower(), area.top, area.left)) if area and area.is_one_cell else None
        if value is None:
            raise Linked
        self._is_linked = True
        return self._add(literal(value)) if literal(value).startswith('"') else f"({literal(value)})"

    def _name_for(self, name: str, sheet: str | None = None) -> str:
        names = self._model.names
        return names.get(f"{sheet or self._place[0]}!{name}".lower()) or names.get(name.lower(), "")

    def _name(self, token: re.Match[str], sheet: str | None, depth: int) -> str:
        name = token["name"].upper()
        if name in ("TRUE", "FALSE"):
            return name
        meaning = self._name_for(name, sheet)
        if BINDING.search(token.string):
            if not meaning and name.lower() not in self._model.tables:
                return name.removeprefix("_XLPM.")
            # Unless Excel has marked them, a variable cannot be told from the defined name that it may hide.
            if "_xlpm." not in token.string and re.search(rf"[(,]\s*{re.escape(name)}\s*,", token.string.upper()):
                raise Unsupported
        if meaning:
            outline = self._outline(meaning.removeprefix("=") + (token["spills"] or ""), depth + 1)
            return outline if re.fullmatch(r"\w+", outline) else f"({outline})"
        if name.lower() in self._model.tables:
            return self._structured(name, "[]")
        # A function may be passed by its name.
        if name.startswith("_XL"):
            raise Unsupported
        return "#NAME?"

    def _structured(self, name: str, brackets: str) -> str:
        sheet, row, column = self._place
        around = (each for each in self._model.tables.values() if each.area.holds((sheet.lower(), row, column)))
        if not (table := self._model.tables.get(name.lower()) if name else next(around, None)):
            raise Unsupported
        return self._add(area) if (area := _part_of(table, brackets, row)) else "#VALUE!"


def _sheet_of(token: re.Match[str]) -> str:
    return (token["sheet"] or "").removeprefix("'").removesuffix("'").replace("''", "'")


def _part_of(table: NamedTable, brackets: str, own_row: int) -> Area | None:
    """The area that a structured reference picks. None for `[#This Row]` outside the table's rows."""
    inside = brackets[1:-1].strip()
    items = re.findall(r"\[((?:[^\[\]']|'.)*)\]", inside) or [inside.removeprefix("@")]
    items = [each.lower() for each in items if each] + (["#this row"] if inside.startswith("@") else [])
    whole = table.area
    first, last = whole.top + table.header_rows, whole.bottom - table.totals_rows
    parts = {
        "#all": (whole.top, whole.bottom),
        "#data": (first, last),
        "#headers": (whole.top, first - 1),
        "#totals": (last + 1, whole.bottom),
        "#this row": (own_row, own_row),
    }
    headings = [each.lower() for each in table.columns]
    named = [re.sub(r"'(.)", r"\1", each) for each in items if each not in parts]
    spans = [parts[each] for each in items if each in parts] or [parts["#data"]]
    top, bottom = min(span[0] for span in spans), max(span[1] for span in spans)
    if top > bottom or not set(named) <= set(headings):
        raise Unsupported
    if "#this row" in items and not first <= own_row <= last:
        return None
    columns = [whole.left + headings.index(each) for each in named] or [whole.left, whole.right]
    return Area(whole.sheet, top, min(columns), bottom, max(columns))


@cache
def _corners(written: str) -> tuple[int, int, int, int]:
    start, _, end = written.replace("$", "").partition(":")
    if start.isdigit():
        written = f"A{start}:XFD{end}"
    elif start.isalpha():
        written = f"{start}1:{end}{LAST_ROW}"
    area = parse_area(written)
    assert area
    return area[1:]


@cache
def written_out(operand: Operand) -> str:
    if isinstance(operand, str):
        return operand
    sheet = str(operand.sheet).replace("'", "''")
    left, right = column_letters(operand.left), column_letters(operand.right)
    if (operand.top, operand.bottom) == (1, LAST_ROW):
        return f"'{sheet}'!{left}:{right}"
    if (operand.left, operand.right) == (1, LAST_COLUMN):
        return f"'{sheet}'!{operand.top}:{operand.bottom}"
    return f"'{sheet}'!{left}{operand.top}" + ("" if operand.is_one_cell else f":{right}{operand.bottom}")


def literal(value: Value) -> str:
    if isinstance(value, str) and not is_error(value):
        return '"' + value.replace('"', '""') + '"'
    return str(value).upper().removesuffix(".0")
