"""What a `number` check asks of a document, and whether a statement has the figure that it expects."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from tieout.graders.checks.expectation import Expectation, readings
from tieout.graders.documents.document import Document, Part
from tieout.graders.figures import Figure, Unit
from tieout.graders.figures.units import Currencies, are_foreign
from tieout.graders.statements import vocabulary
from tieout.graders.statements.names import Name, Words, name_in
from tieout.graders.statements.periods import Period, period_in
from tieout.graders.statements.reader import read_statements
from tieout.graders.statements.statement import Role, Statement

END_OF_RANGE = re.compile(r"\b(?:(?P<low>low(?:er)?|bottom)|high(?:er)?|upper|top)[ -](?:end|bound)\b", re.IGNORECASE)
MAX_WORDS_IN_A_NAME = 4
"""A criterion with no figure and more words than this is a question or an instruction, and no name."""


@dataclass(frozen=True)
class Question:
    """The quantity, period and figure that a check asks a document for."""

    ends: Sequence[Expectation]
    """One, or the two of a range."""
    unit: Unit | None
    said: str
    """The criterion's text and its label."""
    words: Words
    """All those of the criterion's text."""
    label: str | None
    when: str | None
    """The check's `period`, as it is written."""
    name: Name = field(default_factory=Name)
    """From the label. With none it is from the criterion's text, and a document need not use it."""
    period: Period | None = None
    direction: int = 0
    """-1 where the criterion speaks of a fall or a loss, 1 of a rise or a profit, and 0 where it does not say."""
    currencies: Currencies = frozenset()
    is_comparison: bool = False

    @property
    def expected(self) -> str:
        """The expected figure or range, as a reason gives it."""
        unit = self.ends[0].unit or (min(self.currencies) if len(self.currencies) == 1 else "")
        return f"{' to '.join(f'{end.expected:.12g}' for end in self.ends)} {unit}".rstrip()

    def is_of_its_kind(self, statement: Statement) -> bool:
        figure = statement.figure
        return bool(readings(figure, self.unit)) and not (self.currencies and figure.kind != "amount")

    def is_right(self, statement: Statement) -> bool | None:
        """Whether it has the expected figure. None where its digits, sign or scale can be read two ways."""
        figures = list(filter(None, (statement.figure, statement.upper)))
        if len(figures) > len(self.ends) and (end := END_OF_RANGE.search(self.said)):
            figures = figures[:1] if end["low"] else figures[1:]

        def holds(sign: int, units: Collection[Unit | None]) -> bool:
            return len(figures) == len(self.ends) and any(
                all(self._matches(end, each, sign, units) for end, each in zip(self.ends, order, strict=True))
                for order in (figures, figures[::-1])
            )

        sure, possible = self._signs(statement)
        units = self._units(statement)
        if any(holds(sign, units) for sign in sure) and not any(each.others for each in figures):
            return True
        # A table's scale may not be meant for a row of amounts in ones, such as prices.
        if self.unit and self.unit.factor == 1 and statement.is_in_table and not re.search("[a-z]", figures[0].text):
            figures = [each._replace(unit=None) if each.kind == "amount" else each for each in figures]
        return None if any(holds(sign, {None, *units}) for sign in (*sure, *possible)) else False

    def has_the_number(self, figure: Figure) -> bool:
        """Whether it has an expected size, whatever its sign and currency."""
        either = (figure._replace(number=sign * figure.number, currencies=frozenset()) for sign in (1, -1))
        return any(end.matches(each, self.unit) for each in either for end in self.ends)

    def own_figure(self, statement: Statement) -> float | None:
        """The statement's figure in the unit of the expected one, and with its sign written as that is."""
        figure, check = statement.figure, self.ends[0]
        if len(self.ends) > 1 or figure.others:
            return None
        signed = (figure._replace(number=sign * figure.number) for sign in self._signs(statement)[0] or [1])
        return min((check.own_figure(each, self.unit) for each in signed), key=lambda n: abs((n or 0) - check.expected))

    def _matches(self, end: Expectation, figure: Figure, sign: int, units: Collection[Unit | None]) -> bool:
        """Whether a figure is that end. `units` are those that it may be in, if it has none of its own."""
        for unit in [figure.unit] if figure.unit else units:
            currencies = figure.currencies or (unit.currencies if unit else frozenset())
            meant = (figure._replace(number=sign * each, unit=unit) for each in (figure.number, *figure.others))
            if not are_foreign(self.currencies, currencies) and any(end.matches(each, self.unit) for each in meant):
                return True
        return False

    def _units(self, statement: Statement) -> set[Unit | None]:
        """The units that a bare figure may be in.

        Under `in thousands` it is in thousands or in full, and only perhaps in the criterion's millions.
        """
        is_scaled = statement.assumed_unit and self.unit and self.unit.kind == "amount" and self.unit.factor > 1
        return {statement.assumed_unit, Unit("amount", 1) if is_scaled else None}

    def _signs(self, statement: Statement) -> tuple[list[int], list[int]]:
        """What its figure is multiplied by to be compared: surely, and perhaps."""
        name, figure, is_size = statement.name, statement.figure, self.ends[-1].expected > 0
        if statement.has_no_known_sign:
            return [], [1, -1]
        is_signed = name.is_change or bool(name.words & vocabulary.SIGNED)
        if not is_signed and name.measures & vocabulary.COSTS:
            return [1, -1], []
        is_signed = is_signed or name.is_loss
        is_down = figure.number > 0 and (name.is_loss or (name.is_change and statement.direction < 0))
        if name.is_change and name.is_loss and name.measures and figure.number > 0:
            # `The loss rose 5%` is a rise.
            is_down = statement.direction < 0
        if is_down and is_size and not self.direction:
            # `Fell 5%` may answer to 5 or to -5. With no name, all that is asked for is the figure.
            return ([], [1]) if self.name.words or (name.is_loss and "income" in name.words) else ([1], [])
        # Only a profit or a rise contradicts the size of a loss or a fall. `The answer is 3.5` does not.
        is_turned = self.direction < 0 and is_size and (is_signed or figure.number < 0)
        sign = (-1 if is_down else 1) * (-1 if is_turned else 1)
        # A bridge shows debt in brackets, and a sentence may give a deduction with no sign.
        is_by_convention = name.words and not is_signed and (figure.number > 0 or statement.is_in_table)
        return [sign], [-sign] * bool(statement.may_be_negated or is_by_convention)


