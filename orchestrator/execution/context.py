"""What a worker or a grader has to work with, for the whole of a run."""

import asyncio
import shutil
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import aiohttp
import structlog

from tieout.adapters.gateway.gateway import Gateway, ServedModel
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.gateway.upstream import Upstream, new_session
from tieout.adapters.tasks.files import digest_files, list_files
from tieout.domain.agent import Limits
from tieout.domain.attempt import Image
from tieout.domain.errors import BadInput
from tieout.domain.model import Api, Model
from tieout.domain.plugin_faults import exit_as_error
from tieout.domain.records import digest
from tieout.domain.redaction import redacting
from tieout.domain.task import Files, Task
from tieout.graders.documents.cache import DocumentCache
from tieout.orchestrator.execution.start_queue import StartQueue
from tieout.orchestrator.execution.storing import StoredCalls, get_blob
from tieout.orchestrator.planning.settings import RunSettings
from tieout.orchestrator.scheduling.budget import Payer
from tieout.orchestrator.scheduling.leaseholder import Leaseholder
from tieout.sandboxes.cache import default_cache
from tieout.sandboxes.choose import choose_for_graders
from tieout.sandboxes.graders import graders_environment
from tieout.sandboxes.line_ends import mended_scripts
from tieout.sandboxes.protocol import Backend, SandboxFailed, SandboxSpec
from tieout.sandboxes.sandbox import Sandbox, open_sandbox

if TYPE_CHECKING:
    # It brings in SQLAlchemy, which would add a third to the start of every worker.
    from tieout.orchestrator.scheduling.coordinator import Coordinator

WORK_ID: ContextVar[str] = ContextVar("work_id", default="")
"""The attempt that is being run or graded, whose share of the budget its calls draw on."""


