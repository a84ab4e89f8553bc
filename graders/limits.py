"""The stated limits on how much of one attempt graders take in. Those on one file are in `documents.limits`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple

from tieout.domain.trajectory import Step, ToolCall

STEP_CHARACTERS = 5_000_000
"""Of one message, tool call or result, and of the final message."""
TRAJECTORY_CHARACTERS = 20_000_000
ALWAYS_KEPT = 2000
"""Of each text, even once the trajectory is over its limit."""
JUDGED_TEXT_BYTES = 30 * 2**20
"""Of all the text files that an attempt delivers."""
NUMBER = re.compile(r"\d+(?:[.,]\d{3}(?!\d))*(?:\.\d+)?")


class Cut(NamedTuple):
    """A text of the trajectory of which only the start is read."""

    step: int
    part: Literal["message", "call", "result"]

    def __str__(self) -> str:
        return (
            f"the {self.part} in step {self.step} was not read to its end, being over the limit of "
            f"{STEP_CHARACTERS:,} characters, or {TRAJECTORY_CHARACTERS:,} in a trajectory"
        )


class BoundedTrajectory:
    """An attempt's steps, with what is over a limit cut off."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.cuts: list[Cut] = []
        self._left = TRAJECTORY_CHARACTERS
        self.steps = [self._step(number, step) for number, step in enumerate(steps, 1)]

    def _step(self, number: int, step: Step) -> Step:
        if step.source != "agent":
            return step
        calls = tuple(self._call(number, call) for call in step.tool_calls)
        return step.model_copy(
            update={"message": self._kept(step.message, Cut(number, "message")), "tool_calls": calls}
        )

    def _call(self, number: int, call: ToolCall) -> ToolCall:
        command, arguments = self._kept([call.command, call.arguments], Cut(number, "call"))
        result = self._kept(call.result, Cut(number, "result"))
        return call.model_copy(update={"arguments": arguments, "command": command, "result": result})

    def _kept(self, value: Any, cut: Cut) -> Any:
        if isinstance(value, dict):
            return {key: self._kept(each, cut) for key, each in value.items()}
        if isinstance(value, list):
            return [self._kept(each, cut) for each in value]
        if not isinstance(value, str):
            return value
        kept = value[: max(min(self._left, STEP_CHARACTERS), ALWAYS_KEPT)]
        self._left -= len(kept)
        if len(kept) < len(value):
            self.cuts.append(cut)
        return kept


@dataclass
class Allowance:
    """How many numbers and characters may still be taken in. Counting is far cheaper than reading figures."""

    whole: str
    """What it is for, as in "in a data room"."""
    numbers_in_a_file: int
    numbers: int
    characters: int

    def __post_init__(self) -> None:
        self._numbers_left, self.characters_left = self.numbers, self.characters

    def refusal_for(self, text: str, length: int | None = None) -> str | None:
        """The limit that the text is over, or None, and it then counts. Give `length` where it is only a start."""
        length = len(text) if length is None else length
        if length > self.characters_left:
            return f"over the limit of {self.characters:,} characters {self.whole}"
        most = min(self.numbers_in_a_file, self._numbers_left)
        if (count := sum(1 for _ in islice(NUMBER.finditer(text), most + 1))) > most:
            limit, place = (most, "in a file") if most == self.numbers_in_a_file else (self.numbers, self.whole)
            return f"over the limit of {limit:,} numbers {place}"
        self._numbers_left -= count
        self.characters_left -= length
        return None


def for_deliverables() -> Allowance:
    return Allowance("in the deliverables", numbers_in_a_file=50_000, numbers=100_000, characters=5_000_000)


def for_workbooks() -> Allowance:
    """The allowance for delivered workbooks. It is larger, as formulas and the data room's cells are not traced."""
    return Allowance("in the workbooks", numbers_in_a_file=400_000, numbers=400_000, characters=20_000_000)


def for_a_data_room() -> Allowance:
    return Allowance("in a data room", numbers_in_a_file=500_000, numbers=2_000_000, characters=50_000_000)
