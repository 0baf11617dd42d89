"""Reads `--data served`: the impressions that `copydesk serve` logged, and every click in its database."""

import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from modeling import bundle as files
from modeling.nrms.catalogue import Article, Catalogue
from serve.errors import UnknownModelError
from workflows import environment
from workflows.errors import InputError
from workflows.files.chunks import Dataset
from workflows.files.context import ReadContext
from workflows.files.exchange import snapshot
from workflows.news.readers.articles import Articles, from_epoch_seconds
from workflows.news.readers.impressions import FEED, IMPRESSIONS, SHOWN, as_impressions
from workflows.news.readers.own_log import impressions_of_clicks

if TYPE_CHECKING:
    from serve.db.engine import Database  # Importing SQLAlchemy at the top would slow every other `check`.

NAME = "the server's log"

_PATH = re.compile(r"served(?::(?P<days>[0-9]{1,5}))?")
_CLICKS = {
    "row": pl.Int64,
    "user": pl.String,
    "item": pl.String,
    "time": pl.Float64,
    "type": pl.String,
    "imported": pl.Boolean,
}


def is_named_by(path: str) -> bool:
    """Tells whether a path means the server's log. A folder of that name must be given as ./served."""
    return bool(_PATH.fullmatch(path))


def open_log(
    path: str, context: ReadContext, given: Articles | None, with_imported: bool = True
) -> tuple[str, Dataset, Articles]:
    """Returns the format's name, the impressions, and the articles, with any that are `given`.

    A snapshot goes to the storage, so that workers need no database and a run's data does not change.
    """
    from serve.db.engine import VARIABLE

    days = path.partition(":")[2]
    since = time.time() - 86_400 * int(days) if days else -float("inf")

    with environment.database() as database:
        articles = _articles(database, given.records if given else [])
        rows = snapshot(path, _tables(database, articles, since, with_imported, context.chunk_lines), context.staging)
        if not rows.lines:
            period = f" of the last {days} day(s)" if days else ""
            raise InputError(
                f"{database} has no impressions{period}, and no clicks. "
                f"Set {VARIABLE} or COPYDESK_HOME as they are for `copydesk serve`."
            )

    return NAME, context.dataset(path, NAME, [rows]), articles


def _articles(database: "Database", given: list[Article]) -> Articles:
    """Gathers the articles that are live on the server, and those that only its log names.

    A file is newer than the serving model, and an edit in the database is newer than both.
    """
    from serve.db import export

    logged = export.logged(database)
    entries = export.entries(database)
    listed = [article for model in export.last_models(database)[::-1] for article in _catalogue_of(model)]
    if not listed:
        listed = [article for article, is_one_off in logged if not is_one_off]
    live = {article.id: article for article in (*listed, *given, *(entry.article for entry in entries))}

    now = time.time()
    everything = {article.id: article for article, _ in logged} | live
    return Articles.of(
        [everything[name] for name in sorted(everything)],
        unlisted=frozenset(everything.keys() - live.keys()),
        withdrawn=frozenset(
            each.article.id for each in entries if each.retracted or (each.article.published or 0) > now
        ),
    )


def _catalogue_of(model: str) -> list[Article]:
    """Returns the articles of a version that was serving, if the registry has it."""
    models = environment.models()
    if "/" not in model or (models.database and not models.database.exists()):
        return []
    try:
        return Catalogue.load(models.locate(model).require("nrms").folder / files.CATALOGUE).articles
    except UnknownModelError:
        return []


def _tables(
    database: "Database", articles: Articles, since: float, with_imported: bool, at_once: int
) -> Iterator[pl.DataFrame]:
    """Yields the logged impressions, and then one for each click that belongs to none of them.

    Readers are numbered, so that no user's id leaves the database.
    """
    from serve.db import export

    numbers: dict[str, int] = {}

    def numbered(users: pl.Series) -> pl.Series:
        names = (f"reader-{numbers.setdefault(each, len(numbers))}" if each else "" for each in users)
        return pl.Series("user", names, pl.String)

    attributed: list[int] = []
    for page, its_clicks in export.labelled_impressions(database, since, at_once):
        attributed += its_clicks
        if page:
            table = _impressions(page)
            yield table.with_columns(numbered(table["user"]))

    pages = (
        pl.DataFrame(list(map(tuple, page)), _CLICKS, orient="row") for page in export.all_clicks(database, at_once)
    )
    clicks = pl.concat([pl.DataFrame(schema=_CLICKS), *pages]).sort("time", "row")
    name = pl.format("click-{}", "row")
    # An anonymous click gets a user of its own, so that it has no history.
    clicks = clicks.with_columns(impression=name, user=pl.coalesce(pl.lit("user ") + pl.col("user"), name))
    wanted = (pl.col("time") >= since) & ~pl.col("row").is_in(attributed) & (pl.col("type") != "history")
    clicks = clicks.unique(["user", "item"], keep="first", maintain_order=True)
    clicks = clicks.with_columns(from_epoch_seconds("time"), wanted=wanted & (with_imported | ~pl.col("imported")))
    if clicks["wanted"].any():
        table = impressions_of_clicks(clicks, articles.table, pl.col("wanted")).sort("time", "row")
        users = table["user"].str.extract(r"(?s)^user (.*)")
        yield from table.with_columns(numbered(users)).iter_slices(at_once)


def _impressions(page: list[Any]) -> pl.DataFrame:
    schema: dict[str, Any] = {name: IMPRESSIONS.get(name, pl.String) for name in page[0]._fields} | {"time": pl.Float64}
    table = pl.DataFrame(dict(zip(schema, map(list, zip(*page, strict=True)), strict=True)), schema)
    origin = table.select(origin=pl.when(kind="candidates").then(pl.lit(SHOWN)).otherwise(pl.lit(FEED)))
    return as_impressions(table.with_columns(from_epoch_seconds("time"), row=0)).hstack(origin)
