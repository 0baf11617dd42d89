"""Keeps a feed from repeating itself: what a reader keeps passing over sinks, as does a story they have read."""

import numpy as np

from modeling.nrms.feed.features import READS_COMPARED, Reader, nearest_cosines
from modeling.nrms.feed.ranker import FeedRanker, Pool
from modeling.nrms.texts import unit
from serve.news.rules import SAME_HEADLINE, overlap, words_of

_SINKING = 3.0  # Each further pass takes this from a score, which is a logit.
# A rewrite has most of the words of the nearest headline that was read, or fewer of them and nearly its meaning.
_WORTH_COMPARING = 0.7
_SAME_MEANING = 0.88
_SOME_WORDS = 0.35


def without_repeats(scores: np.ndarray, feed: FeedRanker, reader: Reader, pool: Pool) -> np.ndarray:
    """Lowers the scores of what the reader has passed over, and puts rewrites just below all the rest."""
    if feed.config.sink_after:
        scores = scores - _SINKING * np.maximum(reader.passes_over(pool.rows) - feed.config.sink_after + 1, 0)
    alike = np.flatnonzero(nearest_cosines(pool.features) >= _WORTH_COMPARING)
    rewrites = alike[are_rewrites(feed, reader, pool.rows[alike])]
    if len(rewrites):
        # Diversity goes by the range of the scores, which a large penalty would stretch.
        scores[rewrites] = scores.min() - 1 + np.tanh(scores[rewrites] - scores.max())
    return scores


def are_held_back(feed: FeedRanker, reader: Reader, rows: np.ndarray) -> np.ndarray:
    """Tells which articles have sunk for the reader, or are rewrites."""
    return (reader.passes_over(rows) >= (feed.config.sink_after or np.inf)) | are_rewrites(feed, reader, rows)


def are_rewrites(feed: FeedRanker, reader: Reader, rows: np.ndarray) -> np.ndarray:
    """Tells which articles tell a story that the reader has read under another id."""
    found = np.zeros(len(rows), bool)
    read = reader.history[-READS_COMPARED:]
    if not (feed.config.hold_back_rewrites and len(read) and len(rows)):
        return found

    titles = feed.articles.catalogue.titles
    cosines = unit(feed.articles.vectors(rows)) @ unit(feed.articles.vectors(read)).T
    for at in np.flatnonzero(cosines.max(1) >= _WORTH_COMPARING).tolist():
        nearest = cosines[at].argmax()
        shared = overlap(words_of(titles[rows[at]]), words_of(titles[read[nearest]]))
        found[at] = shared >= (_SOME_WORDS if cosines[at, nearest] >= _SAME_MEANING else SAME_HEADLINE)
    return found
