"""Stores what readers were shown, after they have had their answers."""

import re
import secrets
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import sqlalchemy as sa

from modeling.nrms.activity import period_of
from modeling.nrms.catalogue import Article
from serve.db.engine import Database
from serve.db.erasure import REMEMBERED_S, erased_at, forget_old_erasures
from serve.db.records import Impression
from serve.db.tables import impressions, logged_articles, showings

STORED_WITHIN_S = 5  # By then an impression is stored, or every replica knows that the database is away.

_MOST_WAITING = 5000
_AT_ONCE = 200
_ARTICLES_REMEMBERED = 10**6
_ID = re.compile("[0-9a-f]{32}")
_COUNTS = ("shown", "attention", "listed")


def new_id() -> str:
    """Returns an impression's id, which begins with the time in milliseconds."""
    return f"{time.time_ns() // 10**6:012x}{secrets.token_hex(10)}"


def may_be_on_its_way(impression: str) -> bool:
    """Tells whether an id is so new that the replica which gave it out may not have stored it yet."""
    return bool(_ID.fullmatch(impression)) and abs(time.time() - int(impression[:12], 16) / 1000) < STORED_WITHIN_S


class Served(NamedTuple):
    """An impression that waits to be stored."""

    impression: Impression
    asked_at: float  # It is dropped if its reader has been erased since.
    find: Callable[[str], Article | None]  # This looks in the catalogue, which lacks the one-offs.
    one_offs: Mapping[str, Article]


class ImpressionLog:
    """A bounded queue in front of the impressions' table. Any thread may call its methods."""

    def __init__(self, database: Database) -> None:
        self.unlogged = 0  # This counts the answers that were to be logged, and never will be.
        self._database = database
        self._waiting: deque[Served] = deque()
        self._showings: dict[tuple[int, str], list[float]] = defaultdict(lambda: [0, 0, 0])
        self._logged_articles: set[str] = set()
        self._changed = threading.Condition()
        self._writing = threading.Lock()

    def add(self, served: Sequence[Served]) -> bool:
        """Queues impressions, and tells whether it did. While the database is away, it only counts them."""
        with self._changed:
            if self._database.problem or len(self._waiting) >= _MOST_WAITING:
                self.unlogged += len(served)
                return False
            self._waiting += served
            self._changed.notify()
        return True

    def wait(self, seconds: float) -> None:
        """Returns once there is something to write, or after so long."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, seconds)

    def write(self) -> None:
        """Stores all that waits. What a fault of the database holds up stays queued for the next call.

        With nothing to store it still takes the locks, and so finds out whether it could.
        """
        if not self._writing.acquire(timeout=STORED_WITHIN_S):
            raise self._database.too_slow()
        try:
            for _ in range(1 + len(self._waiting) // _AT_ONCE):
                self._write_some()
        finally:
            self._writing.release()

    def _write_some(self) -> None:
        with self._changed:
            taken = list(islice(self._waiting, _AT_ONCE))
        # Erasures are remembered for only so long.
        timely = [each for each in taken if time.time() - each.asked_at < REMEMBERED_S / 2]
        try:
            stored = self._store(timely)
        except Exception:
            if not self._database.problem:  # These rows are at fault themselves, and would hold up all others.
                self._remove(len(taken), lost=len(taken))
            raise
        self._remove(len(taken), lost=len(taken) - len(timely))
        self._count(stored)

    def _remove(self, count: int, lost: int) -> None:
        with self._changed:
            self.unlogged += lost
            for _ in range(count):
                self._waiting.popleft()

    def _store(self, served: Sequence[Served]) -> list[Impression]:
        articles = self._unlogged_articles(served)
        with self._database.transaction() as connection:
            readers = {each.impression.reader for each in served if each.impression.reader}
            erased = erased_at(self._database, connection, readers)
            kept = [each.impression for each in served if each.asked_at > erased.get(each.impression.reader or "", 0)]
            forget_old_erasures(connection)
            if not served:
                connection.execute(impressions.delete().where(sa.false()))
            # A commit whose reply was lost is tried again, so a row may be there already.
            for table, rows in ((impressions, [each._asdict() for each in kept]), (logged_articles, articles)):
                if rows:
                    connection.execute(self._database.insert(table).on_conflict_do_nothing(), rows)

        if len(self._logged_articles) > _ARTICLES_REMEMBERED:
            self._logged_articles = set()
        self._logged_articles.update(article["id"] for article in articles)
        return kept

    def _unlogged_articles(self, served: Sequence[Served]) -> list[dict]:
        """Returns a row for each article that is named for the first time. They are sorted, against deadlocks."""
        rows = {}
        for impression, _, find, one_offs in served:
            for name in {*impression.history, *impression.shown} - self._logged_articles:
                if name not in rows and (article := one_offs.get(name) or find(name)):
                    rows[name] = {**article._asdict(), "one_off": name in one_offs}
        return [rows[name] for name in sorted(rows)]

    def _count(self, stored: Sequence[Impression]) -> None:
        with self._changed:
            for each in stored:
                period = int(period_of(each.time))
                for item in each.shown if each.kind != "similar" else ():
                    count = self._showings[period, item]
                    count[0] += 1
                    count[1] += 1 / len(each.shown)
                    count[2] += each.kind == "candidates"

    def count_showings(self) -> None:
        """Adds the impressions stored since the last call to the stored counts. Doing so for each would cost more."""
        with self._changed:
            # Every replica writes the rows in the same order, or two could deadlock.
            counts = {key: tuple(self._showings[key]) for key in sorted(self._showings)}
        if not counts:
            return

        rows = [dict(zip(("period", "item", *_COUNTS), key + count, strict=True)) for key, count in counts.items()]
        insert = self._database.insert(showings)
        sums = {name: showings.c[name] + insert.excluded[name] for name in _COUNTS}
        with self._database.transaction() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["period", "item"], set_=sums), rows)

        with self._changed:
            for key, count in counts.items():
                if (rest := [now - then for now, then in zip(self._showings.pop(key), count, strict=True)])[0]:
                    self._showings[key] = rest
