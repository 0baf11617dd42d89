"""What a feed knows of its site: clicks, showings and pairs of articles that were read together, each with its time."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from modeling.nrms.activity import period_of
from modeling.nrms.catalogue import UNKNOWN
from modeling.rows import Ragged

READS_PAIRED = 20  # A click is paired with this many of its reader's earlier reads.

# `partner` is the other article of a pair. Clicks and showings repeat their own row there.
_EVENT = np.dtype([("time", "f8"), ("row", "i4"), ("partner", "i4"), ("weight", "f4")])
_FIELDS = ("time", "row", "partner", "weight")
_KINDS = ("clicks", "showings", "pairs")


def event_array(
    times: np.ndarray, rows: np.ndarray, weights: np.ndarray | float = 1.0, partners: np.ndarray | None = None
) -> np.ndarray:
    """Makes an array of events in time order, without those of unknown articles."""
    events = np.empty(len(rows), _EVENT)
    events["time"] = times
    events["row"] = rows
    events["partner"] = rows if partners is None else partners
    events["weight"] = weights
    return _in_order(events[(events["row"] != UNKNOWN) & (events["partner"] != UNKNOWN)])


def _in_order(events: np.ndarray) -> np.ndarray:
    return events[np.argsort(events["time"], kind="stable")]


def _nothing() -> np.ndarray:
    return np.zeros(0, _EVENT)


def pairs_of(times: np.ndarray, clicked: np.ndarray, earlier: Ragged) -> np.ndarray:
    """Pairs each click with its reader's earlier reads. The closer they were, the more the pair weighs."""
    earlier = earlier.last(READS_PAIRED)
    clicks = earlier.owners
    clicks_apart = earlier.lengths[clicks] - earlier.positions
    return event_array(times[clicks], clicked[clicks], clicks_apart**-0.5, partners=earlier.values)


@dataclass(frozen=True)
class Events:
    """Arrays of events, each in time order. None says who the reader was.

    `showings` are those of lists that someone else chose. The feed's own are no evidence that a story matters, and
    counting them would make it show again whatever it has shown. They are in `own_showings`, which are never stored.
    """

    clicks: np.ndarray = field(default_factory=_nothing)
    showings: np.ndarray = field(default_factory=_nothing)
    pairs: np.ndarray = field(default_factory=_nothing)
    own_showings: np.ndarray = field(default_factory=_nothing)

    @classmethod
    def load(cls, path: Path) -> "Events":
        stored = load_file(path)
        columns = ([stored[f"{kind}.{name}"] for name in _FIELDS] for kind in _KINDS)
        return cls(*(event_array(times, rows, weights, partners) for times, rows, partners, weights in columns))

    def save(self, path: Path) -> None:
        save_file({f"{kind}.{name}": getattr(self, kind)[name].copy() for kind in _KINDS for name in _FIELDS}, path)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.clicks, self.showings, self.pairs, self.own_showings

    @property
    def end(self) -> float:
        """Returns the time of the last event."""
        return max((float(each["time"][-1]) for each in self.arrays if len(each)), default=-np.inf)

    def between(self, start: float = -np.inf, end: float = np.inf) -> "Events":
        """Returns the events from `start` up to, but not including, `end`."""
        return Events(*(each[slice(*each["time"].searchsorted([start, end]))] for each in self.arrays))

    def plus(self, other: "Events") -> "Events":
        return Events(*(_in_order(np.concatenate(both)) for both in zip(self.arrays, other.arrays, strict=True)))

    def merged_with(self, newer: "Events", end: float) -> "Events":
        """Joins these events, up to `end`, with newer ones that may tell of the same time.

        Where the two overlap, only the side with more clicks counts.
        """
        after = np.nextafter(end, np.inf)
        own, overlap = self.between(end=after), newer.between(end=after).clicks
        if not len(overlap) or len(overlap) < len(own.between(start=overlap["time"][0]).clicks):
            return own.plus(replace(newer.between(start=after), own_showings=newer.own_showings))
        # A database keeps showings for two days only, so those of the overlap stay as they were.
        earlier = replace(own.between(end=overlap["time"][0]), showings=own.showings)
        return earlier.plus(replace(newer, showings=newer.between(start=after).showings))

    def renumbered(self, new_rows: np.ndarray) -> "Events":
        """Moves the events to another catalogue, given each article's row there."""
        return Events(
            *(event_array(e["time"], new_rows[e["row"]], e["weight"], new_rows[e["partner"]]) for e in self.arrays)
        )

    def newest(self, most: int) -> "Events":
        return Events(*(each[-most:] for each in self.arrays))

    def condensed(self) -> "Events":
        """Adds up each article's showings by period. A sum is dated at its last one, so it is never known too early."""
        showings = self.showings
        _, sums = np.unique(period_of(showings["time"]) << 32 | showings["row"], return_inverse=True)
        last = np.zeros(sums.max(initial=-1) + 1, np.int64)
        np.maximum.at(last, sums, np.arange(len(sums)))
        summed = event_array(showings["time"][last], showings["row"][last], np.bincount(sums, showings["weight"]))
        return Events(self.clicks, summed, self.pairs)
