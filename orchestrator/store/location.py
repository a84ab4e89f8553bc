"""Where a store is."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from domain.errors import BadInput


@dataclass(frozen=True)
class Location:
    folder: Path
    database: Path
    blobs: Path

    @classmethod
    def at(cls, folder: Path) -> Self:
        return cls(folder, folder / "tieout.db", folder / "blobs")

    @classmethod
    def from_environment(cls) -> Self:
        usual = cls.at(Path(os.environ.get("TIEOUT_STORE") or ".tieout").absolute())
        database = _path_in("TIEOUT_DATABASE_URL", "sqlite:///") or usual.database
        return cls(usual.folder, database, _path_in("TIEOUT_BLOBS_URL", "file://") or usual.blobs)

    @property
    def log(self) -> Path:
        return self.folder / "log.jsonl"


def _path_in(variable: str, scheme: str) -> Path | None:
    path = os.environ.get(variable, "").removeprefix(scheme)
    if "://" in path:
        raise BadInput(f"{variable} names a kind of store that is not supported. Use the form {scheme}PATH.")
    return Path(path).absolute() if path else None
