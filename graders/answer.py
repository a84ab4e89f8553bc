"""The answer that an attempt handed in."""

import re
from typing import Any

from tieout.domain.strict_json import parse_strictly
from tieout.graders.artifacts import ARTIFACT_READERS
from tieout.graders.record import AttemptRecord


def had_nowhere_to_submit(record: AttemptRecord) -> bool:
    """Whether it was imported, or its task is a plain one. Either data room leaves an artifact, even if unused."""
    return not record.result.artifacts


async def accepted_submission(record: AttemptRecord) -> str | None:
    """The answer that our served data room accepted, or the task's own. With neither, the final message."""
    if log := await record.room_log():
        return log.submission
    if had_nowhere_to_submit(record):
        return record.result.final_message.strip() or None
    found = [await reader().submission(record) for reader in ARTIFACT_READERS.load_all()]
    return next(filter(None, found), None)


def answer_in(text: str) -> Any:
    """The text's value if it is JSON, or else the text itself."""
    try:
        return parse_json(text)
    except ValueError:
        return text


def parse_json(text: str) -> Any:
    """Parses strict JSON, which may be in one code fence. Raises ValueError."""
    fenced = re.fullmatch(r"```[^\n]*\n(.*)```", text.strip(), re.DOTALL)
    return parse_strictly(fenced[1] if fenced else text)
