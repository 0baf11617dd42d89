"""What the second stage knows of a candidate. Each feature has a name, by which its weight is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from modeling.nrms.candidates import ArticleTable
from modeling.nrms.feed.co_reads import Together
from modeling.nrms.feed.state import LONG, SHORT, TOGETHER_WINDOWS, WINDOW_NAMES, FeedState
from modeling.nrms.ranker import UserEmbeddings
from modeling.nrms.signals import category_share
from modeling.nrms.texts import unit

# What a reader has passed over is counted in this many of their newest impressions, up to this age.
PASSES_KEPT = 50
PASSES_KEPT_S = 7 * 86_400
READS_COMPARED = 50

# A count is taken as log(1 + count / this), so that small ones differ too.
_FEW_CLICKS = 0.3
_FEW_SHOWINGS = 0.5
_FEW_PAIRS = 0.01
_SHARPNESS = 4  # Cosines are scaled to about the others' spread, since all weights are held to their start alike.
_SIMILARITIES = ("mean", "nearest", "nearest_three", "recent")

Features = dict[str, np.ndarray]


@dataclass(frozen=True)
class Reader:
    """What is known of the reader of one feed."""

    history: np.ndarray  # These are the rows of their known reads, oldest first.
    embedding: UserEmbeddings
    passed_over: Mapping[int, int] = field(default_factory=dict)  # This counts each row's recent showings to them.

    def passes_over(self, rows: np.ndarray) -> np.ndarray:
        if not self.passed_over:
            return np.zeros(len(rows))
        return np.array([self.passed_over.get(row, 0) for row in rows.tolist()], float)


def features_of(
    articles: ArticleTable, state: FeedState, reader: Reader, rows: np.ndarray, now: float, together: Together
) -> Features:
    """Describes some articles for one reader. The features named `showings` are there only if showings are known."""
    strengths = np.log1p(together.strengths_of(rows) / _FEW_PAIRS)
    return {
        **_counts(state, rows, now),
        **_ages(articles, state, rows, now),
        **_taste(articles, reader, rows),
        **{f"together.{WINDOW_NAMES[window]}": strengths[:, at] for at, window in enumerate(TOGETHER_WINDOWS)},
        "passed_over": np.log1p(reader.passes_over(rows)),
    }


def nearest_cosines(features: Features) -> np.ndarray:
    """Gives each article's highest cosine with one that the reader has read."""
    return features["similarity.nearest"] / _SHARPNESS


def _counts(state: FeedState, rows: np.ndarray, now: float) -> Features:
    clock = state.clock(now)
    clicks = state.clicks.at(rows, clock)
    features = dict(zip((f"clicks.{name}" for name in WINDOW_NAMES), np.log1p(clicks / _FEW_CLICKS).T, strict=True))
    if not state.knows_showings(now):
        return features

    showings = state.showings.at(rows, clock)
    features |= zip((f"showings.{name}" for name in WINDOW_NAMES), np.log1p(showings / _FEW_SHOWINGS).T, strict=True)
    usual_rates = state.clicks.totals(clock) / state.showings.totals(clock).clip(min=1e-12)
    for window in (SHORT, LONG):
        expected = showings[:, window] * usual_rates[window]
        features[f"showings.click_rate_{WINDOW_NAMES[window]}"] = np.log1p(clicks[:, window]) - np.log1p(expected)
    return features


def _ages(articles: ArticleTable, state: FeedState, rows: np.ndarray, now: float) -> Features:
    """Measures ages in the site's own half-life. The first click stands in for an article that has no date."""
    published = np.maximum(now - articles.published[rows], 0)
    is_undated = np.isnan(published)
    since_first_click = np.maximum(state.clock(now) - state.first_clicked[rows], 0)
    return {
        "age.log": np.where(is_undated, 0, np.log1p(published / state.half_lives[SHORT])),
        "age.fresh": np.where(is_undated, 0, np.exp2(-published / state.half_lives[LONG])),
        "age.unknown": is_undated.astype(float),
        "first_click.log": is_undated * np.log1p(since_first_click / state.half_lives[SHORT]),
        "first_click.none": (is_undated & np.isinf(state.first_clicked[rows])).astype(float),
    }


def _taste(articles: ArticleTable, reader: Reader, rows: np.ndarray) -> Features:
    """Compares the articles with the reader's history: by NRMS's score, by plain cosines, and by category."""
    read = reader.history[-READS_COMPARED:]
    if not len(read):
        names = ("nrms", "category", *(f"similarity.{name}" for name in _SIMILARITIES))
        return dict.fromkeys(names, np.zeros(len(rows)))

    vectors = articles.vectors(rows)
    lengths = articles.texts.lengths(articles.slots[rows])[:, None]
    cosines = vectors @ (_SHARPNESS * unit(articles.vectors(read))).T / lengths
    nearest = np.sort(cosines)[:, -3:]
    recency = 0.7 ** np.arange(len(read))[::-1]
    similarities = cosines.mean(1), nearest[:, -1], nearest.mean(1), cosines @ (recency / recency.sum())
    return {
        "nrms": vectors @ reader.embedding.vectors[0],
        "category": category_share(reader.embedding.categories, np.array(0), articles.categories[rows])[:, 0],
        **{f"similarity.{name}": values for name, values in zip(_SIMILARITIES, similarities, strict=True)},
    }
