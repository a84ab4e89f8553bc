"""The episode for Inspect AI, which runs this file in an environment of its own."""

from inspect_ai import Task, task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.scorer import model_graded_qa
from inspect_ai.tool import bash


@task
def episode(instruction: str, criterion: str, count: int, compose: str) -> Task:
    return Task(
        dataset=[Sample(input=instruction, target=criterion) for _ in range(count)],
        solver=react(tools=[bash()], submit=False),
        scorer=model_graded_qa(model="openai-api/upstream/judge"),
        sandbox=("docker", compose),
    )
