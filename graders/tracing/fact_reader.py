"""Reads the facts of a document."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, groupby, islice

from tieout.graders.documents.document import Document, Part, Row, TableCell
from tieout.graders.documents.grids import BAR
from tieout.graders.figures import Unit, unit_in_heading
from tieout.graders.figures.units import CURRENCY, CURRENCY_NAME, Currencies, currencies_of
from tieout.graders.statements import vocabulary
from tieout.graders.statements.names import NO_WORDS, Words, name_in
from tieout.graders.statements.periods import MONTH, Period, find_periods
from tieout.graders.statements.reader import read_statements
from tieout.graders.statements.statement import Role, Statement
from tieout.graders.statements.tables import UNSCALED
from tieout.graders.tracing.fact import Fact
from tieout.graders.tracing.labels import INCOME, MARGIN, REVENUE, terms

WINDOW, HEADING_ROWS = 20, 4
"""Bulk data is read this many passages at a time, under the first rows of its table."""
MAX_QUOTE = 400
MAX_SERIES = 40
"""A longer one, such as a list of daily prices, is cut into several."""
NOTE_REACH = 4000
"""In characters, how far from a table a note on scale may stand and still be meant for it."""
SCALE_NOTE = re.compile(r"(?i)in ?(?:thousands|millions|billions)|[$€£'\u2019] ?000s?\b|[$€£]m\b")
UNIT_NOTE = re.compile(rf"(?i)\([^()]*(?:thousands|millions|billions|note)[^()]*\)|{CURRENCY}\W?(?:000|m\b)?")
REPORTED_IN = re.compile(rf"(?i)(?:(?:presented|expressed|reported|stated|amounts)(?: are)? in|s of) ({CURRENCY_NAME})")
EARLY_DAY = re.compile(rf"(?i){MONTH}\.? [1-7]\b|\b[1-7] {MONTH}")
LENGTH_AND_END = re.compile(
    r"(?i)(?:(?:six|nine|twelve)\smonth|(?:26|39|5[23]|twenty-six|thirty-nine|fifty-t\w+)\sweek|year)s?"
    r"\s(?:then\s)?ended\s[\w ]{3,14}"
)
FISCAL_YEAR = re.compile(r"(?i)\b(?:(?:fiscal(?: year)?|quarter of) 20|FY ?(?:20)?)(\d\d)\b")
BORROWED, PROFITS = terms(vocabulary.BORROWED), terms(vocabulary.PROFITS - {"pretax"})


class FactReader:
    """Reads one document's facts when they are first asked for."""

    def __init__(self, document: Document, is_bulk: bool = False) -> None:
        self._given = document
        self.is_bulk = is_bulk
        """It has too many figures to be read whole."""
        self._windows: dict[int, tuple[int, FactReader]] = {}

    def at(self, passage: int, start: int, locator: str) -> Fact | None:
        """The fact of the figure that starts there. In a workbook, `locator` says which cell that is in."""
        if self._given.sheets:
            passage, offset = self._tabulated[1][locator]
            start += offset
        if self.is_bulk:
            shift, window = self._window(passage // WINDOW * WINDOW)
            return window.at(passage + shift, start, locator)
        start += self._starts[passage]
        spans = self._spans
        at = bisect_right(spans, start, key=lambda span: span[0]) - 1
        # One reader may take in a bracket or a sign that the other leaves out.
        return next((fact for first, end, fact in spans[max(at, 0) : at + 2] if first - 2 <= start < end), None)

    @cached_property
    def _tabulated(self) -> tuple[Document, dict[str, tuple[int, int]]]:
        return _as_tables(self._given) if self._given.sheets else (self._given, {})

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(part.text) + 1 for part in self._tabulated[0].passages)]

    def _window(self, first: int) -> tuple[int, "FactReader"]:
        """A reader for one window of bulk data, with how far its passages are shifted."""
        if first not in self._windows:
            document, last = self._tabulated[0], first + WINDOW
            tables = [table for table in document.tables if table and table[0].passage < last]
            tables = [table for table in tables if table[-1].passage >= first]
            top = [row.passage for row in islice(tables[0], HEADING_ROWS) if row.passage < first] if tables else []
            kept = [*dict.fromkeys(top), *range(first, min(last, len(document.passages)))]
            places = {passage: place for place, passage in enumerate(kept)}
            cut = [[row._replace(passage=places[row.passage]) for row in _rows_in(table, kept)] for table in tables]
            part = Document([document.passages[each] for each in kept], tables=cut)
            self._windows[first] = places[first] - first, FactReader(part)
        return self._windows[first]

    @cached_property
    def _statements(self) -> list[Statement]:
        return read_statements(self._tabulated[0]).statements

    @cached_property
    def _spans(self) -> list[tuple[int, int, Fact]]:
        spans = []
        groups: dict[object, list[Fact]] = defaultdict(list)

        def joined(fact: Fact, key: object) -> list[Fact]:
            if len(groups[key]) == MAX_SERIES:
                del groups[key]
            groups[key].append(fact)
            return groups[key]

        statements = self._statements
        over_all: dict[int, Words] = {}
        for each in (each for each in statements if each.is_in_table):
            over_all[each.paragraph] = over_all.get(each.paragraph, _of_column(each)) & _of_column(each)
        recent: dict[int, Period | None] = {}
        for statement in statements:
            ends = [statement, *([replace(statement, figure=statement.upper)] if statement.upper else [])]
            for each in ends:
                fact = self._fact(each, over_all.get(each.paragraph, NO_WORDS))
                if not each.is_in_table and each.role is not Role.COMPARISON:
                    if each.period:
                        recent[each.paragraph] = fact.period
                    else:
                        others = dict.fromkeys([recent.get(each.paragraph), each.outer_period])
                        fact.other_periods = tuple(other for other in others if other and other != fact.period)
                place = each.paragraph if each.is_in_table else each.sentence
                row = each.sentence if each.is_in_table and terms(each.row) else None
                fact.series = joined(fact, (place, row, fact.name, fact.kind, fact.is_change))
                fact.neighbours = joined(fact, each.sentence)
                spans.append((each.figure.start, each.figure.end, fact))
        return sorted(spans, key=lambda span: span[0])

    def _fact(self, statement: Statement, over_all: Words) -> Fact:
        """A statement's fact. `over_all` has the terms that stand over every column, and so name none of them."""
        figure, own = statement.figure, statement.name.words
        if statement.is_in_table:
            columns = [each for each in statement.headings if terms(UNIT_NOTE.sub("", each)) - over_all]
            label = " ".join([statement.row, *columns]).strip()
            name = terms(statement.row) or terms(statement.section) or terms(own) - over_all
            if name_in(statement.row).needs_a_subject:
                name |= terms(own) - over_all
            name = name | _of_column(statement) - over_all or over_all
            around = terms(statement.section) | terms(statement.caption) | terms(own)
        else:
            label = " ".join(statement.phrase.split())
            name, around = terms(own) or terms(label), _words_beside(statement)
        name |= {end for end, pattern in vocabulary.ENDS.items() if pattern.search(label)}
        around |= terms("depreciation, amortization") if "d&a" in name else NO_WORDS
        if figure.kind == "multiple" and "ebitda" in name | around and (name | around) & BORROWED:
            name |= terms("leverage")
        is_a_profit = name > INCOME and name & PROFITS and "income" in statement.name.head
        if figure.kind == "percent" and is_a_profit and not statement.name.is_change:
            # `Operating income as a % of sales`
            name = name - INCOME - REVENUE | MARGIN
        scales, is_stated = self._scales(statement)
        return Fact(
            number=abs(figure.number),
            text=figure.text,
            kind=figure.kind if figure.unit or figure.currencies else None,
            scales=scales,
            is_scale_stated=is_stated,
            may_be_a_count=statement.is_in_table and not re.search(r"[^\d\W]|[$€£]", figure.text),
            currencies=self._currencies(statement),
            period=_period(statement),
            is_period_stated=bool(statement.period),
            name=name,
            around=(around | terms(statement.context | statement.scope)) - name,
            sentence=name | (terms(statement.row) if statement.is_in_table else around),
            label=label,
            quote=_quote(statement),
            statement=statement,
            is_early_in_month=bool(EARLY_DAY.search(" ".join(statement.headings) or statement.quote)),
            year_end=self._year_end,
            years_named_before=self._years_named_before,
        )

    def _currencies(self, statement: Statement) -> Currencies:
        """A figure's currency. The row `Yen bonds` says in what they were issued, not in what they are reported."""
        figure = statement.figure
        if re.search(rf"(?i)\b{CURRENCY_NAME}\b", statement.row):
            return currencies_of(figure.text)
        stated = figure.currencies or (self._currency if statement.is_in_table else frozenset())
        return self._reported_in if self._reported_in and self._reported_in < stated else stated

    @cached_property
    def _reported_in(self) -> Currencies:
        """Which dollar `$` is, where the document says."""
        return currencies_of(" ".join(REPORTED_IN.findall(self._tabulated[0].text)[:1]))

    def _scales(self, statement: Statement) -> tuple[tuple[float, ...], bool]:
        figure, said = statement.figure, " ".join([statement.row, *statement.headings, statement.section])
        if figure.unit:
            # `Diluted | 4.30` is in ones under `Net income per share`, and `Diluted | 3,485` may not be.
            is_for_each = UNSCALED.search(statement.section) or " per " in statement.row
            is_exempt = is_for_each and re.search(r"\.\d\d\)?$", figure.text)
            return ((1,) if is_exempt and figure.kind == "amount" else (figure.unit.factor,)), True
        note = self._note_near(figure.start) or statement.assumed_unit
        if statement.is_in_table:
            if UNSCALED.search(said):
                return (1, note.factor) if note else (), False
            return (note.factor,) if note else (), False
        # A sentence gives its own scale, but a line of data such as `revenue: 41.2` need not.
        is_a_sentence = (figure.currencies or abs(figure.number) >= 1e6) and statement.quote.rstrip().endswith(".")
        return (1, note.factor) if note and is_a_sentence else (1,) if is_a_sentence else (), False

    @cached_property
    def _notes(self) -> list[tuple[int, Unit]]:
        text = self._tabulated[0].text
        notes = ((each.end(), text[max(each.start() - 30, 0) : each.end()]) for each in SCALE_NOTE.finditer(text))
        found = ((at, unit_in_heading(re.split(r"[.\n]", note)[-1])) for at, note in notes)
        return [(at, unit) for at, unit in found if unit and unit.kind == "amount"]

    def _note_near(self, offset: int) -> Unit | None:
        """The scale that a note nearby gives. None where two that differ are near."""
        start, stop = (
            bisect_left(self._notes, offset + side * NOTE_REACH, key=lambda each: each[0]) for side in (-1, 1)
        )
        near = {unit.factor: unit for _, unit in self._notes[start:stop]}
        return next(iter(near.values())) if len(near) == 1 else None

    @cached_property
    def _currency(self) -> Currencies:
        """The currency in which nearly all of the document's amounts are."""
        signs = Counter(map(currencies_of, re.findall(rf"{CURRENCY}(?= ?\(?\d|m\b)", self._tabulated[0].text)))
        return next((each for each, count in signs.items() if count >= 0.8 * signs.total()), frozenset())

    @cached_property
    def _year_end(self) -> int | None:
        """The fiscal year's last month. `Nine months ended September 30` shows that it is December."""
        periods = (
            each.period for said in LENGTH_AND_END.findall(self._tabulated[0].text) for each in find_periods(said)
        )
        ends = Counter((each.month - each.months - 1) % 12 + 1 for each in periods if each.month and each.months)
        # Years of 52 weeks end in either of two months.
        agreed = (
            month
            for month, count in ends.most_common(1)
            if count + ends[month % 12 + 1] + ends[(month - 2) % 12 + 1] > ends.total() / 2
        )
        return next(agreed, None)

    @cached_property
    def _years_named_before(self) -> tuple[int, ...]:
        """0 if a fiscal year is named for its end, 1 if for its start, or both, by the years that the report names."""
        if not (end := self._year_end) or end > 2:
            return (0,)
        periods = (each.period for each in self._statements if each.period and each.is_in_table)
        ends = Counter(each.year + (each.month > end + 1) for each in periods if each.year and each.month)
        last = max((year for year, _ in ends.most_common(2)), default=0)
        named = Counter(2000 + int(each) for each in FISCAL_YEAR.findall(self._tabulated[0].text))
        if named[last] > 1 and named[last] * 2 >= named[last - 1]:
            return (0,)
        return (1,) if named[last - 1] > 1 and named[last] * 4 < named[last - 1] else (0, 1)


