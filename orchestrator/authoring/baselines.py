"""Tests tasks by running their reference solution, and baselines that do no real work."""

import shlex
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tieout.domain.attempt import Attempt
from tieout.domain.records import Json
from tieout.domain.rubric import Criterion, Rubric
from tieout.domain.task import Task
from tieout.graders.checks import load_check
from tieout.graders.scoring.score import score
from tieout.orchestrator.console.logs import configure_logs
from tieout.orchestrator.console.terminal import UNKNOWN, percent, print_table
from tieout.orchestrator.console.text import inert
from tieout.orchestrator.planning.config import Sweep
from tieout.orchestrator.planning.plan import make_plan
from tieout.orchestrator.reports.attempts import AttemptReport, attempt_reports
from tieout.orchestrator.running.run import run_plan
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.reader import Reader

REFERENCE, NOTHING, HAND_BACK, DUMP = (
    "reference solution",
    "doing nothing",
    "handing the input back",
    "dumping the data room",
)
MAX_NAMED = 12
"""A table counts the criteria that a run earned where there are more than this."""


def check_tasks(settings: Json, ceiling: float) -> list[Json]:
    """For each task, what each baseline earned and the problems that follow. Nothing is kept in the user's store."""
    configure_logs()
    agents = [{"name": name, "harness": "command", "command": name} for name in (REFERENCE, NOTHING, HAND_BACK, DUMP)]
    sweep = Sweep.from_settings(settings | {"name": "check", "agents": agents}, "the command line", Path())
    with tempfile.TemporaryDirectory() as folder:
        location = Location.at(Path(folder))
        plan = make_plan(sweep, location)
        attempts = [each for each in plan.attempts if each.agent.name != REFERENCE or each.task.has_solution]
        run_plan(replace(plan, attempts=list(map(_fitted, attempts))), location)
        results = attempt_reports(Reader(location), sweep.name)
    order = [agent["name"] for agent in agents]
    results.sort(key=lambda each: order.index(each.agent))
    return [
        _findings(task, [each for each in results if each.task == task.name], ceiling, bool(sweep.judge))
        for task in plan.tasks
    ]


def _fitted(attempt: Attempt) -> Attempt:
    """A baseline knows the names of the files that are asked for, as any agent that read the instruction would."""
    task, name = attempt.task, attempt.agent.name
    checks = (load_check(criterion.check) for criterion in task.rubric.criteria if criterion.check)
    asked = sorted({str(file).replace("*", "output") for check in checks if (file := getattr(check, "file", None))})
    inputs = [f"dataroom/{path}" for path in task.dataroom]
    lines = [shlex.join(["mkdir", "-p", ".", *(str(PurePosixPath(path).parent) for path in asked)])]
    if name == HAND_BACK:
        lines.append("cp -R dataroom/. .")
        for target in asked:
            alike = [path for path in inputs if PurePosixPath(path).suffix == PurePosixPath(target).suffix]
            alike.sort(key=lambda path: PurePosixPath(path).name != PurePosixPath(target).name)
            lines += [shlex.join(["cp", source, f"./{target}"]) for source in alike[:1]]
    elif name == DUMP:
        program = Path(__file__).with_name("dump_dataroom.py").read_text()
        outputs = [f"./{path}" for path in asked if path not in inputs]
        # A task's own image may have no Python, or not the libraries.
        plainly = f"grep -rhI '' dataroom | {shlex.join(['tee', *outputs])}"
        lines.append(f"{shlex.join(['python3', '-c', program, *outputs])} || {plainly}")
    change = (
        {"harness": "oracle", "options": {}}
        if name == REFERENCE
        else {"options": {"command": "\n".join([*lines, "true"])}}
    )
    return attempt.model_copy(update={"agent": attempt.agent.model_copy(update=change)})


