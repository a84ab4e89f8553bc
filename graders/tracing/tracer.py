"""Reads what tracing needs from an attempt's record, each part once and only when it is asked for."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar
from weakref import WeakKeyDictionary

from tieout.domain.records import digest
from tieout.domain.task import Files
from tieout.domain.tracing import FINAL_MESSAGE
from tieout.graders import limits
from tieout.graders.documents.cache import DocumentCache, NoSandbox
from tieout.graders.documents.document import Corrupt, Document, Part, Unreadable, some
from tieout.graders.documents.kinds import SANDBOXED, kind_of, suffix_of
from tieout.graders.documents.limits import TEXT_BYTES
from tieout.graders.record import AttemptRecord
from tieout.graders.tracing.actions import Action, list_actions
from tieout.graders.tracing.dataroom import Dataroom, Source
from tieout.graders.tracing.deliverables import COPY, FOR_A_READER, Deliverable
from tieout.graders.tracing.openings import Openings
from tieout.graders.tracing.rulings import Settle, Settled
from tieout.graders.tracing.seen_figures import SeenFigures
from tieout.graders.tracing.trace import Traced, trace

T = TypeVar("T")

ROOMS_KEPT = 32
READ_AT_ONCE = 8
MAX_DELIVERABLES = 200
START = 100_000
"""The bytes that are looked at of a text which is over a limit."""


@dataclass
class Shared:
    """What the attempts of one grader share."""

    rooms: OrderedDict[str, Dataroom] = field(default_factory=OrderedDict)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """One is traced at a time. Threads would gain nothing, and Python 3.11's cached properties could deadlock."""


_shared: WeakKeyDictionary[DocumentCache, Shared] = WeakKeyDictionary()


