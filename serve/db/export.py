"""Reads the logged articles, impressions and clicks back for training."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from modeling.nrms.catalogue import Article
from serve.db.attribution import with_clicks
from serve.db.engine import BULK_WAIT_S, Database
from serve.db.items import entry_of
from serve.db.pages import pages
from serve.db.records import CatalogueEntry
from serve.db.tables import clicks, impressions, items, logged_articles

_ANSWERS_OF_ALL_ARMS = 10_000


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
    with database.transaction(BULK_WAIT_S) as connection:
        return [(Article(*row[:-1]), bool(row.one_off)) for row in connection.execute(logged_articles.select())]


def entries(database: Database) -> list[CatalogueEntry]:
    """Returns every article that was published or retracted."""
    with database.transaction(BULK_WAIT_S) as connection:
        return list(map(entry_of, connection.execute(items.select())))


def last_models(database: Database) -> list[str]:
    """Names the model that gave the newest logged answer. If that was an arm's, the other arms' models come too."""
    newest = sa.select(*impressions.c["model", "experiment"]).order_by(impressions.c.time.desc())
    with database.transaction(BULK_WAIT_S) as connection:
        rows = connection.execute(newest.limit(_ANSWERS_OF_ALL_ARMS)).all()
    return list(dict.fromkeys(row.model for row in (rows if rows and rows[0].experiment else rows[:1])))


def clicks_since(database: Database, since: float) -> int:
    return database.count(clicks.c.time >= since)


def all_clicks(database: Database, at_once: int) -> Iterator[Sequence[sa.Row]]:
    """Yields each click's `number`, `reader`, `item`, `time`, `type` and `imported`, in pages."""
    return pages(database, sa.select(*clicks.c["number", "reader", "item", "time", "type", "imported"]), at_once)


def labelled_impressions(database: Database, since: float, at_once: int) -> Iterator[tuple[list[Labelled], list[int]]]:
    """Yields the impressions from `since` on in pages, oldest first, each page with the numbers of its clicks."""
    for page in with_clicks(database, since, at_once, impressions.c["reader", "history", "kind"]):
        labelled: list[Labelled] = []
        numbers: list[int] = []
        for each, its_clicks in page:
            if labels := [int(item in its_clicks.values()) for item in each.shown]:
                labelled.append(Labelled(each.id, each.reader, each.time, each.history, each.shown, labels, each.kind))
                numbers += its_clicks
        yield labelled, numbers
