"""Baseline rankings that learn nothing from clicks, or only count them."""

import numpy as np
import polars as pl

from modeling.nrms.catalogue import UNKNOWN, usable_history
from modeling.nrms.metrics import ranks_of
from modeling.nrms.ranker import Ranker, rowwise_dot
from modeling.nrms.texts import unit
from modeling.rows import Ragged, Rows
from modeling.scripts import UNSPACED
from modeling.seeded import seeded_uniform

_WORD = rf"[{UNSPACED}]|[\w--[{UNSPACED}]]+"
_IMPRESSIONS_AT_ONCE = 512


class Baselines:
    """Ranks impressions at random, by popularity, and by similarity to the reader's history."""

    def __init__(self, ranker: Ranker) -> None:
        self._ranker = ranker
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

        scores = {
            "popularity": ranker.articles.training_clicks[shown.values],
            "text_similarity": self._titles.match(history, shown),
        }
        if ranker.model.config.encoder:
            read = ranker.articles.vectors(history.values)
            tastes = np.array([read[rows].sum(0) for rows in map(slice, history.offsets, history.offsets[1:])])
            tastes = unit(tastes.reshape(len(history), read.shape[1]))
            scores["encoder_similarity"] = rowwise_dot(tastes[shown.owners], ranker.articles.vectors(shown.values))
        return scores


class TfIdf:
    """Titles as unit vectors of their distinct words, each weighted by how rare it is."""

    def __init__(self, titles: list[str]) -> None:
        found = (
            pl.Series(titles, dtype=pl.String)
            .str.to_lowercase()
            .str.extract_all(_WORD)
            .list.unique(maintain_order=True)
        )
        lists = found.rechunk().to_arrow()
        words = lists.flatten().dictionary_encode().indices.to_numpy().astype(np.int64)
        self._words = Ragged.from_lengths(words, lists.value_lengths().to_numpy())

        rarity = (1 + np.log((1 + len(titles)) / (1 + np.bincount(words))))[words]
        owners = self._words.owners
        self._weights = self._words.with_values(rarity / np.sqrt(np.bincount(owners, rarity**2))[owners])

    def match(self, histories: Ragged, candidates: Ragged) -> np.ndarray:
        """Returns the dot product of each candidate's vector with the sum of its history's vectors."""
        read, read_weights, _ = self._entries(histories)
        keys, places = np.unique(np.append(read, np.iinfo(np.int64).max), return_inverse=True)
        sums = np.bincount(places[:-1], read_weights, len(keys))

        wanted, weights, owners = self._entries(candidates)
        found = keys.searchsorted(wanted)
        return np.bincount(owners, weights * sums[found] * (keys[found] == wanted), len(candidates.values))

    def _entries(self, articles: Ragged) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns three arrays with an entry for each word of each article.

        They hold a key that joins the article's list with the word, the word's weight, and the article's place.
        """
        words = self._words.take(articles.values)
        places = words.owners
        return articles.owners[places] << 32 | words.values, self._weights.take(articles.values).values, places
