"""A forecast as tables and notes."""

from collections.abc import Iterator

from tieout.orchestrator.console.layout import Block, ReportTable
from tieout.orchestrator.console.terminal import UNKNOWN, counted, dollars, duration, percent
from tieout.orchestrator.reports.forecast import AgentForecast, Forecast, ProjectedWork
from tieout.orchestrator.reports.precision import MOST_ATTEMPTS, Precision

PILOT = "`tieout run` with `-k 2` makes such a pilot, whose attempts a larger run reuses."


def forecast_blocks(found: Forecast) -> Iterator[Block]:
    size = found.reuse + found.regrade + found.run
    sides = counted(found.tasks, "task"), counted(len(found.agents), "agent"), counted(found.attempts, "attempt")
    yield f"{found.sweep}: {' x '.join(sides)} = {size:,}"
    rows = [[each.name, each.harness, _models(each), *_work(each)] for each in found.agents]
    headings = ["Agent", "Harness", "Model", "Reuse", "Regrade", "Run", "Agent cost", "Judge cost", "Time"]
    yield ReportTable("", headings, [*rows, ["all", "", "", *_work(found)]], text_columns=(0, 1, 2))
    if not found.run and not found.regrade:
        yield "Nothing is left to run or grade."
    else:
        time = "unknown time" if found.seconds is None else duration(found.seconds)
        cost = "unknown cost" if found.total_usd is None else dollars(found.total_usd)
        yield f"Projected for what is left: {cost}, and {time} at a concurrency of {found.concurrency}."
    yield from _precision(found)
    yield from found.notes


def _models(agent: AgentForecast) -> str:
    return " + ".join(filter(None, (agent.model, agent.side_model))) or UNKNOWN


def _work(work: ProjectedWork) -> list[str]:
    counts = (f"{count:,}" for count in (work.reuse, work.regrade, work.run))
    return [*counts, dollars(work.agent_usd), dollars(work.judge_usd), duration(work.seconds)]


def _precision(found: Forecast) -> Iterator[Block]:
    measured = {each.name: each.precision for each in found.agents if each.precision}
    if measured:
        headings = ["Agent", "Between tasks", "Between attempts", f"Width with {found.attempts}", "With endless"]
        asked = [f"For {percent(found.asked_width)} points"] if found.asked_width else []
        rows = [
            [name, *_parts(each), percent(each.width), percent(each.narrowest), *(_needed(each) for _ in asked)]
            for name, each in measured.items()
        ]
        title = "Variance, and the 95% interval's width in points by attempts"
        yield ReportTable(title, headings + asked, rows, text_columns=(0, 5))
        yield "These are estimates from the pilot, and rough on few tasks."
    if lacking := [each.name for each in found.agents if not each.precision]:
        whose = f" of {', '.join(lacking)}" if measured else ""
        yield f"How precise the scores{whose} will be is unknown until two tasks are scored, one of them twice. {PILOT}"
    elif not found.asked_width:
        yield "`--width POINTS` gives the fewest attempts for an interval of that width."
    elif all(needed := [each.attempts_needed or 0 for each in measured.values()]):
        yield f"`attempts: {max(needed)}` is the fewest that gives every agent that width."
    else:
        yield f"Only more tasks will help: even {MOST_ATTEMPTS:,} attempts would not give every agent that width."


def _parts(each: Precision) -> list[str]:
    whole = each.between_tasks + each.between_attempts
    return [
        f"{part / whole:.0%} (SD {percent(part**0.5)})" if whole > 1e-12 else "no spread"
        for part in (each.between_tasks, each.between_attempts)
    ]


def _needed(each: Precision) -> str:
    if each.attempts_needed:
        return counted(each.attempts_needed, "attempt")
    return "only more tasks" + (f": about {each.tasks_needed:,} in all" if each.tasks_needed else "")
