"""What one request to a provider comes to: an answer, or a failure with its blame."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from tieout.adapters.gateway.prices import FREE, UNKNOWN, Bill
from tieout.domain.call import CallFailed, CallStatus, Reply
from tieout.domain.model import HIDDEN
from tieout.domain.records import Json
from tieout.domain.redaction import with_texts
from tieout.domain.variables import SECRET_NAME

CALL_SECONDS = 3600
"""The longest that one call may take."""

STALL_SECONDS = 900
"""The longest silence in a stream. Models can think for minutes without sending anything."""
WHOLE_REPLY_SECONDS = 1800
"""The same for a reply that is not streamed, and so is silent until it is complete."""
LONGEST_RETRY_AFTER = 600


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


# Each needs a word of excess: a bad request may well mention the context, and would then be scored as a `limit`.
CONTEXT_FULL = _any_of(
    r"(prompt|input) (is )?too long",
    r"request[_ ]too[_ ]large",
    r"context[_ ]?(length|window)[_ ]?exceed",
    r"(exceed(s|ed)?|longer than|greater than) [\w' ]{0,30}context (length|window|limit|size)",
    r"max(imum)? (context|prompt|input) (length|limit|size)\W{0,3}(is|of|\d|exceeded|reached|has been)",
    r"exceeds the maximum (number of tokens allowed|allowed input length)",
    r"input token count.*exceeds",
    r"input tokens exceed",
    r"too many input tokens",
    r"exceeded model token limit",
    r"reduce the length of the messages",
    r"`inputs` tokens \+ `max_new_tokens` must be",
    r"too large for model with \d+ maximum context length",
    r"too many tokens: (total number of tokens|size limit exceeded)",
    r"range of input length should be",
    r"prompt has \d+ tokens, but the model takes at most",
    r"current length is \d+ while limit is",
)
RATE_LIMIT = _any_of(r"rate[_ ]limit", r"tokens per (minute|day)", r"ThrottlingException", r"too many tokens, please")
NO_CREDIT = _any_of(
    r"insufficient[_ ](quota|balance|credits)",
    r"credit balance is too low",
    r"billing_error",
    r"reached your specified [\w ]*usage limits",
    r"spend_limit_(reached|exceeded)",
    r"API key (not valid|expired)",
)
FILTER = _any_of(
    r"content[_ ](filter|policy[_ ]violation|management policy)",
    r"(cyber|bio|misalignment)_policy",
    r"flagged (as potentially violating|for (possible|potential))",
    r"limited access to this content for safety reasons",
    r"requires moderation",
    r"input was flagged",
    r"Request blocked: ",
    r"data_?inspection_?failed",
    r"content exists risk",
)
# A verdict on one request, although it comes with the status of a bad key or of an unknown model.
THIS_REQUEST = _any_of(
    r"no endpoints found that support image input",
    r"(item|response) with id \S+ not found",
)
QUOTED_CHARACTERS = 20
CREDENTIAL_WORD = _any_of("authorization", "key", "token")
"""Widens SECRET_NAME, which must spare settings such as MAX_TOKENS. In a failure it does no harm to hide too much."""
SHORTEST_SECRET = 8


@dataclass(frozen=True)
class UpstreamAnswer:
    body: Json
    reply: Reply
    bill: Bill
    stream: bytes | None = None
    """The provider's own bytes, where it streamed."""
    dropped: tuple[str, ...] = ()


