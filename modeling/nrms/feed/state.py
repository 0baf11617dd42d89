"""All that a feed has heard so far. A server and a replay of a log both keep one, and add events as they happen."""

import numpy as np

from modeling.nrms.feed.co_reads import CoReads, Together
from modeling.nrms.feed.counts import FadingCounts
from modeling.nrms.feed.events import READS_PAIRED, Events

# Each window's half-life is this multiple of the site's own, which training finds.
WINDOWS = np.array([1 / 4, 1, 4, 16, 64])
WINDOW_NAMES = ("shortest", "short", "middle", "long", "longest")
SHORTEST, SHORT, MIDDLE, LONG, LONGEST = range(len(WINDOWS))
TOGETHER_WINDOWS = [SHORT, LONG, LONGEST]


class FeedState:
    """The fading counts of clicks and showings, and what is read together.

    Counts go by a clock that stops during a long silence. A model that is served weeks after its log ended thus still
    knows what was popular, until live clicks take over.
    """

    def __init__(self, half_life: float, articles: int) -> None:
        self.half_lives = half_life * WINDOWS
        self.clicks = FadingCounts(self.half_lives, articles)
        self.showings = FadingCounts(self.half_lives, articles)
        self.co_reads = CoReads()
        self.first_clicked = np.full(articles, np.inf)
        # These never fade. Exploration goes by them, and `tries` counts the feed's own showings too.
        self.tries = np.zeros(articles)
        self.successes = np.zeros(articles)
        self.explored = np.zeros(articles)  # This replica's own tries show here before they are in `tries`.

        self._own_showings = FadingCounts(self.half_lives, 1)
        self._last_event: float | None = None
        self._skipped = 0.0

    def grow(self, articles: int) -> None:
        """Makes room for a catalogue that has grown to this size."""
        self.clicks.grow(articles)
        self.showings.grow(articles)
        if articles > len(self.tries):
            more = (0, articles * 5 // 4 - len(self.tries))
            self.first_clicked = np.pad(self.first_clicked, more, constant_values=np.inf)
            self.tries = np.pad(self.tries, more)
            self.successes = np.pad(self.successes, more)
            self.explored = np.pad(self.explored, more)

    def clock(self, now: float) -> float:
        """Turns a time into the one that counts go by."""
        if self._last_event is None:
            return now
        return min(now, self._last_event + self.half_lives[LONG]) - self._skipped

    def add(self, events: Events) -> None:
        clicks, showings, pairs, own = events.arrays
        self._add_evidence(clicks, showings, pairs)
        if len(own):  # These do not move the clock, or a feed that nobody clicks would forget all that it knows.
            np.add.at(self.tries, own["row"], own["weight"])
            times, moments = np.unique(own["time"], return_inverse=True)
            clock = np.array([self.clock(time) for time in times.tolist()])
            self._own_showings.add(clock, np.zeros(len(times), np.int64), np.bincount(moments, own["weight"]))

    def _add_evidence(self, clicks: np.ndarray, showings: np.ndarray, pairs: np.ndarray) -> None:
        times = np.unique(np.concatenate([clicks["time"], showings["time"], pairs["time"]]))
        if not len(times):
            return
        clock = self._advance(times)

        for counts, each in ((self.clicks, clicks), (self.showings, showings)):
            counts.add(clock[times.searchsorted(each["time"])], each["row"], each["weight"])
        np.minimum.at(self.first_clicked, clicks["row"], clock[times.searchsorted(clicks["time"])])
        self.co_reads.add(clock[times.searchsorted(pairs["time"])], pairs)
        np.add.at(self.successes, clicks["row"], 1)
        np.add.at(self.tries, showings["row"], showings["weight"])

    def _advance(self, times: np.ndarray) -> np.ndarray:
        """Moves the clock past some sorted times, and returns its reading at each."""
        last = times[0] if self._last_event is None else self._last_event
        silences = np.diff(np.maximum(times, last), prepend=last)
        skipped = self._skipped + np.maximum(silences - self.half_lives[LONG], 0).cumsum()
        self._last_event = max(last, times[-1])
        self._skipped = skipped[-1]
        return times - skipped

    def read_together(self, history: np.ndarray, now: float) -> Together:
        return self.co_reads.of(history[-READS_PAIRED:], self.half_lives[TOGETHER_WINDOWS], self.clock(now))

    def knows_showings(self, now: float) -> bool:
        """Tells whether someone else's lists have lately been most of what readers were shown."""
        listed, clicks, own = (
            each.totals(self.clock(now))[MIDDLE] for each in (self.showings, self.clicks, self._own_showings)
        )
        return listed > max(clicks, own)
