"""Stores the live catalogue. Every write gets a revision, and each replica reads on from the last one that it saw."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import sqlalchemy as sa

from modeling.nrms.catalogue import Article
from modeling.nrms.pretrained import PretrainedEncoder
from serve.db.engine import Database
from serve.db.records import CatalogueEntry
from serve.db.tables import items, revision, vectors
from serve.errors import DatabaseError

_CHANGES_AT_ONCE = 10_000
_KEYS_AT_ONCE = 1000

Change = Callable[[dict[str, CatalogueEntry]], Sequence[CatalogueEntry]]


class ItemStore:
    """The published and retracted articles in the database, and a cache of their texts' vectors."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, ids: Sequence[str]) -> dict[str, CatalogueEntry]:
        with self._database.transaction() as connection:
            return _find(connection, ids)

    def write(self, entries: Sequence[CatalogueEntry]) -> None:
        """Adds or replaces the entries in one transaction, so that all are stored or none."""
        self.edit([], lambda _: entries)

    def edit(self, ids: Sequence[str], change: Change) -> Sequence[CatalogueEntry]:
        """Stores and returns what `change` makes of the stored entries with these ids. No other write comes between."""
        insert = self._database.insert(items)
        replaced = {column.name: column for column in insert.excluded if column.name != "id"}
        with self._database.transaction() as connection:
            last = connection.scalars(revision.update().values(last=revision.c.last).returning(revision.c.last)).one()
            if entries := change(_find(connection, ids)):
                rows = [
                    {**each.article._asdict(), "retracted": each.retracted, "revision": number}
                    for number, each in enumerate(entries, last + 1)
                ]
                connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=replaced), rows)
                connection.execute(revision.update().values(last=last + len(entries)))
        return entries

    def last_revision(self) -> int:
        with self._database.transaction() as connection:
            return connection.scalars(revision.select()).one()

    def changes(self, after: int) -> tuple[list[CatalogueEntry], int]:
        """Returns the next batch of entries written after this revision, and the revision to go on from."""
        query = items.select().where(items.c.revision > after).order_by(items.c.revision).limit(_CHANGES_AT_ONCE)
        with self._database.transaction() as connection:
            rows = connection.execute(query).all()
        return [entry_of(row) for row in rows], rows[-1].revision if rows else after

    def vectors(self, encoder: PretrainedEncoder, texts: Sequence[str]) -> np.ndarray:
        """Returns the texts' vectors, and encodes and stores those that the database lacks.

        A text is thus encoded by the first replica that needs it, and not again by others or after a restart.
        """
        found = np.empty((len(texts), encoder.size), np.float16)
        for start in range(0, len(texts), _KEYS_AT_ONCE):
            part = texts[start : start + _KEYS_AT_ONCE]
            digests = _digests(encoder, part)
            with self._database.transaction() as connection:
                rows = connection.execute(vectors.select().where(vectors.c.digest.in_(digests)))
                stored = {row.digest: row.vector for row in rows}

            if missing := {digest: text for digest, text in zip(digests, part, strict=True) if digest not in stored}:
                encoded = encoder.encode(list(missing.values())).astype("<f2")
                stored |= {digest: vector.tobytes() for digest, vector in zip(missing, encoded, strict=True)}
                # A database that takes no writes must not keep a retraction from being followed.
                with suppress(DatabaseError), self._database.transaction() as connection:
                    new = [{"digest": digest, "vector": stored[digest]} for digest in sorted(missing)]
                    connection.execute(self._database.insert(vectors).on_conflict_do_nothing(), new)

            joined = b"".join(stored[digest] for digest in digests)
            found[start : start + len(part)] = np.frombuffer(joined, "<f2").reshape(len(part), -1)
        return found

    def forget_vectors(self, encoder: PretrainedEncoder, texts: Sequence[str]) -> None:
        """Drops the vectors of texts that were replaced. Should one be needed after all, it is encoded again."""
        for start in range(0, len(texts), _KEYS_AT_ONCE):
            digests = _digests(encoder, texts[start : start + _KEYS_AT_ONCE])
            with self._database.transaction() as connection:
                connection.execute(vectors.delete().where(vectors.c.digest.in_(digests)))


def _digests(encoder: PretrainedEncoder, texts: Sequence[str]) -> list[bytes]:
    return [hashlib.blake2b(f"{encoder.fingerprint}{text}".encode(), digest_size=16).digest() for text in texts]


def _find(connection: sa.Connection, ids: Sequence[str]) -> dict[str, CatalogueEntry]:
    return {row.id: entry_of(row) for row in connection.execute(items.select().where(items.c.id.in_(ids)))}


def entry_of(row: sa.Row) -> CatalogueEntry:
    return CatalogueEntry(Article(*row[: len(Article._fields)])._replace(tags=tuple(row.tags)), row.retracted)
