"""Audits a stored sweep, and stores what it finds. No agent runs, and no score changes."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice

import structlog

from tieout.domain.audit import RULES, Findings, Flag
from tieout.domain.errors import BadInput
from tieout.domain.records import Json, Record, digest
from tieout.domain.redaction import redacting, redactor
from tieout.domain.task import Task
from tieout.graders.audit import rules
from tieout.orchestrator.audit.faults import RubricFault, find_faults
from tieout.orchestrator.audit.questions import Estimate, Questioner
from tieout.orchestrator.execution.readers import StoredFiles
from tieout.orchestrator.planning.config import resolve_judge, stored_sweep_file
from tieout.orchestrator.planning.secret_variables import with_secrets
from tieout.orchestrator.running.run import writing_to
from tieout.orchestrator.store import audits
from tieout.orchestrator.store.audits import StoredFindings
from tieout.orchestrator.store.failure import StoreFailed
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.writer import Writer

BATCH = 8
"""How many attempts are read at once, and stored in one commit."""
BENCHMARK_KEYS = ("benchmark", "dataset", "suite")
"""Of a task's metadata."""

log = structlog.get_logger()


class AuditSettings(Record):
    """Each is kept for the sweep's next audit."""

    questions: dict[str, str] = {}
    judge: list[str] = []
    """In place of the sweep's."""
    benchmarks: list[str] = []


class AttemptFlag(Flag):
    attempt: str
    task: str
    agent: str


class Unknown(Record):
    attempt: str
    kind: str
    reason: str


class Audit(Record):
    sweep: str
    attempts: dict[str, int]
    """By agent, how many were audited: all that count."""
    flags: list[AttemptFlag]
    unknown: list[Unknown]
    faults: list[RubricFault]
    questions: dict[str, str]
    estimate: Estimate | None
    """Of the questions that had no answer when this audit began."""
    unanswered: int
    questions_usd: float | None
    """What all of the sweep's audits have cost."""


def audit_sweep(
    location: Location, sweep: str, changes: Json, may_ask: Callable[[Estimate], bool], budget_usd: float | None = None
) -> Audit:
    """`changes` are to the settings of its last audit. `may_ask` is told the price before any question is asked."""
    with writing_to(location, sweep) as writer, closing(StoredFiles(location, "auto")) as files:
        settings = AuditSettings(**audits.settings_of(writer, sweep) | changes)
        return asyncio.run(_audit(writer, sweep, settings, files, may_ask, budget_usd))


async def _audit(
    writer: Writer,
    sweep: str,
    settings: AuditSettings,
    files: StoredFiles,
    may_ask: Callable[[Estimate], bool],
    budget_usd: float | None,
) -> Audit:
    tasks, described, questioner = writer.tasks(sweep), writer.sweep(sweep).settings, None
    if settings.questions:
        written, _ = stored_sweep_file(sweep, described, settings.judge, budget_usd)
        if not (judge := resolve_judge(written)):
            raise BadInput(f"questions need a judge, and '{sweep}' has none. Give --judge MODEL.")
        questioner = Questioner(writer, sweep, written, judge, settings.questions, files)
    # A deliverable such as a workbook is stored with any secret that it holds, and a flag may quote it.
    with suppress(BadInput):
        tasks = with_secrets(tasks, stored_sweep_file(sweep, described)[0])
    audits.put_settings(writer, sweep, settings.model_dump())
    by_name = {task.name: task for task in tasks}
    entries = [each for each in writer.entries(sweep) if each.outcome.counts]
    tries = {str(each.try_id): by_name[each.task] for each in entries}
    found = await _apply_rules(writer, sweep, tries, settings.benchmarks, files)
    estimate = await _add_answers(questioner, tries, found, may_ask) if questioner else None
    stored = audits.findings_of(writer, sweep)
    changed = iter([(try_id, each) for try_id, each in found.items() if each != stored.get(try_id)])
    while batch := dict(islice(changed, 1000)):
        audits.put_findings(writer, sweep, batch)
    listed = [(each, found[str(each.try_id)].findings) for each in entries]
    unknown = [
        Unknown(attempt=each.id, kind=kind, reason=why) for each, its in listed for kind, why in its.unknown.items()
    ]
    return Audit(
        sweep=sweep,
        attempts=Counter(each.agent for each in entries),
        flags=[
            AttemptFlag(attempt=each.id, task=each.task, agent=each.agent, **dict(flag))
            for each, its in listed
            for flag in its.flags
        ],
        unknown=unknown,
        faults=await find_faults(writer, sweep, tasks, entries, files),
        questions=settings.questions,
        estimate=estimate,
        unanswered=sum(each.kind in settings.questions for each in unknown),
        questions_usd=audits.cost_of(writer, sweep).usd,
    )


async def _apply_rules(
    writer: Writer, sweep: str, tries: Mapping[str, Task], benchmarks: Sequence[str], files: StoredFiles
) -> dict[str, StoredFindings]:
    """The rules' findings alone. Those that are stored serve, unless a file could not be read then."""
    tasks = {task.name: task for task in tries.values()}
    names = {
        name: [*benchmarks, *(str(task.metadata[key]) for key in BENCHMARK_KEYS if task.metadata.get(key))]
        for name, task in tasks.items()
    }
    versions = {name: digest(rules.VERSION, name, task.rubric_version, names[name]) for name, task in tasks.items()}
    stored, found = audits.findings_of(writer, sweep), {}
    for try_id, task in tries.items():
        if (earlier := stored.get(try_id)) and earlier.version == versions[task.name]:
            flags = [each for each in earlier.findings.flags if each.kind in RULES]
            if not earlier.findings.unknown.keys() & set(RULES):
                found[try_id] = StoredFindings(earlier.version, Findings(flags=flags))

    async def apply(try_id: str) -> StoredFindings:
        task = tries[try_id]
        with redacting(task.secrets):
            record = files.record(task, writer.result(try_id))
            try:
                findings = await rules.apply_rules(task, record, names[task.name])
            except StoreFailed:
                raise
            except Exception as error:
                # An agent can type anything, and must not be able to stop the audit of the others.
                log.exception("the audit's rules failed", try_id=try_id)
                findings = Findings(unknown=dict.fromkeys(RULES, f"the rules failed: {error!r}"))
            return StoredFindings(versions[task.name], redactor().record(findings))

    waiting = iter([try_id for try_id in tries if try_id not in found])
    while batch := list(islice(waiting, BATCH)):
        done = dict(zip(batch, await asyncio.gather(*map(apply, batch)), strict=True))
        # So that a stopped audit keeps its work. A try that is already stored may have questions' flags too.
        audits.put_findings(writer, sweep, {try_id: each for try_id, each in done.items() if try_id not in stored})
        found |= done
    return found


async def _add_answers(
    questioner: Questioner,
    tries: Mapping[str, Task],
    found: dict[str, StoredFindings],
    may_ask: Callable[[Estimate], bool],
) -> Estimate | None:
    estimate, why_unasked = None, "it has not been asked. Add --yes"
    if askings := questioner.unanswered(tries):
        estimate = await questioner.estimate(askings)
        if may_ask(estimate):
            why_unasked = f"it was not asked: {await questioner.ask(askings, estimate)}"
    answers = audits.answers_of(questioner.writer, questioner.sweep)
    for try_id, task in tries.items():
        version, ruled = found[try_id]
        judged = await questioner.findings(task, try_id, answers[try_id], why_unasked)
        both = Findings(flags=ruled.flags + judged.flags, unknown=ruled.unknown | judged.unknown)
        found[try_id] = StoredFindings(version, both)
    return estimate
