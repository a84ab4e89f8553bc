"""What a run would do, and what a pilot says of its cost, time and precision."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from tieout.adapters.gateway.providers import has_known_cost
from tieout.domain.records import Record
from tieout.graders.versions import grading_version, may_need_judge
from tieout.orchestrator.console.terminal import counted, dollars
from tieout.orchestrator.planning.plan import Plan
from tieout.orchestrator.planning.replacement import find_replacement
from tieout.orchestrator.reports.costs import read_meter
from tieout.orchestrator.reports.judge_forecast import ASSUMPTIONS, estimated_bills, open_shares
from tieout.orchestrator.reports.precision import Precision, precision
from tieout.orchestrator.reports.sample import Sample, known, mean
from tieout.orchestrator.stats.margins import Floats
from tieout.orchestrator.stats.statistics import Flags
from tieout.orchestrator.store import totals
from tieout.orchestrator.store.queries import COUNTED
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.spending import JudgeTotals
from tieout.orchestrator.store.totals import TaskVersions

NOT_GRADED = {"bounds": (0.0, 1.0)}


class ProjectedWork(Record):
    """Attempts by what a run would do with them, and what that is projected to take. Null with no pilot or price."""

    reuse: int
    regrade: int
    run: int
    agent_usd: float | None
    judge_usd: float | None
    seconds: float | None
    """Of the attempts that are to run, at the sweep's concurrency. Grading is not in it."""


class AgentForecast(ProjectedWork):
    name: str
    harness: str
    model: str | None
    side_model: str | None
    precision: Precision | None


class Forecast(ProjectedWork):
    sweep: str
    tasks: int
    attempts: int
    concurrency: int
    agents: list[AgentForecast]
    total_usd: float | None
    judge_usd_is_estimated: bool
    """Whether some of it comes from the lengths of what the judge would be shown, for want of a graded pilot."""
    unpriced_models: list[str]
    asked_width: float | None
    notes: list[str]


def forecast(plan: Plan, reader: Reader | None, width: float | None = None) -> Forecast:
    """Projects a run. The pilot is whichever of the plan's attempts the store has, under any sweep's name."""
    sweep, written = plan.sweep, plan.sweep.written
    sample = _pilot(plan, reader)
    is_graded = sample.counts & np.array(sample.attempts.is_graded, bool)
    to_run = ~sample.counts
    usd = seconds = judged = np.full(len(to_run), np.nan)
    if reader:
        judges = reader.judges_calls(sample.sweeps, {})
        meter = read_meter(sample, reader.agents_calls(sample.sweeps, {}, with_replaced=True), judges)
        usd = np.where(sample.counts & (meter.agent[1] == 0), meter.agent[0], np.nan)
        seconds, judged = meter.seconds, np.where(is_graded, _judge_costs(judges, sample), np.nan)
    is_judged = {task.name: sweep.judge and any(map(may_need_judge, task.rubric.criteria)) for task in plan.tasks}
    needs_judge = np.array([is_judged[task] for task in sample.attempts.task], bool)
    agent_usd = np.where([bool(each.model) for each in sweep.agents], _projected(sample, usd, to_run), 0)
    to_judge = np.where(needs_judge & ~is_graded, open_shares(plan, sample, reader, sample.counts & ~is_graded), 0)
    judge_usd = _projected(sample, np.where(needs_judge, judged, np.nan), to_judge)
    has_no_pilot = np.isnan(judge_usd)
    if has_no_pilot.any():
        judge_usd = np.where(has_no_pilot, estimated_bills(plan, sample, reader, to_judge), judge_usd)
    is_estimated = bool((has_no_pilot & ~np.isnan(judge_usd)).any())
    # With fewer attempts than places, no two share one.
    time = _projected(sample, seconds, to_run) / max(1, min(written.concurrency, to_run.sum()))
    states = {"reuse": is_graded, "regrade": sample.counts & ~is_graded, "run": to_run}
    counts = {name: sample.task_sums(flags).sum(axis=1) for name, flags in states.items()}
    figures = counts | {"agent_usd": agent_usd, "judge_usd": judge_usd, "seconds": time}
    scores = sample.by_attempt(np.where(is_graded, sample.bounds()[0], np.nan))
    agents = [
        AgentForecast(
            **{name: known(values[i]) for name, values in figures.items()},
            name=agent.name,
            harness=agent.harness,
            model=agent.model.id if agent.model else None,
            side_model=agent.side_model.id if agent.side_model else None,
            precision=precision(scores[i], sample.groups, written.attempts, width),
        )
        for i, agent in enumerate(sweep.agents)
    ]
    models = [model for agent in sweep.agents for model in agent.models]
    models += sweep.judge.models.values() if sweep.judge else ()
    unpriced = sorted({model.id for model in models if not has_known_cost(model)})
    total = known(agent_usd.sum() + judge_usd.sum())
    return Forecast(
        **{name: known(values.sum()) for name, values in figures.items()},
        sweep=sweep.name,
        tasks=len(plan.tasks),
        attempts=written.attempts,
        concurrency=written.concurrency,
        agents=agents,
        total_usd=total,
        unpriced_models=unpriced,
        asked_width=width,
        judge_usd_is_estimated=is_estimated,
        notes=[*_notes(plan, reader, unpriced, total), *[ASSUMPTIONS] * is_estimated],
    )


