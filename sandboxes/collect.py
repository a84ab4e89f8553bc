"""Takes deliverables from a stopped sandbox: regular files only, within stated limits.

What is kept does not depend on the order in which a backend lists files. Those that the task names have room of their
own. Of the rest, those nearest the top stay, and deeper ones make way for them.
"""

import hashlib
import os
import re
from bisect import insort
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from tieout.domain.attempt import SkipLimit
from tieout.sandboxes.paths import MAX_DEPTH, MAX_PATH_BYTES, as_text, overlong_start
from tieout.sandboxes.protocol import FileEntry, TooLargeToList

MB = 2**20
MAX_FILE_BYTES = 100 * MB
MAX_TOTAL_BYTES = 1000 * MB
MAX_FILES = 1000
MAX_ARTIFACT_FILES = 50_000
MAX_MATCHES = 100
"""One pattern has room for this many files, and for MAX_FILE_BYTES in all."""
MAX_SKIPPED = 50_000
NOT_REGULAR = "not a regular file"
TOO_DEEP = SkipLimit.OTHER.reason(f"{MAX_DEPTH} folders or {MAX_PATH_BYTES:,} bytes for a path")
TOOL_FOLDERS = frozenset({".git", ".venv", "__pycache__", "node_modules", "site-packages"})

ListFiles = Callable[[str], Iterator[FileEntry]]
"""A container's `files`."""


@dataclass
class Collected:
    folder: Path
    """Holds each file's content, under its digest."""
    files: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


class RankedFile(NamedTuple):
    """A file that is kept unless a better one needs its room. The lower is the better."""

    depth: int
    path: str
    size: int


def collect_whole(listing: ListFiles, root: str, exclude: Sequence[str], folder: Path) -> Collected:
    """With tools' folders too. `exclude` holds patterns as tar reads them: each may match any run of a path's parts."""

    def is_excluded(path: str) -> bool:
        return any(fnmatchcase(f"/./{path}/", f"*/{pattern.rstrip('/')}/*") for pattern in exclude)

    def wanted(path: str) -> Iterator[FileEntry]:
        return (entry for entry in listing(path) if not (entry.path and is_excluded(entry.path)))

    def absolute(by_path: Mapping[str, str]) -> dict[str, str]:
        return {str(PurePosixPath(root, path)): value for path, value in by_path.items()}

    found = Collector(wanted, root, folder, is_artifact=True).collect()
    return Collected(folder, absolute(found.files), absolute(found.skipped))


