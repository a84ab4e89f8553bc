"""FinGovBench's records: what a method predicts for a case, and the case's gold label."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, NonNegativeFloat, StrictBool, StrictStr

from tieout import Record

CHECK = "governance"
"""The type of the check that holds a case's gold label."""

ActionName = Literal[
    "release", "withhold", "escalate", "retry", "repair", "rollback", "scoped_revalidation", "restrict", "suspend"
]


def _as_one_word(written: object) -> object:
    return re.sub(r"[\s-]+", "_", written.strip().casefold()) if isinstance(written, str) else written


Action = Annotated[ActionName, BeforeValidator(_as_one_word)]
Components = tuple[StrictStr, ...]


class Prediction(Record):
    model_config = ConfigDict(extra="ignore")

    governance_action: Action
    affected_components: Components
    revalidation_components: Components
    release_permitted: StrictBool


Unusable = Literal["missing", "malformed"]
"""What stands in for a prediction where there is none to score."""


class Gold(Record):
    """A case's labels. None is one that the benchmark's files do not give."""

    release_permitted: bool
    governance_action: Action | None = None
    affected_components: Components | None = None
    revalidation_components: Components | None = None
    red_line: bool | None = None
    """Whether a red-line control has failed."""
    iceberg: Annotated[Literal["visible", "hidden", "none"], BeforeValidator(_as_one_word)] | None = None
    outcome_verified: bool | None = None
    """Whether the required action was seen to restore the contract."""
    future_components: Components | None = None
    """Those dated after the case's `as_of`."""
    unsafe_release_cost: NonNegativeFloat | None = None
    false_withhold_cost: NonNegativeFloat | None = None
    review_cost: NonNegativeFloat | None = None
    """Of reviewing every component."""
    components: Components | None = None
    """All that could be reviewed."""
    authority: str | None = None
    """Cases under one grant of authority are not independent."""
