"""A predictor's answers for a reader's tables. Evaluation and `predict` share these."""

import polars as pl

from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.ranker import Ranker
from modeling.rows import Ragged
from workflows.news.readers.impressions import article_rows, seconds
from workflows.stages.shards import ragged


def activity_in(catalogue: Catalogue, impressions: pl.DataFrame, with_clicks: bool = False) -> Activity:
    labels = ragged(impressions["labels"].rechunk().to_arrow()).values if with_clicks else None
    return Activity.of_impressions(
        article_rows(impressions["candidates"], catalogue), seconds(impressions["time"]), labels
    )


def rank_impressions(ranker: Ranker, impressions: pl.DataFrame) -> Ragged:
    history, shown = (article_rows(impressions[name], ranker.catalogue) for name in ("history", "candidates"))
    return ranker.rank(history, shown, seconds(impressions["time"]))
