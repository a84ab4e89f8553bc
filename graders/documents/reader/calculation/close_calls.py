"""Finds the tests for equality, such as a balance check, whose result turns on digits that Excel may not share."""

from collections.abc import Collection, Mapping

from ..values import Place
from .engines import Formualizer, Values
from .formulas import Formula
from .graph import Graph, Node
from .job import Job
from .model import SCRATCH, Entry, WorkbookModel
from .references import written_out

NOISE = 1e-14
"""Numbers this close, as a share of their size, may differ only by the order in which they were summed."""
SHORTFALL = 0.01
"""How far from a circle's value Excel may stop, as it does once a round moves little."""


def close_calls(
    model: WorkbookModel, graph: Graph, formulas: Mapping[Place, Formula], values: Values, iterated: Collection[Node]
) -> set[Place]:
    """The cells with such a test. `iterated` has the cells that rest on a circle."""
    given: Values = {}
    tests: list[tuple[Place, list[Entry]]] = []
    for place, formula in formulas.items():
        if formula.dialects.equalities and place in values:
            read = {each: values.get(each) for each in graph.cells(formula.areas)}
            if any(map(_is_fraction, read.values())):
                given |= read
                operands = list(map(written_out, formula.operands))
                tests += [
                    (place, [Entry(side.format(*operands)) for side in each]) for each in formula.dialects.equalities
                ]
    if not tests:
        return set()
    probes = {(SCRATCH, row, at): side for row, (_, sides) in enumerate(tests, 1) for at, side in enumerate(sides, 1)}
    found = Formualizer(Job(model, given, probes), iterates=False).values(probes)
    return {
        place
        for row, (place, _) in enumerate(tests, 1)
        if _is_close(found.get((SCRATCH, row, 1)), found.get((SCRATCH, row, 2)), place in iterated)
    }


def _is_close(left: object, right: object, is_iterated: bool) -> bool:
    if not (isinstance(left, float) and isinstance(right, float) and _is_fraction(left)):
        return False
    if is_iterated:
        return abs(left - right) < SHORTFALL
    return f"{left:.15g}" != f"{right:.15g}" and abs(left - right) < NOISE * abs(left)


def _is_fraction(value: object) -> bool:
    return isinstance(value, float) and not value.is_integer()
