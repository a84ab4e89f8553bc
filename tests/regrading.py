"""`tieout grade` in the test's own process."""

from tests.in_process import drive
from tieout.orchestrator.running.regrade import plan_regrading
from tieout.orchestrator.running.run import register
from tieout.orchestrator.store.writer import Writer


async def grade_without_ray(lab, name, judges=()):
    writer = Writer(lab.location)
    settings, described, tasks = plan_regrading(writer, name, judges, lab.location)
    register(writer, settings, described, tasks, attempts=None)
    await drive(writer, settings, tasks)
