"""The checks on an attempt's evidence: `read`, `used` and `traced`."""

from collections.abc import Sequence
from posixpath import basename
from typing import Annotated

from pydantic import AfterValidator, Field

from tieout.domain.grading import Evidence, Verdict
from tieout.domain.rubric import Criterion
from tieout.domain.task import Task
from tieout.domain.tracing import FAULTS, FINAL_MESSAGE, TRACED
from tieout.graders.checks.base import Check, SourcePath, Ungradable, Unmet, met, validate_source
from tieout.graders.documents.document import Part, some
from tieout.graders.record import AttemptRecord
from tieout.graders.tracing.index import rounds_to
from tieout.graders.tracing.mentions import Mention, in_parts
from tieout.graders.tracing.tracer import tracer_of


def require_trajectory(record: AttemptRecord) -> None:
    result = record.result
    if not result.steps and (result.final_message or result.files):
        raise Ungradable("the attempt has no trajectory, so nothing shows what it did. Import it with its trajectory.")


class ReadCheck(Check):
    """The agent took in the content of a file in the data room."""

    source: SourcePath
    """A file, relative to `dataroom/`."""

    def validate_for(self, task: Task) -> None:
        validate_source(self.source, task)

    def looks_at(self, record: AttemptRecord) -> tuple[Evidence, ...]:
        return (Evidence(source=f"dataroom/{self.source}", quote=""),)

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        if log := await record.room_log():
            if self.source not in log.read:
                raise Unmet(f"the data room's log shows that {self.source} was never opened")
            return Verdict(credit=1, reason=f"the data room's log shows that {self.source} was opened")
        require_trajectory(record)
        tracer = tracer_of(record)
        actions = await tracer.actions()
        for opening in (await tracer.openings()).of(self.source):
            step, verb = actions[opening.moment].name, "shows the content of" if opening.is_shown else "opens"
            return met(f"{step} {verb} {self.source}", step, opening.quote)
        refusal = (await tracer.room()).sources[self.source].refusal
        # The result of a call that named it may have been its content.
        if refusal and any(each.call.result and basename(self.source) in each.typed for each in actions):
            raise Ungradable(refusal)
        cuts = [str(cut) for cut in record.trajectory.cuts if cut.part != "message"]
        raise _unless_unread(f"nothing shows that {self.source} was read", cuts)


def _one_figure(written: str) -> str:
    if len(in_parts([Part("", written)])) != 1:
        raise ValueError(f'\'{written}\' is not one figure. Write it as the source does, such as "$1.25m" or "4.5x".')
    return written


class Used(ReadCheck):
    """A source was read, and a figure in the deliverables rests on it."""

    figure: Annotated[str, AfterValidator(_one_figure)] | None = None
    """The figure that must have been used, such as `$1.25m`. With none, any figure of the source will do."""

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        opened = (await super().assess(criterion, record)).evidence
        room, traced = await tracer_of(record).room(), await tracer_of(record).traced()
        refusal = room.sources[self.source].refusal
        if refusal and self.figure:
            raise Ungradable(refusal)
        wanted = in_parts([Part("", self.figure)])[0] if self.figure else None
        held = (each for each, path in room.index.entries if wanted and path == self.source and rounds_to(each, wanted))
        if not (there := next(held, None)) and wanted:
            raise Ungradable(f"{self.source} does not hold {self.figure}. Mend this check's `figure`.")
        for (source, figure), (place, text) in traced.uses.items():
            if source == self.source and (not wanted or (figure and rounds_to(figure, wanted))):
                origin = f"{figure.text} in {source} {figure.locator}".strip() if figure else source
                evidence = Evidence(quote=text, **dict(place)), self._cite(figure), *opened
                return Verdict(credit=1, reason=f"{text} in {place} rests on {origin}", evidence=evidence)
        reason = f"{self.source} was opened, but nothing delivered rests on {f'its {self.figure}' if wanted else 'it'}"
        unread = [*filter(None, [refusal, traced.unsettled]), *traced.unread_deliverables.values()]
        raise _unless_unread(reason, unread, *opened, self._cite(there))

    def _cite(self, figure: Mention | None) -> Evidence:
        source = f"dataroom/{self.source}"
        if not figure:
            return Evidence(source=source, quote="")
        return Evidence(source=source, quote=figure.text, locator=figure.locator, start=figure.start)


class TracedCheck(Check):
    """Enough of the figures in the deliverables can be traced to where they came from."""

    at_least: float = Field(gt=0, le=1)
    """The share that must be traced, above 0 and at most 1."""

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        traced = await tracer_of(record).traced()
        tracing = traced.tracing
        share, faults = tracing.summary.traced_share, [each for each in tracing.figures if each.status in FAULTS]
        if share is None:
            raise _unless_unread(
                f"the deliverables hold no figure{' but assumptions' * bool(tracing.figures)}", tracing.summary.unread
            )
        count = sum(each.status in TRACED for each in tracing.figures)
        reason = f"{count} of {count + len(faults)} figures are traced"
        if share < self.at_least and tracing.summary.unread:
            raise _unless_unread(reason, tracing.summary.unread)
        # Otherwise a memo could be padded until it is left out, and its invented figures with it.
        if unread := [why for path, why in traced.unread_deliverables.items() if not record.is_scratch(path)]:
            raise _unless_unread(reason, unread)
        for status in FAULTS:
            if texts := [each.text for each in faults if each.status == status]:
                reason += f". {status.capitalize()}: {some(texts)}"
        return Verdict(
            credit=share >= self.at_least,
            reason=reason,
            evidence=tuple(Evidence(quote=each.text, start=each.start, **dict(each.place)) for each in faults[:10]),
        )

    def looks_at(self, record: AttemptRecord) -> tuple[Evidence, ...]:
        return tuple(Evidence(source=each, quote="") for each in [*record.result.files, FINAL_MESSAGE][:10])


def _unless_unread(reason: str, unread: Sequence[str], *evidence: Evidence) -> Exception:
    return Ungradable(f"{reason}, but {some(unread, 3)}", *evidence) if unread else Unmet(reason, *evidence)
