"""The answer of an imported attempt that handed it in through a tool."""

import json
from dataclasses import replace

from tieout.adapters.harnesses.function_calling.toolbox import SUBMIT
from tieout.adapters.interchange.imported import Imported
from tieout.domain.dataroom import ServedDataroom


def with_submission(attempt: Imported, room: ServedDataroom | None) -> Imported:
    """Makes its last `submit_answer` call the final message, as a served data room would have.

    Only a task with such a room asks for a submission. In any other, what the agent said after the call stands.
    """
    turns = [step for step in attempt.result.steps if step.is_turn]
    calls = [call for step in turns[0 if room else -1 :] for call in step.tool_calls]
    # An MCP server's tools have its name before their own.
    submissions = [call.arguments for call in calls if call.name.rpartition("__")[2] == SUBMIT and call.arguments]
    if attempt.is_export or not submissions:
        return attempt
    last, has_schema = submissions[-1], room is not None and room.submission_schema is not None
    is_text = not has_schema and list(last) == ["answer"] and isinstance(last["answer"], str)
    message = last["answer"] if is_text else json.dumps(last, ensure_ascii=False)
    return replace(attempt, result=attempt.result.model_copy(update={"final_message": message}))
