"""The check `governance`: whether a FinGovBench prediction closes the loop."""

import json
import re
from contextlib import suppress

from pydantic import ValidationError

from tieout import AttemptRecord, CheckVerdict, Criterion, Evidence, OnDeliverable, Unmet
from tieout.graders.checks.base import MAX_QUOTE
from tieout.graders.judge.model import complaint
from tieout.suites.fingovbench.labels import Gold, Prediction, Unusable
from tieout.suites.fingovbench.metrics import faults

MAX_OBJECTS = 100
NO_PREDICTION = "no_prediction"
"""The only metric. A mean of unsafe releases would leave out the cases that an agent skipped, and flatter it."""


class Governance(OnDeliverable):
    gold: Gold

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> CheckVerdict:
        text = ""
        try:
            text = (await self.target(record)).strip()
            prediction = _last_prediction(text) or Prediction.model_validate(await self.value(record))
        except (Unmet, ValidationError) as error:
            return CheckVerdict(
                credit=0,
                reason=f"the prediction is malformed: {complaint(error)}" if text else "the prediction is missing",
                evidence=(Evidence(source=self.source, quote=text[:MAX_QUOTE]),) if text else (),
                metrics={NO_PREDICTION: 1},
            )
        found = faults(self.gold, prediction)
        return CheckVerdict(
            credit=0 if found else 1,
            reason="; ".join(found) or "the release decision and action are right, and path and scope are covered",
            evidence=(Evidence(source=self.source, quote=prediction.model_dump_json()),),
            metrics={NO_PREDICTION: 0},
        )


def _last_prediction(text: str) -> Prediction | None:
    """The last prediction in the text. A model may quote the case, or write a draft, before it answers."""
    for opening in reversed([*re.finditer(r'\{\s*"', text)][-MAX_OBJECTS:]):
        with suppress(ValueError, RecursionError):
            return Prediction.model_validate(json.JSONDecoder().raw_decode(text, opening.start())[0])
    return None


def prediction_in(verdict: CheckVerdict) -> Prediction | Unusable:
    """The prediction that this check read."""
    if verdict.metrics[NO_PREDICTION]:
        return "malformed" if any(each.quote for each in verdict.evidence) else "missing"
    return Prediction.model_validate_json(verdict.evidence[0].quote)
