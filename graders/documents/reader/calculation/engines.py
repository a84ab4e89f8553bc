"""The three calculation engines. Each gives the values of a job's formulas, as far as it can work them out."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from enum import IntEnum
from functools import cache
from itertools import pairwise

import formualizer
import ironcalc

from ...cells import Value
from .. import libreoffice
from ..values import Place, stored_values
from . import extensions
from .job import Job
from .model import SCRATCH
from .references import literal

CIRCULAR, MALFORMED = "#CIRC!", "#ERROR!"
ERRORS = {"Div": "#DIV/0!", "Na": "#N/A", "Name": "#NAME?", "NImpl": "#N/IMPL!"}
GAVE_UP = (CIRCULAR, MALFORMED, "#N/IMPL!", "#CANCELLED!", None)
# Far closer than Excel goes, so that the result does not depend on the order of the cells.
ITERATIONS, LAST_CHANGE = 500, 1e-11
MAX_EVALUATIONS = 8

Values = dict[Place, Value]


class Engine(IntEnum):
    """The engines, in the order in which their digits are preferred. LibreOffice saves only 15."""

    FORMUALIZER = 0
    IRONCALC = 1
    LIBREOFFICE = 2


@contextmanager
def _unless_it_fails() -> Iterator[None]:
    """Ignores an engine's failure, which leaves it no vote. A panic in Rust is not an `Exception`."""
    try:
        yield
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException:
        return


class Formualizer:
    """The engine that finds a circle's values: IronCalc does not iterate, and LibreOffice stops too soon."""

    def __init__(self, job: Job, iterates: bool) -> None:
        self._job = job
        self._book = None
        config = extensions.settings(job.model.is_1904)
        config.cycle_detection = "runtime"
        if iterates:
            config.cycle_policy = "iterate"
            config.iterate_max_iterations, config.iterate_max_change = ITERATIONS, LAST_CHANGE
        settings = formualizer.WorkbookConfig(eval_config=config, enable_changelog=False)
        with job.as_file() as path, _unless_it_fails():
            self._book = formualizer.Workbook.from_path(str(path), config=settings)
            self._book.set_temporal_egress("serial")
            extensions.extend(self._book, job.model.is_1904)

    def values(self, places: Iterable[Place]) -> Values:
        # It gives up after following five spills that each read the last, and goes on from there when asked again.
        for _ in range(MAX_EVALUATIONS):
            with _unless_it_fails():
                assert self._book
                self._book.evaluate_all()
                return {place: _plain(self._book.get_value(*place)) for place in places}
        return {}

    def start_from(self, values: Mapping[Place, Value]) -> None:
        """Has the next iteration begin with these values in these formulas' cells."""
        with _unless_it_fails():
            assert self._book
            # To set a formula clears its cell, so each is made to give the value while a switch is on.
            for place, value in values.items():
                text = self._job.formulas[place].text
                self._book.set_formula(*place, f"=IF('{SCRATCH}'!C1,{literal(value)},{text})")
            self._book.set_value(SCRATCH, 1, 3, True)
            self._book.evaluate_all()
            self._book.set_value(SCRATCH, 1, 3, False)

    def diverging(self, places: Sequence[Place]) -> set[Place]:
        """The cells that move as far in one run of iterations as in the run before."""
        runs = [self.values(places) for _ in range(3)]
        numbers = {place: [v for run in runs if isinstance(v := run.get(place), float)] for place in places}
        steps = {place: [abs(b - a) for a, b in pairwise(each)] for place, each in numbers.items()}
        return {place for place, each in steps.items() if len(each) == 2 and each[1] > 0.999 * each[0] > 0.001}


def by_ironcalc(job: Job) -> Values:
    with job.as_file() as path, _unless_it_fails():
        book = ironcalc.load_from_xlsx(str(path))
        book.evaluate()
        sheets = {sheet: index for index, sheet in enumerate(job.sheets)}
        return {place: _plain(book.get_cell_value(sheets[place[0]], *place[1:])) for place in job.places}
    return {}


def by_libreoffice(jobs: Sequence[Job]) -> list[Values]:
    """The values of each job, all from one start of the program. Raises Unreadable."""
    with ExitStack() as stack:
        results = libreoffice.recalculated([stack.enter_context(job.as_file()) for job in jobs])
    found = []
    for job, result in zip(jobs, results, strict=True):
        # It shortens a long name of a sheet.
        names = dict(zip(job.sheets, (stored := stored_values(result)).sheets, strict=False))
        found.append({place: stored.values.get((names.get(place[0], ""), *place[1:])) for place in job.places})
        result.unlink()
    return found


@cache
def formualizer_has(function: str) -> bool:
    book = formualizer.Workbook()
    book.add_sheet("S")
    book.set_formula("S", 1, 1, f"={function}()")
    with _unless_it_fails():
        return _plain(book.evaluate_cell("S", 1, 1)) != "#NAME?"
    return False


def ironcalc_parses(formula: str) -> bool:
    return _alone_by_ironcalc(formula) != MALFORMED


@cache
def ironcalc_has(function: str) -> bool:
    return _alone_by_ironcalc(f"{function}()") != "#NAME?"


def _alone_by_ironcalc(formula: str) -> Value:
    book = ironcalc.create("probe")
    with _unless_it_fails():
        book.update_cell_with_formula(0, 1, 1, f"={formula}")
        book.evaluate()
        return _plain(book.get_cell_value(0, 1, 1))
    return None


def _plain(value: object) -> Value:
    if isinstance(value, dict):
        return ERRORS.get(value["kind"], f"#{value['kind'].upper()}!")
    if isinstance(value, bool | str):
        return value
    if isinstance(value, float | int):
        return float(value) if math.isfinite(value) else "#NUM!"
    return None
