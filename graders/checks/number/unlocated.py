"""The exception by which the check `number` hands a criterion on to a judge."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tieout.graders.checks.base import Ungradable

# Every run imports this module to catch the exception, and only some need the reader of statements.
if TYPE_CHECKING:
    from tieout.graders.checks.number.comparison import FigureComparison
    from tieout.graders.statements.statement import Statement


class Unlocated(Ungradable):
    """Code cannot tell which figure is claimed. A judge may, and then code compares it."""

    def __init__(
        self, reason: str, comparison: FigureComparison, contenders: list[Statement], of_other_periods: set[Statement]
    ) -> None:
        super().__init__(reason, *map(comparison.cite, contenders[:1]))
        self.comparison = comparison
        self.contenders = contenders
        self.of_other_periods = of_other_periods
