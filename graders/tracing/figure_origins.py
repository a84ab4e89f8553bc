"""All the figures that an attempt had to hand, and the origin of any figure that is one of them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import NamedTuple

from tieout.domain.tracing import FAULTS, Place
from tieout.graders.tracing import reasons
from tieout.graders.tracing.code_origins import CodeOrigins, typed_figure
from tieout.graders.tracing.dataflow.constants import COUNTS, QUANTITIES
from tieout.graders.tracing.dataflow.outputs import Outputs, Tie
from tieout.graders.tracing.deliverables import Deliverable
from tieout.graders.tracing.formulas import read_formula
from tieout.graders.tracing.index import NEVER, matches, own_figures, rounds_to
from tieout.graders.tracing.labels import words
from tieout.graders.tracing.mentions import Form, Mention
from tieout.graders.tracing.origins import Found, Input, Origin
from tieout.graders.tracing.results import contradiction, money_of
from tieout.graders.tracing.rulings import Rulings
from tieout.graders.tracing.seen_figures import CodeRun, SeenFigures, digits_of
from tieout.graders.tracing.sourcing import Sourcing, from_dataroom, in_scale_of

LAST = NEVER - 1
"""The moment of the deliverables, which is after every action."""
QUANTITY_WORDS = frozenset().union(*map(words, QUANTITIES))
COUNT_WORDS = frozenset().union(*map(words, COUNTS))
MAX_LINKS = 100


class FormulaCell(NamedTuple):
    book: Deliverable
    locator: str


Holder = Tie | FormulaCell
"""Where a figure that the attempt worked out is: a term that was printed, or a cell."""


class FigureOrigins:
    """Finds where a figure came from, among all that an attempt knew."""

    def __init__(
        self, instruction: str, seen_figures: SeenFigures, deliverables: Sequence[Deliverable], rulings: Rulings
    ) -> None:
        self._seen_figures, self._deliverables = seen_figures, deliverables
        self.of_cell, self.of_all = cache(self._of_cell), cache(self._of_all)
        self._opened_by, self._outputs = cache(seen_figures.opened_by), cache(_outputs_in)
        self.sourcing = Sourcing(instruction, seen_figures.seen, seen_figures.from_web, rulings)
        self._assumed: dict[str, list[tuple[Mention, Origin]]] = {}
        self._code = CodeOrigins(seen_figures, self.sourcing, self._of_typed)
        entries: list[tuple[int, Mention, Holder]] = [*seen_figures.results]
        for book in deliverables:
            formulas = (each for each in book.mentions if book.is_formula(each.locator))
            entries += [(LAST, each, FormulaCell(book, each.locator)) for each in formulas]
        self._own = own_figures(entries)
        # In order, so that a long chain of runs is never followed by recursion.
        for _, _, tie in seen_figures.results:
            _ = self._code.of(tie.term).basis

    def _of_all(self, deliverable: Deliverable) -> dict[Mention, Found]:
        """The origin of each figure that a deliverable states."""
        # A typed cell that a formula only passes on must not find that formula as its origin.
        before = LAST if deliverable.cells else NEVER
        found = {each: self._find(each, before, deliverable) for each in deliverable.stated()}
        for each in deliverable.mentions:
            if each.locator in deliverable.unchanged and not deliverable.is_formula(each.locator):
                found[each] = Found(self.of_cell(deliverable, each.locator), each.value)
        return self._settle(deliverable.mentions, found, NEVER)

    def _settle(
        self, mentions: Sequence[Mention], found: dict[Mention, Found | None], before: int
    ) -> dict[Mention, Found]:
        """Gives each figure a status. A calculation on a faulty input is its origin only if it has no better one."""
        faulty = {each: known for each, known in found.items() if known and known.origin.outcome in FAULTS}
        settled = self.sourcing.settle(mentions, found | dict.fromkeys(faulty), before)
        for figure, (origin, _) in settled.items():
            if origin.status in FAULTS:
                assumed = self._as_assumed(figure) if origin.status == "untraced" or figure.is_in_code else None
                settled[figure] = assumed or faulty.get(figure) or settled[figure]
        return settled

    def _find(self, figure: Mention, before: int, deliverable: Deliverable | None = None) -> Found | None:
        if found := self.sourcing.find(figure, before):
            return found
        own = matches(figure, [self._own], before)
        if own and not figure.is_in_code:
            slips = [self._told_wrongly(figure, *each) for each in own]
            if not (own := [each for each, slip in zip(own, slips, strict=True) if not slip]):
                return slips[0]
        # A formula that is in the deliverables says more than a program's output does.
        for mention, holder in own:
            if isinstance(holder, FormulaCell) and (origin := self._calculated_in(*holder)):
                return Found(origin, in_scale_of(figure, mention))
        printed = [(mention, tie) for mention, tie in own if isinstance(tie, Tie)]
        written = deliverable and self._written_by_code(figure, deliverable)
        if written and (written.origin.is_exact or not any(tie.is_sure for _, tie in printed)):
            return written
        # What code only copied into the file is none of its results, whichever of them it may resemble.
        if deliverable and any(
            tie.is_sure and not tie.term.is_worked_out for _, tie in self._ties(figure, deliverable)
        ):
            return None
        printed.sort(key=lambda each: (not each[1].is_sure, self._code.of(each[1].term).outcome in FAULTS))
        for mention, tie in printed[:1]:
            if tie.is_sure or not matches(figure, [self._seen_figures.seen], before):
                return Found(self._code.of(tie.term), in_scale_of(figure, mention))
        return None

    def _told_wrongly(self, figure: Mention, result: Mention, holder: Holder) -> Found | None:
        """The figure as a fault, where it has a result's digits with another label, scale, currency, period or sign."""
        claim, money = self.sourcing.claim(figure), None
        if isinstance(holder, Tie) and holder.is_sure:
            money = money_of(holder.term, self._code.of)
        if not (pairing := contradiction(claim, result, money)):
            return None
        right = self._code.of(holder.term) if isinstance(holder, Tie) else self.of_cell(*holder)
        if pairing.faults == ["label"]:
            reason = f"{reasons.for_other_result(pairing)} ({right.words})"
            return Found(Origin("untraced", reason=reason, quote=result.fact.quote), figure.value)
        reason = reasons.for_mismatch(claim, pairing, "the calculation")
        origin = Origin("mismatched", right.words, right.place, reason=reason, quote=result.fact.quote)
        return Found(
            replace(origin, find_inputs=right.find_inputs, is_exact=right.is_exact, written=result.text), figure.value
        )

    def _written_by_code(self, figure: Mention, deliverable: Deliverable) -> Found | None:
        """The origin of a figure that a program put in a file, printed or not."""
        for run, tie in self._ties(figure, deliverable):
            if not tie.is_sure and self._seen_figures.was_typed(figure):
                continue
            opened = self._opened_by(run)
            if tie.term.is_worked_out and (tie.is_sure or not matches(figure, [self._seen_figures.seen, opened])):
                return Found(self._code.of(tie.term), figure.value)
            # What is only passed on must agree with its source, as if it had been typed.
            if tie.term.original.kind != "literal" and (copied := self.sourcing.find(figure, NEVER, opened)):
                return copied
            if tie.is_sure and tie.term.original.kind == "read":
                # There is nothing to compare it with where the file is too large to index, or it looks like a year.
                origin = self._code.of(tie.term)
                paths = [path for path, _ in origin.uses]
                if paths and not self._seen_figures.could_be_in(figure, paths):
                    return Found(origin, figure.value)
        return None

    def _ties(self, figure: Mention, deliverable: Deliverable) -> Iterator[tuple[CodeRun, Tie]]:
        for run in self._seen_figures.writers_of(deliverable.path):
            if tie := self._outputs(run, deliverable).of(figure):
                self._seen_figures.attribute([tie.term], run)
                yield run, tie

    def _of_typed(self, figures: Sequence[Mention], before: int) -> dict[Mention, Origin]:
        """Traces figures in code or a formula, where 1.08 may be 8% of growth and 0.75 what 25% of tax leaves."""
        found = {each: self._find_typed(each, before) for each in figures}
        return {figure: origin for figure, (origin, _) in self._settle([], found, before).items()}

    def _find_typed(self, figure: Mention, before: int) -> Found | None:
        for meant in filter(None, (figure, _rate_in(figure))):
            # The 0.05 of a sum is 5.0%, and not anything from 4.5% to 5.5%.
            precise = meant._replace(margin=min(meant.margin, 10 ** math.floor(math.log10(meant.value)) / 20))
            for sought in dict.fromkeys([precise, meant]):
                if found := self._find(sought, before):
                    return Found(found.origin, figure.value)
        return None

    def _as_assumed(self, figure: Mention) -> Found | None:
        """The figure as an assumption, if any deliverable states it as one."""
        for sought in filter(None, (figure, _rate_in(figure))):
            for stated, origin in self._assumptions(digits_of(sought.value)):
                if rounds_to(stated, sought):
                    return Found(origin, figure.value)
        return None

    def _assumptions(self, digits: str) -> list[tuple[Mention, Origin]]:
        if stated := self._stated.pop(digits, None):
            settled = self.sourcing.settle([], dict.fromkeys(stated), NEVER).items()
            self._assumed[digits] = [(each, origin) for each, (origin, _) in settled if origin.status == "assumed"]
        return self._assumed.get(digits, [])

    @cached_property
    def _stated(self) -> dict[str, list[Mention]]:
        """By their digits, the deliverables' figures that have not yet been asked about."""
        found = defaultdict(list)
        for deliverable in self._deliverables:
            for each in deliverable.mentions:
                if not deliverable.is_formula(each.locator):
                    found[digits_of(each.value)].append(each)
        return found

    def _calculated_in(self, book: Deliverable, locator: str) -> Origin | None:
        """The formula behind a cell and its links. None if it only passes on a typed cell, and so cannot vouch."""
        for _ in range(MAX_LINKS):
            if not book.is_formula(locator):
                break
            if not (fetched := book.precedents.fetched_by(book.cells[locator])):
                basis = (origin := self.of_cell(book, locator)).basis
                return origin if basis.is_grounded or basis.faults else None
            locator = fetched.locator
        return None

    def _of_cell(self, book: Deliverable, locator: str) -> Origin:
        cell, figure = book.cells[locator], book.figure_at(locator)
        if book.is_formula(locator):
            place = Place(source=book.path, locator=locator)
            return Origin(
                "calculated",
                f"{place} {cell.formula}",
                place,
                find_inputs=partial(self._precedents, book, locator),
                reason="the cell's formula gives it",
                is_exact=not read_formula(cell.formula or "").looks_up or bool(book.precedents.fetched_by(cell)),
            )
        if book.original and locator in book.unchanged:
            path, _ = book.original
            return from_dataroom(path, locator, [(path, figure)])
        if not figure:
            return Origin("untraced")
        origin = self._of_small(figure, book) if figure.is_count else self.of_all(book)[figure].origin
        return replace(origin, name=locator)

    def _of_small(self, figure: Mention, book: Deliverable) -> Origin:
        """The origin of a small whole number that a formula takes as a rate or a multiple, though it is no figure."""
        for _, tie in self._ties(figure, book):
            if tie.is_sure and tie.term.kind != "constant":
                return self._code.of(tie.term)
        typed = figure._replace(margin=0.05, is_in_code=True)
        return self.sourcing.of_count(figure) or self._of_typed([typed], LAST)[typed]

    def _precedents(self, book: Deliverable, locator: str) -> Iterator[Input]:
        cell, own = book.cells[locator], book.figure_at(locator)
        formula = read_formula(cell.formula or "")
        fetched = book.precedents.fetched_by(cell) if formula.looks_up else None
        for each in [fetched] if fetched else book.precedents.of(cell):
            figure = book.figure_at(each.locator)
            # A formula that comes to nothing may still rest on something.
            if book.is_formula(each.locator) or (figure and _is_an_input(figure)):
                yield figure, self.of_cell(book, each.locator)
        # The cell's year is that of its result, and need not be that of what is typed into it.
        label = frozenset(word for word in (own.label if own else ()) if not word.isdigit())
        typed = [each._replace(label=label) for each in map(typed_figure, formula.literals) if each]
        yield from self._of_typed(typed, LAST).items() if typed else ()


def _is_an_input(figure: Mention) -> bool:
    """Whether a cell is an input. A small whole number is if its label makes it one, as in `Exit multiple | 8`."""
    is_a_quantity = bool(figure.label & QUANTITY_WORDS) and not figure.label & COUNT_WORDS
    return not figure.is_count or (figure.value > 1 and is_a_quantity)


def _rate_in(figure: Mention) -> Mention | None:
    is_a_factor = figure.is_in_code and 0.5 <= figure.value < 1.5
    rate = round(abs(figure.value - 1), 12)
    return figure._replace(value=rate, written=rate, form=Form.PERCENT) if is_a_factor and rate else None


def _outputs_in(run: CodeRun, deliverable: Deliverable) -> Outputs:
    texts = {part.locator: part.text for part in deliverable.document.passages}
    texts |= {locator: cell.shown for locator, cell in deliverable.cells.items()}
    return Outputs([*run.effects.written, "\n", *run.effects.printed], run.effects, texts)
