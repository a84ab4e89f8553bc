"""The check `submitted`."""

from domain.grading import Verdict
from domain.records import Json
from domain.rubric import Criterion
from graders.answer import accepted_submission, answer_in
from graders.checks.base import Check, Unmet
from graders.record import AttemptRecord
from graders.schemas import misfit


class Submitted(Check):
    fits: Json | None = None
    """A JSON Schema, for imported answers, which no data room has tested."""

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        if (submission := await accepted_submission(record)) is None:
            raise Unmet("no submission was accepted")
        if self.fits and (fault := misfit(answer_in(submission), self.fits)):
            raise Unmet(f"the submission does not fit the schema {fault}")
        return Verdict(credit=1, reason="a submission was accepted")
