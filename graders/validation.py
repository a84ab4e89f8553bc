"""Finds what is wrong with a rubric before a run."""

from domain.errors import located
from domain.task import Task
from graders.cascades import Dependencies
from graders.checks import load_check
from graders.checks.base import validate_source
from graders.judge.form import validate_form
from graders.policies import load_policy


def validate_rubric(task: Task) -> None:
    """Raises BadInput for whatever would otherwise only show once an attempt had been paid for."""
    load_policy(task.rubric)
    for criterion in task.rubric.criteria:
        with located(f"criterion '{criterion.id}'"):
            for source in criterion.sources:
                validate_source(source, task)
            if criterion.judge_form:
                validate_form(criterion, task)
            if criterion.check is not None:
                with located("check"):
                    load_check(criterion.check).validate_for(task)
    Dependencies(task.rubric).validate()
