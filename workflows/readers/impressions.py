"""The table that every click log becomes."""

import polars as pl

from workflows.intake import limits
from workflows.intake.sieve import Place, Sieve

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
MAX_HISTORY = 500  # clicks kept where a history is joined on. NRMS reads 50.

NEEDS_LABELS = "Training and evaluation need them; `copydesk predict` does not."


def check_candidates(rows: pl.DataFrame, column: str, sieve: Sieve, place: Place) -> pl.DataFrame:
    count = pl.col(column).list.len().fill_null(0)
    rows = sieve.reject(rows, place, count == 0, "the impression has no candidates. Remove the line.")
    return sieve.reject(rows, place, count > limits.CANDIDATES, lambda row: too_many(len(row[column])))


def too_many(count: int) -> str:
    return f"the impression has {count:,} candidates, and the limit is {limits.CANDIDATES:,}. Split or remove it."


def as_impressions(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(pl.col(name).cast(kind) for name, kind in IMPRESSIONS.items())
