"""Puts a click log's impressions through the server's ranking path. `evaluate` and `predict` share this."""

import numpy as np

from modeling.nrms.candidates import Candidates
from modeling.nrms.ranker import Ranker
from modeling.rows import Ragged
from serve.news.ranking import rank
from serve.news.rules import Rules


def rank_impressions(ranker: Ranker, histories: Ragged, shown: Ragged, times: np.ndarray) -> Ragged:
    """Gives each shown article its 1-based rank within its impression. Unknown articles come last."""
    candidates = Candidates(ranker.articles, times, shown)
    rankings = rank(ranker, ranker.embed_users(histories), candidates, [Rules()] * len(shown))
    return shown.with_values(np.concatenate([np.zeros(0, np.int64), *(ranking.ranks() for ranking in rankings)]))
