"""Reads a document from the top, and gives each sentence and table what its headings and neighbours say."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from tieout.graders.documents.document import Document, Row, Table
from tieout.graders.figures import Figure, find_figures, notation_of, unit_in_heading
from tieout.graders.figures.markup import Rendered
from tieout.graders.figures.quantities import is_a_time, numbers_in_words, quantities
from tieout.graders.figures.reader import YEAR, figures_in_rendered
from tieout.graders.statements.names import NO_WORDS, Name, Words, name_in
from tieout.graders.statements.periods import Period, find_periods, period_in
from tieout.graders.statements.sentences import read_sentence
from tieout.graders.statements.statement import Context, Emphasis, Role, Statement, Subject
from tieout.graders.statements.tables import TableReader

BULLET = re.compile(r"\s*(?:[-*+\u2022\u25aa\u25e6\u2013>]|\d\d?[.)])\s+")
END_OF_SENTENCE = re.compile(
    r"(?=[.!?])(?<!\bvs)(?<!\bc)(?<!approx)(?<!\b[A-Z]\.[A-Z])(?<!e\.g)(?<!i\.e)(?<!\bRs)(?<!\bNo)(?<!Mio)(?<!Mrd)(?<!\b[Aa]dj)"
    r"(?<!Inc)(?<!\bCo)(?<!Corp)(?<!Ltd)(?<!excl)(?<!incl)(?<!Sept)(?<!\b(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Oct|Nov|Dec))"
    r"[.!?][\"\u201d)]*\s+(?=[^a-z\s]|[a-z][A-Z])"
)
RUNS_ON = re.compile(r"(?:[,+=/\u00d7]|\b(?:of|to|from|and|or|the|a|in|by|at|with|was|is|were|are|up|down|for))$")
NUMBERING = re.compile(r"[# ]*(?:(?:step|part|section) \d\d?\b[.:]?|\d\d?(?:\.\d)*\.(?= ))", re.IGNORECASE)
NOTE = re.compile(r"(?:[(*_]|Note|Source)(?!.*\d\d).*[^:]")
MAX_HEADING_WORDS, FULL_LINE, MAX_FIGURES_IN_SENTENCE = 9, 60, 50
MINOR, OPENING = 7, 8
"""The levels of a heading with no `#`, and of a line that ends in a colon."""


class Heading(NamedTuple):
    level: int
    name: Name
    period: Period | None


class DocumentStatements(NamedTuple):
    statements: list[Statement]
    period: Period | None
    """That which the document is about, by its title."""
    title: Words
    """The names in its title."""
    passed_over: list[Figure]
    """Figures that were taken for lengths of time or for part of a label, and so have no statement."""


def read_statements(document: Document, with_years: bool = False) -> DocumentStatements:
    """Reads all that a document says of its figures. `with_years` takes every year for a figure."""
    return _Reader(document, with_years).read()


class _Reader:
    def __init__(self, document: Document, with_years: bool) -> None:
        self._document = document
        self._with_years = with_years
        self._starts = [0, *accumulate(len(part.text) + 1 for part in document.passages)]
        self._context = Context(notation_of(Rendered(document.text).text))
        self._statements: list[Statement] = []
        self._headings: list[Heading] = []
        self._period: Period | None = None
        self._title: Words | None = None
        self._caption: list[str] = []
        self._paragraph = self._indent = 0

    def read(self) -> DocumentStatements:
        done = 0
        for table in filter(None, self._document.tables):
            self._prose(done, self._starts[table[0].passage] + table[0].start)
            for row, following in pairwise(table):
                self._between_rows(
                    self._starts[row.passage] + row.end, self._starts[following.passage] + following.start
                )
            done = max(done, self._starts[table[-1].passage] + table[-1].end)
            self._table(table, done)
        self._prose(done, len(self._document.text))
        return DocumentStatements(self._statements, self._period, self._title or NO_WORDS, self._context.passed_over)

    def _between_rows(self, start: int, end: int) -> None:
        """Passes over the figures between two rows, such as a page's footer or a table inside a cell."""
        if end > start + 1:
            between = find_figures(self._document.text[start:end], self._context.notation)
            self._context.passed_over += [e._replace(start=e.start + start, end=e.end + start) for e in between]

    def _table(self, table: Table, end: int) -> None:
        def text_of(row: Row) -> tuple[int, str]:
            return self._starts[row.passage], self._document.passages[row.passage].text[row.start : row.end]

        note = self._line_after(end)
        caption = " ; ".join(self._caption[-2:])
        # The scale may be given under the table.
        if NOTE.fullmatch(note) and unit_in_heading(note) and not unit_in_heading(" ".join(self._caption)):
            caption += f" ; {note}"
        self._begin_paragraph()
        for statement in TableReader(self._context, caption, _read_line).read(table, text_of):
            statement.paragraph = end
            self._statements.append(statement)
        self._caption, self._title = [], self._title or NO_WORDS
        self._headings = [each for each in self._headings if each.level < OPENING]

    def _prose(self, start: int, end: int) -> None:
        for at, line in _lines(self._document.text, start, end):
            if not line.strip():
                if self._statements and self._statements[-1].paragraph == self._paragraph:
                    self._headings = [each for each in self._headings if each.level < OPENING]
                self._paragraph = at
                continue
            bullet, indent = BULLET.match(line), len(line) - len(line.lstrip())
            if not bullet or indent <= self._indent:
                self._begin_paragraph()
                self._indent = indent
            skipped = bullet.end() if bullet else 0
            found = _read_line(line[skipped:], at + skipped, self._context, self._with_years)
            for statement in found:
                statement.paragraph = self._paragraph
            self._statements += found
            plain = Rendered(line[skipped:]).text.strip()
            if len(found) == 1 and self._may_be_a_tile(found[0], plain, at + len(line)):
                found[0].role = Role.UNKNOWN
            if found:
                self._caption = [END_OF_SENTENCE.split(plain)[-1]] if plain.endswith(":") else []
            else:
                self._caption.append(END_OF_SENTENCE.split(plain)[-1][-200:])
                self._heading(plain, is_bullet=bool(bullet))
            self._title = self._title or NO_WORDS

    def _may_be_a_tile(self, statement: Statement, line: str, end: int) -> bool:
        """Whether it is a figure alone, whose name may be the line below it as well as the line above."""
        if line != Rendered(statement.figure.text).text or "".join(self._caption[-1:]).endswith(":"):
            return False
        below = self._line_after(end)
        is_a_label = len(below.split()) <= MAX_HEADING_WORDS and not re.search(r"^#|[.:=]\W*$|: ", below)
        return is_a_label and bool(name_in(below).words)

    def _line_after(self, offset: int) -> str:
        return self._document.text[offset : offset + 200].strip().partition("\n")[0]

    def _begin_paragraph(self) -> None:
        context, names = self._context, [each.name for each in self._headings]
        context.is_opening, context.topic, context.unread = True, NO_WORDS, []
        context.words = frozenset().union(*(each.words for each in names))
        context.scope = frozenset().union(*(each.specifics for each in names[-1:]))
        context.period = next((each.period for each in reversed(self._headings) if each.period), self._period)

    def _heading(self, line: str, is_bullet: bool) -> None:
        """Takes in a line that has no figure."""
        context, marks = self._context, len(line) - len(line.lstrip("#"))
        if (unit := unit_in_heading(line)) and unit.kind == "amount":
            context.unit = unit
        if not self._statements and not self._period:
            self._period = next(
                (each.period for each in find_periods(line) if each.period.year and each.period.months), None
            )
        is_short = (
            len(line.split()) <= MAX_HEADING_WORDS and not line.endswith((".", ",", "!", "?")) and "=" not in line
        )
        if not (marks or is_short or line.endswith(":")) or not re.search(r"\w", line):
            return
        numbered = NUMBERING.match(line)
        line = line[numbered.end() :] if numbered else line
        level = marks or (OPENING if line.endswith(":") or is_bullet else MINOR)
        name = name_in(line) if is_short or marks else context.subject.name._replace(specifics=NO_WORDS)
        if self._title is None and not numbered and not line.endswith(":") and not self._has_siblings(marks):
            self._title, name = name.specifics, Name() if name.specifics else name
        period = period_in(line)
        self._headings = [each for each in self._headings if each.level < level]
        self._headings.append(Heading(level, name, period and period.resolved(self._period)))
        if name.words or marks:
            context.subject = Subject(name)

    def _has_siblings(self, marks: int) -> bool:
        """Whether several headings have as many `#`, so that the first is no title."""
        return bool(marks) and len(re.findall(rf"(?m)^#{{{marks}}} ", self._document.text)) > 1


