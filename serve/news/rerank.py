"""Orders scored candidates: by score alone, or for variety as well."""

from collections.abc import Iterator, Sequence

import numpy as np

from modeling.nrms.candidates import ScoredCandidates
from modeling.nrms.texts import unit

DIVERSE_PLACES = 100  # Later places go by score alone.
DIVERSE_POOL = 300  # Those places are filled from this many of the best articles.


def best(scores: np.ndarray, tiebreaks: np.ndarray, count: int) -> np.ndarray:
    """Finds the places of the highest scores above -inf, best first, without sorting the others."""
    count = min(count, len(scores))
    if count <= 0:
        return np.zeros(0, np.int64)

    lowest = np.partition(scores, -count)[-count]
    places = np.flatnonzero(scores >= lowest if lowest > -np.inf else scores > lowest)
    if len(places) > count:  # Most of a catalogue can tie with the lowest.
        keys = np.where(scores[places] > lowest, -1, tiebreaks[places])
        places = np.sort(places[np.argpartition(keys, count - 1)[:count]])
    return places[np.lexsort((tiebreaks[places], -scores[places]))]


def rerank(candidates: ScoredCandidates, pool: np.ndarray, chosen: Sequence[int], diversity: float) -> Iterator[int]:
    """Yields a pool of places, which comes best first, by maximal marginal relevance.

    That is an article's score, less its likeness to the nearest one in `chosen`, which the caller adds to as it goes.
    """
    if diversity > 0 and len(chosen) < DIVERSE_PLACES:
        head, pool = pool[:DIVERSE_POOL], pool[DIVERSE_POOL:]
        vectors = unit(candidates.vectors(head))
        scores = candidates.scores[head]
        relevance = (1 - diversity) * (scores - scores[-1]) / max(scores[0] - scores[-1], 1e-12)
        likeness = np.zeros(len(head))
        compared = 0

        for _ in head:
            if added := chosen[compared:DIVERSE_PLACES]:
                cosines = vectors @ unit(candidates.vectors(np.array(added))).T
                likeness = np.maximum(likeness, cosines.max(1))
                compared += len(added)
            winner = np.argmax(relevance - diversity * likeness)
            relevance[winner] = -np.inf
            yield int(head[winner])
    yield from pool.tolist()
