"""Finds what is wrong with a rubric before a run."""

from tieout.domain.errors import BadInput, located
from tieout.domain.form import Form
from tieout.domain.rubric import Criterion
from tieout.domain.task import Task
from tieout.graders.checks import load_check
from tieout.graders.checks.base import validate_source
from tieout.graders.scoring.cascades import Dependencies
from tieout.graders.scoring.policies import load_policy


def validate_rubric(task: Task) -> None:
    """Raises BadInput for whatever would otherwise only show once an attempt had been paid for."""
    load_policy(task.rubric)
    for criterion in task.rubric.criteria:
        with located(f"criterion '{criterion.id}'"):
            for source in criterion.sources:
                validate_source(source, task)
            if criterion.judge_form:
                _validate_form(criterion, task)
            if criterion.check is not None:
                with located("check"):
                    load_check(criterion.check).validate_for(task)
    Dependencies(task.rubric).validate()


def _validate_form(criterion: Criterion, task: Task) -> None:
    name = f"tests/{criterion.judge_form}"
    if criterion.judge_form not in task.tests:
        raise BadInput(f"judge_form: the task has no {name}. Put it there.")
    with located(name):
        if criterion.id not in Form.model_validate_json((task.folder / name).read_bytes()).credits:
            raise BadInput("it has no place for this criterion. Add its id under `credits`.")
