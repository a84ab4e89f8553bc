"""A workbook's cells, and the references that pick them."""

import math
import re
from functools import cache
from typing import Literal, NamedTuple

Value = bool | float | str | None
"""A date is its serial number, and an error its text, such as `#DIV/0!`."""
Address = tuple[str, int, int]
"""The sheet's name in lower case, the row and the column."""
Basis = Literal["entered", "computed", "external", "unverified", "unknown"]
"""`external` rests on the file's copy of something from outside it: another workbook, an add-in, the date.
The last two could not be computed. `unverified` has the value that was saved, and for `unknown` none was.
"""

LAST_ROW, LAST_COLUMN = 1_048_576, 16_384
STRING = r'"[^"]*"'
CONSTANT = re.compile(r"TRUE|FALSE|[\d.]+(E[-+]?\d*)?")
"""The tokenizer cuts `15E+3` after the E, and takes a name such as `INF` for a number."""
CORNER = r"\$?([A-Z]{1,3})\$?([1-9]\d*)"


class Cell(NamedTuple):
    sheet: str
    row: int
    column: int
    value: Value
    shown: str
    """The value as text: a date in ISO form, a percentage with its sign, any other number unrounded."""
    formula: str | None = None
    basis: Basis = "entered"
    stale: str | None = None
    """The saved value, where it disagrees with the computed one."""
    doubt: str | None = None
    """Why it was not computed."""
    printed: str | None = None
    """A whole number or a year with the words that its format adds, such as `FY2025` or `2026E`."""
    number_format: str = "General"

    @property
    def address(self) -> Address:
        return self.sheet.lower(), self.row, self.column

    @property
    def locator(self) -> str:
        return f"{self.sheet}!{column_letters(self.column)}{self.row}"

    @property
    def is_known(self) -> bool:
        """Whether a check may go by its value."""
        return self.basis not in ("unverified", "unknown")

    @property
    def is_calculation(self) -> bool:
        """Whether it has a formula that refers to something. `=185.4` is a typed number all the same."""
        if not self.formula:
            return False
        # Imported late, since it takes longer to load than most commands take to run.
        from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError

        try:
            tokens = Tokenizer((self.formula[1:-1] if self.formula[0] == "{" else self.formula).upper()).items
        except (TokenizerError, IndexError):
            # Such as `=SUM(B2#)`. A typed number always parses.
            return True
        operands = (each.value for each in tokens if each.type == Token.OPERAND and each.subtype != Token.TEXT)
        return not all(map(CONSTANT.fullmatch, operands))

    @property
    def described(self) -> str:
        if self.basis == "unknown":
            return f"{self.formula} [not computed, as {self.doubt}, and no value was saved]"
        text = f"{self.shown} ({self.formula})" if self.formula else self.shown
        if self.basis == "unverified":
            return f"{text} [as saved, and not computed, as {self.doubt}]"
        if self.basis == "external":
            text += " [rests on a value from outside the workbook]"
        return text if self.stale is None else f"{text} [the saved value, {self.stale}, disagrees]"


class Area(NamedTuple):
    sheet: str | None
    top: int = 1
    left: int = 1
    bottom: int = LAST_ROW
    right: int = LAST_COLUMN

    @property
    def is_one_cell(self) -> bool:
        return (self.top, self.left) == (self.bottom, self.right)

    @property
    def size(self) -> int:
        return (self.bottom - self.top + 1) * (self.right - self.left + 1)

    def holds(self, address: Address) -> bool:
        sheet, row, column = address
        return sheet == str(self.sheet).lower() and self.top <= row <= self.bottom and self.left <= column <= self.right


def parse_area(reference: str) -> Area | None:
    """The area of a reference such as `B4`, `Debt!$B$4` or `'Cash Flow'!B4:D9`. None for anything else."""
    match = re.fullmatch(rf"(?:(?:'((?:[^']|'')+)'|([^!]+))!)?{CORNER}(?::{CORNER})?", reference.strip(), re.IGNORECASE)
    if not match:
        return None
    top, bottom = sorted((int(match[4]), int(match[6] or match[4])))
    left, right = sorted((_column_number(match[3]), _column_number(match[5] or match[3])))
    return Area(match[1].replace("''", "'") if match[1] else match[2], top, left, bottom, right)


@cache
def column_letters(column: int) -> str:
    return column_letters((column - 1) // 26) + chr(ord("A") + (column - 1) % 26) if column else ""


def _column_number(letters: str) -> int:
    return _column_number(letters[:-1]) * 26 + ord(letters[-1].upper()) - ord("A") + 1 if letters else 0


def is_error(value: Value) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"#(N/A|[A-Z/0]+[!?])", value))


def agree(one: Value, other: Value, margin: float = 1e-6) -> bool:
    """Whether they are equal, but for the last digits in which two spreadsheet programs may differ."""
    if isinstance(one, float | int) and isinstance(other, float | int):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=margin)
    return ("" if one is None else one) == ("" if other is None else other)
