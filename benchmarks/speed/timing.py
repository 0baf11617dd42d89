"""The sizes of the work and the timing helpers that every side shares. It imports only the standard library."""

import json
import os
import statistics
import time
from collections.abc import Callable

THREADS = len(os.sched_getaffinity(0))

# Decoding is timed on a plain Transformer of the paper's size, which writes exactly STEPS tokens for each input.
LAYERS = 6
WIDTH = 512
HEADS = 8
FEED_FORWARD = 2048
VOCABULARY = 6000
INPUTS = 16
INPUT_TOKENS = 32
STEPS = 80
SEARCHES = {"greedy": 1, "beam 4": 4}


def decoding_inputs() -> list[list[int]]:
    """Returns the fixed token sequences that every side decodes from."""
    return [
        [10 + (row * 7919 + at * 104_729) % (VOCABULARY - 10) for at in range(INPUT_TOKENS)] for row in range(INPUTS)
    ]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """Returns the median time that the work takes, after one run to warm up."""
    work()
    return statistics.median([seconds(work) for _ in range(repeats)])


def decoding_rates(decode: Callable[[int], list[int]], repeats: int = 5) -> dict[str, float]:
    """Returns each search's tokens a second. `decode` takes the number of beams, and returns each output's length."""

    def checked(beams: int) -> None:
        if (lengths := decode(beams)) != [STEPS] * INPUTS:
            raise SystemExit(f"The outputs have {lengths} tokens, not {STEPS} each.")

    return {
        search: INPUTS * STEPS / median_seconds(lambda beams=beams: checked(beams), repeats)
        for search, beams in SEARCHES.items()
    }


def report(figures: dict[str, float]) -> None:
    """Prints the figures as one line of JSON, for the parent process to read."""
    print(json.dumps(figures))