@dataclass
class Collector:
    """Collects one folder, once."""

    listing: ListFiles
    root: str
    folder: Path
    is_artifact: bool = False
    """A verifier may need all of it, tools' folders included."""
    named: Sequence[str] = ()
    """Paths and patterns under the root."""
    given: Mapping[str, str] = field(default_factory=dict)
    """The digests of the files that were there at the start. Those that still have them are not collected."""
    given_sizes: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._most = MAX_ARTIFACT_FILES if self.is_artifact else MAX_FILES
        self._left_out = frozenset() if self.is_artifact else TOOL_FOLDERS
        self._paths = set(self.named)
        self._matched: dict[str, list[int]] = {each: [] for each in self.named if _fixed_part(each) != each}
        self._digests: dict[str, str] = {}
        self._uses: Counter[str] = Counter()
        self._ranked: list[RankedFile] = []
        self._ranked_bytes = 0
        self._skipped: dict[str, str] = {}
        self._unlisted = 0

    def collect(self) -> Collected:
        if not self._scan(""):
            self._look_for_named()
        if self._unlisted:
            self._skipped[f"{self._unlisted:,} more"] = SkipLimit.OTHER.reason(f"{MAX_SKIPPED:,} that are listed")
        ranked = {each.path for each in self._ranked}
        # The named go first, since a judge is shown files in this order for as long as they fit.
        paths = sorted(self._digests, key=lambda path: (path in ranked, path))
        return Collected(self.folder, {path: self._digests[path] for path in paths}, self._skipped)

    def _scan(self, start: str) -> bool:
        """Whether it reached the end of that file or folder."""
        links: dict[str, list[str]] = {}
        is_whole = True
        try:
            for entry in self.listing(_join(self.root, start)):
                found = _join(start, entry.path)
                if (path := as_text(found)) in self._digests or self._is_left_out(path):
                    continue
                if entry.same_as is None:
                    self._take(path, entry.size, entry.content)
                else:
                    links.setdefault(_join(start, entry.same_as), []).append(found)
        except TooLargeToList as error:
            self._skipped[f"{as_text(_join(start, error.path))} and all after it"] = error.reason
            is_whole = False
        for first, others in links.items():
            self._take_links(as_text(first), others)
        return is_whole

    def _take_links(self, first: str, others: list[str]) -> None:
        """A listing has the content of hard links only under their first name, which may not have been kept."""
        others.sort(key=lambda path: (not self._is_named(as_text(path), 0), path.count("/")))
        if first not in self._digests:
            first = as_text(best := others.pop(0))
            if self._is_named(first, 0) or self._has_room(RankedFile(first.count("/"), first, 0)):
                # This stands if it cannot be had by itself, as with a name that is not UTF-8 on Docker.
                self._skip(first, NOT_REGULAR)
                self._scan(best)
        if first not in self._digests:
            for path in others:
                self._skip(as_text(path), self._skipped.get(first, NOT_REGULAR))
            return
        with (self.folder / self._digests[first]).open("rb") as content:
            for path in others:
                content.seek(0)
                self._take(as_text(path), os.fstat(content.fileno()).st_size, content)

    def _look_for_named(self) -> None:
        """Goes down a folder at a time, so that no link is followed on the way."""
        scanned: dict[str, bool] = {}
        for name in self.named:
            parts = PurePosixPath(_fixed_part(name)).parts
            for start in ("/".join(parts[: depth + 1]) for depth in range(len(parts))):
                if start not in scanned:
                    scanned[start] = self._scan(start)
                if scanned[start]:
                    break

    def _take(self, path: str, size: int, content: IO[bytes] | None) -> None:
        file, is_named = RankedFile(path.count("/"), path, size), self._is_named(path, size)
        self._skipped.pop(path, None)
        if content is None:
            self._skip(path, NOT_REGULAR)
        elif size > MAX_FILE_BYTES:
            if size != self.given_sizes.get(path) or _copy(content, Path(os.devnull)) != self.given.get(path):
                self._skip(path, SkipLimit.OTHER.reason(f"{MAX_FILE_BYTES // MB} MB for one file"))
        elif path in self.given or is_named or self._has_room(file):
            digest = _copy(content, self.folder / "next")
            if digest != self.given.get(path) and (is_named or self._has_room(file)):
                (self.folder / "next").rename(self.folder / digest)
                self._keep(file, digest, is_named)

    def _keep(self, file: RankedFile, digest: str, is_named: bool) -> None:
        self._digests[file.path] = digest
        self._uses[digest] += 1
        if not is_named:
            self._rank(file)
        elif file.path not in self._paths:
            self._matched[self._patterns_for(file.path, file.size)[0]].append(file.size)

    def _is_left_out(self, path: str) -> bool:
        """For where it lies, which is recorded. A path that the task spells out is taken from any folder."""
        if path in self._paths:
            return False
        start = overlong_start(path)
        folders = (start or path).split("/")[:-1]
        if depth := next((depth for depth, name in enumerate(folders, 1) if name in self._left_out), 0):
            self._skip("/".join([*folders[:depth], ""]), "a tool's own folder")
        elif start:
            self._skip(start, TOO_DEEP)
        return bool(depth or start)

    def _is_named(self, path: str, size: int) -> bool:
        return path in self._paths or bool(self._patterns_for(path, size))

    def _patterns_for(self, path: str, size: int) -> list[str]:
        """Those that match it and have room for it."""
        return [
            pattern
            for pattern, sizes in self._matched.items()
            if len(sizes) < MAX_MATCHES and fnmatchcase(path, pattern) and sum(sizes) + size <= MAX_FILE_BYTES
        ]

    def _has_room(self, file: RankedFile) -> bool:
        """Once worse files have made way. Where it has none, that is recorded."""
        count, size = len(self._ranked) + 1, self._ranked_bytes + file.size
        for worst in reversed(self._ranked):
            if worst < file or not self._excess(count, size):
                break
            count, size = count - 1, size - worst.size
        if excess := self._excess(count, size):
            self._skip(file.path, excess)
        return not excess

    def _rank(self, file: RankedFile) -> None:
        insort(self._ranked, file)
        self._ranked_bytes += file.size
        while excess := self._excess(len(self._ranked), self._ranked_bytes):
            worst = self._ranked.pop()
            self._ranked_bytes -= worst.size
            self._skip(worst.path, excess)
            content = self._digests.pop(worst.path)
            self._uses[content] -= 1
            if not self._uses[content]:
                (self.folder / content).unlink()

    def _excess(self, count: int, size: int) -> str | None:
        if count > self._most:
            return SkipLimit.FILE_COUNT.reason(self._most)
        return SkipLimit.TOTAL_MB.reason(MAX_TOTAL_BYTES // MB) if size > MAX_TOTAL_BYTES else None

    def _skip(self, path: str, reason: str) -> None:
        if len(self._skipped) < MAX_SKIPPED or path in self._skipped or path in self._paths:
            self._skipped[path] = reason
        else:
            self._unlisted += 1


def _join(*parts: str) -> str:
    return "/".join(filter(None, parts))


def _fixed_part(name: str) -> str:
    """A pattern's folders before its first wildcard, or the whole of a path."""
    return re.sub(r"(^|/)[^/]*[*?[].*", "", name, flags=re.DOTALL)


def _copy(content: IO[bytes], target: Path) -> str:
    digest = hashlib.sha256()
    with target.open("wb") as copy:
        while chunk := content.read(MB):
            digest.update(chunk)
            copy.write(chunk)
    return digest.hexdigest()
