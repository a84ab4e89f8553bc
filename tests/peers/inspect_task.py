"""An invented task for Inspect AI: four questions, a tool, a sample that fails and one that runs out of tokens."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes, match
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import tool

ANSWERS = {"leverage": "4.5", "margin": "18", "multiple": "9", "cover": "3"}


def reply(messages, tools, tool_choice, config):
    question = messages[0].text
    if messages[-1].role == "user":
        output = ModelOutput.for_tool_call("model", "ledger", {"line": question.split()[-1].rstrip("?")})
    else:
        output = ModelOutput.from_content("model", "It is 7" if "margin" in question else f"It is {messages[-1].text}")
    used = 5000 if "cover" in question else 100
    output.usage = ModelUsage(input_tokens=used, input_tokens_cache_read=40, output_tokens=10, total_tokens=used + 50)
    return output


@tool
def ledger():
    async def execute(line: str):
        """Gives a figure.

        Args:
            line: Which one.
        """
        return ANSWERS[line]

    return execute


@solver
def fail_once():
    async def solve(state, generate):
        if (state.sample_id, state.epoch) == ("multiple", 2):
            raise ConnectionError("the ledger is down")
        return state

    return solve


@task
def ratios():
    samples = [
        Sample(id=name, input=f"What is the {name}?", target=answer, metadata={"deal": "alpha"})
        for name, answer in ANSWERS.items()
    ]
    return Task(
        dataset=samples,
        solver=[fail_once(), use_tools(ledger()), generate()],
        scorer=[match(), includes()],
        model=get_model("mockllm/model", custom_outputs=reply),
        epochs=2,
        token_limit=1000,
        fail_on_error=False,
    )
