"""Reads each stored click once, with what it adds to its article's popularity and the reads that came before it."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from modeling.nrms.feed.events import READS_PAIRED
from serve.db.engine import BULK_WAIT_S, Database
from serve.db.events import MAX_HISTORY
from serve.db.tables import clicks

_NEWEST = 200_000  # A stream starts this many clicks before the end.
_KEYS_AT_ONCE = 1000
_COMMITTED_WITHIN_S = 30  # PostgreSQL numbers a click before it commits, so a lower number can show up later.
_COLUMNS = clicks.c["number", "reader", "item", "time", "type", "impression"]


class CountedClick(NamedTuple):
    item: str
    time: float
    weight: float
    earlier: Sequence[str]  # These are its reader's last reads, if they had not read this article before.


class ClickStream:
    """A reader counts once towards an article, with the weight of their strongest event.

    Anonymous clicks on one impression count as one reader's.
    """

    def __init__(self, database: Database, weights: Mapping[str, float]) -> None:
        self._database = database
        self._weights = weights
        with database.transaction() as connection:
            self._last = (connection.scalar(sa.select(sa.func.max(clicks.c.number))) or 0) - _NEWEST
        self._settled = self._last  # No click up to this number is still to come.
        self._recent: deque[tuple[float, set[int]]] = deque()  # These are the later numbers, by when they were read.

    def read(self) -> list[CountedClick]:
        """Returns the clicks that add anything, of those stored since the last call."""
        with self._database.transaction(BULK_WAIT_S) as connection:
            new = self._unread(connection)
            by_reader = defaultdict(list)
            for click in (*new, *self._already_read(connection, new)):
                by_reader[_reader_of(click)].append(click)

        if numbers := {click.number for click in new}:
            self._recent.append((time.monotonic(), numbers))
            self._last = max(self._last, *numbers)
        while self._recent and self._recent[0][0] < time.monotonic() - _COMMITTED_WITHIN_S:
            self._settled = max(self._settled, *self._recent.popleft()[1])
        return [counted for theirs in by_reader.values() for counted in self._count(theirs, numbers)]

    def _unread(self, connection: sa.Connection) -> list[sa.Row]:
        new = list(connection.execute(sa.select(*_COLUMNS).where(clicks.c.number > self._last)))
        if self._recent and not self._database.file:
            unsettled = sa.select(clicks.c.number).where(clicks.c.number.between(self._settled + 1, self._last))
            late = set(connection.scalars(unsettled)).difference(*(numbers for _, numbers in self._recent))
            for part in _parts(late):
                new += connection.execute(sa.select(*_COLUMNS).where(clicks.c.number.in_(part)))
        return new

    def _already_read(self, connection: sa.Connection, new: Sequence[sa.Row]) -> Iterator[sa.Row]:
        """Yields the earlier clicks of those who made the new ones."""
        numbers = {click.number for click in new}
        known = clicks.c.number <= self._last
        for readers in _parts({click.reader for click in new if click.reader}):
            ago = sa.func.row_number().over(partition_by=clicks.c.reader, order_by=clicks.c.time.desc()).label("ago")
            theirs = sa.select(*_COLUMNS, ago).where(known, clicks.c.reader.in_(readers)).subquery()
            found = connection.execute(theirs.select().where(theirs.c.ago <= MAX_HISTORY))
            yield from (click for click in found if click.number not in numbers)
        for impressions in _parts({click.impression for click in new if click.impression and not click.reader}):
            anonymous = sa.select(*_COLUMNS).where(
                known, clicks.c.reader.is_(None), clicks.c.impression.in_(impressions)
            )
            yield from (click for click in connection.execute(anonymous) if click.number not in numbers)

    def _count(self, theirs: list[sa.Row], new: set[int]) -> Iterator[CountedClick]:
        """Counts the new ones among one reader's clicks."""
        counted: dict[str, float] = {}
        for click in theirs:
            if click.number not in new:
                counted[click.item] = max(counted.get(click.item, 0), self._weights[click.type])

        reads: deque[str] = deque(maxlen=READS_PAIRED)
        for click in sorted(theirs, key=lambda click: (click.time, click.number)):
            weight, before = self._weights[click.type], counted.get(click.item, 0)
            if click.number in new and weight > before:
                is_first = not before and click.item not in reads
                yield CountedClick(click.item, click.time, weight - before, tuple(reads) if is_first else ())
                counted[click.item] = weight
            if click.item not in reads:
                reads.append(click.item)


def _reader_of(click: sa.Row) -> tuple[str, str | int]:
    return ("user", click.reader) if click.reader else ("anonymous", click.impression or click.number)


def _parts(keys: set) -> Iterator[list]:
    listed = list(keys)
    return (listed[start : start + _KEYS_AT_ONCE] for start in range(0, len(listed), _KEYS_AT_ONCE))
