"""Finds which earlier reads led to a result: those without which it would have scored lowest."""

import numpy as np

from modeling.nrms.candidates import Candidates
from modeling.nrms.catalogue import usable_history
from modeling.nrms.ranker import Ranker
from modeling.rows import Ragged
from serve.news.ranking import Ranking


def reasons(ranker: Ranker, history: np.ndarray, ranking: Ranking) -> list[list[int]]:
    """Lists, for each chosen article, the rows of the reads that raised its score, the strongest first."""
    history = usable_history(Ragged.of([history.tolist()]), ranker.model.config.history_clicks).values
    reads = np.unique(history)
    histories = [history.tolist()] + [history[history != read].tolist() for read in reads]

    chosen = ranking.rows.tolist()
    candidates = Candidates(ranking.candidates.articles, np.zeros(len(histories)), Ragged.of([chosen] * len(histories)))
    scores = ranker.content_score(ranker.embed_users(Ragged.of(histories)), candidates).reshape(len(histories), -1)

    gains_by_article = (scores[0] - scores[1:]).T
    return [
        [int(reads[read]) for read in np.argsort(-gains, kind="stable") if gains[read] > 0]
        for gains in gains_by_article
    ]
