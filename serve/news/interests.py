"""Finds an interest of a reader's that their feed leaves out. One vector for a whole history favours the strongest."""

from collections import Counter

import numpy as np

from modeling.nrms.feed.features import Reader
from modeling.nrms.feed.ranker import FeedRanker
from modeling.nrms.signals import NO_CATEGORY

_RECENT_READS = 10
_SMALLEST_SHARE = 0.2


def neglected_category(feed: FeedRanker, reader: Reader, shown: list[int]) -> int | None:
    """Returns the most read category that the feed lacks, if it has a fifth or more of the latest reads."""
    categories = feed.articles.categories
    read = categories[reader.history[-_RECENT_READS:]]
    missing = Counter(read[~np.isin(read, [NO_CATEGORY, *categories[shown]])].tolist())
    return next((each for each, count in missing.most_common(1) if count >= _SMALLEST_SHARE * len(read)), None)
