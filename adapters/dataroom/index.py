"""A served data room's documents, as text. Each is read once on a worker, however many attempts ask for it."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from tieout.adapters.dataroom.confined import Refused
from tieout.adapters.dataroom.tables import DataroomTable, load_table
from tieout.domain.dataroom import Listing, ServedDataroom
from tieout.domain.errors import BadInput, suggest
from tieout.domain.records import digest
from tieout.domain.task import Files


@dataclass(frozen=True)
class DocumentIndex:
    """Finds a served data room's documents, and gives each as text or as a table."""

    rules: ServedDataroom
    documents: Files
    file: Callable[[str], Awaitable[Path]]
    """Gives the file that has a digest."""
    extract: Callable[[str, str], Awaitable[str]]
    """Gives the text of the document that has a path and a digest. Raises Refused."""
    folder: Path
    """For what is made from documents."""

    def find(self, asked: str) -> str:
        """The path of the document that an agent asked for.

        Raises Refused, in the same words for a document after the cutoff as for one that never was.
        """
        for path in (asked, asked.removeprefix("./").removeprefix("/workspace/").removeprefix("dataroom/")):
            if path in self.documents:
                return path
        remedy = suggest(asked[:200], self.documents) if 0 < len(self.documents) <= 20 else "List the documents."
        raise Refused(f"there is no document '{asked[:200]}'. {remedy}")

    def listing(self, path: str) -> Listing:
        return self.rules.documents.get(path) or Listing()

    async def table(self, path: str) -> DataroomTable:
        file, column = await self.file(self.documents[path]), self.listing(path).date_column
        try:
            return await asyncio.to_thread(load_table, path, file, column, self.rules.cutoff)
        except BadInput as error:
            raise Refused(str(error)) from None

    async def text_file(self, path: str) -> Path:
        async def write(file: Path) -> None:
            if self.listing(path).date_column or path.lower().endswith(".parquet"):
                text = await asyncio.to_thread((await self.table(path)).as_csv)
            else:
                text = await self.extract(path, self.documents[path])
            await asyncio.to_thread(file.write_text, text.removesuffix("\n"), encoding="utf-8", errors="replace")

        return await self.made("text", [path], write)

    async def text_files(self, paths: Iterable[str]) -> tuple[dict[str, str], list[str]]:
        """The files to search, and the documents that have no text."""
        files, textless = {}, []
        for path in paths:
            try:
                files[path] = str(await self.text_file(path))
            except Refused:
                textless.append(path)
        return files, textless

    async def lines(self, path: str) -> list[str]:
        file = await self.text_file(path)
        return await asyncio.to_thread(lambda: file.read_text(encoding="utf-8").split("\n"))

    async def made(self, kind: str, paths: Iterable[str], write: Callable[[Path], Awaitable[None]]) -> Path:
        """A file that depends only on these documents, as the cutoff leaves them."""
        parts = [
            (path, self.documents[path], (column := self.listing(path).date_column), column and self.rules.cutoff)
            for path in paths
        ]
        file = self.folder / f"{kind}-{digest(parts)}"
        if not file.exists():
            self.folder.mkdir(exist_ok=True)
            unfinished = self.folder / uuid.uuid4().hex
            await write(unfinished)
            unfinished.rename(file)
        return file