def _period(statement: Statement) -> Period | None:
    if statement.role is Role.UNKNOWN:
        return None
    if not (period := statement.period):
        return statement.assumed_period
    # The year of `last July` was taken from a title, which may name the company's year and not the calendar's.
    said = " ".join([statement.quote, *statement.headings, statement.section, statement.caption])
    named = [each.period for each in find_periods(said)]
    if named and all(each == Period(back=12) for each in named):
        # `A year earlier` does not say how long the period is.
        return period._replace(months=None)
    is_dated = any(each.year or each.back for each in named)
    return period._replace(year=None) if period.month and not is_dated and not statement.is_in_table else period


def _words_beside(statement: Statement) -> Words:
    """The terms of its sentence, without its own digits, which any namesake's has too."""
    return terms(statement.quote[: MAX_QUOTE * 2].replace(statement.figure.text, " "))


def _of_column(statement: Statement) -> Words:
    return NO_WORDS.union(*(terms(UNIT_NOTE.sub("", each)) for each in statement.headings))


def _rows_in(table: Sequence[Row], passages: Sequence[int]) -> Iterator[Row]:
    for passage in passages:
        start, stop = (find(table, passage, key=lambda row: row.passage) for find in (bisect_left, bisect_right))
        yield from table[start:stop]


def _quote(statement: Statement) -> str:
    """Its sentence, or its row with the headings of its column."""
    start = 0 if statement.is_in_table else max(statement.figure.start - statement.sentence - MAX_QUOTE * 3 // 4, 0)
    quote = " ".join(statement.quote[start:].split())[:MAX_QUOTE]
    return f"{quote} [column: {' '.join(statement.headings)[:MAX_QUOTE]}]" if statement.headings else quote


def _as_tables(book: Document) -> tuple[Document, dict[str, tuple[int, int]]]:
    """A workbook with each sheet as a table under its name, and the passage and offset at which each cell then is."""
    passages: list[Part] = []
    tables: list[list[Row]] = []
    places = {}
    widths = {(area.sheet, area.top, area.left): area.right - area.left + 1 for area in book.merged}
    for sheet, in_sheet in groupby(book.cells, key=lambda cell: cell.sheet):
        cells = list(in_sheet)
        left = min(cell.column for cell in cells)
        passages.append(Part(sheet, f"## {sheet}"))
        tables.append([])
        for number, in_row in groupby(cells, key=lambda cell: cell.row):
            row, start = [], 0
            for cell in in_row:
                text = (cell.printed or cell.shown).replace("\n", " ")
                row.append(TableCell(text, start, cell.column - left, widths.get((sheet, number, cell.column), 1)))
                places[cell.locator] = len(passages), start
                start += len(text) + len(BAR)
            tables[-1].append(Row(len(passages), 0, start - len(BAR), [each for each in row if each.text]))
            passages.append(Part(sheet, BAR.join(each.text for each in row)))
    return Document(passages, tables=tables), places
