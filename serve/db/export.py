"""Reads the logged articles, impressions and clicks back for training."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import sqlalchemy as sa

from modeling.nrms.catalogue import Article
from serve.db.engine import BULK_WAIT_S, Database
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
    with database.transaction(BULK_WAIT_S) as connection:
        return [(Article(*row[:-1]), bool(row.one_off)) for row in connection.execute(logged_articles.select())]


def entries(database: Database) -> list[CatalogueEntry]:
    """Returns every article that was published or retracted."""
    with database.transaction(BULK_WAIT_S) as connection:
        return list(map(entry_of, connection.execute(items.select())))


def last_model(database: Database) -> str | None:
    """Names the model that gave the newest logged answer."""
    with database.transaction(BULK_WAIT_S) as connection:
        return connection.scalar(sa.select(impressions.c.model).order_by(impressions.c.time.desc()).limit(1))


def all_clicks(database: Database, at_once: int) -> Iterator[Sequence[sa.Row]]:
    """Yields each click's `number`, `reader`, `item`, `time`, `type` and `imported`, in pages."""
    return _pages(database, sa.select(*clicks.c["number", "reader", "item", "time", "type", "imported"]), at_once)


def labelled_impressions(database: Database, since: float, at_once: int) -> Iterator[tuple[list[Labelled], list[int]]]:
    """Yields the impressions from `since` on in pages, oldest first, each page with the numbers of its clicks."""
    inferred = _inferred_clicks(database, since, at_once)
    named = sa.select(*clicks.c["number", "item", "impression"]).join(
        impressions, impressions.c.id == clicks.c.impression
    )
    for page in _pages(database, _impressions_from(since, *impressions.c), at_once, keys=2):
        with database.transaction(BULK_WAIT_S) as connection:
            found = connection.execute(named.where(impressions.c.time.between(page[0].time, page[-1].time))).all()
        by_impression = {each.id: inferred.pop(each.id, {}) for each in page}
        for number, item, impression in found:
            by_impression.get(impression, {})[number] = item

        labelled, numbers = [], []
        for each in (each for each in page if each.shown):
            its_clicks = by_impression[each.id]
            labels = [int(item in its_clicks.values()) for item in each.shown]
            labelled.append(Labelled(each.id, each.reader, each.time, each.history, each.shown, labels, each.kind))
            numbers += [number for number, item in its_clicks.items() if item in each.shown]
        yield labelled, numbers


def _inferred_clicks(database: Database, since: float, at_once: int) -> dict[str, dict[int, str]]:
    """Returns, by impression and number, the items of the clicks that name no impression of the log.

    Such a click belongs to the last impression that showed its reader the item shortly before. The clicks and the
    impressions are read together in the order of time, so that the busiest reader costs no more than many others.
    """
    unnamed = clicks.c.reader.is_not(None) & ~sa.exists().where(impressions.c.id == clicks.c.impression)
    query = sa.select(*clicks.c["number", "time", "reader", "item"]).where(unnamed, clicks.c.time >= since)
    clicked = sorted(chain.from_iterable(_pages(database, query, at_once)), key=lambda click: click.time)
    if not clicked:
        return {}
    shown = _pages(database, _impressions_from(since, *impressions.c["reader", "shown"]), at_once, keys=2)

    wanted = {(click.reader, click.item) for click in clicked}
    last_shown: dict[tuple[str, str], sa.Row] = {}
    inferred: dict[str, dict[int, str]] = defaultdict(dict)
    for row in heapq.merge(chain.from_iterable(shown), clicked, key=lambda row: row.time):
        if "shown" in row._fields:
            last_shown |= {(row.reader, item): row for item in row.shown if (row.reader, item) in wanted}
        elif (impression := last_shown.get((row.reader, row.item))) and row.time - impression.time <= _ATTRIBUTION_S:
            inferred[impression.id][row.number] = row.item
    return inferred


def _impressions_from(since: float, *columns: sa.ColumnElement) -> sa.Select:
    return sa.select(*dict.fromkeys([*impressions.c["time", "id"], *columns])).where(impressions.c.time >= since)


def _pages(database: Database, query: sa.Select, at_once: int, keys: int = 1) -> Iterator[Sequence[sa.Row]]:
    """Yields a query's rows in pages, in the order of its first `keys` columns. Each page is a short transaction."""
    order = list(query.selected_columns)[:keys]
    rest = query = query.order_by(*order).limit(at_once)
    while True:
        with database.transaction(BULK_WAIT_S) as connection:
            if not (page := connection.execute(rest).all()):
                return
        rest = query.where(sa.tuple_(*order) > tuple(page[-1][:keys]))
        yield page
