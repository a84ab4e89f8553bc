"""The calls of one try, or of one grading: limited, retried, priced and recorded."""

import asyncio
import json
import random
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime
from typing import NamedTuple, NoReturn

import structlog

from tieout.adapters.gateway import prices
from tieout.adapters.gateway.clock import LostTime
from tieout.adapters.gateway.exchange import LONGEST_RETRY_AFTER, Failure, UpstreamAnswer
from tieout.adapters.gateway.inputs import InputReader, MediaByUrl
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.gateway.protocols.base import ModelProtocol, links_to_media
from tieout.adapters.gateway.protocols.chat import as_sent_back
from tieout.adapters.gateway.rate_limiter import RateLimiter, Sent, Stop
from tieout.adapters.gateway.trajectory import TrajectoryBuilder
from tieout.adapters.gateway.upstream import Upstream
from tieout.domain.agent import Limits
from tieout.domain.call import Call, CallFailed, CallLog, CallStatus, Reply
from tieout.domain.outcome import Outcome
from tieout.domain.records import Json
from tieout.domain.repeats import common_start
from tieout.domain.trajectory import MAIN, MAIN_THREAD, Thread
from tieout.domain.usage import Usage

LONGEST_BACK_OFF = 60
MOST_FREE_RETRIES = 30
BYTES_PER_TOKEN = 4

log = structlog.get_logger()


class InvalidRequest(Exception):
    """A request that is not in its protocol's shape. It is the harness's fault, and never reaches a provider."""


class ServedModel(NamedTuple):
    upstream: Upstream
    limiter: RateLimiter


