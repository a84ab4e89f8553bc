"""Finds the finished work that a plan would replace, and stops a run that would pay for it again unasked."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tieout.adapters.harnesses import harness_class
from tieout.domain.attempt import Attempt
from tieout.domain.errors import BadInput
from tieout.domain.grading import Judge
from tieout.domain.records import Json
from tieout.domain.task import Task
from tieout.domain.verifier import SHARED_RUN, VerifierRun
from tieout.orchestrator.console.terminal import counted
from tieout.orchestrator.planning.changes import Change, Side, changes, model_changes
from tieout.orchestrator.planning.config import SweepFile
from tieout.orchestrator.planning.plan import Plan
from tieout.orchestrator.store import totals
from tieout.orchestrator.store.history import finished_attempts, judged_tries
from tieout.orchestrator.store.reader import Reader, SweepAttempt

MAX_CAUSES = 8
REMEDY = (
    "Undo that change to keep them. To go on and pay, add --accept-changes (accept_changes=True in Python); "
    "the old results stay in the store."
)


class Replacement(NamedTuple):
    leaving: int = 0
    """Finished attempts that would leave the sweep's reports."""
    causes: Sequence[str] = ()
    refusal: str | None = None
    """Why a run must be told to go on: it would pay for work again, and not because of the user's edit."""

    def check(self, accept_changes: bool) -> None:
        if self.refusal and not accept_changes:
            raise BadInput(self.refusal)


def find_replacement(reader: Reader, plan: Plan) -> Replacement:
    name, planned = plan.sweep.name, {attempt.id for attempt in plan.attempts}
    if not any(row.name == name and "imported" not in row.settings for row in reader.sweeps()):
        return Replacement()
    finished = [each for each in reader.entries(name) if each.outcome.counts]
    leaving: dict[tuple[str, str], list[SweepAttempt]] = defaultdict(list)
    for each in finished:
        if each.id not in planned:
            leaving[each.task, each.agent].append(each)
    comparison = Comparison(reader, plan)
    causes: set[str] = set()
    unasked: set[str] = set()
    repaid = 0
    for attempts in leaving.values():
        found, numbers = comparison.successor(attempts[0])
        causes.update(change.description for change in found)
        again = sum(each.number in numbers and comparison.is_paid(each) for each in attempts)
        if again and not any(change.is_edit for change in found):
            unasked.update(change.description for change in found)
            repaid += again
    count = sum(map(len, leaving.values()))
    refusal = None
    if repaid:
        what = f"{counted(repaid, 'finished attempt')} of '{name}' would be run"
        refusal = _refusal(what, [*sorted(unasked)[:MAX_CAUSES], *comparison.lost_sandbox()])
    elif count < len(finished):
        refusal = judge_refusal(reader, name, plan.sweep.judge, plan.sweep.written)
    return Replacement(count, sorted(causes)[:MAX_CAUSES], refusal)


def judge_refusal(reader: Reader, sweep: str, judge: Judge | None, written: SweepFile) -> str | None:
    """As `Replacement.refusal`, for a judge that has become another though the user did not edit it."""
    stored = reader.sweep(sweep).settings
    if not judge or not stored["judge"]:
        return None
    now, as_written = judge.described(), written.model_dump(mode="json")

    def since(was: Json | None) -> list[Change]:
        if not was or len(was["models"]) != len(now["models"]):
            return [Change("another panel", True)]
        keys = ("effort", "votes", "batch", "vision", "if_unsure")
        found = [Change(key, True) for key in keys if was.get(key) != now.get(key)]
        by_id = (sorted(each["models"].values(), key=lambda model: model["id"]) for each in (was, now))
        for old, new in zip(*by_id, strict=True):
            found += model_changes(f"the judge {new['id']}", old, new, stored["written"], as_written)
        return found

    found = since(stored["judge"])
    # The verdicts of an earlier grading are reused.
    is_known = not found or not all(since(each.judge) for each in reader.gradings(sweep))
    if is_known or any(change.is_edit for change in found) or not judged_tries(reader, sweep):
        return None
    return _refusal(f"the verdicts of '{sweep}' would be sought", [change.description for change in found])


