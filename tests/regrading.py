"""`tieout grade` in the test's own process."""

from orchestrator.store.writer import Writer
from orchestrator.sweep.budget import Budget, History
from orchestrator.sweep.gradings import GradingJob, run_grading
from orchestrator.sweep.hub import Hub
from orchestrator.sweep.regrade import plan_regrading
from orchestrator.sweep.run import register
from orchestrator.sweep.scratch import scratch
from orchestrator.sweep.site import Site


async def grade_without_ray(lab, name, judges=()):
    writer = Writer(lab.location)
    settings, described, tasks = plan_regrading(writer, name, judges, lab.location)
    register(writer, settings, described, tasks, attempts=None)
    by_name = {task.name: task for task in tasks}

    with scratch(settings.backend) as folder:
        site = Site(settings, folder, Hub(writer, Budget(None, History())))
        async with site.session:
            for entry in writer.entries(name):
                if entry.outcome.counts and not entry.is_graded:
                    await run_grading(site, GradingJob(entry.id, by_name[entry.task], entry.try_id))