def _lines(text: str, start: int, end: int) -> Iterator[tuple[int, str]]:
    """The lines of a span, each with its offset. Lines that a sentence or a sum runs over are one."""
    held: list[str] = []
    last = ""
    for line in text[start:end].split("\n"):
        if held and not _continues(last.rstrip(), line.strip()):
            yield start, (whole := " ".join(held))
            start, held = start + len(whole) + 1, []
        held.append(last := line)
    yield start, " ".join(held)


def _continues(previous: str, line: str) -> bool:
    if not previous or not line or previous.startswith("#") or (BULLET.match(line) and "=" not in previous[-1:]):
        return False
    if line.lstrip("&$\\[( ").startswith(("=", "\u2248", "approx")):
        return not previous.endswith((".", ":"))
    if previous.endswith((".", ":", "!", "?", ";")) or re.match(r"[^.:=]{1,40}(?::\s| =)", line):
        return False
    is_a_row = re.search(r"[\d%)]$", previous) and len(previous) < FULL_LINE
    return bool(
        (line[0].islower() and not is_a_row)
        or RUNS_ON.search(previous)
        or (len(previous) >= FULL_LINE and not re.search(r"[=:]", previous))
    )


def _read_line(written: str, offset: int, context: Context, with_years: bool = False) -> list[Statement]:
    """The statements in one line, which starts at `offset` in the document."""
    rendered, statements = Rendered(written), []
    text = rendered.text

    def in_document(figure: Figure, sentence: int) -> Figure:
        start, end = rendered.written_span(figure.start + sentence, figure.end + sentence)
        return figure._replace(text=written[start:end], start=offset + start, end=offset + end)

    figures = []
    for each in quantities(figures_in_rendered(text, context.notation), text):
        is_a_year = bool(YEAR.fullmatch(each.text))
        if not is_a_time(each, text) or _is_a_value(each, text) or (with_years and is_a_year):
            figures.append(each)
        elif not is_a_year:
            context.passed_over.append(in_document(each, 0))
    context.passed_over += [in_document(each, 0) for each in numbers_in_words(text)]
    for start, end, own in _sentences(text, figures):
        shifted = [each._replace(start=each.start - start, end=each.end - start) for each in own]
        first, last = rendered.written_span(start, end)
        own_unit = unit_in_heading(text[start : own[0].start][:FULL_LINE]) if own else None
        for statement in read_sentence(text[start:end], shifted, context):
            statement.figure = in_document(statement.figure, start)
            statement.upper = statement.upper and in_document(statement.upper, start)
            statement.quote, statement.sentence = written[first:last], offset + first
            statement.assumed_unit = own_unit if own_unit and own_unit.kind == "amount" else context.unit
            if re.search(r"\\boxed\{(?:\\\w+\{|[^{}=]){0,20}$", written[: statement.figure.start - offset][-40:]):
                statement.emphasis = Emphasis.ANSWER
            statements.append(statement)
    return statements


