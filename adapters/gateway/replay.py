"""Hands a provider back what it gave: signatures, reasoning, phases and the order of blocks.

Harnesses and translations lose these. The gateway has seen every reply, so it finds each one again in the history
that is about to be sent, and puts the provider's own blocks in its place.
"""

import json
import re
from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from tieout.adapters.gateway.histories import HISTORIES, Block, History
from tieout.adapters.gateway.protocols.base import Format
from tieout.domain.records import Json, digest
from tieout.domain.repeats import IncrementalMap

Turn = list[Block]

STALE_THINKING = re.compile(r"Invalid `signature` in `thinking` block|bound to a different conversation")
PLAIN_ORDER = ["text", "call"]


class ProviderTurn(NamedTuple):
    turn: Turn
    follows: list[Json]
    """The last message before it, which tells like replies apart."""


class SentTurn:
    """A turn of the model's as a history has it, with all that has been worked out about it."""

    def __init__(self, history: History, messages: list[Json]) -> None:
        self.turn = history.turn(messages)
        self.keys = _keys(self.turn)
        self._history = history
        self._restored: tuple[ProviderTurn | None, Turn] = None, self.turn

    def restored(self, given: ProviderTurn) -> Turn:
        if self._restored[0] is not given:
            self._restored = given, _restored(self._history, given.turn, self.turn)
        return self._restored[1]


class Replay:
    """Keeps the replies of one try or one grading, and restores them in later requests."""

    def __init__(self) -> None:
        self._replies: dict[Hashable, list[ProviderTurn]] = defaultdict(list)
        self._has_work = False
        """Whether any of them has something to hand back."""
        self._stale: dict[str, set[object]] = defaultdict(set)
        """By a request's system prompt and tools, the signatures that the provider no longer takes with them."""
        self._sent_turns = {api: IncrementalMap(partial(SentTurn, history)) for api, history in HISTORIES.items()}

    def remember(self, api: Format, request: Json, body: Json) -> None:
        history = HISTORIES[api]
        turn = history.turn(history.reply(body))
        kinds = [block.kind for block in turn]
        is_plain = {*kinds} <= {*PLAIN_ORDER} and kinds == sorted(kinds, key=PLAIN_ORDER.index)
        self._has_work |= not is_plain or any(block.signature for block in turn)
        # A plain one is kept too, or it would be taken for an earlier reply with the same words or calls.
        for key in _keys(turn):
            self._replies[api, key].append(ProviderTurn(turn, request.get(history.key, [])[-1:]))

    def restore(self, api: Format, request: Json) -> Json:
        if not self._has_work:
            return request
        history, stale = HISTORIES[api], self._stale.get(_frame(request), ()) if self._stale else ()
        runs, unused = history.split(request), dict[Hashable, list[ProviderTurn]]()
        places = [index for index, (is_models, _) in enumerate(runs) if is_models]
        sent_turns = self._sent_turns[api]([runs[index][1] for index in places])
        # From the end, since it is the oldest of several like replies that a shortened history has dropped.
        for index, sent in zip(reversed(places), reversed(sent_turns), strict=True):
            turn = sent.turn
            key = next(((api, key) for key in sent.keys if (api, key) in self._replies), None)
            if key and key not in unused:
                unused[key] = self._replies[key][::-1]
            if key and (left := unused[key]):
                follows = runs[index - 1][1][-1:]
                place = 0 if len(left) == 1 else next((n for n, each in enumerate(left) if each.follows == follows), 0)
                turn = sent.restored(left.pop(place))
            if stale:
                turn = [block for block in turn if block.kind != "reasoning" or block.signature not in stale]
            if turn != sent.turn:
                runs[index] = True, history.messages(turn) if turn else []
        return request | {history.key: [message for _, messages in runs for message in messages]} if runs else request

    def drop_stale(self, api: Format, request: Json, refusal: str) -> bool:
        """Whether the refusal is of thinking that will be left out from now on, so that the request can go again.

        Newer Claude models bind thinking to all that came before it. Once a harness has changed its tools or
        shortened its history, the block that they name and all later ones are void.
        """
        if not STALE_THINKING.search(refusal):
            return False
        history, named = HISTORIES[api], re.search(r"messages\.(\d+)\.content", refusal)
        # A router counts the messages of its own translation.
        for first in (int(named[1]) if named and api != "chat" else 0, 0):
            blocks = history.turn(list(filter(history.is_models, request[history.key][first:])))
            if signatures := {block.signature for block in blocks if block.kind == "reasoning"}:
                is_new = bool(signatures - self._stale[_frame(request)])
                self._stale[_frame(request)] |= signatures
                return is_new
        return False


def _frame(request: Json) -> str:
    return digest([request.get(key) for key in ("system", "tools", "toolConfig")])


def _keys(turn: Turn) -> list[Hashable]:
    """What a turn is known by, the surest first. Not every protocol gives its calls ids."""
    if not (calls := [block for block in turn if block.kind == "call"]):
        return [("text", _text(turn))]
    if all(call.id for call in calls):
        return [("ids", *(call.id for call in calls)), ("calls", _as_text(calls))]
    return [("calls", _as_text(calls))]


def _as_text(calls: Turn) -> str:
    return json.dumps([call.content for call in calls], sort_keys=True)


def _text(turn: Turn) -> str:
    """Translations join texts in their own ways, and harnesses trim them."""
    return "".join("".join(str(block.content).split()) for block in turn if block.kind == "text")


def _restored(history: History, given: Turn, sent: Turn) -> Turn:
    """The provider's blocks in the provider's order, with whatever the harness has rewritten as it now stands."""
    wanted, present = ([(block.kind, block.signature) for block in turn] for turn in (given, sent))
    if any(present[start : start + len(wanted)] == wanted for start in range(len(present))):
        return sent
    calls = (block.raw for block in sent if block.kind == "call")
    turn = [each._replace(raw=history.signed(each.raw, next(calls))) if each.kind == "call" else each for each in given]
    if _text(sent) in _text(given):
        return turn
    place = next(index for index, block in enumerate(turn) if block.kind in ("text", "call"))
    rest = [block for block in turn[place:] if block.kind != "text"]
    return [*turn[:place], *(block for block in sent if block.kind == "text"), *rest]
