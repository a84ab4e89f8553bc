"""Opens the database, and brings its tables up to date."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError

from domain.errors import BadInput

LATEST_REVISION = "0002"
"""Known here so that opening a current store need not import Alembic."""
MIGRATIONS = Path(__file__).with_name("migrations")


def open_database(path: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 60})
    event.listen(engine, "connect", _configure)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with engine.connect() as connection:
            revision = _revision(connection)
        if revision > LATEST_REVISION:
            raise BadInput(f"{path} has format {revision}, from a newer release of tieout. Upgrade tieout.")
        if revision < LATEST_REVISION:
            _migrate(engine)
    except (OSError, DBAPIError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        raise BadInput(f"{path} cannot be opened as a store: {cause}. Set TIEOUT_STORE to another folder.") from None
    return engine


def _configure(connection: sqlite3.Connection, _: object) -> None:
    # Write-ahead logging lets reports read while a sweep writes.
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;")


def _revision(connection: Connection) -> str:
    if not inspect(connection).has_table("alembic_version"):
        return ""
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")) or "")


def _migrate(engine: Engine) -> None:
    from alembic import command
    from alembic.config import Config

    with engine.begin() as connection:
        # Python's sqlite3 opens no transaction for changes to tables, and half a migration would be a lost store.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
