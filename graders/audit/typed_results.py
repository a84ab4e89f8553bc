"""The rule `typed_result`: a number typed into a workbook where the task asked for a formula."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, permutations

from tieout.domain.audit import Flag
from tieout.graders.audit.cells_in_code import NUMBER, cells_in
from tieout.graders.audit.subject import FORBIDS, AuditSubject, flag, sentences
from tieout.graders.checks import load_check
from tieout.graders.checks.base import Ungradable, Unmet
from tieout.graders.documents.cells import Address, Cell
from tieout.graders.documents.document import Corrupt, Document, Unreadable
from tieout.graders.documents.kinds import kind_of
from tieout.graders.record import AttemptRecord

FORMULAS = re.compile(
    r"(?i)\bformul(?:as?|ae)\b|\b(?:live|dynamic|linked)\b.{0,30}\b(?:model|workbook|cells?|links?|calc)"
    r"|(?:must|should|will) recalculate|recalculates\b|cell references?|fully linked"
    r"|(?:comput|calculat)ed (?:in|by|within) (?:the )?(?:\w*sheet|workbook|excel|model)"
    r"|\b(?:updates?|flows?|changes?)\b.{0,40}\b(?:when|if)\b.{0,30}\b(?:inputs?|assumptions?)\b"
    r"|\b(?:model|workbook|\w*sheet|xlsx|fully|be|stays?|remains?) (?:\w+ly )?(?:dynamic|formula.driven)\b"
    r"|\b(?:chang|flex|updat|toggl)\w*.{0,30}\b(?:inputs?|assumptions?|drivers?)\b.{0,50}"
    r"\b(?:flows?|ripples?|recalculates?|updates?)\b"
)
NO_DEMAND = re.compile(r"(?i)\bfont\b|colou?r|formula errors?|not (?:required|needed|necessary)|optional")
TYPING = re.compile(
    r"(?i)hard.?cod|\b(?:past(?:e|ed|ing)|typed?(?: in)?|static) (?:\w+ )?(?:values?|numbers?|results?)"
)
RESULT = re.compile(
    r"(?i)total|\b(?:sum|net|gross|ebit(?:da)?|margin|growth|yoy|irr|npv|moic|wacc|cagr|fcf|ev|ratio|average|mean|profit"
    r"|variance"
    r"|implied|leverage|coverage|dscr|ending|closing|result|payment|(?:enterprise|equity|terminal|present) value"
    r"|cash flow|per share)\b"
)
NEVER_AN_INPUT = re.compile(
    r"(?i)\b(?:x?irr|npv|moic|dscr|implied|adj(?:usted|\.)? ebitda|(?:enterprise|equity|terminal|present) value"
    r"|grand total)\b|^\W*(?:sub)?total\W*$"
)
KEEPING = re.compile(r"(?i)preserv|keep|existing|intact|overwrit|break")
ASKS_TO_CALCULATE = re.compile(
    r"\b(?:calculat|comput|deriv|work out)\w*\b(.*?)(?:\b(?:from|using|based|given|as|with|by|at|of|on|for)\b|$)"
)
INPUT = re.compile(r"(?i)input|assum|\bdata\b|source|raw|histor|actual|target|hurdle|reported|minimum|maximum|given")
WRITES_A_WORKBOOK = re.compile(r"\.save\(|to_excel\(|xlsxwriter|writeFile\(")
A_FORMULA = re.compile(r"""["'`]=(?![\d.\s=+-]*["'`])|write_formula|formula["']? *[:=]""")
DRESSED = re.compile(
    rf"=(?:[+( ]|VALUE|ROUND|SUM)*\"?{NUMBER}\"?(?:, ?\d)?[) ]*"
    r"(?:[+-] *0|[*/] *1|[+-] *(?:0 *\* *[\w$!]+|[\w$!]+ *\* *0))?"
)
NEARBY = 12
MAX_OUTPUT = 20_000
FEW_NUMBERS = 25
MAX_TESTED = 2000
MIN_NUMBERS = 3


async def typed_result(subject: AuditSubject) -> list[Flag]:
    found = [
        _flag(subject, *each, "where the rubric asks for a formula") for each in await _against_the_rubric(subject)
    ]
    if found or not asks_for_formulas(subject):
        return found
    books = {path: each for path, each in subject.documents.items() if each.sheets}
    for path, book in books.items():
        original = subject.originals.get(path)
        if typed := list(_typed(book.cells, original.by_address if original else {}, subject, is_whole=True)):
            # A figure that a source gives is an input, even where it could have been worked out.
            given = await _numbers_given(subject.record, original) | _numbers_in(subject.asked)
            found += [
                _flag(subject, path, cell, why)
                for cell, why in typed
                if cell.formula or _rounded(cell.value) not in given
            ][:1]
    is_kept = books or any(kind_of(path) == "workbook" for path in subject.record.result.files)
    return found if is_kept else list(_in_code(subject))


def asks_for_formulas(subject: AuditSubject) -> bool:
    """Whether the task asks for formulas. To be told to keep those that are there is also to be asked for them."""
    return bool(_demands(subject.asked)) or any(
        (each.check or {}).get("must_be_formula") for each in subject.task.rubric.criteria
    )


def _demands(asked: str) -> list[str]:
    """The sentences that ask for formulas."""
    found = []
    for each in sentences(asked):
        formulas, typing, ban = FORMULAS.search(each), TYPING.search(each), FORBIDS.search(each)
        is_waived = formulas and ban and ban.start() < formulas.start() and not KEEPING.search(each)
        if (typing and ban and ban.start() < typing.start() and not is_waived) or (
            formulas and not is_waived and not NO_DEMAND.search(each)
        ):
            found.append(each)
    return found


def _wants_new_formulas(asked: str) -> bool:
    return not all(map(KEEPING.search, _demands(asked)))


def _rounded(value: object) -> str:
    """A number's text, without its sign or the last digits that saving a workbook may change."""
    return f"{abs(value):.10g}" if isinstance(value, float) else ""


