"""Adds impressions up by reader, who is the unit of every click rate."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from serve.experiments.statistics import Rate


class Tally:
    """Each reader's impressions and clicks in one group, such as an arm or a day."""

    def __init__(self) -> None:
        self._shown: Counter[str] = Counter()
        self._clicked: Counter[str] = Counter()

    def add(self, reader: str, clicked_items: Iterable[str]) -> None:
        """Counts one impression. An item that was clicked in it counts once."""
        self._shown[reader] += 1
        self._clicked[reader] += len(set(clicked_items))

    def rate(self) -> Rate:
        return Rate.of(np.array(list(self._shown.values())), np.array(list(self._clicked.values())))
