"""A click log in time order, as arrays, with the events that each of its visits caused."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from modeling.nrms.catalogue import UNKNOWN, Catalogue
from modeling.nrms.feed.events import READS_PAIRED, Events, event_array, pairs_of
from modeling.nrms.feed.features import PASSES_KEPT, PASSES_KEPT_S
from modeling.rows import Ragged
from modeling.seeded import seeded_uniform
from workflows.news.readers.impressions import DRAWN, FEED, SHOWN, article_rows, labels_of, origins
from workflows.stages.shards import ragged

_VISITS_AT_ONCE = 50_000
_VISITS_PAIRED = 300_000  # Articles remember only their newest pairs, so older visits are not paired at all.


@dataclass(frozen=True)
class Timeline:
    """A log's visits, oldest first. A visit is an impression, or all that a user clicked at one time.

    Only the visits that are `sampled` keep their whole history, and so can be given a feed.
    """

    visits: pl.DataFrame

    @classmethod
    def of(cls, tables: Iterable[pl.DataFrame], catalogue: Catalogue, share: float = 1.0) -> "Timeline":
        """Reads tables of impressions, and samples about this share of the visits. A table may have `held_out`."""
        visits = pl.concat(_visits(table, catalogue, share) for table in tables).with_row_index("order")
        clicks = visits.filter(origin=DRAWN, user_is_known=True)
        merged = clicks.group_by("user", "time", maintain_order=True).agg(
            pl.exclude("clicked", "unread").first(), pl.col("clicked", "unread").explode(empty_as_null=False)
        )
        others = visits.filter((pl.col("origin") != DRAWN) | ~pl.col("user_is_known"))
        return cls(pl.concat([others, merged.select(visits.columns)]).sort("time", "order").rechunk())

    def __len__(self) -> int:
        return len(self.visits)

    @cached_property
    def times(self) -> np.ndarray:
        return self.visits["time"].to_numpy()

    @cached_property
    def histories(self) -> Ragged:
        return self._lists("history")

    @cached_property
    def clicked(self) -> Ragged:
        return self._lists("clicked")

    @cached_property
    def _shown(self) -> Ragged:
        return self._lists("shown")

    def _lists(self, name: str) -> Ragged:
        return ragged(self.visits[name].rechunk().to_arrow())

    @property
    def scorable(self) -> np.ndarray:
        """Lists the sampled visits that have a click."""
        return np.flatnonzero(self.visits["sampled"].to_numpy() & (self.clicked.lengths > 0))

    @cached_property
    def _readers(self) -> np.ndarray:
        """Numbers each visit's reader. A visit without a user counts as a reader of its own."""
        numbers = self.visits["user"].rank("dense").to_numpy().astype(np.int64)
        return np.where(self.visits["user_is_known"], numbers, len(self) + 1 + np.arange(len(self)))

    @cached_property
    def _counted(self) -> Ragged:
        """Lists each visit's clicks on articles that its reader had not read before."""
        unread = self._lists("unread")
        is_first = np.zeros(len(unread.values), bool)
        is_first[np.unique(self._readers[unread.owners] << 32 | unread.values, return_index=True)[1]] = True
        return unread.keep(is_first)

    @cached_property
    def clicks(self) -> np.ndarray:
        """Gives all the clicks that count towards popularity, as events."""
        return event_array(self.times[self._counted.owners], self._counted.values)

    def blocks(self, first_wanted: int) -> Iterator[Events]:
        """Yields the log's events, a bounded part at a time, for the feeds from one visit on."""
        for start in range(0, len(self), _VISITS_AT_ONCE):
            visits = np.arange(start, min(start + _VISITS_AT_ONCE, len(self)))
            clicks = self._counted.take(visits)
            paired = visits[visits >= first_wanted - _VISITS_PAIRED]
            yield Events(
                clicks=event_array(self.times[visits][clicks.owners], clicks.values),
                showings=self._showings(visits, SHOWN),
                pairs=self._pairs(paired),
                own_showings=self._showings(visits, FEED),
            )

    def _showings(self, visits: np.ndarray, origin: str) -> np.ndarray:
        visits = visits[(self.visits["origin"].gather(visits) == origin).to_numpy()]
        shown = self._shown.take(visits)
        return event_array(self.times[visits][shown.owners], shown.values)

    def _pairs(self, visits: np.ndarray) -> np.ndarray:
        """Pairs each click with the history, followed by the visit's earlier clicks, as a server would."""
        clicks = self._counted.take(visits)
        histories = self.histories.take(visits).last(READS_PAIRED)
        in_visit_order = np.argsort(np.concatenate([histories.owners, clicks.owners]), kind="stable")
        reads = np.concatenate([histories.values, clicks.values])[in_visit_order]

        owners = clicks.owners
        before = histories.lengths[owners] + clicks.positions
        ends = (histories.offsets + clicks.offsets)[owners] + before
        lengths = np.minimum(before, READS_PAIRED)
        places = np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths)
        earlier = Ragged.from_lengths(reads[places], lengths)
        return pairs_of(self.times[visits][owners], clicks.values, earlier)

    def passed_over(self, visit: int) -> dict[int, int]:
        """Counts how often a visit's reader was lately shown each article, at strictly earlier times."""
        order, readers = self._by_reader
        reader, now = self._readers[visit], self.times[visit]
        theirs = order[readers.searchsorted(reader) : readers.searchsorted(reader, "right")]
        lately = theirs[(now - PASSES_KEPT_S <= self.times[theirs]) & (self.times[theirs] < now)][-PASSES_KEPT:]
        if not len(lately):
            return {}
        rows, counts = np.unique(self._shown.take(lately).values, return_counts=True)
        return dict(zip(rows.tolist(), counts.tolist(), strict=True))

    @cached_property
    def _by_reader(self) -> tuple[np.ndarray, np.ndarray]:
        """Sorts the visits that showed anything by their readers."""
        with_lists = np.flatnonzero(self._shown.lengths)
        order = with_lists[np.argsort(self._readers[with_lists], kind="stable")]
        return order, self._readers[order]


def _visits(impressions: pl.DataFrame, catalogue: Catalogue, share: float) -> pl.DataFrame:
    history = article_rows(impressions["history"], catalogue)
    history = history.keep(history.values != UNKNOWN)
    listed = article_rows(impressions["candidates"], catalogue)
    clicked = listed.keep(labels_of(impressions).values == 1)
    was_read = np.isin(clicked.owners << 32 | clicked.values, history.owners << 32 | history.values)

    origin = origins(impressions)
    microseconds = impressions["time"].dt.epoch("us").to_numpy()
    sampled = seeded_uniform(microseconds, impressions["user"].hash().to_numpy()) < share
    is_recent = history.positions >= history.lengths[history.owners] - READS_PAIRED
    return impressions.select(
        "user",
        "impression",
        user_is_known=pl.col("user") != "",
        time=pl.Series(microseconds / 10**6),
        origin=origin,
        held_out=pl.col("held_out") if "held_out" in impressions else pl.lit(False),
        sampled=pl.Series(sampled),
        history=_series(history.keep(sampled[history.owners] | is_recent)),
        shown=_series(listed.keep((origin != DRAWN).to_numpy()[listed.owners] & (listed.values != UNKNOWN))),
        clicked=_series(clicked),
        unread=_series(clicked.keep(~was_read & (clicked.values != UNKNOWN))),
    )


def _series(lists: Ragged) -> pl.Series:
    return pl.Series(pa.LargeListArray.from_arrays(lists.offsets, lists.values.astype(np.int32)))
