"""Finds the newest and the nearest articles without reading the whole catalogue."""

import numpy as np

from modeling.nrms.candidates import ArticleTable
from modeling.nrms.catalogue import with_rows
from modeling.nrms.texts import unit

_COMPARED = 2048  # A search compares about this many vectors, so it is exact in a catalogue that is no larger.
_SAMPLE_PER_CLUSTER = 32
_ROUNDS = 6
_AT_ONCE = 16_384


class NewestIndex:
    """The catalogue's rows, newest first. Articles without a date come last."""

    def __init__(self, articles: ArticleTable) -> None:
        self._articles = articles
        self._rows = np.zeros(0, np.int64)
        self._keys = np.zeros(0)
        self.put(np.argsort(articles.tiebreaks, kind="stable"))

    def put(self, rows: np.ndarray) -> None:
        """Files articles that are new, or whose dates may have changed."""
        others = ~np.isin(self._rows, rows)
        keys = np.nan_to_num(-self._articles.published[rows], nan=np.inf)
        order = np.argsort(keys, kind="stable")
        places = self._keys[others].searchsorted(keys[order], "right")
        self._rows = np.insert(self._rows[others], places, rows[order])
        self._keys = np.insert(self._keys[others], places, keys[order])

    def search(self, count: int, allowed: np.ndarray, since: float | None = None) -> np.ndarray:
        """Returns the newest allowed articles. With `since`, it returns only those published from then on."""
        rows = self._rows if since is None else self._rows[: self._keys.searchsorted(-since, "right")]
        reach = 4 * count
        while len(found := rows[:reach][allowed[rows[:reach]]]) < count and reach < len(rows):
            reach *= 8
        return found[:count]


class NearestIndex:
    """An inverted file: articles are clustered by spherical k-means, and a search reads the nearest clusters."""

    def __init__(self, articles: ArticleTable) -> None:
        self._articles = articles
        self._build()

    def _build(self) -> None:
        size = self._built_for = len(self._articles)
        self._centres = self._find_centres(int(size**0.5) if size > _COMPARED else 1)
        self._clusters = self._nearest_centres(np.arange(size))
        sizes = np.bincount(self._clusters, minlength=len(self._centres))
        self._members = np.split(np.argsort(self._clusters, kind="stable"), sizes.cumsum()[:-1])

    def _find_centres(self, count: int) -> np.ndarray:
        if count == 1:
            return np.zeros((1, self._articles.texts.encoder.size), np.float32)
        # The hashes of the ids give a sample that does not depend on the catalogue's order.
        sample = unit(self._articles.vectors(np.argsort(self._articles.tiebreaks)[: count * _SAMPLE_PER_CLUSTER]))
        centres = sample[:count]
        for _ in range(_ROUNDS):
            sums = centres.copy()  # A cluster that has lost its members keeps its place.
            np.add.at(sums, (sample @ centres.T).argmax(1), sample)
            centres = unit(sums)
        return centres

    def _nearest_centres(self, rows: np.ndarray) -> np.ndarray:
        parts = np.array_split(rows, 1 + len(rows) // _AT_ONCE)
        return np.concatenate([(self._articles.vectors(part) @ self._centres.T).argmax(1) for part in parts])

    def put(self, rows: np.ndarray) -> None:
        """Files articles that are new, or whose texts may have changed. The clusters are found anew as they outgrow."""
        if len(self._articles) > max(_COMPARED, 4 * self._built_for):
            self._build()
            return
        for cluster in np.unique(self._clusters[rows[rows < len(self._clusters)]]):
            self._members[cluster] = np.setdiff1d(self._members[cluster], rows)
        clusters = self._nearest_centres(rows)
        self._clusters = with_rows(self._clusters, rows, clusters)
        for cluster in np.unique(clusters):
            self._members[cluster] = np.union1d(self._members[cluster], rows[clusters == cluster])

    def search(self, vector: np.ndarray, count: int, allowed: np.ndarray) -> np.ndarray:
        """Returns the allowed articles whose vectors have the highest products with this one, highest first."""
        parts = []
        wanted = max(_COMPARED, count)
        for cluster in np.argsort(-(self._centres @ vector)).tolist():
            members = self._members[cluster]
            parts.append(members[allowed[members]])
            wanted -= len(parts[-1])
            if wanted <= 0:
                break
        rows = np.concatenate(parts)
        products = self._articles.texts.products_at(self._articles.slots[rows], vector)
        return rows[np.argsort(-products)[:count]]