@dataclass(eq=False)
class Failure(CallFailed):
    """A send that failed, with what it cost and what the gateway needs to decide on a retry."""

    status: CallStatus
    message: str
    bill: Bill
    retry_after: float | None = None
    throttled: bool = False
    unreachable: bool = False
    doubtful: bool = False
    mended: bool = False
    """The refusal showed what the provider needs, so the request can go again at once."""
    sent: Json | None = None
    """The request as the provider got it."""
    reply: Json | None = None
    """The provider's reply, where it came with the status 200."""
    http_status: int | None = None

    def __str__(self) -> str:
        return self.message

    def without(self, secrets: Iterable[str]) -> "Failure":
        """A copy with those secrets hidden.

        Providers quote a bad key back, and `params` may hold one. A failure is stored, and shown to the harness.
        """
        # Word by word, since a provider quotes a token without its `Bearer`.
        words = [each for each in " ".join(secrets).split() if len(each) >= SHORTEST_SECRET]
        # The longest first, since one may hold another.
        words.sort(key=len, reverse=True)

        def hidden(text: str) -> str:
            for word in words:
                text = text.replace(word, HIDDEN)
            return text

        sent, reply = with_texts([self.sent, self.reply], hidden)
        return replace(self, message=hidden(self.message), sent=sent, reply=reply)


def secrets_among(value: object, name: str = "") -> list[str]:
    """The values, at any depth, whose names suggest a secret."""
    found = [str(value)] if SECRET_NAME.search(name) or CREDENTIAL_WORD.search(name) else []
    if isinstance(value, Mapping):
        found += [secret for key, each in value.items() for secret in secrets_among(each, str(key))]
    elif isinstance(value, list):
        found += [secret for each in value for secret in secrets_among(each)]
    return found


def http_failure(code: int, message: str, headers: Mapping[str, str], request: Json) -> Failure:
    """Tells from a status and the provider's words what kind of failure this is."""
    sent, throttled, doubtful = json.dumps(request), False, False

    def says(wordings: re.Pattern[str], before: int = 0) -> bool:
        """An error may quote the request, and an agent's text may well speak of an insufficient balance."""
        return any(
            message[max(each.start() - before, 0) : each.end()] not in sent for each in wordings.finditer(message)
        )

    if code in (400, 403, 451) and says(FILTER):
        status = CallStatus.FILTERED
    elif code in (403, 404) and says(THIS_REQUEST):
        status = CallStatus.REJECTED
    elif code in (401, 402) or says(NO_CREDIT):
        status = CallStatus.DENIED
    elif code in (403, 404):
        status, doubtful = CallStatus.DENIED, True
    elif code == 429 or says(RATE_LIMIT):
        # A request that is larger than a minute's allowance is no reason to hold back the others.
        status, throttled = CallStatus.UNAVAILABLE, "request too large" not in message.lower()
    # Harnesses tell a model that its sub-agent's prompt was too long, so those words alone are no quote.
    elif says(CONTEXT_FULL, before=QUOTED_CHARACTERS):
        status = CallStatus.CONTEXT_FULL
    elif code in (408, 409) or code >= 500:
        status = CallStatus.UNAVAILABLE
    else:
        status = CallStatus.REJECTED
    # A filter may have stopped the reply and not the request, and some providers bill either.
    bill = UNKNOWN if status is CallStatus.FILTERED else FREE
    retry_after = _retry_after(headers, message)
    return Failure(status, f"HTTP {code}: {message}", bill, retry_after, throttled, doubtful=doubtful, http_status=code)


def stream_failure(message: str, bill: Bill, request: Json) -> Failure:
    """A failure that came after the status line, so that only its words tell what kind it is."""
    is_refusal = re.search("invalid_request_error|invalid_prompt|validationException", message) or FILTER.search(
        message
    )
    failure = http_failure(400 if is_refusal else 500, message, {}, request)
    is_billed = bill.usage or failure.status is CallStatus.UNAVAILABLE
    return replace(failure, message=message, http_status=None, bill=bill if is_billed else failure.bill)


def _retry_after(headers: Mapping[str, str], message: str) -> float | None:
    # Gemini gives it in the body.
    if delay := re.search(r"""retryDelay\W+(\d+(\.\d+)?)s""", message):
        return float(delay[1])
    value = {name.lower(): value for name, value in headers.items()}.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return None
