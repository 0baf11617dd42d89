"""Puts a click log's impressions through the server's ranking path. `evaluate` and `predict` share this."""

import numpy as np
import polars as pl

from modeling.nrms.activity import Activity
from modeling.nrms.candidates import Candidates
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.ranker import Ranker
from modeling.rows import Ragged
from serve.news.ranking import rank
from serve.news.rules import Rules
from workflows.news.readers.impressions import article_rows, seconds
from workflows.stages.shards import ragged


def activity_in(catalogue: Catalogue, impressions: pl.DataFrame, with_clicks: bool = False) -> Activity:
    """Counts what these impressions showed, and on request what was clicked."""
    shown = article_rows(impressions["candidates"], catalogue)
    labels = ragged(impressions["labels"].rechunk().to_arrow()).values if with_clicks else None
    return Activity.of_impressions(shown, seconds(impressions["time"]), labels)


def rank_impressions(ranker: Ranker, histories: Ragged, shown: Ragged, times: np.ndarray) -> Ragged:
    """Gives each shown article its 1-based rank within its impression. Unknown articles come last."""
    candidates = Candidates(ranker.articles, times, shown)
    rankings = rank(ranker, ranker.embed_users(histories), candidates, [Rules()] * len(shown))
    return shown.with_values(np.concatenate([np.zeros(0, np.int64), *(ranking.ranks() for ranking in rankings)]))
