"""The statements in a table: a figure's name, period and scale come from its row, its column and the headings."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, pairwise
from typing import NamedTuple

from tieout.graders.documents.document import Row, Table, TableCell
from tieout.graders.figures import Figure, Unit, find_figures, unit_in_heading
from tieout.graders.figures.markup import Rendered
from tieout.graders.figures.units import currencies_of, parse_unit
from tieout.graders.statements.names import NO_WORDS, Name, name_in
from tieout.graders.statements.periods import Period, period_in, without_periods
from tieout.graders.statements.statement import Context, Role, Statement, Subject
from tieout.graders.statements.vocabulary import FALL, RISE

ReadProse = Callable[[str, int, Context], list[Statement]]
"""From a text and where it starts in the document."""

UNSCALED = re.compile(
    r"(?<!except )(?:per |/ ?)(?:\w+ )?(?:share|sh\b|unit)|\b(?:eps|dps|price|margin|rate|ratio|multiple|growth|yield"
    r"|days|number of|headcount|employees|leverage|irr|moic)\b|%",
    re.IGNORECASE,
)
"""Rows to which the scale of a whole table does not apply."""
STARTS_WITH_YEAR = re.compile(r"(?:19|20)\d\d(?![\d%]|[.,]\d)")
PLAIN_FIGURE = re.compile(r"(?:[$€£] ?)?\(?(?:[1-9]\d\d|[1-9]\d{0,2}(?:,\d{3})+|\d+(?=[.%]))(?:\.\d+)?\)?%?")
PERIOD_COLUMN = re.compile(r"(?i)period|(?:fiscal |financial )?year|fy|date|as (?:of|at)")
DATE = re.compile(r"\d[/.-]\d\d?[/.-]\d")
LOW, HIGH = (re.compile(rf"\b(?:{words})\b", re.IGNORECASE) for words in ("low|lower|min", "high|upper|max"))


class ParsedCell(NamedTuple):
    cell: TableCell
    text: str
    """Without markup."""
    statements: list[Statement]

    @property
    def is_figure(self) -> bool:
        """Whether it gives figures, and is no label that has one in it, such as `5.25% notes`."""
        if self.cell.column or not self.statements:
            return bool(self.statements)
        # A small whole number in the first column counts the rows.
        return Rendered(self.statements[0].figure.text).text == self.text and not re.fullmatch(r"\d\d?", self.text)


class TableReader:
    """Reads one table from the top, keeping the headings that are in force."""

    def __init__(self, context: Context, caption: str, read_prose: ReadProse) -> None:
        self._context = context
        self._caption = caption
        self._read_prose = read_prose
        self._headings: list[list[ParsedCell]] = []
        self._section = ""
        self._is_in_body = False

    def read(self, table: Table, text_of: Callable[[Row], tuple[int, str]]) -> Iterator[Statement]:
        """The table's statements. `text_of` gives where a row's passage starts in the document, and the row's text."""
        for row in table:
            start, quote = text_of(row)
            entries = [self._entry(cell, start) for cell in row.cells]
            if self._is_heading(entries):
                self._context.passed_over += [one.figure for each in entries for one in each.statements]
                entries = [each._replace(statements=[]) for each in entries]
            if any(each.is_figure for each in entries):
                self._is_in_body = True
                for statement in self._row(entries):
                    statement.quote, statement.sentence = quote, start + row.start
                    yield statement
                continue
            # A sentence may stand in a row of its own.
            yield from (statement for each in entries for statement in each.statements)
            if len(entries) == 1 and not entries[0].cell.column and (self._headings or self._is_in_body):
                self._section = entries[0].text
            elif self._is_in_body and self._starts_afresh(entries):
                self._headings, self._section, self._is_in_body = [entries], "", False
            elif entries and not self._is_in_body:
                self._headings.append(entries)

    def _entry(self, cell: TableCell, start: int) -> ParsedCell:
        if PLAIN_FIGURE.fullmatch(cell.text):
            # Most cells are so, and there is no sentence to parse.
            figure = next(find_figures(cell.text, self._context.notation), None)
            if figure and figure.text == cell.text:
                at = start + cell.start
                alone = Statement(figure._replace(start=at, end=at + figure.end), Name(), phrase=" ")
                return ParsedCell(cell, cell.text, [alone])
        text, blank = Rendered(cell.text).text.strip(), Context(self._context.notation, self._context.passed_over)
        is_a_scale = re.fullmatch(r"\W*[a-zA-Z]{0,3}\W*000s?\W*", text)
        statements = [] if is_a_scale else self._read_prose(cell.text, start + cell.start, blank)
        if period_in(text) and re.search(r"\d \(\d\)$", text):
            statements = []  # The mark of a note, as in `2018 (4)`.
        is_a_time = period_in(text) and all(
            each.figure.is_bare or STARTS_WITH_YEAR.match(each.figure.text) for each in statements
        )
        is_under_period = any(PERIOD_COLUMN.fullmatch(each) for each in self._above(cell)[-1:])
        may_be_an_amount = STARTS_WITH_YEAR.match(text) and cell.column and not is_under_period
        return ParsedCell(cell, text, statements if may_be_an_amount or not is_a_time else [])

    def _is_heading(self, entries: Sequence[ParsedCell]) -> bool:
        """Whether its only numbers are years. Among other figures, or beside a quantity's name, 2025 is an amount."""
        figures = [each.text for each in entries if each.is_figure]
        if not figures or not all(map(STARTS_WITH_YEAR.match, figures)):
            return False
        is_a_run = len(figures) > 1 and all(abs(int(one[:4]) - int(other[:4])) <= 1 for one, other in pairwise(figures))
        return is_a_run or not (self._is_in_body or (self._headings and name_in(entries[0].text).measures))

    def _starts_afresh(self, entries: Sequence[ParsedCell]) -> bool:
        """Whether a row in the body has new headings. A row of dates, such as maturities, is data."""
        has_dates = [any(DATE.search(each.text) for each in row) for row in (entries, *self._headings)]
        return any(period_in(each.text) for each in entries[1:] or entries) and has_dates[0] <= any(has_dates[1:])

    def _row(self, entries: Sequence[ParsedCell]) -> Iterator[Statement]:
        first = next(index for index, each in enumerate(entries) if each.is_figure)
        label = " ".join(each.text for each in entries[:first] if each is entries[0] or not parse_unit(each.text))
        if not first and not entries[-1].statements and name_in(entries[-1].text).measures:
            label = entries[-1].text
        units = [parse_unit(each.text) for each in entries[1:] if not each.statements]
        self._context.passed_over += [one.figure for each in entries[:first] for one in each.statements]
        columns = count()
        held: tuple[Statement, list[str]] | None = None
        for before, entry in pairwise([entries[first], *entries[first:]]):
            above = self._above(entry.cell)
            # Sources and uses stand side by side, each with its own labels under the same heading for amounts.
            is_labelled = not before.statements and name_in(before.text).words and entry.statements
            if is_labelled and above == self._above(entries[first].cell) and (not above or self._above(before.cell)):
                label, columns = before.text, count()
            is_a_note = above and re.fullmatch(r"notes?|ref\.?|page|#|no\.", above[-1], re.IGNORECASE)
            for statement in [] if is_a_note else entry.statements:
                self._describe(statement, label, above, next(filter(None, units), None))
                statement.row, statement.column = label, next(columns)
                if held and _are_ends(held, (statement, above)):
                    yield replace(held[0], upper=statement.figure)
                held = statement, above
                yield statement

    def _above(self, cell: TableCell) -> list[str]:
        """The headings of its column, from the top."""
        found = []
        for number, row in enumerate(self._headings, 1):
            own = [
                each
                for each in row
                if each.cell.column < cell.column + cell.width and cell.column < each.cell.column + each.cell.width
            ]
            others = [each for each in row if each.cell.column]
            is_upper = number < len(self._headings) or (len(others) == 1 and len(self._headings) > 1)
            # Where cells cannot be merged, a heading stands over the first of its columns, or alone over all.
            if not own and is_upper and all(each.cell.width == 1 for each in others):
                own = others if len(others) == 1 else [each for each in others if each.cell.column < cell.column][-1:]
            found += [each.text for each in own[:1]]
        return found

    def _describe(self, statement: Statement, label: str, above: Sequence[str], row_unit: Unit | None) -> None:
        """Gives a figure its name, period and unit. `above` has its headings, and `row_unit` is a units column's."""
        context, corner = self._context, [row[0].text for row in self._headings if not row[0].cell.column]
        self._name(statement, label, above, [name_in(each) for each in (self._section, *corner, self._caption)])

        statement.headings, statement.section = above, self._section
        statement.caption = " ; ".join([self._caption, *corner])

        period = _period(label, above, [self._section, *corner])
        statement.period = statement.period or (period and period.resolved(context.period))
        if statement.role is Role.COMPARISON and statement.period == period:
            statement.period = None
        statement.assumed_period = period_in(self._caption) or context.period

        own = row_unit or next(filter(None, map(unit_in_heading, [label, *reversed(above)])), None)
        shared = next(filter(None, map(unit_in_heading, [self._section, *corner, self._caption])), None)
        unit, signs = _unit(own, shared, label, above), currencies_of(" ".join([label, *above, *corner]))
        statement.figure = _scaled(statement.figure, unit, signs)
        statement.upper = statement.upper and _scaled(statement.upper, unit, signs)
        statement.assumed_unit = shared if shared and not unit else context.unit

    def _name(self, statement: Statement, label: str, above: Sequence[str], around: Sequence[Name]) -> None:
        """Names a figure. `around` has the names of its section, the table's corner and its caption, nearest first."""
        context, name, section = self._context, name_in(label), around[0]
        if not name.needs_a_subject:
            context.subject = Subject(name._replace(is_change=False))
        elif name.is_change or name.words:
            name = context.subject.name.qualified_by(name)
        for heading in above:
            name = name.qualified_by(name_in(heading)._replace(specifics=NO_WORDS))
        if statement.figure.kind == "percent" and re.search(r"\bvs\b", "".join(above[-1:])):
            name = name._replace(is_change=True)
        if not name.words:
            name = next((each for each in around if each.words), name)._replace(is_change=name.is_change)
        if not statement.name.measures:
            statement.name = name.qualified_by(statement.name)
        if not statement.name.measures and section.measures:
            statement.name = statement.name.qualified_by(section._replace(is_loss=False))
        said = " ".join([label, *above[-1:]])
        # `Increase (decrease)` leaves the direction to the figure's sign.
        if name.is_change and FALL.search(said) and not RISE.search(said):
            statement.direction = statement.direction or -1
        statement.is_inherited, statement.scope = False, context.scope | section.specifics
        # A section's `Revenue` is the name of each segment's row under it, whatever the caption says.
        nearest = next((each for each in around if each.measures), Name())
        headings = context.words - _measures(context) if nearest.words else context.words
        statement.context = headings.union(name.words, nearest.words, section.words, *(e.specifics for e in around))