def _refusal(what: str, causes: Sequence[str]) -> str:
    listed = "".join(f"\n  {cause}" for cause in causes)
    return f"{what} and paid for again, though not because of an edit to the sweep or its tasks:{listed}\n{REMEDY}"


class Comparison:
    """A stored sweep beside a plan for it."""

    def __init__(self, reader: Reader, plan: Plan) -> None:
        self._reader, self._plan, self._name = reader, plan, plan.sweep.name
        self._was_written = reader.sweep(self._name).settings["written"]
        self._written = plan.sweep.written.model_dump(mode="json")
        self._tasks: dict[int | None, dict[str, Task]] = {}

    def successor(self, finished: SweepAttempt) -> tuple[list[Change], set[int]]:
        """What differs in the attempts that are to run in its place, and their numbers. They may have new names."""
        settings = self._reader.settings(finished.id)
        old = Side(settings, self._as_it_ran(finished, settings.get("verifier") == "shared"), self._was_written)
        named: tuple[list[Change], set[int]] = [], set()
        pairs = self._to_run.get(finished.task, {}) | self._to_run.get(old.task.version, {})
        for pair in sorted(pairs, key=lambda pair: pair != (finished.task, finished.agent)):
            first, numbers = pairs[pair][0], {each.number for each in pairs[pair]}
            found = changes(old, Side(first.settings, first.task, self._written))
            if not any(change.is_edit for change in found):
                return found, numbers
            if pair == (finished.task, finished.agent):
                named = found, numbers
        return named

    def is_paid(self, finished: SweepAttempt) -> bool:
        return finished.agent in self._may_call_a_model or finished.try_id in self._judged

    def lost_sandbox(self) -> list[str]:
        return [f"{name} cannot be used: {why}" for name, why in self._plan.lost_sandbox.items()]

    @cached_property
    def _may_call_a_model(self) -> set[str]:
        """A `command` may do so with a key of its own."""
        agents = self._reader.sweep(self._name).settings["agents"]
        harnesses = {agent.harness for agent in self._plan.sweep.agents}
        free = {name for name in harnesses if harness_class(name).model_use == "none"}
        return {agent["name"] for agent in agents if agent["harness"] not in free}

    @cached_property
    def _judged(self) -> set[str]:
        return judged_tries(self._reader, self._name)

    @cached_property
    def _to_run(self) -> dict[str, dict[tuple[str, str], list[Attempt]]]:
        """By both the name and the version of their task, and then by the names of task and agent.

        Pairs that the sweep already has are left out, since they take no other's place.
        """
        done = finished_attempts(self._reader)
        listed = set(totals.attempts(self._reader, self._name).id)
        kept = {(each.task.name, each.agent.name) for each in self._plan.attempts if each.id in listed}
        pairs: dict[tuple[str, str], list[Attempt]] = defaultdict(list)
        for attempt in self._plan.attempts:
            if attempt.id not in done and (pair := (attempt.task.name, attempt.agent.name)) not in kept:
                pairs[pair].append(attempt)
        found: dict[str, dict[tuple[str, str], list[Attempt]]] = defaultdict(dict)
        for pair, attempts in pairs.items():
            found[pair[0]][pair] = found[attempts[0].task.version][pair] = attempts
        return found

    def _as_it_ran(self, finished: SweepAttempt, has_shared_verifier: bool) -> Task:
        """`tieout grade` stores edited tests, which a shared verifier's attempts did not run with."""
        current = self._stored_tasks(None)[finished.task]
        run = has_shared_verifier and finished.try_id and self._reader.result(finished.try_id).artifacts.get(SHARED_RUN)
        if not run:
            return current
        version = VerifierRun.model_validate_json(self._reader.blobs.get(run)).version
        gradings = [None, *(each.number for each in self._reader.gradings(self._name))]
        tasks = (self._stored_tasks(number).get(finished.task) for number in gradings)
        return next((each for each in tasks if each and each.verifier and each.verifier.version == version), current)

    def _stored_tasks(self, grading: int | None) -> dict[str, Task]:
        if grading not in self._tasks:
            tasks = self._reader.under_grading(self._name, grading).tasks(self._name)
            self._tasks[grading] = {task.name: task for task in tasks}
        return self._tasks[grading]
