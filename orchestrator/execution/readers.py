"""Sandboxes in which to read binary files outside a run, as graders do: with no network."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from tieout.domain.attempt import Image
from tieout.domain.errors import BadInput
from tieout.orchestrator.execution.scratch import scratch
from tieout.sandboxes import toolkit
from tieout.sandboxes.cache import default_cache
from tieout.sandboxes.choose import choose_for_graders
from tieout.sandboxes.protocol import Backend, SandboxFailed, SandboxSpec
from tieout.sandboxes.sandbox import Sandbox, open_sandbox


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
