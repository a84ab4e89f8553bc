"""What keeps a reply's tool calls from being run: too many of them, broken arguments, or the same ones again."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from tieout.adapters.gateway.protocols.base import load_json
from tieout.adapters.harnesses.base import HarnessCrashed
from tieout.adapters.harnesses.function_calling.options import ToolsOptions
from tieout.adapters.harnesses.function_calling.toolbox import SUBMIT
from tieout.domain.trajectory import ToolCall

REFUSED_FROM, ENDED_AT = 4, 8
"""Replies in a row with the same calls."""
REPEATED = (
    "Error: this was not run, since you have made the same calls {times} times in a row. "
    "Try something else, work from what you already have, or give your answer."
)
MALFORMED = (
    "Your last reply was discarded, and nothing in it was run. "
    "Send it again, with each call's arguments as a JSON object."
)


class ToolRequest(NamedTuple):
    call: ToolCall
    written: str
    """Its arguments as the model wrote them."""


class Guards:
    """Applies the agent's options to each reply's tool calls, before any is run."""

    def __init__(self, options: ToolsOptions) -> None:
        self._options = options
        self._malformed = 0
        self._last: str | None = None
        self._times = 0

    def check_count(self, requests: Sequence[ToolRequest]) -> None:
        """Raises HarnessCrashed."""
        if (most := self._options.max_calls_per_reply) and len(requests) > most:
            raise HarnessCrashed(f"the model made {len(requests)} tool calls in one reply, and may make {most}")

    def discards(self, requests: Sequence[ToolRequest]) -> bool:
        """Raises HarnessCrashed. A broken submission is left to the data room, where it uses up a try."""
        most = self._options.max_malformed_replies
        if most is None or all(each.call.name == SUBMIT or _is_object(each.written) for each in requests):
            return False
        self._malformed += 1
        if self._malformed > most:
            raise HarnessCrashed(f"the model wrote malformed tool calls in {self._malformed} replies")
        return True

    def refusal(self, requests: Sequence[ToolRequest]) -> str | None:
        """What to answer each call with, other than a submission, in place of running it. Raises HarnessCrashed."""
        batch = [(each.call.name, each.call.arguments) for each in requests if each.call.name != SUBMIT]
        calls = json.dumps(batch, sort_keys=True) if batch and self._options.stop_repeats else None
        self._times = self._times + 1 if calls and calls == self._last else 1
        self._last = calls
        if self._times >= ENDED_AT:
            raise HarnessCrashed(f"the model made the same tool calls {self._times} times in a row")
        return REPEATED.format(times=self._times) if self._times >= REFUSED_FROM else None


def _is_object(written: str) -> bool:
    try:
        return isinstance(load_json(written.strip() or "{}"), dict)
    except (ValueError, RecursionError):
        return False
