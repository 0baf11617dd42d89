"""`copydesk import`: loads articles and readers' clicks into the server's database. A second time changes nothing."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from modeling.nrms.catalogue import Article
from serve.db.engine import Database, database_url
from serve.db.events import EventStore
from serve.db.items import ItemStore
from serve.db.records import CatalogueEntry, ClickEvent
from workflows import environment
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.news.readers.articles import open_articles
from workflows.news.readers.clicks import read_clicks
from workflows.terminal import tracked, warn

_AT_ONCE = 5000  # Each part is one transaction, short enough for a running server's writes to wait for.
_CLOCK_SKEW_S = 300


def import_articles(path: str, context: ReadContext) -> dict[str, int]:
    """Adds or replaces the articles that differ, and counts what became of each. A retracted one stays retracted."""
    articles = open_articles(path, context).records
    context.rejects.settle()
    titled = [article for article in articles if article.title]
    if not titled:
        raise InputError(f"{path} has no article with a title. Give a file that holds data.")
    if len(titled) < len(articles):
        warn(f"{len(articles) - len(titled):,} article(s) have no title, and are left out.")

    counts = Counter(rows=len(articles), added=0, changed=0, unchanged=0, retracted=0)
    parts = [titled[start : start + _AT_ONCE] for start in range(0, len(titled), _AT_ONCE)]
    with closing(Database.open(database_url(environment.home()))) as database:
        for part in tracked(parts, "Importing", len(parts)):
            ItemStore(database).edit([article.id for article in part], partial(_differing, part, counts))
    return dict(counts)


def _differing(articles: Sequence[Article], counts: Counter, stored: dict[str, CatalogueEntry]) -> list[CatalogueEntry]:
    entries = []
    for article in articles:
        known = stored.get(article.id)
        if known and article.published is None:
            article = article._replace(published=known.article.published)
        if known and (known.retracted or known.article == article):
            counts["retracted" if known.retracted else "unchanged"] += 1
        else:
            counts["changed" if known else "added"] += 1
            entries.append(CatalogueEntry(article))
    return entries


def import_events(path: str, context: ReadContext) -> dict[str, int]:
    """Adds a log's clicks to its readers' histories, and counts them."""
    counts = Counter(clicks=0, added=0, in_the_future=0)
    latest = time.time() + _CLOCK_SKEW_S
    with closing(Database.open(database_url(environment.home()))) as database:
        store = EventStore(database)
        for table in read_clicks(path, context):
            past = table.filter(table["time"] <= latest)
            counts.update(clicks=len(table), in_the_future=len(table) - len(past))
            for part in past.iter_slices(_AT_ONCE):
                counts["added"] += store.add_clicks(
                    [
                        ClickEvent(user, item, when, None, kind, value, True)
                        for user, item, when, kind, value in part.rows()
                    ]
                )

    if not counts["clicks"]:
        raise InputError(f"{path} has no clicks. Give a log that does, or name its column with --column clicked=NAME.")
    if counts["in_the_future"]:
        warn(f"{counts['in_the_future']:,} click(s) are in the future, and are left out. Check --timezone.")
    return dict(counts)
