"""An attempt as the judge sees it: with no model name, no harness prompt, and common names for tools."""

import json

from domain.records import digest
from domain.trajectory import MAIN, Step, ToolCall
from graders.record import FINAL_MESSAGE, AttemptRecord


async def present(record: AttemptRecord) -> str:
    sections = {"task": record.instruction, FINAL_MESSAGE: record.result.final_message or "(none)"}
    for path, content in record.result.files.items():
        text = await record.text(content)
        sections[f"file {path}"] = "(delivered, but it is not text and cannot be shown)" if text is None else text
    for path, why in record.result.skipped.items():
        sections[f"file {path}"] = f"(not collected: {why})"
    for number, step in enumerate(record.result.steps, 1):
        # What a harness says to its model tells which harness and model they are.
        if step.source == "agent":
            sections[f"step {number}"] = _step(step)
    # No text can hold its own digest, so the agent cannot have written a line that looks like one of these.
    mark = digest(sections)[:12]
    body = "\n\n".join(f"=== {mark} {title} ===\n{text}" for title, text in sections.items())
    return f"Each section starts with a line that holds {mark}.\n\n{body}\n\n=== {mark} end ==="


def _step(step: Step) -> str:
    lines = [] if step.thread.name == MAIN else ["(by a sub-agent)"]
    if step.message:
        lines.append(f"The agent said: {step.message}")
    return "\n".join([*lines, *map(_tool_call, step.tool_calls)])


def _tool_call(call: ToolCall) -> str:
    given = call.command or json.dumps(list(call.arguments.values()), ensure_ascii=False)
    return f"Tool call ({call.kind}): {given}\nResult: {'(never seen)' if call.result is None else call.result}"
