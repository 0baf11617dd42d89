"""Baseline rankings that learn nothing from clicks, or only count them."""

from itertools import chain

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from modeling.nrms.activity import faded_sums
from modeling.nrms.catalogue import UNKNOWN, usable_history
from modeling.nrms.metrics import ranks_of
from modeling.nrms.ranker import Ranker, rowwise_dot
from modeling.nrms.texts import unit
from modeling.rows import Ragged, Rows
from modeling.scripts import UNSPACED
from modeling.seeded import seeded_uniform
from workflows.news.feed.replay import Replay

_WORD = rf"[{UNSPACED}]|[\w--[{UNSPACED}]]+"
_IMPRESSIONS_AT_ONCE = 512
_SECONDS = 2**39  # A key is an article's row times this, plus a time.


class Baselines:
    """Ranks impressions at random, by popularity, by age, and by similarity to the reader's history."""

    def __init__(self, ranker: Ranker, past: "Past") -> None:
        self._ranker = ranker
        self._past = past
        self._titles = TfIdf(ranker.catalogue.titles)

    def ranks(self, impressions: Rows) -> dict[str, Ragged]:
        """Returns each baseline's ranks of the candidates, by the baseline's name."""
        ranker = self._ranker
        shown = impressions.lists["candidates"]
        chance = seeded_uniform(impressions.numbers["row"][shown.owners], shown.positions)
        ranks = {"random": ranks_of(shown.with_values(chance), shown.positions)}

        parts = [self._scores(part) for part in impressions.split(1 + len(impressions) // _IMPRESSIONS_AT_ONCE)]
        for name in parts[0]:
            scores = np.full(len(shown.values), -np.inf)
            scores[shown.values != UNKNOWN] = np.concatenate([part[name] for part in parts])
            ranks[name] = ranks_of(shown.with_values(scores), ranker.articles.tiebreaks[shown.values])
        return ranks

    def _scores(self, impressions: Rows) -> dict[str, np.ndarray]:
        """Returns each baseline's scores of the candidates that the catalogue knows."""
        ranker = self._ranker
        shown = impressions.lists["candidates"]
        history = usable_history(impressions.lists["history"], ranker.model.config.history_clicks)
        shown = shown.keep(shown.values != UNKNOWN)
        times = impressions.numbers["time"][shown.owners]

        scores = {
            "popularity": ranker.articles.training_clicks[shown.values],
            "most_read": self._past.faded_clicks(shown.values, times),
            "newest": self._past.appeared(shown.values, times),
            "text_similarity": self._titles.match(history, shown),
        }
        if ranker.model.config.encoder:
            read = ranker.articles.vectors(history.values)
            tastes = np.array([read[rows].sum(0) for rows in map(slice, history.offsets, history.offsets[1:])])
            tastes = unit(tastes.reshape(len(history), read.shape[1]))
            scores["encoder_similarity"] = rowwise_dot(tastes[shown.owners], ranker.articles.vectors(shown.values))
        return scores


class Past:
    """What was known of articles strictly before any time, from a model's own events and a log's."""

    def __init__(self, replay: Replay, half_life: float) -> None:
        self._half_life = half_life
        self._published = replay.ranker.articles.published
        self._first_seen = np.full(len(self._published), np.inf)
        for events in chain([replay.earlier], replay.timeline.blocks(first_wanted=np.iinfo(np.int64).max)):
            for each in (events.clicks, events.showings):
                np.minimum.at(self._first_seen, each["row"], each["time"])

        clicks = np.concatenate([replay.earlier.clicks, replay.timeline.clicks])
        clicks = clicks[np.argsort(clicks["row"], kind="stable")]
        self._rows, self._times = clicks["row"].astype(np.int64), clicks["time"].copy()
        self._keys = self._rows * _SECONDS + np.floor(self._times).astype(np.int64)
        self._sums = faded_sums(self._rows, self._times / half_life, clicks["weight"].astype(float))

    def faded_clicks(self, rows: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        if not len(self._keys):
            return np.zeros(len(rows))
        latest = self._keys.searchsorted(rows * _SECONDS + seconds) - 1
        fading = np.exp2(np.minimum(self._times[latest] - seconds, 0) / self._half_life)
        return np.where((latest >= 0) & (self._rows[latest] == rows), self._sums[latest] * fading, 0)

    def appeared(self, rows: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Gives the time of publication. Without one, it is when the log first had the article, or else this moment."""
        published = self._published[rows]
        return np.where(np.isnan(published), np.minimum(self._first_seen[rows], seconds), published)


class TfIdf:
    """Titles as unit vectors of their distinct words, each weighted by how rare it is."""

    def __init__(self, titles: list[str]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer  # It takes seconds to import.

        words = pl.Series(titles, dtype=pl.String).str.to_lowercase().str.extract_all(_WORD).to_list()
        vectorizer = TfidfVectorizer(analyzer=list, binary=True)
        self._vectors = vectorizer.fit_transform(words) if any(words) else csr_matrix((len(titles), 1))

    def match(self, histories: Ragged, candidates: Ragged) -> np.ndarray:
        """Returns the dot product of each candidate's vector with the sum of its history's vectors."""
        shape = (len(histories), self._vectors.shape[0])
        tastes = (
            csr_matrix((np.ones(len(histories.values)), histories.values, histories.offsets), shape) @ self._vectors
        )
        return np.asarray(self._vectors[candidates.values].multiply(tastes[candidates.owners]).sum(1)).ravel()
