"""The embedded calculation engine, formualizer, in this package's terms."""

import math
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import formualizer

from ..cells import STRING, Value, agree, column_letters, is_error, parse_area
from .values import Place

CIRCULAR, MALFORMED, UNSUPPORTED = "#CIRC!", "#ERROR!", "#NIMPL!"
ERRORS = {"Div": "#DIV/0!", "Na": "#N/A", "Name": "#NAME?", "Circ": CIRCULAR, "Error": MALFORMED, "NImpl": UNSUPPORTED}
PASSED_ON = {"#DIV/0!": "Div", "#N/A": "Na", "#REF!": "Ref", "#NUM!": "Num"}


class EngineFailed(Exception):
    """It gave up on the whole workbook."""


class Engine:
    def __init__(self, path: Path) -> None:
        try:
            self._book = formualizer.load_workbook(str(path))
        except Exception as error:
            raise EngineFailed from error
        self._book.set_temporal_egress("serial")

    def evaluate(self, places: Iterable[Place], margin: float) -> dict[Place, Value]:
        """A cell of a circle that does not converge is an error, not whatever the last round left in it."""
        values = self._evaluate(places)
        if not self._book.last_cycle_telemetry().capped_sccs:
            return values
        again = self._evaluate(values)
        return {place: value if agree(value, values[place], margin) else CIRCULAR for place, value in again.items()}

    def fix(self, place: Place, value: Value) -> None:
        """Puts a value in place of a formula."""
        error = {"type": "Error", "kind": PASSED_ON.get(str(value), "Value")}
        self._book.set_value(*place, error if is_error(value) else value)

    def dependents(self, places: Iterable[Place]) -> set[Place]:
        """The cells that refer directly to any of these."""
        found = set()
        for sheet, row, column in places:
            quoted = sheet.replace("'", "''")
            report = self._book.dependents(
                f"'{quoted}'!{column_letters(column)}{row}", max_results=10**6, max_work=10**8
            )
            for area in filter(None, (parse_area(str(each.cell)) for each in report.dependents)):
                found.add((str(area.sheet), area.top, area.left))
        return found

    def _evaluate(self, places: Iterable[Place]) -> dict[Place, Value]:
        try:
            self._book.evaluate_all()
        except Exception as error:
            raise EngineFailed from error
        return {place: _plain(self._book.get_value(*place)) for place in places}


def lacking_functions(formula: str) -> list[str]:
    """Told from the formula, since IFERROR would hide them in the result."""
    code = re.sub(rf"{STRING}|'[^']*'|\[[^\]]*\]", "", formula).upper()
    return [name for name in re.findall(r"([A-Z_][\w.]*)\(", code) if not _knows(name)]


@cache
def _knows(function: str) -> bool:
    book = formualizer.Workbook()
    book.add_sheet("S")
    book.set_formula("S", 1, 1, f"={function}()")
    try:
        return _plain(book.evaluate_cell("S", 1, 1)) != "#NAME?"
    except formualizer.ExcelEvaluationError as error:
        return "#NAME?" not in str(error)


def _plain(value: object) -> Value:
    if isinstance(value, dict):
        return ERRORS.get(value["kind"], f"#{value['kind'].upper()}!")
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, float | int):
        return float(value) if math.isfinite(value) else "#NUM!"
    return UNSUPPORTED