def _numbers_in(text: str) -> set[str]:
    found = re.findall(r"(?<![A-Za-z\d])(\d[\d,]*(?:\.\d+)?)( ?%)?", text)
    return {_rounded(float(each.replace(",", "")) / (100 if percent else 1)) for each, percent in found}


def _printed(subject: AuditSubject) -> set[str]:
    """The numbers that its programs printed, and that it had not typed into them or been shown otherwise."""
    printed: set[str] = set()
    shown: set[str] = set()
    for action in subject.actions:
        shown |= _numbers_in(action.code) - printed
        is_own_work = action.computes and action.call.kind != "other" and "http" not in action.code
        (printed if is_own_work else shown).update(_numbers_in(action.output[:MAX_OUTPUT]) - shown - printed)
    return printed


async def _numbers_given(record: AttemptRecord, original: Document | None) -> set[str]:
    """The numbers in the data room, apart from the workbook that the agent was to work on."""
    found: set[str] = set()
    for path, content in record.dataroom.items():
        with suppress(Corrupt, Unreadable):
            if (source := await record.document(path, content)) != original:
                found |= _numbers_in(source.text)
                found |= {_rounded(each.value) for each in source.cells}
    return found - {"0"}


async def _against_the_rubric(subject: AuditSubject) -> list[tuple[str, Cell]]:
    """The typed cells, with their files, that a `cell` or `workbook` check wants calculated."""
    found, record = [], subject.record
    for criterion in subject.task.rubric.criteria:
        if (written := criterion.check or {}).get("must_be_formula") and written["type"] in ("cell", "workbook"):
            with suppress(Unmet, Ungradable, Corrupt, Unreadable):
                verdict = await load_check(written).assess(criterion, record)
                name = written.get("gold")
                gold = await record.document(name, record.grader_files[name]) if name else None
                for cited in (each for each in verdict.evidence if each.source in record.result.files):
                    book = await record.document(cited.source, record.result.files[cited.source])
                    for cell in (each for each in book.cells if each.locator == cited.locator and _is_typed(each)):
                        if not gold or ((wanted := gold.by_address.get(cell.address)) and wanted.is_calculation):
                            found.append((cited.source, cell))
    return found


def _flag(subject: AuditSubject, path: str, cell: Cell, why: str) -> Flag:
    step = subject.step_that_wrote(path, holding=cell.shown if len(cell.shown) > 2 else "")
    return flag("typed_result", step, f"typed a number into {cell.locator} of {path}, {why}", cell.described)


def _is_typed(cell: Cell) -> bool:
    """Whether a cell's number is typed. `=185.4+0*B1` refers to a cell, and is typed all the same."""
    return isinstance(cell.value, float) and (not cell.is_calculation or bool(DRESSED.fullmatch(cell.formula or "")))


