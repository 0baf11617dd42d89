"""Reads the logged articles, impressions and clicks back for training."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from modeling.nrms.activity import period_of
from modeling.nrms.catalogue import Article
from serve.db.engine import Database
from serve.db.tables import clicks, impressions, items, logged_articles

_ATTRIBUTION_S = 1800


class Labelled(NamedTuple):
    """An impression with a label for each candidate: 1 if it was clicked, and otherwise 0."""

    impression: str
    time: float
    history: list[str]
    candidates: list[str]
    labels: list[int]


def articles(database: Database) -> list[Article]:
    """Returns every logged or published article, each under its latest headline."""
    with database.transaction() as connection:
        found = {
            row.id: Article(*row)
            for table in (logged_articles, items)
            for row in connection.execute(sa.select(*table.c[Article._fields]))
        }
    return sorted(found.values())


def labelled_impressions(database: Database, since: float, at_once: int) -> Iterator[list[Labelled]]:
    """Yields the impressions from `since` on in pages, oldest first and without their readers' ids."""
    after = (since, "")
    order = impressions.c["time", "id"]
    while True:
        query = impressions.select().where(sa.tuple_(*order) > after).order_by(*order).limit(at_once)
        with database.transaction() as connection:
            if not (page := connection.execute(query).all()):
                return
            clicked = _clicked(connection, page)
        after = (page[-1].time, page[-1].id)
        yield [
            Labelled(each.id, each.time, each.history, each.shown, [int((each.id, a) in clicked) for a in each.shown])
            for each in page
            if each.shown
        ]


def _clicked(connection: sa.Connection, page: Sequence[sa.Row]) -> set[tuple[str, str]]:
    """Returns the clicks on a page of impressions, as pairs of an impression's id and an item.

    A click that names no impression belongs to the last one that showed its reader the item shortly before.
    """
    start, end = page[0].time, page[-1].time
    named = sa.select(*clicks.c["impression", "item"]).join(impressions, impressions.c.id == clicks.c.impression)
    found = {
        (row.impression, row.item) for row in connection.execute(named.where(impressions.c.time.between(start, end)))
    }

    before = impressions.c.time.between(clicks.c.time - _ATTRIBUTION_S, clicks.c.time)
    unnamed = (
        sa.select(*clicks.c["number", "item"], *impressions.c["id", "shown"])
        .join(impressions, (impressions.c.reader == clicks.c.reader) & before)
        .where(clicks.c.impression.is_(None))
        .where(clicks.c.period.between(int(period_of(start)), int(period_of(end + _ATTRIBUTION_S))))
        .order_by(impressions.c.time)
    )
    latest = {row.number: (row.id, row.item) for row in connection.execute(unnamed) if row.item in row.shown}
    return found | set(latest.values())
