"""Made-up attempt records, for testing graders on their own."""

from datetime import UTC, datetime

from domain.attempt import TryResult
from domain.records import content_digest
from domain.rubric import Criterion
from domain.trajectory import Step, ToolCall
from graders.grade import grade
from graders.record import AttemptRecord


def shell(command, result=""):
    return ToolCall(
        id="call", name="Bash", kind="shell", arguments={"command": command}, command=command, result=result
    )


def tool(kind, result, **arguments):
    return ToolCall(id="call", name=kind, kind=kind, arguments=arguments, result=result)


def record(message="", files=None, dataroom=None, calls=(), skipped=None):
    contents = {}

    def stored(texts):
        encoded = {path: each if isinstance(each, bytes) else each.encode() for path, each in (texts or {}).items()}
        contents.update({content_digest(each): each for each in encoded.values()})
        return {path: content_digest(each) for path, each in encoded.items()}

    async def load(digest):
        return contents[digest]

    steps = [Step(source="agent", tool_calls=(call,), time=datetime.now(UTC)) for call in calls]
    result = TryResult(
        outcome="completed", final_message=message, files=stored(files), skipped=skipped or {}, steps=steps
    )
    return AttemptRecord("Do the work.", stored(dataroom), result, load)


async def verdict_of(check, attempt, text="A criterion."):
    verdicts = {}

    async def keep(reached):
        verdicts.update(reached)

    await grade([Criterion(id="c", text=text, check=check)], attempt, None, keep)
    return verdicts["c"]