class Gateway:
    """Makes the model calls of one try or grading. It retries, prices and stores them, and builds the trajectory.

    It stops taking calls at the attempt's limits, or once the provider cannot be used. `stop` then says which.
    """

    def __init__(
        self,
        upstream: Upstream,
        calls: CallLog,
        *,
        retries: int,
        limits: Limits,
        web_search: bool = False,
        has_budget: bool = False,
        limiter: RateLimiter | None = None,
        side: ServedModel | None = None,
        stops_at_filter: bool = True,
        place_of: Callable[[str], Awaitable[tuple[str, int]]] | None = None,
    ) -> None:
        """A judge's gateway need not stop at a filter, since its other conversations can still end in verdicts.

        `side` is the agent's model for side calls and sub-agents.
        `place_of` gives a stored call's attempt, and its number there.
        """
        self.trajectory = TrajectoryBuilder()
        self.stop: Stop | None = None
        """Why the gateway takes no more calls, where that was its own decision."""
        self.stopped = asyncio.Event()
        self.requests = 0
        self.denied = False
        """Another try on this model would end the same way."""
        self.filtered = False
        """The provider's filter is why it stopped."""
        self.turned_away: list[str] = []
        """Why each request for a model that never became a call did not."""
        self.upstream = upstream
        self._stops_at_filter = stops_at_filter
        self._place_of = place_of
        self._main = ServedModel(upstream, limiter or RateLimiter())
        self._side = side
        self._calls = calls
        self._lost = LostTime()
        self._retries = retries
        self._limits = limits
        self._web_search = web_search
        self._must_know_cost = has_budget or bool(limits.usd)
        self._readers: dict[tuple[str, str], InputReader] = {}
        self._asked: dict[str, list[Json]] = {}
        self._turns = 0
        self._spent = 0.0
        self._last_failure: dict[str, CallFailed] = {}
        self.last_turn_was_cut_off = False
        self._in_flight: set[asyncio.Task[tuple[Call, UpstreamAnswer]]] = set()

    async def call(
        self, protocol: ModelProtocol, request: Json, thread: Thread, headers: Mapping[str, str]
    ) -> tuple[Call, UpstreamAnswer]:
        """Sends a request in any protocol, with retries.

        Raises CallFailed or InvalidRequest. A call that is under way outlives its caller, to be paid for.
        """
        reader = self._readers.setdefault((thread.name, protocol.api), InputReader(protocol, self._web_search))
        served = self._model_for(thread, request.get("model"))
        try:
            removed = protocol.remove_provider_tools(request, keep_search=self._web_search)
            served.upstream.set_model(protocol, request)
            self.trajectory.add_request(thread, reader.inputs(request))
        except MediaByUrl:
            raise InvalidRequest("web search is off, so images and files must be sent inline, not by URL") from None
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise InvalidRequest(f"this is not a valid {protocol.api} request: {error!r}") from None
        self.requests += 1
        task = asyncio.create_task(self._call(served, protocol, request, thread, headers, tuple(removed)))
        self._in_flight.add(task)
        task.add_done_callback(self._settled)
        return await asyncio.shield(task)

    async def ask(
        self, messages: Sequence[Json], *, thread: Thread = MAIN_THREAD, settings: Json | None = None
    ) -> tuple[Call, Reply]:
        """Sends chat messages, for a harness or a judge that runs in this process. Raises CallFailed."""
        # Only what is new in a history is read, so it must be a copy: its caller may go on to change it in place.
        last = self._asked.get(thread.name, [])
        known = common_start(last, messages)
        self._asked[thread.name] = [*last[:known], *deepcopy(messages[known:])]
        request = {"messages": list(self._asked[thread.name]), **(settings or {})}
        call, answer = await self.call(PROTOCOLS["chat"], request, thread, {})
        return call, answer.reply.model_copy(update={"as_message": as_sent_back(answer.body)})

    async def count_tokens(self, request: Json) -> Json | None:
        """Answers Gemini's countTokens, which is no call: it is free, and no model replies."""
        if self.stopped.is_set() or "contents" not in request or (not self._web_search and links_to_media(request)):
            return None
        return await self._main.upstream.count_tokens(request)

    async def close(self, wait_seconds: float) -> None:
        """Takes no more calls, and waits for those in flight so that their cost is known."""
        self.stopped.set()
        if self._in_flight:
            _, stalled = await asyncio.wait(self._in_flight, timeout=wait_seconds)
            for task in stalled:
                task.cancel()
                self._stop(Outcome.ERROR, "the provider never answered a call")

    def reopen(self) -> None:
        """After `close`, takes calls again, into a new trajectory. Turns and cost go on counting."""
        self.trajectory, self.last_turn_was_cut_off = TrajectoryBuilder(), False
        self._last_failure.clear()
        if not self.stop:
            self.stopped.clear()

    def stop_at_limit(self, reason: str) -> None:
        self._stop(Outcome.LIMIT, reason)

    @property
    def lost_seconds(self) -> float:
        """Time that is not held against the agent: the provider's limits and faults, and our start-up and records."""
        return self._lost.seconds

    @property
    def rejection(self) -> str | None:
        """A request that the provider rejected, and from which the harness did not recover."""
        rejected = (each for each in self._last_failure.values() if each.status is CallStatus.REJECTED)
        return next((each.reason for each in rejected), None)

    @property
    def has_replied(self) -> bool:
        return any(step.source == "agent" for step in self.trajectory.steps)

    @property
    def context_is_full(self) -> bool:
        return MAIN in self._last_failure and self._last_failure[MAIN].status is CallStatus.CONTEXT_FULL

    def _model_for(self, thread: Thread, named: object) -> ServedModel:
        if not self._side or thread.is_turn:
            return self._main
        if thread.purpose == "work":
            return self._side
        # A side call that names one of the two is shaped for that one, and the other might refuse it.
        fitting = [each for each in (self._main, self._side) if each.upstream.model.name == named]
        if len(fitting) == 1:
            return fitting[0]
        return self._main if thread.purpose == "compaction" else self._side

    async def _call(
        self,
        served: ServedModel,
        protocol: ModelProtocol,
        request: Json,
        thread: Thread,
        headers: Mapping[str, str],
        removed: tuple[str, ...],
    ) -> tuple[Call, UpstreamAnswer]:
        def new_call() -> Call:
            model, now = served.upstream.model.id, datetime.now(UTC)
            return Call(id=uuid.uuid4().hex, model=model, api=protocol.api, thread=thread, started=now, removed=removed)

        self._check_limits(thread.is_turn)
        if self.stopped.is_set():
            await self._refuse(self._refused(new_call()), request)
        self._turns += thread.is_turn
        with self._lost.waiting():
            await served.upstream.prepare(protocol, request)
        try:
            call, answer = await self._send_with_retries(served, protocol, new_call, request, headers)
        except Failure:
            self._turns -= thread.is_turn
            raise
        self._last_failure.pop(thread.name, None)
        # A reply that comes after the end is paid for, but the agent never had it.
        if not self.stopped.is_set():
            self.trajectory.add_reply(call, answer.reply)
            if thread.is_turn:
                self.last_turn_was_cut_off = answer.reply.truncated
        if call.cost_usd is None and self._must_know_cost:
            cause = prices.why_unknown(served.upstream.model, answer.bill)
            await self._give_up(served, f"No limit in USD can be kept on {call.model}, since {cause}.")
        return call, answer

    async def _send_with_retries(
        self,
        served: ServedModel,
        protocol: ModelProtocol,
        new_call: Callable[[], Call],
        request: Json,
        headers: Mapping[str, str],
    ) -> tuple[Call, UpstreamAnswer]:
        retry, free_retries, answered_before = 0, 0, None
        while True:
            call, sent = new_call(), None
            try:
                if not await self._enter(served, call, request):
                    sent = Sent(self._refused(call))
                    await self._refuse(sent.call, request)
                began = time.monotonic()
                call, result = await self._send(served, protocol, call, request, headers)
                if isinstance(result, UpstreamAnswer):
                    sent = Sent(call)
                    return call, result
                sent = Sent(call, result.throttled, result.retry_after, result.unreachable, result.doubtful)
            finally:
                with self._lost.waiting():
                    answered = await served.limiter.leave(call.id, sent)
            if result.mended:
                continue
            self._last_failure[call.thread.name] = result
            if result.status in (CallStatus.REJECTED, CallStatus.FILTERED) and self._place_of:
                attempt_id, number = await self._place_of(call.id)
                result.pointer = f"(see `tieout show {attempt_id} --call {number}`)"
            if is_outage := sent.is_outage(answered):
                self._lost.add_since(began)
                # While others are being answered, a 429 is a queue and not an outage.
                is_queue = result.throttled and answered_before is not None and answered > answered_before
                is_free, answered_before = is_queue and free_retries < MOST_FREE_RETRIES, answered
                if (is_free or retry < self._retries) and await self._back_off(retry, result):
                    retry, free_retries = retry + (not is_free), free_retries + is_free
                    continue
            # A side call that was still failing when the attempt ended has spoilt nothing.
            is_moot = self.stopped.is_set() and not call.thread.is_turn
            if result.status in (CallStatus.UNAVAILABLE, CallStatus.DENIED) and not is_moot:
                await self._give_up(served, f"{call.model}: {result}", only_if_down=is_outage)
            elif result.status is CallStatus.FILTERED and self._stops_at_filter and not is_moot:
                self.filtered |= not self.stop
                self._stop(Outcome.ERROR, f"the provider's filter stopped a call: {result.reason}")
            raise result

    async def _enter(self, served: ServedModel, call: Call, request: Json) -> bool:
        """Waits for the call's turn at the provider. False where it is not to be sent."""
        tokens = len(json.dumps(request)) // BYTES_PER_TOKEN if served.upstream.model.tokens_per_minute else 0
        entering = asyncio.create_task(served.limiter.enter(call.id, tokens))
        stopping = asyncio.create_task(self.stopped.wait())
        try:
            with self._lost.waiting():
                await asyncio.wait([entering, stopping], return_when=asyncio.FIRST_COMPLETED)
            # Calls that were answered meanwhile may have used up the attempt's money, and then the sweep's is moot.
            self._check_limits(is_turn=False)
            if entering.done() and (stop := entering.result()):
                self.denied |= stop.outcome is Outcome.ERROR
                self._stop(*stop)
            return entering.done() and not entering.result() and not self._is_out_of_money
        finally:
            entering.cancel()
            stopping.cancel()

    def _refused(self, call: Call) -> Call:
        reason = self.stop.reason if self.stop else "the attempt is over"
        return call.model_copy(update={"status": CallStatus.REFUSED, "error": reason, "usage": Usage(), "cost_usd": 0})

    async def _refuse(self, refused: Call, request: Json) -> NoReturn:
        await self._calls.begin(refused, request)
        raise CallFailed(CallStatus.REFUSED, str(refused.error))

    async def _send(
        self, served: ServedModel, protocol: ModelProtocol, call: Call, request: Json, headers: Mapping[str, str]
    ) -> tuple[Call, UpstreamAnswer | Failure]:
        call = call.model_copy(update={"started": datetime.now(UTC)})
        with self._lost.waiting():
            await self._calls.begin(call, request)
        began = time.monotonic()

        def ended(status: CallStatus, bill: prices.Bill, **more: object) -> Call:
            usd, source = prices.cost(served.upstream.model, bill)
            priced = {"usage": bill.usage, "cost_usd": usd, "price_source": source}
            return call.model_copy(update={"status": status, "seconds": time.monotonic() - began} | priced | more)

        try:
            answer = await served.upstream.send(protocol, request, headers)
        except Failure as failure:
            log.warning("call failed", call=call.id, status=failure.status, error=str(failure))
            call = ended(failure.status, failure.bill, error=str(failure))
            kept = {key: each for key, each in (("sent", failure.sent), ("reply", failure.reply)) if each}
            with self._lost.waiting():
                await self._calls.end(call, kept or None)
            return call, failure
        call = ended(CallStatus.ANSWERED, answer.bill, dropped=answer.dropped)
        self._spent += call.cost_usd or 0
        with self._lost.waiting():
            await self._calls.end(call, answer.body)
        return call, answer

    async def _back_off(self, retry: int, failure: Failure) -> bool:
        """Waits for the next send. False where there is to be none."""
        seconds = failure.retry_after
        if seconds is None:
            seconds = min(2**retry, LONGEST_BACK_OFF) * random.uniform(0.5, 1)
        if seconds > LONGEST_RETRY_AFTER:
            return False
        with self._lost.waiting(), suppress(TimeoutError):
            await asyncio.wait_for(self.stopped.wait(), seconds)
        return not self.stopped.is_set()

    async def _give_up(self, served: ServedModel, reason: str, only_if_down: bool = False) -> None:
        # Retries that the attempt's end cut short do not show that the model is down for the others.
        if not (only_if_down and self.stopped.is_set()):
            self.denied |= await served.limiter.give_up(reason, only_if_down)
        self._stop(Outcome.ERROR, reason)

    @property
    def _is_out_of_money(self) -> bool:
        return bool(self._limits.usd and self._spent >= self._limits.usd)

    def _check_limits(self, is_turn: bool) -> None:
        if self._limits.turns and is_turn and self._turns >= self._limits.turns:
            self._stop(Outcome.LIMIT, f"reached its limit of {self._limits.turns} turns")
        elif self._is_out_of_money:
            self._stop(Outcome.LIMIT, f"reached its limit of ${self._limits.usd:g}")

    def _stop(self, outcome: Outcome, reason: str) -> None:
        self.stop = self.stop or Stop(outcome, reason)
        self.stopped.set()

    def _settled(self, task: asyncio.Task[tuple[Call, UpstreamAnswer]]) -> None:
        self._in_flight.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, CallFailed):
            log.error("the gateway failed", exc_info=error)
            self._stop(Outcome.ERROR, f"the gateway failed: {error!r}")
