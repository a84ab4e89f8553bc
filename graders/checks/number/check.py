"""A figure that a deliverable claims for a quantity is the expected one."""

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ModelWrapValidatorHandler, PrivateAttr, model_validator

from tieout.domain.grading import Verdict
from tieout.domain.rubric import Criterion
from tieout.graders import limits
from tieout.graders.checks.base import OnDeliverable, Ungradable, Unmet
from tieout.graders.checks.expectation import Expectation
from tieout.graders.checks.number.claims import FAULTS, Candidates, Claim
from tieout.graders.checks.number.comparison import FigureComparison
from tieout.graders.checks.number.conclusion import by_conclusion, nearest
from tieout.graders.checks.number.question import Question, question_of
from tieout.graders.checks.number.unlocated import Unlocated
from tieout.graders.documents.document import Document
from tieout.graders.figures import find_figures
from tieout.graders.figures.reader import YEAR
from tieout.graders.record import AttemptRecord
from tieout.graders.statements.names import Name
from tieout.graders.statements.periods import period_in
from tieout.graders.statements.reader import DocumentStatements, read_statements
from tieout.graders.statements.roles import are_alike, restates
from tieout.graders.statements.statement import Statement


def _valid_period(written: str) -> str:
    if not period_in(written):
        raise ValueError(
            f"'{written}' is not a period. Write one such as FY2025, Q3 2025, H1 25, LTM or 2025-06-30, or put the "
            "words in `label`."
        )
    return written


class Number(Expectation, OnDeliverable):
    """The figure that a deliverable claims for a quantity is the expected one."""

    label: str | None = Field(default=None, pattern=r"\S")
    """The quantity's name. By default, the name that the criterion's text gives it."""
    period: Annotated[str, AfterValidator(_valid_period)] | None = None
    """Such as `FY2025`, `Q3 2025`, `H1 25`, `LTM` or `2025-06-30`. By default, the period in the label or the
    criterion's text, or else the document's own."""
    _upper: Expectation | None = PrivateAttr(default=None)
    """The high end of a range, whose low end is `expected`."""

    @model_validator(mode="wrap")
    @classmethod
    def _with_a_range(cls, written: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(written, dict) or not isinstance(ends := written.get("expected"), list | tuple):
            return validate(written)
        if len(ends) != 2:
            raise ValueError("`expected` is one number, or the two ends of a range, as in [206, 213].")
        low, high = (validate(written | {"expected": each}) for each in ends)
        if low.expected >= high.expected:
            raise ValueError(
                f"[{ends[0]}, {ends[1]}] is not a range. Give the low end first, and write a number with no comma."
            )
        if low.formula:
            raise ValueError("a range cannot have a `formula`. Remove it.")
        low._upper = high
        return low

    def answer_in(self, instruction: str, criterion: Criterion) -> str | None:
        low = super().answer_in(instruction, criterion)
        if not (low and self._upper):
            return low
        high = Expectation.answer_in(self._upper, instruction, criterion)
        return high and f"{low} to {high}"

    @property
    def is_range(self) -> bool:
        return self._upper is not None

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        content, unit = await self.content(record), self.unit_for(criterion)
        # A year is a figure only where one is expected.
        with_years = not unit and bool(YEAR.fullmatch(f"{self.expected:g}"))
        reading = record.once(
            (DocumentStatements, self.file, self.path, with_years), lambda: self._read(content, with_years)
        )
        ends = [self, *filter(None, [self._upper])]
        question = question_of(ends, unit, criterion.text, self.label, self.period)
        if self.path and not (self.label or self.period):
            # A field's sign is as the task lays it down, unless words in the field give it one.
            if not any(each.name.is_loss or each.direction for each in reading.statements):
                question = replace(question, direction=0)
            claim = self._in_a_field(question, content, reading)
            return FigureComparison(self, question, content, reading).verdict(claim)
        comparison = FigureComparison(self, question, content, reading)
        candidates = Candidates(reading, question)
        claim = self._claim(candidates)
        if not candidates.right and not (claim.statement and claim.is_certain):
            claim = comparison.passed_over() or claim
        elif claim.statement in candidates.right and not claim.fault and candidates.may_be_disowned(claim.statement):
            claim = claim._replace(doubt="code cannot tell whether the author holds to it")
        if claim.statement and claim.doubt:
            reason = f"{comparison.gives(claim.statement)}, but {claim.doubt}"
            contenders = [claim.statement, *candidates.right, *candidates.standing]
            of_other_periods = set(filter(candidates.is_of_another_period, candidates.alike))
            raise Unlocated(reason, comparison, contenders, of_other_periods)
        return comparison.verdict(claim)

    def _read(self, content: Document, with_years: bool) -> DocumentStatements:
        if refusal := limits.for_deliverables().refusal_for(content.text):
            raise Ungradable(f"{self.place} is {refusal}. Check it with `path`, `cell` or `script`")
        return read_statements(content, with_years)

    def _claim(self, candidates: Candidates) -> Claim:
        if not candidates.right:
            claim = candidates.in_its_place()
            if claim and (self.label or claim.is_certain):
                return claim
            return Claim(None) if self.label else nearest(candidates)
        if self.label:
            unsure = Claim(candidates.right[0], doubt=f"code cannot tell whether that is '{self.label}'")
            return candidates.by_name() or unsure
        return (candidates.question.name.words and candidates.by_name()) or by_conclusion(candidates)

    def _in_a_field(self, question: Question, content: Document, reading: DocumentStatements) -> Claim:
        """The claim in a JSON field. Its name says what it is, so its first figure is claimed."""
        statements, is_a_collection = reading.statements, content.text.startswith(("[", "{"))
        if not statements:
            return Claim(next((Statement(each, Name()) for each in find_figures(content.text)), None))
        first, *others = statements
        if is_a_collection and self._upper and len(others) == 1 and not first.upper:
            return Claim(Statement(first.figure, Name(), upper=others[0].figure))
        rivals = [each for each in others if not restates(each.figure, first.figure)]
        if not is_a_collection:
            rivals = [each for each in rivals if are_alike(each.figure, first.figure) and not question.is_right(each)]
        if rivals and question.is_right(first) is not False:
            raise Unmet(f"{self.place} holds several figures", self.cite(content))
        return Claim(first, fault=FAULTS.get(first.role, "") if question.is_right(first) else "")
