"""Where a store is."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from tieout.domain.errors import BadInput

POSTGRESQL = ("postgresql", "postgres", "postgresql+psycopg")


@dataclass(frozen=True)
class Location:
    """The addresses of a store's database, blobs and log."""

    folder: Path
    database: Path
    blobs: Path
    database_url: str | None = field(default=None, repr=False)
    """PostgreSQL, in place of the file `database`. It may hold a password."""
    blobs_url: str | None = None
    """S3, in place of the folder `blobs`."""

    @classmethod
    def at(cls, folder: Path) -> Self:
        return cls(folder, folder / "tieout.db", folder / "blobs")

    @classmethod
    def from_environment(cls) -> Self:
        usual = cls.at(Path(os.environ.get("TIEOUT_STORE") or ".tieout").absolute())
        database, database_url = _read("TIEOUT_DATABASE_URL", "sqlite:///", "postgresql://HOST/NAME", POSTGRESQL)
        blobs, blobs_url = _read("TIEOUT_BLOBS_URL", "file://", "s3://BUCKET/PREFIX", ("s3",))
        if blobs_url and "@" in blobs_url:
            raise BadInput("TIEOUT_BLOBS_URL must hold no key. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
        return cls(usual.folder, database or usual.database, blobs or usual.blobs, database_url, blobs_url)

    @property
    def log(self) -> Path:
        return self.folder / "log.jsonl"

    @property
    def paths(self) -> list[Path]:
        """Where it may be on this machine, which no sandbox may see."""
        return [self.folder, self.blobs, self.database]

    @property
    def name(self) -> str:
        """The database as a message may name it, with no password."""
        if not self.database_url:
            return str(self.database)
        return "postgresql://" + self.database_url.partition("://")[2].rpartition("@")[2].partition("?")[0]

    def without_password(self) -> Self:
        return replace(self, database_url=self.database_url and self.name)

    def exists(self) -> bool:
        """A server is taken to be there. Opening it says if it is not."""
        return bool(self.database_url) or self.database.exists()


def _read(variable: str, local: str, form: str, schemes: tuple[str, ...]) -> tuple[Path | None, str | None]:
    """The variable as a path, or else as a server's URL."""
    value = os.environ.get(variable, "").strip().removeprefix(local)
    scheme, is_url, rest = value.partition("://")
    if not is_url:
        return Path(value).expanduser().absolute() if value else None, None
    if scheme.lower() not in schemes or not rest.strip("/"):
        raise BadInput(f"{variable} names a kind of store that is not supported. Use {local}PATH or {form}.")
    return None, f"{schemes[0]}://{rest.rstrip('/')}"
