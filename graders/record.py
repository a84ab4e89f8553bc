"""All that a grader may see of an attempt. It comes from the store: the agent's sandbox is long gone."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from domain.attempt import TryResult
from domain.task import Files
from domain.trajectory import ToolCall

FINAL_MESSAGE = "final message"


@dataclass
class AttemptRecord:
    instruction: str
    dataroom: Files
    result: TryResult
    load: Callable[[str], Awaitable[bytes]]
    """Gives the content that has a digest."""
    _texts: dict[str, str | None] = field(default_factory=dict)

    async def text(self, digest: str) -> str | None:
        """A file's text, or None for a binary file."""
        if digest not in self._texts:
            content = await self.load(digest)
            is_binary = b"\0" in content or content.startswith(b"%PDF")
            self._texts[digest] = None if is_binary else content.decode("utf-8-sig", errors="replace")
        return self._texts[digest]

    def tool_calls(self) -> Iterator[tuple[str, ToolCall]]:
        """Each with the name by which its step is cited."""
        for number, step in enumerate(self.result.steps, 1):
            for call in step.tool_calls:
                yield f"step {number}", call
