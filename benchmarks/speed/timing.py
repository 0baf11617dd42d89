"""What every side shares: the sizes of the work, and how it reports. Only the standard library is imported."""

import json
import os
import statistics
import time
from collections.abc import Callable

THREADS = len(os.sched_getaffinity(0))

# Decoding: a plain Transformer of the paper's size, made to write exactly STEPS tokens for each input.
LAYERS, WIDTH, HEADS, FEED_FORWARD, VOCABULARY = 6, 512, 8, 2048, 6000
INPUTS, INPUT_TOKENS, STEPS = 16, 32, 80
SEARCHES = {"greedy": 1, "beam 4": 4}


def decoding_inputs() -> list[list[int]]:
    return [
        [10 + (row * 7919 + at * 104_729) % (VOCABULARY - 10) for at in range(INPUT_TOKENS)] for row in range(INPUTS)
    ]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """After one run to warm up."""
    return statistics.median([seconds(work) for _ in range(repeats + 1)][1:])


def decoding_rates(decode: Callable[[int], list[int]], repeats: int = 5) -> dict[str, float]:
    """`decode` takes the number of beams, and gives each output's length."""

    def checked(beams: int) -> None:
        if (lengths := decode(beams)) != [STEPS] * INPUTS:
            raise SystemExit(f"The outputs have {lengths} tokens, not {STEPS} each.")

    return {
        search: INPUTS * STEPS / median_seconds(lambda beams=beams: checked(beams), repeats)
        for search, beams in SEARCHES.items()
    }


def report(figures: dict[str, float]) -> None:
    print(json.dumps(figures))
