"""Finds which earlier reads led to a result. Such a read raised its score, and is about much the same."""

import numpy as np

from modeling.nrms.candidates import Candidates
from modeling.nrms.catalogue import usable_history
from modeling.nrms.ranker import Ranker
from modeling.nrms.signals import NO_CATEGORY
from modeling.nrms.texts import unit
from modeling.rows import Ragged
from serve.news.ranking import Ranking

_CLOSER_THAN = 0.85  # A result is about the same as a read if it is closer to it than this share of the catalogue.
_ARTICLES_SAMPLED = 1000  # That share is estimated from at most this many articles.


def reasons(ranker: Ranker, history: np.ndarray, ranking: Ranking, only_close: bool) -> list[list[int]]:
    """Lists, for each chosen article, the rows of the related reads that raised its score, the strongest first."""
    history = usable_history(Ragged.of([history.tolist()]), ranker.model.config.history_clicks).values
    reads = np.unique(history)
    histories = [history.tolist()] + [history[history != read].tolist() for read in reads]

    chosen = ranking.rows.tolist()
    candidates = Candidates(ranking.candidates.articles, np.zeros(len(histories)), Ragged.of([chosen] * len(histories)))
    scores = ranker.content_score(ranker.embed_users(Ragged.of(histories)), candidates).reshape(len(histories), -1)

    gains_by_read = scores[0] - scores[1:]
    if only_close:
        gains_by_read *= _are_close(ranker, reads, ranking)
    return [
        [int(reads[read]) for read in np.argsort(-gains, kind="stable") if gains[read] > 0] for gains in gains_by_read.T
    ]


def _are_close(ranker: Ranker, reads: np.ndarray, ranking: Ranking) -> np.ndarray:
    """Tells, for each read and each chosen article, whether they share a category or are unusually alike."""
    articles = ranker.articles
    read = unit(articles.vectors(reads))
    sample = np.arange(0, len(articles), 1 + len(articles) // _ARTICLES_SAMPLED)
    usual = read @ unit(articles.vectors(sample)).T
    cosines = read @ unit(ranking.candidates.articles.vectors(ranking.rows)).T
    categories = articles.categories[reads, None]
    share_category = (categories == ranking.candidates.categories[ranking.places]) & (categories != NO_CATEGORY)
    return share_category | (cosines >= np.quantile(usual, _CLOSER_THAN, axis=1, keepdims=True))
