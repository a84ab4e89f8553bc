"""Follows one attempt for as long as a run has work to do on it."""

import time
from collections.abc import Iterator
from dataclasses import replace

from tieout.domain.run import RunStatus, StopRequest
from tieout.orchestrator.reports.attempt_detail import AttemptDetail, attempt_detail, steps_so_far
from tieout.orchestrator.reports.attempts import AttemptReport
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.runs import current_run, stop_requests

POLL_SECONDS = 0.5


def snapshots(reader: Reader, prefix: str, grading: int | None = None) -> Iterator[AttemptDetail]:
    """The attempt, again and again until nothing more is to come in this run."""
    followed: set[str | None] = set()
    while True:
        sweep, entry = reader.find_attempt(prefix)
        run, stops = current_run(reader, sweep), stop_requests(reader, sweep)
        shown = attempt_detail(reader, prefix, grading)
        if is_last := not run or _is_over(shown.report, run, stops):
            # A snapshot takes several queries, so one that saw the end may also have seen what came before it.
            shown = attempt_detail(reader, prefix, grading)
        followed |= {entry.try_id} if shown.report.running else set()
        # At its end a harness may number its steps otherwise, so they go on being read from its calls.
        if entry.try_id in followed and entry.try_id and (steps := steps_so_far(reader, entry.try_id)):
            shown = replace(shown, result=shown.result.model_copy(update={"steps": steps}))
        yield shown
        if is_last:
            return
        time.sleep(POLL_SECONDS)


def _is_over(attempt: AttemptReport, run: RunStatus, stops: set[StopRequest]) -> bool:
    """Whether that run has done with the attempt. How an earlier run left it says nothing of that."""
    if attempt.running:
        return False
    if attempt.outcome.counts:
        return bool(attempt.verdicts) and not any(each.is_awaited for each in attempt.verdicts)
    return attempt.id in run.abandoned or StopRequest(attempt.id) in stops or StopRequest(agent=attempt.agent) in stops
