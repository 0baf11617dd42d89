"""Erases a reader, in such a way that no answer that is under way on any replica logs them again."""

import hashlib
import time
from collections.abc import Collection

import sqlalchemy as sa

from serve.db.engine import Database
from serve.db.tables import clicks, erasures, impressions

REMEMBERED_S = 3600

_LOCK = 0x65726173


def erase(database: Database, reader: str) -> tuple[int, int]:
    """Deletes a reader's clicks and impressions, and returns how many of each there were.

    An impression without a user is deleted too if this reader clicked in it.
    """
    clicked_in = impressions.c.id.in_(sa.select(clicks.c.impression).where(clicks.c.reader == reader))
    with database.transaction() as connection:
        shown = connection.execute(impressions.delete().where(impressions.c.reader.is_(None), clicked_in)).rowcount
        clicked = connection.execute(clicks.delete().where(clicks.c.reader == reader)).rowcount

    # The time is taken only now, so a request that arrives after it cannot have read those clicks.
    with database.transaction() as connection:
        database.lock(connection, _LOCK)
        insert = database.insert(erasures).values(digest=_digest(reader), time=time.time())
        connection.execute(insert.on_conflict_do_update(index_elements=["digest"], set_={"time": insert.excluded.time}))
        shown += connection.execute(impressions.delete().where(impressions.c.reader == reader)).rowcount
    database.scrub()
    return clicked, shown


def erased_at(database: Database, connection: sa.Connection, readers: Collection[str]) -> dict[str, float]:
    """Returns when each of these readers was lately erased, and holds off any erasure until the transaction ends."""
    database.lock(connection, _LOCK, shared=True)
    by_digest = {_digest(reader): reader for reader in readers}
    found = connection.execute(erasures.select().where(erasures.c.digest.in_(by_digest)))
    return {by_digest[row.digest]: row.time for row in found}


def forget_old_erasures(connection: sa.Connection) -> None:
    connection.execute(erasures.delete().where(erasures.c.time < time.time() - REMEMBERED_S))


def _digest(reader: str) -> bytes:
    return hashlib.blake2b(reader.encode(), digest_size=16).digest()
