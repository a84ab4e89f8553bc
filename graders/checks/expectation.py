"""What `number` and `cell` share: an expected figure, with its unit and tolerance."""

import math
import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from tieout.domain.rubric import Criterion
from tieout.graders.checks.base import Check
from tieout.graders.figures import Figure, Unit, find_figures, parse_unit
from tieout.graders.figures.units import are_foreign


def _valid_tolerance(written: str) -> str:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-?\d+)? ?%?", written, re.IGNORECASE):
        raise ValueError(f"'{written}' is not a tolerance. Write a number such as 0.05, or a share such as \"1%\".")
    return written


def _valid_unit(written: str) -> str:
    if not parse_unit(written):
        raise ValueError(f"'{written}' is not a unit. Write one such as USD, USD millions, $k, %, bps or x.")
    return written


def _plain_number(written: object) -> object:
    if isinstance(written, bool) or (isinstance(written, str) and re.search(r"[^\d.eE+\- ]", written)):
        raise ValueError(f"'{written}' is not a plain number. Write it like 41200.5, and put any unit under `unit`.")
    return written


Tolerance = Annotated[str, AfterValidator(_valid_tolerance)]


def within(number: float, expected: float, tolerance: str) -> bool:
    margin = float(tolerance.rstrip(" %"))
    if tolerance.endswith("%"):
        margin *= abs(expected) / 100
    # The slack lets a figure that is exactly at the tolerance pass in spite of binary fractions.
    return abs(number - expected) <= margin + 1e-9 * max(abs(expected), margin)


class Expectation(Check):
    """A check that expects a figure, in a unit and within a tolerance."""

    expected: Annotated[float, BeforeValidator(_plain_number)]
    """The right figure, as a plain number. `number` also takes a range, as `[101, 106]`."""
    tolerance: Tolerance = "0"
    """How far off the figure may be: in the unit of `expected`, or relative, as in `1%`."""
    unit: Annotated[str, AfterValidator(_valid_unit)] | None = None
    """The unit of `expected`, such as `USD millions`, `$k`, `%`, `bps` or `x`. By default, the unit in which the
    criterion's text gives that figure."""
    formula: str | None = None
    """How the figure follows from those of criteria upstream, such as `ebitda * 4.5`. It only explains failures."""

    def unit_for(self, criterion: Criterion) -> Unit | None:
        """The stated unit, or else the one in which the criterion's text gives the expected figure."""
        if self.unit:
            return parse_unit(self.unit)
        units = {
            Unit(each.unit.kind, each.unit.factor if self._has_size(each.number) else 1, each.currencies)
            for each in find_figures(criterion.text)
            if each.unit and (self._has_size(each.number) or self._has_size(each.value))
        }
        return units.pop() if len(units) == 1 else None

    def answer_in(self, instruction: str, criterion: Criterion) -> str | None:
        # A small whole number with no unit is most likely that of a step or a list.
        telling = (
            each for each in find_figures(instruction) if each.unit or not re.fullmatch(r"\(?\d\d?\)?", each.text)
        )
        return next((each.text for each in telling if self.matches(each, self.unit_for(criterion))), None)

    @property
    def is_range(self) -> bool:
        return False

    def is_close(self, number: float) -> bool:
        return within(number, self.expected, self.tolerance)

    def _has_size(self, number: float) -> bool:
        """Whether it is close to the expected figure whatever its sign, which a criterion may give in words."""
        return self.is_close(number) or self.is_close(-number)

    def matches(self, figure: Figure, unit: Unit | None) -> bool:
        if unit and are_foreign(unit.currencies, figure.currencies):
            return False
        meanings = readings(figure, unit)
        # Read as ones, any figure is nearly 0 in millions, and would pass a balance check.
        return any(map(self.is_close, meanings[:1] if self.is_close(0) else meanings))

    def own_figure(self, figure: Figure, unit: Unit | None) -> float | None:
        """Of what a figure may mean, that which is nearest in size to the expected one."""
        size, meanings = abs(self.expected) or 1, filter(math.isfinite, readings(figure, unit))
        return min(meanings, key=lambda each: abs(math.log(abs(each) / size or 1)), default=None)


def readings(figure: Figure, unit: Unit | None) -> list[float]:
    """What a figure may mean, in the criterion's unit."""
    if unit is None:
        return [figure.number, figure.value]
    if figure.unit is None:
        return [] if figure.currencies and unit.kind != "amount" else [figure.number, figure.number / unit.factor]
    return [figure.value / unit.factor] if figure.unit.kind == unit.kind else []
