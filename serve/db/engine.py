"""Connects to SQLite or PostgreSQL, and brings the tables up to date."""

import os
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock, Timeout
from sqlalchemy.dialects import postgresql, sqlite

from serve.db.watchdog import Health, Watchdog
from serve.errors import ConflictError, DatabaseError, DatabaseUrlError

VARIABLE = "COPYDESK_DATABASE_URL"
VERSION_TABLE = "newsroom_version"  # MLflow may have a table of Alembic's usual name in the same database.
BULK_WAIT_S = 150  # This is for work on whole tables, which no caller of the server waits for.

_WAIT_S = 5
_CHECKPOINT_WAIT_S = 0.1
_MIGRATION_LOCK = 0x636F7079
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


def is_shared(url: sa.URL) -> bool:
    """Tells whether every node that opens this URL gets the same database."""
    return url.get_backend_name() != "sqlite"


class Database:
    """A pool of connections to SQLite or PostgreSQL, whose failures are raised as DatabaseError."""

    def __init__(self, url: sa.URL) -> None:
        self.file = Path(str(url.database)) if url.get_backend_name() == "sqlite" else None
        self._label = str(self.file or url.set(query={}))  # The label shows no password.
        self._health = Health()
        self._watchdog = Watchdog()

        timeout = {"timeout" if self.file else "connect_timeout": _WAIT_S}
        self._engine = sa.create_engine(url, connect_args=timeout, pool_timeout=_WAIT_S, hide_parameters=True)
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

    @property
    def problem(self) -> str | None:
        """Says what is wrong, if the database has just failed or is keeping a transaction waiting."""
        return self._failure(fault) if (fault := self._health.fault) else None

    def too_slow(self) -> DatabaseError:
        """Makes the error for a caller who cannot wait any longer."""
        return DatabaseError(self.problem or f"The database {self} is slow to answer. Try again shortly.")

    def _failure(self, cause: str) -> str:
        return f"The database {self} failed: {cause}. Check it, and {VARIABLE}."

    @contextmanager
    def transaction(self, wait_s: float = _WAIT_S) -> Iterator[sa.Connection]:
        """Runs a block as one transaction, which waits `wait_s` for a lock, and twice that in all for a server."""
        deadline = time.monotonic() + 2 * wait_s
        try:
            with self._health.timing() if wait_s <= _WAIT_S else nullcontext(), ExitStack() as stack:
                try:
                    connection = stack.enter_context(self._begin(wait_s, deadline))
                except sa.exc.DBAPIError as error:  # The connection may have been lost while it lay in the pool.
                    if not error.connection_invalidated or time.monotonic() >= deadline:
                        raise
                    connection = stack.enter_context(self._begin(wait_s, deadline))
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            if time.monotonic() >= deadline:
                cause = f"it did not answer in {2 * wait_s:g} seconds"
            if not isinstance(error, sa.exc.DataError | sa.exc.IntegrityError):  # Those are the fault of the rows.
                self._health.note_failure(cause)
            raise DatabaseError(self._failure(cause)) from None

    @contextmanager
    def _begin(self, wait_s: float, deadline: float) -> Iterator[sa.Connection]:
        with self._engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            with nullcontext() if self.file else self._watchdog.watching(driver.fileno(), deadline), connection.begin():
                setting = "PRAGMA busy_timeout" if self.file else "SET LOCAL lock_timeout"
                connection.exec_driver_sql(f"{setting} = {round(1000 * wait_s)}")
                yield connection

    def lock(self, connection: sa.Connection, key: int, shared: bool = False) -> None:
        """Takes a lock as a transaction's first step, and holds it to the end. SQLite has one lock for all keys."""
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        connection.exec_driver_sql("BEGIN IMMEDIATE" if self.file else f"SELECT {function}({key})")

    @contextmanager
    def exclusive(self, job: str) -> Iterator[None]:
        """Holds a job's lock for a block, or raises ConflictError. The lock ends with its process at the latest."""
        busy = ConflictError(f"Another command holds the {job} lock of {self}. Try again when it has ended.")
        with ExitStack() as stack:
            if self.file:
                try:
                    stack.enter_context(FileLock(f"{self.file}.{job}.lock", blocking=False))
                except Timeout:
                    raise busy from None
            else:
                connection = stack.enter_context(self._engine.connect().execution_options(isolation_level="AUTOCOMMIT"))
                stack.callback(connection.invalidate)  # In the pool, its session would keep the lock.
                if not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(zlib.crc32(job.encode())))):
                    raise busy
            yield

    def count(self, condition: sa.ColumnElement[bool]) -> int:
        """Counts the rows that meet a condition, in the table that it names."""
        with self.transaction(BULK_WAIT_S) as connection:
            return connection.scalars(sa.select(sa.func.count()).where(condition)).one()

    def insert(self, table: sa.Table) -> Any:
        """Returns an INSERT that can be given an ON CONFLICT clause."""
        return (sqlite if self.file else postgresql).insert(table)

    def scrub(self) -> None:
        """Empties SQLite's journal, which would otherwise still hold deleted rows."""
        deadline = time.monotonic() + _WAIT_S
        while self.file:
            # A checkpoint keeps writers out while it waits for readers, so each try is short.
            with self.transaction(_CHECKPOINT_WAIT_S) as connection:
                if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                    return
            if time.monotonic() >= deadline:
                raise DatabaseError(
                    f"The rows are deleted, but {self.file}-wal still holds them while another program reads the "
                    "database. Send the request again when that has ended."
                )
            time.sleep(_CHECKPOINT_WAIT_S)

    def _migrate(self) -> None:
        """Upgrades the tables in one transaction, and in one process at a time."""
        if self.file:
            self.file.parent.mkdir(parents=True, exist_ok=True)

        file_lock = FileLock(f"{self.file}.lock") if self.file else nullcontext()
        with file_lock, self.transaction(BULK_WAIT_S) as connection:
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
