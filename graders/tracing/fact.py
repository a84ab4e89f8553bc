"""A fact: a figure with the label, period, scale, sign and currency that its document gives it."""

import re
from dataclasses import dataclass, field

from tieout.graders.figures.units import Currencies, Kind
from tieout.graders.statements import vocabulary
from tieout.graders.statements.names import NO_WORDS, Words
from tieout.graders.statements.periods import Period
from tieout.graders.statements.statement import Statement
from tieout.graders.tracing.labels import MEASURES, terms

MOVES = re.compile(rf"(?i)\b(?:{vocabulary.MOVE}|impact|effect|added|build|net of|yoy|vs|short|fewer|swung)")
USES_CASH = re.compile(
    r"(?i)(?:activities|operations) (?:used|consumed|absorbed)|net use of|cash (?:flows? )?used (?:in|for|by)"
)
BRINGS_CASH = re.compile(r"(?i)\b(?:provided|generated|inflow|brought in|positive)\b")
OWNER = re.compile(r"(\w+)['\u2019]s\b")
FROM_AND_TO = re.compile(r"\(([\d.]+%) to ([\d.]+%)\)")
NO_LOSS = re.compile(r"(?i)loss(?:es)? (?:carry|reserve|provision|allowance)|allowance for")
BOTH_WAYS = re.compile(r"(?i)(?:increase|decrease)\)? ?(?:/|or)? ?\(?(?:increase|decrease)")
ASSUMES = re.compile(
    r"(?i)(?<!liabilities )(?<!debt )(?<!(?<!we )will )(?<!(?<!we )would )(?<!agreed to )"
    r"\b(?:assum(?:e[sd]?|ing|ptions?)|illustrative|hypothetical|suppose|placeholder)\b"
    r"(?! (?:liabilit|debt|dilution))"
)


@dataclass(eq=False)
class Fact:
    number: float = 0
    """As written, without its sign."""
    text: str = ""
    kind: Kind | None = None
    """None where nothing says whether it is an amount, a percentage or a multiple."""
    scales: tuple[float, ...] = ()
    """What a written 1 may be worth, the likeliest first. Empty where nothing says."""
    is_scale_stated: bool = False
    """By its own unit or its table's heading, and not only by a note nearby."""
    may_be_a_count: bool = False
    """It has no currency sign, so it may be of shares or people, for which its table's scale may not be meant."""
    currencies: Currencies = frozenset()
    period: Period | None = None
    is_period_stated: bool = False
    """By its own sentence, row or column, and not only by a heading or an earlier sentence."""
    other_periods: tuple[Period, ...] = ()
    """Where it states none, others that it may be of: its heading's, and the last that its paragraph named."""
    name: Words = NO_WORDS
    """The terms of its row and column, or of its phrase."""
    around: Words = NO_WORDS
    """Those of the rest of its sentence, its section, its caption and the headings above."""
    sentence: Words = NO_WORDS
    """Those of its own sentence or row alone."""
    label: str = ""
    """Its name as it is written."""
    quote: str = ""
    statement: Statement | None = None
    series: list["Fact"] = field(default_factory=list)
    """The same quantity for each period that its table or sentence gives, itself among them."""
    neighbours: list["Fact"] = field(default_factory=list)
    """The figures of its sentence or row, itself among them."""
    is_early_in_month: bool = False
    """Its period ends in the first days of a month, as one of whole weeks may, and so is the month before's too."""
    year_end: int | None = None
    """The month in which its document's fiscal year ends."""
    years_named_before: tuple[int, ...] = (0,)
    """How long before its end that year may be named for: 1 where fiscal 2025 ends in January 2026."""

    @property
    def value(self) -> float:
        return self.number * (self.scales[0] if self.scales else 1)

    @property
    def owners(self) -> Words:
        """The owners in its label, such as `Acme` in `Acme's revenue`. A company's report need not repeat them."""
        return terms(" ".join(OWNER.findall(self.label)))

    @property
    def is_in_table(self) -> bool:
        return bool(self.statement and self.statement.is_in_table)

    @property
    def is_change(self) -> bool:
        """Whether it is a change, and no level. In `margin compression (28% to 19%)`, neither figure is one."""
        if not (self.statement and self.statement.name.is_change):
            return False
        return not ("margin" in self.name and any(self.text in each for each in FROM_AND_TO.findall(self.quote)))

    @property
    def may_be_a_change(self) -> bool:
        """Whether anything around it speaks of a change."""
        statement = self.statement
        said = [self.quote, statement.section, statement.caption] if statement else []
        return bool(MOVES.search(" ".join(said))) or not (self.period or self.name & MEASURES)

    @property
    def is_written_negative(self) -> bool:
        return bool(self.statement and self.statement.figure.number < 0)

    @property
    def sign(self) -> int:
        """1 or -1. A loss and a fall are negative, however they are written."""
        if self.is_written_negative:
            return -1
        if USES_CASH.search(self.label) and not BRINGS_CASH.search(self.label) and not self.is_change:
            return -1
        if self.is_change:
            return (self.direction or 1) * (-1 if self.is_loss else 1)
        # Beside a loss in brackets, a figure with none is a profit.
        is_a_profit = self.is_in_table and any(each.is_written_negative for each in self.series)
        return -1 if self.is_loss and not is_a_profit else 1

    @property
    def is_loss(self) -> bool:
        """Whether it is called a loss: `net loss` is, and `loss carryforwards` are not."""
        is_named_one = self.statement and self.statement.name.is_loss and not NO_LOSS.search(self.label)
        return bool(is_named_one or "in the red" in self.label)

    @property
    def direction(self) -> int:
        """1 or -1 for a change whose words say which way it went. `Increase (decrease)` does not."""
        return self.statement.direction if self.statement and not BOTH_WAYS.search(self.label) else 0

    @property
    def table(self) -> int | None:
        """A number that it shares with the other facts of its table. None outside a table."""
        return self.statement.paragraph if self.statement and self.is_in_table else None

    @property
    def is_assumed(self) -> bool:
        """Whether its own words, or the heading that it stands under, call it an assumption."""
        if not (statement := self.statement):
            return False
        own = " ".join([statement.row, statement.section, *statement.headings])
        if not self.is_in_table:
            before = statement.quote[: statement.figure.start - statement.sentence]
            # A later clause in the past tense states a fact.
            is_a_fact = re.search(r"[,;] (?:and|but) [^,;]*\b(?:was|were)\b[^,;]*$", before)
            own += "" if is_a_fact else f" {before}"
            own += " " if ASSUMES.search(before) else f" {self.label}"
        return bool(ASSUMES.search(own) or "assumption" in statement.context | statement.scope)
