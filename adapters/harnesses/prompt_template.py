"""An agent's prompt template: Jinja text around a task's instruction, as Harbor's `prompt_template_path` gives."""

import uuid
from pathlib import Path

from tieout.adapters.tasks.files import read_text
from tieout.domain.errors import BadInput
from tieout.domain.task import Task


def read_template(path: Path) -> str:
    template, probe = read_text(path), uuid.uuid4().hex
    try:
        rendered = _rendered(template, probe)
    except Exception as error:
        raise BadInput(f"{path} cannot be filled in: {error}. Its only variable is `instruction`.") from None
    if probe not in rendered.lower():
        raise BadInput(f"{path} leaves the task's instruction out. Add {{{{ instruction }}}} to it.")
    return template


def with_template(task: Task, template: str | None) -> Task:
    return task.model_copy(update={"instruction": _rendered(template, task.instruction)}) if template else task


def _rendered(template: str, instruction: str) -> str:
    # Only now, since few agents have a template and every worker imports this module.
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    return SandboxedEnvironment(undefined=StrictUndefined).from_string(template).render(instruction=instruction)
