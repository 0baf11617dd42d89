"""`copydesk import`: loads items and readers' clicks into the server's database. A second time changes nothing."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from modeling.nrms.catalogue import Article
from serve.db.events import EventStore
from serve.db.items import ItemStore
from serve.db.records import CatalogueEntry, ClickEvent
from serve.review.facts import is_fact
from workflows import environment
from workflows.commands.catalogue import model_articles
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.news.readers.articles import open_articles
from workflows.news.readers.clicks import read_clicks
from workflows.products.readers.rows import product_texts
from workflows.products.readers.unpublished import unpublished_rows
from workflows.products.spec import KOBE
from workflows.terminal import tracked, warn

_AT_ONCE = 5000  # Each part is one transaction, short enough for a running server's writes to wait for.
_CLOCK_SKEW_S = 300

_Merge = Callable[[Article, Article | None], Article]  # This joins a file's row to what the database has.


def import_articles(path: str, context: ReadContext) -> dict[str, int]:
    """Adds or replaces the articles that differ, and counts what became of each. A retracted one stays retracted."""
    articles = open_articles(path, context).records
    context.rejects.settle()
    titled = [article for article in articles if article.title]
    if not titled:
        raise InputError(f"{path} has no article with a title. Give a file that holds data.")
    if len(titled) < len(articles):
        warn(f"{len(articles) - len(titled):,} article(s) have no title, and are left out.")

    return _store(titled, len(articles), _replaced)


def import_products(path: str, nrms: str | None, context: ReadContext) -> dict[str, int]:
    """Sets each product's title and facts from a shop's export. All else that is known of it stays."""
    data = KOBE.open_screened(path, context, needs_answers=False)
    unpublished = unpublished_rows(data)
    rows = 0
    products: dict[str, Article] = {}
    for table in data.tables("Reading"):
        rows += len(table)
        for row, name, product in zip(table["row"], table["id"], product_texts(table), strict=True):
            if name and product.title and row not in unpublished:
                products.setdefault(name, Article(name, product.title, attributes=product.attributes or {}))
    if not products:
        raise InputError(f"{path} has no published product with an id and a title. Try --column id=NAME.")
    if len(products) < rows:
        warn(f"{rows - len(products):,} product(s) are left out: they are unpublished, or lack a title or an id.")
    in_model = model_articles(nrms)

    def updated(product: Article, stored: Article | None) -> Article:
        known = stored or in_model.get(product.id, product)
        terms = {name: value for name, value in known.attributes.items() if not is_fact(name)}
        return known._replace(title=product.title, attributes={**terms, **product.attributes})

    return _store(list(products.values()), rows, updated)


def _replaced(article: Article, stored: Article | None) -> Article:
    return article._replace(published=stored.published) if stored and article.published is None else article


def _store(articles: Sequence[Article], rows: int, merge: _Merge) -> dict[str, int]:
    counts = Counter(rows=rows, added=0, changed=0, unchanged=0, retracted=0)
    parts = [articles[start : start + _AT_ONCE] for start in range(0, len(articles), _AT_ONCE)]
    with environment.database() as database:
        for part in tracked(parts, "Importing", len(parts)):
            ItemStore(database).edit([article.id for article in part], partial(_differing, part, merge, counts))
    return dict(counts)


def _differing(
    articles: Sequence[Article], merge: _Merge, counts: Counter, stored: dict[str, CatalogueEntry]
) -> list[CatalogueEntry]:
    entries = []
    for given in articles:
        known = stored.get(given.id)
        article = merge(given, known.article if known else None)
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
    with environment.database() as database:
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
