"""What a workbook's cells are calculated from."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from tieout.graders.documents.cells import LAST_ROW, Address, Area, Cell, parse_area
from tieout.graders.documents.document import Document
from tieout.graders.tracing.dataflow.constants import is_a_scale, is_input

COLUMNS = re.compile(r"(.*!)?\$?([A-Z]{1,3}):\$?([A-Z]{1,3})", re.IGNORECASE)
LOOKS_UP = re.compile(r"[VHX]?LOOKUP|INDEX|X?MATCH|OFFSET|CHOOSE|(?:SUM|AVERAGE|COUNT|MIN|MAX)IFS?")
PASSES_ON = re.compile(r"ROUND\w*|ABS|VALUE|SUM(?:IFS?)?|IF\w*|[VHX]?LOOKUP|INDEX|X?MATCH|OFFSET|CHOOSE|")
TAKES_POSITIONS = re.compile(r"[VH]LOOKUP|INDEX|OFFSET|E?DATE|EOMONTH|LEFT|MID|RIGHT|ROUND\w*|\^")
"""Functions in which a typed number says where or how many. `^` stands for the brackets around an exponent."""


@dataclass
class ParsedFormula:
    references: list[str] = field(default_factory=list)
    literals: list[str] = field(default_factory=list)
    """The inputs that are typed into it."""
    calculates: bool = False
    """It does more than fetch a value, round it, or change its sign or scale."""
    looks_up: bool = False
    """Only some of the cells that it refers to feed it."""


@lru_cache(maxsize=10_000)
def read_formula(text: str) -> ParsedFormula:
    from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError

    try:
        tokens = [each for each in Tokenizer(text).items if each.type != Token.WSPACE]
    except (TokenizerError, IndexError):
        return ParsedFormula()
    formula, nothing = ParsedFormula(), Token("", Token.LITERAL)
    within = [""]
    for before, token, after in zip([nothing, *tokens], tokens, [*tokens[1:], nothing], strict=False):
        if token.subtype == Token.OPEN:
            name = token.value[:-1].upper().rpartition(".")[2]
            within.append(name or ("^" if "^" in (before.value, within[-1]) else ""))
            formula.calculates |= not PASSES_ON.fullmatch(name)
            formula.looks_up |= bool(LOOKS_UP.fullmatch(name))
        elif token.subtype == Token.CLOSE:
            within = within[:-1] or [""]
        elif token.subtype == Token.RANGE:
            formula.references.append(token.value)
        elif token.type == Token.OP_IN and token.value in "+-*/^":
            converts = token.value in "*/" and after.subtype == Token.NUMBER and is_a_scale(float(after.value))
            formula.calculates |= not converts
        elif token.subtype == Token.NUMBER and before.value != "^":
            is_whole = token.value.isdigit() and len(token.value) < 18
            is_a_position = TAKES_POSITIONS.fullmatch(within[-1]) and (before.type == Token.SEP or within[-1] == "^")
            if after.value == "%" and float(token.value) not in (0, 100):
                formula.literals.append(f"{token.value}%")
            elif not is_a_position and is_input(int(token.value) if is_whole else float(token.value)):
                formula.literals.append(token.value)
    return formula


def is_worked_out(cell: Cell) -> bool:
    """Whether a cell calculates. `=41.2*4.5` does though it refers to nothing, and `=185.4` does not."""
    return cell.is_calculation or bool(re.search(r"[\d)%] *[-+*/^,]", cell.formula or ""))


class Precedents:
    """Finds the cells that a workbook's formulas refer to."""

    def __init__(self, book: Document) -> None:
        self._names = {name.lower(): target for name, target in book.names.items()}
        self._columns: dict[str, dict[int, list[Cell]]] = defaultdict(lambda: defaultdict(list))
        for cell in (cell for cell in book.cells if isinstance(cell.value, float)):
            self._columns[cell.sheet.lower()][cell.column].append(cell)

    def of(self, cell: Cell) -> list[Cell]:
        """The cells with numbers that its formula refers to."""
        found: dict[Address, Cell] = {}
        for area in filter(None, (self._area(each, cell) for each in read_formula(cell.formula or "").references)):
            for column, cells in self._columns[(area.sheet or cell.sheet).lower()].items():
                if area.left <= column <= area.right:
                    top = bisect_left(cells, area.top, key=lambda each: each.row)
                    bottom = bisect_right(cells, area.bottom, key=lambda each: each.row)
                    found |= {each.address: each for each in cells[top:bottom]}
        return list(found.values())

    def fetched_by(self, cell: Cell) -> Cell | None:
        """The cell whose value a link or a lookup only passes on."""
        if read_formula(cell.formula or "").calculates or not isinstance(value := cell.value, float):
            return None
        found = self.of(cell)
        same = (
            each for each in found if isinstance(each.value, float) and each.value and is_a_scale(value / each.value)
        )
        return found[0] if len(found) == 1 else next(same, None)

    def _area(self, reference: str, cell: Cell) -> Area | None:
        name = reference.lower()
        reference = self._names.get(f"{cell.sheet.lower()}!{name}") or self._names.get(name, reference)
        if columns := COLUMNS.fullmatch(reference):
            reference = f"{columns[1] or ''}{columns[2]}1:{columns[3]}{LAST_ROW}"
        return parse_area(reference)
