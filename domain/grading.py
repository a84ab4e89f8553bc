"""A grading: one assessment of an attempt, as verdicts and a score."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from tieout.domain.model import Model, as_list
from tieout.domain.records import Json, Record, digest
from tieout.domain.rubric import Dimension

Status = Literal["met", "partial", "unmet", "ungraded"]
Bounds = tuple[float, float]
NONE_ACCEPTED, NONE_SUBMITTED = "no submission was accepted", "nothing was submitted"
"""The reason of every verdict on an attempt that had to submit, and did not."""


class IfUnsure(Record):
    """Who decides a criterion on which the judge is unsure."""

    model: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """A stronger model, or a list of them, whose votes alone then count. By default, the judge's own."""
    votes: PositiveInt = 1
    """How many votes each of them gives in all."""


class JudgeSettings(Record):
    effort: str | None = None
    """The reasoning effort. By default, the model's own."""
    votes: PositiveInt = 1
    """How many times each model is asked. The verdict is the median of all votes."""
    batch: PositiveInt = 1
    """How many criteria go into one question. Published tests on trajectories found large batches less accurate."""
    seconds: PositiveFloat = 900
    """The longest wait for one reply."""
    vision: bool | None = None
    """Whether the judge is shown images and pages with no text. By default, litellm's table decides."""
    tracing: bool = False
    """Whether its first model settles the labels that tracing's rules cannot, in one call for each attempt."""
    if_unsure: IfUnsure | None = None
    """More votes or a stronger model, only where a vote is partial or says that it is unsure, or votes differ."""


class Judge(JudgeSettings):
    models: dict[str, Model]
    """By the names that the sweep gives them. Several make a panel. Those of `if_unsure` come last."""

    def described(self) -> Json:
        unset = {name for name in ("tracing", "if_unsure") if not getattr(self, name)}
        settings = self.model_dump(mode="json", exclude=unset)
        return settings | {"models": {name: each.described() for name, each in self.models.items()}}

    @property
    def tracing_version(self) -> str | None:
        """A digest of all that its rulings on labels depend on. None where it is not asked for any."""
        return digest(next(iter(self.models.values())).version, self.effort) if self.tracing else None


class Evidence(Record):
    source: str
    """A deliverable's path, `final message`, or `step N`."""
    quote: str
    locator: str = ""
    """The cell, page, slide, paragraph, row or line."""
    start: int | None = Field(default=None, exclude_if=lambda start: start is None)
    """Where the quote begins in the text of that place, which may hold the same words twice."""


class Vote(Record):
    judge: str
    credit: float = Field(ge=0, le=1)
    reason: str
    evidence: tuple[Evidence, ...] = ()
    figure: float | None = Field(default=None, exclude=True)
    """The agent's own figure, where the judge was asked to find it. It is stored with the verdict."""
    unsure: bool = Field(default=False, exclude_if=lambda unsure: not unsure)
    """By the judge's own account. It is asked only under `if_unsure`."""


class Verdict(Record):
    credit: float | None = Field(ge=0, le=1)
    """None where the criterion could not be judged. For a pitfall, 1 means that the mistake was made."""
    reason: str
    evidence: tuple[Evidence, ...] = ()
    votes: tuple[Vote, ...] = ()
    """What each judge said. An ungraded verdict keeps those that came in, so that they are not paid for twice."""
    figure: float | None = None
    """The agent's own figure, right or wrong, in the unit of the expected one."""
    metrics: dict[str, float] = {}
    """Named numbers that came with it, such as a verifier's rewards."""

    @property
    def status(self) -> Status:
        return status_of(self.credit)

    @property
    def is_disputed(self) -> bool:
        return len({vote.credit for vote in self.votes}) > 1


class Label(Record):
    """A person's verdict. The newest on a criterion overrides the grader's, and erases nothing."""

    criterion: str
    person: str
    credit: float = Field(ge=0, le=1)
    reason: str
    sampled: bool = False
    """It was given on a verdict that had been drawn at random, so it may correct the score."""

    @property
    def status(self) -> Status:
        return status_of(self.credit)


class WithdrawnLabel(Label):
    """A label that no longer counts."""

    withdrawn: datetime
    withdrawal_reason: str


class Score(Record):
    """What a grading's verdicts come to.

    Each figure is a pair of bounds, with ungraded criteria at their worst and at their best.
    """

    bounds: Bounds
    dimensions: dict[Dimension, Bounds]
    passed: bool | None
    metrics: dict[str, float | None] = {}
    """Named numbers beside the score, from verdicts and from the scoring policy."""
    policy_fault: str | None = Field(default=None, exclude_if=lambda fault: fault is None)
    """Why the scoring policy gave no score. The bounds are then 0 and 1."""


def status_of(credit: float | None) -> Status:
    if credit is None:
        return "ungraded"
    return "met" if credit == 1 else "unmet" if credit == 0 else "partial"


def exact(bounds: Bounds | None) -> float | None:
    """The value, where the bounds leave only one."""
    return bounds[0] if bounds and bounds[0] == bounds[1] else None
