"""Turns a claimed figure into a verdict, whether code or a judge found it."""

from dataclasses import dataclass

from tieout.domain.grading import Evidence, Verdict
from tieout.graders.checks.base import MAX_QUOTE, OnDeliverable, Ungradable
from tieout.graders.checks.number.claims import FAULTS, Claim
from tieout.graders.checks.number.question import Question
from tieout.graders.documents.document import Document, locate
from tieout.graders.figures import Figure, find_figures
from tieout.graders.statements.names import Name
from tieout.graders.statements.reader import DocumentStatements
from tieout.graders.statements.statement import Role, Statement

NOT_A_BAND = ". The check expects both ends of a range. To accept any figure between them, give a `tolerance`"


@dataclass
class FigureComparison:
    """One check's question, set against one deliverable."""

    check: OnDeliverable
    question: Question
    content: Document
    reading: DocumentStatements

    def verdict(self, claim: Claim) -> Verdict:
        check, question, statement = self.check, self.question, claim.statement
        is_range = len(question.ends) > 1
        if not statement:
            sought = [question.label and f"for '{question.label}'", question.when and f"in {question.when}"]
            reason = " ".join([f"{check.place} has no {'range' if is_range else 'figure'}", *filter(None, sought)])
            raise check.not_found(self.content, reason + NOT_A_BAND * is_range)
        is_right = question.is_right(statement)
        if is_right is None and not claim.fault:
            is_scale = statement.assumed_unit and not statement.figure.unit
            what = "its digits" if statement.figure.others else "its unit or sign" if is_scale else "its sign"
            raise Ungradable(f"{self.gives(statement)}, but {what} can be read two ways", self.cite(statement))
        fault = f" {claim.fault}" if claim.fault else "" if is_right else f", not {question.expected}"
        reason = self.gives(statement) + fault + NOT_A_BAND * (is_range and not statement.upper)
        if fault and not (claim.is_certain and question.label) and self.content.unread:
            raise check.not_found(self.content, reason)
        figure = None if claim.fault else question.own_figure(statement)
        return Verdict(credit=not fault, reason=reason, evidence=(self.cite(statement),), figure=figure)

    def at(self, start: int, end: int) -> Claim | None:
        """The statement of the figure that stands there. None unless exactly one does."""
        there = [each for each in self.reading.statements if _overlaps(each.figure, each.upper, start, end)]
        if len(there) > 1 and not any(each.upper and each.figure.start <= there[0].figure.start for each in there):
            return None
        if there:
            # `$57bn, plus or minus 2%` is both a figure and a range.
            statement = max(there, key=lambda each: bool(each.upper) == (len(self.question.ends) > 1))
            return Claim(statement, fault=FAULTS[Role.DENIED] if statement.role is Role.DENIED else "")
        figure = next((each for each in self.reading.passed_over if _overlaps(each, None, start, end)), None)
        return Claim(Statement(figure, Name())) if figure else None

    def passed_over(self) -> Claim | None:
        """The expected figure, where it was not read as a statement."""
        for statement in (Statement(each, Name()) for each in self.reading.passed_over):
            if self.question.is_right(statement):
                return Claim(statement, doubt="code cannot tell whether that is the figure")
        return None

    def gives(self, statement: Statement) -> str:
        """The start of a reason, such as `memo.pdf (page 2) gives a loss of $3.5m`."""
        figure = statement.figure
        sense = "a loss of " if statement.name.is_loss else "a fall of " if statement.direction < 0 else ""
        said = f"{sense if figure.number > 0 else ''}{self._written(statement)}"
        is_scaled = figure.kind == "amount" and figure.value != figure.number and not statement.upper
        if is_scaled and not next(find_figures(figure.text), figure).unit:
            said += f" (under a heading that makes it {figure.value:,.12g})"
        return f"{self.check.place_at(locate(self.content.passages, figure.start))} gives {said}"

    def cite(self, statement: Statement) -> Evidence:
        return self.check.cite(self.content, statement.figure.start, (statement.upper or statement.figure).end)

    def _written(self, statement: Statement) -> str:
        return self.content.text[statement.figure.start : (statement.upper or statement.figure).end][:MAX_QUOTE]


def _overlaps(first: Figure, last: Figure | None, start: int, end: int) -> bool:
    return first.start < end and start < (last or first).end
