"""Which of the numbers that are typed into code are inputs, and which only convert, count or lay out."""

import math
import re

from tieout.graders.tracing.mentions import MAX_COUNT

EXPONENT = "exponent"
"""The name of a number that is typed after `**`."""
CALENDAR = {12, 24, 30, 52, 60, 90, 180, 252, 360, 365, 365.25, 366}
YEARS = range(1990, 2101)
TOLERANCE = 1e-4
MAX_LENGTH = 480
SOLVER = re.compile(r"(?i)lo|hi|low|high|lower|upper|left|right|guess|tol\w*|epsilon")
QUANTITIES = (
    *("price", "multiple", "rate", "margin", "growth", "leverage", "beta", "shares", "debt", "cash", "cost", "fee"),
    *("revenue", "sales", "ebitda", "capex", "wacc", "premium", "synergy", "synergies", "income", "tax"),
)
LENGTHS = ("n", "row", "column", "year", "quarter", "month", "week", "day", "period", "term", "maturity", "life", "age")
COUNTS = (*LENGTHS, "num", "col", "scale", "index", "digit", "case", "fy")
QUANTITY, COUNT = (re.compile(rf"(?i)(?<![a-z])(?:{'|'.join(each)})s?(?![a-z])") for each in (QUANTITIES, COUNTS))
ENDS_IN_A_COUNT = re.compile(rf"(?i)(?:.*[_ ])?(?<!per_)(?:{'|'.join(LENGTHS)})s?|(?:n|num|days|months|years)_.*")
LENGTH_ITSELF = re.compile(r"(?i)years|months|maturity|life")
"""Unlike `last_year`, these names are never given to an amount."""
NOT_A_NUMBER = re.compile(r"(?<![\w.])\d{4}-\d\d-\d\d|[:%][<>^+, ]*\d{0,3}[,_]?\.?\d+[a-z%]|:[<>^]\d+|\[-?\d+\]")
TYPED = re.compile(r"(?<![\w.$])(?:\d+(?:_\d{3})*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d\d?)?(?![\w.])")


def is_input(number: float, name: str = "") -> bool:
    """Whether a typed number is an input. By its `name`, 12 is the months of a year unless it is an `exit_multiple`."""
    size = abs(number)
    if not TOLERANCE < size < 1e18 or size == 1 or name == EXPONENT or (size <= MAX_COUNT and SOLVER.fullmatch(name)):
        return False
    is_a_quantity = bool(QUANTITY.search(name))
    if is_a_quantity and not COUNT.search(name):
        return True
    is_a_year = size in YEARS and not (is_a_quantity or any(map(str.isdigit, name)))
    # Lengths of time are not figures, so no source could bear one out.
    is_a_length = (
        (isinstance(number, int) or LENGTH_ITSELF.search(name))
        and size <= MAX_LENGTH
        and not is_a_quantity
        and ENDS_IN_A_COUNT.fullmatch(name)
    )
    if (isinstance(number, int) and (size <= MAX_COUNT or is_a_year)) or is_a_length:
        return False
    is_mathematical = any(math.isclose(size, each, rel_tol=1e-5) for each in (0.5, 2, 4, math.e, math.pi))
    return not (is_mathematical or is_a_scale(size) or size in CALENDAR)


def is_a_scale(number: float) -> bool:
    """Whether it is a power of ten that turns one unit into another. A tenth is more often a rate."""
    return 0 < abs(number) < math.inf and math.log10(abs(number)).is_integer() and abs(number) not in (0.1, 10)


def typed_in(code: str) -> list[str]:
    """The numbers in code or data that cannot be parsed, once each. Formats, dates and indexes are left out."""
    return list(dict.fromkeys(TYPED.findall(NOT_A_NUMBER.sub(" ", code))))
