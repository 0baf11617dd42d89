"""Joins each click to the impression that led to it. Training and experiments both read the log through here."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import sqlalchemy as sa

from serve.db.engine import BULK_WAIT_S, Database
from serve.db.pages import pages
from serve.db.tables import clicks, impressions

_ATTRIBUTION_S = 1800
_ALL = sa.true()

Condition = sa.ColumnElement[bool]


def with_clicks(
    database: Database,
    since: float,
    at_once: int,
    columns: Iterable[sa.ColumnElement],
    which: Condition = _ALL,
    which_clicks: Condition = _ALL,
) -> Iterator[list[tuple[sa.Row, dict[int, str]]]]:
    """Yields the impressions from `since` on in pages, oldest first.

    Each comes with the clicks on what it showed, as their items by their numbers.
    """
    inferred = _inferred_clicks(database, since, at_once, which_clicks)
    named = sa.select(*clicks.c["number", "item", "impression"]).where(which_clicks)
    named = named.join(impressions, impressions.c.id == clicks.c.impression)
    for page in pages(database, _impressions_from(since, *columns).where(which), at_once, keys=2):
        with database.transaction(BULK_WAIT_S) as connection:
            found = connection.execute(named.where(impressions.c.time.between(page[0].time, page[-1].time))).all()
        by_impression = {each.id: inferred.pop(each.id, {}) for each in page}
        for number, item, impression in found:
            by_impression.get(impression, {})[number] = item
        yield [
            (each, {number: item for number, item in by_impression[each.id].items() if item in each.shown})
            for each in page
        ]


def _inferred_clicks(database: Database, since: float, at_once: int, which: Condition) -> dict[str, dict[int, str]]:
    """Returns, by impression and number, the items of the clicks that name no impression of the log.

    Such a click belongs to the last impression that showed its reader the item shortly before. The clicks and the
    impressions are read together in the order of time, so that the busiest reader costs no more than many others.
    """
    unnamed = clicks.c.reader.is_not(None) & ~sa.exists().where(impressions.c.id == clicks.c.impression)
    query = sa.select(*clicks.c["number", "time", "reader", "item"]).where(unnamed, which, clicks.c.time >= since)
    clicked = sorted(chain.from_iterable(pages(database, query, at_once)), key=lambda click: click.time)
    if not clicked:
        return {}
    shown = pages(database, _impressions_from(since, impressions.c.reader), at_once, keys=2)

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
    return sa.select(*dict.fromkeys([*impressions.c["time", "id", "shown"], *columns])).where(
        impressions.c.time >= since
    )
