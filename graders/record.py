"""All that a grader may see of an attempt. It comes from the store: the agent's sandbox is long gone."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from posixpath import basename
from typing import Any, TypeVar

from tieout.domain.attempt import SkipLimit, TryResult
from tieout.domain.dataroom import ROOM_LOG, RoomLog
from tieout.domain.environment import WORKSPACE
from tieout.domain.records import Json
from tieout.domain.task import PATH_IN_PROSE, Files, Modes
from tieout.domain.verifier import VerifierRun
from tieout.graders.documents.cache import DocumentCache
from tieout.graders.documents.changes import all_changes, share_kept
from tieout.graders.documents.document import Corrupt, Document, Part, Unreadable
from tieout.graders.documents.kinds import kind_of
from tieout.graders.limits import STEP_CHARACTERS, BoundedTrajectory

T = TypeVar("T")

MIN_SHARE_KEPT = 0.5
"""A workbook under a new name came from one in the data room if it keeps this share of that one's cells."""
BULK = re.compile(r"\.([ct]sv|json|txt)$", re.IGNORECASE)
MAX_NAMING = 200_000
"""Of the final message, the characters in which it may name a file."""


@dataclass
class AttemptRecord:
    """An attempt's result and its task's files, as checks and the judge are given them."""

    instruction: str
    dataroom: Files
    result: TryResult
    load: Callable[[str], Awaitable[bytes]]
    """Gives the content that has a digest."""
    document_cache: DocumentCache
    grader_files: Files
    """The task's tests/ folder, which the agent never saw."""
    atif: Callable[[], Json]
    """Gives the trajectory as a script gets it."""
    verifier_run: Callable[[], Awaitable[VerifierRun]] | None = None
    """Gives the run of the task's Harbor verifier, which a separate one makes when it is first asked."""
    modes: Modes = field(default_factory=Modes)
    """Of the task's own files."""
    named_files: Sequence[str] = ()
    """The paths and patterns that the task names."""
    _texts: dict[str, str | None] = field(default_factory=dict, init=False)
    _done: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @cached_property
    def trajectory(self) -> BoundedTrajectory:
        """The steps, as far as tracing and the judge read them."""
        return BoundedTrajectory(self.result.steps)

    @property
    def message_refusal(self) -> str | None:
        """Why the final message is not read, if it is not."""
        if len(self.result.final_message) > STEP_CHARACTERS:
            return f"the final message is over the limit of {STEP_CHARACTERS:,} characters"
        return None

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """The result of `work`, remembered under `key`, for what many criteria would each repeat."""
        if key not in self._done:
            self._done[key] = work()
        done: T = self._done[key]
        return done

    async def room_log(self) -> RoomLog | None:
        """The served data room's log. None where the files were in the sandbox, or the attempt was imported."""
        if not (content := self.result.artifacts.get(ROOM_LOG)):
            return None
        text = await self.text(content) or ""
        return self.once(ROOM_LOG, lambda: RoomLog.model_validate_json(text))

    async def document(self, path: str, digest: str) -> Document:
        """Reads a stored file, with the reader that its path calls for. Raises Corrupt or Unreadable."""
        return await self.document_cache.document(path, digest)

    async def changes(self, path: str) -> Sequence[Part] | None:
        """For a delivered workbook that came from the data room, what was changed in it. None for any other file."""
        if kind_of(path) == "workbook" and path in self.result.files:
            with suppress(Corrupt, Unreadable):
                delivered = await self.document(path, self.result.files[path])
                if original := await self.original(path, delivered):
                    return all_changes(original[1], delivered)
        return None

    async def original(self, path: str, delivered: Document) -> tuple[str, Document] | None:
        """The data room's workbook at the same path, or else of the same name, or else the most alike."""
        sources = [source for source in self.dataroom if kind_of(source) == "workbook"]
        named = [source for source in sources if f"dataroom/{source}" == path]
        named = named or [source for source in sources if basename(source) == basename(path)]
        books = []
        for source in named or sources:
            with suppress(Corrupt, Unreadable):
                books.append((source, await self.document(source, self.dataroom[source])))
        best = max(books, key=lambda book: share_kept(book[1], delivered), default=None)
        return best if best and (named or share_kept(best[1], delivered) >= MIN_SHARE_KEPT) else None

    async def text(self, digest: str) -> str | None:
        """A file's text, or None for a binary file."""
        if digest not in self._texts:
            self._texts[digest] = _as_text(await self.load(digest))
        return self._texts[digest]

    async def size(self, digest: str) -> int:
        return (await self.document_cache.file(digest)).stat().st_size

    async def start_of(self, digest: str, size: int) -> str | None:
        """The text of a file's first `size` bytes, or None for a binary file."""
        with (await self.document_cache.file(digest)).open("rb") as file:
            return _as_text(file.read(size))

    def is_named(self, path: str) -> bool:
        """Whether the task or the final message names a file of the workspace."""
        patterns = (each.removeprefix(f"{WORKSPACE}/") for each in self.named_files)
        is_asked_for = any(fnmatchcase(name, each) for each in patterns for name in (path, basename(path)))
        return is_asked_for or basename(path) in self._names_in_message

    def is_scratch(self, path: str) -> bool:
        """Whether a file over a limit may be ignored: nothing names it, and it is bulk data or one file too many."""
        is_one_too_many = self.result.exceeded(path) in (SkipLimit.FILE_COUNT, SkipLimit.TOTAL_MB)
        return (is_one_too_many or bool(BULK.search(path))) and not self.is_named(path)

    @cached_property
    def _names_in_message(self) -> frozenset[str]:
        return frozenset(map(basename, PATH_IN_PROSE.findall(self.result.final_message[:MAX_NAMING])))


def _as_text(content: bytes) -> str | None:
    """The text of a file, or None for a binary one. The content may be cut off in the middle of a character."""
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    return None if b"\0" in content or content.startswith(b"%PDF") else content.decode("utf-8-sig", errors="replace")
