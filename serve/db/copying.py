"""Copies the database to a SQLite file as it stands at one moment, and back."""

import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from serve.db.engine import BULK_WAIT_S, Database
from serve.db.tables import metadata, revision
from serve.errors import DatabaseError

_AT_ONCE = 5000
_LONGEST_S = 6 * 3600


def copy_sqlite(source: Path, target: Path) -> None:
    """Copies a SQLite file that other processes may be using."""
    try:
        with closing(sqlite3.connect(source, BULK_WAIT_S)) as old, closing(sqlite3.connect(target, BULK_WAIT_S)) as new:
            old.backup(new)
    except sqlite3.Error as error:
        raise DatabaseError(f"{source} could not be copied to {target}: {error}. Check the free space.") from None


def open_file(file: Path) -> closing[Database]:
    return closing(Database.open(sa.URL.create("sqlite", database=str(file))))


def copy_database(source: Database, target: Database) -> None:
    """Makes an empty database hold all that another does, or leaves it empty."""
    if source.file and target.file:
        copy_sqlite(source.file, target.file)
        return

    with source.transaction(_LONGEST_S) as reading, target.transaction(_LONGEST_S) as writing:
        if not source.file:
            reading.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        for table in metadata.sorted_tables:
            writing.execute(table.delete())
            for rows in reading.execute(table.select().execution_options(yield_per=_AT_ONCE)).mappings().partitions():
                writing.execute(table.insert(), list(map(dict, rows)))
            if "number" in table.c and not target.file:  # New rows are numbered on from the copied ones.
                sequence = sa.func.pg_get_serial_sequence(table.name, "number")
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.number))))


def is_empty(database: Database) -> bool:
    """Tells whether no server, import or experiment has stored anything."""
    with database.transaction() as connection:
        tables = (table for table in metadata.sorted_tables if table is not revision)
        return not any(connection.scalar(sa.select(sa.exists(table.select()))) for table in tables)
