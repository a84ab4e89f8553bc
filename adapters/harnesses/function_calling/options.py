"""The keys that the `tools` harness adds to an agent. With none of them, it is a plain loop."""

from pydantic import Field, NonNegativeInt, PositiveInt

from tieout.domain.records import Record


class ToolsOptions(Record):
    compact_at: float | None = Field(default=None, gt=0, lt=1)
    """The share of the model's context window, such as 0.85, at which older messages are replaced by a summary."""
    recent_messages: PositiveInt = 12
    """How many of the newest messages a summary leaves as they are."""
    stop_repeats: bool = False
    """Refuse the same tool calls from their fourth reply in a row, and end the attempt at the eighth."""
    max_calls_per_reply: PositiveInt | None = None
    """A reply with more tool calls ends the attempt, and none of them is run."""
    max_malformed_replies: NonNegativeInt | None = None
    """Discard a reply whose calls' arguments are not JSON objects, and end the attempt after more than this many."""
    strict_submission: bool = False
    """Reject a submission that is not its reply's only call, or that cites a reference or file which it never had."""
    reader: bool = False
    """Have the tool `read` return a model's answer to its query, in place of the documents' text."""
    toolset: str | None = None
    """What carries out the task's tools in place of the served data room, such as `ile_service`."""
