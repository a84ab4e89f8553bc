"""Tools that a plug-in adds to a served data room, for the harness `tools` to offer."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

from tieout.adapters.dataroom.index import DocumentIndex
from tieout.adapters.dataroom.reader import ReaderModel
from tieout.domain.plugins import Registry
from tieout.domain.records import Json
from tieout.domain.task import Task


@dataclass(frozen=True)
class ToolContext:
    """What a toolset has to work with in one try."""

    task: Task
    document_index: DocumentIndex
    save: Callable[[str, bytes], Awaitable[None]]
    """Puts a file into the sandbox's working folder. Raises Refused."""
    has_file: Callable[[str], Awaitable[bool]]
    """Whether a path leads, through no link, to a regular file inside the working folder."""
    reader: ReaderModel | None
    """None unless the agent has `reader` on."""


class Toolset:
    """Carries out tools that a task's tools.json defines, for one try.

    Each tool is the async method of that name. It returns a DataroomAnswer, or raises Refused or Outage.
    """

    parameters: ClassVar[Mapping[str, Json]] = {}
    """By tool, a JSON Schema of the arguments that it acts on."""
    saving: ClassVar[Collection[str]] = ()
    """The tools that call `save`, and so need a sandbox."""
    reading: ClassVar[Collection[str]] = ()
    """The tools that answer through the `reader`, where there is one."""
    is_default: ClassVar[bool] = True
    """If not, it serves only an agent that names it as its `toolset`, in place of any other with the same tools."""
    host_variables: ClassVar[Collection[str]] = ()
    """For a toolset that is named, the user's variables that it needs, as `${NAME}`. They are in `task.variables`."""

    def __init__(self, context: ToolContext) -> None:
        self.context = context
        self.document_index = context.document_index

    @classmethod
    def check_task(cls, task: Task) -> None:
        """Raises BadInput for a task that it cannot serve."""

    async def open(self) -> None:
        """Called before the model is first asked. Raises Outage."""

    async def close(self) -> None:
        """Called at the end of the try, even where `open` failed."""

    async def objections(self, submission: Json) -> list[str]:
        """Under `strict_submission`, the reasons to reject a submission, beyond its schema."""
        return []


TOOLSETS = Registry("toolset", "tieout.toolsets", Toolset)
