"""The check `number`: a figure in a deliverable is the expected one."""

import csv
import math
import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from domain.grading import Evidence, Verdict
from domain.rubric import Criterion
from graders.checks.base import Check, OnDeliverable, Unmet, met
from graders.documents.document import Part, joined, locate
from graders.documents.kinds import suffix_of
from graders.figures import Figure, Unit, find_figures, parse_unit
from graders.record import AttemptRecord

MAX_RIVALS = 3
"""How many other figures within a quarter of the expected one a text may hold."""
ALTERNATIVE = re.compile(r"[\s,(]*(?:(?:or|and/or|to|/|-|\u2013)\s*(?:maybe|perhaps|possibly|else)?)\s*", re.IGNORECASE)
LIST_SEPARATOR = re.compile(r"""[\s,;|*"'\u2022-]*(?:and\s+)?""")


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
    expected: Annotated[float, BeforeValidator(_plain_number)]
    tolerance: Tolerance = "0"
    """Absolute, in the unit of `expected`, or relative where it ends in %."""
    unit: Annotated[str, AfterValidator(_valid_unit)] | None = None

    def unit_for(self, criterion: Criterion) -> Unit | None:
        """The stated unit, or else the one in which the criterion's text gives the expected figure."""
        if self.unit:
            return parse_unit(self.unit)
        return next((each.unit for each in find_figures(criterion.text) if self.is_close(each.number)), None)

    def answer_in(self, instruction: str, criterion: Criterion) -> str | None:
        # A small whole number with no unit is most likely that of a step or a list.
        telling = (
            each for each in find_figures(instruction) if each.unit or not re.fullmatch(r"\(?\d\d?\)?", each.text)
        )
        return next((each.text for each in telling if self.matches(each, self.unit_for(criterion))), None)

    def is_close(self, number: float) -> bool:
        return within(number, self.expected, self.tolerance)

    def matches(self, figure: Figure, unit: Unit | None) -> bool:
        return any(map(self.is_close, readings(figure, unit)))


def readings(figure: Figure, unit: Unit | None) -> list[float]:
    """What a figure may mean, in the criterion's unit."""
    if unit is None:
        return [figure.number, figure.value]
    if figure.unit is None:
        return [figure.number, figure.number / unit.factor]
    return [figure.value / unit.factor] if figure.unit.kind == unit.kind else []


class Number(Expectation, OnDeliverable):
    label: str | None = None
    """Only the first figure after these words, on the same line, counts."""

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        content, unit = await self.content(record), self.unit_for(criterion)
        is_csv = suffix_of(self.source) == ".csv"
        passages = [_fields_apart(row) for row in content.passages] if is_csv else content.passages
        text = joined(passages)
        figures = [each for each in find_figures(text) if self.matches(each, unit) or not _is_year(each)]
        stated = self._labelled(text, figures) if self.label else figures[:1] if self.path else figures
        if not stated:
            after = f" after '{self.label}'" if self.label else ""
            raise self.not_found(content, f"{self.place} has no figure{after}")
        right = [each for each in stated if self.matches(each, unit)]
        if not right:
            nearest = min(stated, key=lambda each: self._distance(each, unit))
            reason = f"{self.place_at(locate(passages, nearest.start))} gives {nearest.text}, not {self.expected:.12g}"
            if content.unread and not self.label:
                raise self.not_found(content, reason)
            return Verdict(credit=0, reason=reason, evidence=(Evidence(source=self.source, quote=nearest.text),))
        if self.path and text.startswith(("[", "{")) and not all(self.matches(each, unit) for each in figures):
            raise Unmet(f"{self.place} holds several figures")
        rivals = {
            each.value
            for each in stated
            if not self.matches(each, unit) and self._distance(each, unit) <= abs(self.expected) / 4
        }
        if len(rivals) <= MAX_RIVALS:
            for figure in right:
                if not self._is_one_of_several(figure, figures, text, unit):
                    place = self.place_at(locate(passages, figure.start))
                    return met(f"{place} gives {figure.text}", self.source, figure.text)
        raise Unmet(f"{self.place} gives {right[0].text} only as one of several candidates")

    def _distance(self, figure: Figure, unit: Unit | None) -> float:
        return min((abs(number - self.expected) for number in readings(figure, unit)), default=math.inf)

    def _labelled(self, text: str, figures: Sequence[Figure]) -> list[Figure]:
        pattern = r"\s+".join(map(re.escape, str(self.label).split()))
        labelled, following = [], iter(figures)
        figure = next(following, None)
        for label in re.finditer(pattern, text, re.IGNORECASE):
            while figure and figure.start < label.end():
                figure = next(following, None)
            if figure and text.find("\n", label.end(), figure.start) < 0:
                labelled.append(figure)
        return labelled

    def _is_one_of_several(self, figure: Figure, figures: Sequence[Figure], text: str, unit: Unit | None) -> bool:
        """Whether it stands in `41.2 or 45.0`, in a range, or in a bare list of like figures."""
        place = figures.index(figure)
        for other in (*figures[max(place - 1, 0) : place], *figures[place + 1 : place + 2]):
            between = text[min(figure.end, other.end) : max(figure.start, other.start)]
            is_rival = not self.matches(other, unit) and self._distance(other, unit) <= abs(self.expected)
            is_move = between.strip() == "to" and text[: min(figure.start, other.start)].rstrip().endswith("from")
            # A label picks one cell of a table's row. The next column is another period or case.
            is_next_column = bool(self.label) and "|" in between
            is_joined = ALTERNATIVE.fullmatch(between) or LIST_SEPARATOR.fullmatch(between)
            if is_rival and is_joined and not is_move and not is_next_column:
                return True
        return False


def _fields_apart(row: Part) -> Part:
    """So that `100,200` is two figures. Where semicolons part the fields, a comma is inside a figure."""
    fields = next(csv.reader([row.text], delimiter=";" if ";" in re.sub(r'"[^"]*"', "", row.text) else ","), [])
    return Part(row.locator, " | ".join(fields))


def _is_year(figure: Figure) -> bool:
    return bool(re.fullmatch(r"\(?(19|20)\d\d\)?", figure.text))
