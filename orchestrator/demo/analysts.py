"""The demo's scripted analysts.

Each follows a shell script, one paragraph a turn: the careful one follows the task's reference solution. The
commands really run, and the final message is the conclusion that the last of them printed.
"""

import re
from pathlib import Path

from adapters.scripted.conversation import Conversation
from domain.call import Reply

TASKS = Path(__file__).with_name("tasks")
CARELESS = Path(__file__).with_name("careless")


def play_analyst(conversation: Conversation) -> Reply:
    task = next(path.parent for path in TASKS.glob("*/instruction.md") if path.read_text().strip() in conversation.text)
    is_careful = conversation.request["model"] == "careful"
    script = task / "solution/solve.sh" if is_careful else CARELESS / f"{task.name}.sh"
    paragraphs = script.read_text().removeprefix("#!/bin/sh\n").strip().split("\n\n")
    if conversation.turn < len(paragraphs):
        thought, _, command = paragraphs[conversation.turn].partition("\n")
        return conversation.run(command, thought.removeprefix("# "))
    printed = re.findall(r"^Conclusion: (.*)", conversation.text, re.MULTILINE)
    return conversation.finish(printed[-1] if printed else "My calculation failed, so I have no conclusion.")