class Tracer:
    """Finds where one attempt's figures came from. Any of its methods may raise NoSandbox."""

    def __init__(self, record: AttemptRecord) -> None:
        self.settle: Settle | None = None
        """Asks a judge about the labels that the rules leave in doubt."""
        self._record = record
        self._shared = _shared.setdefault(record.document_cache, Shared())
        self._actions: list[Action] | None = None
        self._room: Dataroom | None = None
        self._openings: Openings | None = None
        self._traced: Traced | None = None
        self._for_texts, self._for_workbooks = limits.for_deliverables(), limits.for_workbooks()

    async def actions(self) -> list[Action]:
        if self._actions is None:
            self._actions = await list_actions(self._record)
        return self._actions

    async def room(self) -> Dataroom:
        """The data room. Of a served one, which may be a whole corpus, it has only the documents that were shown."""
        self._room = self._room or await self._find_room()
        return self._room

    async def openings(self) -> Openings:
        if not self._openings:
            record = self._record
            self._openings = Openings(
                await self.room(), await self.actions(), record.instruction, await record.room_log()
            )
        return self._openings

    async def traced(self) -> Traced:
        if not self._traced:
            record, (deliverables, unread) = self._record, await self._deliverables()
            if cut := next((cut for cut in record.trajectory.cuts if cut.part != "message"), None):
                unread[f"step {cut.step}"] = str(cut)
            room = await self.room()
            own = await self._in_turn(partial(self._without_copies, deliverables, room))
            trace_with = partial(
                trace, record.instruction, record.result.files, own, unread, await self._seen_figures()
            )
            traced = await self._in_turn(partial(trace_with, Settled({})))
            if self.settle and traced.doubts:
                # A ruling can change whatever rests on its figure, so all are matched again.
                traced = await self._in_turn(partial(trace_with, await self.settle(traced.doubts)))
            self._traced = traced
        return self._traced

    async def _in_turn(self, work: Callable[[], T]) -> T:
        async with self._shared.turn:
            return await asyncio.to_thread(work)

    def _without_copies(self, deliverables: list[Deliverable], room: Dataroom) -> list[Deliverable]:
        return [each for each in deliverables if not each.is_copied_from(room)]

    async def _seen_figures(self) -> SeenFigures:
        room, actions, openings = await self.room(), await self.actions(), await self.openings()
        return await self._in_turn(partial(SeenFigures, room, self._record.trajectory.steps, actions, openings))

    async def _find_room(self) -> Dataroom:
        files, rooms = self._record.dataroom, self._shared.rooms
        if log := await self._record.room_log():
            shown = {each.source for call in log.calls for each in call.shown}
            files = {path: content for path, content in files.items() if path in shown}
        if (key := digest(files)) not in rooms:
            await self._record.document_cache.read_ahead(files)
            rooms.setdefault(key, Dataroom(await self._sources(files)))
        rooms.move_to_end(key)
        if len(rooms) > ROOMS_KEPT:
            rooms.popitem(last=False)
        return rooms[key]

    async def _sources(self, files: Files) -> dict[str, Source]:
        """Reads the data room's files, the smallest first, so that one large file costs no other its place."""
        allowance, found = limits.for_a_data_room(), {}
        sizes = {path: await self._record.size(content) for path, content in files.items()}
        ordered = sorted(files, key=sizes.__getitem__)
        for batch in (ordered[start : start + READ_AT_ONCE] for start in range(0, len(ordered), READ_AT_ONCE)):
            binary = [path for path in batch if _is_counted_once_read(path)]
            read = await asyncio.gather(*(self._source(path, files[path]) for path in binary))
            documents = dict(zip(binary, read, strict=True))
            for path in batch:
                source, size = documents.get(path), sizes[path]
                is_whole = size <= min(allowance.characters_left, TEXT_BYTES)
                raw = await self._record.start_of(files[path], size if is_whole else START)
                text = source.document.text if source else raw or ""
                if over := allowance.refusal_for(text, size if raw and not source else None):
                    # A line from its start can still show that it was read.
                    start = Document([Part("", text[:START])])
                    found[path] = Source(start, raw and raw[:START], f"{path} was not indexed, being {over}")
                else:
                    found[path] = (source or await self._source(path, files[path]))._replace(raw=raw)
        return {path: found[path] for path in files}

    async def _source(self, path: str, content: str) -> Source:
        try:
            return Source(await self._record.document(path, content))
        except NoSandbox:
            raise
        except Unreadable as refusal:
            return Source(Document(), refusal=str(refusal))
        except Corrupt:
            return Source(Document())

    async def _deliverables(self) -> tuple[list[Deliverable], dict[str, str]]:
        """The deliverables that can be read, and by path a sentence on each that cannot."""
        record, (paths, unread) = self._record, self._paths()
        sizes = {path: await record.size(record.result.files[path]) for path in paths}
        read: dict[str, Deliverable | None] = dict.fromkeys([FINAL_MESSAGE, *paths])
        for path in [FINAL_MESSAGE, *sorted(paths, key=lambda path: (not record.is_named(path), sizes[path]))]:
            try:
                with suppress(Corrupt):
                    read[path] = await (self._file(path, sizes[path]) if path in sizes else self._message())
            except NoSandbox:
                raise
            except Unreadable as refusal:
                unread[path] = str(refusal)
        return [each for each in read.values() if each], unread

    def _paths(self) -> tuple[list[str], dict[str, str]]:
        """The files to trace, and a sentence on those that are left out. Scratch files need none."""
        record, given = self._record, set(self._record.dataroom.values())
        unread = {
            path: f"{path} was not collected: {why}"
            for path, why in record.result.skipped.items()
            if FOR_A_READER.search(path) and record.result.exceeded(path) and not record.is_scratch(path)
        }
        paths = [path for path, each in record.result.files.items() if FOR_A_READER.search(path) and each not in given]
        paths.sort(key=lambda path: (not record.is_named(path), path.count("/")))
        if left_out := [path for path in paths[MAX_DELIVERABLES:] if not record.is_scratch(path)]:
            unread[left_out[0]] = (
                f"over the limit of {MAX_DELIVERABLES} deliverables, so not traced: {some(left_out, 3)}"
            )
        return paths[:MAX_DELIVERABLES], unread

    async def _message(self) -> Deliverable | None:
        message = self._record.result.final_message
        if over := self._for_texts.refusal_for(message):
            await self._refuse_unless_a_copy(FINAL_MESSAGE, message, over)
            return None
        return await asyncio.to_thread(Deliverable, FINAL_MESSAGE, Document([Part("", message)]))

    async def _file(self, path: str, size: int) -> Deliverable | None:
        """Reads a delivered file. None for a long copy of the data room's text."""
        record, content = self._record, self._record.result.files[path]
        if _is_counted_once_read(path):
            document = await record.document(path, content)
            text = document.text
            over = (self._for_workbooks if document.sheets else self._for_texts).refusal_for(text)
        else:
            text = await record.start_of(content, size if size <= self._for_texts.characters_left else START) or ""
            over = self._for_texts.refusal_for(text, size)
        if over:
            await self._refuse_unless_a_copy(path, text, over)
            return None
        document = await record.document(path, content)
        original = await record.original(path, document) if document.sheets else None
        return await asyncio.to_thread(Deliverable, path, document, original)

    async def _refuse_unless_a_copy(self, path: str, text: str, over: str) -> None:
        """Raises Unreadable for a text over a limit, unless it is from the data room and so not the agent's."""
        room = await self.room()
        if await self._in_turn(partial(room.share_copied, Document([Part("", text[:START])]))) < COPY:
            raise Unreadable(f"{path} was not traced, being {over}")


def tracer_of(record: AttemptRecord) -> Tracer:
    """The tracer that all of an attempt's checks share."""
    return record.once(Tracer, lambda: Tracer(record))


def _is_counted_once_read(path: str) -> bool:
    """Whether a file is counted after it is parsed. A page's markup may hold many numbers that no reader sees."""
    return suffix_of(path) in SANDBOXED or kind_of(path) == "html"
