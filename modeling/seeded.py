"""Randomness as a pure function of its keys, so that any step of a run can be replayed by any worker."""

import numpy as np


def seeded_hash(*keys: int | np.ndarray) -> np.ndarray:
    """Returns a well-mixed 64-bit number for each element of the broadcast keys, by SplitMix64's finaliser."""
    state = np.zeros(1, np.uint64)
    for key in keys:
        state = state + np.asarray(key).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state = state ^ (state >> np.uint64(31))
    return state


def seeded_uniform(*keys: int | np.ndarray) -> np.ndarray:
    """Returns a number in [0, 1) for each element of the broadcast keys."""
    return (seeded_hash(*keys) >> np.uint64(11)) / 2.0**53