def _pilot(plan: Plan, reader: Reader | None) -> Sample:
    graded_as = {task.name: grading_version(task, plan.sweep.judge) for task in plan.tasks}
    attempts, sweeps = totals.planned_attempts(reader, plan.attempts, graded_as)
    scores = [
        (score or NOT_GRADED) if outcome in COUNTED else None
        for score, outcome in zip(attempts.score, attempts.outcome, strict=True)
    ]
    return Sample(
        sweeps=sweeps,
        agents={agent.name: {} for agent in plan.sweep.agents},
        tasks=[TaskVersions(t.name, t.version, t.rubric_version, graded_as[t.name], t.metadata) for t in plan.tasks],
        attempts=attempts._replace(score=scores),
        notes=[],
    )


def _judge_costs(judges: JudgeTotals, sample: Sample) -> Floats:
    """Each attempt's dearest grading: the others reused verdicts, which a new attempt cannot."""
    by_try: dict[str | None, list[float]] = defaultdict(lambda: [0.0])
    for try_id, usd, unknown_calls in zip(judges.try_id, judges.known_usd, judges.unknown_calls, strict=True):
        by_try[try_id].append(np.nan if unknown_calls else usd)
    return np.array([np.max(by_try[each]) if each in by_try else 0.0 for each in sample.attempts.try_id])


def _projected(sample: Sample, values: Floats, to_do: Flags | Floats) -> Floats:
    """For each agent, the sum over `to_do` of its mean on that task, or where it has none yet, on the others."""
    means = sample.task_means(values)
    expected = np.where(np.isnan(means), mean(means)[:, None], means)
    number = sample.task_sums(to_do)
    return np.asarray(np.where(number > 0, expected * number, 0).sum(axis=1))


def _notes(plan: Plan, reader: Reader | None, unpriced: Sequence[str], total: float | None) -> Iterator[str]:
    name, written = plan.sweep.name, plan.sweep.written
    if unpriced:
        yield f"Unpriced: {', '.join(unpriced)}. Give each its `price` under `models`."
        if written.budget_usd or (
            written.limits.usd and any(model.id in unpriced for agent in plan.sweep.agents for model in agent.models)
        ):
            yield "`tieout run` will refuse this sweep, since a limit in USD cannot be kept without a price."
    spent = 0.0
    if reader:
        replacement = find_replacement(reader, plan)
        if replacement.leaving:
            leaving = counted(replacement.leaving, "finished attempt")
            yield f"{leaving} of '{name}' would leave its reports, which hold only those of the latest plan."
        if replacement.refusal:
            yield f"`tieout run` will stop, since {replacement.refusal}"
        spent = reader.spend(name).total.known_usd
    if written.budget_usd and total and spent + total > written.budget_usd:
        yield f"With the {dollars(spent)} spent so far, this would pass the budget of {dollars(written.budget_usd)}."
