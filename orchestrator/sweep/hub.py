"""What all of a run's workers and graders talk to: the store's one writer, the log, and the run's control."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from orchestrator.logs import appending_to
from orchestrator.store.blobs import Blob, MissingBlob
from orchestrator.store.failure import StoreFailed
from orchestrator.store.location import Location
from orchestrator.store.writer import Writer
from orchestrator.sweep.budget import Budget
from orchestrator.sweep.control import Control

BLOB_THREADS = 32


def store_variables() -> dict[str, str]:
    """Those that PostgreSQL's and S3's clients read. A cluster's processes do not inherit the user's."""
    return {name: value for name, value in os.environ.items() if name.startswith(("PG", "AWS_", "FSSPEC_", "HOME"))}


class Hub(Control):
    def __init__(self, location: Location, variables: dict[str, str], budget: Budget) -> None:
        super().__init__(budget)
        os.environ.update(variables)
        self._writer = Writer(location)
        self._log = appending_to(location.log)
        # Rows are written one at a time. Blobs need no order, and on S3 each takes a round trip.
        self._row_thread = ThreadPoolExecutor(1)
        self._blob_threads = ThreadPoolExecutor(BLOB_THREADS)

    async def log(self, line: str) -> None:
        self._log(line)

    async def apply(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Runs a method of the writer. Once the store has failed, no more calls are sent: they could not be kept."""
        threads = self._blob_threads if method == Writer.packed_blob.__name__ else self._row_thread
        try:
            call = partial(getattr(self._writer, method), *[await self._stored(each) for each in args], **kwargs)
            return await asyncio.get_running_loop().run_in_executor(threads, call)
        except StoreFailed as failure:
            if not isinstance(failure, MissingBlob):
                await self.close(0, str(failure))
            raise

    async def _stored(self, argument: Any) -> Any:
        if isinstance(argument, list) and argument and isinstance(argument[0], Blob):
            return await asyncio.gather(*map(self._stored, argument))
        if isinstance(argument, Blob):
            await asyncio.get_running_loop().run_in_executor(self._blob_threads, self._writer.put_blob, argument)
            return argument._replace(packed=b"")
        return argument
