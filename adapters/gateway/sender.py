"""One exchange with a provider in its own protocol. Every call ends here, whether or not it was translated."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tieout.adapters.gateway.cache_marks import with_cache_marks, without_cache_marks
from tieout.adapters.gateway.exchange import Failure, http_failure, stream_failure
from tieout.adapters.gateway.prices import UNKNOWN, Bill, read_bill
from tieout.adapters.gateway.protocols.base import CutStream, ProviderProtocol, load_json
from tieout.adapters.gateway.protocols.stops import provider_error, provider_filter
from tieout.adapters.gateway.providers import needs_of
from tieout.adapters.gateway.replay import Replay
from tieout.adapters.gateway.system_messages import with_system_first
from tieout.adapters.gateway.transport import EVENT_STREAM, Response
from tieout.domain.call import CallStatus
from tieout.domain.model import Model
from tieout.domain.records import Json

Post = Callable[[Json], Awaitable[Response]]
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)


class Received(NamedTuple):
    """A whole reply, in the provider's protocol."""

    body: Json
    bill: Bill
    stream: bytes | None
    """The provider's own bytes, where it sent server-sent events."""


class Sender:
    """Fits a request to what its provider needs, posts it, and reads the reply.

    It serves one try or one grading, over which it keeps the provider's replies and learns from its refusals.
    """

    def __init__(self, model: Model, adds_marks: bool = True) -> None:
        self.needs = needs_of(model)
        self._adds_marks = adds_marks
        self._model = model
        self._refusals: list[str] = []
        self._replay = Replay()

    async def send(self, protocol: ProviderProtocol, request: Json, post: Post, own_marks: bool = False) -> Received:
        """Raises Failure. With `own_marks`, the harness itself says what is to be cached."""
        needs, api = self.needs, protocol.api
        request = {key: value for key, value in request.items() if key not in (needs.omit or ())}
        if needs.cache_breakpoints is False:
            request = without_cache_marks(request, "prompt_cache_breakpoint")
        try:
            sent = restored = self._replay.restore(api, request)
            sent = with_system_first(api, sent) if needs.system_first else sent
            sent = with_cache_marks(api, sent) if needs.cache_marks and self._adds_marks and not own_marks else sent
        except UNREADABLE:
            # The provider can best say what is wrong with a malformed history.
            sent = restored = request
        try:
            received = read_response(protocol, sent, await post(sent), bool(needs.reports_cost))
        except Failure as failure:
            if failure.status in (CallStatus.REJECTED, CallStatus.DENIED):
                self._learn(failure.message)
                if self.needs != needs or self._replay.drop_stale(api, restored, failure.message):
                    raise replace(failure, status=CallStatus.REJECTED, doubtful=False, mended=True) from None
            is_of_request = failure.status in (CallStatus.REJECTED, CallStatus.FILTERED)
            raise replace(failure, sent=sent if is_of_request else None) from None
        # A reply that is not in its protocol's shape fails later, where it is read for the harness.
        with suppress(*UNREADABLE):
            self._replay.remember(api, request, received.body)
        return received

    def _learn(self, refusal: str) -> None:
        if (needs := needs_of(self._model, *self._refusals, refusal)) != self.needs:
            self.needs = needs
            self._refusals.append(refusal)


def read_response(protocol: ProviderProtocol, sent: Json, response: Response, reports_cost: bool = False) -> Received:
    """The whole reply and its bill, from a stream or a plain body. Raises Failure."""
    if response.status != 200:
        raise http_failure(response.status, response.content.decode(errors="replace"), response.headers, sent)
    bill = UNKNOWN
    try:
        events = response.events()
        body = protocol.assemble(events) if events else load_json(response.content)
        bill = read_bill(body, protocol.usage(body), reports_cost)
        if words := provider_filter(body):
            raise Failure(CallStatus.FILTERED, words, _of_filtered(bill), reply=body)
        if words := provider_error(body):
            raise stream_failure(words, bill, sent)
    except CutStream as cut:
        raise stream_failure(str(cut), Bill(cut.usage), sent) from None
    except UNREADABLE as problem:
        start = response.content[:200].decode(errors="replace")
        message = f"the reply is not valid {protocol.api} ({problem!r}): {start}"
        raise Failure(CallStatus.UNAVAILABLE, message, bill) from None
    return Received(body, bill, response.content if response.content_type == EVENT_STREAM else None)


def _of_filtered(bill: Bill) -> Bill:
    """A filter that comes before any output is billed in some cases only, and a reply's usage does not say which."""
    return bill if bill.usd is not None or (bill.usage and bill.usage.completion) else UNKNOWN
