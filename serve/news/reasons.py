"""Which earlier reads led to a result: those without which it would have scored lowest."""

import numpy as np

from modeling.nrms.catalogue import usable_history
from modeling.nrms.ranker import Ranker
from modeling.rows import Ragged


def reasons(ranker: Ranker, history: np.ndarray, vectors: np.ndarray, categories: np.ndarray) -> list[list[int]]:
    """For each of these articles, the rows of the reads that raised its score, most first."""
    history = usable_history(Ragged.of([history.tolist()]), ranker.model.config.history_clicks).values
    reads = np.unique(history)
    readers = ranker.readers(Ragged.of([history.tolist(), *(history[history != read].tolist() for read in reads)]))
    scores = np.stack(
        [ranker.content_score(readers, np.array(at), vectors, categories) for at in range(len(reads) + 1)]
    )
    gains = (scores[0] - scores[1:]).T
    return [[int(reads[at]) for at in np.argsort(-gain, kind="stable") if gain[at] > 0] for gain in gains]