def question_of(
    ends: Sequence[Expectation], unit: Unit | None, text: str, label: str | None, period: str | None
) -> Question:
    """A check's question. The criterion's own text is read as a statement, for whatever the check leaves unsaid."""
    question = Question(ends, unit, f"{text} {label or ''}", name_in(text).words, label, period)
    statements = read_statements(Document([Part("", text)])).statements
    own = next((each for each in statements if question.has_the_number(each.figure)), None)
    said = own.name if own else name_in(text)
    if not own and not (said.measures and len(said.words) <= MAX_WORDS_IN_A_NAME):
        said = Name()
    name = name_in(label) if label else said
    name = name._replace(is_change=name.is_change or said.is_change, is_loss=name.is_loss or said.is_loss)
    periods = period_in(period or ""), period_in(label or ""), own.period if own else period_in(text)
    return replace(
        question,
        name=name,
        period=periods[0] or periods[1] or (periods[2] if own or name.words else None),
        direction=_direction(name, own, label or (text if said.words and not own else "")),
        currencies=(unit and unit.currencies) or (own.figure.currencies if own else frozenset()),
        is_comparison=bool(own and own.role is Role.COMPARISON),
    )


def _direction(name: Name, own: Statement | None, label: str) -> int:
    if not name.is_change:
        return -1 if name.is_loss else 1 if name.measures or own else 0
    rises, falls = bool(vocabulary.RISE.search(label)), bool(vocabulary.FALL.search(label))
    if (own and own.direction < 0) or (falls and not rises):
        return -1
    return 1 if own or rises else 0
