"""Invented results for a real plan, stored through the real writer, for tests of what reports make of them."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from typer.testing import CliRunner

from tieout.domain.attempt import TryResult
from tieout.domain.call import Call
from tieout.domain.grading import Verdict
from tieout.domain.outcome import Outcome
from tieout.domain.trajectory import Thread
from tieout.domain.usage import Usage
from tieout.graders.scoring.score import score
from tieout.graders.versions import grading_version
from tieout.orchestrator.cli.main import app
from tieout.orchestrator.running.run import register
from tieout.orchestrator.store.blobs import pack
from tieout.orchestrator.store.requests import Owner
from tieout.orchestrator.store.rows import CallColumns
from tieout.orchestrator.store.writer import Writer

CRITERIA = [
    {"id": "figure", "text": "Gives the figure.", "weight": 3, "critical": True},
    {"id": "source", "text": "Reads the source.", "dimension": "workflow"},
]


@dataclass
class Result:
    credits: tuple = (1, 1)
    outcome: Outcome = Outcome.COMPLETED
    calls: list = field(default_factory=list)
    """The fields of each, as from `used`."""
    judge_calls: list = field(default_factory=list)
    metrics: dict = field(default_factory=dict)
    made: dict = field(default_factory=dict)
    """More fields of its TryResult."""


def used(status="answered", thread="main", **tokens):
    return {"status": status, "thread": Thread(name=thread), "usage": Usage(**tokens) if tokens else None}


def add_tasks(lab, count, metadata=lambda number: ""):
    for number in range(count):
        files = {"task.toml": f"[metadata]\n{metadata(number)}\n"}
        lab.task(f"t{number}", CRITERIA, files, instruction=f"Task {number}.")


def agent(name, harness="terminus", model="m", **more):
    return {"name": name, "harness": harness, "model": model} | more


def registered(lab, *agents, **settings):
    plan, writer = lab.plan(*agents, **settings), Writer(lab.location)
    register(writer, plan.settings, plan.sweep.described(), plan.tasks, plan.attempts)
    return writer, [attempt.id for attempt in plan.attempts]


def store_results(lab, result, *agents, **settings):
    """`result(agent's name, task's number, attempt's number)` is a Result, or None to leave the attempt as it is."""
    plan = lab.plan(*agents, **settings)
    lab.store = writer = Writer(lab.location)
    register(writer, plan.settings, plan.sweep.described(), plan.tasks, plan.attempts)
    sweep, judge, request = plan.sweep.name, plan.sweep.judge, pack(b"{}")
    writer.blobs.put(request)
    done = {entry.id for entry in writer.entries(sweep) if entry.outcome.counts}

    def add_calls(owner, model, calls):
        for fields in calls:
            cost = model.price.cost(fields["usage"]) if model.price and fields["usage"] else None
            call = Call(
                id=uuid.uuid4().hex, model=model.id, api="chat", started=datetime.now(UTC), cost_usd=cost, **fields
            )
            writer.put_calls([CallColumns.begun(owner, call, request.digest)])

    for attempt in plan.attempts:
        task = attempt.task
        if attempt.id in done or not (given := result(attempt.agent.name, int(task.name[1:]), attempt.number)):
            continue
        try_id = writer.begin_try(sweep, attempt.id)
        add_calls(Owner(try_id=try_id), attempt.agent.model, given.calls)
        writer.end_try(try_id, TryResult(outcome=given.outcome, **given.made))
        if given.outcome.counts and given.credits:
            grading, _ = writer.begin_grading(sweep, try_id, grading_version(task, judge), task.rubric_version, None)
            add_calls(Owner(grading_id=grading), judge and next(iter(judge.models.values())), given.judge_calls)
            credits = {each.id: credit for each, credit in zip(task.rubric.criteria, given.credits, strict=True)}
            verdicts = {name: (name, Verdict(credit=credit, reason="")) for name, credit in credits.items()}
            writer.put_verdicts(
                grading, verdicts, score(task.rubric, credits, given.metrics), None not in given.credits
            )
    return writer


def printed(lab, *arguments):
    """What a command prints, without the wait for a process of its own."""
    env = {"TIEOUT_STORE": str(lab.location.folder)}
    done = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout
