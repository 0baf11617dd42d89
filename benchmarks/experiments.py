"""Measures how often an experiment names a winner, on simulated readers: python -m benchmarks.experiments [RUNS]."""

import sys
from collections.abc import Iterator

import numpy as np

from serve.experiments.statistics import Rate, winner

LOOK_EVERY = 100
_RETURN_AFTER = 2000  # On average a reader comes back after this many others have arrived.


def looks(
    seed: int, readers: int, lifts: tuple[float, ...], shares: tuple[float, ...] | None = None
) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
    """Yields, after every 100 new readers, each arm's impressions and clicks by reader.

    Readers differ widely in how often they come back, and in how much they click: 0.3 times a visit on average.
    """
    chance = np.random.default_rng(seed)
    arms = chance.choice(len(lifts), readers, p=shares)
    appetite = chance.gamma(0.7, 0.3 / 0.7, readers) * (1 + np.array(lifts))[arms]
    returning = np.repeat(np.arange(readers), chance.lognormal(0.5, 1.3, readers).astype(int))
    visitors = np.concatenate([np.arange(readers), returning])
    times = np.concatenate([np.arange(readers), returning + chance.exponential(_RETURN_AFTER, len(returning))])
    order = np.argsort(times)
    visitors, clicks = visitors[order], chance.poisson(appetite[visitors[order]])

    members = [np.flatnonzero(arms == arm) for arm in range(len(lifts))]
    shown, clicked = np.zeros((2, readers))
    start = 0
    for arrived in range(LOOK_EVERY, readers + 1, LOOK_EVERY):
        end = times.searchsorted(arrived, sorter=order)
        np.add.at(shown, visitors[start:end], 1.0)
        np.add.at(clicked, visitors[start:end], 1.0 * clicks[start:end])
        start = end
        present = [each[: each.searchsorted(arrived)] for each in members]
        yield [(shown[each], clicked[each]) for each in present]


def first_winner(
    seed: int, readers: int, lifts: tuple[float, ...], shares: tuple[float, ...] | None = None
) -> tuple[int, int] | None:
    """Returns the first arm to be named the winner, and the readers that it took."""
    for look, counts in enumerate(looks(seed, readers, lifts, shares), 1):
        if (best := winner([Rate.of(*each) for each in counts])) is not None:
            return best, look * LOOK_EVERY
    return None


def main(runs: int) -> None:
    for lifts, shares in (((0, 0), None), ((0, 0), (0.9, 0.1)), ((0, 0, 0), None), ((0, 0.2), None)):
        named = [found for seed in range(runs) if (found := first_winner(seed, 20_000, lifts, shares))]
        wins = np.bincount([arm for arm, _ in named], minlength=len(lifts)).tolist()
        readers = np.percentile([readers for _, readers in named] or [0], [50, 90]).tolist()
        print(f"lifts {lifts}, shares {shares or 'equal'}: wins {wins} of {runs}; readers, 50% and 90%: {readers}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
