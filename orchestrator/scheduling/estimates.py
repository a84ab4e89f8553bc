"""What the budget goes by: a sweep's spending so far, and guesses where it has none."""

from collections.abc import Sequence

from tieout.domain.attempt import Attempt
from tieout.domain.grading import Judge
from tieout.domain.model import Model
from tieout.domain.task import Task
from tieout.domain.usage import Price
from tieout.orchestrator.planning.settings import RunSettings
from tieout.orchestrator.scheduling.budget import Budget, PastCosts, SpendHistory, Work
from tieout.orchestrator.store.reader import Reader

# Tokens in and out, on the high side. They only set how many run at once until real costs are known.
ATTEMPT_TOKENS = (2_000_000, 100_000)
CALL_TOKENS = (200_000, 32_000)
CRITERION_TOKENS = (60_000, 2_000)
DEAR = Price(input=15, output=75)
"""For a model whose cost is known only from its replies."""


def work_of(attempt: Attempt, judge: Judge | None) -> Work:
    models = attempt.agent.models
    return Work(
        id=attempt.id,
        agent=attempt.agent.name if models else None,
        limit_usd=attempt.conditions.limits.usd,
        guess_usd=max((_usd(model, *ATTEMPT_TOKENS) for model in models), default=0),
        call_guess_usd=max((_usd(model, *CALL_TOKENS) for model in models), default=0),
        judged=judged(attempt.task, judge),
    )


def judged(task: Task, judge: Judge | None) -> int:
    by_judge = sum(criterion.check is None for criterion in task.rubric.criteria) + judge.tracing if judge else 0
    return by_judge + bool(task.verifier and task.verifier.model)


def open_budget(reader: Reader, settings: RunSettings, tasks: Sequence[Task]) -> Budget:
    judge, total = settings.judge, reader.spend(settings.sweep).total
    history = SpendHistory(total.known_usd, unknown_calls=total.unknown_calls)
    criteria = {task.name: judged(task, judge) for task in tasks}
    paid = reader.paid_calls(settings.sweep)
    history.known_calls = sum(each.calls for each in paid.values())
    for entry in reader.entries(settings.sweep):
        if entry.outcome.counts and (calls := paid.get(entry.try_id)):
            _add(history.agents.setdefault(entry.agent, PastCosts()), calls.usd, calls.dearest_usd)
        if entry.is_graded and (calls := paid.get(entry.grading_id)):
            _add(history.judge, calls.usd / (criteria.get(entry.task) or 1), calls.dearest_usd)
    guess = sum(judge.votes * _usd(model, *CRITERION_TOKENS) for model in judge.models.values()) if judge else 0
    verifiers = [_usd(task.verifier.model, *CRITERION_TOKENS) for task in tasks if task.verifier]
    return Budget(settings.written.budget_usd, history, max([guess, *verifiers]))


def _add(costs: PastCosts, usd: float, dearest_call: float) -> None:
    costs.ended += 1
    costs.dearest, costs.dearest_call = max(costs.dearest, usd), max(costs.dearest_call, dearest_call)


def _usd(model: Model | None, tokens_in: int, tokens_out: int) -> float:
    price = model and (model.price or DEAR)
    return (tokens_in * price.input + tokens_out * price.output) / 1e6 if price else 0.0
