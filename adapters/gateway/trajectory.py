"""Builds a trajectory from calls, as they pass the gateway."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from tieout.adapters.gateway.protocols.base import Input
from tieout.domain.call import Call, Reply
from tieout.domain.repeats import common_start
from tieout.domain.trajectory import Step, Thread


class TrajectoryBuilder:
    """Turns requests and replies into steps.

    Every request repeats its history, so only what is new in it becomes steps.

    The agent's own messages are taken from replies alone, never from a history, which the sandbox could rewrite.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._last_request: dict[str, Sequence[Input]] = {}
        self._answered: set[str] = set()
        self._awaiting_result: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)

    def add_request(self, thread: Thread, inputs: Sequence[Input], time: datetime | None = None) -> None:
        """`time` is for a call that is read from the store, as it is in `add_reply`."""
        time = time or datetime.now(UTC)
        last_reply = next((index for index in reversed(range(len(inputs))) if inputs[index].source == "agent"), -1)
        follows_reply = thread.name in self._answered
        self._answered.discard(thread.name)
        last = self._last_request.get(thread.name, ())
        start = min(common_start(last, inputs), last_reply + 1)
        counts, last_counts = Counter[Input](), Counter(last[start:])
        for index, each in enumerate(inputs[start:], start):
            counts[each] += 1
            unseen = counts[each] > last_counts[each]
            # Once a history is shortened, counting misses a message that repeats one which was dropped.
            said_again = follows_reply and index > last_reply and (last_reply >= 0 or index == len(inputs) - 1)
            if each.source == "tool":
                if index > last_reply or (unseen and each.tool_call not in _results_after(inputs, last_reply)):
                    self._add_result(thread, each, is_newest=index > last_reply)
            elif each.source != "agent" and (unseen or said_again):
                self.steps.append(Step(source=each.source, message=each.text, thread=thread, time=time))
        self._last_request[thread.name] = inputs

    def add_reply(self, call: Call, reply: Reply, time: datetime | None = None) -> None:
        for position, tool_call in enumerate(reply.tool_calls):
            if tool_call.result is None:
                key = tool_call.name if call.api == "gemini" and not tool_call.id else tool_call.id
                self._awaiting_result[call.thread.name, key].append((len(self.steps), position))
        self._answered.add(call.thread.name)
        self.steps.append(
            Step(
                source="agent",
                message=reply.message,
                reasoning=reply.reasoning,
                tool_calls=reply.tool_calls,
                thread=call.thread,
                call=call.id,
                time=time or datetime.now(UTC),
            )
        )

    def _add_result(self, thread: Thread, result: Input, is_newest: bool) -> None:
        """A call to which Gemini gave no id is known by its tool, whatever id the harness has made up for it."""
        keys = (result.tool_call, result.tool) if is_newest and result.tool else (result.tool_call,)
        if waiting := next(filter(None, (self._awaiting_result.get((thread.name, key)) for key in keys)), None):
            index, position = waiting.pop(0)
            tool_calls = list(self.steps[index].tool_calls)
            tool_calls[position] = tool_calls[position].model_copy(update={"result": result.text})
            self.steps[index] = self.steps[index].model_copy(update={"tool_calls": tuple(tool_calls)})


def _results_after(inputs: Sequence[Input], index: int) -> set[str]:
    """Some servers give every tool call the same id. The newest result then belongs to the newest call."""
    return {each.tool_call for each in inputs[index + 1 :] if each.source == "tool"}
