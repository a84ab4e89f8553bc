"""One try's data room: its budget, its submission and its log. The command and the tools all come through here."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import NamedTuple

import structlog

from tieout.adapters.dataroom.confined import Outage, Refused, problems_with
from tieout.adapters.dataroom.index import DocumentIndex
from tieout.domain.dataroom import RoomCall, RoomLog, Shown
from tieout.domain.records import Json
from tieout.domain.strict_json import parse_strictly

MAX_CALLS = 2000
"""The budget of a room that sets none, and the most refusals that are logged. The log is held in memory."""
MAX_ARGUMENT_CHARACTERS = 40_000
MAX_SUBMISSION_CHARACTERS = 1_000_000

log = structlog.get_logger()


class DataroomAnswer(NamedTuple):
    text: str
    shown: tuple[Shown, ...] = ()
    failed: bool = False


class ServedRoom:
    """Answers an agent's calls within the room's budget, logs them, and takes its submission."""

    def __init__(self, document_index: DocumentIndex) -> None:
        self.document_index = document_index
        self.rules = document_index.rules
        self.budget = MAX_CALLS if self.rules.calls is None else self.rules.calls
        self.fault: str | None = None
        """A failure of ours or of a service, after which the try says nothing of the agent."""
        self._calls: list[RoomCall] = []
        self._used = 0
        self._submission: str | None = None
        self._rejected: list[str] = []
        # Calls that race must not overdraw the budget, or start a process each.
        self._one_at_a_time = asyncio.Lock()

    @property
    def log(self) -> RoomLog:
        return RoomLog(calls=tuple(self._calls), submission=self._submission, rejected=tuple(self._rejected))

    @property
    def is_closed(self) -> bool:
        return self._submission is not None or len(self._rejected) >= self.rules.submission_tries

    async def call(self, name: str, arguments: Json, work: Callable[[], Awaitable[DataroomAnswer]]) -> DataroomAnswer:
        """Does the work for one call of the budget. A call that fails is spent too."""
        async with self._one_at_a_time:
            if len(json.dumps(arguments)) > MAX_ARGUMENT_CHARACTERS:
                return self._refuse(name, {}, f"this is over the limit of {MAX_ARGUMENT_CHARACTERS:,} characters.")
            if self.is_closed:
                return self._refuse(name, arguments, self._why_closed())
            if self._used >= self.budget:
                return self._refuse(name, arguments, f"all {self.budget} calls are used. You can still submit.")
            self._used += 1
            answer = await self._guarded(work)
            self._note(name, arguments, answer, counted=True)
            return answer

    async def submit(self, text: str, problem: str | None = None) -> DataroomAnswer:
        """`problem` is what the caller has already found wrong with it."""
        async with self._one_at_a_time:
            if self.is_closed:
                return self._refuse("submit", {}, self._why_closed())
            answer = await self._guarded(lambda: self._check(text, problem))
            if answer.failed:
                self._rejected.append(text[:MAX_SUBMISSION_CHARACTERS].strip())
                answer = answer._replace(text=f"the submission was rejected: {answer.text}\n{self._tries_left()}")
            else:
                self._submission = text.strip()
            self._note("submit", {}, answer, counted=False)
            return answer

    def status(self) -> DataroomAnswer:
        lines = [f"Cutoff: {self.rules.cutoff}"] if self.rules.cutoff else []
        lines.append(f"Calls left: {self.budget - self._used} of {self.budget}")
        lines.append(self._why_closed().capitalize() if self.is_closed else f"Not submitted. {self._tries_left()}")
        if self.rules.submission_schema is not None:
            lines.append(f"A submission must be JSON that fits this schema: {json.dumps(self.rules.submission_schema)}")
        return DataroomAnswer("\n".join(lines))

    async def _check(self, text: str, problem: str | None) -> DataroomAnswer:
        if problem:
            raise Refused(problem)
        if not text.strip():
            raise Refused("it is empty.")
        if "\0" in text:
            raise Refused("it is not UTF-8 text.")
        if len(text) > MAX_SUBMISSION_CHARACTERS:
            raise Refused(f"it is over the limit of {MAX_SUBMISSION_CHARACTERS:,} characters.")
        if self.rules.submission_schema is not None:
            try:
                value = parse_strictly(text)
                problems = await problems_with(value, self.rules.submission_schema)
            except (ValueError, RecursionError) as error:
                raise Refused(f"it is not valid JSON: {error}.") from None
            if problems:
                raise Refused("\n".join(["it does not fit the schema.", *problems]))
        return DataroomAnswer("Submitted. This is final, and the data room is now closed.")

    async def _guarded(self, work: Callable[[], Awaitable[DataroomAnswer]]) -> DataroomAnswer:
        try:
            return await work()
        except Refused as refusal:
            return DataroomAnswer(str(refusal), failed=True)
        except Outage as outage:
            self.fault = str(outage)
            return DataroomAnswer("the data room failed.", failed=True)
        except Exception as error:
            log.exception("the data room failed")
            self.fault = f"the data room failed: {error!r}"
            return DataroomAnswer("the data room failed.", failed=True)

    def _refuse(self, name: str, arguments: Json, reason: str) -> DataroomAnswer:
        answer = DataroomAnswer(reason, failed=True)
        if len(self._calls) - self._used < MAX_CALLS:
            self._note(name, arguments, answer, counted=False)
        return answer

    def _note(self, name: str, arguments: Json, answer: DataroomAnswer, counted: bool) -> None:
        error, now = answer.text if answer.failed else None, datetime.now(UTC)
        self._calls.append(
            RoomCall(name=name, arguments=arguments, counted=counted, error=error, shown=answer.shown, time=now)
        )

    def _tries_left(self) -> str:
        return f"Tries left: {self.rules.submission_tries - len(self._rejected)}."

    def _why_closed(self) -> str:
        cause = "every try at submitting was rejected" if self._submission is None else "your answer is submitted"
        return f"{cause}, and the data room is closed."
