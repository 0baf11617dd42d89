"""The store that needs no server: one SQLite file, written once and then only read."""

import hashlib
import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from knowledge.entries import Alias, Entry, clean_abstract, fold, mention_of
from knowledge.errors import KnowledgeError
from knowledge.store import FORMAT, StoreInfo, require_readable

MAX_SENSES = 32  # A common personal name has hundreds of senses.

# A mention's senses are ranked: the entity of exactly that name, then its bracketed senses, then aliases.
_SCHEMA = f"""
PRAGMA user_version = {FORMAT};
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -131072;
CREATE TABLE info (fingerprint TEXT, entities INTEGER);
CREATE TABLE entries (id INTEGER PRIMARY KEY, entity TEXT, text TEXT);
CREATE TABLE senses (mention TEXT, entry INTEGER, rank INTEGER, PRIMARY KEY (mention, entry)) WITHOUT ROWID;
CREATE TEMP TABLE aliases (mention TEXT, entity TEXT);
"""
_LINK = """
CREATE TEMP TABLE names AS SELECT entity, id FROM entries;
CREATE INDEX temp.names_by_entity ON names (entity, id);
INSERT OR IGNORE INTO senses
SELECT mention_of(entity), id, is_sense(entity) FROM names
UNION ALL SELECT mention, id, 2 FROM aliases JOIN names USING (entity)
ORDER BY 1, 2, 3;
"""
_SENSES = "SELECT mention, rank, entity, text FROM senses JOIN entries ON entries.id = entry {} ORDER BY mention"


class EmbeddedStore:
    """A read-only store in one SQLite file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
            self._database = sqlite3.connect(uri, uri=True, check_same_thread=False)
            require_readable(self._database.execute("PRAGMA user_version").fetchone()[0], str(path))
            self.info = StoreInfo(*self._database.execute("SELECT * FROM info").fetchone())
        except sqlite3.Error as error:
            raise KnowledgeError(f"{path} is not a knowledge store ({error}). Build it again from the dump.") from None

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return EmbeddedStore, (self.path,)  # A worker opens its own connection.

    @classmethod
    def build(cls, path: Path, entries: Iterable[Entry], aliases: Iterable[Alias] = ()) -> "EmbeddedStore":
        """Streams raw entries into a new file. Memory stays flat, because SQLite sorts and joins on disk."""
        digest = _Digest()
        cleaned = (Entry(entity.strip(), clean_abstract(text)) for entity, text in entries)
        folded = ((mention_of(mention), entity.strip()) for mention, entity in aliases)

        with closing(sqlite3.connect(path)) as database:
            database.create_function("mention_of", 1, mention_of, deterministic=True)
            database.create_function("is_sense", 1, lambda name: mention_of(name) != fold(name), deterministic=True)
            database.executescript(_SCHEMA)

            insert = "INSERT INTO entries (entity, text) VALUES (?, ?)"
            entities = database.executemany(insert, digest.over(filter(all, cleaned), b"entry")).rowcount
            database.executemany("INSERT INTO aliases VALUES (?, ?)", digest.over(filter(all, folded), b"alias"))
            database.executescript(_LINK)
            database.execute("INSERT INTO info VALUES (?, ?)", (str(digest), max(entities, 0)))
            database.commit()
        return cls(path)

    def lookup(self, mentions: Collection[str]) -> dict[str, list[Entry]]:
        wanted = "WHERE mention IN (SELECT value FROM json_each(?))"
        return dict(self._grouped(wanted, json.dumps(list(mentions))))

    def __iter__(self) -> Iterator[tuple[str, list[Entry]]]:
        """Yields every mention with its senses."""
        return self._grouped("")

    def count_mentions(self) -> int:
        return self._database.execute("SELECT count(DISTINCT mention) FROM senses").fetchone()[0]

    def count_repeats(self) -> int:
        """Counts the entries whose entity an earlier entry already has."""
        return self._database.execute("SELECT count(*) - count(DISTINCT entity) FROM entries").fetchone()[0]

    def _grouped(self, condition: str, *values: str) -> Iterator[tuple[str, list[Entry]]]:
        for mention, rows in groupby(self._database.execute(_SENSES.format(condition), values), itemgetter(0)):
            yield mention, [Entry(entity, text) for _, _, entity, text in sorted(set(rows))[:MAX_SENSES]]


class _Digest:
    """A sum of hashes, so that the order of a dump's lines does not matter."""

    def __init__(self) -> None:
        self._sum = 0

    def over(self, pairs: Iterable[tuple[str, str]], kind: bytes) -> Iterator[tuple[str, str]]:
        """Yields the pairs unchanged, and adds each one's hash to the sum."""
        for pair in pairs:
            self._sum += int.from_bytes(hashlib.blake2b("\t".join(pair).encode(), digest_size=16, person=kind).digest())
            yield pair

    def __str__(self) -> str:
        return f"{self._sum % 2**128:032x}"