def _measures(context: Context) -> frozenset[str]:
    return name_in("; ".join(sorted(context.words))).words - context.scope


def _period(label: str, above: Sequence[str], shared: Sequence[str]) -> Period | None:
    """A cell's period, put together from parts such as `Three months ended 30 June` over `2025`."""
    of_column, of_row = period_in(" ; ".join(reversed(above))), period_in(label)
    if of_column and of_row and of_column.year and of_row.year and of_column.year != of_row.year:
        # One of them is a name, as in `2027 notes` or `2019 plan`.
        is_named = re.search(r"\w", without_periods(label)) and not name_in(" ".join(above)).words
        return of_column if is_named else None
    # Under `2025`, the row `Balance at 1 January` is of 2025 too.
    is_aside = of_column and of_column.year and of_row and (of_row.month or of_row.back) and name_in(label).words
    return period_in(" ; ".join([*([] if is_aside else [label]), *reversed(above), *shared]))


def _unit(own: Unit | None, shared: Unit | None, label: str, above: Sequence[str]) -> Unit | None:
    is_unscaled = UNSCALED.search(" ".join([label, *(each for each in above if not unit_in_heading(each))]))
    if own and (own.kind != "amount" or not is_unscaled or unit_in_heading(label)):
        return own
    return None if is_unscaled and not (shared and shared.kind != "amount") else shared


def _scaled(figure: Figure, unit: Unit | None, signs: frozenset[str]) -> Figure:
    if figure.unit and figure.unit.kind != "amount":
        return figure
    if unit and unit.kind != "amount":
        return figure._replace(unit=unit) if figure.is_bare else figure
    stated = (unit.currencies if unit else None) or signs
    is_exact = figure.currencies and not (stated and stated <= figure.currencies)
    return figure._replace(unit=figure.unit or unit, currencies=figure.currencies if is_exact else stated)


def _are_ends(low: tuple[Statement, list[str]], high: tuple[Statement, list[str]]) -> bool:
    """Whether they stand under `Low` and `High`, and so are a range too."""
    is_headed = LOW.search(" ".join(low[1])) and HIGH.search(" ".join(high[1]))
    return bool(is_headed) and low[0].figure.kind == high[0].figure.kind
