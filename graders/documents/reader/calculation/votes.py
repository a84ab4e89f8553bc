"""Weighs the engines' answers for one cell.

A value counts where two engines give it and none is against it. An engine with a known fault on this kind of formula
can be one of the two, but its dissent is passed over.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping

from ...cells import Value, is_error
from . import functions
from .engines import Engine
from .formulas import Formula

FORMATTED_NUMBER = re.compile(r"(?=.*\d)(?=.*[$%,(/])[-+$%,()/\d. ]+|\d+[- ]\w+[- ]\d+")
BARE_NUMBER = re.compile(r" *[-+]?[\d.]+(?:E[-+]?\d+)? *|TRUE|FALSE", re.IGNORECASE)
REFUSALS = ("#VALUE!", "#NUM!", "#NAME?")
"""The errors that an engine also gives for what it cannot do."""
MARCH_1900 = 61

Inputs = Callable[[], Iterable[Value]]
"""The values of the cells that a formula reads."""


def same(one: Value, other: Value) -> bool:
    if one == other:
        return type(one) is type(other)
    return isinstance(one, float) and isinstance(other, float) and math.isclose(one, other, rel_tol=1e-8, abs_tol=1e-9)


def is_plain(formula: Formula, single_inputs: Iterable[Value]) -> bool:
    """Whether the embedded engines can be believed where they agree. `single_inputs` leaves out those in ranges."""
    texts = formula.dialects
    if texts.has_arrays or texts.intersected or texts.joins_ranges or not texts.functions <= functions.PLAIN:
        return False
    return not any(map(_is_formatted_number, single_inputs))


def winner(formula: Formula, votes: Mapping[Engine, Value], inputs: Inputs) -> Value:
    """The value that counts, or None where there is none."""
    # Excel sorts text as if it had no hyphens or apostrophes, and neither engine that sorts does.
    if formula.dialects.functions & {"SORT", "SORTBY"} and _order_turns_on_marks(inputs()):
        return None
    for value in votes.values():
        backers = {engine for engine, vote in votes.items() if _backs(engine, vote, value)}
        if len(backers) == len(Engine):
            return value
        if len(backers) < 2:
            continue
        given = set(inputs())
        if (
            value in REFUSALS
            and value not in given
            and Engine.LIBREOFFICE not in backers
            and not _names_error(formula, value)
        ):
            continue
        believed = set(votes) - _doubted(formula, given, votes)
        if believed and believed <= backers:
            return value
    return None


def _backs(engine: Engine, vote: Value, value: Value) -> bool:
    if engine is Engine.LIBREOFFICE:
        # It has errors of its own, and TRUE is the number 1.
        return same(vote, value) or (is_error(vote) and is_error(value)) or (isinstance(value, bool) and vote == value)
    return same(vote, value)


def _names_error(formula: Formula, error: Value) -> bool:
    """Whether the formula itself has the error, or a function that Excel lacks."""
    return str(error) in formula.dialects.ironcalc or (error == "#NAME?" and formula.dialects.libreoffice is None)


def _doubted(formula: Formula, given: Collection[Value], votes: Mapping[Engine, Value]) -> set[Engine]:
    texts, doubted = formula.dialects, set()
    written = [*given, *formula.texts]
    if not texts.functions <= functions.EVERYDAY and votes.get(Engine.FORMUALIZER) != "#NAME?":
        doubted.add(Engine.FORMUALIZER)
    if texts.has_arrays or texts.joins_ranges or "TEXT" in texts.functions:
        doubted.add(Engine.IRONCALC)
    # It writes a number into text with up to 17 digits, where Excel stops at 15.
    if isinstance(text := votes.get(Engine.IRONCALC), str) and re.search(r"[\d.]{17}", text):
        doubted.add(Engine.IRONCALC)
    # It finds that 0.1 goes into 0.3 only twice.
    if "FLOOR" in texts.functions:
        doubted.add(Engine.FORMUALIZER)
    if texts.functions & functions.WITH_CRITERIA:
        # Such as ">15%", which `extensions` puts right for formualizer.
        if any(isinstance(each, str) and _is_formatted_number(each.lstrip("<>=")) for each in written):
            doubted.add(Engine.IRONCALC)
    elif any(map(_is_formatted_number, written)):
        doubted |= {Engine.FORMUALIZER, Engine.IRONCALC}
    # It takes TRUE for 1, tells "5" from 5 where Excel does not, and passes on errors that Excel passes over.
    has_logical = any(isinstance(each, bool) for each in given) or re.search(
        r"(TRUE|FALSE) *[=<>]|[=<>] *(TRUE|FALSE)", texts.ironcalc
    )
    if has_logical or any(
        is_error(each) or (isinstance(each, str) and BARE_NUMBER.fullmatch(each)) for each in written
    ):
        doubted.add(Engine.LIBREOFFICE)
    # Excel has a 29 February 1900, and an empty cell is its 0 January.
    if texts.functions & {"DAY", "MONTH", "YEAR", "WEEKDAY"} and any(map(_is_early_date, given)):
        doubted |= {Engine.IRONCALC, Engine.LIBREOFFICE}
    # Excel leaves the remainder of a sum that is not the formula's last step.
    if texts.compares_sum_with_zero:
        doubted |= {Engine.IRONCALC, Engine.LIBREOFFICE}
    return doubted


def _is_formatted_number(value: Value) -> bool:
    return isinstance(value, str) and bool(FORMATTED_NUMBER.fullmatch(value))


def _is_early_date(value: Value) -> bool:
    return value is None or (isinstance(value, float) and value < MARCH_1900)


def _order_turns_on_marks(values: Iterable[Value]) -> bool:
    texts = sorted({each.lower() for each in values if isinstance(each, str)})
    return texts != sorted(texts, key=lambda text: re.sub("['-]", "", text))
