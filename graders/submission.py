"""What graders learn from the log of a served data room."""

from collections.abc import Sequence

from domain.grading import Verdict
from domain.room import ROOM_LOG, Room, RoomLog
from domain.rubric import Criterion
from graders.record import AttemptRecord


async def room_log(record: AttemptRecord) -> RoomLog | None:
    """None where no room was served: the files were in the sandbox, or the attempt was imported."""
    content = record.result.artifacts.get(ROOM_LOG)
    return RoomLog.model_validate_json(await record.load(content)) if content else None


async def unsubmitted(room: Room | None, criteria: Sequence[Criterion], record: AttemptRecord) -> dict[str, Verdict]:
    """No credit on any criterion, where a submission is required and none was accepted. Otherwise no verdicts."""
    log = await room_log(record) if room and room.submission_required else None
    if not log or log.submission is not None:
        return {}
    reason = "no submission was accepted" if log.rejected else "nothing was submitted"
    return {criterion.id: Verdict(credit=0, reason=reason) for criterion in criteria}
