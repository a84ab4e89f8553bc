"""A grading: one assessment of an attempt, as verdicts and a score."""

from typing import Literal

from pydantic import Field

from domain.model import Model
from domain.records import Json, Record
from domain.rubric import Dimension

Status = Literal["met", "partial", "unmet", "ungraded"]
Bounds = tuple[float, float]


class Judge(Record):
    model: Model
    effort: str | None = None

    def described(self) -> Json:
        return self.model_dump(mode="json") | {"model": self.model.described()}


class Evidence(Record):
    source: str
    """A deliverable's path, `final message`, or `step N`."""
    quote: str


class Verdict(Record):
    credit: float | None = Field(ge=0, le=1)
    """None where the criterion could not be judged. For a pitfall, 1 means that the mistake was made."""
    reason: str
    evidence: tuple[Evidence, ...] = ()

    @property
    def status(self) -> Status:
        if self.credit is None:
            return "ungraded"
        return "met" if self.credit == 1 else "unmet" if self.credit == 0 else "partial"


class Score(Record):
    """Each figure is a pair of bounds, with ungraded criteria at their worst and at their best."""

    bounds: Bounds
    dimensions: dict[Dimension, Bounds]
    passed: bool | None


def exact(bounds: Bounds | None) -> float | None:
    """The value, where the bounds leave only one."""
    return bounds[0] if bounds and bounds[0] == bounds[1] else None
