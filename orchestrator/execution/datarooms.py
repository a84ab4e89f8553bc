"""Serves a task's data room to one try, and puts its log and submission into the try's result."""

import asyncio
import re
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import partial

from tieout.adapters.dataroom.command import COMMAND, SCRIPT, SOCKET, serve
from tieout.adapters.dataroom.confined import Refused
from tieout.adapters.dataroom.index import DocumentIndex
from tieout.adapters.dataroom.session import ServedRoom
from tieout.domain.attempt import TryResult
from tieout.domain.dataroom import ROOM_LOG
from tieout.domain.outcome import Outcome
from tieout.domain.task import Task
from tieout.graders.documents.cache import NoSandbox
from tieout.graders.documents.document import Corrupt, Unreadable
from tieout.graders.documents.encoding import decoded
from tieout.graders.documents.kinds import SANDBOXED, kind_of, suffix_of
from tieout.orchestrator.execution.context import WorkerContext
from tieout.orchestrator.execution.storing import put_content
from tieout.sandboxes.sandbox import Sandbox


def room_commands(context: WorkerContext, task: Task) -> dict[str, str]:
    """For the sandbox's layout."""
    if not task.room:
        return {}
    script = context.scratch / COMMAND
    if not script.exists():
        # The machine's other workers share this folder.
        unfinished = context.scratch / uuid.uuid4().hex
        unfinished.write_text(SCRIPT)
        unfinished.chmod(0o755)
        try:
            script.hardlink_to(unfinished)
        except FileExistsError:
            unfinished.unlink()
    return {COMMAND: str(script)}


@asynccontextmanager
async def open_room(context: WorkerContext, task: Task, sandbox: Sandbox | None) -> AsyncIterator[ServedRoom | None]:
    if not task.room:
        yield None
        return
    room = ServedRoom(
        DocumentIndex(task.room, task.dataroom, context.file, partial(_text, context), context.scratch / "rooms")
    )
    async with serve(room, sandbox.gateway_socket.with_name(SOCKET)) if sandbox else nullcontext():
        if sandbox:
            await sandbox.expose(SOCKET)
        yield room


async def with_submission(context: WorkerContext, room: ServedRoom | None, result: TryResult) -> TryResult:
    """The submission is the final message, so that checks and judges need know nothing of the room."""
    if not room:
        return result
    log = room.log
    text = await asyncio.to_thread(log.model_dump_json, exclude_defaults=True)
    stored = await put_content(context.coordinator, text.encode())
    changes: dict[str, object] = {"artifacts": result.artifacts | {ROOM_LOG: stored}}
    if log.submission is not None:
        changes["final_message"] = log.submission
    elif (tried := list(filter(None, log.rejected))) and not room.rules.submission_required:
        changes["final_message"] = tried[-1]
    if room.fault:
        changes |= {"outcome": Outcome.ERROR, "reason": room.fault}
    return result.model_copy(update=changes)


async def _text(context: WorkerContext, path: str, digest: str) -> str:
    """A text file as it stands. Of any other, what graders read in it, with each page, row or slide named."""
    if suffix_of(path) not in SANDBOXED and kind_of(path) != "html":
        stored = await context.file(digest)
        file = await asyncio.to_thread(lambda: decoded(stored.read_bytes()))
        if file.is_binary:
            raise Refused(f"{path} is not text.")
        return re.sub(r"\r\n?", "\n", file.text)
    try:
        document = await context.document_cache.document(path, digest)
    except NoSandbox:
        raise
    except (Corrupt, Unreadable) as error:
        raise Refused(str(error)) from None
    if not document.text.strip():
        raise Refused(f"{path} holds no text.")
    return "\n".join(f"[{part.locator}] {part.text}" if part.locator else part.text for part in document.passages)
