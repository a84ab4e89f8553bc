"""A trajectory: an attempt's steps, in the same shape whatever harness and protocol made them."""

from datetime import datetime
from typing import Literal

from tieout.domain.records import Json, Record

MAIN = "main"
"""The thread on which the agent was given its task. Sub-agents and side calls have threads of their own."""

Purpose = Literal["work", "compaction", "auxiliary"]
ToolKind = Literal["shell", "read", "write", "search", "web", "agent", "code", "other"]


class Thread(Record):
    """Where a call belongs, by the harness's own account."""

    name: str = MAIN
    purpose: Purpose = "work"

    @property
    def is_turn(self) -> bool:
        return self.name == MAIN and self.purpose == "work"


MAIN_THREAD = Thread()
IMPORTED_TOTAL = Thread(name="imported", purpose="auxiliary")
"""The thread of the call that holds what an import's source gives only as a total. It is no turn."""
IN_BATCH = Thread(name="batch")
"""The thread of a judge's calls that went through a batch API."""


class ToolCall(Record):
    id: str
    name: str
    arguments: Json
    kind: ToolKind = "other"
    """The common name for what the tool does, by which graders know it under any harness."""
    command: str | None = None
    """For a shell call, the line that was run."""
    parent: str | None = None
    """The id of the `code` call that made this one."""
    result: str | None = None
    """None where no result was ever seen."""


class Step(Record):
    source: Literal["system", "user", "agent"]
    message: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    thread: Thread = Thread()
    call: str | None = None
    """The id of the call whose reply this step is."""
    time: datetime

    @property
    def is_turn(self) -> bool:
        """Whether it is a reply of the agent's on its main thread."""
        return self.source == "agent" and self.thread.is_turn
