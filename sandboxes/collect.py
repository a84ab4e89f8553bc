"""Takes deliverables from a stopped sandbox: regular files only, within stated limits."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import IO

from sandboxes.protocol import Entry

MB = 2**20
MAX_FILE_BYTES = 100 * MB
MAX_TOTAL_BYTES = 1000 * MB
MAX_FILES = 1000
MAX_ENTRIES_SEEN = 50_000
MAX_BYTES_SEEN = 20_000 * MB
NOT_REGULAR = "not a regular file"
TOOL_FOLDERS = frozenset({".git", ".venv", "__pycache__", "node_modules", "site-packages"})


@dataclass
class Collected:
    folder: Path
    """Holds each file's content, under its digest."""
    files: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def collect_whole(entries: Iterable[Entry], root: str, exclude: Sequence[str], folder: Path) -> Collected:
    """With tools' folders too. `exclude` holds patterns as tar reads them: each may match any run of a path's parts."""

    def absolute(path: str) -> str:
        return str(PurePosixPath(root, path))

    def is_excluded(path: str) -> bool:
        return any(fnmatchcase(f"/./{path}/", f"*/{pattern.rstrip('/')}/*") for pattern in exclude)

    wanted = (
        entry._replace(path=absolute(entry.path), same_as=entry.same_as and absolute(entry.same_as))
        for entry in entries
        if not (entry.path and is_excluded(entry.path))
    )
    return collect(wanted, {}, {}, folder, whole=True)


def collect(
    entries: Iterable[Entry],
    given: Mapping[str, str],
    given_sizes: Mapping[str, int],
    folder: Path,
    whole: bool = False,
) -> Collected:
    folder.mkdir(exist_ok=True)
    most = MAX_ENTRIES_SEEN if whole else MAX_FILES
    found = Collected(folder)
    digests: dict[str, str] = {}
    kept_bytes = seen_bytes = 0
    for count, entry in enumerate(entries):
        # A name need not be valid text, and must be to be stored.
        path = os.fsencode(entry.path).decode(errors="backslashreplace")
        seen_bytes += entry.size
        if count >= MAX_ENTRIES_SEEN or seen_bytes > MAX_BYTES_SEEN:
            found.skipped[f"{path} and all after it"] = (
                f"the workspace has over {MAX_ENTRIES_SEEN} files or {MAX_BYTES_SEEN // MB} MB"
            )
            break
        if not whole and (tool_folder := _tool_folder(path)):
            found.skipped[tool_folder] = "a tool's own folder"
        elif entry.same_as in digests:
            digests[path] = digests[entry.same_as]
        elif entry.content is None:
            found.skipped[path] = NOT_REGULAR
        elif entry.size > MAX_FILE_BYTES:
            if entry.size != given_sizes.get(path) or _copy(entry.content, Path(os.devnull)) != given.get(path):
                found.skipped[path] = f"over the limit of {MAX_FILE_BYTES // MB} MB for one file"
        elif kept_bytes + entry.size > MAX_TOTAL_BYTES:
            found.skipped[path] = f"over the limit of {MAX_TOTAL_BYTES // MB} MB for all files"
        else:
            digests[path] = _copy(entry.content, folder / "next")
            (folder / "next").rename(folder / digests[path])
            kept_bytes += entry.size if digests[path] != given.get(path) else 0
    # Nearest the top first, so that a folder of many scraps cannot crowd out the answer.
    changed = sorted((path for path in digests if digests[path] != given.get(path)), key=lambda path: path.count("/"))
    found.files = {path: digests[path] for path in sorted(changed[:most])}
    found.skipped |= dict.fromkeys(changed[most:], f"over the limit of {most} files")
    return found


def _tool_folder(path: str) -> str | None:
    outermost_first = reversed(PurePosixPath(path).parents)
    return next((f"{parent}/" for parent in outermost_first if parent.name in TOOL_FOLDERS), None)


def _copy(content: IO[bytes], target: Path) -> str:
    digest = hashlib.sha256()
    with target.open("wb") as copy:
        while chunk := content.read(MB):
            digest.update(chunk)
            copy.write(chunk)
    return digest.hexdigest()
