"""The calls of one try, or of one grading: limited, retried, priced and recorded."""

import asyncio
import random
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import structlog

from adapters.gateway.exchange import NOTHING_USED, Answer, Failure
from adapters.gateway.protocols import PROTOCOLS
from adapters.gateway.protocols.base import ModelProtocol, links_to_media
from adapters.gateway.trajectory import TrajectoryBuilder
from adapters.gateway.upstream import Upstream
from domain.agent import Limits
from domain.call import Call, CallFailed, CallLog, CallStatus, Reply
from domain.outcome import Outcome
from domain.records import Json
from domain.trajectory import MAIN, MAIN_THREAD, Thread
from domain.usage import Usage

LONGEST_BACK_OFF = 60
LONGEST_RETRY_AFTER = 600

log = structlog.get_logger()


class Stop(NamedTuple):
    outcome: Outcome
    reason: str


class InvalidRequest(Exception):
    """A request that is not in its protocol's shape. It is the harness's fault, and never reaches a provider."""


class Gateway:
    def __init__(
        self,
        upstream: Upstream,
        calls: CallLog,
        *,
        retries: int,
        limits: Limits,
        web_search: bool = False,
        has_budget: bool = False,
    ) -> None:
        self.trajectory = TrajectoryBuilder()
        self.stop: Stop | None = None
        """Why the gateway takes no more calls, where that was its own decision."""
        self.stopped = asyncio.Event()
        self.requests = 0
        self.lost_seconds = 0.0
        """Time that went on the provider's faults or on our own start-up, and is not the agent's."""
        self.denied = False
        """Another try on this model would end the same way."""
        self._upstream = upstream
        self._calls = calls
        self._retries = retries
        self._limits = limits
        self._web_search = web_search
        self._must_know_cost = has_budget or bool(limits.usd)
        self._turns = 0
        self._spent = 0.0
        self._last_failure: dict[str, CallFailed] = {}
        self._in_flight: set[asyncio.Task[tuple[Call, Answer]]] = set()

    async def call(
        self, protocol: ModelProtocol, request: Json, thread: Thread, headers: Mapping[str, str]
    ) -> tuple[Call, Answer]:
        """Raises CallFailed or InvalidRequest. A call that is under way outlives its caller, to be paid for."""
        if not self._web_search and links_to_media(request):
            raise InvalidRequest("web search is off, so images and files must be sent inline, not by URL")
        try:
            removed = protocol.remove_provider_tools(request, keep_search=self._web_search)
            self._address(protocol, request)
            self.trajectory.add_request(thread, list(protocol.inputs(request)))
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise InvalidRequest(f"this is not a valid {protocol.api} request: {error!r}") from None
        self.requests += 1
        task = asyncio.create_task(self._call(protocol, request, thread, headers, tuple(removed)))
        self._in_flight.add(task)
        task.add_done_callback(self._settled)
        return await asyncio.shield(task)

    async def ask(
        self, messages: Sequence[Json], *, thread: Thread = MAIN_THREAD, settings: Json | None = None
    ) -> tuple[Call, Reply]:
        request = {"messages": list(messages), **(settings or {})}
        call, answer = await self.call(PROTOCOLS["chat"], request, thread, {})
        return call, answer.reply.model_copy(update={"as_message": answer.body["choices"][0]["message"]})

    async def close(self, wait_seconds: float) -> None:
        """Takes no more calls, and waits for those in flight so that their cost is known."""
        self.stopped.set()
        if self._in_flight:
            _, stalled = await asyncio.wait(self._in_flight, timeout=wait_seconds)
            for task in stalled:
                task.cancel()
                self._stop(Outcome.ERROR, "the provider never answered a call")

    @property
    def rejection(self) -> str | None:
        """A request that the provider rejected, and from which the harness did not recover."""
        rejected = (each for each in self._last_failure.values() if each.status is CallStatus.REJECTED)
        return next(map(str, rejected), None)

    @property
    def has_replied(self) -> bool:
        return any(step.source == "agent" for step in self.trajectory.steps)

    @property
    def context_is_full(self) -> bool:
        return MAIN in self._last_failure and self._last_failure[MAIN].status is CallStatus.CONTEXT_FULL

    def _address(self, protocol: ModelProtocol, request: Json) -> None:
        """Harnesses name other models for sub-agents and side calls. An agent has one."""
        model = self._upstream.model
        request["model"] = model.name
        if ceiling := model.max_output_tokens:
            asked = {key: request[key] for key in protocol.output_limits if request.get(key)}
            request |= {key: min(n, ceiling) for key, n in asked.items()} or {protocol.output_limits[0]: ceiling}

    async def _call(
        self,
        protocol: ModelProtocol,
        request: Json,
        thread: Thread,
        headers: Mapping[str, str],
        removed: tuple[str, ...],
    ) -> tuple[Call, Answer]:
        def new_call() -> Call:
            model, now = self._upstream.model.id, datetime.now(UTC)
            return Call(
                id=uuid.uuid4().hex,
                model=model,
                api=protocol.api,
                thread=thread,
                started=now,
                removed=removed,
            )

        self._check_limits(thread)
        if self.stopped.is_set():
            reason = self.stop.reason if self.stop else "the attempt is over"
            refused = {"status": CallStatus.REFUSED, "error": reason, "usage": NOTHING_USED, "cost_usd": 0}
            await self._calls.begin(new_call().model_copy(update=refused), request)
            raise CallFailed(CallStatus.REFUSED, reason)
        self._turns += thread.is_turn
        self.lost_seconds += await self._upstream.prepare(protocol)
        for retry in range(self._retries + 1):
            began = time.monotonic()
            try:
                call, answer = await self._send(protocol, new_call(), request, headers)
            except Failure as failure:
                self._last_failure[thread.name] = failure
                if failure.status is CallStatus.UNAVAILABLE and retry < self._retries:
                    self.lost_seconds += time.monotonic() - began
                    if await self._back_off(retry, failure):
                        continue
                self._turns -= thread.is_turn
                if failure.status in (CallStatus.UNAVAILABLE, CallStatus.DENIED):
                    self.denied |= failure.status is CallStatus.DENIED
                    self._stop(Outcome.ERROR, f"{self._upstream.model.id}: {failure}")
                raise
            break
        self._last_failure.pop(thread.name, None)
        # A reply that comes after the end is paid for, but the agent never had it.
        if not self.stopped.is_set():
            self.trajectory.add_reply(call, answer.reply)
        if call.cost_usd is None and self._must_know_cost:
            price = self._upstream.model.price
            lacking = price.lacks(call.usage) if price and call.usage else []
            cause = (
                f"its price has no rate for {', '.join(lacking)}. Add that"
                if lacking
                else "it reports no usage. Remove the limit"
            )
            self.denied = True
            self._stop(Outcome.ERROR, f"No limit in USD can be kept on {call.model}, since {cause}.")
        return call, answer

    async def _send(
        self, protocol: ModelProtocol, call: Call, request: Json, headers: Mapping[str, str]
    ) -> tuple[Call, Answer]:
        await self._calls.begin(call, request)
        began = time.monotonic()

        def ended(status: CallStatus, usage: Usage | None, **more: object) -> Call:
            price = self._upstream.model.price
            cost = 0.0 if usage == NOTHING_USED and "error" in more else usage and price and price.cost(usage)
            seconds = time.monotonic() - began
            return call.model_copy(
                update={"status": status, "usage": usage, "cost_usd": cost, "seconds": seconds} | more
            )

        try:
            answer = await self._upstream.send(protocol, request, headers)
        except Failure as failure:
            log.warning("call failed", call=call.id, status=failure.status, error=str(failure))
            await self._calls.end(ended(failure.status, failure.usage, error=str(failure)), None)
            raise
        call = ended(CallStatus.ANSWERED, answer.usage, dropped=answer.dropped)
        self._spent += call.cost_usd or 0
        await self._calls.end(call, answer.body)
        return call, answer

    async def _back_off(self, retry: int, failure: Failure) -> bool:
        """Waits for the next send. False where there is to be none."""
        seconds = failure.retry_after
        if seconds is None:
            seconds = min(2**retry, LONGEST_BACK_OFF) * random.uniform(0.5, 1)
        if seconds > LONGEST_RETRY_AFTER:
            return False
        self.lost_seconds += seconds
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stopped.wait(), seconds)
        return not self.stopped.is_set()

    def _check_limits(self, thread: Thread) -> None:
        turns, usd = self._limits.turns, self._limits.usd
        if turns and thread.is_turn and self._turns >= turns:
            self._stop(Outcome.LIMIT, f"reached its limit of {turns} turns")
        elif usd and self._spent >= usd:
            self._stop(Outcome.LIMIT, f"reached its limit of ${usd:g}")

    def _stop(self, outcome: Outcome, reason: str) -> None:
        self.stop = self.stop or Stop(outcome, reason)
        self.stopped.set()

    def _settled(self, task: asyncio.Task[tuple[Call, Answer]]) -> None:
        self._in_flight.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, CallFailed):
            log.error("the gateway failed", exc_info=error)
            self._stop(Outcome.ERROR, f"the gateway failed: {error!r}")
