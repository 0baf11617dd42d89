"""Gives each new story a bounded number of showings, since a story that nobody sees can never earn a click."""

import numpy as np

from modeling.nrms.feed.config import FeedConfig
from modeling.nrms.feed.ranker import FeedRanker
from modeling.nrms.feed.state import LONGEST

STORIES = 50  # A draw is among this many of the newest stories that still have showings due.

_PLACES = 10
_FEWEST_PLACES = 3
_NEWEST = 1000
_TRIES = 30  # A story is due this many showings, and as many again for each of its first clicks.
_CLICKS_REWARDED = 10


def place_in(count: int) -> int:
    """Gives the 0-based place that a new story takes: the tenth, or the last of a shorter feed."""
    return min(count, _PLACES) - 1


def rate_in(count: int, config: FeedConfig) -> float:
    """Gives the share of feeds of this length that explore. A shorter one has more to lose, and does so less often."""
    return config.exploration * min(count, _PLACES) / _PLACES if count >= _FEWEST_PLACES else 0.0


def untried_stories(feed: FeedRanker, allowed: np.ndarray, now: float) -> np.ndarray:
    """Lists the allowed stories that are new and have not had their showings, newest first."""
    stories = feed.newest.search(_NEWEST, allowed, since=now - feed.state.half_lives[LONGEST])
    return stories[_tries_per_click(feed, stories) < _TRIES]


def chances_of(feed: FeedRanker, stories: np.ndarray) -> np.ndarray:
    """Gives each story its probability of being drawn, which favours the least tried and the most clicked."""
    weights = (1 + _tries_per_click(feed, stories)) ** -2
    return weights / weights.sum()


def _tries_per_click(feed: FeedRanker, stories: np.ndarray) -> np.ndarray:
    state = feed.state
    tries = np.maximum(state.tries[stories], state.explored[stories])
    return tries / (1 + np.minimum(state.successes[stories], _CLICKS_REWARDED))
