"""What a worker or a grader has to work with, for the whole of a run."""

import asyncio
import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import aiohttp

from adapters.gateway.upstream import Upstream, new_session
from domain.model import Credentials, Model
from domain.records import digest
from domain.task import Files
from orchestrator.sweep.link import Link, get_blob
from sandboxes.protocol import Backend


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
