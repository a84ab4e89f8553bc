"""Reads files outside a run, as graders do: binary ones in a sandbox with no network."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from cachetools import LRUCache

from tieout.domain.attempt import Image, TryResult
from tieout.domain.errors import BadInput
from tieout.domain.task import Task
from tieout.graders.documents.cache import DocumentCache
from tieout.graders.documents.document import PageImage, PageRequest
from tieout.graders.record import AttemptRecord
from tieout.orchestrator.execution.artifacts import trajectory
from tieout.orchestrator.execution.scratch import scratch
from tieout.orchestrator.store.blobs import open_blobs
from tieout.orchestrator.store.location import Location
from tieout.sandboxes import toolkit
from tieout.sandboxes.cache import default_cache
from tieout.sandboxes.choose import choose_for_graders
from tieout.sandboxes.protocol import Backend, SandboxFailed, SandboxSpec
from tieout.sandboxes.sandbox import Sandbox, open_sandbox

PAGES_KEPT = 64


class ReaderSandboxes:
    """Prepared at first need, so that a machine with no sandbox can still read all that is text."""

    def __init__(self, choice: str, private: Sequence[Path]) -> None:
        self._choice, self._private = choice, [*private, Path.home()]
        self._leftovers = ExitStack()
        self._preparing = asyncio.Lock()
        self._prepared: tuple[Backend, Image, Path, Path] | None = None

    @asynccontextmanager
    async def open(self, files: dict[str, Path], mounts: dict[str, str]) -> AsyncIterator[Sandbox]:
        async with self._preparing:
            self._prepared = self._prepared or await asyncio.to_thread(self._prepare)
        backend, image, tools, folder = self._prepared
        async with open_sandbox(backend, SandboxSpec(image, files=files, mounts=mounts), tools, folder) as sandbox:
            yield sandbox

    def close(self) -> None:
        self._leftovers.close()

    def _prepare(self) -> tuple[Backend, Image, Path, Path]:
        cache = default_cache()
        try:
            tools = toolkit.install(cache)
            backend, image = choose_for_graders(self._choice, cache, self._private)
        except BadInput as error:
            raise SandboxFailed(str(error)) from None
        return backend, image, tools, self._leftovers.enter_context(scratch(backend))


class StoredFiles:
    """A store's files, as bytes, documents and pictures of pages."""

    def __init__(self, location: Location, sandbox: str) -> None:
        self._blobs = open_blobs(location)
        self._sandboxes = ReaderSandboxes(sandbox, location.paths)
        self._pages: LRUCache[tuple[str, PageRequest], PageImage] = LRUCache(PAGES_KEPT)
        self._folder = tempfile.TemporaryDirectory(prefix="tieout-files-")
        self.documents = DocumentCache(self._file, self._sandboxes.open)

    async def content(self, digest: str) -> bytes:
        return await asyncio.to_thread(self._blobs.get, digest)

    async def page_image(self, digest: str, asked: PageRequest) -> PageImage:
        """Raises Unreadable."""
        if (image := self._pages.get((digest, asked))) is None:
            image = self._pages[digest, asked] = await self.documents.page_image(digest, asked)
        return image

    def record(self, task: Task, result: TryResult) -> AttemptRecord:
        """A stored try as graders see it."""
        atif = partial(trajectory, task, result.steps, "audit")
        given = task.instruction, task.dataroom, result, self.content, self.documents, task.tests, atif
        return AttemptRecord(*given, modes=task.modes, named_files=task.named_files)

    def close(self) -> None:
        self._sandboxes.close()
        self._folder.cleanup()

    async def _file(self, digest: str) -> Path:
        if not (path := Path(self._folder.name, digest)).exists():
            content = await self.content(digest)
            # Another reader may have fetched it meanwhile, and be reading it now.
            if not path.exists():
                path.write_bytes(content)
        return path
