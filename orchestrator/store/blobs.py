"""Compressed, content-addressed storage for files and for the bodies of calls, in a folder or on S3."""

import os
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import zstandard

from tieout.domain.errors import BadInput
from tieout.domain.records import content_digest
from tieout.orchestrator.store.failure import StoreFailed
from tieout.orchestrator.store.location import Location


class Blob(NamedTuple):
    """Compressed content with its digest. Whoever has the content packs it, so that the writer only has to write."""

    digest: str
    packed: bytes


class MissingBlob(StoreFailed, FileNotFoundError):
    pass


def pack(content: bytes) -> Blob:
    return Blob(content_digest(content), zstandard.compress(content))


def unpack(packed: bytes) -> bytes:
    return zstandard.decompress(packed)


def open_blobs(location: Location) -> "Blobs":
    return Bucket(location.blobs_url) if location.blobs_url else Blobs(location.blobs)


class Blobs:
    """A folder of blobs, by digest. Each method raises StoreFailed."""

    def __init__(self, root: Path | str) -> None:
        self._root = root

    def has(self, digest: str) -> bool:
        with self._guarded():
            return self._exists(self._path(digest))

    def put_file(self, digest: str, source: Path | bytes) -> None:
        """Stores it unless it is there. Raises BadInput where it no longer has the digest that it was listed with."""
        if not self.has(digest):
            blob = pack(source.read_bytes() if isinstance(source, Path) else source)
            if blob.digest != digest:
                raise BadInput(f"{source!s} changed while it was being read. Run the same command again.")
            self.put(blob)

    def put(self, blob: Blob) -> None:
        with self._guarded():
            self._write(self._path(blob.digest), blob.packed)

    def packed(self, digest: str) -> bytes:
        with self._guarded(), suppress(FileNotFoundError):
            return self._read(self._path(digest))
        raise MissingBlob(f"{self._root} lacks the blob {digest}. Set TIEOUT_BLOBS_URL to where this store's are.")

    def get(self, digest: str) -> bytes:
        return unpack(self.packed(digest))

    def remove(self, digests: Collection[str]) -> None:
        if digests:
            with self._guarded():
                self._remove(list(map(self._path, digests)))

    def _path(self, digest: str) -> str:
        return f"{self._root}/{digest[:2]}/{digest[2:]}"

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except BadInput:
            raise
        # S3's client has no one base class for its failures.
        except Exception as error:
            raise StoreFailed.at(self._root, error) from None

    def _exists(self, path: str) -> bool:
        return Path(path).exists()

    def _write(self, path: str, packed: bytes) -> None:
        if self._exists(path):
            return
        folder = Path(path).parent
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
            _sync(folder.parent)
        unfinished = folder / f".{uuid.uuid4().hex}"
        try:
            with unfinished.open("wb") as file:
                file.write(packed)
                file.flush()
                # Its content and then its name are on disk before any row can point to it.
                os.fsync(file.fileno())
            unfinished.rename(path)
        finally:
            unfinished.unlink(missing_ok=True)
        _sync(folder)

    def _read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def _remove(self, paths: list[str]) -> None:
        for path in paths:
            Path(path).unlink(missing_ok=True)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Bucket(Blobs):
    """The same on S3."""

    @cached_property
    def _s3(self) -> Any:
        """Loaded at first need, since most reports read no blob."""
        try:
            import s3fs
        except ImportError:
            raise BadInput("S3 needs the `cluster` extra. In a clone, run `pip install '.[cluster]'`.") from None
        return s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)

    def _exists(self, path: str) -> bool:
        return bool(self._s3.exists(path))

    def _write(self, path: str, packed: bytes) -> None:
        self._s3.pipe_file(path, packed)

    def _read(self, path: str) -> bytes:
        return bytes(self._s3.cat_file(path))

    def _remove(self, paths: list[str]) -> None:
        self._s3.rm(paths)


def check_bucket(blobs: Blobs, trial: Blob) -> None:
    """Raises BadInput where that blob cannot be written and read back."""
    try:
        blobs.put(trial)
        blobs.get(trial.digest)
    except StoreFailed as failure:
        cause = failure.cause or "the bucket has lost what was just put there"
        raise BadInput(f"{cause}. Check TIEOUT_BLOBS_URL, the bucket and the AWS_ variables.") from None
