"""The Ray actor that grades tries. It is apart from the worker, which would be slow to start with all the graders."""

from tieout.domain.attempt import Image
from tieout.orchestrator.cluster.worker import ContextActor
from tieout.orchestrator.execution.gradings import GradingJob, run_grading


class Grader(ContextActor):
    """The actor that grades tries."""

    async def run(self, job: GradingJob, readers_image: Image | None = None) -> list[str]:
        if readers_image:
            self._context.graders_image = readers_image
        return await run_grading(self._context, job)
