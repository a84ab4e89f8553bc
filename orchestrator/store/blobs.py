"""Compressed, content-addressed storage for files and for the bodies of calls."""

import os
import uuid
from pathlib import Path
from typing import NamedTuple

import zstandard

from domain.records import content_digest


class Blob(NamedTuple):
    """Packed by whoever has the content, so that the one writer only has to write it."""

    digest: str
    packed: bytes


def pack(content: bytes) -> Blob:
    return Blob(content_digest(content), zstandard.compress(content))


def unpack(packed: bytes) -> bytes:
    return zstandard.decompress(packed)


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def has(self, digest: str) -> bool:
        return self._path(digest).exists()

    def put(self, blob: Blob) -> None:
        path = self._path(blob.digest)
        if path.exists():
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f".{uuid.uuid4().hex}")
        with unfinished.open("wb") as file:
            file.write(blob.packed)
            file.flush()
            # Before any row can point to it.
            os.fsync(file.fileno())
        unfinished.rename(path)

    def packed(self, digest: str) -> bytes:
        return self._path(digest).read_bytes()

    def get(self, digest: str) -> bytes:
        return unpack(self.packed(digest))

    def _path(self, digest: str) -> Path:
        return self._folder / digest[:2] / digest[2:]
