"""Reads the logged articles, impressions and clicks back for training."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from modeling.nrms.activity import period_of
from modeling.nrms.catalogue import Article
from serve.db.engine import Database
from serve.db.items import entry_of
from serve.db.records import CatalogueEntry
from serve.db.tables import clicks, impressions, items, logged_articles

_ATTRIBUTION_S = 1800


class Labelled(NamedTuple):
    """An impression with a label for each candidate: 1 if it was clicked, and otherwise 0."""

    impression: str
    user: str | None
    time: float
    history: list[str]
    candidates: list[str]
    labels: list[int]
    kind: str | None


def logged(database: Database) -> list[tuple[Article, bool]]:
    """Returns every article that an impression names, and whether it is known to have been a one-off."""
    with database.transaction() as connection:
        return [(Article(*row[:-1]), bool(row.one_off)) for row in connection.execute(logged_articles.select())]


def entries(database: Database) -> list[CatalogueEntry]:
    """Returns every article that was published or retracted."""
    with database.transaction() as connection:
        return list(map(entry_of, connection.execute(items.select())))


def last_model(database: Database) -> str | None:
    """Names the model that gave the newest logged answer."""
    with database.transaction() as connection:
        return connection.scalar(sa.select(impressions.c.model).order_by(impressions.c.time.desc()).limit(1))


def all_clicks(database: Database, at_once: int) -> Iterator[Sequence[sa.Row]]:
    """Yields each click's `number`, `reader`, `item`, `time`, `type` and `imported`, in pages."""
    query = sa.select(*clicks.c["number", "reader", "item", "time", "type", "imported"]).order_by(clicks.c.number)
    last = 0
    while True:
        with database.transaction() as connection:
            if not (page := connection.execute(query.where(clicks.c.number > last).limit(at_once)).all()):
                return
        last = page[-1].number
        yield page


def labelled_impressions(database: Database, since: float, at_once: int) -> Iterator[tuple[list[Labelled], list[int]]]:
    """Yields the impressions from `since` on in pages, oldest first, each page with the numbers of its clicks."""
    after = (since, "")
    order = impressions.c["time", "id"]
    while True:
        query = impressions.select().where(sa.tuple_(*order) > after).order_by(*order).limit(at_once)
        with database.transaction() as connection:
            if not (page := connection.execute(query).all()):
                return
            by_number = _clicked(connection, page)
        after = (page[-1].time, page[-1].id)
        clicked = set(by_number.values())
        labelled = [
            Labelled(
                impression=each.id,
                user=each.reader,
                time=each.time,
                history=each.history,
                candidates=each.shown,
                labels=[int((each.id, item) in clicked) for item in each.shown],
                kind=each.kind,
            )
            for each in page
            if each.shown
        ]
        yield labelled, list(by_number)


def _clicked(connection: sa.Connection, page: Sequence[sa.Row]) -> dict[int, tuple[str, str]]:
    """Returns the clicks on a page of impressions by their numbers, as pairs of an impression's id and an item.

    A click that names no impression of the log belongs to the last one that showed its reader the item shortly before.
    """
    start, end = page[0].time, page[-1].time
    columns = sa.select(*clicks.c["number", "item"], *impressions.c["id", "shown"])
    named = columns.join(impressions, impressions.c.id == clicks.c.impression).where(
        impressions.c.time.between(start, end)
    )

    before = impressions.c.time.between(clicks.c.time - _ATTRIBUTION_S, clicks.c.time)
    in_log = impressions.alias()
    unnamed = (
        columns.join(impressions, (impressions.c.reader == clicks.c.reader) & before)
        .where(~sa.exists().where(in_log.c.id == clicks.c.impression))
        .where(clicks.c.period.between(int(period_of(start)), int(period_of(end + _ATTRIBUTION_S))))
        .order_by(impressions.c.time)
    )
    found = (row for query in (named, unnamed) for row in connection.execute(query))
    return {row.number: (row.id, row.item) for row in found if row.item in row.shown}
