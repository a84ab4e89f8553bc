"""Reads each file once, and the binary ones in a sandbox."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from cachetools import LRUCache
from pydantic import TypeAdapter

from tieout.domain import delimited
from tieout.sandboxes.process import Process
from tieout.sandboxes.protocol import SandboxFailed
from tieout.sandboxes.sandbox import Sandbox

from . import limits
from .document import Corrupt, Document, PageImage, PageRequest, Unreadable
from .kinds import SANDBOXED, kind_of, suffix_of
from .plain import read_plain
from .reader import CORRUPT, UNREADABLE

OpenSandbox = Callable[[dict[str, Path], dict[str, str]], AbstractAsyncContextManager[Sandbox]]
"""From the files to copy into the workspace and the read-only mounts, a fresh sandbox with no network."""
Reading = Document | Corrupt | Unreadable

DOCUMENT = TypeAdapter(Document)
CACHE_BYTES = 256 * limits.MB
READERS_AT_ONCE = 2
SMALL_BYTES, BATCH = limits.MB // 4, 25
# Each thread's stack counts against the limit on memory, and the engine would start one for each core.
FEW_THREADS = {"RAYON_NUM_THREADS": "2"}


class NoSandbox(Unreadable):
    """The reader's sandbox would not start. This says nothing about the file."""


class DocumentCache:
    """Reads stored files as documents, each once. Binary files are read in a sandbox."""

    def __init__(self, file: Callable[[str], Awaitable[Path]], open_sandbox: OpenSandbox) -> None:
        self.file = file
        self.open_sandbox = open_sandbox
        # The cache would refuse a document that is larger than itself, so that one counts as filling it.
        self._cache: LRUCache[tuple[str, str], Reading] = LRUCache(
            CACHE_BYTES, lambda each: min(_weight(each), CACHE_BYTES)
        )
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._readers = asyncio.Semaphore(READERS_AT_ONCE)

    async def document(self, path: str, digest: str) -> Document:
        """Reads a stored file. Raises Corrupt or Unreadable, with a message that starts with the path."""
        key = (suffix_of(path), digest)
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key not in self._cache:
                try:
                    self._cache[key] = await self._read(path, await self.file(digest))
                except SandboxFailed as error:
                    raise NoSandbox(f"{path} could not be read: {error}") from None
                except (Corrupt, Unreadable) as refusal:
                    # A new exception, since this one's traceback holds the file's content.
                    self._cache[key] = type(refusal)(str(refusal))
            reading = self._cache[key]
        if isinstance(reading, Corrupt):
            raise Corrupt(f"{path} is corrupt: {reading}")
        if isinstance(reading, Unreadable):
            raise Unreadable(f"{path} could not be read: {reading}")
        return reading

    async def page_image(self, digest: str, asked: PageRequest) -> PageImage:
        """Draws a page of a PDF that has been read. Raises Unreadable."""
        try:
            files = {"input.pdf": await self.file(digest)}
            status, process = await self._run_reader(files, "documents.reader.pdf.appearance", json.dumps(asked))
        except SandboxFailed as error:
            raise NoSandbox(str(error)) from None
        if status:
            raise Unreadable(_last_error_line(process))
        return TypeAdapter(PageImage).validate_json(process.stdout.data)

    async def read_ahead(self, files: Mapping[str, str]) -> None:
        """Reads a task's own small files in one sandbox, since to start the reader takes longer than they do.

        Never for an agent's files, of which one could forge what is read from another. Any that fails here is read
        alone when it is asked for.
        """
        async with self._locks.setdefault(("together", "".join(files.values())), asyncio.Lock()):
            binary = {(suffix_of(path), each): path for path, each in files.items() if suffix_of(path) in SANDBOXED}
            unread = {key: await self.file(key[1]) for key in binary if key not in self._cache}
            small = [key for key, file in unread.items() if file.stat().st_size <= SMALL_BYTES]
            for batch in (small[start : start + BATCH] for start in range(0, len(small), BATCH)):
                with suppress(SandboxFailed, Unreadable):
                    named = {f"input{n}{suffix_of(binary[key])}": unread[key] for n, key in enumerate(batch)}
                    _, process = await self._run_reader(named)
                    for key, line in zip(batch, process.stdout.data.split(b"\n"), strict=False):
                        with suppress(ValueError):
                            self._cache[key] = await asyncio.to_thread(DOCUMENT.validate_json, line)

    async def _read(self, path: str, file: Path) -> Document:
        if suffix_of(path) not in SANDBOXED:
            limits.check_size(file.stat().st_size, limits.TEXT_BYTES, "a text file")
            return await asyncio.to_thread(read_plain, kind_of(path), file.read_bytes())
        limits.check_size(file.stat().st_size, limits.FILE_BYTES, "one document")
        status, process = await self._run_reader({f"input{suffix_of(path)}": file})
        if status == 0:
            return await asyncio.to_thread(DOCUMENT.validate_json, process.stdout.data)
        if status in (CORRUPT, UNREADABLE):
            raise (Corrupt if status == CORRUPT else Unreadable)(process.stdout.text.strip())
        raise Unreadable(
            f"its reader, which has limits of {limits.MEMORY_BYTES // limits.MB} MB and {limits.SECONDS} s, "
            f"ended with status {status}: {_last_error_line(process)}"
        )

    async def _run_reader(
        self, files: dict[str, Path], module: str = "documents.reader", given: str = ""
    ) -> tuple[int, Process]:
        package = Path(__file__).parent
        # Copied and not mounted, since a container's user may have no right to read this folder.
        program = {f"documents/{each.relative_to(package)}": each for each in package.rglob("*.py")}
        program["tieout/domain/delimited.py"] = Path(delimited.__file__)
        async with self._readers, self.open_sandbox(program | files, {}) as sandbox:
            process = await sandbox.spawn(["python3", "-m", module, *files], FEW_THREADS)
            if given:
                process.write(given.encode())
            process.end_input()
            try:
                return await asyncio.wait_for(process.wait(), limits.SECONDS), process
            except TimeoutError:
                raise Unreadable(f"it took over the limit of {limits.SECONDS} s") from None


def _last_error_line(process: Process) -> str:
    return process.stderr.text.strip().rpartition("\n")[2][:300]


def _weight(reading: Reading) -> int:
    """Roughly the bytes that it takes in memory."""
    if not isinstance(reading, Document):
        return 1000
    texts = [part.text for part in (*reading.parts, *(reading.shown or ()))] + [each.data for each in reading.pictures]
    # A table is weighed by its rows alone, since a CSV file's cells are parsed only when they are asked for.
    records = len(texts) + sum(map(len, reading.tables))
    return 1000 + 2 * sum(map(len, texts)) + 200 * records + 500 * len(reading.cells)
