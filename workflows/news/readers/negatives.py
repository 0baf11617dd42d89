"""Draws negatives for a log of clicks alone, from the articles that were live when each click happened."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from modeling.nrms.catalogue import tiebreaks
from modeling.seeded import seeded_hash

NEGATIVES = 20

_DAY = 86_400 * 10**6
_LIVE_AFTER_LAST_SIGN = 2 * _DAY


def click_spans(clicks: pl.DataFrame) -> pl.DataFrame:
    """Returns the times of each article's first and last click."""
    return clicks.group_by(id="item").agg(first=pl.col("time").min(), last=pl.col("time").max())


@dataclass(frozen=True)
class LiveArticles:
    """The period in which each article was live.

    It lasts from the article's publication, or else its first click, until two days after that or its last click.
    """

    ids: pl.Series
    starts: np.ndarray  # The articles are sorted by this.
    ends: np.ndarray

    @classmethod
    def of(cls, articles: pl.DataFrame, spans: pl.DataFrame) -> "LiveArticles":
        spans = spans.group_by("id").agg(pl.col("first").min(), pl.col("last").max())
        lives = articles.join(spans, "id", "left").select(
            "id",
            start=pl.coalesce("published_at", "first").dt.epoch("us"),
            end=pl.max_horizontal("published_at", "last").dt.epoch("us") + _LIVE_AFTER_LAST_SIGN,
        )
        lives = lives.drop_nulls().sort("start", "id")
        return cls(lives["id"], lives["start"].to_numpy(), lives["end"].to_numpy())

    def with_negatives(self, clicks: pl.DataFrame, all_clicks: pl.DataFrame) -> pl.DataFrame:
        """Adds `candidates` and `labels`. No negative is an article that the user ever clicked."""
        times = clicks["time"].dt.epoch("us").to_numpy()
        draws = seeded_hash(times[:, None], tiebreaks(clicks["user"])[:, None], np.arange(NEGATIVES)) >> np.uint64(1)

        picks = np.full(draws.shape, -1)
        for day in np.unique(times // _DAY):
            live = np.flatnonzero(self.ends >= day * _DAY)
            published = self.starts[live].searchsorted(times, "right")
            rows = (times // _DAY == day) & (published > 0)
            picks[rows] = live[draws[rows].astype(np.int64) % published[rows, None]]

        is_live = picks >= 0
        if len(self.ids):
            is_live &= self.ends[picks] >= times[:, None]
        owners, places = np.nonzero(is_live)
        drawn = clicks.select(pl.col("row", "user").gather(owners), item=self.ids.gather(picks[owners, places]))
        unread = drawn.join(all_clicks.select("user", "item"), ["user", "item"], "anti", maintain_order="left")
        negatives = unread.group_by("row").agg(negatives=pl.col("item").unique(maintain_order=True))

        rows = clicks.join(negatives, "row", "left", maintain_order="left").with_columns(
            candidates=pl.concat_list("item", pl.col("negatives").fill_null([]))
        )
        return rows.with_columns(labels=pl.col("candidates").list.eval(pl.int_range(pl.len()) == 0))
