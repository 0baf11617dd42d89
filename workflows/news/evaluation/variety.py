"""Measures what accuracy does not show: how alike, how obvious and how few the articles at the top are."""

import numpy as np

from modeling.nrms.catalogue import UNKNOWN
from modeling.nrms.ranker import Ranker
from modeling.nrms.texts import unit
from modeling.rows import Ragged

TOP = 5


class Variety:
    """Accumulates the diversity, novelty and coverage of the first `TOP` places of many rankings."""

    def __init__(self, ranker: Ranker) -> None:
        self._ranker = ranker
        clicks = ranker.articles.training_clicks.astype(float) + 1
        self._surprise = -np.log2(clicks / clicks.sum())
        self._offered = np.zeros(len(clicks), bool)
        self._placed = np.zeros(len(clicks), np.int64)
        self._distance_sum = 0.0
        self._lists = 0

    def add(self, shown: Ragged, ranks: Ragged) -> None:
        known = shown.values != UNKNOWN
        top = shown.keep(known & (ranks.values <= TOP))
        self._offered[shown.values[known]] = True
        np.add.at(self._placed, top.values, 1)

        top = top.take(np.flatnonzero(top.lengths > 1))
        if len(top):
            vectors = unit(self._ranker.articles.vectors(top.values))
            # The square of a sum holds every pair's product twice, and each vector's own.
            squares = (np.add.reduceat(vectors, top.offsets[:-1]) ** 2).sum(1)
            self._distance_sum += float((1 - (squares - top.lengths) / (top.lengths * (top.lengths - 1))).sum())
            self._lists += len(top)

    def summary(self) -> dict[str, float]:
        return {
            "diversity": self._distance_sum / max(self._lists, 1),
            "novelty": float(self._placed @ self._surprise / max(self._placed.sum(), 1)),
            "coverage": float((self._placed > 0).sum() / max(self._offered.sum(), 1)),
        }
