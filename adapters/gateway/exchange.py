"""What one request to a provider comes to: an answer, or a failure with its blame."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from domain.call import CallFailed, CallStatus, Reply
from domain.records import Json
from domain.usage import Usage

CALL_SECONDS = 3600
"""The longest that one call may take."""

NOTHING_USED = Usage()

CONTEXT_FULL = re.compile(
    r"prompt is too long|input is too long|context[_ ]length|context window|context limit|context size"
    r"|input token count.*exceeds|maximum prompt length|request_too_large|ContextWindowExceeded",
    re.IGNORECASE,
)
RATE_LIMIT = re.compile(r"rate[_ ]limit|tokens per (minute|day)", re.IGNORECASE)
NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance is too low|billing_error|insufficient (balance|credits)|API key not valid",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Answer:
    body: Json
    reply: Reply
    usage: Usage | None
    stream: bytes | None = None
    """The provider's own bytes, where it streamed."""
    dropped: tuple[str, ...] = ()


class Failure(CallFailed):
    def __init__(self, status: CallStatus, message: str, usage: Usage | None, retry_after: float | None = None) -> None:
        super().__init__(status, message)
        self.usage = usage
        """None where the provider may have billed work that we never saw."""
        self.retry_after = retry_after


def http_failure(code: int, message: str, headers: Mapping[str, str]) -> Failure:
    if code in (401, 402, 403, 404) or NO_CREDIT.search(message):
        status = CallStatus.DENIED
    elif code == 429 or RATE_LIMIT.search(message):
        status = CallStatus.UNAVAILABLE
    elif code == 413 or CONTEXT_FULL.search(message):
        status = CallStatus.CONTEXT_FULL
    elif code in (408, 409) or code >= 500:
        status = CallStatus.UNAVAILABLE
    else:
        status = CallStatus.REJECTED
    return Failure(status, f"HTTP {code}: {message}", NOTHING_USED, _retry_after(headers))


def stream_failure(message: str, usage: Usage | None) -> Failure:
    """A failure that came after the status line, so that only its words tell what kind it is."""
    code = 400 if re.search("invalid_request_error|invalid_prompt", message) else 500
    status = http_failure(code, message, {}).status
    return Failure(status, message, usage if status is CallStatus.UNAVAILABLE else usage or NOTHING_USED)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = {name.lower(): value for name, value in headers.items()}.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return None
