"""Several descriptions of one product that really differ. A beam's runners-up would be near copies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modeling.kobe.config import DecodeConfig
from modeling.kobe.model import Kobe
from modeling.kobe.search import generate
from modeling.rows import Rows
from modeling.seeded import seeded_hash

_SAMPLES_PER_VARIANT = 3
_NEAR_COPY = 0.6


def generate_variants(
    model: Kobe, rows: Rows, config: DecodeConfig, counts: Sequence[int], seeds: Sequence[int]
) -> list[list[list[int]]]:
    """For each row, the configured search's text, then the sampled texts that are least like those before."""
    seed_array = np.array(seeds, np.int64)
    firsts = generate(model, rows, config, seeded_hash(seed_array, 0))
    numbers = [range(1, _SAMPLES_PER_VARIANT * (count - 1) + 1) for count in counts]
    owners = np.repeat(np.arange(len(rows)), [len(drawn) for drawn in numbers])
    sample_seeds = seeded_hash(seed_array[owners], np.array([n for drawn in numbers for n in drawn], np.int64))
    samples = iter(generate(model, rows.take(owners), replace(config, search="nucleus"), sample_seeds))
    return [
        _most_different(first, [next(samples) for _ in drawn], count)
        for first, drawn, count in zip(firsts, numbers, counts, strict=True)
    ]


def _most_different(first: list[int], samples: list[list[int]], count: int) -> list[list[int]]:
    chosen = [first]

    def likeness(sample: list[int]) -> float:
        # Below the threshold all are equal, so that the first is taken rather than the strangest.
        return max(_NEAR_COPY, *(overlap(sample, text) for text in chosen))

    while len(chosen) < count:
        chosen.append(min(samples, key=likeness))
    return chosen


def overlap(one: Sequence[int], other: Sequence[int]) -> float:
    """The share of token trigrams that two texts have in common (Jaccard)."""
    first, second = ({tuple(text[at : at + 3]) for at in range(max(len(text) - 2, 1))} for text in (one, other))
    return len(first & second) / len(first | second)
