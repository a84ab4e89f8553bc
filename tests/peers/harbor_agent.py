"""A scripted agent for Harbor, which records a trajectory with Harbor's own ATIF classes."""

import asyncio

from harbor.agents.base import BaseAgent
from harbor.models.trajectories import Trajectory

COMMAND = "echo 4.5 | tee /app/answer.txt"


class Analyst(BaseAgent):
    @staticmethod
    def name():
        return "analyst"

    def version(self):
        return "1.0"

    async def setup(self, environment):
        pass

    async def run(self, instruction, environment, context):
        context.n_input_tokens, context.n_cache_tokens, context.n_output_tokens = 300, 100, 40
        context.cost_usd = 0.05
        if "slow" in instruction:
            await asyncio.sleep(60)
        ran = await environment.exec(COMMAND)
        metrics = {"prompt_tokens": 100, "completion_tokens": 10, "cost_usd": 0.02}
        steps = [
            {"source": "user", "message": instruction},
            {
                "source": "agent",
                "message": "",
                "tool_calls": [{"tool_call_id": "1", "function_name": "bash", "arguments": {"command": COMMAND}}],
                "observation": {"results": [{"source_call_id": "1", "content": ran.stdout}]},
                "metrics": metrics,
            },
            {"source": "agent", "message": "The leverage is 4.5x.", "metrics": metrics},
        ]
        trajectory = Trajectory(
            agent={"name": self.name(), "version": self.version(), "model_name": self.model_name},
            steps=[step | {"step_id": number} for number, step in enumerate(steps, 1)],
        )
        (self.logs_dir / "trajectory.json").write_text(trajectory.model_dump_json(exclude_none=True))
