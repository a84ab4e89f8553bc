"""The archives in which files enter and leave a Docker container."""

import io
import tarfile
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from docker.models.containers import Container

from tieout.domain.attempt import SkipLimit
from tieout.domain.environment import Image
from tieout.sandboxes.paths import overlong_start
from tieout.sandboxes.protocol import FileEntry, TooLargeToList

MAX_READ_MB = 20_000
"""An archive spells out a sparse file's every byte, and an agent can make terabytes of those in a moment."""


@contextmanager
def uploading(container: Container, folder: str, scratch: Path) -> Iterator[tarfile.TarFile]:
    """An archive to fill, which is unpacked into that folder of the container at the end of the block."""
    with tempfile.TemporaryFile(dir=scratch) as archive:
        with tarfile.open(fileobj=archive, mode="w") as tar:
            yield tar
        archive.seek(0)
        container.put_archive(folder, archive)


def copy_in(
    container: Container,
    scratch: Path,
    image: Image,
    folders: Mapping[str, int],
    files: Mapping[str, Path],
    executables: Collection[str],
) -> None:
    """Paths are absolute, and each folder has its mode. All belongs to the image's user."""

    def member(path: str, **fields: Any) -> tarfile.TarInfo:
        info = tarfile.TarInfo(path.lstrip("/"))
        for name, value in {"uid": image.user, "gid": image.group, "mtime": int(time.time()), **fields}.items():
            setattr(info, name, value)
        return info

    with uploading(container, "/", scratch) as tar:
        for folder in sorted(folders):
            tar.addfile(member(folder, type=tarfile.DIRTYPE, mode=folders[folder]))
        for path, source in files.items():
            mode = 0o755 if path in executables else 0o644
            with source.open("rb") as content:
                tar.addfile(member(path, size=source.stat().st_size, mode=mode), content)


def read_archive(chunks: Iterator[bytes]) -> Iterator[FileEntry]:
    with tarfile.open(fileobj=io.BufferedReader(_Stream(chunks)), mode="r|") as tar:
        while member := tar.next():
            # It would otherwise remember every member.
            tar.members.clear()  # type: ignore[attr-defined]
            path = member.name.partition("/")[2]
            if member.isfile():
                yield FileEntry(path, member.size, tar.extractfile(member))
            elif member.islnk():
                yield FileEntry(path, same_as=member.linkname.partition("/")[2])
            elif not member.isdir() or overlong_start(path):
                yield FileEntry(path)
            if path and member.offset_data + member.size > MAX_READ_MB * 2**20:
                raise TooLargeToList(path, SkipLimit.OTHER.reason(f"{MAX_READ_MB:,} MB that are looked through"))


class _Stream(io.RawIOBase):
    """Chunks as a file, so that an archive is never held whole."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._chunk.readinto(buffer):
            return count
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)
