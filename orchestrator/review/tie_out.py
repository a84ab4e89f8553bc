"""A tie-out of a user's own documents against a folder of sources, with no sweep, store or model."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tieout.adapters.tasks.files import digest_files, list_files, reading
from tieout.domain.attempt import TryResult
from tieout.domain.errors import BadInput, Error
from tieout.domain.records import Json
from tieout.domain.tracing import Tracing
from tieout.graders.documents.cache import DocumentCache, NoSandbox
from tieout.graders.documents.document import Corrupt, Document, Unreadable
from tieout.graders.record import AttemptRecord
from tieout.graders.tracing.document_tracer import DocumentTracer
from tieout.orchestrator.execution.readers import ReaderSandboxes

MARK = "Made by tieout trace"
"""Each form of the output starts with it. One that is saved among the sources would vouch for every figure."""
MARK_REACH = 400


@dataclass(frozen=True)
class TieOut:
    documents: Mapping[str, Document]
    sources: Sequence[str]
    left_out: Sequence[str]
    """A sentence on each file among the sources that is not taken as one."""
    tracing: Tracing

    @property
    def notes(self) -> list[str]:
        return [*self.tracing.summary.unread, *self.left_out]

    def as_json(self) -> Json:
        summary = self.tracing.summary
        return {
            "generator": MARK,
            "files": list(self.documents),
            "sources": list(self.sources),
            "traced_share": summary.traced_share,
            "counts": summary.counts,
            "notes": self.notes,
            **self.tracing.model_dump(mode="json", include={"figures", "chain"}),
        }


async def tie_out(paths: Sequence[Path], folders: Sequence[Path], sandbox: str) -> TieOut:
    documents = _documents(paths)
    sources, left_out = _sources(folders, documents)
    delivered, room = digest_files(documents), digest_files(sources)
    left_out += [
        f"{name} is no source: it is a copy of a traced file" for name in room if room[name] in delivered.values()
    ]
    room = {name: content for name, content in room.items() if content not in delivered.values()}
    if not room:
        raise BadInput(f"there is no source in {', '.join(map(str, folders))}. Give the folder that has them.")
    on_disk = {room[name]: sources[name] for name in room} | {delivered[name]: documents[name] for name in delivered}

    async def file(content: str) -> Path:
        return on_disk[content]

    async def load(content: str) -> bytes:
        return on_disk[content].read_bytes()

    with closing(ReaderSandboxes(sandbox, [])) as readers:
        cache = DocumentCache(file, readers.open)
        record = AttemptRecord("", room, TryResult(outcome="completed", files=delivered), load, cache, {}, dict)
        try:
            read = {name: await record.document(name, content) for name, content in delivered.items()}
            traced = await DocumentTracer(record).traced()
        except NoSandbox as failure:
            raise Error(f"{failure} `tieout doctor` says what this machine lacks.") from None
        except (Corrupt, Unreadable) as problem:
            raise BadInput(str(problem)) from None
    if refusals := traced.unread_deliverables:
        raise BadInput(f"{'; '.join(refusals.values())}. Split it, and trace each part.")
    for name, document in read.items():
        if not document.text.strip():
            raise BadInput(f"{name} has no text that can be read. If it is a scan, run it through OCR first.")
        left_out += [f"{name} was not read at {place}" for place in dict.fromkeys(document.unread)]
    return TieOut(read, list(room), left_out, traced.tracing)


def _documents(paths: Sequence[Path]) -> dict[str, Path]:
    """By their names, or by their paths where two have the same name."""
    unique = {path.resolve(): path for path in paths}
    for path in unique.values():
        if not path.is_file():
            cause = "is a folder. Name the files in it" if path.is_dir() else "does not exist. Check the path"
            raise BadInput(f"{path} {cause}.")
    named = {path.name: path for path in unique.values()}
    return named if len(named) == len(unique) else {str(path): path for path in unique.values()}


def _sources(folders: Sequence[Path], documents: Mapping[str, Path]) -> tuple[dict[str, Path], list[str]]:
    found: dict[str, Path] = {}
    for folder in folders:
        if not folder.exists():
            raise BadInput(f"{folder} does not exist. Check the path after --sources.")
        inside = list_files(folder) if folder.is_dir() else {"": folder}
        found |= {
            str(folder / name) if len(folders) > 1 else name or folder.name: path for name, path in inside.items()
        }
    traced = {path.resolve() for path in documents.values()}
    # A checkout's or a store's own files are hidden ones.
    found = {name: path for name, path in found.items() if path.resolve() not in traced and not _is_hidden(name)}
    earlier = [name for name, path in found.items() if is_a_tie_out(path)]
    kept = {name: path for name, path in found.items() if name not in earlier}
    return kept, [f"{name} is no source: it is an earlier tie-out" for name in earlier]


def _is_hidden(name: str) -> bool:
    return any(part.startswith(".") and part != ".." for part in Path(name).parts)


def is_a_tie_out(path: Path) -> bool:
    with reading(), path.open("rb") as file:
        return MARK.encode() in file.read(MARK_REACH)
