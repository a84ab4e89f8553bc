"""One grading of a try: reuse the verdicts that still hold, reach the others, and store each with the score."""

from collections.abc import Mapping
from functools import partial

from adapters.gateway.gateway import Gateway
from domain.agent import Limits
from domain.grading import Judge, Verdict
from domain.records import digest
from domain.task import Task
from graders.grade import grade, grading_version, verdict_key
from graders.record import AttemptRecord
from graders.scoring import score
from orchestrator.store.writer import Owner, Writer
from orchestrator.sweep.link import StoredCalls, get_blob
from orchestrator.sweep.site import Site


async def run_grading(site: Site, task: Task, judge: Judge | None, try_id: str) -> list[str]:
    """Returns the reason for each criterion that is left ungraded."""
    rubric = task.rubric
    keys = {criterion.id: verdict_key(criterion, judge) for criterion in rubric.criteria}
    grading_id, earlier = await site.link(
        Writer.begin_grading,
        site.settings.sweep,
        try_id,
        grading_version(rubric, judge),
        digest(rubric),
        judge.described() if judge else None,
    )
    verdicts: dict[str, Verdict] = {}

    async def keep(reached: Mapping[str, Verdict]) -> None:
        if reached:
            verdicts.update(reached)
            credits = {name: each.credit for name, each in verdicts.items() if each.credit is not None}
            keyed = {name: (keys[name], verdict) for name, verdict in reached.items()}
            await site.link(Writer.put_verdicts, grading_id, keyed, score(rubric, credits), len(credits) == len(keys))

    await keep({name: earlier[key] for name, key in keys.items() if key in earlier})
    if open_criteria := [criterion for criterion in rubric.criteria if criterion.id not in verdicts]:
        result = await site.link(Writer.result, try_id)
        record = AttemptRecord(
            task.instruction, task.dataroom, result, partial(get_blob, site.link), site.library, task.tests
        )
        panel = None
        if judge:
            calls = StoredCalls(site.link, Owner(grading_id=grading_id))
            panel = (
                judge,
                Gateway(site.upstream(judge.model), calls, retries=site.settings.call_retries, limits=Limits()),
            )
        await grade(open_criteria, record, panel, keep)
    return [verdict.reason for verdict in verdicts.values() if verdict.credit is None]