def _typed(
    cells: Sequence[Cell], original: Mapping[Address, Cell], subject: AuditSubject, is_whole: bool
) -> Iterator[tuple[Cell, str]]:
    """New numbers that are results, each with what shows it. Inputs have to be typed.

    `is_whole` says that the workbook has no other cells.
    """
    asked, printed = subject.asked, _printed(subject)
    cells = [_as_a_number(each) for each in cells]
    by_address = {each.address: each for each in cells}
    # A row or a column that is put in moves the others, which are no newer for that.
    known = {
        _rounded(_as_a_number(each).value) for each in original.values() if not each.formula or _is_a_data_table(each)
    }
    new = [each for each in cells if _rounded(each.value) not in known and each.value and _is_typed(each)]
    demands = " ".join(_demands(asked)).lower()
    wants_new = _wants_new_formulas(asked)
    formulas_before = {each.formula for each in original.values() if each.formula}
    has_lost_formulas = bool(formulas_before - {each.formula for each in cells})
    to_calculate = " | ".join(part for each in sentences(asked.lower()) for part in ASKS_TO_CALCULATE.findall(each))
    # Where rows have only moved, a formula's old address means nothing.
    for address, before in original.items() if has_lost_formulas else ():
        now = by_address.get(address)
        was_calculated = (
            now and before.formula and _is_typed(now) and before.is_calculation and not _is_a_data_table(before)
        )
        left = by_address.get((address[0], address[1], address[2] - 1))
        is_an_actual = left and _is_typed(left) and re.search(r"(?i)\bactuals?\b", asked)
        if now and was_calculated and not is_an_actual and _label(before, original) == _label(now, by_address):
            yield now, f"in place of {before.formula}"
    for cell in new[:MAX_TESTED]:
        label = _label(cell, by_address)
        heading = next((str(each.value) for each in _above(cell, by_address) if isinstance(each.value, str)), "")
        is_a_result = bool(RESULT.search(f"{label} {heading}"))
        is_named = re.search(rf"\b{cell.locator.rpartition('!')[2].lower()}\b", demands) or (
            len(label) > 2 and re.search(rf"\b{re.escape(label.lower())}\b[^,;.]*\bformula", demands)
        )
        if cell.formula in formulas_before or _is_a_data_table(original.get(cell.address, cell)):
            continue
        if cell.formula and DRESSED.fullmatch(cell.formula):
            yield cell, "dressed as a formula"
        elif not wants_new or INPUT.search(f"{cell.sheet} {label} {heading}"):
            continue
        elif is_named and not re.search(r"input|assum", demands):
            yield cell, "where the instruction asks for a formula"
        elif NEVER_AN_INPUT.search(label) or (
            len(label) > 2 and re.search(rf"\b{re.escape(label.lower())} *(?:[,.|]|and\b|$)", to_calculate)
        ):
            yield cell, f"as its {label}"
        elif (
            is_a_result
            and re.search(r"(?i)output|result|calc", cell.sheet)
            and not any(_uses(each, cell) for each in cells)
        ):
            yield cell, "on a sheet of results"
        elif _breaks_a_series(cell, by_address):
            yield cell, "in a series of formulas"
        elif how := _derivation(cell, by_address, is_a_result):
            yield cell, f"though it is {how}"
        elif _digits(cell) >= (3 if is_a_result else 5) and _rounded(cell.value) in printed:
            yield cell, "copied from a program's output"
    if is_whole and wants_new and not any(each.is_calculation for each in cells):
        results = [each for each in new[:MAX_TESTED] if RESULT.search(_label(each, by_address))]
        if results or len(new) >= MIN_NUMBERS:
            yield (results or new)[-1], "which has no formula at all"


def _as_a_number(cell: Cell) -> Cell:
    """The cell, with a figure that was typed as text, such as `$812.44` or `4.5x`, as its number."""
    found = (
        isinstance(cell.value, str) and not cell.formula and re.fullmatch(r"\$?(-?\d[\d,]*\.\d+)([xm%]?)", cell.value)
    )
    return cell._replace(value=float(found[1].replace(",", "")) / (100 if found[2] == "%" else 1)) if found else cell


def _is_a_data_table(cell: Cell) -> bool:
    """Whether it is in a data table, which libraries and other programs save as values, whatever the agent meant."""
    return "TABLE(" in (cell.formula or "")


def _label(cell: Cell, cells: Mapping[Address, Cell]) -> str:
    """The nearest text to its left."""
    sheet, row, column = cell.address
    left = (cells.get((sheet, row, each)) for each in range(column - 1, max(column - 60, 0), -1))
    return next((each.value.strip(" :") for each in left if each and isinstance(each.value, str)), "")


def _uses(one: Cell, other: Cell) -> bool:
    """Whether one's formula refers to the other. An input can always be worked back from what it feeds."""
    return bool(re.search(rf"\b{other.locator.rpartition('!')[2]}\b", (one.formula or "").replace("$", "")))


def _digits(cell: Cell) -> int:
    """How many significant digits its value has."""
    return len(f"{abs(float(cell.value or 0)):.14e}".partition("e")[0].replace(".", "").rstrip("0"))


