"""The check `number`: a figure in a deliverable is the expected one."""

import csv
import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator

from domain.grading import Evidence, Verdict
from domain.rubric import Criterion
from graders.checks.base import Check, OnDeliverable, Unmet
from graders.checks.candidates import (
    after_label,
    are_alternatives,
    is_a_time,
    is_denied,
    offered,
    senses,
    without_emphasis,
)
from graders.documents.document import Document, Part, joined, locate
from graders.documents.kinds import suffix_of
from graders.figures import Figure, Unit, find_figures, parse_unit
from graders.record import AttemptRecord

MAX_RIVALS = 3
"""How many other figures within a quarter of the expected one a text may hold."""
MAX_LABELLED_RIVALS = 1
"""A memo may quote someone else's figure under the same label."""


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
    return abs(number - expected) <= _margin(expected, tolerance)


def _margin(expected: float, tolerance: str) -> float:
    margin = float(tolerance.rstrip(" %"))
    if tolerance.endswith("%"):
        margin *= abs(expected) / 100
    # The slack lets a figure that is exactly at the tolerance pass in spite of binary fractions.
    return margin + 1e-9 * max(abs(expected), margin)


class Expectation(Check):
    expected: Annotated[float, BeforeValidator(_plain_number)]
    tolerance: Tolerance = "0"
    """Absolute, in the unit of `expected`, or relative where it ends in %."""
    unit: Annotated[str, AfterValidator(_valid_unit)] | None = None
    formula: str | None = None
    """The same sum on the figures of criteria upstream. It explains a failure, and never changes a verdict."""

    def unit_for(self, criterion: Criterion) -> Unit | None:
        """The stated unit, or else the one in which the criterion's text gives the expected figure."""
        if self.unit:
            return parse_unit(self.unit)
        units = {
            each.unit if self.is_close(each.number) else Unit(each.unit.kind, 1)
            for each in find_figures(criterion.text)
            if each.unit and (self.is_close(each.number) or self.is_close(each.value))
        }
        return units.pop() if len(units) == 1 else None

    def answer_in(self, instruction: str, criterion: Criterion) -> str | None:
        # A small whole number with no unit is most likely that of a step or a list.
        telling = (
            each for each in find_figures(instruction) if each.unit or not re.fullmatch(r"\(?\d\d?\)?", each.text)
        )
        return next((each.text for each in telling if self.matches(each, self.unit_for(criterion))), None)

    @cached_property
    def margin(self) -> float:
        return _margin(self.expected, self.tolerance)

    def is_close(self, number: float) -> bool:
        return abs(number - self.expected) <= self.margin

    def matches(self, figure: Figure, unit: Unit | None) -> bool:
        meanings = readings(figure, unit)
        # Read as ones, any figure is nearly 0 in millions, and would pass a balance check.
        return any(map(self.is_close, meanings[:1] if abs(self.expected) <= self.margin else meanings))

    def own_figure(self, figure: Figure, unit: Unit | None) -> float | None:
        """Of what a figure may mean, that which is nearest in size to the expected one."""
        size, meanings = abs(self.expected) or 1, filter(math.isfinite, readings(figure, unit))
        return min(meanings, key=lambda each: abs(math.log(abs(each) / size or 1)), default=None)


def readings(figure: Figure, unit: Unit | None) -> list[float]:
    """What a figure may mean, in the criterion's unit."""
    if unit is None:
        return [figure.number, figure.value]
    if figure.unit is None:
        return [figure.number, figure.number / unit.factor]
    return [figure.value / unit.factor] if figure.unit.kind == unit.kind else []


class Offer(NamedTuple):
    """What a deliverable offers as answers, whichever figure is expected."""

    passages: Sequence[Part]
    text: str
    senses: dict[Figure, list[Figure]]
    """By figure, in the order of the text."""
    times: set[Figure]


