"""From what a verdict cites, or where a figure came from, to the address that shows it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from tieout.domain.attempt import TryResult
from tieout.domain.errors import BadInput, suggest
from tieout.domain.task import Files, Task
from tieout.domain.tracing import FINAL_MESSAGE, TracedInput, Tracing
from tieout.orchestrator.reports.attempt_detail import NOT_TRACED, NOT_TRIED
from tieout.orchestrator.reports.attempts import AttemptReport
from tieout.orchestrator.viewer.links import url

FOLDERS = DELIVERABLES, DATAROOM, ARTIFACTS, TESTS = "deliverables", "dataroom", "artifacts", "tests"
HERE = "here"
"""The id of whatever an address points at."""
MAX_QUOTE = 300


@dataclass(frozen=True)
class Places:
    """A task, or an attempt at it, with the address of each of its files and steps."""

    sweep: str
    task: Task
    attempt: AttemptReport | None = None
    result: TryResult = NOT_TRIED
    tracing: Tracing = NOT_TRACED

    @property
    def has_attempt(self) -> bool:
        return bool(self.attempt)

    @property
    def path(self) -> str:
        """Of the page that shows its files."""
        return "attempt" if self.attempt else "source"

    @cached_property
    def folders(self) -> Mapping[str, Files]:
        own = {DELIVERABLES: self.result.files, ARTIFACTS: self.result.artifacts} if self.has_attempt else {}
        return own | {DATAROOM: self.task.dataroom, TESTS: self.task.tests}

    def link(self, anchor: str = "", /, **query: object) -> str:
        if self.attempt:
            return url("attempt", anchor, sweep=self.sweep, id=self.attempt.id, **query)
        return url("source", anchor, sweep=self.sweep, task=self.task.name, **query)

    def download(self, folder: str, file: str) -> str:
        owner = {"id": self.attempt.id} if self.attempt else {"task": self.task.name}
        return url("download", sweep=self.sweep, **owner, tab=folder, file=file)

    def digest(self, folder: str, path: str) -> str:
        files = self.folders.get(folder, {})
        if path not in files:
            raise BadInput(f"there is no file '{path}' here. {suggest(path, files) if files else ''}")
        return files[path]

    def of(
        self, source: str, locator: str = "", quote: str = "", start: int | None = None, is_origin: bool = False
    ) -> str | None:
        """None where the record does not hold it. `is_origin` prefers a source to the agent's edit of that source."""
        quote = quote[:MAX_QUOTE]
        where = {"at": locator, "quote": quote, "start": start}
        if (step := re.fullmatch(r"step (\d+)", source)) and self.attempt:
            return self.link(HERE, step=step[1], quote=quote) if 0 < int(step[1]) <= len(self.result.steps) else None
        if source in (FINAL_MESSAGE, "task", "instruction"):
            return self.link(HERE, tab=DELIVERABLES if source == FINAL_MESSAGE else DATAROOM, **where)
        in_room = (DATAROOM, source.removeprefix("original ").removeprefix("dataroom/"))
        candidates = [
            *([in_room] if is_origin else []),
            *((DELIVERABLES, source.removeprefix(prefix)) for prefix in ("", "./", "changes in ")),
            (ARTIFACTS, source),
            in_room,
            *((TESTS, source.removeprefix(prefix)) for prefix in ("original ", "tests/")),
        ]
        for folder, path in candidates:
            if path in self.folders.get(folder, {}):
                return self.link(HERE, tab=folder, file=path, **where)
        if source in ("calculations", "revisions"):
            # The judge's lists of these have a whole place as each locator.
            path = max((each for each in self.folders[DELIVERABLES] if locator.startswith(each)), key=len, default="")
            return self.of(path, locator[len(path) :].strip()) if path else self.of(locator)
        return None

    def of_origin(self, figure: TracedInput) -> str | None:
        if not (place := figure.origin_place):
            return None
        is_copied = figure.status in ("sourced", "mismatched")
        return self.of(place.source, place.locator, figure.origin_text or figure.text, figure.origin_start, is_copied)

    def step_that_wrote(self, path: str) -> int | None:
        """The last, where the record shows one."""
        return next((each.step for each in reversed(self.tracing.revisions) if each.path == path), None)