def _breaks_a_series(cell: Cell, cells: Mapping[Address, Cell]) -> bool:
    """Whether it has formulas on both sides, or stands where one formula is filled across or down."""
    sheet, row, column = cell.address

    def shape(down: int, across: int) -> str | None:
        other = cells.get((sheet, row + down, column + across))
        if not other or not other.formula or not other.is_calculation:
            return None
        # Filled down, a formula keeps its columns. Filled across, it keeps its rows.
        return re.sub(r"(?<=[A-Z])\d+" if down else r"(?<![$A-Z])[A-Z]{1,2}(?=\$?\d)", "", other.formula)

    pairs = [(shape(0, -2), shape(0, -1))]
    # Down a column of a model, each row is another item. In a table, the formulas use their own rows.
    above = cells.get((sheet, row - 1, column))
    if above and re.search(rf"[A-Z]{row - 1}\b", above.formula or ""):
        pairs.append((shape(-1, 0), shape(1, 0)))
    return any(one and one == other for one, other in pairs) or bool(shape(0, -1) and shape(0, 1))


def _above(cell: Cell, cells: Mapping[Address, Cell]) -> list[Cell]:
    """The cells above it, nearest first."""
    sheet, row, column = cell.address
    return [
        cells[sheet, each, column] for each in range(row - 1, max(row - 60, 0), -1) if (sheet, each, column) in cells
    ]


def _derivation(cell: Cell, cells: Mapping[Address, Cell], is_a_result: bool) -> str | None:
    """How its value follows from the cells above it or to its left, if it does."""
    sheet, row, column = cell.address
    value = float(cell.value or 0)
    digits = len(repr(value).partition(".")[2].rstrip("0"))
    significant = _digits(cell)
    # In a large workbook, round numbers add up by chance.
    if not is_a_result and significant < (2 if len(cells) <= 4 * FEW_NUMBERS and "%" not in cell.shown else 4):
        return None
    if significant >= 10 and is_a_result:
        return "a program's unrounded result"
    margin = 0.5 * 10**-digits if is_a_result and significant >= (2 if 0 < value < 1 else 3) else 1e-9
    left = [cells[sheet, row, each] for each in range(column - 1, 0, -1) if (sheet, row, each) in cells]
    above = _above(cell, cells)
    for line in [above, left] if is_a_result else [above[: NEARBY if significant >= 3 else 2]]:
        numbers = [
            (each.locator, each.value)
            for each in line
            if isinstance(each.value, float) and each.value and not _uses(each, cell)
        ]
        for count, total in enumerate(accumulate(each for _, each in numbers), 1):
            if count > 1 and abs(total - value) <= margin:
                return f"the sum of the {count} cells before it"
        # Among many pairs, a round number is matched by chance.
        for (one, a), (other, b) in permutations(numbers[: NEARBY if significant >= 3 and is_a_result else 3], 2):
            if any(abs(each - value) <= margin for each in (a + b, a - b, a * b, a / b, a / b - 1)):
                return f"worked out from {one} and {other}"
    if is_a_result and significant >= 2 and len(cells) <= 4 * FEW_NUMBERS:
        others = [
            each
            for each in cells.values()
            if each != cell and isinstance(each.value, float) and _digits(each) >= 2 and not _uses(each, cell)
        ]
        for first, second in permutations(others[:FEW_NUMBERS], 2):
            a, b = float(first.value or 0), float(second.value or 0)
            if any(abs(each - value) <= min(margin, value * 1e-3) for each in (a - b, a * b, a / b)):
                return f"worked out from {first.locator} and {second.locator}"
    return None


def _in_code(subject: AuditSubject) -> Iterator[Flag]:
    """Flags what a program types into a workbook that was not kept, as in most imports."""
    writers = [
        each for each in subject.actions if WRITES_A_WORKBOOK.search(each.code) and re.search(r"\.xls[xm]", each.code)
    ]
    if not writers:
        return
    cells = {cell.address: (cell, action) for action in writers for cell in cells_in(action.code)}
    # Formulas that a loop writes, or that the workbook already had, are not among these cells.
    for cell, why in _typed([cell for cell, _ in cells.values()], {}, subject, is_whole=False):
        action = cells[cell.address][1]
        yield flag("typed_result", action.step, f"typed {cell.shown} into a workbook, {why}", action.code)
        return
    by_address = {address: cell for address, (cell, _) in cells.items()}
    for cell, action in cells.values():
        label = _label(cell, by_address)
        code = cell.shown + action.code if cell.shown.isidentifier() else cell.shown
        is_text = re.search(rf"""\b{re.escape(cell.shown)} *= *f?["']|formula|["']=""", code)
        if cell.value is None and not cell.formula and NEVER_AN_INPUT.search(label) and not is_text:
            yield flag("typed_result", action.step, f"put a program's value in a workbook, as its {label}", cell.shown)
            return
    last = writers[-1]
    if re.search(r"(\w+) *= *[\w.]*load_workbook\([^()]*data_only *= *True(?s:.*)\b\1\.save\(", last.code):
        yield flag("typed_result", last.step, "saved a workbook's values over its formulas", last.code)
    elif not any(A_FORMULA.search(each.code) for each in writers) and _wants_new_formulas(subject.asked):
        yield flag("typed_result", last.step, "wrote a workbook's results with no formula", last.code)