def _offer_in(content: Document, is_csv: bool) -> Offer:
    passages = [_fields_apart(row) for row in content.passages] if is_csv else content.passages
    text = without_emphasis(joined(passages))
    found = {each: senses(each, text) for each in offered(text)}
    return Offer(passages, text, found, {each for each in found if is_a_time(each, text)})


class Number(Expectation, OnDeliverable):
    label: str | None = None
    """Only the first figure after these words, on the same line, counts."""

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        content, unit = await self.content(record), self.unit_for(criterion)
        is_csv = suffix_of(self.source) == ".csv"
        passages, text, senses_of, times = record.once(
            (Offer, self.file, self.path), lambda: _offer_in(content, is_csv)
        )

        right_sense = {
            figure: each for figure, meant in senses_of.items() for each in meant[::-1] if self.matches(each, unit)
        }

        def is_rival(figure: Figure) -> bool:
            return self._is_like(figure, unit) and figure not in right_sense

        def is_hedged(figure: Figure) -> bool:
            at = bisect_left(figures, figure.start, key=lambda each: each.start)
            neighbours = pairwise(figures[max(at - 1, 0) : at + 2])
            return any(any(map(is_rival, pair)) and self._are_alternatives(*pair, text) for pair in neighbours)

        figures = [each for each in senses_of if each not in times or each in right_sense]
        stated = after_label(self.label, figures, text) if self.label else figures[:1] if self.path else figures
        if not stated:
            after = f" after '{self.label}'" if self.label else ""
            raise self.not_found(content, f"{self.place} has no figure{after}")
        right = [each for each in stated if each in right_sense]
        if not right:
            nearest = min(stated, key=lambda each: self._distance(each, unit))
            verdict = self._verdict(0, nearest, unit, passages)
            if content.unread and not self.label:
                raise self.not_found(content, verdict.reason)
            return verdict
        is_a_collection = text.startswith(("[", "{"))
        if self.path and any(each not in right_sense if is_a_collection else is_rival(each) for each in figures):
            raise Unmet(f"{self.place} holds several figures")
        near = {each.value for each in {*stated} - {*right} if self._distance(each, unit) <= abs(self.expected) / 4}
        if len(near) <= (MAX_LABELLED_RIVALS if self.label else MAX_RIVALS):
            for figure in right:
                if not is_hedged(figure) and not is_denied(figure, text):
                    return self._verdict(1, right_sense[figure], unit, passages)
        raise Unmet(f"{self.place} gives {right[0].text} only as one of several candidates")

    def _verdict(self, credit: float, figure: Figure, unit: Unit | None, passages: Sequence[Part]) -> Verdict:
        locator = locate(passages, figure.start)
        return Verdict(
            credit=credit,
            reason=f"{self.place_at(locator)} gives {figure.text}" + ("" if credit else f", not {self.expected:.12g}"),
            evidence=(Evidence(source=self.source, quote=figure.text, locator=locator),),
            figure=self.own_figure(figure, unit),
        )

    def _distance(self, figure: Figure, unit: Unit | None) -> float:
        return min((abs(number - self.expected) for number in readings(figure, unit)), default=math.inf)

    def _is_like(self, figure: Figure, unit: Unit | None) -> bool:
        """Of the expected figure's kind, and between half and twice its size."""
        size = abs(self.expected)
        return any(not size or size / 2 <= abs(number) <= size * 2 for number in readings(figure, unit))

    def _are_alternatives(self, first: Figure, second: Figure, text: str) -> bool:
        # A label picks one cell of a table's row. The next column is another period or case.
        is_next_column = self.label and text.find("|", first.end, second.start) >= 0
        return not is_next_column and are_alternatives(first, second, text)


def _fields_apart(row: Part) -> Part:
    """So that `100,200` is two figures. Where semicolons part the fields, a comma is inside a figure."""
    fields = next(csv.reader([row.text], delimiter=";" if ";" in re.sub(r'"[^"]*"', "", row.text) else ","), [])
    return Part(row.locator, " | ".join(fields))