def _findings(task: Task, attempts: Sequence[AttemptReport], ceiling: float, has_judge: bool) -> Json:
    criteria = [each for each in task.rubric.criteria if each.check or has_judge]
    runs = [_run(task, criteria, attempt) for attempt in attempts]
    problems = [
        problem
        for attempt, run in zip(attempts, runs, strict=True)
        for problem in _problems(criteria, attempt, run, ceiling)
    ]
    problems += [
        f"the instruction gives away '{criterion.id}': it holds {shown}."
        for criterion in criteria
        if criterion.check
        and not criterion.is_pitfall
        and (shown := load_check(criterion.check).answer_in(task.instruction, criterion))
    ]
    if not _can_fail(criteria, task.has_solution):
        remedy = "Give --judge MODEL, or add a check" if len(criteria) < len(task.rubric.criteria) else "Add one"
        problems.append(f"nothing was tested, since no output or judgment criterion could be graded. {remedy}.")
    notes = [] if task.has_solution else ["It has no solution/solve.sh, so nothing shows that it can be solved."]
    # A reference may know the answer without showing its way there, so these are no fault of the task.
    others = [each.id for each in criteria if each.dimension != "output" and each.weight > 0]
    for run in (run for run in runs if run["name"] == REFERENCE):
        if missed := [name for name in others if name not in run["earned"]]:
            notes.append(f"The {REFERENCE} does not earn these workflow or judgment criteria: {', '.join(missed)}.")
    if unjudged := [each.id for each in task.rubric.criteria if each not in criteria]:
        notes.append(f"With no --judge, these were not tested, and earn nothing here: {', '.join(unjudged)}.")
    return {"task": task.name, "runs": runs, "problems": problems, "notes": notes, "untested": unjudged}


def _can_fail(criteria: Sequence[Criterion], has_solution: bool) -> bool:
    """Baselines are held only to output and judgment points, and the reference only to output criteria."""
    return any(
        (each.weight > 0 and each.dimension != "workflow") or (has_solution and each.dimension == "output")
        for each in criteria
    )


def _run(task: Task, criteria: Sequence[Criterion], attempt: AttemptReport) -> Json:
    credits = {verdict.criterion: verdict.credit for verdict in attempt.verdicts}
    earned = [each for each in criteria if each.weight > 0 and credits.get(each.id)]
    substance = tuple(each for each in criteria if each.dimension != "workflow")
    has_substance = any(each.weight > 0 for each in substance)
    return {
        "name": attempt.agent,
        "outcome": attempt.outcome,
        "points": max(0, sum(each.weight * (credits.get(each.id) or 0) for each in criteria)),
        "possible": task.rubric.possible_points,
        "output_and_judgment": score(Rubric.model_construct(criteria=substance), credits).bounds[0]
        if has_substance
        else None,
        "earned": [each.id for each in earned],
    }


def _problems(criteria: Sequence[Criterion], attempt: AttemptReport, run: Json, ceiling: float) -> Iterator[str]:
    name, verdicts = run["name"], {verdict.criterion: verdict for verdict in attempt.verdicts}
    if attempt.outcome != "completed":
        yield f"{name} ended as {attempt.outcome}: {attempt.reason}"
    if attempt.policy_fault:
        yield f"{name} has no score, since {attempt.policy_fault}"
    for criterion in criteria if verdicts else ():
        verdict = verdicts[criterion.id]
        if verdict.credit is None:
            yield f"'{criterion.id}' is ungraded for {name}: {verdict.reason}"
        elif name == REFERENCE and criterion.dimension == "output" and verdict.credit != (not criterion.is_pitfall):
            yield f"the {name} fails '{criterion.id}': {verdict.reason}"
    if name != REFERENCE and (run["output_and_judgment"] or 0) > ceiling:
        yield f"{name} earns {run['points']:g} of {run['possible']:g} points, by {', '.join(run['earned'])}."


def print_findings(findings: Sequence[Json]) -> None:
    for task in findings:
        print_table(
            [task["task"], "Points", "Output and judgment %", "Criteria earned"],
            (
                [
                    run["name"],
                    f"{run['points']:g} of {run['possible']:g}",
                    percent(run["output_and_judgment"]),
                    f"{len(run['earned'])} criteria"
                    if len(run["earned"]) > MAX_NAMED
                    else ", ".join(run["earned"]) or UNKNOWN,
                ]
                for run in task["runs"]
            ),
            text_columns=(0, 3),
        )
        for line in [*(f"Problem: {each}" for each in task["problems"]), *task["notes"], ""]:
            print(inert(line))
    passed = [task for task in findings if not task["problems"]]
    in_part = sum(bool(task["untested"]) for task in passed)
    caveat = f" Of those, {in_part} had criteria that were not tested." if in_part else ""
    print(f"{len(passed)} of {len(findings)} tasks passed.{caveat}")
