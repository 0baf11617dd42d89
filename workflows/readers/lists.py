"""Columns of lists, as the models take them."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from modeling.nrms.catalogue import Catalogue
from modeling.rows import Ragged, Rows


def ragged(lists: pa.LargeListArray) -> Ragged:
    return Ragged.from_lengths(lists.flatten().to_numpy(), lists.value_lengths().to_numpy())


def article_rows(ids: pl.Series, catalogue: Catalogue) -> Ragged:
    """Lists of ids as lists of catalogue rows. Each distinct id is looked up once."""
    lists = ids.rechunk().to_arrow()
    distinct = pc.dictionary_encode(lists.flatten())
    rows = catalogue.rows(distinct.dictionary.to_pylist())[distinct.indices.to_numpy()]
    return Ragged.from_lengths(rows, lists.value_lengths().to_numpy())


def seconds(times: pl.Series) -> np.ndarray:
    return times.dt.epoch("s").to_numpy()


def impression_rows(impressions: pl.DataFrame, catalogue: Catalogue) -> Rows:
    lists = {name: article_rows(impressions[name], catalogue) for name in ("history", "candidates")}
    labels = ragged(impressions["labels"].rechunk().to_arrow())
    return Rows(
        {"row": impressions["row"].to_numpy(), "time": seconds(impressions["time"])}, {**lists, "labels": labels}
    )
