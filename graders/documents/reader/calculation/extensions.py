"""Functions that are added to formualizer, to do what Excel does unasked. An array comes and goes as a list of rows."""

import re
from collections.abc import Callable
from datetime import date, time, timedelta
from functools import partial
from itertools import product
from typing import Any

import formualizer
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, to_excel

from ...cells import column_letters

AMOUNT = re.compile(r"([<>=]*) *(-|\()?\$?(-)?((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(%)?(\))?")
NOT_AVAILABLE = {"type": "Error", "kind": "Na"}


def settings(is_1904: bool) -> Any:
    config = formualizer.EvaluationConfig()
    config.enable_parallel = False
    config.date_system = "1904" if is_1904 else "1900"
    return config


def extend(book: Any, is_1904: bool) -> None:
    book.register_function("TIEOUT_DIGITS", partial(_mapped, partial(_to_15_digits, is_1904)))
    book.register_function("TIEOUT_NUMBER", partial(_mapped, _plain_number))
    book.register_function("TIEOUT_EACH", partial(_for_each, is_1904, {}))
    book.register_function("TIEOUT_FIT", _fitted)


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    return [[change(each) for each in row] for row in value] if isinstance(value, list) else change(value)


def _to_15_digits(is_1904: bool, value: Any) -> Any:
    """Rounds to the digits to which Excel compares numbers and makes text of them."""
    if isinstance(value, date | time | timedelta):
        return float(to_excel(value, MAC_EPOCH if is_1904 else WINDOWS_EPOCH))
    return float(f"{value:.15g}") if isinstance(value, float) else value


def _plain_number(value: Any) -> Any:
    """Text such as `>15%`, `$1,200` or `(300)` with its number in bare digits."""
    if not isinstance(value, str) or not (match := AMOUNT.fullmatch(value.strip())):
        return _to_15_digits(False, value) if isinstance(value, float) else value
    test, sign, late_sign, digits, percent, closing = match.groups()
    if (sign == "(") != bool(closing):
        return value
    number = float(digits.replace(",", "")) / (100 if percent else 1)
    return f"{test}{-number if sign or late_sign else number:.15g}"


def _fitted(value: Any, rows: float, columns: float) -> Any:
    """A result cut or spread to the cells of its array formula."""
    cells = [[_element(value, row, column) for column in range(int(columns))] for row in range(int(rows))]
    filled = [[0.0 if each is None else each for each in row] for row in cells]
    return filled[0][0] if rows == columns == 1 else filled


def _element(value: Any, row: int, column: int) -> Any:
    """One element of an array, in which a single row or column repeats."""
    if not isinstance(value, list):
        return value
    try:
        cells = value[row if len(value) > 1 else 0]
        return cells[column if len(cells) > 1 else 0]
    except IndexError:
        return NOT_AVAILABLE


def _for_each(is_1904: bool, done: dict[str, Any], head: str, *arguments: Any) -> Any:
    """Calls a function once for each element of some arguments. `head` is its name and their indexes."""
    key = repr((head, arguments))
    if key not in done:
        name, *indexes = head.split()
        done[key] = _calls(name, set(map(int, indexes)), arguments, is_1904)
    return done[key]


def _calls(name: str, lifted: set[int], arguments: tuple[Any, ...], is_1904: bool) -> Any:
    """Makes those calls in a workbook of their own, with a sheet for each argument."""
    grids = [each if isinstance(each, list) else [[each]] for each in arguments]
    rows, columns = max(len(grids[index]) for index in lifted), max(len(grids[index][0]) for index in lifted)
    book = formualizer.Workbook(
        config=formualizer.WorkbookConfig(eval_config=settings(is_1904), enable_changelog=False)
    )
    references = []
    for index, grid in enumerate(grids):
        if index in lifted:
            grid = [[_element(grid, row, column) for column in range(columns)] for row in range(rows)]
        book.add_sheet(sheet := f"in_{index}")
        book.set_values_batch(sheet, 1, 1, grid)
        whole = f"A1:{column_letters(len(grid[0]))}{len(grid)}" if isinstance(arguments[index], list) else "A1"
        is_omitted = arguments[index] == "TIEOUT_OMITTED"
        references.append("" if is_omitted else f"{sheet}!{'{0}' if index in lifted else whole}")
    formula = f"={name}({','.join(references)})"
    book.add_sheet("out")
    for row, column in product(range(1, rows + 1), range(1, columns + 1)):
        book.set_formula("out", row, column, formula.format(f"{column_letters(column)}{row}"))
    book.set_temporal_egress("serial")
    book.evaluate_all()
    results = [[book.get_value("out", row + 1, column + 1) for column in range(columns)] for row in range(rows)]
    return results[0][0] if rows == columns == 1 else results
