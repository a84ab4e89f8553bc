"""One stored call, with its request and reply."""

import json
from dataclasses import dataclass
from typing import Any

from tieout.domain.call import Call, CallStatus
from tieout.domain.errors import BadInput
from tieout.domain.records import Json
from tieout.orchestrator.console.terminal import counted, dollars
from tieout.orchestrator.console.text import inert
from tieout.orchestrator.store.reader import Reader


@dataclass(frozen=True)
class CallReport:
    """A call with its place in its attempt, and its bodies."""

    attempt: str
    number: int
    caller: str
    call: Call
    request: Json
    sent: Any
    """The request as the provider got it, which is kept only where it was turned down."""
    reply: Any

    def as_json(self) -> Json:
        place = {"attempt": self.attempt, "number": self.number, "caller": self.caller}
        bodies = {"request": self.request, "sent": self.sent, "reply": self.reply}
        return place | self.call.model_dump(mode="json") | bodies

    def sections(self) -> dict[str, str]:
        """Its bodies as text, by title."""
        bodies = {"Request": self.request, "Request, as the provider got it": self.sent, "Reply": self.reply}
        return {title: json.dumps(body, indent=2, ensure_ascii=False) for title, body in bodies.items() if body}


def show_call(reader: Reader, prefix: str, number: int) -> CallReport:
    _, entry = reader.find_attempt(prefix)
    calls = reader.attempts_calls(entry.id)
    if not 1 <= number <= len(calls):
        remedy = f"Give --call a number from 1 to {len(calls)}." if calls else "Leave --call out."
        raise BadInput(f"attempt {entry.id} has {counted(len(calls), 'call')}. {remedy}")
    call, caller = calls[number - 1].call, calls[number - 1].caller
    kept = reader.reply(call.id)
    bodies = {"reply": kept} if call.status is CallStatus.ANSWERED else kept or {}
    return CallReport(entry.id, number, caller, call, reader.request(call.id), bodies.get("sent"), bodies.get("reply"))


def print_call(report: CallReport) -> None:
    call = report.call
    whose = f"by the {report.caller} to {call.model}, in {call.api}"
    print(inert(f"Call {report.number} of attempt {report.attempt}, {whose}: {call.status}"))
    used = ", ".join(f"{count:,} {bucket}" for bucket, count in call.usage or () if count)
    source = call.price_source and f"from {call.price_source}"
    print(inert("; ".join(filter(None, (f"Cost {dollars(call.cost_usd)}", source, used)))))
    for title, text in report.sections().items():
        print(f"\n{title}\n{inert(text)}")
    if call.error:
        print(f"\nError\n{inert(call.error)}")
