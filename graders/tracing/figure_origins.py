"""All the figures that an attempt had to hand, and the origin of any figure that is one of them."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from tieout.domain.tracing import Place
from tieout.graders.tracing.actions import Action
from tieout.graders.tracing.deliverables import Deliverable
from tieout.graders.tracing.formulas import constants_in
from tieout.graders.tracing.index import NEVER, Index, Known, matches
from tieout.graders.tracing.mentions import Mention
from tieout.graders.tracing.origins import Found, Origin, passes_on
from tieout.graders.tracing.seen_figures import CodeRun, SeenFigures, literals
from tieout.graders.tracing.sourcing import Sourcing, from_dataroom, in_scale_of

LAST = NEVER - 1
"""The moment of the deliverables, which is after every action."""


class FormulaCell(NamedTuple):
    book: Deliverable
    locator: str


Holder = CodeRun | FormulaCell
"""Where a figure that the attempt worked out is: the run that printed it, or a cell."""


class FigureOrigins:
    """All that an attempt knew, searched for where a figure came from."""

    def __init__(
        self,
        instruction: str,
        actions: Sequence[Action],
        seen_figures: SeenFigures,
        deliverables: Sequence[Deliverable],
    ) -> None:
        self._seen_figures = seen_figures
        self.of_run, self.of_cell, self.of_all = cache(self._of_run), cache(self._of_cell), cache(self._of_all)
        self._opened_by = cache(seen_figures.opened_by)
        self._sourcing = Sourcing(
            instruction, seen_figures.seen, [(at, actions[at].name, found) for at, found in seen_figures.from_web]
        )
        entries: list[tuple[int, Mention, Holder]] = [
            (run.moment, each, run) for run in seen_figures.runs for each in run.outputs
        ]
        for book in deliverables:
            formulas = (each for each in book.mentions if book.is_formula(each.locator))
            entries += [(LAST, each, FormulaCell(book, each.locator)) for each in formulas]
        index = Index([(figure, holder) for _, figure, holder in entries])
        since = np.array([moment for moment, _, _ in entries], dtype=np.int32)[index.order]
        self._own = Known(index, since, is_own=True)
        # In order, so that a long chain of runs is never followed by recursion.
        for run in seen_figures.runs:
            _ = self.of_run(run).inputs

    def _of_all(self, deliverable: Deliverable) -> dict[Mention, Found]:
        """Each figure that it states."""
        # A typed cell that a formula only passes on must not find that formula as its origin.
        before = LAST if deliverable.cells else NEVER
        found = {
            each: self._find(each, before) or self._written_by_code(each, deliverable) for each in deliverable.stated()
        }
        for each in deliverable.mentions:
            if each.locator in deliverable.unchanged and not deliverable.is_formula(each.locator):
                found[each] = Found(self.of_cell(deliverable, each.locator), each.value)
        return self._sourcing.settle(deliverable.mentions, found, NEVER)

    def of_count(self, count: Mention) -> Origin | None:
        return self._sourcing.of_count(count)

    def _find(self, figure: Mention, before: int) -> Found | None:
        if found := self._sourcing.find(figure, before):
            return found
        # A formula that is in the deliverables says more than a program's output does.
        candidates = sorted(matches(figure, [self._own], before), key=lambda each: isinstance(each[1], CodeRun))
        for mention, holder in candidates:
            origin = self.of_run(holder) if isinstance(holder, CodeRun) else self.of_cell(*holder)
            if _vouches_for(origin, figure):
                return Found(origin, in_scale_of(figure, mention))
        return None

    def _written_by_code(self, figure: Mention, deliverable: Deliverable) -> Found | None:
        """A figure in a file that the agent never typed was put there by a program, printed or not."""
        run = self._seen_figures.writer_of(deliverable.path)
        if not run or self._seen_figures.was_typed(figure):
            return None
        if run.opened and (copied := self._sourcing.find(figure, NEVER, self._opened_by(run))):
            return copied
        return Found(self.of_run(run), figure.value) if _vouches_for(self.of_run(run), figure) else None

    def _of_typed(self, figures: Sequence[Mention], before: int) -> Iterator[tuple[Mention, Origin]]:
        """Figures typed into code or a formula, where 1.08 may be 8% of growth and 0.75 what 25% of tax leaves."""
        figures = [each._replace(is_in_code=True) for each in figures]
        found = {each: self._find(each, before) or self._as_a_rate(each, before) for each in figures}
        return ((figure, origin) for figure, (origin, _) in self._sourcing.settle(figures, found, before).items())

    def _as_a_rate(self, figure: Mention, before: int) -> Found | None:
        is_a_factor = 0.5 <= figure.value < 1.5 and figure.value != 1
        found = self._find(figure._replace(value=abs(figure.value - 1)), before) if is_a_factor else None
        return found and Found(found.origin, figure.value)

    def _of_run(self, run: CodeRun) -> Origin:
        return Origin(
            "calculated",
            run.action.name,
            Place(source=run.action.name),
            uses=[(path, None) for path in run.opened],
            find_inputs=lambda: self._of_typed(run.literals, run.moment),
            also_from=[self.of_run(each) for each in run.earlier],
            is_grounded=run.has_other_inputs,
        )

    def _of_cell(self, book: Deliverable, locator: str) -> Origin:
        cell = book.cells[locator]
        if book.is_formula(locator):
            place = Place(source=book.path, locator=locator)
            return Origin(
                "calculated", f"{place} {cell.formula}", place, find_inputs=partial(self._precedents, book, locator)
            )
        figure = book.figure_at(locator)
        if book.original and locator in book.unchanged:
            path, _ = book.original
            return from_dataroom(path, locator, [(path, figure)])
        found = self.of_all(book).get(figure) if figure else None
        return found.origin if found else Origin("untraced")

    def _precedents(self, book: Deliverable, locator: str) -> Iterator[tuple[Mention, Origin]]:
        cell, own = book.cells[locator], book.figure_at(locator)
        for each in book.precedents.of(cell):
            if (figure := book.figure_at(each.locator)) and (book.is_formula(each.locator) or not figure.is_count):
                yield figure, self.of_cell(book, each.locator)
        typed = [each._replace(label=own.label) if own else each for each in literals(constants_in(cell))]
        yield from self._of_typed(typed, LAST)


def _vouches_for(origin: Origin, figure: Mention) -> bool:
    """A calculation does not vouch for a figure that it only passes on, rounded, from an untraced input."""
    return origin.has_ground and not passes_on(origin, figure)
