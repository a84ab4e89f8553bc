"""What a worker or a grader has to work with, for the whole of a run."""

import asyncio
import shutil
import tempfile
from collections import defaultdict
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import aiohttp

from adapters.gateway.upstream import Upstream, new_session
from domain.model import Credentials, Model
from domain.records import digest
from domain.task import Environment, Files
from graders.documents.library import Library
from orchestrator.sweep.link import Link, get_blob
from sandboxes.protocol import Backend, Layout
from sandboxes.sandbox import Sandbox, open_sandbox


@dataclass(frozen=True)
class RunSettings:
    sweep: str
    backend: Backend
    toolkit: Path
    folder: Path
    """Scratch space, which is removed when the run ends."""
    credentials: dict[str, Credentials]
    call_retries: int


class Site:
    def __init__(self, settings: RunSettings, link: Link) -> None:
        self.settings = settings
        self.link = link
        self._folder = Path(tempfile.mkdtemp(dir=settings.folder, prefix="files-"))
        self._fetching: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        return new_session()

    @cached_property
    def library(self) -> Library:
        return Library(self.file, self._grader_sandbox)

    def _grader_sandbox(self, files: dict[str, Path], mounts: dict[str, str]) -> AbstractAsyncContextManager[Sandbox]:
        run = self.settings
        layout = Layout(run.backend.prepare(Environment()), files=files, mounts=mounts)
        return open_sandbox(run.backend, layout, run.toolkit, run.folder)

    def upstream(self, model: Model) -> Upstream:
        return Upstream(model, self.settings.credentials[digest(model)], self.session)

    async def file(self, content: str) -> Path:
        """A stored file on this machine. Tasks come from the store, so editing one cannot change a running sweep."""
        path = self._folder / content
        async with self._fetching[content]:
            if not path.exists():
                await asyncio.to_thread(path.write_bytes, await get_blob(self.link, content))
        return path

    async def folder(self, files: Files) -> Path:
        """Stored files as a folder to mount, in which any user may read and run each."""
        folder = self._folder / f"folder-{digest(files)}"
        async with self._fetching[folder.name]:
            if not folder.exists():
                sources = {path: await self.file(content) for path, content in files.items()}
                folder.mkdir()
                for path, source in sources.items():
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(source, folder / path)
                for each in (folder, *folder.rglob("*")):
                    each.chmod(0o755)
        return folder
