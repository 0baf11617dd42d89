"""Defines the table that every click log becomes, and converts its columns to what the model takes."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pyarrow.compute as pc

from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.config import NrmsConfig
from modeling.rows import Ragged, Rows
from workflows.files import limits
from workflows.files.validation import Place, RowValidator
from workflows.files.values import NULLS
from workflows.stages.shards import ragged

IMPRESSIONS = pl.Schema(
    {
        "row": pl.Int64(),
        "impression": pl.String(),
        "user": pl.String(),
        "time": pl.Datetime("us"),
        "history": pl.List(pl.String),
        "candidates": pl.List(pl.String),
        "labels": pl.List(pl.Int8),
    }
)
MAX_HISTORY = 500  # A history that is joined on keeps this many clicks. NRMS reads 50 by default.

# A table may also have the column `origin`, which says who chose each list. It is no part of a fingerprint.
SHOWN = "shown"  # Editors or another system did. This is the default.
FEED = "feed"  # copydesk's own feed did.
DRAWN = "drawn"  # Nobody did: a click was set against articles that were drawn at random.

NEEDS_LABELS = "Training and evaluation need them; `copydesk predict` does not."
NO_USER = (*NULLS, "None", "none", "anonymous", "Anonymous", "guest", "unknown", "(not set)")

_EARLIEST = datetime(1990, 1, 1)


def check_times(rows: pl.DataFrame, validator: RowValidator, place: Place, allows_future: bool = False) -> pl.DataFrame:
    """Rejects the rows whose time no click can have. Such a time is a placeholder, or is in another unit."""
    latest = datetime.max if allows_future else datetime.now(UTC).replace(tzinfo=None) + timedelta(days=366)
    return validator.reject(
        rows,
        place,
        ~pl.col("time").is_between(_EARLIEST, latest),
        lambda row: f"the time is {row['time']}, far in the {'past' if row['time'] < _EARLIEST else 'future'}. Fix it.",
    )


def check_candidates(rows: pl.DataFrame, column: str, validator: RowValidator, place: Place) -> pl.DataFrame:
    """Rejects the impressions that have no candidates, or too many."""
    count = pl.col(column).list.len().fill_null(0)
    rows = validator.reject(rows, place, count == 0, "the impression has no candidates. Remove the line.")
    return validator.reject(rows, place, count > limits.CANDIDATES, lambda row: too_many(len(row[column])))


def too_many(count: int) -> str:
    """Returns the message for an impression with too many candidates."""
    return f"the impression has {count:,} candidates, and the limit is {limits.CANDIDATES:,}. Split or remove it."


def as_impressions(rows: pl.DataFrame) -> pl.DataFrame:
    """Selects the columns of `IMPRESSIONS`, and casts them to its types."""
    return rows.select(pl.col(name).cast(kind) for name, kind in IMPRESSIONS.items())


def made_up_ids() -> pl.Expr:
    """Returns the id of an impression for which the log has none."""
    return pl.col("user") + "@" + pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.f")


def span_of(times: Sequence[datetime]) -> list[str] | None:
    """Returns the first and the last of some times, in ISO form."""
    return [pick(times).replace(tzinfo=UTC).isoformat() for pick in (min, max)] if times else None


def origins(impressions: pl.DataFrame) -> pl.Series:
    return impressions["origin"] if "origin" in impressions else pl.repeat(SHOWN, len(impressions), eager=True)


def article_rows(ids: pl.Series, catalogue: Catalogue) -> Ragged:
    """Converts lists of ids into lists of catalogue rows. Each distinct id is looked up once."""
    lists = ids.rechunk().to_arrow()
    distinct = pc.dictionary_encode(lists.flatten())
    rows = catalogue.rows(distinct.dictionary.to_pylist())[distinct.indices.to_numpy()]
    return Ragged.from_lengths(rows, lists.value_lengths().to_numpy())


def seconds(times: pl.Series) -> np.ndarray:
    return times.dt.epoch("s").to_numpy()


def labels_of(impressions: pl.DataFrame) -> Ragged:
    """Returns each impression's labels. One that has none counts as having no click."""
    unclicked = pl.col("candidates").list.eval(pl.element().is_null().cast(pl.Int8))
    return ragged(impressions.select(pl.col("labels").fill_null(unclicked)).to_series().rechunk().to_arrow())


def impression_rows(impressions: pl.DataFrame, catalogue: Catalogue) -> Rows:
    """Converts a table of impressions into the arrays that the model takes."""
    lists = {name: article_rows(impressions[name], catalogue) for name in ("history", "candidates")}
    lists["labels"] = ragged(impressions["labels"].rechunk().to_arrow())
    numbers = {"row": impressions["row"].to_numpy(), "time": seconds(impressions["time"])}
    return Rows(numbers, lists)


def activity_in(
    catalogue: Catalogue, impressions: pl.DataFrame, config: NrmsConfig, with_clicks: bool = False
) -> Activity:
    """Counts what these impressions showed, and on request what was clicked, if the model's signals need that."""
    if not config.counts_activity:
        return Activity.none()
    if config.exposure:  # Drawn articles were never shown.
        impressions = impressions.filter(origins(impressions) != DRAWN)
    shown = article_rows(impressions["candidates"], catalogue)
    labels = labels_of(impressions).values if with_clicks else None
    return Activity.of_impressions(shown, seconds(impressions["time"]), labels)