def _is_a_value(figure: Figure, text: str) -> bool:
    """Whether a year or a length of time is what the sentence gives: `Payback is 7 years`, `Stores: 2019`."""
    before, after = text[max(figure.start - 30, 0) : figure.start], text[figure.end : figure.end + 20]
    is_given = re.search(r"(?:^|[:=\u2248]|\b(?:is|was|are|were|be|about|approximately))\W*$", before)
    if YEAR.fullmatch(figure.text):
        return bool(is_given and re.match(r"\W*$|[,;]", after) and not after.startswith(":"))
    return bool(
        not after.startswith("-")
        and (is_given or not period_in(f"{figure.text}{after}"))
        and not re.match(r" \w+ (?:average|period|end)", after)
    )


def _sentences(text: str, figures: list[Figure]) -> Iterator[tuple[int, int, list[Figure]]]:
    """Each sentence's span and figures. One with very many, as in a dump of data, is cut up to bound the time."""
    start, index = 0, 0
    for end in [*(each.end() for each in END_OF_SENTENCE.finditer(text)), len(text)]:
        own: list[Figure] = []
        while index < len(figures) and figures[index].start < end:
            if len(own) == MAX_FIGURES_IN_SENTENCE:
                yield start, own[-1].end, own
                start, own = own[-1].end, []
            own.append(figures[index])
            index += 1
        end = max([end, *(each.end for each in own[-1:])])
        if end > start:
            yield start, end, own
        start = end
