"""Looks at one attempt for as long as a run has work to do on it."""

import time
from collections.abc import Iterator
from dataclasses import replace

from tieout.domain.call import CallStatus
from tieout.domain.outcome import Outcome
from tieout.domain.run import RunStatus, StopRequest
from tieout.orchestrator.reports.attempt_detail import AttemptDetail, attempt_detail, steps_so_far
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.runs import current_run, stop_requests

LOOK_SECONDS = 0.5
NOT_RETRIED = (CallStatus.DENIED, CallStatus.FILTERED)


def looks_at(reader: Reader, prefix: str, grading: int | None = None) -> Iterator[AttemptDetail]:
    """The attempt, again and again until nothing more is to come in this run."""
    followed: set[str | None] = set()
    while True:
        sweep, entry = reader.find_attempt(prefix)
        run, stops = current_run(reader, sweep), stop_requests(reader, sweep)
        shown = attempt_detail(reader, prefix, grading)
        if is_last := not run or _is_over(shown, run, stops, _most_tries(reader, sweep)):
            # A look takes several queries, so one that saw the end may also have seen what came before it.
            shown = attempt_detail(reader, prefix, grading)
        followed |= {entry.try_id} if shown.report.running else set()
        # At its end a harness may number its steps otherwise, so they go on being read from its calls.
        if entry.try_id in followed and entry.try_id and (steps := steps_so_far(reader, entry.try_id)):
            shown = replace(shown, result=shown.result.model_copy(update={"steps": steps}))
        yield shown
        if is_last:
            return
        time.sleep(LOOK_SECONDS)


def _most_tries(reader: Reader, sweep: str) -> int:
    """Of one attempt, in one run. An import that is being graded has none."""
    written = reader.sweep(sweep).settings.get("written") or {}
    return 1 + int(written["retries"]["attempts"]) if "retries" in written else 0


def _is_over(shown: AttemptDetail, run: RunStatus, stops: set[StopRequest], most_tries: int) -> bool:
    """Whether that run has done with the attempt. How an earlier run left it says nothing of that."""
    attempt = shown.report
    if attempt.running:
        return False
    if attempt.outcome.counts:
        return bool(attempt.verdicts) and not any(each.is_awaited for each in attempt.verdicts)
    if StopRequest(attempt.id) in stops or StopRequest(agent=attempt.agent) in stops:
        return True
    tries = [each for each in shown.tries if each.row.started >= run.started]
    if attempt.outcome is not Outcome.ERROR or not tries:
        return False
    return len(tries) >= most_tries or any(each.call.status in NOT_RETRIED for each in tries[-1].calls[-1:])
