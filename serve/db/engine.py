"""Connects to SQLite or PostgreSQL, and brings the tables up to date."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from serve.errors import DatabaseError, DatabaseUrlError

VARIABLE = "COPYDESK_DATABASE_URL"
VERSION_TABLE = "newsroom_version"  # MLflow may have a table of Alembic's usual name in the same database.

_MIGRATION_LOCK = 0x636F7079
_WAIT_S = 5
# With these, a commit is on the disk when it returns, and what is deleted is overwritten.
_SQLITE_SETTINGS = ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON")


def database_url(home: Path) -> sa.URL:
    """Returns the database's URL. A file's path is absolute, since Ray's workers have another working folder."""
    remedy = "Give sqlite:///PATH or postgresql://USER@HOST/NAME."
    if not (text := os.environ.get(VARIABLE)):
        return sa.URL.create("sqlite", database=str(home / "newsroom.db"))
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise DatabaseUrlError(f"{VARIABLE} is not a URL. {remedy}") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise DatabaseUrlError(f"{VARIABLE} is {url}. {remedy}")
    return sa.URL.create("sqlite", database=str(Path(str(url.database)).expanduser().resolve()))


class Database:
    """A pool of connections to SQLite or PostgreSQL, whose failures are raised as DatabaseError."""

    def __init__(self, url: sa.URL) -> None:
        self.file = Path(str(url.database)) if url.get_backend_name() == "sqlite" else None
        self._label = str(self.file or url.set(query={}))  # The label shows no password.

        if self.file:
            timeouts = {"timeout": 6 * _WAIT_S}
        else:
            timeouts = {"connect_timeout": _WAIT_S, "tcp_user_timeout": 2000 * _WAIT_S}
        self._engine = sa.create_engine(url, connect_args=timeouts, pool_pre_ping=not self.file, hide_parameters=True)
        if self.file:
            sa.event.listen(self._engine, "connect", _configure_sqlite)

    @classmethod
    def open(cls, url: sa.URL) -> "Database":
        """Connects to the database, and creates or upgrades its tables."""
        database = cls(url)
        database._migrate()
        return database

    def __str__(self) -> str:
        return self._label

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise DatabaseError(f"The database {self} failed: {cause}. Check it, and {VARIABLE}.") from None

    def insert(self, table: sa.Table) -> Any:
        """Returns an INSERT that can be given an ON CONFLICT clause."""
        return (sqlite if self.file else postgresql).insert(table)

    def scrub(self) -> None:
        """Empties SQLite's journal, which would otherwise still hold deleted rows."""
        if self.file:
            with self.transaction() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _migrate(self) -> None:
        """Upgrades the tables in one transaction, and in one process at a time."""
        if self.file:
            self.file.parent.mkdir(parents=True, exist_ok=True)

        file_lock = FileLock(f"{self.file}.lock") if self.file else nullcontext()
        with file_lock, self.transaction() as connection:
            connection.exec_driver_sql("BEGIN" if self.file else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
            config.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise DatabaseUrlError(f"The database {self} is from a later release. Upgrade copydesk.") from None


def _configure_sqlite(connection: Any, _: Any) -> None:
    for setting in _SQLITE_SETTINGS:
        connection.execute(f"PRAGMA {setting}")
