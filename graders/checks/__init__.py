"""Checks: criteria that code can decide."""

from tieout.domain.plugins import Registry
from tieout.domain.records import Json
from tieout.graders.checks.base import Check

BUILT_IN = {
    "number": "tieout.graders.checks.number.check:Number",
    "contains": "tieout.graders.checks.text:Contains",
    "file": "tieout.graders.checks.text:File",
    "ran": "tieout.graders.checks.ran:Ran",
    "read": "tieout.graders.checks.evidence:ReadCheck",
    "used": "tieout.graders.checks.evidence:Used",
    "traced": "tieout.graders.checks.evidence:TracedCheck",
    "cell": "tieout.graders.checks.cell:CellCheck",
    "workbook": "tieout.graders.checks.workbook:Workbook",
    "schema": "tieout.graders.checks.structure:Schema",
    "set": "tieout.graders.checks.structure:Set",
    "script": "tieout.graders.checks.script:Script",
    "verifier": "tieout.graders.checks.verifier:Reward",
    "submitted": "tieout.graders.checks.structure:Submitted",
}
CHECKS = Registry("check", "tieout.checks", Check, BUILT_IN)


def load_check(written: Json) -> Check:
    check: Check = CHECKS.configured(written)
    return check