class WorkerContext:
    def __init__(self, settings: RunSettings, scratch: Path, coordinator: "Coordinator") -> None:
        self.settings = settings
        self.scratch = scratch
        self.coordinator = coordinator
        self.graders_image: Image | None = None
        """Where it came from another machine, and need not be prepared here."""
        self.starts = StartQueue()
        self.document_cache = DocumentCache(self.file, self._grader_sandbox)
        self._folder = Path(tempfile.mkdtemp(dir=scratch, prefix="files-"))
        self._shared = scratch / "stored"
        """What any process of this machine has fetched."""
        self._shared.mkdir(exist_ok=True)
        self._leaseholder = Leaseholder(coordinator)
        self._fetching: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._grader_image: asyncio.Future[tuple[Backend, Image]] | None = None

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        return new_session()

    @asynccontextmanager
    async def working_on(self, attempt_id: str, task: Task, try_id: str) -> AsyncIterator[None]:
        """Inside, calls draw on the attempt's share of the budget, logs name it, and its task's secrets are masked."""
        WORK_ID.set(attempt_id)
        names = {"sweep": self.settings.sweep, "attempt": attempt_id, "try_id": try_id}
        asyncio.get_running_loop().set_task_factory(_task_that_cannot_exit)
        with structlog.contextvars.bound_contextvars(**names), redacting(task.secrets), exit_as_error():
            yield
            # The budget learns from what each attempt cost.
            await self._leaseholder.flush(attempt_id)

    async def gateway(
        self,
        model: Model,
        api: Api | None,
        calls: StoredCalls,
        limits: Limits,
        web_search: bool,
        side_model: Model | None = None,
    ) -> Gateway:
        """`api` is the protocol that its caller will speak, where that is known."""
        written, is_judge = self.settings.written, calls.owner.try_id is None
        upstream, limiter = await self._served(model, api, is_judge, limits)
        return Gateway(
            upstream,
            calls,
            retries=written.retries.calls,
            limits=limits,
            web_search=web_search,
            has_budget=bool(written.budget_usd),
            limiter=limiter,
            side=await self._served(side_model, api, is_judge, limits) if side_model else None,
            # A verifier, whose protocol is not known, is stopped as an agent is.
            stops_at_filter=not (is_judge and api),
            place_of=self.coordinator.call_place,
        )

    async def _served(self, model: Model, api: Api | None, is_judge: bool, limits: Limits) -> ServedModel:
        upstream = Upstream(model, self.settings.credentials[digest(model)], self.session)
        if api:
            await upstream.prepare(PROTOCOLS[api])
        payer = Payer(WORK_ID.get(), is_judge)
        return ServedModel(upstream, await self._leaseholder.limiter(model, payer, has_limit=bool(limits.usd)))

    async def file(self, content: str) -> Path:
        """A stored file on this machine. Tasks come from the store, so editing one cannot change a running sweep."""
        path, unfinished = self._shared / content, self._folder / content
        async with self._fetching[content]:
            if not path.exists():
                await asyncio.to_thread(unfinished.write_bytes, await get_blob(self.coordinator, content))
                unfinished.rename(path)
        return path

    async def scripts(self, files: Files, entry: str) -> dict[str, Path]:
        """Stored files on this machine, with Unix line ends in `entry` and the other scripts."""
        found = {path: await self.file(content) for path, content in files.items()}
        for path, content in (await asyncio.to_thread(mended_scripts, found, entry)).items():
            found[path] = self._folder / f"mended-{files[path]}"
            if not found[path].exists():
                found[path].write_bytes(content)
        return found

    async def folder(self, files: Files, entry: str, empty_folders: Sequence[str]) -> Path:
        """The same as a folder to mount."""
        folder = self._folder / f"folder-{digest(files, entry, empty_folders)}"
        async with self._fetching[folder.name]:
            if not folder.exists():
                with self._laid_out(await self.scripts(files, entry), empty_folders) as unfinished:
                    unfinished.rename(folder)
        return folder

    async def copy_of(self, source: Path, content: str) -> Path:
        """A user's folder as it was when the sweep was planned, so that an edit cannot change a running agent."""
        folder = self._folder / f"copy-{content}"

        def copy() -> None:
            with self._laid_out(list_files(source)) as unfinished:
                if digest(digest_files(list_files(unfinished))) != content:
                    raise SandboxFailed(f"{source} has changed since this run began")
                unfinished.rename(folder)

        async with self._fetching[folder.name]:
            if not folder.exists():
                await asyncio.to_thread(copy)
        return folder

    @contextmanager
    def _laid_out(self, files: Mapping[str, Path], empty_folders: Sequence[str] = ()) -> Iterator[Path]:
        """Copies that any user may read and run, in a folder that is removed unless it is moved."""
        with tempfile.TemporaryDirectory(dir=self._folder) as parent:
            (folder := Path(parent, "unfinished")).mkdir()
            for path in empty_folders:
                (folder / path).mkdir(parents=True)
            for path, source in files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, folder / path)
            for each in (folder, *folder.rglob("*")):
                each.chmod(0o755)
            yield folder

    @asynccontextmanager
    async def _grader_sandbox(self, files: dict[str, Path], mounts: dict[str, str]) -> AsyncIterator[Sandbox]:
        """Its image is prepared at first need, since many sweeps have neither a binary file nor a script."""
        self._grader_image = self._grader_image or asyncio.create_task(asyncio.to_thread(self._prepare_grader_image))
        backend, image = await asyncio.shield(self._grader_image)
        spec = SandboxSpec(image, files=files, mounts=mounts, runtime=self.settings.written.runtime)
        async with open_sandbox(backend, spec, self.settings.toolkit, self.scratch) as sandbox:
            yield sandbox

    def _prepare_grader_image(self) -> tuple[Backend, Image]:
        """The sweep's own kind of sandbox, unless only another can run the graders' image."""
        with suppress(BadInput):
            return self.settings.backend, self.graders_image or self.settings.backend.prepare(graders_environment())
        try:
            return choose_for_graders(
                "docker" if self.settings.written.runtime else "auto", default_cache(), self.settings.private
            )
        except BadInput as error:
            raise SandboxFailed(str(error)) from None


def _task_that_cannot_exit(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
    """A plug-in may start tasks, and a `sys.exit` in one would stop the loop of all the worker's attempts."""

    async def guarded() -> Any:
        with exit_as_error():
            return await work

    task = asyncio.Task(guarded(), loop=loop, **options)
    # If it is cancelled before it starts, nothing else closes `work`.
    task.add_done_callback(lambda _: work.close())
    return task
