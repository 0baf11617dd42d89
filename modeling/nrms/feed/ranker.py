"""Gathers one reader's candidates from the feed's sources, and scores them with the second stage."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from modeling.nrms.feed.co_reads import Together
from modeling.nrms.feed.config import FeedConfig
from modeling.nrms.feed.events import Events
from modeling.nrms.feed.features import Features, Reader, features_of
from modeling.nrms.feed.indexes import NearestIndex, NewestIndex
from modeling.nrms.feed.model import FeedModel
from modeling.nrms.feed.state import LONG, MIDDLE, SHORT, FeedState
from modeling.nrms.ranker import Ranker
from modeling.rows import distinct

SOURCES = ("trending", "together", "near", "fresh", "shown")
_PER_SOURCE = 100


@dataclass(frozen=True)
class Pool:
    """One reader's candidates, with what the second stage weighs."""

    rows: np.ndarray  # The rows are sorted and distinct.
    sources: dict[str, np.ndarray]  # These are the rows that each source offered.
    features: Features

    def sources_of(self, rows: Sequence[int]) -> dict[int, str]:
        """Names, for each of some rows, the source that has it highest on its own list."""
        found: dict[int, tuple[int, str]] = {}
        is_wanted = np.zeros(self.rows.max(initial=0) + 1, bool)
        is_wanted[list(rows)] = True
        for name, offered in self.sources.items():
            for place in np.flatnonzero(is_wanted[offered]).tolist():
                row = int(offered[place])
                if row not in found or place < found[row][0]:
                    found[row] = place, name
        return {row: name for row, (_, name) in found.items()}


class FeedRanker:
    """The second stage, with the state and the indexes that it reads. Training, replays and the server all use it."""

    def __init__(self, ranker: Ranker, model: FeedModel, config: FeedConfig, events: Events) -> None:
        self.articles = ranker.articles
        self.model = model
        self.config = config
        self.sources: Collection[str] = SOURCES
        self.newest = NewestIndex(ranker.articles)
        self.nearest = NearestIndex(ranker.articles)
        self.state = FeedState(model.half_life, len(self.articles))
        self.state.add(events)

    def put(self, rows: np.ndarray) -> None:
        """Takes note of articles that the ranker has added or replaced."""
        self.state.grow(len(self.articles))
        self.newest.put(rows)
        self.nearest.put(rows)

    def pool(
        self, reader: Reader, allowed: np.ndarray | None, now: float, count: int = 10, also: Sequence[int] = ()
    ) -> Pool:
        """Describes the rows of `also`, and at least `count` of the `allowed` ones if there are so many."""
        state = self.state
        together = state.read_together(reader.history, now)
        sources = {} if allowed is None else self._gather(reader, together, allowed, now, max(_PER_SOURCE, count))
        rows = distinct(np.concatenate([np.array(also, np.int64), *sources.values()]))
        return Pool(rows, sources, features_of(self.articles, state, reader, rows, now, together))

    def _gather(
        self, reader: Reader, together: Together, allowed: np.ndarray, now: float, size: int
    ) -> dict[str, np.ndarray]:
        state = self.state
        sources = {}
        if "trending" in self.sources:
            sources["trending"] = np.concatenate([state.clicks.highest(each, size, allowed) for each in (SHORT, LONG)])
        if "together" in self.sources:
            strongest = together.rows[np.argsort(-together.strengths.sum(1), kind="stable")]
            sources["together"] = strongest[allowed[strongest]][: 2 * size]
        if "near" in self.sources and len(reader.history):
            sources["near"] = self.nearest.search(reader.embedding.vectors[0], size, allowed)
        if "fresh" in self.sources:
            sources["fresh"] = self.newest.search(2 * size, allowed)
        if "shown" in self.sources and state.knows_showings(now):
            sources["shown"] = np.concatenate([state.showings.highest(each, size, allowed) for each in (SHORT, MIDDLE)])
        return sources

    def score(self, reader: Reader, pool: Pool) -> np.ndarray:
        return self.model.score(pool.features, is_cold=not len(reader.history))
