"""Reads what tracing needs from an attempt's record, each part once and only when it is asked for."""

import asyncio
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from domain.records import digest
from domain.tracing import FINAL_MESSAGE
from graders.documents.document import Corrupt, Document, Part, Unreadable, some
from graders.documents.library import Library, NoSandbox
from graders.record import AttemptRecord
from graders.tracing.actions import Action, list_actions
from graders.tracing.dataroom import Dataroom, Source
from graders.tracing.deliverables import FOR_A_READER, Deliverable
from graders.tracing.openings import Openings
from graders.tracing.tracer import Traced, trace

ROOMS_KEPT = 32
MAX_DELIVERABLES = 200


@dataclass
class Shared:
    """Among the attempts that one grader has."""

    rooms: OrderedDict[str, Dataroom] = field(default_factory=OrderedDict)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """One is traced at a time. Threads would gain nothing, and Python 3.11's cached properties could deadlock."""


_shared: WeakKeyDictionary[Library, Shared] = WeakKeyDictionary()


class Inquiry:
    """Any of its methods may raise NoSandbox."""

    def __init__(self, record: AttemptRecord) -> None:
        self._record = record
        self._shared = _shared.setdefault(record.library, Shared())
        self._actions: list[Action] | None = None
        self._room: Dataroom | None = None
        self._openings: Openings | None = None
        self._traced: Traced | None = None

    async def actions(self) -> list[Action]:
        if self._actions is None:
            self._actions = await list_actions(self._record)
        return self._actions

    async def room(self) -> Dataroom:
        """Of a served one, which may be a whole corpus, only the documents that were shown."""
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
            parts = await self.actions(), await self.room(), await self.openings()
            async with self._shared.turn:
                self._traced = await asyncio.to_thread(
                    trace, record.instruction, record.result, *parts, deliverables, unread
                )
        return self._traced

    async def _find_room(self) -> Dataroom:
        files, rooms = self._record.dataroom, self._shared.rooms
        if log := await self._record.room_log():
            shown = {each.source for call in log.calls for each in call.shown}
            files = {path: content for path, content in files.items() if path in shown}
        if (key := digest(files)) not in rooms:
            await self._record.library.read_ahead(files)
            sources = await asyncio.gather(*map(self._source, files, files.values()))
            rooms.setdefault(key, Dataroom(dict(zip(files, sources, strict=True))))
        rooms.move_to_end(key)
        if len(rooms) > ROOMS_KEPT:
            rooms.popitem(last=False)
        return rooms[key]

    async def _source(self, path: str, content: str) -> Source:
        raw = await self._record.text(content)
        try:
            return Source(await self._record.document(path, content), raw)
        except NoSandbox:
            raise
        except Unreadable as refusal:
            return Source(Document(), raw, str(refusal))
        except Corrupt:
            return Source(Document(), raw)

    async def _deliverables(self) -> tuple[list[Deliverable], list[str]]:
        """Those that can be read, and a sentence on each that cannot."""
        record, given = self._record, set(self._record.dataroom.values())
        found = [Deliverable(FINAL_MESSAGE, Document([Part("", record.result.final_message)]))]
        files = {
            path: each for path, each in record.result.files.items() if FOR_A_READER.search(path) and each not in given
        }
        skipped = {path: why for path, why in record.result.skipped.items() if FOR_A_READER.search(path)}
        unread = [f"{path} was not collected: {why}" for path, why in skipped.items() if "over the limit" in why]
        paths = sorted(files, key=lambda path: path.count("/"))
        if left_out := paths[MAX_DELIVERABLES:]:
            unread.append(f"over the limit of {MAX_DELIVERABLES} deliverables, so not traced: {some(left_out, 3)}")
        for path in paths[:MAX_DELIVERABLES]:
            try:
                with suppress(Corrupt):
                    document = await record.document(path, files[path])
                    original = await record.original(path, document) if document.sheets else None
                    found.append(await asyncio.to_thread(Deliverable, path, document, original))
            except NoSandbox:
                raise
            except Unreadable as refusal:
                unread.append(str(refusal))
        return found, unread
